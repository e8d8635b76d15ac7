//! Sorts more items than should be in memory at once, by dealing them into ranges that are sorted one by one.

use std::ops::Range;

use bytemuck::Pod;

use super::column::{Column, Scratch};
use super::files::{Store, Writer};
use crate::Error;

pub(crate) const MOST_PARTS: usize = 256;
const BLOCK_BYTES: usize = 16 << 10;

pub(crate) struct Sorter<T> {
    spill: Writer<T>,
    /// For each part: its latest items, and where the others are in the spill.
    parts: Vec<(Vec<T>, Vec<Range<usize>>)>,
}

impl<T: Pod + Ord> Sorter<T> {
    pub fn new(parts: usize, store: &Store) -> Result<Self, Error> {
        Ok(Self { spill: store.spill()?, parts: vec![Default::default(); parts] })
    }

    #[inline]
    pub fn add(&mut self, part: usize, item: T) {
        let (latest, blocks) = &mut self.parts[part];
        latest.push(item);
        if size_of_val(&latest[..]) >= BLOCK_BYTES {
            blocks.push(self.spill.len()..self.spill.len() + latest.len());
            self.spill.extend(latest);
            latest.clear();
        }
    }

    pub fn finish(self) -> Result<Parts<T>, Error> {
        Ok(Parts { spill: self.spill.finish()?, parts: self.parts })
    }
}

pub(crate) struct Parts<T> {
    spill: Column<T>,
    parts: Vec<(Vec<T>, Vec<Range<usize>>)>,
}

impl<T: Pod + Ord> Parts<T> {
    pub fn count(&self) -> usize {
        self.parts.len()
    }

    pub fn sorted(&self, part: usize, store: &Store) -> Result<Scratch<T>, Error> {
        let (latest, blocks) = &self.parts[part];
        let blocks = blocks.iter().map(|block| &self.spill[block.clone()]).chain([&latest[..]]);
        let mut items = store.scratch(blocks.clone().map(<[T]>::len).sum())?;
        let mut filled = 0;
        for block in blocks {
            items[filled..][..block.len()].copy_from_slice(block);
            filled += block.len();
        }
        self.spill.release();
        items.sort_unstable();
        Ok(items)
    }
}
