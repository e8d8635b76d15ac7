//! Keeps a job whose cost grows with the process to a fixed share of one core.

use std::time::{Duration, Instant};

use crate::os::CpuStopwatch;

/// The CPU time that a job has used beyond its share.
pub struct Effort {
    /// The job gets one part in so many.
    one_in: u32,
    longest_rest: Duration,
    began: Instant,
    last_routine: Option<Instant>,
    /// When the share will have paid for all work so far.
    paid_at: Instant,
}

impl Effort {
    /// Routine work may run so far ahead of its share.
    const ADVANCE: Duration = Duration::from_millis(10);

    pub fn new(one_in: u32, longest_rest: Duration) -> Self {
        let now = Instant::now();
        Self { one_in, longest_rest, began: now, last_routine: None, paid_at: now }
    }

    pub fn debt(&self, now: Instant) -> Duration {
        self.paid_at.saturating_duration_since(now) / self.one_in
    }

    /// Whether to do the routine work now. Its rests grow with the age of the process, up to the longest.
    /// Work that is pressing needs no rest, and may run further ahead.
    pub fn take_turn(&mut self, now: Instant, is_pressing: bool) -> bool {
        let rest = (now.duration_since(self.began) / 4).min(self.longest_rest);
        let is_due = match is_pressing {
            true => self.debt(now) < 3 * Self::ADVANCE,
            false => {
                self.debt(now) < Self::ADVANCE && self.last_routine.is_none_or(|last| now >= last + rest)
            }
        };
        self.last_routine = if is_due { Some(now) } else { self.last_routine };
        is_due
    }

    /// As [`Self::take_turn`], for a figure that misleads when it is old. Whatever the debt, the turn comes after half
    /// the process's age, or a minute.
    pub fn take_turn_before_stale(&mut self, now: Instant, is_pressing: bool) -> bool {
        let longest = (now.duration_since(self.began) / 2).min(Duration::from_secs(60));
        if self.last_routine.is_some_and(|last| now < last + longest) {
            return self.take_turn(now, is_pressing);
        }
        self.last_routine = Some(now);
        true
    }

    /// Gives the work's result and its CPU time, which a busy machine does not inflate.
    pub fn spend<T>(&mut self, work: impl FnOnce() -> T) -> (T, Duration) {
        let stopwatch = CpuStopwatch::start();
        let (result, cost) = (work(), stopwatch.used());
        self.pay(Instant::now(), cost);
        (result, cost)
    }

    fn pay(&mut self, now: Instant, cost: Duration) {
        self.paid_at = self.paid_at.max(now) + cost * self.one_in;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_of_any_cost_keeps_to_its_share_even_if_it_is_always_pressing() {
        const SECONDS: u32 = 100_000;
        for (millis, is_pressing) in [(1, false), (1, true), (40, false), (40, true), (300, true)] {
            let (mut effort, cost) = (Effort::new(5000, Duration::ZERO), Duration::from_millis(millis));
            let mut spent = Duration::ZERO;
            for now in (0..SECONDS).map(|second| Duration::from_secs(second.into())) {
                if effort.take_turn(effort.began + now, is_pressing) {
                    effort.pay(effort.began + now, cost);
                    spent += cost;
                }
            }
            let share = spent.as_secs_f64() / f64::from(SECONDS) * 5000.0;
            assert!((0.98..1.02).contains(&share), "{millis} ms: {share}");
        }
    }

    #[test]
    fn one_dear_reading_does_not_leave_a_figure_stale() {
        let mut effort = Effort::new(20_000, Duration::ZERO);
        let at = |effort: &Effort, second| effort.began + Duration::from_secs(second);
        effort.pay(effort.began, Duration::from_millis(200));
        let turns = (1..=200).filter(|&second| effort.take_turn_before_stale(at(&effort, second), false));
        assert_eq!(Vec::from_iter(turns), [1, 2, 4, 8, 16, 32, 64, 124, 184]);
    }
}
