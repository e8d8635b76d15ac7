//! A locked plain file that only ever changes by an append or by a rename over it, wherever that is possible.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::claim::{self, Claim};
use super::folder::Folder;
use super::os;
use super::paths::{folder_of, with_suffix};
use super::scratch::ScratchName;
use crate::{BUFFER_BYTES, Format};

/// Inside the error of a heap dump that is whole, but not in its place. It says where.
#[derive(Debug)]
pub struct KeptElsewhere(String);

impl std::fmt::Display for KeptElsewhere {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for KeptElsewhere {}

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
    fn make_private(&mut self) -> io::Result<()> {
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

    /// For content with a heap dump.
    pub fn replace_privately(
        &mut self,
        content: impl FnOnce(&mut Out<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        (self.path, self.is_private) = (self.folder.locate(&self.path), true);
        let mut name = ScratchName::new(folder_of(&self.path));
        let mut file = name.create(true)?;
        write_buffered(&mut file, content)?;
        self.replace_by(name, file)
    }

    /// The file is private, as one with a heap dump is.
    pub fn replace_by(&mut self, name: ScratchName, file: File) -> io::Result<()> {
        self.put_in_place(name, file, true)
    }

    fn put_in_place(&mut self, name: ScratchName, file: File, has_heap_dump: bool) -> io::Result<()> {
        if !self.is_in_place() && self.path.exists() {
            self.claim_again()?;
        }
        let length = file.metadata()?.len();
        os::mark_original(&file);
        let Some(draft) = os::replace(&mut self.file, &self.path, file, name.path())? else {
            (self.length, self.was_overwritten) = (length, false);
            return Ok(());
        };
        self.copy_in(name, draft, has_heap_dump)
    }

    /// A kill may cut the copy short, so meanwhile the draft has a name that shows, and that no sweep takes.
    fn copy_in(&mut self, name: ScratchName, mut draft: File, has_heap_dump: bool) -> io::Result<()> {
        let whole = self.name_for_whole().filter(|whole| fs::rename(name.path(), whole).is_ok());
        let guarded = if has_heap_dump { self.make_private() } else { Ok(()) };
        let copied = guarded.and_then(|()| draft.rewind()).and_then(|()| self.overwrite(draft));
        let Some(whole) = whole else { return copied };
        match copied {
            // Anything else can be written again.
            Err(error) if has_heap_dump => {
                let (path, whole) = (self.path.display(), whole.display());
                let words =
                    format!("the heap dump is kept in {whole}, since it cannot go into {path}: {error}");
                Err(io::Error::new(error.kind(), KeptElsewhere(words)))
            }
            _ => {
                let _ = fs::remove_file(whole);
                copied
            }
        }
    }

    /// What an earlier JVM has left is kept.
    fn name_for_whole(&self) -> Option<PathBuf> {
        let mut names = (1..1000).map(|number| with_suffix(&self.path, &format!(".whole-{number}")));
        names.find(|name| name.symlink_metadata().is_err())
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

#[cfg(all(test, unix))]
mod tests {
    use super::super::{ScratchFolder, Sweep};
    use super::*;

    #[test]
    fn a_heap_dump_that_cannot_be_copied_in_stays_beside_the_output() {
        let desk = ScratchFolder::create(&std::env::temp_dir()).unwrap();
        let path = desk.path().join("out");
        fs::write(&path, "old").unwrap();
        let copy_in = |output: File, text: &str, has_heap_dump: bool| {
            let mut name = ScratchName::new(desk.path());
            let mut draft = name.create(true).unwrap();
            draft.write_all(text.as_bytes()).unwrap();
            RegularFile::new(output, path.clone(), Format::Binary).copy_in(name, draft, has_heap_dump)
        };
        let refusal = copy_in(File::open(&path).unwrap(), "dump", true).unwrap_err().to_string();
        assert!(refusal.contains("/out.whole-1, since it cannot go into"), "{refusal}");
        copy_in(File::create(&path).unwrap(), "profile", false).unwrap();
        Sweep::of(desk.path()).step();
        let read = |name: &str| fs::read_to_string(desk.path().join(name)).unwrap();
        assert_eq!([read("out"), read("out.whole-1")], ["profile", "dump"]);
        assert_eq!(fs::read_dir(desk.path()).unwrap().count(), 2);
    }

    #[test]
    fn a_rewritten_file_is_told_from_its_copy() {
        let desk = ScratchFolder::create(&std::env::temp_dir()).unwrap();
        let [path, copy] = ["out", "copy"].map(|name| desk.path().join(name));
        let mut output = RegularFile::new(os::create_private(&path).unwrap(), path.clone(), Format::Text);
        for text in ["first", "second"] {
            output.replace(|out| out.write_all(text.as_bytes())).unwrap();
        }
        assert!(std::process::Command::new("cp").arg("-a").args([&path, &copy]).status().unwrap().success());
        let has_attributes = rustix::fs::setxattr(&copy, "user.probe", b"y", rustix::fs::XattrFlags::empty());
        assert_eq!((os::is_original(&path), os::is_original(&copy)), (has_attributes.is_ok(), false));
    }
}
