//! Virtual threads whose roots a dump lacks.
//!
//! A parked thread's frames lie in stack chunks. A dump has those objects, but never the frames in them, and before
//! JDK 22 HotSpot does not give their references as roots either (JDK-8321565).

use crate::{Node, RootKind, Snapshot};

/// From a thread to its frames. It has no chunk before it first parks, or after it has ended.
const WAY: [&str; 3] =
    ["java.lang.VirtualThread", "java.lang.VirtualThread$VThreadContinuation", "jdk.internal.vm.StackChunk"];

impl Snapshot {
    /// Virtual threads whose local variables the dump does not give. What only those hold is unreached.
    pub fn threads_without_roots(&self) -> u64 {
        let kinds = WAY
            .map(|class| self.histogram().kind(class).filter(|_| self.histogram().class(class).objects > 0));
        let [Some(thread), Some(continuation), Some(chunk)] = kinds else { return 0 };
        let step =
            |from: Node, kind| self.references(from).map(|(_, to)| to).find(|&to| self.kind(to) == kind);
        // A dumper that lists a thread's locals also lists the thread.
        let is_listed = |node| self.root_kinds(node).any(|kind| matches!(kind, RootKind::Thread { .. }));
        let nodes = (0..self.graph.forms.len() as u32).map(Node);
        let unlisted = nodes.filter(|&node| self.kind(node) == thread && !is_listed(node));
        unlisted.filter_map(|node| step(step(node, continuation)?, chunk)).count() as u64
    }
}
