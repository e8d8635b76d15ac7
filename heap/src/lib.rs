//! Class histograms and dominator trees of heap dumps.
//!
//! [`histogram`] counts a dump in one pass. [`Heap`] also says who retains the memory and which lines
//! allocated it. [`Dump`] gives the objects of a binary dump one by one, with their values.
//!
//! A damaged dump is no error: it gives what could be read, and [`Histogram::damage`].

#![forbid(unsafe_code)]

mod binary;
mod graph;
mod histogram;
mod layout;
mod objects;
mod parallel;
mod phd;
mod problem;
mod read;
mod retained;
mod text;

pub use binary::{Array, Class, Dump, Field, Instance, Record, Value};
pub use histogram::{Amount, Histogram};
pub use layout::Layout;
pub use objects::{Root, RootKind};
pub use problem::{Damage, Damages, Error, Fault};
pub use read::{Heap, histogram, verify};
pub use retained::{HeldSite, Holder, Owner, Retained};
