//! What is built from Java once, for the tests of all processes.

use std::fs;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};

use crate::workspace;

/// The folder of that name, which `fill` makes if it is not there.
pub fn cached(name: &str, fill: impl FnOnce(&Path)) -> PathBuf {
    let cache = workspace().join("target/java-classes");
    let folder = cache.join(name);
    fs::create_dir_all(&cache).expect("a writable target folder");
    let turn = fs::File::create(folder.with_extension("lock")).expect("a writable target folder");
    turn.lock().expect("the file system has locks");
    if !folder.is_dir() {
        let scratch = tempfile::tempdir_in(&cache).expect("a writable target folder");
        fill(scratch.path());
        fs::rename(scratch.path(), &folder).expect("a writable target folder");
    }
    folder
}

/// Of a file, or of all under a folder.
pub fn hash_files(path: &Path, hasher: &mut impl Hasher) {
    let Ok(entries) = fs::read_dir(path) else {
        return fs::read(path).expect("a readable source").hash(hasher);
    };
    let mut paths = Vec::from_iter(entries.flatten().map(|entry| entry.path()));
    paths.sort();
    paths.iter().for_each(|path| hash_files(path, hasher));
}
