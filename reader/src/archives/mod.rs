//! zip and tar, whose members are read like the files of a folder. Nothing is ever unpacked under its name.

mod tar;
mod zip;

use crate::sink::{LogSink, Outcome, Stopped};
use crate::source::Source;
use crate::{Origin, Problem, counted, decode_name};

type Reader = fn(&mut dyn LogSink, &mut Source<'_>, &Origin) -> Result<Outcome, Stopped>;

pub fn reader_of(head: &[u8]) -> Option<Reader> {
    if tar::starts(head) {
        Some(tar::read)
    } else {
        head.starts_with(b"PK\x03\x04").then_some(zip::read as Reader)
    }
}

/// Hands the members of one archive to the sink, and keeps track of what came of them.
struct Members<'a> {
    sink: &'a mut dyn LogSink,
    archive: &'a Origin,
    count: usize,
    is_ours: bool,
}

impl<'a> Members<'a> {
    fn new(sink: &'a mut dyn LogSink, archive: &'a Origin) -> Self {
        Self { sink, archive, count: 0, is_ours: false }
    }

    fn origin(&self, name: &[u8]) -> Origin {
        self.archive.of_member(&decode_name(name))
    }

    fn read(&mut self, origin: &Origin, mut source: Source<'_>) -> Result<(), Stopped> {
        self.count += 1;
        let outcome = self.sink.member(&mut source, origin)?;
        self.is_ours |= matches!(outcome, Outcome::Read) || origin.container != self.archive.container;
        if let (Outcome::Other(_), Some(fault)) = (outcome, source.fault()) {
            self.report(origin, Problem::damage(fault));
        }
        Ok(())
    }

    fn report(&mut self, origin: &Origin, problem: Problem) {
        self.is_ours = true;
        self.sink.report(origin, problem);
    }

    fn is_refused(&self) -> bool {
        self.sink.budget().refusal().is_some()
    }

    fn outcome(self, kind: &str) -> Outcome {
        match self.is_ours {
            true => Outcome::Read,
            false => Outcome::Other(format!(
                "no profile in this {kind} archive of {}",
                counted(self.count, "file")
            )),
        }
    }
}
