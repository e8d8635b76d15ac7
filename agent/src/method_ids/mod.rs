//! Takes stacks and names their methods, safely also after a class has been unloaded.
//!
//! A JVM may free a method's id with its class, give the same id to another method, and crash if it is asked about
//! one that is gone. So it never is. Where we can read the JVM's memory, as in HotSpot 8 to 25, ids are never reused
//! and we read the names ourselves. Elsewhere a [`Registry`] knows the class of each id, and stacks get
//! lasting ids, which no other method will ever have, in place of the JVM's.

mod own_stacks;
mod registry;
mod rescue;
mod table;

use std::sync::OnceLock;

use crate::frame::{FrameKind, RawFrame};
use crate::jvmti::monitors::MethodCode;
use crate::jvmti::{self, Description, Frames, Jvm, LiveMethod, MethodId, Object, ThreadState};
use crate::vm::Vm;
pub use own_stacks::FrameRange;
use own_stacks::OwnStacks;
use registry::Registry;
use rescue::Rescue;

pub struct MethodIds {
    vm: &'static dyn Vm,
    registry: OnceLock<Registry>,
    own_stacks: OnceLock<Option<OwnStacks>>,
    rescue: Rescue,
}

impl MethodIds {
    pub fn new(vm: &'static dyn Vm) -> Self {
        Self { vm, registry: OnceLock::new(), own_stacks: OnceLock::new(), rescue: Rescue::new() }
    }

    /// Before the first stack is taken, and after [`Self::class_prepared`] has begun to be called.
    pub fn start(&self, jvm: Jvm<'_>) -> jvmti::Result<()> {
        if self.vm.can_read_methods(jvm) {
            return Ok(());
        }
        let registry = self.registry.get_or_init(Registry::new);
        jvm.local_frame(|jvm| {
            jvm.loaded_classes().map(|all| all.into_iter().for_each(|class| registry.watch(jvm, class)))
        })?
    }

    pub fn class_prepared(&self, jvm: Jvm<'_>, class: Object<'_>) {
        self.registry.get().into_iter().for_each(|registry| registry.watch(jvm, class));
    }

    /// From now on [`Self::own_stack`] uses our own walker, where there is one. It comes after [`Self::start`].
    pub fn walk_own_stacks(&self, jvm: Jvm<'_>) {
        let walker = || self.registry.get().is_none().then(|| self.vm.callback_walker(jvm)).flatten();
        self.own_stacks.get_or_init(|| walker().map(OwnStacks::new));
    }

    fn own_stacks(&self) -> Option<&OwnStacks> {
        self.own_stacks.get()?.as_ref()
    }

    /// Frames of the current thread. There are none if the JVM gives none.
    pub fn own_stack(&self, jvm: Jvm<'_>, range: FrameRange) -> Frames<RawFrame> {
        self.own_stacks().and_then(|stacks| stacks.take(jvm, range)).unwrap_or_else(|| {
            let frames =
                jvm.stack_trace_from(range.skipped, range.most, RawFrame::at_location).unwrap_or_default();
            match self.registry.get() {
                None => frames,
                // SAFETY: they are the current thread's.
                Some(registry) => unsafe { registry.own_frames(jvm, frames) },
            }
        })
    }

    /// The innermost frames of a thread.
    pub fn stack_trace(
        &self,
        jvm: Jvm<'_>,
        thread: Object<'_>,
        most_frames: usize,
    ) -> jvmti::Result<Frames<RawFrame>> {
        let take = |jvm: Jvm<'_>| jvm.stack_trace(Some(thread), most_frames, RawFrame::at_location);
        match self.registry.get() {
            None => take(jvm),
            Some(registry) => registry.take_stacks(jvm, take, |frames, visit| visit(frames)),
        }
    }

    /// The state and the innermost frames of each thread. It stops the world.
    pub fn stack_traces(
        &self,
        jvm: Jvm<'_>,
        threads: &[Object<'_>],
        most_frames: usize,
    ) -> jvmti::Result<Vec<(ThreadState, Frames<RawFrame>)>> {
        let take = |jvm: Jvm<'_>| jvm.stack_traces(threads, most_frames, RawFrame::at_location);
        match self.registry.get() {
            None => take(jvm),
            Some(registry) => registry.take_stacks(jvm, take, |stacks, visit| {
                stacks.iter_mut().for_each(|(_, frames)| visit(frames))
            }),
        }
    }

    /// For the stack that a signal handler has walked. False if that cannot be done now, or a method is unknown.
    pub fn try_translate(&self, frames: &mut [RawFrame]) -> bool {
        self.registry.get().is_none_or(|registry| registry.try_translate(frames))
    }

    /// `None` once its class has been unloaded. The id is a lasting one, or one that the JVM has just given.
    pub fn describe(&self, jvm: Jvm<'_>, method: MethodId) -> Option<Description> {
        match self.registry.get() {
            None => self.vm.read_method(method).or_else(|| self.rescue.kept(method)),
            Some(registry) => registry.with_live(jvm, method, |method| jvm.describe_method(method).ok())?,
        }
    }

    /// For the start of a collection, where we read names ourselves. What it gives takes queued frames, or any
    /// other words, and sees to it that [`Self::describe`] knows their methods afterwards too.
    pub fn rescuer(&self) -> Option<impl FnMut(RawFrame)> {
        let mut keep = self.rescue.keeper(|method| self.vm.read_method(method))?;
        self.registry.get().is_none().then_some(move |frame: RawFrame| {
            if let FrameKind::Java(method, _) = frame.kind() {
                keep(method);
            }
        })
    }

    /// The resolver has the method's name, so it needs no rescue.
    pub fn note_named(&self, method: MethodId) {
        if self.registry.get().is_none() {
            self.rescue.note_named(method);
        }
    }

    /// The resolver has forgotten all names.
    pub fn forget_named(&self) {
        self.rescue.forget_named();
    }

    /// As [`Self::describe`].
    pub fn code(&self, jvm: Jvm<'_>, method: MethodId) -> Option<MethodCode> {
        match self.registry.get() {
            None => self.vm.read_code(method),
            Some(registry) => registry.with_live(jvm, method, |method| jvm.method_code(method))?,
        }
    }

    /// # Safety
    /// The method is on the current thread's stack, and stays there for `'a`.
    pub unsafe fn on_own_stack<'a>(&self, method: MethodId) -> Option<LiveMethod<'a>> {
        let id = self.registry.get().map_or(Some(method), |registry| registry.jvm_id(method))?;
        // SAFETY: a frame keeps its class loaded.
        Some(unsafe { LiveMethod::assume(id) })
    }

    /// Changes when the method's class is redefined, where the JVM shows that. It is 0 once that is unloaded.
    pub fn version(&self, method: MethodId) -> usize {
        if self.registry.get().is_none() { self.vm.method_version(method) } else { 0 }
    }

    /// False once the method is known to be unloaded, or to have left this [version](Self::version).
    pub fn is_current(&self, method: MethodId, version: usize) -> bool {
        self.registry.get().map_or_else(
            || version != 0 && self.version(method) == version,
            |known| known.jvm_id(method).is_some(),
        )
    }

    /// Visits the class of each weak reference that this holds.
    pub fn for_each_watched(&self, jvm: Jvm<'_>, visit: impl FnMut(Object<'_>)) {
        if let Some(registry) = self.registry.get() {
            registry.for_each_class(jvm, visit);
        }
    }

    /// How many classes with methods are loaded, where the registry watches them.
    pub fn watched_classes(&self) -> Option<u32> {
        self.registry.get().map(|_| registry::CLASSES.load(std::sync::atomic::Ordering::Relaxed) as u32)
    }

    /// Called in each round. Forgets the classes that have been unloaded. `collections` is how many there have been.
    pub fn maintain(&self, jvm: Jvm<'_>, collections: u32) {
        self.own_stacks().into_iter().for_each(|stacks| stacks.walker.maintain());
        self.registry.get().into_iter().for_each(|registry| registry.sweep(jvm, collections));
    }

    pub fn release(&self) {
        self.rescue.release();
        self.own_stacks().into_iter().for_each(OwnStacks::release);
        self.registry.get().into_iter().for_each(Registry::release);
    }
}
