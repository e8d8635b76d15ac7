//! A flight recording, with one event for each sample, allocation site and wait for a lock.
//!
//! VisualVM books the time between two events of a thread to the first one's stack, whatever their kind. So a
//! thread's events follow each other by their own weight, and an event without frames marks each gap.

mod constants;
mod encoding;
mod schema;

use anyhow::{Result, ensure};
use hprofrs_analysis::{ASSUMED_INTERVAL_NS, Metric, Samples, Task, Totals};
use hprofrs_model::{Fact, Map, Span, Symbols, TraceId, names};

use self::constants::{Constants, RUNNABLE, Stack};
use self::encoding::Bytes;
use self::schema::Type;
use super::Export;
use crate::terminal::{self, units};

/// The format has no counts, so size follows the samples. Its viewers give up long before this.
const MOST_EVENTS: u64 = 50_000_000;
const NANOS_PER_MILLI: u64 = 1_000_000;

pub fn encode(export: &Export) -> Result<Vec<u8>> {
    let whole = &export.aggregate.whole;
    let by_wall = export.metric == Metric::Wall || whole.cpu.is_none();
    let sample_count = whole.total(if by_wall { Metric::Wall } else { Metric::Cpu });
    let count = whole.locks.values().fold(sample_count, |sum, time| sum.saturating_add(time.count));
    ensure!(
        count <= MOST_EVENTS,
        "a flight recording needs an event for each of {} samples, which is too many: select fewer, or use --to pprof",
        units::count(count)
    );
    ensure!(
        count > 0 || whole.total(Metric::Allocated) > 0,
        "the profile has only call times, for which a flight recording has no event: use --to pprof or --to folded"
    );
    if !whole.calls.is_empty() {
        terminal::warn("a flight recording has no event for call times, so they are left out");
    }

    let symbols = &export.aggregate.symbols;
    let span = export.aggregate.span().unwrap_or_default();
    let mut recording = Recording {
        symbols,
        constants: Constants::new(symbols),
        events: Bytes::default(),
        start_ms: span.start_ms,
        clocks: Map::default(),
        group: None,
    };
    recording.add_jvm(&export.aggregate.tasks);
    for (group, totals) in export.parts() {
        recording.group = group;
        let samples = if by_wall { &totals.wall } else { &totals.cpu };
        samples.iter().for_each(|samples| recording.add_samples(samples));
        recording.add_sites(totals);
        recording.add_locks(totals);
    }
    Ok(recording.finish(span.millis().saturating_mul(NANOS_PER_MILLI)))
}

struct Recording<'a> {
    symbols: &'a Symbols,
    constants: Constants<'a>,
    events: Bytes,
    start_ms: u64,
    /// For each thread's key, the nanoseconds from the start at which its next event comes.
    clocks: Map<u64, u64>,
    /// Becomes part of the names of its threads.
    group: Option<&'a str>,
}

impl Recording<'_> {
    /// The keys of the thread and the stack. No trace stands for the rows that `cutoff` dropped.
    fn place(&mut self, trace: Option<TraceId>) -> [u64; 2] {
        let trace = trace.map(|trace| self.symbols.trace(trace));
        let thread = trace.and_then(|trace| trace.thread).map(|id| self.symbols.thread_name(id));
        let name = match (self.group, thread) {
            (Some(group), Some(thread)) if group != thread => &format!("{group}: {thread}"),
            (group, thread) => group.or(thread).unwrap_or("(no thread)"),
        };
        [
            self.constants.thread(name),
            self.constants.stack(trace.map_or(Stack::Unlisted, |trace| Stack::Recorded(trace.stack))),
        ]
    }

    /// Writes an event at the thread's clock, and moves that on.
    fn event(&mut self, kind: Type, thread: u64, fields: &[u64], duration: u64) {
        let clock = self.clocks.entry(thread).or_insert(thread);
        self.events.record(Bytes::default().numbers(&[kind as u64, *clock]).numbers(fields));
        *clock = clock.saturating_add(duration.max(1));
    }

    /// Ends the thread's last event, if its next one comes later than that.
    fn idle_until(&mut self, thread: u64, time: u64) {
        // The key keeps threads off each other's instants, of which VisualVM takes only one.
        let time = time.saturating_add(thread);
        if self.clocks.get(&thread).is_some_and(|&clock| clock < time) {
            self.gap(thread);
        }
        let clock = self.clocks.entry(thread).or_default();
        *clock = time.max(*clock);
    }

    fn gap(&mut self, thread: u64) {
        let no_frames = self.constants.stack(Stack::Gap);
        self.event(Type::Gap, thread, &[thread, no_frames], 0);
    }

    fn add_jvm(&mut self, tasks: &[Task]) {
        let fact = |fact| tasks.iter().find_map(|task| task.run.fact(fact)).unwrap_or(names::UNKNOWN);
        let mut event = Bytes::default();
        event.numbers(&[Type::JvmInformation as u64, 0]);
        for text in [fact(Fact::Jvm), "converted by hprofrs", "", "", fact(Fact::Main)] {
            event.string(&terminal::escape(text));
        }
        self.events.record(event.number(self.start_ms));
    }

    /// Each thread's samples are one interval apart, from the start of their slice.
    fn add_samples(&mut self, samples: &Samples) {
        let interval = samples.interval_ns.unwrap_or(ASSUMED_INTERVAL_NS);
        let mut slices: Vec<_> = samples.slices.iter().map(|slice| (slice.span, &slice.counts)).collect();
        if slices.is_empty() {
            slices.push((Span::default(), &samples.counts));
        }
        let rows = slices.into_iter().flat_map(|(span, counts)| {
            counts.iter().map(move |(&trace, &count)| (span.start_ms, Some(trace), count))
        });
        for (start_ms, trace, count) in rows.chain([(0, None, samples.unlisted)]).filter(|row| row.2 > 0) {
            let [thread, stack] = self.place(trace);
            self.idle_until(thread, start_ms.saturating_sub(self.start_ms).saturating_mul(NANOS_PER_MILLI));
            for _ in 0..count {
                self.event(Type::ExecutionSample, thread, &[thread, stack, RUNNABLE], interval);
            }
        }
    }

    fn add_sites(&mut self, totals: &Totals) {
        let rows =
            totals.stacks(Metric::Allocated).into_iter().map(|row| (Some(row.trace), row.class, row.weight));
        let unlisted = (None, None, totals.unlisted(Metric::Allocated));
        for (trace, class, bytes) in rows.chain([unlisted]).filter(|row| row.2 > 0) {
            let [thread, stack] = self.place(trace);
            let class = self.constants.class(class.map_or(names::UNKNOWN, |class| self.symbols.name(class)));
            self.event(
                Type::AllocationSample,
                thread,
                &[thread, stack, class, bytes.min(i64::MAX as u64)],
                0,
            );
        }
    }

    /// Only the sum of a row's waits is known, so each gets an equal part.
    fn add_locks(&mut self, totals: &Totals) {
        for (site, time) in &totals.locks {
            let [thread, stack] = self.place(Some(site.trace));
            let class = self.constants.class(self.symbols.name(site.class));
            let mut left = time.blocked_ns;
            for waits in (1..=time.count).rev() {
                let duration = left / waits;
                self.event(Type::MonitorEnter, thread, &[duration, thread, stack, class], duration);
                left -= duration;
            }
        }
    }

    fn finish(mut self, least_duration_ns: u64) -> Vec<u8> {
        for thread in Vec::from_iter(self.clocks.keys().copied()) {
            self.gap(thread);
        }
        let duration_ns = self.clocks.values().copied().fold(least_duration_ns, u64::max);
        let start_ns = self.start_ms.saturating_mul(NANOS_PER_MILLI);
        encoding::chunk(start_ns, duration_ns, &self.events, &self.constants.encode(), &schema::metadata())
    }
}
