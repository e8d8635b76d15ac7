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
    let mut code = Vec::new();
    let _ = super::pages::each_mapping(|mapping| {
        code.extend((mapping.access.contains('x') && mapping.name.is_empty()).then_some(mapping.range));
    });
    code
}
