//! Makes a [`Table`] from a library's `.eh_frame`.
//!
//! gimli decodes the instructions. Its own evaluator keeps a rule for every register, and we need only two.

use gimli::{
    BaseAddresses, CallFrameInstruction, CommonInformationEntry, EhFrame, EhFrameHdr, EhFrameOffset,
    EndianSlice, FrameDescriptionEntry, LittleEndian, Register, UnwindExpression, UnwindSection, X86_64,
};

use super::image::Image;
use super::table::{Rule, SavedFp, Table};

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

const WORD: i64 = 8;

/// `None` if the library has no such section, has been unloaded, or would plainly need more than `room` bytes.
pub fn table_of(image: &Image, room: usize) -> Option<Table> {
    // A table takes about as much as its section, and more than the header.
    let may_fit = |bytes: &usize| bytes / 2 <= room;
    Some(image.loaded.eh_frame_hdr.len()).filter(may_fit)?;
    let bases = BaseAddresses::default().set_eh_frame_hdr(image.loaded.eh_frame_hdr.start as u64);
    let header = image.bytes(&image.loaded.eh_frame_hdr)?;
    let header = EhFrameHdr::new(&header, LittleEndian).parse(&bases, WORD as u8).ok()?;
    let start = header.eh_frame_ptr().direct().ok()? as usize;
    // The linker has sorted the entries by the address of their code.
    let entries: Vec<usize> = (header.table()?.iter(&bases))
        .map_while(|pair| (pair.ok()?.1.direct().ok()? as usize).checked_sub(start))
        .collect();
    // Nothing in memory gives the section's size, but each entry starts with its own.
    let last = *entries.iter().max()?;
    let last_bytes = u32::from_le_bytes(image.bytes_up_to(start.checked_add(last)?, 4)?.try_into().ok()?);
    let section_bytes = Some(last.saturating_add(4 + last_bytes as usize)).filter(may_fit)?;
    let section = image.bytes_up_to(start, section_bytes)?;
    Some(evaluate(&section, start, &entries, |address| {
        image.offset(address as usize).filter(|_| address as usize <= image.loaded.code.end)
    }))
}

/// `section` was at `address`, and `entries` are offsets in it. A function with a damaged one gets no rules.
pub fn evaluate(
    section: &[u8],
    address: usize,
    entries: &[usize],
    offset: impl Fn(u64) -> Option<u32>,
) -> Table {
    let mut evaluator = Evaluator {
        section: EhFrame::new(section, LittleEndian),
        bases: BaseAddresses::default().set_eh_frame(address as u64),
        common: None,
        remembered: Vec::new(),
    };
    let mut table = Table::default();
    for &entry in entries {
        evaluator.add_function(entry, &offset, &mut table);
    }
    table.shrink_to_fit();
    table
}

#[derive(Clone, Copy)]
enum FrameEnd {
    Above(Register, i64),
    Computed(Rule),
}

#[derive(Clone, Copy)]
enum ReturnAddress {
    AtEnd,
    None,
    Elsewhere,
}

#[derive(Clone, Copy)]
struct State {
    end: FrameEnd,
    fp: SavedFp,
    return_address: ReturnAddress,
}

impl State {
    const EMPTY: Self = Self {
        end: FrameEnd::Computed(Rule::Unknown),
        fp: SavedFp::IN_REGISTER,
        return_address: ReturnAddress::None,
    };

    fn rule(self) -> Rule {
        match (self.return_address, self.end) {
            (ReturnAddress::None, _) => Rule::Bottom,
            (ReturnAddress::Elsewhere, _) => Rule::Unknown,
            (ReturnAddress::AtEnd, FrameEnd::Computed(rule)) => rule,
            (ReturnAddress::AtEnd, FrameEnd::Above(register, bytes)) => match (register, words(bytes)) {
                (X86_64::RSP, Some(words)) => Rule::AboveSp { words, fp: self.fp },
                (X86_64::RBP, Some(words)) => Rule::AboveFp { words, fp: self.fp },
                _ => Rule::Unknown,
            },
        }
    }

    /// `bytes` count from the frame's end, and are `None` for a place that we cannot follow.
    fn save(&mut self, register: Register, bytes: Option<i64>) {
        let below =
            bytes.and_then(|bytes| words(bytes.wrapping_neg())).and_then(|words| words.try_into().ok());
        match (register, below) {
            (X86_64::RBP, Some(words @ 1..)) => self.fp = SavedFp(words),
            (X86_64::RBP, _) => self.fp = SavedFp::LOST,
            (X86_64::RA, Some(1)) => self.return_address = ReturnAddress::AtEnd,
            (X86_64::RA, _) => self.return_address = ReturnAddress::Elsewhere,
            _ => {}
        }
    }

    fn move_end(&mut self, register: Option<Register>, bytes: Option<i64>) {
        if let FrameEnd::Above(old_register, old_bytes) = self.end {
            self.end = FrameEnd::Above(register.unwrap_or(old_register), bytes.unwrap_or(old_bytes));
        }
    }
}

fn words(bytes: i64) -> Option<u16> {
    (bytes / WORD).try_into().ok().filter(|_| bytes % WORD == 0)
}

struct Evaluator<'a> {
    section: EhFrame<Bytes<'a>>,
    bases: BaseAddresses,
    /// The last function's common entry, which the next most likely shares, and the state that it sets up.
    common: Option<(CommonInformationEntry<Bytes<'a>>, State)>,
    remembered: Vec<State>,
}

impl<'a> Evaluator<'a> {
    fn add_function(
        &mut self,
        entry: usize,
        offset: impl Fn(u64) -> Option<u32>,
        table: &mut Table,
    ) -> Option<()> {
        let (function, initial) = self.parse(entry)?;
        let (start, end) = (offset(function.initial_address())?, offset(function.end_address())?);
        if function.is_signal_trampoline() {
            table.add(start, Rule::Signal);
        } else {
            let (mut state, mut at) = (initial, start);
            let code_factor = function.cie().code_alignment_factor() as u32;
            self.remembered.clear();
            let (section, bases) = (self.section, self.bases.clone());
            let mut instructions = function.instructions(&section, &bases);
            let last_rule = loop {
                match instructions.next() {
                    Ok(Some(CallFrameInstruction::AdvanceLoc { delta })) => {
                        table.add(at, state.rule());
                        at = at.saturating_add(delta.saturating_mul(code_factor)).min(end);
                    }
                    Ok(Some(CallFrameInstruction::SetLoc { .. })) | Err(_) => break Rule::Unknown,
                    Ok(Some(instruction)) => self.apply(instruction, function.cie(), initial, &mut state),
                    Ok(None) => break state.rule(),
                }
            };
            table.add(at, last_rule);
        }
        table.add(end, Rule::Unknown);
        Some(())
    }

    fn parse(&mut self, entry: usize) -> Option<(FrameDescriptionEntry<Bytes<'a>>, State)> {
        let (section, bases) = (self.section, self.bases.clone());
        let partial = section.partial_fde_from_offset(&bases, EhFrameOffset(entry)).ok()?;
        if self.common.as_ref().is_none_or(|(common, _)| common.offset() != partial.cie_offset().0) {
            let (common, mut state) =
                (section.cie_from_offset(&bases, partial.cie_offset()).ok()?, State::EMPTY);
            for instruction in common.instructions(&section, &bases) {
                self.apply(instruction.ok()?, &common, State::EMPTY, &mut state);
            }
            self.common = Some((common, state));
        }
        let (common, initial) = self.common.as_ref()?;
        Some((partial.parse(|_, _, _| Ok(common.clone())).ok()?, *initial))
    }

    fn apply(
        &mut self,
        instruction: CallFrameInstruction<usize>,
        common: &CommonInformationEntry<Bytes<'a>>,
        initial: State,
        state: &mut State,
    ) {
        use CallFrameInstruction::*;
        let scaled = |factored: i64| factored.wrapping_mul(common.data_alignment_factor());
        match instruction {
            DefCfa { register, offset } => state.end = FrameEnd::Above(register, offset as i64),
            DefCfaSf { register, factored_offset } => {
                state.end = FrameEnd::Above(register, scaled(factored_offset));
            }
            DefCfaRegister { register } => state.move_end(Some(register), None),
            DefCfaOffset { offset } => state.move_end(None, Some(offset as i64)),
            DefCfaOffsetSf { factored_offset } => state.move_end(None, Some(scaled(factored_offset))),
            DefCfaExpression { expression } => {
                state.end = FrameEnd::Computed(self.recognize(expression).unwrap_or(Rule::Unknown));
            }
            Offset { register, factored_offset } => {
                state.save(register, Some(scaled(factored_offset as i64)))
            }
            OffsetExtendedSf { register, factored_offset } => {
                state.save(register, Some(scaled(factored_offset)))
            }
            Undefined { register: X86_64::RA } => state.return_address = ReturnAddress::None,
            SameValue { register: X86_64::RBP } => state.fp = SavedFp::IN_REGISTER,
            Restore { register: X86_64::RBP } => state.fp = initial.fp,
            Restore { register: X86_64::RA } => state.return_address = initial.return_address,
            Undefined { register }
            | SameValue { register }
            | ValOffset { register, .. }
            | ValOffsetSf { register, .. }
            | Register { dest_register: register, .. }
            | Expression { register, .. }
            | ValExpression { register, .. } => state.save(register, None),
            RememberState => self.remembered.push(*state),
            RestoreState => *state = self.remembered.pop().unwrap_or(*state),
            _ => {}
        }
    }

    /// The two expressions that linkers and compilers write.
    fn recognize(&self, expression: UnwindExpression<usize>) -> Option<Rule> {
        const LITERAL_0: u8 = gimli::DW_OP_lit0.0;
        match *expression.get(&self.section).ok()?.0.slice() {
            // rsp + 8 + ((rip & 15) >= LITERAL) << 3
            [0x77, 8, 0x80, 0, 0x3F, 0x1A, literal, 0x2A, 0x33, 0x24, 0x22] => {
                Some(Rule::Plt { pushed_from: literal.checked_sub(LITERAL_0)? })
            }
            // *(rbp + OFFSET), with a negative offset of seven bits
            [0x76, offset @ 0x40..0x80, 0x06] => {
                Some(Rule::Realigned { words: words(0x80 - i64::from(offset))? })
            }
            _ => None,
        }
    }
}
