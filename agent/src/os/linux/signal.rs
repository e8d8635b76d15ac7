//! The signal that CPU timers send: choosing it, handling it, and waiting for it.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::time::Duration;
use std::{io, mem, ptr};

use super::OsThread;

/// Nothing else uses the first, which leaves SIGPROF to the program, to JFR and to other profilers.
/// Real-time signals would pile up behind a thread that blocks them.
const CANDIDATES: [c_int; 3] = [libc::SIGSTKFLT, libc::SIGVTALRM, libc::SIGPROF];

#[derive(Clone, Copy, Debug)]
pub struct TimerFired {
    /// What the timer was made with. It may be another library's timer.
    pub ticket: u64,
    /// More than 1 when the interval is shorter than the kernel's tick.
    pub expiries: u64,
}

impl TimerFired {
    fn from(info: &libc::siginfo_t) -> Option<Self> {
        /// The start of `siginfo_t` for a timer, on 64-bit Linux. `libc` has no accessor for the overrun.
        #[repr(C)]
        struct TimerInfo {
            _header: [c_int; 4],
            _timer: c_int,
            overrun: c_int,
            value: u64,
        }
        // SAFETY: `siginfo_t` is larger, as aligned, and wholly initialised by the kernel.
        let timer = unsafe { &*ptr::from_ref(info).cast::<TimerInfo>() };
        (info.si_code == libc::SI_TIMER)
            .then(|| Self { ticket: timer.value, expiries: 1 + timer.overrun.max(0) as u64 })
    }
}

/// The registers of the thread that a signal handler is running on. Only a handler has one.
pub struct Interrupted<'a>(&'a mut libc::ucontext_t);

impl Interrupted<'_> {
    #[cfg(target_arch = "x86_64")]
    pub fn pc(&self) -> usize {
        self.0.uc_mcontext.gregs[libc::REG_RIP as usize] as usize
    }

    #[cfg(target_arch = "aarch64")]
    pub fn pc(&self) -> usize {
        self.0.uc_mcontext.pc as usize
    }

    pub fn ucontext(&mut self) -> *mut libc::ucontext_t {
        self.0
    }
}

/// It must not allocate, lock, use thread-locals or panic.
type Handler = fn(TimerFired, &mut Interrupted<'_>);

static HANDLER: OnceLock<Handler> = OnceLock::new();

extern "C" fn on_signal(_: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes both structs to an SA_SIGINFO handler. errno is the interrupted thread's own,
    // at a fixed place that takes no dynamic TLS lookup.
    unsafe {
        if let (Some(handler), Some(fired)) = (HANDLER.get(), TimerFired::from(&*info)) {
            let errno = *libc::__errno_location();
            handler(fired, &mut Interrupted(&mut *context.cast()));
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

pub fn catches_segfaults() -> bool {
    disposition(libc::SIGSEGV) != libc::SIG_DFL
}

#[derive(Clone, Copy, Debug)]
pub struct SampleSignal(c_int);

impl SampleSignal {
    /// Takes a signal that nobody else handles. The handler stays for good, since a late signal without one
    /// would end the process.
    pub fn install(handler: Handler) -> io::Result<Self> {
        if let Some(ours) = CANDIDATES.into_iter().map(Self).find(|signal| signal.is_still_ours()) {
            return Ok(ours);
        }
        let free = CANDIDATES.into_iter().find(|&signal| disposition(signal) == libc::SIG_DFL);
        let signal =
            Self(free.ok_or_else(|| io::Error::other("SIGSTKFLT, SIGVTALRM and SIGPROF are all in use"))?);
        HANDLER.get_or_init(|| handler);
        signal.set_action(0).map(|()| signal)
    }

    /// From now on the handler runs on the [`AlternateStack`] of each thread that has one.
    pub fn use_alternate_stacks(self) {
        let _ = self.set_action(libc::SA_ONSTACK);
    }

    fn set_action(self, flags: c_int) -> io::Result<()> {
        // SAFETY: the handler has the SA_SIGINFO signature. The mask is empty, so faults in it are still caught.
        let status = unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            action.sa_sigaction = on_signal as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | flags;
            libc::sigaction(self.0, &raw const action, ptr::null_mut())
        };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }

    pub(super) fn number(self) -> c_int {
        self.0
    }

    pub fn is_still_ours(self) -> bool {
        disposition(self.0) == on_signal as *const () as usize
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
        let (set, timeout) = (self.as_set(), super::timer::timespec(timeout));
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

/// A stack for one thread's signal handlers. Only that thread can take it away again, so if another drops
/// it, the memory stays.
pub struct AlternateStack {
    start: usize,
    owner: OsThread,
}

impl AlternateStack {
    /// Only the pages that a handler touches become resident.
    const BYTES: usize = 128 * 1024;

    /// `None` if there is no memory, or if the current thread has such a stack of somebody else's.
    pub fn install() -> Option<Self> {
        let (access, private) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the mapping is new, and stays until this thread has stopped using it.
        unsafe {
            let mut current: libc::stack_t = mem::zeroed();
            libc::sigaltstack(ptr::null(), &raw mut current);
            if current.ss_flags & libc::SS_DISABLE == 0 {
                return None;
            }
            let start = libc::mmap(ptr::null_mut(), Self::BYTES, access, private | libc::MAP_STACK, -1, 0);
            let installed = (start != libc::MAP_FAILED)
                .then(|| Self { start: start as usize, owner: OsThread::current() })?;
            let stack = libc::stack_t { ss_sp: start, ss_flags: 0, ss_size: Self::BYTES };
            (libc::sigaltstack(&raw const stack, ptr::null_mut()) == 0).then_some(installed)
        }
    }
}

impl Drop for AlternateStack {
    fn drop(&mut self) {
        let disabled = libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
        // SAFETY: once its thread has disabled the stack, which fails while it is in use, nothing refers to it.
        unsafe {
            if self.owner == OsThread::current()
                && libc::sigaltstack(&raw const disabled, ptr::null_mut()) == 0
            {
                libc::munmap(self.start as *mut c_void, Self::BYTES);
            }
        }
    }
}
