//! With `native=y`, the threads that run no Java. The JVM's own get timers, and so stacks.
//!
//! Other libraries' threads are never signalled, since they may have tiny stacks or expect no interruption. The writer
//! books their time.

use super::queue::SampleQueue;
use super::rings::Origin;
use super::slots::{Slot, Slots};
use super::watched::{Phases, samples_due, start_timer};
use crate::context::Context;
use crate::frame::Marker;
use crate::non_java_threads::NonJavaThreads;
use crate::os::{CpuTimer, OsThread, SampleSignal};
use crate::threads::ThreadIndex;

const SAMPLED_WORK: [Marker; 3] = [Marker::Gc, Marker::Jit, Marker::Vm];

/// A slot's index also tells its thread's work, by the remainder of a division by the kinds of work.
static SLOTS: Slots = Slots::new();

/// Safe in a signal handler.
pub fn find(ticket: u64) -> Option<(Marker, &'static Slot)> {
    let (index, slot) = SLOTS.find(ticket)?;
    Some((*SAMPLED_WORK.get(index.get() % SAMPLED_WORK.len())?, slot))
}

pub struct VmTimers {
    queue: &'static SampleQueue,
    threads: NonJavaThreads<VmThread>,
    phases: Phases,
    interval_ns: u64,
    starts_late: bool,
}

struct VmThread {
    first_ns: u64,
    /// How many intervals were counted while it had no timer.
    booked: u64,
    timed: Option<Timed>,
}

struct Timed {
    index: ThreadIndex,
    slot: &'static Slot,
    _timer: CpuTimer,
}

impl Drop for Timed {
    fn drop(&mut self) {
        self.slot.vacate();
    }
}

impl VmTimers {
    pub fn new(context: &'static Context, queue: &'static SampleQueue) -> Self {
        Self {
            queue,
            threads: NonJavaThreads::new(&context.threads, context.vm),
            phases: Phases::starting_at(fastrand::u64(..)),
            interval_ns: context.options.interval_ns(),
            starts_late: context.starts_late(),
        }
    }

    /// Finds new threads, and books the time of those that have no timer.
    pub fn check(&mut self, signal: Option<SampleSignal>) {
        self.update();
        let timed = self.threads.iter_mut().filter_map(|(_, _, watched)| watched.timed.as_ref());
        let mut taken: Vec<_> = timed.map(|timed| timed.index).collect();
        for (thread, work, watched) in
            self.threads.iter_mut().filter(|(_, _, watched)| watched.timed.is_none())
        {
            book(self.queue, work, watched.settle(thread, self.interval_ns));
            let start = |signal| {
                let kind = SAMPLED_WORK.iter().position(|&sampled| sampled == work)? as u32;
                let index = (kind..)
                    .step_by(SAMPLED_WORK.len())
                    .map(ThreadIndex)
                    .find(|index| !taken.contains(index))?;
                let slot = SLOTS.occupy(index, 0)?;
                slot.book_up_to(watched.booked);
                let timer = start_timer(thread, slot, (signal, thread), watched.first_ns, self.interval_ns)?;
                Some(Timed { index, slot, _timer: timer })
            };
            watched.timed = signal.and_then(start);
            taken.extend(watched.timed.as_ref().map(|timed| timed.index));
        }
    }

    /// Until the next check. What is due goes to its kind of work alone.
    pub fn stop_timers(&mut self) {
        for (thread, work, watched) in self.threads.iter_mut() {
            book(self.queue, work, watched.settle(thread, self.interval_ns));
        }
    }

    pub fn stop(mut self) {
        if self.threads.has_been_updated() {
            self.update();
        }
        self.stop_timers();
    }

    fn update(&mut self) {
        let (interval_ns, is_first) = (self.interval_ns, !self.threads.has_been_updated());
        let watch = |thread: OsThread, work| {
            // One that is not the JVM's may be a Java thread on its way out, whose time has been sampled.
            let is_past_ours = work != Marker::NativeThread && !(is_first && self.starts_late);
            let start_ns = if is_past_ours { 0 } else { thread.cpu_ns().unwrap_or(0) };
            VmThread { first_ns: start_ns + self.phases.next(interval_ns), booked: 0, timed: None }
        };
        self.threads.update(watch, |thread, watched| {
            samples_due(thread, watched.first_ns, interval_ns) > watched.booked
        });
    }
}

fn book(queue: &SampleQueue, work: Marker, count: u64) {
    if work != Marker::NativeThread {
        queue.push(Origin::Vm, count, &[work.into()]);
    }
}

impl VmThread {
    /// Ends its timer, and takes the intervals that are due.
    fn settle(&mut self, thread: OsThread, interval_ns: u64) -> u64 {
        let due = samples_due(thread, self.first_ns, interval_ns);
        let count = match self.timed.take() {
            Some(timed) => timed.slot.book_up_to(due),
            None => due.saturating_sub(self.booked),
        };
        self.booked = self.booked.max(due);
        count
    }
}
