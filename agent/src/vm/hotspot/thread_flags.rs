//! Reads the parts of a thread's state for which releases 8 and 9 cannot safely be asked.

use super::internals::{Internals, jni_env_offset};
use crate::jvmti::{Jvm, ThreadState};
use crate::os::{read_memory, read_word};
use crate::vm::interface::NativeIds;

/// `_external_suspend` and `_ext_suspended`, which the tables leave out.
const SUSPENDED: u32 = 0x6000_0000;

/// Each `usize` is the offset of a field, in a thread unless it says otherwise.
pub struct ThreadFlags {
    jni_env: usize,
    state: usize,
    in_native: u32,
    suspend_flags: usize,
    os_thread: usize,
    /// In the object that `os_thread` points to.
    interrupted: usize,
}

impl ThreadFlags {
    pub fn new(jvm: Jvm<'_>, internals: &Internals) -> Option<Self> {
        let tables = internals.structs.as_ref()?;
        let of_thread = |name| tables.field(&["JavaThread", "Thread"], name);
        Some(Self {
            jni_env: jni_env_offset(jvm)?,
            state: of_thread("_thread_state")?,
            in_native: tables.constant("_thread_in_native")? as u32,
            suspend_flags: of_thread("_suspend_flags")?,
            os_thread: of_thread("_osthread")?,
            interrupted: tables.field(&["OSThread"], "_interrupted")?,
        })
    }

    /// The thread may end meanwhile, and then the flags mean nothing.
    pub fn add_to(&self, state: ThreadState, ids: NativeIds) -> Option<ThreadState> {
        let thread = ids.jni_env.checked_sub(self.jni_env)?;
        Some(state.with(
            read_int(thread + self.state)? == self.in_native,
            read_int(thread + self.suspend_flags)? & SUSPENDED != 0,
            read_int(read_word(thread + self.os_thread)?.checked_add(self.interrupted)?)? != 0,
        ))
    }
}

fn read_int(address: usize) -> Option<u32> {
    let mut bytes = [0; _];
    read_memory(address, &mut bytes).then(|| u32::from_ne_bytes(bytes))
}
