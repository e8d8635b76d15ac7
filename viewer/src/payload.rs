//! The data in a page, which `page/data.js` reads and `page/types.js` describes.
//!
//! The head is JSON, and has all that the first view needs. Then come [columns](crate::column): those of the frames,
//! of the [call tree](crate::tree) and of its [calls](crate::calls), and three for the rows of each measure, cell by cell: a
//! row's chain less the previous row's, its value and its count.

use std::io;

use hprofrs_analysis::OwnCode;
use hprofrs_model::{Map, Symbols};
use serde::Serialize;

use crate::calls::ranked_calls;
use crate::column::{Column, deflate};
use crate::frames::{Frames, Kind, Leaf, Leaves, Method};
use crate::outline::Outline;
use crate::rows::{Rows, Table};
use crate::stacks::Stacks;
use crate::tree::Tree;

/// With fewer samples than this in Java code, a measure has little to show.
const FEWEST_TELLING_SAMPLES: f64 = 20.0;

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

/// What grows with the methods or the cells is no [`serde_json::Value`], in which each object takes most of a kilobyte.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Header<'a, T> {
    #[serde(flatten)]
    about: T,
    measures: Vec<MeasureHead<'a>>,
    opening: usize,
    methods: Vec<Method<'a>>,
    has_lines: bool,
    frame_count: usize,
    chain_count: usize,
    outline: Option<Outline>,
}

#[derive(Serialize)]
struct MeasureHead<'a> {
    #[serde(flatten)]
    legend: &'a Legend,
    cells: Vec<CellHead>,
}

impl<'a> MeasureHead<'a> {
    fn of((legend, Table(cells)): (&'a Legend, &Table)) -> Self {
        Self {
            legend,
            cells: cells.iter().map(|(&cell, rows)| CellHead { cell, rows: rows.len() }).collect(),
        }
    }
}

#[derive(Serialize)]
struct CellHead {
    #[serde(flatten)]
    cell: Cell,
    rows: usize,
}

/// Each part is a zlib stream.
pub(crate) struct Packed {
    pub head: Vec<u8>,
    pub pieces: Vec<Vec<u8>>,
}

#[derive(Default)]
pub(crate) struct Payload {
    leaves: Leaves,
    legends: Vec<Legend>,
    tables: Vec<Table>,
}

impl Payload {
    /// A measure without rows is left out.
    pub fn add(&mut self, measure: Legend, rows: impl IntoIterator<Item = Row>) {
        let mut cells: Map<Cell, Rows> = Map::default();
        rows.into_iter().filter(|row| row.value > 0 || row.count > 0).for_each(|row| {
            cells.entry(row.cell).or_default().push(self.leaves.number(row.leaf), row.value, row.count);
        });
        if !cells.is_empty() {
            self.legends.push(measure);
            self.tables.push(Table(cells));
        }
    }

    /// `about` is an object with all that is not about stacks.
    pub fn pack(self, about: impl Serialize, symbols: &Symbols, own: &OwnCode) -> io::Result<Packed> {
        let Self { leaves, legends, tables } = self;
        let leaves = leaves.into_list();
        let frames = Frames::of(&leaves, symbols);
        let methods = frames.methods();
        let stacks = Stacks::sorted(leaves, &frames);
        let ((head, tree, rows), calls) = hprofrs_heap::both(
            || {
                let opening = opening(&legends, &tables, &stacks, &methods);
                let outline = Outline::of(&stacks, &tables, opening, &methods, own);
                let tree = Tree::of(&stacks);
                let chain_of_leaf = |leaf| tree.chain_of_stack[stacks.of_leaf(leaf)];
                let rows = Vec::from_iter(tables.iter().flat_map(|table| table.columns(chain_of_leaf)));
                let header = Header {
                    about,
                    measures: legends.iter().zip(&tables).map(MeasureHead::of).collect(),
                    opening,
                    methods,
                    has_lines: frames.has_lines(),
                    frame_count: frames.count(),
                    chain_count: tree.chain_count,
                    outline,
                };
                (serde_json::to_vec(&header).map(|json| deflate(&json)), tree.columns, rows)
            },
            || ranked_calls(&stacks),
        );
        let columns = frames.columns().into_iter().chain(tree).chain(calls).chain(rows);
        Ok(Packed { head: head?, pieces: columns.flat_map(Column::into_pieces).collect() })
    }
}

/// The first measure that has enough of the program in it. A program that waits has next to no CPU samples.
fn opening(legends: &[Legend], tables: &[Table], stacks: &Stacks, methods: &[Method]) -> usize {
    let has_stack = |stack| {
        stacks.length(stack) > 1
            || !matches!(methods[stacks.method(stack, 0)].kind, Kind::Jvm | Kind::Missing)
    };
    let known = |table: &Table| -> f64 {
        table.changes().filter(|row| has_stack(stacks.of_leaf(row.leaf))).map(|row| row.value).sum()
    };
    let enough = |legend: &Legend| if legend.is_samples { FEWEST_TELLING_SAMPLES } else { 1.0 };
    let telling = legends.iter().zip(tables).position(|(legend, table)| known(table) >= enough(legend));
    telling.or_else(|| tables.iter().position(|table| known(table) > 0.0)).unwrap_or(0)
}
