//! Reading memory that may not be there.

use std::cell::{Cell, RefCell};

/// Memory of this process in which any address may be tried.
pub trait Memory {
    /// `None` if nothing can be read there. The address is a multiple of the word size.
    fn word(&self, address: usize) -> Option<usize>;
}

impl Memory for &dyn Memory {
    fn word(&self, address: usize) -> Option<usize> {
        (**self).word(address)
    }
}

/// Spares the fault for null, small numbers and most other garbage.
pub(super) fn could_be_mapped(address: usize) -> bool {
    (1 << 16..1 << 48).contains(&address)
}

/// Has the kernel copy a line at a time, and keeps the latest. It never faults, but is far slower than a load.
pub struct CopiedMemory {
    copy: fn(usize, &mut [u8]) -> bool,
    lines: RefCell<[(usize, [u8; Self::LINE]); 15]>,
    copies_left: Cell<u32>,
}

impl CopiedMemory {
    /// It divides the page size, so that a line is readable whole or not at all.
    const LINE: usize = 256;

    /// After `most_copies` it reads nothing new.
    pub(super) fn with(copy: fn(usize, &mut [u8]) -> bool, most_copies: u32) -> Self {
        Self { copy, lines: RefCell::new([(0, [0; _]); _]), copies_left: Cell::new(most_copies) }
    }
}

impl Memory for CopiedMemory {
    fn word(&self, address: usize) -> Option<usize> {
        let start = Some(address - address % Self::LINE).filter(|&start| could_be_mapped(start))?;
        let mut lines = self.lines.try_borrow_mut().ok()?;
        let place = start / Self::LINE % lines.len();
        let (held, bytes) = lines.get_mut(place)?;
        if *held != start {
            self.copies_left.set(self.copies_left.get().checked_sub(1)?);
            *held = if (self.copy)(start, bytes) { start } else { 0 };
        }
        let word = bytes.get(address % Self::LINE..)?.first_chunk().filter(|_| *held == start)?;
        Some(usize::from_ne_bytes(*word))
    }
}
