//! Java stacks on OpenJ9, where a thread cannot walk its own, and must not call the JVM from inside `malloc`.
//!
//! A thread of ours asks the JVM for the stack, while the allocating thread waits with a deadline.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::sample::{Origin, Sample};
use crate::context::Context;
use crate::frame::{FrameKind, Marker, Position, RawFrame};
use crate::jvmti::{AgentThread, Carriers, Jvm, Object};
use crate::os::{self, CopiedMemory, Doorbell, Memory};
use crate::rings::RingPool;
use crate::threads::ThreadIndex;
use crate::vm::HaltFlags;

/// The inspector may be queued for a core.
const PATIENCE: Duration = Duration::from_millis(100);
/// No more threads than this take a sample at a time.
const MOST_WAITING: usize = 32;
const MOST_FINISHED: usize = 16 * 1024;

// A seat holds a ticket, and in its two lowest bits how far that has got. Its thread empties it when it goes on.
const ASKED: u64 = 1;
const TAKING: u64 = 2;
const STAGES: u64 = 4;

pub struct Inspector {
    context: &'static Context,
    flags: HaltFlags,
    pub requests: RingPool,
    seats: [AtomicU64; MOST_WAITING],
    tickets: AtomicU64,
    /// The ticket of the last thread that has gone on because it saw that it will be halted.
    halted: AtomicU64,
    bell: Doorbell,
    /// A thread has waited in vain, so none does until the inspector has come round.
    is_late: AtomicBool,
    finished: Mutex<Vec<Sample>>,
    /// So many are finished that the resolver must have stalled.
    is_full: AtomicBool,
    is_stopped: AtomicBool,
    thread: OnceLock<AgentThread>,
}

impl Inspector {
    pub fn new(context: &'static Context, flags: HaltFlags, most_words: usize) -> Self {
        Self {
            context,
            flags,
            requests: RingPool::new(8, most_words),
            seats: Default::default(),
            tickets: AtomicU64::new(STAGES),
            halted: AtomicU64::new(0),
            bell: Doorbell::default(),
            is_late: AtomicBool::new(false),
            finished: Mutex::default(),
            is_full: AtomicBool::new(false),
            is_stopped: AtomicBool::new(false),
            thread: OnceLock::new(),
        }
    }

    pub fn start(&'static self, jvm: Jvm<'_>) -> Result<(), String> {
        let (thread, _) = self.context.spawn_and_await(jvm, "inspector", || (), |jvm| self.run(jvm))?;
        self.thread.get_or_init(|| thread);
        Ok(())
    }

    /// On the allocating thread. `push` queues the sample with its ticket, and gives whether there was room.
    /// A thread that `may_be_in_jvm` cannot be halted until it has gone on, and has left the JVM.
    pub fn ask(&self, jni_env: usize, may_be_in_jvm: bool, push: impl FnOnce(u64) -> bool) -> bool {
        if self.is_full.load(Relaxed) {
            return false;
        }
        let ticket = self.tickets.fetch_add(STAGES, Relaxed);
        let take = |seat: &&AtomicU64| seat.compare_exchange(0, ticket | ASKED, SeqCst, Relaxed).is_ok();
        let (seat, is_queued) = (self.seats.iter().find(take), push(ticket));
        self.bell.ring();
        let Some(seat) = seat else { return is_queued };
        let deadline = Instant::now() + PATIENCE;
        while is_queued && !self.is_stopped.load(Relaxed) && !self.is_late.load(Relaxed) {
            let stage = seat.load(SeqCst) % STAGES;
            // A sandbox may forbid the copy, and the thread would then not see that it is in the way.
            let Some(flags) = CopiedMemory::in_handler(1).word(jni_env + self.flags.offset) else { break };
            if may_be_in_jvm && stage == TAKING && flags & self.flags.inspection != 0 {
                self.halted.store(ticket, SeqCst);
                break;
            }
            // The inspector cannot enter the JVM during a collection, and that may be waiting for us.
            if stage == 0 || flags & self.flags.exclusive != 0 {
                break;
            }
            if Instant::now() >= deadline {
                self.is_late.store(true, Relaxed);
            }
            os::pause(Duration::from_micros(10));
        }
        seat.store(0, SeqCst);
        is_queued
    }

    fn run(&self, jvm: Jvm<'_>) {
        loop {
            let is_last = self.is_stopped.load(SeqCst);
            self.requests.drain(|record| {
                if let Some(mut sample) = Sample::decode(record) {
                    sample.outer =
                        self.stack_for(jvm, &sample).unwrap_or_else(|| vec![Marker::Callers.into()]);
                    let mut finished = self.finished.lock();
                    finished.push(sample);
                    self.is_full.store(finished.len() >= MOST_FINISHED, Relaxed);
                }
            });
            self.is_late.store(false, Relaxed);
            if is_last {
                return;
            }
            self.bell.wait(Duration::from_secs(1));
        }
    }

    /// `None` if the thread has moved on.
    fn stack_for(&self, jvm: Jvm<'_>, sample: &Sample) -> Option<Vec<RawFrame>> {
        let (ticket, Origin::Java(index)) = (sample.head.ticket, sample.head.origin) else { return None };
        let advance = |seat: &AtomicU64, from, to| {
            seat.compare_exchange(ticket | from, ticket | to, SeqCst, SeqCst).is_ok()
        };
        let seat = self.seats.iter().find(|seat| advance(seat, ASKED, TAKING))?;
        let frames = jvm.local_frame(|jvm| self.stack_of(jvm, index)).ok().flatten();
        let has_stayed = advance(seat, TAKING, 0) || self.halted.load(SeqCst) == ticket;
        let is_native = |top: &RawFrame| matches!(top.kind(), FrameKind::Java(_, Position::Native));
        frames.filter(|frames| has_stayed && frames.first().is_none_or(is_native))
    }

    fn stack_of(&self, jvm: Jvm<'_>, index: ThreadIndex) -> Option<Vec<RawFrame>> {
        let Context { threads, method_ids, options, .. } = self.context;
        let thread = threads.get(index)?;
        let of = |jvm: Jvm<'_>, object: Object<'_>| {
            method_ids.stack_trace(jvm, object, options.frames_to_capture()).ok()
        };
        let carriers = thread.is_carrier().then(|| Carriers::find(jvm.jvmti));
        let mounted =
            carriers.flatten().and_then(|carriers| carriers.with_mounted(jvm, thread.object.object(), of));
        Some(mounted.or_else(|| of(jvm, thread.object.object()))?.into_vec())
    }

    pub fn take_finished(&self) -> Vec<Sample> {
        let mut finished = self.finished.lock();
        self.is_full.store(false, Relaxed);
        std::mem::take(&mut finished)
    }

    pub fn stop(&self, jvm: Jvm<'_>) {
        self.is_stopped.store(true, SeqCst);
        self.bell.ring();
        self.thread.get().into_iter().for_each(|thread| thread.join(jvm, Duration::from_secs(1)));
    }
}
