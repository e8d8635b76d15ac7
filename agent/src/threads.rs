//! The Java threads that the agent knows.

use std::cell::Cell;
use std::sync::Arc;

use hprofrs_model::Map;
use parking_lot::Mutex;

use crate::jvmti::{Global, ThreadInfo};
use crate::labels::{Claim, ThreadLabels};
use crate::os::OsThread;
use crate::vm::NativeIds;

/// A thread that has used more than this at its start event was running before, outside our view.
const THREAD_START_NS: u64 = 1_000_000;

/// Small and dense. It is reused only after the resolver has seen all of its thread's samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ThreadIndex(pub u32);

impl ThreadIndex {
    pub fn get(self) -> usize {
        self.0 as usize
    }
}

pub struct JavaThread {
    pub index: ThreadIndex,
    pub ids: NativeIds,
    pub object: Global,
    /// As at its start.
    pub info: ThreadInfo,
    /// What its CPU clock had counted before it was ours to sample. `None` if it had ended.
    pub start_ns: Option<u64>,
    labels: Claim,
}

impl JavaThread {
    /// For a carrier, those of its virtual thread.
    pub fn labels(&self) -> &'static ThreadLabels {
        self.labels.cell
    }

    pub fn is_carrier(&self) -> bool {
        self.info.group.as_deref() == Some("CarrierThreads")
    }
}

/// Threads that the resolver has not heard of yet.
#[derive(Default)]
pub struct Changes {
    pub started: Vec<Arc<JavaThread>>,
    pub ended: Vec<Arc<JavaThread>>,
}

#[derive(Default)]
pub struct Threads(Mutex<Table>);

#[derive(Default)]
struct Table {
    by_index: Vec<Option<Arc<JavaThread>>>,
    free: Vec<ThreadIndex>,
    running: Map<OsThread, ThreadIndex>,
    /// The agent's own threads, which are in none of the others.
    own: Vec<OsThread>,
    /// The last readings of the CPU clocks of the running threads and our own, and all that those have moved by.
    clocks: Map<OsThread, u64>,
    cpu_ns: u64,
    changes: Changes,
    is_closed: bool,
}

impl Table {
    fn advance_clock(&mut self, thread: OsThread, now_ns: Option<u64>) {
        if let Some((last_ns, now_ns)) = self.clocks.get_mut(&thread).zip(now_ns) {
            self.cpu_ns += now_ns.saturating_sub(*last_ns);
            *last_ns = now_ns.max(*last_ns);
        }
    }
}

thread_local! {
    /// The current thread's index, and the address of the table in which it has it. Each session has its own.
    static CURRENT: Cell<Option<(usize, ThreadIndex)>> = const { Cell::new(None) };
}

impl Threads {
    /// `None` if the thread is known already, as `main` is when its start event comes.
    pub fn add(&self, ids: NativeIds, object: Global, info: ThreadInfo) -> Option<Arc<JavaThread>> {
        let is_new = |&used_ns: &u64| used_ns < THREAD_START_NS && ids.os_thread == OsThread::current();
        let start_ns = ids.os_thread.cpu_ns().map(|used_ns| if is_new(&used_ns) { 0 } else { used_ns });
        let table = &mut *self.0.lock();
        if table.is_closed || table.running.contains_key(&ids.os_thread) {
            return None;
        }
        let index = table.free.pop().unwrap_or_else(|| {
            table.by_index.push(None);
            ThreadIndex(table.by_index.len() as u32 - 1)
        });
        let labels = Claim::new(ids.os_thread);
        let thread = Arc::new(JavaThread { index, ids, object, info, start_ns, labels });
        table.clocks.extend(start_ns.map(|start_ns| (ids.os_thread, start_ns)));
        table.by_index[index.get()] = Some(thread.clone());
        table.running.insert(ids.os_thread, index);
        table.changes.started.push(thread.clone());
        Some(thread)
    }

    /// For a virtual thread, its carrier.
    pub fn current(&self) -> Option<ThreadIndex> {
        let table = std::ptr::from_ref(self).addr();
        if CURRENT.get().is_none_or(|(known_in, _)| known_in != table) {
            CURRENT.set(self.0.lock().running.get(&OsThread::current()).map(|&index| (table, index)));
        }
        CURRENT.get().map(|(_, index)| index)
    }

    pub fn get(&self, index: ThreadIndex) -> Option<Arc<JavaThread>> {
        self.0.lock().by_index.get(index.get())?.clone()
    }

    /// The current thread has pushed its last sample. Gives how many ended threads await the resolver.
    pub fn end_current(&self, thread: Arc<JavaThread>) -> usize {
        CURRENT.set(None);
        self.stop_clock(thread.ids.os_thread);
        let mut table = self.0.lock();
        if table.running.swap_remove(&thread.ids.os_thread).is_some() {
            table.changes.ended.push(thread);
        }
        table.changes.ended.len()
    }

    /// For one that is about to end, or to go on as a native thread.
    pub fn stop_clock(&self, thread: OsThread) {
        let (now_ns, mut table) = (thread.cpu_ns(), self.0.lock());
        table.advance_clock(thread, now_ns);
        table.clocks.swap_remove(&thread);
    }

    /// The CPU time of all Java threads so far, and of our own. It takes a system call for each that runs.
    pub fn cpu_ns(&self) -> u64 {
        let threads = Vec::from_iter(self.0.lock().clocks.keys().copied());
        let readings = Vec::from_iter(threads.into_iter().map(|thread| (thread, thread.cpu_ns())));
        let mut table = self.0.lock();
        readings.into_iter().for_each(|(thread, now_ns)| table.advance_clock(thread, now_ns));
        table.cpu_ns
    }

    pub fn take_changes(&self) -> Changes {
        std::mem::take(&mut self.0.lock().changes)
    }

    /// Frees an ended thread's index. The caller's own handle outlasts the lock, because dropping the last one
    /// calls the JVM, which may be paused.
    pub fn release(&self, thread: &JavaThread) {
        let mut table = self.0.lock();
        table.by_index[thread.index.get()] = None;
        table.free.push(thread.index);
    }

    /// Lets go of every thread, and takes no more.
    pub fn close(&self) {
        let closed = Table { is_closed: true, ..Table::default() };
        let table = std::mem::replace(&mut *self.0.lock(), closed);
        drop(table);
    }

    pub fn running(&self) -> Vec<Arc<JavaThread>> {
        let table = self.0.lock();
        table.running.values().filter_map(|index| table.by_index[index.get()].clone()).collect()
    }

    pub fn add_own(&self, thread: OsThread) {
        let mut table = self.0.lock();
        if !table.own.contains(&thread) {
            table.own.push(thread);
            table.clocks.insert(thread, 0);
        }
    }

    pub fn is_own(&self, thread: OsThread) -> bool {
        self.0.lock().own.contains(&thread)
    }

    pub fn is_java(&self, thread: OsThread) -> bool {
        self.0.lock().running.contains_key(&thread)
    }

    pub fn has_ended(&self, index: ThreadIndex) -> bool {
        let table = self.0.lock();
        let thread = table.by_index.get(index.get()).and_then(Option::as_ref);
        thread.is_none_or(|thread| table.running.get(&thread.ids.os_thread) != Some(&index))
    }

    pub fn running_count(&self) -> usize {
        self.0.lock().running.len()
    }
}
