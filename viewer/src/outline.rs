//! The first view of a large profile, already added up, which the page shows while it unpacks the stacks.
//!
//! It is a call tree of methods: the boxes that are wide enough to be drawn, and their callees. Each has its true
//! total and self figures, because all that lies beneath a narrow one is one box of [`ROOT`], which is never drawn.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use hprofrs_analysis::OwnCode;
use serde::Serialize;

use crate::frames::{Kind, Method, ROOT};
use crate::rows::Table;
use crate::stacks::Stacks;

/// The page draws boxes of two pixels, so this is enough for a window of 4,096.
const LEAST_SHARE: f64 = 1.0 / 2048.0;
/// A smaller tree is unpacked in a few frames of the screen.
const FEWEST_NODES: usize = 250_000;
/// An outline with more boxes than this part of the nodes would only make the page larger.
const NODES_FOR_A_BOX: usize = 16;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Outline {
    /// For each box but the root, in preorder: how many are left before it is entered.
    drops: Vec<usize>,
    /// Of each box.
    methods: Vec<usize>,
    /// For each measure.
    selves: Vec<Selves>,
    /// The kinds of all methods that have any weight.
    kinds: BTreeSet<Kind>,
    /// For each cell of the opening measure, its value by the kind of the innermost frame.
    cells_by_kind: Vec<BTreeMap<Kind, i64>>,
}

/// What ends in each box.
#[derive(Serialize)]
struct Selves {
    values: Vec<i64>,
    counts: Vec<i64>,
}

impl Outline {
    /// `None` where the page does as well without.
    pub fn of(
        stacks: &Stacks,
        tables: &[Table],
        opening: usize,
        methods: &[Method],
        own: &OwnCode,
    ) -> Option<Self> {
        let node_count = Some(stacks.node_count()).filter(|&count| count >= FEWEST_NODES)?;
        let shown = &tables[opening];
        let mut weights = vec![0.0; stacks.count()];
        shown.changes().for_each(|row| weights[stacks.of_leaf(row.leaf)] += row.value);
        let kinds = Vec::from_iter(methods.iter().map(|method| method.kind_under(own)));
        let boxes = Boxes::of(stacks, &weights, &kinds, node_count / NODES_FOR_A_BOX)?;

        let selves = tables.iter().map(|table| {
            let [mut values, mut counts] = [(); 2].map(|()| vec![0_i64; boxes.methods.len()]);
            for row in table.changes() {
                let at = boxes.of_stack[stacks.of_leaf(row.leaf)] as usize;
                values[at] = values[at].saturating_add(row.value as i64);
                counts[at] = counts[at].saturating_add(row.count as i64);
            }
            Selves { values, counts }
        });
        Some(Self {
            selves: selves.collect(),
            kinds: kinds_present(stacks, &weights, &kinds),
            cells_by_kind: cells_by_kind(stacks, shown, &kinds),
            drops: boxes.drops,
            methods: boxes.methods,
        })
    }
}

struct Boxes {
    drops: Vec<usize>,
    methods: Vec<usize>,
    /// The one in which it ends.
    of_stack: Vec<u32>,
}

impl Boxes {
    fn of(stacks: &Stacks, weights: &[f64], kinds: &[Kind], most: usize) -> Option<Self> {
        let least = weights.iter().sum::<f64>() * LEAST_SHARE;
        let mut boxes = Self { drops: Vec::new(), methods: Vec::new(), of_stack: vec![0; stacks.count()] };
        // A box is a method, a number of frames, and the nodes that it merges, each a range of stacks.
        let mut pending = vec![(ROOT as usize, 0, Vec::from_iter(std::iter::once(0..stacks.count())))];
        let mut previous_depth = 0;
        while let Some((method, depth, nodes)) = pending.pop() {
            let place = boxes.methods.len() as u32;
            boxes.methods.push(method);
            boxes.drops.extend((depth > 0).then(|| previous_depth + 1 - depth));
            previous_depth = depth;
            if boxes.methods.len() > most {
                return None;
            }
            if depth > 0 && method == ROOT as usize {
                nodes.into_iter().for_each(|node| boxes.of_stack[node].fill(place));
                continue;
            }
            let is_wide = nodes.iter().flat_map(|node| &weights[node.clone()]).sum::<f64>() >= least;
            let mut callees = BTreeMap::<usize, Vec<Range<usize>>>::new();
            for Range { mut start, end } in nodes {
                if stacks.length(start) == depth {
                    boxes.of_stack[start] = place;
                    start += 1;
                }
                while start < end {
                    let next = (start + 1..end).find(|&stack| stacks.shared(stack) == depth).unwrap_or(end);
                    // What ends in a class counts as its caller's own.
                    let callee =
                        Some(stacks.method(start, depth)).filter(|&it| is_wide || kinds[it] == Kind::Class);
                    callees.entry(callee.unwrap_or(ROOT as usize)).or_default().push(start..next);
                    start = next;
                }
            }
            pending.extend(callees.into_iter().rev().map(|(callee, nodes)| (callee, depth + 1, nodes)));
        }
        Some(boxes)
    }
}

fn kinds_present(stacks: &Stacks, weights: &[f64], kinds: &[Kind]) -> BTreeSet<Kind> {
    let bit = |kind: Kind| 1_u8 << kind as u8;
    let frames = 0..stacks.frames.count() as u32;
    let bits = Vec::from_iter(frames.map(|frame| bit(kinds[stacks.frames.method(frame)])));
    let possible = bits[1..].iter().fold(0, |all, bit| all | bit);
    let mut found = 0;
    for stack in (0..stacks.count()).filter(|&stack| weights[stack] > 0.0) {
        let path = stacks.path(stack);
        found = (0..path.len()).fold(found, |found, depth| found | bits[path.at(depth) as usize]);
        if found == possible {
            break;
        }
    }
    kinds.iter().copied().filter(|&kind| found & bit(kind) != 0).collect()
}

fn cells_by_kind(stacks: &Stacks, table: &Table, kinds: &[Kind]) -> Vec<BTreeMap<Kind, i64>> {
    // In two short loops, the processor waits for memory less often than in one.
    let innermost =
        Vec::from_iter((0..stacks.count()).map(|stack| stacks.path(stack).at(stacks.length(stack) - 1)));
    let innermost = Vec::from_iter(innermost.iter().map(|&frame| kinds[stacks.frames.method(frame)]));
    let mut cells = vec![BTreeMap::<Kind, i64>::new(); table.0.len()];
    for row in table.changes() {
        let sum = cells[row.cell].entry(innermost[stacks.of_leaf(row.leaf)]).or_default();
        *sum = sum.saturating_add(row.value as i64);
    }
    cells
}
