//! The operating system. Both export what portable code uses, and each adds what only its own modules need, such as
//! `memory/linux/` and our stack walker.

#[cfg(target_os = "linux")]
mod linux;
mod memory;
mod stopwatch;
pub mod tick_counter;
#[cfg(windows)]
mod windows;

#[cfg(target_os = "linux")]
pub use linux::*;
pub use memory::{CopiedMemory, Memory};
pub use stopwatch::CpuStopwatch;
#[cfg(windows)]
pub use windows::*;

/// `None` if nothing can be read there. It never faults, but is not for signal handlers.
pub fn read_word(address: usize) -> Option<usize> {
    let mut word = [0; _];
    read_memory(address, &mut word).then(|| usize::from_ne_bytes(word))
}

/// Without our own walker, no fault handler guards plain loads.
#[cfg(not(own_walker))]
pub fn with_memory<T>(read: impl FnOnce(&dyn Memory) -> T) -> T {
    read(&CopiedMemory::new())
}

#[cfg(not(own_walker))]
pub use read_word as read_lasting_word;

impl CopiedMemory {
    /// Not for signal handlers.
    pub fn new() -> Self {
        Self::with(read_memory, u32::MAX)
    }
}
