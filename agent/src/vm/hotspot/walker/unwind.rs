//! From a frame that has made a call, down to the thread's first. Such frames are regular, so each is held to
//! strict checks, and a walk that passes them all can be believed.

use super::code::{Blob, Kind, Scope, VmView};
use super::cpu::{self, Frame};
use super::memo::{Entry, Memo, Owner};
use super::methods::has_id;
use crate::frame::{FrameKind, RawFrame};
use crate::native;
use crate::os::Memory;
use crate::stack_buffer::StackBuffer;
use crate::vm::hotspot::reader::{Address, WORD};

enum Step {
    To(Frame),
    /// To the caller of a stub. It may have been stopped at an instruction that is not a call.
    Past(Frame),
    Bottom,
}

pub struct Unwinder<'a, M> {
    pub vm: &'a VmView<'a, M>,
    pub thread: Address,
    pub stack: &'a mut StackBuffer,
    memo: &'a mut Memo,
    /// The highest address of the machine's stack.
    pub stack_base: Address,
    /// Where on it the frames of the mounted virtual thread end.
    pub continuation: Option<Address>,
    /// A walk has got as far as the frames that lie in the heap.
    pub has_left_stack: bool,
}

impl<'a, M: Memory> Unwinder<'a, M> {
    pub fn new(
        vm: &'a VmView<'a, M>,
        thread: Address,
        memo: &'a mut Memo,
        stack: &'a mut StackBuffer,
    ) -> Option<Self> {
        memo.begin_walk();
        let stack_base = vm.read.address(thread + vm.layout.thread.stack_base)?;
        let continuation = vm.layout.continuations.as_ref().and_then(|layout| {
            vm.read.address(thread + layout.thread_entry)?.non_null().filter(|&entry| entry < stack_base)
        });
        Some(Self { vm, thread, stack, memo, stack_base, continuation, has_left_stack: false })
    }

    /// Adds the frames from this one down. `None` if one of them makes no sense.
    ///
    /// The frame is kept as three words: a struct is copied through memory, and each step then waits for those stores.
    pub fn unwind(&mut self, Frame { mut pc, mut sp, mut fp }: Frame) -> Option<()> {
        /// However few frames are wanted, it takes some to show that the start was right.
        const FEWEST_STEPS: usize = 4;
        let (vm, mut is_return, mut steps) = (self.vm, true, 0);
        while steps < FEWEST_STEPS || !self.stack.is_full() {
            let (below, was_return) = (sp, std::mem::replace(&mut is_return, true));
            if vm.is_interpreter(pc) {
                self.add_interpreted(Some(fp).filter(|&fp| fp > sp)?, None)?;
                Frame { pc, sp, fp } = cpu::interpreted_caller(&vm.read, fp)?;
            } else if let Some(frame_bytes) = self.add_remembered(pc) {
                Frame { pc, sp, fp } = cpu::caller(&vm.read, sp + frame_bytes)?;
            } else {
                match self.step_anew(Frame { pc, sp, fp }, was_return)? {
                    Step::To(caller) => Frame { pc, sp, fp } = caller,
                    Step::Past(caller) => (Frame { pc, sp, fp }, is_return) = (caller, false),
                    Step::Bottom => break,
                }
            }
            if sp <= below || sp > self.stack_base {
                return None;
            }
            steps += 1;
        }
        Some(())
    }

    #[inline(never)]
    fn step_anew(&mut self, frame: Frame, is_return: bool) -> Option<Step> {
        let (vm, layout) = (self.vm, self.vm.layout);
        if frame.pc == layout.thread.call_stub_return {
            let wrapper = vm.read.address(frame.fp.slot(cpu::CALL_WRAPPER_SLOT))?;
            let is_on_stack = frame.sp < frame.fp && frame.fp < wrapper && wrapper < self.stack_base;
            return is_on_stack
                .then(|| self.step_to_anchor(frame, wrapper + layout.thread.call_wrapper_anchor))?;
        }
        let blob = vm.blob_at(frame.pc)?;
        let caller = |sp| cpu::caller(&vm.read, sp + blob.frame_bytes);
        match blob.kind {
            Kind::Native if self.is_continuation_entry(blob, frame) => match self.stack.frames() {
                // Frames are being frozen or thawed, which is the carrier's work.
                [] => self.add_called(blob, frame, true).and(caller(self.continuation?)).map(Step::To),
                _ => Some(Step::Bottom),
            },
            Kind::Compiled | Kind::Native => {
                self.add_called(blob, frame, is_return)?;
                caller(frame.sp).map(Step::To)
            }
            Kind::Upcall => {
                self.step_to_anchor(frame, frame.sp + vm.read.count(blob.start + layout.code.upcall_anchor)?)
            }
            Kind::Stub if blob.frame_bytes > 0 => caller(frame.sp).map(Step::Past),
            // The oldest frame on the stack returns into a stub that thaws its callers.
            Kind::Stub if is_return && self.is_at_continuation(frame) && !self.stack.frames().is_empty() => {
                self.has_left_stack = true;
                self.add_frozen().map(|()| Step::Bottom)
            }
            Kind::Stub | Kind::Dispatch => None,
        }
    }

    /// From the frame of a stub by which C code has called Java code. What started the thread is left out.
    fn step_to_anchor(&mut self, stub: Frame, anchor: Address) -> Option<Step> {
        let Some(anchored) = self.anchored(anchor)? else { return Some(Step::Bottom) };
        let caller = self.vm.native.and_then(|_| cpu::caller(&self.vm.read, stub.fp.slot(cpu::LINK_WORDS)));
        if let Some(Frame { pc, sp, fp }) = caller {
            self.vm.add_native(native::Frame::calling(pc.0, sp.0, fp.0), self.stack);
        }
        Some(Step::To(anchored))
    }

    /// The frame that an anchor records, if it records any.
    pub fn anchored(&self, anchor: Address) -> Option<Option<Frame>> {
        let (read, layout) = (&self.vm.read, &self.vm.layout.thread);
        let Some(sp) = read.address(anchor + layout.anchor_sp)?.non_null() else { return Some(None) };
        let pc = read
            .address(anchor + layout.anchor_pc)?
            .non_null()
            .or_else(|| Some(cpu::caller(read, sp)?.pc))?;
        Some(Some(Frame { pc, sp, fp: read.address(anchor + layout.anchor_fp)? }))
    }

    /// Only the arguments of the oldest frame lie between it and the continuation's entry.
    fn is_at_continuation(&self, frame: Frame) -> bool {
        const MOST_ARGUMENT_BYTES: usize = 258 * WORD;
        self.continuation.is_some_and(|entry| entry.since(frame.sp) <= MOST_ARGUMENT_BYTES)
    }

    fn is_continuation_entry(&self, blob: Blob, frame: Frame) -> bool {
        let method = || self.vm.method(self.vm.method_of(blob)?, None);
        self.is_at_continuation(frame)
            && method().is_some_and(|method| self.vm.name_starts_with(method, b"enterSpecial"))
    }

    /// The frame's own slot lags behind while it runs, when `running_at` is its bytecode.
    #[inline(always)]
    pub fn add_interpreted(&mut self, fp: Address, running_at: Option<Address>) -> Option<()> {
        let vm = self.vm;
        let owner = vm.read.address(fp.slot(cpu::METHOD_SLOT))?;
        let saved = vm.read.address(fp.slot(vm.layout.interpreter.bytecode_slot))?;
        let is_current = |entry: &Entry| match entry.frames[0].kind() {
            FrameKind::Java(id, _) => vm.read.address(Address(id.0)) == Some(owner),
            _ => false,
        };
        let key = running_at.unwrap_or(saved);
        if self.memo.recall(key, |kept| kept.address == owner, is_current, self.stack).is_none() {
            let frame = self.decode_interpreted(owner, running_at, saved)?;
            self.stack.push(frame);
        }
        Some(())
    }

    #[inline(never)]
    fn decode_interpreted(
        &mut self,
        owner: Address,
        running_at: Option<Address>,
        saved: Address,
    ) -> Option<RawFrame> {
        let method = self.vm.method(owner, self.memo.id(owner))?;
        let bytecode = running_at.filter(|&bytecode| method.index_of(bytecode).is_some()).unwrap_or(saved);
        let Some(index) = method.index_of(bytecode) else {
            // During a collection release 8 puts the index itself into the slot.
            let is_sound = method.is_native() || saved.0 <= u16::MAX.into();
            return self.vm.frame(method, saved.0).filter(|_| is_sound);
        };
        let frame = self.vm.frame(method, index)?;
        self.memo.keep(bytecode, Owner { address: owner, compile_id: 0, frame_bytes: 0 }, &[frame]);
        Some(frame)
    }

    /// Adds the frames of a return address that was seen before, and gives the size of its machine frame.
    #[inline(always)]
    pub fn add_remembered(&mut self, pc: Address) -> Option<usize> {
        self.recall_compiled(pc, None)
    }

    #[inline(always)]
    fn recall_compiled(&mut self, key: Address, blob: Option<Address>) -> Option<usize> {
        let is_wanted =
            |owner: Owner| owner.frame_bytes != 0 && blob.is_none_or(|blob| blob == owner.address);
        let is_in_place =
            |entry: &Entry| self.vm.compile_id(entry.owner.address) == Some(entry.owner.compile_id);
        let owner = self.memo.recall(key, is_wanted, is_in_place, self.stack)?;
        Some(owner.frame_bytes as usize)
    }

    /// Adds the frames of a compiled or native method that has made a call.
    pub fn add_called(&mut self, blob: Blob, frame: Frame, is_return: bool) -> Option<()> {
        if blob.kind == Kind::Native {
            return self.add_method(self.vm.method_of(blob)?);
        }
        let pc = self.vm.original_pc(blob, frame.pc, frame.sp)?;
        let Some((scope, true)) = self.vm.scope_at(blob, pc) else {
            return if is_return { None } else { self.add_running(blob, pc) };
        };
        self.add_scopes(pc, blob, scope)
    }

    /// Adds the frames of a scope, and remembers them under `key`.
    fn add_scopes(&mut self, key: Address, blob: Blob, scope: Scope) -> Option<()> {
        let before = self.stack.frames().len();
        self.vm.each_scope(blob, scope, |method, index| self.add_at(method, index))?;
        let frames = self.stack.frames().get(before..)?;
        // A stand-in is issued afresh by each walk, since its hint may be gone by the time that it is needed again.
        if frames.iter().all(has_id) && !self.stack.is_full() {
            let (compile_id, frame_bytes) =
                (self.vm.compile_id(blob.start)?, blob.frame_bytes.try_into().ok()?);
            self.memo.keep(key, Owner { address: blob.start, compile_id, frame_bytes }, frames);
        }
        Some(())
    }

    /// Adds the frames of a compiled or native method that is at any instruction.
    pub fn add_running(&mut self, blob: Blob, pc: Address) -> Option<()> {
        let has_scopes = blob.kind == Kind::Compiled && !self.vm.is_in_prologue(blob, pc)?;
        match has_scopes.then(|| self.vm.scope_at(blob, pc)).flatten() {
            Some((scope, _)) => {
                // Many instructions share a scope. Its key is no address, so no return address finds it.
                let key = Address(self.vm.address_of(blob, scope)?.0 | 1 << 63);
                self.recall_compiled(key, Some(blob.start))
                    .map(drop)
                    .or_else(|| self.add_scopes(key, blob, scope))
            }
            None => self.add_method(self.vm.method_of(blob)?),
        }
    }

    /// Adds a method at its first line.
    pub fn add_method(&mut self, method: Address) -> Option<()> {
        self.add_at(method, 0)
    }

    fn add_at(&mut self, method: Address, bytecode_index: usize) -> Option<()> {
        let method = self.vm.method(method, self.memo.id(method))?;
        self.stack.push(self.vm.frame(method, bytecode_index)?);
        Some(())
    }
}
