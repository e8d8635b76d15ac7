//! Writing output files, and telling them from inputs.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use hprofrs_writer::ScratchName;
use rustix::fs::{AtFlags, CWD, linkat};

const OWNER_ONLY: u32 = 0o600;
const OPEN_FILES: &str = "/proc/self/fd";

/// A filled and locked file in `folder`, with the mode of the one that it will replace. Where the file system allows, it has
/// no name until it is whole, so not even a kill leaves a part.
pub fn draft(
    folder: &Path,
    replaced: Option<fs::Metadata>,
    is_private: bool,
    fill: impl FnOnce(&File) -> io::Result<()>,
) -> io::Result<(ScratchName, File)> {
    let mut name = ScratchName::new(folder);
    let mode = if is_private { Some(OWNER_ONLY) } else { replaced.map(|replaced| replaced.mode() & 0o777) };
    let fill = |file: &File| {
        mode.map_or(Ok(()), |mode| file.set_permissions(Permissions::from_mode(mode)))
            .and_then(|()| fill(file))
    };
    let nameless = OpenOptions::new().write(true).custom_flags(libc::O_TMPFILE).open(folder);
    if let Some(file) = nameless.ok().filter(|_| Path::new(OPEN_FILES).is_dir()) {
        fill(&file)?;
        // Some file systems have no locks.
        let _ = file.try_lock();
        linkat(CWD, format!("{OPEN_FILES}/{}", file.as_raw_fd()), CWD, name.path(), AtFlags::SYMLINK_FOLLOW)?;
        return Ok((name, file));
    }
    // Whoever opened it before a change of mode could read on.
    let file = name.create(mode.is_some())?;
    fill(&file).map(|()| (name, file))
}

/// Lets only its owner read it.
pub fn make_private(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(OWNER_ONLY))
}

/// Another user's link or pipe in a folder such as `/tmp`.
pub fn is_planted(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|found| found.is_symlink() || found.file_type().is_fifo())
        && hprofrs_writer::is_strangers(path)
}

/// The input `-` is stdin.
pub fn is_same_file(input: &Path, output: &Path) -> bool {
    let input = if input == Path::new("-") {
        io::stdin().as_fd().try_clone_to_owned().and_then(|stdin| File::from(stdin).metadata())
    } else {
        fs::metadata(input)
    };
    matches!((input, fs::metadata(output)), (Ok(one), Ok(other)) if (one.dev(), one.ino()) == (other.dev(), other.ino()))
}
