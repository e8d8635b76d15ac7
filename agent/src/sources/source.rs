//! All that a session knows of a source of events.

use std::sync::Arc;

use crate::frame::RawFrame;
use crate::jvmti::{Jvm, Object};
use crate::resolver::Resolver;
use crate::threads::JavaThread;

pub trait Source: Sync {
    /// With `delay=`, as that begins.
    fn await_start(&self, _jvm: Jvm<'_>) {}

    /// At VMInit, or later with `delay=` or an attach, and before any thread is announced.
    fn start(&'static self, jvm: Jvm<'_>) -> Result<(), String>;

    /// On the thread itself, unless it was running before `start`.
    fn thread_started(&'static self, _thread: &Arc<JavaThread>) {}

    /// On the thread itself.
    fn thread_ending(&self, _thread: &JavaThread) {}

    fn class_prepared(&self, _jvm: Jvm<'_>, _class: Object<'_>) {}

    /// On the allocating thread.
    fn object_sampled(&self, _jvm: Jvm<'_>, _object: Object<'_>, _class: Object<'_>, _bytes: u64) {}

    /// Visits frames that wait for the resolver, perhaps among other words. The JVM is stopped, and may not be called.
    fn for_each_queued(&self, _visit: &mut dyn FnMut(RawFrame)) {}

    /// The JVM is stopped, and may not be called.
    fn gc_finished(&self) {}

    /// The JVM is stopped, and may not be called.
    fn gc_started(&self) {}

    /// Hands all that is queued to the resolver. With `is_final`, nothing may be held back for a later round.
    fn collect(&self, _jvm: Jvm<'_>, _resolver: &mut Resolver, _is_final: bool) {}

    /// Adds what only a dump shows. It follows a final round, and at the end also `stop`.
    fn before_dump(&self, _jvm: Jvm<'_>, _resolver: &mut Resolver) {}

    /// Follows `before_dump` once the profile is safe, for work that takes long, such as a collection.
    fn refine(&self, _jvm: Jvm<'_>, _resolver: &mut Resolver, _is_out_of_memory: bool) {}

    /// Visits each object that it watches, with the number of its site. `visit` must not run Java code.
    fn for_each_sampled(&self, _jvm: Jvm<'_>, _visit: &mut dyn FnMut(Object<'_>, u32)) {}

    /// A dump has been written, and recording goes on.
    fn after_dump(&self) {}

    /// Follows a final round, with `rotate=`: tells the writer which sites the next file needs too.
    fn end_file(&self, _resolver: &mut Resolver) {}

    /// Follows `end_file`. The numbers that the resolver gave are void, and totals restart.
    fn begin_file(&self, _jvm: Jvm<'_>) {}

    /// Takes no more events, for good. What is queued can still be collected. It may come without `start`.
    fn stop(&self, jvm: Jvm<'_>);

    /// The last call, in a JVM that goes on without us: frees tables and references, and leaves no event enabled.
    /// If the session was refused it is the only call, and may come before VMInit.
    fn release(&self) {}
}
