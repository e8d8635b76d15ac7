//! The anonymous mappings that are left, from calls that may arrive out of order.
//!
//! A call takes a serial number before it gives pages up, and one after it has got some. So of two calls that touch
//! one page, the later has the higher number.

use std::collections::BTreeMap;
use std::ops::Range;

/// What one call of `mmap`, `munmap` or `mremap` did. Either range may be empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Change {
    pub unmapped: Range<usize>,
    pub unmapped_at: u64,
    pub mapped: Range<usize>,
    pub mapped_at: u64,
    /// The new pages are anonymous only if the old ones were.
    pub is_move: bool,
}

#[derive(Clone, Copy)]
struct Piece {
    end: usize,
    mapped_at: u64,
    /// Its site and weight, if it was sampled.
    sample: Option<(u32, f64)>,
}

#[derive(Default)]
pub struct Mappings {
    /// By their starts. They do not overlap.
    pieces: BTreeMap<usize, Piece>,
    /// What the latest calls have replaced, for a mapping that arrives after them.
    replaced: BTreeMap<u64, Range<usize>>,
}

impl Mappings {
    const MOST_REPLACED: usize = 8192;
    /// Beyond this only the sampled ones are kept.
    const MOST_PIECES: usize = 1 << 16;

    /// `sample` is called if the call has mapped anonymous pages.
    pub fn apply(&mut self, change: Change, sample: impl FnOnce() -> Option<(u32, f64)>) {
        let Change { unmapped, unmapped_at, mapped, mapped_at, is_move } = change;
        let before = self.pieces.range(..=unmapped.start).next_back();
        let is_anonymous = !is_move || before.is_some_and(|(_, piece)| piece.end > unmapped.start);
        self.replace(unmapped, unmapped_at);
        self.replace(mapped.clone(), mapped_at);
        if mapped.is_empty() || !is_anonymous {
            return;
        }
        let sample = sample();
        if sample.is_none() && self.pieces.len() >= Self::MOST_PIECES {
            return;
        }
        let mut left = vec![mapped.clone()];
        let newer = self.overlapping(&mapped).map(|(start, piece)| start..piece.end);
        for taken in self.replaced.range(mapped_at + 1..).map(|(_, range)| range.clone()).chain(newer) {
            if taken.start < mapped.end && mapped.start < taken.end {
                left = left.iter().flat_map(|range| outside(range, &taken)).collect();
            }
        }
        self.pieces
            .extend(left.into_iter().map(|range| (range.start, Piece { end: range.end, mapped_at, sample })));
    }

    fn overlapping(&self, range: &Range<usize>) -> impl Iterator<Item = (usize, Piece)> {
        let before_end = self.pieces.range(..range.end).rev().map(|(&start, &piece)| (start, piece));
        before_end.take_while(|(_, piece)| piece.end > range.start)
    }

    fn replace(&mut self, range: Range<usize>, at: u64) {
        if range.is_empty() {
            return;
        }
        for (start, piece) in
            Vec::from_iter(self.overlapping(&range).filter(|(_, piece)| piece.mapped_at < at))
        {
            self.pieces.remove(&start);
            let rest = outside(&(start..piece.end), &range);
            self.pieces.extend(rest.map(|rest| (rest.start, Piece { end: rest.end, ..piece })));
        }
        self.replaced.insert(at, range);
        if self.replaced.len() > Self::MOST_REPLACED {
            self.replaced.pop_first();
        }
    }

    /// Whether any of the pages that the call has mapped are left.
    pub fn has_any_of(&self, change: &Change) -> bool {
        self.overlapping(&change.mapped).any(|(_, piece)| piece.mapped_at == change.mapped_at)
    }

    /// The site, weight and bytes of each sampled piece.
    pub fn samples(&self) -> impl Iterator<Item = (u32, f64, u64)> {
        let sampled =
            self.pieces.iter().filter_map(|(start, piece)| Some((piece.sample?, piece.end - start)));
        sampled.map(|((site, weight), bytes)| (site, weight, bytes as u64))
    }

    pub fn sites_mut(&mut self) -> impl Iterator<Item = &mut u32> {
        self.pieces.values_mut().filter_map(|piece| Some(&mut piece.sample.as_mut()?.0))
    }

    pub fn bytes(&self) -> usize {
        2 * (self.pieces.len() * size_of::<(usize, Piece)>() + self.replaced.len() * size_of::<[usize; 3]>())
    }
}

fn outside(range: &Range<usize>, taken: &Range<usize>) -> impl Iterator<Item = Range<usize>> + use<> {
    let parts = [range.start..range.end.min(taken.start), range.start.max(taken.end)..range.end];
    parts.into_iter().filter(|part| !part.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAGES: usize = 40;

    #[test]
    fn calls_in_any_order_leave_what_they_left_in_theirs() {
        for seed in 0..300 {
            let (mut random, mut owners) = (fastrand::Rng::with_seed(seed), [None; PAGES]);
            let mut calls = Vec::from_iter((0..12u32).map(|site| {
                let start = random.usize(..PAGES);
                let (range, is_map) = (start..random.usize(start + 1..=PAGES), random.bool());
                owners[range.clone()].fill(is_map.then_some(site));
                let (unmapped, mapped) = if is_map { (0..0, range) } else { (range, 0..0) };
                let at = 2 * u64::from(site);
                (site, Change { unmapped, unmapped_at: at, mapped, mapped_at: at + 1, is_move: false })
            }));
            random.shuffle(&mut calls);
            let mut mappings = Mappings::default();
            calls.into_iter().for_each(|(site, change)| mappings.apply(change, || Some((site, 1.0))));
            for site in 0..12 {
                let left: u64 = mappings.samples().filter(|piece| piece.0 == site).map(|piece| piece.2).sum();
                assert_eq!(
                    left as usize,
                    owners.iter().filter(|&&owner| owner == Some(site)).count(),
                    "{seed}"
                );
            }
        }
    }

    #[test]
    fn a_move_counts_only_if_its_old_pages_were_anonymous() {
        let mut mappings = Mappings::default();
        mappings.apply(Change { mapped: 10..20, mapped_at: 1, ..Change::default() }, || None);
        for (site, unmapped, mapped) in [(1, 10..20, 100..150), (2, 30..40, 200..300)] {
            let at = 2 * u64::from(site);
            let change = Change { unmapped, unmapped_at: at, mapped, mapped_at: at + 1, is_move: true };
            mappings.apply(change, || Some((site, 1.0)));
        }
        assert_eq!(Vec::from_iter(mappings.samples()), [(1, 1.0, 50)]);
    }
}
