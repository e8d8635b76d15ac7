//! Retransforms classes, and steers round two faults by which HotSpot would crash.

use std::cell::Cell;

use jni::sys::{jclass, jvalue};
use parking_lot::Mutex;

use super::{Error, Global, Jvm, Object, Result};

/// Before release 10, a class shares its first bytes with each new version. If memory runs out as that is made, the
/// JVM frees them with it (JDK-8178870 is one such case). So these classes are never retransformed again, nor unloaded.
static SPOILED: Mutex<Vec<Global>> = Mutex::new(Vec::new());
const FIRST_TO_SPOIL_NONE: u32 = 10;

thread_local! {
    /// At least once for each class that the current call has come to, unless no hook of ours is enabled.
    static HOOK_CALLS: Cell<usize> = const { Cell::new(0) };
}

pub(super) fn count_hook_call() {
    HOOK_CALLS.set(HOOK_CALLS.get().saturating_add(1));
}

impl Jvm<'_> {
    /// Passes each class's first bytes through the hooks again. On an error no class has changed.
    pub fn retransform(self, classes: &[Object<'_>]) -> Result<()> {
        if self.has_spoiled(classes) {
            return Err(Error::not_available("RetransformClasses"));
        }
        classes.iter().filter(|&&class| !self.is_prepared(class)).try_for_each(|&class| self.link(class))?;
        let raw: Vec<jclass> = classes.iter().map(|class| class.raw()).collect();
        HOOK_CALLS.set(0);
        // SAFETY: the references are valid, and as many as the count says.
        let outcome = unsafe { call!(self.jvmti, RetransformClasses, raw.len() as i32, raw.as_ptr()) };
        if outcome.is_err_and(Error::is_out_of_memory) && self.jvmti.major_version() < FIRST_TO_SPOIL_NONE {
            let reached = Some(HOOK_CALLS.get()).filter(|&calls| calls > 0).unwrap_or(classes.len());
            SPOILED.lock().extend(classes.iter().take(reached).filter_map(|&class| self.global(class)));
        }
        outcome
    }

    fn has_spoiled(self, classes: &[Object<'_>]) -> bool {
        SPOILED
            .lock()
            .iter()
            .any(|spoiled| classes.iter().any(|&class| self.is_same(spoiled.object(), class)))
    }

    /// HotSpot links a class only after it has rebuilt its bytes, which go wrong if another thread is linking it just
    /// then (JDK-8277444). To list the public fields links it sooner, and unlike JNI does not initialise it.
    fn link(self, class: Object<'_>) -> Result<()> {
        self.local_frame(|jvm| {
            let (env, classes) = (jvm.raw_env(), jvm.class_of(class).ok_or(Error::not_available("linking"))?);
            let (name, descriptor) = (c"getDeclaredFields0", c"(Z)[Ljava/lang/reflect/Field;");
            // SAFETY: the method is found by the descriptor that the argument fits, and the JNIEnv is this thread's.
            unsafe {
                let method = checked!(jvm, GetMethodID, classes.raw(), name.as_ptr(), descriptor.as_ptr());
                // Other JVMs have neither the method nor the fault.
                let Some(method) = method else { return Ok(()) };
                let only_public = jvalue { z: true };
                jni!(env, CallObjectMethodA, class.raw(), method, &raw const only_public);
            }
            // A field's type may be missing, which matters no more than it did.
            let error = jvm.take_error("linking");
            if jvm.is_prepared(class) && !error.is_out_of_memory() { Ok(()) } else { Err(error) }
        })?
    }
}
