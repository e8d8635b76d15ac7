//! A path as a programmer thinks of it: through a collection in one step.

use crate::jdk::{Role, Storage};
use crate::{Link, Node, Snapshot};

/// [`Snapshot::spell`] puts it in words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Root(Node),
    Reference {
        from: Node,
        to: Node,
    },
    /// To a key, a value, an element or an entry.
    Member {
        collection: Node,
        /// The collection that it wraps, or itself.
        inner: Node,
        /// The entry, node or array that refers to the member, or the entry that the path ends at.
        holder: Node,
        to: Node,
    },
    /// So many references that are left out.
    Gap(u64),
}

impl Snapshot {
    /// From a static, or else from another root. It is empty for what no root reaches. However far the object is,
    /// there are at most a few hundred steps.
    pub fn path(&self, node: Node) -> Vec<Step> {
        let chain = self.graph.referrers.chain(node.0);
        let nodes: Vec<Node> = chain.nodes.into_iter().map(Node).collect();
        let Some(&root) = nodes.first() else { return Vec::new() };
        // A static of a class that cannot be unloaded needs no further reason.
        let is_static = nodes.len() > 1 && self.graph.class(root.0).is_some_and(|class| class.is_permanent);
        let mut steps = if is_static { Vec::new() } else { vec![Step::Root(root)] };
        let mut at = 0;
        while at + 1 < nodes.len() {
            let gap = chain.gap.and_then(|(after, far)| Some((after.checked_sub(at + 1)?, far)));
            let (step, length) = match gap {
                Some((0, far)) => (Step::Gap(far.into()), 1),
                _ => self
                    .through_collection(&nodes[at..], gap.map(|(before, _)| before))
                    .unwrap_or((Step::Reference { from: nodes[at], to: nodes[at + 1] }, 1)),
            };
            steps.push(step);
            at += length;
        }
        steps
    }

    /// The step from the first node to its member, and how many references that takes. A gap follows node `gap`.
    fn through_collection(&self, nodes: &[Node], gap: Option<usize>) -> Option<(Step, usize)> {
        let (collection, mut inner) = (nodes[0], nodes[0]);
        let mut storage = self.as_collection(collection)?.storage;
        for (at, pair) in nodes.windows(2).enumerate() {
            let (from, to) = (pair[0], pair[1]);
            let is_part = self.role(to) == Role::Part;
            let field = || if let Link::Field(name) = self.link(self.via(from, to)) { name } else { "" };
            let is_member = if gap == Some(at) {
                (is_part && self.role(from) == Role::Part).then_some(false)?
            } else if from == inner {
                match storage {
                    Storage::Keys(_) | Storage::Same(_) => {
                        (inner, storage) = (to, self.as_collection(to)?.storage);
                        false
                    }
                    Storage::Elements(fields) => fields.contains(&field()).then_some(true)?,
                    Storage::Pair(key, value) => [key, value].contains(&field()).then_some(true)?,
                    _ => (is_part || [storage.array(), Some("nextTable")].contains(&Some(field())))
                        .then_some(false)?,
                }
            } else if self.role(from) == Role::Array {
                if storage.is_hashed() { is_part.then_some(false)? } else { true }
            } else if matches!(field(), "key" | "value" | "val" | "item") {
                true
            } else {
                is_part.then_some(false)?
            };
            if is_member {
                return Some((Step::Member { collection, inner, holder: from, to }, at + 1));
            }
        }
        let (&entry, before) = nodes.split_last()?;
        let is_entry = self.role(entry) == Role::Part && self.key_of(entry).is_some();
        is_entry.then_some((Step::Member { collection, inner, holder: entry, to: entry }, before.len()))
    }
}
