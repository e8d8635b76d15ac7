//! A JVM's compiled methods, read from its memory where its events about them are not safe.

use std::ops::Range;

use crate::jvmti::MethodId;
use crate::jvmti::code::Origin;

/// Tells a compiled method from any other that was or will be at its address.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Compilation {
    pub(super) blob: usize,
    pub(super) id: u32,
}

pub struct CompiledMethod {
    /// `None` if its class has been unloaded.
    pub method: Option<MethodId>,
    pub place: Range<usize>,
    /// Like `origins`, it is empty unless it was asked for.
    pub code: Vec<u8>,
    pub origins: Vec<Origin>,
}

/// Neither function calls the JVM or takes a lock of its.
pub trait CodeCache: Send {
    /// The JVM may still be filling in the newest.
    fn list(&self) -> Vec<Compilation>;

    /// `None` if it has been freed.
    fn read(&self, compilation: Compilation, with_code: bool) -> Option<CompiledMethod>;
}
