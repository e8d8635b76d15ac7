//! From the events of a chunk to measures, and what each of those lacks.

use foldhash::HashMap;
use hprofrs_analysis::ASSUMED_INTERVAL_NS;
use hprofrs_model::names::{self, WAITING_CLASS};
use hprofrs_model::{
    FrameId, Gauge, Liveness, Measure, NativeKind, Rows, Section, SectionHead, Site, Span, StackId, Trace,
    Unit, Values,
};

use super::constants::Resolver;
use super::events::{Event, Key, Tally, WAITS};
use super::file::Header;
use super::native::Ledger;
use super::recorder::Settings;

/// async-profiler's defaults, which its settings give as 0.
const CPU_INTERVAL_NS: u64 = 10_000_000;
const WALL_INTERVAL_NS: u64 = 50_000_000;
/// A thread that is parked on anything else waits for work, or for a result.
const LOCKS: [&str; 4] =
    ["locks.ReentrantLock$", "locks.ReentrantReadWriteLock$", "locks.StampedLock", "Semaphore$"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writer {
    Jdk,
    AsyncProfiler,
    Convert,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Leaf {
    AsRecorded,
    Waiting(&'static str),
    /// async-profiler's `malloc_hook` would be the place of every native allocation.
    WithoutHook,
}

/// The keys of two states of a thread, if the chunk has them.
pub struct States {
    pub unstated: Option<u64>,
    pub running: Option<u64>,
}

pub struct Sections<'a, 'r> {
    pub writer: Writer,
    pub header: Header,
    pub settings: &'a Settings,
    pub states: States,
    pub resolver: &'a mut Resolver<'r>,
    pub spans: Vec<Span>,
    /// By measure, and then by slice.
    pub tables: [Vec<Section>; Measure::COUNT],
    pub altered: HashMap<(StackId, Leaf), StackId>,
    /// Wall time that has not come to a whole sample. It goes to the next row, so the sum is kept.
    pub spare_ns: u64,
    /// The time that the JDK's CPU-time samples stand for.
    pub sampled_ns: u64,
}

impl Sections<'_, '_> {
    fn event_is_wall(&self) -> bool {
        self.settings.get("ActiveRecording", "event") == Some("wall")
    }

    /// Of async-profiler, whose event may also be a hardware counter or a method.
    pub fn counted_event(&self) -> Option<&str> {
        let event = self.settings.get("ActiveRecording", "event")?;
        (!["", "cpu", "cpu-clock", "ctimer", "itimer", "wall"].contains(&event)).then_some(event)
    }

    pub fn interval(&self, measure: Measure) -> Option<u64> {
        let setting = |name| self.settings.amount("ExecutionSample", name);
        let or_default = |default| move |interval| if interval == 0 { default } else { interval };
        match (self.writer, measure) {
            (Writer::AsyncProfiler, Measure::Wall) => {
                setting("wall").or(setting("interval")).map(or_default(WALL_INTERVAL_NS))
            }
            (Writer::AsyncProfiler, _) if self.counted_event().is_some() => None,
            (Writer::AsyncProfiler, _) => setting("interval").map(or_default(CPU_INTERVAL_NS)),
            _ => setting("period").filter(|&period| period > 0),
        }
    }

    pub fn table(&mut self, measure: Measure) -> &mut Vec<Section> {
        if self.tables[measure as usize].is_empty() {
            let head = SectionHead {
                interval: measure.is_samples().then(|| self.interval(measure)).flatten(),
                estimated: measure.description().unit == Unit::Bytes,
                liveness: (measure == Measure::Live).then_some(Liveness::Uncollected),
                ..SectionHead::new(measure)
            };
            let sections =
                self.spans.iter().map(|&span| Section::new(SectionHead { span: Some(span), ..head }));
            self.tables[measure as usize] = sections.collect();
        }
        &mut self.tables[measure as usize]
    }

    fn site(&mut self, stack: u64, thread: u64, leaf: Leaf) -> Site {
        let (mut stack, thread) = (self.resolver.stack(stack), self.resolver.thread(thread));
        let symbols = &mut *self.resolver.symbols;
        if leaf != Leaf::AsRecorded {
            stack = *self.altered.entry((stack, leaf)).or_insert_with(|| {
                let mut frames = symbols.stack(stack).to_vec();
                let is_hook = |&frame: &FrameId| {
                    symbols.name(symbols.method(symbols.frame(frame).method).name).ends_with("_hook")
                };
                match leaf {
                    Leaf::Waiting(wait) => frames.insert(0, symbols.intern_bare_frame(WAITING_CLASS, wait)),
                    _ if frames.len() > 1 && is_hook(&frames[0]) => _ = frames.remove(0),
                    _ => {}
                }
                symbols.intern_stack(&frames)
            });
        }
        symbols.intern_trace_of(Trace { stack, thread, labels: None }).into()
    }

    /// async-profiler knows only that a thread sleeps. Its innermost Java frame tells in what.
    fn wait_in(&mut self, stack: u64) -> &'static str {
        let stack = self.resolver.stack(stack);
        let symbols = &*self.resolver.symbols;
        let mut methods =
            symbols.stack(stack).iter().map(|&frame| symbols.method(symbols.frame(frame).method));
        let wait = methods.find_map(|method| match (symbols.name(method.class), symbols.name(method.name)) {
            (names::NATIVE_CLASS, name) => name.starts_with("ObjectMonitor::enter").then_some("monitor"),
            ("java.lang.Thread", name) if name.starts_with("sleep") => Some("sleep"),
            ("java.lang.Object", name) if name.starts_with("wait") => Some("wait"),
            (class, "park") if class.ends_with(".Unsafe") => Some("park"),
            _ => Some("native"),
        });
        wait.unwrap_or("native")
    }

    fn book(&mut self, slice: usize, measure: Measure, key: Key, wait: Option<&'static str>, values: Values) {
        let mut site = self.site(key.stack, key.thread, wait.map_or(Leaf::AsRecorded, Leaf::Waiting));
        site.class = measure.description().has_class.then(|| match key.event {
            Event::NativeLock => self.resolver.symbols.intern_name("pthread lock"),
            _ => self.resolver.class(key.detail),
        });
        self.table(measure)[slice].rows.add(site, values);
    }

    /// For the JDK, which has no sampler of wall time.
    fn book_wall_time(&mut self, slice: usize, key: Key, wait: Option<&'static str>, nanos: u64) {
        let interval = self.interval(Measure::Wall).unwrap_or(ASSUMED_INTERVAL_NS);
        let nanos = nanos.saturating_add(self.spare_ns);
        self.spare_ns = nanos % interval;
        if nanos >= interval {
            self.book(slice, Measure::Wall, key, wait, Values::samples(nanos / interval));
        }
    }

    pub fn add_rows(&mut self, tally: &mut Tally) {
        // Of two events that measure the same, the one that sees more counts.
        let (has_cpu_time, has_tlabs) = (tally.count(Event::CpuTime) > 0, tally.count(Event::Tlab) > 0);
        let period = self.interval(Measure::Wall).unwrap_or(ASSUMED_INTERVAL_NS);
        let native_period = self.settings.amount("NativeMethodSample", "period").unwrap_or(period);
        let exported = |event, default| {
            let named = self.settings.get(event, "measure").and_then(Measure::from_name);
            named
                .filter(|it: &Measure| it.description().unit == Measure::description(default).unit)
                .unwrap_or(default)
        };
        let (clock, bytes) = (
            exported("ExecutionSample", Measure::Cpu),
            exported("ObjectAllocationSample", Measure::Allocated),
        );
        let event_is_wall = self.event_is_wall();
        for (slice, rows) in tally.slices.iter_mut().map(|slice| slice.take_rows()).enumerate() {
            for (key, values) in rows {
                let (samples, state) = (Values::samples(values.count), Some(key.detail));
                match (key.event, self.writer) {
                    (Event::Execution, Writer::Convert) => self.book(slice, clock, key, None, samples),
                    (Event::Execution, Writer::Jdk) => {
                        if !has_cpu_time {
                            self.book(slice, Measure::Cpu, key, None, samples);
                        }
                        self.book(slice, Measure::Wall, key, None, samples);
                    }
                    // Since 3.0 its CPU samples have no state. Before, a recording had only one clock.
                    (Event::Execution, _)
                        if self.states.unstated.map_or(!event_is_wall, |it| it == key.detail) =>
                    {
                        self.book(slice, Measure::Cpu, key, None, samples)
                    }
                    (Event::Execution | Event::WallClock, _) => {
                        let wait = (state != self.states.running).then(|| self.wait_in(key.stack));
                        let samples = Values::samples(values.weight.max(values.count));
                        self.book(slice, Measure::Wall, key, wait, samples);
                    }
                    (Event::CpuTime, _) => {
                        self.sampled_ns = self.sampled_ns.saturating_add(self.header.nanos(values.weight));
                        self.book(slice, Measure::Cpu, key, None, samples);
                    }
                    (Event::InNative, _) => self.book_wall_time(
                        slice,
                        key,
                        Some("native"),
                        values.count.saturating_mul(native_period),
                    ),
                    (Event::Wait, Writer::Jdk) => self.book_wall_time(
                        slice,
                        key,
                        Some(WAITS[key.detail as usize]),
                        self.header.nanos(values.weight),
                    ),
                    (Event::AllocationSample, _) if !has_tlabs => self.book(slice, bytes, key, None, values),
                    (Event::Tlab, _) => self.book(slice, Measure::Allocated, key, None, values),
                    (Event::LiveObject, _) => self.book(slice, Measure::Live, key, None, values),
                    (Event::Park, _) if !self.is_lock(key.detail) => {}
                    (Event::Monitor | Event::Park | Event::NativeLock, _) => {
                        let values = Values { weight: self.header.nanos(values.weight), ..values };
                        self.book(slice, Measure::Locks, key, None, values);
                    }
                    _ => {}
                }
            }
        }
    }

    fn is_lock(&mut self, class: u64) -> bool {
        let class = self.resolver.class(class);
        let class = self.resolver.symbols.name(class).strip_prefix("java.util.concurrent.");
        class.is_some_and(|class| LOCKS.iter().any(|lock| class.starts_with(lock)))
    }

    /// Like a rotated file, a chunk begins with all that was live at the end of the one before.
    pub fn add_blocks(&mut self, tally: &mut Tally, ledger: &mut Ledger) {
        let opening = ledger.live();
        if tally.blocks.is_empty() && opening.is_empty() {
            return;
        }
        ledger.sees_frees |= tally.count(Event::Free) > 0;
        let class = Some(self.resolver.symbols.intern_name(NativeKind::Malloc.name()));
        let mut blocks = std::mem::take(&mut tally.blocks);
        // Each thread's buffer is written when it is full.
        blocks.sort_by_key(|block| block.time);
        for block in blocks {
            let slice = tally.slice_at(block.time);
            if let Some((site, values)) = ledger.free(block.address) {
                self.table(Measure::Native)[slice].freed.add(site, values);
            }
            if block.size > 0 {
                let (site, values) = (
                    Site { class, ..self.site(block.stack, block.thread, Leaf::WithoutHook) },
                    Values::new(block.size, 1),
                );
                self.table(Measure::NativeAllocated)[slice].rows.add(site, values);
                if ledger.sees_frees {
                    ledger.allocate(block.address, site, block.size);
                    self.table(Measure::Native)[slice].rows.add(site, values);
                }
            }
        }
        if !opening.is_empty() {
            let table = self.table(Measure::Native);
            let span = table[0].head.span.map(|span| Span { end_ms: span.start_ms, ..span });
            table.insert(
                0,
                Section {
                    head: SectionHead { span, ..table[0].head },
                    rows: opening,
                    freed: Rows::default(),
                },
            );
        }
    }

    pub fn gauges(&self, tally: &Tally) -> Vec<Gauge> {
        let sees_pauses = tally.count(Event::Collection) > 0 || self.settings.is_enabled("GarbageCollection");
        let gauges = tally.slices.iter().zip(&self.spans).map(|(slice, &span)| Gauge {
            span,
            gc_pause_us: slice.gauge.gc_pause_us.or(sees_pauses.then_some(0)),
            ..slice.gauge.clone()
        });
        gauges.filter(|gauge| *gauge != Gauge { span: gauge.span, ..Gauge::default() }).collect()
    }

    /// Each completes the sentence "It did not see ...".
    pub fn unseen(&self, tally: &Tally) -> Vec<String> {
        let has = |measure| !self.tables[measure as usize].is_empty();
        let (is_jdk, is_async) = (self.writer == Writer::Jdk, self.writer == Writer::AsyncProfiler);
        let has_cpu_time = tally.count(Event::CpuTime) > 0;
        let setting = |event, name| self.settings.amount(event, name).filter(|&amount| amount > 0);
        let millis = |nanos: u64| nanos as f64 / 1e6;
        let threshold = setting("JavaMonitorEnter", "threshold").max(setting("ThreadPark", "threshold"));
        let short_waits = threshold.map_or(String::new(), |it| format!(" or took under {} ms", millis(it)));
        let is_ticked = matches!(self.settings.get("ActiveRecording", "engine"), Some("ctimer" | "itimer"));
        let clauses = [
            (
                is_jdk && has(Measure::Cpu) && !has_cpu_time,
                "CPU time in native code, GC or JIT, or of more than 5 threads at once".into(),
            ),
            (is_jdk && has_cpu_time, "C frames, or the CPU time of GC and JIT".into()),
            (
                is_jdk && (has(Measure::Wall) || has(Measure::Locks)),
                format!("waits that never ended{short_waits}"),
            ),
            (
                is_jdk && has(Measure::Wall),
                "more than 1 thread at once in native code, or whether it waited there".into(),
            ),
            (
                tally.count(Event::AllocationSample) > 0 && tally.count(Event::Tlab) == 0,
                "the number of objects, which is that of the samples".into(),
            ),
            (
                self.resolver.session.cut_at.is_some(),
                format!(
                    "callers beyond {} frames (-XX:FlightRecorderOptions:stackdepth)",
                    self.resolver.session.cut_at.unwrap_or(0)
                ),
            ),
            (
                is_async && has(Measure::Cpu) && self.counted_event().is_some(),
                format!("CPU time: its samples count {}", self.counted_event().unwrap_or("")),
            ),
            (
                is_async
                    && has(Measure::Cpu)
                    && is_ticked
                    && self.interval(Measure::Cpu).is_some_and(|it| it < CPU_INTERVAL_NS),
                "the samples that were due between the kernel's ticks, so CPU time may be too low".into(),
            ),
            (is_async && has(Measure::Cpu), "the CPU time that threads used after their last sample".into()),
            (is_async && has(Measure::Locks), "waits that never ended".into()),
            (
                is_async && has(Measure::Locks) && setting("JavaMonitorEnter", "lock").is_some(),
                "most waits that were shorter than its `lock` interval".into(),
            ),
            (
                is_async && has(Measure::Live),
                "live objects other than its samples, which are not scaled up".into(),
            ),
            (has(Measure::NativeAllocated), "mmap, or blocks from before it began".into()),
            (
                has(Measure::NativeAllocated) && setting("Malloc", "nativemem").is_some_and(|it| it > 1),
                "the blocks between its samples of malloc, which are not scaled up".into(),
            ),
        ];
        clauses.into_iter().filter(|clause| clause.0).map(|clause| clause.1).collect()
    }
}
