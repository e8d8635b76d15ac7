//! Decompression, within the input's budget.

use std::io::{self, BufRead, Read};
use std::rc::Rc;

use bzip2::bufread::BzDecoder;
use flate2::bufread::GzDecoder;
use lzma_rust2::{Action, Status, XzStream};

use crate::Budget;
use crate::members::Members;
use crate::zstd::Zstd;

/// Room for a dictionary of 128 MiB, which is twice that of `xz -9` and the most that `zstd` takes unasked.
const XZ_MEMORY_KIB: u32 = 129 << 10;

#[derive(Clone, Copy)]
pub enum Compression {
    Gzip,
    Bzip2,
    Zlib,
    Deflate,
    Xz,
    Zstd,
}

impl Compression {
    /// Of those that have a signature.
    pub fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Some(Self::Bzip2),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            // The second is a skippable frame, with which pzstd begins.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }
}

pub struct Decoder<'a> {
    name: &'static str,
    unpacked: Box<dyn Read + 'a>,
    budget: Rc<Budget>,
}

impl<'a> Decoder<'a> {
    pub fn new(compression: Compression, input: impl BufRead + 'a, budget: &Rc<Budget>) -> Self {
        let input = Counted { input, is_outermost: budget.open_decoder(), budget: budget.clone() };
        let (name, unpacked): (_, Box<dyn Read>) = match compression {
            Compression::Gzip => {
                ("gzip", Box::new(Members::new(input, GzDecoder::new, GzDecoder::into_inner)))
            }
            Compression::Bzip2 => {
                ("bzip2", Box::new(Members::new(input, BzDecoder::new, BzDecoder::into_inner)))
            }
            Compression::Zlib => ("zlib", Box::new(flate2::bufread::ZlibDecoder::new(input))),
            Compression::Deflate => ("zip", Box::new(flate2::bufread::DeflateDecoder::new(input))),
            Compression::Xz => ("xz", Box::new(Members::new(input, Xz::new, |xz| xz.0))),
            Compression::Zstd => ("zstd", Box::new(Zstd::new(input))),
        };
        Self { name, unpacked, budget: budget.clone() }
    }
}

impl Read for Decoder<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if let Some(refusal) = self.budget.refusal() {
            return Err(io::Error::other(refusal));
        }
        let read = self.unpacked.read(into).map_err(|error| match error.kind() {
            // The fault of a layer below, which has its own words.
            kind if kind == io::ErrorKind::Other || error.raw_os_error().is_some() => error,
            io::ErrorKind::UnexpectedEof => io::Error::other(format!("the {} data is cut short", self.name)),
            io::ErrorKind::OutOfMemory => io::Error::other(format!(
                "the {} data needs a window past the limit of 128 MiB; if you trust it, unpack it first",
                self.name
            )),
            _ => io::Error::other(format!("the {} data is damaged: {error}", self.name)),
        })?;
        self.budget.add_unpacked(read);
        Ok(read)
    }
}

impl Drop for Decoder<'_> {
    fn drop(&mut self) {
        self.budget.close_decoder();
    }
}

/// The library's own reader gives nothing of the last chunk of a cut file, which may be 2 MiB.
struct Xz<R>(R, XzStream);

impl<R> Xz<R> {
    fn new(input: R) -> Self {
        Self(input, XzStream::new_mem_limit(false, XZ_MEMORY_KIB))
    }
}

impl<R: BufRead> Read for Xz<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        loop {
            let ahead = self.0.fill_buf()?;
            let is_at_end = ahead.is_empty();
            let mut step = self.1.process(ahead, into, Action::Run)?;
            if is_at_end && step.bytes_produced == 0 {
                step = self.1.process(&[], into, Action::Finish)?;
            }
            self.0.consume(step.bytes_consumed);
            match (step.bytes_consumed, step.bytes_produced, step.status) {
                (0, 0, Status::Ok) => return Err(io::ErrorKind::UnexpectedEof.into()),
                (_, 0, Status::Ok) => {}
                (_, produced, _) => return Ok(produced),
            }
        }
    }
}

/// What a decoder reads. Only the outermost one's adds to the budget, or each layer would multiply it.
struct Counted<R> {
    input: R,
    is_outermost: bool,
    budget: Rc<Budget>,
}

impl<R: BufRead> Read for Counted<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let read = self.fill_buf()?.read(into)?;
        self.consume(read);
        Ok(read)
    }
}

impl<R: BufRead> BufRead for Counted<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.input.fill_buf()
    }

    fn consume(&mut self, bytes: usize) {
        self.input.consume(bytes);
        if self.is_outermost {
            self.budget.add_compressed(bytes);
        } else {
            self.budget.add_repacked(bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;
    use crate::source::Source;

    struct FailingDisk;

    impl Read for FailingDisk {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::from_raw_os_error(5))
        }
    }

    #[test]
    fn a_failed_read_is_told_from_cut_data_through_the_layers() {
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
        packer.write_all(&[7; 1000]).unwrap();
        let packed = packer.finish().unwrap();
        let read_all = |file: &mut dyn Read| {
            let mut unpacked =
                Source::stream(Decoder::new(Compression::Gzip, Source::stream(file), &Rc::default()));
            unpacked.skip(u64::MAX);
            (unpacked.has_read_failed(), unpacked.fault().unwrap().to_owned())
        };
        assert_eq!(read_all(&mut &packed[..500]), (false, "the gzip data is cut short".to_owned()));
        let failure = io::Error::from_raw_os_error(5).to_string();
        assert_eq!(read_all(&mut packed[..500].chain(FailingDisk)), (true, failure));
    }
}
