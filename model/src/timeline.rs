//! What a run records over time: sections of each measure, and gauges of the process.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::{Liveness, Measure, Moment, Rows};

/// A stretch of time, in milliseconds since 1970 UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start_ms: u64,
    pub end_ms: u64,
}

impl Span {
    pub fn millis(self) -> u64 {
        self.end_ms.saturating_sub(self.start_ms)
    }

    pub fn union(self, other: Self) -> Self {
        Self { start_ms: self.start_ms.min(other.start_ms), end_ms: self.end_ms.max(other.end_ms) }
    }
}

/// What is known about a section besides its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SectionHead {
    pub measure: Measure,
    pub span: Option<Span>,
    /// Between two samples, as [`crate::Unit`] explains. The original agent does not record it.
    pub interval: Option<u64>,
    /// The figures are scaled up from samples.
    pub estimated: bool,
    /// For a level of objects, at the end of the section.
    pub liveness: Option<Liveness>,
    /// A dump (SIGQUIT or exit) closed this section, so it is never merged with the next.
    pub ends_dump: bool,
}

impl SectionHead {
    pub const fn new(measure: Measure) -> Self {
        Self { measure, span: None, interval: None, estimated: false, liveness: None, ends_dump: false }
    }

    /// Makes it also describe the section that follows.
    pub fn absorb(&mut self, next: Self) {
        *self = Self {
            span: self.span.into_iter().chain(next.span).reduce(Span::union),
            interval: self.interval.max(next.interval),
            estimated: self.estimated || next.estimated,
            ..next
        };
    }
}

/// One measure in one time slice.
#[derive(Clone, Debug)]
pub struct Section {
    pub head: SectionHead,
    pub rows: Rows,
    /// What a level lost, where `rows` is what it gained. So the sections of every measure simply add up.
    pub freed: Rows,
}

impl Section {
    pub fn new(head: SectionHead) -> Self {
        Self { head, rows: Rows::default(), freed: Rows::default() }
    }

    /// The weight of the rows, including the unlisted.
    pub fn total(&self) -> u64 {
        self.rows.total().weight
    }

    /// Whether it has anything to show. Unlisted samples do, since they tell how long the program ran.
    pub fn has_counts(&self) -> bool {
        if self.head.measure.is_samples() { self.total() > 0 } else { !self.rows.is_empty() }
    }

    /// Adds the section of the same measure that follows this one.
    pub fn absorb(&mut self, next: &Self) {
        self.head.absorb(next.head);
        self.rows.add_all(&next.rows);
        self.freed.add_all(&next.freed);
    }

    /// Sets losses off against gains, and gives spare memory back. If the section began with its run, the rows
    /// are then the level.
    pub fn settle(&mut self) {
        self.freed.cancel(&mut self.rows);
        for rows in [&mut self.rows, &mut self.freed] {
            if self.head.measure.description().is_level {
                rows.list_only(|_, values| !values.is_zero());
            }
            rows.shrink_to_fit();
        }
    }
}

/// The state of the process during one time slice.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Gauge {
    pub span: Span,
    /// The highest reading in the slice.
    pub resident_bytes: Option<u64>,
    /// The highest reading in the slice.
    pub heap_used_bytes: Option<u64>,
    /// Time for which garbage collection paused the program.
    pub gc_pause_us: Option<u64>,
    /// CPU time of the whole process.
    pub cpu_us: Option<u64>,
    /// Time for which the cgroup's CPU quota held threads back, summed over CPUs. So it can exceed the slice.
    pub throttled_us: Option<u64>,
    /// Of the moments in the slice, the one that used most; but a run's last moment is always kept.
    /// It is twice as large as the rest, and other tools' recordings have none.
    pub memory: Option<Arc<Moment>>,
}

impl Gauge {
    pub fn absorb(&mut self, next: &Self) {
        let sum = |a: Option<u64>, b: Option<u64>| a.into_iter().chain(b).reduce(u64::saturating_add);
        self.span = self.span.union(next.span);
        self.resident_bytes = self.resident_bytes.max(next.resident_bytes);
        self.heap_used_bytes = self.heap_used_bytes.max(next.heap_used_bytes);
        self.gc_pause_us = sum(self.gc_pause_us, next.gc_pause_us);
        self.cpu_us = sum(self.cpu_us, next.cpu_us);
        self.throttled_us = sum(self.throttled_us, next.throttled_us);
        self.memory =
            self.memory.iter().chain(&next.memory).max_by_key(|moment| moment.used_bytes()).cloned();
    }
}

/// A slice of time that can be merged with its successor.
pub(crate) trait Slice {
    fn span(&self) -> Span;
    fn may_absorb(&self, next: &Self) -> bool;
    fn merge(&mut self, next: &Self);

    /// What is lost by a merge into the slice `merged`, among slices that cover `whole`.
    fn loss(merged: Span, _whole: Span) -> u128 {
        merged.millis().into()
    }
}

impl Slice for Section {
    fn span(&self) -> Span {
        self.head.span.unwrap_or_default()
    }

    fn may_absorb(&self, next: &Self) -> bool {
        // Samples of two intervals cannot be added as they are.
        !self.head.ends_dump && (!self.head.measure.is_samples() || self.head.interval == next.head.interval)
    }

    fn merge(&mut self, next: &Self) {
        self.absorb(next);
    }
}

impl Slice for Gauge {
    fn span(&self) -> Span {
        self.span
    }

    fn may_absorb(&self, _next: &Self) -> bool {
        true
    }

    /// In the last sixteenth of a run, slices grow finer towards the end, which is where a kill is explained.
    fn loss(merged: Span, whole: Span) -> u128 {
        let (tail, age) = (whole.millis() / 16 + 1, whole.end_ms.saturating_sub(merged.end_ms));
        u128::from(merged.millis()) * u128::from(tail) / u128::from(age.clamp(1, tail))
    }

    fn merge(&mut self, next: &Self) {
        self.absorb(next);
    }
}

/// Merges neighbours until at most `limit` slices are left, or no more may be merged. Taking the
/// shortest pair each time keeps the slices within a small factor of each other.
pub(crate) fn coarsen<S: Slice>(slices: &mut Vec<S>, limit: usize) {
    let (true, Some(first), Some(last)) = (slices.len() > limit, slices.first(), slices.last()) else {
        return;
    };
    let whole = first.span().union(last.span());
    // A week's series has a hundred thousand, so no merge may look at them all.
    let mut left = BTreeMap::from_iter(slices.drain(..).enumerate());
    let pair_from = |left: &BTreeMap<usize, S>, first: usize| {
        let (slice, (&second, next)) = (&left[&first], left.range(first + 1..).next()?);
        slice.may_absorb(next).then(|| (S::loss(slice.span().union(next.span()), whole), first, second))
    };
    let mut pairs = BTreeSet::from_iter(left.keys().filter_map(|&first| pair_from(&left, first)));
    while left.len() > limit
        && let Some((_, first, second)) = pairs.pop_first()
    {
        let before = left.range(..first).next_back().map(|(&before, _)| before);
        for outdated in before.into_iter().chain([second]).filter_map(|at| pair_from(&left, at)) {
            pairs.remove(&outdated);
        }
        if let Some((next, slice)) = left.remove(&second).zip(left.get_mut(&first)) {
            slice.merge(&next);
        }
        pairs.extend(before.into_iter().chain([first]).filter_map(|at| pair_from(&left, at)));
    }
    slices.extend(left.into_values());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Run, TraceId, Values};

    #[test]
    fn a_week_of_gauges_is_coarsened_whole_and_finest_at_its_end() {
        let gauge = |n: u64| Gauge {
            span: Span { start_ms: n * 5000, end_ms: (n + 1) * 5000 },
            cpu_us: Some(n),
            ..Gauge::default()
        };
        let mut gauges = Vec::from_iter((0..120_000).map(gauge));
        coarsen(&mut gauges, 240);
        assert_eq!(gauges.len(), 240);
        assert!(gauges.is_sorted_by(|one, next| one.span.end_ms == next.span.start_ms));
        assert_eq!(gauges.iter().filter_map(|gauge| gauge.cpu_us).sum::<u64>(), (0..120_000).sum());
        assert_eq!(gauges[239].span.millis(), 5000);
    }

    fn second(n: u64, ends_dump: bool) -> Section {
        let span = Some(Span { start_ms: n * 1000, end_ms: (n + 1) * 1000 });
        let mut section = Section::new(SectionHead { span, ends_dump, ..SectionHead::new(Measure::Cpu) });
        section.rows.add(TraceId::from_index(n as usize % 3), Values::samples(10));
        section
    }

    #[test]
    fn a_long_run_keeps_its_total_in_slices_of_similar_length() {
        let mut sections = Vec::new();
        for n in 0..5000 {
            sections.push(second(n, false));
            coarsen(&mut sections, 60);
        }
        assert_eq!(sections.len(), 60);
        assert_eq!(sections.iter().map(Section::total).sum::<u64>(), 50_000);
        let longest = sections.iter().map(|section| section.span().millis()).max().unwrap();
        assert!(longest <= 2 * 5_000_000 / 60, "{longest}");
    }

    #[test]
    fn sections_are_never_merged_across_a_dump() {
        let mut sections: Vec<_> = (0..10).map(|n| second(n, n == 3)).collect();
        coarsen(&mut sections, 1);
        assert_eq!(sections.iter().map(Section::total).collect::<Vec<_>>(), [40, 60]);
    }

    #[test]
    fn a_level_keeps_only_what_is_left_when_its_slices_merge() {
        let [kept, passing] = [0, 1].map(TraceId::from_index);
        let mut sections = vec![Section::new(SectionHead::new(Measure::Live)); 2];
        sections[0].rows.extend([(kept, Values::new(100, 1)), (passing, Values::new(50, 5))]);
        sections[1].rows.add(kept, Values::new(0, 2));
        sections[1].freed.extend([(kept, Values::new(30, 0)), (passing, Values::new(50, 5))]);
        sections[1].head.liveness = Some(Liveness::Reachable);
        let mut run = Run { sections, ..Run::default() };
        run.coarsen(1);
        let [Section { head, rows, freed }] = &run.sections[..] else { panic!("{run:?}") };
        assert_eq!(Vec::from_iter(rows.iter()), [(kept.into(), Values::new(70, 3))]);
        assert_eq!((freed.len(), head.liveness), (0, Some(Liveness::Reachable)));
    }
}
