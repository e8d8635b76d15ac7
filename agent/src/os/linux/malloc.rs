//! Whose `malloc` the process uses, and what that says of itself.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;

use super::library::file_holding;

type Mallctl = unsafe extern "C" fn(*const c_char, *mut c_void, *mut usize, *mut c_void, usize) -> c_int;
type NumericProperty = unsafe extern "C" fn(*const c_char, *mut usize) -> c_int;

pub enum Malloc {
    /// Its `mallinfo` walks every free list under its arena's lock, so it is never asked.
    Glibc,
    Jemalloc(Mallctl),
    Tcmalloc(NumericProperty),
    /// By the name of its file.
    Other(String),
}

/// Neither figure leaves out pages that were never touched.
#[derive(Clone, Copy, Debug, Default)]
pub struct MallocTotals {
    pub in_use: u64,
    /// Taken from the system and not given back.
    pub held: u64,
}

impl Malloc {
    pub fn detect() -> Self {
        // SAFETY: the name ends with a NUL.
        let find = |name: &CStr| unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
        // Not by its symbol, which `heap=native` redirects.
        let file = file_holding(libc::malloc as *const c_void);
        let beside =
            |name| Some(find(name)).filter(|&symbol| !symbol.is_null() && file_holding(symbol) == file);
        if let Some(symbol) = beside(c"mallctl") {
            // SAFETY: that is its signature in every jemalloc.
            Self::Jemalloc(unsafe { std::mem::transmute::<*mut c_void, Mallctl>(symbol) })
        } else if let Some(symbol) = beside(c"MallocExtension_GetNumericProperty") {
            // SAFETY: that is its signature in every release of gperftools.
            Self::Tcmalloc(unsafe { std::mem::transmute::<*mut c_void, NumericProperty>(symbol) })
        } else if beside(c"gnu_get_libc_version").is_some() {
            Self::Glibc
        } else {
            Self::Other(
                file.unwrap_or_default().to_string_lossy().rsplit('/').next().unwrap_or_default().into(),
            )
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Glibc => "glibc",
            Self::Jemalloc(_) => "jemalloc",
            Self::Tcmalloc(_) => "tcmalloc",
            Self::Other(name) => name,
        }
    }

    /// Both libraries add up counters, each under a lock for a moment, and walk no list of blocks.
    pub fn totals(&self) -> Option<MallocTotals> {
        let number = |name: &CStr| {
            let (mut value, mut size) = (0usize, size_of::<usize>());
            // SAFETY: each name stands for a `size_t`, and the pointers are to locals.
            let is_known = unsafe {
                match self {
                    Self::Jemalloc(ask) => {
                        ask(name.as_ptr(), (&raw mut value).cast(), &mut size, ptr::null_mut(), 0) == 0
                    }
                    Self::Tcmalloc(ask) => ask(name.as_ptr(), &mut value) != 0,
                    _ => false,
                }
            };
            is_known.then_some(value as u64)
        };
        if let Self::Jemalloc(ask) = self {
            let mut epoch = 1u64;
            // SAFETY: it reads one `uint64_t`, and then refreshes the figures.
            unsafe { ask(c"epoch".as_ptr(), ptr::null_mut(), ptr::null_mut(), (&raw mut epoch).cast(), 8) };
            return Some(MallocTotals {
                in_use: number(c"stats.allocated")?,
                held: number(c"stats.resident")?,
            });
        }
        let held = number(c"generic.heap_size")?.saturating_sub(number(c"tcmalloc.pageheap_unmapped_bytes")?);
        Some(MallocTotals { in_use: number(c"generic.current_allocated_bytes")?, held })
    }
}
