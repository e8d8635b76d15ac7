//! Walking the stack of the current thread, which a signal has interrupted or which is in a callback.

use crate::jvmti::{Jvm, Object};
use crate::os::Interrupted;
#[cfg(own_walker)]
use crate::os::{Registers, ThreadMemory};
use crate::stack_buffer::StackBuffer;

pub const NO_NATIVE_FRAMES: &str =
    "it needs HotSpot 8 to 25 on Linux for x86-64, or 8, 11, 17, 21 or 25 on Linux for aarch64";

pub enum Walk {
    /// The buffer holds the stack, or a marker that says why not.
    Done,
    /// The thread cannot be walked safely here, and the portable sampler should take it.
    Deferred,
}

pub trait SignalWalker: Send + Sync {
    /// Called before any walk, at VMInit or later.
    fn start(&self, _jvm: Jvm<'_>) -> Result<(), String> {
        Ok(())
    }

    /// After `start`: false if it has found that it cannot guard its walks in this JVM.
    fn knows_jvm(&self) -> bool {
        true
    }

    /// Has the JVM make the ids of the class's methods. Gives the most bytes that the JVM keeps for that, for good.
    fn prepare_class(&self, _jvm: Jvm<'_>, _class: Object<'_>) -> usize {
        0
    }

    /// Called several times a second on the resolver thread, for work that a handler may not do.
    fn maintain(&self, _jvm: Jvm<'_>) {}

    /// Whether it walks only compiled code, and needs an alternate signal stack.
    fn is_partial(&self) -> bool {
        false
    }

    /// Runs in the signal handler, so it must not allocate, lock, use thread-locals or panic.
    ///
    /// # Safety
    /// `jni_env` is the address of the interrupted thread's JNIEnv, and that thread has not ended.
    unsafe fn walk(&self, jni_env: usize, interrupted: &mut Interrupted<'_>, stack: &mut StackBuffer)
    -> Walk;

    /// The same for one of the JVM's own threads, whose native frames go inside those in the buffer.
    fn walk_vm_thread(&self, _interrupted: &mut Interrupted<'_>, _stack: &mut StackBuffer) {}

    /// Adds the Java frames of the current thread, which has called a C function, under the rules of [`Self::walk`].
    /// The registers are those at that function's first instruction. It needs a walker that has C frames.
    #[cfg(own_walker)]
    fn walk_callers(
        &self,
        _jni_env: usize,
        _at: &Registers,
        _memory: ThreadMemory<'_>,
        _stack: &mut StackBuffer,
    ) {
    }

    /// Whether the JVM has generated the code there.
    fn is_generated(&self, _pc: usize) -> bool {
        false
    }

    /// Frees what only this session needed.
    fn release(&self) {}
}

/// For a thread that is in a callback or a native method of the agent's.
pub trait CallbackWalker: Send + Sync {
    /// Fills the buffer with the frames that JVMTI would give, with lines for their positions. `None` if it cannot be sure of all.
    fn walk(&self, jvm: Jvm<'_>, stack: &mut StackBuffer) -> Option<()>;

    /// Called several times a second.
    fn maintain(&self);

    /// Frees what only this session needed.
    fn release(&self);
}
