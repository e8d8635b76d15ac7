//! Turns what the sources have queued into records with names, for the writer.
//!
//! The resolver thread does so in rounds. A thread that takes a dump runs a round itself.

mod admission;
mod methods;
mod thread_names;

use std::time::{Duration, Instant};

use hprofrs_options::{Defaults, ThreadMode};

use crate::budget::Table;
use crate::context::Context;
use crate::frame::{FrameKind, Marker, RawFrame};
use crate::jvmti::{Jvm, MethodInfo};
use crate::labels::{self, Label, OTHER_VALUES};
use crate::threads::ThreadIndex;
use crate::writer::{Cue, Record, Stack, Writer};
use admission::Admission;
use methods::Methods;
use thread_names::ThreadNames;

pub struct Resolver {
    context: &'static Context,
    methods: Methods,
    admission: Admission,
    has_told_of_cap: bool,
    has_told_of_labels: bool,
    threads: ThreadNames,
    records: Vec<Record>,
    is_backed_up: bool,
    is_urgent: bool,
    next_send: Instant,
    next_heap_reading: Instant,
    /// How many there had been at the last reading of the heap.
    collections: u32,
}

impl Resolver {
    pub fn new(context: &'static Context) -> Self {
        Self {
            context,
            methods: Methods::default(),
            admission: Admission::default(),
            has_told_of_cap: false,
            has_told_of_labels: false,
            threads: ThreadNames::default(),
            records: Vec::new(),
            is_backed_up: false,
            is_urgent: false,
            next_send: Instant::now(),
            next_heap_reading: Instant::now() + context.pace.round_period(),
            collections: 0,
        }
    }

    /// Resolves what `collect` hands over. The records go to the writer in batches, or at once if `is_final`.
    pub fn round(&mut self, jvm: Jvm<'_>, writer: &Writer, is_final: bool, collect: impl FnOnce(&mut Self)) {
        // Taken first, so that the sources hold every sample of the threads that have ended.
        let changes = self.context.threads.take_changes();
        self.threads.begin_round();
        for thread in changes.started {
            self.threads.start(self.context, thread, &mut self.records);
        }
        collect(self);
        for thread in changes.ended {
            self.threads.end(thread.index, &mut self.records);
            self.context.threads.release(&thread);
        }
        self.context.method_ids.maintain(jvm, self.context.gc.count());
        // After the names: a call into the JVM waits out a collection, which may unload their classes.
        self.read_memory(jvm, is_final);

        if self.context.budget.frames_allowed().is_some() {
            self.tell_of_cap();
        }

        let now = Instant::now();
        if is_final || self.is_urgent || now >= self.next_send {
            self.next_send = now + self.context.pace.round_period() / 2;
            self.send(writer);
        }
    }

    fn read_memory(&mut self, jvm: Jvm<'_>, is_final: bool) {
        let (now, Context { gc, jvm_memory, pace, runtime, vm, .. }) = (Instant::now(), self.context);
        let is_due = is_final || now >= self.next_heap_reading;
        if is_due {
            self.next_heap_reading = now + (pace.write_period() / 2).min(Duration::from_secs(1));
        }
        jvm_memory.read(jvm, *vm, is_due);
        let is_after_gc = std::mem::replace(&mut self.collections, gc.count()) != self.collections;
        if let Some(bytes) = runtime.get().filter(|_| is_due || is_after_gc).and_then(|it| it.heap_used(jvm))
        {
            jvm_memory.note_heap_used(bytes, is_after_gc);
            self.records.extend((!self.is_backed_up).then_some(Record::HeapUsed(bytes)));
        }
    }

    fn tell_of_cap(&mut self) {
        if !std::mem::replace(&mut self.has_told_of_cap, true) {
            let megabytes = self.context.options.max_memory >> 20;
            self.records.push(Record::Warning(format!(
                "the agent's tables neared maxmemory={megabytes}m, so new stacks were shortened; the totals are whole"
            )));
        }
    }

    pub fn send(&mut self, writer: &Writer) {
        if std::mem::take(&mut self.is_urgent) {
            self.records.push(Record::Cue(Cue::FlushNow));
        }
        if !self.records.is_empty() {
            self.records = writer.send(std::mem::take(&mut self.records)).err().unwrap_or_default();
        }
        self.is_backed_up = !self.records.is_empty();
    }

    /// The writer is not taking records, so sources should hold back whatever grows with time.
    pub fn is_backed_up(&self) -> bool {
        self.is_backed_up
    }

    pub fn push(&mut self, record: Record) {
        self.records.push(record);
    }

    /// This round's records should reach the disk at once.
    pub fn flush_now(&mut self) {
        self.is_urgent = true;
    }

    /// Ends the writer's file, and forgets every number.
    pub fn begin_file(&mut self) {
        self.end_empty_pools();
        self.records.push(Record::Cue(Cue::NextFile));
        self.methods = Methods::default();
        self.context.method_ids.forget_named();
        self.methods.report_bytes(self.context);
        (self.admission, self.has_told_of_cap, self.has_told_of_labels) = Default::default();
        for table in [Table::Stacks, Table::Symbols, Table::Counts] {
            self.context.budget.report(table, 0);
        }
        for thread in std::mem::take(&mut self.threads).into_threads() {
            self.threads.start(self.context, thread, &mut self.records);
        }
    }

    pub fn end_empty_pools(&mut self) {
        self.threads.end_empty_pools(&mut self.records);
    }

    /// The writer's number for a thread, where traces have one.
    pub fn thread(&mut self, jvm: Jvm<'_>, index: ThreadIndex) -> Option<u32> {
        let is_wanted = self.context.options.thread != ThreadMode::Ignored;
        is_wanted.then(|| self.thread_serial(jvm, index)).flatten()
    }

    /// The same for a thread that has not run since it was last asked for, and so has kept its name.
    pub fn idle_thread(&self, index: ThreadIndex) -> Option<u32> {
        self.threads.known_number(index).filter(|_| self.context.options.thread != ThreadMode::Ignored)
    }

    /// The same for the virtual threads that are on no carrier, which count as one pool.
    pub fn virtual_threads(&mut self) -> Option<u32> {
        let is_wanted = self.context.options.thread != ThreadMode::Ignored;
        is_wanted.then(|| self.threads.virtual_threads(&mut self.records))
    }

    /// The writer's number for a thread, also where traces have none.
    pub fn thread_serial(&mut self, jvm: Jvm<'_>, index: ThreadIndex) -> Option<u32> {
        self.threads.number(jvm, self.context, index, &mut self.records)
    }

    /// Stands for the thread with this number also after a rotation.
    pub fn thread_key(&self, number: u32) -> u64 {
        self.threads.key(number)
    }

    /// The writer's number for a method that no frame will name.
    pub fn define_method(&mut self, info: MethodInfo) -> u32 {
        self.methods.define(info, &mut self.records)
    }

    /// Names the frames and the labels after them, and cuts the stack at `depth`, or sooner for `maxmemory`.
    pub fn stack(&mut self, jvm: Jvm<'_>, thread: Option<u32>, frames: &[RawFrame]) -> Stack {
        let (options, (frames, labels)) = (&self.context.options, RawFrame::split_labels(frames));
        let (kept, beyond) = frames.split_at(frames.len().min(options.depth));
        let admitted = match kept {
            [only] if matches!(only.kind(), FrameKind::Marker(_)) => 1,
            _ => self.admission.frames_kept(&self.context.budget, kept),
        };
        let root = if admitted < kept.len() {
            self.tell_of_cap();
            Some(if admitted == 0 { Marker::OverMemoryCap } else { Marker::Truncated })
        } else {
            (!beyond.is_empty() && options.defaults == Defaults::Current).then_some(Marker::Truncated)
        };
        // Each stack makes a trace with each thread. Near `maxmemory` it gets no more of those.
        let budget = &self.context.budget;
        let thread = thread
            .filter(|&it| admitted == 0 || self.admission.admits_trace(budget, (it, &kept[..admitted])));
        let labels = self.labels(thread, &kept[..admitted], labels);
        let frames = kept[..admitted].iter().copied().chain(root.map(RawFrame::from));
        let frames = frames.map(|frame| self.methods.resolve(jvm, self.context, frame, &mut self.records));
        Stack { frames: frames.collect(), thread, labels }
    }

    /// Each stack makes a trace with each set of labels. Near `maxmemory` it gets no more of those.
    fn labels(&mut self, thread: Option<u32>, frames: &[RawFrame], labels: &[RawFrame]) -> Vec<Label> {
        let mut described = labels::describe(labels);
        if !labels.is_empty() && !self.admission.admits_trace(&self.context.budget, (thread, frames, labels))
        {
            described.iter_mut().for_each(|(_, value)| *value = OTHER_VALUES.into());
            if !std::mem::replace(&mut self.has_told_of_labels, true) {
                self.records.push(Record::Warning(format!(
                    "the agent's tables neared maxmemory=, so later labels count as {OTHER_VALUES}"
                )));
            }
        }
        described
    }
}
