//! Near `maxmemory=`, stacks that the profile has already stay whole, and new ones are shortened.

use std::collections::HashSet;
use std::hash::{BuildHasher, Hash};

use foldhash::quality::RandomState;

use crate::budget::{Budget, Table};
use crate::frame::RawFrame;

#[derive(Default)]
pub struct Admission {
    /// Hashes, since the writer keeps the stacks themselves.
    known: HashSet<u64, foldhash::fast::RandomState>,
    hasher: RandomState,
}

impl Admission {
    /// How many of the innermost frames may go into the profile.
    pub fn frames_kept(&mut self, budget: &Budget, frames: &[RawFrame]) -> usize {
        const BYTES_BESIDE_FRAMES: usize = 100;
        let hash = self.hasher.hash_one(frames);
        if self.known.contains(&hash) {
            return frames.len();
        }
        let kept = budget.frames_allowed().map_or(frames.len(), |allowed| allowed.min(frames.len()));
        if kept > 0
            && self.known.insert(if kept == frames.len() {
                hash
            } else {
                self.hasher.hash_one(&frames[..kept])
            })
        {
            // The writer's own figure comes a round later, when a flood of stacks would be far past the cap.
            budget.reserve(Table::Symbols, BYTES_BESIDE_FRAMES + kept * size_of::<u32>());
            budget.report(Table::Stacks, self.known.capacity() * (size_of::<u64>() + 1));
        }
        kept
    }

    /// Whether a stack may go into the profile with this thread, or these labels.
    pub fn admits_trace(&mut self, budget: &Budget, trace: impl Hash) -> bool {
        const TRACE_BYTES: usize = 40;
        let hash = self.hasher.hash_one(trace);
        if budget.frames_allowed() != Some(0) && self.known.insert(hash) {
            budget.reserve(Table::Symbols, TRACE_BYTES);
            budget.report(Table::Stacks, self.known.capacity() * (size_of::<u64>() + 1));
        }
        self.known.contains(&hash)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frame::Marker;

    #[test]
    fn a_known_stack_stays_whole_when_new_ones_no_longer_fit() {
        let (budget, mut admission) = (Budget::new(100_000), Admission::default());
        let stack = |number: u32| -> Vec<RawFrame> {
            (0..20).map(|bit| [Marker::Gc, Marker::Jit][(number >> bit & 1) as usize].into()).collect()
        };
        let mut lengths: Vec<usize> =
            (0..2000).map(|number| admission.frames_kept(&budget, &stack(number))).collect();
        lengths.dedup();
        assert_eq!(lengths, [20, 8, 1]);
        assert!(!budget.is_spent() && admission.admits_trace(&budget, (1, stack(0))));
        budget.report(Table::Methods, 50_000);
        assert_eq!([0, 5000].map(|number| admission.frames_kept(&budget, &stack(number))), [20, 0]);
        assert_eq!([1, 2].map(|thread| admission.admits_trace(&budget, (thread, stack(0)))), [true, false]);
    }
}
