//! Folders for the agent library and for its profiles, and how a JVM is told of them.

use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, symlink};
use std::path::{self, Path, PathBuf};
use std::{env, io};

use anyhow::{Result, ensure};
use rustix::fs::{StatVfsMountFlags, statvfs};
use tempfile::TempDir;

pub const CACHE_VARIABLE: &str = "XDG_CACHE_HOME";
pub const TEMPORARY_VARIABLE: &str = "TMPDIR";

pub fn cache_folder() -> Option<PathBuf> {
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    absolute(CACHE_VARIABLE).or_else(|| Some(absolute("HOME")?.join(".cache")))
}

pub fn shared_temporary_folder() -> Option<PathBuf> {
    Some("/tmp".into())
}

/// JVMs run the code in it, so a folder of that name which another user could have filled is not used.
pub fn private_folder(parent: &Path) -> io::Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let folder = parent.join(format!("hprofrs-{user}"));
    let made = DirBuilder::new().mode(0o700).create(&folder);
    let found = fs::symlink_metadata(&folder);
    if made.is_ok() || found.is_ok_and(|it| it.is_dir() && it.uid() == user && it.mode() & 0o077 == 0) {
        return Ok(folder);
    }
    Ok(fresh_folder("hprofrs-", parent)?.keep())
}

/// A new folder that only this user can enter.
pub fn fresh_folder(prefix: &str, parent: &Path) -> io::Result<TempDir> {
    tempfile::Builder::new().prefix(prefix).permissions(Permissions::from_mode(0o700)).tempdir_in(parent)
}

/// A name of the folder by which a JVM can load a library from it.
pub fn loadable(folder: &Path) -> Result<PathBuf> {
    let forbids_code = statvfs(folder).is_ok_and(|mount| mount.f_flag.contains(StatVfsMountFlags::NOEXEC));
    ensure!(!forbids_code, "{} is mounted noexec", folder.display());
    Ok(folder.to_owned())
}

/// A name of the folder that an agent's option can hold, whatever is in its own. `spare` is free for a link.
pub fn name_for_option(folder: &Path, spare: &Path) -> io::Result<PathBuf> {
    symlink(path::absolute(folder)?, spare).map(|()| spare.to_owned())
}
