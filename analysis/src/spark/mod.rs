//! Spark applications: their queries and operators, their stages, and the time outside any task.

mod census;
mod costs;
mod operators;
mod outside;
mod plan;
mod queries;
mod skew;
mod staged;
mod summary;

pub(crate) use census::Census;
pub use costs::Costs;
pub(crate) use skew::Skew;
pub(crate) use staged::{Context, OTHERS, stage_of};
pub use summary::{Operator, Plan, Query, Spark, Stage};
