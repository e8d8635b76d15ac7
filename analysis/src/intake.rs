//! Brings the symbols of one profile into those of a collection.

use hprofrs_model::spark::TASK_LABEL;
use hprofrs_model::{
    Frame, FrameId, LabelsId, Map, Method, MethodId, MovingStacks, NameId, Site, Symbols, Thread, ThreadId,
    Trace, TraceId, names,
};

use crate::spark::{Context, stage_of};

/// Equal threads of different profiles are one. The number keeps those of one profile apart.
pub(crate) type SharedThreads = Map<(Thread, usize), ThreadId>;

/// Translates the handles of `from` into handles of `into`, copying only what is asked for.
pub(crate) struct Intake<'a> {
    from: &'a Symbols,
    into: &'a mut Symbols,
    threads: Vec<ThreadId>,
    frames: Frames<'a>,
    stacks: MovingStacks,
    labels: Map<(LabelsId, bool), Option<LabelsId>>,
    traces: Vec<Option<TraceId>>,
    /// By trace, and empty until one has a context.
    contexts: Vec<Option<Context>>,
}

/// The part of an intake that needs no stacks.
struct Frames<'a> {
    from: &'a Symbols,
    drops_numbering: bool,
    classes: Vec<Option<NameId>>,
    methods: Vec<Option<MethodId>>,
    frames: Vec<Option<FrameId>>,
}

impl<'a> Intake<'a> {
    /// So many sites are prepared at once. Their stacks fit in the first cache.
    pub const BATCH: usize = 64;

    /// Takes the stacks out of `from`.
    pub fn new(
        from: &'a mut Symbols,
        into: &'a mut Symbols,
        shared: &mut SharedThreads,
        drops_numbering: bool,
    ) -> Self {
        let (stacks, from) = (MovingStacks::out_of(from), &*from);
        let mut namesakes: Map<Thread, usize> = Map::default();
        let threads = (0..from.thread_count()).map(|index| {
            let Thread { name, group, parent_group, ended } = from.thread(ThreadId::from_index(index));
            let mut copy = |name| into.intern_name(from.name(name));
            let thread = Thread {
                name: copy(name),
                group: group.map(&mut copy),
                parent_group: parent_group.map(copy),
                ended,
            };
            let number = *namesakes.entry(thread).and_modify(|count| *count += 1).or_default();
            *shared.entry((thread, number)).or_insert_with(|| into.add_thread(thread))
        });
        Self {
            threads: threads.collect(),
            from,
            into,
            frames: Frames {
                from,
                drops_numbering,
                classes: vec![None; from.name_count()],
                methods: vec![None; from.method_count()],
                frames: vec![None; from.frame_count()],
            },
            stacks,
            labels: Map::default(),
            traces: vec![None; from.trace_count()],
            contexts: Vec::new(),
        }
    }

    /// Makes [`Self::site`] quicker for these sites, if they come next. It meets names in the same order, so that
    /// the handles are the same with and without it.
    pub fn prepare(&mut self, sites: &[Site]) {
        let is_new = |site: &&Site| self.traces[site.trace.index()].is_none();
        let stacks =
            Vec::from_iter(sites.iter().filter(is_new).map(|site| self.from.trace(site.trace).stack));
        self.stacks.fetch_sources(&stacks, self.into);
        for &Site { class, trace: id } in sites {
            class.inspect(|&class| _ = self.frames.class(class, self.into));
            if self.traces[id.index()].is_none() {
                let stack = self.from.trace(id).stack;
                self.stacks.translate(stack, self.into, |frame, into| self.frames.frame(frame, into));
                self.labels(id, stage_of(id, self.from).is_some());
            }
        }
        self.stacks.fetch_targets(&stacks, self.into);
    }

    /// Without that of a stage's task.
    fn labels(&mut self, id: TraceId, is_staged: bool) -> Option<LabelsId> {
        let labels = self.from.trace(id).labels?;
        *self.labels.entry((labels, is_staged)).or_insert_with(|| {
            self.into.intern_labels(self.from.labels_of(id).filter(|it| !(is_staged && it.0 == TASK_LABEL)))
        })
    }

    /// A row of a Spark stage gets its bare stack, and the rest of its trace as a context.
    pub fn site(&mut self, Site { class, trace }: Site) -> (Site, Option<Context>) {
        let class = class.map(|class| self.frames.class(class, self.into));
        let translated = self.traces[trace.index()].unwrap_or_else(|| self.new_trace(trace));
        (Site { class, trace: translated }, self.contexts.get(trace.index()).copied().flatten())
    }

    fn new_trace(&mut self, id: TraceId) -> TraceId {
        let Trace { stack, thread, .. } = self.from.trace(id);
        let stack = self.stacks.move_into(stack, self.into, |frame, into| self.frames.frame(frame, into));
        let thread = thread.map(|thread| self.threads[thread.index()]);
        let is_staged = stage_of(id, self.from).is_some();
        let mut trace = Trace { stack, thread, labels: self.labels(id, is_staged) };
        if is_staged {
            let (thread, labels, stack) =
                (trace.thread.take(), trace.labels.take(), self.into.intern_stack(&[]));
            let task =
                self.from.labels_of(id).find(|it| it.0 == TASK_LABEL).and_then(|label| label.1.parse().ok());
            self.contexts.resize(self.traces.len(), None);
            self.contexts[id.index()] =
                Some(Context { trace: self.into.intern_trace_of(Trace { stack, thread, labels }), task });
        }
        *self.traces[id.index()].insert(self.into.intern_trace_of(trace))
    }
}

impl Frames<'_> {
    #[inline]
    fn frame(&mut self, id: FrameId, into: &mut Symbols) -> FrameId {
        self.frames[id.index()].unwrap_or_else(|| self.new_frame(id, into))
    }

    #[cold]
    fn new_frame(&mut self, id: FrameId, into: &mut Symbols) -> FrameId {
        let frame = self.from.frame(id);
        let method =
            self.methods[frame.method.index()].unwrap_or_else(|| self.new_method(frame.method, into));
        *self.frames[id.index()].insert(into.intern_frame(Frame { method, ..frame }))
    }

    fn new_method(&mut self, id: MethodId, into: &mut Symbols) -> MethodId {
        let (from, method) = (self.from, self.from.method(id));
        let class = self.class(method.class, into);
        let is_renamed = into.name(class).len() != from.name(method.class).len();
        // The source file of a C function is its library, which also names the functions that have no symbol.
        let library = method.source_file.filter(|_| from.name(method.class) == names::NATIVE_CLASS);
        let mut copy = |name| match library == Some(name) {
            true => into.intern_name(&names::library_name(from.name(name))),
            false => into.intern_name(from.name(name)),
        };
        let (name, descriptor) = (copy(method.name), copy(method.descriptor));
        let source_file = method.source_file.filter(|_| !is_renamed).map(copy);
        *self.methods[id.index()].insert(into.intern_method(Method { class, name, descriptor, source_file }))
    }

    fn class(&mut self, id: NameId, into: &mut Symbols) -> NameId {
        *self.classes[id.index()].get_or_insert_with(|| {
            let name = self.from.name(id);
            let element = name.trim_end_matches("[]");
            match without_numbering(element) {
                stem if self.drops_numbering && stem != element => {
                    into.intern_name(&[stem, &name[element.len()..]].concat())
                }
                _ => into.intern_name(name),
            }
        })
    }
}

/// Drops what a JVM makes up for a class that it generates. Builds of one program can differ in more, which is
/// for [`crate::diff`] to match; this runs for every class of every task, and has to be quick.
fn without_numbering(class: &str) -> &str {
    // No class name starts with a digit, so that is the address or hash of a hidden class.
    let hidden = class.rsplit_once('.').filter(|(_, last)| last.starts_with(|c: char| c.is_ascii_digit()));
    let class = hidden.map_or(class, |(name, _)| name);
    // JFR gives it both.
    let class = class.split_once("+0x").or(class.split_once(".0x")).map_or(class, |(name, _)| name);
    let stem = class.trim_end_matches(|c: char| c.is_ascii_digit());
    let generated = ["$$Lambda$", ".$Proxy", ".GeneratedMethodAccessor", ".GeneratedConstructorAccessor"];
    if generated.iter().any(|end| stem.ends_with(end)) { stem.trim_end_matches('$') } else { class }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_numbers_that_a_jvm_made_up_are_dropped() {
        for (given, expected) in [
            ("a.B$$Lambda$1.471910020", "a.B$$Lambda"),
            ("a.B$$Lambda.0x00007f3a94000a00", "a.B$$Lambda"),
            ("java.lang.invoke.LambdaForm$MH.0x0000000800c0a400", "java.lang.invoke.LambdaForm$MH"),
            ("a.B$$Lambda$14+0x0000000800c03000.1791741888", "a.B$$Lambda"),
            ("a.B$$Lambda.0x0000000800c03000.1791741888", "a.B$$Lambda"),
            ("com.sun.proxy.$Proxy3", "com.sun.proxy.$Proxy"),
            ("sun.reflect.GeneratedMethodAccessor12", "sun.reflect.GeneratedMethodAccessor"),
            ("a.v2.Base64$1", "a.v2.Base64$1"),
        ] {
            assert_eq!(without_numbering(given), expected);
        }
    }
}
