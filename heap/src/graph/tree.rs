//! The dominator tree in preorder, so that what an object retains is one stretch of each column.

use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::dominators::Dominators;
use crate::Error;
use crate::histogram::Kind;
use crate::progress::Progress;
use crate::store::{Column, Store, open_column};

/// The position of the made-up node above all roots.
pub(crate) const TOP: usize = 0;
/// The form of that node, which has no bytes.
pub(crate) const NO_FORM: u32 = 0;
/// There is a running sum of bytes at every so many positions.
const SUM_STRIDE: usize = 8;

/// A class and a size. A heap has few, so one number for each object gives both.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Form {
    pub kind: Kind,
    pub bytes: u64,
}

/// The nodes that no root reaches follow the tree, in all columns but `ends` and `dominators`.
pub(crate) struct Tree {
    /// By node. All other columns are by position.
    pub positions: Column<u32>,
    pub nodes: Column<u32>,
    pub forms: Column<u32>,
    /// The position after the last that this one dominates.
    ends: Column<u32>,
    pub dominators: Column<u32>,
    /// The bytes before each stride.
    sums: Column<u64>,
}

impl Tree {
    pub(super) fn new(
        Dominators { nodes: ranked, above: mut by_rank }: Dominators,
        node_forms: &Column<u32>,
        table: &[Form],
        store: &Store,
        progress: Progress<'_>,
    ) -> Result<Self, Error> {
        let tell = |done| progress.tell("Ordering the tree", done, 4);
        let (count, all) = (ranked.len(), node_forms.len() + 1);
        let (mut all_sizes, mut all_places) = (store.scratch::<u32>(count)?, store.scratch::<u32>(count)?);
        let (above, sizes, places) = (&mut *by_rank, &mut *all_sizes, &mut *all_places);
        // First how many are beneath each, and its place beneath its dominator.
        for rank in (1..count).rev() {
            let above = above[rank] as usize;
            places[rank] = sizes[above] + 1;
            sizes[above] += sizes[rank] + 1;
        }
        for rank in 1..count {
            above[rank] = places[above[rank] as usize];
            places[rank] += above[rank];
        }
        tell(1);

        let mut output = store.scratch::<u32>(all)?;
        let by_place = &mut *output;
        places.iter().zip(&*above).for_each(|(&place, &above)| by_place[place as usize] = above);
        drop(by_rank);
        let dominators = store.keep("dominators", &by_place[..count])?;
        places.iter().zip(&*sizes).for_each(|(&place, size)| by_place[place as usize] = place + size + 1);
        drop(all_sizes);
        let ends = store.keep("ends", &by_place[..count])?;
        tell(2);

        let mut all_positions = store.scratch::<u32>(all - 1)?;
        let by_node = &mut *all_positions;
        for (&place, &node) in places.iter().zip(&*ranked).skip(1) {
            (by_place[place as usize], by_node[node as usize]) = (node, place);
        }
        drop((all_places, ranked));
        let unreached = by_node.iter_mut().zip(0..).filter(|(position, _)| **position == 0);
        for (place, (position, node)) in (count..).zip(unreached) {
            (by_place[place], *position) = (node, place as u32);
        }
        let (nodes, positions) = (store.keep("nodes", by_place)?, store.keep("positions", by_node)?);
        tell(3);

        by_place[TOP] = NO_FORM;
        by_node.iter().zip(&**node_forms).for_each(|(&place, &form)| by_place[place as usize] = form);
        node_forms.release();
        let (mut sums, mut sum) = (store.writer("sums")?, 0_u64);
        for stride in by_place.chunks(SUM_STRIDE) {
            sums.push(sum);
            sum = stride.iter().fold(sum, |sum, &form| sum.wrapping_add(table[form as usize].bytes));
        }
        sums.push(sum);
        let forms = store.keep("tree-forms", by_place)?;
        Ok(Self { positions, nodes, forms, ends, dominators, sums: sums.finish()? })
    }

    pub fn open(folder: &Path) -> Option<Self> {
        let column = |name| open_column(folder, name);
        Some(Self {
            positions: column("positions")?,
            nodes: column("nodes")?,
            forms: column("tree-forms")?,
            ends: column("ends")?,
            dominators: column("dominators")?,
            sums: open_column(folder, "sums")?,
        })
    }

    /// The positions of one and all that it dominates. It is empty for what no root reaches.
    #[inline]
    pub fn span(&self, position: usize) -> Range<usize> {
        position..self.ends.get(position).map_or(position, |&end| end as usize)
    }

    pub fn children(&self, position: usize) -> impl Iterator<Item = usize> + use<'_> {
        let (ends, end) = (&*self.ends, self.span(position).end);
        let within = move |child: usize| (child < end).then_some(child);
        std::iter::successors(within(position + 1), move |&child| within(ends[child] as usize))
    }

    #[inline]
    pub fn bytes(&self, span: Range<usize>, table: &[Form]) -> u64 {
        let forms = &*self.forms;
        let sum =
            |span: Range<usize>| forms[span].iter().map(|&form| table[form as usize].bytes).sum::<u64>();
        if span.len() <= SUM_STRIDE {
            return sum(span);
        }
        let before = |end: usize| self.sums[end / SUM_STRIDE].wrapping_add(sum(end - end % SUM_STRIDE..end));
        before(span.end).wrapping_sub(before(span.start))
    }

    /// What the instances of each kind retain. One beneath another of its kind is not counted again.
    pub fn retained_by_kind(&self, table: &[Form], kind_count: usize) -> Vec<u64> {
        let mut totals = vec![(0, 0_u64); kind_count];
        for (position, (&form, &end)) in self.forms.iter().zip(&*self.ends).enumerate().skip(1) {
            let (counted_to, total) = &mut totals[table[form as usize].kind as usize];
            if position >= *counted_to {
                *counted_to = end as usize;
                *total = total.saturating_add(self.bytes(position..end as usize, table));
            }
        }
        totals.into_iter().map(|(_, total)| total).collect()
    }

    pub fn release(&self) {
        let columns = [&self.positions, &self.nodes, &self.forms, &self.ends, &self.dominators];
        columns.into_iter().for_each(Column::release);
        self.sums.release();
    }
}
