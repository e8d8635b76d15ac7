//! What the output needs from Windows.
//!
//! A lock there would keep readers out, so a file is "locked" by being open with a share mode that admits no
//! other writer. A reader may in turn forbid renaming the file, as Java's and C's do.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::windows::fs::OpenOptionsExt;
use std::path::{self, Component, Path, PathBuf, Prefix};
use std::thread;
use std::time::Duration;

use windows_sys::Win32::Foundation::{ERROR_SHARING_VIOLATION, ERROR_USER_MAPPED_FILE};
use windows_sys::Win32::Storage::FileSystem::{DELETE, FILE_SHARE_DELETE, FILE_SHARE_READ};

use super::access;

const NO_OTHER_WRITER: u32 = FILE_SHARE_READ | FILE_SHARE_DELETE;
/// Long enough together for a virus scanner, or for a report on a small file.
const TRIES: usize = 12;
const PAUSE: Duration = Duration::from_millis(25);

/// Opening it has done that.
pub fn lock(_file: &File) -> bool {
    true
}

pub fn open_locked(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    options.read(true).write(true).share_mode(NO_OTHER_WRITER).open(path)
}

/// Whether the error says that another process has the file.
pub fn is_in_use(error: &io::Error) -> bool {
    matches!(
        error.raw_os_error().map(|code| code as u32),
        Some(ERROR_SHARING_VIOLATION | ERROR_USER_MAPPED_FILE)
    )
}

/// Whether an agent has not yet finished the file. It may be false for a moment while the file is replaced.
pub fn is_being_written(path: &Path) -> bool {
    OpenOptions::new().read(true).share_mode(NO_OTHER_WRITER).open(path).is_err_and(|error| is_in_use(&error))
}

/// The volume is not compared, since Wine forgets that of a file which was renamed while open.
pub fn is_at(file: &File, path: &Path) -> bool {
    let index = |file: &File| winapi_util::file::information(file).map(|found| found.file_index());
    let named = OpenOptions::new().access_mode(0).open(path).and_then(|named| index(&named));
    matches!((index(file), named), (Ok(open), Ok(named)) if open == named)
}

/// Puts the draft at `path`, and leaves `current` as the file that is there. It gives the draft back if a reader keeps
/// that file in its place.
pub fn replace(current: &mut File, path: &Path, draft: File, draft_path: &Path) -> io::Result<Option<File>> {
    let is_pinned =
        || OpenOptions::new().access_mode(DELETE).open(path).is_err_and(|error| is_in_use(&error));
    let mut is_ours = true;
    for _ in 0..TRIES {
        let mut renamed = fs::rename(draft_path, path);
        if renamed.is_err() && is_ours && !is_pinned() {
            // Only NTFS replaces a file that is open, even if it is we who have it.
            (*current, is_ours) = (draft.try_clone()?, false);
            renamed = fs::rename(draft_path, path);
        }
        match renamed {
            Err(error) if error.kind() == ErrorKind::PermissionDenied || is_in_use(&error) => {}
            Err(error) if is_ours => return Err(error),
            Err(_) => {}
            Ok(()) => {
                *current = draft;
                return Ok(None);
            }
        }
        if !is_ours && let Ok(reopened) = open_locked(&mut OpenOptions::new(), path) {
            (*current, is_ours) = (reopened, true);
        }
        thread::sleep(PAUSE);
    }
    if !is_ours {
        return Err(io::Error::other("another process has taken it"));
    }
    Ok(Some(draft))
}

/// Windows gets no such mark.
pub fn mark_original(_file: &File) {}

pub fn is_original(_path: &Path) -> bool {
    false
}

/// A named pipe or a device, such as `NUL`, or one of the two names that mean the same as on Linux.
pub fn is_stream(path: &Path) -> bool {
    let is_device = |path: &Path| match path.components().next() {
        Some(Component::Prefix(prefix)) => {
            matches!(prefix.kind(), Prefix::DeviceNS(device) if !device.as_encoded_bytes().ends_with(b":"))
        }
        _ => false,
    };
    super::stream::standard_stream(path).is_some() || path::absolute(path).is_ok_and(|path| is_device(&path))
}

/// A pipe that nobody serves fails at once.
pub fn may_block_on_open(_path: &Path) -> bool {
    false
}

pub fn open_stream(path: &Path) -> io::Result<Box<dyn Write + Send>> {
    Ok(Box::new(OpenOptions::new().write(true).open(path)?))
}

/// Making a link takes a privilege here, and each user has a temporary folder of their own.
pub fn is_strangers(_path: &Path) -> bool {
    false
}

/// A new, locked file that is [private](make_private).
pub fn create_private(path: &Path) -> io::Result<File> {
    access::create_file(path, NO_OTHER_WRITER)
}

/// Lets only our user read the file, if it is still at this path.
pub fn make_private(file: &File, path: &Path) -> io::Result<()> {
    if is_at(file, path) { access::restrict(path) } else { Ok(()) }
}

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    access::create_folder(path)
}

/// Fails if another process has locked it.
pub fn lock_folder(path: &Path) -> io::Result<File> {
    open_locked(OpenOptions::new().create(true), &path.join("lock"))
}

/// Removes a file or folder of our user's, and follows no link.
pub fn remove_if_unlocked(path: &Path) {
    let Some(found) = path.symlink_metadata().ok().filter(|_| access::is_ours(path)) else { return };
    let locked = if found.is_dir() { lock_folder(path) } else { open_locked(&mut OpenOptions::new(), path) };
    if locked.is_ok() && found.is_file() {
        let _ = fs::remove_file(path);
    } else if locked.is_ok() && found.is_dir() && fs::remove_dir_all(path).is_err() {
        // Only NTFS removes a folder with a file that is still open.
        drop(locked);
        let _ = fs::remove_dir_all(path);
    }
}

/// A server enforces share modes for all its clients.
pub fn shows_all_locks(_path: &Path) -> bool {
    true
}

/// A folder with an open file in it cannot be renamed here, so there is nothing to follow.
pub fn hold_folder(_path: &Path) -> Option<File> {
    None
}

pub fn path_of(_file: &File) -> Option<PathBuf> {
    None
}

/// Every file has a name here.
pub fn create_nameless(_folder: &Path) -> Option<File> {
    None
}

pub fn give_name(_file: &File, _path: &Path) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}
