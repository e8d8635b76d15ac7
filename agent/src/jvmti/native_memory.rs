//! What the JDK and OpenJ9 count of their own native memory.

use std::ffi::{CStr, c_char};

use jni::sys::jfieldID;
use jvmti_sys::jvmtiEnv;

use super::{Error, Global, Jvm, Object, Result};

/// The counter in `java.nio.Bits`, which the JDK holds against `-XX:MaxDirectMemorySize`.
pub struct DirectBuffers {
    counter: Global,
    value: usize,
    limit: u64,
}

impl DirectBuffers {
    pub fn find(jvm: Jvm<'_>) -> Result<Self> {
        let found = jvm.local_frame(|jvm| {
            let bits = jvm.boot_class(c"java/nio/Bits").ok()?.raw();
            // SAFETY: each field is looked up with its type, in the class or the object that is then read.
            unsafe {
                // The first name of each is from JDK 9 on.
                let field = |names: [&CStr; 2], kind: &CStr| {
                    names
                        .into_iter()
                        .find_map(|name| checked!(jvm, GetStaticFieldID, bits, name.as_ptr(), kind.as_ptr()))
                };
                let names = |new, old| if jvm.jvmti.major_version() > 8 { [new, old] } else { [old, new] };
                let counter = field(
                    names(c"RESERVED_MEMORY", c"reservedMemory"),
                    c"Ljava/util/concurrent/atomic/AtomicLong;",
                )?;
                let counter = Object::from_raw(jni!(jvm.raw_env(), GetStaticObjectField, bits, counter))?;
                let class = jni!(jvm.raw_env(), GetObjectClass, counter.raw());
                let value = checked!(jvm, GetFieldID, class, c"value".as_ptr(), c"J".as_ptr())? as usize;
                let limit = jni!(
                    jvm.raw_env(),
                    GetStaticLongField,
                    bits,
                    field(names(c"MAX_MEMORY", c"maxMemory"), c"J")?
                );
                Some(Self { counter: jvm.global(counter)?, value, limit: limit as u64 })
            }
        })?;
        found.ok_or(Error::not_available("java.nio.Bits"))
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// It runs no Java and allocates nothing.
    pub fn bytes(&self, jvm: Jvm<'_>) -> u64 {
        // SAFETY: it is a `long` field of that object.
        unsafe { jni!(jvm.raw_env(), GetLongField, self.counter.object().raw(), self.value as jfieldID) }
            .max(0) as u64
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Category {
    name: *const c_char,
    own_bytes: i64,
    bytes_with_children: i64,
    counts_and_links: [usize; 5],
}

impl Jvm<'_> {
    /// OpenJ9's categories of native memory by name, each with those below it. They are counters, read without a lock.
    pub fn memory_categories(self) -> Option<Vec<(&'static [u8], u64)>> {
        type Function = unsafe extern "C" fn(*mut jvmtiEnv, ...) -> u32;
        const VERSION: i32 = 1;
        let declared = self.jvmti.extension("com.ibm.GetMemoryCategories")?;
        let (mut all, mut written, mut total) = (Vec::<Category>::with_capacity(128), 0i32, 0i32);
        // SAFETY: these are the extension's arguments. It fills `written` records, whose names are literals.
        unsafe {
            let function = std::mem::transmute::<*const (), Function>(declared as *const ());
            let error = function(
                self.jvmti.raw(),
                VERSION,
                128i32,
                all.as_mut_ptr(),
                &raw mut written,
                &raw mut total,
            );
            all.set_len(if error == 0 { written as usize } else { return None });
            Some(
                all.iter()
                    .map(|it| (CStr::from_ptr(it.name).to_bytes(), it.bytes_with_children.max(0) as u64))
                    .collect(),
            )
        }
    }
}
