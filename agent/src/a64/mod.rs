//! Reads from aarch64 code where a function's caller is, for code that has no unwind rules.
//!
//! A call leaves its return address in the link register, and a function saves that where and when it likes. But all
//! instructions have one size, so the code can be followed forwards to a return, or back to the prologue.

mod decode;
#[cfg(test)]
mod tests;

use crate::os::Memory;
use decode::word_at;
pub use decode::{FP, INSTRUCTION_BYTES, Instruction, LR, SP};

/// A frame record is the caller's frame pointer, and then the return address.
pub const RECORD_BYTES: usize = 16;

/// HotSpot's interpreter returns with the caller's sp in x20. It may first load that into x9.
const X9: u8 = 9;
const X20: u8 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub pc: usize,
    pub sp: usize,
    pub fp: usize,
}

/// The other registers that matter, where their values are known.
#[derive(Clone, Copy, Default)]
pub struct Known {
    pub lr: Option<usize>,
    pub x9: Option<usize>,
    pub x20: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outlook {
    /// The function returns to this caller, or passes it on to another.
    Leaves(Place),
    /// The instruction at `at` saves the link register. If that is part of a prologue, this is the caller.
    Saves { at: usize, caller: Place, highest_sp: usize },
    /// Neither is in sight. At `highest_sp` it has popped what it is about to.
    Stays { highest_sp: usize },
}

/// Pointer authentication keeps a signature in the bits of a return address that this kernel's addresses leave free.
#[cfg(target_arch = "aarch64")]
#[inline(always)]
pub fn without_signature(mut address: usize) -> usize {
    // SAFETY: `xpaclri` changes only x30, and does nothing on a processor that signs nothing.
    unsafe {
        std::arch::asm!("hint #7", inout("x30") address, options(pure, nomem, nostack, preserves_flags))
    };
    address
}

#[cfg(not(target_arch = "aarch64"))]
pub fn without_signature(address: usize) -> usize {
    address % (1 << 48)
}

/// Follows the code as if no conditional branch were taken, until `patience` instructions have left sp alone.
pub fn look_ahead(memory: &impl Memory, mut at: Place, mut known: Known, patience: usize) -> Outlook {
    const MOST_INSTRUCTIONS: usize = 512;
    let (mut lr, mut highest_sp, mut idle) = (known.lr, at.sp, 0);
    // What is stored on the way is not in memory yet.
    let mut has_stored_fp = false;
    for _ in 0..MOST_INSTRUCTIONS {
        let Some(instruction) = Instruction::at(memory, at.pc).filter(|_| idle < patience) else { break };
        let (sp, mut step) = (at.sp, INSTRUCTION_BYTES as isize);
        let slot = |offset: isize| sp.wrapping_add_signed(offset);
        at.sp = slot(instruction.moves_sp());
        match instruction {
            Instruction::SetSp(register, bytes) => {
                let base = if register == FP { Some(at.fp) } else { known.x20.filter(|_| register == X20) };
                let Some(base) = base else { break };
                at.sp = base.wrapping_add_signed(bytes) & !15;
            }
            Instruction::SetFp(bytes) => at.fp = sp.wrapping_add(bytes),
            Instruction::Copy(X20, X9) => known.x20 = known.x9,
            Instruction::Copy(LR, _) | Instruction::SetLr => lr = None,
            Instruction::Load(load) => {
                if let Some(offset) = load.offset_of(FP).filter(|_| !has_stored_fp) {
                    at.fp = word(memory, slot(offset)).unwrap_or(0);
                }
                if let Some(offset) = load.offset_of(LR) {
                    lr = word(memory, slot(offset));
                }
            }
            Instruction::Store(store) => {
                if let Some(offset) = store.offset_of(LR) {
                    let saved = saved_link(memory, at.pc.wrapping_add(INSTRUCTION_BYTES));
                    let Some((lr, saved)) = lr.zip(saved) else { break };
                    let sp = slot(offset).wrapping_add(saved.below_end);
                    let caller = Place { pc: without_signature(lr), sp, fp: at.fp };
                    return Outlook::Saves { at: at.pc, caller, highest_sp };
                }
                has_stored_fp |= store.offset_of(FP).is_some();
            }
            Instruction::Call => lr = None,
            Instruction::Jump(bytes) => step = bytes,
            Instruction::Return | Instruction::TailCall => match lr {
                Some(lr) => return Outlook::Leaves(Place { pc: without_signature(lr), ..at }),
                None => break,
            },
            Instruction::Opaque => break,
            Instruction::MoveSp(_) | Instruction::Copy(..) | Instruction::Other => {}
        }
        idle = if at.sp == sp { idle + 1 } else { 0 };
        highest_sp = highest_sp.max(at.sp);
        at.pc = at.pc.wrapping_add_signed(step);
    }
    Outlook::Stays { highest_sp }
}

/// Where a function has saved its return address, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SavedLink {
    /// Right only if no branch lies between the store and the instruction that was asked about.
    pub above_sp: usize,
    /// From the caller's sp.
    pub below_end: usize,
    /// The frame pointer is saved just below it.
    pub is_in_record: bool,
}

/// By the last store of the link register before `pc`. That is another function's if this one has none.
pub fn saved_link(memory: &impl Memory, pc: usize) -> Option<SavedLink> {
    const LONGEST_FUNCTION: usize = 2048;
    const LONGEST_PROLOGUE: usize = 24;
    let mut earlier = backwards(memory, pc);
    let mut moved = 0;
    let (store, offset) = earlier.by_ref().take(LONGEST_FUNCTION).find_map(|instruction| {
        moved += instruction.moves_sp();
        let Instruction::Store(store) = instruction else { return None };
        Some((store, store.offset_of(LR)?))
    })?;
    // A store that makes no room itself follows what has made it.
    let is_straight = |instruction: &Instruction| {
        use Instruction::*;
        store.moves_sp == 0
            && instruction.moves_sp() <= 0
            && !matches!(instruction, Call | Jump(_) | TailCall | Return | Opaque | SetSp(..))
    };
    let room: isize = earlier.take(LONGEST_PROLOGUE).take_while(is_straight).map(|it| -it.moves_sp()).sum();
    let below_end = usize::try_from(room - offset).ok().filter(|&bytes| bytes > 0)?;
    Some(SavedLink {
        above_sp: (offset - moved) as usize,
        below_end,
        is_in_record: store.registers[0] == Some(FP),
    })
}

/// The instructions before `pc`, the nearest first.
pub fn backwards(memory: &impl Memory, pc: usize) -> impl Iterator<Item = Instruction> {
    (1..).map_while(move |count| Instruction::at(memory, pc.wrapping_sub(count * INSTRUCTION_BYTES)))
}

/// By the frame record of the C function at `pc`, which may be anywhere in its frame. GCC puts it at the bottom.
pub fn caller_of_function(memory: &impl Memory, pc: usize, record: usize) -> Option<Place> {
    let sp = record.wrapping_add(saved_link(memory, pc).map_or(RECORD_BYTES, |link| 8 + link.below_end));
    Some(Place {
        pc: without_signature(word(memory, record.wrapping_add(8))?),
        sp,
        fp: word(memory, record)?,
    })
}

/// Whether a signal handler returns there. The kernel's vDSO has no unwind rules that would say so.
pub fn is_signal_return(memory: &impl Memory, pc: usize) -> bool {
    /// `mov x8, #SYS_rt_sigreturn` and `svc #0`
    const CODE: [Option<u32>; 2] = [Some(0xD280_1168), Some(0xD400_0001)];
    let starts_at =
        |pc: usize| [pc, pc.wrapping_add(INSTRUCTION_BYTES)].map(|pc| word_at(memory, pc)) == CODE;
    starts_at(pc) || starts_at(pc.wrapping_sub(INSTRUCTION_BYTES))
}

fn word(memory: &impl Memory, address: usize) -> Option<usize> {
    address.is_multiple_of(8).then(|| memory.word(address))?
}
