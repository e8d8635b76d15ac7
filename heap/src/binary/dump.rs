//! A dump that has been surveyed, and can be read again.

use hprofrs_model::names::UNKNOWN;
use hprofrs_reader::PlainFile;

use super::catalog::Catalog;
use super::names::Names;
use super::record::{Array, Instance, Record, Value, uint};
use super::scanner::{Contents, Scanner};
use super::survey::Piece;
use super::window::Window;
use crate::{Damage, Error, Fault, Histogram};

/// The last heap dump in a binary file.
///
/// ```no_run
/// use hprofrs_heap::{Dump, Record};
///
/// let dump = Dump::open("app.hprof")?;
/// dump.scan(|record| {
///     if let Record::Instance(instance) = record {
///         let fields: Vec<_> = dump.fields(&instance).collect();
///         println!("{} {fields:?}", dump.class_name(instance.class));
///     }
/// })?;
/// # Ok::<(), hprofrs_heap::Error>(())
/// ```
pub struct Dump {
    pub(super) file: PlainFile,
    /// The file is our temporary copy.
    pub(super) is_copy: bool,
    pub(super) id_size: usize,
    pub(super) names: Names,
    pub(super) catalog: Catalog,
    pub(super) pieces: Vec<Piece>,
}

/// A field of an instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field<'a> {
    /// The class that declares it.
    pub class: &'a str,
    pub name: &'a str,
    pub value: Value,
}

impl Dump {
    pub(crate) fn into_histogram(self) -> Histogram {
        self.catalog.histogram
    }

    pub fn histogram(&self) -> &Histogram {
        &self.catalog.histogram
    }

    /// Visits every sound sub-record, in the order of the file.
    pub fn scan(&self, mut visit: impl FnMut(Record<'_>)) -> Result<(), Error> {
        let mut scanner = Scanner::new(Window::new(&self.file), self.id_size, Contents::Everything);
        let mut ranges = self.pieces.iter().flatten();
        ranges
            .try_for_each(|range| scanner.scan(range.clone(), range.end, &mut visit).map(drop))
            .map_err(changed)
    }

    /// The name of a static or a field, by its id.
    pub fn string(&self, id: u64) -> &str {
        self.names.string(id).unwrap_or(UNKNOWN)
    }

    /// In Java syntax, by the id of the class object.
    pub fn class_name(&self, id: u64) -> &str {
        self.catalog.shapes.get(&id).map_or(UNKNOWN, |shape| self.histogram().name(shape.kind))
    }

    /// In Java syntax, such as `int[]`.
    pub fn array_class_name(&self, array: &Array<'_>) -> &str {
        self.histogram().name(self.catalog.array(array).kind)
    }

    /// The fields of the instance's own class, then those of each superclass.
    pub fn fields<'a>(&'a self, instance: &Instance<'a>) -> impl Iterator<Item = Field<'a>> + use<'a> {
        let parts = self.catalog.parts(self.catalog.shapes.get(&instance.class), instance.values);
        parts.flat_map(move |(shape, mut values)| {
            shape.class.fields.iter().map_while(move |&(name, kind)| {
                let value = Value { kind, bits: uint(values.split_off(..kind.size(self.id_size))?) };
                Some(Field { class: self.histogram().name(shape.kind), name: self.string(name), value })
            })
        })
    }
}

/// What was sound in the survey is not any more.
pub(super) fn changed(damage: Damage) -> Error {
    match damage.fault {
        Fault::Io(error) | Fault::FailedRead(error) => Error::Io(std::io::Error::other(error)),
        _ => Error::Changed,
    }
}
