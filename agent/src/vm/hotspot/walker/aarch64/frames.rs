//! The slots of a frame, and the way to its caller.

use crate::a64::{Place, without_signature};
use crate::os::Memory;
use crate::vm::hotspot::reader::{Address, Reader};

/// A frame on the machine's stack, which may stand for several Java frames or for none.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    pub pc: Address,
    pub sp: Address,
    pub fp: Address,
}

impl From<Place> for Frame {
    fn from(Place { pc, sp, fp }: Place) -> Self {
        Self { pc: Address(pc), sp: Address(sp), fp: Address(fp) }
    }
}

impl From<Frame> for Place {
    fn from(Frame { pc, sp, fp }: Frame) -> Self {
        Self { pc: pc.0, sp: sp.0, fp: fp.0 }
    }
}

/// Every frame of generated code starts with the caller's frame pointer and the return address.
pub const LINK_WORDS: isize = 2;

// In words from the pointer of an interpreted frame.
pub const CALLER_SP_SLOT: isize = -1;
pub const METHOD_SLOT: isize = -3;
/// From release 9.
pub const LOCALS_SLOT: isize = -8;

/// In words from the pointer of the frame by which the JVM calls Java code.
pub const CALL_WRAPPER_SLOT: isize = -8;

/// Those that it has been seen to work on. `scripts/check-aarch64` tries them.
pub fn is_tried_on(release: u32) -> bool {
    matches!(release, 8 | 11 | 17 | 21 | 25)
}

pub fn bytecode_slot(release: u32) -> isize {
    if release < 9 { -7 } else { -9 }
}

/// The caller whose callee's frame ends at `sp`. With `-XX:UseBranchProtection` its address is signed.
#[inline(always)]
pub fn caller(read: &Reader<impl Memory>, sp: Address) -> Option<Frame> {
    let pc = Address(without_signature(read.word(sp.slot(-1))?));
    Some(Frame { pc, sp, fp: read.address(sp.slot(-LINK_WORDS))? })
}

/// An interpreted method extends a compiled caller's frame, and notes where that ended before. An interpreted caller
/// keeps its sp below all the room for its operands, and the callee's frame starts inside that room.
#[inline(always)]
pub fn interpreted_caller(read: &Reader<impl Memory>, fp: Address) -> Option<Frame> {
    let linked = caller(read, fp.slot(LINK_WORDS))?;
    Some(Frame { sp: read.address(fp.slot(CALLER_SP_SLOT))?.max(linked.sp), ..linked })
}

/// Generational ZGC keeps its colours in the low 16 bits of a reference.
pub fn without_colour(reference: usize) -> Address {
    Address(reference >> 16)
}
