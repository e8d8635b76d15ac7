//! An open folder. It stays the same folder whatever becomes of its path, and links in it are never followed.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::SystemTime;

use rustix::fs::{AtFlags, Dir, Mode, OFlags, mkdirat, openat, unlinkat};

pub struct Folder(File);

impl Folder {
    pub fn open(path: &Path) -> io::Result<Self> {
        let flags = OFlags::DIRECTORY | OFlags::PATH | OFlags::CLOEXEC;
        Ok(Self(rustix::fs::open(path, flags, Mode::empty())?.into()))
    }

    pub fn metadata(&self) -> io::Result<std::fs::Metadata> {
        self.0.metadata()
    }

    /// A pipe in a file's place must not block us.
    fn entry(&self, name: impl AsRef<OsStr>, flags: OFlags) -> io::Result<File> {
        let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(openat(self, name.as_ref(), flags, Mode::RUSR | Mode::WUSR)?.into())
    }

    pub fn folder(&self, name: impl AsRef<OsStr>) -> io::Result<Self> {
        self.entry(name, OFlags::DIRECTORY | OFlags::PATH).map(Self)
    }

    /// Only its owner may enter it.
    pub fn make_folder(&self, name: &str) -> io::Result<Self> {
        mkdirat(self, name, Mode::RWXU)?;
        self.folder(name)
    }

    pub fn file(&self, name: impl AsRef<OsStr>) -> io::Result<File> {
        let file = self.entry(name, OFlags::RDONLY)?;
        if file.metadata()?.is_file() { Ok(file) } else { Err(ErrorKind::InvalidData.into()) }
    }

    pub fn writable_file(&self, name: &str) -> io::Result<File> {
        self.entry(name, OFlags::WRONLY)
    }

    /// Fails if the name is taken. Only its owner may read it.
    pub fn make_file(&self, name: &str) -> io::Result<File> {
        self.entry(name, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)
    }

    pub fn read(&self, name: &str, most_bytes: usize) -> io::Result<Vec<u8>> {
        let (file, mut bytes) = (self.file(name)?, Vec::new());
        // Files in /proc claim to be empty.
        bytes.reserve((file.metadata()?.len() as usize).clamp(1 << 12, most_bytes.max(1 << 12)));
        file.take(most_bytes as u64).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// In order, and without `.` and `..`.
    pub fn names(&self) -> io::Result<Vec<OsString>> {
        let entries = Dir::new(self.entry(".", OFlags::DIRECTORY)?)?.map_while(Result::ok);
        let names = entries.map(|entry| OsStr::from_bytes(entry.file_name().to_bytes()).to_owned());
        let mut names: Vec<OsString> = names.filter(|name| name != "." && name != "..").collect();
        names.sort();
        Ok(names)
    }

    /// Of the folder, or of what is directly in it.
    pub fn last_write(&self) -> Option<SystemTime> {
        let entries = self.names().ok()?.into_iter().filter_map(|name| self.entry(name, OFlags::PATH).ok());
        let all = entries.map(|entry| entry.metadata()).chain([self.metadata()]);
        all.filter_map(|found| found.ok()?.modified().ok()).max()
    }

    /// Removes an entry with so many levels of what is in it, as far as it can.
    pub fn remove_all(&self, name: &OsStr, levels: u8) {
        if let Some(inner) = self.folder(name).ok().filter(|_| levels > 0) {
            inner.names().unwrap_or_default().iter().for_each(|name| inner.remove_all(name, levels - 1));
        }
        self.remove(name);
    }

    /// Removes a file or an empty folder, if it can.
    pub fn remove(&self, name: impl AsRef<OsStr>) {
        let name = name.as_ref();
        let _ = unlinkat(self, name, AtFlags::empty()).or_else(|_| unlinkat(self, name, AtFlags::REMOVEDIR));
    }
}

impl AsFd for Folder {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
