//! Names the queries, and numbers their operators. Executions with one name are one query.

use hprofrs_model::Map;
use hprofrs_model::spark::{self, Notes};

use super::operators::Place;
use super::plan::Tree;

/// Of a statement, in a query's name.
const LONGEST_TEXT: usize = 60;

pub(super) struct Named {
    pub application: usize,
    /// Their ids, for each distinct plan.
    pub plans: Vec<Vec<u64>>,
    operator_count: usize,
}

pub(super) struct Execution {
    /// Its place among the names.
    pub query: usize,
    /// The number of its first operator. A query's plans are numbered through.
    pub first_number: usize,
    pub tree: Tree,
}

#[derive(Default)]
pub(super) struct Queries {
    pub named: Map<String, Named>,
    /// By application and id.
    pub executions: Map<(usize, u64), Execution>,
}

impl Queries {
    /// Makes sure that it knows the execution, even if no driver has noted it. `prefix` begins its name.
    pub fn enter(&mut self, application: usize, id: u64, notes: &Notes, prefix: &str) -> &Execution {
        if !self.executions.contains_key(&(application, id)) {
            let note = notes.queries.get(&id).cloned();
            let tree = Tree::new(note.unwrap_or_else(|| spark::Query { id, ..Default::default() }.into()));
            let entry = self.named.entry(format!("{prefix}{}", name_of(&tree.note)));
            let query = entry.index();
            let named = entry.or_insert(Named { application, plans: Vec::new(), operator_count: 0 });
            let of_plan = |ids: &Vec<u64>| &self.executions[&(application, ids[0])];
            let alike = named.plans.iter_mut().find(|ids| of_plan(ids).tree.shape().eq(tree.shape()));
            let first_number = match alike {
                Some(ids) => {
                    ids.push(id);
                    of_plan(ids).first_number
                }
                None => {
                    named.plans.push(vec![id]);
                    named.operator_count += tree.nodes.len();
                    named.operator_count - tree.nodes.len() + 1
                }
            };
            self.executions.insert((application, id), Execution { query, first_number, tree });
        }
        &self.executions[&(application, id)]
    }

    pub fn name(&self, query: usize) -> &str {
        self.named.get_index(query).map_or("", |(name, _)| name)
    }
}

impl Execution {
    /// Unique within its query.
    pub fn label(&self, place: &Place) -> String {
        let of_node = |&node: &usize| format!("#{} {}", self.first_number + node, self.tree.title(node));
        match place {
            Place::Compiling => "(compiling generated code)".into(),
            Place::Nodes(nodes) if nodes.is_empty() => "(no operator)".into(),
            Place::Nodes(nodes) => Vec::from_iter(nodes.iter().map(of_node)).join(" or "),
        }
    }
}

fn name_of(query: &spark::Query) -> String {
    let text = if query.text.is_empty() { &query.call_site } else { &query.text };
    match text.char_indices().nth(LONGEST_TEXT) {
        _ if !query.description.is_empty() => query.description.clone(),
        _ if text.is_empty() => format!("query {}", query.id),
        Some((end, _)) => format!("query {}: {}...", query.id, &text[..end]),
        None => format!("query {}: {text}", query.id),
    }
}
