//! Builds the graph in two passes: one numbers the objects, the other resolves their references.

use foldhash::{HashMap, HashSet};

use super::index::{Entry, Index};
use super::unknown_roots::unknown_roots;
use super::{Edges, Graph, Node};
use crate::objects::{Object, Objects, Via, Visitor};
use crate::{Error, Root, RootKind, parallel};

/// The loaders that live as long as the JVM, beside the bootstrap loader.
const BUILT_IN_LOADERS: [&str; 4] = [
    "jdk.internal.loader.ClassLoaders$AppClassLoader",
    "jdk.internal.loader.ClassLoaders$PlatformClassLoader",
    "sun.misc.Launcher$AppClassLoader",
    "sun.misc.Launcher$ExtClassLoader",
];

/// Leaves the highest numbers free to serve as marks.
const MOST: usize = u32::MAX as usize - 8;

#[derive(Default)]
struct Listing {
    objects: Vec<Object>,
    roots: Vec<Root>,
}

impl Visitor for Listing {
    const WANTS_REFERENCES: bool = false;

    #[inline]
    fn object(&mut self, object: Object) {
        self.objects.push(object);
    }

    fn root(&mut self, root: Root) {
        self.roots.push(root);
    }
}

struct Linker<'a> {
    index: &'a Index,
    permanent_classes: &'a HashSet<u64>,
    starts: Vec<usize>,
    targets: Vec<Node>,
    dangling: u64,
}

impl Visitor for Linker<'_> {
    const WANTS_REFERENCES: bool = true;

    #[inline]
    fn object(&mut self, _: Object) {
        self.starts.push(self.targets.len());
    }

    #[inline]
    fn reference(&mut self, target: u64, via: Via<'_>) {
        // An edge to a root changes nothing, and there would be one for nearly every object.
        if matches!(via, Via::Class) && self.permanent_classes.contains(&target) {
            return;
        }
        match self.index.node(target) {
            Some(node) => self.targets.push(node),
            None => self.dangling += u64::from(matches!(via, Via::Field(_) | Via::Element(_))),
        }
    }
}

impl Graph {
    /// `is_site` says whether a trace serial stands for a known stack.
    pub fn build(dump: &impl Objects, is_site: impl Fn(u32) -> bool) -> Result<Self, Error> {
        let count = dump.histogram().total().objects as usize;
        if count > MOST {
            return Err(Error::TooLarge);
        }
        let mut graph = Self {
            edges: Edges { starts: Vec::with_capacity(count + 1), targets: Vec::new() },
            kinds: Vec::with_capacity(count),
            sizes: Vec::with_capacity(count),
            huge_sizes: HashMap::default(),
            piece_starts: Vec::new(),
            roots: Vec::new(),
            permanent_classes: Vec::new(),
            traced: Vec::new(),
            dangling: 0,
        };
        let index = Index::new(graph.number(dump, is_site)?);
        graph.roots.iter_mut().for_each(|(root, node)| *node = index.node(root.object));

        let is_built_in = |loader| {
            let class = index.node(loader).map(|node| dump.histogram().name(graph.kinds[node as usize]));
            loader == 0 || class.is_some_and(|class| BUILT_IN_LOADERS.contains(&class))
        };
        let permanent = dump.class_loaders().filter(|&(_, loader)| is_built_in(loader));
        let permanent: Vec<u64> = permanent.map(|(class, _)| class).collect();
        graph.permanent_classes = permanent.iter().filter_map(|&class| index.node(class)).collect();
        graph.link(dump, &index, &permanent.into_iter().collect())?;
        if let Some(softly_held) = dump.softly_held_if_rootless() {
            let softly_held = softly_held.into_iter().filter_map(|id| index.node(id));
            let held = graph.permanent_classes.iter().copied().chain(softly_held);
            let roots = unknown_roots(graph.kinds.len(), |node| graph.edges.from(node), held);
            let root = Root { object: 0, kind: RootKind::Inferred };
            graph.roots.extend(roots.into_iter().map(|node| (root, Some(node))));
        }
        Ok(graph)
    }

    fn number(&mut self, dump: &impl Objects, is_site: impl Fn(u32) -> bool) -> Result<Vec<Entry>, Error> {
        let mut entries = Vec::with_capacity(self.kinds.capacity());
        let list = |piece| {
            let mut listing = Listing::default();
            dump.walk(piece, &mut listing).map(|()| listing)
        };
        let mut last_trace = None;
        parallel::in_order(dump.piece_count(), list, |_, listing| {
            let Listing { objects, roots } = listing?;
            if entries.len() + objects.len() > MOST {
                return Err(Error::TooLarge);
            }
            self.piece_starts.push(entries.len() as Node);
            self.roots.extend(roots.into_iter().map(|root| (root, None)));
            for object in objects {
                let node = entries.len() as Node;
                entries.push(Entry { id: object.id, node });
                self.kinds.push(object.kind);
                self.sizes.push(object.bytes.try_into().unwrap_or(u32::MAX));
                if object.bytes >= u32::MAX.into() {
                    self.huge_sizes.insert(node, object.bytes);
                }
                // Nearly all objects have the same serial, that of the empty trace.
                if last_trace != Some(object.trace) {
                    if is_site(object.trace) {
                        self.traced.push((node, object.trace));
                    } else {
                        last_trace = Some(object.trace);
                    }
                }
            }
            Ok(())
        })?;
        Ok(entries)
    }

    fn link(
        &mut self,
        dump: &impl Objects,
        index: &Index,
        permanent_classes: &HashSet<u64>,
    ) -> Result<(), Error> {
        let link = |piece| {
            let mut linker =
                Linker { index, permanent_classes, starts: Vec::new(), targets: Vec::new(), dangling: 0 };
            dump.walk(piece, &mut linker).map(|()| linker)
        };
        let Edges { starts, targets } = &mut self.edges;
        parallel::in_order(dump.piece_count(), link, |_, linker| {
            let linker = linker?;
            if targets.len() + linker.targets.len() > MOST {
                return Err(Error::TooLarge);
            }
            starts.extend(linker.starts.iter().map(|start| (targets.len() + start) as u32));
            targets.extend(linker.targets);
            self.dangling += linker.dangling;
            Ok(())
        })?;
        starts.push(targets.len() as u32);
        if self.edges.node_count() == self.kinds.len() { Ok(()) } else { Err(Error::Changed) }
    }
}
