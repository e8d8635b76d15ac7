//! A fixed hash table that never waits or allocates. An entry is one word, with a key and a tag.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use super::stubs::ADDRESS_BITS;

/// A key times this has its hash in the top bits.
pub const KEY_FACTOR: u64 = 0x9E37_79B9_7F4A_7C15;
const TAG_BITS: u32 = u64::BITS - ADDRESS_BITS;
pub const TAGS: u32 = 1 << TAG_BITS;
/// A key has so many places, so a removal leaves no mark behind.
const WAYS: usize = 16;

/// `SIZE` is a power of two.
#[repr(align(128))]
pub struct Table<const SIZE: usize>([AtomicU64; SIZE]);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub place: usize,
    pub word: u64,
}

impl Entry {
    pub fn key(self) -> u64 {
        self.word >> TAG_BITS
    }

    pub fn tag(self) -> u32 {
        self.word as u32 % TAGS
    }
}

impl<const SIZE: usize> Table<SIZE> {
    pub const HASH_SHIFT: u32 = u64::BITS - SIZE.ilog2();

    pub const fn new() -> Self {
        Self([const { AtomicU64::new(0) }; _])
    }

    /// Less than `SIZE`.
    pub fn hash(key: u64) -> usize {
        (key.wrapping_mul(KEY_FACTOR) >> Self::HASH_SHIFT) as usize
    }

    fn places(&self, key: u64) -> impl Iterator<Item = (usize, &AtomicU64)> {
        let first = Self::hash(key) / WAYS * WAYS;
        (first..).zip(&self.0[first..first + WAYS])
    }

    /// `None` if its places are taken, or the key is 0 or has more bits than an address.
    pub fn insert(&self, key: u64, tag: u32) -> Option<Entry> {
        let entry = Entry { place: 0, word: key << TAG_BITS | u64::from(tag % TAGS) };
        let take = |word: &AtomicU64| {
            word.load(Relaxed) == 0 && word.compare_exchange(0, entry.word, AcqRel, Relaxed).is_ok()
        };
        let is_valid = key != 0 && entry.key() == key;
        self.places(key).find(|(_, word)| is_valid && take(word)).map(|(place, _)| Entry { place, ..entry })
    }

    pub fn find(&self, key: u64) -> Option<Entry> {
        let mut entries = self.places(key).map(|(place, word)| Entry { place, word: word.load(Acquire) });
        entries.find(|entry| entry.word != 0 && entry.key() == key)
    }

    pub fn holds(&self, entry: Entry) -> bool {
        self.0.get(entry.place).is_some_and(|word| word.load(Acquire) == entry.word)
    }

    /// False if it is gone already.
    pub fn remove(&self, entry: Entry) -> bool {
        self.0
            .get(entry.place)
            .is_some_and(|word| word.compare_exchange(entry.word, 0, AcqRel, Relaxed).is_ok())
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        let all = self.0.iter().enumerate().map(|(place, word)| Entry { place, word: word.load(Acquire) });
        all.filter(|entry| entry.word != 0)
    }
}
