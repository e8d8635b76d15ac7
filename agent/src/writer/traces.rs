//! Turns the resolver's stacks into traces of the profile, and tells the budget what they take.

use hprofrs_model::{Frame, FrameId, Symbols, ThreadId, Trace, TraceId};

use crate::budget::{Budget, Table};
use crate::labels::Label;

pub struct Traces {
    budget: &'static Budget,
    frames: Vec<FrameId>,
}

impl Traces {
    pub fn new(budget: &'static Budget) -> Self {
        budget.report(Table::Symbols, 0);
        Self { budget, frames: Vec::new() }
    }

    /// The frames are innermost first.
    pub fn intern(
        &mut self,
        symbols: &mut Symbols,
        frames: impl Iterator<Item = Frame>,
        thread: Option<ThreadId>,
        labels: &[Label],
    ) -> TraceId {
        self.frames.clear();
        self.frames.extend(frames.map(|frame| symbols.intern_frame(frame)));
        let stack = symbols.intern_stack(&self.frames);
        let labels = symbols.intern_labels(labels.iter().map(|(key, value)| (&**key, &**value)));
        let trace = symbols.intern_trace_of(Trace { stack, thread, labels });
        self.budget.report(Table::Symbols, symbols.heap_bytes());
        trace
    }
}
