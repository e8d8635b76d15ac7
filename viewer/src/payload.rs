//! The data in a page, which `page/data.js` reads and `page/types.js` describes.
//!
//! It is one zlib stream: a JSON header, a NUL, the call tree, and then the rows of each cell of each measure. A row
//! is three LEB128 numbers: its node less the previous row's, its value and its count.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::ZlibEncoder;
use hprofrs_model::{Map, Set, Symbols};
use serde::Serialize;
use serde_json::{Value, json};

use crate::tree::{Columns, Leaf, Method, Tree, push_number};

/// How the page shows a measure, or a side of a comparison.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Legend {
    /// Its name in the page's URL.
    pub id: &'static str,
    pub title: &'static str,
    pub unit: Unit,
    /// The units in one step of a row's value.
    pub scale: f64,
    /// What the count of a row counts, in the singular.
    pub noun: &'static str,
    /// How to read the figures.
    pub remark: String,
    /// A stretch of time shows all that was there at its end.
    pub is_level: bool,
    /// Each step of a value is one sample.
    pub is_samples: bool,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Unit {
    Ns,
    Samples,
    Bytes,
    Percent,
}

/// The rows that the page's filters take or leave together.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Cell {
    pub group: Option<usize>,
    pub thread: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labels: Option<usize>,
    pub span: Option<[u64; 2]>,
    /// The rows are what a level lost.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub freed: bool,
}

pub(crate) struct Row {
    pub cell: Cell,
    pub leaf: Leaf,
    pub value: u64,
    pub count: u64,
}

/// What grows with the methods is no [`Value`], in which each object takes most of a kilobyte.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Header<'a, T> {
    #[serde(flatten)]
    about: T,
    measures: Vec<Value>,
    node_count: usize,
    methods: Vec<Method<'a>>,
    frames: Columns,
}

/// A leaf by its number, a value and a count.
type Rows = Vec<(usize, u64, u64)>;

#[derive(Default)]
pub(crate) struct Payload {
    leaves: Set<Leaf>,
    measures: Vec<(Legend, Map<Cell, Rows>)>,
}

impl Payload {
    /// A measure without rows is left out.
    pub fn add(&mut self, measure: Legend, rows: impl IntoIterator<Item = Row>) {
        let mut cells: Map<Cell, Rows> = Map::default();
        for Row { cell, leaf, value, count } in rows.into_iter().filter(|row| row.value > 0 || row.count > 0)
        {
            cells.entry(cell).or_default().push((self.leaves.insert_full(leaf).0, value, count));
        }
        if !cells.is_empty() {
            self.measures.push((measure, cells));
        }
    }

    /// `about` is an object with all that is not about stacks.
    pub fn pack(self, about: impl Serialize, symbols: &Symbols) -> io::Result<Vec<u8>> {
        let Tree { mut bytes, node_count, node_of_leaf, frames } = Tree::of(&self.leaves, symbols);
        let mut measures = Vec::new();
        for (measure, cells) in self.measures {
            let mut heads = Vec::new();
            for (cell, mut rows) in cells {
                rows.iter_mut().for_each(|row| row.0 = node_of_leaf[row.0]);
                rows.sort_unstable();
                let mut previous = 0;
                for &(node, value, count) in &rows {
                    for number in [(node - previous) as u64, value, count] {
                        push_number(&mut bytes, number);
                    }
                    previous = node;
                }
                heads.push(with(cell, "rows", json!(rows.len())));
            }
            measures.push(with(measure, "cells", heads.into()));
        }
        let header =
            Header { about, measures, node_count, methods: frames.methods(), frames: frames.columns() };

        let mut packed = ZlibEncoder::new(Vec::new(), Compression::default());
        for part in [&serde_json::to_vec(&header)?[..], &[0], &bytes] {
            packed.write_all(part)?;
        }
        packed.finish()
    }
}

fn with(object: impl Serialize, key: &str, value: Value) -> Value {
    let mut object = json!(object);
    object[key] = value;
    object
}
