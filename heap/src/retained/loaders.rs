//! Class loaders that should have died, and classes that are loaded many times.

use std::cmp::Reverse;

use hprofrs_model::Map;

use crate::graph::Class;
use crate::histogram::Kind;
use crate::{Datum, Literal, Node, Snapshot};

#[derive(Clone, Debug, Default)]
pub struct Loaders {
    /// The largest first. [`Snapshot::path`] says what keeps each.
    pub suspects: Vec<SuspectLoader>,
    /// Those with the most copies first.
    pub repeated_classes: Vec<RepeatedClass>,
}

#[derive(Clone, Debug)]
pub struct SuspectLoader {
    pub object: Node,
    pub suspicion: Suspicion,
    /// How many it has defined.
    pub classes: u64,
    /// By the loader and its classes.
    pub retained_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Suspicion {
    /// A `URLClassLoader` on which `close` was called.
    Closed,
    /// Its `state` is `STOPPED` or `DESTROYED`, as that of an undeployed application in Tomcat.
    Stopped,
    /// Other loaders of its class have most of its classes too. No dump says which of them is the latest.
    Repeated,
}

#[derive(Clone, Debug)]
pub struct RepeatedClass {
    pub name: String,
    /// One for each copy; `None` is the bootstrap loader.
    pub loaders: Vec<Option<Node>>,
}

impl Snapshot {
    /// Only what is strongly reachable counts.
    pub fn loaders(&self) -> Loaders {
        let mut by_loader: Map<Node, Vec<(Kind, Node)>> = Map::default();
        let mut by_name: Map<Kind, Vec<Option<Node>>> = Map::default();
        for &Class { node, kind, loader, is_permanent } in &self.graph.outline.classes {
            let (class, loader) = (Node(node), loader.map(Node));
            let is_own = |&kind: &Kind| !self.histogram().name(kind).ends_with("[]");
            // A loader keeps its classes, though not every dump shows how.
            let is_alive = self.is_reachable(class) || loader.is_some_and(|loader| self.is_reachable(loader));
            let Some(kind) = kind.filter(is_own).filter(|_| is_alive) else { continue };
            by_name.entry(kind).or_default().push(loader);
            if let Some(loader) = loader.filter(|_| !is_permanent) {
                by_loader.entry(loader).or_default().push((kind, class));
            }
        }
        // Hidden classes of one loader may share a name.
        for loaders in by_name.values_mut() {
            loaders.sort_unstable();
            loaders.dedup();
        }
        let mut copies: Map<(Kind, Kind), u32> = Map::default();
        for (&kind, loaders) in &by_name {
            loaders
                .iter()
                .flatten()
                .for_each(|&loader| *copies.entry((kind, self.kind(loader))).or_default() += 1);
        }

        let suspects = by_loader.into_iter().filter_map(|(object, classes)| {
            let repeated =
                classes.iter().filter(|&&(kind, _)| copies[&(kind, self.kind(object))] > 1).count();
            let suspicion =
                self.end_of(object).or((2 * repeated > classes.len()).then_some(Suspicion::Repeated))?;
            let retained_bytes =
                self.retained_by_all(classes.iter().map(|&(_, class)| class).chain([object])).bytes;
            Some(SuspectLoader { object, suspicion, classes: classes.len() as u64, retained_bytes })
        });
        let mut suspects: Vec<_> = suspects.collect();
        suspects.sort_by_key(|suspect| Reverse(suspect.retained_bytes));
        let repeated = by_name.into_iter().filter(|(_, loaders)| loaders.len() > 1);
        let mut repeated_classes: Vec<_> = repeated
            .map(|(kind, loaders)| RepeatedClass { name: self.histogram().name(kind).to_owned(), loaders })
            .collect();
        repeated_classes.sort_by(|a, b| b.loaders.len().cmp(&a.loaders.len()).then(a.name.cmp(&b.name)));
        Loaders { suspects, repeated_classes }
    }

    /// How its program has ended a loader.
    fn end_of(&self, loader: Node) -> Option<Suspicion> {
        if self.field(loader, "ucp").and_then(|path| self.value_of(path, "closed"))
            == Some(Datum::Boolean(true))
        {
            return Some(Suspicion::Closed);
        }
        let Literal::Constant(state) = self.literal(self.field(loader, "state")?)? else { return None };
        matches!(&*state, "STOPPED" | "DESTROYED").then_some(Suspicion::Stopped)
    }
}
