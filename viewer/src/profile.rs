//! The page of a profile or a job.

use std::io::{self, Write};

use hprofrs_analysis::{Aggregate, Finding, GroupBy, OwnCode, Sum, Totals};
use hprofrs_model::{self as model, Fact, Measure, Set, Site, Symbols, ThreadId, Values};
use serde_json::{Value, json};

use crate::axis::Axis;
use crate::frames::Leaf;
use crate::heap::HeapPage;
use crate::html::{self, Part};
use crate::labels::Labels;
use crate::payload::{Cell, Legend, Payload, Row, Unit};
use crate::tasks;

/// What the user asked for.
#[derive(Default)]
pub struct Request {
    /// What was read, such as a file's name.
    pub source: String,
    /// Each selector that left something out.
    pub filters: Vec<String>,
    pub own: OwnCode,
    /// The dump that the profile's file also has.
    pub heap: Option<HeapPage>,
    pub opens_on_heap: bool,
}

/// Writes the page. For the strip of time, the profile must have been added up with its timeline.
pub fn write_profile(profile: &Aggregate, request: &Request, out: &mut dyn Write) -> io::Result<()> {
    let tables = Tables::new(profile);
    let mut payload = Payload::default();
    for (measure, sum) in profile.whole.iter() {
        payload.add(legend(measure, sum), tables.rows(measure, sum));
    }

    let programs: Set<Option<&str>> = profile.tasks.iter().map(|task| task.run.fact(Fact::Main)).collect();
    let program = programs.first().copied().flatten().filter(|_| programs.len() == 1);
    let biased = Measure::ALL.into_iter().filter(|&measure| profile.has_safepoint_bias(measure));
    let header = json!({
        "title": program.unwrap_or(&request.source),
        "source": request.source,
        "filters": request.filters,
        "own": request.own.packages(),
        "atSafepoints": Vec::from_iter(biased.map(Measure::name)),
        "clock": tables.axis.stretches,
        "warnings": Vec::from_iter(tasks::deadlocks(profile).chain(profile.warnings.iter().cloned())),
        "findings": Vec::from_iter(profile.findings(&request.own).iter().map(|it| finding(it, &profile.symbols))),
        "losses": profile.losses(),
        "durationMs": tables.axis.duration_ms,
        "threads": tables.threads.iter().collect::<Vec<_>>(),
        "labels": Vec::from_iter(&tables.labels.pairs),
        "labelSets": Vec::from_iter(&tables.labels.sets),
        "groupedBy": GroupBy::names(&profile.grouped_by),
        "groups": profile.groups.iter().map(|group| &group.name).collect::<Vec<_>>(),
        "tasks": tasks::describe(profile, &tables.axis),
        "memoryLayers": tasks::memory_layers(),
        "fullestTask": profile.fullest_task().map(|task| &task.name),
        "spark": profile.spark.as_ref().map(crate::spark::describe),
        "comparison": null,
    });
    let packed = payload.pack(header, &profile.symbols, &request.own)?;
    let mut parts = vec![(Part::Profile, packed.head.as_slice())];
    if let Some(HeapPage(heap)) = &request.heap {
        parts.insert(usize::from(!request.opens_on_heap), (Part::Heap, heap));
    }
    html::write(&parts, &packed.pieces, out)
}

fn finding(finding: &Finding, symbols: &Symbols) -> Value {
    json!({
        "text": finding.text,
        "isFatal": finding.is_fatal,
        "measure": finding.culprit.map(|culprit| culprit.measure.name()),
        "method": finding.culprit.map(|culprit| symbols.qualified_name(symbols.frame(culprit.line).method)),
    })
}

fn legend(measure: Measure, sum: &Sum) -> Legend {
    let (about, head) = (measure.description(), sum.whole.head);
    let meaning = about.meaning;
    let liveness = head.liveness.map(|liveness| format!(": {}", liveness.meaning())).unwrap_or_default();
    let accuracy = if head.estimated { ", estimated from samples" } else { "" };
    let (unit, remark) = match (about.unit, sum.sample_ns()) {
        (model::Unit::Samples, None) => {
            (Unit::Samples, "The file does not record its interval: give --interval to see times.".to_owned())
        }
        (_, Some(_)) if sum.taken != sum.total() => {
            (Unit::Ns, format!("{meaning}, sampled at several intervals."))
        }
        (_, Some(nanos)) => (Unit::Ns, format!("{meaning}, sampled every {} ms.", nanos as f64 / 1e6)),
        (model::Unit::Bytes, None) => (Unit::Bytes, format!("{meaning}{accuracy}{liveness}.")),
        (model::Unit::Nanoseconds, None) => (Unit::Ns, format!("{meaning}{accuracy}.")),
    };
    let scale = sum.sample_ns().unwrap_or(1) as f64;
    Legend {
        id: about.name,
        title: about.title,
        unit,
        scale,
        noun: about.event,
        remark,
        is_level: about.is_level,
        is_samples: measure.is_samples(),
    }
}

/// Turns the tables of a profile into rows.
struct Tables<'a> {
    profile: &'a Aggregate,
    axis: Axis,
    labels: Labels<'a>,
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
            labels: Labels::new(profile),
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

    fn rows(&self, measure: Measure, whole: &Sum) -> impl Iterator<Item = Row> {
        // With several intervals a weight is no longer a count of samples.
        let counts_weights = measure.is_samples() && whole.taken == whole.total();
        let row = move |cell: Cell, (site, values): (Option<Site>, Values)| {
            let trace = site.map(|site| (self.profile.symbols.trace(site.trace), site.class));
            let thread =
                trace.and_then(|(trace, _)| trace.thread).map(|thread| self.thread_numbers[thread.index()]);
            let cell = Cell { labels: trace.and_then(|(trace, _)| self.labels.number(trace.labels)), ..cell };
            let leaf = trace.map_or(Leaf::Unlisted, |(trace, class)| Leaf::Stack(trace.stack, class));
            let count = if counts_weights { values.weight } else { values.count };
            Row { cell: Cell { thread, ..cell }, leaf, value: values.weight, count }
        };
        let parts = self.parts().filter_map(move |(cell, totals)| Some((cell, totals.get(measure)?)));
        parts.flat_map(move |(cell, sum)| {
            let slices =
                sum.slices.values().map(|slice| (slice.head.span.map(|span| self.axis.place(span)), slice));
            let sections = slices.chain(sum.slices.is_empty().then_some((None, &sum.whole)));
            let tables = sections.flat_map(move |(span, section)| {
                [(false, &section.rows), (true, &section.freed)]
                    .map(|(freed, rows)| (Cell { span, freed, ..cell }, rows))
            });
            tables.flat_map(move |(cell, rows)| rows.with_unlisted().map(move |it| row(cell, it)))
        })
    }
}
