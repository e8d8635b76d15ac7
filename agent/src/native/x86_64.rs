//! The frames, unwind rules and imports of C code on x86-64.

use std::ops::Range;

use gimli::{Register, Vendor, X86_64};
use object::elf;

use super::eh_frame::{FrameEnd, Kept, State, words};
use super::unwind::{WORD, word};
use crate::os::{Memory, Registers};

pub const VENDOR: Vendor = Vendor::Default;
pub const FRAME_POINTER: Register = X86_64::RBP;
pub const RETURN_ADDRESS: Register = X86_64::RA;
pub const RETURN_ADDRESS_AT_FIRST: Kept = Kept::Nowhere;

/// The relocations that put a function's address into a word.
pub const IMPORTS: [elf::RelocationType; 3] =
    [elf::R_X86_64_JUMP_SLOT, elf::R_X86_64_GLOB_DAT, elf::R_X86_64_64];

#[derive(Clone, Copy, Debug)]
pub struct Frame {
    pub pc: usize,
    pub sp: usize,
    pub fp: usize,
    /// It has made a call, which may be its last instruction, and was not interrupted.
    pub has_called: bool,
}

impl Frame {
    pub fn at(&Registers { pc, sp, fp, .. }: &Registers) -> Self {
        Self { pc, sp, fp, has_called: false }
    }

    pub fn calling(pc: usize, sp: usize, fp: usize) -> Self {
        Self { pc, sp, fp, has_called: true }
    }

    #[inline(always)]
    pub(super) fn is_above(&self, callee: &Self) -> bool {
        self.sp > callee.sp
    }
}

/// Where a frame ends, which is its caller's stack pointer. The return address is just below that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// The library does not say, or says something that needs more than these rules.
    Unknown,
    /// A thread's first function.
    Bottom,
    AboveSp {
        words: u16,
        fp: SavedFp,
    },
    AboveFp {
        words: u16,
        fp: SavedFp,
    },
    /// The function has aligned its stack, and noted the end so many words below its frame pointer.
    Realigned {
        words: u16,
    },
    /// An entry of the PLT, which from this one of its 16 bytes on has pushed a word.
    Plt {
        pushed_from: u8,
    },
    /// The kernel's frame under a signal handler.
    Signal,
}

/// How many words below the frame's end the caller's frame pointer is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SavedFp(pub u8);

impl SavedFp {
    pub const IN_REGISTER: Self = Self(0);
    pub const LOST: Self = Self(u8::MAX);
}

impl Rule {
    pub fn of(state: State) -> Self {
        let fp = match state.fp {
            Kept::InRegister => SavedFp::IN_REGISTER,
            Kept::Below(words @ 1..) => words.try_into().map_or(SavedFp::LOST, SavedFp),
            _ => SavedFp::LOST,
        };
        match (state.return_address, state.end) {
            (Kept::Nowhere, _) => Self::Bottom,
            (Kept::Below(1), FrameEnd::Computed(rule)) => rule,
            (Kept::Below(1), FrameEnd::Above(register, bytes)) => match (register, words(bytes)) {
                (X86_64::RSP, Some(words)) => Self::AboveSp { words, fp },
                (X86_64::RBP, Some(words)) => Self::AboveFp { words, fp },
                _ => Self::Unknown,
            },
            _ => Self::Unknown,
        }
    }

    /// The two expressions that linkers and compilers write.
    pub fn computed_by(expression: &[u8]) -> Option<Self> {
        const LITERAL_0: u8 = gimli::DW_OP_lit0.0;
        match *expression {
            // rsp + 8 + ((rip & 15) >= LITERAL) << 3
            [0x77, 8, 0x80, 0, 0x3F, 0x1A, literal, 0x2A, 0x33, 0x24, 0x22] => {
                Some(Self::Plt { pushed_from: literal.checked_sub(LITERAL_0)? })
            }
            // *(rbp + OFFSET), with a negative offset of seven bits
            [0x76, offset @ 0x40..0x80, 0x06] => {
                Some(Self::Realigned { words: words(0x80 - i64::from(offset))? })
            }
            _ => None,
        }
    }
}

#[inline(always)]
pub fn follow(memory: &impl Memory, frame: Frame, rule: Rule) -> Option<Frame> {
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
pub fn guess_caller(memory: &impl Memory, frame: Frame, is_code: impl Fn(usize) -> bool) -> Option<Frame> {
    const LARGEST_FRAME: usize = 1 << 16;
    let frameless = (!frame.has_called).then_some(Rule::AboveSp { words: 1, fp: SavedFp::IN_REGISTER });
    let linked = (frame.fp.wrapping_sub(frame.sp) < LARGEST_FRAME)
        .then_some(Rule::AboveFp { words: 2, fp: SavedFp(2) });
    let callers = frameless.into_iter().chain(linked).filter_map(|rule| follow(memory, frame, rule));
    callers.into_iter().find(|caller| is_code(caller.pc))
}

/// The entries of a PLT that starts at `address`: where each is, and the slot that it jumps through.
pub fn plt_entries(code: &[u8], address: u64) -> impl Iterator<Item = (Range<u64>, u64)> {
    const ENTRY_BYTES: usize = 16;
    const JUMP: [u8; 2] = [0xFF, 0x25];
    code.chunks_exact(ENTRY_BYTES).enumerate().flat_map(move |(index, entry)| {
        let start = address.wrapping_add((index * ENTRY_BYTES) as u64);
        entry.windows(6).enumerate().filter_map(move |(place, instruction)| {
            let distance = i32::from_le_bytes(instruction.strip_prefix(&JUMP)?.try_into().ok()?);
            let slot = start.wrapping_add(place as u64 + 6).wrapping_add_signed(distance.into());
            Some((start..start.wrapping_add(ENTRY_BYTES as u64), slot))
        })
    })
}
