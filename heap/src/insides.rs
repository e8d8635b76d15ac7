//! From an object to what it holds, past its own insides: the nodes and tables of a collection, or the further
//! links of a list. How those are arranged depends on hashes and history, and tells a programmer nothing.

use crate::histogram::Kind;
use crate::jdk::{Role, Storage};
use crate::objects::Via;
use crate::{Link, Node, Snapshot, Step};

/// A bit for each object.
pub(crate) struct Marks(Vec<u64>);

impl Marks {
    pub fn new(snapshot: &Snapshot) -> Self {
        Self(vec![0; snapshot.graph.forms.len().div_ceil(64)])
    }

    #[inline]
    pub fn has(&self, node: Node) -> bool {
        self.0[node.0 as usize / 64] >> (node.0 % 64) & 1 != 0
    }

    /// Whether it was unmarked.
    #[inline]
    pub fn add(&mut self, node: Node) -> bool {
        let is_new = !self.has(node);
        self.0[node.0 as usize / 64] |= 1 << (node.0 % 64);
        is_new
    }
}

/// It is the same for the steps from objects of one class that read the same in [`Detail::Shape`](crate::Detail).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Way {
    /// Of the object, or the class that it stands for.
    from: Kind,
    is_member: bool,
    via: Via,
    to: Kind,
}

pub(crate) trait Explorer {
    /// Whether to go to the object. It must say so only once for each.
    fn takes(&mut self, node: Node) -> bool;

    fn inside(&mut self, node: Node);

    fn held(&mut self, node: Node, way: Way, step: Step);
}

impl Snapshot {
    /// `pending` is empty, and only saves allocations.
    pub(crate) fn explore(
        &self,
        object: Node,
        pending: &mut Vec<(Node, Node)>,
        explorer: &mut impl Explorer,
    ) {
        let (kind, role) = (self.kind(object), self.role(object));
        let is_class = Some(kind) == self.class_kind;
        let name =
            self.graph.class(object.0).filter(|_| is_class).and_then(|class| class.kind).unwrap_or(kind);
        let is_collection = matches!(role, Role::Collection(_));
        // Each with the innermost collection on the way to it.
        pending.push((object, object));
        while let Some((from, inner)) = pending.pop() {
            for (via, to) in self.graph.edges.from(from.0) {
                let to = Node(to);
                if !explorer.takes(to) {
                    continue;
                }
                let is_inside = match role {
                    Role::Collection(_) | Role::Part => self.is_part_of(inner, from, via, to),
                    _ => self.kind(to) == kind && !is_class,
                };
                if is_inside {
                    explorer.inside(to);
                    pending.push((to, if matches!(self.role(to), Role::Collection(_)) { to } else { inner }));
                    continue;
                }
                let is_member = is_collection && from != inner;
                let step = match is_member {
                    true => Step::Member { collection: object, inner, holder: from, to },
                    false => Step::Reference { from, to },
                };
                let via = match via {
                    Via::Element(index) if self.storage(inner) == Some(Storage::Pairs) => {
                        Via::Element(index % 2)
                    }
                    Via::Element(_) => Via::Element(0),
                    other => other,
                };
                explorer.held(to, Way { from: name, is_member, via, to: self.kind(to) }, step);
            }
        }
    }

    fn storage(&self, node: Node) -> Option<Storage> {
        if let Role::Collection(collection) = self.role(node) { Some(collection.storage) } else { None }
    }

    fn is_part_of(&self, collection: Node, from: Node, via: Via, to: Node) -> bool {
        let (link, storage) = (self.link(via), self.storage(collection));
        let is_named = |name| link == Link::Field(name) || !self.has_field_names();
        match self.role(to) {
            Role::Part if self.role(from) == Role::Array => storage.is_some_and(Storage::is_hashed),
            Role::Part => !matches!(link, Link::Field("key" | "value" | "val" | "item")),
            _ if from != collection => false,
            Role::Array => {
                storage.and_then(Storage::array).is_some_and(is_named) || link == Link::Field("nextTable")
            }
            Role::Collection(_) => {
                matches!(storage, Some(Storage::Keys(name) | Storage::Same(name)) if is_named(name))
            }
            _ => false,
        }
    }
}
