//! A Spark task that held its stage up.

use hprofrs_model::{Fact, Measure, names};

use super::Kind;
use super::symptom::Symptom;
use super::trail::Trail;
use crate::spark::Skew;
use crate::{Aggregate, units};

const MOST_STAGES: usize = 3;

/// Each with the place of the task's executor, if its profile is there.
pub(super) fn check(aggregate: &Aggregate) -> Vec<(Symptom, Option<usize>)> {
    let skews = aggregate.spark.as_ref().map_or(&[][..], |spark| &spark.skews);
    let shown = skews.iter().take(MOST_STAGES).enumerate().map(|(rank, skew)| {
        let more = (skews.len() - rank - 1) as u64;
        let lead = match more > 0 && rank + 1 == MOST_STAGES {
            true => format!("Skew, also in {}, and", units::counted(more, "lesser stage")),
            false => "Skew".to_owned(),
        };
        let (trail, operator) = doings(skew, aggregate);
        let statement = format!("{lead} in {}{operator}", statement(skew));
        let executor = aggregate.tasks.iter().position(|task| {
            [Fact::Application, Fact::Executor].map(|fact| task.run.fact(fact))
                == [Some(&*skew.application), Some(&*skew.task.executor)]
        });
        (Symptom { trail, ..Symptom::new(Kind::Skew, skew.delay_ms(), statement) }, executor)
    });
    shown.collect()
}

fn statement(Skew { stage, task, query, has_more_input, .. }: &Skew) -> String {
    let (own, usual) = (task.effort, stage.median);
    let time = |ms| units::millis(ms as f64);
    let mut text = format!(
        "stage {}{}: task {} (partition {}, executor {}) {} {}, against a median of {} in {}",
        stage.id,
        query.as_ref().map(|name| format!(" of \"{name}\"")).unwrap_or_default(),
        task.id,
        task.partition,
        task.executor,
        if task.is_running { "was still running after" } else { "took" },
        time(own.ms),
        time(usual.ms),
        units::counted(stage.tasks, "task"),
    );
    if !task.is_running && own.records > 0 {
        text += &format!(
            "; it read {}{} ({}), against {} ({})",
            if *has_more_input { "" } else { "only " },
            units::counted(own.records, "record"),
            units::bytes(own.bytes),
            units::count(usual.records),
            units::bytes(usual.bytes),
        )
        .replace(" (0 B)", "");
    }
    if own.spilled_bytes > 0 {
        text += &format!("; it spilled {} to disk", units::bytes(own.spilled_bytes));
    }
    if own.gc_ms > own.ms / 4 {
        text += &format!("; garbage collection took {} of it", time(own.gc_ms));
    }
    text
}

/// Its stacks, and a clause on its dearest operator. Wall time serves for a task that mostly waited.
fn doings(skew: &Skew, aggregate: &Aggregate) -> (Option<Trail>, String) {
    let symbols = &aggregate.symbols;
    let has_waited = skew.stacks.get(&Measure::Wall).is_some_and(|wall| {
        let waits = wall.iter().filter(|(site, _)| {
            symbols
                .frames_of(site.trace)
                .first()
                .is_some_and(|&it| symbols.class_at(it) == names::WAITING_CLASS)
        });
        waits.map(|row| row.1.weight).fold(0, u64::saturating_add) > wall.total().weight / 2
    });
    let (measure, link) = match has_waited || !skew.stacks.contains_key(&Measure::Cpu) {
        true => (Measure::Wall, "of its time was in"),
        false => (Measure::Cpu, "of its CPU time was in"),
    };
    let total: f64 = skew.operators.values().map(|costs| costs.of(measure) as f64).sum();
    let operator = skew.operators.iter().max_by_key(|it| it.1.of(measure)).filter(|_| total > 0.0);
    let verb = if has_waited { "mostly waited, and spent" } else { "spent" };
    let clause = operator.map(|(label, costs)| {
        format!("; it {verb} {} in {label}", units::share(costs.of(measure) as f64 / total))
    });
    (skew.stacks.get(&measure).map(|rows| Trail::new(measure, link, rows.iter())), clause.unwrap_or_default())
}
