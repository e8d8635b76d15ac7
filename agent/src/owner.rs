//! `owner=`: profiling lasts only while another process, such as `hprofrs run`, holds a lock on a file.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

/// A failure that may pass, such as a shortage of descriptors, does not count as the owner's end.
pub fn is_gone(lock_file: &Path) -> bool {
    match File::open(lock_file) {
        Ok(file) => file.try_lock_shared().is_ok(),
        Err(error) => matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied),
    }
}

/// Tells the owner why an attach was refused. The attach protocols carry back only a number.
pub fn reply(lock_file: &Path, reason: &str) -> io::Result<()> {
    let mut name = lock_file.as_os_str().to_owned();
    name.push(".reply");
    File::create_new(name)?.write_all(format!("{reason}\n").as_bytes())
}
