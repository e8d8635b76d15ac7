//! The objects that nothing but roots and classes keeps alive single-handedly.

use crate::graph::TOP;
use crate::{Node, Snapshot};

impl Snapshot {
    /// All owners, in no order of size. None is beneath another.
    pub fn owners(&self) -> impl Iterator<Item = Node> {
        self.owner_positions().map(|position| self.node_at(position))
    }

    /// The largest first.
    pub fn largest_owners(&self, most: usize) -> Vec<Node> {
        self.largest(self.owner_positions(), most)
    }

    /// The deepest object beneath it that still retains four fifths of its bytes, but not along a linked list.
    pub fn core(&self, owner: Node) -> Option<Node> {
        const DEEPEST: usize = 32;
        let (tree, whole) = (&self.graph.tree, self.retained(owner).bytes);
        let enough = (whole - whole / 5).max(1);
        let next = |&node: &Node| {
            let span = self.span(node);
            // A child with enough has more than half, and so has the middle byte.
            let (mut middle, mut end, half) = (span.start, span.end, self.amount(span.clone()).bytes / 2);
            while middle + 1 < end {
                let probe = middle.midpoint(end);
                *(if self.amount(span.start..probe).bytes <= half { &mut middle } else { &mut end }) = probe;
            }
            let heavy = tree.children(span.start).find(|&child| tree.span(child).end > middle)?;
            let heavy = Some(self.node_at(heavy)).filter(|&heavy| self.retained(heavy).bytes >= enough)?;
            (self.kind(heavy) != self.kind(node)).then_some(heavy)
        };
        std::iter::successors(next(&owner), next).take(DEEPEST).last()
    }

    /// A class at the top of the tree is only the place of its statics, so the objects in those are owners.
    fn owner_positions(&self) -> impl Iterator<Item = usize> {
        let (tree, class) = (&self.graph.tree, self.class_kind);
        let (mut next, end) = (TOP + 1, tree.span(TOP).end);
        std::iter::from_fn(move || {
            let is_class = |at: usize| Some(self.graph.outline.forms[tree.forms[at] as usize].kind) == class;
            let owner = (next..end).find(|&position| !is_class(position))?;
            next = tree.span(owner).end;
            Some(owner)
        })
    }
}
