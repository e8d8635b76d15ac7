//! The JDK's collections as their elements or entries.

use std::iter::successors;

use super::literals::Datum;
use crate::jdk::{Collection, HASHTABLE, Role, Storage};
use crate::objects::Via;
use crate::{Link, Node, Snapshot};

/// A collection that keeps no count is counted up to here. It also ends the loops of a damaged dump.
const MOST_COUNTED: usize = 1 << 20;
const MOST_WRAPPERS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry {
    /// Only a map has one.
    pub key: Option<Datum>,
    pub value: Datum,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Contents {
    /// `None` if it keeps no count and has over a million, or the dump does not say.
    pub size: Option<u64>,
    /// The first, in the order of its iterator.
    pub entries: Vec<Entry>,
}

type Entries<'a> = Box<dyn Iterator<Item = Entry> + 'a>;

fn element(value: impl Into<Datum>) -> Entry {
    Entry { key: None, value: value.into() }
}

impl Snapshot {
    /// At most so many entries of one of the JDK's collections, or of a subclass.
    pub fn collection(&self, mut node: Node, most: usize) -> Option<Contents> {
        let mut only_keys = false;
        for _ in 0..MOST_WRAPPERS {
            let collection = self.as_collection(node)?;
            if let Storage::Keys(inner) | Storage::Same(inner) = collection.storage {
                only_keys |= collection.storage == Storage::Keys(inner);
                node = self.field(node, inner)?;
                continue;
            }
            let stated = self.stated_size(node, collection);
            let counted = || Some(self.entries(node, collection, None).take(MOST_COUNTED).count());
            let size =
                stated.or_else(|| counted().filter(|&count| count < MOST_COUNTED).map(|count| count as u64));
            let entries = self.entries(node, collection, stated).take(most);
            let entries = entries.map(|entry| entry.key.filter(|_| only_keys).map_or(entry, element));
            return Some(Contents { size, entries: entries.collect() });
        }
        None
    }

    /// At most so many elements of an array. A dump without values gives those that are not null.
    pub fn array(&self, node: Node, most: usize) -> Option<Contents> {
        if self.role(node) != Role::Array {
            return None;
        }
        let Some((length, mut elements)) = self.elements(node, most) else {
            let filled = self.references(node).filter(|(link, _)| !matches!(link, Link::Internal(_)));
            return Some(Contents {
                size: None,
                entries: filled.take(most).map(|(_, to)| element(Some(to))).collect(),
            });
        };
        // Only the start of a long array is read, but the graph has all its references.
        if self.references(node).len() > 0 {
            let rest = elements.len() as u32..length.min(most as u64) as u32;
            elements.extend(rest.map(|index| Datum::from(self.slot(node, index))));
        }
        Some(Contents { size: Some(length), entries: elements.into_iter().map(element).collect() })
    }

    #[inline]
    pub(crate) fn as_collection(&self, node: Node) -> Option<Collection> {
        let Role::Collection(collection) = self.role(node) else { return None };
        let is_old_properties =
            collection.storage == Storage::Same("map") && self.field(node, "map").is_none();
        Some(if is_old_properties { HASHTABLE } else { collection })
    }

    pub(crate) fn stated_size(&self, node: Node, collection: Collection) -> Option<u64> {
        let size = match (collection.size, collection.storage) {
            (Some(field), _) => self.integer(node, field)?,
            (None, Storage::List(array)) => self.elements(self.field(node, array)?, 0)?.0 as i64,
            // `LinkedBlockingQueue` has an `AtomicInteger`.
            (None, Storage::Chain(..)) => self.integer(self.field(node, "count")?, "value")?,
            (None, _) => return None,
        };
        // A `ConcurrentHashMap` spreads its count when threads contend.
        let cells =
            self.slots(self.field(node, "counterCells")).filter_map(|(_, cell)| self.integer(cell, "value"));
        cells.fold(size, i64::wrapping_add).try_into().ok()
    }

    /// That of an entry of a map.
    pub(crate) fn key_of(&self, entry: Node) -> Option<Datum> {
        if let Some(key) = self.field(entry, "key") {
            return Some(Datum::Object(key));
        }
        // A weak key is no edge of the graph, nor is null.
        let key = self.value_of(entry, "referent").or_else(|| self.value_of(entry, "key"))?;
        Some(key.object().map_or(key, |key| self.unmasked(key)))
    }

    /// An element of an array of objects.
    pub(crate) fn slot(&self, array: Node, index: u32) -> Option<Node> {
        let (edges, range) = (&self.graph.edges, self.graph.edges.range(array.0));
        let found = edges.labels[range.clone()].binary_search(&Via::Element(index).pack()).ok()?;
        Some(Node(edges.targets[range.start + found]))
    }

    /// Some collections have an object of their own stand for null.
    pub(crate) fn unmasked(&self, node: Node) -> Datum {
        let is_the_jdks =
            |&class: &Node| self.represented_class(class).is_some_and(|it| it.starts_with("java.util."));
        let link = self.referrer(node).filter(is_the_jdks).map(|class| self.link(self.via(class, node)));
        let is_mask = matches!(link, Some(Link::Field("NULL_KEY" | "NULL" | "EMPTY")));
        let is_bare = matches!(self.class_name(node), "java.lang.Object" | "java.util.EnumMap$1");
        if is_mask && is_bare { Datum::Null } else { Datum::Object(node) }
    }

    /// The elements of an array that are not null, with their indexes.
    fn slots(&self, array: Option<Node>) -> impl Iterator<Item = (u32, Node)> {
        let edges = array.into_iter().flat_map(|array| self.graph.edges.from(array.0));
        edges.filter_map(
            |(via, to)| if let Via::Element(index) = via { Some((index, Node(to))) } else { None },
        )
    }

    fn entries(&self, node: Node, collection: Collection, size: Option<u64>) -> Entries<'_> {
        let array = collection.storage.array().and_then(|array| self.field(node, array));
        let slot = move |index| array.and_then(|array| self.slot(array, index));
        let filled = |(_, value)| element(Some(value));
        match collection.storage {
            Storage::List(_) => match size {
                Some(size) => Box::new((0..size as u32).map(move |index| element(slot(index)))),
                None => Box::new(self.slots(array).map(filled)),
            },
            Storage::Ring(_, head) => {
                let head = self.integer(node, head).unwrap_or(0) as u32;
                let wrapped = self.slots(array).take_while(move |&(index, _)| index < head);
                Box::new(
                    self.slots(array).skip_while(move |&(index, _)| index < head).chain(wrapped).map(filled),
                )
            }
            Storage::Scattered(_) => Box::new(self.slots(array).map(filled)),
            Storage::Pairs => {
                Box::new(self.slots(array).filter(|(index, _)| index % 2 == 0).map(move |(index, key)| {
                    Entry { key: Some(self.unmasked(key)), value: slot(index + 1).into() }
                }))
            }
            Storage::Buckets => {
                // While a `ConcurrentHashMap` grows, the buckets that have moved are in the next table.
                let buckets = self.slots(array).chain(self.slots(self.field(node, "nextTable")));
                let first = |(_, bucket)| self.field(bucket, "first").unwrap_or(bucket);
                Box::new(buckets.map(first).flat_map(|first| self.chain(Some(first), "next")))
            }
            Storage::Chain(way, next) => {
                Box::new(self.chain(way.iter().try_fold(node, |node, field| self.field(node, field)), next))
            }
            Storage::Tree => Box::new(self.in_order(node).filter_map(|part| self.entry(part))),
            Storage::Elements(fields) => {
                let values =
                    fields.iter().map(move |field| self.field(node, field).map(|it| self.unmasked(it)));
                let values = values.map(|value| value.unwrap_or(Datum::Null));
                Box::new(values.filter(move |&value| fields.len() == 1 || value != Datum::Null).map(element))
            }
            Storage::Pair(key, value) => {
                let [key, value] = [key, value].map(|field| self.field(node, field).into());
                Box::new([Entry { key: Some(key), value }].into_iter())
            }
            Storage::EnumMap => Box::new(self.slots(array).map(move |(index, value)| Entry {
                key: Some(self.field(node, "keyUniverse").and_then(|keys| self.slot(keys, index)).into()),
                value: self.unmasked(value),
            })),
            Storage::EnumSet => {
                let words = match self.value_of(node, "elements") {
                    Some(Datum::Object(words)) => self.elements(words, usize::MAX).unwrap_or_default().1,
                    word => Vec::from_iter(word),
                };
                let is_set = move |&(index, _): &(u32, Node)| matches!(words.get(index as usize / 64), Some(Datum::Integer(word)) if word >> (index % 64) & 1 == 1);
                Box::new(self.slots(self.field(node, "universe")).filter(is_set).map(filled))
            }
            Storage::Keys(_) | Storage::Same(_) => Box::new(std::iter::empty()),
        }
    }

    /// A node that has left a concurrent queue links to itself.
    fn chain(&self, first: Option<Node>, next: &'static str) -> impl Iterator<Item = Entry> {
        let parts = successors(first, move |&part| self.field(part, next).filter(|&next| next != part));
        parts.take(MOST_COUNTED + 1).filter_map(|part| self.entry(part))
    }

    fn in_order(&self, map: Node) -> impl Iterator<Item = Node> {
        /// A red-black tree of 2^31 entries is no deeper.
        const DEEPEST: usize = 64;
        let leftwards = move |top| successors(top, move |&part| self.field(part, "left")).take(DEEPEST);
        let mut pending: Vec<Node> = leftwards(self.field(map, "root")).collect();
        let next = move || {
            let part = pending.pop()?;
            pending.extend(leftwards(self.field(part, "right")));
            Some(part)
        };
        std::iter::from_fn(next).take(MOST_COUNTED)
    }

    /// The concurrent collections hold no null, so one marks a node that is only a header or has been emptied.
    fn entry(&self, part: Node) -> Option<Entry> {
        let class = self.class_name(part);
        let value = ["value", "val", "item"].into_iter().find_map(|field| self.field(part, field));
        let is_concurrent = class.starts_with("java.util.concurrent.");
        if class.contains("Map$") || class.contains("table$") {
            let key = if is_concurrent {
                Datum::Object(self.field(part, "key")?)
            } else {
                self.key_of(part).unwrap_or(Datum::Null)
            };
            (value.is_some() || !is_concurrent).then(|| Entry { key: Some(key), value: value.into() })
        } else {
            (value.is_some() || !is_concurrent).then(|| element(value))
        }
    }
}
