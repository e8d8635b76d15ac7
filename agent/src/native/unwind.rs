//! From a C function to its callers. It runs in the signal handler, on a stack that may hold anything.

use std::ops::Range;
use std::sync::Arc;

use super::cpu::{Frame, Rule, follow, guess_caller};
use super::table::Table;
use crate::frame::{Marker, RawFrame};
use crate::os::Memory;
use crate::stack_buffer::StackBuffer;

pub const WORD: usize = size_of::<usize>();

/// The code of each library with its table, in order of address.
#[derive(Clone, Default)]
pub struct Tables(pub Vec<(Range<usize>, Arc<Table>)>);

impl Tables {
    fn library_at(&self, address: usize) -> Option<&(Range<usize>, Arc<Table>)> {
        let next = self.0.get(self.0.partition_point(|(code, _)| code.end <= address));
        next.filter(|(code, _)| code.start <= address)
    }

    pub fn has(&self, address: usize) -> bool {
        self.library_at(address).is_some()
    }

    /// Adds the frames from this one down to the JVM's generated code, and gives the frame there, or down to the
    /// thread's first. Where it gets to neither, it adds a marker.
    pub fn unwind(
        &self,
        memory: &impl Memory,
        mut frame: Frame,
        is_generated: impl Fn(usize) -> bool,
        stack: &mut StackBuffer,
    ) -> Option<Frame> {
        let is_code = |pc| is_generated(pc) || self.library_at(pc).is_some();
        let mut library = None;
        loop {
            let address = frame.pc.wrapping_sub(frame.has_called.into());
            // Most callers are in the library of their callee.
            if !library.is_some_and(|(code, _): &(Range<usize>, _)| code.contains(&address)) {
                if is_generated(frame.pc) {
                    return Some(frame);
                }
                library = self.library_at(address);
            }
            if !stack.push(RawFrame::native(address)) {
                return None;
            }
            let rule = library.map(|(code, table)| table.rule((address - code.start) as u32));
            let caller = match rule.unwrap_or(Rule::Unknown) {
                Rule::Bottom => return None,
                Rule::Unknown => guess_caller(memory, frame, is_code),
                rule => follow(memory, frame, rule),
            };
            // A handler may have a stack of its own. The buffer's size bounds a circle of such frames.
            match caller.filter(|caller| caller.is_above(&frame) || !caller.has_called) {
                Some(Frame { pc: 0, .. }) => return None,
                Some(caller) => frame = caller,
                None => {
                    stack.push(Marker::NativeCallers.into());
                    return None;
                }
            }
        }
    }
}

pub fn word(memory: &impl Memory, base: usize, words: isize) -> Option<usize> {
    memory.word(Some(base.wrapping_add_signed(words * WORD as isize)).filter(|at| at.is_multiple_of(WORD))?)
}
