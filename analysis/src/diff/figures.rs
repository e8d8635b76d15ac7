//! The figures of one run, in the unit of the comparison.

use hprofrs_model::{Fact, Map, Measure, Unit};

use super::by::By;
use super::matching::{Matcher, Path};
use crate::{ASSUMED_INTERVAL_NS, Aggregate};

/// The longest tick that Linux is built with.
const LONGEST_TICK_MS: f64 = 10.0;
/// No profile has this many samples of even its rarest stack.
const LEAST_PERIOD: u64 = 100_000;

pub(super) struct Figures {
    pub total: f64,
    /// What one sample stands for, or 0 if the figures are exact.
    pub step: f64,
    /// By the matcher's numbers.
    pub rows: Map<usize, f64>,
    pub groups: Map<String, f64>,
    pub paths: Vec<(Path, f64)>,
    pub assumes_interval: bool,
}

impl Figures {
    /// `None` if the run did not record the measure, or lists none of its rows.
    pub fn of(run: &Aggregate, measure: Measure, by: By, matcher: &mut Matcher) -> Option<Self> {
        let sum = run.whole.get(measure).filter(|sum| sum.total() == 0 || !sum.rows().is_empty())?;
        let (head, unit) = (sum.whole.head, measure.description().unit);
        // Milliseconds or bytes.
        let amount = |weight: u64| match unit {
            Unit::Samples => weight as f64 * (head.interval.unwrap_or(ASSUMED_INTERVAL_NS) as f64 / 1e6),
            Unit::Nanoseconds => weight as f64 / 1e6,
            Unit::Bytes => weight as f64,
        };
        let total = amount(sum.total());
        let mut step = match unit {
            Unit::Samples if sum.taken == 0 => amount(1),
            Unit::Samples => total / sum.taken as f64,
            Unit::Nanoseconds if head.estimated => total / sum.rows().total().count.max(1) as f64,
            // The variance of a site is at most its bytes times the interval, whatever its objects' sizes.
            _ => amount(head.interval.filter(|_| head.estimated).unwrap_or(0)),
        };
        let amounts =
            sum.rows().iter().map(|(site, values)| (site, amount(values.weight))).filter(|row| row.1 > 0.0);
        if measure == Measure::Cpu && run.tasks.iter().any(|task| task.run.fact(Fact::Sampler).is_some()) {
            step = step.max(tick_ms(amounts.clone().map(|row| row.1)));
        }
        // perf's scripts may give each sample its period as its weight.
        let least = sum.rows().iter().map(|row| row.1.weight).filter(|&weight| weight > 0).min().unwrap_or(0);
        if measure.is_samples()
            && least >= LEAST_PERIOD
            && run.tasks.iter().all(|task| task.run.is_imported())
        {
            step = step.max(amount(least));
        }
        let in_unit = |value: f64| if by == By::Share && total > 0.0 { value / total * 100.0 } else { value };
        let mut translate = matcher.translator(&run.symbols);
        let mut rows: Map<usize, f64> = Map::default();
        let mut paths = Vec::new();
        for (site, value) in amounts {
            let (path, row) = translate(site.trace, site.class);
            paths.push((path, in_unit(value)));
            *rows.entry(row).or_default() += value;
        }
        rows.values_mut().for_each(|value| *value = in_unit(*value));
        let mut groups = by_query(run, measure, total).unwrap_or_else(|| {
            run.groups.iter().map(|group| (group.name.clone(), amount(group.totals.total(measure)))).collect()
        });
        groups.retain(|_, value| *value > 0.0);
        groups.values_mut().for_each(|value| *value = in_unit(*value));
        Some(Self {
            total: in_unit(total),
            step: in_unit(step),
            rows,
            groups,
            paths,
            assumes_interval: measure.is_samples() && head.interval.is_none(),
        })
    }
}

/// Stage numbers shift from run to run, so Spark's runs are compared by query where they have any.
fn by_query(run: &Aggregate, measure: Measure, total: f64) -> Option<Map<String, f64>> {
    let spark = run.spark.as_ref().filter(|spark| spark.is_compared_by_query && !spark.queries.is_empty())?;
    let scale = if measure.description().unit == Unit::Bytes { 1.0 } else { 1e6 };
    let (mut groups, mut other_tasks) = (Map::<String, f64>::default(), spark.in_tasks.of(measure));
    for query in &spark.queries {
        *groups.entry(query.likeness.clone()).or_default() += query.costs.of(measure) as f64 / scale;
        other_tasks = other_tasks.saturating_sub(query.costs.of(measure));
    }
    groups.insert("(tasks of no query)".into(), other_tasks as f64 / scale);
    groups.insert("(outside tasks)".into(), (total - spark.in_tasks.of(measure) as f64 / scale).round());
    Some(groups)
}

/// CPU timers fire only on the kernel's ticks, so at a shorter interval one look at a stack counts as several
/// samples. The rarest stacks were seen about once, and show how much time a look stands for.
fn tick_ms(rows_ms: impl Iterator<Item = f64>) -> f64 {
    let rare = rows_ms.filter(|&ms| ms <= 2.0 * LONGEST_TICK_MS);
    let (sum, squares) = rare.fold((0.0, 0.0), |(sum, squares), ms| (sum + ms, squares + ms * ms));
    if sum > 0.0 { LONGEST_TICK_MS.min(squares / sum) } else { LONGEST_TICK_MS }
}
