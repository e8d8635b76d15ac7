//! Interned names, methods, frames, stacks and traces.

use crate::format::{LINE_NATIVE, LINE_UNKNOWN};
use crate::stacks::Stacks;
use crate::table::Table;
use crate::traces::Traces;
use crate::{FrameId, LabelsId, MethodId, NameId, StackId, ThreadId, Trace, TraceId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Method {
    /// In Java syntax, such as `java.util.Map$Entry`.
    pub class: NameId,
    pub name: NameId,
    /// Empty where unknown, as in text files.
    pub descriptor: NameId,
    pub source_file: Option<NameId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Line {
    Unknown,
    Native,
    /// Never 0.
    Number(u32),
}

impl Line {
    pub fn number(self) -> Option<u32> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }

    /// As a FRAME record has it.
    pub fn code(self) -> i32 {
        match self {
            Self::Number(number) => i32::try_from(number).unwrap_or(LINE_UNKNOWN),
            Self::Native => LINE_NATIVE,
            Self::Unknown => LINE_UNKNOWN,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub method: MethodId,
    pub line: Line,
}

/// A thread, or a pool of threads that count as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Thread {
    pub name: NameId,
    pub group: Option<NameId>,
    pub parent_group: Option<NameId>,
    pub ended: bool,
}

/// The tables behind the handles. They only grow, so a handle stays valid.
#[derive(Clone, Debug, Default)]
pub struct Symbols {
    names: Table<Box<str>>,
    methods: Table<Method>,
    frames: Table<Frame>,
    pub(crate) stacks: Stacks,
    traces: Traces,
    threads: Vec<Thread>,
    label_sets: Table<Box<[[NameId; 2]]>>,
    boxed_bytes: usize,
}

/// What the allocator adds to each boxed name or set of labels.
const ALLOCATION_OVERHEAD: usize = 16;

impl Symbols {
    pub fn intern_name(&mut self, name: &str) -> NameId {
        NameId::from_index(self.names.intern_with(name, || {
            self.boxed_bytes += name.len() + ALLOCATION_OVERHEAD;
            name.into()
        }))
    }

    pub fn intern_method(&mut self, method: Method) -> MethodId {
        MethodId::from_index(self.methods.intern(method))
    }

    pub fn intern_frame(&mut self, frame: Frame) -> FrameId {
        FrameId::from_index(self.frames.intern(frame))
    }

    /// A frame with no descriptor, source or line, as for the made-up classes of [`crate::names`].
    pub fn intern_bare_frame(&mut self, class: &str, name: &str) -> FrameId {
        let method = Method {
            class: self.intern_name(class),
            name: self.intern_name(name),
            descriptor: self.intern_name(""),
            source_file: None,
        };
        let method = self.intern_method(method);
        self.intern_frame(Frame { method, line: Line::Unknown })
    }

    pub fn intern_stack(&mut self, innermost_first: &[FrameId]) -> StackId {
        self.stacks.intern(innermost_first)
    }

    pub fn intern_trace(&mut self, innermost_first: &[FrameId], thread: Option<ThreadId>) -> TraceId {
        let stack = self.intern_stack(innermost_first);
        self.intern_trace_of(Trace { stack, thread, labels: None })
    }

    #[inline]
    pub fn intern_trace_of(&mut self, trace: Trace) -> TraceId {
        self.traces.intern(trace)
    }

    /// Of two values for one key, the later counts. `None` for no labels.
    pub fn intern_labels<'a>(
        &mut self,
        labels: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Option<LabelsId> {
        let sorted = std::collections::BTreeMap::from_iter(labels).into_iter();
        let set: Box<[_]> =
            sorted.map(|(key, value)| [self.intern_name(key), self.intern_name(value)]).collect();
        (!set.is_empty()).then(|| {
            LabelsId::from_index(self.label_sets.intern_with(&*set, || {
                self.boxed_bytes += size_of_val(&*set) + ALLOCATION_OVERHEAD;
                set.clone()
            }))
        })
    }

    /// Threads are not interned: two of one name stay two.
    pub fn add_thread(&mut self, thread: Thread) -> ThreadId {
        self.threads.push(thread);
        ThreadId::from_index(self.threads.len() - 1)
    }

    pub fn end_thread(&mut self, id: ThreadId) {
        self.threads[id.index()].ended = true;
    }

    #[inline]
    pub fn name(&self, id: NameId) -> &str {
        &self.names[id.index()]
    }

    #[inline]
    pub fn method(&self, id: MethodId) -> Method {
        self.methods[id.index()]
    }

    #[inline]
    pub fn frame(&self, id: FrameId) -> Frame {
        self.frames[id.index()]
    }

    #[inline]
    pub fn stack(&self, id: StackId) -> &[FrameId] {
        self.stacks.get(id)
    }

    #[inline]
    pub fn trace(&self, id: TraceId) -> Trace {
        self.traces.all()[id.index()]
    }

    pub fn thread(&self, id: ThreadId) -> Thread {
        self.threads[id.index()]
    }

    /// The frames of a trace, innermost first.
    #[inline]
    pub fn frames_of(&self, id: TraceId) -> &[FrameId] {
        self.stack(self.trace(id).stack)
    }

    /// Of a holder's stack, the frame that has the lock and its callers. Any other stack is given whole.
    pub fn holding_frames<'a>(&self, frames: &'a [FrameId]) -> &'a [FrameId] {
        let is_mark = |&frame: &FrameId| {
            let method = self.method(self.frame(frame).method);
            (self.name(method.class), self.name(method.name))
                == (crate::names::LOCK_CLASS, crate::names::HELD_METHOD)
        };
        &frames[frames.iter().position(is_mark).map_or(0, |mark| mark + 1)..]
    }

    /// Of a native allocation's stack, the C function that asked for it, and the frames from the first that is no
    /// C function on. Any other stack is given whole.
    pub fn split_at_java<'a>(&self, frames: &'a [FrameId]) -> (Option<FrameId>, &'a [FrameId]) {
        use crate::names::{LOST_CLASS, NATIVE_CLASS};
        let name = |frame| self.name(self.method(self.frame(frame).method).name);
        let is_c = |&&frame: &&FrameId| {
            let class = self.class_at(frame);
            class == NATIVE_CLASS || class == LOST_CLASS && name(frame) == "native_callers"
        };
        let (inner, outer) = frames.split_at(frames.iter().take_while(is_c).count());
        let function =
            inner.iter().find(|&&frame| !name(frame).starts_with("operator new")).or(inner.first());
        (function.copied(), outer)
    }

    /// The labels of a trace, in the order of their keys.
    pub fn labels_of(&self, id: TraceId) -> impl Iterator<Item = (&str, &str)> {
        let set = self.trace(id).labels.map_or(&[][..], |labels| &self.label_sets[labels.index()]);
        set.iter().map(|&[key, value]| (self.name(key), self.name(value)))
    }

    pub fn label(&self, id: TraceId, key: &str) -> Option<&str> {
        self.labels_of(id).find(|label| label.0 == key).map(|label| label.1)
    }

    /// `a.B.run`. Another tool's function may have no class.
    pub fn qualified_name(&self, id: MethodId) -> String {
        let method = self.method(id);
        let class = self.name(method.class);
        [class, if class.is_empty() { "" } else { "." }, self.name(method.name)].concat()
    }

    /// `a.B.run(B.java:12)`, which terminals and IDEs make a link of. Not yet escaped.
    pub fn frame_label(&self, id: FrameId) -> String {
        let Frame { method, line } = self.frame(id);
        let name = self.qualified_name(method);
        match line {
            Line::Number(line) => crate::names::at_line(&name, self.source_file(method), line),
            Line::Native | Line::Unknown => name,
        }
    }

    /// The class of a frame's method.
    pub fn class_at(&self, id: FrameId) -> &str {
        self.name(self.method(self.frame(id).method).class)
    }

    /// Whether it is the wall stack of a thread that waited.
    pub fn is_waiting(&self, id: TraceId) -> bool {
        self.frames_of(id).first().is_some_and(|&leaf| self.class_at(leaf) == crate::names::WAITING_CLASS)
    }

    /// Without its class.
    pub fn method_name_at(&self, id: FrameId) -> &str {
        self.name(self.method(self.frame(id).method).name)
    }

    /// Empty where unknown.
    pub fn source_file(&self, id: MethodId) -> &str {
        self.method(id).source_file.map_or("", |file| self.name(file))
    }

    pub fn thread_name(&self, id: ThreadId) -> &str {
        self.name(self.thread(id).name)
    }

    pub fn name_count(&self) -> usize {
        self.names.len()
    }

    pub fn method_count(&self) -> usize {
        self.methods.len()
    }

    pub fn frame_count(&self) -> usize {
        self.frames.len()
    }

    pub fn stack_count(&self) -> usize {
        self.stacks.len()
    }

    pub fn trace_count(&self) -> usize {
        self.traces.all().len()
    }

    pub fn thread_count(&self) -> usize {
        self.threads.len()
    }

    /// An estimate of the heap memory that the tables hold, cheap enough to ask per sample.
    pub fn heap_bytes(&self) -> usize {
        self.boxed_bytes
            + self.names.heap_bytes()
            + self.methods.heap_bytes()
            + self.frames.heap_bytes()
            + self.stacks.heap_bytes()
            + self.traces.heap_bytes()
            + self.label_sets.heap_bytes()
            + self.threads.capacity() * size_of::<Thread>()
    }
}
