//! Adds the resolver's records up into a profile.

use hprofrs_model::{
    Deadlock, DeadlockedThread, Frame, Method, MethodId, MonitorDump, OwnedMonitor, Profile, Run, Section,
    Site, SiteCounts, Sites, Thread, ThreadId, TraceId, WaitEvent,
};

use super::traces::Traces;
use super::{Cue, Record, Stack};
use crate::budget::Budget;
use crate::frame::Marker;
use crate::jvmti::{MethodInfo, ThreadInfo};

pub struct Tally {
    pub profile: Profile,
    /// The samples since the last slice was closed.
    pub open_cpu: Section,
    pub open_wall: Section,
    /// The highest reading since then.
    pub heap_used_bytes: Option<u64>,
    methods: Vec<MethodId>,
    threads: Vec<ThreadId>,
    /// Several of these may share a row, where they differ only in bytecode positions on one line.
    sites: Vec<(Site, SiteCounts)>,
    pub traces: Traces,
}

impl Tally {
    pub fn new(run: Run, budget: &'static Budget) -> Self {
        Self {
            profile: Profile { runs: vec![run], ..Profile::default() },
            open_cpu: Section::default(),
            open_wall: Section::default(),
            heap_used_bytes: None,
            methods: Vec::new(),
            threads: Vec::new(),
            sites: Vec::new(),
            traces: Traces::new(budget),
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
            Record::CpuSample { stack, count } => {
                let trace = self.trace(&stack);
                self.open_cpu.add(trace, count);
            }
            Record::WallSample { stack, count } => {
                let trace = self.trace(&stack);
                self.open_wall.add(trace, count);
            }
            Record::Call { stack, time } => {
                let trace = self.trace(&stack);
                *self.run().calls.entry(trace).or_default() += time;
            }
            Record::Lock { class, stack, time } => {
                let site =
                    Site { class: self.profile.symbols.intern_name(&class), trace: self.trace(&stack) };
                *self.run().locks.entry(site).or_default() += time;
            }
            Record::Deadlock(threads) => self.add_deadlock(threads),
            Record::Wait { signature, thread, step } => {
                let signature = self.profile.symbols.intern_name(&signature);
                let thread = thread.map(|thread| self.threads[thread as usize]);
                self.run().waits.push(WaitEvent { signature, thread, step });
            }
            Record::MonitorDump { threads, monitors } => self.set_monitor_dump(threads, monitors),
            Record::Site { class, stack } => self.define_site(&class, &stack),
            Record::SiteCounts { site, counts } => self.set_site_counts(site, counts),
            Record::SitesHead(head) => self.sites_table().head = head,
            Record::HeapUsed(bytes) => self.heap_used_bytes = self.heap_used_bytes.max(Some(bytes)),
            Record::Loss(kind, count) => *self.run().losses.entry(kind.into()).or_default() += count,
            Record::Warning(text) => self.note(text),
            Record::Cue(cue) => return Some(cue),
        }
        None
    }

    /// Stores a warning in the profile, once.
    pub fn note(&mut self, text: String) {
        let warnings = &mut self.run().warnings;
        if !warnings.contains(&text) {
            warnings.push(text);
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
        self.threads.push(symbols.add_thread(thread));
    }

    /// For time that belongs to no Java thread.
    pub fn add_marked_sample(&mut self, marker: Marker, count: u64) {
        let (class, method) = marker.class_and_method();
        let frame = self.profile.symbols.intern_bare_frame(class, method);
        self.open_cpu.add(self.profile.symbols.intern_trace(&[frame], None), count);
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

    fn define_site(&mut self, class: &str, stack: &Stack) {
        let site = Site { class: self.profile.symbols.intern_name(class), trace: self.trace(stack) };
        self.sites.push((site, SiteCounts::default()));
        self.sites_table().rows.entry(site).or_default();
    }

    fn set_site_counts(&mut self, site: u32, counts: SiteCounts) {
        let (site, known) = &mut self.sites[site as usize];
        let (site, before) = (*site, std::mem::replace(known, counts));
        let row = self.sites_table().rows.entry(site).or_default();
        row.live_bytes -= before.live_bytes;
        row.live_objects -= before.live_objects;
        row.bytes -= before.bytes;
        row.objects -= before.objects;
        *row += counts;
    }

    fn sites_table(&mut self) -> &mut Sites {
        self.run().sites.get_or_insert_default()
    }

    /// The trace of each site, by the resolver's number for it.
    pub fn site_traces(&self) -> impl Iterator<Item = TraceId> {
        self.sites.iter().map(|(site, _)| site.trace)
    }

    fn trace(&mut self, stack: &Stack) -> TraceId {
        let frames =
            stack.frames.iter().map(|&(method, line)| Frame { method: self.methods[method as usize], line });
        let thread = stack.thread.map(|thread| self.threads[thread as usize]);
        self.traces.intern(&mut self.profile.symbols, frames, thread)
    }
}
