//! The keys of `report --json`, which scripts depend on.
//!
//! The text is many times the profile's size, so stacks, groups and runs are spelt out only as they are written.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hprofrs_analysis::{Criterion, Period, Role, Straggler, Sum, Task, Totals};
use hprofrs_model::{FrameId, Gauge, Measure, NameId, Site, Sites, StackId, Unit, names};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::memory::{memory_json, moment_json};
use super::{Report, sum_by};

#[derive(Serialize)]
struct Document<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    findings: Vec<Value>,
    #[serde(flatten)]
    whole: Tables<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    group_by: Option<String>,
    #[serde(skip_serializing_if = "has_no_groups", serialize_with = "one_group_at_a_time")]
    groups: &'a Report<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    deadlocks: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    period: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    spark: Option<Value>,
    #[serde(serialize_with = "one_run_at_a_time")]
    runs: &'a [Task],
    warnings: &'a [String],
}

#[derive(Serialize)]
struct Group<'a> {
    name: &'a str,
    /// With several groupings.
    #[serde(skip_serializing_if = "Option::is_none")]
    parts: Option<&'a [String]>,
    #[serde(flatten)]
    tables: Tables<'a>,
}

#[derive(Serialize)]
struct Tables<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    cpu: Option<SampleTables<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    wall: Option<SampleTables<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    allocation: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sites: Option<Vec<SiteRow<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    native_sites: Option<Vec<NativeSiteRow<'a>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    times: Vec<TimeRow<'a>>,
    /// By the name of their measure.
    #[serde(flatten)]
    places: BTreeMap<&'static str, Vec<PlaceRow<'a>>>,
}

#[derive(Serialize)]
struct SampleTables<'a> {
    #[serde(flatten)]
    summary: Value,
    methods: Vec<MethodRow<'a>>,
    own_methods: Vec<ChargedRow<'a>>,
    lines: Vec<LineRow<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tree: Option<Vec<MethodRow<'a>>>,
}

#[derive(Serialize)]
struct MethodRow<'a> {
    name: &'a str,
    /// In a tree.
    #[serde(skip_serializing_if = "Option::is_none")]
    depth: Option<usize>,
    #[serde(rename = "self")]
    own: u64,
    total: u64,
}

#[derive(Serialize)]
struct ChargedRow<'a> {
    name: &'a str,
    charged: u64,
    #[serde(rename = "self")]
    own: u64,
    total: u64,
    mostly_in: Option<&'a str>,
}

#[derive(Serialize)]
struct LineRow<'a> {
    name: &'a str,
    file: Option<&'a str>,
    line: u32,
    #[serde(rename = "self")]
    own: u64,
}

#[derive(Serialize)]
struct TimeRow<'a> {
    calls: u64,
    name: &'a str,
    self_ms: Value,
    total_ms: Option<Value>,
}

#[derive(Serialize)]
struct Place<'a> {
    class: &'a str,
    #[serde(flatten)]
    stack: Stack<'a>,
}

/// The keys `stack` and `lines`, each with an entry for each frame.
struct Stack<'a> {
    report: &'a Report<'a>,
    frames: &'a [FrameId],
}

impl Serialize for Stack<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Report { names, aggregate, .. } = self.report;
        let (mut keys, frames) = (out.serialize_map(Some(2))?, self.frames.iter());
        keys.serialize_entry("stack", &List(frames.clone().map(|&it| names.name(names.of_frame(it)))))?;
        keys.serialize_entry("lines", &List(frames.map(|&it| aggregate.symbols.frame(it).line.number())))?;
        keys.end()
    }
}

struct List<I>(I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for List<I> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.0.clone())
    }
}

#[derive(Serialize)]
struct SiteRow<'a> {
    #[serde(flatten)]
    place: Place<'a>,
    live_bytes: u64,
    live_objects: u64,
    bytes: u64,
    objects: u64,
    estimated: bool,
}

#[derive(Serialize)]
struct NativeSiteRow<'a> {
    kind: &'a str,
    #[serde(flatten)]
    stack: Stack<'a>,
    live_bytes: u64,
    live_blocks: u64,
    bytes: u64,
    blocks: u64,
    estimated: bool,
}

#[derive(Serialize)]
struct PlaceRow<'a> {
    #[serde(flatten)]
    place: Place<'a>,
    /// Where threads are told apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    thread: Option<Option<&'a str>>,
    count: u64,
    #[serde(flatten)]
    weight: Weight,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Weight {
    Ms(Value),
    Bytes(u64),
    Samples(u64),
}

impl Report<'_> {
    pub fn json(&self) -> impl Serialize {
        let aggregate = self.aggregate;
        Document {
            findings: self.findings_json(),
            whole: self.tables(&aggregate.whole),
            group_by: hprofrs_analysis::GroupBy::names(&aggregate.grouped_by),
            groups: self,
            deadlocks: self.deadlocks_json(),
            period: aggregate.period.map(|Period { span, fit, .. }| {
                json!({"start_ms": span.start_ms, "end_ms": span.end_ms, "weighed_share": fit.weighed_share()})
            }),
            spark: self.spark_json(),
            runs: &aggregate.tasks,
            warnings: &aggregate.warnings,
        }
    }

    fn tables(&self, totals: &Totals) -> Tables<'_> {
        let calls =
            totals.get(Measure::Calls).map(|sum| self.names.calls(sum.rows(), &self.aggregate.symbols));
        let times = calls.into_iter().flatten().map(|row| {
            let (self_ms, total_ms) = (millis(row.time.weight), row.time.inclusive.map(millis));
            TimeRow { calls: row.time.count, name: row.name, self_ms, total_ms }
        });
        let sites = totals.sites();
        Tables {
            cpu: totals.get(Measure::Cpu).map(|samples| self.samples(samples)),
            wall: totals.get(Measure::Wall).map(|samples| {
                let tables = self.samples(samples);
                SampleTables { summary: self.with_activities(tables.summary, samples), ..tables }
            }),
            allocation: sites.as_ref().map(allocation),
            sites: sites.as_ref().map(|sites| self.sites(sites)),
            native_sites: totals.native_sites().map(|sites| self.native_sites(&sites)),
            times: times.take(self.top).collect(),
            places: totals
                .iter()
                .filter(|(measure, _)| !Sites::NATIVE_MEASURES.contains(measure))
                .filter_map(|(measure, sum)| Some((measure.name(), self.places(sum)?)))
                .collect(),
        }
    }

    /// `None` if there is no row, or the measure has keys of its own.
    fn places(&self, sum: &Sum) -> Option<Vec<PlaceRow<'_>>> {
        let about = sum.whole.head.measure.description();
        let columns = about.columns.filter(|_| !sum.rows().is_empty())?;
        let key = |site| (self.thread_in(columns, site), self.without_thread(site));
        let mut rows = sum_by(sum.rows().iter().map(|(site, values)| (key(site), values)));
        rows.sort_by_key(|(_, values)| Reverse((values.weight, values.count)));
        let rows = rows.into_iter().take(self.top).map(|((thread, place), values)| PlaceRow {
            place: self.place(place),
            thread: columns.thread.map(|_| thread),
            count: values.count,
            weight: match about.unit {
                Unit::Nanoseconds => Weight::Ms(millis(values.weight)),
                Unit::Bytes => Weight::Bytes(values.weight),
                Unit::Samples => Weight::Samples(values.weight),
            },
        });
        Some(rows.collect())
    }

    fn samples(&self, samples: &Sum) -> SampleTables<'_> {
        let symbols = &self.aggregate.symbols;
        let methods = (self.names.methods(samples.rows(), symbols).into_iter().take(self.top))
            .map(|row| MethodRow { name: row.name, depth: None, own: row.own, total: row.total });
        let charged = self.names.charged(samples.rows(), &self.own, symbols);
        let own_methods = charged.into_iter().take(self.top).map(|row| ChargedRow {
            name: row.method.name,
            charged: row.charged,
            own: row.method.own,
            total: row.method.total,
            mostly_in: row.mostly_in,
        });
        let lines = (self.names.lines(samples.rows(), symbols).into_iter().take(self.top))
            .map(|row| LineRow { name: row.name, file: row.source_file, line: row.line, own: row.own });
        let tree = self.tree(samples).map(|rows| {
            (rows.into_iter())
                .map(|row| MethodRow {
                    name: row.name,
                    depth: Some(row.depth),
                    own: row.own,
                    total: row.total,
                })
                .collect()
        });
        let summary = json!({
            "samples": samples.total(),
            "interval_ms": samples.sample_ns().map(millis),
            "taken": samples.taken,
            "safepoint_bias": self.aggregate.has_safepoint_bias(samples.whole.head.measure),
            "unlisted": samples.rows().unlisted.weight,
        });
        SampleTables {
            summary,
            methods: methods.collect(),
            own_methods: own_methods.collect(),
            lines: lines.collect(),
            tree,
        }
    }

    fn sites(&self, sites: &Sites) -> Vec<SiteRow<'_>> {
        let mut rows = sum_by(sites.rows.iter().map(|(&site, &counts)| (self.without_thread(site), counts)));
        rows.sort_by_key(|(_, counts)| Reverse((counts.live_bytes, counts.bytes)));
        let rows = rows.into_iter().take(self.top).map(|(key, counts)| SiteRow {
            place: self.place(key),
            live_bytes: counts.live_bytes,
            live_objects: counts.live_objects,
            bytes: counts.bytes,
            objects: counts.objects,
            estimated: sites.head.estimated,
        });
        rows.collect()
    }

    fn native_sites(&self, sites: &Sites) -> Vec<NativeSiteRow<'_>> {
        let rows = self.sites(sites).into_iter().map(|row| NativeSiteRow {
            kind: row.place.class,
            stack: row.place.stack,
            live_bytes: row.live_bytes,
            live_blocks: row.live_objects,
            bytes: row.bytes,
            blocks: row.objects,
            estimated: row.estimated,
        });
        rows.collect()
    }

    fn without_thread(&self, site: Site) -> (Option<NameId>, StackId) {
        (site.class, self.aggregate.symbols.trace(site.trace).stack)
    }

    fn place(&self, (class, stack): (Option<NameId>, StackId)) -> Place<'_> {
        let symbols = &self.aggregate.symbols;
        Place {
            class: class.map_or(names::UNKNOWN, |class| symbols.name(class)),
            stack: Stack { report: self, frames: symbols.stack(stack) },
        }
    }
}

/// A whole number where it is one.
fn millis(nanos: u64) -> Value {
    if nanos.is_multiple_of(1_000_000) { json!(nanos / 1_000_000) } else { json!(nanos as f64 / 1e6) }
}

fn allocation(sites: &Sites) -> Value {
    let total = sites.total();
    json!({
        "live_bytes": total.live_bytes,
        "live_objects": total.live_objects,
        "bytes": total.bytes,
        "objects": total.objects,
        "estimated": sites.head.estimated,
        "interval_bytes": sites.head.interval_bytes,
        "live": sites.head.liveness.name(),
    })
}

fn has_no_groups(report: &Report<'_>) -> bool {
    report.aggregate.groups.is_empty()
}

fn one_group_at_a_time<S: Serializer>(report: &Report<'_>, out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(report.aggregate.groups.iter().map(|group| Group {
        name: &group.name,
        parts: (group.parts.len() > 1).then_some(&group.parts),
        tables: report.tables(&group.totals),
    }))
}

/// The gauges of a large job would take gigabytes as values.
fn one_run_at_a_time<S: Serializer>(tasks: &[Task], out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(tasks.iter().map(run))
}

fn run(task: &Task) -> Value {
    let facts: serde_json::Map<_, _> =
        task.run.facts.iter().map(|(fact, value)| (fact.key().to_owned(), json!(value))).collect();
    let mut run = json!({
        "name": task.name,
        "id": task.run.id,
        "role": task.role.map(Role::name),
        "facts": facts,
        "labels": task.run.labels,
        "losses": task.run.losses,
        "unfinished": task.run.is_unfinished(),
        "state": task.state.name().replace(' ', "_"),
        "start_ms": task.span.map(|span| span.start_ms),
        "elapsed_ms": task.elapsed_ms(),
        "cpu_ms": task.cpu_ns.map(millis),
        "allocated_bytes": task.allocated_bytes,
        "peak_resident_bytes": task.peak_resident_bytes,
        "peak_heap_bytes": task.peak_heap_bytes,
        "gc_share": task.gc_share,
        "straggler": task.straggler.as_ref().map(straggler),
        "gauges": task.run.gauges.iter().map(gauge).collect::<Value>(),
    });
    if let Some(memory) = memory_json(task) {
        run["memory"] = memory;
    }
    run
}

fn straggler(straggler: &Straggler) -> Value {
    let methods = (straggler.methods.iter())
        .map(|method| json!({"name": method.name, "self_ms": method.ms, "peers_self_ms": method.peers_ms}));
    json!({
        "by": match straggler.by {
            Criterion::Elapsed => "elapsed",
            Criterion::Cpu => "cpu",
        },
        "ms": straggler.ms,
        "peers_median_ms": straggler.peers_median_ms,
        "methods": methods.collect::<Value>(),
    })
}

fn gauge(gauge: &Gauge) -> Value {
    let from_micros = |micros: u64| millis(micros.saturating_mul(1000));
    json!({
        "start_ms": gauge.span.start_ms,
        "end_ms": gauge.span.end_ms,
        "resident_bytes": gauge.resident_bytes,
        "heap_bytes": gauge.heap_used_bytes,
        "gc_ms": gauge.gc_pause_us.map(from_micros),
        "cpu_ms": gauge.cpu_us.map(from_micros),
        "throttled_ms": gauge.throttled_us.map(from_micros),
        "memory": gauge.memory.as_deref().map(moment_json),
    })
}
