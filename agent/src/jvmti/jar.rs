//! Binds the class `hprofrs.Agent` of the jar to this copy of the library, in whichever class loaders have it.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::ptr;
use std::sync::{LazyLock, OnceLock};

use jni::sys::{JNIEnv, jfieldID, jobject};
use jvmti_sys::JVMTI_CLASS_STATUS_PREPARED;

use super::rewriting::Native;
use super::{JavaVm, Jvm, Object};

static NATIVES: OnceLock<fn() -> Vec<Native>> = OnceLock::new();
/// Tells this copy of the library from any other.
static LIBRARY: LazyLock<i64> = LazyLock::new(|| ptr::from_ref(&NATIVES).addr() as i64);

/// Names the class's native methods, which use modules that this one may not.
pub fn serve(natives: fn() -> Vec<Native>) {
    NATIVES.get_or_init(|| natives);
}

/// The first argument of a native method.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Caller<'call>(*mut JNIEnv, PhantomData<&'call ()>);

/// The second argument of a static one.
#[repr(transparent)]
pub struct Class<'call>(jobject, PhantomData<&'call ()>);

/// A `String` or null, as an argument or a result.
#[repr(transparent)]
pub struct Text<'call>(jobject, PhantomData<&'call ()>);

/// Any other argument or result that is an object, or null.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Instance<'call>(jobject, PhantomData<&'call ()>);

impl<'call> Instance<'call> {
    pub const NULL: Self = Self(ptr::null_mut(), PhantomData);

    pub fn object(self) -> Option<Object<'call>> {
        // SAFETY: the reference lasts for the call.
        unsafe { Object::from_raw(self.0) }
    }
}

impl Text<'_> {
    pub const NULL: Self = Self(ptr::null_mut(), PhantomData);
}

impl<'call> Caller<'call> {
    #[inline]
    pub fn vm(self) -> JavaVm {
        // SAFETY: the JNIEnv is this thread's.
        JavaVm::known().unwrap_or_else(|| unsafe { JavaVm::of_thread(self.0) })
    }

    /// `None` for null. A longer text ends in an ellipsis.
    pub fn read(self, text: Text<'_>, most_chars: usize) -> Option<String> {
        // SAFETY: the JNIEnv is this thread's, the reference is a string, and the buffer has the region's length.
        unsafe {
            let length = jni!(self.0, GetStringLength, Object::from_raw(text.0)?.raw()) as usize;
            let mut chars = smallvec::SmallVec::<[u16; 64]>::from_elem(0, length.min(most_chars));
            jni!(self.0, GetStringRegion, text.0, 0, chars.len() as i32, chars.as_mut_ptr());
            Some(String::from_utf16_lossy(&chars) + if length > most_chars { "…" } else { "" })
        }
    }

    /// If the heap has no room for it, the native method throws.
    pub fn text(self, text: &str) -> Text<'call> {
        let chars = Vec::from_iter(text.encode_utf16());
        // SAFETY: the JNIEnv is this thread's, and the buffer has that length.
        Text(unsafe { jni!(self.0, NewString, chars.as_ptr(), chars.len() as i32) }, PhantomData)
    }

    /// A direct `ByteBuffer` over the value, or null if this JVM has none. Without room for it, the native method throws.
    ///
    /// # Safety
    /// Java may store anything in it, at any time.
    pub unsafe fn buffer<T: Sync>(self, value: &'static T) -> Instance<'call> {
        let (start, bytes) = (ptr::from_ref(value).cast_mut().cast(), size_of::<T>() as i64);
        // SAFETY: the JNIEnv is this thread's, every JVM has JNI 1.4, and the memory is never freed.
        Instance(unsafe { ((**self.0).v1_4.NewDirectByteBuffer)(self.0, start, bytes) }, PhantomData)
    }

    /// For a class that is initialising itself. Gives this copy's mark, as [`Jvm::announce_to_jar`] leaves it.
    pub fn bind(self, class: Class<'_>) -> i64 {
        // SAFETY: the JNIEnv is this thread's, and the reference lasts for the call.
        unsafe { Object::from_raw(class.0).into_iter().for_each(|class| bind(self.0, class)) };
        *LIBRARY
    }
}

/// # Safety
/// The JNIEnv is this thread's.
unsafe fn bind(env: *mut JNIEnv, class: Object<'_>) {
    // SAFETY: the caller vouches for it.
    unsafe { Native::register(env, class, &NATIVES.get().map(|natives| natives()).unwrap_or_default()) }
}

impl Jvm<'_> {
    fn is_jar_class(self, class: Object<'_>) -> bool {
        self.class_signature(class).is_ok_and(|signature| signature.is(b"Lhprofrs/Agent;"))
    }

    /// For each class as it is prepared. The jar's then asks by itself whether a profile runs.
    pub fn bind_if_jar_class(self, class: Object<'_>) {
        if self.is_jar_class(class) {
            // SAFETY: the JNIEnv is this thread's.
            unsafe { bind(self.raw_env(), class) }
        }
    }

    /// Binds the classes that are there, and tells them. Gives whether another copy of the library had one of them.
    pub fn announce_to_jar(self, is_running: bool) -> bool {
        let announce = |jvm: Jvm<'_>| {
            let classes = jvm.loaded_classes().unwrap_or_default().into_iter();
            let classes = classes.filter(|&class| jvm.is_jar_class(class) && jvm.is_prepared(class));
            classes.filter_map(|class| jvm.announce(class, is_running)).fold(false, |any, had| any | had)
        };
        self.local_frame(announce).unwrap_or(false)
    }

    fn announce(self, class: Object<'_>, is_running: bool) -> Option<bool> {
        let field = |name: &CStr, descriptor: &CStr| -> Option<jfieldID> {
            // SAFETY: the reference is a class, and both strings end with a NUL.
            unsafe { checked!(self, GetStaticFieldID, class.raw(), name.as_ptr(), descriptor.as_ptr()) }
        };
        // This waits until the class is initialised, so what follows has the last word.
        let (running, library, env) = (field(c"running", c"Z")?, field(c"library", c"J")?, self.raw_env());
        // SAFETY: the fields are this class's, and have these types.
        unsafe {
            let last = jni!(env, GetStaticLongField, class.raw(), library);
            if is_running {
                bind(env, class);
                jni!(env, SetStaticLongField, class.raw(), library, *LIBRARY);
            }
            if is_running || last == *LIBRARY {
                jni!(env, SetStaticBooleanField, class.raw(), running, is_running);
            }
            Some(last != 0 && last != *LIBRARY)
        }
    }

    pub(super) fn is_prepared(self, class: Object<'_>) -> bool {
        let mut status = 0;
        // SAFETY: the reference is valid.
        let _ = unsafe { call!(self.jvmti, GetClassStatus, class.raw(), &raw mut status) };
        status as u32 & JVMTI_CLASS_STATUS_PREPARED != 0
    }
}
