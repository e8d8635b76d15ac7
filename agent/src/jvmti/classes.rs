//! Classes and methods.

use std::ffi::{CStr, c_char};
use std::marker::PhantomData;
use std::ptr;

use hprofrs_model::Line;
use hprofrs_model::names::java_class_name;
use jni::sys::{jclass, jmethodID};
use jvmti_sys::jvmtiLineNumberEntry;
use smallvec::SmallVec;

use super::memory::{Allocated, decode};
use super::{Error, Jvm, Object, Result};

/// Stands for a method, whose class may have been unloaded since. The JVM is asked only about a [`LiveMethod`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MethodId(pub usize);

/// A `jmethodID` whose class stays loaded for `'class`.
#[derive(Clone, Copy)]
pub struct LiveMethod<'class>(pub(super) jmethodID, PhantomData<&'class ()>);

impl LiveMethod<'_> {
    /// # Safety
    /// The id is the JVM's own, and its class stays loaded for the lifetime that the caller chooses.
    pub unsafe fn assume(id: MethodId) -> Self {
        Self(id.0 as jmethodID, PhantomData)
    }

    pub fn id(self) -> MethodId {
        MethodId(self.0 as usize)
    }
}

#[derive(Clone, PartialEq)]
pub struct Description {
    pub info: MethodInfo,
    /// Each line after its first bytecode index, in order of index.
    pub lines: Vec<(u32, u32)>,
}

impl Description {
    pub fn new(info: MethodInfo, mut lines: Vec<(u32, u32)>) -> Self {
        lines.sort_by_key(|&(start, _)| start);
        Self { info, lines }
    }
}

#[derive(Clone, PartialEq, Hash)]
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
    pub fn is(&self, signature: &[u8]) -> bool {
        *self.0 == *signature
    }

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

    /// Makes the JVM create an id for each method of a class. One that is not prepared yet has none.
    pub fn method_ids(self, class: Object<'_>) -> Vec<MethodId> {
        let (mut count, mut methods) = (0, Allocated::<jmethodID>::new(self.jvmti));
        // SAFETY: the reference is valid, and `methods` frees the result, which has `count` ids or is null.
        unsafe {
            let _ = call!(self.jvmti, GetClassMethods, class.raw(), &raw mut count, methods.out());
            methods.slice(count).iter().map(|&id| MethodId(id as usize)).collect()
        }
    }

    /// `None` if the class neither declares nor inherits it. The class is initialised.
    fn method<'class>(
        self,
        class: Object<'class>,
        name: &CStr,
        descriptor: &CStr,
    ) -> Option<LiveMethod<'class>> {
        // SAFETY: the reference is valid, and the names end with a NUL.
        let id = unsafe { checked!(self, GetMethodID, class.raw(), name.as_ptr(), descriptor.as_ptr()) }?;
        (!id.is_null()).then_some(LiveMethod(id, PhantomData))
    }

    /// `Thread.run`, which every JVM has, to put our reading of its memory to the test.
    pub fn thread_run(self) -> Option<LiveMethod<'frame>> {
        self.method(self.boot_class(c"java/lang/Thread").ok()?, c"run", c"()V")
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

    pub(super) fn field_id(
        self,
        class: Object<'_>,
        name: &CStr,
        descriptor: &CStr,
    ) -> Result<jni::sys::jfieldID> {
        // SAFETY: the reference is a class, and both strings end with a NUL.
        let id = unsafe { jni!(self.raw_env(), GetFieldID, class.raw(), name.as_ptr(), descriptor.as_ptr()) };
        self.clear_exception();
        Some(id).filter(|id| !id.is_null()).ok_or(Error::not_available("GetFieldID"))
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

    pub fn declaring_class(self, method: LiveMethod<'_>) -> Option<Object<'frame>> {
        let mut class = ptr::null_mut();
        // SAFETY: the id is valid, and the call gives a local reference in the current frame.
        unsafe {
            call!(self.jvmti, GetMethodDeclaringClass, method.0, &raw mut class).ok()?;
            Object::from_raw(class)
        }
    }

    /// Whether `clone()` in a class that has instances is that of `Object`, the one class with no superclass.
    pub fn inherits_clone(self, class: Object<'_>) -> bool {
        let method = self.method(class, c"clone", c"()Ljava/lang/Object;");
        let declaring = method.and_then(|method| self.declaring_class(method));
        declaring.is_some_and(|class| self.superclass(class).is_none())
    }

    pub fn bytecodes(self, method: LiveMethod<'_>) -> Result<Vec<u8>> {
        let (mut count, mut bytes) = (0, Allocated::<u8>::new(self.jvmti));
        // SAFETY: the id is valid, and the call gives `count` bytes.
        unsafe {
            call!(self.jvmti, GetBytecodes, method.0, &raw mut count, bytes.out())?;
            Ok(bytes.slice(count).to_vec())
        }
    }

    pub fn describe_method(self, method: LiveMethod<'_>) -> Result<Description> {
        self.local_frame(|jvm| {
            let jvmti = jvm.jvmti;
            let class = jvm.declaring_class(method).ok_or(Error::not_available("GetMethodDeclaringClass"))?;
            let [mut name, mut descriptor, mut source] = [(); 3].map(|()| Allocated::new(jvmti));
            let (mut count, mut table) = (0, Allocated::<jvmtiLineNumberEntry>::new(jvmti));
            // SAFETY: the id and the reference are valid, and the table has `count` rows.
            unsafe {
                call!(
                    jvmti,
                    GetMethodName,
                    method.0,
                    name.out(),
                    descriptor.out(),
                    ptr::null_mut::<*mut c_char>()
                )?;
                let has_source = call!(jvmti, GetSourceFileName, class.raw(), source.out()).is_ok();
                let _ = call!(jvmti, GetLineNumberTable, method.0, &raw mut count, table.out());
                let entries = table.slice(count).iter();
                let lines = entries.map(|row| (row.start_location as u32, row.line_number as u32)).collect();
                let info = MethodInfo {
                    class: jvm.class_signature(class)?.java_name(),
                    name: name.text(),
                    descriptor: descriptor.text(),
                    source_file: has_source.then(|| source.text()),
                };
                Ok(Description::new(info, lines))
            }
        })?
    }
}

/// In the lines of a [`Description`].
pub fn line_at(lines: &[(u32, u32)], bytecode_index: u32) -> Line {
    let entries_before = lines.partition_point(|&(start, _)| start <= bytecode_index);
    match lines[..entries_before].last() {
        Some(&(_, line)) if line > 0 => Line::Number(line),
        _ => Line::Unknown,
    }
}
