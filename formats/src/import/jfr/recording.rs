//! The chunks of one file, as runs.
//!
//! Each chunk is a run of its own, like a rotated file. So a chunk that is in several dumps counts once, and those of
//! one JVM join, whichever files they are in.

use hprofrs_model::{Fact, Map, Measure, Profile, Run, Section, Set, Span, Symbols};

use super::chunk::Chunk;
use super::constants::{Known, Resolver, Session, THREAD_STATE};
use super::events::Event;
use super::native::Ledger;
use super::recorder::{self, Jvm, Settings};
use super::sections::{Sections, States, Writer};
use crate::import::names::Threads;

const JDK: &str = "JDK Flight Recorder";
const NANOS_PER_MILLI: u64 = 1_000_000;

/// The JVM's start and process id, and for async-profiler the start of the chunk that has its settings.
type SessionId = ([Option<String>; 2], Option<u64>);

#[derive(Default)]
pub struct Recording {
    pub symbols: Symbols,
    threads: Threads,
    runs: Vec<Run>,
    jvm: Jvm,
    /// The JDK's, and async-profiler's. With `jfrsync` a file has chunks of both.
    settings: [Settings; 2],
    ledger: Ledger,
    /// Of the chunk before, and when that ended.
    known: (Known, u64),
    session: (Session, Option<SessionId>),
    ids: Map<String, usize>,
    unseen: Map<String, Set<String>>,
    /// The runs whose CPU samples are the JDK's CPU-time ones, and the time that those stand for.
    cpu_timed: (Vec<usize>, u64),
    /// Of allocations.
    samples_taken: u64,
}

impl Recording {
    pub fn is_converted(&self) -> bool {
        self.jvm.is_converted
    }

    /// Says whether every stack was defined.
    pub fn add(&mut self, chunk: &mut Chunk, is_whole: bool) -> bool {
        let (header, is_async) = (
            chunk.header,
            chunk.constants.is_async_profilers() || chunk.schema.id_of("profiler.Log").is_some(),
        );
        let (jvm, settings) = recorder::read(chunk);
        let named = jvm.as_ref().filter(|jvm| jvm.facts.contains_key(&Fact::Series));
        let session = named.map(|jvm| {
            (
                [Fact::Series, Fact::Pid].map(|fact| jvm.facts.get(&fact).cloned()),
                is_async.then_some(header.start_ticks),
            )
        });
        let may_go_on =
            is_async && settings.is_none() && self.session.1.as_ref().is_some_and(|it| it.1.is_some());
        self.jvm = jvm.unwrap_or(std::mem::take(&mut self.jvm));
        if let Some(settings) = settings {
            self.settings[usize::from(is_async)] = settings;
        }
        let (settings, tally) = (&self.settings[usize::from(is_async)], &mut chunk.tally);
        let (writer, recorder) = match settings.get("ActiveRecording", "version") {
            _ if self.jvm.is_converted => (Writer::Convert, "JFR from hprofrs".to_owned()),
            version if is_async => {
                (Writer::AsyncProfiler, format!("async-profiler {}", version.unwrap_or("")).trim().to_owned())
            }
            _ if settings.is_enabled("CPUTimeSample") || tally.count(Event::CpuTime) > 0 => {
                (Writer::Jdk, format!("{JDK} with CPU timers"))
            }
            _ => (Writer::Jdk, JDK.to_owned()),
        };

        let duration_ns =
            if header.duration_ns > 0 { header.duration_ns } else { header.nanos(tally.last_tick as u64) };
        let time_ms = |nanos: u64| header.start_ns.saturating_add(nanos.min(duration_ns)) / NANOS_PER_MILLI;
        let border = |index: usize| match index == tally.slices.len() {
            true => time_ms(duration_ns),
            false => time_ms(header.nanos(tally.slice_ticks.saturating_mul(index as u64))),
        };
        let spans = (0..tally.slices.len())
            .map(|index| Span { start_ms: border(index), end_ms: border(index + 1) })
            .collect();

        let (known, end_before) = std::mem::take(&mut self.known);
        let follows = end_before.abs_diff(time_ms(0)) < 1000;
        if !follows {
            self.ledger = Ledger::default();
        }
        if !(may_go_on && follows || session.is_some() && session == self.session.1) {
            self.session = (Session::default(), session);
        }
        // Keys last from chunk to chunk, so the one before knows the usual stacks of one that has lost its constants.
        let known = if follows && !is_whole { known } else { Known::default() };
        let constants = &chunk.constants;
        let mut resolver = Resolver::new(
            constants,
            &chunk.schema,
            &mut self.symbols,
            &mut self.threads,
            known,
            &mut self.session.0,
        );
        let state = |name| constants.key_of(THREAD_STATE, name);
        // async-profiler's own keys, for a chunk that it did not get to finish.
        let is_bare = is_async && state("STATE_RUNNABLE").is_none();
        let states = match is_bare {
            true => States { unstated: Some(0), running: Some(1) },
            false => States { unstated: state("STATE_DEFAULT"), running: state("STATE_RUNNABLE") },
        };
        let mut sections = Sections {
            writer,
            header,
            settings,
            states,
            resolver: &mut resolver,
            spans,
            tables: Default::default(),
            altered: Default::default(),
            spare_ns: 0,
            sampled_ns: 0,
        };
        sections.add_rows(tally);
        sections.add_blocks(tally, &mut self.ledger);
        // What was looked for and never happened is a true 0.
        for (event, measure) in [
            ("JavaMonitorEnter", Measure::Locks),
            ("ObjectAllocationSample", Measure::Allocated),
            ("ObjectAllocationInNewTLAB", Measure::Allocated),
        ] {
            if settings.is_enabled(event) {
                sections.table(measure);
            }
        }
        self.unseen.entry(recorder.clone()).or_default().extend(sections.unseen(tally));
        let mut run =
            Run { sequence: tally.last_tick as u64, gauges: sections.gauges(tally), ..Run::default() };
        if tally.count(Event::CpuTime) > 0 {
            self.cpu_timed.0.push(self.runs.len());
            self.cpu_timed.1 = self.cpu_timed.1.saturating_add(sections.sampled_ns);
        }
        if writer != Writer::Convert {
            let samples = Some(tally.count(Event::Tlab))
                .filter(|&it| it > 0)
                .unwrap_or(tally.count(Event::AllocationSample));
            self.samples_taken += samples;
        }
        let is_sampled = settings.amount("Malloc", "nativemem").is_some_and(|interval| interval > 1);
        run.sections = sections.tables.into_iter().flatten().collect();
        for section in &mut run.sections {
            if matches!(section.head.measure, Measure::Native | Measure::NativeAllocated) {
                section.head.estimated = is_sampled;
            }
            // A profile of the original agent has no time, and so its export begins in 1970.
            section.head.span = section.head.span.filter(|_| header.start_ns > 0);
            section.settle();
        }
        let losses = [("CPU-time samples", tally.lost_samples), ("bytes of JFR's events", tally.lost_bytes)];
        run.losses = losses
            .into_iter()
            .filter(|loss| loss.1 > 0)
            .map(|(kind, count)| (kind.to_owned(), count))
            .collect();

        let ended = match writer {
            _ if header.is_open => None,
            Writer::Convert => Some("unknown"),
            Writer::Jdk if tally.count(Event::Shutdown) > 0 && self.jvm.was_recorded_from_start => {
                Some("exit")
            }
            Writer::AsyncProfiler if self.jvm.was_recorded_from_start => Some("exit"),
            _ if self.jvm.facts.contains_key(&Fact::Jvm) => Some("stopped"),
            _ => Some("unknown"),
        };
        if writer != Writer::Convert {
            self.jvm.facts.entry(Fact::Series).or_insert_with(|| time_ms(0).to_string());
            // Every other reader counts a chunk as often as one file has it.
            let id = format!("jfr-{:x}-{:x}", header.start_ns, header.start_ticks);
            let repeats = self.ids.entry(id.clone()).and_modify(|count| *count += 1).or_insert(1);
            run.id = Some(format!("{id}-{repeats}"));
        }
        self.jvm.facts.extend(tally.heap_limit.map(|bytes| (Fact::MaxHeap, bytes.to_string())));
        run.facts = self.jvm.facts.clone();
        run.facts.insert(Fact::Recorder, recorder);
        run.facts.extend((header.start_ns > 0).then(|| (Fact::Started, time_ms(0).to_string())));
        run.facts.extend(ended.map(|why| (Fact::Ended, why.to_owned())));
        // Of two copies of a chunk, one that is whole beats one that is cut.
        run.sequence = if is_whole { run.sequence.saturating_add(1) } else { 0 };
        self.runs.push(run);
        let Resolver { known, has_undefined, .. } = resolver;
        self.known = (known, time_ms(duration_ns));
        if has_undefined {
            self.session = Default::default();
        }
        !has_undefined
    }

    /// The JVM was killed in a chunk of which nothing can be read.
    pub fn end_early(&mut self) {
        self.runs.last_mut().map(|run| run.facts.remove(&Fact::Ended));
    }

    pub fn finish(mut self) -> Profile {
        let is_jdks = |run: &Run| run.fact(Fact::Recorder).is_some_and(|recorder| recorder.starts_with(JDK));
        let total = |runs: &mut dyn Iterator<Item = &Run>, measure| {
            runs.flat_map(|run| run.sections_of(measure)).map(Section::total).fold(0, u64::saturating_add)
        };
        let has_sampled_wall = total(&mut self.runs.iter().filter(|run| !is_jdks(run)), Measure::Wall) > 0;
        let allocated = total(&mut self.runs.iter(), Measure::Allocated);
        let bytes_apart = allocated.checked_div(self.samples_taken);
        // Their periods vary, with the throttle and with each signal that came late.
        let samples = total(&mut self.cpu_timed.0.iter().map(|&index| &self.runs[index]), Measure::Cpu);
        let period = self.cpu_timed.1.checked_div(samples).filter(|&period| period > 0).map(rounded);
        for (index, run) in self.runs.iter_mut().enumerate() {
            if has_sampled_wall && is_jdks(run) {
                run.sections.retain(|section| section.head.measure != Measure::Wall);
            }
            for head in run.sections.iter_mut().map(|section| &mut section.head) {
                match head.measure {
                    Measure::Allocated => head.interval = bytes_apart,
                    Measure::Cpu if self.cpu_timed.0.binary_search(&index).is_ok() => head.interval = period,
                    _ => {}
                }
            }
            let unseen = run.fact(Fact::Recorder).and_then(|recorder| self.unseen.get_key_value(recorder));
            run.warnings.extend(unseen.filter(|it| !it.1.is_empty()).map(|(recorder, clauses)| {
                format!(
                    "{recorder} did not see: {}",
                    Vec::from_iter(clauses.iter().map(String::as_str).take(20)).join("; ")
                )
            }));
        }
        if self.runs.is_empty() {
            let facts = [(Fact::Recorder, "JFR".to_owned()), (Fact::Ended, "unknown".to_owned())];
            self.runs.push(Run { facts: facts.into(), ..Run::default() });
        }
        Profile { symbols: self.symbols, runs: self.runs }
    }
}

/// To three digits, so that the intervals of several files have a common divisor.
fn rounded(nanos: u64) -> u64 {
    let step = 10u64.pow(nanos.ilog10().saturating_sub(2));
    nanos.saturating_add(step / 2) / step * step
}
