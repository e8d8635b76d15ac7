//! What a signal handler can know about its thread without a lock or a thread-local.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize};

use crate::labels::ThreadLabels;
use crate::threads::ThreadIndex;

const SLOTS_PER_CHUNK: usize = 512;
const CHUNKS: usize = 1024;

#[derive(Default)]
pub struct Slot {
    /// What the thread's timer carries, or 0. A late or foreign signal has another.
    ticket: AtomicU64,
    jni_env: AtomicUsize,
    labels: AtomicPtr<ThreadLabels>,
    /// How many intervals of the thread's CPU time have been counted.
    booked: AtomicU64,
    expiries: AtomicU64,
    /// How many expiries the timer has been made to skip since its last signal.
    skipped: AtomicU64,
    /// A handler has left this thread to the portable sampler.
    pub is_deferred: AtomicBool,
}

impl Slot {
    pub fn jni_env(&self) -> usize {
        self.jni_env.load(Relaxed)
    }

    pub fn labels(&self) -> Option<&'static ThreadLabels> {
        // SAFETY: it is null, or a reference that lasts for good.
        unsafe { self.labels.load(Acquire).as_ref() }
    }

    pub fn set_labels(&self, labels: &'static ThreadLabels) {
        self.labels.store(std::ptr::from_ref(labels).cast_mut(), Release);
    }

    pub fn ticket(&self) -> u64 {
        self.ticket.load(Relaxed)
    }

    pub fn booked(&self) -> u64 {
        self.booked.load(Relaxed)
    }

    /// Takes the intervals of these expiries, less those that were given up on while the signal was on its way.
    pub fn book_expiries(&self, count: u64) -> u64 {
        self.book_up_to(self.pass_expiries(count))
    }

    /// Notes them without taking their intervals, and gives how many there have been.
    pub fn pass_expiries(&self, count: u64) -> u64 {
        self.expiries.fetch_add(count, Relaxed).wrapping_add(count)
    }

    pub fn note_skipped(&self, expiries: u64) {
        self.skipped.store(expiries, Relaxed);
    }

    pub fn take_skipped(&self) -> u64 {
        if self.skipped.load(Relaxed) == 0 { 0 } else { self.skipped.swap(0, Relaxed) }
    }

    /// How many of the intervals up to `due` have brought no signal and no sample.
    pub fn overdue(&self, due: u64) -> u64 {
        due.saturating_sub(self.booked().max(self.expiries.load(Relaxed) + self.skipped.load(Relaxed)))
    }

    /// For a new timer, whose first expiry ends the first interval that is not booked. Gives how many are.
    pub fn restart_expiries(&self) -> u64 {
        let booked = self.booked();
        self.expiries.store(booked, Relaxed);
        self.skipped.store(0, Relaxed);
        booked
    }

    /// Takes the intervals up to `due` that nobody else has taken, and gives how many they are.
    pub fn book_up_to(&self, due: u64) -> u64 {
        due.saturating_sub(self.booked.fetch_max(due, Relaxed))
    }

    /// From now on the thread's signals are ignored.
    pub fn vacate(&self) {
        self.ticket.store(0, Release);
    }
}

/// Slots by thread index. They never move and are never freed, and serve one session after another.
pub struct Slots {
    chunks: [OnceLock<Box<[Slot]>>; CHUNKS],
}

/// Over all sessions, so that a signal left from one matches no ticket of the next.
static ISSUED: AtomicU32 = AtomicU32::new(0);

impl Slots {
    pub const fn new() -> Self {
        Self { chunks: [const { OnceLock::new() }; _] }
    }

    /// `None` past half a million threads.
    pub fn occupy(&self, index: ThreadIndex, jni_env: usize) -> Option<&Slot> {
        let chunk = self.chunks.get(index.get() / SLOTS_PER_CHUNK)?;
        let slot = &chunk.get_or_init(|| (0..SLOTS_PER_CHUNK).map(|_| Slot::default()).collect())
            [index.get() % SLOTS_PER_CHUNK];
        // The top bit makes it unlike 0, a small number or a pointer, which other timers carry.
        let ticket = 1 << 63 | u64::from(ISSUED.fetch_add(1, Relaxed)) << 32 | u64::from(index.0);
        slot.jni_env.store(jni_env, Relaxed);
        slot.booked.store(0, Relaxed);
        slot.ticket.store(ticket, Release);
        Some(slot)
    }

    /// Safe in a signal handler.
    pub fn find(&self, ticket: u64) -> Option<(ThreadIndex, &Slot)> {
        let index = ThreadIndex(ticket as u32);
        let slot =
            self.chunks.get(index.get() / SLOTS_PER_CHUNK)?.get()?.get(index.get() % SLOTS_PER_CHUNK)?;
        (ticket != 0 && slot.ticket.load(Acquire) == ticket).then_some((index, slot))
    }
}
