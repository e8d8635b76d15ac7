//! The sampled blocks that have not been freed. The resolver looks which are left, so no `free` is ever lost.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32};

use super::table::{Entry, Table};

pub const CAPACITY: usize = 1 << 18;

pub type Blocks = Table<CAPACITY>;

static BLOCKS: Blocks = Table::new();
/// How many blocks have each hash. This one byte is all that `free` reads as a rule.
pub static COUNTS: [AtomicU8; CAPACITY] = [const { AtomicU8::new(0) }; _];
/// Tells a block from an earlier one at its address.
static SERIAL: AtomicU32 = AtomicU32::new(0);

fn count(address: u64) -> &'static AtomicU8 {
    &COUNTS[Blocks::hash(address)]
}

/// `None` if there is no room.
pub fn add(address: usize) -> Option<Entry> {
    // It was freed in a way that we do not see.
    find(address).into_iter().for_each(remove);
    let block = BLOCKS.insert(address as u64, SERIAL.fetch_add(1, Relaxed))?;
    count(block.key()).fetch_add(1, Relaxed);
    Some(block)
}

#[inline]
pub fn find(address: usize) -> Option<Entry> {
    (count(address as u64).load(Relaxed) != 0).then(|| BLOCKS.find(address as u64))?
}

/// A later block at its address stays.
pub fn remove(block: Entry) {
    if BLOCKS.remove(block) {
        count(block.key()).fetch_sub(1, Relaxed);
    }
}

pub fn is_live(block: Entry) -> bool {
    BLOCKS.holds(block)
}

pub fn clear() {
    BLOCKS.entries().for_each(remove);
}

#[cfg(test)]
mod tests {
    use super::super::stubs::ADDRESS_BITS;
    use super::*;

    #[test]
    fn threads_that_share_hashes_find_just_their_own_live_blocks() {
        let crowded =
            Vec::from_iter((1..).map(|n| n * 16).filter(|&at| Blocks::hash(at as u64) < 8).take(12));
        std::thread::scope(|scope| {
            for &address in &crowded {
                scope.spawn(move || {
                    for _ in 0..2000 {
                        let (missed, block) = (add(address).unwrap(), add(address).unwrap());
                        remove(missed);
                        assert_eq!((is_live(missed), find(address)), (false, Some(block)));
                        remove(block);
                        assert_eq!((is_live(block), find(address)), (false, None));
                    }
                });
            }
        });
        assert!(COUNTS.iter().all(|count| count.load(Relaxed) == 0));
        assert_eq!([0, 1 << ADDRESS_BITS].map(add), [None, None]);
        let highest = (1 << ADDRESS_BITS) - 16;
        assert_eq!(add(highest).inspect(|&block| remove(block)).map(Entry::key), Some(highest as u64));
    }
}
