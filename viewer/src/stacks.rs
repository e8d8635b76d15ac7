//! The distinct stacks in sorted order, in which each node of the call tree is a range of them.

use crate::frames::{Frames, Leaf, PATHS_AT_ONCE, Path};

/// Stands for the number of shared frames, where a path is the same as the one before.
const REPEATED: u32 = u32::MAX;

/// A stack comes before its extensions, so each has a frame that it does not share with the one before.
pub(crate) struct Stacks<'a> {
    pub frames: &'a Frames<'a>,
    leaves: Vec<Leaf>,
    lengths: Vec<u32>,
    shared: Vec<u32>,
    /// Two leaves have one stack if they differ only in overloads.
    of_leaf: Vec<u32>,
}

impl<'a> Stacks<'a> {
    pub fn sorted(unsorted: Vec<Leaf>, frames: &'a Frames<'a>) -> Self {
        let (order, mut shared) = sort(&unsorted, frames);
        let (mut leaves, mut of_leaf) = (Vec::with_capacity(order.len()), vec![0; order.len()]);
        for (leaf, &shared) in order.into_iter().zip(&shared) {
            if shared != REPEATED {
                leaves.push(unsorted[leaf as usize]);
            }
            of_leaf[leaf as usize] = leaves.len() as u32 - 1;
        }
        shared.retain(|&shared| shared != REPEATED);
        let lengths = leaves.iter().map(|&leaf| frames.path(leaf).len() as u32).collect();
        Self { frames, leaves, lengths, shared, of_leaf }
    }

    pub fn count(&self) -> usize {
        self.leaves.len()
    }

    /// Those of the call tree, without its root.
    pub fn node_count(&self) -> usize {
        (0..self.count()).map(|stack| self.length(stack) - self.shared(stack)).sum()
    }

    pub fn of_leaf(&self, leaf: usize) -> usize {
        self.of_leaf[leaf] as usize
    }

    #[inline]
    pub fn path(&self, stack: usize) -> Path<'a> {
        self.frames.path(self.leaves[stack])
    }

    /// Visits every so many stacks in order, each with its path. This is faster than asking for each.
    pub fn visit(&self, every: usize, mut visit: impl FnMut(usize, Path<'a>)) {
        // The processor sees where a longer one goes on.
        const FETCHED_FRAMES: usize = 64;
        for start in (0..self.count()).step_by(every * PATHS_AT_ONCE) {
            let batch = (start..self.count()).step_by(every).take(PATHS_AT_ONCE);
            let paths = self.frames.fetch(batch.clone().map(|stack| self.leaves[stack]), 0..FETCHED_FRAMES);
            batch.zip(paths).for_each(|(stack, path)| visit(stack, path));
        }
    }

    pub fn method(&self, stack: usize, depth: usize) -> usize {
        self.frames.method(self.path(stack).at(depth))
    }

    pub fn length(&self, stack: usize) -> usize {
        self.lengths[stack] as usize
    }

    /// How many frames it starts with that the one before does.
    pub fn shared(&self, stack: usize) -> usize {
        self.shared[stack] as usize
    }
}

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Entry {
    /// Some frames of its path, the outermost in the highest bits.
    key: u128,
    leaf: u32,
}

/// Gives the leaves in order, and the frames that each shares with the one before.
///
/// Paths lie all over memory, so they are not compared. It sorts by as many frames as fit in a key, and then those
/// with one key by their next frames.
fn sort(leaves: &[Leaf], frames: &Frames) -> (Vec<u32>, Vec<u32>) {
    let bits = frames.count().ilog2() + 1;
    let (frames_in_key, spare_bits) = ((u128::BITS / bits) as usize, u128::BITS % bits);
    let mut entries = Vec::from_iter((0..leaves.len() as u32).map(|leaf| Entry { key: 0, leaf }));
    let mut shared = vec![0; leaves.len()];
    let mut pending = vec![(0..leaves.len(), 0)];
    while let Some((range, depth)) = pending.pop() {
        let alike = &mut entries[range.clone()];
        let depths = depth..depth + frames_in_key;
        for batch in alike.chunks_mut(PATHS_AT_ONCE) {
            let paths = frames.fetch(batch.iter().map(|entry| leaves[entry.leaf as usize]), depths.clone());
            for (entry, path) in batch.iter_mut().zip(paths) {
                entry.key = depths.clone().fold(0, |key, at| key << bits | u128::from(path.at(at)));
            }
        }
        alike.sort_unstable_by_key(|entry| entry.key);
        let (mut start, mut previous) = (range.start, None);
        for run in alike.chunk_by(|a, b| { a.key } == { b.key }) {
            let (key, end) = (run[0].key, start + run.len());
            if let Some(previous) = previous.replace(key) {
                shared[start] = depth as u32 + ((key ^ previous).leading_zeros() - spare_bits) / bits;
            }
            let has_ended = key.trailing_zeros() >= bits;
            if has_ended {
                shared[start + 1..end].fill(REPEATED);
            } else if run.len() > 1 {
                pending.push((start..end, depths.end));
            }
            start = end;
        }
    }
    (entries.iter().map(|entry| entry.leaf).collect(), shared)
}

#[cfg(test)]
mod tests {
    use hprofrs_model::{Method, Symbols};

    use super::*;

    #[test]
    fn the_order_is_that_of_whole_paths_and_overloads_are_one() {
        let (mut random, mut symbols) = (fastrand::Rng::with_seed(1), Symbols::default());
        let [a, b, c] = ["a", "b", "c"].map(|name| symbols.intern_bare_frame("A", name));
        let (mut overload, class) = (symbols.frame(a), symbols.intern_name("int[]"));
        overload.method =
            symbols.intern_method(Method { descriptor: class, ..symbols.method(overload.method) });
        let choices = [a, b, c, symbols.intern_frame(overload)];
        // Each grows from an earlier one, so that many share more frames than a key holds.
        let mut grown = vec![Vec::new()];
        for _ in 0..2000 {
            let mut stack = random.choice(&grown).unwrap().clone();
            let added = if random.u8(..8) == 0 { 50 } else { 1 };
            stack.splice(..0, (0..added).map(|_| random.choice(choices).unwrap()));
            grown.push(stack);
        }
        let leaf = |stack: &Vec<_>| Leaf::Stack(symbols.intern_stack(stack), random.bool().then_some(class));
        let leaves = Vec::from_iter(grown.iter().map(leaf).chain([Leaf::Unlisted]));
        let frames = Frames::of(&leaves, &symbols);
        let listed = |path: Path| Vec::from_iter((0..path.len()).map(|depth| path.at(depth)));
        let paths = Vec::from_iter(leaves.iter().map(|&leaf| listed(frames.path(leaf))));
        let expected = Vec::from_iter(std::collections::BTreeSet::from_iter(&paths));

        let stacks = Stacks::sorted(leaves, &frames);
        assert!(stacks.count() == expected.len() && expected.len() < paths.len());
        for (leaf, path) in paths.iter().enumerate() {
            assert_eq!(expected[stacks.of_leaf(leaf)], path);
        }
        for (stack, pair) in (1..).zip(expected.windows(2)) {
            let shared = pair[0].iter().zip(pair[1]).take_while(|(a, b)| a == b).count();
            assert_eq!((stacks.shared(stack), &listed(stacks.path(stack))), (shared, pair[1]));
        }
    }
}
