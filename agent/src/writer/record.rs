//! What the resolver tells the writer.

use hprofrs_model::{
    CallTime, DeadlockedThread, Line, LockTime, OwnedMonitor, SiteCounts, SitesHead, WaitStep,
};

use crate::jvmti::{MethodInfo, ThreadInfo};

/// Methods, threads and sites are numbered from 0 in the order in which their records define them.
pub enum Record {
    Method(MethodInfo),
    Thread(ThreadInfo),
    ThreadEnded(u32),
    CpuSample {
        stack: Stack,
        count: u64,
    },
    WallSample {
        stack: Stack,
        count: u64,
    },
    /// Adds to the figures of the stack's innermost method.
    Call {
        stack: Stack,
        time: CallTime,
    },
    /// Adds to the figures of a class of locks at the stack.
    Lock {
        class: String,
        stack: Stack,
        time: LockTime,
    },
    /// Each thread's stack is to be filled in from the one beside it.
    Deadlock(Vec<(DeadlockedThread, Stack)>),
    Wait {
        signature: String,
        thread: Option<u32>,
        step: WaitStep,
    },
    /// The running threads, each with its stack and status.
    MonitorDump {
        threads: Vec<(u32, Stack, String)>,
        monitors: Vec<OwnedMonitor<u32>>,
    },
    Site {
        class: String,
        stack: Stack,
    },
    /// Replaces the site's figures.
    SiteCounts {
        site: u32,
        counts: SiteCounts,
    },
    SitesHead(SitesHead),
    HeapUsed(u64),
    /// Adds to the count of one kind of dropped event.
    Loss(&'static str, u64),
    /// Something that a reader of the profile should know.
    Warning(String),
    Cue(Cue),
}

/// What the writer should do with the records that came before.
pub enum Cue {
    /// Write them without waiting for the next periodic write.
    FlushNow,
    /// Finish their file. The records after this number everything afresh.
    NextFile,
}

pub struct Stack {
    /// Method numbers and lines, innermost first.
    pub frames: Vec<(u32, Line)>,
    pub thread: Option<u32>,
}
