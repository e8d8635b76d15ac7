//! Reads objects from their places in a binary dump, with no survey.

use std::fs::File;
use std::path::Path;

use foldhash::HashMap;
use hprofrs_model::format::BasicType;
use hprofrs_reader::PlainFile;
use serde::{Deserialize, Serialize};

use super::dump::{Dump, changed};
use super::record::{Record, Value, uint};
use super::scanner::{Contents, Scanner};
use super::sealed::{Key, Unsealed};
use super::window::Window;
use crate::Error;
use crate::store::{Store, private_file};

/// In an index: our copy of a compressed dump.
const COPY: &str = "copy";
/// Of an array's elements. An instance can have more only with thousands of fields.
const MOST_BYTES: u64 = 64 << 10;

/// What it takes to make sense of a record.
#[derive(Serialize, Deserialize)]
pub(crate) struct Schema {
    id_size: usize,
    /// Of the profile in its file.
    offset: u64,
    length: u64,
    is_copy: bool,
    /// By the id of the class object.
    classes: HashMap<u64, Fields>,
    /// From the id of a static's name to its index among the field names.
    statics: HashMap<u64, u32>,
}

#[derive(Serialize, Deserialize)]
struct Fields {
    /// Each name's index, and the code of its type.
    own: Vec<(u32, u8)>,
    /// The nearest superclass that has fields.
    inherits: Option<u64>,
}

pub(crate) struct Lookup {
    file: PlainFile,
    /// If the file is the copy in an index.
    key: Option<Key>,
    pub schema: Schema,
}

impl Lookup {
    /// A lasting store gets the copy of a dump that is in no plain file. `input` is the file that it came from.
    pub fn new(dump: &Dump, input: Option<&Path>, store: &Store) -> Result<Self, Error> {
        let (&PlainFile { ref file, offset, length }, catalog) = (&dump.file, &dump.catalog);
        if let Some((folder, input)) =
            store.folder.as_ref().zip(input).filter(|_| store.is_lasting && dump.is_copy)
        {
            let copy = private_file(&folder.join(COPY))?;
            Key::of(input, folder).and_then(|key| key.seal(&dump.file, copy)).map_err(Error::Index)?;
        }
        let index = |name: u64| catalog.field_names.get_index_of(&name).map(|index| index as u32);
        let classes = catalog.shapes.iter().map(|(&id, shape)| {
            let own = shape.class.fields.iter().filter_map(|&(name, kind)| Some((index(name)?, kind as u8)));
            let inherits = shape.inherits.map(|above| catalog.shapes[above].class.id);
            (id, Fields { own: own.collect(), inherits })
        });
        let statics = catalog.shapes.values().flat_map(|shape| &shape.class.statics);
        let statics = statics.filter_map(|&(name, _)| Some((name, index(name)?))).collect();
        let Dump { id_size, is_copy, .. } = *dump;
        let schema = Schema { id_size, offset, length, is_copy, classes: classes.collect(), statics };
        Ok(Self { file: PlainFile { file: file.try_clone()?, offset, length }, key: None, schema })
    }

    pub fn open(schema: Schema, dump: &Path, index: &Path) -> Option<Self> {
        let file = if schema.is_copy { File::open(index.join(COPY)) } else { File::open(dump) }.ok()?;
        let key = schema.is_copy.then(|| Key::of(dump, index)).transpose().ok()?;
        Some(Self { file: PlainFile { file, offset: schema.offset, length: schema.length }, key, schema })
    }

    fn scanner(&self, contents: Contents) -> Scanner<Unsealed<'_>> {
        Scanner::new(Window::new(Unsealed(&self.file, self.key)), self.schema.id_size, contents)
    }

    /// What `read` makes of a node's record, in which a long array has only its first elements.
    pub fn record<T>(
        &self,
        places: &[[u64; 3]],
        node: u32,
        read: impl Fn(Record<'_>) -> Option<T>,
    ) -> Option<T> {
        let place = places.partition_point(|place| place[0] <= node.into()).checked_sub(1)?;
        let [mut next, mut start, end] = places[place];
        let mut scanner = self.scanner(Contents::Nothing);
        let mut found = None;
        while next <= node.into() && start < end {
            let is_wanted = next == node.into();
            if is_wanted {
                scanner.contents = Contents::First(MOST_BYTES);
            }
            let visit = |record: Record<'_>| {
                if !matches!(record, Record::Root(_)) {
                    next += 1;
                    found = is_wanted.then(|| read(record)).flatten();
                }
            };
            start = scanner.scan(start..start + 1, end, visit).ok()?;
        }
        found
    }

    /// Visits the objects in some places with their nodes. Arrays of primitives have a digest, and others no elements.
    pub fn scan(&self, places: &[[u64; 3]], mut visit: impl FnMut(u32, Record<'_>)) -> Result<(), Error> {
        let mut scanner = self.scanner(Contents::Digests);
        for &[mut node, start, end] in places {
            let visit = |record: Record<'_>| {
                if !matches!(record, Record::Root(_)) {
                    visit(node as u32, record);
                    node += 1;
                }
            };
            scanner.scan(start..end, end, visit).map_err(changed)?;
        }
        Ok(())
    }

    /// The fields of a class's instances, its own first: each name's index, its type, and where its value lies.
    pub fn slots(&self, class: u64) -> impl Iterator<Item = (u32, BasicType, std::ops::Range<usize>)> {
        let classes = &self.schema.classes;
        let chain = std::iter::successors(classes.get(&class), |fields| classes.get(&fields.inherits?));
        chain.flat_map(|fields| &fields.own).scan(0, |end, &(name, code)| {
            let (kind, start) = (BasicType::from_code(code)?, *end);
            *end += kind.size(self.schema.id_size);
            Some((name, kind, start..*end))
        })
    }

    /// The fields of an instance or the statics of a class, each with the index of its name.
    pub fn fields(&self, record: Record<'_>) -> Option<Vec<(u32, Value)>> {
        match record {
            Record::Instance(instance) => {
                let field =
                    |(name, kind, at)| Some((name, Value { kind, bits: uint(instance.values.get(at)?) }));
                Some(self.slots(instance.class).map_while(field).collect())
            }
            Record::Class(class) => {
                let named = |&(name, value): &(u64, Value)| Some((*self.schema.statics.get(&name)?, value));
                Some(class.statics.iter().filter_map(named).collect())
            }
            Record::Array(_) | Record::Root(_) => None,
        }
    }
}

impl Dump {
    /// The bytes of our copy of it, if it is in no plain file.
    pub(crate) fn copied_bytes(&self) -> u64 {
        if self.is_copy { self.file.length } else { 0 }
    }
}
