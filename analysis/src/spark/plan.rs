//! A query's plan as a tree, with the operators that are fused into one generated class.

use std::sync::Arc;

use hprofrs_model::spark::{Operator, Query};

const FUSING: &str = "WholeStageCodegen";
/// Of the operators in the name of a fused group.
const MOST_NAMED: usize = 4;

pub(super) struct Tree {
    pub note: Arc<Query>,
    /// In preorder. A `WholeStageCodegen` around a single operator is left out.
    pub nodes: Vec<Node>,
}

pub(super) struct Node {
    /// Its place in the note.
    pub noted: usize,
    pub parent: Option<usize>,
    pub depth: usize,
    /// The outermost node of its generated class, which may be itself.
    pub head: Option<usize>,
}

impl Tree {
    pub fn new(note: Arc<Query>) -> Self {
        let plan = &note.plan;
        let mut nodes: Vec<Node> = Vec::new();
        // The operators above the current one: the depth in the note, the node, and the head that it hands down.
        let mut path: Vec<(usize, Option<usize>, Option<usize>)> = Vec::new();
        for (noted, operator) in plan.iter().enumerate() {
            while path.pop_if(|above| above.0 >= operator.depth).is_some() {}
            let (_, parent, above) = path.last().copied().unwrap_or_default();
            let head = match operator.name == FUSING {
                true => Some(nodes.len()),
                false => above.filter(|_| operator.codegen.is_some()),
            };
            if operator.name == FUSING && is_single(plan, noted) {
                path.push((operator.depth, parent, head));
                continue;
            }
            path.push((operator.depth, Some(nodes.len()), head));
            nodes.push(Node { noted, parent, depth: parent.map_or(0, |it| nodes[it].depth + 1), head });
        }
        Self { note, nodes }
    }

    pub fn operator(&self, node: usize) -> &Operator {
        &self.note.plan[self.nodes[node].noted]
    }

    /// It stands for what cannot be told apart of the operators below it.
    pub fn is_group(&self, node: usize) -> bool {
        self.operator(node).name == FUSING
    }

    pub fn ancestors(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.nodes[node].parent, |&above| self.nodes[above].parent)
    }

    /// For a group, the names of its members.
    pub fn title(&self, node: usize) -> String {
        if !self.is_group(node) {
            return self.operator(node).name.clone();
        }
        let mut members = (node + 1..self.nodes.len()).filter(|&it| self.nodes[it].head == Some(node));
        let mut names = Vec::from_iter(members.by_ref().take(MOST_NAMED).map(|it| &*self.operator(it).name));
        names.extend(members.next().map(|_| "..."));
        names.join(" + ")
    }

    /// Equal for the executions that one drawing serves. Adaptive execution numbers classes as they come.
    pub fn shape(&self) -> impl Iterator<Item = (usize, Option<usize>, &str, &str)> {
        self.nodes.iter().map(|node| {
            let operator = &self.note.plan[node.noted];
            (node.depth, node.head, &*operator.name, &*operator.detail)
        })
    }
}

/// Whether a `WholeStageCodegen` has just one member. A second would be a child of the first.
fn is_single(plan: &[Operator], at: usize) -> bool {
    let depth = plan[at].depth;
    let is_member = |operator: &Operator| operator.codegen.is_some() && operator.name != FUSING;
    let mut below = plan[at + 1..].iter().take_while(|it| it.depth > depth);
    below.next().is_some_and(is_member) && !below.any(|it| it.depth - depth == 2 && is_member(it))
}
