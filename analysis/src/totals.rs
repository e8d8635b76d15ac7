//! Rows added up over runs.

use std::collections::BTreeMap;

use hprofrs_model::{Measure, Rows, Section, SectionHead, Site, Sites, Values};

/// The original agent's default, which a file without an interval gets beside files that have one.
pub const ASSUMED_INTERVAL_NS: u64 = 10_000_000;

/// The sum of each measure that some run has recorded.
#[derive(Clone, Debug, Default)]
pub struct Totals(BTreeMap<Measure, Sum>);

/// One measure over all runs.
#[derive(Clone, Debug)]
pub struct Sum {
    /// Its head makes the weakest claim of those of the runs. Where their samples differ in interval, it has
    /// the greatest common divisor, and a sample counts several times. A level is that at each run's end.
    pub whole: Section,
    /// Samples really taken, which is what decides the sampling error.
    pub taken: u64,
    /// The rows again, by their place in the strip of time that all groups share. Empty unless
    /// [`crate::Detail::Timeline`] was asked for and every run records the measure's time.
    pub slices: BTreeMap<usize, Section>,
}

impl Sum {
    pub fn rows(&self) -> &Rows {
        &self.whole.rows
    }

    /// Including the unlisted.
    pub fn total(&self) -> u64 {
        self.whole.total()
    }

    /// The time that a weight of 1 stands for, if the measure is samples and that is known.
    pub fn sample_ns(&self) -> Option<u64> {
        self.whole.head.interval.filter(|_| self.whole.head.measure.is_samples())
    }
}

impl Totals {
    pub fn get(&self, measure: Measure) -> Option<&Sum> {
        self.0.get(&measure)
    }

    /// In the order of [`Measure::ALL`].
    pub fn iter(&self) -> impl Iterator<Item = (Measure, &Sum)> {
        self.0.iter().map(|(&measure, sum)| (measure, sum))
    }

    /// The listed rows, of which a measure that was not recorded has none.
    pub fn rows(&self, measure: Measure) -> impl Iterator<Item = (Site, Values)> {
        self.get(measure).into_iter().flat_map(|sum| sum.rows().iter())
    }

    pub fn total(&self, measure: Measure) -> u64 {
        self.get(measure).map_or(0, Sum::total)
    }

    /// Those that have any weight.
    pub fn measures(&self) -> Vec<Measure> {
        self.iter().filter(|(_, sum)| sum.total() > 0).map(|(measure, _)| measure).collect()
    }

    /// Allocated and live figures side by side.
    pub fn sites(&self) -> Option<Sites> {
        self.side_by_side(Sites::MEASURES)
    }

    /// The same for native memory, where a class is a [`hprofrs_model::NativeKind`].
    pub fn native_sites(&self) -> Option<Sites> {
        self.side_by_side(Sites::NATIVE_MEASURES)
    }

    fn side_by_side(&self, [allocated, live]: [Measure; 2]) -> Option<Sites> {
        let none_live = Section::new(SectionHead::new(live));
        Some(Sites::of(&self.get(allocated)?.whole, self.get(live).map_or(&none_live, |live| &live.whole)))
    }

    /// A measure whose sum is too large to be kept exactly. CPU time is also given in nanoseconds.
    pub fn oversized(&self) -> Option<Measure> {
        let is_oversized = |(measure, sum): &(Measure, &Sum)| {
            let scale = sum.sample_ns().filter(|_| *measure == Measure::Cpu).unwrap_or(1);
            sum.rows().total().is_oversized()
                || Values::samples(sum.total().saturating_mul(scale)).is_oversized()
        };
        self.iter().find(is_oversized).map(|(measure, _)| measure)
    }

    /// No measure has anything to show.
    pub fn is_empty(&self) -> bool {
        self.iter().all(|(_, sum)| !sum.whole.has_counts())
    }

    /// The sum to which rows with this head may be added.
    pub fn sum_under(&mut self, head: SectionHead) -> &mut Sum {
        let fresh = || Sum { whole: Section::new(head), taken: 0, slices: BTreeMap::new() };
        let sum = self.0.entry(head.measure).or_insert_with(fresh);
        let liveness = sum.whole.head.liveness.min(head.liveness);
        sum.whole.head.absorb(SectionHead { liveness, ..head });
        sum
    }

    pub(crate) fn settle(&mut self) {
        let sums = self.0.values_mut().filter(|sum| sum.whole.head.measure.description().is_level);
        sums.flat_map(|sum| sum.slices.values_mut().chain([&mut sum.whole])).for_each(Section::settle);
    }
}
