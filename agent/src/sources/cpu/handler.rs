//! The signal path. Nothing here allocates, locks, uses a thread-local or panics.

use std::cell::UnsafeCell;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use super::CpuSampler;
use crate::os::{Interrupted, TimerFired};
use crate::vm::{StackBuffer, Walk};

static SAMPLER: AtomicPtr<CpuSampler> = AtomicPtr::new(ptr::null_mut());

/// From now on the signals are this sampler's.
pub fn serve(sampler: &'static CpuSampler) {
    SAMPLER.store(ptr::from_ref(sampler).cast_mut(), Release);
}

pub fn on_timer(fired: TimerFired, interrupted: &mut Interrupted<'_>) {
    // SAFETY: it is null, or a reference that lasts for good.
    let Some(sampler) = (unsafe { SAMPLER.load(Acquire).as_ref() }) else { return };
    let (Some(walker), Some((index, slot))) = (&sampler.walker, sampler.slots.find(fired.ticket)) else {
        return;
    };
    let walk = sampler.buffers.with_free(|stack| {
        // SAFETY: the ticket is current, so this is the slot's own thread, which vacates it before it ends.
        let walk = unsafe { walker.walk(slot.jni_env(), interrupted, stack) };
        if let Walk::Done = walk {
            slot.book(fired.expiries);
            sampler.queue(index, fired.expiries, stack.frames());
        }
        walk
    });
    match walk {
        Some(Walk::Done) => {}
        Some(Walk::Deferred) => {
            slot.is_deferred.store(true, Release);
            sampler.portable.wake(sampler.signal);
        }
        None => {
            slot.book(fired.expiries);
            sampler.rings.drop_count(fired.expiries);
        }
    }
}

/// Stack buffers that handlers borrow without waiting.
pub struct Buffers(Box<[(AtomicBool, UnsafeCell<StackBuffer>)]>);

// SAFETY: a buffer is touched only by the thread that has set its flag.
unsafe impl Sync for Buffers {}

impl Buffers {
    pub fn new(count: usize, most_frames: usize) -> Self {
        Self(
            (0..count)
                .map(|_| (AtomicBool::new(false), UnsafeCell::new(StackBuffer::new(most_frames))))
                .collect(),
        )
    }

    /// `None` if all are in use.
    fn with_free<T>(&self, work: impl FnOnce(&mut StackBuffer) -> T) -> Option<T> {
        let (is_taken, buffer) = self.0.iter().find(|(is_taken, _)| !is_taken.swap(true, Acquire))?;
        // SAFETY: we set the flag, so nobody else has this buffer until we clear it.
        let buffer = unsafe { &mut *buffer.get() };
        buffer.clear();
        let result = work(buffer);
        is_taken.store(false, Release);
        Some(result)
    }

    /// Whether no handler is in the middle of a walk.
    pub fn are_idle(&self) -> bool {
        self.0.iter().all(|(is_taken, _)| !is_taken.load(Acquire))
    }
}
