//! The events of a virtual thread that comes onto a carrier, and leaves it. OpenJ9 has HotSpot's extensions for them.

use std::sync::OnceLock;

use jvmti_sys::{jvmtiExtensionEvent, jvmtiExtensionEventInfo};

use super::memory::Allocated;
use super::{Capability, Error, Event, JavaVm, Jvm, Jvmti, Object, Result, Subscription};

/// Its methods run on the carrier, and must not call the JVM.
pub trait MountListener: Sync {
    fn mounted(&self, thread_id: i64);
    fn unmounting(&self);
    fn ending(&self, thread_id: i64);
}

pub static MOUNT_EVENTS: Subscription<dyn MountListener> = Subscription::new();

/// The numbers of the two extension events, once they have been enabled.
static NUMBERS: OnceLock<(Jvmti, [i32; 2])> = OnceLock::new();

thread_callbacks! { MOUNT_EVENTS:
    mount(thread;) |listener, jvm| jvm.thread_id(thread).into_iter().for_each(|id| listener.mounted(id));
    unmount(_thread;) |listener, _| listener.unmounting();
    end(thread;) |listener, jvm| jvm.thread_id(thread).into_iter().for_each(|id| listener.ending(id));
}

impl Subscription<dyn MountListener> {
    pub fn listen(&self, vm: JavaVm, listener: &'static dyn MountListener) -> Result<()> {
        let jvmti = self.environment(vm)?;
        jvmti.add_capability(Capability::VirtualThreads)?;
        // The field is looked up now, and not in the middle of a mount.
        jvmti.on_current_thread(|jvm| jvm.thread_id(jvm.current_thread().ok()?));
        let find = |name| jvmti.extension_event(name).ok_or(Error::not_available("VirtualThreadMount"));
        let numbers = [
            find("com.sun.hotspot.events.VirtualThreadMount")?,
            find("com.sun.hotspot.events.VirtualThreadUnmount")?,
        ];
        NUMBERS.get_or_init(|| (jvmti, numbers));
        // SAFETY: all three events pass the two environments and a thread.
        unsafe {
            self.connect(vm, listener, &[(Event::VirtualThreadEnd, end as *const ())])?;
            for (number, callback) in numbers.into_iter().zip([mount as *const (), unmount as _]) {
                let callback = std::mem::transmute::<*const (), jvmtiExtensionEvent>(callback);
                call!(jvmti, SetExtensionEventCallback, number, callback)?;
                // HotSpot needs this too. To some releases of OpenJ9 it is no event's number.
                let _ = jvmti.set_mode(number as u32, true);
            }
        }
        jvmti.enable(Event::VirtualThreadEnd)
    }

    pub fn stop(&self) {
        let Some(&(jvmti, numbers)) = NUMBERS.get() else { return };
        self.cancel();
        for number in numbers {
            let _ = jvmti.set_mode(number as u32, false);
        }
    }
}

impl Jvmti {
    fn extension_event(self, wanted: &str) -> Option<i32> {
        let (mut count, mut list) = (0, Allocated::<jvmtiExtensionEventInfo>::new(self));
        let mut found = None;
        // SAFETY: the list has `count` entries, and each pointer in them is a separate allocation of ours.
        unsafe {
            call!(self, GetExtensionEvents, &raw mut count, list.out()).ok()?;
            for info in list.slice(count) {
                if Allocated::adopt(self, info.id).bytes() == wanted.as_bytes() {
                    found = Some(info.extension_event_index);
                }
                drop(Allocated::adopt(self, info.short_description));
                self.free_parameters(info.params, info.param_count);
            }
        }
        found
    }
}

impl Jvm<'_> {
    /// As `Thread.getId` gives it, which is 0 while the thread's constructor runs.
    pub fn thread_id(self, thread: Object<'_>) -> Option<i64> {
        static FIELD: OnceLock<usize> = OnceLock::new();
        let find = || {
            let class = self.boot_class(c"java/lang/Thread").ok()?;
            let field = self.field_id(class, c"tid", c"J").ok()?;
            Some(FIELD.get_or_init(|| field as usize))
        };
        let field = *FIELD.get().or_else(find)?;
        // SAFETY: it is a field of every thread.
        Some(unsafe { jni!(self.raw_env(), GetLongField, thread.raw(), field as _) })
    }
}
