//! HotSpot.

mod flags;
mod id_lists;
mod internals;
mod memory;
mod metadata;
mod monitors;
mod names;
mod plain;
mod reader;
mod sample_points;
mod stand_ins;
mod thread_flags;
#[cfg(target_os = "linux")]
mod thread_names;
mod updates;
mod vmstructs;
#[cfg_attr(not(own_walker), path = "no_walker.rs")]
mod walker;

use std::ops::Range;
use std::sync::OnceLock;

use super::asgct::AsyncGetCallTrace;
use super::interface::{AllocationEvents, MonitorOwner, NativeIds, SamplePoints, Vm, VmPart, classify};
use super::walker::{CallbackWalker, SignalWalker};
use crate::budget::Budget;
use crate::frame::Marker;
use crate::jvmti::monitors::MethodCode;
use crate::jvmti::{Capability, Description, Event, Jvm, Jvmti, MethodId, Object, ThreadState};
use crate::os::{self, OsThread};
use flags::Flag;
use internals::{Internals, java_thread, jni_env_offset};
use memory::{ClassCounters, MetadataLinks};
use monitors::MonitorLayout;
use names::NameLayout;
use plain::PlainWalker;
use thread_flags::ThreadFlags;

pub struct HotSpot {
    internals: Internals,
    /// `None` where it does not give what JVMTI gives.
    names: OnceLock<Option<NameLayout>>,
    monitors: OnceLock<Option<MonitorLayout>>,
    thread_flags: OnceLock<Option<ThreadFlags>>,
    metadata: OnceLock<Option<MetadataLinks>>,
    classes: OnceLock<Option<ClassCounters>>,
    has_coarse_code: OnceLock<bool>,
    has_unsafe_code_events: bool,
}

impl HotSpot {
    pub fn new(jvmti: Jvmti) -> Self {
        let (names, monitors, thread_flags, metadata, classes, has_coarse_code) = Default::default();
        let internals = Internals::new(jvmti);
        let [name, version] =
            [c"java.vm.name", c"java.vm.version"].map(|key| jvmti.property(key).unwrap_or_default());
        Self {
            has_unsafe_code_events: !updates::guards_code_events(internals.release, &name, &version),
            internals,
            names,
            monitors,
            thread_flags,
            metadata,
            classes,
            has_coarse_code,
        }
    }

    /// Without this, time in compiled code goes to the nearest safepoint, which is often in another method.
    fn keep_precise_debug_info(&self, jvmti: Jvmti) -> Result<(), String> {
        let is_late = || jvmti.has_started() && !self.internals.is_on(Flag::DebugNonSafepoints);
        self.has_coarse_code.get_or_init(is_late);
        if !self.internals.turn_on(Flag::DebugNonSafepoints) && !self.has_unsafe_code_events {
            // The event has the same effect, but costs time.
            jvmti.add_capability(Capability::CompiledMethodLoadEvents)?;
            jvmti.enable(Event::CompiledMethodLoad)?;
        }
        Ok(())
    }
}

impl Vm for HotSpot {
    /// In a later release only `AsyncGetCallTrace` could walk, with nothing to catch its faults.
    fn prefers_signal_sampler(&self, _is_plain: bool) -> bool {
        self.internals.is_known_release()
    }

    fn signal_walker(
        &'static self,
        jvmti: Jvmti,
        native: Option<&'static Budget>,
    ) -> Result<Box<dyn SignalWalker>, String> {
        let plain = PlainWalker { internals: &self.internals, asgct: AsyncGetCallTrace::find(jvmti)? };
        self.keep_precise_debug_info(jvmti)?;
        walker::new(plain, native)
    }

    fn has_coarse_code(&self) -> bool {
        self.has_coarse_code.get() == Some(&true)
    }

    fn callback_walker(&self, jvm: Jvm<'_>) -> Option<Box<dyn CallbackWalker>> {
        walker::for_callbacks(&self.internals, jvm)
    }

    fn native_ids(&self, jvm: Jvm<'_>, thread: Object<'_>) -> Option<NativeIds> {
        let structs = self.internals.structs.as_ref()?;
        let env_offset = jni_env_offset(jvm)?;
        let address = java_thread(jvm, thread)?;
        let os_thread = structs.field(&["JavaThread", "Thread"], "_osthread")?;
        let thread_id = structs.field(&["OSThread"], "_thread_id")?;
        let id = os::read_word(os::read_word(address + os_thread)?.checked_add(thread_id)?)? as i32;
        Some(NativeIds { os_thread: OsThread::from_id(id), jni_env: address + env_offset })
    }

    fn thread_state(&self, jvm: Jvm<'_>, thread: Object<'_>, ids: NativeIds) -> ThreadState {
        let state = jvm.thread_state(thread);
        let flags = self
            .thread_flags
            .get_or_init(|| jvm.frees_threads_in_use().then(|| ThreadFlags::new(jvm, &self.internals))?);
        flags
            .as_ref()
            .filter(|_| state.is_alive())
            .and_then(|flags| flags.add_to(state, ids))
            .unwrap_or(state)
    }

    fn part_in(&self, file_name: &str) -> Option<VmPart> {
        (file_name == "libjvm.so").then_some(VmPart::Core)
    }

    #[cfg(target_os = "linux")]
    fn name_internal_threads(&self, jvm: Jvm<'_>) {
        if self.internals.release == 8 {
            thread_names::supply(jvm);
        }
    }

    fn internal_work(&self, thread_name: &str) -> Option<Marker> {
        // The VM thread does the whole of a serial collection, and little else that takes time.
        if thread_name == "VM Thread" && self.internals.is_on(Flag::UseSerialGc) {
            return Some(Marker::Gc);
        }
        classify(
            thread_name,
            &[
                (
                    Marker::Gc,
                    &["GC Thread", "GC task thread", "G1 ", "Gang worker", "Shenandoah", "ParGC", "CMS "],
                ),
                (
                    Marker::Gc,
                    &["Concurrent Mark", "StringDedup", "StrDedup", "RuntimeWorker", "ZWorker", "XWorker"],
                ),
                (
                    Marker::Gc,
                    &["ZDriver", "ZDirector", "ZStat", "ZUn", "XDriver", "XDirector", "XStat", "XUn"],
                ),
                // HotSpot 8 has no other name for some of G1's threads.
                (Marker::Gc, &["Surrogate Locke", "Unknown Thread"]),
                (Marker::Jit, &["C1 Compiler", "C2 Compiler", "JVMCI", "Sweeper thread"]),
                (
                    Marker::Vm,
                    &["VM Thread", "VM Periodic", "Service Thread", "Monitor Deflati", "JFR ", "AsyncLog"],
                ),
            ],
        )
    }

    fn allocation_events(&self) -> AllocationEvents {
        AllocationEvents::Skewed
    }

    fn sample_points(&self, jvm: Jvm<'_>) -> Option<Box<dyn SamplePoints>> {
        Some(Box::new(sample_points::Buffers::new(&self.internals, jvm)?))
    }

    fn heap_range(&self, _jvm: Jvm<'_>, _max_heap: Option<u64>) -> Option<Range<usize>> {
        memory::heap_range(self.internals.structs.as_ref()?)
    }

    fn holds_metadata(&self, page: usize, library: &Range<usize>) -> bool {
        let links = self.metadata.get_or_init(|| MetadataLinks::new(self.internals.structs.as_ref()?));
        links.as_ref().is_some_and(|links| links.are_in(page, library))
    }

    fn loaded_classes(&self) -> Option<u32> {
        self.classes.get_or_init(|| ClassCounters::new(self.internals.structs.as_ref()?)).as_ref()?.loaded()
    }

    /// At exit ZGC and Shenandoah have already stopped their threads, and would never answer.
    fn can_force_gc(&self) -> bool {
        [Flag::UseG1Gc, Flag::UseSerialGc, Flag::UseParallelGc]
            .into_iter()
            .any(|flag| self.internals.is_on(flag))
    }

    fn can_read_methods(&self, jvm: Jvm<'_>) -> bool {
        let tested = || {
            let tables = self.internals.known_structs()?;
            let (names, method) = (NameLayout::new(tables, self.internals.release)?, jvm.thread_run()?);
            (names.describe(method.id())? == jvm.describe_method(method).ok()?).then_some(names)
        };
        self.names.get_or_init(tested).is_some()
    }

    fn read_method(&self, method: MethodId) -> Option<Description> {
        self.names.get()?.as_ref()?.describe(method)
    }

    fn read_code(&self, method: MethodId) -> Option<MethodCode> {
        self.names.get()?.as_ref()?.code(method)
    }

    fn monitor_owner(
        &self,
        jvm: Jvm<'_>,
        monitor: Object<'_>,
        threads: &[NativeIds],
    ) -> Option<MonitorOwner> {
        self.monitors
            .get_or_init(|| MonitorLayout::new(jvm, &self.internals))
            .as_ref()?
            .owner(jvm, monitor, threads)
    }

    /// An id is the address of a word that points to the method's current version. Before release 26 it is never freed.
    fn method_version(&self, method: MethodId) -> usize {
        if stand_ins::is_stand_in(method) { 1 } else { os::read_lasting_word(method.0).unwrap_or(0) }
    }

    fn stops_world_for_stack(&self) -> bool {
        self.internals.release < 16
    }

    fn stops_world_for_unmounted_stack(&self) -> bool {
        self.internals.release < 22
    }

    fn gives_inline_records(&self) -> bool {
        true
    }

    fn has_unsafe_code_events(&self) -> bool {
        self.has_unsafe_code_events
    }

    #[cfg(own_walker)]
    fn code_cache(&self, jvm: Jvm<'_>) -> Option<Box<dyn super::CodeCache>> {
        // A listener for the events would have had this effect, and the lines need it.
        self.internals.turn_on(Flag::DebugNonSafepoints);
        walker::code_cache(&self.internals, jvm).filter(|_| self.can_read_methods(jvm))
    }

    /// The collector's threads have ended by now, but a thread dump would still ask for their clocks (JDK-8329109).
    fn prepare_for_slow_exit(&self) {
        if (11..23).contains(&self.internals.release) {
            os::guard_thread_clocks("libjvm.so");
        }
    }

    fn has_hprof_dumper(&self) -> bool {
        true
    }
}
