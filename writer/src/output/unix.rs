//! What the output needs from Unix.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, XattrFlags};
use rustix::process::geteuid;

use super::paths::folder_of;

const OWNER_ONLY: u32 = 0o600;
const OWNER_AND_GROUP: u32 = 0o640;
/// Holds the number of the file's inode, so a copy that takes it along does not match it.
const ORIGINAL: &str = "user.hprofrs.inode";

/// False if another holds the lock. A file system without locks is no reason to fail.
pub fn lock(file: &File) -> bool {
    !matches!(file.try_lock(), Err(TryLockError::WouldBlock))
}

pub fn open_locked(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    Some(options.read(true).write(true).open(path)?).filter(lock).ok_or(ErrorKind::WouldBlock.into())
}

/// Whether the error says that another process has the file.
pub fn is_in_use(error: &io::Error) -> bool {
    error.kind() == ErrorKind::WouldBlock
}

/// Whether an agent has not yet finished the file.
pub fn is_being_written(path: &Path) -> bool {
    let Ok(file) = File::open(path) else { return false };
    // The lock is also free on a file that the agent has just replaced with a compacted one.
    let was_replaced = || file.metadata().is_ok_and(|metadata| metadata.nlink() == 0);
    matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)) || was_replaced()
}

/// Puts the draft at `path`, and leaves `current` as the file that is there. It gives the draft back if that file must
/// keep its name, as one does that is mounted into a container.
pub fn replace(current: &mut File, path: &Path, draft: File, draft_path: &Path) -> io::Result<Option<File>> {
    match fs::rename(draft_path, path) {
        Err(error)
            if matches!(error.kind(), ErrorKind::ResourceBusy | ErrorKind::PermissionDenied)
                && is_at(current, path) =>
        {
            return Ok(Some(draft));
        }
        renamed => renamed?,
    }
    *current = draft;
    Ok(None)
}

/// A file that replaces the output is newer than its last slice, as a copy is. Not every file system takes the mark.
pub fn mark_original(file: &File) {
    if let Ok(found) = file.metadata() {
        let _ = rustix::fs::fsetxattr(file, ORIGINAL, &found.ino().to_le_bytes(), XattrFlags::empty());
    }
}

/// Whether the file is known to be the very one that an agent wrote.
pub fn is_original(path: &Path) -> bool {
    let mut mark = [0u8; 8];
    rustix::fs::getxattr(path, ORIGINAL, &mut mark[..]).is_ok()
        && fs::metadata(path).is_ok_and(|found| found.ino() == u64::from_le_bytes(mark))
}

pub fn is_at(file: &File, path: &Path) -> bool {
    match (file.metadata(), fs::metadata(path)) {
        (Ok(open), Ok(named)) => (open.dev(), open.ino()) == (named.dev(), named.ino()),
        _ => false,
    }
}

/// A pipe, device or socket. So is a name for one of our descriptors, even if that leads to a plain file:
/// replacing it would destroy the program's own log.
pub fn is_stream(path: &Path) -> bool {
    let names_descriptor = |path: &Path| {
        ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|start| path.starts_with(start))
    };
    names_descriptor(path)
        || fs::read_link(path).is_ok_and(|target| names_descriptor(&target))
        || fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// Opening a named pipe waits for its reader.
pub fn may_block_on_open(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| found.file_type().is_fifo())
}

pub fn open_stream(path: &Path) -> io::Result<Box<dyn Write + Send>> {
    if fs::metadata(path)?.file_type().is_socket() {
        Ok(Box::new(UnixStream::connect(path)?))
    } else {
        Ok(Box::new(OpenOptions::new().append(true).open(path)?))
    }
}

/// Whether the entry is another user's, in a folder such as `/tmp`. Linux has this rule too, as `fs.protected_symlinks`.
pub fn is_strangers(path: &Path) -> bool {
    const SHARED: u32 = 0o1002;
    let folder = std::path::absolute(path).and_then(|path| fs::metadata(folder_of(&path)));
    let (Ok(found), Ok(folder)) = (fs::symlink_metadata(path), folder) else { return false };
    folder.mode() & SHARED == SHARED && ![geteuid().as_raw(), folder.uid()].contains(&found.uid())
}

/// A new, locked file that is [private](make_private).
pub fn create_private(path: &Path) -> io::Result<File> {
    let file = OpenOptions::new().read(true).write(true).create_new(true).mode(OWNER_ONLY).open(path)?;
    lock(&file);
    // Some file systems have no modes.
    let _ = make_private(&file, path);
    Ok(file)
}

/// Lets only its owner read the file at this path, and a NodeManager that has to collect it.
pub fn make_private(file: &File, path: &Path) -> io::Result<()> {
    make_private_in(file, folder_of(path))
}

fn make_private_in(file: &File, folder: &Path) -> io::Result<()> {
    let is_collected = node_managers_group(folder) == Some(file.metadata()?.gid());
    file.set_permissions(Permissions::from_mode(if is_collected { OWNER_AND_GROUP } else { OWNER_ONLY }))
}

/// Under LinuxContainerExecutor a task runs as the job's user, and its log folder passes the NodeManager's group on
/// to each file. The group of any other such folder may well be one of people, so the name must fit too.
fn node_managers_group(folder: &Path) -> Option<u32> {
    const PASSES_GROUP_ON: u32 = 0o2000;
    let found = fs::metadata(folder).ok().filter(|found| found.mode() & PASSES_GROUP_ON != 0)?;
    let name = fs::canonicalize(folder).ok()?.file_name()?.to_str()?.to_owned();
    let numbers = name.strip_prefix("container_")?.trim_start_matches('e').split('_');
    (numbers.filter(|part| part.parse::<u64>().is_ok()).count() >= 4).then(|| found.gid())
}

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).create(path)
}

/// Fails if another process has locked it, and where there are no locks.
pub fn lock_folder(path: &Path) -> io::Result<File> {
    let folder = File::open(path)?;
    folder.try_lock()?;
    Ok(folder)
}

/// Removes a file or folder of our user's, and follows no link. Where there are no locks it does nothing.
pub fn remove_if_unlocked(path: &Path) {
    let is_ours =
        |found: &fs::Metadata| found.uid() == geteuid().as_raw() && (found.is_file() || found.is_dir());
    let Some(found) = path.symlink_metadata().ok().filter(is_ours) else { return };
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    // The lock is held to the end, so a maker that has yet to take its own will notice.
    if let Ok(file) = rustix::fs::open(path, flags, Mode::empty()).map(File::from)
        && file.try_lock_shared().is_ok()
    {
        let _ = if found.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    }
}

/// Whether the file system is known to be this machine's alone. One that is shared may keep each machine's locks apart.
pub fn shows_all_locks(path: &Path) -> bool {
    const EXT: u32 = 0xef53;
    const XFS: u32 = 0x5846_5342;
    const BTRFS: u32 = 0x9123_683e;
    const ZFS: u32 = 0x2fc1_2fc1;
    const F2FS: u32 = 0xf2f5_2010;
    const BCACHEFS: u32 = 0xca45_1a4e;
    const TMPFS: u32 = 0x0102_1994;
    const OVERLAY: u32 = 0x794c_7630;
    rustix::fs::statfs(path).is_ok_and(|found| {
        matches!(found.f_type as u32, EXT | XFS | BTRFS | ZFS | F2FS | BCACHEFS | TMPFS | OVERLAY)
    })
}

/// A private file that vanishes with the process, unless it is given a name. Not every file system has them.
pub fn create_nameless(folder: &Path) -> Option<File> {
    let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(folder, flags, Mode::RUSR | Mode::WUSR).ok()?);
    lock(&file);
    let _ = make_private_in(&file, folder);
    descriptor_path(&file).exists().then_some(file)
}

pub fn give_name(file: &File, path: &Path) -> io::Result<()> {
    Ok(rustix::fs::linkat(CWD, descriptor_path(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
}

/// A handle that serves only [`path_of`].
pub fn hold_folder(path: &Path) -> Option<File> {
    rustix::fs::open(path, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())
        .ok()
        .map(File::from)
}

/// Where it is now, unless it was removed.
pub fn path_of(file: &File) -> Option<PathBuf> {
    fs::read_link(descriptor_path(file)).ok().filter(|path| is_at(file, path))
}

fn descriptor_path(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}
