//! The result of a comparison.

use hprofrs_model::{Map, Measure, Symbols};

use super::by::By;
use super::estimate::Estimate;
use super::matching::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Before,
    After,
}

/// The mean of each side, without outliers.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub name: String,
    /// For a method that is not the program's own: the one that is, under which most of the change lies.
    pub mostly_from: Option<String>,
    pub before: f64,
    pub after: f64,
    /// A difference up to this may be noise.
    pub margin: f64,
    /// This much growth is shown.
    pub growth_at_least: f64,
    /// More growth than this is ruled out.
    pub growth_at_most: f64,
    pub(super) estimate: Estimate,
    /// The chance that, between equal programs, it seems to grow beyond its margin.
    pub(super) risk: f64,
}

impl Change {
    pub(super) fn new(name: &str, estimate: Estimate, risk: f64) -> Self {
        let [before, after] = estimate.means;
        let (margin, growth_at_most) = (estimate.margin(risk), after - before + estimate.headroom());
        let growth_at_least = estimate.growth_at_least(margin);
        Self {
            name: name.to_owned(),
            mostly_from: None,
            before,
            after,
            margin,
            growth_at_least,
            growth_at_most,
            estimate,
            risk,
        }
    }

    /// Its name, and where it is called from.
    pub fn title(&self) -> String {
        let name = &self.name;
        self.mostly_from
            .as_ref()
            .map_or_else(|| name.clone(), |caller| format!("{name} (mostly from {caller})"))
    }

    pub fn growth(&self) -> f64 {
        self.after - self.before
    }

    pub fn is_significant(&self) -> bool {
        self.growth().abs() > self.margin
    }
}

#[derive(Clone, Debug)]
pub struct Comparison {
    pub by: By,
    pub measure: Measure,
    /// By side.
    pub runs: [usize; 2],
    /// Where runs are compared by rate: the time to which each is scaled.
    pub scaled_to_ms: Option<f64>,
    pub whole: Change,
    /// The totals of stages, or of the groups that were asked for.
    pub groups: Vec<Change>,
    /// Methods or sites, the largest growth first.
    pub rows: Vec<Change>,
    /// By side, what one sample adds to the mean. 0 for exact figures.
    pub steps: [f64; 2],
    /// Names as they were matched, without lines.
    pub symbols: Symbols,
    /// The mean of each side.
    pub paths: Map<Path, [f64; 2]>,
    pub warnings: Vec<String>,
    /// By side: its program did more than was recorded, so the figures are only lower bounds.
    pub(super) is_cut_short: [bool; 2],
}
