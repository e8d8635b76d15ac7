//! The graph of strong references, in flat arrays of 32-bit numbers.
//!
//! A node is an object's place in the dump. Ids and field names are not kept: the few that a report needs
//! are read from the dump again.

mod build;
mod dominators;
mod index;
mod unknown_roots;

use foldhash::HashMap;

pub(crate) use self::dominators::DominatorTree;
use crate::Root;
use crate::histogram::Kind;

pub(crate) type Node = u32;

/// The targets of each node's references.
pub(crate) struct Edges {
    /// Where each node's targets start, and at the end their count.
    starts: Vec<u32>,
    targets: Vec<Node>,
}

impl Edges {
    pub fn node_count(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub fn from(&self, node: Node) -> &[Node] {
        &self.targets[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }
}

pub(crate) struct Graph {
    pub edges: Edges,
    pub kinds: Vec<Kind>,
    /// Bytes, or `u32::MAX` for those in `huge_sizes`.
    sizes: Vec<u32>,
    huge_sizes: HashMap<Node, u64>,
    /// The first node of each piece of the dump.
    piece_starts: Vec<Node>,
    /// The dump's roots, each with its node if the dump has that object.
    pub roots: Vec<(Root, Option<Node>)>,
    /// Classes that can never be unloaded, which are as good as roots.
    pub permanent_classes: Vec<Node>,
    /// The nodes that carry an allocation trace, with its serial.
    pub traced: Vec<(Node, u32)>,
    /// References to objects that the dump lacks.
    pub dangling: u64,
}

impl Graph {
    #[inline]
    pub fn bytes(&self, node: Node) -> u64 {
        match self.sizes[node as usize] {
            u32::MAX => self.huge_sizes[&node],
            bytes => bytes.into(),
        }
    }

    pub fn root_nodes(&self) -> impl Iterator<Item = Node> {
        self.roots.iter().filter_map(|&(_, node)| node)
    }

    /// The piece of the dump that holds a node, and the first node of that piece.
    pub fn piece_of(&self, node: Node) -> (usize, Node) {
        let piece = self.piece_starts.partition_point(|&start| start <= node) - 1;
        (piece, self.piece_starts[piece])
    }
}
