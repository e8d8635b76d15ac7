//! A flight recording, with one event for each sample, allocation site and wait for a lock.

mod constants;
pub(crate) mod encoding;
mod schema;
mod threads;

use std::ops::Range;

use hprofrs_analysis::{ASSUMED_INTERVAL_NS, Sum, Task};
use hprofrs_model::{Fact, Map, Measure, Rows, Site, Span, Symbols, Unit, Values, names};

use self::constants::{Constants, Stack};
use self::encoding::Bytes;
use self::schema::Type;
use self::threads::{Lane, Pool, Window};
use crate::{Export, ExportError};

/// The format has no counts, so size follows the samples. Its viewers give up long before this.
const MOST_EVENTS: u64 = 50_000_000;
const MOST_THREADS: u64 = 1_000_000;
const NANOS_PER_MILLI: u64 = 1_000_000;
/// What readers show as "N/A".
const NO_NUMBER: u64 = i64::MIN as u64;
const NO_ADDRESS: u64 = 0;
const NO_OWNER: u64 = 0;
pub(crate) const NO_THREAD: &str = "(no thread)";
/// In place of the JVM's version.
pub(crate) const CONVERTED: &str = "converted by hprofrs";

/// What the recording leaves out, for the user.
pub fn warning(export: &Export) -> Option<&'static str> {
    let calls = export.aggregate.whole.rows(Measure::Calls).next();
    let has_native = export.aggregate.whole.total(Measure::NativeAllocated) > 0;
    match export.measure {
        Measure::Native | Measure::NativeAllocated => Some(
            "a flight recording has no event for native memory, so it is written as samples of the Java heap",
        ),
        _ if has_native => Some("native memory is left out: --metric native writes it as allocation samples"),
        _ => calls.map(|_| "a flight recording has no event for call times, so they are left out"),
    }
}

pub fn encode(export: &Export) -> Result<Vec<u8>, ExportError> {
    let whole = &export.aggregate.whole;
    let by_wall = export.measure == Measure::Wall || whole.get(Measure::Cpu).is_none();
    let clock = if by_wall { Measure::Wall } else { Measure::Cpu };
    let bytes =
        if export.measure.description().unit == Unit::Bytes { export.measure } else { Measure::Allocated };
    let waits = whole.get(Measure::Locks).map_or(0, |locks| locks.rows().total().count);
    let count = whole.total(clock).saturating_add(waits);
    if count > MOST_EVENTS {
        return Err(ExportError::TooManyEvents { count, limit: MOST_EVENTS });
    }
    let is_empty = count == 0 && whole.total(bytes) == 0 && whole.total(Measure::Live) == 0;
    if is_empty || matches!(export.measure, Measure::Calls | Measure::Holders) {
        return Err(ExportError::NoEvent(export.measure));
    }

    let symbols = &export.aggregate.symbols;
    let mut recording = Recording {
        symbols,
        constants: Constants::new(symbols),
        file: encoding::begin_chunk(),
        span: export.aggregate.span().unwrap_or_default(),
        pools: Map::default(),
    };
    recording.add_jvm(&export.aggregate.tasks);
    recording.add_setting(Type::ExecutionSample, "measure", clock.name());
    recording.add_setting(Type::AllocationSample, "measure", bytes.name());
    if let Some(nanos) = whole.get(clock).and_then(Sum::sample_ns) {
        recording.add_setting(Type::ExecutionSample, "period", &format!("{nanos} ns"));
    }
    let mut batches = Vec::new();
    for (group, totals) in export.parts() {
        let group = group.map(|group| group.name.as_str());
        for sum in [bytes, Measure::Locks, clock].into_iter().filter_map(|measure| totals.get(measure)) {
            batches.extend(recording.slices(sum).map(|(time, rows)| Batch { time, group, sum, rows }));
        }
    }
    batches.sort_by_key(|batch| batch.time.start);
    batches.iter().try_for_each(|batch| recording.add(batch))?;
    whole.get(Measure::Live).into_iter().for_each(|live| recording.add_live_classes(live.rows()));
    Ok(recording.finish())
}

/// The rows of one measure and group in one time slice.
struct Batch<'a> {
    /// In nanoseconds from the start.
    time: Range<u64>,
    /// Becomes part of the names of its threads.
    group: Option<&'a str>,
    sum: &'a Sum,
    rows: &'a Rows,
}

impl Batch<'_> {
    fn measure(&self) -> Measure {
        self.sum.whole.head.measure
    }

    fn sample_ns(&self) -> u64 {
        self.sum.sample_ns().unwrap_or(ASSUMED_INTERVAL_NS)
    }
}

struct Recording<'a> {
    symbols: &'a Symbols,
    constants: Constants<'a>,
    file: Bytes,
    /// Empty if the profile does not record its time.
    span: Span,
    /// By the name of their threads.
    pools: Map<String, Pool>,
}

impl Recording<'_> {
    fn nanos_at(&self, time_ms: u64) -> u64 {
        time_ms.min(self.span.end_ms).saturating_sub(self.span.start_ms).saturating_mul(NANOS_PER_MILLI)
    }

    /// A recording of unknown length lasts as long as its events take.
    fn end(&self) -> u64 {
        if self.span.millis() == 0 { i64::MAX as u64 } else { self.nanos_at(self.span.end_ms) }
    }

    /// A level is taken at the end, and what has no slices is spread over the whole.
    fn slices<'s>(&self, sum: &'s Sum) -> impl Iterator<Item = (Range<u64>, &'s Rows)> {
        let is_level = sum.whole.head.measure.description().is_level;
        let is_sliced = !(is_level || sum.slices.is_empty() || self.span.millis() == 0);
        let slices = sum.slices.values().filter(move |_| is_sliced).map(|slice| {
            let span = slice.head.span.unwrap_or(self.span);
            (self.nanos_at(span.start_ms)..self.nanos_at(span.end_ms), &slice.rows)
        });
        let start = if is_level { self.nanos_at(self.span.end_ms) } else { 0 };
        slices.chain((!is_sliced).then(|| (start..self.end(), sum.rows())))
    }

    fn add(&mut self, batch: &Batch<'_>) -> Result<(), ExportError> {
        let symbols = self.symbols;
        let thread_of = |site: Option<Site>| Some(symbols.thread_name(symbols.trace(site?.trace).thread?));
        let mut sampled_ns: Map<Option<&str>, u64> = Map::default();
        for (site, values) in batch.rows.with_unlisted().filter(|_| batch.measure().is_samples()) {
            let sum = sampled_ns.entry(thread_of(site)).or_default();
            *sum = sum.saturating_add(values.weight.saturating_mul(batch.sample_ns()));
        }
        batch.rows.with_unlisted().try_for_each(|(site, values)| {
            let thread = thread_of(site);
            let name = match (batch.group, thread) {
                (Some(group), Some(thread)) if group != thread => &format!("{group}: {thread}"),
                (group, thread) => group.or(thread).unwrap_or(NO_THREAD),
            };
            let window = Window::new(&batch.time, self.end(), sampled_ns.get(&thread).copied().unwrap_or(0));
            self.add_row(batch, name, &window, (site, values))
        })
    }

    /// No site stands for the rows that `cutoff` dropped.
    fn add_row(
        &mut self,
        batch: &Batch<'_>,
        thread: &str,
        window: &Window,
        (site, values): (Option<Site>, Values),
    ) -> Result<(), ExportError> {
        let (symbols, measure) = (self.symbols, batch.measure());
        let trace = site.map(|site| symbols.trace(site.trace));
        let frames = trace.map_or(Stack::Unlisted, |trace| Stack::Recorded(trace.stack));
        let (stack, state) = (self.constants.stack(frames), self.constants.state(frames));
        let class = site.map_or(names::UNKNOWN, |site| symbols.class_of(site));
        let class = if measure.description().has_class { self.constants.class(class) } else { 0 };

        let Self { constants, file, pools, .. } = self;
        let pool = pools.entry(thread.to_owned()).or_default();
        let mut place = |file: &mut Bytes, duration| {
            let lane = pool.lane_for(window, duration, || constants.new_thread(thread));
            if lane.is_idle_before(window) {
                write_gap(file, constants, lane);
            }
            let placed = (lane.take(window, duration), lane.thread);
            if lane.thread > MOST_THREADS {
                Err(ExportError::TooManyThreads(MOST_THREADS))
            } else {
                Ok(placed)
            }
        };
        if measure.is_samples() {
            for _ in 0..values.weight {
                let (time, thread) = place(file, batch.sample_ns())?;
                write(file, Type::ExecutionSample, time, &[thread, stack, state]);
            }
        } else if measure == Measure::Locks {
            // Only the sum of a row's waits is known, so each gets an equal part.
            let mut left = values.weight;
            for waits in (1..=values.count).rev() {
                let duration = left / waits;
                let (time, thread) = place(file, 0)?;
                let time = window.start_of_wait(time, duration);
                write(
                    file,
                    Type::MonitorEnter,
                    time,
                    &[long(duration), thread, stack, class, NO_OWNER, NO_ADDRESS],
                );
                left -= duration;
            }
        } else if values.weight > 0 {
            let (time, thread) = place(file, 0)?;
            write(file, Type::AllocationSample, time, &[thread, stack, class, long(values.weight)]);
        }
        Ok(())
    }

    /// Of several JVMs, it describes the first.
    fn add_jvm(&mut self, tasks: &[Task]) {
        let fact = |fact| tasks.iter().find_map(|task| task.run.fact(fact));
        let [jvm, main] = [Fact::Jvm, Fact::Main].map(|key| fact(key).unwrap_or(names::UNKNOWN));
        let pid = fact(Fact::Pid).and_then(|pid| pid.parse().ok()).unwrap_or(NO_NUMBER);
        let mut event = Bytes::default();
        event.numbers(&[Type::JvmInformation as u64, 0]);
        for text in [jvm, CONVERTED, "", "", main] {
            event.string(&names::escape(text));
        }
        self.file.record(event.numbers(&[self.span.start_ms, pid]));
    }

    fn add_setting(&mut self, event: Type, name: &str, value: &str) {
        self.file.record(
            Bytes::default().numbers(&[Type::Setting as u64, 0, event as u64]).string(name).string(value),
        );
    }

    fn add_live_classes(&mut self, live: &Rows) {
        let mut classes: Map<&str, Values> = Map::default();
        for (site, values) in live.with_unlisted() {
            *classes.entry(site.map_or(names::UNKNOWN, |site| self.symbols.class_of(site))).or_default() +=
                values;
        }
        let (time, collection) = (self.nanos_at(self.span.end_ms), 0);
        // The JVM too leaves small classes out, and `jfr view` says that it lists those of more than 1%.
        let least = live.total().weight / 100;
        for (class, Values { weight, count, .. }) in classes.into_iter().filter(|(_, sum)| sum.weight > least)
        {
            let fields = [collection, self.constants.class(class), long(count), long(weight)];
            write(&mut self.file, Type::ObjectCount, time, &fields);
        }
    }

    fn finish(mut self) -> Vec<u8> {
        let mut duration_ns = self.nanos_at(self.span.end_ms);
        for lane in self.pools.values().flat_map(Pool::lanes) {
            write_gap(&mut self.file, &mut self.constants, lane);
            duration_ns = duration_ns.max(lane.free_from());
        }
        let start_ns = self.span.start_ms.saturating_mul(NANOS_PER_MILLI);
        encoding::end_chunk(self.file, start_ns, duration_ns, &self.constants.encode(), &schema::metadata())
    }
}

fn long(number: u64) -> u64 {
    number.min(i64::MAX as u64)
}

fn write(file: &mut Bytes, kind: Type, time: u64, fields: &[u64]) {
    file.record(Bytes::default().numbers(&[kind as u64, time]).numbers(fields));
}

/// An event without frames, which ends the lane's last one.
fn write_gap(file: &mut Bytes, constants: &mut Constants<'_>, lane: &Lane) {
    write(file, Type::Gap, lane.free_from(), &[lane.thread, constants.stack(Stack::Gap)]);
}
