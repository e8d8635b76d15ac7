//! Turns the resolver's stacks into traces of the profile, and tells the budget what they take.

use hprofrs_model::{Frame, FrameId, Symbols, ThreadId, TraceId};

use crate::budget::{Budget, Table};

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
    ) -> TraceId {
        self.frames.clear();
        self.frames.extend(frames.map(|frame| symbols.intern_frame(frame)));
        let trace = symbols.intern_trace(&self.frames, thread);
        self.budget.report(Table::Symbols, symbols.heap_bytes());
        trace
    }
}
