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

    /// A new stack is copied, unless it lies at a place in these blocks already.
    fn intern_at(&mut self, frames: &[FrameId], hash: u32, place: Option<Place>) -> StackId {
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
    fn fetch(frames: &[FrameId]) {
        const FRAMES_PER_CACHE_LINE: usize = 16;
        let at = |index: usize| frames.get(index.min(frames.len().saturating_sub(1))).copied();
        std::hint::black_box([0, 1, 2, 3].map(|line| at(line * FRAMES_PER_CACHE_LINE)));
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
/// Symbols that have no stack yet take over their memory, so a large profile is never held twice. `into` must be the
/// same at every call.
pub struct MovingStacks {
    /// `None` once they have been taken over.
    blocks: Option<Blocks>,
    places: Vec<Place>,
    states: Vec<State>,
    frames: Vec<FrameId>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Untouched,
    Translated,
    Moved(StackId),
}

impl MovingStacks {
    /// Leaves `from` without stacks. Its traces still have the handles that [`Self::move_into`] takes.
    pub fn out_of(from: &mut Symbols) -> Self {
        let Stacks { blocks, places, .. } = std::mem::take(&mut from.stacks);
        Self {
            blocks: Some(blocks),
            states: vec![State::Untouched; places.len()],
            places,
            frames: Vec::new(),
        }
    }

    /// Moving a stack is mostly a chain of waits for memory. These two take the waits of some dozens together, the
    /// one before they are translated and the other after, and change nothing.
    pub fn fetch_sources(&self, ids: &[StackId], into: &Symbols) {
        let blocks = self.blocks.as_ref().unwrap_or(&into.stacks.blocks);
        ids.iter().for_each(|id| Stacks::fetch(blocks.get(self.places[id.index()])));
    }

    pub fn fetch_targets(&self, ids: &[StackId], into: &Symbols) {
        let Stacks { blocks, places, index, .. } = &into.stacks;
        let likely = |id: &StackId| index.find(widen(self.places[id.index()].hash), |_| true);
        let numbers = Vec::from_iter(ids.iter().filter_map(likely));
        let places = Vec::from_iter(numbers.into_iter().map(|number| places[number]));
        places.into_iter().for_each(|place| Stacks::fetch(blocks.get(place)));
    }

    /// Gives a stack its new frames, unless it has them.
    #[inline]
    pub fn translate(
        &mut self,
        id: StackId,
        into: &mut Symbols,
        mut translate: impl FnMut(FrameId, &mut Symbols) -> FrameId,
    ) {
        if self.states[id.index()] != State::Untouched {
            return;
        }
        if let Some(blocks) = self.blocks.take_if(|_| into.stacks.len() == 0) {
            into.stacks.blocks = blocks;
            into.stacks.places.reserve_exact(self.places.len());
        }
        self.copy_frames(id, into);
        self.frames.iter_mut().for_each(|frame| *frame = translate(*frame, into));
        let (hash, place) = (into.stacks.hash(&self.frames), &mut self.places[id.index()]);
        *place =
            self.blocks.as_mut().unwrap_or(&mut into.stacks.blocks).overwrite(*place, &self.frames, hash);
        self.states[id.index()] = State::Translated;
    }

    /// Gives the stack's new handle.
    #[inline]
    pub fn move_into(
        &mut self,
        id: StackId,
        into: &mut Symbols,
        translate: impl FnMut(FrameId, &mut Symbols) -> FrameId,
    ) -> StackId {
        if let State::Moved(moved) = self.states[id.index()] {
            return moved;
        }
        self.translate(id, into, translate);
        let place = self.places[id.index()];
        let moved = match &self.blocks {
            Some(blocks) => into.stacks.intern_at(blocks.get(place), place.hash, None),
            None => {
                self.copy_frames(id, into);
                into.stacks.intern_at(&self.frames, place.hash, Some(place))
            }
        };
        self.states[id.index()] = State::Moved(moved);
        moved
    }

    #[inline]
    fn copy_frames(&mut self, id: StackId, into: &Symbols) {
        self.frames.clear();
        self.frames.extend_from_slice(
            self.blocks.as_ref().unwrap_or(&into.stacks.blocks).get(self.places[id.index()]),
        );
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
                let ahead = ids[number * 11 % 3000];
                moving.fetch_sources(&[ahead], &into);
                moving.translate(ahead, &mut into, |frame, _| halve(frame));
                moving.fetch_targets(&[ahead], &into);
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
