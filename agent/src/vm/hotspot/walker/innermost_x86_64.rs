//! The innermost frame, which a signal can catch half built, half gone, or under code that keeps no records.
//!
//! This lists the places where its caller may be, the likeliest first. Each is put to the test of a whole walk.

use std::ops::ControlFlow::Continue;

use super::code::{Blob, Kind, VmView};
use super::cpu::instructions::{Call, call_before, has_only_link, interpreter_exit};
use super::cpu::{CALLER_SP_SLOT, Frame, LINK_WORDS, caller, interpreted_caller};
use super::guess::{Guess, Guesser, Leaf, Situation, Verdict};
use crate::os::{Memory, Registers};
use crate::vm::hotspot::reader::{Address, WORD};

/// Compiled frames start at multiples of this, so a return address of theirs never does.
const ALIGNMENT: usize = 16;
/// How much compiled code may push below its frame, as it does around a call to the collector.
const MOST_PUSHED_BYTES: usize = 1024;
/// What a C function that keeps no frame pointer may have put on the stack.
const SMALL_FRAME_BYTES: usize = 256;
/// Enough to pass a stub that has saved all vector registers.
const MOST_SCANNED_BYTES: usize = 8192;
const MOST_NATIVE_FRAMES: usize = 64;

pub fn guess_innermost<M: Memory>(
    vm: &VmView<'_, M>,
    situation: Situation,
    registers: &Registers,
    test: impl FnMut(Guess) -> Verdict,
) -> Verdict {
    let mut guesser = Guesser { vm, situation, registers, test };
    let (pc, sp, fp) = (Address(registers.pc), Address(registers.sp), Address(registers.fp));
    let blob = if vm.is_interpreter(pc) { None } else { vm.blob_at(pc) };
    match blob {
        Some(blob) if blob.is_method() => guesser.in_compiled(blob, Frame { pc, sp, fp })?,
        None if vm.is_interpreter(pc) => guesser.in_interpreter(Frame { pc, sp, fp })?,
        _ => {}
    }
    // The anchor is set just ahead of a call, and may rely on the return address that this has yet to push.
    if let Some(anchored) = situation.anchored.filter(|anchored| anchored.sp > sp || !vm.is_generated(pc)) {
        (guesser.test)(Guess { leaf: Leaf::None, caller: anchored })?;
        if !vm.is_generated(pc) {
            return guesser.scan(anchored);
        }
    }
    if let Some(stub) = blob.filter(|blob| !blob.is_method()) {
        guesser.in_stub(stub, Frame { pc, sp, fp })?;
    }
    guesser.under_native_frames(Frame { pc, sp, fp })
}

impl<M: Memory, T: FnMut(Guess) -> Verdict> Guesser<'_, M, T> {
    /// The caller whose return address is in `slot`.
    fn returning_from(&self, slot: Address, fp: Address) -> Option<Frame> {
        Some(Frame { pc: self.vm.read.address(slot)?, sp: slot.slot(1), fp })
    }

    /// In a compiled method, or in a stub whose frame has a fixed size as theirs has.
    fn in_compiled(&mut self, blob: Blob, at: Frame) -> Verdict {
        let read = &self.vm.read;
        let leaf = if blob.is_method() { Leaf::Compiled(blob, at.pc) } else { Leaf::None };
        if !at.sp.0.is_multiple_of(ALIGNMENT) {
            let leaf = if self.vm.is_in_trampoline(blob, at.pc) { Leaf::None } else { leaf };
            self.caller(leaf, self.returning_from(at.sp, at.fp))?;
        } else if has_only_link(read, at.pc) {
            self.caller(leaf, caller(read, at.sp.slot(LINK_WORDS)))?;
        } else if self.vm.is_in_prologue(blob, at.pc) == Some(true) {
            // C2 may make room first and save rbp afterwards.
            self.caller(leaf, self.returning_from((at.sp + blob.frame_bytes).slot(-1), at.fp))?;
        }
        self.above_compiled(
            leaf,
            at.sp + blob.frame_bytes,
            if blob.is_method() { MOST_PUSHED_BYTES } else { 0 },
        )
    }

    /// The callers of a complete frame that ends at `end`, or up to `pushed` bytes further.
    fn above_compiled(&mut self, leaf: Leaf, end: Address, pushed: usize) -> Verdict {
        let end = end + end.0 % ALIGNMENT;
        (0..=pushed)
            .step_by(ALIGNMENT)
            .try_for_each(|extra| self.caller(leaf, caller(&self.vm.read, end + extra)))
    }

    fn is_frameless(&self, pc: Address) -> bool {
        self.vm.layout.interpreter.frameless.iter().any(|code| code.contains(&pc))
    }

    fn in_interpreter(&mut self, at: Frame) -> Verdict {
        let (read, registers) = (&self.vm.read, self.registers);
        if self.is_frameless(at.pc) {
            return self.before_frame(Leaf::Entering(Address(registers.rbx)), at);
        }
        if let Some(exit) = interpreter_exit(read, at.pc) {
            let (pc, sp) =
                if exit.is_native { (registers.rdi, registers.r11) } else { (registers.r13, registers.rbx) };
            let pc = if exit.has_popped { Some(Address(pc)) } else { read.address(at.sp) };
            return self.caller(Leaf::None, pc.map(|pc| Frame { pc, sp: Address(sp), fp: at.fp }));
        }
        if at.fp.since(at.sp) >= self.vm.layout.interpreter.bytecode_slot.unsigned_abs() * WORD {
            let leaf = Leaf::Interpreted { fp: at.fp, bytecode: Address(registers.r13) };
            return self.caller(leaf, interpreted_caller(read, at.fp));
        }
        // The frame's slots are still being pushed, and the caller's sp comes first.
        let sp = if at.sp == at.fp {
            Some(Address(registers.r13))
        } else {
            read.address(at.fp.slot(CALLER_SP_SLOT))
        };
        let linked = caller(read, at.fp.slot(LINK_WORDS)).zip(sp).map(|(linked, sp)| Frame { sp, ..linked });
        self.caller(Leaf::Entering(Address(registers.rbx)), linked)
    }

    /// On the way into an interpreted method the return address moves between the stack and rax, while
    /// arguments are rearranged. The caller's sp is put into r13.
    fn before_frame(&mut self, leaf: Leaf, at: Frame) -> Verdict {
        let on_stack = |words| self.returning_from(at.sp.slot(words), at.fp);
        let in_rax = Frame { pc: Address(self.registers.rax), ..at };
        for found in [on_stack(0), Some(in_rax), on_stack(1), on_stack(2)].into_iter().flatten() {
            let noted = Frame { sp: Address(self.registers.r13), ..found };
            let is_noted_near = noted.sp.since(at.sp) < MOST_SCANNED_BYTES;
            self.caller(leaf, Some(noted).filter(|_| is_noted_near))?;
            self.caller(leaf, Some(found))?;
        }
        Continue(())
    }

    fn in_stub(&mut self, stub: Blob, at: Frame) -> Verdict {
        if stub.kind == Kind::Dispatch {
            self.caller(Leaf::None, self.returning_from(at.sp, at.fp))?;
            return self.before_frame(Leaf::None, at);
        }
        self.if_called_out(at.sp, at.fp, MOST_PUSHED_BYTES)?;
        if stub.frame_bytes == 0 {
            return Continue(());
        }
        // While an exception passes from one frame to the next, the return address may be in rdx alone.
        let thrown_at = Address(self.registers.rdx);
        if at.sp.0.is_multiple_of(ALIGNMENT)
            && self.vm.read.address((at.sp + stub.frame_bytes).slot(-1)) != Some(thrown_at)
        {
            self.caller(Leaf::None, Some(Frame { pc: thrown_at, ..at }))?;
        }
        self.in_compiled(stub, at)
    }

    /// Java code calls intrinsics and simple C functions without setting the anchor.
    fn under_native_frames(&mut self, at: Frame) -> Verdict {
        // Without a frame of the callee's own, rbp may point to one far down the stack.
        if at.fp.since(at.sp) > SMALL_FRAME_BYTES {
            self.scan_for_call_out(at, SMALL_FRAME_BYTES)?;
        }
        let (mut floor, mut fp) = (at.sp, at.fp);
        for _ in 0..MOST_NATIVE_FRAMES {
            let is_on_stack = (floor..self.situation.stack_base).contains(&fp);
            let Some(linked) = is_on_stack.then(|| caller(&self.vm.read, fp.slot(LINK_WORDS))).flatten()
            else {
                break;
            };
            // Frames are being thawed, under the frame that entered the continuation.
            if self.situation.continuation.is_some_and(|entry| fp.since(entry) < SMALL_FRAME_BYTES) {
                self.caller(Leaf::None, Some(linked))?;
            }
            self.if_called_out(fp.slot(1), linked.fp, MOST_PUSHED_BYTES)?;
            if self.vm.is_java(linked.pc) {
                break;
            }
            (floor, fp) = (linked.sp, linked.fp);
        }
        self.scan(at)
    }

    /// The last resort. If the nearest frame cannot be made out, this finds one of its callers.
    fn scan(&mut self, at: Frame) -> Verdict {
        self.scan_for_call_out(at, SMALL_FRAME_BYTES)?;
        for slot in self.slots(at.sp, MOST_SCANNED_BYTES) {
            let Some(found) = caller(&self.vm.read, slot.slot(1)) else { break };
            if self.vm.is_java(found.pc) {
                self.if_called_out(slot, found.fp, 0)?;
                self.caller(Leaf::None, Some(found))?;
                self.caller(Leaf::None, Some(Frame { fp: at.fp, ..found }))?;
            }
        }
        Continue(())
    }

    fn scan_for_call_out(&mut self, at: Frame, bytes: usize) -> Verdict {
        self.slots(at.sp, bytes).try_for_each(|slot| self.if_called_out(slot, at.fp, 0))
    }

    fn slots(&self, sp: Address, bytes: usize) -> impl Iterator<Item = Address> + use<M, T> {
        (0..bytes.min(self.situation.stack_base.since(sp))).step_by(WORD).map(move |offset| sp + offset)
    }

    /// Tries a slot that holds the return address of a call from Java code to anything but a Java method.
    /// Old return addresses litter the stack, but few of them are of that kind.
    fn if_called_out(&mut self, slot: Address, fp: Address, pushed: usize) -> Verdict {
        let vm = self.vm;
        let is_out = |pc| match call_before(&vm.read, pc) {
            Some(Call::To(target)) => vm.blob_at(target).is_none_or(|callee| callee.kind == Kind::Stub),
            other => other.is_some(),
        };
        let found =
            self.returning_from(slot, fp).filter(|found| vm.is_generated(found.pc) && is_out(found.pc));
        match found {
            Some(found) if self.is_frameless(found.pc) => self.before_frame(Leaf::None, found),
            Some(found) if vm.is_interpreter(found.pc) => self.caller(Leaf::None, Some(found)),
            Some(found) => match vm.blob_at(found.pc).filter(|blob| blob.is_method()) {
                Some(blob) => {
                    self.above_compiled(Leaf::Compiled(blob, found.pc), found.sp + blob.frame_bytes, pushed)
                }
                None => Continue(()),
            },
            None => Continue(()),
        }
    }
}
