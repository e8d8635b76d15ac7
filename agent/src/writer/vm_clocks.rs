//! The CPU time of threads that run no Java. They need no timer: the clocks of the JVM's own are read at each slice.
//!
//! Native threads come and go unseen, and attach and detach, so theirs is what is left of the process's clock.

use hprofrs_model::Map;

use crate::context::Context;
use crate::frame::Marker;
use crate::non_java_threads::NonJavaThreads;
use crate::os::{self, OsThread};

/// Finding what is left reads each Java thread's clock. So it waits until the process has used this much for each.
const NS_PER_READING: u64 = 5_000_000;

pub struct VmClocks {
    context: &'static Context,
    /// Each with its last reading.
    threads: NonJavaThreads<u64>,
    /// Time that has not yet added up to a whole sample.
    unbooked_ns: Map<Marker, u64>,
    /// All the time of the JVM's own threads, and all that was left over.
    vm_ns: u64,
    left_ns: u64,
    /// The process's clock when that was last found.
    process_ns: u64,
}

impl VmClocks {
    /// Once the Java threads are known. If that is late, what the JVM's threads have used so far is left out too.
    pub fn start(context: &'static Context) -> Self {
        let threads = NonJavaThreads::new(&context.threads, context.vm);
        let mut clocks =
            Self { context, threads, unbooked_ns: Map::default(), vm_ns: 0, left_ns: 0, process_ns: 0 };
        clocks.advance(true);
        clocks.unbooked_ns.retain(|&work, _| work != Marker::NativeThread && !context.starts_late());
        clocks
    }

    /// The whole samples used since the last call, for each kind of work. Unless all are wanted, some may come later.
    pub fn read(&mut self, wants_all: bool) -> impl Iterator<Item = (Marker, u64)> {
        self.advance(wants_all);
        let interval_ns = self.context.options.interval_ns();
        self.unbooked_ns.iter_mut().filter(move |(_, ns)| **ns >= interval_ns).map(move |(&work, ns)| {
            let count = *ns / interval_ns;
            *ns %= interval_ns;
            (work, count)
        })
    }

    fn advance(&mut self, wants_all: bool) {
        // First, so that what any thread uses meanwhile is not left over.
        let process_ns = os::process_cpu_ns().unwrap_or(0);
        let start_ns =
            |thread: OsThread, work| thread.cpu_ns().filter(|_| work == Marker::NativeThread).unwrap_or(0);
        self.threads.update(start_ns, |thread, &last_ns| thread.cpu_ns() > Some(last_ns));
        for (thread, work, last_ns) in self.threads.iter_mut() {
            let now_ns = thread.cpu_ns().unwrap_or(*last_ns);
            let used_ns = now_ns.saturating_sub(std::mem::replace(last_ns, now_ns));
            if work != Marker::NativeThread {
                self.vm_ns += used_ns;
                // With `native=y` they are sampled instead.
                *self.unbooked_ns.entry(work).or_default() +=
                    if self.context.options.native { 0 } else { used_ns };
            }
        }
        let java = &self.context.threads;
        if wants_all || process_ns >= self.process_ns + java.running_count() as u64 * NS_PER_READING {
            let more_ns = process_ns.saturating_sub(java.cpu_ns() + self.vm_ns + self.left_ns);
            *self.unbooked_ns.entry(Marker::NativeThread).or_default() += more_ns;
            (self.left_ns, self.process_ns) = (self.left_ns + more_ns, process_ns);
        }
    }
}
