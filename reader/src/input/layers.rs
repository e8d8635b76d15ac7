//! Takes the wrappings off a stream, each told by its content, until profiles are left.

use std::io::BufRead;
use std::rc::Rc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use hprofrs_formats::import::Kind;
use hprofrs_model::format::MAGIC;

use super::foreign;
use super::skipper::{LineSkipper, has_marked_line};
use super::survey::Survey;
use crate::binary::{self, DESTROYED, Header, starts_binary};
use crate::decoder::{Compression, Decoder};
use crate::limits::Data;
use crate::sink::{LogSink, Outcome, Stopped};
use crate::source::{Progress, Source};
use crate::yarn::framed::Frames;
use crate::yarn::{indexed, tfile};
use crate::{Budget, Format, Found, Origin, PHD_MAGIC, Problem, archives, text};

/// Enough of the start of a file to tell what it is.
const HEAD_BYTES: usize = 64 << 10;
/// More wrappings than any real input has, so that a file which unpacks to itself ends.
const MOST_LAYERS: usize = 8;
/// About what the commands keep in memory for a profile with nothing in it.
const PROFILE_BYTES: u64 = 4 << 10;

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

/// A scan, as the reader of an archive within so many wrappings sees it.
struct Archive<'s, 'a> {
    scan: &'s mut Scan<'a>,
    wrapping: Wrapping,
}

impl LogSink for Archive<'_, '_> {
    fn log(&mut self, source: &mut Source<'_>, origin: &Origin) -> Result<Outcome, Stopped> {
        self.scan.saw_container(origin);
        self.budget().keep(origin.heap_bytes());
        self.budget().clone().unpacking(Data::Repetitive, || self.scan.stream(source, origin, self.wrapping))
    }

    fn member(&mut self, source: &mut Source<'_>, origin: &Origin) -> Result<Outcome, Stopped> {
        self.scan.saw_container(origin);
        self.budget().keep(origin.heap_bytes());
        self.scan.stream(source, origin, self.wrapping)
    }

    fn saw_running(&mut self, origin: &Origin) {
        self.scan.survey.running_containers.extend(origin.container.clone());
    }

    fn report(&mut self, origin: &Origin, problem: Problem) {
        self.scan.report(origin, problem);
    }

    fn budget(&self) -> &Rc<Budget> {
        &self.scan.budget
    }
}

pub struct Scan<'a> {
    pub visit: &'a mut dyn FnMut(Found<'_, '_>) -> Result<(), Stopped>,
    pub progress: &'a Option<Progress>,
    pub survey: Survey,
    /// Of the file that is being read.
    pub budget: Rc<Budget>,
}

impl Scan<'_> {
    /// What goes wrong after a refusal only follows from it.
    pub fn report(&mut self, origin: &Origin, problem: Problem) {
        if self.budget.keep(origin.heap_bytes() + problem.message.len() as u64) {
            self.survey.problems.push((origin.clone(), problem));
        }
    }

    pub fn saw_container(&mut self, origin: &Origin) {
        if let Some(container) = &origin.container {
            self.survey.containers.entry(container.clone()).or_default();
        }
    }

    pub fn stream(
        &mut self,
        source: &mut Source<'_>,
        origin: &Origin,
        wrapping: Wrapping,
    ) -> Result<Outcome, Stopped> {
        if self.budget.refusal().is_some() {
            return Ok(Outcome::Read);
        }
        if origin.is_stray_scratch() {
            return Ok(Outcome::Other("an unfinished rewrite of a profile".to_owned()));
        }
        if wrapping.layers > MOST_LAYERS {
            return Ok(Outcome::Other(format!("wrapped more than {MOST_LAYERS} times; unpack it first")));
        }
        let inner = Wrapping { layers: wrapping.layers + 1, ..wrapping };
        let head = source.peek(HEAD_BYTES);
        // First, since a tar starts with a file's name, which may look like any signature.
        if let Some(read) = archives::reader_of(head) {
            return read(&mut Archive { scan: self, wrapping: inner }, source, origin);
        }
        if let Some(kind) = foreign::by_signature(head) {
            return Ok(Outcome::Other(format!("not an hprof file but {kind}")));
        }
        if foreign::is_web_page(head) {
            return Ok(Outcome::Other(WEB_PAGE.to_owned()));
        }
        if let Some(compression) = Compression::of(head) {
            let unpacked = Decoder::new(compression, source, &self.budget);
            return self.stream(&mut Source::stream(unpacked), origin, inner);
        }
        match head {
            [first @ 0xef, 0xbb, 0xbf, ..] | [first @ 0xff, 0xfe, ..] | [first @ 0xfe, 0xff, ..]
                if *first == 0xef || !indexed::may_start_with(head) =>
            {
                let was_utf16 = wrapping.was_utf16 || *first != 0xef;
                let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
                self.stream(&mut Source::stream(text), origin, Wrapping { was_utf16, ..inner })
            }
            [] => Ok(Outcome::Other(source.fault().unwrap_or(EMPTY).to_owned())),
            _ if head.starts_with(PHD_MAGIC) || other_kind(head, origin).is_some() => {
                self.profiles(source, origin, wrapping)
            }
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
        let archive = &mut Archive { scan: self, wrapping };
        let outcome = if is_tfile {
            tfile::read(archive, &file, origin).map(|()| Outcome::Read)
        } else if let Some(outcome) = indexed::read(archive, &file, origin) {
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
        let mut skipper = LineSkipper::new(source);
        loop {
            while skipper.skip(source) {}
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
                    frames.advance(&mut Archive { scan: self, wrapping }, source)?;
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
                format!(
                    "neither an hprof file, which starts with \"{}\", nor JFR, pprof, folded stacks or YARN logs",
                    MAGIC.trim()
                )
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
            let format = match format_of(source.peek(HEAD_BYTES), &origin, wrapping) {
                Ok(format) => format,
                Err(problem) => {
                    self.report(&origin, problem);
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

fn other_kind(head: &[u8], origin: &Origin) -> Option<Kind> {
    let kind = (!head.starts_with(MAGIC.as_bytes())).then(|| Kind::of(head, origin.is_named()))?;
    kind.filter(|&kind| kind != Kind::Folded || !has_marked_line(head))
}

fn format_of(head: &[u8], origin: &Origin, wrapping: Wrapping) -> Result<Format, Problem> {
    match other_kind(head, origin) {
        Some(Kind::Jfr | Kind::Pprof) if wrapping.was_utf16 => return Err(Problem::damage(DESTROYED)),
        Some(kind) => return Ok(Format::Other(kind)),
        None => {}
    }
    if head.starts_with(PHD_MAGIC) {
        return Ok(Format::Phd);
    }
    let first_line = &head[..memchr::memchr(b'\n', head).unwrap_or(head.len())];
    if !starts_binary(first_line) {
        let has_lone_returns = first_line.trim_ascii_end().contains(&b'\r');
        return if has_lone_returns { Err(Problem::damage(LONE_RETURNS)) } else { Ok(Format::Text) };
    }
    match Header::parse(head) {
        _ if wrapping.was_utf16 => Err(Problem::damage(DESTROYED)),
        None => Err(Problem::damage(format!(
            "the profile is cut short in its header, after {} bytes",
            head.len()
        ))),
        Some(header) if binary::was_converted(&header, head) => Err(Problem::damage(DESTROYED)),
        Some(Header { id_size: id_size @ (4 | 8), .. }) => Ok(Format::Binary { id_size }),
        Some(Header { id_size, .. }) => {
            Err(Problem::damage(format!("the header gives ids {id_size} bytes, not 4 or 8")))
        }
    }
}
