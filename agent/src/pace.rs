//! When the resolver runs.

use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::os::Doorbell;

/// How often the resolver comes by itself during a burst.
const BURST_PERIOD: Duration = Duration::from_millis(2);
/// A sample sets the burst to its height, and each round takes one off, so it ends after a round without samples.
const CALM: u8 = 0;
const BURSTING: u8 = 2;

/// Normally the resolver comes round a few times a second, and a signal handler makes no system call. While
/// classes or thread names are changing, each sample wakes it, so that names are read before they are gone.
pub struct Pace {
    bell: Doorbell,
    flush: Duration,
    origin: Instant,
    is_hurried: AtomicBool,
    hurried_until_ms: AtomicU64,
    burst: AtomicU8,
}

impl Pace {
    pub fn new(flush: Option<Duration>) -> Self {
        Self {
            bell: Doorbell::default(),
            flush: flush.unwrap_or(Duration::from_secs(1)),
            origin: Instant::now(),
            is_hurried: AtomicBool::new(false),
            hurried_until_ms: AtomicU64::new(0),
            burst: AtomicU8::new(CALM),
        }
    }

    /// The longest that a sample waits for the resolver.
    pub fn round_period(&self) -> Duration {
        (self.flush / 10).min(Duration::from_millis(100))
    }

    /// What is left of `flush` for the writer.
    pub fn write_period(&self) -> Duration {
        self.flush - self.round_period()
    }

    pub fn hurry_for(&self, time: Duration) {
        self.hurried_until_ms.fetch_max((self.origin.elapsed() + time).as_millis() as u64, Relaxed);
        self.is_hurried.store(true, Relaxed);
    }

    /// Safe in a signal handler.
    pub fn sample_queued(&self, is_filling_up: bool) {
        if is_filling_up || self.is_hurried.load(Relaxed) {
            self.wake();
        }
    }

    /// For samples that come by the thousand a second, where a wake would cost as much as the stack. Only the first
    /// of a burst wakes the resolver.
    pub fn burst_sample_queued(&self) {
        if self.is_hurried.load(Relaxed) && self.burst.swap(BURSTING, Relaxed) == CALM {
            self.wake();
        }
    }

    /// Safe in a signal handler.
    pub fn wake(&self) {
        self.bell.ring();
    }

    pub fn wait_for_round(&self, at_most: Duration) {
        self.is_hurried
            .store((self.origin.elapsed().as_millis() as u64) < self.hurried_until_ms.load(Relaxed), Relaxed);
        let before = self.burst.fetch_update(Relaxed, Relaxed, |state| state.checked_sub(1));
        let period = if before == Ok(BURSTING) { BURST_PERIOD } else { self.round_period() };
        self.bell.wait(period.min(at_most));
    }
}
