//! What the report and the page show of Spark.

use std::sync::Arc;

use hprofrs_model::{Map, Set, spark};

use super::costs::Costs;
use super::operators::Place;
use super::queries::{Execution, Queries};
use super::skew::Skew;

#[derive(Clone, Debug, Default)]
pub struct Spark {
    /// The dearest first. Only the plugin records them.
    pub queries: Vec<Query>,
    /// In their own order, and all of them, where [`crate::Aggregate::groups`] may have only the dearest.
    pub stages: Vec<Stage>,
    pub in_tasks: Costs,
    /// Nanoseconds of CPU time by cause, the largest first.
    pub outside_tasks: Vec<(&'static str, u64)>,
    /// The longest delay first.
    pub(crate) skews: Vec<Skew>,
    /// No other groups were asked for.
    pub(crate) is_compared_by_query: bool,
    /// Those whose driver has told of their tasks.
    pub(crate) judged_applications: Set<String>,
}

/// The executions that have one name.
#[derive(Clone, Debug)]
pub struct Query {
    pub name: String,
    /// The same in another run of the program, where ids and line numbers may differ. Queries may share it.
    pub likeness: String,
    pub application: String,
    /// The start of its first statement, without literals. Empty for a DataFrame.
    pub text: String,
    pub elapsed_ms: u64,
    pub costs: Costs,
    /// The dearest first.
    pub plans: Vec<Plan>,
    /// What belongs to no single line of a plan, under its label, the dearest first.
    pub rest: Vec<(String, Costs)>,
}

#[derive(Clone, Debug)]
pub struct Plan {
    /// Of the executions that had it.
    pub ids: Vec<u64>,
    /// In preorder.
    pub operators: Vec<Operator>,
}

#[derive(Clone, Debug, Default)]
pub struct Operator {
    /// As `#3 Sort`. It is the value of its samples' label.
    pub label: String,
    pub number: usize,
    pub depth: usize,
    pub name: String,
    pub detail: String,
    /// It has what cannot be told apart of the fused operators below it.
    pub is_group: bool,
    /// The number of that group.
    pub fused_in: Option<usize>,
    pub stages: Vec<u64>,
    pub rows: Option<u64>,
    pub peak_bytes: Option<u64>,
    pub costs: Costs,
}

#[derive(Clone, Debug)]
pub struct Stage {
    pub application: String,
    pub id: u64,
    /// Its name.
    pub query: Option<String>,
    pub note: Option<Arc<spark::Stage>>,
    pub costs: Costs,
}

impl Spark {
    pub fn outside_ns(&self) -> u64 {
        self.outside_tasks.iter().map(|cause| cause.1).fold(0, u64::saturating_add)
    }
}

impl Query {
    pub fn executions(&self) -> usize {
        self.plans.iter().map(|plan| plan.ids.len()).sum()
    }

    /// Those that have costs. `costs` are by a query's place and an operator's label.
    pub(super) fn list(
        queries: &Queries,
        costs: Map<usize, Map<String, Costs>>,
        applications: &[&str],
    ) -> Vec<Self> {
        let mut costs = Vec::from_iter(costs);
        costs
            .sort_by_key(|(query, _)| (queries.named[*query].application, queries.named[*query].plans[0][0]));
        // For each call site without its line, the queries that have come from it.
        let mut namesakes: Map<(usize, String), Set<String>> = Map::default();
        let describe = |(query, mut by_label): (usize, Map<String, Costs>)| {
            let named = &queries.named[query];
            let executions = |ids: &[u64]| {
                Vec::from_iter(ids.iter().map(|&id| &queries.executions[&(named.application, id)]))
            };
            let all = executions(&named.plans.concat());
            let total = by_label.values().copied().sum();
            let plans = named
                .plans
                .iter()
                .map(|ids| Plan { ids: ids.clone(), operators: operators(&executions(ids), &mut by_label) });
            let mut plans = Vec::from_iter(plans);
            plans.sort_by_cached_key(|plan| plan.operators.iter().map(|it| it.costs).sum::<Costs>().rank());
            let mut rest = Vec::from_iter(by_label);
            rest.sort_by_key(|(_, costs)| costs.rank());
            Self {
                name: queries.name(query).to_owned(),
                likeness: likeness(all[0], named.application, &mut namesakes),
                application: applications[named.application].to_owned(),
                text: all
                    .iter()
                    .map(|it| &it.tree.note.text)
                    .find(|it| !it.is_empty())
                    .cloned()
                    .unwrap_or_default(),
                elapsed_ms: all.iter().map(|it| it.tree.note.elapsed_ms).fold(0, u64::saturating_add),
                costs: total,
                plans,
                rest,
            }
        };
        let mut list = Vec::from_iter(costs.into_iter().map(describe));
        list.sort_by_key(|query| query.costs.rank());
        list
    }
}

/// Of executions with one shape. It takes their costs out of `by_label`.
fn operators(executions: &[&Execution], by_label: &mut Map<String, Costs>) -> Vec<Operator> {
    let first = executions[0];
    let describe = |node: usize| {
        let (at, noted) = (&first.tree.nodes[node], first.tree.operator(node));
        let each = || executions.iter().map(|execution| execution.tree.operator(node));
        let label = first.label(&Place::Nodes(vec![node]));
        Operator {
            costs: by_label.swap_remove(&label).unwrap_or_default(),
            label,
            number: first.first_number + node,
            depth: at.depth,
            name: noted.name.clone(),
            detail: noted.detail.clone(),
            is_group: first.tree.is_group(node),
            fused_in: at.head.filter(|&head| head != node).map(|head| first.first_number + head),
            stages: each().flat_map(|it| it.stages.iter().copied()).collect(),
            rows: each().filter_map(|it| it.rows).reduce(u64::saturating_add),
            peak_bytes: each().filter_map(|it| it.peak_bytes).max(),
        }
    };
    (0..first.tree.nodes.len()).map(describe).collect()
}

fn likeness(
    execution: &Execution,
    application: usize,
    namesakes: &mut Map<(usize, String), Set<String>>,
) -> String {
    let note = &execution.tree.note;
    if let Some(text) = [&note.description, &note.text].into_iter().find(|text| !text.is_empty()) {
        return text.clone();
    }
    // The rounds of a loop have one line. Python's calls have none, but the rounds mostly have one plan.
    let (site, mark) = match note.call_site.rsplit_once(':') {
        Some((site, line)) => (site, line.to_owned()),
        None if note.call_site.is_empty() => return format!("query {}", note.id),
        None => {
            (&*note.call_site, Vec::from_iter(execution.tree.shape().flat_map(|it| [it.2, it.3])).concat())
        }
    };
    let place = namesakes.entry((application, site.to_owned())).or_default().insert_full(mark).0;
    format!("{site} ({})", place + 1)
}
