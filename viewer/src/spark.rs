//! Spark's queries with their plans, and the time outside tasks.

use hprofrs_analysis::spark::{Costs, Operator, Plan, Query, Spark};
use hprofrs_model::Measure;
use serde_json::{Value, json};

/// The cheaper queries are only ranked, so that their plans do not outweigh the stacks.
const MOST_PLANS: usize = 1000;

pub(crate) fn describe(spark: &Spark) -> Value {
    let queries = spark.queries.iter().enumerate().map(|(rank, it)| query(it, rank < MOST_PLANS));
    json!({ "queries": Vec::from_iter(queries), "inTasks": costs(&spark.in_tasks), "outside": spark.outside_tasks })
}

fn costs(costs: &Costs) -> Value {
    json!({ "cpu": costs.of(Measure::Cpu), "allocated": costs.of(Measure::Allocated), "wall": costs.waiting_ns })
}

fn query(query: &Query, is_drawn: bool) -> Value {
    let plan =
        |plan: &Plan| json!({ "ids": plan.ids, "lines": Vec::from_iter(plan.operators.iter().map(line)) });
    let rest = query
        .rest
        .iter()
        .map(|(label, spent)| line(&Operator { label: label.clone(), costs: *spent, ..Operator::default() }));
    json!({
        "name": query.name,
        "text": query.text,
        "runs": query.executions(),
        "elapsedMs": query.elapsed_ms,
        "costs": costs(&query.costs),
        "plans": Vec::from_iter(query.plans.iter().filter(|_| is_drawn).map(plan)),
        "rest": Vec::from_iter(rest.filter(|_| is_drawn)),
    })
}

fn line(operator: &Operator) -> Value {
    json!({
        "label": operator.label,
        "depth": operator.depth,
        "detail": operator.detail,
        "isGroup": operator.is_group,
        "isFused": operator.fused_in.is_some(),
        "stages": operator.stages,
        "rows": operator.rows,
        "peak": operator.peak_bytes,
        "costs": costs(&operator.costs),
    })
}
