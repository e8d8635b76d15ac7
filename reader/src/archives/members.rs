//! What zip and tar have in common.

use crate::sink::{LogSink, Outcome, Stopped};
use crate::source::Source;
use crate::{Origin, Problem, counted, decode_name};

/// Hands the members of one archive to the sink, and keeps track of what came of them.
pub struct Members<'a> {
    pub sink: &'a mut dyn LogSink,
    pub archive: &'a Origin,
    count: usize,
    is_ours: bool,
}

impl<'a> Members<'a> {
    pub fn new(sink: &'a mut dyn LogSink, archive: &'a Origin) -> Self {
        Self { sink, archive, count: 0, is_ours: false }
    }

    pub fn origin(&self, name: &[u8]) -> Origin {
        self.archive.of_member(&decode_name(name))
    }

    pub fn read(&mut self, origin: &Origin, mut source: Source<'_>) -> Result<(), Stopped> {
        self.count += 1;
        let outcome = self.sink.member(&mut source, origin)?;
        self.is_ours |= matches!(outcome, Outcome::Read) || origin.container != self.archive.container;
        if let (Outcome::Other(_), Some(fault)) = (outcome, source.fault()) {
            self.report(origin, Problem::damage(fault));
        }
        Ok(())
    }

    pub fn report(&mut self, origin: &Origin, problem: Problem) {
        self.is_ours = true;
        self.sink.report(origin, problem);
    }

    pub fn is_refused(&self) -> bool {
        self.sink.budget().refusal().is_some()
    }

    pub fn outcome(self, kind: &str) -> Outcome {
        match self.is_ours {
            true => Outcome::Read,
            false => Outcome::Other(format!(
                "no profile in this {kind} archive of {}",
                counted(self.count, "file")
            )),
        }
    }
}
