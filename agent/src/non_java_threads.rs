//! Finds the threads that run no Java, and tells what they do.

use hprofrs_model::Map;
use hprofrs_options::protocol::OWN_THREAD_PREFIX;

use crate::frame::Marker;
use crate::os::OsThread;
use crate::threads::Threads;
use crate::vm::Vm;

/// Listing threads is dear, so it happens only if their count shows that some are unknown. That can hide one which
/// replaced another, so it is not trusted for longer than this.
const UPDATES_PER_LISTING: u64 = 20;

/// Each with its kind of work and a `T`.
pub struct NonJavaThreads<T> {
    java: &'static Threads,
    vm: &'static dyn Vm,
    /// `None` for the agent's own.
    known: Map<OsThread, Option<(Marker, T)>>,
    updates: u64,
}

impl<T> NonJavaThreads<T> {
    pub fn new(java: &'static Threads, vm: &'static dyn Vm) -> Self {
        Self { java, vm, known: Map::default(), updates: 0 }
    }

    pub fn has_been_updated(&self) -> bool {
        self.updates > 0
    }

    /// Forgets those that have ended or have become Java threads, and has `watch` make an entry for each new one.
    pub fn update(
        &mut self,
        mut watch: impl FnMut(OsThread, Marker) -> T,
        has_new_time: impl Fn(OsThread, &T) -> bool,
    ) {
        let Self { java, vm, known, updates } = self;
        let work_of = |thread: OsThread| {
            let name = thread.name().unwrap_or_default();
            if name.starts_with(OWN_THREAD_PREFIX) {
                java.add_own(thread);
            }
            (!java.is_own(thread)).then(|| vm.internal_work(&name).unwrap_or(Marker::NativeThread))
        };
        known.retain(|&thread, _| !java.is_java(thread) && thread.cpu_ns().is_some());
        let must_list = updates.is_multiple_of(UPDATES_PER_LISTING);
        *updates += 1;
        if must_list || OsThread::count() != Some(known.len() + java.running_count()) {
            for thread in OsThread::all().into_iter().filter(|&thread| !java.is_java(thread)) {
                known
                    .entry(thread)
                    .or_insert_with(|| work_of(thread).map(|work| (work, watch(thread, work))));
            }
        }
        // A thread names itself only once it runs, so we may have met it under its parent's name.
        for (&thread, entry) in known {
            if let Some((_, watched)) = entry
                .take_if(|(work, watched)| *work == Marker::NativeThread && has_new_time(thread, watched))
            {
                *entry = work_of(thread).map(|work| (work, watched));
            }
        }
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (OsThread, Marker, &mut T)> {
        self.known
            .iter_mut()
            .filter_map(|(&thread, entry)| entry.as_mut().map(|(work, watched)| (thread, *work, watched)))
    }
}
