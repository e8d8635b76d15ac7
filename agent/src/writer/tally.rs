//! Adds the resolver's records up into a profile.

use hprofrs_model::notes::Note;
use hprofrs_model::{
    Deadlock, DeadlockedThread, Frame, Map, Measure, Method, MethodId, MonitorDump, NameId, OwnedMonitor,
    Profile, Run, Section, SectionHead, Site, Span, Thread, ThreadId, TraceId, Values, WaitEvent,
};

use super::handover::Handover;
use super::traces::Traces;
use super::{Cue, Heap, Record, Row, Stack};
use crate::budget::Budget;
use crate::frame::Marker;
use crate::jvmti::{MethodInfo, ThreadInfo};

pub struct Tally {
    pub profile: Profile,
    /// By measure, the slice that is being filled. `None` for a measure that is off.
    open: [Option<Section>; Measure::COUNT],
    /// The highest reading in that slice.
    pub heap_used_bytes: Option<u64>,
    /// Spark's queries and stages have taken their share of the memory.
    pub has_many_notes: bool,
    methods: Vec<MethodId>,
    threads: Vec<ThreadId>,
    /// By name, those that came with the sites of the last file, until the resolver announces them again.
    inherited_threads: Map<NameId, Vec<ThreadId>>,
    /// By heap. Several of these may share a row, where they differ only in bytecode positions on one line.
    sites: [Vec<Site>; 2],
    traces: Traces,
}

impl Tally {
    /// `heads` are of the measures that are on, which get a section in every slice, so that their slices line up.
    pub fn new(run: Run, heads: &[SectionHead], budget: &'static Budget) -> Self {
        Self {
            profile: Profile { runs: vec![run], ..Profile::default() },
            open: Measure::ALL
                .map(|measure| heads.iter().find(|head| head.measure == measure).copied().map(Section::new)),
            heap_used_bytes: None,
            has_many_notes: false,
            methods: Vec::new(),
            threads: Vec::new(),
            inherited_threads: Map::default(),
            sites: Default::default(),
            traces: Traces::new(budget),
        }
    }

    /// Takes over the last file's sites, and its `levels` as gains. The file then shows all that is live by itself.
    pub fn inherit(&mut self, last: &Self, levels: &[Section], has_pools: bool) {
        let mut handover = Handover::new(&last.profile.symbols, &mut self.profile.symbols, has_pools);
        self.sites =
            last.sites.each_ref().map(|sites| sites.iter().map(|&site| handover.site(site)).collect());
        self.open = last.open.each_ref().map(|open| open.as_ref().map(|open| Section::new(open.head)));
        for level in levels {
            if let Some(open) = &mut self.open[level.head.measure as usize] {
                open.rows = level.rows.iter().map(|(site, values)| (handover.site(site), values)).collect();
            }
        }
        for id in handover.threads.into_values().rev() {
            if let Thread { name, ended: false, .. } = self.profile.symbols.thread(id) {
                self.inherited_threads.entry(name).or_default().push(id);
            }
        }
    }

    pub fn run(&mut self) -> &mut Run {
        &mut self.profile.runs[0]
    }

    /// A cue is for the caller.
    pub fn apply(&mut self, record: Record) -> Option<Cue> {
        match record {
            Record::Method(info) => self.define_method(&info),
            Record::Thread(info) => self.define_thread(&info),
            Record::ThreadEnded(thread) => self.profile.symbols.end_thread(self.threads[thread as usize]),
            Record::Add { measure, row, values } => {
                let site = self.site(Heap::of(measure), row);
                self.open(measure).rows.add(site, values);
            }
            Record::Free { measure, row, values } => {
                let site = self.site(Heap::of(measure), row);
                self.open(measure).freed.add(site, values);
            }
            Record::Head(head) => self.open(head.measure).head = head,
            Record::SliceEnd(ended, span) => self.close_slice(span, |measure| measure == ended),
            Record::Fact(fact, value) => _ = self.run().facts.insert(fact, value.into()),
            Record::Deadlock(threads) => self.add_deadlock(threads),
            Record::Wait { signature, thread, step } => {
                let signature = self.profile.symbols.intern_name(&signature);
                let thread = thread.map(|thread| self.threads[thread as usize]);
                self.run().waits.push(WaitEvent { signature, thread, step });
            }
            Record::MonitorDump { threads, monitors } => self.set_monitor_dump(threads, monitors),
            Record::Site { heap, class, stack } => {
                let site = self.site(heap, Row::At(stack, Some(class)));
                self.sites[heap as usize].push(site);
            }
            Record::KeptSites(heap, kept) => {
                let sites = &mut self.sites[heap as usize];
                *sites = kept.into_iter().map(|site| sites[site as usize]).collect();
            }
            Record::HeapUsed(bytes) => self.heap_used_bytes = self.heap_used_bytes.max(Some(bytes)),
            Record::Loss(kind, count) => *self.run().losses.entry(kind.into()).or_default() += count,
            Record::Warning(text) => self.note(text),
            Record::Note(note) => self.add_note(*note),
            Record::Cue(cue) => return Some(cue),
        }
        None
    }

    /// Ends the slice of each measure that `is_due`.
    pub fn close_slice(&mut self, span: Span, is_due: impl Fn(Measure) -> bool) {
        for open in self.open.iter_mut().flatten().filter(|open| is_due(open.head.measure)) {
            let mut section = std::mem::replace(open, Section::new(open.head));
            section.head.span = Some(span);
            section.settle();
            self.profile.runs[0].sections.push(section);
        }
    }

    fn open(&mut self, measure: Measure) -> &mut Section {
        self.open[measure as usize].get_or_insert_with(|| Section::new(SectionHead::new(measure)))
    }

    /// Stores a warning in the profile, once.
    pub fn note(&mut self, text: String) {
        let warnings = &mut self.run().warnings;
        if !warnings.contains(&text) {
            warnings.push(text);
        }
    }

    fn add_note(&mut self, note: Note) {
        let (is_full, run) = (self.has_many_notes, &mut self.profile.runs[0]);
        match note {
            Note::Query(_) | Note::Stage(_) if is_full => {
                *run.losses.entry("spark_notes_over_memory_cap".into()).or_default() += 1
            }
            Note::Query(query) => _ = run.spark.queries.insert(query.id, query),
            Note::Stage(stage) => _ = run.spark.stages.insert(stage.id, stage),
            Note::Fact(fact, value) => _ = run.facts.insert(fact, value),
            Note::Warning(text) => self.note(text),
            _ => {}
        }
    }

    fn define_method(&mut self, info: &MethodInfo) {
        let symbols = &mut self.profile.symbols;
        let method = Method {
            class: symbols.intern_name(&info.class),
            name: symbols.intern_name(&info.name),
            descriptor: symbols.intern_name(&info.descriptor),
            source_file: info.source_file.as_ref().map(|file| symbols.intern_name(file)),
        };
        self.methods.push(symbols.intern_method(method));
    }

    fn define_thread(&mut self, info: &ThreadInfo) {
        let symbols = &mut self.profile.symbols;
        let thread = Thread {
            name: symbols.intern_name(&info.name),
            group: info.group.as_ref().map(|name| symbols.intern_name(name)),
            parent_group: info.parent_group.as_ref().map(|name| symbols.intern_name(name)),
            ended: false,
        };
        let inherited = self.inherited_threads.get_mut(&thread.name).and_then(Vec::pop);
        self.threads.push(inherited.unwrap_or_else(|| symbols.add_thread(thread)));
    }

    /// For time that belongs to no Java thread.
    pub fn add_marked_sample(&mut self, marker: Marker, count: u64) {
        let (class, method) = marker.class_and_method();
        let frame = self.profile.symbols.intern_bare_frame(class, method);
        let trace = self.profile.symbols.intern_trace(&[frame], None);
        self.open(Measure::Cpu).rows.add(trace, Values::samples(count));
    }

    fn add_deadlock(&mut self, threads: Vec<(DeadlockedThread, Stack)>) {
        let with_stack = |(thread, stack): (DeadlockedThread, Stack)| {
            let frames = stack
                .frames
                .iter()
                .map(|&(method, line)| Frame { method: self.methods[method as usize], line });
            DeadlockedThread {
                stack: frames.map(|frame| self.profile.symbols.named_frame(frame)).collect(),
                ..thread
            }
        };
        let deadlock = Deadlock(threads.into_iter().map(with_stack).collect());
        self.run().deadlocks.push(deadlock);
    }

    fn set_monitor_dump(&mut self, running: Vec<(u32, Stack, String)>, monitors: Vec<OwnedMonitor<u32>>) {
        let ended = self.threads.iter().filter(|&&thread| self.profile.symbols.thread(thread).ended);
        let mut threads = Vec::from_iter(ended.map(|&thread| (thread, None, "ZO".to_owned())));
        for (thread, stack, status) in running {
            let trace = (!stack.frames.is_empty()).then(|| self.trace(&stack));
            threads.push((self.threads[thread as usize], trace, status));
        }
        threads.sort_by_key(|&(thread, ..)| thread);
        let monitors = monitors
            .into_iter()
            .map(|monitor| monitor.map_threads(|thread| Some(self.threads[thread as usize])));
        self.run().monitors = Some(MonitorDump { threads, monitors: monitors.collect() });
    }

    fn site(&mut self, heap: Heap, row: Row) -> Site {
        match row {
            Row::Site(number) => self.sites[heap as usize][number as usize],
            Row::At(stack, class) => {
                let class = class.map(|class| self.profile.symbols.intern_name(&class));
                Site { class, trace: self.trace(&stack) }
            }
        }
    }

    /// The trace of each site in the Java heap, by the resolver's number for it.
    pub fn site_traces(&self) -> impl Iterator<Item = TraceId> {
        self.sites[Heap::Java as usize].iter().map(|site| site.trace)
    }

    fn trace(&mut self, stack: &Stack) -> TraceId {
        let frames =
            stack.frames.iter().map(|&(method, line)| Frame { method: self.methods[method as usize], line });
        let thread = stack.thread.map(|thread| self.threads[thread as usize]);
        self.traces.intern(&mut self.profile.symbols, frames, thread, &stack.labels)
    }
}

#[cfg(test)]
mod tests {
    use hprofrs_model::{Line, Liveness};

    use super::*;

    const SECOND: Span = Span { start_ms: 0, end_ms: 1000 };

    /// It knows the method `a.B.run`.
    fn tally(measures: &[Measure]) -> Tally {
        let heads = Vec::from_iter(measures.iter().copied().map(SectionHead::new));
        let mut tally = Tally::new(Run::default(), &heads, Box::leak(Box::new(Budget::new(1 << 20))));
        tally.apply(Record::Method(MethodInfo::bare("a.B", "run")));
        tally
    }

    fn stack(line: u32) -> Stack {
        Stack { frames: vec![(0, Line::Number(line))], thread: None, labels: Vec::new() }
    }

    fn totals(tally: &mut Tally, measure: Measure) -> Vec<u64> {
        tally.run().sections_of(measure).map(Section::total).collect()
    }

    #[test]
    fn a_record_counts_in_the_slice_that_is_open_and_an_idle_measure_keeps_step() {
        let mut tally = tally(&[Measure::Cpu, Measure::Locks]);
        tally.apply(Record::samples(Measure::Cpu, stack(1), 2));
        tally.apply(Record::samples(Measure::Cpu, stack(1), 3));
        tally.close_slice(SECOND, |_| true);
        for class in ["a.Gate", "a.Door"] {
            let row = Row::At(stack(1), Some(class.into()));
            tally.apply(Record::Add { measure: Measure::Locks, row, values: Values::new(40, 1) });
        }
        tally.close_slice(SECOND, |_| true);
        assert_eq!([Measure::Cpu, Measure::Locks].map(|it| totals(&mut tally, it)), [[5, 0], [0, 80]]);
        assert_eq!(Vec::from_iter(tally.run().sections.iter().map(|it| it.rows.len())), [1, 0, 0, 2]);
    }

    #[test]
    fn sites_on_one_line_share_a_row_whose_level_rises_and_falls() {
        let (mut tally, measure) = (tally(&[Measure::Live]), Measure::Live);
        for site in 0..2 {
            tally.apply(Record::Site { heap: Heap::Java, class: "int[]".into(), stack: stack(7) });
            tally.apply(Record::Add { measure, row: Row::Site(site), values: Values::new(100, 2) });
        }
        tally.close_slice(SECOND, |_| true);
        tally.apply(Record::Free { measure, row: Row::Site(1), values: Values::new(50, 1) });
        tally.close_slice(SECOND, |_| true);
        let level = tally.run().whole(measure).rows;
        assert_eq!(Vec::from_iter(level.iter().map(|row| row.1)), [Values::new(150, 3)]);
        assert_eq!(tally.site_traces().count(), 2);
    }

    #[test]
    fn the_next_file_begins_with_what_is_live_and_can_free_it() {
        let (mut last, mut next, measure) =
            (tally(&[Measure::Cpu, Measure::Live]), tally(&[]), Measure::Live);
        for (site, bytes) in [(0, 10), (1, 200)] {
            last.apply(Record::Site { heap: Heap::Java, class: "int[]".into(), stack: stack(site) });
            last.apply(Record::Add { measure, row: Row::Site(site), values: Values::new(bytes, 2) });
        }
        last.apply(Record::Free { measure, row: Row::Site(0), values: Values::new(10, 2) });
        last.apply(Record::samples(Measure::Cpu, stack(1), 5));
        last.apply(Record::KeptSites(Heap::Java, vec![1]));
        last.close_slice(SECOND, |_| true);
        let level = last.run().whole(measure);
        next.inherit(&last, &[level], true);
        next.close_slice(SECOND, |_| true);
        next.apply(Record::Free { measure, row: Row::Site(0), values: Values::new(50, 1) });
        next.close_slice(SECOND, |_| true);
        assert_eq!(totals(&mut next, Measure::Cpu), [0, 0]);
        let level = next.run().whole(measure).rows;
        assert_eq!(Vec::from_iter(level.iter().map(|row| row.1)), [Values::new(150, 1)]);
    }

    #[test]
    fn a_head_holds_from_its_slice_on_and_a_measure_that_is_not_due_stays_open() {
        let mut tally = tally(&[Measure::Cpu, Measure::Live]);
        tally.close_slice(SECOND, |_| true);
        let liveness = Some(Liveness::Reachable);
        tally.apply(Record::Head(SectionHead { liveness, ..SectionHead::new(Measure::Live) }));
        tally.apply(Record::samples(Measure::Cpu, stack(1), 4));
        tally.close_slice(SECOND, |measure| !measure.is_samples());
        tally.close_slice(SECOND, |_| true);
        let heads =
            Vec::from_iter(tally.run().sections_of(Measure::Live).map(|section| section.head.liveness));
        assert_eq!((heads, totals(&mut tally, Measure::Cpu)), (vec![None, liveness, liveness], vec![0, 4]));
    }
}
