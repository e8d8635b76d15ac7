use std::ffi::CString;
use std::fs;
use std::io::Read;
use std::os::unix::fs::MetadataExt;

/// A thread of this process, as the kernel knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OsThread(pub(super) libc::pid_t);

impl OsThread {
    pub fn from_id(id: i32) -> Self {
        Self(id)
    }

    pub fn id(self) -> i32 {
        self.0
    }

    pub fn current() -> Self {
        // SAFETY: it takes no arguments. glibc has had a wrapper only since 2.30.
        Self(unsafe { libc::syscall(libc::SYS_gettid) } as libc::pid_t)
    }

    pub fn all() -> Vec<Self> {
        let entries = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(Self)).collect()
    }

    /// Far cheaper than listing them: the folder has a link for each thread, and two more.
    pub fn count() -> Option<usize> {
        (fs::metadata("/proc/self/task").ok()?.nlink() as usize).checked_sub(2)
    }

    /// The kernel's encoding of "scheduler time of this one thread".
    pub(super) fn cpu_clock(self) -> libc::clockid_t {
        (!self.0 << 3) | 6
    }

    /// `None` once it has ended.
    pub fn cpu_ns(self) -> Option<u64> {
        super::process::read_clock(self.cpu_clock())
    }

    /// Changes whenever the thread has run at all.
    pub fn progress(self) -> Option<u64> {
        self.cpu_ns()
    }

    /// At most 15 bytes of it.
    pub fn name(self) -> Option<String> {
        let name = fs::read(format!("/proc/self/task/{}/comm", self.0)).ok()?;
        Some(String::from_utf8_lossy(name.trim_ascii_end()).into_owned())
    }

    pub fn rename(self, name: &str) {
        let _ = fs::write(format!("/proc/self/task/{}/comm", self.0), name);
    }

    /// Filled up with NULs. Safe in a signal handler.
    pub fn current_name() -> [u8; 16] {
        let mut name = [0; 16];
        // SAFETY: the kernel writes no more than that.
        unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
        name
    }

    /// The kernel keeps the first 15 bytes.
    pub fn name_current(name: &str) {
        let name = CString::new(name).unwrap_or_default();
        // SAFETY: the name ends with a NUL, and the kernel copies it.
        unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
    }

    /// On a core or queued for one, and not blocked.
    pub fn is_running(self) -> bool {
        let before = self.cpu_ns();
        if self.cpu_ns() > before {
            return true;
        }
        // The state follows the id and the name, and only numbers follow it. One read is enough.
        let mut stat = [0; 64];
        let _ =
            fs::File::open(format!("/proc/self/task/{}/stat", self.0)).and_then(|mut it| it.read(&mut stat));
        stat.rsplit(|&byte| byte == b')').next().is_some_and(|after_name| after_name.starts_with(b" R"))
    }
}
