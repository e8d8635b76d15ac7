//! What `monitor=y` records besides times: deadlocks, calls of `Object.wait`, and who holds which monitor.

use crate::{Frame, Map, NameId, Set, Symbols, ThreadId, TraceId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LockKind {
    /// That of a `synchronized` block or method.
    Monitor,
    /// One of `java.util.concurrent`.
    Concurrent,
}

impl LockKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Monitor => "monitor",
            Self::Concurrent => "concurrent",
        }
    }
}

/// Each thread waits for a lock that the next one holds, and the last for one that the first holds.
///
/// It has names and no handles, so it stays with its run through every selection and merge.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Deadlock(pub Vec<DeadlockedThread>);

impl Deadlock {
    /// Each thread, and the name of the one that holds the lock that it waits for.
    pub fn with_holders(&self) -> impl Iterator<Item = (&DeadlockedThread, &str)> {
        self.0.iter().zip(self.0.iter().cycle().skip(1).map(|holder| holder.name.as_str()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DeadlockedThread {
    pub name: String,
    pub lock_class: String,
    pub kind: LockKind,
    /// Innermost first.
    pub stack: Vec<NamedFrame>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NamedFrame {
    /// `a.B.run`
    pub method: String,
    /// Empty where unknown.
    pub source_file: String,
    pub line: Option<u32>,
}

impl Symbols {
    pub fn named_frame(&self, frame: Frame) -> NamedFrame {
        NamedFrame {
            method: self.qualified_name(frame.method),
            source_file: self.source_file(frame.method).into(),
            line: frame.line.number(),
        }
    }
}

/// The start or the end of a call of `Object.wait`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WaitEvent {
    /// As the JVM spells it, such as `Ljava/lang/Object;`.
    pub signature: NameId,
    /// `None` for a thread that the profile does not list.
    pub thread: Option<ThreadId>,
    pub step: WaitStep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitStep {
    Began { timeout_ms: u64 },
    Ended { waited_ms: u64 },
}

/// Every thread, and every monitor that has an owner, at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MonitorDump {
    /// With its stack, and its status in the words of the text format.
    pub threads: Vec<(ThreadId, Option<TraceId>, String)>,
    pub monitors: Vec<OwnedMonitor<ThreadId>>,
}

/// A thread is `None` if the profile does not list it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OwnedMonitor<T> {
    pub signature: String,
    pub owner: Option<T>,
    pub entry_count: u32,
    pub waiting_to_enter: Vec<Option<T>>,
    pub waiting_to_be_notified: Vec<Option<T>>,
}

impl<T> OwnedMonitor<T> {
    pub fn map_threads<U>(self, mut map: impl FnMut(T) -> Option<U>) -> OwnedMonitor<U> {
        let mut map = |thread: Option<T>| thread.and_then(&mut map);
        OwnedMonitor {
            signature: self.signature,
            owner: map(self.owner),
            entry_count: self.entry_count,
            waiting_to_enter: self.waiting_to_enter.into_iter().map(&mut map).collect(),
            waiting_to_be_notified: self.waiting_to_be_notified.into_iter().map(&mut map).collect(),
        }
    }
}

/// The cycles of a graph in which each thread waits for at most one other.
pub fn cycles<T: Copy + Eq + std::hash::Hash>(waits_for: &Map<T, T>) -> Vec<Vec<T>> {
    let (mut seen, mut found) = (Set::default(), Vec::new());
    for &first in waits_for.keys() {
        let (path_start, mut next) = (seen.len(), Some(first));
        while let Some(thread) = next {
            let (at, is_new) = seen.insert_full(thread);
            if !is_new && at >= path_start {
                found.push(seen[at..].iter().copied().collect());
            }
            next = waits_for.get(&thread).copied().filter(|_| is_new);
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cycle_leaves_out_the_threads_that_only_queue_behind_it() {
        let waits_for = [(1, 2), (2, 3), (3, 2), (4, 3), (5, 6), (7, 7)].into_iter().collect();
        assert_eq!(cycles(&waits_for), [vec![2, 3], vec![7]]);
    }
}
