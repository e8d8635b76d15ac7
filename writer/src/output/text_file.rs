//! A text file, which is replaced whole at each write.

use std::io::{self, Read};
use std::path::Path;
use std::time::{Duration, Instant};

use hprofrs_model::{Measure, Profile, Run};

use super::listing::{Baseline, Listing};
use super::regular::RegularFile;
use super::{CLOCKS, Destination, DumpFile, OutputSettings, coarsen_for_text, forget_older_dumps, has_ended};
use crate::cutoff;
use crate::text::Encoder;

/// Periodic writes are spaced so that they average no more than this.
const BYTES_PER_SECOND: f64 = 4e6;

pub struct TextFile {
    file: RegularFile,
    settings: OutputSettings,
    dumps: Vec<Part>,
    baseline: Baseline,
    next_flush: Instant,
}

/// A dump, or what has been counted since the last.
struct Part {
    listing: Listing,
    /// How many of the run's sections of each clock belong to this part and those before it.
    sections: [usize; 2],
}

impl Part {
    fn new(listing: Listing, run: &Run) -> Self {
        Self { listing, sections: section_counts(run) }
    }
}

fn section_counts(run: &Run) -> [usize; 2] {
    CLOCKS.map(|clock| run.sections_of(clock).count())
}

impl TextFile {
    pub fn new(file: RegularFile, settings: OutputSettings) -> Self {
        Self { file, settings, dumps: Vec::new(), baseline: Baseline::default(), next_flush: Instant::now() }
    }

    /// Writes the past dumps, and one more part.
    fn write(&mut self, profile: &Profile, last: &Part, heap: Option<&mut dyn Read>) -> io::Result<()> {
        let (run, mut starts) = (&profile.runs[0], [0; 2]);
        let dumps = Vec::from_iter(self.dumps.iter().chain([last]).map(|part| {
            let ranges = std::mem::replace(&mut starts, part.sections).into_iter().zip(part.sections);
            let sections = (CLOCKS.into_iter().zip(ranges))
                .flat_map(|(clock, (start, end))| run.sections_of(clock).take(end).skip(start));
            part.listing.as_dump(run, sections.collect(), std::ptr::eq(part, last))
        }));
        let mut encoder = Encoder::for_output(self.settings);
        let written = match heap {
            Some(_) => self.file.replace_privately(|out| encoder.document(out, profile, &dumps, heap)),
            None => self.file.replace(|out| encoder.document(out, profile, &dumps, None)),
        };
        self.next_flush =
            Instant::now() + Duration::from_secs_f64(self.file.length() as f64 / BYTES_PER_SECOND);
        written
    }

    fn so_far(&mut self, profile: &mut Profile) -> Part {
        self.bound_slices(profile);
        Part::new(self.baseline.so_far(&profile.runs[0]), &profile.runs[0])
    }
}

impl Destination for TextFile {
    fn flush(&mut self, profile: &mut Profile) -> io::Result<()> {
        if Instant::now() < self.next_flush && self.file.is_intact() { Ok(()) } else { self.secure(profile) }
    }

    fn secure(&mut self, profile: &mut Profile) -> io::Result<()> {
        let part = self.so_far(profile);
        self.write(profile, &part, None)
    }

    fn end(&mut self, profile: &mut Profile) -> io::Result<()> {
        let mut part = self.so_far(profile);
        if self.dumps.last().is_some_and(|last| last.sections == part.sections) {
            part.listing.sites = None;
        }
        self.write(profile, &part, None)
    }

    fn bound_slices(&mut self, profile: &mut Profile) {
        coarsen_for_text(&mut profile.runs[0], self.settings.slices);
    }

    fn listed_bytes(&self) -> usize {
        self.dumps.iter().map(|part| size_of::<Part>() + part.listing.heap_bytes()).sum()
    }

    fn join_dumps(&mut self, profile: &mut Profile) {
        // A dump that could not be written has closed sections, but left no part.
        let listed = self.dumps.last().map_or([0; 2], |part| part.sections);
        for (clock, listed) in CLOCKS.into_iter().zip(listed) {
            let sections =
                profile.runs[0].sections.iter_mut().filter(|section| section.head.measure == clock);
            sections.skip(listed).for_each(|section| section.head.ends_dump = false);
        }
        self.bound_slices(profile);
        let (run, older) = (&mut profile.runs[0], self.dumps.len().div_ceil(2));
        let join =
            |earlier: Part, later: Part| Part { listing: later.listing.after(earlier.listing), ..later };
        let joined = self.dumps.drain(..older).reduce(join);
        for measure in Measure::ALL {
            match CLOCKS.iter().position(|&clock| clock == measure) {
                Some(clock) => {
                    run.forget_dumps(measure, joined.as_ref().map_or(0, |part| part.sections[clock]))
                }
                None => forget_older_dumps(run, measure),
            }
        }
        self.dumps.splice(..0, joined);
        let before = section_counts(run);
        coarsen_for_text(run, self.settings.slices);
        for (clock, after) in section_counts(run).into_iter().enumerate() {
            self.dumps.iter_mut().for_each(|part| part.sections[clock] -= before[clock] - after);
        }
    }

    fn path(&self) -> Option<&Path> {
        Some(self.file.path())
    }

    fn set_slices(&mut self, slices: usize) {
        self.settings.slices = slices;
    }

    /// After a failure the next dump lists it all, as does a second try without the heap dump.
    fn dump(&mut self, profile: &mut Profile, mut heap: Option<DumpFile>) -> io::Result<()> {
        self.bound_slices(profile);
        let part = Part::new(self.baseline.for_dump(&profile.runs[0], self.settings), &profile.runs[0]);
        if has_ended(profile) {
            cutoff::cut_sites(&mut profile.runs[0], self.settings.cutoff);
        }
        let lines = heap.as_mut().map(DumpFile::lines).transpose()?;
        self.write(profile, &part, lines)?;
        self.baseline.advance(&mut profile.runs[0]);
        self.dumps.push(part);
        Ok(())
    }
}
