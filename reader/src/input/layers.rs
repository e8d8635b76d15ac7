//! Takes the wrappings off a stream, each told by its content, until profiles are left.

use std::io::BufRead;

use hprofrs_model::format::MAGIC;

use super::chatter::Chatter;
use super::{Compression, Decoder, Origin, Outcome, Scan, Stopped, foreign};
use crate::binary::{self, Header};
use crate::limits::Data;
use crate::source::Source;
use crate::yarn::framed::Frames;
use crate::yarn::{indexed, tfile};
use crate::{Format, Found, Problem, text};

/// Enough of the start of a file to tell what it is.
const HEAD_BYTES: usize = 64 << 10;
/// More wrappings than any real input has, so that a file which unpacks to itself ends.
const MOST_LAYERS: usize = 8;
/// About what the commands keep in memory for a profile with nothing in it.
const PROFILE_BYTES: u64 = 4 << 10;

pub const DESTROYED: &str = "a binary profile that was destroyed by a conversion to text, as by a web page, an \
    editor or PowerShell's `>`; fetch it again as bytes, such as with `yarn logs -applicationId APP -out DIR`";
const WEB_PAGE: &str = "a web page, not a profile; the log pages of YARN destroy binary profiles and cut text \
    ones, so fetch the logs with `yarn logs -applicationId APP`";
const LONE_RETURNS: &str = "its lines end in a lone carriage return; convert them with `tr '\\r' '\\n'`";
const EMPTY: &str = "empty; the original agent leaves its file so when the JVM is killed";

/// How a stream was come to.
#[derive(Clone, Copy, Default)]
pub struct Wrapping {
    layers: usize,
    was_utf16: bool,
}

impl Scan<'_> {
    /// One log of a container, whatever its name.
    pub fn log(
        &mut self,
        source: &mut Source<'_>,
        origin: &Origin,
        wrapping: Wrapping,
    ) -> Result<Outcome, Stopped> {
        self.saw_container(origin);
        self.budget.keep(origin.heap_bytes());
        self.budget.clone().unpacking(Data::Repetitive, || self.stream(source, origin, wrapping))
    }

    pub(super) fn stream(
        &mut self,
        source: &mut Source<'_>,
        origin: &Origin,
        wrapping: Wrapping,
    ) -> Result<Outcome, Stopped> {
        if self.budget.refusal().is_some() {
            return Ok(Outcome::Read);
        }
        if wrapping.layers > MOST_LAYERS {
            return Ok(Outcome::Other(format!("wrapped more than {MOST_LAYERS} times; unpack it first")));
        }
        let inner = Wrapping { layers: wrapping.layers + 1, ..wrapping };
        let head = source.peek(HEAD_BYTES);
        if let Some(kind) = foreign::by_signature(head) {
            return Ok(Outcome::Other(format!("not an hprof file but {kind}")));
        }
        if foreign::is_web_page(head) {
            return Ok(Outcome::Other(WEB_PAGE.to_owned()));
        }
        match head {
            [0x1f, 0x8b, 8, ..] => {
                let gzip = Decoder::new(Compression::Gzip, source, &self.budget);
                self.stream(&mut Source::stream(gzip), origin, inner)
            }
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => {
                let bzip2 = Decoder::new(Compression::Bzip2, source, &self.budget);
                self.stream(&mut Source::stream(bzip2), origin, inner)
            }
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] if !indexed::may_start_with(head) => {
                let mut text = Source::stream(encoding_rs_io::DecodeReaderBytes::new(source));
                self.stream(&mut text, origin, Wrapping { was_utf16: true, ..inner })
            }
            [0xef, 0xbb, 0xbf, ..] => {
                source.consume(3);
                self.stream(source, origin, inner)
            }
            [] => Ok(Outcome::Other(source.fault().unwrap_or(EMPTY).to_owned())),
            _ if head.starts_with(&tfile::MAGIC)
                || (origin.log.is_none() && indexed::may_start_with(head)) =>
            {
                self.aggregated(source, origin, inner)
            }
            _ if MAGIC.as_bytes().starts_with(head) => {
                self.report(origin, Problem::damage("the profile is cut short in its header"));
                Ok(Outcome::Read)
            }
            _ => self.lines(source, origin, wrapping),
        }
    }

    /// The index of an aggregated file comes last, so a stream is spooled to disk first.
    fn aggregated(
        &mut self,
        source: &mut Source<'_>,
        origin: &Origin,
        wrapping: Wrapping,
    ) -> Result<Outcome, Stopped> {
        let is_tfile = source.peek(tfile::MAGIC.len()).starts_with(&tfile::MAGIC);
        let file = match self.budget.unpacking(Data::Varied, || source.spool()) {
            Ok(file) => file,
            Err(error) => return Ok(Outcome::Other(error.to_string())),
        };
        let outcome = if is_tfile {
            tfile::read(self, &file, origin, wrapping).map(|()| Outcome::Read)
        } else if let Some(outcome) = indexed::read(self, &file, origin, wrapping) {
            outcome
        } else {
            return Ok(match self.lines(source, origin, wrapping)? {
                Outcome::Other(_) => Outcome::Other(indexed::NO_INDEX.to_owned()),
                read => read,
            });
        };
        source.skip(u64::MAX);
        outcome
    }

    /// Passes over lines until a profile or the output of `yarn logs` begins.
    fn lines(
        &mut self,
        source: &mut Source<'_>,
        origin: &Origin,
        wrapping: Wrapping,
    ) -> Result<Outcome, Stopped> {
        let look = foreign::by_look(source.peek(HEAD_BYTES));
        // A log that quotes other logs holds none.
        let mut frames = origin.log.is_none().then(|| Frames::new(origin));
        let mut may_start_profile = true;
        let mut chatter = Chatter::new(source);
        loop {
            while chatter.skip(source) {}
            let line = source.peek_line();
            let length = line.len();
            if may_start_profile && (starts_binary(line) || text::is_first_line(line)) {
                return self.profiles(source, origin, wrapping);
            }
            // Binary data may hold anything, the start of a profile included.
            may_start_profile &= memchr::memchr(0, line).is_none();
            match &mut frames {
                _ if length == 0 || self.budget.refusal().is_some() => break,
                Some(frames) => {
                    frames.advance(self, source, wrapping)?;
                    may_start_profile &= !frames.has_logs();
                }
                None if may_start_profile => source.consume(length),
                None => break,
            }
        }
        if let Some(frames) = frames.filter(Frames::has_logs) {
            for problem in frames.finish().into_iter().chain(source.fault().map(Problem::damage)) {
                self.report(origin, problem);
            }
            return Ok(Outcome::Read);
        }
        Ok(Outcome::Other(match (source.fault(), look) {
            (Some(fault), _) => format!("no profile before the data ends: {fault}"),
            (None, Some(kind)) => format!("not an hprof file but {kind}"),
            (None, None) => {
                format!("neither an hprof file, which starts with \"{}\", nor YARN logs", MAGIC.trim())
            }
        }))
    }

    /// Hands over the profile that starts here, and any that were appended to it.
    fn profiles(
        &mut self,
        source: &mut Source<'_>,
        origin: &Origin,
        wrapping: Wrapping,
    ) -> Result<Outcome, Stopped> {
        for index in 0.. {
            let origin = Origin { index, ..origin.clone() };
            let format = match format_of(source.peek(HEAD_BYTES), wrapping) {
                Ok(format) => format,
                Err(reason) => {
                    self.report(&origin, Problem::damage(reason));
                    break;
                }
            };
            if !self.budget.keep(PROFILE_BYTES) {
                break;
            }
            if let Some(container) = &origin.container {
                self.survey.containers.insert(container.clone(), true);
            }
            let start = source.position();
            (self.visit)(Found { origin, format, source, budget: self.budget.clone() })?;
            if self.budget.refusal().is_some() {
                break;
            }
            self.survey.profiles += 1;
            if source.position() == start || !source.peek(MAGIC.len()).starts_with(MAGIC.as_bytes()) {
                break;
            }
        }
        Ok(Outcome::Read)
    }
}

pub fn starts_binary(line: &[u8]) -> bool {
    line.starts_with(MAGIC.as_bytes()) && line.iter().take(Header::LONGEST).any(|&byte| byte == 0)
}

fn format_of(head: &[u8], wrapping: Wrapping) -> Result<Format, String> {
    let first_line = &head[..memchr::memchr(b'\n', head).unwrap_or(head.len())];
    if !starts_binary(first_line) {
        let has_lone_returns = first_line.trim_ascii_end().contains(&b'\r');
        return if has_lone_returns { Err(LONE_RETURNS.to_owned()) } else { Ok(Format::Text) };
    }
    match Header::parse(head) {
        _ if wrapping.was_utf16 => Err(DESTROYED.to_owned()),
        None => Err(format!("the profile is cut short in its header, after {} bytes", head.len())),
        Some(header) if binary::was_converted(&header, head) => Err(DESTROYED.to_owned()),
        Some(Header { id_size: id_size @ (4 | 8), .. }) => Ok(Format::Binary { id_size }),
        Some(Header { id_size, .. }) => Err(format!("the header gives ids {id_size} bytes, not 4 or 8")),
    }
}
