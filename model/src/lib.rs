//! A profile in memory, and the vocabulary that its readers and writers share.
//!
//! A [`Profile`] holds interned [`Symbols`] and one [`Run`] per profiled JVM. A run holds a [`Section`] of
//! [`Rows`] for each [`Measure`] and time slice. This crate does no I/O and knows nothing of the JVM.

#![forbid(unsafe_code)]

pub mod format;
mod handles;
mod locks;
mod maps;
mod measure;
mod memory;
mod moving_stacks;
pub mod names;
pub mod notes;
mod rows;
mod run;
mod sites;
pub mod spark;
mod stacks;
mod symbols;
mod table;
mod timeline;
mod traces;

pub use handles::{FrameId, LabelsId, MethodId, NameId, StackId, ThreadId, TraceId};
pub use locks::{
    Deadlock, DeadlockedThread, LockKind, MonitorDump, NamedFrame, OwnedMonitor, WaitEvent, WaitStep, cycles,
};
pub use maps::{Map, Set};
pub use measure::{Columns, Description, Liveness, Measure, NativeKind, Unit};
pub use memory::{Enforcer, Limits, MemoryLimit, Moment, Part, Parts};
pub use moving_stacks::MovingStacks;
pub use rows::{Rows, Site, Values};
pub use run::{Fact, Run, spark_argument};
pub use sites::{SiteCounts, Sites, SitesHead};
pub use symbols::{Frame, Line, Method, Symbols, Thread};
pub use timeline::{Gauge, Section, SectionHead, Span};
pub use traces::Trace;

/// What one file holds: usually one run, several after a merge.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub symbols: Symbols,
    pub runs: Vec<Run>,
}
