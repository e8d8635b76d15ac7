//! Carries CPU samples out of signal handlers.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::frame::RawFrame;
use crate::rings::RingPool;
use crate::threads::ThreadIndex;

/// The thread and the count.
const HEADER_WORDS: usize = 2;

/// The thread of a sample.
#[derive(Clone, Copy)]
pub enum Origin {
    Java(ThreadIndex),
    Vm,
}

pub struct Rings {
    /// False for a pool of no rings.
    pub is_in_use: bool,
    pool: RingPool,
    /// The sum of the counts for which no ring had room.
    dropped: AtomicU64,
}

impl Rings {
    pub fn new(count: usize, most_frames: usize) -> Self {
        let pool = RingPool::new(count, HEADER_WORDS + most_frames);
        Self { is_in_use: count > 0, pool, dropped: AtomicU64::new(0) }
    }

    /// Safe in a signal handler. Gives true if the consumer should come soon.
    pub fn push(&self, origin: Origin, count: u64, frames: &[RawFrame]) -> bool {
        let thread = match origin {
            Origin::Java(index) => index.0.into(),
            Origin::Vm => u64::MAX,
        };
        let is_filling_up = self.pool.push(&[thread, count], frames, RawFrame::to_word);
        is_filling_up.unwrap_or_else(|| {
            self.drop_count(count);
            true
        })
    }

    pub fn drop_count(&self, count: u64) {
        self.dropped.fetch_add(count, Relaxed);
    }

    /// Hands over every sample pushed before this call, and gives the count dropped since the last.
    pub fn drain(&self, mut sample: impl FnMut(Origin, u64, &[RawFrame])) -> u64 {
        let frames = &mut Vec::new();
        self.pool.drain(|record| {
            let &[thread, count, ref stack @ ..] = record else { return };
            frames.clear();
            frames.extend(stack.iter().copied().map(RawFrame::from_word));
            sample(
                thread.try_into().map_or(Origin::Vm, |index| Origin::Java(ThreadIndex(index))),
                count,
                frames,
            );
        });
        self.dropped.swap(0, Relaxed)
    }

    /// Visits the frames that wait, among other words.
    pub fn for_each_queued(&self, visit: &mut dyn FnMut(RawFrame)) {
        /// The program is stopped meanwhile. This is a round's samples of 30 busy cores, 100 frames deep.
        const MOST_WORDS: usize = 32_000;
        self.pool.for_each_unread(MOST_WORDS, |word| visit(RawFrame::from_word(word)));
    }

    /// Frees the rings. Later samples are dropped.
    pub fn release(&self) {
        self.pool.release();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frame::Marker;

    fn stack(thread: u32, count: u64) -> Vec<RawFrame> {
        let marker = [Marker::Gc, Marker::Jit, Marker::Vm][(thread as usize + count as usize) % 3];
        vec![marker.into(); (count as usize * 37) % 300]
    }

    #[test]
    fn every_count_arrives_intact_or_is_counted_as_dropped() {
        let rings = Rings::new(2, 300);
        let (mut arrived, mut dropped) = (0, 0);
        std::thread::scope(|scope| {
            let push = |thread| {
                (1..=5000).for_each(|count| {
                    _ = rings.push(Origin::Java(ThreadIndex(thread)), count, &stack(thread, count))
                })
            };
            let producers: Vec<_> = (0..4).map(|thread| scope.spawn(move || push(thread))).collect();
            let mut running = true;
            while running {
                running = !producers.iter().all(|producer| producer.is_finished());
                dropped += rings.drain(|origin, count, frames| {
                    let Origin::Java(thread) = origin else { panic!("not as it was pushed") };
                    assert_eq!(frames, stack(thread.0, count));
                    arrived += count;
                });
            }
        });
        assert!(arrived > 0);
        assert_eq!(arrived + dropped, 4 * 5000 * 5001 / 2);
    }

    #[test]
    fn a_full_pool_drops_samples_until_it_is_drained() {
        let rings = Rings::new(2, 1021);
        let frames = vec![RawFrame::default(); 1021];
        (0..300).for_each(|_| _ = rings.push(Origin::Vm, 1, &frames));
        assert_eq!(rings.drain(|_, _, _| {}), 300 - 256);
        assert!(!rings.push(Origin::Vm, 1, &frames));
    }
}
