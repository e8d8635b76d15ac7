//! Stands in for our own walker on the platforms that it does not know.

use super::internals::Internals;
use super::plain::PlainWalker;
use crate::budget::Budget;
use crate::jvmti::Jvm;
use crate::vm::walker::{CallbackWalker, NO_NATIVE_FRAMES, SignalWalker};

pub fn new(fallback: PlainWalker, native: Option<&'static Budget>) -> Result<Box<dyn SignalWalker>, String> {
    native.map_or(Ok(Box::new(fallback)), |_| Err(NO_NATIVE_FRAMES.into()))
}

pub fn for_callbacks(_: &Internals, _: Jvm<'_>) -> Option<Box<dyn CallbackWalker>> {
    None
}
