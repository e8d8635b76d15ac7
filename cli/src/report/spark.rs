//! Spark's queries with their plans, and the time outside tasks.

use std::io::{self, Write};

use console::Style;
use hprofrs_analysis::spark::{Costs, Operator, Plan, Query, Spark, Stage};
use hprofrs_model::Measure;
use hprofrs_model::spark::{Effort, OPERATOR_LABEL, QUERY_LABEL};
use serde_json::{Value, json};

use super::Report;
use super::text::titled;
use crate::terminal::{Table, escape, units};

/// A short report draws only the dearest.
const BRIEF_PLANS: usize = 3;
/// Of a longer plan, it has only the operators that took anything.
const BRIEF_OPERATORS: usize = 40;
const DEEPEST_INDENT: usize = 30;
/// An operator with this much of its query's CPU time is marked.
const NOTABLE_SHARE: f64 = 0.2;
const COST_COLUMNS: [&str; 4] = [">CPU", ">share", ">allocated", ">waiting"];

/// Empty where nothing was counted.
fn cost_cells(costs: &Costs, whole: &Costs) -> impl Iterator<Item = String> {
    let cpu = Some(costs.of(Measure::Cpu)).filter(|&nanos| nanos > 0);
    let cells = [
        cpu.map(units::nanos),
        cpu.map(|nanos| units::percent(nanos, whole.of(Measure::Cpu))),
        Some(costs.of(Measure::Allocated)).filter(|&bytes| bytes > 0).map(units::bytes),
        Some(costs.waiting_ns).filter(|&nanos| nanos > 0).map(units::nanos),
    ];
    cells.into_iter().map(Option::unwrap_or_default)
}

fn some_of(ids: &[u64]) -> String {
    let listed = Vec::from_iter(ids.iter().take(3).map(u64::to_string)).join(", ");
    if ids.len() > 3 { format!("{listed}, ...") } else { listed }
}

impl Report<'_> {
    pub(super) fn write_spark(&self, out: &mut dyn Write) -> io::Result<()> {
        let Some(spark) = &self.aggregate.spark else { return Ok(()) };
        self.write_queries(spark, out)?;
        let (outside, inside) = (spark.outside_ns(), spark.in_tasks.of(Measure::Cpu));
        if outside == 0 {
            return Ok(());
        }
        let whole = outside.saturating_add(inside);
        let mut table = Table::new(&[">CPU", ">share", "cause"]);
        for &(cause, nanos) in spark.outside_tasks.iter().take(self.top) {
            table.row([units::nanos(nanos), units::percent(nanos, whole), cause.to_owned()]);
        }
        let title = format!("Outside tasks: {} of the CPU time", units::percent(outside, whole));
        table.write(&titled(&title, self.top, spark.outside_tasks.len()), out)
    }

    fn write_queries(&self, spark: &Spark, out: &mut dyn Write) -> io::Result<()> {
        let Some(dearest) = spark.queries.first() else { return Ok(()) };
        let mut table = Table::new(&[&COST_COLUMNS[..], &[">elapsed", ">runs", "query"]].concat());
        for query in spark.queries.iter().take(self.top) {
            let elapsed = (query.elapsed_ms > 0).then(|| units::millis(query.elapsed_ms as f64));
            let runs = (query.executions() > 1).then(|| units::count(query.executions() as u64));
            let rest = [elapsed.unwrap_or_default(), runs.unwrap_or_default(), query.name.clone()];
            table.row(cost_cells(&query.costs, &spark.in_tasks).chain(rest));
        }
        table.write(&titled("Queries, with their share of all tasks", self.top, spark.queries.len()), out)?;
        let drawn = if self.has_all_tables { self.top } else { self.top.min(BRIEF_PLANS) };
        spark.queries.iter().take(drawn).try_for_each(|query| self.write_plans(query, drawn, out))?;
        let lines = dearest.plans.iter().flat_map(|plan| plan.operators.iter().map(move |it| (plan, it)));
        let Some((plan, operator)) = lines.max_by_key(|line| line.1.costs.of(Measure::Cpu)) else {
            return Ok(());
        };
        let hint = format!(
            "`hprofrs view` leads from an operator to its flame graph. To report on one, add such selectors as \
             --label {QUERY_LABEL}:{} --label '{OPERATOR_LABEL}:{}'",
            plan.ids[0], operator.label
        );
        writeln!(out, "\n{}", console::style(escape(&hint)).dim())
    }

    fn write_plans(&self, query: &Query, most_plans: usize, out: &mut dyn Write) -> io::Result<()> {
        let mut table =
            Table::new(&[&COST_COLUMNS[..], &[">rows", ">peak memory", "stage", "operator"]].concat());
        let note = |table: &mut Table, text: String| {
            table.styled_row(Style::new().dim(), std::iter::repeat_n(String::new(), 7).chain([text]));
        };
        let style = |costs: &Costs| match costs.of(Measure::Cpu) as f64
            > NOTABLE_SHARE * query.costs.of(Measure::Cpu) as f64
        {
            true => Style::new().yellow(),
            false => Style::new(),
        };
        for Plan { ids, operators } in query.plans.iter().take(most_plans) {
            if query.plans.len() > 1 {
                note(&mut table, format!("Query {}:", some_of(ids)));
            }
            let is_whole = self.has_all_tables || operators.len() <= BRIEF_OPERATORS;
            for (at, operator) in operators.iter().enumerate().filter(|it| is_whole || !it.1.costs.is_zero())
            {
                if at > 0 && operator.depth == 0 {
                    note(&mut table, "Ran, and was then dropped from the plan:".into());
                }
                let rest = [
                    operator.rows.map(units::count).unwrap_or_default(),
                    operator.peak_bytes.map(units::bytes).unwrap_or_default(),
                    some_of(&operator.stages),
                    drawn(operator),
                ];
                table.styled_row(
                    style(&operator.costs),
                    cost_cells(&operator.costs, &query.costs).chain(rest),
                );
            }
            if !is_whole {
                note(&mut table, "Operators that took nothing are left out; --all draws them.".into());
            }
        }
        if query.plans.len() > most_plans {
            note(
                &mut table,
                format!(
                    "And {}, which --top shows.",
                    units::counted((query.plans.len() - most_plans) as u64, "cheaper plan")
                ),
            );
        }
        for (label, costs) in query.rest.iter().take(self.top) {
            let rest = [String::new(), String::new(), String::new(), label.clone()];
            table.styled_row(style(costs), cost_cells(costs, &query.costs).chain(rest));
        }
        table.write(&format!("Plan of {}", query.name), out)
    }

    pub(super) fn spark_json(&self) -> Option<Value> {
        let spark = self.aggregate.spark.as_ref()?;
        let outside = spark
            .outside_tasks
            .iter()
            .map(|&(cause, nanos)| json!({"cause": cause, "cpu_ms": nanos as f64 / 1e6}));
        Some(json!({
            "queries": Vec::from_iter(spark.queries.iter().take(self.top).map(|query| self.query_json(query))),
            "stages": Vec::from_iter(spark.stages.iter().take(self.top).map(|stage| self.stage_json(stage))),
            "in_tasks": self.with_costs(json!({}), &spark.in_tasks),
            "outside_tasks": Vec::from_iter(outside),
        }))
    }

    fn query_json(&self, query: &Query) -> Value {
        let operator = |operator: &Operator| {
            let Operator { label, number, depth, name, detail, fused_in, stages, rows, peak_bytes, .. } =
                operator;
            let facts = json!({
                "label": label, "number": number, "depth": depth, "name": name, "detail": detail, "fused_in": fused_in,
                "stages": stages, "rows": rows, "peak_bytes": peak_bytes,
            });
            self.with_costs(facts, &operator.costs)
        };
        let plan = |plan: &Plan| json!({"ids": plan.ids, "operators": Vec::from_iter(plan.operators.iter().map(operator))});
        let rest = query.rest.iter().map(|(label, costs)| self.with_costs(json!({"label": label}), costs));
        let facts = json!({
            "name": query.name,
            "application": query.application,
            "text": query.text,
            "elapsed_ms": query.elapsed_ms,
            "plans": Vec::from_iter(query.plans.iter().map(plan)),
            "rest": Vec::from_iter(rest),
        });
        self.with_costs(facts, &query.costs)
    }

    fn stage_json(&self, Stage { application, id, query, note, costs }: &Stage) -> Value {
        let effort = |Effort { ms, cpu_ms, gc_ms, records, bytes, spilled_bytes }| json!({"ms": ms, "cpu_ms": cpu_ms, "gc_ms": gc_ms, "records": records, "bytes": bytes, "spilled_bytes": spilled_bytes});
        let note = note.as_deref();
        let slowest = note.and_then(|note| note.outliers.iter().max_by_key(|task| task.effort.ms));
        let facts = json!({
            "application": application,
            "id": id,
            "job": note.and_then(|note| note.job),
            "query": query,
            "tasks": note.map(|note| note.tasks),
            "median_task": note.map(|note| effort(note.median)),
            "slowest_task": slowest.map(|task| effort(task.effort)),
        });
        self.with_costs(facts, costs)
    }

    /// A figure is null if its measure was not recorded.
    fn with_costs(&self, mut object: Value, costs: &Costs) -> Value {
        let has = |measure| self.aggregate.whole.get(measure).is_some();
        object["cpu_ms"] = json!(has(Measure::Cpu).then(|| costs.of(Measure::Cpu) as f64 / 1e6));
        object["allocated_bytes"] = json!(has(Measure::Allocated).then(|| costs.of(Measure::Allocated)));
        object["waiting_ms"] = json!(has(Measure::Wall).then(|| costs.waiting_ns as f64 / 1e6));
        object
    }
}

/// A fused operator has a star, as in Spark's own plans.
fn drawn(operator: &Operator) -> String {
    let indent = " ".repeat(operator.depth.min(DEEPEST_INDENT));
    match operator.fused_in {
        _ if operator.is_group => format!("{indent}{} (fused)", operator.label),
        Some(_) => format!("{indent}* {} {}", operator.label, operator.detail),
        None => format!("{indent}{} {}", operator.label, operator.detail),
    }
}
