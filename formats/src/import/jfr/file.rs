//! A recording's bytes, through a window that holds little more than a record, and the headers of its chunks.

pub const MAGIC: &[u8] = b"FLR\0";
pub const HEADER_BYTES: u64 = 68;
const WINDOW_BYTES: usize = 128 << 10;

/// Fills a buffer from an offset, as far as it can, and gives the number of bytes.
pub type ReadAt<'a> = &'a mut dyn FnMut(u64, &mut [u8]) -> usize;

pub struct File<'a> {
    read_at: ReadAt<'a>,
    pub length: u64,
    window: Vec<u8>,
    start: u64,
    filled: usize,
}

#[derive(Clone, Copy, Default)]
pub struct Header {
    pub version: [u16; 2],
    pub size: u64,
    pub metadata_at: u64,
    pub start_ns: u64,
    pub duration_ns: u64,
    pub start_ticks: u64,
    pub ticks_per_second: u64,
    /// Its writer had not closed it.
    pub is_open: bool,
}

impl<'a> File<'a> {
    pub fn new(read_at: ReadAt<'a>, length: u64) -> Self {
        Self { read_at, length, window: Vec::new(), start: 0, filled: 0 }
    }

    /// The bytes from an offset on: at least `wanted`, unless the file ends first.
    pub fn at(&mut self, offset: u64, wanted: u64) -> &[u8] {
        let left = self.length.saturating_sub(offset);
        if offset < self.start || offset.saturating_add(wanted.min(left)) > self.start + self.filled as u64 {
            let length = wanted.max(WINDOW_BYTES as u64).min(left) as usize;
            self.window.resize(length, 0);
            self.window.shrink_to(2 * WINDOW_BYTES);
            (self.start, self.filled) = (offset, (self.read_at)(offset, &mut self.window));
        }
        &self.window[(offset - self.start) as usize..self.filled]
    }

    /// Adds bytes to a buffer, without a copy in the window.
    pub fn append(&mut self, offset: u64, length: u64, to: &mut Vec<u8>) {
        let end = to.len() + length as usize;
        to.reserve(length as usize);
        let start = to.len();
        while to.len() < end {
            let bytes = self.at(offset + (to.len() - start) as u64, 1);
            if bytes.is_empty() {
                break;
            }
            to.extend_from_slice(&bytes[..bytes.len().min(end - to.len())]);
        }
    }

    pub fn header(&mut self, offset: u64) -> Option<Header> {
        let bytes = self.at(offset, HEADER_BYTES).first_chunk::<{ HEADER_BYTES as usize }>()?;
        let word = |index: usize| u64::from_be_bytes(bytes.as_chunks().0[index]);
        bytes.starts_with(MAGIC).then(|| Header {
            version: [(word(0) >> 16) as u16, word(0) as u16],
            size: word(1),
            metadata_at: word(3),
            start_ns: word(4),
            duration_ns: word(5),
            start_ticks: word(6),
            ticks_per_second: word(7),
            // From JDK 14 on the header is kept up to date, and has a state. Before, it is filled in at the end.
            is_open: bytes[64] != 0 || word(3) == 0,
        })
    }

    /// The next chunk after one whose end is not known. A chunk repeats its own header among its constants.
    pub fn next_chunk(&mut self, mut offset: u64, own: &Header) -> u64 {
        const MARK: &[u8] = b"FLR\0\0\x02\0";
        loop {
            let bytes = self.at(offset, HEADER_BYTES);
            if bytes.len() < HEADER_BYTES as usize {
                return self.length;
            }
            let Some(found) = memchr::memmem::find(bytes, MARK) else {
                offset += (bytes.len() - MARK.len()) as u64;
                continue;
            };
            offset += found as u64;
            if self.header(offset).is_some_and(|header| header.start_ns != own.start_ns) {
                return offset;
            }
            offset += 1;
        }
    }
}

impl Header {
    pub fn nanos(&self, ticks: u64) -> u64 {
        let nanos = u128::from(ticks) * 1_000_000_000 / u128::from(self.ticks_per_second.max(1));
        nanos.try_into().unwrap_or(u64::MAX)
    }
}
