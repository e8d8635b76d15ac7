//! For each object, the one before it on a shortest path from a root.

use super::edges::Edges;
use crate::Error;
use crate::store::{Column, Store};

/// Every node with a multiple of this as its number has a shortcut, if it is far from its root. It is a prime, since
/// a list's nodes come at even distances in a dump.
const STRIDE: u32 = 127;
/// How many references a chain keeps at each end, at the least.
const END: u32 = 64;

pub(crate) struct Referrers {
    /// The referrer's node plus one. A root is its own, and 0 is for what no root reaches.
    pub nodes: Column<u32>,
    /// The node [`END`] references from the root, and how many further the node with the shortcut is, or 0.
    pub shortcuts: Column<[u32; 2]>,
}

/// The nodes from a root to an object.
#[derive(Default)]
pub(crate) struct Chain {
    pub nodes: Vec<u32>,
    /// The index of a node that the one before reaches only by so many references.
    pub gap: Option<(usize, u32)>,
}

impl Referrers {
    /// Statics come before other roots: that a method also has the object at hand explains no leak.
    pub fn new(edges: &Edges, classes: &[u32], roots: &[u32], store: &Store) -> Result<Self, Error> {
        let (count, starts, targets) = (edges.node_count(), &*edges.starts, &*edges.targets);
        // Two levels take turns, so that only as much memory is touched as the widest needs.
        let column = || store.scratch::<u32>(count);
        let (mut referrers, mut first, mut second) = (column()?, column()?, column()?);
        let mut shortcuts = store.scratch::<[u32; 2]>(count.div_ceil(STRIDE as usize))?;
        let mut search = Search { referrers: &mut referrers, queue: &mut first, found: 0 };
        let from = |node: u32| &targets[starts[node as usize] as usize..starts[node as usize + 1] as usize];
        classes.iter().for_each(|&class| search.reach(class, class));
        classes.iter().for_each(|&class| from(class).iter().for_each(|&to| search.reach(class, to)));
        roots.iter().for_each(|&root| search.reach(root, root));

        let (mut nodes, mut level) = (&mut *second, 0);
        while let count @ 1.. = std::mem::take(&mut search.found) {
            std::mem::swap(&mut nodes, &mut search.queue);
            for &node in &nodes[..count] {
                if level > END && node.is_multiple_of(STRIDE) {
                    let far = level - END;
                    shortcuts[(node / STRIDE) as usize] =
                        [anchor(node, far, search.referrers, &shortcuts), far];
                }
                from(node).iter().for_each(|&to| search.reach(node, to));
            }
            level += 1;
        }
        Ok(Self {
            nodes: store.keep("referrers", &referrers)?,
            shortcuts: store.keep("shortcuts", &shortcuts)?,
        })
    }

    /// `None` for a root, and for what none reaches.
    #[inline]
    pub fn of(&self, node: u32) -> Option<u32> {
        self.nodes[node as usize].checked_sub(1).filter(|&referrer| referrer != node)
    }

    #[inline]
    pub fn is_reached(&self, node: u32) -> bool {
        self.nodes[node as usize] != 0
    }

    /// A node near the root, and how many references lie between, if this one has a shortcut.
    #[inline]
    pub fn shortcut(&self, node: u32) -> Option<(u32, u32)> {
        let [anchor, far] = node.is_multiple_of(STRIDE).then(|| self.shortcuts[(node / STRIDE) as usize])?;
        (far > 1).then_some((anchor, far))
    }

    /// Takes about as long for the end of a list of millions as for a few hundred references.
    pub fn chain(&self, node: u32) -> Chain {
        let mut chain = Chain::default();
        let mut next = self.is_reached(node).then_some(node);
        while let Some(node) = next {
            chain.nodes.push(node);
            next = self.of(node);
            if let Some((anchor, far)) = self.shortcut(node).filter(|_| chain.nodes.len() > END as usize) {
                (chain.gap, next) = (Some((chain.nodes.len(), far)), Some(anchor));
            }
        }
        chain.nodes.reverse();
        chain.gap = chain.gap.map(|(below, far)| (chain.nodes.len() - below, far));
        chain
    }
}

struct Search<'a> {
    referrers: &'a mut [u32],
    queue: &'a mut [u32],
    found: usize,
}

impl Search<'_> {
    #[inline]
    fn reach(&mut self, from: u32, to: u32) {
        if self.referrers[to as usize] == 0 {
            self.referrers[to as usize] = from + 1;
            self.queue[self.found] = to;
            self.found += 1;
        }
    }
}

/// The node so many references before this one, which the first shortcut on the way already knows.
fn anchor(mut node: u32, far: u32, referrers: &[u32], shortcuts: &[[u32; 2]]) -> u32 {
    for _ in 1..far {
        node = referrers[node as usize] - 1;
        if node.is_multiple_of(STRIDE) {
            return shortcuts[(node / STRIDE) as usize][0];
        }
    }
    referrers[node as usize] - 1
}
