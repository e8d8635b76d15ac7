//! The current Java thread's view of the JVM, and references to objects.

use std::marker::PhantomData;
use std::ptr::{self, NonNull};

use jni::objects::JObject;
use jni::sys::{JNI_OK, JNI_VERSION_1_6, JNIEnv, jobject};
use jni::{Env, EnvUnowned, Outcome};

use super::{Error, JavaVm, Jvmti, Result};

/// Proof that the current thread is attached. `'frame` is the life of the local references made through it.
#[derive(Clone, Copy)]
pub struct Jvm<'frame> {
    pub jvmti: Jvmti,
    env: *mut JNIEnv,
    frame: PhantomData<&'frame ()>,
}

/// A reference that is not null and is valid for `'frame`.
#[derive(Clone, Copy)]
pub struct Object<'frame>(NonNull<jni::sys::_jobject>, PhantomData<&'frame ()>);

impl Object<'_> {
    /// # Safety
    /// The reference is null, or valid on this thread for the lifetime that the caller chooses.
    pub(super) unsafe fn from_raw(raw: jobject) -> Option<Self> {
        NonNull::new(raw).map(|raw| Self(raw, PhantomData))
    }

    /// In OpenJ9 the word there is the object's address, until it moves.
    pub fn handle_address(self) -> usize {
        self.0.addr().get()
    }

    pub(super) fn raw(self) -> jobject {
        self.0.as_ptr()
    }
}

impl Jvmti {
    /// Runs `work` if the current thread is a Java thread.
    pub fn on_current_thread<T>(self, work: impl FnOnce(Jvm<'_>) -> T) -> Option<T> {
        let env = self.vm().interface(JNI_VERSION_1_6)?.cast().as_ptr();
        // SAFETY: GetEnv has just given this thread's JNIEnv.
        unsafe { Jvm::from_raw(self, env) }.local_frame(work).ok()
    }
}

impl<'frame> Jvm<'frame> {
    /// # Safety
    /// `env` is the current thread's, and its current local frame lasts for `'frame`.
    pub(super) unsafe fn from_raw(jvmti: Jvmti, env: *mut JNIEnv) -> Self {
        Self { jvmti, env, frame: PhantomData }
    }

    pub(super) fn raw_env(self) -> *mut JNIEnv {
        self.env
    }

    /// The address of this thread's JNIEnv, by which stack walkers know a thread.
    pub fn env_address(self) -> usize {
        self.env as usize
    }

    /// The same thread, calling into another environment.
    pub fn in_environment(self, jvmti: Jvmti) -> Self {
        Self { jvmti, ..self }
    }

    /// Runs `work`, then frees the local references that it made.
    pub fn local_frame<T>(self, work: impl FnOnce(Jvm<'_>) -> T) -> Result<T> {
        struct Pop(*mut JNIEnv);
        impl Drop for Pop {
            fn drop(&mut self) {
                // SAFETY: it matches the push below, and no reference from the frame can leave `work`.
                unsafe { jni!(self.0, PopLocalFrame, ptr::null_mut()) };
            }
        }
        // SAFETY: the JNIEnv is this thread's.
        if unsafe { jni!(self.env, PushLocalFrame, 16) } != JNI_OK {
            self.clear_exception();
            return Err(Error::not_available("PushLocalFrame"));
        }
        let _pop = Pop(self.env);
        Ok(work(self))
    }

    /// Keeps `-Xcheck:jni` quiet about the many references that a JVMTI call has just made.
    pub(super) fn expect_references(self, count: i32) {
        // SAFETY: the JNIEnv is this thread's.
        if unsafe { jni!(self.env, EnsureLocalCapacity, count.saturating_add(16)) } != JNI_OK {
            self.clear_exception();
        }
    }

    pub(super) fn clear_exception(self) {
        // SAFETY: the JNIEnv is this thread's.
        unsafe { jni!(self.env, ExceptionClear) }
    }

    /// Clears any exception, and gives whether there was one.
    pub(super) fn take_exception(self) -> bool {
        // SAFETY: the JNIEnv is this thread's.
        let has_thrown = unsafe { jni!(self.env, ExceptionCheck) };
        if has_thrown {
            self.clear_exception();
        }
        has_thrown
    }

    /// Clears any exception. The error tells whether that was for lack of memory.
    pub(super) fn take_error(self, function: &'static str) -> Error {
        let is_out_of_memory = |jvm: Jvm<'_>| {
            // SAFETY: the JNIEnv is this thread's, and the call gives null or a local reference.
            let thrown = unsafe { Object::from_raw(jni!(jvm.env, ExceptionOccurred)) };
            jvm.clear_exception();
            thrown.and_then(|thrown| jvm.signature_of(thrown)).as_deref()
                == Some("Ljava/lang/OutOfMemoryError;")
        };
        match self.local_frame(is_out_of_memory) {
            Ok(true) => Error::out_of_memory(function),
            _ => Error::not_available(function),
        }
    }

    /// Runs JNI calls through the `jni` crate. An exception that they cause never reaches the program.
    /// Not for a full heap: the crate allocates to describe an exception, and then collects again and again.
    pub fn with_jni<T>(self, work: impl FnOnce(&mut Env<'frame>) -> jni::errors::Result<T>) -> Result<T> {
        // SAFETY: the JNIEnv is this thread's, and its local frame lasts for `'frame`.
        let outcome = unsafe { EnvUnowned::from_raw(self.env) }.with_env(work).into_outcome();
        match outcome {
            Outcome::Ok(value) => Ok(value),
            Outcome::Err(_) | Outcome::Panic(_) => Err(self.take_error("a JNI call")),
        }
    }

    /// `None` if it throws.
    ///
    /// # Safety
    /// It is a method of this object that takes nothing and gives a `long`.
    pub(super) unsafe fn call_long(self, object: Object<'_>, method: jni::sys::jmethodID) -> Option<i64> {
        // With `-Xcheck:jni`, OpenJ9 refuses a null array even where there are no arguments.
        let unused = jni::sys::jvalue { j: 0 };
        // SAFETY: the caller vouches for the method, and the JNIEnv is this thread's.
        unsafe { checked!(self, CallLongMethodA, object.raw(), method, &raw const unused) }
    }

    /// The object as the `jni` crate knows it.
    pub fn to_jni<'a>(self, env: &Env<'a>, object: Object<'a>) -> JObject<'a> {
        // SAFETY: the reference is valid for `'a`, and a `JObject` does not delete it.
        unsafe { JObject::from_raw(env, object.raw()) }
    }

    /// `None` for null.
    pub fn adopt(self, object: JObject<'frame>) -> Option<Object<'frame>> {
        // SAFETY: it is a local reference of `'frame`.
        unsafe { Object::from_raw(object.into_raw()) }
    }

    pub fn is_same(self, one: Object<'_>, other: Object<'_>) -> bool {
        // SAFETY: both references are valid.
        unsafe { jni!(self.env, IsSameObject, one.raw(), other.raw()) }
    }

    pub(super) fn is_instance(self, object: Object<'_>, class: Object<'_>) -> bool {
        // SAFETY: both references are valid, and the second is a class.
        unsafe { jni!(self.env, IsInstanceOf, object.raw(), class.raw()) }
    }

    pub fn global(self, object: Object<'_>) -> Option<Global> {
        // SAFETY: the reference is valid.
        let raw = NonNull::new(unsafe { jni!(self.env, NewGlobalRef, object.raw()) })?;
        Some(Global { raw, vm: self.jvmti.vm() })
    }

    pub fn weak(self, object: Object<'_>) -> Option<Weak> {
        // SAFETY: the reference is valid.
        let weak = NonNull::new(unsafe { jni!(self.env, NewWeakGlobalRef, object.raw()) }).map(Weak);
        if weak.is_none() {
            self.clear_exception();
        }
        weak
    }
}

/// Keeps an object alive. Dropped on a thread that is not attached, it leaks.
pub struct Global {
    raw: NonNull<jni::sys::_jobject>,
    vm: JavaVm,
}

// SAFETY: a global reference is valid on every thread.
unsafe impl Send for Global {}
// SAFETY: as above.
unsafe impl Sync for Global {}

impl Global {
    pub fn object(&self) -> Object<'_> {
        Object(self.raw, PhantomData)
    }
}

impl Drop for Global {
    fn drop(&mut self) {
        if let Some(env) = self.vm.interface(JNI_VERSION_1_6) {
            // SAFETY: the JNIEnv is this thread's, and no borrow of the reference is left.
            unsafe { jni!(env.cast().as_ptr(), DeleteGlobalRef, self.raw.as_ptr()) }
        }
    }
}

/// Watches an object without keeping it alive. It leaks unless it is [deleted](Self::delete).
pub struct Weak(NonNull<jni::sys::_jobject>);

// SAFETY: a weak global reference is valid on every thread.
unsafe impl Send for Weak {}
// SAFETY: as above.
unsafe impl Sync for Weak {}

impl Weak {
    pub fn is_collected(&self, jvm: Jvm<'_>) -> bool {
        // SAFETY: the reference has not been deleted.
        unsafe { jni!(jvm.env, IsSameObject, self.0.as_ptr(), ptr::null_mut()) }
    }

    /// Runs `work` if the object is still there.
    pub fn with<T>(&self, jvm: Jvm<'_>, work: impl FnOnce(Object<'_>) -> T) -> Option<T> {
        // SAFETY: the weak reference has not been deleted, and the local one cannot leave `work`.
        unsafe {
            let object = Object::from_raw(jni!(jvm.env, NewLocalRef, self.0.as_ptr()))?;
            let result = work(object);
            jni!(jvm.env, DeleteLocalRef, object.raw());
            Some(result)
        }
    }

    pub fn delete(self, jvm: Jvm<'_>) {
        // SAFETY: this consumes the only handle.
        unsafe { jni!(jvm.env, DeleteWeakGlobalRef, self.0.as_ptr()) }
    }
}
