//! The graph of strong references with its dominator tree and shortest paths, in flat arrays of numbers.
//!
//! A node is an object's place in the dump. Values are not kept: they are read from the dump again.

mod build;
mod dominators;
mod edges;
mod ids;
mod ranks;
mod referrers;
mod tree;
mod unknown_roots;

use std::path::Path;

use serde::{Deserialize, Serialize};

use self::edges::Edges;
use self::ids::{Ids, Scale};
use self::referrers::Referrers;
use self::tree::Tree;
pub(crate) use self::tree::{Form, TOP};
use crate::RootKind;
use crate::histogram::Kind;
use crate::store::{Column, open_column};

/// The most memory that any step takes for an object or a root.
pub(crate) const NODE_BYTES: u64 = 40;

pub(crate) struct Graph {
    pub ids: Ids,
    /// By node.
    pub forms: Column<u32>,
    pub edges: Edges,
    pub referrers: Referrers,
    pub tree: Tree,
    /// Stretches of a binary dump: the first node of each, and the offsets of its start and end.
    pub places: Column<[u64; 3]>,
    /// The positions of the objects that carry an allocation trace, in order, each with its index in `traces`.
    pub traced: Column<[u32; 2]>,
    pub outline: Outline,
}

/// The part of a graph that does not grow with its objects.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Outline {
    scale: Scale,
    pub forms: Vec<Form>,
    /// By node.
    pub roots: Vec<(u32, RootKind)>,
    /// The roots whose object the dump lacks, if they are threads: its id, and the serials of the thread and its trace.
    pub absent_threads: Vec<(u64, u32, u32)>,
    /// By node.
    pub classes: Vec<Class>,
    /// A class, the serial of a trace, and the bytes of the objects that have both.
    pub traces: Vec<(Kind, u32, u64)>,
    pub retained_by_kind: Vec<u64>,
    /// References to objects that the dump lacks.
    pub dangling: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Class {
    pub node: u32,
    /// Of its instances.
    pub kind: Option<Kind>,
    pub loader: Option<u32>,
    /// It can never be unloaded, so is as good as a root.
    pub is_permanent: bool,
}

impl Graph {
    pub fn open(folder: &Path, outline: Outline) -> Option<Self> {
        let column = |name| open_column(folder, name);
        Some(Self {
            ids: Ids::open(folder, outline.scale)?,
            forms: column("forms")?,
            edges: Edges {
                starts: column("starts")?,
                targets: column("targets")?,
                labels: column("labels")?,
            },
            referrers: Referrers {
                nodes: column("referrers")?,
                shortcuts: open_column(folder, "shortcuts")?,
            },
            tree: Tree::open(folder)?,
            places: open_column(folder, "places")?,
            traced: open_column(folder, "traced")?,
            outline,
        })
    }

    #[inline]
    pub fn form(&self, node: u32) -> Form {
        self.outline.forms[self.forms[node as usize] as usize]
    }

    /// If the node is a class object.
    pub fn class(&self, node: u32) -> Option<&Class> {
        let classes = &self.outline.classes;
        classes.binary_search_by_key(&node, |class| class.node).ok().map(|index| &classes[index])
    }

    /// See [`Column::release`].
    pub fn release(&self) {
        self.ids.release();
        self.forms.release();
        self.edges.release();
        self.referrers.nodes.release();
        self.tree.release();
        self.places.release();
    }
}
