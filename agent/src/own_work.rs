//! Keeps what the agent itself does in Java out of the profile.

use std::cell::Cell;

thread_local! {
    /// While the agent works on this thread: how many of its objects the JVM has sampled.
    static OWN_SAMPLES: Cell<Option<u64>> = const { Cell::new(None) };
}

/// Runs `work`, whose Java allocations and calls are the agent's and stay out of the profile.
pub fn unrecorded<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(Option<u64>);
    impl Drop for Restore {
        fn drop(&mut self) {
            OWN_SAMPLES.set(self.0);
        }
    }
    let _restore = Restore(OWN_SAMPLES.replace(Some(0)));
    work()
}

/// Whether the current thread is at the agent's own work.
#[inline]
pub fn is_unrecorded() -> bool {
    OWN_SAMPLES.get().is_some()
}

/// Counts an allocation sample if it is the agent's own, and gives whether it is.
#[inline]
pub fn claim_sample() -> bool {
    OWN_SAMPLES.get().inspect(|count| OWN_SAMPLES.set(Some(count + 1))).is_some()
}

/// Whether the JVM has sampled an object of the work under way.
pub fn has_been_sampled() -> bool {
    OWN_SAMPLES.get() > Some(0)
}
