//! Where both samplers leave their stacks for the resolver.

use super::rings::{Origin, Rings};
use crate::context::Context;
use crate::frame::{FrameKind, Position, RawFrame};
use crate::labels::MOST_KEYS;
use crate::pace::Pace;

pub struct SampleQueue {
    /// For `cpu=samples`.
    pub rings: Rings,
    /// For `cpu=wall`: the stacks of Java threads that ran in the JVM. It sees the others for itself.
    pub running: Rings,
    pace: &'static Pace,
}

impl SampleQueue {
    pub fn new(context: &'static Context) -> Self {
        let options = &context.options;
        let rings =
            |is_wanted| Rings::new(if is_wanted { 16 } else { 0 }, options.frames_to_capture() + MOST_KEYS);
        Self { rings: rings(options.cpu_samples), running: rings(options.cpu_wall), pace: &context.pace }
    }

    /// Safe in a signal handler.
    pub fn push(&self, origin: Origin, count: u64, frames: &[RawFrame]) {
        self.push_to(&self.rings, origin, count, frames);
    }

    /// The same for a stack that was really taken. `is_in_jvm` is as in a [`crate::stack_buffer::StackBuffer`].
    pub fn push_stack(&self, origin: Origin, count: u64, frames: &[RawFrame], is_in_jvm: Option<bool>) {
        self.push(origin, count, frames);
        let is_native = |top: &RawFrame| matches!(top.kind(), FrameKind::Java(_, Position::Native));
        if is_in_jvm.unwrap_or_else(|| !frames.first().is_some_and(is_native)) {
            self.push_to(&self.running, origin, count, frames);
        }
    }

    fn push_to(&self, rings: &Rings, origin: Origin, count: u64, frames: &[RawFrame]) {
        if count > 0 && rings.is_in_use {
            self.pace.sample_queued(rings.push(origin, count, frames));
        }
    }
}
