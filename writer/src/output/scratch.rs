//! Temporary files and folders, which become an output by a rename or else are removed. Each is locked while it is
//! in use, which tells it from one that a kill left.

use std::fs::{self, File, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use hprofrs_model::format::SCRATCH_PREFIX;

use super::os;
use super::paths::folder_of;

pub const EXTENSION: &str = "tmp";
/// Of the folder in which a JVM's own dumper works.
pub const DUMPING: &str = "dumping";

/// It is random, since PIDs repeat, and lacks the output's name, which may be as long as a name can be.
fn fresh_name(folder: &Path, extension: &str) -> PathBuf {
    folder
        .join(format!("{SCRATCH_PREFIX}{:016x}.{extension}", RandomState::new().hash_one(std::process::id())))
}

/// `make` gives `None` if a sweep came between the making and the lock.
fn until_locked<T>(mut make: impl FnMut() -> io::Result<Option<T>>) -> io::Result<T> {
    const TRIES: usize = 10;
    (0..TRIES).find_map(|_| make().transpose()).unwrap_or_else(|| Err(ErrorKind::ResourceBusy.into()))
}

/// A name that nobody else has. Whatever is there is removed on drop.
#[derive(Debug)]
pub struct ScratchName(PathBuf);

impl ScratchName {
    pub fn new(folder: &Path) -> Self {
        Self(fresh_name(folder, EXTENSION))
    }

    /// A file that is linked here must be locked already.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The file is locked from the start, so the output is never unlocked. This may change the name.
    pub fn create(&mut self, is_private: bool) -> io::Result<File> {
        until_locked(|| {
            let created = match is_private {
                true => os::create_private(&self.0),
                false => os::open_locked(OpenOptions::new().create_new(true), &self.0),
            };
            match created {
                Ok(file) if os::lock(&file) && self.0.exists() => return Ok(Some(file)),
                Err(error) if !os::is_in_use(&error) => return Err(error),
                _ => *self = Self::new(folder_of(&self.0)),
            }
            Ok(None)
        })
    }

    pub fn rename_to(self, path: &Path) -> io::Result<()> {
        fs::rename(&self.0, path)
    }
}

impl Drop for ScratchName {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

/// A folder that only its owner can enter. It is removed on drop, with all that is in it.
pub struct ScratchFolder {
    path: PathBuf,
    lock: Option<File>,
}

impl ScratchFolder {
    pub fn create(parent: &Path) -> io::Result<Self> {
        Self::with_extension(parent, EXTENSION)
    }

    pub(super) fn with_extension(parent: &Path, extension: &str) -> io::Result<Self> {
        until_locked(|| {
            let path = fresh_name(parent, extension);
            os::create_private_folder(&path)?;
            let lock = os::lock_folder(&path);
            let is_swept = lock.as_ref().is_err_and(os::is_in_use) || !path.exists();
            Ok(Some(Self { path, lock: lock.ok() }).filter(|_| !is_swept))
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for ScratchFolder {
    fn drop(&mut self) {
        // Windows may keep a folder that holds an open file.
        self.lock = None;
        let _ = fs::remove_dir_all(&self.path);
    }
}
