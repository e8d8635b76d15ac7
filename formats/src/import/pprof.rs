//! pprof's protocol buffer, without its gzip. Samples are decoded one at a time.

use std::io::Read;

use hprofrs_model::names::{self as made_up, java_class_name};
use hprofrs_model::{
    self as model, Fact, FrameId, Liveness, Map, Measure, Section, SectionHead, Site, Span, Symbols, Trace,
    Unit, Values,
};
use prost::Message;
use prost::encoding::{WireType, decode_key, decode_varint};

use super::imported::{Admit, Flaw, Imported, run_of};
use super::names::{self, Threads};
use crate::pprof_messages::{Function, Location, Profile, Sample, ValueType};

const LONGEST_FILE: u64 = 256 << 20;
/// Every location of a stack can stand for any number of inlined frames, so frames need a limit of their own.
const FRAMES_PER_BYTE: usize = 16;
/// About what a decoded byte can come to in memory.
const DECODED_BYTES: usize = 24;
const SAMPLE: u32 = 2;
const STRING: u32 = 6;
const THREAD_KEYS: [&str; 4] = ["thread", "thread name", "thread_name", "thread.name"];
const UNSEEN: &str =
    "pprof does not say what its sampler could not see, and has no times within the recording";

/// Other tools' names for what [`model::Description::sample_types`] names.
const ALIASES: &[(&str, Measure)] = &[
    ("sample", Measure::Cpu),
    ("cpu-samples", Measure::Cpu),
    ("cpu-time", Measure::Cpu),
    ("wall-time", Measure::Wall),
    ("goroutine", Measure::Wall),
    ("allocations", Measure::Allocated),
    ("alloc-samples", Measure::Allocated),
    ("alloc-space", Measure::Allocated),
    ("objects", Measure::Live),
    ("space", Measure::Live),
    ("heap-space", Measure::Live),
    ("locks", Measure::Locks),
    ("malloc", Measure::NativeAllocated),
];

/// One field of the outermost message.
struct Field<'a> {
    tag: u32,
    whole: &'a [u8],
    body: &'a [u8],
}

enum Stop {
    Cut,
    Garbled,
}

fn next_field<'a>(rest: &mut &'a [u8]) -> Result<Field<'a>, Stop> {
    let mut ahead = *rest;
    let (tag, wire) = decode_key(&mut ahead).map_err(|_| Stop::Garbled)?;
    let number =
        decode_varint(&mut ahead).map_err(|_| if rest.len() < 11 { Stop::Cut } else { Stop::Garbled });
    let length = match (tag, wire) {
        (1..=6 | 11 | 13 | 16..=31, WireType::LengthDelimited) => number?,
        (7..=10 | 12..=31, WireType::Varint) => number.map(|_| 0)?,
        _ => return Err(Stop::Garbled),
    };
    let (body, after) = ahead.split_at_checked(length.try_into().map_err(|_| Stop::Cut)?).ok_or(Stop::Cut)?;
    let whole = &rest[..rest.len() - after.len()];
    *rest = after;
    Ok(Field { tag, whole, body })
}

/// The format has no signature. But a type of sample comes early, or else a great many fields that are in order.
pub(super) fn starts(mut head: &[u8]) -> bool {
    let (mut fields, mut has_type, mut has_message) = (0, false, false);
    while let Ok(Field { tag, body, .. }) = next_field(&mut head) {
        let is_type = matches!((tag, body), (1 | 11, [0x08, _, .., 0x10, _] | [0x08, _, .., 0x10, _, _]));
        (fields, has_type) = (fields + 1, has_type || is_type);
        has_message |= (2..=5).contains(&tag) && matches!(body, [0x08 | 0x0a, ..]) && body.contains(&0x10);
    }
    has_type && fields >= 3 || has_message && fields >= 200
}

pub fn read(input: &mut dyn Read, admit: Admit<'_>) -> Imported {
    let (mut bytes, mut flaws) = (Vec::new(), Vec::new());
    // Whoever gave the input tells why it ended.
    let _ = input.take(LONGEST_FILE + 1).read_to_end(&mut bytes);
    if bytes.len() as u64 > LONGEST_FILE {
        flaws.push(Flaw::damage(None, "the pprof file is past the limit of 256 MiB, and is not read"));
        bytes.clear();
    }
    let (mut tables, mut rest) = (Profile::default(), &bytes[..]);
    let mut whole = 0;
    while !rest.is_empty() {
        let merged = next_field(&mut rest).and_then(|field| match field.tag {
            SAMPLE => Ok(()),
            _ if !admit(DECODED_BYTES * field.whole.len()) => Err(Stop::Cut),
            // A name may be in any encoding, or cut within a letter.
            STRING => {
                tables.strings.push(String::from_utf8_lossy(field.body).into_owned());
                Ok(())
            }
            _ => tables.merge(field.whole).map_err(|_| Stop::Garbled),
        });
        if let Err(stop) = merged {
            let how = if matches!(stop, Stop::Cut) { "cut short" } else { "garbled" };
            flaws
                .push(Flaw::damage(whole as u64, format!("the profile is {how}; what came before was read")));
            break;
        }
        whole = bytes.len() - rest.len();
    }

    let mut reader = Reader::new(&tables, FRAMES_PER_BYTE * whole + (1 << 20));
    let mut rest = &bytes[..whole];
    while let Ok(field) = next_field(&mut rest) {
        let (offset, held) = ((whole - rest.len() - field.whole.len()) as u64, reader.symbols.heap_bytes());
        if field.tag != SAMPLE {
            continue;
        }
        let sample = admit(4 * field.whole.len()).then(|| Sample::decode(field.body).ok()).flatten();
        let added = sample.ok_or("a sample is garbled").and_then(|sample| reader.add(&sample));
        if let Err(why) = added {
            flaws.push(Flaw::damage(offset, format!("{why}; those before it were read")));
            break;
        }
        admit(reader.symbols.heap_bytes().saturating_sub(held));
    }
    reader.finish(flaws)
}

/// The columns of one measure.
#[derive(Default)]
struct Columns {
    count: Option<usize>,
    /// With the factor that brings it to nanoseconds or bytes.
    weight: Option<(usize, u64)>,
    rows: model::Rows,
}

struct Reader<'a> {
    tables: &'a Profile,
    functions: Map<u64, &'a Function>,
    locations: Map<u64, &'a Location>,
    libraries: Map<u64, u64>,
    /// Each function's frame without a line, since a long name may be used often.
    methods: Map<u64, FrameId>,
    measures: Map<Measure, Columns>,
    unknown_types: Vec<String>,
    symbols: Symbols,
    threads: Threads,
    frames_left: usize,
    has_undefined: bool,
}

fn factor_of(unit: &str) -> Option<(Unit, u64)> {
    Some(match unit {
        "nanoseconds" | "ns" => (Unit::Nanoseconds, 1),
        "microseconds" | "us" => (Unit::Nanoseconds, 1000),
        "milliseconds" | "ms" => (Unit::Nanoseconds, 1_000_000),
        "seconds" | "s" => (Unit::Nanoseconds, 1_000_000_000),
        "bytes" => (Unit::Bytes, 1),
        _ => return None,
    })
}

fn measure_of(name: &str) -> Option<Measure> {
    let ours = Measure::ALL.into_iter().find(|measure| measure.description().sample_types.contains(&name));
    ours.or(ALIASES.iter().find(|alias| alias.0 == name).map(|alias| alias.1))
}

impl<'a> Reader<'a> {
    fn new(tables: &'a Profile, frames_left: usize) -> Self {
        let mut reader = Self {
            tables,
            functions: tables.functions.iter().map(|it| (it.id, it)).collect(),
            locations: tables.locations.iter().map(|it| (it.id, it)).collect(),
            libraries: tables.mappings.iter().map(|it| (it.id, it.file)).collect(),
            methods: Map::default(),
            measures: Map::default(),
            unknown_types: Vec::new(),
            symbols: Symbols::default(),
            threads: Threads::default(),
            frames_left,
            has_undefined: false,
        };
        let types = tables.sample_types.iter().map(|kind| reader.spell(kind)).collect::<Vec<_>>();
        // `samples` counts those of whichever clock the file has.
        let has = |clock| types.iter().any(|it| measure_of(it.0) == Some(clock) && factor_of(it.1).is_some());
        let clock = if has(Measure::Wall) && !has(Measure::Cpu) { Measure::Wall } else { Measure::Cpu };
        let is_ours = types.iter().any(|it| it.0 == Measure::Wall.description().sample_types[0]);
        for (index, &(name, unit)) in types.iter().enumerate() {
            let measure = if name.starts_with("sample") && !is_ours { Some(clock) } else { None };
            let fits =
                |measure: Measure, unit| (measure.description().unit == Unit::Bytes) == (unit == Unit::Bytes);
            match (measure.or(measure_of(name)), factor_of(unit)) {
                (Some(measure), Some((unit, factor))) if fits(measure, unit) => {
                    reader.measures.entry(measure).or_default().weight.get_or_insert((index, factor));
                }
                (Some(measure), None) if matches!(unit, "count" | "samples" | "") => {
                    reader.measures.entry(measure).or_default().count.get_or_insert(index);
                }
                _ if reader.unknown_types.len() < 8 => {
                    reader.unknown_types.push(format!("{name:.40}/{unit:.40}"))
                }
                _ => {}
            }
        }
        reader
    }

    fn text(&self, index: u64) -> &'a str {
        self.tables.strings.get(index as usize).map_or("", String::as_str)
    }

    fn spell(&self, kind: &ValueType) -> (&'a str, &'a str) {
        (self.text(kind.name), self.text(kind.unit))
    }

    fn add(&mut self, sample: &Sample) -> Result<(), &'static str> {
        if sample.values.iter().any(|&value| value < 0) {
            return Err("a sample is negative, as in the difference of two profiles");
        }
        let mut frames = Vec::new();
        for &id in &sample.locations {
            let before = frames.len();
            self.add_frames(id, &mut frames);
            self.frames_left = (self.frames_left.checked_sub(frames.len() - before))
                .ok_or("the samples are past the limit of 16 frames for each byte of the file")?;
        }
        let (mut thread, mut class, mut labels) = (None, None, Vec::new());
        // A label without text is a number, such as the size of an object.
        for label in sample.labels.iter().filter(|label| label.value != 0) {
            match (self.text(label.key), self.text(label.value)) {
                (key, name) if THREAD_KEYS.contains(&key) => {
                    thread = Some(self.threads.named(name, &mut self.symbols))
                }
                ("class", name) => class = Some(self.symbols.intern_name(&java_class_name(name))),
                label => labels.push(label),
            }
        }
        let symbols = &mut self.symbols;
        let only =
            frames.first().filter(|_| frames.len() == 1).map(|&it| symbols.method(symbols.frame(it).method));
        let only = only.map(|method| (symbols.name(method.class), symbols.name(method.name)));
        let is_unlisted = only == Some((made_up::LOST_CLASS, made_up::UNLISTED_METHOD));
        let frames = if only == Some(("", made_up::UNKNOWN)) { &[] } else { &frames[..] };
        let trace =
            Trace { stack: symbols.intern_stack(frames), thread, labels: symbols.intern_labels(labels) };
        let trace = symbols.intern_trace_of(trace);
        let value = |index: usize| sample.values.get(index).map_or(0, |&value| value as u64);
        for (measure, Columns { count, weight, rows }) in &mut self.measures {
            let weight = weight.map_or(0, |(index, factor)| value(index).saturating_mul(factor));
            let values = Values::new(weight, count.map_or(0, value));
            if is_unlisted {
                rows.unlisted += values;
            } else if !values.is_zero() {
                rows.add(Site { class: class.filter(|_| measure.description().has_class), trace }, values);
            }
        }
        Ok(())
    }

    /// Innermost first, as both have them.
    fn add_frames(&mut self, location: u64, frames: &mut Vec<FrameId>) {
        let Some(&location) = self.locations.get(&location) else {
            return frames.push(self.undefined());
        };
        if location.lines.is_empty() {
            let path = self.text(self.libraries.get(&location.mapping).copied().unwrap_or(0));
            let library = path.rsplit('/').next().filter(|name| !name.is_empty()).unwrap_or("unknown");
            frames.push(self.symbols.intern_bare_frame(made_up::NATIVE_CLASS, library));
        }
        for line in &location.lines {
            let frame = self.methods.get(&line.function).copied().unwrap_or_else(|| {
                let function = self.functions.get(&line.function).copied();
                let name =
                    function.map_or("", |it| self.text(if it.name == 0 { it.system_name } else { it.name }));
                let frame = match function {
                    Some(it) if !name.is_empty() => {
                        names::frame(name, self.text(it.file), 0, &mut self.symbols)
                    }
                    _ => self.undefined(),
                };
                *self.methods.entry(line.function).or_insert(frame)
            });
            let frame = model::Frame { line: names::line_of(line.line.into()), ..self.symbols.frame(frame) };
            frames.push(self.symbols.intern_frame(frame));
        }
    }

    fn undefined(&mut self) -> FrameId {
        self.has_undefined = true;
        self.symbols.intern_bare_frame(made_up::UNKNOWN, made_up::UNKNOWN)
    }

    fn finish(mut self, mut flaws: Vec<Flaw>) -> Imported {
        let Profile { time_nanos, duration_nanos, period_type, period, mappings, .. } = self.tables;
        let mut run = run_of("pprof", UNSEEN);
        let [start_ms, millis] = [time_nanos, duration_nanos].map(|&nanos| nanos.max(0) as u64 / 1_000_000);
        let span = (start_ms > 0 && millis > 0).then_some(Span { start_ms, end_ms: start_ms + millis });
        run.facts.extend((start_ms > 0).then(|| (Fact::Started, start_ms.to_string())));
        let program = mappings.first().map(|it| self.text(it.file)).filter(|it| !matches!(*it, "" | "java"));
        run.facts.extend(program.map(|program| (Fact::Main, program.to_owned())));

        let period_unit = period_type.as_ref().and_then(|kind| factor_of(self.text(kind.unit)));
        let period_in = |wanted| {
            let factor = period_unit.filter(|unit| unit.0 == wanted && *period > 0)?.1;
            Some((*period as u64).saturating_mul(factor))
        };
        for (measure, Columns { weight, rows, .. }) in std::mem::take(&mut self.measures) {
            let (about, mut head) =
                (measure.description(), SectionHead { span, ..SectionHead::new(measure) });
            let mut rows = rows;
            match about.unit {
                Unit::Samples => (rows, head.interval) = as_samples(&rows, period_in(Unit::Nanoseconds)),
                _ if weight.is_none() => {
                    self.unknown_types.push(format!("{} without {}", about.sample_types[0], about.quantity));
                    continue;
                }
                Unit::Bytes => {
                    (head.estimated, head.interval) = (true, period_in(Unit::Bytes));
                    head.liveness = (measure == Measure::Live).then_some(Liveness::Uncollected);
                }
                Unit::Nanoseconds => {}
            }
            run.sections.push(Section { rows, ..Section::new(head) });
        }
        if self.has_undefined {
            flaws.push(Flaw::damage(None, "a function is used but never defined, and is shown as <unknown>"));
        }
        if !self.unknown_types.is_empty() && flaws.is_empty() {
            let types = self.unknown_types.join(", ");
            flaws.push(Flaw::notice(
                None,
                format!("no measure fits these types of sample, which are left out: {types}"),
            ));
        }
        Imported {
            profile: model::Profile { symbols: self.symbols, runs: vec![run] },
            flaws,
            is_derived: true,
        }
    }
}

/// From times and counts to samples and their interval, which keep the times exactly.
fn as_samples(rows: &model::Rows, period: Option<u64>) -> (model::Rows, Option<u64>) {
    let (total, all) = (rows.total(), || rows.with_unlisted().map(|row| row.1));
    let divides = |interval: &u64| *interval > 0 && all().all(|row| row.weight % interval == 0);
    let interval = (total.weight > 0).then(|| {
        let stated = total.weight.checked_div(total.count).filter(divides).or(period.filter(divides));
        stated.unwrap_or_else(|| all().map(|row| row.weight).fold(0, num_integer::gcd))
    });
    let samples = |row: Values| Values::samples(interval.map_or(row.count, |interval| row.weight / interval));
    let mut counted = model::Rows::from_iter(rows.iter().map(|(site, row)| (site, samples(row))));
    counted.unlisted = samples(rows.unlisted);
    (counted, interval.or(period))
}
