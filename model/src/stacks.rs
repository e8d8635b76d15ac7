//! The frames of all stacks, which are most of a large profile. They lie side by side in blocks that never move.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;

use crate::table::Index;
use crate::{FrameId, StackId, Symbols};

/// Blocks double from the one size to the other, so a small profile stays small. A deeper stack has one to itself.
const BLOCK_FRAMES: [usize; 2] = [256, 16 << 10];

#[derive(Clone, Copy, Debug)]
struct Place {
    block: u32,
    start: u32,
    length: u32,
    hash: u32,
}

#[derive(Clone, Debug, Default)]
struct Blocks {
    blocks: Vec<Vec<FrameId>>,
    capacity: usize,
}

impl Blocks {
    #[inline]
    fn get(&self, place: Place) -> &[FrameId] {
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
    fn overwrite(&mut self, place: Place, frames: &[FrameId], hash: u32) -> Place {
        self.blocks[place.block as usize][place.start as usize..][..frames.len()].copy_from_slice(frames);
        Place { hash, ..place }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Stacks {
    blocks: Blocks,
    places: Vec<Place>,
    index: Index,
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

    /// A new stack goes to `room`, which is as long and no longer in use, or else to the end.
    fn intern_at(&mut self, frames: &[FrameId], room: Option<Place>) -> StackId {
        let hash = self.hash(frames);
        let Self { blocks, places, index, .. } = self;
        let is_it =
            |number: usize| places[number].hash == hash && are_equal(blocks.get(places[number]), frames);
        StackId::from_index(index.find(widen(hash), is_it).unwrap_or_else(|| {
            index.push(widen(hash), |number| widen(places[number].hash));
            places.push(match room {
                Some(room) => blocks.overwrite(room, frames, hash),
                None => blocks.append(frames, hash),
            });
            places.len() - 1
        }))
    }

    pub fn intern(&mut self, frames: &[FrameId]) -> StackId {
        self.intern_at(frames, None)
    }

    /// Four frames at a time, where a derived hash would take each by itself.
    #[inline]
    fn hash(&self, frames: &[FrameId]) -> u32 {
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
fn widen(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// Stacks of one hash hardly ever differ, and a loop with no early exit compares many frames at once.
#[inline]
fn are_equal(a: &[FrameId], b: &[FrameId]) -> bool {
    a.len() == b.len() && a.iter().zip(b).fold(0, |bits, (a, b)| bits | a.bits() ^ b.bits()) == 0
}

/// Stacks on their way from one [`Symbols`] to another, in which their frames have other handles.
///
/// Symbols that have no stack yet take over their memory, so a large profile is never held twice.
pub struct MovingStacks {
    /// `None` once they have been taken over.
    blocks: Option<Blocks>,
    places: Vec<Place>,
    moved: Vec<Option<StackId>>,
    frames: Vec<FrameId>,
}

impl MovingStacks {
    /// Leaves `from` without stacks. Its traces still have the handles that [`Self::move_into`] takes.
    pub fn out_of(from: &mut Symbols) -> Self {
        let Stacks { blocks, places, .. } = std::mem::take(&mut from.stacks);
        Self { blocks: Some(blocks), moved: vec![None; places.len()], places, frames: Vec::new() }
    }

    /// Gives the stack's new handle. `into` must be the same at every call.
    #[inline]
    pub fn move_into(
        &mut self,
        id: StackId,
        into: &mut Symbols,
        mut translate: impl FnMut(FrameId, &mut Symbols) -> FrameId,
    ) -> StackId {
        if let Some(moved) = self.moved[id.index()] {
            return moved;
        }
        if let Some(blocks) = self.blocks.take_if(|_| into.stacks.len() == 0) {
            into.stacks.blocks = blocks;
            into.stacks.places.reserve_exact(self.places.len());
        }
        let place = self.places[id.index()];
        self.frames.clear();
        self.frames.extend_from_slice(self.blocks.as_ref().unwrap_or(&into.stacks.blocks).get(place));
        self.frames.iter_mut().for_each(|frame| *frame = translate(*frame, into));
        *self.moved[id.index()]
            .insert(into.stacks.intern_at(&self.frames, self.blocks.is_none().then_some(place)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stack(number: usize) -> Vec<FrameId> {
        let depth = if number == 77 { 2 * BLOCK_FRAMES[1] } else { number % 50 };
        (0..depth).map(|at| FrameId::from_index(number / 50 + at)).collect()
    }

    #[test]
    fn moved_stacks_are_translated_once_and_equal_ones_become_one() {
        let halve = |frame: FrameId| FrameId::from_index(frame.index() / 100);
        for has_stacks in [false, true] {
            let (mut from, mut into, mut expected) =
                (Symbols::default(), Symbols::default(), crate::Set::default());
            if has_stacks {
                into.intern_stack(&stack(3));
                expected.insert(stack(3));
            }
            let ids = Vec::from_iter((0..3000).map(|number| from.intern_stack(&stack(number))));
            assert!((0..3000).all(|number| from.stack(ids[number]) == stack(number)));
            let mut moving = MovingStacks::out_of(&mut from);
            for number in (0..6000).map(|turn| turn * 7 % 3000) {
                let moved = moving.move_into(ids[number], &mut into, |frame, _| halve(frame));
                assert_eq!(
                    moved.index(),
                    expected.insert_full(stack(number).into_iter().map(halve).collect()).0
                );
                // Others may be added meanwhile.
                assert_eq!(
                    into.intern_stack(&stack(number % 90)).index(),
                    expected.insert_full(stack(number % 90)).0
                );
            }
            assert_eq!(into.stack_count(), expected.len());
            assert!(
                expected.iter().enumerate().all(|(at, frames)| into.stack(StackId::from_index(at)) == frames)
            );
        }
    }
}
