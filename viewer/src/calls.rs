//! The frame of each node of the call tree, as its rank among its caller's callees. Real call graphs are sparse, so a
//! rank takes a few bits once compressed. The columns are:
//!
//! 1. for each frame in use, how many different frames it calls;
//! 2. those callees, the commonest first, each less the one before;
//! 3. the rank of each node but the root, in preorder.

use std::cmp::Reverse;

use foldhash::HashMap;

use crate::column::Column;
use crate::frames::ROOT;
use crate::stacks::Stacks;

/// About this many calls tell well enough which are the commonest.
const COUNTED_CALLS: usize = 1 << 21;
const COMMON_CALLEES: usize = 8;

pub(crate) fn ranked_calls(stacks: &Stacks) -> [Column; 3] {
    let mut uses = HashMap::<(u32, u32), u32>::default();
    for_each_call(stacks, 1 + stacks.node_count() / COUNTED_CALLS, |caller, callee| {
        *uses.entry((caller, callee)).or_default() += 1;
    });
    let mut calls =
        Vec::from_iter(uses.into_iter().map(|((caller, callee), uses)| (caller, Reverse(uses), callee)));
    calls.sort_unstable();
    let mut callees = Callees::new(stacks.frames.count());
    calls.into_iter().for_each(|(caller, _, callee)| _ = callees.rank(caller, callee));

    let mut ranks = Column::default();
    for_each_call(stacks, 1, |caller, callee| ranks.push(callees.rank(caller, callee).into()));
    let [counts, callees] = callees.columns();
    [counts, callees, ranks]
}

/// Visits the calls that every so many stacks add to the tree, in preorder.
fn for_each_call(stacks: &Stacks, every: usize, mut visit: impl FnMut(u32, u32)) {
    let mut frames = Vec::new();
    stacks.visit(every, |stack, path| {
        let shared = stacks.shared(stack);
        frames.clear();
        frames.push(shared.checked_sub(1).map_or(ROOT, |above| path.at(above)));
        path.copy_from(shared, &mut frames);
        frames.windows(2).for_each(|call| visit(call[0], call[1]));
    });
}

/// Within one line of the cache. [`ROOT`] is a free place.
#[derive(Clone, Copy)]
#[repr(align(32))]
struct Common([u32; COMMON_CALLEES]);

/// Ranks the callees of each frame as they come.
struct Callees {
    counts: Vec<u32>,
    common: Vec<Common>,
    /// The ranks of the rest, by caller and callee.
    rare: HashMap<(u32, u32), u32>,
}

impl Callees {
    fn new(frames: usize) -> Self {
        Self {
            counts: vec![0; frames],
            common: vec![Common([ROOT; COMMON_CALLEES]); frames],
            rare: HashMap::default(),
        }
    }

    #[inline]
    fn rank(&mut self, caller: u32, callee: u32) -> u32 {
        // Without a branch for each place, the processor goes on to later calls while it waits for this one's.
        let places = self.common[caller as usize].0.iter().zip(1..);
        let place: u32 = places.map(|(&known, place)| if known == callee { place } else { 0 }).sum();
        place.checked_sub(1).unwrap_or_else(|| self.uncommon_rank(caller, callee))
    }

    #[cold]
    fn uncommon_rank(&mut self, caller: u32, callee: u32) -> u32 {
        let count = &mut self.counts[caller as usize];
        let next = *count;
        let rank = match self.common[caller as usize].0.get_mut(next as usize) {
            Some(free) => {
                *free = callee;
                next
            }
            None => *self.rare.entry((caller, callee)).or_insert(next),
        };
        *count += u32::from(rank == next);
        rank
    }

    fn columns(self) -> [Column; 2] {
        let mut rare =
            Vec::from_iter(self.rare.into_iter().map(|((caller, callee), rank)| (caller, rank, callee)));
        rare.sort_unstable();
        let mut rare = rare.into_iter().map(|(_, _, callee)| callee);
        let (mut steps, mut previous) = (Column::default(), 0);
        for (Common(common), &count) in self.common.into_iter().zip(&self.counts) {
            for callee in common.into_iter().chain(&mut rare).take(count as usize) {
                steps.push_signed(i64::from(callee) - i64::from(previous));
                previous = callee;
            }
        }
        [self.counts.into_iter().map(u64::from).collect(), steps]
    }
}
