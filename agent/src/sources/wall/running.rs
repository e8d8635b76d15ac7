//! Where running threads are.
//!
//! The looks say for how long a thread runs or is queued for a core. That time is shared among the stacks that the
//! signal walker took of it meanwhile. Its timer is on the thread's CPU clock, so it never signals one that waits.

use hprofrs_model::Map;

use super::booking::{Activity, Booking, Frames, Pool};
use crate::frame::{FrameKind, Marker, RawFrame};
use crate::threads::ThreadIndex;

const MOST_POOLS: usize = 1000;

#[derive(Default)]
pub struct RunningStacks {
    /// Since the last round, each with its count.
    fresh: Map<ThreadIndex, Vec<(Frames, u64)>>,
    latest: Map<ThreadIndex, Frames>,
    /// The first stack of some thread of the pool. It stands for those that have not run long enough to have one.
    first: Map<Pool, Frames>,
    owed: Map<ThreadIndex, Vec<Booking>>,
}

impl RunningStacks {
    /// One that may stand for what the thread was seen doing. A stack with other labels is of other work.
    pub fn earlier(&self, thread: ThreadIndex, pool: Option<Pool>, seen: &Activity) -> Option<&Frames> {
        let mut stacks =
            self.latest.get(&thread).into_iter().chain(pool.and_then(|pool| self.first.get(&pool)));
        let (_, labels) = RawFrame::split_labels(&seen.frames);
        stacks.find(|stack| RawFrame::split_labels(stack).1 == labels)
    }

    pub fn add(
        &mut self,
        thread: ThreadIndex,
        pool: impl FnOnce() -> Option<Pool>,
        count: u64,
        walked: &[RawFrame],
    ) {
        // The other stacks of the profile have no C functions, and none is counted without a Java frame.
        let is_kept = |frame: &RawFrame| match frame.kind() {
            FrameKind::Native(_) => false,
            FrameKind::Marker(marker) => {
                ![Marker::Vm, Marker::NativeCallers, Marker::UnknownCode].contains(&marker)
            }
            FrameKind::Java(..) => true,
        };
        let mut frames: Frames = walked.iter().copied().filter(is_kept).collect();
        if RawFrame::split_labels(&frames).0.is_empty() {
            frames = Frames::default();
        }
        if self.latest.insert(thread, frames.clone()).is_none()
            && let Some(pool) = pool()
        {
            if self.first.len() >= MOST_POOLS {
                self.first.clear();
            }
            self.first.insert(pool, frames.clone());
        }
        self.fresh.entry(thread).or_default().push((frames, count));
    }

    /// Gives stacks to the bookings that await one. Those of a thread that `runs_on` may be kept for a later round.
    pub fn fill_in(&mut self, bookings: &mut Vec<Booking>, runs_on: impl Fn(ThreadIndex) -> bool) {
        for booking in bookings.extract_if(.., |booking| booking.activity.awaits_walker) {
            self.owed.entry(booking.thread).or_default().push(booking);
        }
        let mut fresh = std::mem::take(&mut self.fresh);
        let mut all_owed = std::mem::take(&mut self.owed);
        all_owed.retain(|&thread, owed| {
            let (pool, fresh) = (owed[0].pool, fresh.swap_remove(&thread));
            if fresh.is_none() && runs_on(thread) {
                return true;
            }
            let Some(stacks) = fresh else {
                for booking in &mut *owed {
                    if let Some(frames) = self.earlier(thread, pool, &booking.activity).cloned() {
                        (booking.activity, booking.has_run) =
                            (Activity { frames, awaits_walker: false }, true);
                    }
                }
                bookings.extend(owed.drain(..).filter(|booking| !booking.activity.frames.is_empty()));
                return false;
            };
            let all_ticks: u64 = owed.iter().map(|booking| booking.ticks).sum();
            let all_counts: u64 = stacks.iter().map(|(_, count)| count).sum();
            // The random start rounds each share up or down in proportion.
            let mut parts = fastrand::u64(..all_counts);
            for (frames, count) in stacks {
                parts += all_ticks * count;
                let (activity, ticks) = (Activity { frames, awaits_walker: false }, parts / all_counts);
                parts %= all_counts;
                if ticks > 0 && !activity.frames.is_empty() {
                    bookings.push(Booking { thread, pool, activity, ticks, has_run: true });
                }
            }
            false
        });
        self.owed = all_owed;
    }

    pub fn forget(&mut self, thread: ThreadIndex) {
        self.latest.swap_remove(&thread);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const POOL: Option<Pool> = Some(Pool(1));

    /// Books running time with [`Marker::Unsampled`] as its own frames. Gives each leaf's ticks.
    fn book(stacks: &mut RunningStacks, thread: u32, ticks: u64, runs_on: bool) -> Vec<(RawFrame, u64)> {
        let activity = Activity { awaits_walker: true, ..Marker::Unsampled.into() };
        let mut bookings =
            vec![Booking { thread: ThreadIndex(thread), pool: POOL, activity, ticks, has_run: true }];
        stacks.fill_in(&mut bookings, |_| runs_on);
        bookings.iter().map(|booking| (booking.activity.frames[0], booking.ticks)).collect()
    }

    #[test]
    fn running_time_goes_to_the_nearest_stacks_that_there_are() {
        let (mut stacks, [first, second]) =
            (RunningStacks::default(), [Marker::Gc, Marker::Jit].map(RawFrame::from));
        assert_eq!(book(&mut stacks, 0, 2, false), [(Marker::Unsampled.into(), 2)]);
        assert_eq!(book(&mut stacks, 0, 5, true), []);
        stacks.add(ThreadIndex(0), || POOL, 1, &[RawFrame::native(64), first]);
        stacks.add(ThreadIndex(0), || POOL, 3, &[second]);
        assert_eq!(book(&mut stacks, 0, 7, true), [(first, 3), (second, 9)]);
        assert_eq!(book(&mut stacks, 0, 1, false), [(second, 1)]);
        assert_eq!(book(&mut stacks, 1, 1, false), [(first, 1)]);
        stacks.add(ThreadIndex(0), || POOL, 1, &[second, RawFrame::label(32)]);
        assert_eq!(book(&mut stacks, 0, 1, false), [(second, 1)]);
        assert_eq!(book(&mut stacks, 0, 1, false), [(first, 1)], "the latest has another label");
    }
}
