//! An analysed dump, and the plain questions about its objects.

mod queries;
mod sites;
mod stacks;

use std::io::Write;
use std::path::{Path, PathBuf};

use hprofrs_reader::Parsed;
use serde::{Deserialize, Serialize};

pub use self::queries::Link;
pub use self::sites::HeldSite;
pub(crate) use self::sites::SiteTally;
use self::stacks::Stacks;
pub use self::stacks::{Frame, Stack};
use crate::binary::{Lookup, Schema};
use crate::graph::{Graph, Outline};
use crate::histogram::{CLASS_CLASS, Kind};
use crate::jdk::{self, Role};
use crate::objects::{Objects, Via};
use crate::store::{Column, Store, open_column, private_file};
use crate::{Error, Histogram, Progress, Shelf, Stamp};

/// In an index: all that is no column.
const FACTS: &str = "facts";

/// An object of a [`Snapshot`]. Nodes are in the order of the dump.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Node(pub(crate) u32);

/// A dump with its references, dominator tree and shortest paths. [`Heap::analyse`](crate::Heap::analyse) makes one.
///
/// What the program stored in its objects comes only from the methods that speak of values, and from
/// [`Detail::Values`](crate::Detail::Values).
pub struct Snapshot {
    pub(crate) graph: Graph,
    pub(crate) facts: Facts,
    /// Only a binary dump has values.
    pub(crate) lookup: Option<Lookup>,
    pub(crate) store: Store,
    /// By kind.
    pub(crate) roles: Vec<Role>,
    /// That of class objects.
    pub(crate) class_kind: Option<Kind>,
    /// Encoded, if it was worked out with the index.
    pub(crate) waste: Option<Column<u8>>,
}

/// Where a dump came from, and what was wrong with the profile around it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    /// The file as it was named.
    path: PathBuf,
    pub origin: String,
    /// Of the profile. Those inside the dump are in its histogram.
    pub problems: Vec<String>,
    pub is_damaged: bool,
    /// About the input as a whole.
    pub warnings: Vec<String>,
}

impl Source {
    pub fn new(parsed: &Parsed, warnings: Vec<String>) -> Self {
        Self {
            path: parsed.origin.path.to_string_lossy().into_owned().into(),
            origin: parsed.origin.to_string(),
            problems: parsed.problems.iter().map(ToString::to_string).collect(),
            is_damaged: parsed.problems.iter().any(|problem| problem.is_damage()),
            warnings,
        }
    }

    /// A later question may name the same file in another way.
    fn rename(&mut self, path: &Path) {
        let (old, new) = (self.path.to_string_lossy(), path.to_string_lossy());
        for text in self.warnings.iter_mut().chain([&mut self.origin]) {
            if let Some(at) = if text.starts_with(&*old) { Some(0) } else { text.rfind(&*old) } {
                text.replace_range(at..at + old.len(), &new);
            }
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Facts {
    pub source: Source,
    pub histogram: Histogram,
    pub field_names: Vec<String>,
    /// By kind.
    superclasses: Vec<Option<Kind>>,
    pub stacks: Stacks,
}

impl Snapshot {
    /// The name of the column with the waste.
    pub(crate) const WASTE: &str = "waste";

    pub(crate) fn build(
        dump: &impl Objects,
        lookup: Option<Lookup>,
        parsed: &Parsed,
        source: Source,
        store: Store,
        progress: Progress<'_>,
    ) -> Result<Self, Error> {
        let traces = parsed.traces.iter();
        let sites = traces.filter(|&(_, &trace)| !parsed.profile.symbols.frames_of(trace).is_empty());
        let graph = Graph::build(dump, &sites.map(|(&serial, _)| serial).collect(), &store, progress)?;
        let histogram = dump.histogram().clone();
        let mut superclasses = vec![None; histogram.kind_count()];
        for class in &graph.outline.classes {
            let above = graph.edges.from(class.node).find(|&(via, _)| via == Via::SUPER);
            if let (Some(kind), Some((_, above))) = (class.kind, above) {
                superclasses[kind as usize] = graph.class(above).and_then(|above| above.kind);
            }
        }
        let stacks = Stacks::new(&graph.outline, &histogram, parsed);
        let field_names = dump.field_names().map(str::to_owned).collect();
        let facts = Facts { source, histogram, field_names, superclasses, stacks };
        Ok(Self::new(graph, facts, lookup, store))
    }

    fn new(graph: Graph, facts: Facts, lookup: Option<Lookup>, store: Store) -> Self {
        let (mut roles, class_kind) =
            (jdk::roles(&facts.histogram, &facts.superclasses), facts.histogram.kind(CLASS_CLASS));
        // Where a dump has no names for its fields, every collection would seem empty.
        if facts.field_names.iter().all(|name| name.starts_with('<')) {
            roles.iter_mut().filter(|role| **role != Role::Array).for_each(|role| *role = Role::Plain);
        }
        Self { roles, class_kind, graph, facts, lookup, store, waste: None }
    }

    /// Completes the index in the folder that has the columns.
    pub(crate) fn save(&self, folder: &Path) -> Result<(), Error> {
        let all = (&self.facts, &self.graph.outline, self.lookup.as_ref().map(|lookup| &lookup.schema));
        let bytes = postcard::to_stdvec(&all).map_err(|error| Error::Index(std::io::Error::other(error)))?;
        private_file(&folder.join(FACTS))?.write_all(&bytes).map_err(Error::Index)
    }

    /// From the index that an earlier question left, if the file is still the same. `path` is its name in messages.
    pub fn recall(shelf: &Shelf, stamp: &Stamp, path: &Path) -> Option<Self> {
        let folder = shelf.find(stamp)?;
        let (mut facts, outline, schema): (Facts, Outline, Option<Schema>) =
            postcard::from_bytes(&open_column(&folder, FACTS)?).ok()?;
        facts.source.rename(path);
        let (lookup, waste) = match schema {
            Some(schema) => {
                (Some(Lookup::open(schema, stamp.path(), &folder)?), Some(open_column(&folder, Self::WASTE)?))
            }
            None => (None, None),
        };
        Some(Self { waste, ..Self::new(Graph::open(&folder, outline)?, facts, lookup, Store::default()) })
    }

    pub fn source(&self) -> &Source {
        &self.facts.source
    }

    pub fn histogram(&self) -> &Histogram {
        &self.facts.histogram
    }

    /// The innermost first.
    pub fn frames(&self, stack: Stack) -> impl ExactSizeIterator<Item = &Frame> + Clone {
        self.facts.stacks.frames(stack)
    }

    /// References to objects that the dump lacks.
    pub fn dangling_references(&self) -> u64 {
        self.graph.outline.dangling
    }

    /// Whether the dump has the values of primitive fields and elements, which a text dump has not.
    pub fn has_values(&self) -> bool {
        self.lookup.is_some()
    }
}
