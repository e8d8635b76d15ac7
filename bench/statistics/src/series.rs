//! One figure, round by round, and the intervals of its centre and of its ratio to another.
//!
//! The centre is the mean without the lowest and the highest sixth, so that a run which the host disturbed neither moves
//! it nor widens its interval. The interval is Tukey and McLaughlin's: Student's, from the winsorised variance.

use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::Estimate;

#[derive(Clone, Debug)]
pub struct Series {
    pub(crate) values: Vec<f64>,
    /// The chance that an interval misses.
    pub(crate) risk: f64,
}

impl Series {
    pub fn centre(&self) -> f64 {
        self.centre_and_error().0
    }

    pub fn estimate(&self) -> Estimate {
        let ((centre, error), reach) = (self.centre_and_error(), self.reach());
        Estimate { centre, low: centre - reach * error, high: centre + reach * error }
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.with(other, |own, other| own - other)
    }

    /// The ratio of two figures that are always positive.
    pub fn over(&self, other: &Self) -> Estimate {
        self.with(other, |own, other| (own / other).ln()).estimate().map(f64::exp)
    }

    pub fn percent_above(&self, baseline: &Self) -> Estimate {
        self.over(baseline).map(|ratio| 100.0 * (ratio - 1.0))
    }

    /// The ratio of two figures that noise can take to zero or below, such as differences from a baseline. As in Fieller's
    /// method, its interval has each `r` for which `self - r * other` may be zero, and no bounds if `other` may be.
    pub fn share_of(&self, other: &Self) -> Estimate {
        let (rough, reach) = (self.centre() / other.centre(), self.reach());
        if other.estimate().low <= 0.0 {
            return Estimate::unbounded(rough);
        }
        let [low, centre, high] = [-reach, 0.0, reach].map(|errors| {
            root_of_falling(rough, |ratio| {
                let (rest, error) = self.with(other, |own, other| own - ratio * other).centre_and_error();
                rest + errors * error
            })
        });
        Estimate { centre, low, high }
    }

    /// Round by round.
    pub fn with(&self, other: &Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        let values = self.values.iter().zip(&other.values).map(|(&own, &other)| combine(own, other));
        Self { values: values.collect(), risk: self.risk }
    }

    fn trimmed(&self) -> usize {
        self.values.len() / 6
    }

    fn centre_and_error(&self) -> (f64, f64) {
        let mut sorted = self.values.clone();
        sorted.sort_by(f64::total_cmp);
        let kept = &sorted[self.trimmed()..sorted.len() - self.trimmed()];
        let (least, most, count) = (kept[0], kept[kept.len() - 1], kept.len() as f64);
        let winsorised = || sorted.iter().map(|value| value.max(least).min(most));
        let mean = winsorised().sum::<f64>() / sorted.len() as f64;
        let squares: f64 = winsorised().map(|value| (value - mean).powi(2)).sum();
        (kept.iter().sum::<f64>() / count, (squares / (count * (count - 1.0))).sqrt())
    }

    /// How many standard errors the interval reaches to each side.
    fn reach(&self) -> f64 {
        let freedom = (self.values.len() - 2 * self.trimmed() - 1) as f64;
        StudentsT::new(0.0, 1.0, freedom).expect("two rounds or more").inverse_cdf(1.0 - self.risk / 2.0)
    }
}

fn root_of_falling(near: f64, function: impl Fn(f64) -> f64) -> f64 {
    let steps = || (-10..60).map(|power| 2f64.powi(power));
    let low = steps().map(|step| near - step).find(|&at| function(at) > 0.0);
    let high = steps().map(|step| near + step).find(|&at| function(at) < 0.0);
    let (Some(mut low), Some(mut high)) = (low, high) else {
        return if low.is_none() { f64::NEG_INFINITY } else { f64::INFINITY };
    };
    for _ in 0..30 {
        let middle = low.midpoint(high);
        *if function(middle) > 0.0 { &mut low } else { &mut high } = middle;
    }
    low.midpoint(high)
}
