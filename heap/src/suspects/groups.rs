//! The dominator tree in a size that can be shown: objects of one class that are held alike are one group.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hprofrs_model::Map;

use crate::insides::{Explorer, Marks, Way};
use crate::jdk::Role;
use crate::{Amount, Detail, Node, RootKind, Snapshot, Step};

/// An object that retains one part in so many of the group above is a group by itself.
const SINGLED_OUT: u64 = 50;
const MOST_CHILDREN: usize = 500;
/// Or else one long chain would use up all the groups.
const DEEPEST: usize = 200;
/// For an object that several of those beside it lead to.
const SHARED: &str = "<shared>";

#[derive(Clone, Debug)]
pub struct Group {
    /// It comes earlier in the list. The first group is all that is reachable, and has no objects of its own.
    pub above: usize,
    /// The last step of the way to them.
    pub via: String,
    pub count: u64,
    /// The one that retains the most. Only the first group has none.
    pub largest: Option<Node>,
    pub retained: Amount,
    /// With their insides: a collection's nodes and tables, or the rest of a list.
    pub own_bytes: u64,
}

/// Objects on their way to becoming a group.
#[derive(Default)]
struct Gathering {
    nodes: Vec<Node>,
    retained: Amount,
    largest: Option<(u64, Reverse<Node>)>,
}

impl Gathering {
    #[inline]
    fn add(&mut self, node: Node, retained: Amount) {
        self.nodes.push(node);
        self.retained.add(retained.objects, retained.bytes);
        self.largest = self.largest.max(Some((retained.bytes, Reverse(node))));
    }

    fn join(&mut self, mut other: Self) {
        if other.nodes.len() > self.nodes.len() {
            std::mem::swap(&mut self.nodes, &mut other.nodes);
        }
        self.nodes.append(&mut other.nodes);
        self.retained.add(other.retained.objects, other.retained.bytes);
        self.largest = self.largest.max(other.largest);
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Alone(Node),
    Way(Way),
    Shared(u32),
}

/// Finds what the objects of one group retain directly.
struct Opening<'a> {
    snapshot: &'a Snapshot,
    taken: Marks,
    /// The objects that were opened, and their insides.
    opened: Marks,
    /// The positions of what the object at hand retains.
    span: std::ops::Range<usize>,
    least_alone: u64,
    own_bytes: u64,
    found: Map<Key, (Option<Step>, Gathering)>,
}

impl Explorer for Opening<'_> {
    #[inline]
    fn takes(&mut self, node: Node) -> bool {
        let is_beneath = self.span.contains(&self.snapshot.span(node).start);
        is_beneath
            && self.snapshot.dominator(node).is_some_and(|above| self.opened.has(above))
            && self.taken.add(node)
    }

    #[inline]
    fn inside(&mut self, node: Node) {
        self.opened.add(node);
        self.own_bytes = self.own_bytes.saturating_add(self.snapshot.bytes(node));
    }

    #[inline]
    fn held(&mut self, node: Node, way: Way, step: Step) {
        self.gather(node, Key::Way(way), Some(step));
    }
}

impl Opening<'_> {
    #[inline]
    fn gather(&mut self, node: Node, key: Key, step: Option<Step>) {
        let retained = self.snapshot.retained(node);
        let key = if retained.bytes >= self.least_alone { Key::Alone(node) } else { key };
        self.found.entry(key).or_insert_with(|| (step, Gathering::default())).1.add(node, retained);
    }

    fn open(&mut self, object: Node, pending: &mut Vec<(Node, Node)>) {
        let snapshot = self.snapshot;
        self.span = snapshot.span(object);
        self.taken.add(object);
        self.inside(object);
        if self.span.len() <= 1 {
            return;
        }
        snapshot.explore(object, pending, self);
        let mut position = self.span.start + 1;
        while position < self.span.end {
            let node = snapshot.node_at(position);
            position =
                if self.opened.has(node) { position + 1 } else { snapshot.graph.tree.span(position).end };
            if self.taken.add(node) {
                self.gather(node, Key::Shared(snapshot.kind(node)), None);
            }
        }
    }
}

/// Beneath one group: each with its `via`, and whether it is one object that was singled out.
type Children = Vec<(String, bool, Gathering)>;

impl Snapshot {
    /// The largest are opened first, until there are so many. The owners are beneath the first.
    pub fn groups(&self, most: usize, detail: Detail) -> Vec<Group> {
        let whole = self.reachable();
        let least_alone = |bytes: u64| (bytes / SINGLED_OUT).max(1);
        let owners = self.gather_owners(least_alone(whole.bytes), detail);
        let of_classes =
            owners.iter().fold(whole.bytes, |rest, owner| rest.saturating_sub(owner.2.retained.bytes));
        let top = Group {
            above: 0,
            via: String::new(),
            count: 0,
            largest: None,
            retained: whole,
            own_bytes: of_classes,
        };
        let (mut groups, mut members, mut queue) = (vec![top], vec![Vec::new()], BinaryHeap::new());
        let (taken, opened) = (Marks::new(self), Marks::new(self));
        let mut opening = Opening {
            snapshot: self,
            taken,
            opened,
            span: 0..0,
            least_alone: 0,
            own_bytes: 0,
            found: Map::default(),
        };
        let (mut above, mut depth, mut children, mut pending) = (0, 1, owners, Vec::new());
        loop {
            for (via, Gathering { nodes, retained, largest }) in self.merged(children) {
                let own_bytes = nodes.iter().fold(0, |sum: u64, &node| sum.saturating_add(self.bytes(node)));
                let (count, largest) = (nodes.len() as u64, largest.map(|(_, Reverse(node))| node));
                queue.extend((depth < DEEPEST).then_some((retained.bytes, Reverse(groups.len()), depth + 1)));
                groups.push(Group { above, via, count, largest, retained, own_bytes });
                members.push(nodes);
            }
            let Some((bytes, Reverse(next), below)) = queue.pop().filter(|_| groups.len() < most) else {
                return groups;
            };
            // Beneath many objects, only one that has most of their bytes stands out.
            opening.least_alone = if groups[next].count == 1 { least_alone(bytes) } else { bytes / 2 + 1 };
            std::mem::take(&mut members[next]).into_iter().for_each(|node| opening.open(node, &mut pending));
            groups[next].own_bytes = std::mem::take(&mut opening.own_bytes);
            let found = opening.found.drain(..).map(|(key, (step, gathering))| {
                let is_alone = matches!(key, Key::Alone(_));
                let detail = if is_alone { detail } else { Detail::Shape };
                (step.map_or_else(|| SHARED.to_owned(), |step| self.spell(step, detail)), is_alone, gathering)
            });
            (above, depth, children) = (next, below, found.collect());
        }
    }

    fn gather_owners(&self, least_alone: u64, detail: Detail) -> Children {
        let mut found: Map<_, Gathering> = Map::default();
        for owner in self.owners() {
            let (retained, referrer) = (self.retained(owner), self.referrer(owner));
            let is_alone = retained.bytes >= least_alone;
            let is_local = |kind| matches!(kind, RootKind::JavaFrame { .. } | RootKind::JniLocal { .. });
            // Statics and frames are few, and have a name each.
            let has_name = match referrer {
                Some(referrer) => Some(self.kind(referrer)) == self.class_kind,
                None => self.root_kinds(owner).any(is_local),
            };
            let field =
                referrer.filter(|&from| self.role(from) != Role::Array).map(|from| self.via(from, owner));
            let root = self.root_kinds(owner).next().map(|kind| std::mem::discriminant(&kind));
            let way = (referrer.map(|from| self.kind(from)), field, root.filter(|_| referrer.is_none()));
            let key = (is_alone, (is_alone || has_name).then_some(owner), way, self.kind(owner));
            found.entry(key).or_default().add(owner, retained);
        }
        let owners = found.into_iter().map(|((is_alone, ..), gathering)| {
            let detail = if is_alone { detail } else { Detail::Shape };
            let step = self.path(gathering.nodes[0]).pop();
            (step.map(|step| self.spell(step, detail)).unwrap_or_default(), is_alone, gathering)
        });
        owners.collect()
    }

    /// Joins those that read the same, and keeps the largest.
    fn merged(&self, children: Children) -> Vec<(String, Gathering)> {
        let mut merged: Map<_, Gathering> = Map::default();
        for (via, is_alone, gathering) in children {
            let first = gathering.nodes[0];
            merged.entry((via, self.kind(first), is_alone.then_some(first))).or_default().join(gathering);
        }
        merged.sort_by_key(|_, gathering| Reverse(gathering.retained.bytes));
        merged.into_iter().take(MOST_CHILDREN).map(|((via, ..), gathering)| (via, gathering)).collect()
    }
}
