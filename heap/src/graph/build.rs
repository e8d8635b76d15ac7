//! Builds the graph in two passes: one numbers the objects, the other resolves their references.

use foldhash::HashSet;
use hprofrs_model::{Map, Set};

use super::dominators::{self, Dominators};
use super::edges::Edges;
use super::ids::Ids;
use super::ranks::{ABSENT, Ranks};
use super::referrers::Referrers;
use super::tree::{Form, Tree};
use super::unknown_roots::unknown_roots;
use super::{Class, Graph, Outline};
use crate::histogram::Kind;
use crate::objects::{Object, Objects, Via, Visitor};
use crate::progress::Progress;
use crate::store::{Column, Store};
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

/// How many references are resolved together.
const BATCH: usize = 4096;

/// The objects of one piece, numbered from 0.
struct Listing<'a> {
    sites: &'a HashSet<u32>,
    ids: Vec<u64>,
    /// Indexes into `table`.
    forms: Vec<u32>,
    table: Set<Form>,
    places: Vec<[u64; 3]>,
    /// How many objects those hold.
    placed: usize,
    /// Objects with the serial of their trace.
    traced: Vec<(usize, u32)>,
    roots: Vec<Root>,
    /// Nearly all objects have the same serial, that of the empty trace.
    no_site: Option<u32>,
}

impl Visitor for Listing<'_> {
    const WANTS_REFERENCES: bool = false;

    #[inline]
    fn object(&mut self, Object { id, kind, bytes, trace }: Object) {
        if self.no_site != Some(trace) {
            if self.sites.contains(&trace) {
                self.traced.push((self.ids.len(), trace));
            } else {
                self.no_site = Some(trace);
            }
        }
        self.ids.push(id);
        let form = Form { kind, bytes };
        self.forms
            .push(self.table.get_index_of(&form).unwrap_or_else(|| self.table.insert_full(form).0) as u32);
    }

    fn root(&mut self, root: Root) {
        self.roots.push(root);
    }

    fn stretch(&mut self, start: u64, end: u64) {
        let first = std::mem::replace(&mut self.placed, self.ids.len());
        self.places.push([first as u64, start, end]);
    }
}

/// What the first pass gives.
struct Numbered {
    ids: Column<u64>,
    forms: Column<u32>,
    places: Column<[u64; 3]>,
    /// By node.
    traced: Column<[u32; 2]>,
    roots: Vec<Root>,
}

/// The references of one piece.
struct Linker<'a> {
    ranks: &'a Ranks<'a>,
    permanent_classes: &'a HashSet<u64>,
    starts: Vec<u32>,
    targets: Vec<u32>,
    labels: Vec<u32>,
    /// The ids of the latest references, which are not among the targets yet.
    unresolved: Vec<u64>,
    dangling: u64,
}

impl Visitor for Linker<'_> {
    const WANTS_REFERENCES: bool = true;

    #[inline]
    fn object(&mut self, _: Object) {
        self.starts.push(self.labels.len() as u32);
    }

    #[inline]
    fn reference(&mut self, target: u64, via: Via) {
        // An edge to a root changes nothing, and there would be one for nearly every object.
        if matches!(via, Via::Class) && self.permanent_classes.contains(&target) {
            return;
        }
        self.labels.push(via.pack());
        self.unresolved.push(target);
        if self.unresolved.len() == BATCH {
            self.resolve();
        }
    }
}

impl Linker<'_> {
    fn resolve(&mut self) {
        self.targets.extend(self.ranks.nodes(&self.unresolved));
        self.unresolved.clear();
    }

    /// Takes out the references to objects that the dump lacks.
    fn finish(mut self) -> Self {
        self.resolve();
        if !self.targets.contains(&ABSENT) {
            return self;
        }
        let (mut kept, mut starts) = (0, self.starts.iter_mut().peekable());
        for edge in 0..=self.targets.len() {
            while let Some(start) = starts.next_if(|start| **start as usize == edge) {
                *start = kept as u32;
            }
            let Some((&target, &label)) = self.targets.get(edge).zip(self.labels.get(edge)) else { break };
            if target == ABSENT {
                self.dangling += u64::from(!matches!(Via::unpack(label), Via::Class | Via::Internal(_)));
            } else {
                (self.targets[kept], self.labels[kept]) = (target, label);
                kept += 1;
            }
        }
        self.targets.truncate(kept);
        self.labels.truncate(kept);
        self
    }
}

impl Graph {
    /// `sites` has the serials of the traces that stand for a known stack.
    pub fn build(
        dump: &impl Objects,
        sites: &HashSet<u32>,
        store: &Store,
        progress: Progress<'_>,
    ) -> Result<Self, Error> {
        if dump.histogram().total().objects > MOST as u64 {
            return Err(Error::TooLarge);
        }
        let mut outline = Outline::default();
        let Numbered { ids, forms, places, traced, roots } =
            number(dump, sites, &mut outline, store, progress)?;
        let ids = Ids::new(ids, store)?;
        outline.scale = ids.scale;
        for Root { object, kind } in roots {
            match (ids.node(object), kind) {
                (Some(node), _) => outline.roots.push((node, kind)),
                (None, RootKind::Thread { thread, trace }) => {
                    outline.absent_threads.push((object, thread, trace))
                }
                (None, _) => {}
            }
        }
        outline.classes = classes(dump, &ids, |node| outline.forms[forms[node as usize] as usize].kind);
        let permanent = outline.classes.iter().filter(|class| class.is_permanent);
        let permanent: Vec<u32> = permanent.map(|class| class.node).collect();
        forms.release();

        let edges = link(dump, &ids, &permanent, &mut outline, store, progress)?;
        if let Some(softly_held) = dump.softly_held_if_rootless() {
            let held = permanent.iter().copied().chain(softly_held.into_iter().filter_map(|id| ids.node(id)));
            let roots = unknown_roots(edges.node_count(), |node| &edges.targets[edges.range(node)], held);
            outline.roots.extend(roots.into_iter().map(|node| (node, RootKind::Inferred)));
        }
        ids.release();
        let roots: Vec<u32> = outline.roots.iter().map(|&(node, _)| node).collect();
        outline.roots.sort_by_key(|&(node, _)| node);
        let all_roots = [&permanent[..], &roots].concat();
        let deep = || dominators::search(&edges, &all_roots, store, progress);
        let wide = || Referrers::new(&edges, &permanent, &roots, store);
        let (search, referrers) = if store.is_tight { (deep(), wide()) } else { parallel::both(deep, wide) };
        edges.release();
        let (referrers, dominators) = (referrers?, Dominators::new(search?, store, progress)?);
        let tree = Tree::new(dominators, &forms, &outline.forms, store, progress)?;
        outline.retained_by_kind = tree.retained_by_kind(&outline.forms, dump.histogram().kind_count());

        let mut by_position = store.scratch(traced.len())?;
        for (entry, &[node, trace]) in by_position.iter_mut().zip(&*traced) {
            *entry = [tree.positions[node as usize], trace];
        }
        by_position.sort_unstable();
        tree.release();
        let traced = store.keep("traced", &by_position)?;
        Ok(Self { ids, forms, edges, referrers, tree, places, traced, outline })
    }
}

fn number(
    dump: &impl Objects,
    sites: &HashSet<u32>,
    outline: &mut Outline,
    store: &Store,
    progress: Progress<'_>,
) -> Result<Numbered, Error> {
    let (mut ids, mut forms) = (store.writer("ids")?, store.writer("forms")?);
    let (mut places, mut traced, mut roots) = (store.writer("places")?, store.spill()?, Vec::new());
    let mut table = Set::from_iter([Form::default()]);
    let mut traces: Map<(Kind, u32), u64> = Map::default();
    let list = |piece| {
        let (ids, forms, table, places, placed, traced, roots, no_site) = Default::default();
        let mut listing = Listing { sites, ids, forms, table, places, placed, traced, roots, no_site };
        dump.walk(piece, &mut listing).map(|()| listing)
    };
    parallel::in_order(dump.piece_count(), list, |piece, listing| {
        let (mut listing, first) = (listing?, ids.len());
        if first + listing.ids.len() > MOST {
            return Err(Error::TooLarge);
        }
        for (index, serial) in listing.traced {
            let Form { kind, bytes } = listing.table[listing.forms[index] as usize];
            let entry = traces.entry((kind, serial));
            traced.push([(first + index) as u32, entry.index() as u32]);
            *entry.or_default() += bytes;
        }
        let known: Vec<u32> = listing.table.iter().map(|&form| table.insert_full(form).0 as u32).collect();
        listing.forms.iter_mut().for_each(|form| *form = known[*form as usize]);
        forms.extend(&listing.forms);
        ids.extend(&listing.ids);
        listing.places.iter().for_each(|&[node, start, end]| places.push([first as u64 + node, start, end]));
        roots.extend(listing.roots);
        progress.tell("Listing objects", piece, dump.piece_count());
        Ok(())
    })?;
    outline.forms = table.into_iter().collect();
    outline.traces = traces.into_iter().map(|((kind, serial), bytes)| (kind, serial, bytes)).collect();
    let (ids, forms, places, traced) = (ids.finish()?, forms.finish()?, places.finish()?, traced.finish()?);
    Ok(Numbered { ids, forms, places, traced, roots })
}

fn classes(dump: &impl Objects, ids: &Ids, kind_of: impl Fn(u32) -> Kind) -> Vec<Class> {
    let histogram = dump.histogram();
    let class = |(id, loader_id)| {
        let loader = ids.node(loader_id).filter(|_| loader_id != 0);
        let is_built_in =
            loader.is_some_and(|node| BUILT_IN_LOADERS.contains(&histogram.name(kind_of(node))));
        let kind = dump.name_of_class(id).and_then(|name| histogram.kind(name));
        Some(Class { node: ids.node(id)?, kind, loader, is_permanent: loader_id == 0 || is_built_in })
    };
    let mut classes: Vec<Class> = dump.class_loaders().filter_map(class).collect();
    classes.sort_by_key(|class| class.node);
    classes
}

fn link(
    dump: &impl Objects,
    ids: &Ids,
    permanent: &[u32],
    outline: &mut Outline,
    store: &Store,
    progress: Progress<'_>,
) -> Result<Edges, Error> {
    let permanent_classes = &permanent.iter().map(|&class| ids.by_node[class as usize]).collect();
    let ranks = &Ranks::new(ids, store)?;
    let link = |piece| {
        let (starts, targets, labels, unresolved, dangling) = Default::default();
        let mut linker = Linker { ranks, permanent_classes, starts, targets, labels, unresolved, dangling };
        dump.walk(piece, &mut linker).map(|()| linker.finish())
    };
    let (mut starts, mut targets) = (store.writer("starts")?, store.writer("targets")?);
    let mut labels = store.writer("labels")?;
    parallel::in_order(dump.piece_count(), link, |piece, linker| {
        let (mut linker, first) = (linker?, targets.len());
        if first + linker.targets.len() > MOST {
            return Err(Error::TooLarge);
        }
        linker.starts.iter_mut().for_each(|start| *start += first as u32);
        starts.extend(&linker.starts);
        targets.extend(&linker.targets);
        labels.extend(&linker.labels);
        outline.dangling += linker.dangling;
        progress.tell("Reading references", piece, dump.piece_count());
        Ok(())
    })?;
    if starts.len() != ids.by_node.len() {
        return Err(Error::Changed);
    }
    starts.push(targets.len() as u32);
    Ok(Edges { starts: starts.finish()?, targets: targets.finish()?, labels: labels.finish()? })
}
