//! The frames, unwind rules and imports of C code on aarch64.

use std::mem::offset_of;
use std::ops::Range;

use gimli::{AArch64, Register, Vendor};
use object::elf;

use super::eh_frame::{FrameEnd, Kept, State, words};
use super::unwind::{WORD, word};
use crate::a64::{self, Known, Outlook, Place, without_signature};
use crate::os::{Memory, Registers};

/// It admits `DW_CFA_AARCH64_negate_ra_state`, which we need not follow: stripping does no harm to a plain address.
pub const VENDOR: Vendor = Vendor::AArch64;
pub const FRAME_POINTER: Register = AArch64::X29;
pub const RETURN_ADDRESS: Register = AArch64::X30;
pub const RETURN_ADDRESS_AT_FIRST: Kept = Kept::InRegister;

/// The relocations that put a function's address into a word.
pub const IMPORTS: [elf::RelocationType; 3] =
    [elf::R_AARCH64_JUMP_SLOT, elf::R_AARCH64_GLOB_DAT, elf::R_AARCH64_ABS64];

#[derive(Clone, Copy, Debug)]
pub struct Frame {
    pub pc: usize,
    pub sp: usize,
    pub fp: usize,
    /// It means nothing after a call.
    pub lr: usize,
    /// It has made a call, which may be its last instruction, and was not interrupted.
    pub has_called: bool,
}

impl Frame {
    pub fn at(&Registers { pc, sp, fp, lr, .. }: &Registers) -> Self {
        Self { pc, sp, fp, lr, has_called: false }
    }

    pub fn calling(pc: usize, sp: usize, fp: usize) -> Self {
        Self { pc: without_signature(pc), sp, fp, lr: 0, has_called: true }
    }

    /// A function that has made no call may have no frame at all.
    #[inline(always)]
    pub(super) fn is_above(&self, callee: &Self) -> bool {
        self.sp > callee.sp || self.sp == callee.sp && !callee.has_called
    }

    fn link(&self) -> Option<usize> {
        (!self.has_called).then_some(self.lr)
    }
}

/// Where a frame ends, which is its caller's stack pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// The library does not say, or says something that needs more than these rules.
    Unknown,
    /// A thread's first function.
    Bottom,
    AboveSp {
        words: u16,
        fp: Saved,
        lr: Saved,
    },
    AboveFp {
        words: u16,
        fp: Saved,
        lr: Saved,
    },
    /// The kernel's frame under a signal handler.
    Signal,
}

/// How many words below the frame's end the caller's value of a register is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Saved(pub u16);

impl Saved {
    pub const IN_REGISTER: Self = Self(0);
    const LOST: Self = Self(u16::MAX);

    fn of(kept: Kept) -> Self {
        match kept {
            Kept::InRegister => Self::IN_REGISTER,
            Kept::Below(words @ 1..) => Self(words),
            _ => Self::LOST,
        }
    }
}

impl Rule {
    pub fn of(state: State) -> Self {
        let (fp, lr) = (Saved::of(state.fp), Saved::of(state.return_address));
        match state.end {
            _ if state.return_address == Kept::Nowhere => Self::Bottom,
            FrameEnd::Above(register, bytes) if lr != Saved::LOST => match (register, words(bytes)) {
                (AArch64::SP, Some(words)) => Self::AboveSp { words, fp, lr },
                (AArch64::X29, Some(words)) => Self::AboveFp { words, fp, lr },
                _ => Self::Unknown,
            },
            FrameEnd::Above(..) => Self::Unknown,
            FrameEnd::Computed(rule) => rule,
        }
    }

    /// Only frames that hold scalable vectors have an expression, and their size depends on the processor.
    pub fn computed_by(_expression: &[u8]) -> Option<Self> {
        None
    }
}

#[inline(always)]
pub fn follow(memory: &impl Memory, frame: Frame, rule: Rule) -> Option<Frame> {
    let (base, words, fp, lr) = match rule {
        Rule::AboveSp { words, fp, lr } => (frame.sp, words, fp, lr),
        Rule::AboveFp { words, fp, lr } => (frame.fp, words, fp, lr),
        Rule::Signal => return interrupted(memory, frame.sp),
        Rule::Unknown | Rule::Bottom => return None,
    };
    let end = base.wrapping_add(usize::from(words) * WORD);
    let value = |saved, in_register| match saved {
        Saved::IN_REGISTER => in_register,
        Saved::LOST => Some(0),
        Saved(words) => word(memory, end, -(words as isize)),
    };
    Some(Frame::calling(value(lr, frame.link())?, end, value(fp, Some(frame.fp))?))
}

/// The kernel's frame starts with the `siginfo_t` and the `ucontext_t`.
fn interrupted(memory: &impl Memory, signal_frame: usize) -> Option<Frame> {
    const X0: usize = size_of::<libc::siginfo_t>() + offset_of!(libc::ucontext_t, uc_mcontext.regs);
    // sp and pc follow x30.
    let [fp, lr, sp, pc] = [29, 30, 31, 32].map(|number| word(memory, signal_frame.wrapping_add(X0), number));
    Some(Frame { pc: pc?, sp: sp?, fp: fp?, lr: lr?, has_called: false })
}

/// Code without rules is mostly assembly or a PLT, whose way out can be read from it, or else keeps a frame pointer.
/// If it does neither, the pointer is an outer function's, and the frames between are missed.
pub fn guess_caller(memory: &impl Memory, frame: Frame, is_code: impl Fn(usize) -> bool) -> Option<Frame> {
    const LARGEST_FRAME: usize = 1 << 16;
    const PATIENCE: usize = 128;
    let Frame { pc, sp, fp, .. } = frame;
    if a64::is_signal_return(memory, pc) {
        return interrupted(memory, sp);
    }
    let checked = |Place { pc, sp, fp }| {
        Some(Frame::calling(pc, sp, fp)).filter(|caller| is_code(caller.pc) && caller.is_above(&frame))
    };
    let known = Known { lr: frame.link(), ..Known::default() };
    let foreseen = match a64::look_ahead(memory, Place { pc, sp, fp }, known, PATIENCE) {
        Outlook::Leaves(caller) | Outlook::Saves { caller, .. } => checked(caller),
        Outlook::Stays { .. } => None,
    };
    foreseen.or_else(|| {
        let has_record = fp.wrapping_sub(sp) < LARGEST_FRAME;
        let linked = has_record.then(|| checked(a64::caller_of_function(memory, pc, fp)?)).flatten();
        // A return address that is not in the record is that of a function without one.
        let frameless = frame.link().and_then(|lr| checked(Place { pc: lr, sp, fp }));
        frameless.filter(|caller| linked.is_none_or(|linked| linked.pc != caller.pc)).or(linked)
    })
}

/// The entries of a PLT that starts at `address`: where each is, and the slot that it jumps through.
///
/// An entry has `adrp x16` and `ldr x17`, and ends with `br x17`. Branch protection adds an instruction or two.
pub fn plt_entries(code: &[u8], address: u64) -> impl Iterator<Item = (Range<u64>, u64)> {
    const BTI_C: u32 = 0xD503_245F;
    const BR_X17: u32 = 0xD61F_0220;
    let instructions = code.as_chunks().0;
    let at = |index: usize| instructions.get(index).copied().map(u32::from_le_bytes);
    let address_of = move |index: usize| address.wrapping_add(4 * index as u64);
    (0..instructions.len()).filter_map(move |index| {
        let adrp = at(index).filter(|word| word & 0x9F00_001F == 0x9000_0010)?;
        let ldr = at(index + 1).filter(|word| word & 0xFFC0_03FF == 0xF940_0211)?;
        let pages = i64::from((adrp << 8) as i32 >> 13) << 2 | i64::from(adrp >> 29 & 3);
        let page = (address_of(index) & !0xFFF).wrapping_add_signed(pages << 12);
        let first = index - usize::from(at(index.wrapping_sub(1)) == Some(BTI_C));
        let last = (index + 2..index + 5).find(|&index| at(index) == Some(BR_X17))?;
        Some((address_of(first)..address_of(last + 1), page.wrapping_add(8 * u64::from(ldr >> 10 & 0xFFF))))
    })
}
