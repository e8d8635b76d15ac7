//! Facts about this process and its machine.

use std::borrow::Cow;

pub(super) fn read_clock(clock: libc::clockid_t) -> Option<u64> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a local.
    let status = unsafe { libc::clock_gettime(clock, &raw mut time) };
    (status == 0).then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

pub fn process_cpu_ns() -> Option<u64> {
    read_clock(libc::CLOCK_PROCESS_CPUTIME_ID)
}

/// It reaps none.
pub fn has_children() -> bool {
    // SAFETY: all zeros is a valid `siginfo_t`, and the pointer is to a local.
    unsafe {
        libc::waitid(libc::P_ALL, 0, &mut std::mem::zeroed(), libc::WEXITED | libc::WNOHANG | libc::WNOWAIT)
            == 0
    }
}

/// The address of libc's record of the current thread.
pub fn thread_descriptor() -> usize {
    // SAFETY: it takes no pointers.
    unsafe { libc::pthread_self() as usize }
}

/// The JVM passes options and system properties on as the user wrote them.
pub fn text_from_jvm(bytes: &[u8]) -> Cow<'_, [u8]> {
    bytes.into()
}

pub fn host_name() -> String {
    let mut name = [0u8; 256];
    // SAFETY: the length leaves the last NUL in place.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    String::from_utf8_lossy(name.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

pub fn utc_offset_seconds() -> i64 {
    // SAFETY: all zeros is a valid `tm`, and both pointers are to locals.
    unsafe {
        let (now, mut local) = (libc::time(std::ptr::null_mut()), std::mem::zeroed::<libc::tm>());
        libc::localtime_r(&raw const now, &raw mut local);
        local.tm_gmtoff
    }
}

/// False if a line would still block, as on a full pipe that nobody reads.
pub fn await_room_in_stderr(patience: std::time::Duration) -> bool {
    let mut stderr = libc::pollfd { fd: libc::STDERR_FILENO, events: libc::POLLOUT, revents: 0 };
    // SAFETY: the pointer is to one such struct.
    unsafe { libc::poll(&raw mut stderr, 1, patience.as_millis() as libc::c_int) > 0 }
}
