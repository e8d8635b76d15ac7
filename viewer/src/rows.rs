//! The rows of a measure, while they wait for the call tree.

use hprofrs_model::Map;

use crate::column::{Column, push_number};
use crate::payload::Cell;

/// Each is a leaf by its number, a value and a count. As LEB128 they take a fifth of the memory.
#[derive(Default)]
pub(crate) struct Rows {
    bytes: Vec<u8>,
    len: usize,
}

impl Rows {
    pub fn push(&mut self, leaf: usize, value: u64, count: u64) {
        [leaf as u64, value, count].into_iter().for_each(|number| push_number(&mut self.bytes, number));
        self.len += 1;
    }

    pub fn len(&self) -> usize {
        self.len
    }

    fn iter(&self) -> impl Iterator<Item = (usize, u64, u64)> {
        let mut bytes = &self.bytes[..];
        let mut next = move || leb128::read::unsigned(&mut bytes).expect("a number that was pushed");
        (0..self.len).map(move |_| (next() as usize, next(), next()))
    }
}

/// A row as the page adds it up: what a level lost is negative.
pub(crate) struct Change {
    /// Its place in the table.
    pub cell: usize,
    pub leaf: usize,
    pub value: f64,
    pub count: f64,
}

pub(crate) struct Table(pub Map<Cell, Rows>);

impl Table {
    pub fn changes(&self) -> impl Iterator<Item = Change> {
        self.0.iter().enumerate().flat_map(|(place, (cell, rows))| {
            let sign = if cell.freed { -1.0 } else { 1.0 };
            rows.iter().map(move |(leaf, value, count)| Change {
                cell: place,
                leaf,
                value: sign * value as f64,
                count: sign * count as f64,
            })
        })
    }

    pub fn columns(&self, chain_of_leaf: impl Fn(usize) -> u32) -> [Column; 3] {
        let [mut steps, mut values, mut counts]: [Column; 3] = Default::default();
        for rows in self.0.values() {
            let mut rows =
                Vec::from_iter(rows.iter().map(|(leaf, value, count)| (chain_of_leaf(leaf), value, count)));
            rows.sort_unstable_by_key(|row| row.0);
            let mut previous = 0;
            for (chain, value, count) in rows {
                steps.push((chain - previous).into());
                values.push(value);
                counts.push(count);
                previous = chain;
            }
        }
        [steps, values, counts]
    }
}
