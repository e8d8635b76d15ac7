//! Allocated and live figures side by side, as hprof's own table of sites has them.

use std::ops::AddAssign;

use crate::{Liveness, Map, Measure, Rows, Section, SectionHead, Site, Values};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SiteCounts {
    pub live_bytes: u64,
    pub live_objects: u64,
    pub bytes: u64,
    pub objects: u64,
}

impl SiteCounts {
    pub fn new(allocated: Values, live: Values) -> Self {
        Self {
            live_bytes: live.weight,
            live_objects: live.count,
            bytes: allocated.weight,
            objects: allocated.count,
        }
    }

    pub fn allocated(self) -> Values {
        Values::new(self.bytes, self.objects)
    }

    pub fn live(self) -> Values {
        Values::new(self.live_bytes, self.live_objects)
    }
}

impl AddAssign for SiteCounts {
    fn add_assign(&mut self, other: Self) {
        let (mut allocated, mut live) = (self.allocated(), self.live());
        allocated += other.allocated();
        live += other.live();
        *self = Self::new(allocated, live);
    }
}

/// What is known about a table of sites besides its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SitesHead {
    /// The figures are scaled up from samples.
    pub estimated: bool,
    pub liveness: Liveness,
    /// The most bytes between samples, on average; 0 is every object.
    pub interval_bytes: Option<u64>,
    /// The sum of the rows that `cutoff` dropped.
    pub unlisted: SiteCounts,
}

/// As the original agent counts.
impl Default for SitesHead {
    fn default() -> Self {
        Self {
            estimated: false,
            liveness: Liveness::Uncollected,
            interval_bytes: None,
            unlisted: Default::default(),
        }
    }
}

impl SitesHead {
    pub fn of(allocated: &Section, live: &Section) -> Self {
        Self {
            estimated: allocated.head.estimated || live.head.estimated,
            liveness: live.head.liveness.unwrap_or(Liveness::Uncollected),
            interval_bytes: allocated.head.interval,
            unlisted: SiteCounts::new(allocated.rows.unlisted, live.rows.unlisted),
        }
    }

    /// In the order of [`Sites::MEASURES`].
    pub fn section_heads(self) -> [SectionHead; 2] {
        Sites::MEASURES.map(|measure| SectionHead {
            interval: self.interval_bytes,
            estimated: self.estimated,
            liveness: measure.description().is_level.then_some(self.liveness),
            ..SectionHead::new(measure)
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sites {
    pub head: SitesHead,
    pub rows: Map<Site, SiteCounts>,
}

impl Sites {
    pub const MEASURES: [Measure; 2] = [Measure::Allocated, Measure::Live];
    pub const NATIVE_MEASURES: [Measure; 2] = [Measure::NativeAllocated, Measure::Native];

    /// Joins two sections that each cover a whole run, or several.
    pub fn of(allocated: &Section, live: &Section) -> Self {
        let sites = allocated.rows.iter().chain(live.rows.iter());
        let counts = |site| SiteCounts::new(allocated.rows.get(site), live.rows.get(site));
        Self {
            head: SitesHead::of(allocated, live),
            rows: sites.map(|(site, _)| (site, counts(site))).collect(),
        }
    }

    /// In the order of [`Self::MEASURES`]. Their time is unknown.
    pub fn to_sections(&self) -> [Section; 2] {
        let [mut allocated, mut live] = self.head.section_heads().map(Section::new);
        let rows =
            |values: fn(SiteCounts) -> Values| self.rows.iter().map(move |(&site, &row)| (site, values(row)));
        allocated.rows = rows(SiteCounts::allocated).collect();
        live.rows = Rows::from_iter(rows(SiteCounts::live).filter(|row| !row.1.is_zero()));
        (allocated.rows.unlisted, live.rows.unlisted) =
            (self.head.unlisted.allocated(), self.head.unlisted.live());
        [allocated, live]
    }

    pub fn total(&self) -> SiteCounts {
        let mut total = self.head.unlisted;
        self.rows.values().for_each(|&row| total += row);
        total
    }
}
