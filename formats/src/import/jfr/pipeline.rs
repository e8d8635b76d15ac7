//! Adds each chunk to the recording, in order, while the next is being read.

use std::{panic, thread};

use super::chunk::Chunk;
use super::constants::Constants;
use super::recording::Recording;
use crate::import::imported::Admit;

/// A smaller chunk is added sooner than a thread starts.
const LEAST_BYTES: u64 = 64 << 10;

pub struct Pipeline<'a> {
    admit: Admit<'a>,
    recording: Recording,
    /// Of the recording's symbols.
    booked_bytes: usize,
    waiting: Option<Chunk>,
    spare: Constants,
}

impl<'a> Pipeline<'a> {
    pub fn new(admit: Admit<'a>) -> Self {
        Self {
            admit,
            recording: Recording::default(),
            booked_bytes: 0,
            waiting: None,
            spare: Constants::default(),
        }
    }

    /// With the memory of a chunk that has been added, if there is one.
    pub fn spare_constants(&mut self) -> Constants {
        let sibling = self.spare.sibling();
        std::mem::replace(&mut self.spare, sibling)
    }

    /// With all the chunks so far.
    pub fn recording(&mut self) -> &mut Recording {
        if let Some(chunk) = self.waiting.take() {
            self.add(chunk, true);
        }
        &mut self.recording
    }

    /// Says whether every stack was defined.
    pub fn add(&mut self, mut chunk: Chunk, is_whole: bool) -> bool {
        let is_defined = self.recording().add(&mut chunk, is_whole);
        self.retire(chunk);
        is_defined
    }

    /// It may wait for [`Self::meanwhile`].
    pub fn add_whole(&mut self, chunk: Chunk, bytes: u64) {
        if bytes >= LEAST_BYTES && self.waiting.is_none() {
            self.waiting = Some(chunk);
        } else {
            self.add(chunk, true);
        }
    }

    /// Has another thread add the chunk that waits, while this one does the work.
    pub fn meanwhile<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let Some(chunk) = &mut self.waiting else { return work() };
        let (result, is_added) = thread::scope(|scope| {
            // Without a thread, the chunk goes on waiting.
            let adder = thread::Builder::new().spawn_scoped(scope, || self.recording.add(chunk, true));
            (work(), adder.map(|it| it.join().unwrap_or_else(|cause| panic::resume_unwind(cause))).is_ok())
        });
        if let Some(chunk) = self.waiting.take_if(|_| is_added) {
            self.retire(chunk);
        }
        result
    }

    fn retire(&mut self, chunk: Chunk) {
        let held = self.recording.symbols.heap_bytes();
        (self.admit)(held.saturating_sub(std::mem::replace(&mut self.booked_bytes, held)));
        self.spare = chunk.constants;
    }
}
