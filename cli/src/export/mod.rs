//! Other tools' formats.

pub mod folded;
pub mod jfr;
pub mod pprof;

use anyhow::{Result, bail};
use hprofrs_analysis::{Aggregate, Metric, Totals};

pub struct Export {
    aggregate: Aggregate,
    /// The only one of a format that has room for one, and the leading one of the others.
    metric: Metric,
    grouped: bool,
}

impl Export {
    /// Without a metric, the first that the profile has is taken.
    pub fn new(aggregate: Aggregate, metric: Option<Metric>, grouped: bool) -> Result<Self> {
        let recorded = aggregate.whole.metrics();
        let metric = match (metric, &recorded[..]) {
            (Some(metric), _) if recorded.contains(&metric) => metric,
            (None, &[first, ..]) => first,
            (_, []) => bail!("nothing to export: every row of the profile has a weight of 0"),
            (Some(metric), _) => bail!(
                "the profile has nothing for --metric {}, which {} records; it has {}",
                metric.name(),
                metric.option(),
                recorded.iter().map(|metric| metric.name()).collect::<Vec<_>>().join(", "),
            ),
        };
        Ok(Self { aggregate, metric, grouped })
    }

    /// The groups that were asked for, or else the whole.
    fn parts(&self) -> Vec<(Option<&str>, &Totals)> {
        if self.grouped {
            self.aggregate.groups.iter().map(|group| (Some(group.name.as_str()), &group.totals)).collect()
        } else {
            vec![(None, &self.aggregate.whole)]
        }
    }
}
