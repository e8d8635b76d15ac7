//! What classes declare, and what they are related to.
//!
//! Nothing here goes through the `jni` crate, which may look classes up, and so run a class loader.

use std::ffi::c_char;
use std::ptr;

use hprofrs_model::format::BasicType;
use jni::sys::{jclass, jfieldID};

use crate::jvmti::memory::Allocated;
use crate::jvmti::{Error, Jvm, Object, Result};

pub struct FieldInfo {
    id: jfieldID,
    pub name: String,
    pub kind: BasicType,
    pub is_static: bool,
}

impl<'frame> Jvm<'frame> {
    /// In the order that a walk numbers them. It fails for a class that is not prepared yet.
    pub fn declared_fields(self, class: Object<'_>) -> Result<Vec<FieldInfo>> {
        const STATIC: i32 = 0x8;
        let (jvmti, class) = (self.jvmti, class.raw());
        let (mut count, mut fields) = (0, Allocated::<jfieldID>::new(jvmti));
        // SAFETY: the reference is valid, and keeps the class loaded while its field ids are used.
        unsafe {
            call!(jvmti, GetClassFields, class, &raw mut count, fields.out())?;
            let describe = |&id: &jfieldID| {
                let ([mut name, mut descriptor], mut flags) = ([(); 2].map(|()| Allocated::new(jvmti)), 0);
                let no_generic = ptr::null_mut::<*mut c_char>();
                call!(jvmti, GetFieldName, class, id, name.out(), descriptor.out(), no_generic)?;
                call!(jvmti, GetFieldModifiers, class, id, &raw mut flags)?;
                let kind = descriptor.bytes().first().and_then(|&letter| BasicType::from_descriptor(letter));
                let kind = kind.ok_or(Error::not_available("GetFieldName"))?;
                Ok(FieldInfo { id, name: name.text(), kind, is_static: flags & STATIC != 0 })
            };
            fields.slice(count).iter().map(describe).collect()
        }
    }

    /// Those that the class itself names. It fails for a class that is not prepared yet.
    pub fn interfaces(self, class: Object<'_>) -> Result<Vec<Object<'frame>>> {
        let (mut count, mut list) = (0, Allocated::<jclass>::new(self.jvmti));
        // SAFETY: the call gives `count` local references in the current frame.
        unsafe {
            call!(self.jvmti, GetImplementedInterfaces, class.raw(), &raw mut count, list.out())?;
            self.expect_references(count);
            Ok(list.slice(count).iter().filter_map(|&interface| Object::from_raw(interface)).collect())
        }
    }

    pub fn class_loader(self, class: Object<'_>) -> Option<Object<'frame>> {
        let mut loader = ptr::null_mut();
        // SAFETY: the call gives null or a local reference in the current frame.
        unsafe {
            call!(self.jvmti, GetClassLoader, class.raw(), &raw mut loader).ok()?;
            Object::from_raw(loader)
        }
    }

    pub fn class_of(self, object: Object<'_>) -> Option<Object<'frame>> {
        // SAFETY: the reference is valid, and the class is a local reference in the current frame.
        unsafe { Object::from_raw(jni!(self.raw_env(), GetObjectClass, object.raw())) }
    }

    /// `None` also for an object that is no class.
    pub fn superclass(self, class: Object<'_>) -> Option<Object<'frame>> {
        let mut status = 0;
        // SAFETY: the reference is valid, and the first call has checked that it is a class.
        unsafe {
            call!(self.jvmti, GetClassStatus, class.raw(), &raw mut status).ok()?;
            Object::from_raw(jni!(self.raw_env(), GetSuperclass, class.raw()))
        }
    }

    pub fn reference_fields(self, class: Object<'frame>) -> Result<ReferenceFields<'frame>> {
        let mut fields = self.declared_fields(class)?;
        fields.retain(|field| field.kind == BasicType::Object && !field.is_static);
        Ok(ReferenceFields { class, fields })
    }
}

/// The instance fields that one class declares to hold references.
pub struct ReferenceFields<'frame> {
    class: Object<'frame>,
    fields: Vec<FieldInfo>,
}

impl ReferenceFields<'_> {
    /// The name and value of each that is not null. An object of another class has none.
    pub fn of<'frame>(
        &self,
        jvm: Jvm<'frame>,
        object: Object<'_>,
    ) -> impl Iterator<Item = (&str, Object<'frame>)> {
        let env = jvm.raw_env();
        // SAFETY: the JNIEnv is this thread's, and both references are valid.
        let is_instance = unsafe { jni!(env, IsInstanceOf, object.raw(), self.class.raw()) };
        self.fields.iter().filter(move |_| is_instance).filter_map(move |field| {
            // SAFETY: the object has this field, which holds a reference, and the call gives null or a local one.
            let value = unsafe { Object::from_raw(jni!(env, GetObjectField, object.raw(), field.id)) };
            Some((&*field.name, value?))
        })
    }
}
