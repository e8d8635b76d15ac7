//! Selects, adds up and compares profiles.
//!
//! Profiles go into a [`Collection`] as they are read. It gives the selected runs back one at a time, or their
//! sum as an [`Aggregate`]. This crate opens no file and prints nothing.

#![forbid(unsafe_code)]

mod aggregate;
mod caveats;
mod collection;
pub mod diff;
mod groups;
mod intake;
mod methods;
mod metric;
mod rows;
mod selection;
mod series;
mod stragglers;
mod task;
mod timeline;
mod totals;
mod tree;

pub use aggregate::{Aggregate, Detail, Group};
pub use collection::{Collection, Spool};
pub use groups::GroupBy;
pub use methods::{CallRow, LineRow, MethodNames, MethodRow};
pub use metric::{Metric, WeightedStack};
pub use selection::{Moment, Pattern, Selection};
pub use stragglers::{Excess, Measure, Straggler};
pub use task::{Role, Task};
pub use totals::{ASSUMED_INTERVAL_NS, Samples, Slice, Totals};
pub use tree::{TreeRow, call_tree};
