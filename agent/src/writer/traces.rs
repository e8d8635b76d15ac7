//! Turns the resolver's stacks into traces of the profile.

use hprofrs_model::{Frame, FrameId, Symbols, ThreadId, TraceId};

use crate::budget::Budget;

pub struct Traces {
    _budget: &'static Budget,
    frames: Vec<FrameId>,
}

impl Traces {
    pub fn new(budget: &'static Budget) -> Self {
        Self { _budget: budget, frames: Vec::new() }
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
        symbols.intern_trace(&self.frames, thread)
    }
}
