//! What an aarch64 signal context holds, how to change stacks, and the instructions whose faults are survivable.

use std::arch::{asm, naked_asm};
use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;

use super::peek::copy_directly;

pub const ELF_MACHINE: u32 = 183;

pub const HAS_TRIED_OPENJ9: bool = false;
pub const WALKED_JVMS: &str = "HotSpot 8, 11, 17, 21 or 25 on aarch64";

/// What the loader adds to the protection of a library's code, and `/proc/self/maps` does not show: from glibc 2.32
/// on, the check of branch targets, where the processor has it and the library's properties ask for it.
pub(super) fn code_protection(properties: Range<usize>) -> c_int {
    const HWCAP2_BTI: u64 = 1 << 17;
    /// `GNU_PROPERTY_AARCH64_FEATURE_1_AND`, and its length.
    const FEATURES: usize = 4 << 32 | 0xC000_0000;
    // SAFETY: neither has a precondition, and the version is a constant string.
    let (capabilities, version) =
        unsafe { (libc::getauxval(libc::AT_HWCAP2), CStr::from_ptr(libc::gnu_get_libc_version())) };
    let release = version.to_str().ok().and_then(|text| text.split('.').nth(1)?.parse::<u32>().ok());
    // The note's head takes two words, and so does each of the properties that linkers write.
    let mut pairs = properties.step_by(16).skip(1).filter_map(super::pages::read_words::<2>);
    let is_checked = capabilities & HWCAP2_BTI != 0
        && release >= Some(32)
        && pairs.any(|[kind, bits]| kind == FEATURES && bits & 1 != 0);
    if is_checked { libc::PROT_BTI } else { 0 }
}

/// Where the kernel puts a signal's `siginfo_t`, in bytes from its context.
pub(super) const INFO_AFTER_CONTEXT: isize = -128;

pub(super) fn pc(context: &libc::ucontext_t) -> usize {
    context.uc_mcontext.pc as usize
}

pub(super) fn is_restarting_fork(context: &libc::ucontext_t) -> bool {
    const SVC: u32 = 0xD400_0001;
    let mut instruction = [0; 4];
    context.uc_mcontext.regs[8] == libc::SYS_clone as u64
        && copy_directly(pc(context), &mut instruction).is_ok()
        && u32::from_le_bytes(instruction) == SVC
}

/// No action is marked here, so handlers ask for their mask.
pub(super) fn mark_action(_signal: libc::c_int) {}

pub(super) unsafe fn came_by_marked_action(_context: *const libc::ucontext_t) -> bool {
    false
}

pub(super) type Callee = unsafe extern "C" fn(*mut c_void, *mut c_void);

/// # Safety
/// `top` is the aligned end of a stack that nothing else uses, and the arguments suit the function.
#[inline(always)]
pub(super) unsafe fn call_on_stack(top: usize, function: Callee, [first, second]: [*mut c_void; 2]) {
    // SAFETY: the callee preserves x20, and the caller vouches for the rest.
    unsafe {
        asm!(
            "mov x20, sp",
            "mov sp, {top}",
            "blr {function}",
            "mov sp, x20",
            top = in(reg) top,
            function = in(reg) function,
            in("x0") first,
            in("x1") second,
            out("x20") _,
            clobber_abi("C"),
        );
    }
}

/// The registers in which a stack walk may find something.
#[derive(Clone, Copy, Debug, Default)]
pub struct Registers {
    pub pc: usize,
    pub sp: usize,
    pub fp: usize,
    /// It may be signed.
    pub lr: usize,
    pub x3: usize,
    pub x9: usize,
    pub x12: usize,
    pub x13: usize,
    pub x19: usize,
    pub x20: usize,
    pub x22: usize,
}

impl Registers {
    pub(super) fn of(context: &libc::ucontext_t) -> Self {
        let saved = &context.uc_mcontext;
        let [fp, lr, x3, x9, x12, x13, x19, x20, x22] =
            [29, 30, 3, 9, 12, 13, 19, 20, 22].map(|number| saved.regs[number] as usize);
        Self { pc: saved.pc as usize, sp: saved.sp as usize, fp, lr, x3, x9, x12, x13, x19, x20, x22 }
    }
}

/// Replaces the address in x0 with the word there. A fault can only be at its first instruction.
#[unsafe(naked)]
extern "C" fn load_word() {
    naked_asm!("ldr x0, [x0]", "ret")
}

/// Where a failed load goes on. It says so in w1.
#[unsafe(naked)]
extern "C" fn load_failed() {
    naked_asm!("mov w1, #0", "ret")
}

/// # Safety
/// A fault on this thread reaches [`skip_load`].
#[inline(always)]
pub(super) unsafe fn load(address: usize) -> Option<usize> {
    let (word, succeeded): (usize, u32);
    // SAFETY: it only reads, and the caller answers for a fault. A linker's veneer may use x16 and x17.
    unsafe {
        asm!(
            "bl {load}",
            load = sym load_word,
            inout("x0") address => word,
            inout("w1") 1 => succeeded,
            out("x16") _,
            out("x17") _,
            out("x30") _,
            options(readonly, nostack),
        );
    }
    (succeeded != 0).then_some(word)
}

/// If the fault is that of [`load`], makes it return `None`.
pub(super) fn skip_load(fault: &mut libc::ucontext_t) -> bool {
    let is_ours = pc(fault) == load_word as *const () as usize;
    if is_ours {
        fault.uc_mcontext.pc = load_failed as *const () as u64;
    }
    is_ours
}

/// Calls `function` with three arguments and gives true, after storing what [`abandon_call`] needs.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn call(
    first: usize,
    second: usize,
    third: usize,
    function: usize,
    saved_sp: *mut usize,
) -> bool {
    naked_asm!(
        "stp x29, x30, [sp, #-160]!",
        "mov x29, sp",
        "stp x19, x20, [sp, #16]; stp x21, x22, [sp, #32]; stp x23, x24, [sp, #48]",
        "stp x25, x26, [sp, #64]; stp x27, x28, [sp, #80]",
        "stp d8, d9, [sp, #96]; stp d10, d11, [sp, #112]; stp d12, d13, [sp, #128]; stp d14, d15, [sp, #144]",
        "str x29, [x4]",
        "blr x3",
        "mov w0, #1",
        "b {finish}",
        finish = sym finish_call,
    )
}

#[unsafe(naked)]
extern "C" fn finish_call() {
    naked_asm!(
        "ldp x19, x20, [sp, #16]; ldp x21, x22, [sp, #32]; ldp x23, x24, [sp, #48]",
        "ldp x25, x26, [sp, #64]; ldp x27, x28, [sp, #80]",
        "ldp d8, d9, [sp, #96]; ldp d10, d11, [sp, #112]; ldp d12, d13, [sp, #128]; ldp d14, d15, [sp, #144]",
        "ldp x29, x30, [sp], #160",
        "ret",
    )
}

/// Makes the [`call`] that stored `saved_sp` return false.
pub(super) fn abandon_call(fault: &mut libc::ucontext_t, saved_sp: usize) {
    /// Set if the fault came right after a jump through a register. The next instruction would have to be a `bti`.
    const BRANCH_TYPE: u64 = 0b11 << 10;
    let registers = &mut fault.uc_mcontext;
    registers.pc = finish_call as *const () as u64;
    registers.sp = saved_sp as u64;
    registers.regs[0] = 0;
    registers.pstate &= !BRANCH_TYPE;
}
