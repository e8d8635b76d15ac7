//! Temporary files, which become the output by a rename or else are removed.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use super::os;

const PREFIX: &str = ".hprofrs-";

pub fn is_scratch(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(PREFIX.as_bytes())
}

/// A name that nobody else has. Whatever is there is removed on drop.
#[derive(Debug)]
pub struct ScratchName(PathBuf);

impl ScratchName {
    /// The random run id sets it apart from other JVMs' names, even where PIDs repeat. It does not hold the
    /// output's name, which may be as long as a name can be.
    pub fn new(folder: &Path, run_id: &str, extension: &str) -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let number = MADE.fetch_add(1, Ordering::Relaxed);
        Self(folder.join(format!("{PREFIX}{run_id}-{number}.{extension}")))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The file is locked from the start, so the output is never unlocked.
    pub fn create(&self) -> io::Result<File> {
        os::create_private(&self.0)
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
