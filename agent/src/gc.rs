//! How often and how long garbage collection has paused the program.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

#[derive(Default)]
pub struct GcPauses {
    finished: AtomicU32,
    /// The sum of the finished pauses, and the start of the one under way.
    time: Mutex<(Duration, Option<Instant>)>,
    last_announced: Mutex<Option<Instant>>,
}

impl GcPauses {
    pub fn begin(&self) {
        self.time.lock().1 = Some(Instant::now());
    }

    pub fn end(&self) {
        let (total, began) = &mut *self.time.lock();
        *total += began.take().map_or(Duration::ZERO, |began| began.elapsed());
        self.finished.fetch_add(1, Ordering::Relaxed);
    }

    /// Whether the pause that has just ended is worth waking the resolver for, which few a second are.
    pub fn should_announce(&self) -> bool {
        let (last, now) = (&mut *self.last_announced.lock(), Instant::now());
        last.take_if(|last| now > *last + Duration::from_millis(50));
        *last.get_or_insert(now) == now
    }

    pub fn count(&self) -> u32 {
        self.finished.load(Ordering::Relaxed)
    }

    /// A pause under way is included, since a long one is when tasks get killed.
    pub fn total(&self) -> Duration {
        let (total, began) = *self.time.lock();
        total + began.map_or(Duration::ZERO, |began| began.elapsed())
    }
}
