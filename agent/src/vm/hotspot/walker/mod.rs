//! Our own walker of HotSpot's stacks. `docs/stack-walking.md` explains it.
//!
//! Any pointer that it follows may be garbage, so all but this file read memory through [`Memory`] alone.

mod caches;
mod callbacks;
mod code;
mod code_cache;
mod continuations;
#[cfg_attr(target_arch = "aarch64", path = "aarch64/mod.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64/mod.rs")]
mod cpu;
mod frozen;
mod guess;
#[cfg_attr(target_arch = "aarch64", path = "innermost_aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "innermost_x86_64.rs")]
mod innermost;
mod layout;
mod memo;
mod methods;
mod search;
#[cfg(test)]
mod tests;
mod unwind;

use parking_lot::Mutex;

use super::plain::PlainWalker;
use super::reader::{Address, Reader};
use crate::budget::Budget;
use crate::frame::Marker;
use crate::jvmti::{Jvm, Object};
use crate::native::{self, LIBRARIES, Tables};
use crate::os::{self, CopiedMemory, GuardedMemory, Interrupted, Memory, Registers, ThreadMemory};
use crate::stack_buffer::StackBuffer;
use crate::vm::walker::{NO_NATIVE_FRAMES, SignalWalker, Walk};
use caches::{CACHES, Caches};
pub use callbacks::new as for_callbacks;
use code::VmView;
pub use code_cache::new as code_cache;
use layout::Layout;
use memo::Memo;
use search::Outcome;

/// The system calls of one walk that cannot load directly. They must take less than a tick of the CPU timer,
/// or the thread would do nothing else.
const MOST_COPIES: u32 = 1000;

pub fn new(fallback: PlainWalker, native: Option<&'static Budget>) -> Result<Box<dyn SignalWalker>, String> {
    if !cpu::is_tried_on(fallback.internals.release) {
        return native.map_or(Ok(Box::new(fallback)), |_| Err(NO_NATIVE_FRAMES.into()));
    }
    if native.is_some() && !fallback.internals.is_known_release() {
        return Err(NO_NATIVE_FRAMES.into());
    }
    Ok(Box::new(Walker { caches: &CACHES, fallback, native }))
}

struct Walker {
    caches: &'static Caches,
    fallback: PlainWalker,
    /// With `native=y`, and for `heap=native`.
    native: Option<&'static Budget>,
}

impl Walker {
    fn refresh_libraries(&self) {
        if let Some(budget) = self.native {
            LIBRARIES.refresh_within(budget);
        }
    }

    fn search<M: Memory>(
        &self,
        vm: &VmView<'_, M>,
        jni_env: usize,
        registers: &Registers,
        stack: &mut StackBuffer,
    ) -> Outcome {
        let thread = Address(jni_env.wrapping_sub(vm.layout.thread.jni_env));
        match self.caches.memos.iter().find_map(Mutex::try_lock) {
            Some(mut memo) => search::walk(vm, thread, registers, &mut memo, stack),
            None => search::walk(vm, thread, registers, &mut Memo::default(), stack),
        }
    }

    /// Has a walk read the JVM in the fastest way that is safe on the interrupted thread.
    fn visit(
        &self,
        layout: &Layout,
        visitor: impl Visitor,
        interrupted: &mut Interrupted<'_>,
        stack: &mut StackBuffer,
    ) {
        let tables = self.native.and_then(|_| LIBRARIES.tables());
        let (native, fuel) = (tables.as_deref(), search::fuel_for(stack.limit()));
        match GuardedMemory::in_handler(interrupted) {
            Some(memory) => {
                let vm = VmView { read: Reader::new(memory, fuel), layout, native };
                visitor.visit(&vm, Some(vm.read.memory()), interrupted, stack);
            }
            None => visit_copying(layout, native, visitor, interrupted, stack),
        }
    }
}

/// Out of line, because the copied lines take stack that a plain walk should not need.
#[inline(never)]
fn visit_copying(
    layout: &Layout,
    native: Option<&Tables>,
    visitor: impl Visitor,
    interrupted: &mut Interrupted<'_>,
    stack: &mut StackBuffer,
) {
    let read = Reader::new(CopiedMemory::in_handler(MOST_COPIES), search::fuel_for(stack.limit()));
    visitor.visit(&VmView { read, layout, native }, None, interrupted, stack);
}

/// A walk of one kind of thread, in either kind of memory.
trait Visitor {
    fn visit<M: Memory>(
        self,
        vm: &VmView<'_, M>,
        guard: Option<&GuardedMemory>,
        interrupted: &mut Interrupted<'_>,
        stack: &mut StackBuffer,
    );
}

/// The C functions that the thread is in. They go inside the frames that the buffer has.
struct NativeFrames;

impl Visitor for NativeFrames {
    fn visit<M: Memory>(
        self,
        vm: &VmView<'_, M>,
        _: Option<&GuardedMemory>,
        interrupted: &mut Interrupted<'_>,
        stack: &mut StackBuffer,
    ) {
        let frame = native::Frame::at(&interrupted.registers());
        stack.prepend(|stack| vm.add_native(frame, stack));
    }
}

/// Only [`SignalWalker::walk`] makes one, so that its caller's promise holds for `jni_env`.
struct JavaThread<'a> {
    walker: &'a Walker,
    jni_env: usize,
}

impl Visitor for JavaThread<'_> {
    fn visit<M: Memory>(
        self,
        vm: &VmView<'_, M>,
        guard: Option<&GuardedMemory>,
        interrupted: &mut Interrupted<'_>,
        stack: &mut StackBuffer,
    ) {
        let Self { walker, jni_env } = self;
        let outcome = walker.search(vm, jni_env, &interrupted.registers(), stack);
        let walked = match (outcome, guard) {
            (Outcome::Whole, _) => Ok(()),
            (Outcome::Empty, _) => Err(Marker::Vm),
            // Unguarded, the JVM's walker is not safe on a stack that ours has refused.
            (Outcome::Broken, Some(guard)) => {
                vm.read.refuel(search::fuel_for(stack.limit()));
                let is_id = |id| vm.is_method_id(Address(id));
                // SAFETY: the promise made for `jni_env` is the one that it needs.
                unsafe { walker.fallback.asgct.walk_guarded(guard, jni_env, interrupted, stack, is_id) }
            }
            (Outcome::Broken | Outcome::OnlyThawed, _) => Err(Marker::InJava),
        };
        if let Err(reason) = walked {
            stack.push(if stack.frames().is_empty() { reason } else { Marker::Callers }.into());
        }
        if vm.native.is_some() {
            NativeFrames.visit(vm, guard, interrupted, stack);
        }
    }
}

impl SignalWalker for Walker {
    fn start(&self, jvm: Jvm<'_>) -> Result<(), String> {
        let layout = self.caches.start(self.fallback.internals, jvm);
        if layout.is_none() && self.native.is_some() {
            return Err("C frames cannot be had here, because the agent cannot read this JVM's tables".into());
        }
        self.refresh_libraries();
        self.fallback.start(jvm)
    }

    fn knows_jvm(&self) -> bool {
        self.caches.layout().is_some()
    }

    fn prepare_class(&self, jvm: Jvm<'_>, class: Object<'_>) -> usize {
        self.fallback.prepare_class(jvm, class)
    }

    fn maintain(&self, _jvm: Jvm<'_>) {
        os::check_fault_handler();
        self.refresh_libraries();
    }

    unsafe fn walk(
        &self,
        jni_env: usize,
        interrupted: &mut Interrupted<'_>,
        stack: &mut StackBuffer,
    ) -> Walk {
        let Some(layout) = self.caches.layout() else {
            // SAFETY: our caller's promise is the one that it needs.
            return unsafe { self.fallback.walk(jni_env, interrupted, stack) };
        };
        self.visit(layout, JavaThread { walker: self, jni_env }, interrupted, stack);
        Walk::Done
    }

    fn walk_vm_thread(&self, interrupted: &mut Interrupted<'_>, stack: &mut StackBuffer) {
        if let Some(layout) = self.caches.layout() {
            self.visit(layout, NativeFrames, interrupted, stack);
        }
    }

    fn walk_callers(
        &self,
        jni_env: usize,
        at: &Registers,
        memory: ThreadMemory<'_>,
        stack: &mut StackBuffer,
    ) {
        let Some(layout) = self.caches.layout() else { return };
        let tables = LIBRARIES.tables();
        let read = Reader::new(memory, search::fuel_for(stack.limit()));
        match self.search(&VmView { read, layout, native: tables.as_deref() }, jni_env, at, stack) {
            Outcome::Whole => {}
            Outcome::Empty => _ = stack.push(Marker::Vm.into()),
            Outcome::Broken | Outcome::OnlyThawed => _ = stack.push(Marker::Callers.into()),
        }
    }

    fn is_generated(&self, pc: usize) -> bool {
        let heaps = self.caches.layout().map_or(&[][..], |layout| &layout.code.heaps);
        heaps.iter().any(|heap| heap.reserved.contains(&Address(pc)))
    }

    fn release(&self) {
        self.caches.release();
        LIBRARIES.release();
    }
}
