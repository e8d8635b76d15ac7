//! The events and calls that tell who waits for a lock, and who holds it.

use std::ffi::CString;
use std::ptr;

use hprofrs_bytecode::parking;
use hprofrs_model::OwnedMonitor;
use jni::objects::{JLongArray, JString};
use jni::sys::{JNIEnv, jclass, jfieldID, jobject};
use jni::{JValue, jni_sig, jni_str};
use jvmti_sys::jvmtiMonitorUsage;

use super::memory::Allocated;
use super::rewriting::{ClassHook, Hooked, Native};
use super::{Error, Event, Global, JavaVm, Jvm, LiveMethod, Object, Result, Subscription, hold_thread_ends};

/// Each call comes on the thread that waits, which may be a virtual one that changes its carrier meanwhile.
pub trait MonitorListener: Sync {
    fn entering(&self, jvm: Jvm<'_>, thread: Object<'_>, monitor: Object<'_>);
    fn entered(&self, jvm: Jvm<'_>, thread: Object<'_>);
    fn waiting(&self, jvm: Jvm<'_>, thread: Object<'_>, monitor: Object<'_>, timeout_ms: u64);
    fn waited(&self, jvm: Jvm<'_>, thread: Object<'_>, monitor: Object<'_>);
}

/// The same for the locks of `java.util.concurrent`.
pub trait ParkListener: ClassHook {
    fn parking(&self, jvm: Jvm<'_>, thread: Object<'_>, lock: Object<'_>);
    fn parked(&self, jvm: Jvm<'_>, thread: Object<'_>);
    /// Once after each [`Jvm::watch_release`], on a thread that still holds the lock.
    fn releasing(&self, jvm: Jvm<'_>, thread: Object<'_>, lock: Object<'_>);
}

pub static MONITOR_EVENTS: Subscription<dyn MonitorListener> = Subscription::new();
static PARKS: Subscription<dyn ParkListener> = Subscription::new();

thread_callbacks! { MONITOR_EVENTS:
    contended_enter(thread, monitor;) |listener, jvm| listener.entering(jvm, thread, monitor);
    contended_entered(thread, _monitor;) |listener, jvm| listener.entered(jvm, thread);
    wait(thread, monitor; timeout: i64) |listener, jvm| listener.waiting(jvm, thread, monitor, timeout.max(0) as u64);
    waited(thread, monitor; _has_timed_out: u8) |listener, jvm| listener.waited(jvm, thread, monitor);
}

impl Subscription<dyn MonitorListener> {
    pub fn listen(&self, vm: JavaVm, listener: &'static dyn MonitorListener) -> Result<()> {
        let callbacks = [
            (Event::MonitorContendedEnter, contended_enter as *const ()),
            (Event::MonitorContendedEntered, contended_entered as _),
            (Event::MonitorWait, wait as _),
            (Event::MonitorWaited, waited as _),
        ];
        // SAFETY: each callback has its event's signature.
        unsafe { self.connect(vm, listener, &callbacks) }
    }
}

impl Hooked for dyn ParkListener {
    fn subscription() -> &'static Subscription<Self> {
        &PARKS
    }

    fn natives() -> Vec<Native> {
        unsafe extern "system" fn before<const IS_RELEASE: bool>(
            env: *mut JNIEnv,
            _: jclass,
            thread: jobject,
            lock: jobject,
        ) {
            // SAFETY: the JVM passes the current thread's JNIEnv, and references that last for the call.
            PARKS.deliver(|jvmti, listener| unsafe {
                let (thread, lock) = Object::from_raw(thread).zip(Object::from_raw(lock))?;
                let tell = if IS_RELEASE { ParkListener::releasing } else { ParkListener::parking };
                tell(listener, Jvm::from_raw(jvmti, env), thread, lock);
                Some(())
            });
        }
        unsafe extern "system" fn after(env: *mut JNIEnv, _: jclass, thread: jobject) {
            // SAFETY: as above.
            PARKS.deliver(|jvmti, listener| unsafe {
                Object::from_raw(thread).map(|thread| listener.parked(Jvm::from_raw(jvmti, env), thread))
            });
        }
        vec![
            Native(parking::NATIVE_PARKING, before::<false> as _),
            Native(parking::NATIVE_RELEASING, before::<true> as _),
            Native(parking::NATIVE_PARKED, after as _),
        ]
    }
}

/// Reads threads and locks without running Java code. Whatever is passed as a thread must be one.
pub struct LockFields {
    thread_id: jfieldID,
    park_blocker: jfieldID,
    exclusive_owner: jfieldID,
    ownable_class: Global,
    virtual_class: Option<Global>,
}

// SAFETY: the id of a boot class's field is valid on every thread, for the life of the JVM.
unsafe impl Send for LockFields {}
// SAFETY: as above.
unsafe impl Sync for LockFields {}

impl LockFields {
    pub fn find(jvm: Jvm<'_>) -> Result<Self> {
        let thread = jvm.boot_class(c"java/lang/Thread")?;
        let ownable = jvm.boot_class(c"java/util/concurrent/locks/AbstractOwnableSynchronizer")?;
        let virtual_class = jvm.boot_class(c"java/lang/BaseVirtualThread").ok();
        Ok(Self {
            thread_id: jvm.field_id(thread, c"tid", c"J")?,
            park_blocker: jvm.field_id(thread, c"parkBlocker", c"Ljava/lang/Object;")?,
            exclusive_owner: jvm.field_id(ownable, c"exclusiveOwnerThread", c"Ljava/lang/Thread;")?,
            ownable_class: jvm.global(ownable).ok_or(Error::not_available("NewGlobalRef"))?,
            virtual_class: virtual_class.and_then(|class| jvm.global(class)),
        })
    }

    /// 0 while the thread's constructor runs.
    pub fn thread_id(&self, jvm: Jvm<'_>, thread: Object<'_>) -> i64 {
        // SAFETY: it is a field of every thread.
        unsafe { jni!(jvm.raw_env(), GetLongField, thread.raw(), self.thread_id) }
    }

    pub fn is_virtual(&self, jvm: Jvm<'_>, thread: Object<'_>) -> bool {
        self.virtual_class.as_ref().is_some_and(|class| jvm.is_instance(thread, class.object()))
    }

    pub fn park_blocker<'frame>(&self, jvm: Jvm<'frame>, thread: Object<'_>) -> Option<Object<'frame>> {
        // SAFETY: it is a field of every thread, and the call gives null or a local reference.
        unsafe { Object::from_raw(jni!(jvm.raw_env(), GetObjectField, thread.raw(), self.park_blocker)) }
    }

    /// `None` also for an object that is no synchronizer, and for one that is held in shared mode.
    pub fn exclusive_owner<'frame>(&self, jvm: Jvm<'frame>, lock: Object<'_>) -> Option<Object<'frame>> {
        if !jvm.is_instance(lock, self.ownable_class.object()) {
            return None;
        }
        // SAFETY: the object has the field, and the call gives null or a local reference.
        unsafe { Object::from_raw(jni!(jvm.raw_env(), GetObjectField, lock.raw(), self.exclusive_owner)) }
    }
}

pub struct MethodCode {
    pub modifiers: u16,
    /// HotSpot may have put opcodes of its own in the place of those that load, store or call.
    pub bytes: Vec<u8>,
}

/// A thread that the JVM's own detector finds deadlocked.
pub struct StuckThread {
    pub id: i64,
    pub lock_class: String,
    pub holder_id: i64,
}

impl<'frame> Jvm<'frame> {
    /// Of an object's class, such as `Ljava/lang/String;`.
    pub fn signature_of(self, object: Object<'_>) -> Option<String> {
        self.class_signature(self.class_of(object)?).ok().map(|signature| signature.text())
    }

    /// Tells the helper class which lock's next release is wanted, if any.
    pub fn watch_release(self, helper: Object<'_>, lock: Option<Object<'_>>) -> Option<()> {
        let (name, descriptor) =
            (CString::new(parking::WATCHED.0).ok()?, CString::new(parking::WATCHED.1).ok()?);
        // SAFETY: the field is found by its type, which takes any object.
        unsafe {
            let field = checked!(self, GetStaticFieldID, helper.raw(), name.as_ptr(), descriptor.as_ptr())?;
            jni!(
                self.raw_env(),
                SetStaticObjectField,
                helper.raw(),
                field,
                lock.map_or(ptr::null_mut(), Object::raw)
            );
        }
        Some(())
    }

    /// The word in which one of [`parking::QUEUES`] counts its holders.
    pub fn lock_state(self, lock: Object<'_>) -> Option<i64> {
        let mut classes = std::iter::successors(self.class_of(lock), |&class| self.superclass(class));
        let (class, is_int) = classes.find_map(|class| {
            let name = self.class_signature(class).ok()?.java_name().replace('.', "/");
            Some((class, parking::QUEUES.iter().position(|&queue| queue == name)? == 0))
        })?;
        // SAFETY: the object is of this class, and the field is read as the type by which it was found.
        unsafe {
            let descriptor = if is_int { c"I" } else { c"J" };
            let field = self.field_id(class, c"state", descriptor).ok()?;
            Some(match is_int {
                true => jni!(self.raw_env(), GetIntField, lock.raw(), field).into(),
                false => jni!(self.raw_env(), GetLongField, lock.raw(), field),
            })
        }
    }

    /// A new local reference as a number. In HotSpot that is the address of a plain pointer to the object.
    pub fn local_handle(self, object: Object<'_>) -> usize {
        // SAFETY: the reference is valid.
        unsafe { jni!(self.raw_env(), NewLocalRef, object.raw()) as usize }
    }

    /// It needs [`Capability::Bytecodes`](super::Capability::Bytecodes).
    pub fn method_code(self, method: LiveMethod<'_>) -> Option<MethodCode> {
        let mut modifiers = 0;
        // SAFETY: the id is valid.
        unsafe { call!(self.jvmti, GetMethodModifiers, method.0, &raw mut modifiers) }.ok()?;
        Some(MethodCode { modifiers: modifiers as u16, bytes: self.bytecodes(method).unwrap_or_default() })
    }

    /// `None` if the JVM does not say, as HotSpot does not after an attach.
    pub fn owns_monitor(self, thread: Object<'_>, monitor: Object<'_>) -> Option<bool> {
        let owns = |jvm: Jvm<'_>| {
            Some(jvm.owned_monitors(thread)?.into_iter().any(|owned| jvm.is_same(owned, monitor)))
        };
        self.local_frame(owns).ok()?
    }

    pub fn owned_monitors(self, thread: Object<'_>) -> Option<Vec<Object<'frame>>> {
        let (mut count, mut monitors) = (0, Allocated::<jobject>::new(self.jvmti));
        // SAFETY: the call gives `count` local references in the current frame.
        self.before_end(thread, || unsafe {
            call!(self.jvmti, GetOwnedMonitorInfo, thread.raw(), &raw mut count, monitors.out()).ok()?;
            self.expect_references(count);
            Some(monitors.slice(count).iter().filter_map(|&monitor| Object::from_raw(monitor)).collect())
        })
    }

    pub fn contended_monitor(self, thread: Object<'_>) -> Option<Object<'frame>> {
        let mut monitor = ptr::null_mut();
        // SAFETY: the call gives null or a local reference in the current frame.
        self.before_end(thread, || unsafe {
            call!(self.jvmti, GetCurrentContendedMonitor, thread.raw(), &raw mut monitor).ok()?;
            Object::from_raw(monitor)
        })
    }

    /// It stops the world once. From JDK 23 on it leaves virtual threads out.
    pub fn monitor_usage(self, monitor: Object<'_>) -> Option<OwnedMonitor<Object<'frame>>> {
        let (signature, mut usage) = (self.signature_of(monitor)?, jvmtiMonitorUsage::default());
        // The call locks the records of the owner and of each waiter.
        let _ends = self.frees_threads_in_use().then(hold_thread_ends);
        // SAFETY: the call fills `usage` with local references, in two arrays of ours that have these lengths.
        unsafe {
            call!(self.jvmti, GetObjectMonitorUsage, monitor.raw(), &raw mut usage).ok()?;
            self.expect_references(usage.waiter_count.saturating_add(usage.notify_waiter_count));
            let threads = |array, count| {
                let array = Allocated::<jobject>::adopt(self.jvmti, array);
                array
                    .slice(count)
                    .iter()
                    .map(|&thread| Object::from_raw(thread))
                    .filter(Option::is_some)
                    .collect()
            };
            Some(OwnedMonitor {
                signature,
                owner: Object::from_raw(usage.owner),
                entry_count: usage.entry_count.max(0) as u32,
                waiting_to_enter: threads(usage.waiters, usage.waiter_count),
                waiting_to_be_notified: threads(usage.notify_waiters, usage.notify_waiter_count),
            })
        }
    }

    /// Runs Java code of the module `java.management`.
    pub fn stuck_threads(self) -> Result<Vec<StuckThread>> {
        self.with_jni(|env| {
            let factory = jni_str!("java/lang/management/ManagementFactory");
            let signature = jni_sig!("()Ljava/lang/management/ThreadMXBean;");
            let bean = env.call_static_method(factory, jni_str!("getThreadMXBean"), signature, &[])?.l()?;
            let array =
                env.call_method(&bean, jni_str!("findDeadlockedThreads"), jni_sig!("()[J"), &[])?.l()?;
            if array.is_null() {
                return Ok(Vec::new());
            }
            let array = env.cast_local::<JLongArray>(array)?;
            let mut ids = vec![0; array.len(env)?];
            array.get_region(env, 0, &mut ids)?;
            let stuck = |id| {
                env.with_local_frame(8, |env| {
                    let signature = jni_sig!("(J)Ljava/lang/management/ThreadInfo;");
                    let info = env
                        .call_method(&bean, jni_str!("getThreadInfo"), signature, &[JValue::Long(id)])?
                        .l()?;
                    let holder_id =
                        env.call_method(&info, jni_str!("getLockOwnerId"), jni_sig!("()J"), &[])?.j()?;
                    let lock = env.call_method(
                        &info,
                        jni_str!("getLockName"),
                        jni_sig!("()Ljava/lang/String;"),
                        &[],
                    )?;
                    let lock = env.cast_local::<JString>(lock.l()?)?.try_to_string(env)?;
                    let lock_class = lock.rsplit_once('@').map_or(&*lock, |(class, _)| class).to_owned();
                    Ok(StuckThread { id, lock_class, holder_id })
                })
            };
            ids.into_iter().map(stuck).collect()
        })
    }
}
