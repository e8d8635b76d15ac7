//! The signal that CPU timers send: choosing it, handling it, and waiting for it.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::time::Duration;
use std::{io, mem, ptr};

use super::signal_stacks::{self, HandlerStacks};
use super::{OsThread, cpu, timer};

/// Both are ignored by default, so a library that resets them ends nothing, and to a program that handles one they
/// are mere hints. Go takes the first. SIGPROF is left to the program, to JFR and to other profilers.
const CANDIDATES: [c_int; 2] = [libc::SIGURG, libc::SIGWINCH];

/// Go runs its code on tiny stacks, and has an alternate one for every handler.
const FLAGS: c_int = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;

/// What an instruction raises. To block one of these would make it fatal.
pub(super) const SYNCHRONOUS: [c_int; 7] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, libc::SIGSYS, libc::SIGABRT];

#[derive(Clone, Copy, Debug)]
pub struct TimerFired {
    /// What the timer was made with. It may be another library's timer.
    pub ticket: u64,
    /// More than 1 when the interval is shorter than the kernel's tick.
    pub expiries: u64,
    timer: c_int,
}

impl TimerFired {
    fn from(info: &libc::siginfo_t) -> Option<Self> {
        /// The start of `siginfo_t` for a timer, on 64-bit Linux. `libc` has no accessor for the overrun.
        #[repr(C)]
        struct TimerInfo {
            _header: [c_int; 4],
            timer: c_int,
            overrun: c_int,
            value: u64,
        }
        // SAFETY: `siginfo_t` is larger, as aligned, and wholly initialised by the kernel.
        let &TimerInfo { timer, overrun, value, .. } = unsafe { &*ptr::from_ref(info).cast::<TimerInfo>() };
        let expiries = 1 + overrun.max(0) as u64;
        (info.si_code == libc::SI_TIMER).then_some(Self { ticket: value, expiries, timer })
    }

    /// Makes the timer skip its next expiries. Safe in a signal handler.
    pub fn skip(self, expiries: u64) {
        timer::skip(self.timer, expiries);
    }
}

/// The registers of the thread that a signal handler is running on. Only a handler has one.
pub struct Interrupted<'a> {
    context: &'a mut libc::ucontext_t,
    /// False where another library's handler may have passed the signal on, under a mask of its own.
    has_our_mask: bool,
}

impl Interrupted<'_> {
    pub fn pc(&self) -> usize {
        cpu::pc(self.context)
    }

    pub fn registers(&self) -> cpu::Registers {
        cpu::Registers::of(self.context)
    }

    /// Whether the kernel has given up a `fork` for this signal, and will begin it again.
    pub fn is_restarting_fork(&self) -> bool {
        cpu::is_restarting_fork(self.context)
    }

    /// Whether a fault would end the process now. It takes no system call in the usual case.
    pub fn blocks_faults(&self) -> bool {
        has_fault(if self.has_our_mask { first_64(&self.context.uc_sigmask) } else { blocked_signals() })
    }

    pub fn ucontext(&mut self) -> *mut libc::ucontext_t {
        self.context
    }
}

/// Neither may allocate, lock, use thread-locals or panic.
#[derive(Clone, Copy)]
pub struct Handler {
    pub sample: fn(TimerFired, &mut Interrupted<'_>),
    /// Runs instead while all our stacks are in use, and may take next to none of the thread's.
    pub miss: fn(TimerFired),
}

static HANDLER: OnceLock<(Handler, HandlerStacks)> = OnceLock::new();

/// The stack that a signal lands on may be nearly used up, so this does no more than move to one of ours.
extern "C" fn on_signal(_: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // A library that has replaced us may pass the signal on with its number alone, as readline does.
    if info.addr().wrapping_sub(context.addr()) as isize == cpu::INFO_AFTER_CONTEXT
        && let Some((handler, stacks)) = HANDLER.get()
    {
        // SAFETY: the arguments are the kernel's, and our action blocks every signal that can be blocked safely.
        unsafe {
            if !stacks.run(on_own_stack, [info.cast(), context]) {
                TimerFired::from(&*info).into_iter().for_each(handler.miss);
            }
        }
    }
}

unsafe extern "C" fn on_own_stack(info: *mut c_void, context: *mut c_void) {
    // SAFETY: the kernel passes both structs to an SA_SIGINFO handler. errno is the interrupted thread's own,
    // at a fixed place that takes no dynamic TLS lookup.
    unsafe {
        if let (Some((handler, _)), Some(fired)) = (HANDLER.get(), TimerFired::from(&*info.cast())) {
            let has_our_mask = cpu::came_by_marked_action(context.cast());
            let (errno, context) = (*libc::__errno_location(), &mut *context.cast());
            signal_stacks::protect_alternate_stack(context);
            (handler.sample)(fired, &mut Interrupted { context, has_our_mask });
            *libc::__errno_location() = errno;
        }
    }
}

pub(super) fn action(signal: c_int) -> libc::sigaction {
    // SAFETY: all zeros is a valid `sigaction`, and a null action only queries.
    unsafe {
        let mut current = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &raw mut current);
        current
    }
}

fn disposition(signal: c_int) -> libc::sighandler_t {
    action(signal).sa_sigaction
}

fn our_handler() -> libc::sighandler_t {
    on_signal as *const () as usize
}

pub fn catches_segfaults() -> bool {
    disposition(libc::SIGSEGV) != libc::SIG_DFL
}

/// The kernel has no more signals, and fills no more of a set.
pub(super) fn first_64(set: &libc::sigset_t) -> u64 {
    // SAFETY: a set starts with a 64-bit word.
    unsafe { ptr::from_ref(set).cast::<u64>().read() }
}

fn has(set: u64, signal: c_int) -> bool {
    set >> (signal - 1) & 1 != 0
}

/// Gives the mask before. Not through libc, whose sets would take 256 bytes of the stack, and leave two signals out.
pub(super) fn set_kernel_mask(how: c_int, set: u64) -> u64 {
    let mut before = 0u64;
    // SAFETY: the kernel's set is one such word.
    unsafe {
        libc::syscall(libc::SYS_rt_sigprocmask, how, &raw const set, &raw mut before, size_of::<u64>())
    };
    before
}

pub(super) fn blocked_signals() -> u64 {
    set_kernel_mask(libc::SIG_BLOCK, 0)
}

pub(super) fn has_fault(set: u64) -> bool {
    has(set, libc::SIGSEGV) || has(set, libc::SIGBUS)
}

#[derive(Clone, Copy)]
pub struct SignalState {
    pub is_blocked: bool,
    pub is_pending: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct SampleSignal(c_int);

impl From<SampleSignal> for c_int {
    fn from(signal: SampleSignal) -> Self {
        signal.0
    }
}

impl SampleSignal {
    /// One to [wait](Self::wait) for. That needs no handler, and works whoever has one.
    pub const AWAITED: Option<Self> = Some(Self(libc::SIGURG));

    /// Puts the handler on a signal that nobody else handles.
    pub fn install(handler: Handler) -> io::Result<Self> {
        if HANDLER.get().is_none() {
            let _ = HANDLER.set((handler, HandlerStacks::new()?));
        }
        let having = |wanted| CANDIDATES.into_iter().find(|&signal| disposition(signal) == wanted);
        let signal = having(our_handler()).or_else(|| having(libc::SIG_DFL));
        let signal = signal.ok_or_else(|| io::Error::other("SIGURG and SIGWINCH are both in use"))?;
        // SAFETY: all zeros is a valid `sigaction`, and the handler has the SA_SIGINFO signature.
        let status = unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            (action.sa_sigaction, action.sa_flags) = (our_handler(), FLAGS);
            libc::sigfillset(&raw mut action.sa_mask);
            SYNCHRONOUS.into_iter().for_each(|signal| _ = libc::sigdelset(&raw mut action.sa_mask, signal));
            libc::sigaction(signal, &raw const action, ptr::null_mut())
        };
        if status != 0 {
            return Err(io::Error::last_os_error());
        }
        cpu::mark_action(signal);
        Ok(Self(signal))
    }

    /// Leaves the signals free for others. One that is still on its way is ignored.
    pub fn uninstall() {
        for signal in CANDIDATES.into_iter().filter(|&signal| disposition(signal) == our_handler()) {
            // SAFETY: all zeros is the default action.
            unsafe { libc::sigaction(signal, &mem::zeroed(), ptr::null_mut()) };
        }
    }

    /// A library that saves and restores our handler with `signal` loses its flags and its mask.
    pub fn is_still_ours(self) -> bool {
        let current = action(self.0);
        let blocks = |signal| has(first_64(&current.sa_mask), signal);
        current.sa_sigaction == our_handler()
            && current.sa_flags & FLAGS == FLAGS
            && (blocks(libc::SIGUSR2), blocks(libc::SIGSEGV)) == (true, false)
    }

    /// It reads a file, so it is for the rare thread whose signals do not come.
    pub fn state_in(self, thread: OsThread) -> Option<SignalState> {
        let status = std::fs::read(format!("/proc/self/task/{}/status", thread.id())).ok()?;
        let status = String::from_utf8_lossy(&status);
        let is_in = |key: &str| {
            let set = status.lines().find_map(|line| line.strip_prefix(key))?;
            u64::from_str_radix(set.trim(), 16).ok().map(|set| has(set, self.0))
        };
        Some(SignalState { is_blocked: is_in("SigBlk:")?, is_pending: is_in("SigPnd:")? })
    }

    fn as_set(self) -> libc::sigset_t {
        // SAFETY: all zeros is the empty set.
        unsafe {
            let mut set = mem::zeroed();
            libc::sigaddset(&raw mut set, self.0);
            set
        }
    }

    /// Makes the current thread one that [waits](Self::wait) for the signal, instead of handling it.
    pub fn block(self) {
        set_mask(libc::SIG_BLOCK, &self.as_set());
    }

    /// For a thread that inherited a mask with the signal in it.
    pub fn unblock(self) {
        set_mask(libc::SIG_UNBLOCK, &self.as_set());
    }

    /// `None` at the timeout, and for a signal from [`Self::send`].
    pub fn wait(self, timeout: Duration) -> Option<TimerFired> {
        let (set, timeout) = (self.as_set(), timer::timespec(timeout));
        // SAFETY: all zeros is a valid `siginfo_t`, and every pointer is to a local.
        unsafe {
            let mut info: libc::siginfo_t = mem::zeroed();
            let received = libc::sigtimedwait(&raw const set, &raw mut info, &raw const timeout) == self.0;
            TimerFired::from(&info).filter(|_| received)
        }
    }

    /// Safe in a signal handler.
    pub fn send(self, thread: OsThread) {
        // SAFETY: it takes no pointers, and cannot reach beyond this process.
        unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), thread.id(), self.0) };
    }
}

fn set_mask(how: c_int, set: &libc::sigset_t) -> libc::sigset_t {
    // SAFETY: all zeros is a valid set, and both pointers are valid.
    unsafe {
        let mut before = mem::zeroed();
        libc::pthread_sigmask(how, set, &raw mut before);
        before
    }
}

/// For starting a thread that the JVM does not know, and that must take none of the process's signals.
pub fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: `sigfillset` initialises the set.
    let all = unsafe {
        let mut all = mem::zeroed();
        libc::sigfillset(&raw mut all);
        all
    };
    let before = set_mask(libc::SIG_BLOCK, &all);
    let result = work();
    set_mask(libc::SIG_SETMASK, &before);
    result
}
