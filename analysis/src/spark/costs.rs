//! What a query, stage or operator took, without its stacks.

use std::ops::AddAssign;

use hprofrs_model::Measure;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Costs {
    /// Nanoseconds or bytes, by measure.
    pub(super) amounts: [u64; Measure::COUNT],
    /// The part of the wall time in which a thread waited.
    pub waiting_ns: u64,
}

impl Costs {
    /// In nanoseconds or bytes.
    pub fn of(&self, measure: Measure) -> u64 {
        self.amounts[measure as usize]
    }

    pub fn is_zero(&self) -> bool {
        *self == Self::default()
    }

    /// Orders by the first measure that differs.
    pub(super) fn rank(&self) -> std::cmp::Reverse<[u64; Measure::COUNT]> {
        std::cmp::Reverse(self.amounts)
    }
}

impl AddAssign for Costs {
    fn add_assign(&mut self, other: Self) {
        self.amounts.iter_mut().zip(other.amounts).for_each(|(own, more)| *own = own.saturating_add(more));
        self.waiting_ns = self.waiting_ns.saturating_add(other.waiting_ns);
    }
}

impl std::iter::Sum for Costs {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum += part);
        sum
    }
}
