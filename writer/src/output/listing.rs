//! What one dump lists in text. A run's lock and call times only grow, but each dump's tables start afresh.

use hprofrs_model::{CallTime, LockTime, Map, MonitorDump, Run, Section, Site, Sites, TraceId, WaitEvent};

use super::{OutputSettings, listed_sites};
use crate::text::Dump;

#[derive(Default)]
pub struct Listing {
    pub sites: Option<Sites>,
    pub waits: Vec<WaitEvent>,
    monitors: Option<MonitorDump>,
    locks: Map<Site, LockTime>,
    calls: Option<Map<TraceId, CallTime>>,
    cutoff: f64,
}

impl Listing {
    pub fn as_dump<'a>(&'a self, run: &'a Run, sections: Vec<&'a Section>, is_last: bool) -> Dump<'a> {
        Dump {
            run,
            waits: &self.waits,
            monitors: self.monitors.as_ref(),
            locks: &self.locks,
            sites: self.sites.as_ref(),
            sections,
            calls: self.calls.as_ref(),
            cutoff: self.cutoff,
            is_last,
        }
    }
}

/// The times at the last dump.
#[derive(Default)]
pub struct Baseline {
    locks: Map<Site, LockTime>,
    calls: Map<TraceId, CallTime>,
}

impl Baseline {
    /// For a write between dumps.
    pub fn so_far(&self, run: &Run) -> Listing {
        let locks = run.locks.iter().filter(|&(site, now)| self.locks.get(site) != Some(now));
        // As in the original agent, the counts of locks go on.
        let locks = locks.map(|(site, &now)| {
            let before_ns = self.locks.get(site).map_or(0, |before| before.blocked_ns);
            (*site, LockTime { blocked_ns: now.blocked_ns.saturating_sub(before_ns), ..now })
        });
        let calls = run.calls.iter().filter(|&(trace, now)| self.calls.get(trace) != Some(now));
        let calls: Map<_, _> = Map::from_iter(calls.map(|(trace, now)| {
            let before = self.calls.get(trace).copied().unwrap_or_default();
            let time = CallTime {
                calls: now.calls.saturating_sub(before.calls),
                self_ns: now.self_ns.saturating_sub(before.self_ns),
                total_ns: now.total_ns.map(|total| total.saturating_sub(before.total_ns.unwrap_or(0))),
            };
            (*trace, time)
        }));
        Listing {
            sites: run.sites.clone(),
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
            calls: so_far.calls.or(settings.calls.map(|_| Map::default())),
            cutoff: settings.cutoff,
            ..so_far
        }
    }

    /// A dump has listed all that the run holds.
    pub fn advance(&mut self, run: &mut Run) {
        (self.locks, self.calls) = (run.locks.clone(), run.calls.clone());
        (run.waits, run.monitors) = (Vec::new(), None);
    }
}
