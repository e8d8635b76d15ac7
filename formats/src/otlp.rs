//! OpenTelemetry profiles: a resource for each run, with a profile for each of pprof's types of sample.

use std::hash::{Hash, Hasher};
use std::io::{self, Write};

use hprofrs_model::names::{self, escape};
use hprofrs_model::{Fact, FrameId, Map, Measure, Run, Section, Set, Site, StackId, Symbols, Unit, Values};
use prost::Message;

use crate::ExportError;
use crate::otlp_messages::*;
use crate::pprof::signed;

/// OpenTelemetry's names, where it has any.
const RESOURCE_KEYS: [(Fact, &str); 10] = [
    (Fact::Main, "service.name"),
    (Fact::Host, "host.name"),
    (Fact::Pid, "process.pid"),
    (Fact::Jvm, "process.runtime.description"),
    (Fact::Application, "hprofrs.application"),
    (Fact::Container, "hprofrs.container"),
    (Fact::Attempt, "hprofrs.attempt"),
    (Fact::Executor, "hprofrs.executor"),
    (Fact::Task, "hprofrs.task"),
    (Fact::Recorder, "hprofrs.recorder"),
];
const NANOS_PER_MILLI: u64 = 1_000_000;

/// Writes one run at a time, and the dictionary last. The outline has the symbols and the kinds of section.
pub fn write(
    outline: &hprofrs_model::Profile,
    runs: &mut dyn Iterator<Item = io::Result<Run>>,
    only: Option<Measure>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let is_recorded =
        |&measure: &Measure| outline.runs.iter().any(|run| run.sections_of(measure).next().is_some());
    let recorded = Vec::from_iter(Measure::ALL.into_iter().filter(is_recorded));
    if let Some(wanted) = only.filter(|wanted| !recorded.contains(wanted)) {
        return Err(io::Error::other(ExportError::NotRecorded { wanted, recorded }));
    }
    let mut tables = Tables::new(&outline.symbols);
    for run in runs {
        let run = run?;
        let measures = recorded.iter().filter(|&&measure| only.is_none_or(|only| only == measure));
        let profiles = Vec::from_iter(measures.flat_map(|&measure| tables.profiles(&run, measure)));
        if !profiles.is_empty() {
            let scope = Some(Scope { name: "hprofrs".into(), version: env!("CARGO_PKG_VERSION").into() });
            let resource = ResourceProfiles {
                resource: Some(resource(&run)),
                scopes: vec![ScopeProfiles { scope, profiles }],
            };
            // Messages that follow each other are one message.
            out.write_all(&ProfilesData { resources: vec![resource], dictionary: None }.encode_to_vec())?;
        }
    }
    out.write_all(&ProfilesData { resources: Vec::new(), dictionary: Some(tables.finish()) }.encode_to_vec())
}

/// A run's label replaces an attribute of its name.
fn resource(run: &Run) -> Resource {
    let mut attributes = Map::from_iter([("service.name", "unknown_service")]);
    attributes.extend(RESOURCE_KEYS.into_iter().filter_map(|(fact, key)| Some((key, run.fact(fact)?))));
    attributes.extend(run.labels.iter().map(|(key, value)| (key.as_str(), value.as_str())));
    let attributes = attributes.into_iter().map(|(key, value)| {
        let number = value.parse().ok().filter(|_| key == "process.pid");
        let value = AnyValue { text: number.is_none().then(|| value.to_owned()), number };
        KeyValue { key: key.to_owned(), value: Some(value) }
    });
    Resource { attributes: attributes.collect() }
}

struct Tables<'a> {
    symbols: &'a Symbols,
    strings: Set<String>,
    attributes: Set<Attribute>,
    functions: Set<Function>,
    locations: Set<Location>,
    stacks: Set<Stack>,
    of_frame: Vec<Option<u32>>,
    of_stack: Map<Option<StackId>, u32>,
}

fn index<T: Hash + Eq>(table: &mut Set<T>, entry: T) -> u32 {
    table.insert_full(entry).0 as u32
}

impl<'a> Tables<'a> {
    fn new(symbols: &'a Symbols) -> Self {
        fn table<T: Hash + Eq + Default>() -> Set<T> {
            Set::from_iter([T::default()])
        }
        let (of_frame, of_stack) = (vec![None; symbols.frame_count()], Map::default());
        let (strings, attributes) = (table(), table());
        Self {
            symbols,
            strings,
            attributes,
            functions: table(),
            locations: table(),
            stacks: table(),
            of_frame,
            of_stack,
        }
    }

    fn string(&mut self, text: &str) -> u32 {
        index(&mut self.strings, escape(text).into_owned())
    }

    fn value_type(&mut self, name: &str, unit: &str) -> Option<ValueType> {
        Some(ValueType { name: self.string(name), unit: self.string(unit) })
    }

    fn attribute(&mut self, key: &str, value: &str) -> u32 {
        let value = Some(AnyValue { text: Some(value.to_owned()), number: None });
        let attribute = Attribute { key: self.string(key), value };
        index(&mut self.attributes, attribute)
    }

    fn location(&mut self, name: &str, file: &str, line: u32, kind: Option<&str>) -> u32 {
        let function = Function { name: self.string(name), file: self.string(file) };
        let lines = vec![Line { function: index(&mut self.functions, function), line }];
        let attributes = Vec::from_iter(kind.map(|kind| self.attribute("profile.frame.type", kind)));
        index(&mut self.locations, Location { lines, attributes })
    }

    fn frame(&mut self, id: FrameId) -> u32 {
        let symbols = self.symbols;
        let location = self.of_frame[id.index()].unwrap_or_else(|| {
            let frame = symbols.frame(id);
            let has_descriptor = !symbols.name(symbols.method(frame.method).descriptor).is_empty();
            let is_native = symbols.class_at(id) == names::NATIVE_CLASS;
            let kind = is_native.then_some("native").or(has_descriptor.then_some("jvm"));
            let (name, file) = (symbols.qualified_name(frame.method), symbols.source_file(frame.method));
            self.location(&name, file, frame.line.number().unwrap_or(0), kind)
        });
        *self.of_frame[id.index()].insert(location)
    }

    /// No stack stands for the rows that `cutoff` dropped.
    fn stack(&mut self, id: Option<StackId>) -> u32 {
        if let Some(&known) = self.of_stack.get(&id) {
            return known;
        }
        let locations = match id.map(|id| self.symbols.stack(id)) {
            None => {
                vec![self.location(&format!("{}.{}", names::LOST_CLASS, names::UNLISTED_METHOD), "", 0, None)]
            }
            Some([]) => vec![self.location(names::UNKNOWN, "", 0, None)],
            Some(frames) => frames.iter().map(|&frame| self.frame(frame)).collect(),
        };
        *self.of_stack.entry(id).or_insert(index(&mut self.stacks, Stack { locations }))
    }

    /// What tells one sample from another: its stack and its attributes.
    fn identity(&mut self, site: Option<Site>) -> (u32, Vec<u32>) {
        let symbols = self.symbols;
        let trace = site.map(|site| symbols.trace(site.trace));
        let mut labels = Map::from_iter(site.into_iter().flat_map(|site| symbols.labels_of(site.trace)));
        labels
            .extend(trace.and_then(|trace| trace.thread).map(|id| ("thread.name", symbols.thread_name(id))));
        labels.extend(site.and_then(|site| site.class).map(|class| ("class", symbols.name(class))));
        let attributes = labels.into_iter().map(|(key, value)| self.attribute(key, value)).collect();
        (self.stack(trace.map(|trace| trace.stack)), attributes)
    }

    /// The weight and then the count, as far as the run has them. Each value is that of one time slice.
    fn profiles(&mut self, run: &Run, measure: Measure) -> Vec<Profile> {
        let about = measure.description();
        let level = about.is_level.then(|| run.whole(measure));
        let sections =
            level.as_ref().map_or_else(|| Vec::from_iter(run.sections_of(measure)), |level| vec![level]);
        let is_timed = !about.is_level && sections.iter().all(|section| section.head.span.is_some());
        let interval = sections.iter().map(|section| section.head.interval).min().flatten();
        let span = run.span().unwrap_or_default();
        let start_ns =
            if span.start_ms > 0 { span.start_ms } else { run.start_ms() }.saturating_mul(NANOS_PER_MILLI);

        type Figure = fn(&Section, Values) -> u64;
        let [count_name, weight_name] = about.sample_types;
        let (weight, count): (Figure, Figure) = (|_, row| row.weight, |_, row| row.count);
        let time: Figure = |section, row| row.weight.saturating_mul(section.head.interval.unwrap_or(0));
        let (unit, columns) = match about.unit {
            Unit::Samples => ("nanoseconds", [interval.map(|_| time), Some(weight)]),
            Unit::Bytes => ("bytes", [Some(weight), Some(count)]),
            Unit::Nanoseconds => ("nanoseconds", [Some(weight), Some(count)]),
        };
        let mut identities = Map::default();
        let mut profiles = Vec::new();
        for (figure, (name, own_unit)) in
            columns.into_iter().zip([(weight_name, unit), (count_name, "count")])
        {
            let Some(figure) = figure else { continue };
            let mut samples: Map<(u32, Vec<u32>), Sample> = Map::default();
            for section in &sections {
                let time_ns = section
                    .head
                    .span
                    .filter(|_| is_timed)
                    .map(|it| it.start_ms.saturating_mul(NANOS_PER_MILLI));
                for (site, row) in section.rows.with_unlisted().filter(|row| figure(section, row.1) > 0) {
                    let identity = identities.entry(site).or_insert_with(|| self.identity(site));
                    let sample = samples.entry(identity.clone()).or_default();
                    if sample.values.is_empty() || sample.times_ns.last().copied() != time_ns {
                        sample.values.push(0);
                        sample.times_ns.extend(time_ns);
                    }
                    let last = sample.values.len() - 1;
                    sample.values[last] = sample.values[last].saturating_add(signed(figure(section, row)));
                }
            }
            if samples.is_empty() {
                continue;
            }
            // The same whenever the file is converted, so that a backend can drop what is sent twice.
            let half = |salt: u8| {
                let mut hasher = fnv::FnvHasher::default();
                (salt, &run.id, run.sequence, name).hash(&mut hasher);
                hasher.finish().to_be_bytes()
            };
            profiles.push(Profile {
                sample_type: self.value_type(name, own_unit),
                samples: samples
                    .into_iter()
                    .map(|((stack, attributes), it)| Sample { stack, attributes, ..it })
                    .collect(),
                time_ns: start_ns,
                duration_ns: span.millis().saturating_mul(NANOS_PER_MILLI),
                period_type: interval.and_then(|_| self.value_type(weight_name, unit)),
                period: signed(interval.unwrap_or(0)),
                id: [half(0), half(1)].concat(),
            });
        }
        profiles
    }

    fn finish(self) -> Dictionary {
        Dictionary {
            mappings: vec![()],
            locations: self.locations.into_iter().collect(),
            functions: self.functions.into_iter().collect(),
            links: vec![Link { trace_id: vec![0; 16], span_id: vec![0; 8] }],
            strings: self.strings.into_iter().collect(),
            attributes: self.attributes.into_iter().collect(),
            stacks: self.stacks.into_iter().collect(),
        }
    }
}
