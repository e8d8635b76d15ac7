//! Counts the records by class. Classes come last in a dump, so names and sizes are known only at its end.

use foldhash::HashMap;
use hprofrs_model::Map;
use hprofrs_model::format::BasicType;
use hprofrs_model::names::java_class_name;

use super::records::{Body, Dialect, Element, Record};
use crate::histogram::{CLASS_CLASS, Kind};
use crate::layout::MAX_ALIGNMENT;
use crate::{Histogram, Layout};

/// OpenJ9 gives no object less.
const LEAST_BYTES: u64 = 16;
/// About what an entry of a table here takes.
const ENTRY_BYTES: u64 = 128;

pub(super) struct Class {
    pub name: String,
    pub superclass: u64,
    instance_bytes: u64,
}

#[derive(Default)]
struct Instances {
    count: u64,
    /// The least distance from one of them to the next object. It stands in for the size if the class is lost.
    least_room: Option<u64>,
}

#[derive(Default)]
struct Arrays {
    count: u64,
    stated_bytes: u64,
    /// Elements beyond the [`short_length`].
    more_elements: u64,
}

/// Arrays whose lengths differ by a multiple of eight have the same padding, so one entry counts them all.
fn short_length(length: u32) -> u32 {
    length.checked_sub(1).map_or(0, |last| last % 8 + 1)
}

#[derive(Default)]
pub(super) struct Census {
    instances: Map<u64, Instances>,
    arrays: Map<(Element, u32), Arrays>,
    classes: Map<u64, Class>,
    class_records: u64,
    address_bits: u64,
    /// The latest record if it is an instance: its address, and its entry of `instances`.
    latest: Option<(u64, usize)>,
}

impl Census {
    /// Gives about how many more bytes of memory that took.
    #[inline]
    pub fn add(&mut self, record: Record) -> u64 {
        self.address_bits |= record.address;
        let entries = self.instances.len() + self.arrays.len();
        let latest = self.latest.take().filter(|&(address, _)| address < record.address);
        if let Some((address, entry)) = latest {
            let (room, least) = (record.address - address, &mut self.instances[entry].least_room);
            *least = Some(least.map_or(room, |least| least.min(room)));
        }
        match record.body {
            Body::Instance { class } => {
                let entry = self.instances.entry(class);
                self.latest = Some((record.address, entry.index()));
                entry.or_default().count += 1;
            }
            Body::Array { element, length, bytes } => {
                let arrays = self.arrays.entry((element, short_length(length))).or_default();
                arrays.count += 1;
                arrays.stated_bytes = arrays.stated_bytes.saturating_add(bytes.unwrap_or(0));
                arrays.more_elements =
                    arrays.more_elements.saturating_add((length - short_length(length)).into());
            }
            Body::Class { name, superclass, instance_bytes } => {
                self.class_records += 1;
                let class = Class { name: java_class_name(&name).into_owned(), superclass, instance_bytes };
                self.classes.insert(record.address, class);
                return ENTRY_BYTES + name.len() as u64;
            }
        }
        ENTRY_BYTES * (self.instances.len() + self.arrays.len() - entries) as u64
    }

    fn class_named(&self, name: &str) -> Option<&Class> {
        self.classes.values().find(|class| class.name == name)
    }

    /// J9's headers have shrunk twice, and the size of a plain `Object` tells which these are.
    fn layout(&self, dialect: Dialect) -> Layout {
        let header = self.class_named("java.lang.Object").map_or(8, |class| class.instance_bytes).min(24);
        let (array_header, reference) = match header {
            ..=8 => (8, 4),
            9..=12 => (16, 4),
            _ => (header, dialect.word.into()),
        };
        // A few addresses may all be round by chance.
        let objects: u64 = self.instances.values().map(|instances| instances.count).sum();
        let zeros = if objects < 100 { 0 } else { self.address_bits.trailing_zeros() };
        let alignment = (1 << zeros.min(MAX_ALIGNMENT.ilog2())).max(8);
        Layout { header, array_header, reference, alignment, ..Layout::USUAL }
    }

    pub fn finish(self, dialect: Dialect) -> Catalog {
        let layout = self.layout(dialect);
        let padded = |bytes: u64| layout.aligned(bytes.min(u32::MAX.into())).max(LEAST_BYTES);
        let name = |id: u64| match self.classes.get(&id) {
            Some(class) => class.name.clone(),
            None => format!("<class {id:#x}>"),
        };
        let mut histogram = Histogram::default();
        histogram.layout = (!dialect.has_array_sizes).then_some(layout);

        // A class without instances still has statics to be named.
        self.classes.values().for_each(|class| _ = histogram.intern(&class.name));
        let class_bytes = padded(self.class_named(CLASS_CLASS).map_or(0, |class| class.instance_bytes));
        let class_objects = (histogram.intern(CLASS_CLASS), class_bytes);
        histogram.add(class_objects.0, self.class_records, self.class_records.saturating_mul(class_bytes));

        let (mut instances, mut arrays, mut nameless) = (HashMap::default(), HashMap::default(), 0);
        for (&id, &Instances { count, least_room }) in &self.instances {
            let stated = self.classes.get(&id).map(|class| class.instance_bytes);
            nameless += if stated.is_none() { count } else { 0 };
            // A wide gap is free memory.
            let bytes = padded(stated.or(least_room.filter(|&room| room < 1 << 12)).unwrap_or(0));
            let kind = histogram.intern(&name(id));
            histogram.add(kind, count, count.saturating_mul(bytes));
            instances.insert(id, (kind, bytes));
        }
        for (&(element, length), sums) in &self.arrays {
            let kind = *arrays.entry(element).or_insert_with(|| match element {
                Element::Primitive(primitive) => histogram.intern(&format!("{}[]", primitive.java_name())),
                Element::Class(id) => histogram.intern(&format!("{}[]", name(id))),
            });
            let is_lost = matches!(element, Element::Class(id) if !self.classes.contains_key(&id));
            nameless += if is_lost { sums.count } else { 0 };
            let more_bytes = sums.more_elements.saturating_mul(layout.value_bytes(basic_type(element)));
            let guess = sums.count.saturating_mul(guess(layout, element, length)).saturating_add(more_bytes);
            histogram.add(kind, sums.count, if dialect.has_array_sizes { sums.stated_bytes } else { guess });
        }
        Catalog { histogram, classes: self.classes, nameless, layout, class_objects, instances, arrays }
    }
}

fn basic_type(element: Element) -> BasicType {
    match element {
        Element::Primitive(primitive) => primitive,
        Element::Class(_) => BasicType::Object,
    }
}

/// The bytes of an array in a dump before version 6.
fn guess(layout: Layout, element: Element, length: u32) -> u64 {
    Layout { alignment: 8, ..layout }.array_bytes(basic_type(element), length.into()).max(LEAST_BYTES)
}

/// What the census has found.
pub(super) struct Catalog {
    pub histogram: Histogram,
    pub classes: Map<u64, Class>,
    /// Objects whose class is not in the dump.
    pub nameless: u64,
    layout: Layout,
    class_objects: (Kind, u64),
    instances: HashMap<u64, (Kind, u64)>,
    arrays: HashMap<Element, Kind>,
}

impl Catalog {
    /// The kind and the bytes of a record that was counted.
    #[inline]
    pub fn measure(&self, body: &Body) -> (Kind, u64) {
        match *body {
            Body::Instance { class } => self.instances[&class],
            Body::Array { element, length, bytes } => {
                (self.arrays[&element], bytes.unwrap_or_else(|| guess(self.layout, element, length)))
            }
            Body::Class { .. } => self.class_objects,
        }
    }
}
