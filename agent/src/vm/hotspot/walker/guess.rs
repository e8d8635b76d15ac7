//! A guess at the innermost frames: `innermost` makes them, and the search tries them.

use super::code::Blob;
use super::cpu::Frame;
use crate::vm::hotspot::reader::Address;

/// What the JVM's record of the thread says.
#[derive(Clone, Copy)]
pub struct Situation {
    pub stack_base: Address,
    /// The last Java frame, if the thread has left Java code in an orderly way.
    pub anchored: Option<Frame>,
    #[cfg_attr(target_arch = "aarch64", allow(dead_code, reason = "frame records lead there"))]
    pub continuation: Option<Address>,
}

#[derive(Clone, Copy)]
pub struct Guess {
    pub leaf: Leaf,
    pub caller: Frame,
}

/// The Java method that is running, if one is.
#[derive(Clone, Copy)]
pub enum Leaf {
    None,
    /// The interpreter has not built its frame yet. The address comes from a register that may have been reused.
    Entering(Address),
    Interpreted {
        fp: Address,
        bytecode: Address,
    },
    Compiled(Blob, Address),
}
