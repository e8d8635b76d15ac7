//! Threads, with their stacks and what each frame holds.

use std::cmp::Reverse;

use foldhash::HashMap;

use crate::{Datum, Node, RootKind, Snapshot, Stack};

/// Its name is a value, and comes from [`Snapshot::thread_name`].
#[derive(Clone, Debug)]
pub struct Thread {
    pub serial: u32,
    /// Its `Thread`, if the dump has that.
    pub object: Option<Node>,
    pub stack: Stack,
    /// By depth, and in each frame the largest first.
    pub locals: Vec<Local>,
    /// By its object and its locals, except classes. What other threads have at hand too counts for each.
    pub retained_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Local {
    /// The index of its frame in the stack. `None` for what only the thread's native code holds.
    pub depth: Option<u32>,
    pub object: Node,
}

impl Snapshot {
    /// Those that hold the most first. The original agent's dumps have none, since it mixes them up.
    pub fn threads(&self) -> Vec<Thread> {
        let mut locals: HashMap<u32, Vec<Local>> = HashMap::default();
        for &(node, kind) in &self.graph.outline.roots {
            let (thread, depth) = match kind {
                RootKind::JavaFrame { thread, depth } | RootKind::JniLocal { thread, depth } => {
                    (thread, Some(depth))
                }
                RootKind::NativeStack { thread } | RootKind::ThreadBlock { thread } => (thread, None),
                _ => continue,
            };
            locals.entry(thread).or_default().push(Local { depth, object: Node(node) });
        }
        let threads = self.facts.stacks.threads.iter().map(|(&serial, &(object, stack))| {
            let (object, frames) = (object.map(Node), self.frames(stack).len());
            let mut locals = locals.remove(&serial).unwrap_or_default();
            locals
                .iter_mut()
                .for_each(|local| local.depth = local.depth.filter(|&depth| (depth as usize) < frames));
            locals.sort_by_cached_key(|&Local { depth, object }| {
                (depth.unwrap_or(u32::MAX), Reverse(self.retained(object).bytes), object)
            });
            locals.dedup();
            let held =
                locals.iter().map(|local| local.object).filter(|node| self.graph.class(node.0).is_none());
            Thread {
                serial,
                object,
                stack,
                retained_bytes: self.retained_by_all(held.chain(object)).bytes,
                locals,
            }
        });
        let mut threads: Vec<Thread> = threads.collect();
        threads.sort_by_key(|thread| (Reverse(thread.retained_bytes), thread.serial));
        threads
    }

    /// The value of a `Thread`'s name.
    pub fn thread_name(&self, thread: Node) -> Option<String> {
        self.text(self.value_of(thread, "name")?.object()?).filter(|name| !name.is_empty())
    }

    /// As `Thread.getState` would say. Only a platform thread's is known.
    pub fn thread_state(&self, thread: Node) -> Option<&'static str> {
        /// JVMTI's bits.
        const STATES: [(i64, &str); 5] = [
            (0x4, "RUNNABLE"),
            (0x400, "BLOCKED"),
            (0x10, "WAITING"),
            (0x20, "TIMED_WAITING"),
            (0x2, "TERMINATED"),
        ];
        // JDK 19 moved the field.
        let holder = self.value_of(thread, "holder").and_then(Datum::object);
        let status =
            holder.into_iter().chain([thread]).find_map(|node| self.integer(node, "threadStatus"))?;
        STATES.into_iter().find(|(bit, _)| status & bit != 0).map(|(_, state)| state)
    }
}
