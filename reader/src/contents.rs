//! An inventory of a profile, including what the model has no place for.

use std::fmt::{self, Display, Formatter};

use hprofrs_model::Measure;

use crate::counted;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    /// As the sections declare them, if there are any.
    pub cpu_samples: Option<u64>,
    pub wall_samples: Option<u64>,
    /// Of either clock.
    pub sample_sections: usize,
    pub site_sections: usize,
    pub call_times: bool,
    pub lock_times: bool,
    pub native_sites: bool,
    pub heap_dumps: usize,
    pub monitor_dumps: usize,
    pub traces: usize,
    pub threads: usize,
}

impl Contents {
    pub(crate) fn add_samples(&mut self, clock: Measure, samples: u64) {
        let sum = if clock == Measure::Wall { &mut self.wall_samples } else { &mut self.cpu_samples };
        *sum = Some(sum.unwrap_or(0).saturating_add(samples));
        self.sample_sections += 1;
    }

    /// Samples and sites are counted by their sections.
    pub(crate) fn add_measure(&mut self, measure: Measure) {
        self.call_times |= measure == Measure::Calls;
        self.lock_times |= measure == Measure::Locks;
        self.native_sites |= matches!(measure, Measure::Native | Measure::NativeAllocated);
    }
}

/// Completes the sentence "The file holds ...".
impl Display for Contents {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let parts = [
            self.cpu_samples.map(|samples| counted(samples as usize, "CPU sample")),
            self.wall_samples.map(|samples| counted(samples as usize, "wall sample")),
            (self.site_sections > 0).then(|| "allocation sites".to_owned()),
            self.native_sites.then(|| "native allocations".to_owned()),
            self.call_times.then(|| "call times".to_owned()),
            self.lock_times.then(|| "lock times".to_owned()),
            (self.heap_dumps > 0).then(|| counted(self.heap_dumps, "heap dump")),
            (self.monitor_dumps > 0).then(|| counted(self.monitor_dumps, "monitor dump")),
        ];
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        match parts.as_slice() {
            [] if self.traces + self.threads == 0 => f.write_str("only a header"),
            [] => write!(f, "only {} and {}", counted(self.threads, "thread"), counted(self.traces, "stack")),
            [only] => f.write_str(only),
            [most @ .., last] => write!(f, "{} and {last}", most.join(", ")),
        }
    }
}
