//! Lets a library ask for the CPU clock of a thread that has ended.
//!
//! A `pthread_t` points into its thread's stack, which libc unmaps some time after the end.

use std::ffi::c_int;

use super::loaded::loaded_libraries;
use super::pages::read_words;
use super::peek::read_memory;
use super::protections::{Replacement, replace_words};

const WORD: usize = size_of::<usize>();
/// The smallest that there is.
const PAGE: usize = 4096;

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
        let mut found = Vec::new();
        for page in (variables.start - variables.start % PAGE..variables.end).step_by(PAGE) {
            let words = read_words::<{ PAGE / WORD }>(page).into_iter().flatten();
            let pointers = (page..).step_by(WORD).zip(words).filter(|&(_, word)| word == old);
            found.extend(pointers.map(|(address, _)| Replacement { address, old, new }));
        }
        // SAFETY: for a thread that is there, the new function is the old one. Our library is never unloaded.
        let _ = unsafe { replace_words(library, &found) };
    }
}
