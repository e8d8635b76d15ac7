//! Answers questions about heap dumps.
//!
//! [`histogram`] counts a dump in one pass. [`Heap::analyse`] makes a [`Snapshot`], which says who retains the memory,
//! what is in it, what is wasted and which lines allocated it; [`Snapshot::recall`] opens that again from its index.
//! [`Dump`] gives the objects of a binary dump one by one, with their values, for the tests of the agent's dumps.
//!
//! A damaged dump is no error: it gives what could be read, and [`Histogram::damage`].

#![deny(unsafe_code)]

mod analyse;
mod binary;
mod graph;
mod growth;
mod histogram;
mod insides;
mod jdk;
mod largest;
mod layout;
mod nearest;
mod objects;
mod parallel;
mod paths;
mod phd;
mod problem;
mod progress;
mod read;
mod retained;
mod snapshot;
mod store;
mod suspects;
mod text;
mod values;
mod waste;

pub use analyse::Options;
pub use binary::{Array, Class, Dump, Field, Instance, Record, Value};
pub use growth::{Holding, Holdings, Naming};
pub use histogram::{Amount, Histogram};
pub use layout::Layout;
pub use objects::{Root, RootKind};
pub use parallel::both;
pub use paths::{Branch, Detail, MergedPaths, Step};
pub use problem::{Damage, Damages, Error, Fault};
pub use progress::Progress;
pub use read::{Heap, histogram, verify};
pub use retained::{Loaders, Local, RepeatedClass, SuspectLoader, Suspicion, Thread};
pub use snapshot::{Frame, HeldSite, Link, Node, Snapshot, Source, Stack};
pub use store::{Shelf, Stamp};
pub use suspects::{Group, Suspect};
pub use values::{Contents, Datum, Entry, Literal};
pub use waste::{Duplicate, Waste, WasteKind, WasteRow};
