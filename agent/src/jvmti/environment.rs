//! The JVM, and a JVMTI environment in it: the calls that need no Java thread.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use jvmti_sys::{JVMTI_VERSION_1_2, jvmtiCapabilities, jvmtiEnv, jvmtiPhase};

use super::{Error, Result};

static VM: AtomicPtr<jni::sys::JavaVM> = AtomicPtr::new(ptr::null_mut());

/// Proof that a JVM has loaded the agent. A process has only one.
#[derive(Clone, Copy)]
pub struct JavaVm(());

impl JavaVm {
    /// # Safety
    /// The pointer is the one that the JVM gave to an entry point of the agent, which has not returned.
    pub unsafe fn from_raw(vm: *mut jni::sys::JavaVM) -> Option<Self> {
        let _ = VM.compare_exchange(ptr::null_mut(), NonNull::new(vm)?.as_ptr(), Release, Relaxed);
        Some(Self(()))
    }

    #[inline]
    pub(super) fn known() -> Option<Self> {
        (!VM.load(Acquire).is_null()).then_some(Self(()))
    }

    /// # Safety
    /// The JNIEnv is the current thread's.
    pub(super) unsafe fn of_thread(env: *mut jni::sys::JNIEnv) -> Self {
        let mut original = ptr::null_mut();
        // SAFETY: the caller vouches for it.
        if unsafe { jni!(env, GetJavaVM, &raw mut original) } == jni::sys::JNI_OK {
            VM.store(original, Release);
        }
        Self(())
    }

    /// OpenJ9 gives each agent a copy of its `JavaVM`, and frees that when an attach fails, though a session may
    /// still run. This moves to the original, once the current thread is a Java thread.
    pub fn move_to_original(self) {
        let Some(env) = self.interface(jni::sys::JNI_VERSION_1_6) else { return };
        // SAFETY: GetEnv has just given this thread's JNIEnv.
        unsafe { Self::of_thread(env.cast().as_ptr()) };
    }

    /// A new environment, with capabilities and tags of its own.
    pub fn new_environment(self) -> Result<Jvmti> {
        let env = self.interface(JVMTI_VERSION_1_2 as i32).ok_or(Error::not_available("GetEnv"))?;
        Ok(Jvmti { env: env.cast(), vm: self })
    }

    pub(super) fn interface(self, version: i32) -> Option<NonNull<c_void>> {
        let (vm, mut interface) = (VM.load(Acquire), ptr::null_mut());
        // SAFETY: the pointer stays valid, and GetEnv may be called on any thread.
        let status = unsafe { ((**vm).v1_2.GetEnv)(vm, &raw mut interface, version) };
        NonNull::new(interface).filter(|_| status == jni::sys::JNI_OK)
    }
}

/// The number of a capability's bit.
#[derive(Clone, Copy, Debug)]
pub enum Capability {
    TagObjects = 0,
    Bytecodes = 3,
    OwnedMonitorInfo = 5,
    CurrentContendedMonitor = 6,
    MonitorInfo = 7,
    SourceFileNames = 11,
    LineNumbers = 12,
    CompiledMethodLoadEvents = 27,
    MonitorEvents = 28,
    GarbageCollectionEvents = 31,
    RetransformClasses = 37,
    HeapExhaustionEvents = 39,
    SampledObjectAllocEvents = 43,
    VirtualThreads = 44,
}

impl Capability {
    /// The words of a `jvmtiCapabilities`, whose bit fields are laid out from the low end.
    fn bits(self) -> [u32; 4] {
        let mut bits = [0; 4];
        bits[self as usize / 32] = 1 << (self as usize % 32);
        bits
    }
}

#[derive(Clone, Copy)]
pub struct Jvmti {
    env: NonNull<jvmtiEnv>,
    vm: JavaVm,
}

// SAFETY: unlike a JNIEnv, a JVMTI environment works across threads.
unsafe impl Send for Jvmti {}
// SAFETY: as above.
unsafe impl Sync for Jvmti {}

impl Jvmti {
    pub(super) fn raw(self) -> *mut jvmtiEnv {
        self.env.as_ptr()
    }

    pub fn vm(self) -> JavaVm {
        self.vm
    }

    /// Runs `work` with a second environment, whose tags are all dropped afterwards.
    pub fn with_scratch_environment<T>(self, work: impl FnOnce(Jvmti) -> T) -> Result<T> {
        let scratch = self.vm.new_environment()?;
        let result = scratch.add_capability(Capability::TagObjects).map(|()| work(scratch));
        // SAFETY: no event is enabled in it, and `work`, the only user of the handle, has returned.
        let _ = unsafe { call!(scratch, DisposeEnvironment) };
        result
    }

    /// The same for a JVM that is about to end. Dropping millions of tags takes long, and would then serve nobody.
    pub fn with_last_environment<T>(self, work: impl FnOnce(Jvmti) -> T) -> Result<T> {
        let last = self.vm.new_environment()?;
        last.add_capability(Capability::TagObjects).map(|()| work(last))
    }

    pub fn add_capability(self, capability: Capability) -> Result<()> {
        let bits = capability.bits();
        // SAFETY: the struct is four such words.
        unsafe { call!(self, AddCapabilities, bits.as_ptr().cast::<jvmtiCapabilities>()) }
    }

    /// For one that only one environment can hold at a time.
    pub fn release_capability(self, capability: Capability) {
        let bits = capability.bits();
        // SAFETY: the struct is four such words.
        let _ = unsafe { call!(self, RelinquishCapabilities, bits.as_ptr().cast::<jvmtiCapabilities>()) };
    }

    /// False while the JVM loads its agents, before it runs any code.
    pub fn has_started(self) -> bool {
        let mut phase = jvmtiPhase::JVMTI_PHASE_ONLOAD;
        // SAFETY: the pointer is to a local.
        let _ = unsafe { call!(self, GetPhase, &raw mut phase) };
        !matches!(phase, jvmtiPhase::JVMTI_PHASE_ONLOAD)
    }

    /// From JDK 9 on this is the Java version; before, it is 1.
    pub fn major_version(self) -> u32 {
        let mut version = 0;
        // SAFETY: the pointer is to a local.
        let _ = unsafe { call!(self, GetVersionNumber, &raw mut version) };
        (version as u32 >> 16) & 0xFFF
    }

    /// The mean number of bytes between allocation samples.
    pub fn set_heap_sampling_interval(self, bytes: u32) -> Result<()> {
        const FUNCTION: &str = "SetHeapSamplingInterval";
        const SLOT: usize = 155;
        type Function = unsafe extern "C" fn(*mut jvmtiEnv, i32) -> u32;
        if self.major_version() < 11 {
            return Err(Error::not_available(FUNCTION));
        }
        // SAFETY: from JVMTI 11 on, the table goes on past what `jvmti-sys` declares, with this function.
        Error::check(FUNCTION, unsafe {
            let function = (*self.raw()).cast::<Function>().add(SLOT).read();
            function(self.raw(), bytes.min(i32::MAX as u32) as i32)
        })
    }
}
