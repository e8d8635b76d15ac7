//! What can go wrong: errors that leave no result, and damage that leaves a partial one.

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no binary heap dump in the input")]
    NoBinaryDump,
    #[error("cannot copy the dump to a temporary file: {0}; set TMPDIR to a folder with room for it")]
    Spool(io::Error),
    #[error("cannot write the dump's index: {0}")]
    Index(io::Error),
    #[error("the dump is too large for this machine's memory, and {} cannot take its index: {}", .0.display(), .1)]
    NoRoom(PathBuf, io::Error),
    #[error("the dump has more than 4 billion objects or references, too many for a dominator tree")]
    TooLarge,
    #[error("the file changed while it was being read")]
    Changed,
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A place where reading had to stop.
#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
#[error("at byte {offset}: {fault}")]
pub struct Damage {
    /// Where the first unreadable record starts, counted after any decompression.
    pub offset: u64,
    pub fault: Fault,
}

#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
pub enum Fault {
    #[error("the heap dump is cut short")]
    CutShort,
    #[error("a heap record runs past the end of its segment")]
    Overrun,
    #[error("unknown heap record tag {0:#04x}")]
    UnknownTag(u8),
    #[error("unknown value type {0}")]
    UnknownType(u8),
    #[error("a portable heap dump of version {0}, and only versions 4 to 6 are known")]
    UnknownVersion(u64),
    #[error("the line is no entry of a heap dump")]
    BadLine,
    #[error("{0}")]
    Io(String),
    /// The system's and not the data's, so the next read may succeed.
    #[error("{0}")]
    FailedRead(String),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        if error.raw_os_error().is_some() {
            Self::FailedRead(error.to_string())
        } else {
            Self::Io(error.to_string())
        }
    }
}

/// The first damage in a file, and how many places are damaged in all.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Damages {
    pub first: Option<Damage>,
    pub count: u64,
}

impl Damages {
    pub(crate) fn add(&mut self, damage: Damage) {
        self.merge(Self { first: Some(damage), count: 1 });
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.first = self.first.take().into_iter().chain(other.first).min_by_key(|damage| damage.offset);
    }
}
