//! The agent's output: whatever ends the JVM, a readable profile is at the path.

#[cfg(windows)]
mod access;
mod claim;
mod destination;
mod dump_file;
mod folder;
mod journal;
mod killed;
mod listing;
mod net;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;
mod paths;
mod regular;
mod scratch;
mod stream;
mod sweep;
mod text_file;

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use hprofrs_model::{Fact, Profile, Run, Section};

use crate::{Format, OutputSettings, cutoff, text};
pub use claim::Claim;
use destination::{CLOCKS, Destination, coarsen_for_text, forget_older_dumps, has_ended, is_marked_empty};
pub use dump_file::DumpFile;
pub use folder::Folder;
pub use killed::{has_fact, thin_out_killed};
pub use os::{
    is_being_written, is_original, is_strangers, is_stream, lock_folder, make_private, shows_all_locks,
};
use paths::{folder_of, with_suffix};
pub use regular::KeptElsewhere;
use regular::{RegularFile, write_buffered};
pub use scratch::{ScratchFolder, ScratchName};
pub use sweep::Sweep;

/// Where a heap dump goes. Other readers expect one dump in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// Into the output, which this finishes.
    Output,
    /// Into `NAME.N.hprof`, with the profile so far and this as the reason for its ending.
    Beside(&'static str),
}

/// The output of one run, which is the only run of every profile given to it.
pub struct OutputFile {
    destination: Box<dyn Destination>,
    named: PathBuf,
    /// The name that a stream's heap dumps before exit are numbered after.
    spare_stem: PathBuf,
    /// No write has had counts yet, so the profile that this one replaces is still kept.
    is_empty: bool,
    settings: OutputSettings,
    /// `None` until it has begun.
    sweep: Option<Sweep>,
}

impl OutputFile {
    /// Claims the path and writes the profile as it stands.
    pub fn create(
        named: &Path,
        settings: OutputSettings,
        profile: &mut Profile,
    ) -> io::Result<(Self, Claim)> {
        let run_id = profile.runs[0].id.clone().unwrap_or_default();
        if os::is_stream(named) && !claim::is_planted_link(named) {
            let destination = Box::new(stream::Stream::open(named, settings)?);
            return Ok((Self::over(destination, named, settings, run_id), Claim::AsNamed));
        }
        let (file, path, claim) = claim::claim(named, settings)?;
        let file = RegularFile::new(file, path, settings.format);
        let destination: Box<dyn Destination> = match settings.format {
            Format::Binary => Box::new(journal::Journal::new(file, settings)),
            Format::Text => Box::new(text_file::TextFile::new(file, settings)),
        };
        let mut output = Self { is_empty: true, ..Self::over(destination, named, settings, run_id) };
        profile.runs[0].facts.insert(Fact::Empty, "y".into());
        output.write(profile, |destination, profile| destination.secure(profile))?;
        Ok((output, claim))
    }

    /// Connects to `HOST:PORT`, which is sent what a pipe would be, and every heap dump.
    pub fn connect(address: &str, settings: OutputSettings, profile: &Profile) -> io::Result<Self> {
        let run_id = profile.runs[0].id.clone().unwrap_or_default();
        let destination = Box::new(stream::Stream::connect(address, settings)?);
        Ok(Self::over(destination, address.as_ref(), settings, run_id))
    }

    fn over(
        destination: Box<dyn Destination>,
        named: &Path,
        settings: OutputSettings,
        run_id: String,
    ) -> Self {
        let spare_stem = std::env::temp_dir().join(format!("hprofrs-{run_id}"));
        Self { destination, named: named.to_owned(), spare_stem, is_empty: false, settings, sweep: None }
    }

    /// Where the last write went.
    pub fn path(&self) -> &Path {
        self.destination.path().unwrap_or(&self.named)
    }

    /// Removes what killed processes have left where this output has its temporary files. Each call takes a moment,
    /// and goes on from the last.
    pub fn sweep(&mut self) {
        let mut sweep = self.sweep.take().unwrap_or_else(|| Sweep::of(self.dump_folder()));
        sweep.step();
        self.sweep = Some(sweep);
    }

    /// The periodic write. It is put off for a large text file, and for a while after a failure.
    pub fn flush(&mut self, profile: &mut Profile) -> io::Result<()> {
        profile.runs[0].sequence += 1;
        self.write(profile, |destination, profile| destination.flush(profile))
    }

    /// Puts the counts on disk by the quickest way, ahead of slower work that may be cut short by a kill.
    pub fn secure(&mut self, profile: &mut Profile) -> io::Result<()> {
        profile.runs[0].sequence += 1;
        self.write(profile, |destination, profile| destination.secure(profile))
    }

    /// Closes the sections since the last dump, applies the cutoff, and writes. If the run has the fact
    /// `ended`, this is the last write.
    pub fn dump(&mut self, profile: &mut Profile) -> io::Result<()> {
        self.close_sections(&mut profile.runs[0]);
        self.write(profile, |destination, profile| destination.dump(profile, None))
    }

    /// The last write, of a run that has the fact `ended`, with no section closed and no cutoff applied.
    pub fn finish_without_dump(&mut self, profile: &mut Profile) -> io::Result<()> {
        profile.runs[0].sequence += 1;
        self.write(profile, |destination, profile| destination.end(profile))
    }

    fn write(
        &mut self,
        profile: &mut Profile,
        how: fn(&mut dyn Destination, &mut Profile) -> io::Result<()>,
    ) -> io::Result<()> {
        if self.is_empty && has_recorded(&profile.runs[0]) {
            profile.runs[0].facts.remove(&Fact::Empty);
        }
        how(&mut *self.destination, profile)?;
        if !is_marked_empty(profile) {
            self.delete_displaced();
        }
        Ok(())
    }

    fn delete_displaced(&mut self) {
        if std::mem::take(&mut self.is_empty) {
            let _ = fs::remove_file(claim::displaced(self.path()));
        }
    }

    /// Keeps memory bounded where nothing is written between dumps.
    pub fn bound_slices(&mut self, profile: &mut Profile) {
        self.destination.bound_slices(profile);
    }

    /// An estimate of the memory that earlier dumps take beside the run's sections.
    pub fn listed_bytes(&self) -> usize {
        self.destination.listed_bytes()
    }

    /// Makes the timeline coarser, to save memory. False if it is down to one slice already.
    pub fn halve_slices(&mut self, profile: &mut Profile) -> bool {
        // No slice reaches across a dump, and a service may get a SIGQUIT every hour for its thread dumps.
        let dumps = profile.runs[0].dump_count();
        let are_dumps_larger = self.listed_bytes() > profile.runs[0].section_bytes();
        if dumps > 2 && (dumps > self.settings.slices || are_dumps_larger) {
            self.destination.join_dumps(profile);
            if profile.runs[0].dump_count() < dumps {
                return true;
            }
        }
        if self.settings.slices <= 1 {
            return false;
        }
        self.settings.slices /= 2;
        self.destination.set_slices(self.settings.slices);
        self.bound_slices(profile);
        true
    }

    pub fn begin_heap_dump(&mut self, profile: &mut Profile) -> io::Result<DumpFile> {
        // The last run's dump, or a killed one's, may take the room that this one needs.
        profile.runs[0].facts.remove(&Fact::Empty);
        self.delete_displaced();
        self.sweep = None;
        self.sweep();
        DumpFile::create(self.dump_folder(), self.settings.format, profile)
    }

    /// Joins a heap dump and the profile, and gives the path of the result.
    pub fn finish_heap_dump(
        &mut self,
        mut heap: DumpFile,
        profile: &mut Profile,
        placement: Placement,
    ) -> io::Result<PathBuf> {
        let Placement::Beside(reason) = placement else {
            self.close_sections(&mut profile.runs[0]);
            return self.destination.dump(profile, Some(heap)).map(|()| self.path().to_owned());
        };
        if self.destination.takes_every_heap_dump() {
            return self.destination.dump(profile, Some(heap)).map(|()| self.path().to_owned());
        }
        profile.runs[0].facts.insert(Fact::Ended, reason.to_owned());
        let joined = match self.settings.format {
            Format::Binary => heap.append_profile(profile).map(|()| (heap.name, heap.file)),
            Format::Text => self.join_text(heap, profile),
        };
        profile.runs[0].facts.remove(&Fact::Ended);
        let (joined, _locked) = joined?;
        let path = self.reserve_dump_name()?;
        joined.rename_to(&path).map(|()| path)
    }

    fn join_text(&self, mut heap: DumpFile, profile: &Profile) -> io::Result<(ScratchName, File)> {
        let mut name = ScratchName::new(self.dump_folder());
        let dumps = [text::Dump::whole(&profile.runs[0])];
        let lines = heap.lines()?;
        let mut file = name.create(true)?;
        write_buffered(&mut file, |out| {
            text::Encoder::for_output(self.settings).document(out, profile, &dumps, Some(lines))
        })?;
        Ok((name, file))
    }

    fn dump_stem(&self) -> &Path {
        self.destination.path().unwrap_or(&self.spare_stem)
    }

    fn dump_folder(&self) -> &Path {
        folder_of(self.dump_stem())
    }

    fn reserve_dump_name(&self) -> io::Result<PathBuf> {
        let extension = if self.settings.format == Format::Text { "hprof.txt" } else { "hprof" };
        let mut number = 1;
        loop {
            let path = with_suffix(self.dump_stem(), &format!(".{number}.{extension}"));
            match os::create_private(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
                created => return created.map(|_| path),
            }
        }
    }

    fn close_sections(&self, run: &mut Run) {
        run.sequence += 1;
        run.sections.sort_by_key(|section| section.head.measure);
        for sections in run.sections.chunk_by_mut(|a, b| a.head.measure == b.head.measure) {
            let open = sections.iter().rposition(|section| section.head.ends_dump).map_or(0, |last| last + 1);
            if self.settings.cutoff > 0.0 && sections[0].head.measure.is_samples() {
                cutoff::cut_sections(&mut sections[open..], self.settings.cutoff);
            }
            sections[sections.len() - 1].head.ends_dump = true;
        }
    }
}

/// A period of a series counts even if it was idle: that is then what it tells.
fn has_recorded(run: &Run) -> bool {
    run.sections.iter().any(Section::has_counts)
        || !(run.deadlocks.is_empty() && run.waits.is_empty())
        || run.fact(Fact::Ended) == Some("rotated")
}
