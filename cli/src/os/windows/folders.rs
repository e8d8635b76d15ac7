//! Folders for the agent library and for its profiles, and how a JVM is told of them.

use std::ffi::OsString;
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::path::{self, Path, PathBuf};
use std::{env, io};

use anyhow::{Context, Result};
use tempfile::TempDir;
use windows_sys::Win32::Storage::FileSystem::GetShortPathNameW;

pub const CACHE_VARIABLE: &str = "LOCALAPPDATA";
pub const TEMPORARY_VARIABLE: &str = "TMP";

pub fn cache_folder() -> Option<PathBuf> {
    env::var_os(CACHE_VARIABLE).map(PathBuf::from).filter(|path| path.is_absolute())
}

pub fn shared_temporary_folder() -> Option<PathBuf> {
    Some(PathBuf::from(env::var_os("SystemRoot")?).join("Temp"))
}

/// JVMs run the code in it, so it is never one that another user could have filled.
pub fn private_folder(parent: &Path) -> io::Result<PathBuf> {
    Ok(fresh_folder("hprofrs-", parent)?.keep())
}

/// Windows gives a new folder in a temporary one to its maker alone.
pub fn fresh_folder(prefix: &str, parent: &Path) -> io::Result<TempDir> {
    tempfile::Builder::new().prefix(prefix).tempdir_in(parent)
}

/// A name of the folder by which a JVM can load a library from it. The JVM knows only the letters of the system's
/// ANSI code page.
pub fn loadable(folder: &Path) -> Result<PathBuf> {
    name_that(folder, |name| name.is_ascii()).with_context(|| {
        format!("a JVM may be unable to spell {}, which has no short name", folder.display())
    })
}

/// A name of the folder that an agent's option can hold. Making a link would take a privilege.
pub fn name_for_option(folder: &Path, _spare: &Path) -> io::Result<PathBuf> {
    let misleads = |name: &str| [",", "@pid@", "@host@", "@time@"].iter().any(|part| name.contains(part));
    name_that(&path::absolute(folder)?, |name| !misleads(name))
        .ok_or_else(|| io::Error::other("its path has a comma or an @NAME@, and it has no short name"))
}

fn name_that(folder: &Path, fits: impl Fn(&str) -> bool) -> Option<PathBuf> {
    let fitting = |path: &PathBuf| path.to_str().is_some_and(&fits);
    Some(folder.to_owned()).filter(fitting).or_else(|| short_name(folder).filter(fitting))
}

/// In the 8.3 form, on a volume that keeps those.
fn short_name(path: &Path) -> Option<PathBuf> {
    const LONGEST: u32 = 32_768;
    let long: Vec<u16> = path.as_os_str().encode_wide().chain([0]).collect();
    let mut short = vec![0; LONGEST as usize];
    // SAFETY: the path ends with a NUL, and the buffer has that length.
    let length = unsafe { GetShortPathNameW(long.as_ptr(), short.as_mut_ptr(), LONGEST) };
    short
        .get(..length as usize)
        .filter(|units| !units.is_empty())
        .map(|units| OsString::from_wide(units).into())
}
