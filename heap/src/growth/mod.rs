//! The heap by the paths that hold it, in terms that stay the same from one dump to the next.
//!
//! Dominators do not: a second reference, even from a local variable, moves an object to the top of that tree. So each
//! object is booked to the first path that reaches it. Statics come first, then threads, and then the other roots,
//! the outermost frames first. Among those the path of the fewest steps wins, and among equals the first by name. An
//! object's path so has all that the object retains beneath it, and perhaps some that it shares.

mod holding;
mod search;

pub use self::holding::{Holding, Holdings, Naming};
use self::search::Search;
use crate::{Amount, Detail, Node, RootKind, Snapshot};

impl Snapshot {
    /// Their own bytes add up to all that is reachable.
    pub fn holdings(&self, naming: Naming) -> Holdings {
        let mut search = Search::new(self, naming);
        let classes = self.graph.outline.classes.iter().map(|class| Node(class.node));
        let mut classes: Vec<Node> = classes.filter(|&class| self.is_reachable(class)).collect();
        classes.sort_by_key(|&class| self.represented_class(class));
        classes.retain(|&class| search.take(class));

        let mut roots = self.graph.outline.roots.clone();
        let threads = roots.extract_if(.., |(_, kind)| matches!(kind, RootKind::Thread { .. }));
        let threads: Vec<_> = threads.filter(|&(node, _)| search.take(Node(node))).collect();

        search.start_at_classes(classes);
        search.run();
        for (words, nodes) in self.by_root(threads, naming) {
            search.start(words, nodes);
        }
        search.run();
        for (words, mut nodes) in self.by_root(roots, naming) {
            nodes.retain(|&node| search.take(node));
            search.start(words, nodes);
            search.run();
        }
        search.finish()
    }

    /// The reachable instances of each class.
    pub fn reachable_classes(&self) -> Vec<(&str, Amount)> {
        let unreached: foldhash::HashMap<&str, Amount> = self.unreached().into_iter().collect();
        let classes = self.histogram().classes().into_iter().map(|(name, all)| {
            let rest = unreached.get(name).copied().unwrap_or_default();
            (
                name,
                Amount { objects: all.objects - rest.objects, bytes: all.bytes.saturating_sub(rest.bytes) },
            )
        });
        classes.filter(|(_, amount)| amount.objects > 0).collect()
    }

    /// Roots in words, in the order in which they get their turn.
    fn by_root(&self, roots: Vec<(u32, RootKind)>, naming: Naming) -> Vec<(String, Vec<Node>)> {
        let mut by_kind: hprofrs_model::Map<RootKind, Vec<Node>> = Default::default();
        roots.into_iter().for_each(|(node, kind)| by_kind.entry(kind).or_default().push(Node(node)));
        let mut ordered: std::collections::BTreeMap<(usize, String), Vec<Node>> = Default::default();
        for (kind, nodes) in by_kind {
            let mut words = self.root_words(kind, Detail::Shape);
            let mut callers = usize::MAX;
            if let RootKind::JavaFrame { thread, depth } | RootKind::JniLocal { thread, depth } = kind
                && let Some(&(_, stack)) = self.facts.stacks.threads.get(&thread)
                && let Some(frame) = self.frames(stack).nth(depth as usize)
            {
                words = words.replace(&frame.method, &(naming.method)(&frame.method));
                callers = self.frames(stack).len() - depth as usize;
            }
            ordered.entry((callers, words)).or_default().extend(nodes);
        }
        ordered.into_iter().map(|((_, words), nodes)| (words, nodes)).collect()
    }
}
