//! The events and calls that class rewriting needs.

use std::ffi::{CString, c_char, c_void};
use std::ptr;

use hprofrs_bytecode::assembler::Signature;
use jni::objects::JObject;
use jni::sys::{JNI_OK, JNIEnv, JNINativeMethod, jclass, jfieldID, jobject, jvalue};
use jni::{JValue, jni_sig, jni_str};
use jvmti_sys::jvmtiEnv;

use super::retransform::count_hook_call;
use super::{Error, Event, JavaVm, Jvm, Object, Result, Subscription};

pub trait ClassHook: Sync {
    /// On the thread that loads or retransforms the class. It must not call the JVM.
    fn rewrite(&self, class: &[u8]) -> Option<Vec<u8>>;
}

/// A kind of listener that rewrites classes. Each has an environment of its own, so several may run together.
pub trait Hooked: ClassHook + 'static {
    fn subscription() -> &'static Subscription<Self>;

    /// Those of its helper class.
    fn natives() -> Vec<Native>;
}

/// A native method, and a function that has its signature.
pub struct Native(pub(super) Signature<'static>, pub(super) *const ());

impl Native {
    /// # Safety
    /// The function has that signature.
    pub unsafe fn new(signature: Signature<'static>, function: *const ()) -> Self {
        Self(signature, function)
    }

    /// Those that the class lacks are left out.
    ///
    /// # Safety
    /// The JNIEnv is this thread's.
    pub(super) unsafe fn register(env: *mut JNIEnv, class: Object<'_>, natives: &[Self]) {
        for &Self((name, descriptor), function) in natives {
            let (name, descriptor) = (c_string(name), c_string(descriptor));
            let (name, signature) = (name.as_ptr().cast_mut(), descriptor.as_ptr().cast_mut());
            let method = JNINativeMethod { name, signature, fnPtr: function as *mut c_void };
            // SAFETY: a `Native` has a function of its signature, and the JVM only reads the names.
            unsafe {
                if jni!(env, RegisterNatives, class.raw(), &raw const method, 1) != JNI_OK {
                    jni!(env, ExceptionClear);
                }
            }
        }
    }
}

/// Whether a class is one that the agent has defined. The name has slashes or dots.
pub fn is_helper(class: &[u8]) -> bool {
    let mut parts = class.split(|letter| b"/.".contains(letter));
    parts.next() == Some(b"java") && parts.next_back().is_some_and(|name| name.starts_with(b"Hprofrs"))
}

impl<L: ?Sized + Hooked> Subscription<L> {
    /// Classes reach the listener once [`Event::ClassFileLoadHook`] is enabled.
    pub fn hook(&self, vm: JavaVm, listener: &'static L) -> Result<()> {
        let callbacks = [
            (Event::ClassFileLoadHook, class_file_load::<L> as *const ()),
            (Event::ClassPrepare, bind_natives::<L> as _),
        ];
        // SAFETY: each callback has its event's signature.
        unsafe { self.connect(vm, listener, &callbacks) }
    }
}

unsafe extern "C" fn class_file_load<L: ?Sized + Hooked>(
    _: *mut jvmtiEnv,
    _: *mut JNIEnv,
    redefined: jclass,
    _loader: jobject,
    _name: *const c_char,
    _domain: jobject,
    length: i32,
    bytes: *const u8,
    new_length: *mut i32,
    new_bytes: *mut *mut u8,
) {
    if !redefined.is_null() {
        count_hook_call();
    }
    L::subscription().deliver(|jvmti, listener| {
        let length = usize::try_from(length).ok().filter(|_| !bytes.is_null())?;
        // SAFETY: the JVM passes that many bytes, which last for the callback.
        let class = listener.rewrite(unsafe { std::slice::from_raw_parts(bytes, length) })?;
        let (length, mut copy) = (i32::try_from(class.len()).ok()?, ptr::null_mut::<u8>());
        // SAFETY: the copy has room for the class, and the JVM takes it over through the two pointers.
        unsafe {
            call!(jvmti, Allocate, i64::from(length), &raw mut copy).ok()?;
            copy.copy_from_nonoverlapping(class.as_ptr(), class.len());
            (*new_length, *new_bytes) = (length, copy);
        }
        Some(())
    });
}

unsafe extern "C" fn bind_natives<L: ?Sized + Hooked>(
    _: *mut jvmtiEnv,
    env: *mut JNIEnv,
    _thread: jobject,
    class: jclass,
) {
    L::subscription().deliver(|jvmti, _| {
        // SAFETY: the JVM passes the current thread's JNIEnv, and a reference that lasts for the callback.
        let (jvm, class) = unsafe { (Jvm::from_raw(jvmti, env), Object::from_raw(class)?) };
        is_helper(jvm.class_signature(class).ok()?.java_name().as_bytes())
            // SAFETY: as above.
            .then(|| unsafe { Native::register(env, class, &L::natives()) })
    });
}

/// Reads how often HotSpot has redefined a class or one of its superclasses.
pub struct Redefinitions<'frame>(Jvm<'frame>, jfieldID);

impl Redefinitions<'_> {
    pub fn of(&self, class: Object<'_>) -> u32 {
        // SAFETY: it is a field of every class.
        unsafe { jni!(self.0.raw_env(), GetIntField, class.raw(), self.1) as u32 }
    }
}

fn c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

impl<'frame> Jvm<'frame> {
    /// In the boot loader. It fails if the name is taken.
    ///
    /// JNI has a function for this, but with `-Xcheck:jni` OpenJ9 ends the program for its null loader.
    pub fn define_boot_class(self, name: &str, class: &[u8]) -> Result<Object<'frame>> {
        let (unsafe_class, unsafe_type) = match self.jvmti.major_version() {
            ..9 => (jni_str!("sun/misc/Unsafe"), jni_sig!("Lsun/misc/Unsafe;")),
            _ => (jni_str!("jdk/internal/misc/Unsafe"), jni_sig!("Ljdk/internal/misc/Unsafe;")),
        };
        let defined = self.with_jni(|env| {
            let definer = env.get_static_field(unsafe_class, jni_str!("theUnsafe"), unsafe_type)?.l()?;
            let (name, bytes) = (env.new_string(name.replace('/', "."))?, env.byte_array_from_slice(class)?);
            let null = JObject::null();
            let [name, bytes, null] = [JValue::Object(&name), JValue::Object(&bytes), JValue::Object(&null)];
            let arguments = [name, bytes, JValue::Int(0), JValue::Int(class.len() as i32), null, null];
            let signature = jni_sig!(
                "(Ljava/lang/String;[BIILjava/lang/ClassLoader;Ljava/security/ProtectionDomain;)Ljava/lang/Class;"
            );
            env.call_method(&definer, jni_str!("defineClass"), signature, &arguments)?.l()
        })?;
        self.adopt(defined).ok_or(Error::not_available("defineClass"))
    }

    /// Links and initialises a helper class that has just been defined, with the natives of a listener that is
    /// [hooked](Subscription::hook).
    ///
    /// HotSpot warns on stdout when natives of a boot class are bound, unless boot code is on the stack. So they
    /// are bound in the event of the class's preparation, under `Class.forName`.
    pub fn initialize_helper<L: ?Sized + Hooked>(self, name: &str) -> Result<()> {
        let jvmti = L::subscription().environment(self.jvmti.vm())?;
        jvmti.enable(Event::ClassPrepare)?;
        let initialized = self.with_jni(|env| {
            let (name, boot_loader) = (env.new_string(name.replace('/', "."))?, JObject::null());
            let arguments = [JValue::Object(&name), JValue::Bool(true), JValue::Object(&boot_loader)];
            let signature = jni_sig!("(Ljava/lang/String;ZLjava/lang/ClassLoader;)Ljava/lang/Class;");
            env.call_static_method(jni_str!("java/lang/Class"), jni_str!("forName"), signature, &arguments)
                .map(drop)
        });
        jvmti.disable(Event::ClassPrepare);
        initialized
    }

    /// Calls a static method that takes an `int` and gives nothing.
    pub fn call_with_int(
        self,
        class: Object<'_>,
        (name, descriptor): Signature<'_>,
        value: i32,
    ) -> Result<()> {
        assert_eq!(descriptor, "(I)V");
        let (env, name, argument) = (self.raw_env(), c_string(name), jvalue { i: value });
        // SAFETY: the method is found by the descriptor that the argument fits.
        unsafe {
            let method = jni!(env, GetStaticMethodID, class.raw(), name.as_ptr(), c"(I)V".as_ptr());
            if !method.is_null() {
                jni!(env, CallStaticVoidMethodA, class.raw(), method, &raw const argument);
            }
        }
        if self.take_exception() { Err(Error::not_available("a call of the helper class")) } else { Ok(()) }
    }

    pub fn redefinitions(self) -> Option<Redefinitions<'frame>> {
        let class = self.boot_class(c"java/lang/Class").ok()?;
        let field = self.field_id(class, c"classRedefinedCount", c"I").ok()?;
        Some(Redefinitions(self, field))
    }

    pub fn is_modifiable(self, class: Object<'_>) -> bool {
        let mut is_modifiable = 0;
        // SAFETY: the reference is valid.
        let asked = unsafe { call!(self.jvmti, IsModifiableClass, class.raw(), &raw mut is_modifiable) };
        asked.is_ok() && is_modifiable != 0
    }
}
