//! The walk of a thread that is in one of the agent's callbacks. The JVM has recorded its last Java frame, so there is
//! nothing to guess.

use parking_lot::Mutex;

use super::caches::CACHES;
use super::code::VmView;
use super::layout::Layout;
use super::methods::has_id;
use super::search::fuel_for;
use super::unwind::Unwinder;
use crate::jvmti::Jvm;
use crate::os::{self, GuardedMemory};
use crate::stack_buffer::StackBuffer;
use crate::vm::hotspot::internals::Internals;
use crate::vm::hotspot::reader::{Address, Reader};
use crate::vm::walker::CallbackWalker;

pub fn new(internals: &Internals, jvm: Jvm<'_>) -> Option<Box<dyn CallbackWalker>> {
    Some(Box::new(Walker { layout: CACHES.start(internals, jvm)? }))
}

struct Walker {
    layout: &'static Layout,
}

impl Walker {
    /// Gives whether each method has an id.
    fn walk_once(&self, jvm: Jvm<'_>, stack: &mut StackBuffer) -> Option<bool> {
        stack.clear();
        let (layout, memory) = (self.layout, GuardedMemory::on_current_thread()?);
        let vm = VmView { read: Reader::new(memory, fuel_for(stack.limit())), layout, native: None };
        let thread = Address(jvm.env_address().wrapping_sub(layout.thread.jni_env));
        let mut memo = CACHES.memos.iter().find_map(Mutex::try_lock)?;
        // A collection may run meanwhile, and move the frames that a virtual thread has in the heap.
        let mut unwinder =
            Unwinder::new(&vm, thread, &mut memo, stack).filter(|it| it.continuation.is_none())?;
        if let Some(last) = unwinder.anchored(thread + layout.thread.anchor)? {
            unwinder.unwind(last)?;
        }
        Some(stack.frames().iter().all(has_id))
    }
}

impl CallbackWalker for Walker {
    fn walk(&self, jvm: Jvm<'_>, stack: &mut StackBuffer) -> Option<()> {
        if !self.walk_once(jvm, stack)? {
            // JVMTI makes the missing ids. Its own frames have no lines, and would count as another site.
            jvm.stack_trace(None, stack.limit(), |_, _| ()).ok()?;
            self.walk_once(jvm, stack)?.then_some(())?;
        }
        Some(())
    }

    fn maintain(&self) {
        os::check_fault_handler();
    }

    fn release(&self) {
        CACHES.release();
    }
}
