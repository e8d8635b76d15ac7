//! The events that a session itself listens to.

use std::ffi::{CStr, c_char, c_void};

use jvmti_sys::{JVMTI_RESOURCE_EXHAUSTED_JAVA_HEAP, JVMTI_RESOURCE_EXHAUSTED_OOM_ERROR, jvmtiEnv};

use super::thread_states::await_leave_to_end;
use super::{Event, JavaVm, Jvm, Object, Result, Subscription};

pub trait Listener: Sync {
    fn vm_started(&'static self, jvm: Jvm<'_>);
    fn vm_dying(&'static self, jvm: Jvm<'_>);
    fn thread_started(&'static self, jvm: Jvm<'_>, thread: Object<'_>);
    fn thread_ending(&self);
    fn class_prepared(&self, jvm: Jvm<'_>, class: Object<'_>);
    fn dump_requested(&'static self, jvm: Jvm<'_>);
    /// `description` is the error's message.
    fn out_of_memory(&'static self, jvm: Jvm<'_>, is_heap: bool, description: &CStr);
    /// The JVM is stopped during these two, and may not be called.
    fn gc_started(&self);
    fn gc_finished(&self);
    fn object_sampled(&self, jvm: Jvm<'_>, object: Object<'_>, class: Object<'_>, bytes: u64);
}

pub static SESSION_EVENTS: Subscription<dyn Listener> = Subscription::new();

thread_callbacks! { SESSION_EVENTS:
    vm_init(_thread;) |listener, jvm| listener.vm_started(jvm);
    vm_death(;) |listener, jvm| listener.vm_dying(jvm);
    thread_start(thread;) |listener, jvm| listener.thread_started(jvm, thread);
    thread_end(_thread;) |listener, _| {
        await_leave_to_end();
        listener.thread_ending()
    };
    class_prepare(_thread, class;) |listener, jvm| listener.class_prepared(jvm, class);
    object_alloc(_thread, object, class; bytes: i64) |listener, jvm| {
        listener.object_sampled(jvm, object, class, bytes as u64)
    };
    resource_exhausted(; flags: u32, _reserved: *const c_void, description: *const c_char) |listener, jvm| {
        if flags & JVMTI_RESOURCE_EXHAUSTED_OOM_ERROR != 0 {
            // SAFETY: the JVM's string lasts as long as the callback.
            let description = if description.is_null() { c"" } else { unsafe { CStr::from_ptr(description) } };
            let is_heap = flags & JVMTI_RESOURCE_EXHAUSTED_JAVA_HEAP != 0;
            listener.out_of_memory(jvm, is_heap, description);
        }
    };
}

extern "C" fn data_dump_request(_: *mut jvmtiEnv) {
    SESSION_EVENTS.deliver(|jvmti, listener| _ = jvmti.on_current_thread(|jvm| listener.dump_requested(jvm)));
}

extern "C" fn gc_start(_: *mut jvmtiEnv) {
    SESSION_EVENTS.deliver(|_, listener| listener.gc_started());
}

extern "C" fn gc_finish(_: *mut jvmtiEnv) {
    SESSION_EVENTS.deliver(|_, listener| listener.gc_finished());
}

extern "C" fn ignore() {}

impl Subscription<dyn Listener> {
    pub fn listen(&self, vm: JavaVm, listener: &'static dyn Listener) -> Result<()> {
        let callbacks = [
            (Event::VmInit, vm_init as *const ()),
            (Event::VmDeath, vm_death as _),
            (Event::ThreadStart, thread_start as _),
            (Event::ThreadEnd, thread_end as _),
            // `AsyncGetCallTrace` merely wants it enabled.
            (Event::ClassLoad, ignore as _),
            (Event::ClassPrepare, class_prepare as _),
            // Enabling it makes HotSpot keep precise debug information.
            (Event::CompiledMethodLoad, ignore as _),
            (Event::DataDumpRequest, data_dump_request as _),
            (Event::ResourceExhausted, resource_exhausted as _),
            (Event::GarbageCollectionStart, gc_start as _),
            (Event::GarbageCollectionFinish, gc_finish as _),
            (Event::SampledObjectAlloc, object_alloc as _),
        ];
        // SAFETY: each callback has its event's signature, or takes no arguments.
        unsafe { self.connect(vm, listener, &callbacks) }
    }
}
