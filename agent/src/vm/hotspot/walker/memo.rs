//! What earlier walks found out about a return address or a bytecode. Most of a stack has been seen before,
//! and decoding it again would take a dozen cache misses for each frame.

use crate::frame::RawFrame;
use crate::stack_buffer::StackBuffer;
use crate::vm::hotspot::reader::Address;

/// So that an entry is one cache line. A longer chain of inlined methods goes on in the following entries.
const FRAMES_PER_ENTRY: usize = 4;
const ENTRY_BITS: u32 = 13;

/// Whose frames an entry has. It holds only while that is still there.
#[derive(Clone, Copy)]
pub struct Owner {
    /// The compiled method, or the interpreted one.
    pub address: Address,
    pub compile_id: u32,
    /// 0 for an interpreted method.
    pub frame_bytes: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Entry {
    key: Address,
    pub owner: Owner,
    /// The last walk that found the owner in place. Nothing on a stack goes away during a walk.
    checked_in: u32,
    /// With those in the following entries.
    frame_count: u32,
    pub frames: [RawFrame; FRAMES_PER_ENTRY],
}

/// The default remembers nothing, and takes no allocation.
#[derive(Default)]
pub struct Memo {
    entries: Box<[Entry]>,
    /// Ids by their methods. Each needs no key, since it points to its method.
    ids: Box<[Address]>,
    walk: u32,
}

#[inline(always)]
fn place(key: Address) -> usize {
    key.0.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (usize::BITS - ENTRY_BITS)
}

/// The place and the key of each entry for an address. No address has the top bits that number them.
#[inline(always)]
fn part(key: Address, number: usize) -> (usize, Address) {
    ((place(key) + number) % (1 << ENTRY_BITS), Address(key.0 ^ number << 48))
}

impl Memo {
    pub fn new() -> Self {
        // SAFETY: an entry is all integers. Zeroed pages cost no memory until they are used.
        let entries = unsafe { Box::new_zeroed_slice(1 << ENTRY_BITS).assume_init() };
        // SAFETY: so is an address.
        Self { entries, ids: unsafe { Box::new_zeroed_slice(1 << ENTRY_BITS).assume_init() }, walk: 0 }
    }

    /// Where the id of this method is kept, or that of another, or null.
    pub fn id(&mut self, method: Address) -> Option<&mut Address> {
        self.ids.get_mut(place(method))
    }

    pub fn begin_walk(&mut self) {
        self.walk = self.walk.wrapping_add(1);
    }

    /// Adds the frames that were kept for `key`, if they all are still there and their owner `is_wanted`.
    #[inline(always)]
    pub fn recall(
        &mut self,
        key: Address,
        is_wanted: impl FnOnce(Owner) -> bool,
        still_holds: impl FnOnce(&Entry) -> bool,
        stack: &mut StackBuffer,
    ) -> Option<Owner> {
        let entry = self.entries.get_mut(place(key))?;
        if entry.key != key || entry.frame_count == 0 || !is_wanted(entry.owner) {
            return None;
        }
        if entry.checked_in != self.walk {
            entry.checked_in = Some(self.walk).filter(|_| still_holds(entry))?;
        }
        let (owner, count) = (entry.owner, entry.frame_count as usize);
        match entry.frames.get(..count) {
            Some(frames) => {
                for &frame in frames {
                    stack.push(frame);
                }
            }
            None => self.recall_chain(key, count, stack)?,
        }
        Some(owner)
    }

    #[inline(never)]
    fn recall_chain(&self, key: Address, count: usize, stack: &mut StackBuffer) -> Option<()> {
        let entries = (0..count.div_ceil(FRAMES_PER_ENTRY)).map(|number| {
            let (place, key) = part(key, number);
            self.entries.get(place).filter(|entry| entry.key == key)
        });
        entries.clone().all(|entry| entry.is_some()).then(|| {
            entries
                .flatten()
                .flat_map(|entry| entry.frames)
                .take(count)
                .for_each(|frame| _ = stack.push(frame));
        })
    }

    pub fn keep(&mut self, key: Address, owner: Owner, frames: &[RawFrame]) {
        for (number, some) in frames.chunks(FRAMES_PER_ENTRY).enumerate() {
            let (place, key) = part(key, number);
            let Some(entry) = self.entries.get_mut(place) else { return };
            // Only a first entry has a count, so garbage that looks like a later one's key finds nothing.
            let frame_count = if number == 0 { frames.len() as u32 } else { 0 };
            *entry = Entry { key, owner, checked_in: self.walk, frame_count, frames: entry.frames };
            entry.frames.iter_mut().zip(some).for_each(|(room, &frame)| *room = frame);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chain_comes_back_whole_or_not_at_all() {
        let (mut memo, mut stack, mut found) = (Memo::new(), StackBuffer::new(30), 0);
        let owner = Owner { address: Address(0), compile_id: 0, frame_bytes: 0 };
        let chain =
            |key: usize| (0..=key % 23).map(|index| RawFrame::native(key * 100 + index)).collect::<Vec<_>>();
        (0..5000).for_each(|key| memo.keep(Address(key), owner, &chain(key)));
        for key in 0..5000 {
            stack.clear();
            let is_found = memo.recall(Address(key), |_| true, |_| true, &mut stack).is_some();
            assert_eq!(stack.frames(), if is_found { chain(key) } else { Vec::new() });
            found += usize::from(is_found && stack.frames().len() > FRAMES_PER_ENTRY);
        }
        assert!((100..4000).contains(&found), "{found}");
    }
}
