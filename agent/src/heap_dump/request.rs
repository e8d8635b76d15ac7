//! What a dump is to hold, and its occasion.

use hprofrs_model::MemoryLimit;

use crate::context::Context;
use crate::jvmti::{Jvm, Object};

/// Calls its argument with each object whose allocation was sampled, and the serial of that trace.
pub type SampledObjects<'a> = &'a dyn Fn(Jvm<'_>, &mut dyn FnMut(Object<'_>, u32));

pub struct Request<'a> {
    pub context: &'a Context,
    /// A thread is about to throw an OutOfMemoryError.
    pub is_out_of_memory: bool,
    pub is_at_exit: bool,
    /// The limit of memory, if one is known, and what counts against it.
    pub memory_use: Option<(MemoryLimit, u64)>,
    /// With `heap=all`.
    pub sampled: Option<SampledObjects<'a>>,
}
