//! Reading memory that may not be there, also from a signal handler.
//!
//! The fast way is a plain load, with a fault handler of ours in front of the JVM's. That handler claims only
//! our own faults and passes all others on unchanged. Where it cannot be in front, the kernel does the reading.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, AtomicUsize, fence};
use std::sync::{Once, OnceLock};
use std::{mem, ptr};

use super::peek::copy_directly;
use super::signal::{action, blocked_signals, first_64, has_fault};
use super::{Interrupted, OsThread, cpu, jvm_symbol};
use crate::os::memory::{CopiedMemory, Memory, could_be_mapped};

const FAULTS: [c_int; 2] = [libc::SIGSEGV, libc::SIGBUS];

type FaultHandler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// The handlers that were there before ours, in the order of [`FAULTS`].
static BEHIND: OnceLock<[FaultHandler; 2]> = OnceLock::new();
static IS_IN_FRONT: AtomicBool = AtomicBool::new(false);

/// The one guarded call that may be under way: its thread, that thread's signal mask, and its stack.
static CALLER: AtomicI32 = AtomicI32::new(0);
static CALLER_MASK: AtomicU64 = AtomicU64::new(0);
static CALLER_SP: AtomicUsize = AtomicUsize::new(0);

extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes both structs to an SA_SIGINFO handler.
    let (is_from_cpu, fault) = unsafe { ((*info).si_code > 0, &mut *context.cast::<libc::ucontext_t>()) };
    if is_from_cpu && (cpu::skip_load(fault) || abandon_call(fault)) {
        return;
    }
    if let Some([on_segv, on_bus]) = BEHIND.get() {
        (if signal == libc::SIGSEGV { on_segv } else { on_bus })(signal, info, context);
    }
}

fn abandon_call(fault: &mut libc::ucontext_t) -> bool {
    let caller = CALLER.load(Acquire);
    // Another mask means that somebody else's handler has interrupted the call, and the fault is theirs.
    let is_ours = caller != 0
        && caller == OsThread::current().id()
        && CALLER_MASK.load(Relaxed) == first_64(&fault.uc_sigmask);
    if is_ours {
        cpu::abandon_call(fault, CALLER_SP.load(Relaxed));
    }
    is_ours
}

/// Puts our fault handler in front of the JVM's, with the same mask and flags.
///
/// That happens once. Where another library has gone in front since, a second time would make a circle.
pub fn catch_own_faults() {
    static ONCE: Once = Once::new();
    ONCE.call_once(go_in_front);
    check_fault_handler();
}

fn go_in_front() {
    let actions = FAULTS.map(action);
    let can_pass_on =
        |old: &libc::sigaction| old.sa_flags & libc::SA_SIGINFO != 0 && old.sa_sigaction > libc::SIG_IGN;
    // libjsig would put us behind the JVM, which takes some faults for those of Java code.
    if !actions.iter().all(can_pass_on) || jvm_symbol(c"JVM_begin_signal_setting").is_some() {
        return;
    }
    // SAFETY: with SA_SIGINFO that is a handler's signature.
    let behind = actions.map(|old| unsafe { mem::transmute::<usize, FaultHandler>(old.sa_sigaction) });
    if BEHIND.set(behind).is_ok() {
        for (signal, mut action) in FAULTS.into_iter().zip(actions) {
            action.sa_sigaction = on_fault as *const () as usize;
            // SAFETY: the new handler has the signature of the old.
            unsafe { libc::sigaction(signal, &raw const action, ptr::null_mut()) };
        }
    }
}

/// Notices if another library has put its handler in front of ours, where it may not pass our faults on.
pub fn check_fault_handler() {
    let is_ours = |signal| action(signal).sa_sigaction == on_fault as *const () as usize;
    IS_IN_FRONT.store(BEHIND.get().is_some() && FAULTS.into_iter().all(is_ours), Release);
}

/// Plain loads, for a thread whose faults reach our handler.
pub struct GuardedMemory {
    /// A fault costs microseconds.
    faults_left: Cell<u32>,
}

impl GuardedMemory {
    /// `None` where a fault would be fatal.
    pub fn in_handler(interrupted: &Interrupted<'_>) -> Option<Self> {
        Self::unless(interrupted.blocks_faults())
    }

    /// As [`Self::in_handler`], outside one.
    pub fn on_current_thread() -> Option<Self> {
        Self::unless(has_fault(blocked_signals()))
    }

    pub(super) fn unless(blocks_faults: bool) -> Option<Self> {
        (IS_IN_FRONT.load(Acquire) && !blocks_faults).then(|| Self { faults_left: Cell::new(64) })
    }

    /// Calls a C function, and abandons it if it faults. False then, and while another thread is in such a call.
    ///
    /// # Safety
    /// The function takes these arguments, and neither locks nor changes anything that outlasts it.
    pub unsafe fn call(&self, function: usize, [first, second, third]: [usize; 3]) -> bool {
        if CALLER.compare_exchange(0, OsThread::current().id(), Acquire, Relaxed).is_err() {
            return false;
        }
        CALLER_MASK.store(blocked_signals(), Relaxed);
        // SAFETY: the caller vouches for the function, and `self` for our handler.
        let has_returned = unsafe { cpu::call(first, second, third, function, CALLER_SP.as_ptr()) };
        CALLER.store(0, Release);
        has_returned
    }
}

impl Memory for GuardedMemory {
    #[inline(always)]
    fn word(&self, address: usize) -> Option<usize> {
        if !could_be_mapped(address) || self.faults_left.get() == 0 {
            return None;
        }
        // SAFETY: `self` exists only where faults reach our handler.
        let word = unsafe { cpu::load(address) };
        if word.is_none() {
            self.faults_left.set(self.faults_left.get() - 1);
        }
        word
    }
}

/// Reads in the fastest way that is safe on this thread just now. Not for signal handlers.
pub fn with_memory<T>(read: impl FnOnce(&dyn Memory) -> T) -> T {
    check_fault_handler();
    let result = match GuardedMemory::on_current_thread() {
        Some(memory) => read(&memory),
        None => read(&CopiedMemory::new()),
    };
    // The caller may go on to check that what it has read is still there.
    fence(Acquire);
    result
}

/// For a word that was readable and is never freed, so that the thread's signal mask need not be asked for.
pub fn read_lasting_word(address: usize) -> Option<usize> {
    GuardedMemory::unless(false).map_or_else(|| crate::os::read_word(address), |memory| memory.word(address))
}

/// Whichever of the two ways is safe on the current thread.
#[derive(Clone, Copy)]
pub enum ThreadMemory<'a> {
    Guarded(&'a GuardedMemory),
    Copied(&'a CopiedMemory),
}

impl Memory for ThreadMemory<'_> {
    #[inline(always)]
    fn word(&self, address: usize) -> Option<usize> {
        match self {
            Self::Guarded(memory) => memory.word(address),
            Self::Copied(memory) => memory.word(address),
        }
    }
}

impl CopiedMemory {
    /// After `most_copies` it reads nothing new.
    pub fn in_handler(most_copies: u32) -> Self {
        Self::with(|address, into| matches!(copy_directly(address, into), Ok(true)), most_copies)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORD: usize = size_of::<usize>();

    /// A readable page that holds 7, then one without access, then one past the end of its file.
    fn three_pages() -> [usize; 3] {
        let page = crate::os::page_size();
        // SAFETY: the mapping is new, and is never freed.
        unsafe {
            let file = libc::memfd_create(c"pages".as_ptr(), 0);
            libc::ftruncate(file, 2 * page as i64);
            let access = libc::PROT_READ | libc::PROT_WRITE;
            let start = libc::mmap(ptr::null_mut(), 3 * page, access, libc::MAP_SHARED, file, 0);
            start.cast::<usize>().write(7);
            libc::mprotect(start.add(page), page, libc::PROT_NONE);
            [0, page, 2 * page].map(|offset| start as usize + offset)
        }
    }

    /// The test program's own handler for stack overflows stands in for the JVM's.
    fn guarded() -> GuardedMemory {
        catch_own_faults();
        GuardedMemory::on_current_thread().expect("our handler is in front")
    }

    #[test]
    fn both_ways_read_what_is_there_and_survive_what_is_not() {
        let [readable, forbidden, past_the_file] = three_pages();
        for memory in [&guarded() as &dyn Memory, &CopiedMemory::in_handler(100)] {
            for address in [0, 8, forbidden, past_the_file, 1 << 47, usize::MAX - 7] {
                assert_eq!(memory.word(address), None, "{address:x}");
                assert_eq!(memory.word(readable), Some(7));
                assert_eq!(memory.word(forbidden - WORD), Some(0));
            }
        }
    }

    #[test]
    fn plain_loads_are_refused_while_faults_are_blocked() {
        guarded();
        assert!(crate::os::with_signals_blocked(GuardedMemory::on_current_thread).is_none());
    }

    #[test]
    fn a_call_that_faults_is_abandoned() {
        let ([readable, forbidden, _], mut copy) = (three_pages(), 0usize);
        let mut copy_from = |source| {
            // SAFETY: `memcpy` takes these arguments, and writes only to `copy`.
            unsafe {
                guarded().call(libc::memcpy as *const () as usize, [&raw mut copy as usize, source, WORD])
            }
        };
        assert!(!copy_from(forbidden));
        assert!(copy_from(readable));
        assert_eq!(copy, 7);
    }
}
