//! glibc's `malloc`, read from outside and without its locks. Whatever is read may be changing, so each step is
//! checked, and a list that has changed is left.

use std::ops::Range;

use crate::os::{self, peek_words, read_words};

/// The size and the alignment of each heap of an arena other than the main one.
pub const HEAP_BYTES: usize = 64 << 20;
/// Flags in a chunk's size.
const PREVIOUS_IN_USE: usize = 1;
const IS_MAPPED: usize = 2;
const FLAGS: usize = 7;
/// Free chunks of this size or more are listed. The others can be millions, and are sampled.
const LARGE: usize = 16 << 10;
const FIRST_LARGE_BIN: usize = 114;
const UNSORTED_BIN: usize = 1;
const BINS: usize = 127;

/// The arena and the usable length of the heap that starts here, if one does.
pub fn heap_at(address: usize) -> Option<(usize, usize)> {
    let [arena, previous, size, usable] =
        address.is_multiple_of(HEAP_BYTES).then(|| peek_words(address))??;
    let is_heap = (32..=64).contains(&(arena % HEAP_BYTES)) && previous.is_multiple_of(HEAP_BYTES);
    (is_heap
        && (1..=usable).contains(&size)
        && usable <= HEAP_BYTES
        && usable.is_multiple_of(os::page_size()))
    .then_some((arena, usable))
}

/// The length of a chunk that has a mapping of its own, if these words at the start of a page begin one.
pub fn mapped_chunk([before, size]: [usize; 2]) -> Option<usize> {
    (before == 0 && size % os::page_size() == IS_MAPPED && size > IS_MAPPED).then(|| size - IS_MAPPED)
}

/// The fields of `malloc_state` that follow `top`, by their distance from it in words.
mod state {
    pub const BINS: usize = 2;
    pub const NEXT: usize = 258;
    pub const WORDS: usize = NEXT + 1;
}

/// From the start of an arena to its `top`: glibc 2.27 added a field, and 2.43 dropped the fast bins.
const TOP_OFFSETS: [usize; 3] = [96, 88, 8];

struct Arena {
    /// The address of `top`.
    at: usize,
    words: [usize; state::WORDS],
}

impl Arena {
    /// The last bin is never used, so it points to itself.
    fn read(address: usize) -> Option<Self> {
        let read =
            |offset| Some(Self { at: address + offset, words: read_words(address.checked_add(offset)?)? });
        TOP_OFFSETS.into_iter().filter_map(read).find(|arena| arena.bin(BINS).0 == arena.bin(BINS).1)
    }

    /// The made-up chunk that heads the bin's list, and the first real one.
    fn bin(&self, number: usize) -> (usize, usize) {
        let index = state::BINS + 2 * (number - 1);
        (self.at + 8 * index - 16, self.words[index])
    }
}

/// The main arena is not exported. While it is the only one, it is the word of libc's data that points just so far back.
fn lone_arena(libc_data: Range<usize>) -> Option<usize> {
    let mut data = vec![0; libc_data.len().min(64 << 10)];
    os::read_memory(libc_data.start, &mut data).then_some(())?;
    let words =
        (libc_data.start..).step_by(8).zip(data.as_chunks().0.iter().map(|&word| usize::from_ne_bytes(word)));
    let is_next = |&(at, word): &(usize, usize)| {
        TOP_OFFSETS.contains(&at.wrapping_sub(word).wrapping_sub(8 * state::NEXT))
    };
    words.filter(is_next).map(|(_, arena)| arena).find(|&arena| Arena::read(arena).is_some())
}

/// The resident bytes of the free chunks in these heaps. Chunks in fast bins and thread caches count as in use.
pub fn free_bytes(heaps: &[Range<usize>], libc_data: Range<usize>) -> Option<u64> {
    let usable = |heap: &Range<usize>| {
        heap.start..heap_at(heap.start).map_or(heap.end, |(_, length)| heap.start + length)
    };
    let heaps = &Vec::from_iter(heaps.iter().map(usable))[..];
    let first = heaps.iter().find_map(|heap| heap_at(heap.start)).map(|(arena, _)| arena);
    let first = first.or_else(|| lone_arena(libc_data))?;
    let heap_bytes: usize = heaps.iter().map(Range::len).sum();
    // Only the unsorted bin can use this up, since it also holds small chunks.
    let mut steps = 4096 + heap_bytes / LARGE;
    let (mut address, mut large) = (first, 0);
    for _ in 0..=heaps.len() {
        let arena = Arena::read(address)?;
        let top = read_words(arena.words[0]).map_or(0, |[_, size]| size);
        large += resident_part(heaps, arena.words[0], top);
        for bin in (FIRST_LARGE_BIN..BINS).chain([UNSORTED_BIN]) {
            let (head, mut chunk) = arena.bin(bin);
            let mut previous = head;
            while chunk != head && (bin != UNSORTED_BIN || steps > 0) {
                // No list can lead in a circle past this check.
                let Some([_, size, next, _]) = read_words(chunk).filter(|&[_, _, _, back]| back == previous)
                else {
                    break;
                };
                large += if size >= LARGE { resident_part(heaps, chunk, size) } else { 0 };
                (previous, chunk, steps) = (chunk, next, steps.saturating_sub(1));
            }
        }
        address = arena.words[state::NEXT];
        if address == first {
            break;
        }
    }
    Some(large + small_free_bytes(heaps, heap_bytes))
}

/// Of the whole pages, since the others are shared with a chunk in use.
fn resident_part(heaps: &[Range<usize>], chunk: usize, size: usize) -> u64 {
    let Some(heap) =
        heaps.get(heaps.partition_point(|heap| heap.end <= chunk)).filter(|heap| heap.contains(&chunk))
    else {
        return 0;
    };
    let (page, end) = (os::page_size(), chunk.saturating_add(size & !FLAGS).min(heap.end));
    let pages = chunk.next_multiple_of(page)..end / page * page;
    (end - chunk - pages.len()) as u64 + os::resident_in(pages).unwrap_or(0)
}

/// Estimated from one window at random in each of equal stretches of the heaps.
fn small_free_bytes(heaps: &[Range<usize>], heap_bytes: usize) -> u64 {
    const WINDOW: usize = 4096;
    let windows = heap_bytes / WINDOW;
    let stride = (windows / (windows / 64).clamp(128, 2048)).max(1);
    let mut random = fastrand::Rng::new();
    let stretches =
        heaps.iter().flat_map(|heap| heap.clone().step_by(stride * WINDOW).map(|start| (start, heap.end)));
    let chosen = stretches.map(|(start, end)| (start + random.usize(..stride) * WINDOW, end));
    let free = chosen
        .filter(|(start, end)| start < end)
        .filter_map(|(start, _)| Some(free_chunks_ending_in(start, &peek_words::<{ WINDOW / 8 }>(start)?)));
    (free.sum::<usize>() * stride) as u64
}

/// The chunk after a free one repeats its size and says that it is free. Reuse and merging both undo that.
fn free_chunks_ending_in(start: usize, words: &[usize]) -> usize {
    let mut reads_left = 2u32;
    let headers = words.as_chunks().0.iter().enumerate().filter(|&(index, &[free, size])| {
        let is_size = |size: usize| size.is_multiple_of(16) && (16..=HEAP_BYTES).contains(&size);
        if !(is_size(free) && free < LARGE && size & PREVIOUS_IN_USE == 0 && is_size(size & !FLAGS)) {
            return false;
        }
        let own_size = match (2 * index + 1).checked_sub(free / 8) {
            Some(within) => Some(words[within]),
            None => reads_left.checked_sub(1).and_then(|left| {
                reads_left = left;
                peek_words(start + 16 * index + 8 - free).map(|[size]| size)
            }),
        };
        own_size.is_some_and(|size| size & !FLAGS == free && size & PREVIOUS_IN_USE != 0)
    });
    headers.map(|(_, [free, _])| free).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lone_arena_is_found_in_each_layout() {
        for (release, top) in [("2.17", 11), ("2.27", 12), ("2.43", 1)] {
            let mut data = vec![0usize; 512];
            let start = std::hint::black_box(data.as_mut_ptr()) as usize;
            // An empty bin's two links point to the made-up chunk whose links they are.
            for link in (0..2 * BINS).map(|index| top + 2 + index) {
                data[link] = start + 8 * (link - (link - top) % 2) - 16;
            }
            data[top + 258] = start;
            std::hint::black_box(&data);
            assert_eq!(lone_arena(start..start + 4096), Some(start), "{release}");
            assert_eq!(Arena::read(start).map(|arena| arena.at), Some(start + 8 * top), "{release}");
        }
    }
}
