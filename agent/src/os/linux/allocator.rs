//! Maps the agent's large blocks itself, so that freeing one gives it back to the system.
//!
//! glibc does so only until a large block is freed. From then on it keeps blocks of that size in its arenas, the
//! program's too, so each session would leave its tables resident.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::c_void;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Where glibc's own threshold starts.
const LARGE: usize = 128 * 1024;
/// No page is smaller.
const MOST_ALIGNMENT: usize = 4096;

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

static MALLOC_BYTES: AtomicUsize = AtomicUsize::new(0);
/// The start and the size of each mapped block. Any that find no room here are unexplained memory.
static BLOCKS: [[AtomicUsize; 2]; 256] = [const { [const { AtomicUsize::new(0) }; 2] }; _];

pub fn own_malloc_bytes() -> u64 {
    MALLOC_BYTES.load(Relaxed) as u64
}

pub fn own_blocks() -> impl Iterator<Item = Range<usize>> {
    let blocks = BLOCKS.iter().map(|block| block.each_ref().map(|word| word.load(Relaxed)));
    let blocks = blocks.filter(|&[start, size]| start != 0 && size != 0);
    blocks.map(|[start, size]| start..(start + size).next_multiple_of(super::pages::page_size()))
}

/// Gives the entry of the block at `old`, or for null a free one, to the block at `new`.
fn book(old: *mut u8, new: *mut u8, size: usize) {
    let is_taken = |[start, _]: &&[AtomicUsize; 2]| {
        start.load(Relaxed) == old.addr()
            && start.compare_exchange(old.addr(), new.addr().max(1), Relaxed, Relaxed).is_ok()
    };
    if let Some([start, known_size]) = BLOCKS.iter().find(is_taken) {
        known_size.store(size, Relaxed);
        start.store(new.addr(), std::sync::atomic::Ordering::Release);
    }
}

fn counted(block: *mut u8, old_size: usize, size: usize) -> *mut u8 {
    if !block.is_null() {
        MALLOC_BYTES.fetch_add(size.wrapping_sub(old_size), Relaxed);
    }
    block
}

fn is_mapped(size: usize, layout: Layout) -> bool {
    size >= LARGE && layout.align() <= MOST_ALIGNMENT
}

fn or_null(mapping: *mut c_void) -> *mut u8 {
    if mapping == libc::MAP_FAILED { ptr::null_mut() } else { mapping.cast() }
}

fn map(size: usize) -> *mut u8 {
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: it asks for new pages at no given address.
    let block = or_null(unsafe { libc::mmap(ptr::null_mut(), size, access, flags, -1, 0) });
    book(ptr::null_mut(), block, size);
    block
}

// SAFETY: a block's layout says who made it, and new pages are aligned, zeroed and nobody else's.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match is_mapped(layout.size(), layout) {
            true => map(layout.size()),
            // SAFETY: the caller's promises are those that `System` asks for.
            false => counted(unsafe { System.alloc(layout) }, 0, layout.size()),
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        match is_mapped(layout.size(), layout) {
            true => map(layout.size()),
            // SAFETY: as in `alloc`.
            false => counted(unsafe { System.alloc_zeroed(layout) }, 0, layout.size()),
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block was made with this layout, and goes back to where it came from.
        unsafe {
            match is_mapped(layout.size(), layout) {
                true => {
                    book(block, ptr::null_mut(), 0);
                    libc::munmap(block.cast(), layout.size());
                }
                false => System.dealloc(counted(block, layout.size(), 0), layout),
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as in `dealloc`, and the caller vouches that the new size makes a layout with that alignment.
        unsafe {
            match (is_mapped(layout.size(), layout), is_mapped(size, layout)) {
                (false, false) => counted(System.realloc(block, layout, size), layout.size(), size),
                (true, true) => {
                    book(block, ptr::null_mut(), 0);
                    let moved =
                        or_null(libc::mremap(block.cast(), layout.size(), size, libc::MREMAP_MAYMOVE));
                    book(ptr::null_mut(), moved, size);
                    moved
                }
                _ => {
                    let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                        self.dealloc(block, layout);
                    }
                    moved
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_keeps_its_bytes_as_it_grows_and_shrinks_across_the_threshold() {
        let byte = |at: usize| (at % 251) as u8;
        let mut block = Vec::new();
        for size in [100, LARGE - 1, LARGE, 40 * LARGE, LARGE + 1, 7] {
            block.truncate(size);
            block.shrink_to_fit();
            block.reserve_exact(size - block.len());
            block.extend((block.len()..size).map(byte));
            assert!(block.iter().copied().eq((0..size).map(byte)), "{size}");
            assert!(size < LARGE || block.as_ptr().addr().is_multiple_of(MOST_ALIGNMENT), "{size}");
        }
    }
}
