//! Where the arrays of an analysis lie.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use bytemuck::Pod;

use super::column::{Column, Scratch};
use crate::Error;

const BUFFER_BYTES: usize = 256 << 10;

#[derive(Clone, Default)]
pub(crate) struct Store {
    /// Without one, all is in memory.
    pub folder: Option<PathBuf>,
    /// Columns are files with names, which a later question finds.
    pub is_lasting: bool,
    /// Memory is short, so the arrays to work in are files too.
    pub is_tight: bool,
}

impl Store {
    pub fn writer<T: Pod>(&self, name: &str) -> Result<Writer<T>, Error> {
        match &self.folder {
            Some(folder) if self.is_lasting => Ok(Writer::new(Some(private_file(&folder.join(name))?))),
            _ => self.spill(),
        }
    }

    /// A column that is needed only for a while.
    pub fn spill<T: Pod>(&self) -> Result<Writer<T>, Error> {
        Ok(Writer::new(self.folder.as_ref().map(tempfile::tempfile_in).transpose().map_err(Error::Index)?))
    }

    pub fn keep<T: Pod>(&self, name: &str, items: &[T]) -> Result<Column<T>, Error> {
        let mut writer = self.writer(name)?;
        writer.extend(items);
        writer.finish()
    }

    pub fn scratch<T: Pod>(&self, length: usize) -> Result<Scratch<T>, Error> {
        let bytes = length * size_of::<T>();
        if bytes < BUFFER_BYTES {
            return Ok(Scratch::Owned(vec![T::zeroed(); length]));
        }
        let in_file = |folder| {
            // A hole that the disk has no room to fill would be a crash, and this is an error.
            let mut file = io::BufWriter::with_capacity(BUFFER_BYTES, tempfile::tempfile_in(folder)?);
            io::copy(&mut io::repeat(0).take(bytes as u64), &mut file)?;
            Scratch::in_file(file.into_inner()?)
        };
        match &self.folder {
            Some(folder) if self.is_tight => in_file(folder),
            Some(folder) => Scratch::anonymous(length).or_else(|_| in_file(folder)),
            None => Scratch::anonymous(length),
        }
        .map_err(Error::Index)
    }
}

pub(crate) fn private_file(path: &Path) -> Result<File, Error> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).write(true).create_new(true).open(path).map_err(Error::Index)
}

/// A column that an earlier question left.
pub(crate) fn open_column<T: Pod>(folder: &Path, name: &str) -> Option<Column<T>> {
    Column::map(&File::open(folder.join(name)).ok()?).ok()
}

/// A column that grows at its end. What goes to a file takes no memory of ours.
pub(crate) struct Writer<T> {
    file: Option<File>,
    written: usize,
    buffer: Vec<T>,
    failure: Option<io::Error>,
}

impl<T: Pod> Writer<T> {
    fn new(file: Option<File>) -> Self {
        Self { file, written: 0, buffer: Vec::new(), failure: None }
    }

    pub fn len(&self) -> usize {
        self.written + self.buffer.len()
    }

    #[inline]
    pub fn push(&mut self, item: T) {
        self.buffer.push(item);
        if self.buffer.len() == BUFFER_BYTES / size_of::<T>() {
            self.write(&[]);
        }
    }

    pub fn extend(&mut self, items: &[T]) {
        if self.file.is_some() && size_of_val(items) + size_of_val(&self.buffer[..]) >= BUFFER_BYTES {
            self.write(items);
        } else {
            self.buffer.extend_from_slice(items);
        }
    }

    #[cold]
    fn write(&mut self, more: &[T]) {
        let Some(file) = &mut self.file else { return };
        if self.failure.is_none() {
            let mut parts = [&self.buffer[..], more].into_iter();
            self.failure = parts.try_for_each(|part| file.write_all(bytemuck::cast_slice(part))).err();
        }
        self.written += self.buffer.len() + more.len();
        self.buffer.clear();
    }

    pub fn finish(mut self) -> Result<Column<T>, Error> {
        self.write(&[]);
        match (self.failure, self.file) {
            (Some(error), _) => Err(Error::Index(error)),
            (None, Some(file)) => Column::map(&file).map_err(Error::Index),
            (None, None) => Ok(Column::Owned(self.buffer)),
        }
    }
}
