#[cfg(target_arch = "aarch64")]
mod aarch64;
mod allocator;
mod aside;
mod doorbell;
mod ended_threads;
mod fork;
mod guard;
mod library;
mod loaded;
mod malloc;
mod pages;
mod peek;
mod process;
mod protections;
mod signal;
mod signal_stacks;
pub mod symbol_files;
mod thread;
mod timer;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(target_arch = "aarch64")]
use aarch64 as cpu;
#[cfg(target_arch = "x86_64")]
use x86_64 as cpu;

pub use allocator::{own_blocks, own_malloc_bytes};
pub use aside::{Aside, keeping_errno, pause};
pub use cpu::Registers;
pub use cpu::{HAS_TRIED_OPENJ9, WALKED_JVMS};
pub use doorbell::Doorbell;
pub use ended_threads::guard_thread_clocks;
pub use guard::{
    GuardedMemory, ThreadMemory, catch_own_faults, check_fault_handler, read_lasting_word, with_memory,
};
pub use library::{anonymous_code, jvm_symbol, keep_loaded, own_file_name};
pub use loaded::{LoadedLibrary, await_loader, library_changes, loaded_libraries};
pub use malloc::{Malloc, MallocTotals};
pub use pages::{
    Mapping, Resident, ResidentSize, each_mapping, keyed_number, page_size, peek_words, read_kernel_file,
    read_words, resident_in, resident_pages, touched_in, written_in,
};
pub use peek::read_memory;
pub use process::{
    await_room_in_stderr, has_children, host_name, process_cpu_ns, text_from_jvm, thread_descriptor,
    utc_offset_seconds,
};
pub use protections::{Replacement, replace_words};
pub use signal::{
    Handler, Interrupted, SampleSignal, SignalState, TimerFired, catches_segfaults, with_signals_blocked,
};
pub use signal_stacks::AlternateStack;
pub use thread::OsThread;
pub use timer::CpuTimer;

pub const NAME: &str = "Linux";
