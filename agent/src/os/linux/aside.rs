//! Runs work in the middle of a call that may have been made anywhere: on a nearly full stack, in a signal handler,
//! in the child of a fork. The work gets what a signal handler of ours gets, and must keep the same rules.

use std::ffi::c_void;
use std::{io, mem, ptr};

use super::GuardedMemory;
use super::signal::{SYNCHRONOUS, has_fault, set_kernel_mask};
use super::signal_stacks::HandlerStacks;

pub struct Aside {
    stacks: HandlerStacks,
    process: u32,
}

/// It gets plain loads, unless a fault would be fatal.
type Work<'a> = &'a mut dyn FnMut(Option<GuardedMemory>);

/// Once the thread has left that stack, the kernel would put the frame of a fault over those that are in use there.
fn is_on_alternate_stack() -> bool {
    // SAFETY: all zeros is a valid `stack_t`, and a null stack only queries.
    unsafe {
        let mut current: libc::stack_t = mem::zeroed();
        libc::sigaltstack(ptr::null(), &raw mut current) != 0 || current.ss_flags & libc::SS_ONSTACK != 0
    }
}

impl Aside {
    /// Its stacks are never freed.
    pub fn new() -> io::Result<Self> {
        Ok(Self { stacks: HandlerStacks::new()?, process: std::process::id() })
    }

    pub fn is_in_forked_child(&self) -> bool {
        std::process::id() != self.process
    }

    /// Runs `work` on a stack of ours, with signals blocked. False, without that, while all the stacks are in use.
    pub fn run(&self, mut work: Work<'_>) -> bool {
        unsafe extern "C" fn pass_on(work: *mut c_void, may_fault: *mut c_void) {
            // A library that has just loaded may allocate right after it has installed a handler of its own.
            super::guard::check_fault_handler();
            let memory = GuardedMemory::unless(may_fault.is_null());
            // SAFETY: it is the pointer that was given below.
            unsafe { (*work.cast::<Work<'_>>())(memory) }
        }
        let blocked = set_kernel_mask(
            libc::SIG_BLOCK,
            SYNCHRONOUS.iter().fold(!0, |set, signal| set & !(1 << (signal - 1))),
        );
        let may_fault = !has_fault(blocked) && !is_on_alternate_stack();
        let arguments = [(&raw mut work).cast(), ptr::without_provenance_mut(may_fault.into())];
        // SAFETY: the arguments suit the function. No signal comes but a fault, and none of those on an alternate stack.
        let has_run = unsafe { self.stacks.run(pass_on, arguments) };
        set_kernel_mask(libc::SIG_SETMASK, blocked);
        has_run
    }
}

pub fn keeping_errno(work: impl FnOnce()) {
    // SAFETY: errno is the thread's own, at a fixed place that takes no dynamic TLS lookup.
    unsafe {
        let errno = *libc::__errno_location();
        work();
        *libc::__errno_location() = errno;
    }
}

/// Lets other threads run. Unlike a sleep through libc, it is no point at which the thread can be cancelled.
pub fn pause(time: std::time::Duration) {
    let time = super::timer::timespec(time);
    // SAFETY: the time is alive, and the remainder may be null.
    unsafe { libc::syscall(libc::SYS_nanosleep, &raw const time, 0usize) };
}
