//! A breadth-first search that moves all the objects of a holding on at once.

use std::collections::VecDeque;

use foldhash::HashMap;
use hprofrs_model::Map;

use super::holding::{Holding, Holdings, Naming};
use crate::histogram::CLASS_CLASS;
use crate::insides::{Explorer, Marks, Way};
use crate::jdk::Role;
use crate::snapshot::SiteTally;
use crate::{Detail, Node, Snapshot, Step};

const DEEPEST: usize = 24;
const MOST_HOLDINGS: usize = 300_000;

struct Entry {
    holding: Holding,
    depth: usize,
    sites: SiteTally,
}

pub(super) struct Search<'a> {
    snapshot: &'a Snapshot,
    naming: Naming,
    /// By kind, once needed.
    class_names: Vec<Option<String>>,
    taken: Marks,
    /// By the one above, the step and the class.
    entries: Map<(Option<usize>, String, String), Entry>,
    /// Where a way from an entry leads, and whether it counts as an object of that entry.
    ways: HashMap<(usize, Way), (usize, bool)>,
    depth: usize,
    count_by_depth: [usize; DEEPEST + 1],
    queue: VecDeque<(usize, Vec<Node>)>,
}

/// One step on from the objects of an entry.
struct Advance<'a> {
    snapshot: &'a Snapshot,
    taken: &'a mut Marks,
    entry: &'a mut Entry,
    next: Map<Way, (Step, Vec<Node>)>,
}

impl Explorer for Advance<'_> {
    #[inline]
    fn takes(&mut self, node: Node) -> bool {
        self.taken.add(node)
    }

    #[inline]
    fn inside(&mut self, node: Node) {
        let bytes = self.snapshot.bytes(node);
        self.entry.holding.own_bytes = self.entry.holding.own_bytes.saturating_add(bytes);
        self.snapshot.add_to_sites(node, bytes, &mut self.entry.sites);
    }

    #[inline]
    fn held(&mut self, node: Node, way: Way, step: Step) {
        self.next.entry(way).or_insert_with(|| (step, Vec::new())).1.push(node);
    }
}

impl<'a> Search<'a> {
    pub fn new(snapshot: &'a Snapshot, naming: Naming) -> Self {
        Self {
            snapshot,
            naming,
            class_names: vec![None; snapshot.histogram().kind_count()],
            taken: Marks::new(snapshot),
            entries: Map::default(),
            ways: HashMap::default(),
            depth: DEEPEST,
            count_by_depth: [0; DEEPEST + 1],
            queue: VecDeque::new(),
        }
    }

    /// Whether nothing has the object yet. If so, the caller has to start at it.
    pub fn take(&mut self, node: Node) -> bool {
        self.taken.add(node)
    }

    pub fn start_at_classes(&mut self, classes: Vec<Node>) {
        let entry = self.entry(None, "<loaded classes>".to_owned(), CLASS_CLASS.to_owned(), 0);
        self.entries[entry].holding.count = classes.len() as u64;
        self.queue.push_back((entry, classes));
    }

    pub fn start(&mut self, root: String, nodes: Vec<Node>) {
        let mut by_class: Map<_, Vec<Node>> = Map::default();
        nodes.into_iter().for_each(|node| by_class.entry(self.snapshot.kind(node)).or_default().push(node));
        let mut starts = Vec::new();
        for nodes in by_class.into_values() {
            let class = self.class_name(nodes[0]);
            let entry = self.entry(None, root.clone(), class, 1);
            self.entries[entry].holding.count += nodes.len() as u64;
            starts.push((entry, nodes));
        }
        self.enqueue(starts);
    }

    pub fn run(&mut self) {
        let (snapshot, mut pending) = (self.snapshot, Vec::new());
        while let Some((from, nodes)) = self.queue.pop_front() {
            let (taken, entry) = (&mut self.taken, &mut self.entries[from]);
            let mut advance = Advance { snapshot, taken, entry, next: Map::default() };
            for node in nodes {
                advance.inside(node);
                snapshot.explore(node, &mut pending, &mut advance);
            }
            let next = advance.next.into_iter().map(|(way, (step, nodes))| {
                let (to, counts) = match self.ways.get(&(from, way)) {
                    Some(&known) => known,
                    None => self.follow(from, way, step, nodes[0]),
                };
                self.entries[to].holding.count += if counts { nodes.len() as u64 } else { 0 };
                (to, nodes)
            });
            let next = next.collect();
            self.enqueue(next);
        }
    }

    /// In the order of their names, and not in that in which hashes have put them.
    fn enqueue(&mut self, mut next: Vec<(usize, Vec<Node>)>) {
        let name =
            |entry: usize| self.entries.get_index(entry).map(|((_, step, class), _)| (step, class, entry));
        next.sort_by_key(|&(entry, _)| name(entry));
        next.dedup_by(|later, earlier| {
            let is_same = later.0 == earlier.0;
            if is_same {
                earlier.1.append(&mut later.1);
            }
            is_same
        });
        self.queue.extend(next);
    }

    fn follow(&mut self, from: usize, way: Way, step: Step, example: Node) -> (usize, bool) {
        let (snapshot, class, depth) =
            (self.snapshot, self.class_name(example), self.entries[from].depth + 1);
        // A collection inside another is no recursion.
        let may_recur = !matches!(snapshot.role(example), Role::Array | Role::Collection(_));
        let mut path = std::iter::successors(Some(from), |&entry| self.entries[entry].holding.above);
        let target = match path.find(|&entry| may_recur && self.entries[entry].holding.class == class) {
            Some(earlier) => (earlier, true),
            None if depth > self.depth => (from, false),
            None => {
                let mut words = snapshot.spell(step, Detail::Shape);
                if let Step::Reference { from: holder, .. } | Step::Member { collection: holder, .. } = step {
                    let name =
                        snapshot.represented_class(holder).unwrap_or_else(|| snapshot.class_name(holder));
                    let name = name.trim_end_matches("[]");
                    words = words.replacen(name, &(self.naming.class)(name), 1);
                }
                (self.entry(Some(from).filter(|_| depth > 1), words, class, depth), true)
            }
        };
        self.ways.insert((from, way), target);
        target
    }

    fn class_name(&mut self, node: Node) -> String {
        let name = &mut self.class_names[self.snapshot.kind(node) as usize];
        name.get_or_insert_with(|| (self.naming.class)(self.snapshot.class_name(node))).clone()
    }

    fn entry(&mut self, above: Option<usize>, step: String, class: String, depth: usize) -> usize {
        let entry = self.entries.entry((above, step, class));
        let index = entry.index();
        entry.or_insert_with_key(|(above, step, class)| {
            self.count_by_depth[depth] += 1;
            let holding =
                Holding { above: *above, step: step.clone(), class: class.clone(), ..Holding::default() };
            Entry { holding, depth, sites: SiteTally::default() }
        });
        while self.depth > 1 && self.count_by_depth[..=self.depth].iter().sum::<usize>() > MOST_HOLDINGS {
            self.depth -= 1;
        }
        index
    }

    pub fn finish(self) -> Holdings {
        let list = self.entries.into_values().map(|Entry { holding, sites, .. }| Holding {
            site: self.snapshot.held_sites(sites, holding.own_bytes).into_iter().next(),
            ..holding
        });
        Holdings { list: list.collect(), depth: self.depth }
    }
}
