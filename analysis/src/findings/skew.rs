//! A Spark task that held its stage up.

use hprofrs_model::{Fact, Measure, Site, Values};

use super::Finding;
use crate::spark::Skew;
use crate::symptoms::{Culprit, Kind, Trail};
use crate::{Aggregate, OwnCode, units};

const MOST_STAGES: usize = 3;

pub(super) fn findings(aggregate: &Aggregate, own: &OwnCode) -> Vec<Finding> {
    let skews = aggregate.spark.as_ref().map_or(&[][..], |spark| &spark.skews);
    let mut findings =
        Vec::from_iter(skews.iter().take(MOST_STAGES).map(|skew| finding(skew, aggregate, own)));
    if let Some(last) = findings.last_mut().filter(|_| skews.len() > MOST_STAGES) {
        let more = units::counted((skews.len() - MOST_STAGES) as u64, "more stage");
        last.text += &format!(" There is less skew in {more}.");
    }
    findings
}

fn finding(skew: &Skew, Aggregate { symbols, tasks, .. }: &Aggregate, own: &OwnCode) -> Finding {
    let parts = |measure| skew.stacks.iter().filter(move |((of, _), _)| *of == measure);
    let rows = |measure| parts(measure).flat_map(|part| part.1.iter());
    let sum =
        |rows: &mut dyn Iterator<Item = (Site, Values)>| rows.map(|row| row.1.weight as f64).sum::<f64>();
    let waits = |(site, _): &(Site, Values)| symbols.is_waiting(site.trace);
    let has_waited = sum(&mut rows(Measure::Wall).filter(waits)) > sum(&mut rows(Measure::Wall)) / 2.0;
    let (measure, link) = match has_waited || rows(Measure::Cpu).next().is_none() {
        true => (Measure::Wall, "of its time was in"),
        false => (Measure::Cpu, "of its CPU time was in"),
    };

    let mut text =
        format!("Skew in {}{}", statement(skew), if has_waited { "; it mostly waited" } else { "" });
    let dearest = parts(measure).max_by_key(|part| part.1.total().weight);
    if let Some(((_, operator), within)) = dearest.filter(|((_, operator), _)| !operator.is_empty()) {
        let share = sum(&mut within.iter()) / sum(&mut rows(measure));
        text += &format!("; it spent {} in {operator}", units::share(share));
    }
    let blame = Trail::new(measure, link, rows(measure)).blame(own, symbols);
    text += &blame.as_ref().map_or(".".to_owned(), |blame| format!("; {}.", blame.clause));
    // Where no line stands out, it is the heaviest stack of that operator.
    let culprit = blame.map(|blame| blame.culprit).or_else(|| {
        let trace = dearest?.1.iter().max_by_key(|row| row.1.weight)?.0.trace;
        Some(Culprit { measure, trace, line: *symbols.frames_of(trace).first()? })
    });
    let executor = tasks.iter().position(|task| {
        [Fact::Application, Fact::Executor].map(|fact| task.run.fact(fact))
            == [Some(&*skew.application), Some(&*skew.task.executor)]
    });
    Finding { kind: Kind::Skew, text, culprit, tasks: Vec::from_iter(executor), is_fatal: false }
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
