//! The frames of all stacks, which are most of a large profile. They lie side by side in blocks that never move.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;

use crate::table::Index;
use crate::{FrameId, StackId};

/// Blocks double from the one size to the other, so a small profile stays small. A deeper stack has one to itself.
pub(crate) const BLOCK_FRAMES: [usize; 2] = [256, 16 << 10];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    block: u32,
    start: u32,
    length: u32,
    pub hash: u32,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Blocks {
    blocks: Vec<Vec<FrameId>>,
    capacity: usize,
}

impl Blocks {
    #[inline]
    pub fn get(&self, place: Place) -> &[FrameId] {
        &self.blocks[place.block as usize][place.start as usize..][..place.length as usize]
    }

    #[inline]
    fn append(&mut self, frames: &[FrameId], hash: u32) -> Place {
        if self.blocks.last().is_none_or(|last| last.capacity() - last.len() < frames.len()) {
            let capacity = self.capacity.clamp(BLOCK_FRAMES[0], BLOCK_FRAMES[1]).max(frames.len());
            self.blocks.push(Vec::with_capacity(capacity));
            self.capacity += capacity;
        }
        let block = self.blocks.len() - 1;
        let start = self.blocks[block].len() as u32;
        self.blocks[block].extend_from_slice(frames);
        Place { block: block as u32, start, length: frames.len() as u32, hash }
    }

    #[inline]
    pub fn overwrite(&mut self, place: Place, frames: &[FrameId], hash: u32) -> Place {
        self.blocks[place.block as usize][place.start as usize..][..frames.len()].copy_from_slice(frames);
        Place { hash, ..place }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Stacks {
    pub blocks: Blocks,
    pub places: Vec<Place>,
    pub index: Index,
    hasher: RandomState,
}

impl Stacks {
    #[inline]
    pub fn get(&self, id: StackId) -> &[FrameId] {
        self.blocks.get(self.places[id.index()])
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    /// A new stack is copied, unless it lies at a place in these blocks already.
    pub fn intern_at(&mut self, frames: &[FrameId], hash: u32, place: Option<Place>) -> StackId {
        let Self { blocks, places, index, .. } = self;
        let is_it =
            |number: usize| places[number].hash == hash && are_equal(blocks.get(places[number]), frames);
        StackId::from_index(index.find(widen(hash), is_it).unwrap_or_else(|| {
            index.push(widen(hash), |number| widen(places[number].hash));
            places.push(place.unwrap_or_else(|| blocks.append(frames, hash)));
            places.len() - 1
        }))
    }

    pub fn intern(&mut self, frames: &[FrameId]) -> StackId {
        self.intern_at(frames, self.hash(frames), None)
    }

    /// Asks for the stack's memory, so that a loop can wait for many at once.
    #[inline]
    pub fn fetch(frames: &[FrameId]) {
        const FRAMES_PER_CACHE_LINE: usize = 16;
        let at = |index: usize| frames.get(index.min(frames.len().saturating_sub(1))).copied();
        std::hint::black_box([0, 1, 2, 3].map(|line| at(line * FRAMES_PER_CACHE_LINE)));
    }

    /// Four frames at a time, where a derived hash would take each by itself.
    #[inline]
    pub fn hash(&self, frames: &[FrameId]) -> u32 {
        let pack = |frames: &[FrameId]| frames.iter().rfold(0, |bits, it| bits << 32 | u128::from(it.bits()));
        let (mut hasher, (fours, rest)) = (self.hasher.build_hasher(), frames.as_chunks::<4>());
        fours.iter().for_each(|four| hasher.write_u128(pack(four)));
        hasher.write_u128(pack(rest));
        let hash = hasher.finish();
        (hash ^ hash >> 32) as u32
    }

    pub fn heap_bytes(&self) -> usize {
        self.blocks.capacity * size_of::<FrameId>()
            + self.places.capacity() * size_of::<Place>()
            + self.index.heap_bytes()
    }
}

/// The index uses both ends of 64 bits.
#[inline]
pub(crate) fn widen(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// Stacks of one hash hardly ever differ, and a loop with no early exit compares many frames at once.
#[inline]
fn are_equal(a: &[FrameId], b: &[FrameId]) -> bool {
    a.len() == b.len() && a.iter().zip(b).fold(0, |bits, (a, b)| bits | a.bits() ^ b.bits()) == 0
}
