//! The strong references of each object.

use std::ops::Range;

use crate::objects::Via;
use crate::store::Column;

pub(crate) struct Edges {
    /// Where each node's references start, and at the end their count.
    pub starts: Column<u32>,
    pub targets: Column<u32>,
    /// Each a packed [`Via`].
    pub labels: Column<u32>,
}

impl Edges {
    pub fn node_count(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub fn range(&self, node: u32) -> Range<usize> {
        let starts = &*self.starts;
        starts[node as usize] as usize..starts[node as usize + 1] as usize
    }

    #[inline]
    pub fn from(&self, node: u32) -> impl DoubleEndedIterator<Item = (Via, u32)> + ExactSizeIterator {
        let range = self.range(node);
        let labels = self.labels[range.clone()].iter().map(|&label| Via::unpack(label));
        labels.zip(self.targets[range].iter().copied())
    }

    /// The node that has the reference with this number.
    pub fn source(&self, edge: usize) -> u32 {
        self.starts.partition_point(|&start| start as usize <= edge) as u32 - 1
    }

    pub fn release(&self) {
        self.starts.release();
        self.targets.release();
        self.labels.release();
    }
}
