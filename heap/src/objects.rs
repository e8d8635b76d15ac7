//! A dump as objects, strong references and roots, whatever its format.

use serde::{Deserialize, Serialize};

use crate::histogram::Kind;
use crate::{Error, Histogram};

/// The class whose subclasses refer to an object without keeping it alive.
pub(crate) const REFERENCE_CLASS: &str = "java.lang.ref.Reference";
/// The fields of [`REFERENCE_CLASS`] that retain nothing. The collector chains references by the second.
pub(crate) const WEAK_FIELDS: [&str; 2] = ["referent", "discovered"];

/// Why the JVM keeps an object alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum RootKind {
    /// A running thread, by its serial, and the serial of its stack's trace.
    Thread {
        thread: u32,
        trace: u32,
    },
    /// A local variable or operand of the frame at `depth`, counted from the innermost.
    JavaFrame {
        thread: u32,
        depth: u32,
    },
    JniLocal {
        thread: u32,
        depth: u32,
    },
    JniGlobal,
    NativeStack {
        thread: u32,
    },
    ThreadBlock {
        thread: u32,
    },
    SystemClass,
    Monitor,
    /// Also the roots that only Android has.
    Unknown,
    /// The dump lists no roots, and nothing in it leads to this object.
    Inferred,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Root {
    pub object: u64,
    pub kind: RootKind,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Object {
    pub id: u64,
    pub kind: Kind,
    pub bytes: u64,
    /// The serial of the trace that allocated it.
    pub trace: u32,
}

/// The links that the JVM keeps for a class, by the words that text dumps have for them, and a loader's to its classes.
pub(crate) const CLASS_LINKS: [&str; 6] = ["super", "loader", "signers", "domain", "constant", "classes"];

/// How one object refers to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Via {
    /// A field, or a static of a class object, as an index into the dump's field names.
    Field(u32),
    Element(u32),
    /// An object's link to its class.
    Class,
    /// An index into [`CLASS_LINKS`].
    Internal(u8),
    /// The dump does not say which field or element it is.
    Unnamed,
}

impl Via {
    pub const SUPER: Self = Self::Internal(0);
    pub const LOADER: Self = Self::Internal(1);
    pub const CLASSES: Self = Self::Internal(5);

    /// No array has as many elements.
    const UNNAMED: u32 = 1 << 31;
    const CLASS: u32 = Self::UNNAMED + 1;
    const INTERNAL: u32 = Self::CLASS + 1;
    const FIELD: u32 = Self::INTERNAL + CLASS_LINKS.len() as u32;

    #[inline]
    pub fn pack(self) -> u32 {
        match self {
            Self::Element(index) => index.min(Self::UNNAMED),
            Self::Unnamed => Self::UNNAMED,
            Self::Class => Self::CLASS,
            Self::Internal(link) => Self::INTERNAL + u32::from(link),
            Self::Field(name) => Self::FIELD + name,
        }
    }

    #[inline]
    pub fn unpack(label: u32) -> Self {
        match label {
            ..Self::UNNAMED => Self::Element(label),
            Self::UNNAMED => Self::Unnamed,
            Self::CLASS => Self::Class,
            Self::INTERNAL..Self::FIELD => Self::Internal((label - Self::INTERNAL) as u8),
            Self::FIELD.. => Self::Field(label - Self::FIELD),
        }
    }
}

pub(crate) trait Visitor {
    /// Whether [`Self::reference`] is to be called.
    const WANTS_REFERENCES: bool;

    fn object(&mut self, object: Object);

    /// A strong reference from the latest object. It is not null, but the dump may lack its target.
    fn reference(&mut self, _target: u64, _via: Via) {}

    fn root(&mut self, _root: Root) {}

    /// The offsets between which the objects since the last call lie, in a dump that has values to read there.
    fn stretch(&mut self, _start: u64, _end: u64) {}
}

/// A dump that can be walked again and again, in pieces that do not depend on each other.
pub(crate) trait Objects: Sync {
    fn histogram(&self) -> &Histogram;

    fn piece_count(&self) -> usize;

    fn walk<V: Visitor>(&self, piece: usize, visitor: &mut V) -> Result<(), Error>;

    /// The id of each class object, and that of its loader or 0.
    fn class_loaders(&self) -> impl Iterator<Item = (u64, u64)>;

    /// The class that this object stands for, if it is a class object.
    fn name_of_class(&self, id: u64) -> Option<&str>;

    /// What [`Via::Field`] counts in.
    fn field_names(&self) -> impl Iterator<Item = &str>;

    /// For a format without roots, which then have to be inferred: the referents of soft references.
    fn softly_held_if_rootless(&self) -> Option<Vec<u64>> {
        None
    }
}
