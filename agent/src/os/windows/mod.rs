mod doorbell;
mod library;
mod process;
mod signal;
mod text;
mod thread;

pub use doorbell::Doorbell;
pub use library::{jvm_symbol, keep_loaded, own_file_name};
pub use process::{
    ResidentSize, await_room_in_stderr, committed_bytes, host_name, job_memory_limit, process_cpu_ns,
    read_memory, utc_offset_seconds,
};
pub use signal::{
    AlternateStack, CpuTimer, Handler, Interrupted, SampleSignal, SignalState, TimerFired, anonymous_code,
    catches_segfaults, with_signals_blocked,
};
pub use text::text_from_jvm;
pub use thread::{OsThread, guard_thread_clocks};

pub const NAME: &str = "Windows";
pub const HAS_TRIED_OPENJ9: bool = false;
