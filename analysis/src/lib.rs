//! Selects, adds up and compares profiles.
//!
//! Profiles go into a [`Collection`] as they are read. It gives the selected runs back one at a time, or their
//! sum as an [`Aggregate`]. This crate does no I/O: where counts have to wait, its caller gives it a [`Spool`].

#![forbid(unsafe_code)]

mod aggregate;
mod application;
mod caveats;
mod collection;
mod conclusion;
pub mod diff;
mod findings;
mod groups;
mod identity;
mod intake;
mod labels;
mod methods;
mod own_code;
mod pattern;
mod period;
mod selection;
mod series;
pub mod spark;
mod spool;
mod stragglers;
mod symptoms;
mod task;
mod timeline;
mod totals;
mod tree;
pub mod units;
mod window;

pub use aggregate::{Aggregate, Detail, Group};
pub use collection::Collection;
pub use findings::Finding;
pub use groups::GroupBy;
pub use labels::{LabelChoice, label_values};
pub use methods::{CallRow, ChargedRow, LineRow, MethodNames, MethodRow};
pub use own_code::{OwnCode, is_jdk_class};
pub use pattern::Pattern;
pub use period::Period;
pub use selection::{Selection, TimeBound};
pub use spool::Spool;
pub use symptoms::{Culprit, Kind as FindingKind};
pub use task::{Criterion, Excess, Role, State, Straggler, Task};
pub use totals::{ASSUMED_INTERVAL_NS, Sum, Totals};
pub use tree::{TreeRow, call_tree};
pub use window::Fit;
