//! Sends a group of the JVM's events to a listener. No panic crosses back into the JVM.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use jni::sys::jobject;
use jvmti_sys::{jvmtiEnv, jvmtiEventCallbacks};

use super::{Error, JavaVm, Jvmti, Result};

/// An event's number, which is also its place in the table of callbacks.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    VmInit = 50,
    VmDeath = 51,
    ThreadStart = 52,
    ThreadEnd = 53,
    ClassFileLoadHook = 54,
    ClassLoad = 55,
    ClassPrepare = 56,
    CompiledMethodLoad = 68,
    CompiledMethodUnload = 69,
    DynamicCodeGenerated = 70,
    DataDumpRequest = 71,
    MonitorWait = 73,
    MonitorWaited = 74,
    MonitorContendedEnter = 75,
    MonitorContendedEntered = 76,
    ResourceExhausted = 80,
    GarbageCollectionStart = 81,
    GarbageCollectionFinish = 82,
    SampledObjectAlloc = 86,
    VirtualThreadEnd = 88,
}

/// `jvmti-sys` ends its struct before the newer events. A JVM ignores the slots that it does not know.
const EVENT_NUMBERS: std::ops::Range<u32> = 50..89;

/// Runs `work`. The panic hook has already told the user if it gives `None`.
pub fn contain_panic<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

/// A JVMTI environment, and the listener that its callbacks reach. Each group of callbacks has one, in a static.
///
/// Callbacks may still be under way when a session ends, so neither the environment nor a listener is ever
/// freed. The next session uses the same environment.
pub struct Subscription<L: ?Sized + Sync + 'static> {
    environment: OnceLock<Jvmti>,
    listener: AtomicPtr<&'static L>,
}

impl<L: ?Sized + Sync> Subscription<L> {
    pub(super) const fn new() -> Self {
        Self { environment: OnceLock::new(), listener: AtomicPtr::new(ptr::null_mut()) }
    }

    /// Where capabilities are to be added and events enabled.
    pub fn environment(&self, vm: JavaVm) -> Result<Jvmti> {
        match self.environment.get() {
            Some(&jvmti) => Ok(jvmti),
            None => vm.new_environment().map(|jvmti| *self.environment.get_or_init(|| jvmti)),
        }
    }

    /// Sends each event that is enabled in the environment to `listener`, in place of any earlier one.
    ///
    /// # Safety
    /// Each callback has its event's signature, or takes no arguments.
    pub(super) unsafe fn connect(
        &self,
        vm: JavaVm,
        listener: &'static L,
        callbacks: &[(Event, *const ())],
    ) -> Result<()> {
        let mut table = vec![ptr::null::<()>(); EVENT_NUMBERS.len()];
        for &(event, callback) in callbacks {
            table[(event as u32 - EVENT_NUMBERS.start) as usize] = callback;
        }
        let (jvmti, bytes) = (self.environment(vm)?, size_of_val(&*table) as i32);
        self.listener.store(Box::leak(Box::new(listener)), Release);
        // SAFETY: the caller vouches for the callbacks, and the JVM copies the table.
        unsafe { call!(jvmti, SetEventCallbacks, table.as_ptr().cast::<jvmtiEventCallbacks>(), bytes) }
    }

    /// Disables every event, and forgets the listener.
    pub fn cancel(&self) {
        self.listener.store(ptr::null_mut(), Release);
        if let Some(jvmti) = self.environment.get() {
            EVENT_NUMBERS.for_each(|number| _ = jvmti.set_mode(number, false));
        }
    }

    /// `None` if nobody listens, or on a panic.
    pub(super) fn deliver<T>(&self, event: impl FnOnce(Jvmti, &'static L) -> T) -> Option<T> {
        // SAFETY: it is null, or a box that `connect` has leaked.
        let listener = *unsafe { self.listener.load(Acquire).as_ref() }?;
        let jvmti = *self.environment.get()?;
        contain_panic(|| event(jvmti, listener))
    }
}

/// Defines callbacks whose first arguments are the two environments. Those before the semicolon are objects.
macro_rules! thread_callbacks {
    ($subscription:ident: $(
        $name:ident($($object:ident),*; $($plain:ident: $type:ty),*) |$listener:ident, $jvm:pat_param| $body:expr;
    )*) => {$(
        unsafe extern "C" fn $name(
            _: *mut jvmti_sys::jvmtiEnv,
            env: *mut jni::sys::JNIEnv
            $(, $object: jni::sys::jobject)*
            $(, $plain: $type)*
        ) {
            $subscription.deliver(|jvmti, $listener| {
                // SAFETY: the JVM passes the current thread's JNIEnv, and references that last for the callback.
                let ($jvm, $($object,)*) = unsafe {
                    ($crate::jvmti::Jvm::from_raw(jvmti, env), $($crate::jvmti::Object::from_raw($object),)*)
                };
                $(let Some($object) = $object else { return };)*
                $body
            });
        }
    )*};
}

impl Jvmti {
    pub fn enable(self, event: Event) -> Result<()> {
        self.set_mode(event as u32, true)
    }

    pub fn disable(self, event: Event) {
        let _ = self.set_mode(event as u32, false);
    }

    pub(super) fn set_mode(self, event: u32, enabled: bool) -> Result<()> {
        const FUNCTION: &str = "SetEventNotificationMode";
        type Function = unsafe extern "C" fn(*mut jvmtiEnv, u32, u32, jobject, ...) -> u32;
        // SAFETY: integers stand in for enums of the same size that lack some values. No thread means all.
        Error::check(FUNCTION, unsafe {
            let declared = (**self.raw()).SetEventNotificationMode.ok_or(Error::not_available(FUNCTION))?;
            let function = std::mem::transmute::<*const (), Function>(declared as *const ());
            function(self.raw(), enabled.into(), event, ptr::null_mut())
        })
    }
}
