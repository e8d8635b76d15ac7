//! Distinct values, numbered in the order in which they came.
//!
//! A [`crate::Set`] keeps a hash and an index of eight bytes each for every value, which is more than a frame or a
//! row takes itself.

use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// Finds the number of a value that is kept elsewhere.
#[derive(Clone, Debug, Default)]
pub(crate) struct Index(HashTable<u32>);

impl Index {
    #[inline]
    pub fn find(&self, hash: u64, is_it: impl Fn(usize) -> bool) -> Option<usize> {
        self.0.find(hash, |&number| is_it(number as usize)).map(|&number| number as usize)
    }

    /// Adds the next number. `hash_of` gives the hashes of those before it.
    #[inline]
    pub fn push(&mut self, hash: u64, hash_of: impl Fn(usize) -> u64) {
        let number = self.0.len();
        if number == self.0.capacity() {
            self.rebuild(number + 1, &hash_of);
        }
        self.0.insert_unique(hash, number as u32, |&number| hash_of(number as usize));
    }

    /// Growing by itself, the table would visit the values at random, and hold its old memory meanwhile.
    #[cold]
    fn rebuild(&mut self, capacity: usize, hash_of: &impl Fn(usize) -> u64) {
        let count = std::mem::take(&mut self.0).len();
        self.0 = HashTable::with_capacity(capacity);
        for number in 0..count {
            self.0.insert_unique(hash_of(number), number as u32, |&number| hash_of(number as usize));
        }
    }

    pub fn heap_bytes(&self) -> usize {
        self.0.allocation_size()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Table<T> {
    values: Vec<T>,
    index: Index,
    hasher: RandomState,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { values: Vec::new(), index: Index::default(), hasher: RandomState::default() }
    }
}

impl<T> std::ops::Deref for Table<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.values
    }
}

impl<T: Hash + Eq> Table<T> {
    #[inline]
    pub fn number_of(&self, value: &T) -> Option<usize> {
        self.index.find(self.hasher.hash_one(value), |number| self.values[number] == *value)
    }

    #[inline]
    pub fn intern(&mut self, value: T) -> usize
    where
        T: Copy,
    {
        self.intern_with(&value, || value)
    }

    /// `own` is called only if the value is new.
    #[inline]
    pub fn intern_with<Q: Hash + Eq + ?Sized>(&mut self, value: &Q, own: impl FnOnce() -> T) -> usize
    where
        T: Borrow<Q>,
    {
        let Self { values, index, hasher } = self;
        let hash = hasher.hash_one(value);
        index.find(hash, |number| values[number].borrow() == value).unwrap_or_else(|| {
            index.push(hash, |number| hasher.hash_one(&values[number]));
            values.push(own());
            values.len() - 1
        })
    }

    pub fn reserve(&mut self, more: usize) {
        let Self { values, index, hasher } = self;
        values.reserve(more);
        if values.len() + more > index.0.capacity() {
            index.rebuild(values.len() + more, &|number| hasher.hash_one(&values[number]));
        }
    }

    pub fn shrink_to_fit(&mut self) {
        let Self { values, index, hasher } = self;
        values.shrink_to_fit();
        index.0.shrink_to_fit(|&number| hasher.hash_one(&values[number as usize]));
    }

    /// Without what the values point to.
    pub fn heap_bytes(&self) -> usize {
        self.values.capacity() * size_of::<T>() + self.index.heap_bytes()
    }
}
