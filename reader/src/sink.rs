//! Where the readers of archives hand the logs that they find.

use std::rc::Rc;

use crate::source::Source;
use crate::{Budget, Origin, Problem};

/// The visitor has failed.
pub struct Stopped;

/// What a stream turned out to be.
pub enum Outcome {
    /// Its profiles were handed over, and its problems noted.
    Read,
    /// Nothing of ours, for this reason. That is worth saying only of an input that was named.
    Other(String),
}

pub trait LogSink {
    /// One log of a container, whatever its name.
    fn log(&mut self, source: &mut Source<'_>, origin: &Origin) -> Result<Outcome, Stopped>;
    /// One file of a zip or tar archive.
    fn member(&mut self, source: &mut Source<'_>, origin: &Origin) -> Result<Outcome, Stopped>;
    /// The logs say that this container still runs.
    fn saw_running(&mut self, origin: &Origin);
    fn report(&mut self, origin: &Origin, problem: Problem);
    /// Of the file that is being read.
    fn budget(&self) -> &Rc<Budget>;
}
