//! The JVMs of a profile, with their facts and gauges.

use std::collections::BTreeMap;

use hprofrs_analysis::{Aggregate, Criterion, State, Straggler, Task};
use hprofrs_model::{Moment, Part, Run};
use serde_json::{Value, json};

use crate::axis::Axis;

/// In a large job each task gets fewer gauges, so that they do not outweigh the stacks.
const MOST_GAUGES: usize = 12_000;
const FEWEST_GAUGES_OF_A_TASK: usize = 4;
const MOST_OF_THE_FULLEST: usize = 240;

pub(crate) fn describe(profile: &Aggregate, axis: &Axis) -> Value {
    let gauges_each = (MOST_GAUGES / profile.tasks.len().max(1)).max(FEWEST_GAUGES_OF_A_TASK);
    let fullest = profile.fullest_task().map(|task| &task.name);
    let describe_task = |task: &Task| {
        let mut run = Run { gauges: task.run.gauges.clone(), ..Default::default() };
        // The page of memory opens with this one.
        run.coarsen(if fullest == Some(&task.name) {
            gauges_each.max(MOST_OF_THE_FULLEST)
        } else {
            gauges_each
        });
        json!({
            "name": task.name,
            "role": task.role.map(|role| role.name()),
            "group": task.group,
            "span": task.span.map(|span| axis.place(span)),
            "elapsedNs": task.elapsed_ms().map(nanos),
            "cpuNs": task.cpu_ns,
            "allocated": task.allocated_bytes,
            "peakResident": task.peak_resident_bytes,
            "peakHeap": task.peak_heap_bytes,
            "gcShare": task.gc_share,
            "unfinished": (task.state != State::Finished).then(|| task.state.name()),
            "straggler": task.straggler.as_ref().map(straggler),
            "facts": task.run.facts.iter().map(|(fact, value)| (fact.key(), value)).collect::<BTreeMap<_, _>>(),
            "labels": task.run.labels.iter().map(|(key, value)| format!("{key}:{value}")).collect::<Vec<_>>(),
            "gauges": gauges(&run, axis),
            "memory": memory(task, &run),
        })
    };
    profile.tasks.iter().map(describe_task).collect()
}

/// A sentence for each, to head the page's warnings.
pub(crate) fn deadlocks(profile: &Aggregate) -> impl Iterator<Item = String> {
    let deadlocks =
        profile.tasks.iter().flat_map(|task| task.run.deadlocks.iter().map(move |each| (task, each)));
    deadlocks.map(|(task, deadlock)| {
        let waits = deadlock.with_holders().map(|(thread, holder)| {
            let place = thread.stack.first().map(|frame| format!(" in {}", frame.method)).unwrap_or_default();
            format!("\"{}\" waits{place} for a {}, held by \"{holder}\"", thread.name, thread.lock_class)
        });
        format!("Deadlock in {}: {}", task.name, Vec::from_iter(waits).join("; "))
    })
}

fn nanos(millis: u64) -> f64 {
    millis as f64 * 1e6
}

fn straggler(straggler: &Straggler) -> Value {
    let methods = (straggler.methods.iter()).map(
        |method| json!({ "name": method.name, "ns": method.ms * 1e6, "peersNs": method.peers_ms * 1e6 }),
    );
    json!({
        "measure": if straggler.by == Criterion::Cpu { "CPU time" } else { "elapsed time" },
        "ns": nanos(straggler.ms),
        "peersNs": nanos(straggler.peers_median_ms),
        "methods": methods.collect::<Value>(),
    })
}

/// What the chart of memory stacks, from the bottom up.
pub(crate) fn memory_layers() -> Vec<&'static str> {
    Part::ALL.map(Part::title).into_iter().chain(["child processes", "the rest of the cgroup"]).collect()
}

/// `shown` has the moments to draw.
fn memory(task: &Task, shown: &Run) -> Option<Value> {
    let (start_ms, limit) = (task.span?.start_ms, task.run.limits().memory);
    let describe_moment = |moment: &Moment| {
        let beside = [moment.children_bytes, moment.rest_bytes].map(Option::unwrap_or_default);
        json!({
            "ms": moment.time_ms.saturating_sub(start_ms),
            "layers": Vec::from_iter(moment.parts.0.into_iter().chain(beside)),
            "resident": moment.resident_bytes(),
            "used": moment.used_bytes(),
        })
    };
    let last = shown.moments().next_back()?;
    Some(json!({
        "moments": shown.moments().map(describe_moment).collect::<Value>(),
        "limit": limit.map(|limit| limit.bytes),
        "limitedBy": limit.map(|limit| limit.enforcer.title()),
        "afterGc": last.heap_after_gc_bytes,
        "threads": last.threads,
        "classes": last.classes,
        "throttledMs": task.throttled_us().map(|micros| micros / 1000),
    }))
}

fn gauges(run: &Run, axis: &Axis) -> Value {
    let describe_gauge = |gauge: &hprofrs_model::Gauge| {
        json!({
            "span": axis.place(gauge.span),
            "resident": gauge.resident_bytes,
            "heap": gauge.heap_used_bytes,
            "gcUs": gauge.gc_pause_us,
            "cpuUs": gauge.cpu_us,
        })
    };
    run.gauges.iter().map(describe_gauge).collect()
}
