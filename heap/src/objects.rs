//! A dump as objects, strong references and roots, whatever its format.

use crate::histogram::Kind;
use crate::{Error, Histogram};

/// The class whose subclasses refer to an object without keeping it alive.
pub(crate) const REFERENCE_CLASS: &str = "java.lang.ref.Reference";
/// The fields of [`REFERENCE_CLASS`] that retain nothing. The collector chains references by the second.
pub(crate) const WEAK_FIELDS: [&str; 2] = ["referent", "discovered"];

/// Why the JVM keeps an object alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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

/// How one object refers to another.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Via<'a> {
    /// A field, or a static of a class object.
    Field(&'a str),
    Element(u32),
    /// An object's link to its class.
    Class,
    /// Another link that the JVM keeps, such as a class's to its loader.
    Internal(&'static str),
}

pub(crate) trait Visitor {
    /// Whether [`Self::reference`] is to be called.
    const WANTS_REFERENCES: bool;

    fn object(&mut self, object: Object);

    /// A strong reference from the latest object. It is not null, but the dump may lack its target.
    fn reference(&mut self, _target: u64, _via: Via<'_>) {}

    fn root(&mut self, _root: Root) {}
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

    /// The name in a `Thread` object, where the dump has primitive values.
    fn thread_name(&self, id: u64) -> Option<String>;

    /// For a format without roots, which then have to be inferred: the referents of soft references.
    fn softly_held_if_rootless(&self) -> Option<Vec<u64>> {
        None
    }
}
