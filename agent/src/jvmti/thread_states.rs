//! What a Java thread is doing, asked so that it may end meanwhile.
//!
//! Before release 10, HotSpot frees its record of an ending thread while a JVMTI call is using it, and then crashes
//! or hangs (JDK-8167108). Of the calls that the agent makes, `GetThreadState` and `GetObjectMonitorUsage` do that,
//! and in early updates of 8 also those for one thread's stack or monitors.

use std::sync::OnceLock;
use std::time::Duration;

use jni::sys::jfieldID;
use jvmti_sys::{
    JVMTI_THREAD_STATE_ALIVE, JVMTI_THREAD_STATE_BLOCKED_ON_MONITOR_ENTER, JVMTI_THREAD_STATE_IN_NATIVE,
    JVMTI_THREAD_STATE_INTERRUPTED, JVMTI_THREAD_STATE_PARKED, JVMTI_THREAD_STATE_RUNNABLE,
    JVMTI_THREAD_STATE_SLEEPING, JVMTI_THREAD_STATE_SUSPENDED, JVMTI_THREAD_STATE_WAITING,
    JVMTI_THREAD_STATE_WAITING_INDEFINITELY,
};
use parking_lot::{RwLock, RwLockWriteGuard};

use super::{Jvm, Object};

/// The first release of HotSpot that keeps a thread's record for as long as a call uses it.
const FIRST_TO_GUARD_THREADS: u32 = 10;
/// The longest that an ending thread waits for [`hold_thread_ends`].
const END_PATIENCE: Duration = Duration::from_secs(10);

static ENDS: RwLock<()> = RwLock::new(());

/// Until this is dropped, no thread gets past its end event, where that is enabled. So the JVM keeps its record of
/// each that has a frame.
pub fn hold_thread_ends() -> RwLockWriteGuard<'static, ()> {
    ENDS.write()
}

pub(super) fn await_leave_to_end() {
    drop(ENDS.try_read_for(END_PATIENCE));
}

#[derive(Clone, Copy, Debug)]
pub struct ThreadState(pub(super) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    Monitor,
    Sleep,
    Park,
    Notification,
}

impl ThreadState {
    /// `None` also for a thread that is blocked inside native code.
    pub fn wait(self) -> Option<Wait> {
        let waits = [
            (JVMTI_THREAD_STATE_BLOCKED_ON_MONITOR_ENTER, Wait::Monitor),
            (JVMTI_THREAD_STATE_SLEEPING, Wait::Sleep),
            (JVMTI_THREAD_STATE_PARKED, Wait::Park),
            (JVMTI_THREAD_STATE_WAITING, Wait::Notification),
        ];
        waits.into_iter().find(|(bit, _)| self.0 & bit != 0).map(|(_, wait)| wait)
    }

    pub fn is_alive(self) -> bool {
        self.0 & JVMTI_THREAD_STATE_ALIVE != 0
    }

    /// Also true of a thread that is blocked inside native code.
    pub fn is_runnable(self) -> bool {
        self.0 & JVMTI_THREAD_STATE_RUNNABLE != 0
    }

    pub fn has_no_timeout(self) -> bool {
        self.0 & JVMTI_THREAD_STATE_WAITING_INDEFINITELY != 0
    }

    pub fn is_in_native(self) -> bool {
        self.0 & JVMTI_THREAD_STATE_IN_NATIVE != 0
    }

    pub fn is_suspended(self) -> bool {
        self.0 & JVMTI_THREAD_STATE_SUSPENDED != 0
    }

    pub fn is_interrupted(self) -> bool {
        self.0 & JVMTI_THREAD_STATE_INTERRUPTED != 0
    }

    /// With what [`Jvm::thread_state`] may leave out.
    pub fn with(self, is_in_native: bool, is_suspended: bool, is_interrupted: bool) -> Self {
        let bit = |is_set: bool, bit: u32| if is_set { bit } else { 0 };
        Self(
            self.0
                | bit(is_in_native, JVMTI_THREAD_STATE_IN_NATIVE)
                | bit(is_suspended, JVMTI_THREAD_STATE_SUSPENDED)
                | bit(is_interrupted, JVMTI_THREAD_STATE_INTERRUPTED),
        )
    }
}

impl Jvm<'_> {
    /// Whether a call may use the record of a thread after the JVM has freed it.
    pub fn frees_threads_in_use(self) -> bool {
        self.status_field().is_some()
    }

    /// Makes a call that uses the thread's record. `None` if the thread may have begun to end.
    pub(super) fn before_end<T>(self, thread: Object<'_>, call: impl FnOnce() -> Option<T>) -> Option<T> {
        if !self.frees_threads_in_use() {
            return call();
        }
        let _ends = hold_thread_ends();
        self.stack_trace(Some(thread), 1, |_, _| ()).ok().filter(|frames| !frames.is_empty())?;
        call()
    }

    /// Where the JVM [frees threads in use](Self::frees_threads_in_use), it says only whether the thread is alive
    /// and how it waits. `Vm::thread_state` has the rest.
    pub fn thread_state(self, thread: Object<'_>) -> ThreadState {
        let mut state = 0;
        match self.status_field() {
            // SAFETY: it is a field of every thread.
            Some(field) => state = unsafe { jni!(self.raw_env(), GetIntField, thread.raw(), field) },
            // SAFETY: the reference is valid.
            None => _ = unsafe { call!(self.jvmti, GetThreadState, thread.raw(), &raw mut state) },
        }
        ThreadState(state as u32)
    }

    /// Where such a HotSpot keeps a thread's state, in JVMTI's bits. `None` for every other JVM.
    fn status_field(self) -> Option<jfieldID> {
        static FIELD: OnceLock<Option<usize>> = OnceLock::new();
        let find = |jvm: Jvm<'_>| {
            let class = jvm.boot_class(c"java/lang/Thread").ok()?;
            // Only HotSpot's threads have this one.
            jvm.field_id(class, c"eetop", c"J").ok()?;
            Some(jvm.field_id(class, c"threadStatus", c"I").ok()? as usize)
        };
        let is_old = || self.jvmti.major_version() < FIRST_TO_GUARD_THREADS;
        FIELD.get_or_init(|| is_old().then(|| self.local_frame(find).ok()?)?).map(|id| id as jfieldID)
    }
}
