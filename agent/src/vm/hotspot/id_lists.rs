//! Keeps the making of method ids quick on release 8.
//!
//! There each class loader keeps its ids in a list of small blocks, and looks for room from the head of that list
//! for every new one (JDK-8062116). For 200,000 methods that takes a quarter of a minute. So now and then we put
//! empty blocks in front of a long list. The JVM never frees a block, and sets the head only while it is null.

use std::mem::offset_of;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::vmstructs::VmStructs;
use crate::jvmti::MethodId;
use crate::os::read_word;

/// Where `ClassLoaderData` has the head. The tables leave it out, so [`IdLists::new`] puts it to the test.
const HEAD: usize = 56;
/// What an unused place holds.
const FREE: usize = 55;

/// After so many ids, the list that took the last of them gets room for a quarter more.
const IDS_PER_ROUND: usize = 256;
const BLOCKS_PER_ROUND: usize = 40;
/// A list of fewer blocks is left alone.
const LONG_LIST: usize = 8;

/// The JVM's `JNIMethodBlock`.
#[repr(C)]
struct Block {
    ids: [usize; 8],
    used: u32,
    next: usize,
}

pub struct IdLists {
    /// The fields that lead from a method to its loader's data.
    path: [usize; 4],
    made: AtomicUsize,
    /// The block that we last made a head. Its list is known to be long.
    latest: AtomicUsize,
}

impl IdLists {
    /// `None` unless the list is where we expect it, is built as we expect, and holds this id.
    pub fn new(tables: &VmStructs, id: MethodId) -> Option<Self> {
        let path = [
            tables.field(&["Method"], "_constMethod")?,
            tables.field(&["ConstMethod"], "_constants")?,
            tables.field(&["ConstantPool"], "_pool_holder")?,
            tables.field(&["InstanceKlass"], "_class_loader_data")?,
        ];
        let lists = Self { path, made: AtomicUsize::new(0), latest: AtomicUsize::new(0) };
        let holds_it = |block: usize| id.address().wrapping_sub(block) < offset_of!(Block, used);
        let is_as_expected = blocks(read_word(lists.head_of(id)?)?).take(1 << 20).any(holds_it);
        is_as_expected.then_some(lists)
    }

    fn head_of(&self, id: MethodId) -> Option<usize> {
        let follow = |object: usize, field: &usize| read_word(object.checked_add(*field)?);
        self.path.iter().try_fold(read_word(id.address())?, follow)?.checked_add(HEAD)
    }

    /// Follows the making of `count` ids for one class.
    ///
    /// # Safety
    /// `id` is one of them, and the caller keeps that class from being unloaded.
    pub unsafe fn note(&self, id: MethodId, count: usize) -> Option<()> {
        if self.made.fetch_add(count, Relaxed) % IDS_PER_ROUND + count < IDS_PER_ROUND {
            return None;
        }
        let head = self.head_of(id)?;
        let first = read_word(head)?;
        // An empty first block means that the ids were there before. The walk also shows that this is such a list.
        if used(first)? == 0 || first != self.latest.load(Relaxed) && blocks(first).nth(LONG_LIST).is_none() {
            return None;
        }
        let empty = |_| Block { ids: [FREE; _], used: 0, next: 0 };
        let added = Vec::leak((0..BLOCKS_PER_ROUND).map(empty).collect());
        let start = added.as_mut_ptr() as usize;
        for (number, block) in (1..).zip(added) {
            block.next = if number < BLOCKS_PER_ROUND { start + number * size_of::<Block>() } else { first };
        }
        self.latest.store(start, Relaxed);
        // SAFETY: the loader lives as long as its class, and the word is the head of its list. A thread that
        // is searching the list has either head, and both lead to all the old blocks.
        unsafe { AtomicUsize::from_ptr(head as *mut usize) }
            .compare_exchange(first, start, Release, Relaxed)
            .ok()
            .map(drop)
    }
}

/// The JVM counts one further once it has found a block full.
fn used(block: usize) -> Option<u32> {
    Some(read_word(block.checked_add(offset_of!(Block, used))?)? as u32).filter(|&used| used <= 9)
}

/// Ends at the first that is no block.
fn blocks(first: usize) -> impl Iterator<Item = usize> {
    let next = |&block: &usize| read_word(block.checked_add(offset_of!(Block, next))?);
    std::iter::successors(Some(first), next).take_while(|&block| used(block).is_some())
}
