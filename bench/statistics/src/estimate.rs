//! A figure with its interval, and what that says about a target.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The whole interval meets the target.
    Met,
    /// None of it does.
    Missed,
    Undecided,
}

impl Verdict {
    /// For a target with two parts.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Met, Self::Met) => Self::Met,
            (Self::Missed, _) | (_, Self::Missed) => Self::Missed,
            _ => Self::Undecided,
        }
    }

    /// For a target that can be met in two ways.
    pub fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Missed, Self::Missed) => Self::Missed,
            (Self::Met, _) | (_, Self::Met) => Self::Met,
            _ => Self::Undecided,
        }
    }

    /// For a figure without noise.
    pub fn exactly(is_met: bool) -> Self {
        if is_met { Self::Met } else { Self::Missed }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub centre: f64,
    pub low: f64,
    pub high: f64,
}

impl Estimate {
    pub(crate) fn unbounded(centre: f64) -> Self {
        Self { centre, low: f64::NEG_INFINITY, high: f64::INFINITY }
    }

    /// In another unit. The function must be increasing.
    pub fn map(self, convert: impl Fn(f64) -> f64) -> Self {
        Self { centre: convert(self.centre), low: convert(self.low), high: convert(self.high) }
    }

    pub fn at_most(self, limit: f64) -> Verdict {
        Self::verdict(self.high <= limit, self.low > limit)
    }

    pub fn at_least(self, limit: f64) -> Verdict {
        Self::verdict(self.low >= limit, self.high < limit)
    }

    pub fn under(self, limit: f64) -> Verdict {
        Self::verdict(self.high < limit, self.low >= limit)
    }

    fn verdict(is_met: bool, is_missed: bool) -> Verdict {
        if is_met || is_missed { Verdict::exactly(is_met) } else { Verdict::Undecided }
    }

    /// As `1.2% (0.4 to 2.0)`.
    pub fn show(self, decimals: usize, unit: &str) -> String {
        let Self { centre, low, high } = self;
        match (high - low).is_finite() {
            true => format!("{centre:.decimals$}{unit} ({low:.decimals$} to {high:.decimals$})"),
            false => format!("{centre:.decimals$}{unit} (unbounded)"),
        }
    }
}
