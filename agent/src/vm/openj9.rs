//! OpenJ9.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::asgct::AsyncGetCallTrace;
use super::interface::{AllocationEvents, HaltFlags, NativeIds, OwnMemory, Vm, VmPart, classify};
use super::walker::{NO_NATIVE_FRAMES, SignalWalker, Walk};
use crate::budget::Budget;
use crate::frame::Marker;
use crate::jvmti::{Jvm, Jvmti, Object};
use crate::os::{self, Interrupted, OsThread};
use crate::stack_buffer::StackBuffer;

/// The releases, each with its JDK, on which the signal sampler has passed two hours of `scripts/soak-openj9`.
/// That was on Linux for x86-64.
const SOAKED: [(&str, u32); 1] = [("openj9-0.53.", 21)];

pub struct OpenJ9 {
    is_soaked: bool,
}

impl OpenJ9 {
    pub fn new(jvmti: Jvmti) -> Self {
        let version = jvmti.property(c"java.vm.version").unwrap_or_default();
        let is_this =
            |&(release, jdk): &(&str, u32)| version.contains(release) && jvmti.major_version() == jdk;
        Self { is_soaked: crate::os::HAS_TRIED_OPENJ9 && SOAKED.iter().any(is_this) }
    }
}

impl Vm for OpenJ9 {
    /// A thread that already runs cannot be given the stack that the walk needs.
    fn prefers_signal_sampler(&self, is_plain: bool) -> bool {
        self.is_soaked && is_plain
    }

    fn signal_walker(
        &'static self,
        jvmti: Jvmti,
        native: Option<&'static Budget>,
    ) -> Result<Box<dyn SignalWalker>, String> {
        if native.is_some() {
            return Err(NO_NATIVE_FRAMES.into());
        }
        let next_scan = Mutex::new((Instant::now(), Duration::from_millis(100)));
        Ok(Box::new(JitCodeWalker {
            asgct: AsyncGetCallTrace::find(jvmti)?,
            code: Default::default(),
            next_scan,
        }))
    }

    fn native_ids(&self, jvm: Jvm<'_>, thread: Object<'_>) -> Option<NativeIds> {
        // SAFETY: both extensions take a thread and give one word.
        let (id, jni_env) = unsafe {
            (
                jvm.thread_extension("com.ibm.GetOSThreadID", thread)?,
                jvm.thread_extension("com.ibm.GetJ9vmThread", thread)?,
            )
        };
        Some(NativeIds { os_thread: OsThread::from_id(id as i32), jni_env: jni_env as usize })
    }

    fn part_in(&self, file_name: &str) -> Option<VmPart> {
        let is_core = ["libj9", "libomr", "libjvm."].iter().any(|prefix| file_name.starts_with(prefix));
        is_core.then_some(if file_name.starts_with("libj9prt") { VmPart::Port } else { VmPart::Core })
    }

    /// `J9VMThread.publicFlags`. Were it to move, stacks would be lost or late, and nothing worse.
    fn halt_flags(&self) -> Option<HaltFlags> {
        Some(HaltFlags { offset: 0x98, inspection: 0x8000, exclusive: 0x1 })
    }

    fn internal_work(&self, thread_name: &str) -> Option<Marker> {
        classify(
            thread_name,
            &[
                (Marker::Gc, &["GC Worker", "GC Slave", "Concurrent Mark", "Dedicated GC Ma"]),
                (
                    Marker::Jit,
                    &["JIT Compilation", "JIT Diagnostic ", "JIT-SamplerThre", "JIT Sampler", "IProfiler"],
                ),
                (Marker::Jit, &["JIT IProfiler"]),
                (Marker::Vm, &["Signal Reporter", "VM Runtime Stat"]),
            ],
        )
    }

    fn lists_internal_threads(&self) -> bool {
        true
    }

    fn halts_thread_to_tell_state(&self) -> bool {
        true
    }

    /// Compiled code allocates most large arrays on a path that never samples, and each thread counts from nothing.
    fn allocation_events(&self) -> AllocationEvents {
        AllocationEvents::Useless
    }

    /// Nothing exports it, but each thread has the heap's start and a size side by side, for its write barrier.
    fn heap_range(&self, jvm: Jvm<'_>, max_heap: Option<u64>) -> Option<Range<usize>> {
        const ALIGNMENT: usize = 64 << 10;
        let object =
            jvm.local_frame(|jvm| os::read_word(jvm.current_thread().ok()?.handle_address())).ok()??;
        let length = max_heap? as usize;
        (jvm.env_address()..).step_by(size_of::<usize>()).take(512).find_map(|at| {
            let (start, size) = (os::read_word(at)?, os::read_word(at + size_of::<usize>())?);
            let is_pair =
                start.is_multiple_of(ALIGNMENT) && size.is_multiple_of(512) && (1..=length).contains(&size);
            let range = start..start.checked_add(length)?;
            (is_pair && range.contains(&object) && os::read_word(start).is_some()).then_some(range)
        })
    }

    fn own_memory(&self, jvm: Jvm<'_>) -> Option<OwnMemory> {
        let categories = jvm.memory_categories()?;
        let bytes = |name: &str| categories.iter().find(|it| it.0 == name.as_bytes()).map_or(0, |it| it.1);
        let elsewhere =
            ["Java Heap", "JIT Code Cache", "Classes", "Java Stack", "Native Stack", "Class Libraries"];
        Some(OwnMemory {
            classes: bytes("Classes").saturating_sub(bytes("Shared Class Cache")),
            stacks: bytes("Java Stack"),
            rest: elsewhere.map(bytes).into_iter().fold(bytes("JRE"), u64::saturating_sub),
        })
    }

    fn reports_weak_roots(&self) -> bool {
        true
    }

    fn can_force_gc(&self) -> bool {
        true
    }
}

/// Walks only a thread that is in compiled Java code. Anywhere else the thread may hold a lock that
/// `AsyncGetCallTrace` takes (OpenJ9 issue 24472), or be inside the collector.
struct JitCodeWalker {
    asgct: AsyncGetCallTrace,
    /// Start and end of each code cache. A start is set once, and an end only grows.
    code: [(AtomicUsize, AtomicUsize); 32],
    /// When to look for new code caches, and how long to wait after that.
    next_scan: Mutex<(Instant, Duration)>,
}

impl JitCodeWalker {
    /// Smaller mappings are trampolines of libffi or the like.
    const SMALLEST_CODE_CACHE: usize = 1 << 20;

    fn is_jit_code(&self, pc: usize) -> bool {
        self.code.iter().any(|(start, end)| pc < end.load(Acquire) && pc >= start.load(Relaxed))
    }

    fn scan(&self) {
        for range in os::anonymous_code().into_iter().filter(|range| range.len() >= Self::SMALLEST_CODE_CACHE)
        {
            if let Some((start, end)) =
                self.code.iter().find(|(start, _)| [0, range.start].contains(&start.load(Relaxed)))
            {
                start.store(range.start, Relaxed);
                end.fetch_max(range.end, Release);
            }
        }
    }
}

impl SignalWalker for JitCodeWalker {
    fn start(&self, _jvm: Jvm<'_>) -> Result<(), String> {
        // Without the JVM's own fault handler, the first walk would abort it.
        if !os::catches_segfaults() {
            return Err("sampler=signal does not work on OpenJ9 with -Xrs".into());
        }
        Ok(())
    }

    fn maintain(&self, _jvm: Jvm<'_>) {
        let (due, pause) = &mut *self.next_scan.lock();
        if Instant::now() >= *due {
            self.scan();
            *due = Instant::now() + *pause;
            *pause = (*pause * 2).min(Duration::from_secs(10));
        }
    }

    fn is_partial(&self) -> bool {
        true
    }

    unsafe fn walk(
        &self,
        jni_env: usize,
        interrupted: &mut Interrupted<'_>,
        stack: &mut StackBuffer,
    ) -> Walk {
        // The walk makes a fault on purpose.
        let is_safe = self.is_jit_code(interrupted.pc()) && !interrupted.blocks_faults();
        // SAFETY: our caller's promise is the one that it needs.
        let walked = is_safe && unsafe { self.asgct.walk(jni_env, interrupted, stack) }.is_ok();
        if walked { Walk::Done } else { Walk::Deferred }
    }
}
