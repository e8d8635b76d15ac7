//! The report on an aggregate, as text for people and as JSON for scripts.

mod cross;
mod deadlocks;
mod findings;
mod job;
mod json;
mod memory;
mod overview;
mod samples;
mod sites;
mod spark;
mod text;
mod waits;

use hprofrs_analysis::{Aggregate, MethodNames, OwnCode, Sum, TreeRow, call_tree};

pub const BRIEF_ROWS: usize = 10;

pub struct Report<'a> {
    aggregate: &'a Aggregate,
    names: MethodNames,
    own: OwnCode,
    /// The most rows in a table.
    top: usize,
    /// The least percentage that a call needs to be in a tree. Without it there are no trees.
    tree: Option<f64>,
    /// The text has every table, and not only the leading ones.
    has_all_tables: bool,
    /// The text has each group's own tables.
    shows_each_group: bool,
}

impl<'a> Report<'a> {
    pub fn new(aggregate: &'a Aggregate, top: usize, tree: Option<f64>) -> Self {
        // One measure of one JVM leaves room for all its tables.
        let has_all_tables =
            aggregate.tasks.len() < 2 && aggregate.groups.is_empty() && aggregate.whole.measures().len() < 2;
        let names = MethodNames::new(&aggregate.symbols);
        Self { aggregate, names, own: OwnCode::default(), top, tree, has_all_tables, shows_each_group: false }
    }

    pub fn with_own_code(self, own: OwnCode) -> Self {
        Self { own, ..self }
    }

    pub fn with_all_tables(self) -> Self {
        Self { has_all_tables: true, ..self.with_each_group() }
    }

    pub fn with_each_group(self) -> Self {
        Self { shows_each_group: true, ..self }
    }

    /// What `run` and `attach` print.
    pub fn brief(aggregate: &'a Aggregate) -> Self {
        Self::new(aggregate, BRIEF_ROWS, None)
    }

    fn tree(&self, sum: &Sum) -> Option<Vec<TreeRow<'_>>> {
        let least = (self.tree? / 100.0 * sum.total() as f64).ceil() as u64;
        Some(call_tree(sum.rows(), least, &self.names, &self.aggregate.symbols))
    }
}

/// Adds up the rows that have one key.
fn sum_by<K, V>(rows: impl Iterator<Item = (K, V)>) -> Vec<(K, V)>
where
    K: Eq + std::hash::Hash,
    V: Default + std::ops::AddAssign,
{
    let mut sums: hprofrs_model::Map<K, V> = Default::default();
    rows.for_each(|(key, value)| *sums.entry(key).or_default() += value);
    sums.into_iter().collect()
}
