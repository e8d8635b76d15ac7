//! A ring of records, for any producer that finds it free and one consumer at a time.
//!
//! `scripts/check-rings` compiles this file alone against `loom`, and tries the orders of its memory accesses.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
#[cfg(not(loom))]
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

#[cfg(loom)]
use {
    crate::PlainWord as AtomicU64,
    loom::sync::atomic::{AtomicBool, AtomicUsize},
};

/// Aligned so that two rings share no cache line.
#[repr(align(64))]
pub struct Ring {
    has_producer: AtomicBool,
    /// Words ever written and ever read. The length is a power of two, so they may wrap.
    written: AtomicUsize,
    read: AtomicUsize,
    /// Each record follows its length.
    words: Box<[AtomicU64]>,
}

/// Frees a record's room once the consumer has finished it, or has panicked over it.
struct ReadTo<'a>(&'a Ring, usize);

impl Drop for ReadTo<'_> {
    fn drop(&mut self) {
        self.0.read.store(self.1, Release);
    }
}

impl Ring {
    /// `words` is a power of two.
    pub fn new(words: usize) -> Self {
        Self {
            has_producer: AtomicBool::new(false),
            written: AtomicUsize::new(0),
            read: AtomicUsize::new(0),
            #[cfg(not(loom))]
            // SAFETY: zero is a valid `AtomicU64`. Zeroed pages cost no memory until they are used.
            words: unsafe { Box::new_zeroed_slice(words).assume_init() },
            #[cfg(loom)]
            words: (0..words).map(|_| AtomicU64::new(0)).collect(),
        }
    }

    /// Adds a record in two parts, and gives whether the ring is now more than half full. `None` if it has another
    /// producer, or no room. Safe in a signal handler.
    pub fn push<T: Copy>(&self, head: &[u64], rest: &[T], to_word: impl Fn(T) -> u64) -> Option<bool> {
        if self.has_producer.swap(true, Acquire) {
            return None;
        }
        let (at, length) = (self.written.load(Relaxed), head.len() + rest.len());
        let used = at.wrapping_sub(self.read.load(Acquire)) + 1 + length;
        let has_room = used <= self.words.len();
        if has_room {
            let at = self.store(at, &[length as u64], |word| word);
            let at = self.store(at, head, |word| word);
            self.written.store(self.store(at, rest, to_word), Release);
        }
        self.has_producer.store(false, Release);
        has_room.then_some(used > self.words.len() / 2)
    }

    /// Gives the position after them.
    fn store<T: Copy>(&self, at: usize, values: &[T], to_word: impl Fn(T) -> u64) -> usize {
        let (before, from_here) =
            self.words.split_at_checked(at & (self.words.len() - 1)).unwrap_or_default();
        let (first, wrapped) = values.split_at_checked(from_here.len()).unwrap_or((values, &[]));
        for (words, values) in [(from_here, first), (before, wrapped)] {
            words.iter().zip(values).for_each(|(word, &value)| word.store(to_word(value), Relaxed));
        }
        at.wrapping_add(values.len())
    }

    /// Hands over every record pushed before this call, each in `buffer`.
    pub fn drain(&self, buffer: &mut Vec<u64>, mut take: impl FnMut(&[u64])) {
        let (mut at, end) = (self.read.load(Relaxed), self.written.load(Acquire));
        while at != end {
            let word = |offset| self.words[at.wrapping_add(offset) & (self.words.len() - 1)].load(Relaxed);
            buffer.clear();
            buffer.extend((1..=word(0) as usize).map(word));
            at = at.wrapping_add(1 + buffer.len());
            let _done = ReadTo(self, at);
            take(buffer);
        }
    }

    /// The words of the records that the consumer has not finished, and their lengths. Beside a consumer at work,
    /// some may be of later records.
    #[cfg(not(loom))]
    pub fn unread(&self) -> impl Iterator<Item = u64> {
        let at = self.read.load(Acquire);
        let count = self.written.load(Acquire).wrapping_sub(at).min(self.words.len());
        (0..count)
            .map(move |offset| self.words[at.wrapping_add(offset) & (self.words.len() - 1)].load(Relaxed))
    }
}
