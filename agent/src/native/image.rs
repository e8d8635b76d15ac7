//! A library as it lies in memory. All is copied out by the kernel, since it may be unloaded at any moment.

use std::ops::Range;

use crate::os::{self, LoadedLibrary};

#[derive(PartialEq, Eq)]
pub struct Image {
    pub loaded: LoadedLibrary,
    /// The headers and, as a rule, the build id. They tell it from another library at its address or its path.
    pub head: Vec<u8>,
}

impl Image {
    const HEAD_BYTES: usize = 1024;

    /// `None` if it is gone already, has no code, or is too large for offsets of 32 bits.
    pub fn of(loaded: LoadedLibrary) -> Option<Self> {
        let mut image = Self { loaded, head: Vec::new() };
        image.head = image.read_head()?;
        (!image.loaded.code.is_empty() && image.offset(image.loaded.code.end).is_some()).then_some(image)
    }

    fn read_head(&self) -> Option<Vec<u8>> {
        self.bytes_up_to(self.loaded.segments.first()?.start, Self::HEAD_BYTES)
    }

    pub fn is_in_place(&self) -> bool {
        self.read_head().is_some_and(|head| head == self.head)
    }

    /// From the start of its code.
    pub fn offset(&self, address: usize) -> Option<u32> {
        address.checked_sub(self.loaded.code.start)?.try_into().ok()
    }

    /// The same for an address as the file gives it.
    pub fn offset_of_linked(&self, address: u64) -> Option<u32> {
        self.offset(self.loaded.bias.wrapping_add(address as usize))
    }

    /// Fewer where the segment ends, so no length that the library declares is trusted.
    pub fn bytes_up_to(&self, start: usize, most: usize) -> Option<Vec<u8>> {
        let segment = self.loaded.segments.iter().find(|segment| segment.contains(&start))?;
        let mut bytes = vec![0; most.min(segment.end - start)];
        os::read_memory(start, &mut bytes).then_some(bytes)
    }

    pub fn bytes(&self, range: &Range<usize>) -> Option<Vec<u8>> {
        self.bytes_up_to(range.start, range.len())
    }
}
