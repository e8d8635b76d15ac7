//! The page of a profile or a job.

use std::io::{self, Write};

use hprofrs_analysis::{Aggregate, Samples, Totals};
use hprofrs_model::{Clock, Fact, Liveness, NameId, Set, Site, SiteCounts, Sites, ThreadId, TraceId};
use serde_json::json;

use crate::axis::Axis;
use crate::payload::{Cell, Measure, Payload, Row, Unit};
use crate::tasks;
use crate::tree::Leaf;

/// Writes the page. `source` says what was read, such as a file's name. For the strip of time, the profile must
/// have been added up with its timeline.
pub fn write_profile(profile: &Aggregate, source: &str, out: &mut dyn Write) -> io::Result<()> {
    let tables = Tables::new(profile);
    let mut payload = Payload::default();
    for clock in [Clock::Cpu, Clock::Wall] {
        if let Some(samples) = profile.whole.samples(clock) {
            payload.add(sample_measure(clock, samples), tables.sample_rows(clock, samples));
        }
    }
    if let Some(sites) = &profile.whole.sites {
        let [allocated, live] = site_measures(sites);
        payload.add(allocated, tables.site_rows(|row| (row.bytes, row.objects)));
        payload.add(live, tables.site_rows(|row| (row.live_bytes, row.live_objects)));
    }
    let locks = time_measure("locks", "Locks", "wait", "Time spent waiting to enter a contended lock.");
    payload.add(locks, tables.lock_rows());
    let calls =
        time_measure("calls", "Calls", "call", "Time in instrumented methods, with every call counted.");
    payload.add(calls, tables.call_rows());

    let programs: Set<Option<&str>> = profile.tasks.iter().map(|task| task.run.fact(Fact::Main)).collect();
    let program = programs.first().copied().flatten().filter(|_| programs.len() == 1);
    let header = json!({
        "title": program.unwrap_or(source),
        "source": source,
        "warnings": Vec::from_iter(tasks::deadlocks(profile).chain(profile.warnings.iter().cloned())),
        "losses": profile.losses(),
        "durationMs": tables.axis.duration_ms,
        "threads": tables.threads.iter().collect::<Vec<_>>(),
        "groupedBy": profile.grouped_by.map(|by| by.name()),
        "groups": profile.groups.iter().map(|group| &group.name).collect::<Vec<_>>(),
        "tasks": tasks::describe(profile, &tables.axis),
        "comparison": null,
    });
    payload.write_page(header, &profile.symbols, out)
}

fn sample_measure(clock: Clock, samples: &Samples) -> Measure {
    let (id, title, meaning) = match clock {
        Clock::Cpu => ("cpu", "CPU", "CPU time"),
        Clock::Wall => ("wall", "Wall", "Elapsed time of each thread, running or waiting"),
    };
    let (unit, remark) = match samples.interval_ns {
        None => {
            (Unit::Samples, "The file does not record its interval: give --interval to see times.".to_owned())
        }
        Some(_) if samples.taken != samples.total() => {
            (Unit::Ns, format!("{meaning}, sampled at several intervals."))
        }
        Some(nanos) => (Unit::Ns, format!("{meaning}, sampled every {} ms.", nanos as f64 / 1e6)),
    };
    Measure { id, title, unit, scale: samples.interval_ns.unwrap_or(1) as f64, noun: "sample", remark }
}

fn site_measures(sites: &Sites) -> [Measure; 2] {
    let accuracy = if sites.head.estimated { ", estimated from samples" } else { "" };
    let live = match sites.head.liveness {
        Liveness::Uncollected => "Objects not yet collected, garbage included",
        Liveness::LastGc => "Objects that survived the last collection",
        Liveness::Reachable => "Objects that were reachable at the end",
    };
    [("allocated", "Allocated", "All objects allocated"), ("live", "Live", live)].map(
        |(id, title, meaning)| Measure {
            id,
            title,
            unit: Unit::Bytes,
            scale: 1.0,
            noun: "object",
            remark: format!("{meaning}{accuracy}."),
        },
    )
}

fn time_measure(id: &'static str, title: &'static str, noun: &'static str, remark: &str) -> Measure {
    Measure { id, title, unit: Unit::Ns, scale: 1.0, noun, remark: remark.to_owned() }
}

/// Turns the tables of a profile into rows.
struct Tables<'a> {
    profile: &'a Aggregate,
    axis: Axis,
    /// Threads of one name are one.
    threads: Set<&'a str>,
    thread_numbers: Vec<usize>,
}

impl<'a> Tables<'a> {
    fn new(profile: &'a Aggregate) -> Self {
        let symbols = &profile.symbols;
        let mut threads = Set::default();
        let thread_numbers = (0..symbols.thread_count())
            .map(|index| threads.insert_full(symbols.thread_name(ThreadId::from_index(index))).0)
            .collect();
        Self {
            profile,
            axis: Axis::new(profile.tasks.iter().filter_map(|task| task.span)),
            threads,
            thread_numbers,
        }
    }

    /// The groups, or the whole if it is not divided.
    fn parts(&self) -> impl Iterator<Item = (Cell, &'a Totals)> {
        let Aggregate { groups, whole, .. } = self.profile;
        let cell = |group| Cell { group, ..Default::default() };
        let parts = groups.iter().enumerate().map(move |(index, group)| (cell(Some(index)), &group.totals));
        parts.chain(groups.is_empty().then_some((cell(None), whole)))
    }

    fn row(&self, cell: Cell, trace: TraceId, class: Option<NameId>, (value, count): (u64, u64)) -> Row {
        let trace = self.profile.symbols.trace(trace);
        let thread = trace.thread.map(|thread| self.thread_numbers[thread.index()]);
        Row { cell: Cell { thread, ..cell }, leaf: Leaf::Stack(trace.stack, class), value, count }
    }

    fn site_row(&self, cell: Cell, site: &Site, figures: (u64, u64)) -> Row {
        self.row(cell, site.trace, Some(site.class), figures)
    }

    fn sample_rows(&self, clock: Clock, whole: &Samples) -> impl Iterator<Item = Row> {
        // With several intervals a count is no longer a sample.
        let samples_per_count = u64::from(whole.taken == whole.total());
        let parts = self.parts().filter_map(move |(cell, totals)| Some((cell, totals.samples(clock)?)));
        parts.flat_map(move |(cell, samples)| {
            let slices =
                samples.slices.iter().map(|slice| (Some(self.axis.place(slice.span)), &slice.counts));
            let tables = slices.chain(samples.slices.is_empty().then_some((None, &samples.counts)));
            let rows = tables.flat_map(move |(span, counts)| {
                counts.iter().map(move |(&trace, &count)| {
                    self.row(Cell { span, ..cell }, trace, None, (count, count * samples_per_count))
                })
            });
            let value = samples.unlisted;
            rows.chain([Row { cell, leaf: Leaf::Unlisted, value, count: value * samples_per_count }])
        })
    }

    fn site_rows(&self, figures: fn(&SiteCounts) -> (u64, u64)) -> impl Iterator<Item = Row> {
        let parts = self.parts().filter_map(|(cell, totals)| Some((cell, totals.sites.as_ref()?)));
        parts.flat_map(move |(cell, sites)| {
            let (value, count) = figures(&sites.head.unlisted);
            let rows = sites.rows.iter().map(move |(site, row)| self.site_row(cell, site, figures(row)));
            rows.chain([Row { cell, leaf: Leaf::Unlisted, value, count }])
        })
    }

    fn lock_rows(&self) -> impl Iterator<Item = Row> {
        self.parts().flat_map(move |(cell, totals)| {
            totals
                .locks
                .iter()
                .map(move |(site, time)| self.site_row(cell, site, (time.blocked_ns, time.count)))
        })
    }

    fn call_rows(&self) -> impl Iterator<Item = Row> {
        self.parts().flat_map(move |(cell, totals)| {
            totals
                .calls
                .iter()
                .map(move |(&trace, time)| self.row(cell, trace, None, (time.self_ns, time.calls)))
        })
    }
}
