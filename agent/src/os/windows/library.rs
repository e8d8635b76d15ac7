//! Our own library, the JVM's, and the system's.

use std::ffi::{CStr, c_void};
use std::ptr::{self, NonNull};

use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleFileNameW,
    GetModuleHandleA, GetModuleHandleExW, GetProcAddress,
};

/// Where a library that is already loaded begins.
pub(super) fn loaded(name: &CStr) -> Option<NonNull<c_void>> {
    // SAFETY: the name ends with a NUL.
    NonNull::new(unsafe { GetModuleHandleA(name.as_ptr().cast()) })
}

pub(super) fn symbol(library: &CStr, name: &CStr) -> Option<NonNull<c_void>> {
    // SAFETY: neither the JVM nor a system library is ever unloaded, and the name ends with a NUL.
    NonNull::new(unsafe { GetProcAddress(loaded(library)?.as_ptr(), name.as_ptr().cast()) }? as *mut c_void)
}

fn pin_own_library() -> Option<NonNull<c_void>> {
    let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
    let mut library = ptr::null_mut();
    // SAFETY: with that flag the name is any address in the library.
    unsafe { GetModuleHandleExW(flags, pin_own_library as *const u16, &raw mut library) };
    NonNull::new(library)
}

pub fn own_file_name() -> Option<String> {
    const LONGEST_PATH: u32 = 32_768;
    let mut path = vec![0; LONGEST_PATH as usize];
    // SAFETY: the buffer has that length.
    let length = unsafe { GetModuleFileNameW(pin_own_library()?.as_ptr(), path.as_mut_ptr(), LONGEST_PATH) };
    let path = String::from_utf16_lossy(&path[..length as usize]);
    // File names have no case here.
    Some(path.rsplit(['\\', '/']).next()?.to_lowercase())
}

/// Our threads must not be unloaded from under a JVM that closes its agents.
pub fn keep_loaded() {
    pin_own_library();
}

/// The address of a symbol that the JVM exports.
pub fn jvm_symbol(name: &CStr) -> Option<NonNull<c_void>> {
    symbol(c"jvm.dll", name)
}
