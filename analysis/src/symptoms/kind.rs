//! What can be wrong.

/// In the order in which they are shown, but for what ended a task, which comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    NativeGrowth,
    DirectBuffers,
    HeapGrowth,
    AllocatorRetention,
    ThreadGrowth,
    ClassGrowth,
    ChildProcesses,
    HeapTooLarge,
    MemoryLimit,
    Skew,
    GcTime,
    CpuThrottling,
    ContendedLock,
}

impl Kind {
    /// As JSON has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::NativeGrowth => "native_growth",
            Self::DirectBuffers => "direct_buffers",
            Self::HeapGrowth => "heap_growth",
            Self::AllocatorRetention => "allocator_retention",
            Self::ThreadGrowth => "thread_growth",
            Self::ClassGrowth => "class_growth",
            Self::ChildProcesses => "child_processes",
            Self::HeapTooLarge => "heap_too_large",
            Self::MemoryLimit => "memory_limit",
            Self::Skew => "skew",
            Self::GcTime => "gc_time",
            Self::CpuThrottling => "cpu_throttling",
            Self::ContendedLock => "contended_lock",
        }
    }
}
