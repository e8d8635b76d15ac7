//! Calls into the Java class library that may meet a full heap. The `jni` crate cannot make them: it allocates
//! to describe an exception, and so turns one OutOfMemoryError into many.

use std::ffi::CStr;

use jni::sys::jvalue;

use crate::jvmti::Jvm;

impl Jvm<'_> {
    /// `HotSpotDiagnosticMXBean.dumpHeap`. `None` if anything on the way throws.
    pub fn dump_with_hotspot(self, path: &CStr, collects_first: bool) -> Option<()> {
        let getter = c"getPlatformMXBean".as_ptr();
        let signature = c"(Ljava/lang/Class;)Ljava/lang/management/PlatformManagedObject;".as_ptr();
        // SAFETY: the JNIEnv is this thread's, and each method is called as its signature says. The bean is of the
        // interface that it was asked for by.
        let dump = |jvm: Jvm<'_>| unsafe {
            let interface = checked!(jvm, FindClass, c"com/sun/management/HotSpotDiagnosticMXBean".as_ptr())?;
            let factory = checked!(jvm, FindClass, c"java/lang/management/ManagementFactory".as_ptr())?;
            let getter = checked!(jvm, GetStaticMethodID, factory, getter, signature)?;
            let bean = checked!(jvm, CallStaticObjectMethodA, factory, getter, &jvalue { l: interface });
            let bean = bean.filter(|bean| !bean.is_null())?;
            let signature = c"(Ljava/lang/String;Z)V".as_ptr();
            let method = checked!(jvm, GetMethodID, interface, c"dumpHeap".as_ptr(), signature)?;
            let path = checked!(jvm, NewStringUTF, path.as_ptr())?;
            checked!(
                jvm,
                CallVoidMethodA,
                bean,
                method,
                [jvalue { l: path }, jvalue { z: collects_first }].as_ptr()
            )
        };
        self.local_frame(dump).ok()?
    }
}
