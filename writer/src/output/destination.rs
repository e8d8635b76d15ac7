//! What every way to keep a profile offers, and shares.

use std::io;
use std::path::Path;

use hprofrs_model::{Fact, Measure, Profile, Run};

use super::DumpFile;

pub const CLOCKS: [Measure; 2] = [Measure::Cpu, Measure::Wall];

/// One way to keep a profile on disk. Each method may merge the run's time slices.
pub trait Destination: Send {
    /// A periodic write, which may be put off.
    fn flush(&mut self, profile: &mut Profile) -> io::Result<()>;
    /// A write that is neither put off nor slow.
    fn secure(&mut self, profile: &mut Profile) -> io::Result<()>;
    /// The write of a dump. If the run has ended it is the last, and may bring a heap dump.
    fn dump(&mut self, profile: &mut Profile, heap: Option<DumpFile>) -> io::Result<()>;
    /// The last write, where there is no dump at the end.
    fn end(&mut self, profile: &mut Profile) -> io::Result<()> {
        self.secure(profile)
    }
    fn bound_slices(&mut self, profile: &mut Profile);
    fn set_slices(&mut self, slices: usize);
    /// An estimate of the memory in which it keeps what earlier dumps have listed.
    fn listed_bytes(&self) -> usize {
        0
    }
    /// Makes one dump of the older half.
    fn join_dumps(&mut self, profile: &mut Profile) {
        Measure::ALL.into_iter().for_each(|measure| forget_older_dumps(&mut profile.runs[0], measure));
        self.bound_slices(profile);
    }
    /// For a plain file, which may have moved.
    fn path(&self) -> Option<&Path> {
        None
    }
    /// Whether a heap dump before the end belongs here too, and in no file of its own.
    fn takes_every_heap_dump(&self) -> bool {
        false
    }
}

pub fn has_ended(profile: &Profile) -> bool {
    profile.runs[0].fact(Fact::Ended).is_some()
}

pub fn is_marked_empty(profile: &Profile) -> bool {
    profile.runs[0].fact(Fact::Empty).is_some()
}

pub fn forget_older_dumps(run: &mut Run, measure: Measure) {
    run.forget_dumps(measure, run.sections_of(measure).count().div_ceil(2));
}

/// Text has one section per dump, but keeps its gauges in slices.
pub fn coarsen_for_text(run: &mut Run, slices: usize) {
    let gauges = std::mem::take(&mut run.gauges);
    run.coarsen(1);
    let sections = std::mem::take(&mut run.sections);
    run.gauges = gauges;
    run.coarsen(slices);
    run.sections = sections;
}
