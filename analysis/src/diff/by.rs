//! What a comparison is by, and which measure of a profile answers that.

use hprofrs_model::{Measure, Unit};

use crate::Totals;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum By {
    /// Self time of each method, in milliseconds.
    Time,
    /// Self time of each method, in percent of its run.
    Share,
    /// Bytes allocated at each site.
    Bytes,
    /// The weight of each class at each method, for a measure that lists its places.
    Places(Measure),
    /// Bytes beneath each path of a heap dump.
    Retained,
}

impl By {
    pub fn all() -> Vec<Self> {
        let listed = Measure::ALL.into_iter().filter(|measure| measure.description().columns.is_some());
        [Self::Time, Self::Share, Self::Bytes]
            .into_iter()
            .chain(listed.map(Self::Places))
            .chain([Self::Retained])
            .collect()
    }

    /// All others but [`Self::Share`] are in milliseconds.
    pub fn is_in_bytes(self) -> bool {
        self.measures()[0].description().unit == Unit::Bytes
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Time => "time",
            Self::Share => "share",
            Self::Bytes => "bytes",
            Self::Retained => "retained",
            Self::Places(measure) => measure.name(),
        }
    }

    /// The measures that can be compared this way, the best first.
    pub(super) fn measures(self) -> &'static [Measure] {
        static MEASURES: [Measure; Measure::COUNT] = Measure::ALL;
        match self {
            Self::Bytes => &[Measure::Allocated],
            Self::Retained => &[Measure::Live],
            Self::Places(measure) => std::slice::from_ref(&MEASURES[measure as usize]),
            Self::Time | Self::Share => &[Measure::Cpu, Measure::Wall, Measure::Calls, Measure::Locks],
        }
    }

    /// What to say of a profile that has none of them.
    pub(super) fn lack(self, totals: &Totals) -> Incomparable {
        match self {
            Self::Bytes => Incomparable::NoSites,
            Self::Places(measure) => Incomparable::NotRecorded(measure),
            _ if totals.total(Measure::Allocated) > 0 => Incomparable::OnlySites("allocation", "bytes"),
            _ if totals.get(Measure::Native).is_some() => Incomparable::OnlySites("native", "native"),
            _ => Incomparable::NoTimes,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Incomparable {
    #[error("it has no allocation sites: record with heap=sites")]
    NoSites,
    #[error("it has no {}: record with {}", .0.description().quantity, .0.description().option)]
    NotRecorded(Measure),
    #[error("it has {0} sites but no times: use --by {1}, or record with cpu=samples")]
    OnlySites(&'static str, &'static str),
    #[error("it has no samples or call times: record with cpu=samples")]
    NoTimes,
    #[error("the first profile has {}, and this one has not: record both with the same options", .0.description().quantity)]
    Unlike(Measure),
}
