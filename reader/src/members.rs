//! Compressed data that is made of several whole streams, as by `cat`.

use std::io::{self, BufRead, Read};

pub struct Members<R, D> {
    decoder: Option<D>,
    begin: fn(R) -> D,
    end: fn(D) -> R,
}

impl<R, D> Members<R, D> {
    pub fn new(input: R, begin: fn(R) -> D, end: fn(D) -> R) -> Self {
        Self { decoder: Some(begin(input)), begin, end }
    }
}

impl<R: BufRead, D: Read> Read for Members<R, D> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder {
            let read = decoder.read(into)?;
            if read > 0 || into.is_empty() {
                return Ok(read);
            }
            if let Some(mut input) = self.decoder.take().map(self.end) {
                self.decoder = has_more(&mut input)?.then(|| (self.begin)(input));
            }
        }
        Ok(0)
    }
}

/// Passes the zeros of a tape's last block, and the line end of a shell or an editor. Anything else may be data.
pub fn has_more(input: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let ahead = input.fill_buf()?;
        match ahead.iter().take_while(|byte| matches!(byte, 0 | b'\r' | b'\n')).count() {
            0 => return Ok(!ahead.is_empty()),
            padding => input.consume(padding),
        }
    }
}
