//! The figures of one run, in the unit of the comparison.

use hprofrs_model::{Clock, Fact, Map, NameId, TraceId};

use super::matching::Matcher;
use super::{By, Incomparable, Path};
use crate::{ASSUMED_INTERVAL_NS, Aggregate, Totals};

/// The longest tick that Linux is built with.
const LONGEST_TICK_MS: f64 = 10.0;

/// The table of a profile that is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    Samples(Clock),
    Calls,
    Locks,
    Sites,
}

/// Milliseconds or bytes.
struct Table<'a> {
    total: f64,
    /// What one sample stands for, or 0 if the figures are exact.
    step: f64,
    rows: Box<dyn Iterator<Item = (TraceId, Option<NameId>, f64)> + 'a>,
}

impl Source {
    pub fn of(totals: &Totals, by: By) -> Result<Self, Incomparable> {
        let has = |source: &Self| source.table(totals).is_some();
        if by == By::Bytes {
            return Some(Self::Sites).filter(has).ok_or(Incomparable::NoSites);
        }
        if by == By::Locks {
            return Some(Self::Locks).filter(has).ok_or(Incomparable::NoLocks);
        }
        let lack = if has(&Self::Sites) { Incomparable::OnlySites } else { Incomparable::NoTimes };
        [Self::Samples(Clock::Cpu), Self::Samples(Clock::Wall), Self::Calls, Self::Locks]
            .into_iter()
            .find(has)
            .ok_or(lack)
    }

    pub fn quantity(self) -> &'static str {
        match self {
            Self::Samples(Clock::Cpu) => "CPU time",
            Self::Samples(Clock::Wall) => "wall time",
            Self::Calls => "call time",
            Self::Locks => "time blocked",
            Self::Sites => "allocated bytes",
        }
    }

    pub fn has_sites(self) -> bool {
        matches!(self, Self::Locks | Self::Sites)
    }

    pub fn records(self) -> &'static str {
        match self {
            Self::Samples(Clock::Cpu) => "CPU samples",
            Self::Samples(Clock::Wall) => "wall-clock samples",
            Self::Calls => "call times",
            Self::Locks => "lock times",
            Self::Sites => "allocation sites",
        }
    }

    /// `None` if it is absent or empty.
    fn table(self, totals: &Totals) -> Option<Table<'_>> {
        let table = match self {
            Self::Samples(clock) => {
                let samples = totals.samples(clock).filter(|samples| !samples.counts.is_empty())?;
                let interval_ms = samples.interval_ns.unwrap_or(ASSUMED_INTERVAL_NS) as f64 / 1e6;
                let total = samples.total() as f64 * interval_ms;
                let rows =
                    samples.counts.iter().map(move |(&id, &count)| (id, None, count as f64 * interval_ms));
                Table { total, step: total / samples.taken as f64, rows: Box::new(rows) }
            }
            Self::Calls => {
                let rows = totals.calls.iter().map(|(&id, time)| (id, None, time.self_ns as f64 / 1e6));
                Table { total: rows.clone().map(|row| row.2).sum(), step: 0.0, rows: Box::new(rows) }
            }
            Self::Locks => {
                let rows = (totals.locks.iter())
                    .map(|(site, time)| (site.trace, Some(site.class), time.blocked_ns as f64 / 1e6));
                Table { total: rows.clone().map(|row| row.2).sum(), step: 0.0, rows: Box::new(rows) }
            }
            Self::Sites => {
                let sites = totals.sites.as_ref().filter(|sites| !sites.rows.is_empty())?;
                // The variance of a site is at most its bytes times the interval, whatever its objects' sizes.
                let step = sites.head.interval_bytes.filter(|_| sites.head.estimated).unwrap_or(0);
                let rows =
                    sites.rows.iter().map(|(site, row)| (site.trace, Some(site.class), row.bytes as f64));
                Table { total: sites.total().bytes as f64, step: step as f64, rows: Box::new(rows) }
            }
        };
        (table.total > 0.0).then_some(table)
    }
}

pub(super) struct Figures {
    pub total: f64,
    /// What one sample stands for, or 0 if the figures are exact.
    pub step: f64,
    /// By the matcher's numbers.
    pub rows: Map<usize, f64>,
    pub groups: Map<String, f64>,
    pub assumes_interval: bool,
}

impl Figures {
    /// Also hands each stack to `add_path`. `None` if the run lacks the source.
    pub fn of(
        run: &Aggregate,
        source: Source,
        by: By,
        matcher: &mut Matcher,
        mut add_path: impl FnMut(Path, f64),
    ) -> Option<Self> {
        let mut table = source.table(&run.whole)?;
        let has_timers = run.tasks.iter().any(|task| task.run.fact(Fact::Sampler).is_some());
        if source == Source::Samples(Clock::Cpu) && has_timers {
            table.step = table.step.max(tick_ms(source.table(&run.whole)?));
        }
        let in_unit = |value: f64| if by == By::Share { value / table.total * 100.0 } else { value };
        let mut translate = matcher.translator(&run.symbols);
        let mut rows: Map<usize, f64> = Map::default();
        for (trace, class, value) in table.rows.filter(|row| row.2 > 0.0) {
            let (path, row) = translate(trace, class);
            add_path(path, in_unit(value));
            *rows.entry(row).or_default() += value;
        }
        rows.values_mut().for_each(|value| *value = in_unit(*value));
        let groups = (run.groups.iter())
            .filter_map(|group| Some((group.name.clone(), in_unit(source.table(&group.totals)?.total))));
        Some(Self {
            total: in_unit(table.total),
            step: in_unit(table.step),
            rows,
            groups: groups.collect(),
            assumes_interval: match source {
                Source::Samples(clock) => run.whole.samples(clock)?.interval_ns.is_none(),
                Source::Calls | Source::Locks | Source::Sites => false,
            },
        })
    }
}

/// CPU timers fire only on the kernel's ticks, so at a shorter interval one look at a stack counts as several
/// samples. The rarest stacks were seen about once, and show how much time a look stands for.
fn tick_ms(table: Table) -> f64 {
    let rare = table.rows.map(|row| row.2).filter(|&ms| ms <= 2.0 * LONGEST_TICK_MS);
    let (sum, squares) = rare.fold((0.0, 0.0), |(sum, squares), ms| (sum + ms, squares + ms * ms));
    if sum > 0.0 { LONGEST_TICK_MS.min(squares / sum) } else { LONGEST_TICK_MS }
}
