//! The innermost frame, which a signal can catch half built, half gone, or under code that keeps no records.
//!
//! This lists the places where its caller may be, the likeliest first. Each is put to the test of a whole walk.
//! The stack's alignment tells nothing here, and the link register may be stale, so most is read from the code.

use std::ops::ControlFlow::Continue;

use super::code::{Blob, Kind, VmView};
use super::cpu::instructions::{has_left_frame, has_set_fp, noted_sp};
use super::cpu::{Frame, LINK_WORDS, caller, interpreted_caller};
use super::guess::{Guess, Guesser, Leaf, Situation, Verdict};
use crate::a64::{self, Known, Outlook, RECORD_BYTES, without_signature};
use crate::os::{Memory, Registers};
use crate::vm::hotspot::reader::{Address, WORD};

const ALIGNMENT: usize = 16;
/// How much compiled code may push below its frame, as it does around a call to the collector.
/// That includes all vector registers, of up to 512 bits.
const MOST_PUSHED_BYTES: usize = 2560;
/// Enough to pass a stub that has saved all vector registers.
const MOST_SCANNED_BYTES: usize = 8192;
const MOST_NATIVE_FRAMES: usize = 64;
/// How many instructions to look ahead: in a method, whose frame has a known size, and in other code.
const NEAR: usize = 24;
const FAR: usize = 128;

pub fn guess_innermost<M: Memory>(
    vm: &VmView<'_, M>,
    situation: Situation,
    registers: &Registers,
    test: impl FnMut(Guess) -> Verdict,
) -> Verdict {
    let mut guesser = Guesser { vm, situation, registers, test };
    let at = Frame { pc: Address(registers.pc), sp: Address(registers.sp), fp: Address(registers.fp) };
    let blob = if vm.is_interpreter(at.pc) { None } else { vm.blob_at(at.pc) };
    match blob {
        Some(blob) if blob.is_method() => guesser.in_compiled(blob, at)?,
        None if vm.is_interpreter(at.pc) => guesser.in_interpreter(at)?,
        _ => {}
    }
    // The anchor is set just ahead of a call, and may rely on a return address that has yet to be pushed.
    let is_settled = |anchored: &Frame| anchored.sp > at.sp || !vm.is_generated(at.pc);
    if let Some(anchored) = situation.anchored.filter(is_settled) {
        (guesser.test)(Guess { leaf: Leaf::None, caller: anchored })?;
        if !vm.is_generated(at.pc) {
            // The barrier at a method's entry sets it where the compiler has recorded nothing.
            guesser.under_callees(anchored)?;
            return guesser.scan(anchored);
        }
    }
    match blob {
        Some(stub) if stub.kind == Kind::Dispatch => guesser.in_dispatch(at)?,
        _ if !vm.is_java(at.pc) => guesser.in_function(at)?,
        _ => {}
    }
    guesser.in_transit(at)?;
    guesser.scan(at)
}

impl<M: Memory, T: FnMut(Guess) -> Verdict> Guesser<'_, M, T> {
    /// The caller, if the code has no frame and has made no call.
    fn linked(&self, at: Frame) -> Frame {
        Frame { pc: Address(without_signature(self.registers.lr)), ..at }
    }

    fn look_ahead(&self, at: Frame, patience: usize) -> Outlook {
        a64::look_ahead(
            &self.vm.read,
            at.into(),
            Known { lr: Some(self.registers.lr), ..Known::default() },
            patience,
        )
    }

    fn in_compiled(&mut self, blob: Blob, at: Frame) -> Verdict {
        let (vm, leaf) = (self.vm, Leaf::Compiled(blob, at.pc));
        if vm.is_in_trampoline(blob, at.pc) {
            self.caller(Leaf::None, Some(self.linked(at)))?;
        }
        let outlook = self.look_ahead(at, NEAR);
        // A barrier of the collector's may save the link register too, when that is stale.
        let is_entry = |pc| match vm.blob_at(pc) {
            Some(other) if other.start == blob.start => vm.is_in_prologue(blob, pc) == Some(true),
            _ => true,
        };
        match outlook {
            Outlook::Saves { at: store, caller, .. } if is_entry(Address(store)) => {
                self.caller(leaf, Some(caller.into()))?;
            }
            Outlook::Leaves(_) => {}
            // A large frame gets its room after its link.
            _ if is_entry(at.pc) => self.caller(leaf, self.saved_caller(at).map(|(caller, _)| caller))?,
            _ => {}
        }
        self.above_compiled(leaf, blob, at, outlook)
    }

    /// The callers of a method whose frame is complete or on its way out.
    fn above_compiled(&mut self, leaf: Leaf, blob: Blob, at: Frame, outlook: Outlook) -> Verdict {
        let sp = match outlook {
            Outlook::Leaves(caller) => self.caller(leaf, Some(caller.into())).map_continue(|()| at.sp)?,
            Outlook::Saves { highest_sp, .. } | Outlook::Stays { highest_sp } => Address(highest_sp),
        };
        let further = (0..=MOST_PUSHED_BYTES).step_by(ALIGNMENT).map(|pushed| at.sp + pushed);
        let mut bottoms = [sp].into_iter().chain(further.filter(|&other| other != sp));
        bottoms.try_for_each(|bottom| self.caller(leaf, caller(&self.vm.read, bottom + blob.frame_bytes)))
    }

    fn is_frameless(&self, pc: Address) -> bool {
        self.vm.layout.interpreter.frameless.iter().any(|code| code.contains(&pc))
    }

    fn in_interpreter(&mut self, at: Frame) -> Verdict {
        let (read, registers) = (&self.vm.read, self.registers);
        if self.is_frameless(at.pc) {
            let fp = if has_set_fp(read, at.pc) { read.address(at.fp) } else { Some(at.fp) };
            let entering = Frame { fp: fp.unwrap_or_default(), ..self.linked(at) };
            return self.before_frame(Leaf::Entering(Address(registers.x12)), entering);
        }
        if has_left_frame(read, at.pc) {
            let known = Known { lr: Some(registers.lr), x9: Some(registers.x9), x20: Some(registers.x20) };
            if let Outlook::Leaves(caller) = a64::look_ahead(read, at.into(), known, NEAR) {
                // The sp of an interpreted caller may be the lower.
                let caller = Frame { sp: Address(caller.sp).max(at.sp), ..caller.into() };
                self.caller(Leaf::None, Some(caller))?;
            }
        }
        // A barrier of the collector's may have made a small frame of its own.
        let outer = read.address(at.fp).filter(|_| at.fp.since(at.sp) < MOST_PUSHED_BYTES);
        for fp in [Some(at.fp), outer].into_iter().flatten() {
            if fp.since(at.sp) >= self.vm.layout.interpreter.bytecode_slot.unsigned_abs() * WORD {
                let leaf = Leaf::Interpreted { fp, bytecode: Address(registers.x22) };
                self.caller(leaf, interpreted_caller(read, fp))?;
            }
        }
        Continue(())
    }

    /// On the way into an interpreted method sp moves to make room for arguments, and the caller's is in a register.
    fn before_frame(&mut self, leaf: Leaf, caller: Frame) -> Verdict {
        let noted = noted_sp(&self.vm.read, &self.vm.layout.interpreter, self.registers);
        let noted = noted.filter(|noted| noted.since(caller.sp) < MOST_SCANNED_BYTES);
        self.caller(leaf, noted.map(|sp| Frame { sp, ..caller }))?;
        self.caller(leaf, Some(caller))
    }

    fn in_dispatch(&mut self, at: Frame) -> Verdict {
        let linked = self.linked(at);
        self.caller(Leaf::None, Some(linked))?;
        self.before_frame(Leaf::None, linked)?;
        // An adapter pushes a pair and makes a frame around a barrier, and another to have its caller patched.
        for pushed in [ALIGNMENT, 2 * ALIGNMENT] {
            self.caller(Leaf::None, Some(Frame { sp: at.sp + pushed, ..linked }))?;
        }
        self.under_callees(at)
    }

    /// In a stub or a C function. Java code calls intrinsics and simple C functions without setting the anchor.
    fn in_function(&mut self, at: Frame) -> Verdict {
        /// The stub by which the JVM calls Java code is no longer on either side of that call.
        const CALL_STUB_REACH: usize = 128;
        let call_stub_return = self.vm.layout.thread.call_stub_return;
        if at.pc.0.abs_diff(call_stub_return.0) < CALL_STUB_REACH {
            self.caller(Leaf::None, Some(Frame { pc: call_stub_return, ..at }))?;
        }
        if let Outlook::Leaves(caller) | Outlook::Saves { caller, .. } = self.look_ahead(at, FAR) {
            self.under_callees(caller.into())?;
        }
        // If the link register is not in the record, the function has none, or has made a call since.
        let (linked, recorded) = (self.linked(at), caller(&self.vm.read, at.fp.slot(LINK_WORDS)));
        let has_fixed_frame = self.vm.blob_at(at.pc).is_some_and(|stub| stub.frame_bytes > 0);
        if !has_fixed_frame && recorded.is_none_or(|recorded| recorded.pc != linked.pc) {
            // It may have saved the register, and have yet to point fp there.
            let saved = self.saved_caller(at).filter(|(saved, _)| saved.pc == linked.pc);
            self.under_callees(saved.map_or(linked, |(saved, _)| Frame { fp: at.fp, ..saved }))?;
        }
        self.under_callees(at)
    }

    /// The caller by the last store of the link register, and whether that has made a record. Right for straight code.
    fn saved_caller(&self, at: Frame) -> Option<(Frame, bool)> {
        let link = a64::saved_link(&self.vm.read, at.pc.0)?;
        let slot = at.sp + link.above_sp;
        let found = caller(&self.vm.read, slot.slot(1))?;
        let fp = if link.is_in_record { found.fp } else { at.fp };
        Some((Frame { pc: found.pc, sp: slot + link.below_end, fp }, link.is_in_record))
    }

    /// The caller of code that passes an exception on, which saves the link register beside the exception.
    fn unrecorded_caller(&self, at: Frame) -> Option<Frame> {
        self.saved_caller(at).filter(|&(_, is_in_record)| !is_in_record).map(|(caller, _)| caller)
    }

    /// From a frame that is whole, through those of stubs and C functions, to the first of Java code that is sound.
    fn under_callees(&mut self, mut frame: Frame) -> Verdict {
        let (vm, read) = (self.vm, &self.vm.read);
        for _ in 0..MOST_NATIVE_FRAMES {
            let (is_interpreted, blob) = (vm.is_interpreter(frame.pc), vm.blob_at(frame.pc));
            match blob {
                _ if is_interpreted => {
                    self.caller(Leaf::None, Some(frame))?;
                    self.caller(Leaf::None, self.unrecorded_caller(frame))?;
                    // That is a barrier's own small frame, or one that deoptimisation has yet to fill.
                    self.caller(Leaf::None, read.address(frame.fp).map(|fp| Frame { fp, ..frame }))?;
                }
                _ if frame.pc == vm.layout.thread.call_stub_return => {
                    return self.caller(Leaf::None, Some(frame));
                }
                Some(blob) if blob.is_method() => {
                    let outlook = a64::look_ahead(read, frame.into(), Known::default(), NEAR);
                    return self.above_compiled(Leaf::Compiled(blob, frame.pc), blob, frame, outlook);
                }
                Some(stub) if stub.frame_bytes == 0 => {
                    self.caller(Leaf::None, self.unrecorded_caller(frame))?
                }
                // C2's stubs leave fp as it was, and may have pushed a return address for the JVM to find.
                Some(stub) if frame.fp.since(frame.sp) >= stub.frame_bytes => {
                    for pushed in [0, RECORD_BYTES] {
                        self.caller(Leaf::None, caller(read, frame.sp + stub.frame_bytes + pushed))?;
                    }
                }
                _ => {}
            }
            let is_on_stack = (frame.sp..self.situation.stack_base).contains(&frame.fp);
            let Some(next) = is_on_stack.then(|| caller(read, frame.fp.slot(LINK_WORDS))).flatten() else {
                break;
            };
            let exact = match blob {
                _ if is_interpreted => interpreted_caller(read, frame.fp),
                // Only the sp of generated code is needed, and it takes a search.
                None if vm.is_generated(next.pc) => {
                    a64::caller_of_function(read, frame.pc.0, frame.fp.0).map(Frame::from)
                }
                _ => None,
            };
            frame = exact.unwrap_or(next);
        }
        Continue(())
    }

    /// Between two frames: entering a loop's compiled code, or passing an exception on, with its address in x3.
    fn in_transit(&mut self, at: Frame) -> Verdict {
        if let Outlook::Saves { caller, .. } = self.look_ahead(at, NEAR) {
            self.caller(Leaf::None, Some(caller.into()))?;
        }
        self.caller(Leaf::None, self.unrecorded_caller(at))?;
        self.caller(Leaf::None, Some(self.linked(at)))?;
        self.caller(Leaf::None, Some(Frame { pc: Address(self.registers.x3), ..at }))
    }

    /// The last resort. If the nearest frame cannot be made out, this finds one of its callers.
    fn scan(&mut self, at: Frame) -> Verdict {
        for offset in (0..MOST_SCANNED_BYTES.min(self.situation.stack_base.since(at.sp))).step_by(WORD) {
            let Some(found) = caller(&self.vm.read, (at.sp + offset).slot(1)) else { break };
            if self.vm.is_java(found.pc) {
                self.caller(Leaf::None, Some(found))?;
                self.caller(Leaf::None, Some(Frame { fp: at.fp, ..found }))?;
            }
        }
        Continue(())
    }
}
