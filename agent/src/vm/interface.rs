//! What the rest of the agent may ask about the JVM that it is in.

use std::ops::Range;

use super::walker::{CallbackWalker, SignalWalker};
use crate::budget::Budget;
use crate::frame::Marker;
use crate::jvmti::monitors::MethodCode;
use crate::jvmti::{Description, Jvm, Jvmti, MethodId, Object, ThreadState};
use crate::os::OsThread;

/// How the operating system and JNI know a Java thread.
#[derive(Clone, Copy, Debug)]
pub struct NativeIds {
    pub os_thread: OsThread,
    pub jni_env: usize,
}

/// What a JVM's own allocation samples are worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AllocationEvents {
    /// Each byte has the same chance.
    Fair,
    /// They are wrong by up to a gap for each thread, or for each of its buffers.
    Skewed,
    /// There are none, or no weights can mend them.
    Useless,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MonitorOwner {
    Nobody,
    /// The thread at this place in the list that was given, or the virtual thread that it carries.
    Listed(usize),
    /// A virtual thread that has no carrier now, with its id if the monitor has that.
    Unmounted(Option<i64>),
}

/// The native bytes that a JVM counts as its own, beside its heap, its code and the stacks of libc's threads.
#[derive(Clone, Copy, Debug)]
pub struct OwnMemory {
    pub classes: u64,
    pub stacks: u64,
    pub rest: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VmPart {
    /// It may hold the JVM's locks.
    Core,
    /// It only wraps the system's functions, for the core and for the JDK's native methods.
    Port,
}

/// A word in the JVM's record of a thread. While one of these bits is set, the thread cannot get back into Java code.
#[derive(Clone, Copy)]
pub struct HaltFlags {
    /// In bytes from the JNIEnv.
    pub offset: usize,
    /// Another thread is taking its stack.
    pub inspection: usize,
    /// All threads are to stop, as for a collection.
    pub exclusive: usize,
}

/// Puts the current thread's next allocation event where the agent wants it. Both are called within such an event.
pub trait SamplePoints: Send + Sync {
    /// All that the thread has allocated, with the object of the event.
    fn allocated_bytes(&self, jvm: Jvm<'_>) -> u64;

    /// Gives a number of bytes up to `bytes`, no more than which the thread allocates before the object of its next
    /// event. `None` if the JVM's own gap stands.
    fn call_back_within(&self, jvm: Jvm<'_>, bytes: u64) -> Option<u64>;
}

/// The defaults are what the JVMTI specification promises.
pub trait Vm: Send + Sync {
    /// Whether `sampler=auto` means walking stacks in a signal handler. A plain session begins with the JVM, and
    /// samples no wall time.
    fn prefers_signal_sampler(&self, _is_plain: bool) -> bool {
        false
    }

    /// Called at load, with a budget for `native=y`. The error says why there is none.
    fn signal_walker(
        &'static self,
        _jvmti: Jvmti,
        _native: Option<&'static Budget>,
    ) -> Result<Box<dyn SignalWalker>, String> {
        Err("this JVM is neither HotSpot nor OpenJ9".into())
    }

    /// After [`Self::signal_walker`]: whether older compiled code notes its origin only at safepoints.
    fn has_coarse_code(&self) -> bool {
        false
    }

    /// The JVM is running.
    fn callback_walker(&self, _jvm: Jvm<'_>) -> Option<Box<dyn CallbackWalker>> {
        None
    }

    /// For a thread that started before the agent could see it.
    fn native_ids(&self, _jvm: Jvm<'_>, _thread: Object<'_>) -> Option<NativeIds> {
        None
    }

    /// The whole state of a platform thread.
    fn thread_state(&self, jvm: Jvm<'_>, thread: Object<'_>, _ids: NativeIds) -> ThreadState {
        jvm.thread_state(thread)
    }

    /// Whether no method id is ever reused, and the next three functions work. The JVM is running.
    fn can_read_methods(&self, _jvm: Jvm<'_>) -> bool {
        false
    }

    /// Safe for any id, since it does not ask the JVM.
    fn read_method(&self, _method: MethodId) -> Option<Description> {
        None
    }

    fn read_code(&self, _method: MethodId) -> Option<MethodCode> {
        None
    }

    /// Changes when the method's class is redefined.
    fn method_version(&self, _method: MethodId) -> usize {
        0
    }

    /// Of a contended monitor, without stopping any thread. `None` where only JVMTI can tell.
    fn monitor_owner(
        &self,
        _jvm: Jvm<'_>,
        _monitor: Object<'_>,
        _threads: &[NativeIds],
    ) -> Option<MonitorOwner> {
        None
    }

    /// `None` for a library that is not the JVM itself.
    fn part_in(&self, _file_name: &str) -> Option<VmPart> {
        None
    }

    /// Where a thread cannot walk its own stack, how it sees that another is about to.
    fn halt_flags(&self) -> Option<HaltFlags> {
        None
    }

    /// Sees to it that the system has the names for [`Self::internal_work`]. The JVM has finished starting.
    fn name_internal_threads(&self, _jvm: Jvm<'_>) {}

    /// The work of one of the JVM's own threads, told by its name or the first 15 bytes of that.
    fn internal_work(&self, _thread_name: &str) -> Option<Marker> {
        None
    }

    /// Whether the JVM's own threads also show as Java threads.
    fn lists_internal_threads(&self) -> bool {
        false
    }

    /// Whether to ask for a thread's state disturbs it as much as to ask for its stack.
    fn halts_thread_to_tell_state(&self) -> bool {
        false
    }

    /// Whether it stops all threads to give the stack of one.
    fn stops_world_for_stack(&self) -> bool {
        false
    }

    /// The same for a virtual thread that is on no carrier.
    fn stops_world_for_unmounted_stack(&self) -> bool {
        false
    }

    /// Whether its events for compiled methods carry HotSpot's records of inlined frames.
    fn gives_inline_records(&self) -> bool {
        false
    }

    /// Whether it may crash while anyone listens for compiled methods.
    fn has_unsafe_code_events(&self) -> bool {
        false
    }

    /// What takes the place of those events. It comes after [`Self::can_read_methods`].
    #[cfg(target_os = "linux")]
    fn code_cache(&self, _jvm: Jvm<'_>) -> Option<Box<dyn super::CodeCache>> {
        None
    }

    fn allocation_events(&self) -> AllocationEvents {
        AllocationEvents::Fair
    }

    /// The cure for skewed ones, where there is one.
    fn sample_points(&self, _jvm: Jvm<'_>) -> Option<Box<dyn SamplePoints>> {
        None
    }

    /// The addresses that are reserved for the Java heap.
    fn heap_range(&self, _jvm: Jvm<'_>, _max_heap: Option<u64>) -> Option<Range<usize>> {
        None
    }

    fn own_memory(&self, _jvm: Jvm<'_>) -> Option<OwnMemory> {
        None
    }

    /// Whether the page is seen to hold classes or methods. `library` is where the JVM's is mapped.
    /// Neither this nor the next calls the JVM.
    fn holds_metadata(&self, _page: usize, _library: &Range<usize>) -> bool {
        false
    }

    /// Once the JVM has started.
    fn loaded_classes(&self) -> Option<u32> {
        None
    }

    /// Whether a forced collection frees all garbage and returns, also if the JVM begins to exit.
    fn can_force_gc(&self) -> bool {
        false
    }

    /// Whether a heap walk gives each weak JNI reference as a root.
    fn reports_weak_roots(&self) -> bool {
        false
    }

    /// Makes it safe to hold the JVM in its exit, as the last dump does.
    fn prepare_for_slow_exit(&self) {}

    /// Whether `HotSpotDiagnosticMXBean.dumpHeap` writes hprof.
    fn has_hprof_dumper(&self) -> bool {
        false
    }
}

pub fn classify(thread_name: &str, prefixes: &[(Marker, &[&str])]) -> Option<Marker> {
    let matches = |names: &[&str]| names.iter().any(|prefix| thread_name.starts_with(prefix));
    prefixes.iter().find(|(_, names)| matches(names)).map(|&(work, _)| work)
}
