//! Lets a library ask for the CPU clock of a thread that has ended.
//!
//! A `pthread_t` points into its thread's stack, which libc unmaps some time after the end.

use std::ffi::c_int;

use super::loaded::loaded_libraries;
use super::peek::read_memory;
use super::protections::{Replacement, replace_words};

unsafe extern "C" fn clock_if_there(thread: libc::pthread_t, clock: *mut libc::clockid_t) -> c_int {
    if !read_memory(thread as usize, &mut [0]) {
        return libc::ESRCH;
    }
    // SAFETY: it only reads the thread's record, which is there. `clock` is as the library gave it.
    unsafe { libc::pthread_getcpuclockid(thread, clock) }
}

/// For a library that keeps the address of `pthread_getcpuclockid` in a variable, as `dlsym` gave it.
pub fn guard_thread_clocks(file_name: &str) {
    // SAFETY: the name ends with a NUL.
    let old = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"pthread_getcpuclockid".as_ptr()) }.addr();
    let new = clock_if_there as *const () as usize;
    for library in loaded_libraries().iter().filter(|library| old != 0 && library.file_name() == file_name) {
        let variables = library.segments.last().cloned().unwrap_or_default();
        let (mut words, mut found) = ([[0; size_of::<usize>()]; 512], Vec::new());
        let bytes = size_of_val(&words);
        for page in (variables.start - variables.start % bytes..variables.end).step_by(bytes) {
            if read_memory(page, words.as_flattened_mut()) {
                let pointers =
                    (page..).step_by(size_of::<usize>()).zip(words).filter(|it| it.1 == old.to_ne_bytes());
                found.extend(pointers.map(|(address, _)| Replacement { address, old, new }));
            }
        }
        // SAFETY: for a thread that is there, the new function is the old one. Our library is never unloaded.
        let _ = unsafe { replace_words(library, &found) };
    }
}
