//! Counts the instructions of child processes, the kernel's among them. Most virtual machines have no such counter.

use std::fs::File;
use std::io::Read;
use std::os::fd::FromRawFd;

/// The first version of `perf_event_attr`.
#[derive(Default)]
#[repr(C)]
struct Attributes {
    kind: u32,
    size: u32,
    event: u64,
    sampling_and_format: [u64; 3],
    flags: u64,
    rest: [u64; 2],
}

const HARDWARE: u32 = 0;
const INSTRUCTIONS: u64 = 1;
const DISABLED: u64 = 1;
const INHERIT: u64 = 1 << 1;
const ENABLE_ON_EXEC: u64 = 1 << 12;
const CLOSE_ON_EXEC: libc::c_ulong = 1 << 3;

pub struct Counter(File);

impl Counter {
    /// For the programs that this thread starts from now on.
    pub fn open() -> Option<Self> {
        let attributes = Attributes {
            kind: HARDWARE,
            size: size_of::<Attributes>() as u32,
            event: INSTRUCTIONS,
            flags: DISABLED | INHERIT | ENABLE_ON_EXEC,
            ..Attributes::default()
        };
        // SAFETY: the attributes have the size that they state, and nobody else owns the new descriptor.
        unsafe {
            let file =
                libc::syscall(libc::SYS_perf_event_open, &raw const attributes, 0, -1, -1, CLOSE_ON_EXEC);
            (file >= 0).then(|| Self(File::from_raw_fd(file as i32)))
        }
    }

    /// Once they have ended. `None` if the counter never ran.
    pub fn read(mut self) -> Option<f64> {
        let mut count = [0; 8];
        self.0.read_exact(&mut count).ok()?;
        Some(u64::from_ne_bytes(count) as f64).filter(|&count| count > 0.0)
    }
}
