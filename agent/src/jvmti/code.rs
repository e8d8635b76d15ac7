//! The events about generated code: compiled methods, stubs and the interpreter.

use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;
use std::ops::Range;
use std::{ptr, slice};

use jni::sys::jmethodID;
use jvmti_sys::{jvmtiAddrLocationMap, jvmtiEnv};

use super::memory::Allocated;
use super::{Error, Event, JavaVm, Jvm, Jvmti, LiveMethod, MethodId, Result, Subscription};

pub trait CodeListener: Sync {
    fn method_compiled(&self, jvm: Jvm<'_>, compiled: &Compiled<'_>);
    fn method_unloaded(&self, address: usize);
    fn stub_generated(&self, name: &str, code: Code<'_>);
}

pub static CODE_EVENTS: Subscription<dyn CodeListener> = Subscription::new();

/// Machine code that stays in place for the length of its event.
#[derive(Clone, Copy)]
pub struct Code<'event> {
    start: *const u8,
    size: usize,
    event: PhantomData<&'event ()>,
}

impl Code<'_> {
    /// # Safety
    /// The arguments are those of the event under way.
    unsafe fn from_raw(start: *const c_void, size: i32) -> Option<Self> {
        (!start.is_null() && size > 0).then_some(Self {
            start: start.cast(),
            size: size as usize,
            event: PhantomData,
        })
    }

    pub fn place(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.size
    }

    /// The JVM may be patching a call meanwhile, and either state of it will do.
    pub fn to_vec(self) -> Vec<u8> {
        // SAFETY: all of it is mapped during the event.
        (0..self.size).map(|offset| unsafe { self.start.add(offset).read_volatile() }).collect()
    }
}

pub struct Compiled<'event> {
    pub method: MethodId,
    pub code: Code<'event>,
    map: &'event [jvmtiAddrLocationMap],
    compile_info: *const c_void,
}

/// The code from `address` up to the next origin's came from this bytecode.
pub struct Origin {
    pub address: usize,
    pub method: MethodId,
    pub bytecode_index: i64,
}

/// Begins each record of HotSpot's `compile_info`, as `jvmticmlr.h` declares it.
#[repr(C)]
struct RecordHeader {
    kind: i32,
    version: [i32; 2],
    next: *const RecordHeader,
}

#[repr(C)]
struct InlineRecord {
    header: RecordHeader,
    count: i32,
    places: *const InlinedPlace,
}

/// The frames at one address, innermost first.
#[repr(C)]
struct InlinedPlace {
    address: usize,
    depth: i32,
    methods: *const usize,
    bytecode_indexes: *const i32,
}

/// # Safety
/// The pointer is null, or is to that many elements.
unsafe fn array<'a, T>(start: *const T, length: i32) -> &'a [T] {
    if start.is_null() || length <= 0 {
        &[]
    } else {
        // SAFETY: as the caller promises.
        unsafe { slice::from_raw_parts(start, length as usize) }
    }
}

impl Compiled<'_> {
    /// As `CLASS.METHOD`.
    ///
    /// # Safety
    /// The JVM keeps the method's class loaded during the event.
    pub unsafe fn name(&self, jvm: Jvm<'_>) -> Option<String> {
        let (mut name, unwanted) = (Allocated::new(jvm.jvmti), ptr::null_mut::<*mut c_char>());
        // SAFETY: the caller vouches for the id, and the descriptors may be left out.
        let method = unsafe {
            let method = LiveMethod::assume(self.method);
            call!(jvm.jvmti, GetMethodName, method.0, name.out(), unwanted, unwanted).ok()?;
            method
        };
        Some(jvm.class_signature(jvm.declaring_class(method)?).ok()?.java_name() + "." + &name.text())
    }

    /// As the specification has them, which shows no inlined method. OpenJ9 gives none.
    pub fn origins(&self) -> Vec<Origin> {
        let origin = |entry: &jvmtiAddrLocationMap| Origin {
            address: entry.start_address as usize,
            method: self.method,
            bytecode_index: entry.location,
        };
        self.map.iter().map(origin).collect()
    }

    /// With the innermost inlined method at each place.
    ///
    /// # Safety
    /// The JVM is HotSpot. Others pass something else as `compile_info`.
    pub unsafe fn hotspot_origins(&self) -> Vec<Origin> {
        const INLINE_INFO: i32 = 2;
        let (mut origins, mut start) = (Vec::new(), self.code.place().start);
        // SAFETY: the records last for the event, their counts are their arrays', and the ids are this JVM's.
        unsafe {
            let mut record = self.compile_info.cast::<RecordHeader>();
            while record.as_ref().is_some_and(|header| header.kind != INLINE_INFO) {
                record = (*record).next;
            }
            let Some(record) = record.cast::<InlineRecord>().as_ref() else { return origins };
            for place in array(record.places, record.count) {
                let innermost =
                    array(place.methods, place.depth).iter().zip(array(place.bytecode_indexes, place.depth));
                // HotSpot notes a place at the end of its instructions.
                let address = std::mem::replace(&mut start, place.address);
                origins.extend(innermost.take(1).map(|(&method, &index)| Origin {
                    address,
                    method: MethodId(method),
                    bytecode_index: index.into(),
                }));
            }
        }
        origins
    }
}

unsafe extern "C" fn compiled_method_load(
    _: *mut jvmtiEnv,
    method: jmethodID,
    size: i32,
    start: *const c_void,
    map_length: i32,
    map: *const jvmtiAddrLocationMap,
    compile_info: *const c_void,
) {
    CODE_EVENTS.deliver(|jvmti, listener| {
        // SAFETY: these are the event's arguments.
        let (method, code, map) =
            unsafe { (MethodId(method as usize), Code::from_raw(start, size)?, array(map, map_length)) };
        jvmti.on_current_thread(|jvm| {
            listener.method_compiled(jvm, &Compiled { method, code, map, compile_info })
        })
    });
}

extern "C" fn compiled_method_unload(_: *mut jvmtiEnv, _: jmethodID, start: *const c_void) {
    CODE_EVENTS.deliver(|_, listener| listener.method_unloaded(start as usize));
}

unsafe extern "C" fn dynamic_code_generated(
    _: *mut jvmtiEnv,
    name: *const c_char,
    start: *const c_void,
    size: i32,
) {
    CODE_EVENTS.deliver(|_, listener| {
        // SAFETY: these are the event's arguments, and the name ends with a NUL.
        let (name, code) = unsafe { (CStr::from_ptr(name.as_ref()?), Code::from_raw(start, size)?) };
        listener.stub_generated(&name.to_string_lossy(), code);
        Some(())
    });
}

impl Subscription<dyn CodeListener> {
    pub fn listen(&self, vm: JavaVm, listener: &'static dyn CodeListener) -> Result<()> {
        let callbacks = [
            (Event::CompiledMethodLoad, compiled_method_load as *const ()),
            (Event::CompiledMethodUnload, compiled_method_unload as _),
            (Event::DynamicCodeGenerated, dynamic_code_generated as _),
        ];
        // SAFETY: each callback has its event's signature.
        unsafe { self.connect(vm, listener, &callbacks) }
    }
}

impl Jvmti {
    /// Sends the event for all the code that exists already, on this thread.
    pub fn replay(self, event: Event) -> Result<()> {
        const FUNCTION: &str = "GenerateEvents";
        type Function = unsafe extern "C" fn(*mut jvmtiEnv, u32) -> u32;
        // SAFETY: integers stand in for enums of the same size that lack some values.
        Error::check(FUNCTION, unsafe {
            let declared = (**self.raw()).GenerateEvents.ok_or(Error::not_available(FUNCTION))?;
            std::mem::transmute::<*const (), Function>(declared as *const ())(self.raw(), event as u32)
        })
    }
}
