//! One of the sentences that a report opens with.

use crate::symptoms::{Culprit, Kind};

#[derive(Clone, Debug)]
pub struct Finding {
    pub kind: Kind,
    pub text: String,
    pub culprit: Option<Culprit>,
    /// Their places in [`crate::Aggregate::tasks`]. The figures are those of the first.
    pub tasks: Vec<usize>,
    /// Those tasks died of it, or with it where their limit is unknown.
    pub is_fatal: bool,
}
