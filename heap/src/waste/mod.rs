//! Memory that could be saved, among the objects that are strongly reachable. No byte counts twice.

mod collections;
mod duplicates;
mod rows;
mod search;
mod tally;

pub use self::rows::{Duplicate, Waste, WasteKind, WasteRow};
