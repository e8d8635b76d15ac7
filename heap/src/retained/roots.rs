//! Roots in words.

use foldhash::HashMap;
use hprofrs_reader::Parsed;

use crate::RootKind;
use crate::graph::{Graph, Node};
use crate::objects::Objects;

/// The original agent opens each dump with a root for this thread, which does not exist.
const MADE_UP_THREAD: u32 = 200_000;

pub(super) struct RootNames<'a, D> {
    dump: &'a D,
    parsed: &'a Parsed,
    /// The most telling reason for each root.
    kinds: HashMap<Node, RootKind>,
    /// By serial: the thread's object, and the serial of its stack's trace.
    threads: HashMap<u32, (u64, u32)>,
    /// By serial. Each takes a search of the dump.
    thread_names: HashMap<u32, Option<String>>,
}

impl<'a, D: Objects> RootNames<'a, D> {
    pub fn new(dump: &'a D, graph: &Graph, parsed: &'a Parsed) -> Self {
        let rank = |kind: &RootKind| match kind {
            RootKind::Thread { .. } => 0,
            RootKind::JavaFrame { .. } => 1,
            RootKind::Unknown => 3,
            _ => 2,
        };
        let (mut kinds, mut threads) = (HashMap::default(), HashMap::default());
        for &(root, node) in &graph.roots {
            if let RootKind::Thread { thread, trace } = root.kind {
                threads.insert(thread, (root.object, trace));
            }
            if let Some(node) = node {
                let known = kinds.entry(node).or_insert(root.kind);
                *known = std::cmp::min_by_key(*known, root.kind, rank);
            }
        }
        // That agent books a local to the thread that allocated it, and gives no thread its real stack.
        if threads.get(&MADE_UP_THREAD).is_some_and(|&(object, _)| object == 0) {
            threads.clear();
        }
        Self { dump, parsed, kinds, threads, thread_names: HashMap::default() }
    }

    pub fn describe(&mut self, node: Node) -> String {
        let (what, thread, depth) = match self.kinds.get(&node).copied().unwrap_or(RootKind::SystemClass) {
            RootKind::Thread { thread, .. } => {
                return self.thread(thread).map_or("<thread>".to_owned(), |thread| format!("<{thread}>"));
            }
            RootKind::JavaFrame { thread, depth } => ("local variable", Some(thread), Some(depth)),
            RootKind::JniLocal { thread, depth } => ("JNI local", Some(thread), Some(depth)),
            RootKind::NativeStack { thread } => ("native stack", Some(thread), None),
            RootKind::ThreadBlock { thread } => ("thread block", Some(thread), None),
            RootKind::JniGlobal => ("JNI global", None, None),
            RootKind::SystemClass => ("system class", None, None),
            RootKind::Monitor => ("held monitor", None, None),
            RootKind::Inferred => ("unknown root, such as a local variable", None, None),
            RootKind::Unknown => ("other root", None, None),
        };
        let method = thread.zip(depth).and_then(|(thread, depth)| self.method(thread, depth));
        let method = method.map(|method| format!(" in {method}")).unwrap_or_default();
        let thread = thread.and_then(|thread| self.thread(thread)).map(|thread| format!(", {thread}"));
        format!("<{what}{method}{}>", thread.unwrap_or_default())
    }

    fn thread(&mut self, serial: u32) -> Option<String> {
        let &(object, _) = self.threads.get(&serial)?;
        let name = self.thread_names.entry(serial).or_insert_with(|| self.dump.thread_name(object));
        Some(name.as_ref().map_or_else(|| format!("thread {serial}"), |name| format!("thread \"{name}\"")))
    }

    fn method(&self, thread: u32, depth: u32) -> Option<String> {
        let symbols = &self.parsed.profile.symbols;
        let trace = self.parsed.traces.get(&self.threads.get(&thread)?.1)?;
        let frame = symbols.frames_of(*trace).get(depth as usize)?;
        Some(symbols.qualified_name(symbols.frame(*frame).method))
    }
}
