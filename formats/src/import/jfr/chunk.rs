//! One pass over the records of a chunk.

use std::ops::Range;
use std::sync::Arc;

use super::constants::Constants;
use super::cursor::Cursor;
use super::events::{Event, Plans, Tally};
use super::file::{File, HEADER_BYTES, Header};
use super::schema::Schema;
use crate::import::imported::Admit;
use crate::jfr::encoding::{CONSTANTS_RECORD, METADATA_RECORD};

/// Room for a record's size and type.
const RECORD_HEAD_BYTES: u64 = 18;
/// A file has about so many time slices, none shorter than a second, and fewer where they would pass so many rows.
const SLICES_PER_FILE: u64 = 60;
const ROWS_PER_FILE: u64 = 500_000;
/// About what each takes in memory.
const ROW_BYTES: usize = 128;
const BLOCK_BYTES: usize = 64;
const BYTES_PER_CONSTANT_BYTE: usize = 4;

/// Where reading stopped before the chunk's end.
pub enum Stop {
    Cut(u64),
    Garbled(u64),
}

pub struct Chunk {
    pub header: Header,
    pub schema: Arc<Schema>,
    pub plans: Plans,
    pub constants: Constants,
    pub tally: Tally,
    /// The events that have strings: their types, and where their bodies are among the constants.
    pub texts: Vec<(u64, usize)>,
}

/// Its size, its type, and its body. Later records follow that, since numbers are read a word at a time.
#[inline(always)]
fn record_at(bytes: &[u8], at: usize) -> Option<(u64, u64, Cursor<'_>)> {
    let mut cursor = Cursor::new(bytes, at);
    Some((cursor.number()?, cursor.number()?, cursor))
}

/// The metadata that the header names, or else the last that is there.
pub fn read_schema(
    file: &mut File<'_>,
    header: &Header,
    place: &Range<u64>,
    before: Option<&Arc<Schema>>,
    admit: Admit<'_>,
) -> Option<Arc<Schema>> {
    let parse = |file: &mut File<'_>, offset: u64| {
        let (size, kind, _) = record_at(file.at(offset, RECORD_HEAD_BYTES), 0)?;
        let is_whole = kind == METADATA_RECORD && size <= place.end.checked_sub(offset)?;
        // Its strings take several times their size, but only for a moment.
        let bytes = (is_whole && size <= 16 << 20 && admit(size as usize)).then(|| file.at(offset, size))?;
        Schema::parse(record_at(bytes.get(..size as usize)?, 0)?.2, before)
    };
    let named = Some(place.start.saturating_add(header.metadata_at))
        .filter(|at| header.metadata_at > 0 && place.contains(at));
    named.and_then(|offset| parse(file, offset)).or_else(|| {
        let (mut offset, mut last) = (place.start + HEADER_BYTES, None);
        while let Some((size @ 2.., kind, _)) = record_at(file.at(offset, RECORD_HEAD_BYTES), 0) {
            let Some(next) = offset.checked_add(size).filter(|&next| next <= place.end) else { break };
            last = if kind == METADATA_RECORD { Some(offset) } else { last };
            offset = next;
        }
        parse(file, last?)
    })
}

impl Chunk {
    /// `share` is its part of the file, from 0 to 1.
    pub fn new(header: Header, schema: Arc<Schema>, mut constants: Constants, share: f64) -> Self {
        constants.reset(&schema);
        let slices =
            (header.duration_ns / 1_000_000_000).min((SLICES_PER_FILE as f64 * share).ceil() as u64).max(1);
        Self {
            header,
            plans: Plans::new(&schema),
            schema,
            constants,
            tally: Tally::new(header, slices),
            texts: Vec::new(),
        }
    }

    pub fn read(&mut self, file: &mut File<'_>, place: &Range<u64>, admit: Admit<'_>) -> Result<(), Stop> {
        let most_rows =
            (ROWS_PER_FILE as f64 * (place.end - place.start) as f64 / file.length as f64) as usize;
        let (mut offset, mut wanted, mut booked) = (place.start + HEADER_BYTES, RECORD_HEAD_BYTES, 0);
        while offset < place.end {
            let bytes = file.at(offset, wanted);
            let bytes = &bytes[..(bytes.len() as u64).min(place.end - offset) as usize];
            let passed = self.read_events(bytes).map_err(|at| Stop::Garbled(offset + at as u64))?;
            wanted = RECORD_HEAD_BYTES;
            if passed == 0 {
                let (size, kind, body) = record_at(bytes, 0).ok_or(Stop::Cut(offset))?;
                let (body, left, is_held) = (body.at, place.end - offset, bytes.len() as u64 >= size);
                if size < body as u64 {
                    return Err(Stop::Garbled(offset));
                }
                let has_text = self.plans.get(kind).map(|plan| plan.event >= Event::Setting);
                if kind == CONSTANTS_RECORD || has_text == Some(true) {
                    if !admit(size.min(left) as usize * BYTES_PER_CONSTANT_BYTE) {
                        return Err(Stop::Cut(offset));
                    }
                    let body = self.constants.bytes.len() + body;
                    file.append(offset, size.min(left), &mut self.constants.bytes);
                    if kind != CONSTANTS_RECORD {
                        self.texts.push((kind, body));
                    } else if self.constants.index(body, &self.schema, admit).is_none() && size <= left {
                        return Err(Stop::Garbled(offset));
                    }
                } else if has_text.is_some() && size <= left && !is_held {
                    // Short of a read error, the next window holds it.
                    if !admit(size as usize) || (file.at(offset, size).len() as u64) < size {
                        return Err(Stop::Cut(offset));
                    }
                    wanted = size;
                    continue;
                }
                if size > left {
                    return Err(Stop::Cut(offset));
                }
                offset += size;
                continue;
            }
            offset += passed as u64;
            if self.tally.slices.len() > 1 && self.tally.rows() > most_rows {
                self.tally.coarsen();
            }
            let held = self.tally.rows() * ROW_BYTES + self.tally.blocks.len() * BLOCK_BYTES;
            if !admit(held.saturating_sub(booked)) {
                return Err(Stop::Cut(offset));
            }
            booked = booked.max(held);
        }
        Ok(())
    }

    /// Takes the plain events that lie whole at the start of the bytes. Gives their length, or the place of damage.
    #[inline(never)]
    fn read_events(&mut self, bytes: &[u8]) -> Result<usize, usize> {
        let mut at = 0;
        while let Some((size, kind, body)) = record_at(bytes, at) {
            if size > (bytes.len() - at) as u64 || size < (body.at - at) as u64 || kind == CONSTANTS_RECORD {
                break;
            }
            let end = at + size as usize;
            match self.plans.get(kind) {
                Some(plan) if plan.event >= Event::Setting => break,
                Some(plan) => self.tally.add(plan, body, end).ok_or(at)?,
                None => {}
            }
            at = end;
        }
        Ok(at)
    }
}
