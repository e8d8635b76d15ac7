//! Tables of CPU and wall samples.

use std::cmp::Reverse;
use std::io::{self, Write};

use hprofrs_analysis::diff::is_jdk_class;
use hprofrs_analysis::{MethodRow, Samples};
use hprofrs_model::{Map, TraceId, names};
use serde_json::{Value, json};

use super::Report;
use super::text::titled;
use crate::terminal::{Table, units};

type Sums<K> = Vec<(K, u64)>;

impl Report<'_> {
    /// How a wall stack waits, and in which method. That is the innermost one outside the JDK, if there is one.
    fn activity(&self, trace: TraceId) -> (&str, Option<&str>) {
        let mut stack =
            self.names.stack(trace, &self.aggregate.symbols).map(|method| self.names.name(method));
        let leaf = stack.next().unwrap_or_default();
        if leaf.starts_with(names::LOST_CLASS) {
            return ("unknown", None);
        }
        let Some(wait) = leaf.strip_prefix(names::WAITING_CLASS) else { return ("running", None) };
        let callers: Vec<&str> = stack.filter(|name| !name.starts_with('<')).collect();
        let own = callers.iter().find(|name| !is_jdk_class(name));
        (wait.trim_start_matches('.'), own.or(callers.first()).copied())
    }

    /// Wall samples by state, and those of waits by state and method. The largest come first.
    fn activities(&self, wall: &Samples) -> (Sums<&str>, Sums<[&str; 2]>) {
        let (mut states, mut waits) = (Map::<_, u64>::default(), Map::<_, u64>::default());
        for (&trace, &count) in &wall.counts {
            let (state, method) = self.activity(trace);
            let of_wait = method.map(|name| waits.entry([state, name]).or_default());
            for sum in of_wait.into_iter().chain([states.entry(state).or_default()]) {
                *sum = sum.saturating_add(count);
            }
        }
        (largest_first(states), largest_first(waits))
    }

    /// Adds the keys that only the `wall` section has.
    pub(super) fn with_activities(&self, mut section: Value, wall: &Samples) -> Value {
        let (states, waits) = self.activities(wall);
        section["states"] =
            states.into_iter().map(|(name, count)| json!({"name": name, "samples": count})).collect();
        section["waits"] = (waits.into_iter().take(self.top))
            .map(|([state, name], count)| json!({"state": state, "name": name, "samples": count}))
            .collect();
        section
    }

    fn write_activities(&self, wall: &Samples, out: &mut dyn Write) -> io::Result<()> {
        let (states, waits) = self.activities(wall);
        let mut table = Table::new(&[">share", ">samples", ">time", "state"]);
        for (state, count) in states {
            let label = match state {
                "sleep" => "waiting: asleep",
                "wait" => "waiting: in Object.wait",
                "park" => "waiting: parked",
                "monitor" => "waiting: to enter synchronized code",
                "native" => "waiting: in native code, as for I/O",
                other => other,
            };
            table.row(figures(count, wall).into_iter().chain([label.to_owned()]));
        }
        table.write("Wall: running and waiting, over all threads", out)?;
        let mut table = Table::new(&[">share", ">samples", ">time", "wait", "method"]);
        for (place, count) in waits.iter().take(self.top) {
            table.row(figures(*count, wall).into_iter().chain(place.map(str::to_owned)));
        }
        match waits.len() {
            0 => Ok(()),
            rows => table.write(&titled("Wall: where threads wait", self.top, rows), out),
        }
    }

    pub(super) fn write_samples(&self, out: &mut dyn Write) -> io::Result<()> {
        let (whole, symbols) = (&self.aggregate.whole, &self.aggregate.symbols);
        for (clock, samples) in [("CPU", &whole.cpu), ("Wall", &whole.wall)] {
            let Some(samples) = samples.as_ref().filter(|samples| !samples.counts.is_empty()) else {
                continue;
            };
            if clock == "Wall" {
                self.write_activities(samples, out)?;
            }
            let mut methods = self.names.methods(&samples.counts, symbols);
            write_by_self(&methods, samples, &format!("{clock}: methods by self time"), self.top, out)?;

            methods.sort_by_key(|row| Reverse(row.total));
            let mut table = Table::new(&[">total", ">samples", ">time", ">self", "method"]);
            for row in methods.iter().take(self.top) {
                let rest = [units::percent(row.own, samples.total()), row.name.to_owned()];
                table.row(figures(row.total, samples).into_iter().chain(rest));
            }
            table.write(&titled(&format!("{clock}: methods by total time"), self.top, methods.len()), out)?;

            let lines = self.names.lines(&samples.counts, symbols);
            let mut table = Table::new(&[">self", ">samples", ">time", "line"]);
            for row in lines.iter().take(self.top) {
                let place = format!("{}({}:{})", row.name, row.source_file.unwrap_or_default(), row.line);
                table.row(figures(row.own, samples).into_iter().chain([place]));
            }
            if !lines.is_empty() {
                table.write(&titled(&format!("{clock}: hottest lines"), self.top, lines.len()), out)?;
            }
        }
        Ok(())
    }
}

/// `methods` are in order of self time.
pub(super) fn write_by_self(
    methods: &[MethodRow],
    samples: &Samples,
    title: &str,
    top: usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    let running = &methods[..methods.partition_point(|row| row.own > 0)];
    let mut table = Table::new(&[">self", ">samples", ">time", ">total", "method"]);
    for row in running.iter().take(top) {
        let rest = [units::percent(row.total, samples.total()), row.name.to_owned()];
        table.row(figures(row.own, samples).into_iter().chain(rest));
    }
    table.write(&titled(title, top, running.len()), out)
}

fn largest_first<K: Ord + Copy>(sums: Map<K, u64>) -> Sums<K> {
    let mut rows: Vec<_> = sums.into_iter().collect();
    rows.sort_unstable_by_key(|&(key, sum)| (Reverse(sum), key));
    rows
}

fn figures(count: u64, samples: &Samples) -> [String; 3] {
    let time = samples.interval_ns.map(|interval| units::nanos(count.saturating_mul(interval)));
    [units::percent(count, samples.total()), units::count(count), time.unwrap_or_default()]
}
