//! One pass over the dump's values, on all cores.

use std::ops::Range;

use foldhash::HashMap;
use hprofrs_model::format::BasicType;

use super::collections;
use super::duplicates::{self, Print, string_of};
use super::rows::{Waste, WasteKind};
use super::tally::{Place, Tally};
use crate::binary::{Array, Instance, Lookup, Record, ZEROS, uint};
use crate::jdk::Role;
use crate::store::{MOST_PARTS, Sorter};
use crate::{Error, Layout, Node, Progress, Snapshot, parallel};

/// How many places of the dump one core takes at a time.
const JOB: usize = 1 << 10;
/// After so many jobs, the pages of the columns that they read are given back.
const JOBS_PER_RELEASE: usize = 16;
/// Of the arrays that are sorted together.
const OBJECTS_PER_PART: usize = 1 << 17;
/// A shorter array of zeros is only a duplicate of others.
const LEAST_ZEROS: u64 = 64;

struct Search<'a> {
    snapshot: &'a Snapshot,
    lookup: &'a Lookup,
    layout: Layout,
    /// By class id: where the field lies that counts a collection or holds a box's value.
    slots: HashMap<u64, Option<Range<usize>>>,
    prints: Vec<Print>,
    tally: Tally<'a>,
}

impl Snapshot {
    /// `None` for a dump without values. It reads the whole dump, unless that has an index.
    pub fn waste(&self, progress: Progress<'_>) -> Result<Option<Waste>, Error> {
        if let Some(known) = self.waste.as_ref().and_then(|bytes| postcard::from_bytes(bytes).ok()) {
            return Ok(Some(known));
        }
        let (Some(lookup), Some(layout)) = (&self.lookup, self.histogram().layout) else { return Ok(None) };
        let places = &*self.graph.places;
        let mut tally = Tally::new(self);
        let new_tally = tally.maker();
        let search = |job: usize| {
            let (slots, prints) = Default::default();
            let mut search = Search { snapshot: self, lookup, layout, slots, prints, tally: new_tally() };
            let places = &places[job * JOB..places.len().min((job + 1) * JOB)];
            lookup.scan(places, |node, record| search.visit(Node(node), record)).map(|()| search)
        };
        let parts =
            self.graph.forms.len().div_ceil(OBJECTS_PER_PART).clamp(1, MOST_PARTS).next_power_of_two();
        let mut prints = Sorter::new(parts, &self.store)?;
        let jobs = places.len().div_ceil(JOB);
        parallel::in_order(jobs, search, |job, search| {
            let search = search?;
            search.prints.into_iter().for_each(|print| prints.add(print[0] as usize & (parts - 1), print));
            tally.merge(search.tally);
            if job % JOBS_PER_RELEASE == JOBS_PER_RELEASE - 1 {
                self.graph.release();
            }
            progress.tell("Looking for waste", job, jobs);
            Ok::<(), Error>(())
        })?;
        let duplicates = duplicates::find(self, prints.finish()?, &mut tally, progress)?;
        Ok(Some(Waste { rows: tally.into_rows(), duplicates }))
    }
}

impl Search<'_> {
    #[inline]
    fn visit(&mut self, node: Node, record: Record<'_>) {
        // The file may have changed.
        if node.0 as usize >= self.snapshot.graph.forms.len() || !self.snapshot.is_reachable(node) {
            return;
        }
        match record {
            Record::Array(array) if array.element != BasicType::Object => self.array(node, &array),
            Record::Instance(instance) => self.instance(node, &instance),
            _ => {}
        }
    }

    #[inline]
    fn array(&mut self, node: Node, array: &Array<'_>) {
        let Some(digest) = array.digest() else { return };
        let (snapshot, bytes) = (self.snapshot, self.snapshot.bytes(node));
        // HotSpot's lock for a class that is not initialised yet is an empty array.
        let is_lock = |above| {
            snapshot.graph.class(above).is_some() && snapshot.field(Node(above), "<init_lock>") == Some(node)
        };
        if array.length == 0 && snapshot.graph.referrers.of(node.0).is_some_and(is_lock) {
            return;
        }
        if digest == ZEROS && bytes >= LEAST_ZEROS && string_of(self.snapshot, node).is_none() {
            self.tally.add(WasteKind::ZeroArrays, node, &[(node, bytes)]);
        } else {
            self.prints.push(duplicates::print(self.snapshot, node, array.length, digest));
        }
    }

    #[inline]
    fn instance(&mut self, node: Node, instance: &Instance<'_>) {
        let snapshot = self.snapshot;
        match snapshot.role(node) {
            Role::String => {
                // The collector, or `new String(s)`, lets equal strings share an array.
                let sharer = snapshot.field(node, "value").and_then(|array| string_of(snapshot, array));
                if sharer.is_some_and(|sharer| sharer != node) && self.slot(instance, "offset").is_none() {
                    self.tally.add(WasteKind::DuplicateStrings, node, &[(node, snapshot.bytes(node))]);
                }
            }
            Role::Boxed => {
                let Some(value) = self.slot(instance, "value") else { return };
                let place = self.tally.place_of(node);
                // The JDK's own boxes, which all share, are in statics of the box's class or of its cache.
                let is_the_jdks =
                    |class| snapshot.represented_class(class).is_some_and(|it| it.starts_with("java.lang."));
                if !matches!(place, Place::Static(class, _) if is_the_jdks(class)) {
                    let bytes = snapshot.bytes(node);
                    let saved = (bytes + self.layout.reference).saturating_sub(value.len() as u64).min(bytes);
                    self.tally.add_at(WasteKind::BoxedNumbers, place, node, &[(node, saved)]);
                }
            }
            Role::Collection(_) => {
                let Some(collection) = snapshot.as_collection(node) else { return };
                let size = collection.size.and_then(|field| self.slot(instance, field)).map(uint);
                // What is negative or absurd is of no size.
                let size = size.filter(|&size| size <= i32::MAX as u64);
                collections::judge(snapshot, &self.layout, node, collection, size, &mut self.tally);
            }
            _ => {}
        }
    }

    /// The bytes of a field. A class is always asked for the same one.
    #[inline]
    fn slot<'v>(&mut self, instance: &Instance<'v>, field: &str) -> Option<&'v [u8]> {
        let (names, lookup) = (&self.snapshot.facts.field_names, self.lookup);
        let find = || lookup.slots(instance.class).filter(|(name, ..)| names[*name as usize] == field).last();
        let slot = self.slots.entry(instance.class).or_insert_with(|| find().map(|(.., slot)| slot));
        instance.values.get(slot.clone()?)
    }
}
