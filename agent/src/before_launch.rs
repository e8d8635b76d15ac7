//! What the library that `hprofrs run` preloads calls in a JDK's launcher.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use hprofrs_launcher::{Archive, CARRIERS, without_words};

use crate::archive::of_this_jvm;
use crate::jvmti::contain_panic;

/// # Safety
/// The launcher's `main` has not begun.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hprofrs_before_launch() {
    // SAFETY: before `main` a launcher has one thread.
    contain_panic(|| unsafe { withdraw_if_barred() });
}

/// Takes the agent of `hprofrs run` out of the environment, if the JVM would not start with it.
///
/// # Safety
/// The process has no other thread.
unsafe fn withdraw_if_barred() {
    let is_runs = |word: &str| {
        word.starts_with("-agentpath:") && word.contains("/libhprofrs.so=") && word.contains(",owner=")
    };
    let Some(objection) = of_this_jvm().and_then(Archive::against_agents) else { return };
    for name in CARRIERS {
        let value = env::var_os(name).unwrap_or_default();
        let rest = without_words(value.as_bytes(), is_runs);
        if rest == without_words(value.as_bytes(), |_| false) {
            continue;
        }
        crate::console::say(&objection);
        // SAFETY: the caller vouches that nobody else reads the environment.
        unsafe {
            if rest.is_empty() { env::remove_var(name) } else { env::set_var(name, OsStr::from_bytes(&rest)) }
        }
    }
}
