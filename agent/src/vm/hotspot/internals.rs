//! What the agent knows of this HotSpot's insides. It holds for as long as the JVM runs.

use std::sync::OnceLock;

use jni::{jni_sig, jni_str};

use super::flags::Flag;
use super::id_lists::IdLists;
use super::vmstructs::VmStructs;
use crate::jvmti::{Jvm, Jvmti, Object};

/// The last whose insides we know. From the next one a method id is no longer an address (JDK-8268406).
const NEWEST_RELEASE: u32 = 25;

pub struct Internals {
    pub structs: Option<VmStructs>,
    pub release: u32,
    id_lists: OnceLock<Option<IdLists>>,
}

impl Internals {
    pub fn new(jvmti: Jvmti) -> Self {
        Self { structs: VmStructs::load(), release: jvmti.major_version().max(8), id_lists: OnceLock::new() }
    }

    pub fn is_known_release(&self) -> bool {
        self.release <= NEWEST_RELEASE
    }

    /// The tables, where we also know what they leave out.
    pub fn known_structs(&self) -> Option<&VmStructs> {
        self.structs.as_ref().filter(|_| self.is_known_release())
    }

    pub fn is_on(&self, flag: Flag) -> bool {
        self.structs.as_ref().is_some_and(|structs| flag.is_on(structs))
    }

    /// False if the flag cannot be found.
    pub fn turn_on(&self, flag: Flag) -> bool {
        self.structs.as_ref().is_some_and(|structs| flag.turn_on(structs))
    }

    /// Only for release 8.
    pub fn id_lists(&self) -> Option<&IdLists> {
        let structs = self.structs.as_ref().filter(|_| self.release == 8)?;
        self.id_lists.get_or_init(|| IdLists::new(structs)).as_ref()
    }
}

/// The address of the JVM's own object for a thread, or `None` if the thread is not running.
pub fn java_thread(jvm: Jvm<'_>, thread: Object<'_>) -> Option<usize> {
    let address = jvm.local_frame(|jvm| {
        jvm.with_jni(|env| {
            let thread = jvm.to_jni(env, thread);
            env.get_field(&thread, jni_str!("eetop"), jni_sig!("J"))?.j()
        })
    });
    address.ok()?.ok().map(|address| address as usize).filter(|&address| address != 0)
}

/// The JNIEnv is a field of that object which the tables leave out.
pub fn jni_env_offset(jvm: Jvm<'_>) -> Option<usize> {
    let current = jvm.local_frame(|jvm| java_thread(jvm, jvm.current_thread().ok()?));
    jvm.env_address().checked_sub(current.ok()??)
}
