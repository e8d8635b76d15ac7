//! The indexes of earlier questions, each a folder of columns.
//!
//! A folder is locked while it is written, counts once it has a label with its dump's [`Stamp`] and its own size, and
//! never changes after that.

use std::fs::{self, File, Metadata};
use std::hash::BuildHasher;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use foldhash::quality::FixedState;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::files::private_file;
use crate::Error;

const PREFIX: &str = "index-";
/// Its time is that of the latest question.
const LABEL: &str = "label";
const LOCK: &str = "lock";
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);
/// A folder's maker has taken its lock by then.
const LOCKED_WITHIN: Duration = Duration::from_secs(60);

/// Tells a file as it is now from any other, and from itself after any write.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    path: PathBuf,
    file: Version,
    /// Of its first and last bytes, for file systems that keep no true times.
    ends: u64,
    /// An index is for the build that wrote it.
    program: Version,
    /// Indexes are not synced to disk, so none is trusted after the machine may have crashed.
    boot: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Version {
    length: u64,
    modified: Duration,
    /// Unlike `modified`, no program can set it.
    changed: Duration,
    inode: (u64, u64),
}

impl Version {
    fn of(metadata: &Metadata) -> Option<Self> {
        let modified = metadata.modified().ok()?.duration_since(UNIX_EPOCH).unwrap_or_default();
        #[cfg(unix)]
        let (changed, inode) = {
            use std::os::unix::fs::MetadataExt;
            let changed = Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
            (changed, (metadata.dev(), metadata.ino()))
        };
        #[cfg(not(unix))]
        let (changed, inode) = (modified, (0, 0));
        Some(Self { length: metadata.len(), modified, changed, inode })
    }
}

impl Stamp {
    /// `None` for anything but a regular file that we can read. Take it before the file is read.
    pub fn of(path: &Path) -> Option<Self> {
        let stamp = Self::now(path)?;
        // A second write within one tick of the file system's clock would not show, so that tick must pass.
        let changed = stamp.file.changed;
        let tick = Duration::from_millis(if changed.subsec_nanos() == 0 { 2000 } else { 20 });
        if let Ok(left) = (UNIX_EPOCH + changed + tick).duration_since(SystemTime::now()) {
            std::thread::sleep(left.min(tick));
        }
        Some(stamp)
    }

    fn now(path: &Path) -> Option<Self> {
        const END_BYTES: u64 = 64 << 10;
        // To open a pipe would take its data.
        let path = path.canonicalize().ok().filter(|path| path.is_file())?;
        let mut file = File::open(&path).ok()?;
        let version = Version::of(&file.metadata().ok()?)?;
        let mut ends = Vec::new();
        for start in [0, version.length.saturating_sub(END_BYTES)] {
            file.seek(SeekFrom::Start(start)).ok()?;
            (&file).take(END_BYTES).read_to_end(&mut ends).ok()?;
        }
        Some(Self {
            path,
            file: version,
            ends: FixedState::default().hash_one(ends),
            program: Version::of(&std::env::current_exe().ok()?.metadata().ok()?)?,
            boot: boot(),
        })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn is_current(&self) -> bool {
        Self::now(&self.path).as_ref() == Some(self)
    }
}

/// A folder of indexes that only this user can enter.
pub struct Shelf {
    folder: PathBuf,
    most_bytes: u64,
}

/// An index that is being written. It goes away unless it is finished.
pub(crate) struct Draft {
    /// Before the folder, since Windows removes no open file.
    _lock: File,
    folder: TempDir,
    stamp: Stamp,
}

impl Shelf {
    /// Makes the folder if need be. Its indexes together take at most so many bytes.
    pub fn open(folder: PathBuf, most_bytes: u64) -> io::Result<Self> {
        folder.parent().map_or(Ok(()), fs::create_dir_all)?;
        let builder = &mut fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(builder, 0o700);
        builder.recursive(true).create(&folder)?;
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            // A file that we make says who we are.
            let (found, user) = (folder.metadata()?, tempfile::tempfile_in(&folder)?.metadata()?.uid());
            if found.uid() != user || found.mode() & 0o077 != 0 {
                return Err(io::Error::other("it is open to other users"));
            }
        }
        Ok(Self { folder, most_bytes })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn find(&self, stamp: &Stamp) -> Option<PathBuf> {
        let found = self.indexes().find(|index| label(index).is_some_and(|(known, _)| known == *stamp))?;
        let touch = |file: File| file.set_modified(SystemTime::now());
        let _ = File::options().write(true).open(found.join(LABEL)).and_then(touch);
        Some(found)
    }

    /// Makes room for about so many bytes. `None` if they are more than the shelf may hold.
    pub(crate) fn draft(&self, stamp: &Stamp, bytes: u64) -> Result<Option<Draft>, Error> {
        // A label cannot hold a path that is no Unicode.
        let Some(room) = self.most_bytes.checked_sub(bytes).filter(|_| stamp.path.to_str().is_some()) else {
            return Ok(None);
        };
        self.shrink_to(room);
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix(PREFIX).tempdir_in(&self.folder).map_err(Error::Index)?;
        let lock = private_file(&folder.path().join(LOCK))?;
        // Where there are no locks, nobody else gets one either.
        let _ = lock.lock();
        Ok(Some(Draft { _lock: lock, folder, stamp: stamp.clone() }))
    }

    /// Removes the indexes whose dump has changed or gone, the old and the abandoned, and all beyond the limit.
    pub fn tidy(&self) {
        self.shrink_to(self.most_bytes);
    }

    pub(crate) fn shrink_to(&self, mut room: u64) {
        let age = |path: &Path| path.metadata().ok()?.modified().ok()?.elapsed().ok();
        let mut kept = Vec::new();
        for index in self.indexes() {
            if !index.join(LABEL).exists() {
                // NFS locks only what is open for writing.
                let is_free =
                    File::options().write(true).open(index.join(LOCK)).map(|lock| lock.try_lock().is_ok());
                // A folder that is being made has its lock before its first column.
                let is_begun = index.read_dir().is_ok_and(|files| files.count() > 1);
                if is_free.unwrap_or(true) && (is_begun || age(&index).is_some_and(|age| age > LOCKED_WITHIN))
                {
                    remove(&index);
                }
                continue;
            }
            let age = age(&index.join(LABEL)).unwrap_or_default();
            // Another machine that shares the folder may have it mapped, and would fault if it went.
            let is_in_use = |stamp: &Stamp| stamp.boot != boot() && age < Duration::from_secs(3600);
            match label(&index).filter(|(stamp, _)| is_in_use(stamp) || age < KEPT_FOR && stamp.is_current())
            {
                Some((_, bytes)) => kept.push((age, bytes, index)),
                None => remove(&index),
            }
        }
        kept.sort();
        for (_, bytes, index) in kept {
            match room.checked_sub(bytes) {
                Some(left) => room = left,
                None => remove(&index),
            }
        }
    }

    fn indexes(&self) -> impl Iterator<Item = PathBuf> {
        let entries = self.folder.read_dir().into_iter().flatten().flatten();
        entries
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX))
            .map(|entry| entry.path())
    }
}

fn boot() -> Option<String> {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()
}

/// The stamp and the bytes of a whole index.
fn label(index: &Path) -> Option<(Stamp, u64)> {
    let label = postcard::from_bytes(&fs::read(index.join(LABEL)).ok()?).ok();
    label.filter(|&(_, bytes)| bytes == column_bytes(index))
}

fn column_bytes(index: &Path) -> u64 {
    let files = index.read_dir().into_iter().flatten().flatten().filter(|file| file.file_name() != LABEL);
    files.filter_map(|file| Some(file.metadata().ok()?.len())).sum()
}

/// A process that has it open keeps its columns.
fn remove(index: &Path) {
    let _ = fs::remove_file(index.join(LABEL));
    let _ = fs::remove_dir_all(index);
}

impl Draft {
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Does nothing if the dump has changed meanwhile.
    pub fn finish(self) -> io::Result<()> {
        if !self.stamp.is_current() {
            return Ok(());
        }
        let label =
            postcard::to_stdvec(&(&self.stamp, column_bytes(self.folder()))).map_err(io::Error::other)?;
        if self.stamp.boot.is_none() {
            for file in self.folder().read_dir()? {
                File::options().write(true).open(file?.path())?.sync_data()?;
            }
        }
        let mut file = tempfile::NamedTempFile::new_in(self.folder())?;
        file.write_all(&label)?;
        file.persist(self.folder().join(LABEL))?;
        let _ = self.folder.keep();
        Ok(())
    }
}
