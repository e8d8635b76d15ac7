//! pprof's gzipped protocol buffer, with two sample types for each measure.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use hprofrs_analysis::{GroupBy, Sum};
use hprofrs_model::names::{self, escape};
use hprofrs_model::{self as model, Map, Measure, Set, Site, Symbols, TraceId, Unit};
use prost::Message;

use crate::Export;
use crate::pprof_messages::{Function, Label, Line, Location, Mapping, Profile, Sample, ValueType};

const THE_MAPPING: u64 = 1;

struct Column {
    measure: Measure,
    name: &'static str,
    unit: &'static str,
    /// What a row's weight is multiplied by. Without it, the column has the row's count.
    scale: Option<u64>,
}

/// The count and then the weight. Samples are counted by their weight, and are time only if their interval is known.
fn columns((measure, sum): (Measure, &Sum)) -> impl Iterator<Item = Column> {
    let about = measure.description();
    let column = |index: usize, unit, scale| Column { measure, name: about.sample_types[index], unit, scale };
    let (count, weight) = match about.unit {
        Unit::Samples => (Some(1), sum.sample_ns().map(|nanos| ("nanoseconds", nanos))),
        Unit::Bytes => (None, Some(("bytes", 1))),
        Unit::Nanoseconds => (None, Some(("nanoseconds", 1))),
    };
    let weight = weight.map(|(unit, scale)| column(1, unit, Some(scale)));
    [column(0, "count", count)].into_iter().chain(weight)
}

pub fn write(export: &Export, out: &mut dyn Write) -> io::Result<()> {
    let aggregate = &export.aggregate;
    let columns = Vec::from_iter(aggregate.whole.iter().flat_map(columns));
    for Column { measure, scale, .. } in &columns {
        if i64::try_from(aggregate.whole.total(*measure).saturating_mul(scale.unwrap_or(0))).is_err() {
            let quantity = measure.description().quantity;
            return Err(io::Error::other(format!(
                "the {quantity} is past pprof's limit of 2^63 ns: select less"
            )));
        }
    }
    let mut tables = Tables::new(&aggregate.symbols);
    let mut profile = Profile::default();
    for (group, totals) in export.parts() {
        let mut values: Map<Option<Site>, Vec<i64>> = Map::default();
        for (index, Column { measure, scale, .. }) in columns.iter().enumerate() {
            for (site, row) in totals.get(*measure).into_iter().flat_map(|sum| sum.rows().with_unlisted()) {
                let value = scale.map_or(row.count, |scale| row.weight.saturating_mul(scale));
                if value > 0 {
                    values.entry(site).or_insert_with(|| vec![0; columns.len()])[index] = signed(value);
                }
            }
        }
        for (site, values) in values {
            let (trace, class) = (site.map(|site| site.trace), site.and_then(|site| site.class));
            let thread = trace.and_then(|trace| tables.symbols.trace(trace).thread);
            let mut own = Map::from_iter(thread.map(|id| ("thread", tables.symbols.thread_name(id))));
            own.extend(class.map(|class| ("class", tables.symbols.name(class))));
            let groups = aggregate.grouped_by.iter().zip(group.iter().flat_map(|group| &group.parts));
            own.extend(groups.map(|(by, name)| match *by {
                GroupBy::LabelKey(key) => (key, name.strip_prefix(&format!("{key}:")).unwrap_or(name)),
                by => (by.name(), name.as_str()),
            }));
            let mut labels = Vec::from_iter(
                own.iter().map(|(key, value)| Label { key: tables.string(key), value: tables.string(value) }),
            );
            for (key, value) in trace.into_iter().flat_map(|trace| aggregate.symbols.labels_of(trace)) {
                // A key has one value, so the program's label makes way where ours has its name.
                let key = match own.get(key) {
                    Some(&ours) if ours == value => continue,
                    Some(_) => &format!("label.{key}"),
                    None => key,
                };
                labels.push(Label { key: tables.string(key), value: tables.string(value) });
            }
            profile.samples.push(Sample { locations: tables.stack(trace), values, labels });
        }
    }
    for column in &columns {
        let (name, unit) = (tables.string(column.name), tables.string(column.unit));
        profile.sample_types.push(ValueType { name, unit });
        if column.measure == export.measure {
            profile.default_sample_type = name;
        }
    }
    if let Some(interval) = aggregate.whole.get(Measure::Cpu).and_then(Sum::sample_ns) {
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

pub(crate) fn signed(value: u64) -> i64 {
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
        profile.functions = (1..)
            .zip(self.functions)
            .map(|(id, (name, file))| Function { id, name, system_name: 0, file })
            .collect();
        profile.locations = ((1..).zip(self.locations))
            .map(|(id, (function, line))| Location {
                id,
                mapping: THE_MAPPING,
                lines: vec![Line { function, line }],
            })
            .collect();
    }
}
