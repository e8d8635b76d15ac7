//! Brings the stacks of one profile into the symbols of another.

use crate::stacks::{Blocks, Place, Stacks, widen};
use crate::{FrameId, StackId, Symbols};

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
    use crate::stacks::BLOCK_FRAMES;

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
