//! `sampler=signal`. Nothing on the signal path allocates, waits for a lock, uses a thread-local or panics.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, fence};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::portable::PortableSampler;
use super::queue::SampleQueue;
use super::rings::Origin;
use super::slots::Slot;
use super::vm_timers;
use super::watched::SLOTS;
use crate::context::Context;
use crate::frame::Marker;
use crate::method_ids::MethodIds;
use crate::os::{Handler, Interrupted, TimerFired};
use crate::stack_buffer::StackBuffer;
use crate::vm::{SignalWalker, Walk};

/// A handler may be preempted while it holds a buffer, so there are more of them than cores.
const BUFFERS: usize = 32;

static SAMPLER: AtomicPtr<SignalSampler> = AtomicPtr::new(ptr::null_mut());

pub struct SignalSampler {
    pub walker: Box<dyn SignalWalker>,
    /// The locks are only ever tried, so nobody waits for one and unlocking wakes nobody.
    buffers: Box<[Mutex<StackBuffer>]>,
    ids: &'static MethodIds,
    queue: &'static SampleQueue,
    portable: &'static PortableSampler,
    is_stopped: AtomicBool,
}

pub const HANDLER: Handler = Handler { sample: on_timer, miss: on_miss };

fn serving() -> Option<&'static SignalSampler> {
    // SAFETY: it is null, or a reference that lasts for good.
    unsafe { SAMPLER.load(Acquire).as_ref() }
}

fn on_miss(fired: TimerFired) {
    let slot =
        SLOTS.find(fired.ticket).map(|(_, slot)| slot).or_else(|| Some(vm_timers::find(fired.ticket)?.1));
    if let (Some(sampler), Some(slot)) = (serving(), slot) {
        sampler.queue.rings.drop_count(slot.book_expiries(fired.expiries));
    }
}

fn on_timer(fired: TimerFired, interrupted: &mut Interrupted<'_>) {
    let Some(sampler) = serving() else { return };
    if let Some((index, slot)) = SLOTS.find(fired.ticket) {
        let (origin, skipped) = (Origin::Java(index), slot.take_skipped());
        if skipped > 0 {
            sampler.queue.push(origin, slot.book_expiries(skipped), &[Marker::Unsampled.into()]);
        }
        // SAFETY: the ticket is current, so this is the slot's own thread, which vacates it before it ends.
        sampler.sample(origin, slot, fired, |stack| unsafe {
            sampler.walker.walk(slot.jni_env(), interrupted, stack)
        });
        // Before Linux 4.19 a fork begins anew whenever a signal is pending at its end, so one that takes longer
        // than the interval would never finish. The next try gets twice the time that the last one had.
        if interrupted.is_restarting_fork() {
            let expiries = 2 * (skipped + fired.expiries) + 1;
            slot.note_skipped(expiries);
            fired.skip(expiries);
        }
    } else if let Some((work, slot)) = vm_timers::find(fired.ticket) {
        sampler.sample(Origin::Vm, slot, fired, |stack| {
            stack.push(work.into());
            sampler.walker.walk_vm_thread(interrupted, stack);
            Walk::Done
        });
    }
}

impl SignalSampler {
    pub fn new(
        walker: Box<dyn SignalWalker>,
        context: &'static Context,
        queue: &'static SampleQueue,
        portable: &'static PortableSampler,
    ) -> Self {
        let buffers =
            (0..BUFFERS).map(|_| Mutex::new(StackBuffer::new(context.options.frames_to_capture()))).collect();
        Self {
            walker,
            buffers,
            ids: &context.method_ids,
            queue,
            portable,
            is_stopped: AtomicBool::new(false),
        }
    }

    /// From now on the signals are this sampler's.
    pub fn serve(&'static self) {
        SAMPLER.store(ptr::from_ref(self).cast_mut(), Release);
    }

    fn sample(
        &self,
        origin: Origin,
        slot: &Slot,
        fired: TimerFired,
        walk: impl FnOnce(&mut StackBuffer) -> Walk,
    ) {
        let Some(mut stack) = self.buffers.iter().find_map(Mutex::try_lock) else {
            return on_miss(fired);
        };
        // With the fence in `stop`: either that waits for this buffer, or we see that it has come.
        fence(SeqCst);
        if self.is_stopped.load(Relaxed) {
            return;
        }
        stack.clear();
        stack.is_in_jvm = None;
        match walk(&mut stack) {
            Walk::Done if self.ids.try_translate(stack.frames_mut()) => {
                slot.labels().into_iter().for_each(|labels| stack.add_labels(labels));
                self.queue.push_stack(
                    origin,
                    slot.book_expiries(fired.expiries),
                    stack.frames(),
                    stack.is_in_jvm,
                )
            }
            _ => {
                slot.pass_expiries(fired.expiries);
                slot.is_deferred.store(true, Release);
                self.portable.wake();
            }
        }
    }

    /// Waits for the walks under way, since the JVM may be about to free what they read.
    pub fn stop(&self) {
        self.is_stopped.store(true, Relaxed);
        fence(SeqCst);
        let deadline = Instant::now() + Duration::from_millis(100);
        while self.buffers.iter().any(Mutex::is_locked) && Instant::now() < deadline {
            std::thread::yield_now();
        }
    }

    pub fn release(&self) {
        self.walker.release();
        self.buffers.iter().filter_map(Mutex::try_lock).for_each(|mut buffer| *buffer = StackBuffer::new(0));
    }
}
