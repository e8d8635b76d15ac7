//! When to stop.
//!
//! Whoever looks at a 95% interval after each round, and stops once it has left the target, is wrong far more often than
//! one time in twenty. So the 5% are shared out beforehand: 0.2% for each of ten early looks, and 3% for the look when the
//! time is up. All eleven intervals then hold at once with 95%, and so does the one at which the rounds end.

use crate::Series;

const EARLY_LOOKS: [usize; 10] = [3, 5, 8, 12, 18, 27, 40, 60, 100, 200];
const EARLY_RISK: f64 = 0.002;
const LAST_RISK: f64 = 0.05 - EARLY_RISK * EARLY_LOOKS.len() as f64;
/// Fewer give no interval.
const FEWEST: usize = 2;
/// Of the time. A clear case is decided at once, but with an interval too wide to quote.
const LEAST_SHARE: f64 = 0.1;

/// What each of `N` rivals gave in each round.
pub struct Rounds<T, const N: usize> {
    results: Vec<[T; N]>,
    risk: f64,
}

impl<T, const N: usize> Rounds<T, N> {
    /// Plays rounds until they decide, or one more would not fit. `spent` gives the share of the time that is gone.
    pub fn play(
        mut round: impl FnMut() -> [T; N],
        spent: impl Fn() -> f64,
        is_decided: impl Fn(&Self) -> bool,
    ) -> Self {
        let mut rounds = Self { results: Vec::new(), risk: EARLY_RISK };
        loop {
            rounds.results.push(round());
            let (count, spent) = (rounds.count(), spent());
            if count >= FEWEST && spent + spent / count as f64 > 1.0 {
                return Self { risk: LAST_RISK, ..rounds };
            }
            if EARLY_LOOKS.contains(&count) && spent >= LEAST_SHARE && is_decided(&rounds) {
                return rounds;
            }
        }
    }

    pub fn count(&self) -> usize {
        self.results.len()
    }

    pub fn last(&self) -> &[T; N] {
        &self.results[self.count() - 1]
    }

    /// One figure of each rival.
    pub fn of(&self, figure: impl Fn(&T) -> f64) -> [Series; N] {
        std::array::from_fn(|rival| self.each(|round| figure(&round[rival])))
    }

    /// One figure of each whole round.
    pub fn each(&self, figure: impl Fn(&[T; N]) -> f64) -> Series {
        Series { values: self.results.iter().map(figure).collect(), risk: self.risk }
    }
}
