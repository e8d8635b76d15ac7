//! Decodes what an instruction does to the stack and to the flow of control.

use crate::os::Memory;

pub const FP: u8 = 29;
pub const LR: u8 = 30;
/// As a base or a destination. Elsewhere this number is the register that reads as zero.
pub const SP: u8 = 31;

pub const INSTRUCTION_BYTES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Instruction {
    MoveSp(isize),
    /// To another register plus so many bytes, rounded down to the stack's alignment.
    SetSp(u8, isize),
    /// To sp plus so many bytes.
    SetFp(usize),
    /// To the first register from the second.
    Copy(u8, u8),
    /// To an address or a constant. C1 leaves so for its stubs, with a jump in place of a call.
    SetLr,
    Load(Transfer),
    Store(Transfer),
    Call,
    /// Always taken, and by so many bytes.
    Jump(isize),
    /// Through a register, to the start of another function.
    TailCall,
    Return,
    /// A trap, a computed jump, or a change of sp by an amount that the code does not tell.
    Opaque,
    /// Conditional branches are among these.
    Other,
}

/// Between registers and the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    /// Those that are whole general ones.
    pub registers: [Option<u8>; 2],
    /// Of the first, from sp as it was before.
    pub offset: isize,
    pub moves_sp: isize,
}

impl Transfer {
    /// Of a register's word, from sp as it was before.
    pub fn offset_of(self, register: u8) -> Option<isize> {
        Some(self.offset + 8 * self.registers.iter().position(|&it| it == Some(register))? as isize)
    }
}

impl Instruction {
    pub fn at(memory: &impl Memory, pc: usize) -> Option<Self> {
        let before = |count: usize| word_at(memory, pc.wrapping_sub(count * INSTRUCTION_BYTES));
        Some(decode(before(0)?, before))
    }

    pub fn moves_sp(self) -> isize {
        match self {
            Self::MoveSp(bytes) => bytes,
            Self::Load(transfer) | Self::Store(transfer) => transfer.moves_sp,
            _ => 0,
        }
    }
}

pub fn word_at(memory: &impl Memory, pc: usize) -> Option<u32> {
    let pair = pc.is_multiple_of(INSTRUCTION_BYTES).then(|| memory.word(pc & !7))??;
    Some((pair >> (8 * (pc % 8))) as u32)
}

#[derive(Clone, Copy)]
struct Bits(u32);

impl Bits {
    fn matches(self, mask: u32, pattern: u32) -> bool {
        self.0 & mask == pattern
    }

    fn field(self, lowest: u32, width: u32) -> u32 {
        self.0 >> lowest & ((1 << width) - 1)
    }

    fn signed(self, lowest: u32, width: u32) -> isize {
        ((self.0 << (32 - lowest - width)) as i32 >> (32 - width)) as isize
    }

    fn has(self, bit: u32) -> bool {
        self.field(bit, 1) != 0
    }

    fn register(self, lowest: u32) -> u8 {
        self.field(lowest, 5) as u8
    }
}

/// `before` gives the instruction that is so many before this one.
fn decode(word: u32, before: impl Fn(usize) -> Option<u32>) -> Instruction {
    use Instruction::*;
    let bits = Bits(word);
    let earlier = |count, mask, pattern| before(count).map(Bits).filter(|it| it.matches(mask, pattern));
    let (target, source) = (bits.register(0), bits.register(5));
    let with_sign = |amount: u32| if bits.has(30) { -(amount as isize) } else { amount as isize };
    match word {
        // ret, retaa, retab, br x30
        0xD65F_03C0 | 0xD65F_0BFF | 0xD65F_0FFF | 0xD61F_03C0 => Return,
        // bl, blr
        _ if bits.matches(0xFC00_0000, 0x9400_0000) || bits.matches(0xFFFF_FC1F, 0xD63F_0000) => Call,
        _ if bits.matches(0xFC00_0000, 0x1400_0000) => Jump(4 * bits.signed(0, 26)),
        // br. Linkers and C compilers leave through x16 and x17, and HotSpot after adrp and add, or ldr of a literal.
        _ if bits.matches(0xFFBF_FC1F, 0xD61F_0000) => {
            let is_far = || earlier(2, 0x9F00_0000, 0x9000_0000).or(earlier(1, 0xFF00_0000, 0x5800_0000));
            if matches!(source, 16 | 17) || is_far().is_some() { TailCall } else { Opaque }
        }
        // svc, and then udf, brk and their like
        _ if bits.matches(0xFFE0_001F, 0xD400_0001) => Other,
        _ if word >> 16 == 0 || word >> 24 == 0xD4 => Opaque,
        // adr, movz and whatever else takes a constant
        _ if bits.matches(0x1C00_0000, 0x1000_0000) && target == LR => SetLr,
        // add or sub of a constant
        _ if bits.matches(0xBF80_0000, 0x9100_0000) => {
            match (target, source, with_sign(bits.field(10, 12) << (12 * bits.field(22, 1)))) {
                (SP, SP, bytes) => MoveSp(bytes),
                (SP, _, bytes) => SetSp(source, bytes),
                (FP, SP, bytes @ 0..) => SetFp(bytes as usize),
                _ => Other,
            }
        }
        // add or sub of a register to sp. For a large frame, movz has just set that register.
        _ if bits.matches(0xBFE0_001F, 0x8B20_001F) => {
            let constant = earlier(1, 0x7FE0_001F, 0x5280_0000 | u32::from(bits.register(16)));
            let constant = constant.filter(|_| source == SP && bits.field(10, 3) == 0);
            constant.map_or(Opaque, |movz| MoveSp(with_sign(movz.field(5, 16))))
        }
        // mov xD, xM
        _ if bits.matches(0xFFE0_FFE0, 0xAA00_03E0) => Copy(target, bits.register(16)),
        // and sp, xN, #-16
        _ if bits.matches(0xFFFF_FC1F, 0x927C_EC1F) => SetSp(source, 0),
        // Any other mask, and addvl or addpl
        _ if bits.matches(0xFF80_001F, 0x9200_001F) || bits.matches(0xFFA0_F81F, 0x0420_501F) => Opaque,
        _ if source == SP => decode_transfer(bits),
        _ => Other,
    }
}

fn decode_transfer(bits: Bits) -> Instruction {
    let (size, is_vector, first) = (bits.field(30, 2), bits.has(26), Some(bits.register(0)));
    let transfer = if bits.matches(0x3A00_0000, 0x2800_0000) {
        // ldp, stp
        let is_whole = !is_vector && size == 2;
        let bytes = bits.signed(15, 7) * if is_vector { 4 << size } else { 4 << u8::from(is_whole) };
        let registers = if is_whole { [first, Some(bits.register(10))] } else { [None; 2] };
        let offset = if bits.field(23, 2) == 1 { 0 } else { bytes };
        Transfer { registers, offset, moves_sp: if bits.has(23) { bytes } else { 0 } }
    } else if bits.matches(0x3B20_0400, 0x3800_0400) {
        // ldr or str that moves its base
        let (registers, bytes) = ([first.filter(|_| !is_vector && size == 3), None], bits.signed(12, 9));
        Transfer { registers, offset: if bits.has(11) { bytes } else { 0 }, moves_sp: bytes }
    } else if bits.matches(0xFF80_0000, 0xF900_0000) {
        // ldr or str of a whole register
        Transfer { registers: [first, None], offset: 8 * bits.field(10, 12) as isize, moves_sp: 0 }
    } else if bits.matches(0xBFA0_0000, 0x0C80_0000) {
        // ld1, st1 and their like that move their base: by a register, or past the vectors
        let vectors = match (bits.register(16), bits.field(12, 4)) {
            (SP, 0b0000 | 0b0010) => 4,
            (SP, 0b0100 | 0b0110) => 3,
            (SP, 0b1000 | 0b1010) => 2,
            (SP, 0b0111) => 1,
            _ => return Instruction::Opaque,
        };
        Transfer { registers: [None; 2], offset: 0, moves_sp: vectors * if bits.has(30) { 16 } else { 8 } }
    } else {
        return Instruction::Other;
    };
    if bits.has(22) { Instruction::Load(transfer) } else { Instruction::Store(transfer) }
}
