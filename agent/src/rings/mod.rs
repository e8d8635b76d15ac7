//! Carries records out of signal handlers and allocators: a fixed pool of rings that all threads share.
//!
//! A producer takes any ring that is free and has room, so it never waits.

mod ring;

use parking_lot::{Mutex, RwLock};

use ring::Ring;

pub struct RingPool {
    /// The lock is only ever tried, and is taken for writing only to free them.
    rings: RwLock<Box<[Ring]>>,
    /// The consumer's buffer, whose lock keeps the consumer single.
    buffer: Mutex<Vec<u64>>,
}

impl RingPool {
    pub fn new(count: usize, most_record_words: usize) -> Self {
        Self::with_words(count, 256 * 1024, most_record_words)
    }

    /// It has more than `words` in all where a ring would otherwise not hold two records.
    pub fn with_words(count: usize, words: usize, most_record_words: usize) -> Self {
        let words = (words / count.max(1)).max(2 * (1 + most_record_words)).next_power_of_two();
        Self { rings: RwLock::new((0..count).map(|_| Ring::new(words)).collect()), buffer: Mutex::default() }
    }

    /// Adds a record in two parts, and gives whether the consumer should come soon. `None` if there is no room.
    /// Safe in a signal handler.
    pub fn push<T: Copy>(&self, head: &[u64], rest: &[T], to_word: impl Fn(T) -> u64 + Copy) -> Option<bool> {
        // Every producer tries them in the same order, so that a quiet program touches only the first.
        self.rings.try_read()?.iter().find_map(|ring| ring.push(head, rest, to_word))
    }

    /// Hands over every record pushed before this call.
    pub fn drain(&self, mut take: impl FnMut(&[u64])) {
        let buffer = &mut *self.buffer.lock();
        self.rings
            .try_read()
            .iter()
            .flat_map(|rings| rings.iter())
            .for_each(|ring| ring.drain(buffer, &mut take));
    }

    /// Visits the first so many words of [`Ring::unread`].
    pub fn for_each_unread(&self, most: usize, visit: impl FnMut(u64)) {
        let rings = self.rings.try_read();
        rings.iter().flat_map(|rings| rings.iter()).flat_map(Ring::unread).take(most).for_each(visit);
    }

    /// Frees the rings. Later records find no room.
    pub fn release(&self) {
        self.buffer.try_lock().into_iter().for_each(|mut buffer| *buffer = Vec::new());
        self.rings.try_write().into_iter().for_each(|mut rings| *rings = Box::default());
    }
}
