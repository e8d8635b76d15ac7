//! What an x86-64 signal context holds, how to change stacks, and the instructions whose faults are survivable.

use std::arch::{asm, naked_asm};
use std::ffi::{c_int, c_void};

pub const ELF_MACHINE: u32 = 62;

/// Whether walks of OpenJ9's stacks from outside have been tried on this processor.
pub const HAS_TRIED_OPENJ9: bool = true;
/// For the user: the JVMs whose native allocations can be sampled.
pub const WALKED_JVMS: &str = "HotSpot 8 to 25 or OpenJ9";

/// What the loader adds to the protection of a library's code, and `/proc/self/maps` does not show.
pub(super) fn code_protection(_properties: std::ops::Range<usize>) -> c_int {
    0
}

/// Where the kernel puts a signal's `siginfo_t`, in bytes from its context.
pub(super) const INFO_AFTER_CONTEXT: isize = 304;

pub(super) fn pc(context: &libc::ucontext_t) -> usize {
    context.uc_mcontext.gregs[libc::REG_RIP as usize] as usize
}

/// `syscall` leaves its return address in rcx, and the kernel goes back by the instruction's two bytes.
pub(super) fn is_restarting_fork(context: &libc::ucontext_t) -> bool {
    let saved = &context.uc_mcontext.gregs;
    saved[libc::REG_RCX as usize] as usize == pc(context).wrapping_add(2)
        && [libc::SYS_clone, libc::SYS_fork].contains(&saved[libc::REG_RAX as usize])
}

/// What a handler returns to. Unwinders know a signal's frame by these very instructions.
#[unsafe(naked)]
extern "C" fn return_from_signal() {
    naked_asm!("mov rax, 15", "syscall")
}

/// Gives a signal's action a return address of our own, which no action has that is set through libc.
pub(super) fn mark_action(signal: c_int) {
    /// The kernel's `sigaction` is a handler, flags, this address and a mask.
    const RESTORER: usize = 2;
    let (mut action, mask_bytes) = ([0usize; 4], size_of::<u64>());
    // SAFETY: the pointers are null or to such a struct, and the new restorer does what libc's does.
    unsafe {
        if libc::syscall(libc::SYS_rt_sigaction, signal, 0usize, &raw mut action, mask_bytes) == 0 {
            action[RESTORER] = return_from_signal as *const () as usize;
            libc::syscall(libc::SYS_rt_sigaction, signal, &raw const action, 0usize, mask_bytes);
        }
    }
}

/// Whether the kernel has run a [marked](mark_action) action, and not that of a library which then called us.
///
/// # Safety
/// The context is in the kernel's frame of a signal, which starts with the return address.
pub(super) unsafe fn came_by_marked_action(context: *const libc::ucontext_t) -> bool {
    // SAFETY: the caller vouches for the word.
    unsafe { context.cast::<usize>().sub(1).read() == return_from_signal as *const () as usize }
}

pub(super) type Callee = unsafe extern "C" fn(*mut c_void, *mut c_void);

/// # Safety
/// `top` is the aligned end of a stack that nothing else uses, and the arguments suit the function.
#[inline(always)]
pub(super) unsafe fn call_on_stack(top: usize, function: Callee, [first, second]: [*mut c_void; 2]) {
    // SAFETY: the callee preserves r12, and the caller vouches for the rest.
    unsafe {
        asm!(
            "mov r12, rsp",
            "mov rsp, {top}",
            "call {function}",
            "mov rsp, r12",
            top = in(reg) top,
            function = in(reg) function,
            in("rdi") first,
            in("rsi") second,
            out("r12") _,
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
    pub rax: usize,
    pub rbx: usize,
    pub rdx: usize,
    pub rdi: usize,
    pub r11: usize,
    pub r13: usize,
}

impl Registers {
    pub(super) fn of(context: &libc::ucontext_t) -> Self {
        let saved = &context.uc_mcontext.gregs;
        Self {
            pc: saved[libc::REG_RIP as usize] as usize,
            sp: saved[libc::REG_RSP as usize] as usize,
            fp: saved[libc::REG_RBP as usize] as usize,
            rax: saved[libc::REG_RAX as usize] as usize,
            rbx: saved[libc::REG_RBX as usize] as usize,
            rdx: saved[libc::REG_RDX as usize] as usize,
            rdi: saved[libc::REG_RDI as usize] as usize,
            r11: saved[libc::REG_R11 as usize] as usize,
            r13: saved[libc::REG_R13 as usize] as usize,
        }
    }
}

/// Replaces the address in rax with the word there. A fault can only be at its first instruction.
#[unsafe(naked)]
extern "C" fn load_word() {
    naked_asm!("mov rax, [rax]", "ret")
}

/// Where a failed load goes on. It says so in edx.
#[unsafe(naked)]
extern "C" fn load_failed() {
    naked_asm!("xor edx, edx", "ret")
}

/// # Safety
/// A fault on this thread reaches [`skip_load`].
#[inline(always)]
pub(super) unsafe fn load(address: usize) -> Option<usize> {
    let (word, succeeded): (usize, u32);
    // SAFETY: it only reads, changes no other register, and the caller answers for a fault.
    unsafe {
        asm!(
            "call {load}",
            load = sym load_word,
            inout("rax") address => word,
            inout("edx") 1 => succeeded,
            options(readonly),
        );
    }
    (succeeded != 0).then_some(word)
}

/// If the fault is that of [`load`], makes it return `None`.
pub(super) fn skip_load(fault: &mut libc::ucontext_t) -> bool {
    let pc = &mut fault.uc_mcontext.gregs[libc::REG_RIP as usize];
    let is_ours = *pc as usize == load_word as *const () as usize;
    if is_ours {
        *pc = load_failed as *const () as i64;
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
        "push rbp; push rbx; push r12; push r13; push r14; push r15; push rax",
        "mov [r8], rsp",
        "call rcx",
        "mov eax, 1",
        "jmp {finish}",
        finish = sym finish_call,
    )
}

#[unsafe(naked)]
extern "C" fn finish_call() {
    naked_asm!("pop rcx; pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp", "ret")
}

/// Makes the [`call`] that stored `saved_sp` return false.
pub(super) fn abandon_call(fault: &mut libc::ucontext_t, saved_sp: usize) {
    let registers = &mut fault.uc_mcontext.gregs;
    registers[libc::REG_RIP as usize] = finish_call as *const () as i64;
    registers[libc::REG_RSP as usize] = saved_sp as i64;
    registers[libc::REG_RAX as usize] = 0;
}
