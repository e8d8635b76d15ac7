//! Where a log in `yarn logs` output ends.
//!
//! Its declared length decides, because a profile may itself hold the trailer's text. Only if no trailer
//! stands at that length, as after `-size` or a text conversion, does the first trailer end the log.

use std::io::{self, BufRead, Read};

use hprofrs_formats::import::jfr;
use memchr::memmem::find;

use crate::binary::{DESTROYED, starts_binary};
use crate::source::{Extent, Source};

pub const SIZE_CURE: &str = "cut by `yarn logs -size`; fetch the logs again without it";

/// A stream is spooled to disk rather than looked into further than this.
const FARTHEST_PEEK: u64 = 32 << 20;
const NEXT_HEADERS: [&[u8]; 2] = [b"\nLogType:", b"\nContainer: "];

pub struct Frame {
    pub length: u64,
    pub trailer: String,
    /// Hadoop 2.6 ends a log with only a newline.
    pub may_lack_trailer: bool,
    pub has_newline_before_trailer: bool,
    /// The header's lines end in CRLF, so the body's do too, and it is longer than declared.
    pub was_converted: bool,
}

impl Frame {
    /// The body ahead, if it lies in a file and is as long as declared.
    pub fn whole_in_file(&self, source: &Source<'_>) -> Option<Extent> {
        let rest = source.extent()?;
        self.is_trailer_in(&rest, self.length).ok()?.then(|| rest.part(0, self.length))
    }

    /// Enough to hold any trailer or header, with a line ending before it.
    fn look_ahead(&self) -> usize {
        self.trailer.len() + 4
    }

    fn is_trailer_in(&self, rest: &Extent, distance: u64) -> io::Result<bool> {
        let mut bytes = Vec::with_capacity(self.look_ahead());
        rest.part(distance, self.look_ahead() as u64).read_to_end(&mut bytes)?;
        Ok(self.is_trailer(&bytes))
    }

    fn is_trailer(&self, bytes: &[u8]) -> bool {
        let after_newline = bytes.strip_prefix(b"\n");
        let is_bare_end = |rest: &[u8]| {
            rest.trim_ascii().is_empty()
                || NEXT_HEADERS.iter().any(|header| rest.trim_ascii_start().starts_with(&header[1..]))
        };
        after_newline.unwrap_or(bytes).starts_with(self.trailer.as_bytes())
            || (self.may_lack_trailer && after_newline.is_some_and(is_bare_end))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Whole,
    Shortened { kept: u64 },
    Lengthened,
    EndOfInput { kept: u64 },
}

/// The bytes of one log. An early or late end is an error, for the profile's parser to report.
pub struct Body<'s, 'a> {
    source: &'s mut Source<'a>,
    frame: &'s Frame,
    start: u64,
    is_binary: bool,
    /// So many of the bytes ahead are known to belong to the log.
    cleared: u64,
    /// What comes after them, once that is known.
    ending: Option<Ending>,
}

impl<'s, 'a> Body<'s, 'a> {
    pub fn new(source: &'s mut Source<'a>, frame: &'s Frame) -> Self {
        let is_binary = starts_binary(source.peek_line()) || source.peek(4).starts_with(jfr::MAGIC);
        Self { start: source.position(), source, frame, is_binary, cleared: 0, ending: None }
    }

    /// Passes over what was not read.
    pub fn finish(mut self) -> Ending {
        loop {
            self.source.skip(std::mem::take(&mut self.cleared));
            if let Some(ending) = self.ending {
                return ending;
            }
            if self.clear_more().is_err() {
                return Ending::EndOfInput { kept: self.source.position() - self.start };
            }
        }
    }

    fn clear_more(&mut self) -> io::Result<()> {
        let frame = self.frame;
        let passed = self.source.position() - self.start;
        let left = frame.length.saturating_sub(passed);
        let wanted = 2 * frame.look_ahead() + 2;
        let ahead = self.source.peek(wanted);
        if passed == frame.length && !frame.was_converted {
            let is_bare_end = frame.may_lack_trailer && ahead.starts_with(b"\n");
            if ahead.len() < frame.trailer.len() || is_bare_end || frame.is_trailer(ahead) {
                self.ending = Some(Ending::Whole);
                return Ok(());
            }
        }
        let is_bounded = left > 0 && !frame.was_converted;
        let is_last = ahead.len() < wanted;
        // Bounded, so that many small logs in one large buffer are not searched again and again.
        let ahead = &ahead[..ahead.len().min((left.min(1 << 20) as usize).max(4096) + wanted)];
        let headers = NEXT_HEADERS.iter().filter(|_| !is_bounded && frame.may_lack_trailer);
        let marks = headers.copied().chain([frame.trailer.as_bytes()]);
        match marks.filter_map(|mark| find(ahead, mark)).min() {
            Some(at) if !is_bounded || (at as u64) < left => {
                let before = &ahead[..at];
                let before = match before.strip_suffix(b"\n").filter(|_| frame.has_newline_before_trailer) {
                    Some(line) => line.strip_suffix(b"\r").filter(|_| frame.was_converted).unwrap_or(line),
                    None => before,
                };
                let distance = before.len() as u64;
                self.end_at_mark(distance, passed)?;
            }
            _ => {
                let searched = if is_last { ahead.len() } else { ahead.len() - frame.look_ahead() } as u64;
                self.cleared = if is_bounded { searched.min(left) } else { searched };
                if searched == 0 {
                    let is_short = passed < frame.length;
                    self.ending =
                        Some(if is_short { Ending::EndOfInput { kept: passed } } else { Ending::Lengthened });
                }
            }
        }
        Ok(())
    }

    /// A trailer stands `distance` bytes ahead, where the length does not put it.
    fn end_at_mark(&mut self, distance: u64, passed: u64) -> io::Result<()> {
        let (kept, length) = (passed + distance, self.frame.length);
        let (cleared, ending) = if kept > length {
            (distance, Ending::Lengthened)
        } else if kept == length || self.is_trailer_at(length - passed)? {
            (length - passed, Ending::Whole)
        } else {
            (distance, Ending::Shortened { kept })
        };
        (self.cleared, self.ending) = (cleared, Some(ending));
        Ok(())
    }

    fn is_trailer_at(&mut self, distance: u64) -> io::Result<bool> {
        let frame = self.frame;
        if self.source.extent().is_none() {
            let wanted = distance.min(FARTHEST_PEEK) as usize + frame.look_ahead();
            let ahead = self.source.peek(wanted);
            if distance <= FARTHEST_PEEK || ahead.len() < wanted {
                return Ok(ahead.get(distance as usize..).is_some_and(|rest| frame.is_trailer(rest)));
            }
        }
        frame.is_trailer_in(&self.source.spool()?, distance)
    }
}

impl Read for Body<'_, '_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while self.cleared == 0 {
            match self.ending {
                None => self.clear_more()?,
                Some(Ending::Shortened { kept }) => {
                    let length = self.frame.length;
                    return Err(io::Error::other(format!(
                        "only {kept} of {length} bytes are here: {SIZE_CURE}"
                    )));
                }
                Some(Ending::EndOfInput { .. }) => return Err(io::Error::other("the log is cut short")),
                Some(Ending::Lengthened) if self.is_binary => return Err(io::Error::other(DESTROYED)),
                Some(_) => return Ok(0),
            }
        }
        let read = self.source.peek(1).take(self.cleared).read(into)?;
        self.source.consume(read);
        self.cleared -= read as u64;
        Ok(read)
    }
}
