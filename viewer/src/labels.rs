//! The labels of the threads, for the page's filter.

use std::cmp::Reverse;

use hprofrs_analysis::Aggregate;
use hprofrs_model::spark::{OPERATOR_LABEL, QUERY_NAME_LABEL};
use hprofrs_model::{LabelsId, Map, Set, TraceId};

/// Of one key. Rows are kept apart by value, and nobody could choose among more.
const MOST_VALUES: usize = 200;
const OTHERS: &str = "<smaller values>";
const PARTS_OF_A_MEASURE: u128 = 1 << 40;

pub(crate) struct Labels<'a> {
    /// Each key with one of its values.
    pub pairs: Set<(&'a str, &'a str)>,
    /// Places in `pairs`.
    pub sets: Set<Vec<usize>>,
    numbers: Map<LabelsId, usize>,
}

impl<'a> Labels<'a> {
    pub fn new(Aggregate { whole, symbols, .. }: &'a Aggregate) -> Self {
        // Every measure has the same say in which values are the largest.
        let mut weights = Map::<LabelsId, (TraceId, u128)>::default();
        for (_, sum) in whole.iter() {
            let total = u128::from(sum.total().max(1));
            let sections = sum.slices.values().chain(sum.slices.is_empty().then_some(&sum.whole));
            for (site, values) in sections.flat_map(|section| section.rows.iter()) {
                if let Some(labels) = symbols.trace(site.trace).labels {
                    weights.entry(labels).or_insert((site.trace, 0)).1 +=
                        u128::from(values.weight) * PARTS_OF_A_MEASURE / total;
                }
            }
        }
        let mut values = Map::<&str, Map<&str, u128>>::default();
        for &(trace, weight) in weights.values() {
            symbols
                .labels_of(trace)
                .for_each(|(key, value)| *values.entry(key).or_default().entry(value).or_default() += weight);
        }
        // A plan leads to the stacks of each of its operators, and their number is bounded already.
        for (_, values) in
            values.iter_mut().filter(|(key, _)| ![QUERY_NAME_LABEL, OPERATOR_LABEL].contains(key))
        {
            values.sort_by_cached_key(|_, &weight| Reverse(weight));
            values.truncate(MOST_VALUES);
        }
        let (mut pairs, mut sets) = (Set::default(), Set::default());
        let numbers = weights.into_iter().map(|(labels, (trace, _))| {
            let shown = |(key, value): (&'a str, &'a str)| {
                (key, if values[key].contains_key(value) { value } else { OTHERS })
            };
            let set = symbols.labels_of(trace).map(|pair| pairs.insert_full(shown(pair)).0).collect();
            (labels, sets.insert_full(set).0)
        });
        Self { numbers: numbers.collect(), pairs, sets }
    }

    /// A place in `sets`.
    pub fn number(&self, labels: Option<LabelsId>) -> Option<usize> {
        self.numbers.get(&labels?).copied()
    }
}
