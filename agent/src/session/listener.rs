//! Routes the JVM's events to the parts that want them, and finds the threads that began before those.

use std::ffi::CStr;
use std::time::Duration;

use hprofrs_model::Fact;
use hprofrs_options::protocol::OWN_THREAD_PREFIX;

use super::{Session, fail_before_main};
use crate::facts;
use crate::jvmti::{self, Event, Jvm, Listener, Object};
use crate::os::OsThread;
use crate::own_work::unrecorded;
use crate::vm::NativeIds;
use crate::writer::{Ending, Record};

impl Session {
    /// Announces every thread to the sources: those that run now, and from here on each new one.
    pub(super) fn watch_threads(&'static self, jvm: Jvm<'_>) -> jvmti::Result<()> {
        // So the JVM's own record of a thread stays while we read it, and we do not miss its end.
        let _ends = jvmti::hold_thread_ends();
        jvm.jvmti.enable(Event::ThreadStart)?;
        jvm.local_frame(|jvm| {
            let older = if self.context.starts_late() {
                jvm.threads_with_frames()?
            } else {
                self.thread_started(jvm, jvm.current_thread()?);
                jvm.all_threads()?
            };
            for thread in older {
                if let Some(ids) = self.context.vm.native_ids(jvm, thread) {
                    jvm.local_frame(|jvm| self.add_thread(jvm, thread, ids))?;
                }
            }
            Ok(())
        })?
    }

    fn note(&self, fact: Fact, value: &'static str) {
        // A writer that is too far behind to take this loses more than a fact.
        let _ = self.pipeline.writer.send(vec![Record::Fact(fact, value)]);
    }

    fn add_thread(&'static self, jvm: Jvm<'_>, object: Object<'_>, ids: NativeIds) {
        let (Ok(info), Some(object)) = (jvm.thread_info(object), jvm.global(object)) else { return };
        let vm = &self.context.vm;
        if info.name.starts_with(OWN_THREAD_PREFIX)
            || vm.lists_internal_threads() && vm.internal_work(&info.name).is_some()
        {
            return;
        }
        if let Some(thread) = self.context.threads.add(ids, object, info) {
            self.pipeline.sources.each(|source| source.thread_started(&thread));
        }
    }
}

impl Listener for Session {
    fn vm_started(&'static self, jvm: Jvm<'_>) {
        jvm.jvmti.vm().move_to_original();
        if let Err(refusal) = self.start(jvm) {
            fail_before_main(&refusal, &self.on_failure, self.context.options.defaults);
        }
    }

    fn vm_dying(&'static self, jvm: Jvm<'_>) {
        unrecorded(|| self.context.vm.prepare_for_slow_exit());
        let name = jvm.current_thread().and_then(|thread| jvm.thread_name(thread));
        if let Some(signal) = name.ok().as_deref().and_then(facts::signal_handled_by) {
            self.note(Fact::Signal, signal);
        }
        unrecorded(|| self.end(jvm, Ending::Exit));
        // An attach may be starting that thread, in Java code that never returns.
        let thread =
            self.resolver_thread.try_lock_for(Duration::from_secs(1)).and_then(|mut thread| thread.take());
        if let Some(thread) = thread {
            thread.join(jvm, Duration::from_secs(1));
        }
    }

    fn thread_started(&'static self, jvm: Jvm<'_>, thread: Object<'_>) {
        // `main` is known since VMInit, when the compilers' threads did not exist yet. By its own event they do.
        if self.context.threads.is_java(OsThread::current()) {
            return unrecorded(|| self.context.vm.name_internal_threads(jvm));
        }
        self.add_thread(
            jvm,
            thread,
            NativeIds { os_thread: OsThread::current(), jni_env: jvm.env_address() },
        );
    }

    fn thread_ending(&self) {
        /// Each ended thread's object stays alive until the resolver has seen it.
        const MOST_ENDED: usize = 256;
        let threads = &self.context.threads;
        if let Some(thread) = threads.current().and_then(|index| threads.get(index)) {
            self.pipeline.sources.each(|source| source.thread_ending(&thread));
            if threads.end_current(thread) >= MOST_ENDED {
                self.context.pace.wake();
            }
        }
    }

    fn class_prepared(&self, jvm: Jvm<'_>, class: Object<'_>) {
        self.context.method_ids.class_prepared(jvm, class);
        self.pipeline.sources.each(|source| source.class_prepared(jvm, class));
        // A program that is loading classes may be unloading some too.
        self.context.pace.hurry_for(Duration::from_millis(500));
    }

    fn dump_requested(&'static self, jvm: Jvm<'_>) {
        unrecorded(|| self.dumps.dump_on_request(jvm));
    }

    fn out_of_memory(&'static self, jvm: Jvm<'_>, is_heap: bool, description: &CStr) {
        // An OutOfMemoryError of the dumper's is the agent's own.
        if self.dumps.dumper.is_current_thread() {
            return;
        }
        self.note(Fact::OutOfMemory, facts::lacking(is_heap, &description.to_string_lossy()));
        unrecorded(|| self.dumps.dump_at_first_oom(jvm));
    }

    fn gc_started(&self) {
        self.context.gc.begin();
        self.pipeline.sources.each(|source| source.gc_started());
        if let Some(mut rescue) = self.context.method_ids.rescuer() {
            self.pipeline.sources.each(|source| source.for_each_queued(&mut rescue));
        }
    }

    fn gc_finished(&self) {
        self.context.gc.end();
        if self.context.gc.should_announce() {
            // The heap is read before the program has filled it again.
            self.context.pace.wake();
        }
        self.pipeline.sources.each(|source| source.gc_finished());
    }

    fn object_sampled(&self, jvm: Jvm<'_>, object: Object<'_>, class: Object<'_>, bytes: u64) {
        self.pipeline.sources.each(|source| source.object_sampled(jvm, object, class, bytes));
    }
}
