//! The files below a folder, each once however many links lead to it.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::{fs, io};

use hprofrs_model::Set;

/// A path that cannot be followed, and why.
pub type Obstacle = (PathBuf, io::Error);

#[cfg(unix)]
type Identity = (u64, u64);
#[cfg(not(unix))]
type Identity = PathBuf;

#[cfg(unix)]
fn identity(path: &Path) -> io::Result<Identity> {
    use std::os::unix::fs::MetadataExt;
    fs::metadata(path).map(|found| (found.dev(), found.ino()))
}

#[cfg(not(unix))]
fn identity(path: &Path) -> io::Result<Identity> {
    fs::canonicalize(path)
}

/// Remembers the files and folders that it has come to.
#[derive(Default)]
pub struct Walk {
    seen: Set<Identity>,
}

impl Walk {
    /// What cannot be identified is new, and fails when it is opened.
    pub fn is_new(&mut self, path: &Path) -> bool {
        identity(path).map_or(true, |identity| self.seen.insert(identity))
    }

    pub fn has(&self, path: &Path) -> bool {
        identity(path).is_ok_and(|identity| self.seen.contains(&identity))
    }

    /// The new regular files below a folder, in the order of their names. Links come last, so that a file is
    /// known by its own name, which may tell its container.
    pub fn files_below(&mut self, folder: &Path) -> Vec<Result<PathBuf, Obstacle>> {
        let mut files = Vec::new();
        let real_folder = fs::canonicalize(folder).unwrap_or_default();
        let mut roots = VecDeque::from([folder.to_owned()]);
        while let Some(root) = roots.pop_front() {
            let mut entries = walkdir::WalkDir::new(&root).sort_by_file_name().into_iter();
            while let Some(entry) = entries.next() {
                let entry = match entry {
                    Ok(entry) => entry,
                    Err(error) => {
                        let path = error.path().unwrap_or(&root).to_owned();
                        files.extend(error.into_io_error().map(|cause| Err((path, cause))));
                        continue;
                    }
                };
                let path = entry.path();
                if entry.depth() > 0 && entry.path_is_symlink() {
                    match fs::canonicalize(path) {
                        Ok(target) if target != real_folder && real_folder.starts_with(&target) => {
                            files.push(Err((path.to_owned(), io::Error::other("a link to a folder above"))));
                        }
                        _ => roots.push_back(path.to_owned()),
                    }
                } else if path.is_file() {
                    files.extend(self.is_new(path).then(|| Ok(path.to_owned())));
                } else if path.is_dir() && !self.is_new(path) {
                    entries.skip_current_dir();
                }
            }
        }
        files
    }
}
