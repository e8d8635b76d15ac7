//! OpenJ9's portable heap dumps (PHD). They have objects, sizes and references, but no roots, field names or values.

mod census;
mod links;
mod records;

use std::io::{BufRead, BufReader};

use hprofrs_reader::{Budget, Found, HeapPart, Parsed, Problem, Severity};

use self::census::{Catalog, Census};
use self::links::Links;
use self::records::{Body, Element, Place, Record, Records};
use crate::graph::NODE_BYTES;
use crate::objects::{Object, Objects, Via, Visitor};
use crate::{Damage, Error, Histogram, Snapshot};

const PIECE_OBJECTS: u64 = 1 << 16;

/// They stand in for the names that the dump lacks.
const FIELD_NAMES: [&str; 3] = ["<field>", "<element>", "<static>"];
const FIELD: Via = Via::Field(0);
const ELEMENT: Via = Via::Field(1);
const STATIC: Via = Via::Field(2);

const LACKS: &str = "an OpenJ9 portable heap dump has no roots, field names, values, threads or allocation sites, so \
    what nothing in it refers to counts as a root. That includes garbage if it is from jcmd without \
    request=exclusive+compact+prepwalk. The agent's heap=all lacks none of these";

impl Snapshot {
    /// A portable heap dump has none.
    pub fn has_field_names(&self) -> bool {
        self.facts.field_names != FIELD_NAMES
    }
}

pub(crate) struct PortableDump {
    catalog: Catalog,
    links: Links,
    /// The file, up to any damage. It is empty if only the histogram is wanted.
    bytes: Vec<u8>,
    /// Where each piece starts, and at the end where the last whole record ends.
    places: Vec<Place>,
}

pub(crate) fn read(found: Found<'_, '_>, keeps_objects: bool) -> (Parsed, PortableDump) {
    let budget = found.budget.clone();
    let (mut bytes, mut counted) = (Vec::new(), Counted::default());
    let mut parsed = found.parse_with_heap(&mut |part| {
        let HeapPart::Record { body, .. } = part else { return };
        if !keeps_objects {
            return counted.add_all(BufReader::with_capacity(64 << 10, body), &budget, 0);
        }
        // A read error ends the data, and the reader reports it.
        while let Ok(chunk @ [_, ..]) = body.fill_buf()
            && budget.keep(chunk.len() as u64)
        {
            bytes.extend_from_slice(chunk);
            let length = chunk.len();
            body.consume(length);
        }
        counted.add_all(bytes.as_slice(), &budget, NODE_BYTES);
    });
    let Counted { census, mut places, end, damage } =
        if parsed.is_refused { Counted::default() } else { counted };
    places.push(end);
    let mut catalog = census.finish(end.dialect);
    damage.into_iter().for_each(|damage| catalog.histogram.damage.add(damage));

    let nameless = (catalog.nameless > 0).then(|| {
        format!(
            "the classes of {} objects are missing, since they come last in such a dump: those are named by \
             address, and sized by the room between objects",
            catalog.nameless
        )
    });
    let notices = nameless.into_iter().chain([LACKS.to_owned()]).filter(|_| places.len() > 1);
    parsed.problems.extend(notices.map(|message| Problem {
        severity: Severity::Notice,
        offset: None,
        message,
    }));

    let mut dump = PortableDump { catalog, links: Links::default(), bytes, places };
    if keeps_objects {
        dump.links = dump.find_links();
    }
    (parsed, dump)
}

#[derive(Default)]
struct Counted {
    census: Census,
    places: Vec<Place>,
    end: Place,
    damage: Option<Damage>,
}

impl Counted {
    /// `object_bytes` is the memory that each object will take later.
    fn add_all(&mut self, input: impl BufRead, budget: &Budget, object_bytes: u64) {
        let mut records = Records::new(input, Place::default());
        let read = records.header().and_then(|()| {
            for count in 0.. {
                let start = records.place;
                self.end = start;
                let Some(record) = records.next()? else { break };
                if count % PIECE_OBJECTS == 0 {
                    self.places.push(start);
                }
                if !budget.keep(self.census.add(record) + object_bytes) {
                    break;
                }
            }
            Ok(())
        });
        self.damage = read.err().map(|fault| Damage { offset: self.end.offset, fault });
    }
}

impl PortableDump {
    pub fn into_histogram(self) -> Histogram {
        self.catalog.histogram
    }

    /// They have all been read before, so none fails.
    fn records(&self, piece: usize) -> impl Iterator<Item = Record> {
        let (start, end) = (self.places[piece], self.places[piece + 1]);
        let mut records = Records::new(&self.bytes[start.offset as usize..end.offset as usize], start);
        std::iter::from_fn(move || records.next().ok().flatten())
    }

    fn references<'a>(&'a self, record: &'a Record) -> impl Iterator<Item = u64> {
        record.references(&self.bytes, self.places[0].dialect)
    }

    fn find_links(&self) -> Links {
        let mut links = Links::new(&self.catalog.classes);
        for record in (0..self.piece_count()).flat_map(|piece| self.records(piece)) {
            links.note(&record, self.references(&record).next());
        }
        links.finish(&self.catalog.classes);
        links
    }

    fn link(&self, record: &Record, visitor: &mut impl Visitor) {
        let mut targets = self.references(record).peekable();
        match record.body {
            Body::Instance { class } => {
                // Early releases of J9 list the class too.
                targets.next_if_eq(&class);
                targets.next_if(|&first| self.links.is_referent(class, first));
                targets.for_each(|target| visitor.reference(target, FIELD));
                visitor.reference(class, Via::Class);
                for &class in self.links.classes_of.get(&record.address).into_iter().flatten() {
                    visitor.reference(class, Via::CLASSES);
                }
            }
            Body::Array { element: Element::Class(class), .. } => {
                // Nulls are left out, so the index is unknown.
                targets.for_each(|target| visitor.reference(target, ELEMENT));
                visitor.reference(class, Via::Class);
            }
            Body::Array { .. } => {}
            Body::Class { superclass, .. } => {
                visitor.reference(superclass, Via::SUPER);
                if let Some(loader) = targets.next_if(|&first| self.links.is_loader(first)) {
                    visitor.reference(loader, Via::LOADER);
                }
                targets.for_each(|target| visitor.reference(target, STATIC));
            }
        }
    }
}

impl Objects for PortableDump {
    fn histogram(&self) -> &Histogram {
        &self.catalog.histogram
    }

    fn piece_count(&self) -> usize {
        self.places.len() - 1
    }

    fn walk<V: Visitor>(&self, piece: usize, visitor: &mut V) -> Result<(), Error> {
        for record in self.records(piece) {
            let (kind, bytes) = self.catalog.measure(&record.body);
            visitor.object(Object { id: record.address, kind, bytes, trace: 0 });
            if V::WANTS_REFERENCES {
                self.link(&record, visitor);
            }
        }
        Ok(())
    }

    fn class_loaders(&self) -> impl Iterator<Item = (u64, u64)> {
        self.catalog.classes.keys().map(|&class| (class, self.links.loader_of(class)))
    }

    fn name_of_class(&self, id: u64) -> Option<&str> {
        self.catalog.classes.get(&id).map(|class| class.name.as_str())
    }

    fn field_names(&self) -> impl Iterator<Item = &str> {
        FIELD_NAMES.into_iter()
    }

    fn softly_held_if_rootless(&self) -> Option<Vec<u64>> {
        Some(self.links.soft_referents.iter().copied().collect())
    }
}
