//! The stacks as one call tree, which `page/tree.js` describes.
//!
//! The tree is one of chains, in preorder: runs of frames within which no stack branches off or ends. Its two columns
//! have, for each chain but the root, how many chains are left before it is entered, and how many frames it has. The
//! [calls](crate::calls) give those frames.

use crate::column::Column;
use crate::stacks::Stacks;

pub(crate) struct Tree {
    pub columns: [Column; 2],
    pub chain_count: usize,
    /// The one with which it ends.
    pub chain_of_stack: Vec<u32>,
}

impl Tree {
    pub fn of(stacks: &Stacks) -> Self {
        let mut ends = chain_ends(stacks);
        let [mut drops, mut lengths]: [Column; 2] = Default::default();
        let (mut chain_count, mut chain_of_stack) = (1, Vec::with_capacity(stacks.count()));
        // Where each chain of the latest stack ends.
        let mut open = Vec::new();
        for stack in 0..stacks.count() {
            let mut depth = stacks.shared(stack) as u32;
            while (depth as usize) < stacks.length(stack) {
                let kept = open.partition_point(|&end| end <= depth);
                let end = ends.pop().expect("a chain ends where the stack does");
                drops.push((open.len() - kept) as u64);
                lengths.push((end - depth).into());
                open.truncate(kept);
                open.push(end);
                (depth, chain_count) = (end, chain_count + 1);
            }
            chain_of_stack.push(chain_count as u32 - 1);
        }
        Self { columns: [drops, lengths], chain_count, chain_of_stack }
    }
}

/// The depth at which each chain ends, the last chain first.
fn chain_ends(stacks: &Stacks) -> Vec<u32> {
    let mut ends = Vec::new();
    // The depths at which later stacks branch off the one at hand, the deepest last.
    let mut forks: Vec<usize> = Vec::new();
    for stack in (0..stacks.count()).rev() {
        let (shared, length) = (stacks.shared(stack), stacks.length(stack));
        ends.push(length as u32);
        while let Some(fork) = forks.pop_if(|fork| *fork >= shared) {
            ends.extend((shared < fork && fork < length).then_some(fork as u32));
        }
        forks.push(shared);
    }
    ends
}
