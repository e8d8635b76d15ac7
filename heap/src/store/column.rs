//! Flat arrays of numbers in mapped memory, which the kernel may page out.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use memmap2::{Mmap, MmapMut};

/// A finished array.
pub(crate) enum Column<T> {
    Mapped(Mmap),
    Owned(Vec<T>),
}

impl<T: Pod> Column<T> {
    pub fn map(file: &File) -> io::Result<Self> {
        match file.metadata()?.len() {
            0 => Ok(Self::Owned(Vec::new())),
            length if !length.is_multiple_of(size_of::<T>() as u64) => Err(io::ErrorKind::InvalidData.into()),
            // SAFETY: only its owner can open the file, and no hprofrs writes to it once it is finished.
            _ => unsafe { Mmap::map(file) }.map(Self::Mapped),
        }
    }

    /// Hands the pages that were read back to the page cache, so that they stop counting as ours.
    pub fn release(&self) {
        #[cfg(unix)]
        if let Self::Mapped(map) = self {
            // SAFETY: the mapping is shared and read-only, so the same bytes come back on the next read.
            let _ = unsafe { map.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
        }
    }
}

impl<T: Pod> Deref for Column<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match self {
            Self::Mapped(map) => bytemuck::cast_slice(map),
            Self::Owned(items) => items,
        }
    }
}

/// An array to work in. It starts as zeros, and only the pages that are touched take memory.
pub(crate) enum Scratch<T> {
    Mapped(MmapMut),
    Owned(Vec<T>),
}

impl<T: Pod> Scratch<T> {
    pub fn anonymous(length: usize) -> io::Result<Self> {
        let map = MmapMut::map_anon(length * size_of::<T>())?;
        // A graph's order is not that of memory, so small pages would miss the TLB at nearly every step.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(Self::Mapped(map))
    }

    /// `file` has no name, and holds zeros.
    pub fn in_file(file: File) -> io::Result<Self> {
        // SAFETY: a file without a name is out of anybody else's reach, and we keep no other handle to it.
        unsafe { MmapMut::map_mut(&file) }.map(Self::Mapped)
    }
}

impl<T: Pod> Deref for Scratch<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match self {
            Self::Mapped(map) => bytemuck::cast_slice(map),
            Self::Owned(items) => items,
        }
    }
}

impl<T: Pod> DerefMut for Scratch<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        match self {
            Self::Mapped(map) => bytemuck::cast_slice_mut(map),
            Self::Owned(items) => items,
        }
    }
}
