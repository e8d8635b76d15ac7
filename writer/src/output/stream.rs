//! A pipe, device or socket, which can only be added to.

use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use hprofrs_model::{Fact, Profile};

use super::regular::{Out, write_buffered};
use super::{Destination, DumpFile, OutputSettings, coarsen_for_text, has_ended, listed_sites, os};
use crate::{Format, binary, text};

pub struct Stream {
    link: Link,
    settings: OutputSettings,
    /// `None` until the header is sent.
    binary: Option<binary::Encoder>,
    text: Option<text::Encoder>,
}

enum Link {
    Unopened(PathBuf),
    Open(Box<dyn Write + Send>),
    /// After a torn record nothing more would make sense to the reader.
    Broken,
}

impl Link {
    fn send(&mut self, content: impl FnOnce(&mut Out<'_>) -> io::Result<()>) -> io::Result<()> {
        let mut out = match std::mem::replace(self, Self::Broken) {
            Self::Unopened(path) => open(&path)?,
            Self::Open(out) => out,
            Self::Broken => return Err(io::ErrorKind::BrokenPipe.into()),
        };
        write_buffered(&mut out, content)?;
        *self = Self::Open(out);
        Ok(())
    }
}

impl Stream {
    pub fn open(path: &Path, settings: OutputSettings) -> io::Result<Self> {
        let link = match os::may_block_on_open(path) {
            true => Link::Unopened(path.to_owned()),
            false => Link::Open(open(path)?),
        };
        Ok(Self { link, settings, binary: None, text: None })
    }

    /// What was sent is forgotten, so that memory does not grow.
    fn send_binary(&mut self, profile: &mut Profile) -> io::Result<()> {
        let sent = match &mut self.binary {
            Some(encoder) => self.link.send(|out| encoder.update(out, &profile.symbols, &profile.runs[0])),
            unsent => self
                .link
                .send(|out| unsent.insert(binary::Encoder::beside_heap_dump()).document(out, profile)),
        };
        profile.runs[0].sections.clear();
        profile.runs[0].gauges.clear();
        self.binary.iter_mut().for_each(binary::Encoder::forget_slices);
        sent
    }

    fn send_text(&mut self, profile: &mut Profile, heap: Option<&mut dyn Read>) -> io::Result<()> {
        coarsen_for_text(&mut profile.runs[0], self.settings.slices);
        let run = &profile.runs[0];
        let sites = listed_sites(run, self.settings.cutoff);
        let dump =
            text::Dump { run, sites: sites.as_ref(), sections: &run.sections, is_last: has_ended(profile) };
        let fresh = text::Encoder::new(self.settings.utc_offset_seconds);
        let sent = match &mut self.text {
            Some(encoder) => self.link.send(|out| encoder.append(out, &profile.symbols, dump, heap)),
            unsent => self.link.send(|out| unsent.insert(fresh).document(out, profile, &[dump], heap)),
        };
        profile.runs[0].sections.clear();
        sent
    }
}

impl Destination for Stream {
    fn flush(&mut self, profile: &mut Profile) -> io::Result<()> {
        self.secure(profile)
    }

    fn secure(&mut self, profile: &mut Profile) -> io::Result<()> {
        if self.settings.format == Format::Binary {
            return self.send_binary(profile);
        }
        coarsen_for_text(&mut profile.runs[0], self.settings.slices);
        Ok(())
    }

    fn bound_slices(&mut self, profile: &mut Profile) {
        match self.settings.format {
            Format::Binary => profile.runs[0].coarsen(self.settings.slices),
            Format::Text => coarsen_for_text(&mut profile.runs[0], self.settings.slices),
        }
    }

    fn dump(&mut self, profile: &mut Profile, mut heap: Option<DumpFile>) -> io::Result<()> {
        match (self.settings.format, &mut heap) {
            (Format::Text, None) => self.send_text(profile, None),
            (Format::Text, Some(heap)) => {
                heap.file.rewind()?;
                self.send_text(profile, Some(&mut heap.file))
            }
            (Format::Binary, None) => self.send_binary(profile),
            (Format::Binary, Some(heap)) => {
                let mut records = heap.dump_records()?;
                let ended = profile.runs[0].facts.remove(&Fact::Ended);
                let sent = self.send_binary(profile);
                profile.runs[0].facts.extend(ended.map(|why| (Fact::Ended, why)));
                sent?;
                self.link.send(|out| io::copy(&mut records, out).map(drop))?;
                self.send_binary(profile)
            }
        }
    }
}

/// Sharing the descriptor shares its offset, so the program's output and ours do not overwrite each other.
pub(super) fn standard_stream(path: &Path) -> Option<Box<dyn Write + Send>> {
    if path == Path::new("/dev/stdout") {
        Some(Box::new(io::stdout()))
    } else if path == Path::new("/dev/stderr") {
        Some(Box::new(io::stderr()))
    } else {
        None
    }
}

fn open(path: &Path) -> io::Result<Box<dyn Write + Send>> {
    standard_stream(path).map_or_else(|| os::open_stream(path), Ok)
}
