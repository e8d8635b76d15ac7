//! The machine code of the hooks on x86-64.

use std::arch::{asm, naked_asm};

use super::blocks::{self, Blocks};
use super::functions::FUNCTIONS;
use super::gaps::{self, LANE_BITS, LANE_FACTOR, Lane};
use super::hooks::{ORIGINALS, has_short_way, observe, size_code, takes_block};
use super::table::KEY_FACTOR;
use crate::native::Frame;
use crate::os::Registers;

/// The bits of an address of the program's.
pub const ADDRESS_BITS: u32 = 47;

/// The low half of the thread's address.
pub fn thread_pointer() -> u32 {
    let thread: u32;
    // SAFETY: by the ABI the first word of a thread's segment is its address.
    unsafe { asm!("mov {:e}, fs:[0]", out(reg) thread, options(pure, readonly, nostack, preserves_flags)) };
    thread
}

/// It does what [`blocks::find`] and [`gaps::pass`] begin with, in the three registers that hold no argument.
#[unsafe(naked)]
pub extern "C" fn stub<const NUMBER: usize>() {
    naked_asm!(
        ".cfi_startproc",
        ".if {takes_block}",
        "movabs rax, {key_factor}",
        "imul rax, rdi",
        "shr rax, {hash_shift}",
        "lea r10, [rip + {counts}]",
        "cmp byte ptr [r10 + rax], 0",
        "jne 2f",
        ".endif",
        ".if {size}",
        "imul eax, dword ptr fs:[0], {lane_factor}",
        "shr eax, {lane_shift}",
        "and eax, {lane_mask}",
        "lea r10, [rip + {lanes}]",
        ".if {size} == 4",
        "add r10, rax",
        "mov rax, rdi",
        "imul rax, rsi",
        "mov r11, [r10]",
        "sub r11, rax",
        "jbe 2f",
        "mov [r10], r11",
        ".else",
        "mov r11, [r10 + rax]",
        ".if {size} == 1",
        "sub r11, rdi",
        ".elseif {size} == 2",
        "sub r11, rsi",
        ".else",
        "sub r11, rdx",
        ".endif",
        "jbe 2f",
        "mov [r10 + rax], r11",
        ".endif",
        ".endif",
        ".if {has_short_way}",
        "jmp qword ptr [rip + {originals} + {offset}]",
        ".endif",
        "2:",
        "mov eax, {number}",
        "jmp {long_way}",
        ".cfi_endproc",
        takes_block = const takes_block(FUNCTIONS[NUMBER].effect) as u8,
        size = const size_code(FUNCTIONS[NUMBER].effect),
        has_short_way = const has_short_way(FUNCTIONS[NUMBER].effect) as u8,
        key_factor = const KEY_FACTOR as i64,
        hash_shift = const Blocks::HASH_SHIFT,
        counts = sym blocks::COUNTS,
        lane_factor = const LANE_FACTOR,
        lane_shift = const u32::BITS - LANE_BITS - size_of::<Lane>().ilog2(),
        lane_mask = const -(size_of::<Lane>() as i32),
        lanes = sym gaps::LANES,
        originals = sym ORIGINALS,
        offset = const NUMBER * size_of::<usize>(),
        number = const NUMBER,
        long_way = sym long_way,
    )
}

/// Makes a `Call`, for the function whose number is in rax. An exception of `operator new` unwinds through it.
#[unsafe(naked)]
extern "C" fn long_way() {
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "push r9; push r8; push rcx; push rdx; push rsi; push rdi",
        "mov rdi, rsp",
        "mov esi, eax",
        // Some generated code calls with a stack that is not aligned.
        "and rsp, -16",
        "call {observe}",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
        observe = sym observe,
    )
}

/// To a walker, the thread is at the start of a function that has no frame.
pub fn registers_at_entry(caller: Frame) -> Registers {
    let (pc, sp) = (long_way as *const () as usize, caller.sp - size_of::<usize>());
    Registers { pc, sp, fp: caller.fp, ..Registers::default() }
}
