//! A binary file that grows by appends, and is compacted when it has doubled.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use hprofrs_model::Profile;

use super::regular::RegularFile;
use super::{Destination, DumpFile, OutputSettings, has_ended, is_marked_empty};
use crate::binary::Encoder;
use crate::cutoff;

/// A smaller file is not worth compacting.
const SMALL_FILE_BYTES: u64 = 64 * 1024;
/// A rewrite that fails fills the disk for a moment, which the program should seldom have to meet.
const RETRY_AFTER: Duration = Duration::from_secs(3);

pub struct Journal {
    file: RegularFile,
    settings: OutputSettings,
    /// `None` while the file is behind what an encoder believes it wrote, so that only a rewrite will do.
    encoder: Option<Encoder>,
    /// No append can take that fact back.
    says_empty: bool,
    compact_at: u64,
    retry_at: Instant,
}

impl Journal {
    pub fn new(file: RegularFile, settings: OutputSettings) -> Self {
        Self { file, settings, encoder: None, says_empty: false, compact_at: 0, retry_at: Instant::now() }
    }

    fn rewrite(&mut self, profile: &mut Profile) -> io::Result<()> {
        self.bound_slices(profile);
        let mut encoder = Encoder::default();
        let replaced = self.file.replace(|out| encoder.document(out, profile));
        self.compact_at = 2 * self.file.length().max(SMALL_FILE_BYTES);
        replaced.inspect_err(|_| self.retry_at = Instant::now() + RETRY_AFTER)?;
        self.says_empty = is_marked_empty(profile);
        self.encoder = Some(encoder);
        Ok(())
    }
}

impl Destination for Journal {
    fn flush(&mut self, profile: &mut Profile) -> io::Result<()> {
        if self.encoder.is_none() && Instant::now() < self.retry_at {
            return Ok(());
        }
        self.secure(profile)?;
        // Empty sections take little room in the file, but each takes some in memory.
        let has_many_slices = profile.runs[0].gauges.len() > 2 * self.settings.slices.max(256);
        // Disk space alone is no reason for a rewrite that a kill could cut short.
        let has_doubled = self.file.length() >= self.compact_at && !self.file.was_overwritten();
        if has_doubled || has_many_slices { self.rewrite(profile) } else { Ok(()) }
    }

    fn secure(&mut self, profile: &mut Profile) -> io::Result<()> {
        let can_append = self.says_empty == is_marked_empty(profile) && self.file.is_intact();
        let Some(mut encoder) = self.encoder.take().filter(|_| can_append) else {
            return self.rewrite(profile);
        };
        self.file.append(|out| encoder.update(out, &profile.symbols, &profile.runs[0]))?;
        if !self.file.is_intact() {
            return self.rewrite(profile);
        }
        self.encoder = Some(encoder);
        Ok(())
    }

    fn bound_slices(&mut self, profile: &mut Profile) {
        let run = &mut profile.runs[0];
        let before = run.sections.len() + run.gauges.len();
        run.coarsen(self.settings.slices);
        if before != run.sections.len() + run.gauges.len() {
            self.encoder = None;
        }
    }

    fn path(&self) -> Option<&Path> {
        Some(self.file.path())
    }

    fn set_slices(&mut self, slices: usize) {
        self.settings.slices = slices;
    }

    fn dump(&mut self, profile: &mut Profile, heap: Option<DumpFile>) -> io::Result<()> {
        if has_ended(profile) {
            cutoff::cut_sites(&mut profile.runs[0], self.settings.cutoff);
        }
        // Closing the sections has changed some that are already written.
        self.encoder = None;
        let Some(mut heap) = heap else { return self.rewrite(profile) };
        profile.runs[0].coarsen(self.settings.slices);
        heap.append_profile(profile)?;
        self.file.replace_by(heap.name, heap.file)
    }
}
