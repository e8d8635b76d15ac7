//! The JVMTI agent. `docs/architecture.md` has the map and the invariants.
//!
//! ```text
//! timer signal -> stack walk -> rings ---+
//!                                        +-> resolver thread -> writer thread -> file
//! JVMTI callbacks -> channel ------------+   (ids to names)     (model, totals)
//! ```
#![cfg_attr(
    not(own_walker),
    allow(dead_code, unused_imports, reason = "much serves only our own stack walker")
)]

#[cfg(all(own_walker, any(target_arch = "aarch64", test)))]
#[cfg_attr(
    not(target_arch = "aarch64"),
    allow(dead_code, unused_imports, reason = "here only its tests run")
)]
mod a64;
mod archive;
#[cfg(unix)]
mod before_launch;
mod budget;
mod console;
mod context;
mod facts;
mod frame;
mod gc;
mod heap_dump;
mod java_api;
mod jvm_memory;
mod jvmti;
mod labels;
mod memory;
mod method_ids;
#[cfg(own_walker)]
mod native;
mod non_java_threads;
mod os;
mod own_work;
mod pace;
mod resolver;
mod rewriting;
mod rings;
mod session;
mod sources;
mod stack_buffer;
mod threads;
mod vm;
mod writer;

use std::ffi::{CStr, c_char, c_void};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use hprofrs_options::protocol::{self, BUSY, REFUSED};
use hprofrs_options::{Defaults, OnFailure, Options, with_environment};
use jni::sys::{JNI_ERR, JNI_OK};

use console::Refusal;
use jvmti::JavaVm;
use jvmti::jar::{Caller, Class};

/// The JVM calls this before it starts, for `-agentpath`, `-agentlib` and `-Xrun`.
///
/// # Safety
/// Only the JVM may call it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Agent_OnLoad(
    vm: *mut jni::sys::JavaVM,
    options: *const c_char,
    _: *mut c_void,
) -> i32 {
    // SAFETY: the JVM passes itself, and null or a string.
    unsafe { enter(vm, options, on_load) }
}

/// A running JVM calls this for `hprofrs attach` and `jcmd PID JVMTI.agent_load`.
///
/// # Safety
/// Only the JVM may call it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Agent_OnAttach(
    vm: *mut jni::sys::JavaVM,
    options: *const c_char,
    _: *mut c_void,
) -> i32 {
    // SAFETY: the JVM passes itself, and null or a string.
    unsafe { enter(vm, options, on_attach) }
}

/// The jar calls this as its class is initialised, and after it has loaded the library that it carries. A JVM also
/// looks for it in the libraries of its agents.
#[unsafe(no_mangle)]
extern "system" fn Java_hprofrs_Agent_connect(caller: Caller<'_>, class: Class<'_>) -> i64 {
    jvmti::contain_panic(settle_in);
    java_api::connect(caller, class)
}

/// # Safety
/// The pointers are those that the JVM gave to an entry point.
unsafe fn enter(
    vm: *mut jni::sys::JavaVM,
    options: *const c_char,
    work: fn(JavaVm, &[u8], Defaults) -> i32,
) -> i32 {
    // SAFETY: the caller vouches for both.
    let (vm, options) = unsafe { (JavaVm::from_raw(vm), options.as_ref().map(|text| CStr::from_ptr(text))) };
    let status = jvmti::contain_panic(|| {
        settle_in();
        let defaults = Defaults::for_library(&os::own_file_name().unwrap_or_default());
        Some(work(vm?, &os::text_from_jvm(options.unwrap_or_default().to_bytes()), defaults))
    });
    status.flatten().unwrap_or(JNI_ERR)
}

/// Comes first at every entry point.
fn settle_in() {
    report_first_panic();
    // A JVM closes a library that has refused, or whose class loader is gone. Ours may by then have a handler or a
    // callback in place.
    os::keep_loaded();
    jvmti::jar::serve(java_api::natives);
}

fn on_load(vm: JavaVm, text: &[u8], defaults: Defaults) -> i32 {
    static LOADED: AtomicBool = AtomicBool::new(false);
    session::begin_before_main(
        &with_environment(text, defaults),
        defaults,
        |options, on_failure| match LOADED.swap(true, Ordering::Relaxed) {
            true => Err(Refusal::LoadedTwice),
            false => session::load(vm, options, on_failure),
        },
    );
    JNI_OK
}

fn on_attach(vm: JavaVm, text: &[u8], defaults: Defaults) -> i32 {
    vm.move_to_original();
    let attached = Options::parse(text, defaults)
        .map_err(Refusal::BadOption)
        .and_then(|options| session::attach(vm, options));
    let Err(refusal) = attached else { return JNI_OK };
    let (status, reason) = match refusal {
        Refusal::LoadedTwice => (BUSY, "this JVM is being profiled already".to_owned()),
        other => (REFUSED, other.to_string()),
    };
    if OnFailure::find_in(text).owner.is_none_or(|lock_file| protocol::reply(&lock_file, &reason).is_err()) {
        console::say(reason);
    }
    status
}

/// The hook belongs to our own copy of the standard library, so no other Rust code in the process has it.
fn report_first_panic() {
    std::panic::set_hook(Box::new(|panic| {
        static FIRST: Once = Once::new();
        FIRST.call_once(|| {
            console::say(format_args!("internal error, the profile may be incomplete: {panic}"))
        });
    }));
}
