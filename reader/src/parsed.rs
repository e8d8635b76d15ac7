//! What parsing a profile gives.

use std::io::BufRead;

use hprofrs_formats::import::Kind;
use hprofrs_model::{Map, Profile, TraceId};

use crate::{Contents, Origin, Problem};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Binary {
        id_size: usize,
    },
    Text,
    /// OpenJ9's portable heap dump. All of it comes as one [`HeapPart::Record`].
    Phd,
    /// Another tool's.
    Other(Kind),
}

impl Format {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Binary { .. } => "hprof",
            Self::Text => "txt",
            Self::Phd => "phd",
            Self::Other(kind) => kind.extension(),
        }
    }

    /// A flight recording has the JVM's environment, properties and arguments.
    pub fn holds_secrets(self) -> bool {
        self == Self::Other(Kind::Jfr)
    }
}

/// How a portable heap dump starts.
pub const PHD_MAGIC: &[u8] = b"\0\x12portable heap dump";

/// What a heap dump is made of, in the order of the file.
pub enum HeapPart<'a> {
    /// A UTF8 record. [`crate::decode_name`] reads it.
    String { id: u64, bytes: &'a [u8] },
    /// A LOAD_CLASS record.
    Class { serial: u32, object: u64, name: u64 },
    /// A HEAP_DUMP, HEAP_DUMP_SEGMENT or HEAP_DUMP_END record, whose body starts `offset` bytes into the
    /// profile. In a cut file the body is shorter than `length`. What is left unread of it is skipped.
    Record { tag: u8, offset: u64, length: u64, body: &'a mut dyn BufRead },
    /// A line of a text dump, from `HEAP DUMP BEGIN` to `HEAP DUMP END`, without its line ending.
    Line { offset: u64, bytes: &'a [u8] },
}

pub(crate) type HeapSink<'a> = &'a mut dyn FnMut(HeapPart<'_>);

#[derive(Clone, Debug)]
pub struct Parsed {
    pub origin: Origin,
    pub format: Format,
    /// Has at least one run. A container's run always has an id, so that copies of its log count once.
    pub profile: Profile,
    pub problems: Vec<Problem>,
    pub contents: Contents,
    /// Every trace that the file defines, by its serial.
    pub traces: Map<u32, TraceId>,
    /// Bytes read, after decompression.
    pub length: u64,
    /// The input passed a limit, so the profile is empty. The survey says which.
    pub is_refused: bool,
    /// What carried the profile, such as a log or a compressed file, shows that more of it was written.
    pub is_cut_off: bool,
    /// The system has failed a read, so the next may find more.
    pub has_read_failed: bool,
}
