//! pprof's gzipped protocol buffer, with every metric as a sample type.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use hprofrs_analysis::{Metric, Samples, Totals};
use hprofrs_model::{self as model, Map, NameId, Set, SiteCounts, Symbols, TraceId, names};
use prost::Message;

use super::Export;
use crate::terminal::escape;

#[derive(Message)]
struct Profile {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = "3")]
    mappings: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
    #[prost(int64, tag = "9")]
    time_nanos: i64,
    #[prost(int64, tag = "10")]
    duration_nanos: i64,
    #[prost(message, optional, tag = "11")]
    period_type: Option<ValueType>,
    #[prost(int64, tag = "12")]
    period: i64,
    #[prost(uint64, tag = "14")]
    default_sample_type: u64,
}

/// Here and below, a name is an index into the strings.
#[derive(Message)]
struct ValueType {
    #[prost(uint64, tag = "1")]
    name: u64,
    #[prost(uint64, tag = "2")]
    unit: u64,
}

#[derive(Message)]
struct Sample {
    /// Innermost first.
    #[prost(uint64, repeated, tag = "1")]
    locations: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    values: Vec<i64>,
    #[prost(message, repeated, tag = "3")]
    labels: Vec<Label>,
}

#[derive(Message)]
struct Label {
    #[prost(uint64, tag = "1")]
    key: u64,
    #[prost(uint64, tag = "2")]
    value: u64,
}

#[derive(Message)]
struct Mapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "5")]
    file: u64,
    /// Keeps pprof from looking for a binary to take symbols from.
    #[prost(bool, tag = "7")]
    has_functions: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping: u64,
    #[prost(message, repeated, tag = "4")]
    lines: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function: u64,
    #[prost(uint32, tag = "2")]
    line: u32,
}

/// Has no system name, which pprof would take for C++ and strip of `<init>`.
#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    name: u64,
    #[prost(uint64, tag = "4")]
    file: u64,
}

const THE_MAPPING: u64 = 1;

/// No trace stands for the rows that `cutoff` dropped.
type Row = (Option<TraceId>, Option<NameId>, u64);

type Rows = Box<dyn Fn(&Totals) -> Vec<Row>>;

struct Column {
    name: &'static str,
    unit: &'static str,
    /// The metric that this column is the plainest figure of.
    leads: Option<Metric>,
    rows: Rows,
}

/// Go's names for the sample types, where it has any.
fn columns(whole: &Totals) -> Vec<Column> {
    let weights = |metric, scale: u64| -> Rows {
        Box::new(move |totals| {
            let rows = totals.stacks(metric).into_iter().map(|row| (Some(row.trace), row.class, row.weight));
            let rows = rows.chain([(None, None, totals.unlisted(metric))]);
            rows.map(|(trace, class, weight)| (trace, class, weight.saturating_mul(scale))).collect()
        })
    };
    let objects = |count: fn(&SiteCounts) -> u64| -> Rows {
        Box::new(move |totals| {
            let Some(sites) = &totals.sites else { return Vec::new() };
            let rows = sites.rows.iter().map(|(site, row)| (Some(site.trace), Some(site.class), count(row)));
            rows.chain([(None, None, count(&sites.head.unlisted))]).collect()
        })
    };
    let mut columns = Vec::new();
    let mut add = |name, unit, leads, rows| columns.push(Column { name, unit, leads, rows });
    for (metric, count_name, samples) in
        [(Metric::Cpu, "samples", &whole.cpu), (Metric::Wall, "wall_samples", &whole.wall)]
    {
        let Some(Samples { interval_ns, .. }) = samples else { continue };
        add(count_name, "count", interval_ns.is_none().then_some(metric), weights(metric, 1));
        if let &Some(interval) = interval_ns {
            add(metric.name(), "nanoseconds", Some(metric), weights(metric, interval));
        }
    }
    if whole.sites.is_some() {
        add("alloc_objects", "count", None, objects(|row| row.objects));
        add("alloc_space", "bytes", Some(Metric::Allocated), weights(Metric::Allocated, 1));
        add("inuse_objects", "count", None, objects(|row| row.live_objects));
        add("inuse_space", "bytes", Some(Metric::Live), weights(Metric::Live, 1));
    }
    if !whole.locks.is_empty() {
        let counts = |totals: &Totals| {
            totals.locks.iter().map(|(site, time)| (Some(site.trace), Some(site.class), time.count)).collect()
        };
        add("contentions", "count", None, Box::new(counts));
        add("delay", "nanoseconds", Some(Metric::Locks), weights(Metric::Locks, 1));
    }
    if !whole.calls.is_empty() {
        let counts =
            |totals: &Totals| totals.calls.iter().map(|(&id, time)| (Some(id), None, time.calls)).collect();
        add("calls", "count", None, Box::new(counts));
        add("time", "nanoseconds", Some(Metric::Times), weights(Metric::Times, 1));
    }
    columns
}

pub fn write(export: &Export, out: &mut dyn Write) -> io::Result<()> {
    let aggregate = &export.aggregate;
    let columns = columns(&aggregate.whole);
    let mut tables = Tables::new(&aggregate.symbols);
    let mut profile = Profile::default();
    for (group, totals) in export.parts() {
        let mut values: Map<_, Vec<i64>> = Map::default();
        for (index, column) in columns.iter().enumerate() {
            for (trace, class, value) in (column.rows)(totals).into_iter().filter(|row| row.2 > 0) {
                values.entry((trace, class)).or_insert_with(|| vec![0; columns.len()])[index] = signed(value);
            }
        }
        for ((trace, class), values) in values {
            let thread = trace.and_then(|trace| tables.symbols.trace(trace).thread);
            let mut labels = Map::default();
            labels.extend(thread.map(|id| ("thread", tables.symbols.thread_name(id))));
            labels.extend(class.map(|class| ("class", tables.symbols.name(class))));
            labels.extend(aggregate.grouped_by.map(|by| by.name()).zip(group));
            let labels = (labels.into_iter())
                .map(|(key, value)| Label { key: tables.string(key), value: tables.string(value) })
                .collect();
            profile.samples.push(Sample { locations: tables.stack(trace), values, labels });
        }
    }
    for column in &columns {
        let (name, unit) = (tables.string(column.name), tables.string(column.unit));
        profile.sample_types.push(ValueType { name, unit });
        if column.leads == Some(export.metric) {
            profile.default_sample_type = name;
        }
    }
    if let Some(interval) = aggregate.whole.cpu.as_ref().and_then(|samples| samples.interval_ns) {
        profile.period_type =
            Some(ValueType { name: tables.string("cpu"), unit: tables.string("nanoseconds") });
        profile.period = signed(interval);
    }
    if let Some(span) = aggregate.span() {
        profile.time_nanos = signed(span.start_ms.saturating_mul(1_000_000));
        profile.duration_nanos = signed(span.millis().saturating_mul(1_000_000));
    }
    let program = aggregate.tasks.iter().find_map(|task| task.run.fact(model::Fact::Main)).unwrap_or("java");
    profile.mappings.push(Mapping { id: THE_MAPPING, file: tables.string(program), has_functions: true });
    tables.move_into(&mut profile);

    let mut gzip = GzEncoder::new(out, Compression::default());
    gzip.write_all(&profile.encode_to_vec())?;
    gzip.finish().map(drop)
}

fn signed(value: u64) -> i64 {
    value.try_into().unwrap_or(i64::MAX)
}

/// The ids of functions and locations count from 1.
struct Tables<'a> {
    symbols: &'a Symbols,
    strings: Set<String>,
    functions: Set<(u64, u64)>,
    locations: Set<(u64, u32)>,
    of_frame: Vec<Option<u64>>,
}

impl<'a> Tables<'a> {
    fn new(symbols: &'a Symbols) -> Self {
        Self {
            symbols,
            strings: Set::from_iter([String::new()]),
            functions: Set::default(),
            locations: Set::default(),
            of_frame: vec![None; symbols.frame_count()],
        }
    }

    /// pprof prints names as they are, so they are escaped here.
    fn string(&mut self, text: &str) -> u64 {
        self.strings.insert_full(escape(text).into_owned()).0 as u64
    }

    fn location(&mut self, name: &str, file: &str, line: u32) -> u64 {
        let function = (self.string(name), self.string(file));
        let function = self.functions.insert_full(function).0 as u64 + 1;
        self.locations.insert_full((function, line)).0 as u64 + 1
    }

    fn frame(&mut self, id: model::FrameId) -> u64 {
        if let Some(known) = self.of_frame[id.index()] {
            return known;
        }
        let symbols = self.symbols;
        let frame = symbols.frame(id);
        let file = symbols.source_file(frame.method);
        let location =
            self.location(&symbols.qualified_name(frame.method), file, frame.line.number().unwrap_or(0));
        *self.of_frame[id.index()].insert(location)
    }

    fn stack(&mut self, trace: Option<TraceId>) -> Vec<u64> {
        match trace.map(|trace| self.symbols.frames_of(trace)) {
            None => vec![self.location(&format!("{}.{}", names::LOST_CLASS, names::UNLISTED_METHOD), "", 0)],
            Some([]) => vec![self.location(names::UNKNOWN, "", 0)],
            Some(frames) => frames.iter().map(|&frame| self.frame(frame)).collect(),
        }
    }

    fn move_into(self, profile: &mut Profile) {
        profile.strings = self.strings.into_iter().collect();
        profile.functions =
            (1..).zip(self.functions).map(|(id, (name, file))| Function { id, name, file }).collect();
        profile.locations = ((1..).zip(self.locations))
            .map(|(id, (function, line))| Location {
                id,
                mapping: THE_MAPPING,
                lines: vec![Line { function, line }],
            })
            .collect();
    }
}
