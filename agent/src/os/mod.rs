//! Everything that depends on the operating system. Each system's module exports the same names, and Linux's
//! adds those for our own stack walker, `native=y` and `jit=`.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(windows)]
mod windows;

#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(windows)]
pub use windows::*;
