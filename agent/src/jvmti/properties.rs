//! What the JVM says of itself.

use std::ffi::CStr;

use jvmti_sys::{jvmtiExtensionFunction, jvmtiExtensionFunctionInfo};

use super::Jvmti;
use super::memory::{Allocated, decode};

impl Jvmti {
    pub fn property(self, name: &CStr) -> Option<String> {
        let mut value = Allocated::new(self);
        // SAFETY: the name ends with a NUL, and `value` frees the result.
        unsafe { call!(self, GetSystemProperty, name.as_ptr(), value.out()) }.ok()?;
        Some(decode(&crate::os::text_from_jvm(value.bytes())))
    }

    /// The address of an extension function.
    pub(super) fn extension(self, wanted: &str) -> jvmtiExtensionFunction {
        let (mut count, mut list) = (0, Allocated::<jvmtiExtensionFunctionInfo>::new(self));
        let mut found = None;
        // SAFETY: the list has `count` entries, and each pointer in them is a separate allocation of ours.
        unsafe {
            call!(self, GetExtensionFunctions, &raw mut count, list.out()).ok()?;
            for info in list.slice(count) {
                if Allocated::adopt(self, info.id).bytes() == wanted.as_bytes() {
                    found = info.func;
                }
                drop((Allocated::adopt(self, info.short_description), Allocated::adopt(self, info.errors)));
                self.free_parameters(info.params, info.param_count);
            }
        }
        found
    }

    /// # Safety
    /// They are those of an extension that this environment has listed.
    pub(super) unsafe fn free_parameters(self, parameters: *mut jvmti_sys::jvmtiParamInfo, count: i32) {
        // SAFETY: the list and each name in it are separate allocations of ours.
        unsafe {
            let parameters = Allocated::adopt(self, parameters);
            parameters.slice(count).iter().for_each(|each| drop(Allocated::adopt(self, each.name)));
        }
    }
}
