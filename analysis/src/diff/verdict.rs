//! A comparison as a gate: whether anything grew by more than a percentage of the baseline's total.

use super::by::By;
use super::comparison::{Change, Comparison, Side};
use super::estimate::FEWEST_USEFUL_REPEATS;

/// More runs than this are no advice.
const MOST_RUNS: usize = 1000;
/// Further runs have noise of their own, so the forecast leaves this much more room than they need on average.
const RESERVE: f64 = 1.25;

/// In order of gravity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// Growth above the limit is ruled out.
    Passed,
    CannotTell,
    /// Growth above the limit is shown.
    Failed,
}

impl Verdict {
    /// As JSON spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::CannotTell => "cannot_tell",
            Self::Failed => "failed",
        }
    }
}

impl Comparison {
    fn allowance(&self, percent: f64) -> f64 {
        self.whole.before * percent / 100.0
    }

    fn judged(&self) -> impl DoubleEndedIterator<Item = &Change> {
        self.rows.iter().chain([&self.whole])
    }

    /// Of the whole or of a row.
    pub fn verdict_on(&self, change: &Change, percent: f64) -> Verdict {
        let [baseline_is_short, candidate_is_short] = self.is_cut_short;
        if change.growth_at_least > self.allowance(percent) && !baseline_is_short {
            Verdict::Failed
        } else if change.growth_at_most <= self.allowance(percent) && !candidate_is_short {
            Verdict::Passed
        } else {
            Verdict::CannotTell
        }
    }

    pub fn verdict(&self, percent: f64) -> Verdict {
        self.judged().map(|change| self.verdict_on(change, percent)).fold(Verdict::Passed, Verdict::max)
    }

    /// Where it cannot tell: how many more runs a side would, if they came out like these. `None` if no sensible
    /// number would.
    pub fn more_runs(&self, percent: f64) -> Option<usize> {
        if self.verdict(percent) != Verdict::CannotTell || self.is_cut_short.contains(&true) {
            return None;
        }
        let allowance = self.allowance(percent);
        let open = Vec::from_iter(self.judged().filter(|change| change.growth_at_most > allowance));
        let would_tell = |more: usize| {
            let later = |change: &Change| change.estimate.with_more_runs(more);
            let would_fail = |change: &&Change| {
                let (growth, later) = (change.growth(), later(change));
                growth - RESERVE * (growth - later.growth_at_least(later.margin(change.risk))) > allowance
            };
            open.iter().all(|it| it.growth() + RESERVE * later(it).headroom() <= allowance)
                || open.iter().any(would_fail)
        };
        let fewest = FEWEST_USEFUL_REPEATS.saturating_sub(self.runs[0].min(self.runs[1])).max(1);
        let choices = Vec::from_iter(fewest..=MOST_RUNS);
        choices.get(choices.partition_point(|&more| !would_tell(more))).copied()
    }

    /// Why the verdict is what it is, to follow it after a colon. It may hold a name from the input.
    pub fn explain(&self, percent: f64) -> String {
        let size = |growth: f64| match self.whole.before {
            0.0 => "more than the baseline's nothing".to_owned(),
            before => format!("{:.1}% of the baseline", 100.0 * growth / before),
        };
        let name = |change: &Change| match std::ptr::eq(change, &self.whole) {
            true => "the total".to_owned(),
            false => change.title(),
        };
        if let Some(worst) = self.judged().find(|it| self.verdict_on(it, percent) == Verdict::Failed) {
            let (name, size) = (name(worst), size(worst.growth_at_least));
            return match self.whole.before {
                0.0 => format!("{name} grew beyond its margin, and the baseline has nothing."),
                _ => format!("{name} grew by {size} or more, and the limit is {percent}%."),
            };
        }
        if self.verdict(percent) == Verdict::Passed {
            let caution = match self.scaled_to_ms {
                Some(_) => {
                    ", as a rate. That clears a service under a steady load, but not a batch job, \
                     which is as busy when it is slower"
                }
                None => "",
            };
            return format!("nothing grew by more than {percent}% of the baseline{caution}.");
        }
        for (side, name) in [(Side::After, "the candidate"), (Side::Before, "the baseline")] {
            if self.is_cut_short[side as usize] && self.by == By::Retained {
                return format!("{name} is damaged, so its figures may be too low.");
            } else if self.is_cut_short[side as usize] {
                return format!(
                    "{name} was not recorded to its end, so its figures may be too low. Compare runs that all \
                     finish, or that are all stopped by duration= or --until."
                );
            }
        }
        let widest = self.judged().rev().max_by(|a, b| a.growth_at_most.total_cmp(&b.growth_at_most));
        let widest = widest.unwrap_or(&self.whole);
        let how = if self.runs == [1, 1] { ": give them with --runs" } else { "" };
        let advice = match self.more_runs(percent) {
            Some(1) => format!("About 1 more run a side would tell{how}"),
            Some(more) => format!("About {more} more runs a side would tell{how}"),
            None => format!(
                "Not even {MOST_RUNS} more runs like these would tell, since the change is too near the limit \
                 for their noise"
            ),
        };
        format!(
            "{} may have grown by up to {}, and the limit is {percent}%. {advice}.",
            name(widest),
            size(widest.growth_at_most),
        )
    }
}
