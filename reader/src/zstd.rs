//! All the frames of zstd data, of which the library decodes one at a time.

use std::error::Error;
use std::io::{self, BufRead, ErrorKind, Read};

use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use crate::members::has_more;

/// An empty last block, and room for a checksum.
const END_OF_FRAME: [u8; 7] = [1, 0, 0, 0, 0, 0, 0];

pub struct Zstd<R> {
    input: R,
    decoder: FrameDecoder,
    /// Told once all that came before it has been read.
    failure: Option<io::Error>,
}

impl<R: BufRead> Zstd<R> {
    pub fn new(input: R) -> Self {
        Self { input, decoder: FrameDecoder::new(), failure: None }
    }

    fn begin_frame(&mut self) -> io::Result<()> {
        match self.decoder.reset(&mut self.input) {
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length, ..
            })) => io::copy(&mut (&mut self.input).take(length.into()), &mut io::sink()).map(drop),
            Err(FrameDecoderError::WindowSizeTooBig { .. }) => Err(ErrorKind::OutOfMemory.into()),
            result => result.map_err(|error| self.explain(error)),
        }
    }

    fn explain(&mut self, error: impl Error) -> io::Error {
        match self.input.fill_buf() {
            Err(below) => below,
            Ok([]) => ErrorKind::UnexpectedEof.into(),
            Ok(_) => io::Error::new(ErrorKind::InvalidData, error.to_string()),
        }
    }
}

impl<R: BufRead> Read for Zstd<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let one_block = || BlockDecodingStrategy::UptoBlocks(1);
        while self.decoder.can_collect() == 0 {
            if let Some(failure) = self.failure.take() {
                return Err(failure);
            }
            if !self.decoder.is_finished() {
                if let Err(error) = self.decoder.decode_blocks(&mut self.input, one_block()) {
                    self.failure = Some(self.explain(error));
                    // The decoder holds back a window's worth until its frame ends.
                    let _ = self.decoder.decode_blocks(&END_OF_FRAME[..], one_block());
                }
                continue;
            }
            let stated = self.decoder.get_checksum_from_data();
            if stated.is_some() && stated != self.decoder.get_calculated_checksum() {
                return Err(io::Error::new(ErrorKind::InvalidData, "its checksum does not match"));
            }
            if !has_more(&mut self.input)? {
                return Ok(0);
            }
            self.begin_frame()?;
        }
        self.decoder.read(into)
    }
}
