//! The storage of an analysis: arrays of numbers in memory or in files, and the indexes that outlast a question.

mod column;
mod files;
mod memory;
mod shelf;
mod sorter;

pub(crate) use self::column::{Column, Scratch};
pub(crate) use self::files::{Store, open_column, private_file};
pub(crate) use self::memory::available_bytes;
pub(crate) use self::shelf::Draft;
pub use self::shelf::{Shelf, Stamp};
pub(crate) use self::sorter::{MOST_PARTS, Parts, Sorter};
