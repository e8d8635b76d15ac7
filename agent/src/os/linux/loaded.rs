//! The program and the libraries that the dynamic loader has mapped.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::ops::{ControlFlow, Range};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::fork::NoFork;

/// Where the parts of one of them lie. It may be unloaded at any moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LoadedLibrary {
    /// For the vDSO, only a name.
    pub path: PathBuf,
    /// What the loader has added to each address in the file.
    pub bias: usize,
    /// In order of address.
    pub segments: Vec<Range<usize>>,
    /// From the start of the first executable segment to the end of the last.
    pub code: Range<usize>,
    pub eh_frame_hdr: Range<usize>,
    pub dynamic: Range<usize>,
    /// Its note of GNU properties, if it has one.
    pub properties: Range<usize>,
}

impl LoadedLibrary {
    pub fn file_name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn is_libc(&self) -> bool {
        // No other library defines it, and no program takes its address.
        self.code.contains(&(libc::gnu_get_libc_version as *const () as usize))
    }

    /// Runs `work` while the library cannot be unloaded. `None` if it has been. `work` must not call the loader.
    pub(super) fn while_loaded<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let (mut work, mut result) = (Some(work), None);
        each_library(&mut |info| {
            if info.dlpi_addr as usize != self.bias || library_of(info) != *self {
                return ControlFlow::Continue(());
            }
            result = work.take().map(|work| work());
            ControlFlow::Break(())
        });
        result
    }
}

/// The program comes first, and the libraries in the order in which they were loaded.
pub fn loaded_libraries() -> Vec<LoadedLibrary> {
    let mut libraries = Vec::new();
    each_library(&mut |info| {
        libraries.push(library_of(info));
        ControlFlow::Continue(())
    });
    libraries
}

fn library_of(info: &libc::dl_phdr_info) -> LoadedLibrary {
    // SAFETY: while the loader lists a library, it keeps its name and its program headers in place.
    let (name, headers) = unsafe {
        let headers = info.dlpi_phdr.as_ref().map(|_| info.dlpi_phdr);
        (
            info.dlpi_name.as_ref().map(|_| CStr::from_ptr(info.dlpi_name)).unwrap_or_default(),
            headers.map_or(&[][..], |first| std::slice::from_raw_parts(first, info.dlpi_phnum.into())),
        )
    };
    describe(name, info.dlpi_addr as usize, headers)
}

/// Returns once every `dlopen` that had begun has ended, since `dladdr` takes the same lock.
pub fn await_loader() {
    // SAFETY: all zeros is a valid `Dl_info`, and any address may be asked about.
    unsafe { libc::dladdr(await_loader as *const c_void, &mut std::mem::zeroed()) };
}

/// Changes whenever a library is loaded or unloaded, and is far cheaper than the list.
pub fn library_changes() -> u64 {
    let mut changes = 0;
    each_library(&mut |info| {
        changes = info.dlpi_adds.wrapping_add(info.dlpi_subs);
        ControlFlow::Break(())
    });
    changes
}

fn describe(name: &CStr, bias: usize, headers: &[libc::Elf64_Phdr]) -> LoadedLibrary {
    const PT_GNU_PROPERTY: u32 = 0x6474_E553;
    let path = match name.to_bytes() {
        [] => std::env::current_exe().unwrap_or_default(),
        name => OsStr::from_bytes(name).into(),
    };
    let mut library = LoadedLibrary { path, bias, ..LoadedLibrary::default() };
    for header in headers {
        let start = bias.wrapping_add(header.p_vaddr as usize);
        let range = start..start.saturating_add(header.p_memsz as usize);
        match header.p_type {
            libc::PT_LOAD => {
                if header.p_flags & libc::PF_X != 0 {
                    library.code =
                        if library.code.is_empty() { start } else { library.code.start }..range.end;
                }
                library.segments.push(range);
            }
            libc::PT_GNU_EH_FRAME => library.eh_frame_hdr = range,
            PT_GNU_PROPERTY => library.properties = range,
            libc::PT_DYNAMIC => library.dynamic = range,
            _ => {}
        }
    }
    library
}

type Visitor<'a> = &'a mut dyn FnMut(&libc::dl_phdr_info) -> ControlFlow<()>;

/// The loader's lock is held meanwhile.
fn each_library(mut visit: Visitor<'_>) {
    unsafe extern "C" fn pass_on(info: *mut libc::dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the loader passes a library, and the pointer that it was given below.
        unsafe { (*visit.cast::<Visitor<'_>>())(&*info) }.is_break().into()
    }
    let _no_fork = NoFork::begin();
    // SAFETY: the visitor outlasts the call.
    unsafe { libc::dl_iterate_phdr(Some(pass_on), (&raw mut visit).cast()) };
}
