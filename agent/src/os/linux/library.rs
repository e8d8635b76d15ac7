//! Our own library, the JVM's, and code that belongs to none.

use std::ffi::{CStr, CString, c_void};
use std::ops::Range;
use std::ptr::NonNull;

pub(super) fn file_holding(address: *const c_void) -> Option<CString> {
    // SAFETY: `dladdr` fills the struct with null or with strings that last as long as the library.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let found = libc::dladdr(address, &raw mut info) != 0 && !info.dli_fname.is_null();
        found.then(|| CStr::from_ptr(info.dli_fname).to_owned())
    }
}

/// Opens a library that is already loaded, and pins it.
fn reopen(file: &CStr) -> Option<NonNull<c_void>> {
    // SAFETY: with RTLD_NOLOAD no code is loaded or run.
    NonNull::new(unsafe {
        libc::dlopen(file.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE)
    })
}

/// The name by which this library was loaded, which for a symbolic link is the link's.
pub fn own_file_name() -> Option<String> {
    let path = file_holding(own_file_name as *const c_void)?;
    Some(path.to_string_lossy().rsplit('/').next()?.to_owned())
}

/// Our threads and signal handler must not be unloaded from under a JVM that closes its agents.
pub fn keep_loaded() {
    file_holding(keep_loaded as *const c_void).and_then(|file| reopen(&file));
}

/// The address of a symbol that the JVM exports, also where its launcher loaded it privately.
pub fn jvm_symbol(name: &CStr) -> Option<NonNull<c_void>> {
    // SAFETY: the handle is valid and the name ends with a NUL.
    let find = |library| NonNull::new(unsafe { libc::dlsym(library, name.as_ptr()) });
    find(libc::RTLD_DEFAULT).or_else(|| find(reopen(c"libjvm.so")?.as_ptr()))
}

/// Executable memory that no file backs, which is where a JIT compiler puts its code.
pub fn anonymous_code() -> Vec<Range<usize>> {
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    let range = |line: &str| {
        let mut fields = line.split_ascii_whitespace();
        let (start, end) = fields.next()?.split_once('-')?;
        let is_code =
            fields.next()?.contains('x') && fields.nth(3).is_none_or(|name| name.starts_with("[anon"));
        is_code.then_some(usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?)
    };
    String::from_utf8_lossy(&maps).lines().filter_map(range).collect()
}
