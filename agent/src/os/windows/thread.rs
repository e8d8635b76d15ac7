use std::ffi::c_void;
use std::os::windows::io::{AsRawHandle, HandleOrInvalid, HandleOrNull, OwnedHandle};
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use hprofrs_model::Map;
use parking_lot::Mutex;
use windows_sys::Wdk::System::Threading::NtQueryInformationThread;
use windows_sys::Win32::Foundation::{FILETIME, HANDLE, LocalFree, WAIT_TIMEOUT};
use windows_sys::Win32::Globalization::lstrlenW;
use windows_sys::Win32::System::Diagnostics::Debug::{CONTEXT, CONTEXT_CONTROL_AMD64, GetThreadContext};
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, TH32CS_SNAPTHREAD, THREADENTRY32, Thread32First, Thread32Next,
};
use windows_sys::Win32::System::Memory::{MEMORY_BASIC_INFORMATION, VirtualQuery};
use windows_sys::Win32::System::Threading::{
    GetCurrentThread, GetCurrentThreadId, GetProcessIdOfThread, GetThreadTimes, OpenThread,
    THREAD_GET_CONTEXT, THREAD_QUERY_INFORMATION, THREAD_QUERY_LIMITED_INFORMATION, THREAD_SYNCHRONIZE,
    WaitForSingleObject,
};
use windows_sys::Win32::System::WindowsProgramming::{QueryThreadCycleTime, SYSTEM_THREAD_INFORMATION};
use windows_sys::core::{HRESULT, PWSTR};

use super::library;
use super::process::nanoseconds;

/// A handle outlives its thread, so there is nothing to guard.
pub fn guard_thread_clocks(_file_name: &str) {}

/// A thread of this process, as the kernel knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OsThread(u32);

/// How many threads the last listing had, or 0 if one has started or ended since.
static LISTED: AtomicUsize = AtomicUsize::new(0);

/// Windows calls this in each thread that starts or ends.
#[unsafe(no_mangle)]
extern "system" fn DllMain(_library: *mut c_void, _reason: u32, _: *mut c_void) -> i32 {
    LISTED.store(0, Relaxed);
    1
}

impl OsThread {
    pub fn from_id(id: i32) -> Self {
        Self(id as u32)
    }

    pub fn current() -> Self {
        // SAFETY: it takes no arguments.
        Self(unsafe { GetCurrentThreadId() })
    }

    pub fn all() -> Vec<Self> {
        const UNDER_WAY: usize = usize::MAX;
        LISTED.store(UNDER_WAY, Relaxed);
        let mut threads = Vec::new();
        let mut entry = THREADENTRY32 { dwSize: size_of::<THREADENTRY32>() as u32, ..Default::default() };
        // SAFETY: the snapshot is ours alone, and the entry states its size.
        unsafe {
            let snapshot = HandleOrInvalid::from_raw_handle(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0));
            let Ok(snapshot) = OwnedHandle::try_from(snapshot) else { return threads };
            let mut found = Thread32First(snapshot.as_raw_handle(), &raw mut entry);
            while found != 0 {
                if entry.th32OwnerProcessID == std::process::id() {
                    threads.push(Self(entry.th32ThreadID));
                }
                found = Thread32Next(snapshot.as_raw_handle(), &raw mut entry);
            }
        }
        let _ = LISTED.compare_exchange(UNDER_WAY, threads.len(), Relaxed, Relaxed);
        threads
    }

    /// Far cheaper than listing them, which goes through every thread of the machine. `None` if only that can tell.
    pub fn count() -> Option<usize> {
        Some(LISTED.load(Relaxed)).filter(|&count| count > 0)
    }

    /// `None` once it has ended. It moves in ticks of 15.6 ms, each charged whole to the thread that it finds running.
    pub fn cpu_ns(self) -> Option<u64> {
        let [mut start, mut end, mut kernel, mut user] = [FILETIME::default(); 4];
        // SAFETY: the handle is open, and the pointers are to locals.
        let found = self.with_handle(|thread| unsafe {
            GetThreadTimes(thread, &mut start, &mut end, &mut kernel, &mut user)
        })?;
        (found != 0 && nanoseconds(end) == 0).then(|| nanoseconds(kernel) + nanoseconds(user))
    }

    /// Changes whenever the thread has run at all. `None` where the system cannot tell.
    pub fn progress(self) -> Option<u64> {
        let mut cycles = 0;
        // SAFETY: the handle is open, and the pointer is to a local.
        let found = self.with_handle(|thread| unsafe { QueryThreadCycleTime(thread, &raw mut cycles) })?;
        (found != 0 && cycles != 0).then_some(cycles)
    }

    pub fn name(self) -> Option<String> {
        type Describe = unsafe extern "system" fn(HANDLE, *mut PWSTR) -> HRESULT;
        // Windows Server 2016 has it only under this library's name.
        let describe = library::symbol(c"kernelbase.dll", c"GetThreadDescription")?;
        // SAFETY: that is its signature. It gives a string that ends with a NUL, which is ours to free.
        self.with_handle(|thread| unsafe {
            let mut units = ptr::null_mut();
            if std::mem::transmute::<NonNull<c_void>, Describe>(describe)(thread, &raw mut units) < 0 {
                return None;
            }
            let length = lstrlenW(units) as usize;
            let name =
                String::from_utf16_lossy(std::slice::from_raw_parts(NonNull::new(units)?.as_ptr(), length));
            LocalFree(units.cast());
            Some(name)
        })?
    }

    /// Nothing here looks for the agent's threads by name.
    pub fn name_current(_name: &str) {}

    /// On a core or queued for one, and not blocked.
    pub fn is_running(self) -> bool {
        let ask = |thread| is_scheduled(thread).unwrap_or_else(|| is_outside_system_calls(thread));
        self == Self::current() || self.with_handle(ask).unwrap_or(false)
    }

    fn with_handle<T>(self, work: impl FnOnce(HANDLE) -> T) -> Option<T> {
        static OPEN: LazyLock<Mutex<Handles>> = LazyLock::new(Mutex::default);
        if self == Self::current() {
            // SAFETY: it takes no arguments.
            return Some(work(unsafe { GetCurrentThread() }));
        }
        let handle = OPEN.lock().of(self)?;
        Some(work(handle.as_raw_handle()))
    }
}

/// Opening a thread costs more than asking about it. While its handle is open, no other thread gets its id.
#[derive(Default)]
struct Handles {
    open: Map<OsThread, Arc<OwnedHandle>>,
    /// At this many, those of ended threads are closed.
    prune_at: usize,
}

impl Handles {
    fn of(&mut self, thread: OsThread) -> Option<Arc<OwnedHandle>> {
        if let Some(handle) = self.open.get(&thread) {
            return Some(handle.clone());
        }
        if self.open.len() >= self.prune_at {
            // SAFETY: the handle is open.
            self.open.retain(
                |_, handle| unsafe { WaitForSingleObject(handle.as_raw_handle(), 0) } == WAIT_TIMEOUT,
            );
            self.prune_at = 2 * self.open.len() + 16;
        }
        let access = THREAD_QUERY_INFORMATION
            | THREAD_QUERY_LIMITED_INFORMATION
            | THREAD_GET_CONTEXT
            | THREAD_SYNCHRONIZE;
        // SAFETY: the handle is new, or null.
        let handle = unsafe { HandleOrNull::from_raw_handle(OpenThread(access, 0, thread.0)) };
        let handle = Arc::new(OwnedHandle::try_from(handle).ok()?);
        // SAFETY: the handle is open. An ended thread's id may have gone to another process.
        let is_ours = unsafe { GetProcessIdOfThread(handle.as_raw_handle()) } == std::process::id();
        is_ours.then(|| self.open.entry(thread).or_insert(handle).clone())
    }
}

/// The scheduler's own word. `None` on early releases of Windows 10, and under Wine.
fn is_scheduled(thread: HANDLE) -> Option<bool> {
    const SYSTEM_INFORMATION: i32 = 40;
    const ENDED: u32 = 4;
    const WAITING: u32 = 5;
    let mut info = SYSTEM_THREAD_INFORMATION::default();
    let size = size_of_val(&info) as u32;
    // SAFETY: the handle is open, and the struct has that size.
    let status = unsafe {
        NtQueryInformationThread(thread, SYSTEM_INFORMATION, (&raw mut info).cast(), size, ptr::null_mut())
    };
    (status == 0).then_some(!matches!(info.ThreadState, ENDED | WAITING))
}

/// Every wait is a system call, and the instructions for those lie in two libraries.
fn is_outside_system_calls(thread: HANDLE) -> bool {
    static GATES: LazyLock<[usize; 2]> = LazyLock::new(|| {
        [c"ntdll.dll", c"win32u.dll"]
            .map(|name| library::loaded(name).map_or(usize::MAX, |at| at.addr().get()))
    });
    /// The bindings leave out the alignment that the call needs.
    #[repr(align(16))]
    struct Registers(CONTEXT);

    let mut registers = Registers(CONTEXT { ContextFlags: CONTEXT_CONTROL_AMD64, ..Default::default() });
    let mut region = MEMORY_BASIC_INFORMATION::default();
    // SAFETY: the handle is open, the pointers are to locals, and any address may be queried.
    let found = unsafe {
        GetThreadContext(thread, &raw mut registers.0) != 0
            && VirtualQuery(registers.0.Rip as *const c_void, &raw mut region, size_of_val(&region)) != 0
    };
    found && !GATES.contains(&region.AllocationBase.addr())
}
