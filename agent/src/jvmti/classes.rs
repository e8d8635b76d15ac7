//! Classes and methods.

use std::ffi::{CStr, c_char};
use std::ptr;

use hprofrs_model::Line;
use hprofrs_model::names::java_class_name;
use jni::sys::{jclass, jmethodID};
use jvmti_sys::jvmtiLineNumberEntry;
use smallvec::SmallVec;

use super::memory::{Allocated, decode};
use super::{Error, Jvm, Object, Result};

/// A `jmethodID` that the JVM has given out. After its class is unloaded, the JVM answers it with an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MethodId(usize);

impl MethodId {
    /// # Safety
    /// The address is a `jmethodID` from this JVM.
    pub unsafe fn from_address(address: usize) -> Self {
        Self(address)
    }

    pub fn address(self) -> usize {
        self.0
    }

    fn raw(self) -> jmethodID {
        self.0 as jmethodID
    }
}

pub struct MethodInfo {
    /// In Java syntax.
    pub class: String,
    pub name: String,
    pub descriptor: String,
    pub source_file: Option<String>,
}

impl MethodInfo {
    /// For a method of a made-up class.
    pub fn bare(class: &str, name: &str) -> Self {
        Self { class: class.into(), name: name.into(), descriptor: String::new(), source_file: None }
    }
}

/// A class's name as the JVM spells it, which is cheaper to get than its Java name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ClassSignature(SmallVec<[u8; 32]>);

impl ClassSignature {
    pub fn text(&self) -> String {
        decode(&self.0)
    }

    pub fn java_name(&self) -> String {
        java_class_name(&decode(&self.0)).into_owned()
    }
}

impl<'frame> Jvm<'frame> {
    pub fn loaded_classes(self) -> Result<Vec<Object<'frame>>> {
        let (mut count, mut classes) = (0, Allocated::<jclass>::new(self.jvmti));
        // SAFETY: the call gives `count` local references in the current frame.
        unsafe {
            call!(self.jvmti, GetLoadedClasses, &raw mut count, classes.out())?;
            self.expect_references(count);
            Ok(classes.slice(count).iter().filter_map(|&class| Object::from_raw(class)).collect())
        }
    }

    /// Makes the JVM create an id for each method of a prepared class. Gives the first, and how many there are.
    pub fn create_method_ids(self, class: Object<'_>) -> Option<(MethodId, usize)> {
        let (mut count, mut methods) = (0, Allocated::<jmethodID>::new(self.jvmti));
        // SAFETY: the reference is valid, and `methods` frees the result, which has `count` ids.
        let ids = unsafe {
            call!(self.jvmti, GetClassMethods, class.raw(), &raw mut count, methods.out()).ok()?;
            methods.slice(count)
        };
        Some((MethodId(*ids.first()? as usize), ids.len()))
    }

    pub fn class_signature(self, class: Object<'_>) -> Result<ClassSignature> {
        let mut signature = Allocated::new(self.jvmti);
        // SAFETY: the reference is valid, and the generic signature may be left out.
        unsafe {
            call!(
                self.jvmti,
                GetClassSignature,
                class.raw(),
                signature.out(),
                ptr::null_mut::<*mut c_char>()
            )?
        };
        Ok(ClassSignature(SmallVec::from_slice(signature.bytes())))
    }

    /// One that the JVM has already initialised.
    pub fn boot_class(self, name: &CStr) -> Result<Object<'frame>> {
        // SAFETY: the name ends with a NUL, and the call gives a local reference or throws.
        let class = unsafe { Object::from_raw(jni!(self.raw_env(), FindClass, name.as_ptr())) };
        self.clear_exception();
        class.ok_or(Error::not_available("FindClass"))
    }

    pub fn is_subclass(self, class: Object<'_>, ancestor: Object<'_>) -> bool {
        // SAFETY: both references are valid.
        unsafe { jni!(self.raw_env(), IsAssignableFrom, class.raw(), ancestor.raw()) }
    }

    pub fn class_and_size(self, object: Object<'_>) -> Option<(Object<'frame>, u64)> {
        let mut bytes = 0;
        // SAFETY: the reference is valid.
        unsafe { call!(self.jvmti, GetObjectSize, object.raw(), &raw mut bytes) }.ok()?;
        Some((self.class_of(object)?, bytes as u64))
    }

    pub fn declaring_class(self, method: MethodId) -> Option<Object<'frame>> {
        let mut class = ptr::null_mut();
        // SAFETY: the call checks the id, and gives a local reference in the current frame.
        unsafe {
            call!(self.jvmti, GetMethodDeclaringClass, method.raw(), &raw mut class).ok()?;
            Object::from_raw(class)
        }
    }

    /// Whether `clone()` in a class that has instances is that of `Object`, the one class with no superclass.
    pub fn inherits_clone(self, class: Object<'_>) -> bool {
        let (name, descriptor) = (c"clone".as_ptr(), c"()Ljava/lang/Object;".as_ptr());
        // SAFETY: the reference is valid, and the names end with a NUL.
        let method = unsafe { jni!(self.raw_env(), GetMethodID, class.raw(), name, descriptor) };
        self.clear_exception();
        self.declaring_class(MethodId(method as usize)).is_some_and(|class| self.superclass(class).is_none())
    }

    pub fn bytecodes(self, method: MethodId) -> Result<Vec<u8>> {
        let (mut count, mut bytes) = (0, Allocated::<u8>::new(self.jvmti));
        // SAFETY: the call checks the id, and gives `count` bytes.
        unsafe {
            call!(self.jvmti, GetBytecodes, method.raw(), &raw mut count, bytes.out())?;
            Ok(bytes.slice(count).to_vec())
        }
    }

    /// As in `java.util.HashMap.get`. It takes half the calls of a description, and leaves a local reference.
    #[cfg(target_os = "linux")]
    pub fn qualified_name(self, method: MethodId) -> Option<String> {
        let class = self.class_signature(self.declaring_class(method)?).ok()?;
        let (mut name, unwanted) = (Allocated::new(self.jvmti), ptr::null_mut::<*mut c_char>());
        // SAFETY: the id has just been checked, and the reference keeps its class loaded.
        unsafe { call!(self.jvmti, GetMethodName, method.raw(), name.out(), unwanted, unwanted).ok()? };
        Some(class.java_name() + "." + &name.text())
    }

    /// The names of a method, and its line table as (first bytecode index, line) in order of index.
    pub fn describe_method(self, method: MethodId) -> Result<(MethodInfo, Vec<(u32, u32)>)> {
        self.local_frame(|jvm| {
            let jvmti = jvm.jvmti;
            let class = jvm.declaring_class(method).ok_or(Error::not_available("GetMethodDeclaringClass"))?;
            let [mut name, mut descriptor, mut source] = [(); 3].map(|()| Allocated::new(jvmti));
            let (mut count, mut table) = (0, Allocated::<jvmtiLineNumberEntry>::new(jvmti));
            // SAFETY: the id has just been checked, and the reference keeps its class loaded.
            unsafe {
                call!(
                    jvmti,
                    GetMethodName,
                    method.raw(),
                    name.out(),
                    descriptor.out(),
                    ptr::null_mut::<*mut c_char>()
                )?;
                let has_source = call!(jvmti, GetSourceFileName, class.raw(), source.out()).is_ok();
                let _ = call!(jvmti, GetLineNumberTable, method.raw(), &raw mut count, table.out());
                let entries = table.slice(count).iter();
                let mut lines: Vec<_> =
                    entries.map(|row| (row.start_location as u32, row.line_number as u32)).collect();
                lines.sort_by_key(|&(start, _)| start);
                let info = MethodInfo {
                    class: jvm.class_signature(class)?.java_name(),
                    name: name.text(),
                    descriptor: descriptor.text(),
                    source_file: has_source.then(|| source.text()),
                };
                Ok((info, lines))
            }
        })?
    }
}

/// In a line table from [`Jvm::describe_method`].
pub fn line_at(lines: &[(u32, u32)], bytecode_index: u32) -> Line {
    let entries_before = lines.partition_point(|&(start, _)| start <= bytecode_index);
    match lines[..entries_before].last() {
        Some(&(_, line)) if line > 0 => Line::Number(line),
        _ => Line::Unknown,
    }
}
