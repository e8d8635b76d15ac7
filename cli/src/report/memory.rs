//! Resident memory by cause, and the limit that it counts against.

use std::io::{self, Write};

use console::style;
use hprofrs_analysis::Task;
use hprofrs_model::{Fact, Moment, Part};
use serde_json::{Value, json};

use super::Report;
use crate::terminal::{Table, escape, units};

impl Report<'_> {
    pub(super) fn write_memory(&self, out: &mut dyn Write) -> io::Result<()> {
        let Some(task) = self.aggregate.fullest_task() else { return Ok(()) };
        let moments = task.run.moments();
        let (Some(first), Some(last)) = (moments.clone().next(), moments.clone().next_back()) else {
            return Ok(());
        };
        let peak = moments.max_by_key(|moment| moment.used_bytes());
        let peak = peak.filter(|peak| peak.used_bytes() / 21 > last.used_bytes() / 20);
        let earlier = [Some(first).filter(|&first| first != last && Some(first) != peak), peak];

        let since_start =
            |moment: &Moment| units::millis(moment.time_ms.saturating_sub(task.run.start_ms()) as f64);
        let [began, peaked] = earlier.map(|moment| moment.map(since_start).unwrap_or_default());
        let mut table =
            Table::new(&[">share", ">last", &format!(">at {began}"), &format!(">peak, at {peaked}"), "part"]);
        let mut row = |name: &str, is_part: bool, bytes: &dyn Fn(&Moment) -> Option<u64>| {
            let cells = [Some(last), earlier[0], earlier[1]].map(|moment| moment.and_then(bytes));
            if cells.iter().any(|&bytes| bytes > Some(0)) {
                let share =
                    cells[0].filter(|_| is_part).map(|bytes| units::percent(bytes, last.resident_bytes()));
                let cells = [share].into_iter().chain(cells.map(|bytes| bytes.map(units::bytes)));
                table.row(cells.map(Option::unwrap_or_default).chain([name.to_owned()]));
            }
        };
        let mut parts = Part::ALL;
        parts.sort_by_key(|&part| (part == Part::Other, std::cmp::Reverse(last.parts[part])));
        parts.into_iter().for_each(|part| row(part.title(), true, &|moment| Some(moment.parts[part])));
        row("resident in all", false, &|moment| Some(moment.resident_bytes()));
        row("child processes", false, &|moment| moment.children_bytes);
        row("the rest of the cgroup", false, &|moment| moment.rest_bytes);
        if let Some(limit) = task.run.limits().memory {
            let name = format!(
                "counted against {}, the limit of {}",
                units::bytes(limit.bytes),
                limit.enforcer.title()
            );
            row(&name, false, &|moment| Some(moment.used_bytes()));
        }
        let title = match self.aggregate.tasks.len() {
            1 => "Memory by cause".to_owned(),
            _ => format!("Memory by cause in {}, the fullest JVM", task.name),
        };
        table.write(&title, out)?;
        remarks(task, last).map_or(Ok(()), |text| writeln!(out, "  {}", style(escape(&text)).dim()))
    }
}

fn remarks(task: &Task, last: &Moment) -> Option<String> {
    let limits = task.run.limits();
    let of_heap = limits.heap_bytes.map(|bytes| format!(" of {}", units::bytes(bytes))).unwrap_or_default();
    let throttled =
        task.throttled_us().map(|micros| format!(", throttled for {}", units::millis(micros as f64 / 1e3)));
    let remarks = [
        last.heap_after_gc_bytes.map(|bytes| format!("heap after GC {}{of_heap}", units::bytes(bytes))),
        last.threads.map(|count| units::counted(count.into(), "thread")),
        last.classes.map(|count| format!("{} classes", units::count(count.into()))),
        limits
            .cpu_millicores
            .map(|quota| format!("CPU quota {}{}", quota as f64 / 1e3, throttled.unwrap_or_default())),
    ];
    Some(Vec::from_iter(remarks.into_iter().flatten()).join("; ")).filter(|text| !text.is_empty())
}

/// The last moment of a run, with its limits.
pub(super) fn memory_json(task: &Task) -> Option<Value> {
    let (mut memory, limits) = (moment_json(task.run.moments().next_back()?), task.run.limits());
    for (key, value) in [
        ("limit_bytes", json!(limits.memory.map(|limit| limit.bytes))),
        ("limited_by", json!(limits.memory.map(|limit| limit.enforcer.key()))),
        ("max_heap_bytes", json!(limits.heap_bytes)),
        ("max_direct_bytes", json!(limits.direct_buffer_bytes)),
        ("allocator", json!(task.run.fact(Fact::Allocator))),
        ("cpu_quota", json!(limits.cpu_millicores.map(|quota| quota as f64 / 1e3))),
        ("throttled_ms", json!(task.throttled_us().map(|micros| micros as f64 / 1e3))),
    ] {
        memory[key] = value;
    }
    Some(memory)
}

pub(super) fn moment_json(moment: &Moment) -> Value {
    json!({
        "time_ms": moment.time_ms,
        "resident_bytes": moment.resident_bytes(),
        "parts": moment.parts.iter().map(|(part, bytes)| (part.key(), bytes)).collect::<Value>(),
        "children_bytes": moment.children_bytes,
        "rest_bytes": moment.rest_bytes,
        "used_bytes": moment.used_bytes(),
        "heap_after_gc_bytes": moment.heap_after_gc_bytes,
        "threads": moment.threads,
        "classes": moment.classes,
    })
}
