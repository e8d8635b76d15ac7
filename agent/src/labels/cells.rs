//! The labels of each platform thread, or of the virtual thread that it carries. The thread itself sets them, or the
//! Spark plugin for it, with one store each, and anyone may read them at any time.

use std::cell::{Cell, OnceCell};
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU32};

use hprofrs_model::Map;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::table::{LabelId, MOST_KEYS};
use crate::frame::RawFrame;
use crate::os::OsThread;

/// As [frames](RawFrame::label).
pub type Labels = SmallVec<[RawFrame; 4]>;

/// The jar's class `Cell` knows this layout, and stores to `values`.
#[derive(Default)]
#[repr(C, align(64))]
pub struct ThreadLabels {
    /// By the place of the key.
    values: [AtomicU32; MOST_KEYS],
    /// Whose they are, or 0.
    virtual_thread: AtomicI64,
    /// That of the handles which the jar may store here by itself, or 0.
    open_generation: AtomicU32,
}

const _: () = assert!(MOST_KEYS == 32 && cfg!(target_endian = "little"), "as Cell.java has it");

impl ThreadLabels {
    pub(super) fn open_for(&self, generation: u32) {
        self.open_generation.store(generation, Relaxed);
    }

    pub(super) fn shut(&self) {
        self.open_for(0);
    }

    /// Safe in a signal handler.
    pub fn frames(&self) -> impl Iterator<Item = RawFrame> {
        self.ids().map(|id| RawFrame::label(id.0))
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = LabelId> {
        self.values.iter().map(|value| LabelId(value.load(Relaxed))).filter(|id| id.has_value())
    }

    #[inline]
    pub(super) fn swap(&self, id: LabelId, virtual_thread: i64) -> LabelId {
        self.virtual_thread.store(virtual_thread, Relaxed);
        let value = &self.values[id.key()];
        let previous = LabelId(value.load(Relaxed) | id.key() as u32);
        value.store(id.0, Relaxed);
        previous
    }

    pub(super) fn set(&self, id: LabelId) {
        self.values[id.key()].store(id.0, Relaxed);
    }

    pub(super) fn virtual_thread(&self) -> i64 {
        self.virtual_thread.load(Relaxed)
    }

    pub(super) fn clear(&self) {
        self.clear_for(0);
    }

    pub(super) fn clear_for(&self, virtual_thread: i64) {
        self.values.iter().for_each(|value| value.store(0, Relaxed));
        self.virtual_thread.store(virtual_thread, Relaxed);
    }
}

/// No cell is ever freed, since a signal handler or the jar may be reading it.
#[derive(Default)]
struct Cells {
    /// Each with the number of its claims.
    claimed: Map<OsThread, (&'static ThreadLabels, usize)>,
    free: Vec<&'static ThreadLabels>,
    /// What is left of the last batch.
    unused: &'static [ThreadLabels],
}

/// It is large enough to be mapped by itself, so the cells of threads that set no label take no memory.
fn new_batch() -> &'static [ThreadLabels] {
    // SAFETY: a cell is made of atomic integers, for which zero is valid.
    Box::leak(unsafe { Box::new_zeroed_slice(1024).assume_init() })
}

static CELLS: LazyLock<Mutex<Cells>> = LazyLock::new(Mutex::default);

/// Keeps a thread's cell from going to another thread.
pub struct Claim {
    thread: OsThread,
    pub cell: &'static ThreadLabels,
}

impl Claim {
    pub fn new(thread: OsThread) -> Self {
        let Cells { claimed, free, unused } = &mut *CELLS.lock();
        let fresh = || {
            let batch = if unused.is_empty() { new_batch() } else { *unused };
            *unused = &batch[1..];
            &batch[0]
        };
        let unclaimed = || (free.pop().unwrap_or_else(fresh), 0);
        let (cell, claims) = claimed.entry(thread).or_insert_with(unclaimed);
        *claims += 1;
        Self { thread, cell }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let Cells { claimed, free, .. } = &mut *CELLS.lock();
        let (_, claims) = &mut claimed[&self.thread];
        *claims -= 1;
        if *claims == 0 {
            claimed.swap_remove(&self.thread);
            self.cell.clear();
            self.cell.shut();
            free.push(self.cell);
        }
    }
}

/// The thread's own claim. Another may outlast it, and a new thread have its id by then.
struct OwnClaim(Claim);

impl Drop for OwnClaim {
    fn drop(&mut self) {
        OWN.set(None);
        self.0.cell.clear();
    }
}

thread_local! {
    /// From the thread's first label on. It has no destructor, so to read it runs no code.
    static OWN: Cell<Option<&'static ThreadLabels>> = const { Cell::new(None) };
    static OWN_CLAIM: OnceCell<OwnClaim> = const { OnceCell::new() };
}

/// The current thread's labels, to be appended to its stack. It neither allocates nor locks, but reads a thread-local.
#[inline]
pub fn current() -> impl Iterator<Item = RawFrame> {
    own_if_any().into_iter().flat_map(ThreadLabels::frames)
}

#[inline]
pub(super) fn own_if_any() -> Option<&'static ThreadLabels> {
    OWN.get()
}

/// `None` while the thread is being destroyed.
#[inline]
pub(super) fn own() -> Option<&'static ThreadLabels> {
    #[cold]
    fn claim() -> Option<&'static ThreadLabels> {
        let claim = || OwnClaim(Claim::new(OsThread::current()));
        OWN.set(OWN_CLAIM.try_with(|own| own.get_or_init(claim).0.cell).ok());
        OWN.get()
    }
    OWN.get().or_else(claim)
}

pub(super) fn for_each(visit: impl FnMut(&'static ThreadLabels)) {
    CELLS.lock().claimed.values().map(|&(cell, _)| cell).for_each(visit);
}

pub(super) fn ids_in_use() -> impl Iterator<Item = LabelId> {
    let mut ids = Vec::new();
    for_each(|cell| ids.extend(cell.ids()));
    ids.into_iter()
}
