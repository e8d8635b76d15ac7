//! The frames of a running virtual thread that still lie in the heap.
//!
//! When a virtual thread parks, its frames are copied into `StackChunk` objects. When it resumes, only the
//! innermost few are copied back, and the others follow as it returns to them.

use super::code::Kind;
use super::cpu::{self, Frame};
use super::unwind::Unwinder;
use crate::frame::FrameKind;
use crate::os::Memory;
use crate::vm::hotspot::reader::{Address, WORD};
use crate::vm::hotspot::stand_ins::is_stand_in;

impl<M: Memory> Unwinder<'_, M> {
    /// `None` if there are none, or if the collector has moved them to where we cannot follow.
    pub fn add_frozen(&mut self) -> Option<()> {
        let (read, layout) = (&self.vm.read, self.vm.layout.continuations.as_ref()?);
        let carrier = layout.object_in_word(read, read.address(self.thread + layout.thread_object)?)?;
        let continuation = layout.object(read, carrier + layout.carrier_continuation)?;
        let mut chunk = layout.object(read, continuation + layout.first_chunk)?;
        let thawed = self.stack.frames().len();
        while chunk.non_null().is_some() && !self.stack.is_full() {
            let arguments = layout.chunk_arguments.map_or(Some(0), |field| read.count(chunk + field))?;
            let bottom = read.count(chunk + layout.chunk_bottom)?.checked_sub(arguments)?;
            let (stack, top) = (chunk + layout.chunk_stack, read.count(chunk + layout.chunk_top)?);
            self.add_chunk(stack + top * WORD, stack + bottom * WORD)?;
            chunk = layout.object(read, chunk + layout.chunk_parent)?;
        }
        (self.stack.is_full() || self.stack.frames().len() > thawed && self.has_reached_entry()).then_some(())
    }

    /// The place that a chunk has been moved from may look like the last of the list.
    fn has_reached_entry(&self) -> bool {
        let Some(FrameKind::Java(id, _)) = self.stack.frames().last().map(|frame| frame.kind()) else {
            return false;
        };
        let method = || self.vm.method(self.vm.read.address(Address(id.0))?, None);
        is_stand_in(id) || method().is_some_and(|method| self.vm.name_starts_with(method, b"enter"))
    }

    /// The frames are laid out as on the stack, but the pointers between them are distances in words.
    fn add_chunk(&mut self, top: Address, bottom: Address) -> Option<()> {
        let read = &self.vm.read;
        let relative = |at: Address, from: Address| Some(from.slot(read.word(at)? as isize));
        // An interpreted callee's arguments and locals lie between `callee_end` and the frame's own `sp`.
        let (mut callee_end, mut sp) = (top, top);
        while callee_end.slot(cpu::LINK_WORDS) < bottom && !self.stack.is_full() {
            let Frame { pc, fp, .. } = cpu::caller(read, callee_end)?;
            let before = callee_end;
            if self.vm.is_interpreter(pc) {
                let fp = callee_end.slot(-cpu::LINK_WORDS).slot(fp.0 as isize);
                self.add_interpreted(fp, None)?;
                if relative(fp.slot(cpu::LOCALS_SLOT), fp)?.slot(1) >= bottom {
                    break;
                }
                (callee_end, sp) = (fp.slot(cpu::LINK_WORDS), relative(fp.slot(cpu::CALLER_SP_SLOT), fp)?);
            } else {
                sp = sp + self.add_remembered(pc).or_else(|| self.add_frozen_anew(Frame { pc, sp, fp }))?;
                callee_end = sp;
            }
            if callee_end <= before {
                return None;
            }
        }
        Some(())
    }

    fn add_frozen_anew(&mut self, frame: Frame) -> Option<usize> {
        let blob = self.vm.blob_at(frame.pc)?;
        if blob.is_method() {
            self.add_called(blob, frame, true)?;
        }
        (blob.is_method() || blob.kind == Kind::Stub).then_some(blob.frame_bytes)
    }
}
