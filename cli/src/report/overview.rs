//! What was profiled, how much was recorded, and what was lost.

use std::collections::BTreeMap;
use std::io::{self, Write};

use hprofrs_analysis::{State, Sum, Task};
use hprofrs_model::{Fact, Set, Unit, names};

use super::Report;
use super::text::amount;
use crate::load::window;
use crate::terminal::{Table, escape, units};

/// More different values of a fact than this are only counted.
const MOST_VALUES_LISTED: usize = 3;
const LATE_START: &str =
    "in code compiled before the agent started, an inlined method may count as its caller";

impl Report<'_> {
    pub(super) fn write_overview(&self, out: &mut dyn Write) -> io::Result<()> {
        let (aggregate, tasks) = (self.aggregate, &self.aggregate.tasks);
        let fact = |fact| listed(tasks.iter().filter_map(|task| task.run.fact(fact).map(str::to_owned)));
        let labels =
            tasks.iter().flat_map(|task| &task.run.labels).map(|(key, value)| format!("{key}:{value}"));
        let of_threads =
            hprofrs_analysis::label_values(&aggregate.symbols).into_iter().map(|(key, values)| match values
                .len()
            {
                1 => format!("{key}:{}", values[0]),
                count => format!("{key} with {} values", units::count(count as u64)),
            });
        let time = aggregate.span().map(|span| {
            format!("{} from {}", units::millis(span.millis() as f64), units::utc(span.start_ms))
        });
        let lines = [
            ("Profile", Some(self.describe_runs())),
            ("Program", fact(Fact::Main)),
            ("Job", fact(Fact::Application)),
            ("JVM", fact(Fact::Jvm)),
            ("Recorder", fact(Fact::Recorder)),
            ("Precision", fact(Fact::DebugInfo).map(|_| LATE_START.to_owned())),
            ("Host", fact(Fact::Host)),
            ("Labels", listed(labels.chain(of_threads))),
            ("Elapsed", time.filter(|_| aggregate.period.is_none())),
            ("Period", aggregate.period.as_ref().map(window::describe)),
        ];
        let is_weighed = aggregate.period.is_some_and(|period| period.fit.weighed_ms > 0.0);
        let sums = aggregate
            .whole
            .iter()
            .map(|(measure, sum)| (measure.description().title, describe_sum(sum, is_weighed)));
        let titles = aggregate.whole.iter().map(|(measure, _)| measure.description().title);
        let width = titles.map(|title| title.len() + 2).fold(11, usize::max);
        for (name, value) in lines.into_iter().chain(sums).chain([("Process", describe_process(tasks))]) {
            if let Some(value) = value {
                writeln!(out, "{}{}", console::style(format!("{name:<width$}")).dim(), escape(&value))?;
            }
        }
        Ok(())
    }

    fn describe_runs(&self) -> String {
        let tasks = &self.aggregate.tasks;
        let mut unfinished = BTreeMap::new();
        for task in tasks.iter().filter(|task| task.state != State::Finished) {
            *unfinished.entry(task.state).or_insert(0) += 1;
        }
        let mut text = match &tasks[..] {
            [task] => task.name.clone(),
            _ => format!("{} JVMs added up", units::count(tasks.len() as u64)),
        };
        for (state, count) in unfinished {
            text += &match state {
                _ if tasks.len() == 1 => format!(" (unfinished: the JVM {})", state.meaning()),
                State::NeverRecorded => format!(", {count} of them {}", state.meaning()),
                _ => format!(", {count} of them {}", state.name()),
            };
        }
        if self.aggregate.duplicates > 0 {
            text += &format!("; {} left out", units::counted(self.aggregate.duplicates as u64, "duplicate"));
        }
        text
    }

    pub(super) fn write_losses(&self, out: &mut dyn Write) -> io::Result<()> {
        let (whole, symbols) = (&self.aggregate.whole, &self.aggregate.symbols);
        let mut rows = Vec::new();
        // A level's losses are among those of what it gained.
        for (measure, sum) in whole.iter().filter(|(measure, _)| !measure.description().is_level) {
            let methods = self.names.methods(sum.rows(), symbols);
            let lost = methods.iter().filter(|row| row.name.starts_with(names::LOST_CLASS));
            let causes = lost
                .map(|row| (row.total, row.name))
                .chain([(sum.rows().unlisted.weight, "rows below cutoff")]);
            let total = sum.total();
            rows.extend(causes.filter(|cause| cause.0 > 0).map(|(weight, cause)| {
                let size = amount(sum, weight);
                [
                    units::percent(weight, total),
                    size,
                    measure.description().quantity.to_owned(),
                    cause.to_owned(),
                ]
            }));
        }
        for (kind, count) in self.aggregate.losses().into_iter().filter(|loss| loss.1 > 0) {
            rows.push([String::new(), units::count(count), "dropped events".to_owned(), kind.to_owned()]);
        }
        if rows.is_empty() {
            return Ok(());
        }
        let mut table = Table::new(&[">share", ">amount", "of", "cause"]);
        rows.into_iter().for_each(|row| table.row(row));
        table.write("Lost, or without a stack", out)
    }
}

fn listed(values: impl Iterator<Item = String>) -> Option<String> {
    let values: Set<String> = values.collect();
    let first = values.iter().take(MOST_VALUES_LISTED).map(String::as_str).collect::<Vec<_>>().join(", ");
    match values.len() {
        0 => None,
        1..=MOST_VALUES_LISTED => Some(first),
        count => Some(format!("{first} and {} more", count - MOST_VALUES_LISTED)),
    }
}

/// `None` for measured times, whose tables tell all.
fn describe_sum(sum: &Sum, is_weighed: bool) -> Option<String> {
    let (head, total) = (sum.whole.head, sum.rows().total());
    let about = head.measure.description();
    let figures = format!("{} in {}", amount(sum, total.weight), units::counted(total.count, about.event));
    Some(match (about.unit, head.estimated, head.interval) {
        (Unit::Samples, ..) => describe_samples(sum),
        (Unit::Nanoseconds, ..) => return None,
        (_, estimated, _) if about.is_level => {
            let meaning =
                head.liveness.map(|liveness| format!(": {}", liveness.meaning())).unwrap_or_default();
            format!("{}{figures}{meaning}", if estimated { "about " } else { "" })
        }
        (_, false, _) => format!("{figures}, counted exactly"),
        (_, true, None | Some(0)) if is_weighed => format!("{figures}, estimated for this period"),
        (_, true, None | Some(0)) => format!("{figures}, estimated from samples"),
        (_, true, Some(bytes)) => {
            format!("{figures}, estimated from samples up to {} apart", units::bytes(bytes))
        }
    })
}

fn describe_samples(samples: &Sum) -> String {
    let taken = units::counted(samples.taken, "sample");
    let Some(interval) = samples.sample_ns() else {
        return format!("{taken} at an unrecorded interval (--interval turns them into time)");
    };
    let (time, interval) = (amount(samples, samples.total()), units::nanos(interval));
    if samples.taken == samples.total() {
        format!("{time} in {taken} of {interval}")
    } else {
        format!(
            "{time} in {taken} of different intervals, weighed by time and counted in units of {interval}"
        )
    }
}

/// Several tasks have a table for this.
fn describe_process(tasks: &[Task]) -> Option<String> {
    let [task] = tasks else { return None };
    let figures = [
        task.peak_resident_bytes.map(|bytes| format!("peak memory {}", units::bytes(bytes))),
        task.peak_heap_bytes.map(|bytes| format!("peak heap {}", units::bytes(bytes))),
        task.gc_share.map(|share| format!("paused by GC {:.1}% of the time", share * 100.0)),
    ];
    listed(figures.into_iter().flatten())
}
