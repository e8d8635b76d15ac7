//! A buffer that moves over a file or a stream.

use std::io::{self, Read};
#[cfg(unix)]
use std::os::unix::fs::FileExt;
#[cfg(windows)]
use std::os::windows::fs::FileExt;

use hprofrs_reader::PlainFile;

use crate::Fault;

/// After a jump, the next bytes may be only a header before another jump.
const FIRST_READ: usize = 4 << 10;
/// Small enough to stay in a core's cache between the copy and the scan.
const LARGEST_READ: usize = 256 << 10;

pub(super) trait Source {
    fn read_from(&mut self, offset: u64, buffer: &mut [u8]) -> io::Result<usize>;
}

impl Source for &PlainFile {
    fn read_from(&mut self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.length.saturating_sub(offset).min(buffer.len() as u64);
        #[cfg(unix)]
        let read_at = FileExt::read_at;
        // It also moves the cursor, which the reader sets before each read.
        #[cfg(windows)]
        let read_at = FileExt::seek_read;
        read_at(&self.file, &mut buffer[..wanted as usize], self.offset + offset)
    }
}

/// A source that only moves forwards.
pub(super) struct Stream<R> {
    reader: R,
    position: u64,
}

impl<R> Stream<R> {
    pub fn new(reader: R, position: u64) -> Self {
        Self { reader, position }
    }
}

impl<R: Read> Source for Stream<R> {
    fn read_from(&mut self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let gap = offset.saturating_sub(self.position);
        self.position += io::copy(&mut self.reader.by_ref().take(gap), &mut io::sink())?;
        let read = if self.position == offset { self.reader.read(buffer)? } else { 0 };
        self.position += read as u64;
        Ok(read)
    }
}

pub(super) struct Window<S> {
    source: S,
    buffer: Vec<u8>,
    /// The offset in the source of the buffer's first byte.
    base: u64,
    /// The unread bytes are `buffer[at..filled]`.
    at: usize,
    filled: usize,
    read_size: usize,
}

impl<S: Source> Window<S> {
    pub fn new(source: S) -> Self {
        Self { source, buffer: Vec::new(), base: 0, at: 0, filled: 0, read_size: FIRST_READ }
    }

    #[inline]
    pub fn position(&self) -> u64 {
        self.base + self.at as u64
    }

    pub fn seek(&mut self, offset: u64) {
        let buffered_end = self.base + self.filled as u64;
        if (self.base..=buffered_end).contains(&offset) {
            self.at = (offset - self.base) as usize;
            return;
        }
        if offset.abs_diff(buffered_end) > 4 * FIRST_READ as u64 {
            self.read_size = FIRST_READ;
        }
        (self.base, self.at, self.filled) = (offset, 0, 0);
    }

    #[inline]
    pub fn peek(&mut self, count: usize) -> Result<&[u8], Fault> {
        if self.filled - self.at < count {
            self.fill(count)?;
        }
        Ok(&self.buffer[self.at..self.at + count])
    }

    #[inline]
    pub fn take(&mut self, count: usize) -> Result<&[u8], Fault> {
        if self.filled - self.at < count {
            self.fill(count)?;
        }
        self.at += count;
        Ok(&self.buffer[self.at - count..self.at])
    }

    /// Passes over bytes, reading only the last, to be sure that they exist.
    #[inline]
    pub fn skip(&mut self, count: u64) -> Result<(), Fault> {
        if count <= (self.filled - self.at) as u64 {
            self.at += count as usize;
            return Ok(());
        }
        self.seek(self.position() + count - 1);
        self.take(1).map(drop)
    }

    /// The buffer grows only as bytes arrive, because `count` may come from a damaged file.
    #[cold]
    fn fill(&mut self, count: usize) -> Result<(), Fault> {
        self.buffer.copy_within(self.at..self.filled, 0);
        (self.base, self.filled, self.at) = (self.position(), self.filled - self.at, 0);
        while self.filled < count {
            let end = self.filled + self.read_size;
            if self.buffer.len() < end {
                self.buffer.resize(end, 0);
            }
            match self.source.read_from(self.base + self.filled as u64, &mut self.buffer[self.filled..end]) {
                Ok(0) => return Err(Fault::CutShort),
                Ok(read) => self.filled += read,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
            self.read_size = (2 * self.read_size).min(LARGEST_READ);
        }
        Ok(())
    }
}
