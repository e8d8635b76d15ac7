//! A profile in memory, and the vocabulary that its readers and writers share.
//!
//! A [`Profile`] holds interned [`Symbols`] and one [`Run`] per profiled JVM. This crate does no I/O and
//! knows nothing of the JVM.

#![forbid(unsafe_code)]

pub mod format;
mod import;
mod locks;
pub mod names;
pub mod notes;
mod run;
mod sites;
mod symbols;
mod timeline;

pub use import::Import;
pub use locks::{
    Deadlock, DeadlockedThread, LockKind, MonitorDump, NamedFrame, OwnedMonitor, WaitEvent, WaitStep, cycles,
};
pub use run::{CallTime, Fact, LockTime, Run};
pub use sites::{Liveness, Site, SiteCounts, Sites, SitesHead};
pub use symbols::{
    Frame, FrameId, Line, Method, MethodId, NameId, StackId, Symbols, Thread, ThreadId, Trace, TraceId,
};
pub use timeline::{Clock, Gauge, Section, SectionHead, Span};

/// A hash map that keeps its insertion order, so that output is repeatable.
pub type Map<K, V> = indexmap::IndexMap<K, V, foldhash::fast::RandomState>;
/// The set that goes with [`Map`].
pub type Set<T> = indexmap::IndexSet<T, foldhash::fast::RandomState>;

/// What one file holds: usually one run, several after a merge.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub symbols: Symbols,
    pub runs: Vec<Run>,
}
