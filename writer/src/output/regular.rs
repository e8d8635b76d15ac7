//! A locked plain file that only ever changes by an append or by a rename over it.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::os;
use super::scratch::ScratchName;
use crate::BUFFER_BYTES;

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
    path: PathBuf,
    run_id: String,
    length: u64,
}

impl RegularFile {
    pub fn new(file: File, path: PathBuf, run_id: &str) -> Self {
        Self { file, path, run_id: run_id.to_owned(), length: 0 }
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// False once somebody has removed or moved the file.
    pub fn is_in_place(&self) -> bool {
        os::is_at(&self.file, &self.path)
    }

    /// Later content keeps this mode.
    pub fn make_private(&self) -> io::Result<()> {
        os::make_private(&self.file)
    }

    /// A failed append is cut off again, so the file stays whole.
    pub fn append(&mut self, content: impl FnOnce(&mut Out<'_>) -> io::Result<()>) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(self.length))?;
        write_buffered(&mut self.file, content).inspect_err(|_| drop(self.file.set_len(self.length)))?;
        self.length = self.file.stream_position()?;
        Ok(())
    }

    /// Replaces the content whole or not at all, except in a folder where we may not create files.
    pub fn replace(&mut self, content: impl FnOnce(&mut Out<'_>) -> io::Result<()>) -> io::Result<()> {
        if self.length == 0 && self.is_in_place() {
            return self.append(content);
        }
        let name = ScratchName::new(self.path.parent().unwrap_or(Path::new("/")), &self.run_id, "tmp");
        let mut file = match name.create() {
            Err(error)
                if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem) =>
            {
                self.file.set_len(0)?;
                self.length = 0;
                return self.append(content);
            }
            created => created?,
        };
        // Some file systems have no modes.
        let _ = file.set_permissions(self.file.metadata()?.permissions());
        write_buffered(&mut file, content)?;
        self.replace_by(name, file)
    }

    pub fn replace_by(&mut self, name: ScratchName, file: File) -> io::Result<()> {
        // After ours was moved away, the name may have become another JVM's.
        if !self.is_in_place() && self.path.exists() {
            return Err(io::Error::other("another file has taken its name"));
        }
        let length = file.metadata()?.len();
        os::replace(&mut self.file, &self.path, file, name.path())?;
        self.length = length;
        Ok(())
    }
}
