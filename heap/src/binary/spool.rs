//! The temporary copy of a dump that can be read only once.
//!
//! A small compressed file can hold enough to fill a disk. So the copy has only the start and a digest of large
//! primitive arrays, zeros take no space in it, and the rest is booked before it is written.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::ops::Range;
use std::rc::Rc;

use hprofrs_model::format::heap_tag;
use hprofrs_reader::{Budget, PlainFile};

use super::scanner::{DIGESTED_ARRAY, SHORT_ARRAY, Tap, digest};
use super::window::{Source, Window};
use crate::Fault;

const BLOCK_BYTES: usize = 64 << 10;
/// Runs end at about this size, so that they can be shared out among the cores.
const RUN_BYTES: u64 = 1 << 20;

pub(super) struct Spool {
    file: File,
    budget: Rc<Budget>,
    /// The offset at which `block` belongs.
    written: u64,
    block: Vec<u8>,
    record_start: u64,
    /// Of whole sub-records.
    runs: Vec<Range<u64>>,
    failure: Option<io::Error>,
}

impl Spool {
    pub fn new(budget: Rc<Budget>) -> io::Result<Self> {
        let (block, runs) = Default::default();
        Ok(Self {
            file: tempfile::tempfile()?,
            budget,
            written: 0,
            block,
            record_start: 0,
            runs,
            failure: None,
        })
    }

    /// Makes room for a later dump.
    pub fn clear(&mut self) {
        self.block.clear();
        self.runs.clear();
        if std::mem::take(&mut self.written) > 0 {
            self.failure = self.file.set_len(0).and_then(|()| self.file.rewind()).err();
        }
    }

    /// The file, and where its sub-records lie.
    pub fn finish(mut self) -> io::Result<(PlainFile, Vec<Range<u64>>)> {
        self.flush();
        self.failure.map_or_else(|| self.file.set_len(self.written), Err)?;
        Ok((PlainFile { file: self.file, offset: 0, length: self.written }, self.runs))
    }

    fn position(&self) -> u64 {
        self.written + self.block.len() as u64
    }

    fn flush_if_full(&mut self) {
        if self.block.len() >= BLOCK_BYTES {
            self.flush();
        }
    }

    fn flush(&mut self) {
        let length = self.block.len();
        if self.failure.is_none() {
            if self.block.iter().all(|&byte| byte == 0) {
                self.failure = self.file.seek_relative(length as i64).err();
            } else if self.budget.keep(length as u64) {
                self.failure = self.file.write_all(&self.block).err();
            }
        }
        self.written += length as u64;
        self.block.clear();
    }
}

impl Tap for &mut Spool {
    fn begin(&mut self, tag: u8) {
        self.flush_if_full();
        self.record_start = self.position();
        self.block.push(tag);
    }

    fn head(&mut self, bytes: &[u8]) {
        self.block.extend_from_slice(bytes);
    }

    fn values(&mut self, window: &mut Window<impl Source>, length: u64, tag: u8) -> Result<(), Fault> {
        if tag == heap_tag::PRIMITIVE_ARRAY && length > SHORT_ARRAY {
            self.block[(self.record_start - self.written) as usize] = DIGESTED_ARRAY;
            self.block.extend_from_slice(window.peek(SHORT_ARRAY as usize)?);
            self.block.extend(digest(window, length)?.to_be_bytes());
            return Ok(());
        }
        for done in (0..length).step_by(BLOCK_BYTES) {
            self.block.extend_from_slice(window.take((length - done).min(BLOCK_BYTES as u64) as usize)?);
            self.flush_if_full();
        }
        Ok(())
    }

    fn end(&mut self) {
        let record = self.record_start..self.position();
        match self.runs.last_mut() {
            Some(run) if run.end == record.start && run.end - run.start < RUN_BYTES => run.end = record.end,
            _ => self.runs.push(record),
        }
    }
}
