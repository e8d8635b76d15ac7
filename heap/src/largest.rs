//! The few objects of many that retain the most.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

pub(crate) struct Largest<Node> {
    most: usize,
    kept: BinaryHeap<(Reverse<u64>, Node)>,
    least: u64,
}

impl<Node: Ord> Largest<Node> {
    pub fn new(most: usize) -> Self {
        Self { most, kept: BinaryHeap::new(), least: 0 }
    }

    #[inline]
    pub fn offer(&mut self, bytes: u64, node: impl FnOnce() -> Node) {
        if self.kept.len() < self.most || bytes > self.least {
            self.kept.push((Reverse(bytes), node()));
            if self.kept.len() > self.most {
                self.kept.pop();
            }
            self.least = self.kept.peek().map_or(u64::MAX, |&(Reverse(bytes), _)| bytes);
        }
    }

    /// The largest first. Of equals the first in the dump comes first.
    pub fn into_nodes(self) -> Vec<Node> {
        self.kept.into_sorted_vec().into_iter().map(|(_, node)| node).collect()
    }
}
