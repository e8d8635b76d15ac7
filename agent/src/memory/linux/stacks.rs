//! Tells a thread's stack from other memory, whoever started the thread, and also once it has ended and libc keeps it.

use std::ops::Range;

use crate::os::{self, peek_words};

/// At the top of each stack libc keeps the thread's descriptor, which has the stack's start and size side by side.
#[derive(Default)]
pub struct Stacks {
    /// How far below the top those two are.
    depth: Option<usize>,
    /// Of the stacks seen so far, without their guards.
    lengths: Vec<usize>,
}

impl Stacks {
    const MOST_LENGTHS: usize = 16;

    /// Learns from the current thread, which libc has started.
    pub fn new() -> Self {
        let descriptor = os::thread_descriptor();
        let depth = (descriptor..descriptor + 4096).step_by(8).find_map(|at| {
            let [start, size] = os::read_words(at)?;
            let top = start.checked_add(size).filter(|top| top.is_multiple_of(os::page_size()))?;
            (start != 0 && start < descriptor && (at..at + 8192).contains(&top)).then(|| top - at)
        });
        Self { depth, lengths: Vec::new() }
    }

    /// Where the stack with this top starts, its guard included.
    pub fn start_below(&self, top: usize) -> Option<usize> {
        let [start, size] = peek_words(top.checked_sub(self.depth?)?)?;
        (start != 0 && size != 0 && start.checked_add(size) == Some(top)).then_some(start)
    }

    /// The length of the stack at the start of a mapping, which the kernel may have joined with its upper neighbour.
    pub fn length_in(&mut self, range: Range<usize>, is_guarded: bool) -> Option<usize> {
        // With thousands of threads, reading each descriptor would cost more than all else.
        if is_guarded && self.lengths.contains(&range.len()) {
            return Some(range.len());
        }
        let shorter = self.lengths.iter().copied().filter(|&length| length < range.len());
        let is_stack =
            |length: &usize| self.start_below(range.start + length).is_some_and(|it| it <= range.start);
        let length = [range.len()].into_iter().chain(shorter).find(is_stack)?;
        if self.lengths.len() < Self::MOST_LENGTHS && !self.lengths.contains(&length) {
            self.lengths.push(length);
        }
        Some(length)
    }
}
