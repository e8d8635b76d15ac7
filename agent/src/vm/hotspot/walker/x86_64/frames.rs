//! The slots of a frame, and the way to its caller.

use crate::os::Memory;
use crate::vm::hotspot::reader::{Address, Reader};

/// A frame on the machine's stack, which may stand for several Java frames or for none.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    pub pc: Address,
    pub sp: Address,
    pub fp: Address,
}

/// Every frame starts with the caller's frame pointer and the return address.
pub const LINK_WORDS: isize = 2;

// In words from the pointer of an interpreted frame.
pub const CALLER_SP_SLOT: isize = -1;
pub const METHOD_SLOT: isize = -3;
/// From release 9.
pub const LOCALS_SLOT: isize = -7;

/// In words from the pointer of the frame by which the JVM calls Java code.
pub const CALL_WRAPPER_SLOT: isize = -6;

pub fn is_tried_on(_release: u32) -> bool {
    true
}

pub fn bytecode_slot(release: u32) -> isize {
    if release < 9 { -7 } else { -8 }
}

/// The caller whose callee's frame ends at `sp`.
#[inline(always)]
pub fn caller(read: &Reader<impl Memory>, sp: Address) -> Option<Frame> {
    Some(Frame { pc: read.address(sp.slot(-1))?, sp, fp: read.address(sp.slot(-LINK_WORDS))? })
}

/// An interpreted method extends its caller's frame, and notes where that ended before.
#[inline(always)]
pub fn interpreted_caller(read: &Reader<impl Memory>, fp: Address) -> Option<Frame> {
    Some(Frame { sp: read.address(fp.slot(CALLER_SP_SLOT))?, ..caller(read, fp.slot(LINK_WORDS))? })
}

/// Generational ZGC sets one of bits 12 to 15 of a reference, and the address starts just above that one.
pub fn without_colour(reference: usize) -> Address {
    Address(reference >> (13 + (reference >> 12 | 0b1000).trailing_zeros()))
}
