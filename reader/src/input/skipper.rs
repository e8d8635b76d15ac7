//! Passes quickly over the lines of a log in which nothing begins.

use std::io::BufRead;

use hprofrs_model::format::MAGIC;
use memchr::{memchr, memmem, memrchr};

use crate::source::Source;

/// Every line that starts a profile, or says something about a log, has one of these.
const MARKS: [&str; 7] =
    ["LogType:", "Container:", "LogAggregationType:", MAGIC, "TRACE ", "THREAD START", "count callee"];
/// Most searches end sooner.
const FIRST_BYTES: u64 = 4 << 10;

/// Whether a profile of ours or a log may begin among these lines.
pub fn has_marked_line(text: &[u8]) -> bool {
    text.split(|&byte| byte == b'\n').any(|line| MARKS.iter().any(|mark| line.starts_with(mark.as_bytes())))
}

pub struct LineSkipper {
    /// The lines before this position are looked at one by one.
    from: u64,
}

impl LineSkipper {
    pub fn new(source: &Source<'_>) -> Self {
        Self { from: source.position() + FIRST_BYTES }
    }

    /// Consumes all whole lines in the buffer, if none has a mark or a NUL, and says whether it did.
    #[inline]
    pub fn skip(&mut self, source: &mut Source<'_>) -> bool {
        let position = source.position();
        if position < self.from {
            return false;
        }
        let ahead = source.peek(1);
        let lines = &ahead[..memrchr(b'\n', ahead).map_or(0, |at| at + 1)];
        let has = |mark: &str| memmem::find(lines, mark.as_bytes()).is_some();
        let is_unmarked = !lines.is_empty() && !MARKS.into_iter().any(has) && memchr(0, lines).is_none();
        let length = lines.len();
        self.from = position + length as u64;
        if is_unmarked {
            source.consume(length);
        }
        is_unmarked
    }
}
