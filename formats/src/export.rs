//! What is to be exported, and why it may not be.

use hprofrs_analysis::{Aggregate, Group, Totals};
use hprofrs_model::Measure;

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error("nothing to export: every row of the profile has a weight of 0")]
    Weightless,
    #[error(
        "the profile has nothing for --metric {}, which {} records; it has {}",
        wanted.name(),
        wanted.description().option,
        Vec::from_iter(recorded.iter().map(|measure| measure.name())).join(", ")
    )]
    NotRecorded { wanted: Measure, recorded: Vec<Measure> },
    #[error(
        "a flight recording needs an event for each of {count} samples and waits, which is too many; the limit is \
         {limit}: select fewer, or use --to pprof"
    )]
    TooManyEvents { count: u64, limit: u64 },
    #[error(
        "a flight recording of this profile needs too many threads; the limit is {0}: select fewer, or use --to pprof"
    )]
    TooManyThreads(u64),
    #[error("a flight recording has no event for --metric {}: use --to pprof or --to folded", .0.name())]
    NoEvent(Measure),
}

pub struct Export {
    pub(crate) aggregate: Aggregate,
    /// The only one of a format that has room for one, and the leading one of the others.
    pub(crate) measure: Measure,
    grouped: bool,
}

impl Export {
    /// Without a measure, the first that the profile has is taken.
    pub fn new(aggregate: Aggregate, measure: Option<Measure>, grouped: bool) -> Result<Self, ExportError> {
        let recorded = aggregate.whole.measures();
        let measure = measure.unwrap_or(*recorded.first().ok_or(ExportError::Weightless)?);
        if !recorded.contains(&measure) {
            return Err(ExportError::NotRecorded { wanted: measure, recorded });
        }
        Ok(Self { aggregate, measure, grouped })
    }

    /// The groups that were asked for, or else the whole.
    pub(crate) fn parts(&self) -> Vec<(Option<&Group>, &Totals)> {
        if self.grouped {
            self.aggregate.groups.iter().map(|group| (Some(group), &group.totals)).collect()
        } else {
            vec![(None, &self.aggregate.whole)]
        }
    }
}
