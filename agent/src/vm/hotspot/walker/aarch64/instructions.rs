//! The instructions by which the interpreter builds a frame and takes it down.
//!
//! It fills the slots from sp, points fp at the link with `add x29, sp, #N`, and last stores the caller's sp.

use std::ops::Range;

use crate::a64::{self, FP, INSTRUCTION_BYTES, Instruction, SP};
use crate::os::{Memory, Registers};
use crate::vm::hotspot::reader::{Address, Reader, WORD};
use crate::vm::hotspot::walker::layout::InterpreterLayout;

/// From the `add` to that store, at most.
const LAST_STEPS: usize = 12;

/// How far above sp an instruction points fp, if it is that `add`.
fn fixed_frame_bytes(instruction: Instruction) -> Option<usize> {
    match instruction {
        Instruction::SetFp(bytes @ 1..) => Some(bytes),
        _ => None,
    }
}

/// The register that has the caller's sp, if this is the store: `stp xzr, xN, [sp, #M]`.
fn stored_caller_sp(instruction: Instruction) -> Option<u8> {
    match instruction {
        Instruction::Store(store) if store.registers[0] == Some(SP) => store.registers[1],
        _ => None,
    }
}

/// The address after the first such store in some code, or else its end.
pub fn after_frame_setup(read: &Reader<impl Memory>, code: Range<Address>) -> Address {
    let addresses = (code.start.0..code.end.0).step_by(INSTRUCTION_BYTES);
    let mut rest = addresses.map_while(|pc| Some((pc, Instruction::at(read, pc)?)));
    let _ = rest.find(|&(_, instruction)| fixed_frame_bytes(instruction).is_some());
    let store = rest.take(LAST_STEPS).find(|&(_, instruction)| stored_caller_sp(instruction).is_some());
    store.map_or(code.end, |(pc, _)| Address(pc + INSTRUCTION_BYTES))
}

/// The last instructions of the first method entry, the nearest first.
fn end_of_setup(
    read: &Reader<impl Memory>,
    interpreter: &InterpreterLayout,
) -> impl Iterator<Item = Instruction> {
    a64::backwards(read, interpreter.frameless.first().map_or(0, |code| code.end.0)).take(LAST_STEPS + 1)
}

/// Whether the frames have as many slots as we think, and their caller's sp comes in a register that we keep.
pub fn builds_expected_frames(read: &Reader<impl Memory>, interpreter: &InterpreterLayout) -> bool {
    // One slot lies below that of the bytecode.
    let expected = (interpreter.bytecode_slot.unsigned_abs() + 1) * WORD;
    end_of_setup(read, interpreter).find_map(fixed_frame_bytes) == Some(expected)
        && noted_sp(read, interpreter, &Registers::default()).is_some()
}

/// The sp of the caller of an interpreted method that is being entered. It came in x13 at first, and later in x19.
pub fn noted_sp(
    read: &Reader<impl Memory>,
    interpreter: &InterpreterLayout,
    registers: &Registers,
) -> Option<Address> {
    match stored_caller_sp(end_of_setup(read, interpreter).next()?)? {
        13 => Some(Address(registers.x13)),
        19 => Some(Address(registers.x19)),
        _ => None,
    }
}

/// In a method entry: whether fp is the new frame's already.
pub fn has_set_fp(read: &Reader<impl Memory>, pc: Address) -> bool {
    let goes_on = |it: &Instruction| !matches!(it, Instruction::Jump(_) | Instruction::Return);
    a64::backwards(read, pc.0).take(LAST_STEPS).take_while(goes_on).any(|it| fixed_frame_bytes(it).is_some())
}

/// Whether `mov sp, x29` has just given up the frame. A signal's own frame has then overwritten its slots.
pub fn has_left_frame(read: &Reader<impl Memory>, pc: Address) -> bool {
    const LONGEST_EXIT: usize = 8;
    let goes_on = |it: &Instruction| {
        matches!(
            it,
            Instruction::Load(_) | Instruction::SetSp(..) | Instruction::Copy(..) | Instruction::Other
        )
    };
    a64::backwards(read, pc.0)
        .take(LONGEST_EXIT)
        .take_while(goes_on)
        .any(|it| it == Instruction::SetSp(FP, 0))
}
