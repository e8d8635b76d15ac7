//! The one kind of table: values by trace and class.

use std::ops::AddAssign;

use crate::table::Table;
use crate::{NameId, Symbols, TraceId, names};

/// What a row is booked to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site {
    /// What was allocated or locked, in Java syntax such as `int[]`.
    pub class: Option<NameId>,
    pub trace: TraceId,
}

impl From<TraceId> for Site {
    fn from(trace: TraceId) -> Self {
        Self { class: None, trace }
    }
}

impl Symbols {
    /// For a measure whose rows have a class.
    pub fn class_of(&self, site: Site) -> &str {
        site.class.map_or(names::UNKNOWN, |class| self.name(class))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Values {
    /// In the measure's unit.
    pub weight: u64,
    /// Objects, waits or calls. Samples have only a weight.
    pub count: u64,
    /// The weight including callees, where that is measured and cannot be had from the stacks.
    pub inclusive: Option<u64>,
}

impl Values {
    pub const fn new(weight: u64, count: u64) -> Self {
        Self { weight, count, inclusive: None }
    }

    pub const fn samples(samples: u64) -> Self {
        Self::new(samples, 0)
    }

    pub fn is_zero(self) -> bool {
        self.weight == 0 && self.count == 0 && self.inclusive.unwrap_or(0) == 0
    }

    /// Sums stop at `u64::MAX`, and other formats at half of that, so one that is this large cannot be trusted.
    pub fn is_oversized(self) -> bool {
        i64::try_from(self.weight.max(self.count).max(self.inclusive.unwrap_or(0))).is_err()
    }

    pub fn saturating_sub(self, other: Self) -> Self {
        Self {
            weight: self.weight.saturating_sub(other.weight),
            count: self.count.saturating_sub(other.count),
            inclusive: self.inclusive.map(|own| own.saturating_sub(other.inclusive.unwrap_or(0))),
        }
    }
}

impl AddAssign for Values {
    fn add_assign(&mut self, other: Self) {
        self.weight = self.weight.saturating_add(other.weight);
        self.count = self.count.saturating_add(other.count);
        self.inclusive = self.inclusive.into_iter().chain(other.inclusive).reduce(u64::saturating_add);
    }
}

/// Rows in the order in which they came. A column that holds nothing takes no memory.
#[derive(Clone, Debug, Default)]
pub struct Rows {
    sites: Table<Site>,
    weights: Vec<u64>,
    /// These two may be shorter.
    counts: Vec<u64>,
    inclusive: Vec<Option<u64>>,
    /// The sum of the rows that `cutoff` dropped. It counts towards the total.
    pub unlisted: Values,
}

impl Rows {
    #[inline]
    pub fn add(&mut self, site: impl Into<Site>, values: Values) {
        let index = self.sites.intern(site.into());
        if index == self.weights.len() {
            self.weights.push(0);
        }
        let weight = &mut self.weights[index];
        *weight = weight.saturating_add(values.weight);
        if values.count > 0 {
            let count = cell(&mut self.counts, index);
            *count = count.saturating_add(values.count);
        }
        if let Some(more) = values.inclusive {
            let inclusive = cell(&mut self.inclusive, index);
            *inclusive = Some(inclusive.unwrap_or(0).saturating_add(more));
        }
    }

    pub fn add_all(&mut self, other: &Self) {
        self.extend(other.iter());
        self.unlisted += other.unlisted;
    }

    /// Takes the same weight and count off a row here and in `other`, as far as both have any.
    pub(crate) fn cancel(&mut self, other: &mut Self) {
        fn cancel(a: &mut u64, b: &mut u64) {
            (*a, *b) = (a.saturating_sub(*b), b.saturating_sub(*a));
        }
        for (index, site) in self.sites.iter().enumerate() {
            let Some(at) = other.sites.number_of(site) else { continue };
            cancel(&mut self.weights[index], &mut other.weights[at]);
            cancel(cell(&mut self.counts, index), cell(&mut other.counts, at));
        }
        cancel(&mut self.unlisted.weight, &mut other.unlisted.weight);
        cancel(&mut self.unlisted.count, &mut other.unlisted.count);
    }

    /// Zero for a row that is not there.
    pub fn get(&self, site: impl Into<Site>) -> Values {
        self.sites.number_of(&site.into()).map_or_else(Values::default, |at| self.at(at, self.weights[at]))
    }

    #[inline]
    fn at(&self, index: usize, weight: u64) -> Values {
        let count = self.counts.get(index).copied().unwrap_or(0);
        Values { weight, count, inclusive: self.inclusive.get(index).copied().flatten() }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Site, Values)> + Clone {
        self.sites
            .iter()
            .zip(&self.weights)
            .enumerate()
            .map(|(index, (&site, &weight))| (site, self.at(index, weight)))
    }

    /// In the order of [`Self::iter`].
    pub fn sites(&self) -> &[Site] {
        &self.sites
    }

    /// The rows that are not zero, and last the unlisted, which has no site.
    pub fn with_unlisted(&self) -> impl Iterator<Item = (Option<Site>, Values)> {
        let listed = self.iter().map(|(site, values)| (Some(site), values));
        listed.chain([(None, self.unlisted)]).filter(|row| !row.1.is_zero())
    }

    pub fn len(&self) -> usize {
        self.weights.len()
    }

    pub fn is_empty(&self) -> bool {
        self.weights.is_empty()
    }

    /// Including the unlisted.
    pub fn total(&self) -> Values {
        let sum = |column: &[u64]| column.iter().copied().fold(0, u64::saturating_add);
        let inclusive = self.inclusive.iter().flatten().copied().reduce(u64::saturating_add);
        let mut total = Values { weight: sum(&self.weights), count: sum(&self.counts), inclusive };
        total += self.unlisted;
        total
    }

    /// The other rows become unlisted.
    pub fn list_only(&mut self, is_listed: impl Fn(Site, Values) -> bool) {
        if self.iter().all(|(site, values)| is_listed(site, values)) {
            return;
        }
        let all = std::mem::take(self);
        self.unlisted = all.unlisted;
        for (site, values) in all.iter() {
            if is_listed(site, values) { self.add(site, values) } else { self.unlisted += values }
        }
    }

    pub fn reserve(&mut self, rows: usize) {
        self.sites.reserve(rows);
        self.weights.reserve(rows);
    }

    pub fn shrink_to_fit(&mut self) {
        self.sites.shrink_to_fit();
        self.weights.shrink_to_fit();
        self.counts.shrink_to_fit();
        self.inclusive.shrink_to_fit();
    }

    /// An estimate of the heap memory that the rows hold.
    pub fn heap_bytes(&self) -> usize {
        self.sites.heap_bytes()
            + (self.weights.capacity() + self.counts.capacity()) * size_of::<u64>()
            + self.inclusive.capacity() * size_of::<Option<u64>>()
    }
}

fn cell<T: Clone + Default>(column: &mut Vec<T>, index: usize) -> &mut T {
    if index >= column.len() {
        column.resize(index + 1, T::default());
    }
    &mut column[index]
}

impl<S: Into<Site>> Extend<(S, Values)> for Rows {
    fn extend<I: IntoIterator<Item = (S, Values)>>(&mut self, rows: I) {
        rows.into_iter().for_each(|(site, values)| self.add(site, values));
    }
}

impl<S: Into<Site>> FromIterator<(S, Values)> for Rows {
    fn from_iter<I: IntoIterator<Item = (S, Values)>>(rows: I) -> Self {
        let mut sums = Self::default();
        sums.extend(rows);
        sums
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_may_begin_at_any_row_and_dropped_rows_stay_in_the_total() {
        let [a, b, c] = [0, 1, 2].map(TraceId::from_index);
        let timed = Values { weight: 5, count: 2, inclusive: Some(9) };
        let mut rows =
            Rows::from_iter([(a, Values::samples(1)), (b, timed), (c, Values::samples(3)), (b, timed)]);
        let twice = Values { weight: 10, count: 4, inclusive: Some(18) };
        assert_eq!([a, b, c].map(|trace| rows.get(trace)), [Values::samples(1), twice, Values::samples(3)]);

        let total = rows.total();
        rows.list_only(|_, values| values.weight > 1);
        assert_eq!(
            (rows.len(), rows.get(b), rows.unlisted, rows.total()),
            (2, twice, Values::samples(1), total)
        );
    }
}
