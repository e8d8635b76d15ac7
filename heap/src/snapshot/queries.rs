//! Objects, their references, and the dominator tree. An object retains what would be freed with it.

use std::convert::Infallible;
use std::ops::Range;

use super::{Node, Snapshot};
use crate::graph::{Form, TOP};
use crate::histogram::{Kind, largest_first};
use crate::jdk::Role;
use crate::largest::Largest;
use crate::objects::{CLASS_LINKS, Via};
use crate::{Amount, RootKind, parallel};

/// How many numbers of a column one core looks through at a time.
const JOB: usize = 1 << 20;

/// How one object refers to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Link<'a> {
    /// A field, or a static of a class object.
    Field(&'a str),
    Element(u32),
    /// One that the JVM keeps, such as `class`, `super` or `loader`.
    Internal(&'static str),
    /// The dump does not say.
    Unnamed,
}

impl Snapshot {
    pub fn find(&self, id: u64) -> Option<Node> {
        self.graph.ids.node(id).map(Node)
    }

    /// The objects with the next lower and the next higher id.
    pub fn neighbours(&self, id: u64) -> impl Iterator<Item = Node> {
        let (sorted, (below, _)) = (&self.graph.ids.sorted, self.graph.ids.finder()(id));
        sorted[below.saturating_sub(1)..sorted.len().min(below + 1)].iter().copied().map(Node)
    }

    /// As in the dump.
    pub fn id(&self, node: Node) -> u64 {
        self.graph.ids.by_node[node.0 as usize]
    }

    /// In Java syntax. That of a class object is `java.lang.Class`.
    #[inline]
    pub fn class_name(&self, node: Node) -> &str {
        self.histogram().name(self.kind(node))
    }

    /// The class that a class object stands for.
    pub fn represented_class(&self, node: Node) -> Option<&str> {
        Some(self.histogram().name(self.graph.class(node.0)?.kind?))
    }

    /// The class objects of this name: one for each loader.
    pub fn class_objects(&self, class: &str) -> impl Iterator<Item = Node> {
        let kind = self.histogram().kind(class);
        let classes = self.graph.outline.classes.iter();
        classes.filter(move |class| kind.is_some() && class.kind == kind).map(|class| Node(class.node))
    }

    /// Its own.
    #[inline]
    pub fn bytes(&self, node: Node) -> u64 {
        self.graph.form(node.0).bytes
    }

    /// Whether strong references lead to it from a root.
    #[inline]
    pub fn is_reachable(&self, node: Node) -> bool {
        self.graph.referrers.is_reached(node.0)
    }

    /// Why the JVM keeps it alive, if it is a root.
    pub fn root_kinds(&self, node: Node) -> impl Iterator<Item = RootKind> {
        let roots = &self.graph.outline.roots;
        let from_first = &roots[roots.partition_point(|&(root, _)| root < node.0)..];
        from_first.iter().take_while(move |&&(root, _)| root == node.0).map(|&(_, kind)| kind)
    }

    /// The strong ones, without that to a class which can never be unloaded.
    pub fn references(&self, node: Node) -> impl ExactSizeIterator<Item = (Link<'_>, Node)> {
        self.graph.edges.from(node.0).map(|(via, to)| (self.link(via), Node(to)))
    }

    /// How many strong references there are to it, and the first so many. It looks through all of the heap's.
    pub fn referrers(&self, node: Node, most: usize) -> (u64, Vec<(Node, Link<'_>)>) {
        let edges = &self.graph.edges;
        let search = |job: usize| {
            let targets = &edges.targets[job * JOB..edges.targets.len().min((job + 1) * JOB)];
            let count = targets.iter().fold(0, |count: u32, &target| count + u32::from(target == node.0));
            let found = (job * JOB..).zip(targets).filter(|&(_, &target)| target == node.0);
            (count, found.map(|(edge, _)| edge).take(most.min(count as usize)).collect::<Vec<_>>())
        };
        let (mut count, mut first) = (0, Vec::new());
        let Ok(()) = parallel::in_order(edges.targets.len().div_ceil(JOB), search, |_, (more, found)| {
            count += u64::from(more);
            first.extend(found.into_iter().take(most - first.len()));
            Ok::<(), Infallible>(())
        });
        let referrer = |edge| (Node(edges.source(edge)), self.link(Via::unpack(edges.labels[edge])));
        (count, first.into_iter().map(referrer).collect())
    }

    /// The object before it on a shortest path from a root. A root has none, nor has what no root reaches.
    #[inline]
    pub fn referrer(&self, node: Node) -> Option<Node> {
        self.graph.referrers.of(node.0).map(Node)
    }

    /// All that strong references lead to from the roots.
    pub fn reachable(&self) -> Amount {
        self.amount(TOP + 1..self.graph.tree.span(TOP).end)
    }

    /// Itself included. What no root reaches retains nothing.
    #[inline]
    pub fn retained(&self, node: Node) -> Amount {
        self.amount(self.span(node))
    }

    /// What some objects retain, each on its own. One beneath another is not counted again.
    pub fn retained_by_all(&self, nodes: impl IntoIterator<Item = Node>) -> Amount {
        let mut spans: Vec<_> = nodes.into_iter().map(|node| self.span(node)).collect();
        spans.sort_unstable_by_key(|span| span.start);
        let (mut total, mut counted_to) = (Amount::default(), 0);
        for span in spans {
            if span.start >= counted_to {
                counted_to = span.end;
                let Amount { objects, bytes } = self.amount(span);
                total.add(objects, bytes);
            }
        }
        total
    }

    /// What the instances of a class retain. One beneath another is not counted again.
    pub fn retained_by_class(&self, class: &str) -> u64 {
        self.histogram().kind(class).map_or(0, |kind| self.graph.outline.retained_by_kind[kind as usize])
    }

    /// The nearest object that retains it, if any does.
    pub fn dominator(&self, node: Node) -> Option<Node> {
        let above = *self.graph.tree.dominators.get(self.span(node).start)? as usize;
        (above != TOP).then(|| self.node_at(above))
    }

    /// The objects whose dominator it is, in no order of size. Those of `None` have no dominator, but are reachable.
    pub fn children(&self, node: Option<Node>) -> impl Iterator<Item = Node> {
        self.graph
            .tree
            .children(node.map_or(TOP, |node| self.span(node).start))
            .map(|child| self.node_at(child))
    }

    /// The children that retain the most, the largest first.
    pub fn largest_children(&self, node: Option<Node>, most: usize) -> Vec<Node> {
        self.largest(self.graph.tree.children(node.map_or(TOP, |node| self.span(node).start)), most)
    }

    /// It and all that it retains, each before what that retains. `None` stands for all that is reachable.
    pub fn beneath(&self, node: Option<Node>) -> impl ExactSizeIterator<Item = Node> {
        let span = node.map_or(TOP + 1..self.graph.tree.span(TOP).end, |node| self.span(node));
        self.graph.tree.nodes[span].iter().copied().map(Node)
    }

    /// The reachable instances of a class, each before those that it retains.
    pub fn instances(&self, class: &str) -> impl Iterator<Item = Node> {
        let is_wanted = self.forms_of(class);
        self.beneath(None)
            .zip(&self.graph.tree.forms[TOP + 1..])
            .filter_map(move |(node, &form)| is_wanted[form as usize].then_some(node))
    }

    /// What it retains by class, itself included, with the most bytes first.
    pub fn contents(&self, node: Node) -> Vec<(&str, Amount)> {
        self.by_class(self.span(node))
    }

    /// What no root reaches, by class, with the most bytes first.
    pub fn unreached(&self) -> Vec<(&str, Amount)> {
        self.by_class(self.graph.tree.span(TOP).end..self.graph.tree.forms.len())
    }

    #[inline]
    pub(crate) fn kind(&self, node: Node) -> Kind {
        self.graph.form(node.0).kind
    }

    #[inline]
    pub(crate) fn role(&self, node: Node) -> Role {
        self.roles[self.kind(node) as usize]
    }

    /// The object in a field. Of fields with one name it is that of the highest class, which is the JDK's.
    pub(crate) fn field(&self, node: Node, name: &str) -> Option<Node> {
        let is_it = |&(via, _): &(Via, u32)| self.link(via) == Link::Field(name);
        (self.role(node) != Role::Array)
            .then(|| self.graph.edges.from(node.0).rfind(is_it))?
            .map(|(_, to)| Node(to))
    }

    /// The first reference from one to the other, which takes a search of them all.
    #[inline]
    pub(crate) fn via(&self, from: Node, to: Node) -> Via {
        let (edges, range) = (&self.graph.edges, self.graph.edges.range(from.0));
        let index = edges.targets[range.clone()].iter().position(|&target| target == to.0);
        index.map_or(Via::Unnamed, |index| Via::unpack(edges.labels[range.start + index]))
    }

    #[inline]
    pub(crate) fn link(&self, via: Via) -> Link<'_> {
        match via {
            Via::Field(name) => Link::Field(&self.facts.field_names[name as usize]),
            Via::Element(index) => Link::Element(index),
            Via::Class => Link::Internal("class"),
            Via::Internal(link) => Link::Internal(CLASS_LINKS[usize::from(link)]),
            Via::Unnamed => Link::Unnamed,
        }
    }

    /// The positions in the tree of what it retains.
    #[inline]
    pub(crate) fn span(&self, node: Node) -> Range<usize> {
        self.graph.tree.span(self.graph.tree.positions[node.0 as usize] as usize)
    }

    #[inline]
    pub(crate) fn node_at(&self, position: usize) -> Node {
        Node(self.graph.tree.nodes[position])
    }

    #[inline]
    pub(crate) fn amount(&self, span: Range<usize>) -> Amount {
        Amount { objects: span.len() as u64, bytes: self.graph.tree.bytes(span, &self.graph.outline.forms) }
    }

    /// By form: whether it is of this class.
    fn forms_of(&self, class: &str) -> Vec<bool> {
        let kind = self.histogram().kind(class);
        self.graph.outline.forms.iter().map(|form| Some(form.kind) == kind).collect()
    }

    /// Visits the span and the retained bytes of each reachable instance, in the tree's order.
    pub(crate) fn for_each_instance(&self, class: &str, mut visit: impl FnMut(Range<usize>, u64)) {
        /// So that a job's results are still in the cache when they are visited.
        const SHORT_JOB: usize = JOB / 8;
        let (tree, is_wanted) = (&self.graph.tree, self.forms_of(class));
        let forms = &tree.forms[..tree.span(TOP).end];
        let search = |job: usize| {
            let start = (job * SHORT_JOB).max(TOP + 1);
            let some = (start..).zip(&forms[start..forms.len().min((job + 1) * SHORT_JOB)]);
            let spans = some.filter(|&(_, &form)| is_wanted[form as usize]).map(|(at, _)| tree.span(at));
            Vec::from_iter(spans.map(|span| (span.start as u32, span.end as u32, self.amount(span).bytes)))
        };
        let Ok(()) = parallel::in_order(forms.len().div_ceil(SHORT_JOB), search, |_, found| {
            found.into_iter().for_each(|(start, end, bytes)| visit(start as usize..end as usize, bytes));
            Ok::<(), Infallible>(())
        });
    }

    /// Of the objects at some positions, those that retain the most.
    pub(crate) fn largest(&self, positions: impl Iterator<Item = usize>, most: usize) -> Vec<Node> {
        let mut largest = Largest::new(most);
        for position in positions {
            largest.offer(self.amount(self.graph.tree.span(position)).bytes, || self.node_at(position));
        }
        largest.into_nodes()
    }

    fn by_class(&self, span: Range<usize>) -> Vec<(&str, Amount)> {
        let (forms, table) = (&self.graph.tree.forms[span], &self.graph.outline.forms);
        let count = |job: usize| {
            let mut counts = vec![0_u32; table.len()];
            forms[job * JOB..].iter().take(JOB).for_each(|&form| counts[form as usize] += 1);
            counts
        };
        let mut amounts = vec![Amount::default(); self.histogram().kind_count()];
        let Ok(()) = parallel::in_order(forms.len().div_ceil(JOB), count, |_, counts| {
            for (&Form { kind, bytes }, count) in table.iter().zip(counts) {
                amounts[kind as usize].add(count.into(), bytes.saturating_mul(count.into()));
            }
            Ok::<(), Infallible>(())
        });
        largest_first((0..).zip(amounts).map(|(kind, amount)| (self.histogram().name(kind), amount)))
    }
}
