//! Text heap dumps. They state sizes and references, but no primitive values.

mod line;

use foldhash::HashSet;
use hprofrs_model::names::java_class_name;
use hprofrs_model::{Map, Set};
use hprofrs_reader::decode_name;

use self::line::Line;
use crate::histogram::{CLASS_CLASS, Kind};
use crate::objects::{CLASS_LINKS, Object, Objects, REFERENCE_CLASS, Via, Visitor, WEAK_FIELDS};
use crate::{Damage, Error, Fault, Histogram, Root};

const PIECE_OBJECTS: usize = 1 << 16;

#[derive(Default)]
pub(crate) struct TextDump {
    histogram: Histogram,
    entries: Vec<Entry>,
    references: Vec<(u64, Via)>,
    field_names: Set<Box<str>>,
    classes: Map<u64, Class>,
    roots: Vec<Root>,
    /// The ids of [`REFERENCE_CLASS`] and its subclasses.
    reference_classes: HashSet<u64>,
}

struct Entry {
    object: Object,
    class: u64,
    first_reference: usize,
}

struct Class {
    kind: Kind,
    superclass: u64,
    loader: u64,
}

pub(crate) struct TextParser {
    dump: TextDump,
    /// Without them, only the histogram is of use.
    keeps_objects: bool,
    above: Above,
}

/// The entry that the next reference belongs to.
#[derive(Clone, Copy)]
enum Above {
    Nothing,
    Object,
    Class(u64),
}

impl TextParser {
    pub fn new(keeps_objects: bool) -> Self {
        Self { dump: TextDump::default(), keeps_objects, above: Above::Nothing }
    }

    pub fn line(&mut self, offset: u64, bytes: &[u8]) {
        let text = decode_name(bytes);
        let line = Line::parse(&text);
        if let Some(Line::Reference { label, target }) = line {
            return self.reference(label, target);
        }
        // An unreadable entry must not pass its references on to the one before.
        if !text.starts_with(['\t', ' ']) && !text.is_empty() {
            self.above = Above::Nothing;
        }
        let dump = &mut self.dump;
        match line {
            Some(Line::Begin) => *dump = TextDump::default(),
            Some(Line::Root(root)) if self.keeps_objects => dump.roots.push(root),
            Some(Line::Class { id, name, trace }) => {
                let kind = dump.histogram.intern(&java_class_name(name));
                dump.classes.insert(id, Class { kind, superclass: 0, loader: 0 });
                let kind = dump.histogram.intern(CLASS_CLASS);
                self.object(Object { id, kind, bytes: 0, trace }, 0);
                self.above = Above::Class(id);
            }
            Some(Line::Object { id, class, class_id, bytes, trace }) => {
                // No object is larger, and sums of these cannot overflow.
                let bytes = bytes.min(1 << 35);
                let kind = dump.histogram.intern(&class);
                self.object(Object { id, kind, bytes, trace }, class_id);
                self.above = Above::Object;
            }
            None if !text.trim().is_empty() => {
                dump.histogram.damage.add(Damage { offset, fault: Fault::BadLine })
            }
            _ => {}
        }
    }

    fn object(&mut self, object: Object, class: u64) {
        self.dump.histogram.add(object.kind, 1, object.bytes);
        if self.keeps_objects {
            self.dump.entries.push(Entry { object, class, first_reference: self.dump.references.len() });
        }
    }

    fn reference(&mut self, label: &str, target: u64) {
        if !self.keeps_objects || target == 0 {
            return;
        }
        let dump = &mut self.dump;
        let mut field = |name: &str| {
            let known = dump.field_names.get_index_of(name);
            Via::Field(known.unwrap_or_else(|| dump.field_names.insert_full(name.into()).0) as u32)
        };
        let label = match self.above {
            Above::Nothing => return,
            Above::Object => {
                let index = label.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')?.parse().ok());
                index.map_or_else(|| field(label), Via::Element)
            }
            Above::Class(id) => {
                match label {
                    "super" => dump.classes[&id].superclass = target,
                    "loader" => dump.classes[&id].loader = target,
                    _ => {}
                }
                let link = CLASS_LINKS.iter().position(|link| label.starts_with(link));
                link.map_or_else(
                    || field(label.trim_start_matches("static ")),
                    |link| Via::Internal(link as u8),
                )
            }
        };
        dump.references.push((target, label));
    }

    pub fn finish(self) -> TextDump {
        let mut dump = self.dump;
        let mut subclasses: Map<u64, Vec<u64>> = Map::default();
        dump.classes.iter().for_each(|(&id, class)| subclasses.entry(class.superclass).or_default().push(id));
        let is_base = |id: &u64| dump.name_of_class(*id) == Some(REFERENCE_CLASS);
        let mut pending: Vec<u64> = dump.classes.keys().copied().filter(is_base).collect();
        while let Some(id) = pending.pop() {
            dump.reference_classes.insert(id);
            pending.extend(subclasses.swap_remove(&id).unwrap_or_default());
        }
        dump
    }
}

impl TextDump {
    pub fn into_histogram(self) -> Histogram {
        self.histogram
    }

    fn link(&self, index: usize, visitor: &mut impl Visitor) {
        let entry = &self.entries[index];
        let end = self.entries.get(index + 1).map_or(self.references.len(), |next| next.first_reference);
        let is_weak = |via| {
            matches!(via, Via::Field(name) if WEAK_FIELDS.contains(&&*self.field_names[name as usize]))
                && self.reference_classes.contains(&entry.class)
        };
        let references = self.references[entry.first_reference..end].iter();
        references
            .filter(|(_, via)| !is_weak(*via))
            .for_each(|&(target, via)| visitor.reference(target, via));
        if entry.class != 0 {
            visitor.reference(entry.class, Via::Class);
        }
    }
}

impl Objects for TextDump {
    fn histogram(&self) -> &Histogram {
        &self.histogram
    }

    fn piece_count(&self) -> usize {
        self.entries.len().div_ceil(PIECE_OBJECTS)
    }

    fn walk<V: Visitor>(&self, piece: usize, visitor: &mut V) -> Result<(), Error> {
        if piece == 0 {
            self.roots.iter().for_each(|&root| visitor.root(root));
        }
        for (index, entry) in self.entries.iter().enumerate().skip(piece * PIECE_OBJECTS).take(PIECE_OBJECTS)
        {
            visitor.object(entry.object);
            if V::WANTS_REFERENCES {
                self.link(index, visitor);
            }
        }
        Ok(())
    }

    fn class_loaders(&self) -> impl Iterator<Item = (u64, u64)> {
        self.classes.iter().map(|(&id, class)| (id, class.loader))
    }

    fn name_of_class(&self, id: u64) -> Option<&str> {
        self.classes.get(&id).map(|class| self.histogram.name(class.kind))
    }

    fn field_names(&self) -> impl Iterator<Item = &str> {
        self.field_names.iter().map(|name| &**name)
    }
}
