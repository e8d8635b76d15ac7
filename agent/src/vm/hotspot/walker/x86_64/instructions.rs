//! The few instruction sequences that tell how far a frame has been built or taken down.

use std::ops::Range;

use crate::os::Memory;
use crate::vm::hotspot::reader::{Address, Reader};
use crate::vm::hotspot::walker::layout::InterpreterLayout;

const PUSH_RBP: u8 = 0x55;
const POP_RBP: u8 = 0x5D;
const LEAVE: u8 = 0xC9;

/// The address after the first `push rbp; mov rbp, rsp` in some code, or else its end.
pub fn after_frame_setup(read: &Reader<impl Memory>, code: Range<Address>) -> Address {
    let (mut stream, mut last_four) = (read.stream(code.start), 0u32);
    let is_after_it = |_: &usize| {
        last_four = last_four << 8 | u32::from(stream.byte().unwrap_or(0));
        matches!(last_four.to_be_bytes(), [PUSH_RBP, 0x48, 0x8B, 0xEC] | [PUSH_RBP, 0x48, 0x89, 0xE5])
    };
    (1..code.end.since(code.start)).find(is_after_it).map_or(code.end, |length| code.start + length)
}

/// The slots are pushed one by one here, so no instruction tells their number.
pub fn builds_expected_frames(_read: &Reader<impl Memory>, _interpreter: &InterpreterLayout) -> bool {
    true
}

/// Whether a compiled method's frame is just the return address and the saved rbp.
pub fn has_only_link(read: &Reader<impl Memory>, pc: Address) -> bool {
    matches!(
        read.bytes(pc.offset(-4)),
        // Before `pop rbp`; after `push rbp` and before `sub rsp` or `mov rbp, rsp`; after that `mov`.
        Some(
            [_, _, _, _, POP_RBP, _, _]
                | [_, _, _, PUSH_RBP, 0x48, 0x81 | 0x83 | 0x8B, 0xEC]
                | [_, _, _, PUSH_RBP, 0x48, 0x89, 0xE5]
                | [PUSH_RBP, 0x48, 0x8B, 0xEC, ..]
                | [PUSH_RBP, 0x48, 0x89, 0xE5, ..]
        )
    )
}

pub enum Call {
    To(Address),
    /// Through a register, which is how generated code reaches distant C functions, and never Java methods.
    Indirect,
}

/// The instruction that ends at a return address, if it is a call.
pub fn call_before(read: &Reader<impl Memory>, pc: Address) -> Option<Call> {
    match read.bytes::<5>(pc.offset(-5))? {
        [0xE8, distance @ ..] => Some(Call::To(pc.offset(i32::from_le_bytes(distance) as isize))),
        [_, _, _, 0xFF, 0xD0..=0xD7] => Some(Call::Indirect),
        _ => None,
    }
}

/// The interpreter ends a method with `leave`, pops the return address into one register, sets rsp from
/// another, and jumps. All this while rbp is the caller's already.
pub struct Exit {
    /// Then the registers are rdi and r11, and otherwise r13 and rbx.
    pub is_native: bool,
    pub has_popped: bool,
}

pub fn interpreter_exit(read: &Reader<impl Memory>, pc: Address) -> Option<Exit> {
    const BEHIND: usize = 40;
    /// Release 25 clears a flag of the thread between `leave` and the pop.
    const STORE_BYTES: usize = 8;
    let code: [u8; BEHIND + 16] = read.bytes(pc.offset(-(BEHIND as isize)))?;
    let mut leaves = code.iter().enumerate().take(BEHIND).filter(|&(_, &byte)| byte == LEAVE);
    leaves.find_map(|(leave, _)| {
        let has_store = code.get(leave + 1..)?.starts_with(&[0x41, 0xC6, 0x87]);
        let pop = leave + 1 + if has_store { STORE_BYTES } else { 0 };
        let (is_native, jump): (bool, &[u8]) = match code.get(pop..)? {
            [0x5F, 0x49, 0x8B, 0xE3, ..] | [0x5F, 0x4C, 0x89, 0xDC, ..] => (true, &[0xFF, 0xE7]),
            [0x41, 0x5D, 0x48, 0x8B, 0xE3, ..] | [0x41, 0x5D, 0x48, 0x89, 0xDC, ..] => {
                (false, &[0x41, 0xFF, 0xE5])
            }
            _ => return None,
        };
        let has_jumped =
            code.get(pop..BEHIND).is_some_and(|run| run.windows(jump.len()).any(|bytes| bytes == jump));
        (!has_jumped).then_some(Exit { is_native, has_popped: pop < BEHIND })
    })
}
