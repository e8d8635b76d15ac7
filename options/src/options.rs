//! What the options mean.

use std::path::PathBuf;
use std::time::Duration;

use hprofrs_writer::Format;

/// One library has two names, and takes its defaults from the one that it was loaded by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Defaults {
    Current,
    /// Those of the JDK's old agent, for command lines and scripts that were written for it.
    Original,
}

impl Defaults {
    pub fn for_library(file_name: &str) -> Self {
        if matches!(file_name, "libhprof.so" | "hprof.dll") { Self::Original } else { Self::Current }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadMode {
    /// Traces have no thread.
    Ignored,
    Each,
    /// Threads whose names differ only in numbers count as one.
    Pool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sampler {
    Auto,
    Signal,
    Jvmti,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AllocInterval {
    Auto,
    /// 0 is every object.
    Bytes(u32),
}

/// The layout in which call times are written as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallTimes {
    Times,
    Old,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JitFormat {
    PerfMap,
    JitDump,
    OProfile,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    pub defaults: Defaults,
    pub cpu_samples: bool,
    pub cpu_wall: bool,
    pub call_times: Option<CallTimes>,
    pub monitor: bool,
    pub jit: Vec<JitFormat>,
    pub heap_sites: bool,
    pub heap_dump: bool,
    pub heap_native: bool,
    pub primitive_fields: bool,
    pub primitive_arrays: bool,
    /// With its placeholders not yet expanded.
    pub file: PathBuf,
    /// `HOST:PORT`, in place of the file.
    pub net: Option<String>,
    pub format: Format,
    pub depth: usize,
    pub interval: Duration,
    pub cutoff: f64,
    pub line_numbers: bool,
    pub thread: ThreadMode,
    pub dump_on_exit: bool,
    pub force: bool,
    pub verbose: bool,
    /// `None` writes only at dumps.
    pub flush: Option<Duration>,
    pub vm_threads: bool,
    pub slices: usize,
    pub dump_on_oom: bool,
    pub alloc_interval: AllocInterval,
    pub sampler: Sampler,
    pub labels: Vec<(String, String)>,
    pub owner: Option<PathBuf>,
    /// Prefixes of the classes whose calls are timed. Empty means all.
    pub include: Vec<String>,
    pub native: bool,
    pub delay: Duration,
    pub duration: Option<Duration>,
    pub rotate: Option<Duration>,
    pub keep: usize,
    pub max_memory: usize,
}

/// What must be known of the options even if they are bad.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OnFailure {
    /// `onerror=warn`
    pub runs_unprofiled: bool,
    pub owner: Option<PathBuf>,
}

impl Options {
    /// False with `jit=` alone.
    pub fn writes_profile(&self) -> bool {
        self.cpu_samples
            || self.cpu_wall
            || self.call_times.is_some()
            || self.monitor
            || self.heap_sites
            || self.heap_dump
            || self.heap_native
    }

    pub fn only_dumps_heap(&self) -> bool {
        self.heap_dump && self.jit.is_empty() && !Self { heap_dump: false, ..self.clone() }.writes_profile()
    }

    pub fn interval_ns(&self) -> u64 {
        self.interval.as_nanos() as u64
    }

    pub fn dumps_at_oom(&self) -> bool {
        self.dump_on_oom && (self.heap_sites || self.heap_dump)
    }

    /// One frame more than `depth` tells a stack that was cut from one that just fits.
    pub fn frames_to_capture(&self) -> usize {
        self.depth + 1
    }
}
