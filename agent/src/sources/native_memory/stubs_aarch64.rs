//! The machine code of the hooks on aarch64.

use std::arch::{asm, naked_asm};

use super::blocks::{self, Blocks};
use super::functions::FUNCTIONS;
use super::gaps::{self, LANE_BITS, LANE_FACTOR, Lane};
use super::hooks::{ORIGINALS, has_short_way, observe, size_code, takes_block};
use super::table::KEY_FACTOR;
use crate::native::Frame;
use crate::os::Registers;

/// The bits of an address of the program's.
pub const ADDRESS_BITS: u32 = 48;

/// The low half of the thread's address.
pub fn thread_pointer() -> u32 {
    let thread: usize;
    // SAFETY: by the ABI this register holds that address.
    unsafe { asm!("mrs {}, tpidr_el0", out(reg) thread, options(pure, nomem, nostack, preserves_flags)) };
    thread as u32
}

/// It does what [`blocks::find`] and [`gaps::pass`] begin with, in registers that hold no argument.
#[unsafe(naked)]
pub extern "C" fn stub<const NUMBER: usize>() {
    naked_asm!(
        ".cfi_startproc",
        // bti c
        "hint #34",
        ".if {takes_block}",
        "movz x9, #({key_factor} & 0xFFFF)",
        "movk x9, #(({key_factor} >> 16) & 0xFFFF), lsl #16",
        "movk x9, #(({key_factor} >> 32) & 0xFFFF), lsl #32",
        "movk x9, #(({key_factor} >> 48) & 0xFFFF), lsl #48",
        "mul x9, x9, x0",
        "lsr x9, x9, #{hash_shift}",
        "adrp x10, {counts}",
        "add x10, x10, :lo12:{counts}",
        "ldrb w9, [x10, x9]",
        "cbnz w9, 2f",
        ".endif",
        ".if {size}",
        "mrs x9, tpidr_el0",
        "movz w10, #({lane_factor} & 0xFFFF)",
        "movk w10, #({lane_factor} >> 16), lsl #16",
        "mul w9, w9, w10",
        "lsr w9, w9, #{lane_shift}",
        "adrp x10, {lanes}",
        "add x10, x10, :lo12:{lanes}",
        "add x10, x10, x9, lsl #{lane_size}",
        "ldr x11, [x10]",
        ".if {size} == 1",
        "subs x11, x11, x0",
        ".elseif {size} == 2",
        "subs x11, x11, x1",
        ".elseif {size} == 3",
        "subs x11, x11, x2",
        ".else",
        "mul x9, x0, x1",
        "subs x11, x11, x9",
        ".endif",
        "b.ls 2f",
        "str x11, [x10]",
        ".endif",
        ".if {has_short_way}",
        "adrp x17, {originals} + {offset}",
        "ldr x17, [x17, :lo12:{originals} + {offset}]",
        // This load may have been done ahead of the one that led here, and before the address was set.
        "cbz x17, 2f",
        // A `bti c` takes a jump only through x16 or x17.
        "br x17",
        ".endif",
        "2:",
        "mov w9, #{number}",
        "b {long_way}",
        ".cfi_endproc",
        takes_block = const takes_block(FUNCTIONS[NUMBER].effect) as u8,
        size = const size_code(FUNCTIONS[NUMBER].effect),
        has_short_way = const has_short_way(FUNCTIONS[NUMBER].effect) as u8,
        key_factor = const KEY_FACTOR as i64,
        hash_shift = const Blocks::HASH_SHIFT,
        counts = sym blocks::COUNTS,
        lane_factor = const LANE_FACTOR as u32,
        lane_shift = const u32::BITS - LANE_BITS,
        lane_size = const size_of::<Lane>().ilog2(),
        lanes = sym gaps::LANES,
        originals = sym ORIGINALS,
        offset = const NUMBER * size_of::<usize>(),
        number = const NUMBER,
        long_way = sym long_way,
    )
}

/// Makes a `Call`, for the function whose number is in w9. An exception of `operator new` unwinds through it.
#[unsafe(naked)]
extern "C" fn long_way() {
    naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-16]!",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "mov x29, sp",
        ".cfi_def_cfa_register x29",
        "stp x0, x1, [sp, #-48]!; stp x2, x3, [sp, #16]; stp x4, x5, [sp, #32]",
        "mov x0, sp",
        "mov w1, w9",
        // Whoever has read the stub's address now sees all that was set before that.
        "dmb ishld",
        "bl {observe}",
        "mov sp, x29",
        "ldp x29, x30, [sp], #16",
        ".cfi_def_cfa sp, 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        ".cfi_endproc",
        observe = sym observe,
    )
}

/// To a walker, the thread is at the start of a function that has no frame.
pub fn registers_at_entry(caller: Frame) -> Registers {
    let pc = long_way as *const () as usize;
    Registers { pc, sp: caller.sp, fp: caller.fp, lr: caller.pc, ..Registers::default() }
}
