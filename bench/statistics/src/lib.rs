//! Repeats a paired measurement until its 95% interval lies on one side of a target, or the time is up.

mod estimate;
mod rounds;
mod series;
#[cfg(test)]
mod tests;

pub use estimate::{Estimate, Verdict};
pub use rounds::Rounds;
pub use series::Series;
