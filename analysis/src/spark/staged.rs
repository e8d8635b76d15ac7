//! Keeps a stage's rows from multiplying a collection's traces.
//!
//! A trace is a stack with its thread and labels, so 10,000 stages would have each stack 10,000 times. Such a row is
//! therefore spooled as its bare stack, with a [`Context`] beside it.

use hprofrs_model::spark::STAGE_LABEL;
use hprofrs_model::{Symbols, TraceId, names};

/// The value of a label that stands for all the lighter stages or queries.
pub(crate) const OTHERS: &str = "(others)";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Context {
    /// With the thread and the labels, but for the task's, and with no frames.
    pub trace: TraceId,
    pub task: Option<u64>,
}

/// From the plugin's label, or else from the thread's name.
pub(crate) fn stage_of(trace: TraceId, symbols: &Symbols) -> Option<u64> {
    match symbols.label(trace, STAGE_LABEL) {
        Some(stage) => stage.parse().ok(),
        None => names::spark_stage(symbols.thread_name(symbols.trace(trace).thread?)).map(u64::from),
    }
}
