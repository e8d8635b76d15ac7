//! Adds waste up by the field that holds it.

use std::cmp::Reverse;
use std::sync::{Arc, Mutex};

use foldhash::HashMap;

use super::rows::{WasteKind, WasteRow};
use crate::histogram::Kind;
use crate::jdk::Role;
use crate::objects::Via;
use crate::snapshot::SiteTally;
use crate::{Amount, Detail, Node, Snapshot, Step};

/// A chain that is longer than this has the place of one in [`MARKED`] of its nodes remembered. That is a prime,
/// since a list's nodes come at even distances in a dump.
const NEAR: usize = 8;
const MARKED: u32 = 31;

/// A field of a class, a static, or a root.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Place {
    Field(Kind, Via),
    Static(Node, Via),
    Root(Node),
}

#[derive(Default)]
struct Sum {
    amount: Amount,
    /// The most bytes, and of equals the first.
    example: Option<(u64, Reverse<Node>)>,
    sites: SiteTally,
}

impl Sum {
    fn merge(&mut self, other: Self) {
        self.amount.add(other.amount.objects, other.amount.bytes);
        self.example = self.example.max(other.example);
        other.sites.into_iter().for_each(|(site, weight)| *self.sites.entry(site).or_default() += weight);
    }
}

pub(super) struct Tally<'a> {
    snapshot: &'a Snapshot,
    sums: HashMap<(WasteKind, Place), Sum>,
    /// Some nodes of long chains, so that each is walked once. All cores share it.
    known: Arc<Mutex<HashMap<Node, Place>>>,
}

impl<'a> Tally<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        Self { snapshot, sums: HashMap::default(), known: Arc::default() }
    }

    /// Makes empty ones for other cores.
    pub fn maker(&self) -> impl Fn() -> Self + Sync + use<'a> {
        let (snapshot, known) = (self.snapshot, self.known.clone());
        move || Self { snapshot, sums: HashMap::default(), known: known.clone() }
    }

    /// One wasteful object, and the bytes to be saved in it or in its parts.
    #[inline]
    pub fn add(&mut self, kind: WasteKind, object: Node, parts: &[(Node, u64)]) {
        let place = self.place_of(object);
        self.add_at(kind, place, object, parts);
    }

    #[inline]
    pub fn add_at(&mut self, kind: WasteKind, place: Place, object: Node, parts: &[(Node, u64)]) {
        let sum = self.sums.entry((kind, place)).or_default();
        let bytes = parts.iter().map(|&(_, bytes)| bytes).sum();
        sum.amount.add(1, bytes);
        sum.example = sum.example.max(Some((bytes, Reverse(object))));
        parts.iter().for_each(|&(part, bytes)| self.snapshot.add_to_sites(part, bytes, &mut sum.sites));
    }

    pub fn merge(&mut self, other: Self) {
        other.sums.into_iter().for_each(|(key, sum)| self.sums.entry(key).or_default().merge(sum));
    }

    #[inline]
    pub fn place_of(&self, mut node: Node) -> Place {
        let snapshot = self.snapshot;
        let (mut steps, mut passed) = (0, Vec::new());
        let place = loop {
            let Some(above) = snapshot.referrer(node) else { break Place::Root(node) };
            let role = snapshot.role(above);
            // A subclass of a collection may have fields of its own.
            let is_inside = match role {
                Role::Plain | Role::Enum => false,
                Role::Collection(_) => {
                    matches!(snapshot.role(node), Role::Part | Role::Array | Role::Collection(_))
                        || snapshot.class_name(above).starts_with("java.")
                }
                _ => true,
            };
            if !is_inside {
                let (kind, via) = (snapshot.kind(above), snapshot.via(above, node));
                break if Some(kind) == snapshot.class_kind {
                    Place::Static(above, via)
                } else {
                    Place::Field(kind, via)
                };
            }
            (node, steps) = (above, steps + 1);
            if steps > NEAR && node.0.is_multiple_of(MARKED) {
                match self.known.lock().expect("nobody panics with it").get(&node) {
                    Some(&known) => break known,
                    None => passed.push(node),
                }
            }
        };
        if !passed.is_empty() {
            self.known
                .lock()
                .expect("nobody panics with it")
                .extend(passed.into_iter().map(|node| (node, place)));
        }
        place
    }

    pub fn into_rows(self) -> Vec<WasteRow> {
        let snapshot = self.snapshot;
        let mut named: HashMap<(WasteKind, String), Sum> = HashMap::default();
        for ((kind, place), sum) in self.sums {
            let name = match place {
                Place::Field(class, via) => {
                    snapshot.link(via).of(snapshot.histogram().name(class), Detail::Shape)
                }
                Place::Static(class, via) => snapshot.spell_link(class, snapshot.link(via), Detail::Shape),
                Place::Root(root) => snapshot.spell(Step::Root(root), Detail::Shape),
            };
            named.entry((kind, name)).or_default().merge(sum);
        }
        let rows = named.into_iter().filter_map(|((kind, held_by), Sum { amount, example, sites })| {
            let (_, Reverse(example)) = example?;
            Some(WasteRow { kind, held_by, amount, example, sites: snapshot.held_sites(sites, amount.bytes) })
        });
        let mut rows: Vec<WasteRow> = rows.collect();
        rows.sort_by(|a, b| (b.amount.bytes, a.kind, &a.held_by).cmp(&(a.amount.bytes, b.kind, &b.held_by)));
        rows
    }
}
