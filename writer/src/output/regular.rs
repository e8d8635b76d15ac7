//! A locked plain file that only ever changes by an append or by a rename over it, wherever that is possible.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::claim::{self, Claim};
use super::folder::Folder;
use super::os;
use super::paths::folder_of;
use super::scratch::ScratchName;
use crate::{BUFFER_BYTES, Format};

pub type Out<'a> = BufWriter<&'a mut dyn Write>;

pub fn write_buffered(
    out: &mut dyn Write,
    content: impl FnOnce(&mut Out<'_>) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, out);
    let written = content(&mut out).and_then(|()| out.flush());
    // Dropping a `BufWriter` would try a failed write again.
    let _ = out.into_parts();
    written
}

pub struct RegularFile {
    file: File,
    folder: Folder,
    path: PathBuf,
    format: Format,
    length: u64,
    has_changed_name: bool,
    is_private: bool,
    was_overwritten: bool,
}

impl RegularFile {
    pub fn new(file: File, path: PathBuf, format: Format) -> Self {
        let (length, has_changed_name, is_private, was_overwritten) = Default::default();
        let folder = Folder::of(&path);
        Self { file, folder, path, format, length, has_changed_name, is_private, was_overwritten }
    }

    /// Whether the last replacement had to do without a rename, so that a kill could have cut it short.
    pub fn was_overwritten(&self) -> bool {
        self.was_overwritten
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// As of the last write.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// False once somebody has removed or moved the file. It may move along with its folder.
    fn is_in_place(&mut self) -> bool {
        self.path = self.folder.locate(&self.path);
        os::is_at(&self.file, &self.path)
    }

    /// Whether it is in place, with all that was written. logrotate's `copytruncate` empties a file.
    pub fn is_intact(&mut self) -> bool {
        self.is_in_place()
            && self.file.metadata().is_ok_and(|found| found.len() == self.length)
            && !self.starts_with_hole()
    }

    /// An append to a file that was emptied a moment before restores its length, with zeros.
    fn starts_with_hole(&mut self) -> bool {
        let mut first = [0];
        self.file.rewind().and_then(|()| self.file.read_exact(&mut first)).is_ok() && first == [0]
    }

    /// Later content keeps this mode.
    pub fn make_private(&mut self) -> io::Result<()> {
        self.is_private = true;
        self.path = self.folder.locate(&self.path);
        os::make_private(&self.file, &self.path)
    }

    /// A failed append is cut off again, so the file stays whole.
    pub fn append(&mut self, content: impl FnOnce(&mut Out<'_>) -> io::Result<()>) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(self.length))?;
        write_buffered(&mut self.file, content).inspect_err(|_| drop(self.file.set_len(self.length)))?;
        self.length = self.file.stream_position()?;
        Ok(())
    }

    /// Replaces the content whole or not at all, except where no rename is possible.
    pub fn replace(&mut self, content: impl FnOnce(&mut Out<'_>) -> io::Result<()>) -> io::Result<()> {
        if self.is_intact() && self.length == 0 {
            return self.append(content);
        }
        let mut name = ScratchName::new(folder_of(&self.path));
        // A mode can be copied. On Windows a file has its folder's rules, unless it is private.
        let mut file = match name.create(cfg!(unix) || self.is_private) {
            Err(error)
                if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem) =>
            {
                // So the file is incomplete only for as long as one write takes.
                let mut draft = Vec::new();
                write_buffered(&mut draft, content)?;
                return self.overwrite(&draft[..]);
            }
            created => created?,
        };
        // Some file systems have no modes.
        let _ = file.set_permissions(self.file.metadata()?.permissions());
        write_buffered(&mut file, content)?;
        self.put_in_place(name, file, false)
    }

    /// The file is private, as one with a heap dump is.
    pub fn replace_by(&mut self, name: ScratchName, file: File) -> io::Result<()> {
        self.put_in_place(name, file, true)
    }

    fn put_in_place(&mut self, name: ScratchName, file: File, is_private: bool) -> io::Result<()> {
        if !self.is_in_place() && self.path.exists() {
            self.claim_again()?;
        }
        let length = file.metadata()?.len();
        let Some(mut draft) = os::replace(&mut self.file, &self.path, file, name.path())? else {
            (self.length, self.was_overwritten) = (length, false);
            return Ok(());
        };
        if is_private {
            self.make_private()?;
        }
        draft.rewind()?;
        self.overwrite(draft)
    }

    fn overwrite(&mut self, mut draft: impl Read) -> io::Result<()> {
        self.file.set_len(0)?;
        (self.length, self.was_overwritten) = (0, true);
        self.append(|out| io::copy(&mut draft, out).map(drop))
    }

    /// After ours was moved away, the name has gone to another file, which may be another JVM's.
    fn claim_again(&mut self) -> io::Result<()> {
        let file = match claim::claim_empty(&self.path) {
            Some(file) => file,
            // A file system whose inode numbers change would otherwise get a new file at each write.
            None if self.has_changed_name => return Err(io::Error::other("another file has taken its name")),
            None => {
                let (file, path, _) = claim::claim_next_free(&self.path, self.format, Claim::InUse)?;
                (self.path, self.has_changed_name) = (path, true);
                file
            }
        };
        let _ = file.set_permissions(self.file.metadata()?.permissions());
        (self.file, self.length) = (file, 0);
        Ok(())
    }
}
