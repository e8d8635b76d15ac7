//! When the resolver runs.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::os::Doorbell;

/// A program that is loading classes may be unloading some too, for about this long.
const AFTER_CLASS: Duration = Duration::from_millis(500);
const AFTER_LOST_NAME: Duration = Duration::from_secs(60);
const BRISK_ROUND: Duration = Duration::from_millis(10);
/// With no sample for this long, the resolver stops looking for them, and the next one wakes it.
const AFTER_SAMPLE: Duration = Duration::from_millis(50);

/// Names must be read before they are gone, but to wake the resolver costs a sampled thread a system call.
///
/// Normally it comes round a few times a second. While classes are loading it comes briskly, for as long as there
/// are samples. Once names have been seen to change or vanish, each sample wakes it.
pub struct Pace {
    bell: Doorbell,
    flush: Duration,
    origin: Instant,
    is_woken_by_samples: AtomicBool,
    has_sample: AtomicBool,
    classes_load: Until,
    names_vanish: Until,
    samples_come: Until,
}

/// The end of a state, in milliseconds since the pace's origin.
#[derive(Default)]
struct Until(AtomicU64);

impl Until {
    /// Gives whether the state had ended.
    fn extend(&self, now: Duration, time: Duration) -> bool {
        self.0.fetch_max((now + time).as_millis() as u64, Relaxed) <= now.as_millis() as u64
    }

    fn holds(&self, now: Duration) -> bool {
        (now.as_millis() as u64) < self.0.load(Relaxed)
    }
}

impl Pace {
    pub fn new(flush: Option<Duration>) -> Self {
        Self {
            bell: Doorbell::default(),
            flush: flush.unwrap_or(Duration::from_secs(1)),
            origin: Instant::now(),
            is_woken_by_samples: AtomicBool::new(false),
            has_sample: AtomicBool::new(false),
            classes_load: Until::default(),
            names_vanish: Until::default(),
            samples_come: Until::default(),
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

    pub fn class_loaded(&self) {
        if self.classes_load.extend(self.origin.elapsed(), AFTER_CLASS) {
            self.is_woken_by_samples.store(true, Relaxed);
        }
    }

    /// A thread has been renamed, or a method was gone before it could be named.
    pub fn name_lost(&self) {
        self.names_vanish.extend(self.origin.elapsed(), AFTER_LOST_NAME);
        self.is_woken_by_samples.store(true, Relaxed);
    }

    /// Safe in a signal handler.
    pub fn sample_queued(&self, is_filling_up: bool) {
        // Read first, so that threads do not fight over the cache line.
        if !self.has_sample.load(Relaxed) {
            self.has_sample.store(true, Relaxed);
        }
        if is_filling_up || self.is_woken_by_samples.load(Relaxed) {
            self.wake();
        }
    }

    /// Safe in a signal handler.
    pub fn wake(&self) {
        self.bell.ring();
    }

    pub fn wait_for_round(&self, at_most: Duration) {
        self.bell.wait(self.plan_round(self.origin.elapsed()).min(at_most));
    }

    /// Settles whether samples wake the resolver, and gives the time to its next round if none does.
    fn plan_round(&self, now: Duration) -> Duration {
        if self.has_sample.swap(false, Relaxed) {
            self.samples_come.extend(now, AFTER_SAMPLE);
        }
        let (classes_load, names_vanish) = (self.classes_load.holds(now), self.names_vanish.holds(now));
        let is_brisk = classes_load && !names_vanish && self.samples_come.holds(now);
        self.is_woken_by_samples.store((classes_load || names_vanish) && !is_brisk, Relaxed);
        if is_brisk { BRISK_ROUND.min(self.round_period()) } else { self.round_period() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The milliseconds to the next round, and whether a sample would end them.
    fn plan_at(pace: &Pace, millis: u64) -> (u128, bool) {
        (pace.plan_round(Duration::from_millis(millis)).as_millis(), pace.is_woken_by_samples.load(Relaxed))
    }

    #[test]
    fn while_classes_load_only_the_first_of_a_run_of_samples_wakes_the_resolver() {
        let pace = Pace::new(None);
        assert_eq!(plan_at(&pace, 0), (100, false));
        pace.classes_load.extend(Duration::ZERO, AFTER_CLASS);
        assert_eq!(plan_at(&pace, 100), (100, true));
        pace.sample_queued(false);
        assert_eq!(plan_at(&pace, 110), (10, false));
        assert_eq!(plan_at(&pace, 200), (100, true));
        pace.sample_queued(false);
        assert_eq!(plan_at(&pace, 600), (100, false));
    }

    #[test]
    fn after_a_lost_name_every_sample_wakes_it() {
        let pace = Pace::new(None);
        pace.class_loaded();
        pace.name_lost();
        pace.sample_queued(false);
        assert_eq!(plan_at(&pace, 10), (100, true));
        assert_eq!(plan_at(&pace, 3_600_000), (100, false));
    }
}
