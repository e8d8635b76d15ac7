//! What one dump lists in text. A run's lock and call times only grow, but each dump's tables start afresh.

use std::borrow::Cow;

use hprofrs_model::{Measure, MonitorDump, Rows, Run, Section, Sites, Values, WaitEvent};

use super::OutputSettings;
use crate::cutoff::listed_sites;
use crate::text::Dump;

#[derive(Default)]
pub struct Listing {
    pub sites: Option<Sites>,
    pub waits: Vec<WaitEvent>,
    monitors: Option<MonitorDump>,
    locks: Rows,
    calls: Option<Rows>,
    cutoff: f64,
}

impl Listing {
    /// An estimate.
    pub fn heap_bytes(&self) -> usize {
        /// Of a site, a thread or a monitor.
        const ROW_BYTES: usize = 64;
        let sites = self.sites.as_ref().map_or(0, |sites| sites.rows.capacity());
        let monitors = self.monitors.as_ref().map_or(0, |dump| dump.threads.len() + dump.monitors.len());
        let times = self.locks.heap_bytes() + self.calls.as_ref().map_or(0, Rows::heap_bytes);
        (sites + monitors) * ROW_BYTES + size_of_val(&*self.waits) + times
    }

    /// What it would have listed if there had been no earlier dump.
    pub fn after(mut self, mut earlier: Self) -> Self {
        for (site, values) in earlier.locks.iter() {
            // The counts of locks go on from dump to dump.
            let count = if self.locks.get(site).is_zero() { values.count } else { 0 };
            self.locks.add(site, Values::new(values.weight, count));
        }
        if let Some(calls) = &earlier.calls {
            self.calls.get_or_insert_default().add_all(calls);
        }
        earlier.waits.append(&mut self.waits);
        Self { waits: earlier.waits, ..self }
    }

    pub fn as_dump<'a>(&'a self, run: &'a Run, sections: Vec<&'a Section>, is_last: bool) -> Dump<'a> {
        let is_noted = |measure: Measure| is_last && !measure.is_samples();
        Dump {
            run,
            waits: &self.waits,
            monitors: self.monitors.as_ref(),
            locks: Cow::Borrowed(&self.locks),
            sites: self.sites.as_ref().map(Cow::Borrowed),
            sections: sections.into_iter().filter(|section| section.head.measure.is_samples()).collect(),
            calls: self.calls.as_ref().map(Cow::Borrowed),
            slices: run.sections.iter().filter(|section| is_noted(section.head.measure)).collect(),
            cutoff: self.cutoff,
            is_last,
        }
    }
}

/// The times at the last dump.
#[derive(Default)]
pub struct Baseline {
    locks: Rows,
    calls: Rows,
}

impl Baseline {
    /// For a write between dumps.
    pub fn so_far(&self, run: &Run) -> Listing {
        let [locks, calls] = [Measure::Locks, Measure::Calls].map(|measure| run.whole(measure).rows);
        let locks = locks.iter().filter(|&(site, now)| self.locks.get(site) != now);
        // As in the original agent, the counts of locks go on.
        let locks =
            locks.map(|(site, now)| (site, now.saturating_sub(Values::new(self.locks.get(site).weight, 0))));
        let calls = calls.iter().filter(|&(site, now)| self.calls.get(site) != now);
        let calls =
            Rows::from_iter(calls.map(|(site, now)| (site, now.saturating_sub(self.calls.get(site)))));
        Listing {
            sites: run.sites(),
            waits: run.waits.clone(),
            monitors: run.monitors.clone(),
            locks: locks.collect(),
            calls: Some(calls).filter(|calls| !calls.is_empty()),
            cutoff: 0.0,
        }
    }

    pub fn for_dump(&self, run: &Run, settings: OutputSettings) -> Listing {
        let so_far = self.so_far(run);
        Listing {
            sites: listed_sites(run, settings.cutoff),
            calls: so_far.calls.or(settings.calls.map(|_| Rows::default())),
            cutoff: settings.cutoff,
            ..so_far
        }
    }

    /// A dump has listed all that the run holds.
    pub fn advance(&mut self, run: &mut Run) {
        (self.locks, self.calls) = (run.whole(Measure::Locks).rows, run.whole(Measure::Calls).rows);
        (run.waits, run.monitors) = (Vec::new(), None);
    }
}
