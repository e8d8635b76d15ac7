//! A thin safe layer over JVMTI and JNI. No other module calls through their function tables.

/// Calls a function of the JVMTI table and gives a `Result`. The caller answers for the arguments.
///
/// `jvmti-sys` returns an enum that lacks some error codes, and receiving one of those would be undefined
/// behaviour. So the arguments are checked against its declaration, and the result is taken as an integer.
macro_rules! call {
    (@inferred $argument:expr) => { _ };
    ($jvmti:expr, $function:ident $(, $argument:expr)*) => {{
        let env: *mut jvmti_sys::jvmtiEnv = $jvmti.raw();
        match (**env).$function {
            Some(declared) if false => Ok(_ = declared(env $(, $argument)*)),
            Some(declared) => {
                #[allow(clippy::missing_transmute_annotations)]
                let function: unsafe extern "C" fn(*mut jvmti_sys::jvmtiEnv $(, call!(@inferred $argument))*) -> u32 =
                    std::mem::transmute(declared);
                $crate::jvmti::Error::check(stringify!($function), function(env $(, $argument)*))
            }
            None => Err($crate::jvmti::Error::not_available(stringify!($function))),
        }
    }};
}

/// Calls a function of the JNI table. The caller answers for the arguments.
macro_rules! jni {
    ($env:expr, $function:ident $(, $argument:expr)*) => {{
        let env: *mut jni::sys::JNIEnv = $env;
        ((**env).v1_2.$function)(env $(, $argument)*)
    }};
}

/// The same on a [`Jvm`]'s thread, for a function that may throw. It then clears the exception and gives `None`.
macro_rules! checked {
    ($jvm:expr, $function:ident $(, $argument:expr)*) => {{
        let result = jni!($jvm.raw_env(), $function $(, $argument)*);
        (!$jvm.take_exception()).then_some(result)
    }};
}

#[macro_use]
mod subscription;

mod carriers;
mod classes;
pub mod code;
mod containers;
mod environment;
mod events;
pub mod heap;
pub mod jar;
mod memory;
pub mod monitors;
mod mounts;
mod native_memory;
pub mod probes;
mod properties;
mod reachability;
mod references;
mod retransform;
pub mod rewriting;
mod runtime;
mod thread_states;
mod threads;

use std::fmt;

pub use carriers::Carriers;
pub use classes::{ClassSignature, Description, LiveMethod, MethodId, MethodInfo, line_at};
pub use containers::{Containers, ThreadSet};
pub use environment::{Capability, JavaVm, Jvmti};
pub use events::{Listener, SESSION_EVENTS};
pub use memory::decode;
pub use mounts::{MOUNT_EVENTS, MountListener};
pub use native_memory::DirectBuffers;
pub use references::{Global, Jvm, Object, Weak};
pub use runtime::Runtime;
pub use subscription::{Event, Subscription, contain_panic};
pub use thread_states::{ThreadState, Wait, hold_thread_ends};
pub use threads::{AgentThread, Frames, ThreadInfo};

/// The release from which virtual threads are no preview.
pub const FIRST_WITH_VIRTUAL_THREADS: u32 = 21;

pub type Result<T> = std::result::Result<T, Error>;

/// A call that the JVM refused.
#[derive(Clone, Copy, Debug)]
pub struct Error {
    function: &'static str,
    code: u32,
}

impl Error {
    const NOT_AVAILABLE: u32 = 98;
    const OUT_OF_MEMORY: u32 = 110;

    pub fn out_of_memory(function: &'static str) -> Self {
        Self { function, code: Self::OUT_OF_MEMORY }
    }

    pub fn is_out_of_memory(self) -> bool {
        self.code == Self::OUT_OF_MEMORY
    }

    fn check(function: &'static str, code: u32) -> Result<()> {
        if code == 0 { Ok(()) } else { Err(Self { function, code }) }
    }

    fn not_available(function: &'static str) -> Self {
        Self { function, code: Self::NOT_AVAILABLE }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.is_out_of_memory() {
            true => write!(f, "the JVM had no memory left for {}", self.function),
            false => write!(f, "the JVM refused {} with error {}", self.function, self.code),
        }
    }
}

impl From<Error> for String {
    fn from(error: Error) -> Self {
        error.to_string()
    }
}

impl From<jni::errors::Error> for Error {
    fn from(_: jni::errors::Error) -> Self {
        Self::not_available("a JNI call")
    }
}
