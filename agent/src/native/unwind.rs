//! From a C function to its callers, on x86-64. It runs in the signal handler, on a stack that may hold anything.

use std::ops::Range;
use std::sync::Arc;

use super::table::{Rule, SavedFp, Table};
use crate::frame::{Marker, RawFrame};
use crate::os::Memory;
use crate::stack_buffer::StackBuffer;

const WORD: usize = size_of::<usize>();

#[derive(Clone, Copy, Debug)]
pub struct Frame {
    pub pc: usize,
    pub sp: usize,
    pub fp: usize,
    /// It has made a call, which may be its last instruction, and was not interrupted.
    pub has_called: bool,
}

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
            match caller.filter(|caller| caller.sp > frame.sp || !caller.has_called) {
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

fn word(memory: &impl Memory, base: usize, words: isize) -> Option<usize> {
    memory.word(Some(base.wrapping_add_signed(words * WORD as isize)).filter(|at| at.is_multiple_of(WORD))?)
}

#[inline(always)]
fn follow(memory: &impl Memory, frame: Frame, rule: Rule) -> Option<Frame> {
    let above = |base: usize, words: u16| base.wrapping_add(usize::from(words) * WORD);
    let saved = |end, fp| match fp {
        SavedFp::IN_REGISTER => Some((end, frame.fp)),
        SavedFp::LOST => Some((end, 0)),
        SavedFp(words) => Some((end, word(memory, end, -isize::from(words))?)),
    };
    let (end, fp) = match rule {
        Rule::AboveSp { words, fp } => saved(above(frame.sp, words), fp)?,
        Rule::AboveFp { words, fp } => saved(above(frame.fp, words), fp)?,
        Rule::Realigned { words } => (word(memory, frame.fp, -(words as isize))?, word(memory, frame.fp, 0)?),
        Rule::Plt { pushed_from } => {
            (above(frame.sp, 1 + u16::from(frame.pc % 16 >= pushed_from.into())), frame.fp)
        }
        Rule::Signal => {
            // The stack starts with the `ucontext_t`.
            let register = |index| word(memory, frame.sp, 5 + index as isize);
            let (pc, sp, fp) = (register(libc::REG_RIP)?, register(libc::REG_RSP)?, register(libc::REG_RBP)?);
            return Some(Frame { pc, sp, fp, has_called: false });
        }
        Rule::Unknown | Rule::Bottom => return None,
    };
    Some(Frame { pc: word(memory, end, -1)?, sp: end, fp, has_called: true })
}

/// Code without rules is mostly assembly or a PLT that has no frame, or else keeps a frame pointer.
/// If it does neither, the pointer is an outer function's, and the frames between are missed.
fn guess_caller(memory: &impl Memory, frame: Frame, is_code: impl Fn(usize) -> bool) -> Option<Frame> {
    const LARGEST_FRAME: usize = 1 << 16;
    let frameless = (!frame.has_called).then_some(Rule::AboveSp { words: 1, fp: SavedFp::IN_REGISTER });
    let linked = (frame.fp.wrapping_sub(frame.sp) < LARGEST_FRAME)
        .then_some(Rule::AboveFp { words: 2, fp: SavedFp(2) });
    let callers = frameless.into_iter().chain(linked).filter_map(|rule| follow(memory, frame, rule));
    callers.into_iter().find(|caller| is_code(caller.pc))
}
