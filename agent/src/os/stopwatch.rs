//! What a piece of the agent's work has cost.

use std::time::Duration;

use super::OsThread;

/// Of the thread that starts it. Unlike elapsed time, it stands still while a call of the JVM waits out a collection.
pub struct CpuStopwatch {
    thread: OsThread,
    began_ns: u64,
}

impl CpuStopwatch {
    pub fn start() -> Self {
        let thread = OsThread::current();
        Self { thread, began_ns: thread.cpu_ns().unwrap_or(0) }
    }

    pub fn used(&self) -> Duration {
        Duration::from_nanos(self.thread.cpu_ns().unwrap_or(0).saturating_sub(self.began_ns))
    }

    /// Gives what it has used, and starts anew.
    pub fn lap(&mut self) -> Duration {
        let used = self.used();
        self.began_ns += used.as_nanos() as u64;
        used
    }
}
