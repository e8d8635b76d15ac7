//! Makes a [`Table`] from a library's `.eh_frame`.
//!
//! gimli decodes the instructions. Its own evaluator keeps a rule for every register, and we need only two.

use gimli::{
    BaseAddresses, CallFrameInstruction, CommonInformationEntry, EhFrame, EhFrameHdr, EhFrameOffset,
    EndianSlice, FrameDescriptionEntry, LittleEndian, Register, UnwindSection,
};

use super::cpu::{self, Rule};
use super::image::Image;
use super::table::Table;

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
    evaluator.section.set_vendor(cpu::VENDOR);
    let mut table = Table::default();
    for &entry in entries {
        evaluator.add_function(entry, &offset, &mut table);
    }
    table.shrink_to_fit();
    table
}

#[derive(Clone, Copy)]
pub enum FrameEnd {
    Above(Register, i64),
    Computed(Rule),
}

/// Where the caller's value of a register is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kept {
    Nowhere,
    InRegister,
    /// So many words below the frame's end.
    Below(u16),
    /// In a place that we cannot follow.
    Elsewhere,
}

#[derive(Clone, Copy)]
pub struct State {
    pub end: FrameEnd,
    pub fp: Kept,
    pub return_address: Kept,
}

impl State {
    const EMPTY: Self = Self {
        end: FrameEnd::Computed(Rule::Unknown),
        fp: Kept::InRegister,
        return_address: cpu::RETURN_ADDRESS_AT_FIRST,
    };

    fn keep(&mut self, register: Register, place: Kept) {
        match register {
            cpu::FRAME_POINTER => self.fp = place,
            cpu::RETURN_ADDRESS => self.return_address = place,
            _ => {}
        }
    }

    /// `bytes` count from the frame's end.
    fn save(&mut self, register: Register, bytes: i64) {
        self.keep(register, words(bytes.wrapping_neg()).map_or(Kept::Elsewhere, Kept::Below));
    }

    fn move_end(&mut self, register: Option<Register>, bytes: Option<i64>) {
        if let FrameEnd::Above(old_register, old_bytes) = self.end {
            self.end = FrameEnd::Above(register.unwrap_or(old_register), bytes.unwrap_or(old_bytes));
        }
    }
}

pub fn words(bytes: i64) -> Option<u16> {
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
                        table.add(at, Rule::of(state));
                        at = at.saturating_add(delta.saturating_mul(code_factor)).min(end);
                    }
                    Ok(Some(CallFrameInstruction::SetLoc { .. })) | Err(_) => break Rule::Unknown,
                    Ok(Some(instruction)) => self.apply(instruction, function.cie(), initial, &mut state),
                    Ok(None) => break Rule::of(state),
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
            if common.return_address_register() != cpu::RETURN_ADDRESS {
                state.return_address = Kept::Elsewhere;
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
                let rule = expression.get(&self.section).ok().and_then(|it| Rule::computed_by(it.0.slice()));
                state.end = FrameEnd::Computed(rule.unwrap_or(Rule::Unknown));
            }
            Offset { register, factored_offset } => state.save(register, scaled(factored_offset as i64)),
            OffsetExtendedSf { register, factored_offset } => state.save(register, scaled(factored_offset)),
            Undefined { register } => state.keep(register, Kept::Nowhere),
            SameValue { register } => state.keep(register, Kept::InRegister),
            Restore { register: cpu::FRAME_POINTER } => state.fp = initial.fp,
            Restore { register: cpu::RETURN_ADDRESS } => state.return_address = initial.return_address,
            ValOffset { register, .. }
            | ValOffsetSf { register, .. }
            | Register { dest_register: register, .. }
            | Expression { register, .. }
            | ValExpression { register, .. } => state.keep(register, Kept::Elsewhere),
            RememberState => self.remembered.push(*state),
            RestoreState => *state = self.remembered.pop().unwrap_or(*state),
            _ => {}
        }
    }
}
