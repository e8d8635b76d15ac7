//! The one buffered reader of this crate, over a stretch of a file or over any stream.

use std::fs::File;
use std::io::{self, BufRead, Read, Seek, SeekFrom};
use std::rc::Rc;

const BUFFER_BYTES: usize = 128 << 10;
/// A longer line comes in pieces, so that a file without newlines is not held whole.
const LONGEST_LINE: usize = 1 << 20;

/// Told how many more bytes of an input were passed.
pub type Progress = Rc<dyn Fn(u64)>;

/// A stretch of a regular file.
#[derive(Clone)]
pub struct Extent {
    pub file: Rc<File>,
    pub offset: u64,
    pub length: u64,
}

impl Extent {
    pub fn whole(file: File) -> io::Result<Self> {
        Ok(Self { length: file.metadata()?.len(), file: Rc::new(file), offset: 0 })
    }

    /// As much of the given part as lies inside this extent.
    pub fn part(&self, start: u64, length: u64) -> Self {
        let start = start.min(self.length);
        Self { file: self.file.clone(), offset: self.offset + start, length: length.min(self.length - start) }
    }

    fn advance(&mut self, bytes: u64) {
        self.offset += bytes;
        self.length -= bytes;
    }
}

impl Read for Extent {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.length == 0 {
            return Ok(0);
        }
        (&*self.file).seek(SeekFrom::Start(self.offset))?;
        let read = (&*self.file).take(self.length).read(into)?;
        self.advance(read as u64);
        Ok(read)
    }
}

enum Backing<'a> {
    File(Extent),
    Stream(Box<dyn Read + 'a>),
}

/// A read error ends the data and is kept as the [`Self::fault`], so parsers need only know about ends.
pub struct Source<'a> {
    backing: Backing<'a>,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    position: u64,
    exhausted: bool,
    fault: Option<String>,
    /// Of that fault, if it is the operating system's and not the data's.
    os_error: Option<i32>,
    progress: Option<Progress>,
}

impl<'a> Source<'a> {
    pub fn file(extent: Extent) -> Self {
        Self::over(Backing::File(extent))
    }

    pub fn stream(stream: impl Read + 'a) -> Self {
        Self::over(Backing::Stream(Box::new(stream)))
    }

    fn over(backing: Backing<'a>) -> Self {
        let (buffer, fault, os_error, progress) = Default::default();
        Self { backing, buffer, start: 0, end: 0, position: 0, exhausted: false, fault, os_error, progress }
    }

    pub fn reporting_to(self, progress: Option<Progress>) -> Self {
        Self { progress, ..self }
    }

    /// Bytes consumed so far.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Why the data ended early, if it did.
    pub fn fault(&self) -> Option<&str> {
        self.fault.as_deref()
    }

    /// Whether the system has failed a read, here or in a layer below.
    pub fn has_read_failed(&self) -> bool {
        self.os_error.is_some()
    }

    /// What is left, if it lies in a file as it is.
    pub fn extent(&self) -> Option<Extent> {
        let Backing::File(unread) = &self.backing else { return None };
        let buffered = (self.end - self.start) as u64;
        Some(Extent {
            file: unread.file.clone(),
            offset: unread.offset - buffered,
            length: unread.length + buffered,
        })
    }

    /// The bytes ahead: at least `wanted`, unless the data ends first. Memory grows only as bytes arrive.
    #[inline]
    pub fn peek(&mut self, wanted: usize) -> &[u8] {
        if self.end - self.start < wanted {
            self.fill(wanted);
        }
        &self.buffer[self.start..self.end]
    }

    /// The next `length` bytes, consumed, or nothing if there are fewer.
    #[inline]
    pub fn next_bytes(&mut self, length: usize) -> Option<&[u8]> {
        if self.end - self.start < length {
            if self.extent().is_some_and(|rest| rest.length < length as u64) {
                return None;
            }
            self.peek(length).get(..length)?;
        }
        self.consume(length);
        Some(&self.buffer[self.start - length..self.start])
    }

    /// The next line with its newline, which only the last line and pieces of an overlong one lack.
    #[inline]
    pub fn peek_line(&mut self) -> &[u8] {
        let mut searched = 0;
        let length = loop {
            let ahead = self.peek(searched + 1);
            match memchr::memchr(b'\n', &ahead[searched..]) {
                Some(at) => break searched + at + 1,
                None if ahead.len() == searched || ahead.len() >= LONGEST_LINE => break ahead.len(),
                None => searched = ahead.len(),
            }
        };
        &self.buffer[self.start..self.start + length]
    }

    /// Passes over bytes, by seeking if it can. Gives how many there were.
    pub fn skip(&mut self, bytes: u64) -> u64 {
        let from = self.position;
        loop {
            let left = bytes - (self.position - from);
            let buffered = self.end - self.start;
            if left <= buffered as u64 {
                self.consume(left as usize);
                return bytes;
            }
            self.consume(buffered);
            if let Backing::File(unread) = &mut self.backing {
                let jump = unread.length.min(left - buffered as u64);
                unread.advance(jump);
                self.position += jump;
                self.report(jump);
                return self.position - from;
            }
            if self.peek(1).is_empty() {
                return self.position - from;
            }
        }
    }

    /// What is left, as a file. A stream is first copied to a temporary one, and goes on from there.
    pub fn spool(&mut self) -> io::Result<Extent> {
        if let Some(extent) = self.extent() {
            return Ok(extent);
        }
        let in_folder = |error: io::Error| {
            let folder = std::env::temp_dir();
            io::Error::other(format!("cannot spool to {}: {error}; set TMPDIR", folder.display()))
        };
        let mut file = tempfile::tempfile().map_err(in_folder)?;
        loop {
            let ahead = self.peek(1);
            if ahead.is_empty() {
                break;
            }
            io::Write::write_all(&mut file, ahead).map_err(in_folder)?;
            self.start = self.end;
        }
        let extent = Extent::whole(file)?;
        (self.backing, self.exhausted, self.progress) = (Backing::File(extent.clone()), false, None);
        Ok(extent)
    }

    #[cold]
    fn fill(&mut self, wanted: usize) {
        if self.exhausted {
            return;
        }
        // Moving the rest down only when the space is needed keeps far look-aheads from being quadratic.
        if self.start >= self.end - self.start {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        let mut buffer = std::mem::take(&mut self.buffer);
        while self.end - self.start < wanted && !self.exhausted {
            if self.end == buffer.len() {
                // Doubling could take twice the room that a long record needs.
                let more = self.end.min(self.start + wanted - self.end + BUFFER_BYTES).max(BUFFER_BYTES);
                buffer.reserve_exact(more);
                buffer.resize(self.end + more, 0);
            }
            self.end += self.read_backing(&mut buffer[self.end..]);
        }
        self.buffer = buffer;
    }

    fn read_backing(&mut self, into: &mut [u8]) -> usize {
        while !self.exhausted {
            let outcome = match &mut self.backing {
                Backing::File(unread) => unread.read(into),
                Backing::Stream(stream) => stream.read(into),
            };
            match outcome {
                Ok(0) => self.exhausted = true,
                Ok(read) => {
                    self.report(read as u64);
                    return read;
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => {
                    (self.fault, self.os_error) = (Some(error.to_string()), error.raw_os_error());
                    self.exhausted = true;
                }
            }
        }
        0
    }

    fn report(&self, bytes: u64) {
        if let Some(progress) = &self.progress {
            progress(bytes);
        }
    }

    fn check_fault(&self) -> io::Result<()> {
        let error =
            |fault| self.os_error.map_or_else(|| io::Error::other(fault), io::Error::from_raw_os_error);
        self.fault().map(error).map_or(Ok(()), Err)
    }
}

impl Read for Source<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.start == self.end && into.len() >= BUFFER_BYTES / 4 {
            let read = self.read_backing(into);
            self.position += read as u64;
            return if read == 0 { self.check_fault().map(|()| 0) } else { Ok(read) };
        }
        let read = self.fill_buf()?.read(into)?;
        self.consume(read);
        Ok(read)
    }
}

impl BufRead for Source<'_> {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.peek(1).is_empty() {
            self.check_fault()?;
        }
        Ok(&self.buffer[self.start..self.end])
    }

    #[inline]
    fn consume(&mut self, bytes: usize) {
        self.start += bytes;
        self.position += bytes as u64;
    }
}
