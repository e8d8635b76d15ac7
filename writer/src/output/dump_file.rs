//! The temporary file into which a heap dump is written, before the profile joins it.

use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;

use hprofrs_model::{Measure, Profile, TraceId};

use super::os;
use super::paths::folder_of;
use super::scratch::{DUMPING, ScratchFolder, ScratchName};
use crate::binary::{self, Serials};
use crate::heap_dump::{self, HeapWriter};
use crate::{Format, run_notes};

/// Gets its dump from [`Self::heap_writer`] or from [`Self::adopt_jvm_dump`].
#[derive(Debug)]
pub struct DumpFile {
    pub(super) name: ScratchName,
    pub(super) file: File,
    /// The file is at `name`. Until the profile joins it, it need not be anywhere.
    has_name: bool,
    format: Format,
    encoder: binary::Encoder,
    /// The file already has our opening records.
    is_opened: bool,
    /// Where the dump's own records begin.
    dump_offset: u64,
}

impl DumpFile {
    pub(super) fn create(folder: &Path, format: Format, profile: &Profile) -> io::Result<Self> {
        let mut name = ScratchName::new(folder);
        let (file, has_name) = match os::create_nameless(folder) {
            Some(file) => (file, false),
            None => (name.create(true)?, true),
        };
        let mut encoder = binary::Encoder::beside_heap_dump();
        if format == Format::Binary {
            // Readers such as jhat want a trace defined before the objects that name it.
            let sites = profile.runs.iter().flat_map(|run| run.sections_of(Measure::Allocated));
            let traces = sites.flat_map(run_notes::traces);
            let mut out = BufWriter::new(&file);
            binary::file_header(&mut out, run_notes::created_ms(profile))?;
            encoder.opening(&mut out, profile)?;
            encoder.define_traces(&mut out, &profile.symbols, traces)?;
            out.flush()?;
        }
        let dump_offset = file.metadata()?.len();
        Ok(Self { name, file, has_name, format, encoder, is_opened: true, dump_offset })
    }

    pub fn heap_writer(&self) -> io::Result<Box<dyn HeapWriter + '_>> {
        heap_dump::heap_writer(&self.file, self.format, self.trace_serial(None))
    }

    /// For an object allocated at a site that the profile had when this file was made; `None` for any other.
    pub fn trace_serial(&self, trace: Option<TraceId>) -> u32 {
        let serials =
            if self.format == Format::Binary { Serials::BESIDE_HEAP_DUMP } else { Serials::default() };
        trace.map_or(serials.empty_trace(), |trace| serials.trace(trace))
    }

    /// Whether what a JVM's own dumper writes can be this file.
    pub fn takes_jvm_dump(&self) -> bool {
        self.format == Format::Binary
    }

    /// Has `dump` write a binary file at a new path, and takes that in place of our own. If it fails, nothing
    /// has changed.
    pub fn adopt_jvm_dump(&mut self, dump: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
        // It may write several files.
        let workshop = ScratchFolder::with_extension(folder_of(self.name.path()), DUMPING)?;
        // The JVM's dumper insists on this extension.
        let path = workshop.path().join("heap.hprof");
        dump(&path)?;
        let file = os::open_locked(&mut OpenOptions::new(), &path)?;
        // Some file systems have no modes.
        let _ = os::make_private(&file, &path);
        if os::replace(&mut self.file, self.name.path(), file, &path)?.is_some() {
            return Err(io::ErrorKind::ResourceBusy.into());
        }
        // Who else needs it depends on the folder.
        let _ = os::make_private(&self.file, self.name.path());
        self.encoder = binary::Encoder::beside_heap_dump();
        self.has_name = true;
        (self.is_opened, self.dump_offset) = (false, binary::HEADER_BYTES);
        Ok(())
    }

    /// The dump alone, for a stream that already has a header.
    pub(super) fn dump_records(&mut self) -> io::Result<&File> {
        self.file.seek(SeekFrom::Start(self.dump_offset))?;
        Ok(&self.file)
    }

    /// The whole of a text dump.
    pub(super) fn lines(&mut self) -> io::Result<&mut dyn Read> {
        self.file.rewind()?;
        Ok(&mut self.file)
    }

    /// Adds the profile after a binary dump.
    pub(super) fn append_profile(&mut self, profile: &Profile) -> io::Result<()> {
        self.file.seek(SeekFrom::End(0))?;
        let mut out = BufWriter::new(&self.file);
        if !self.is_opened {
            self.encoder.opening(&mut out, profile)?;
        }
        self.encoder.update(&mut out, &profile.symbols, &profile.runs[0])?;
        out.flush()?;
        if self.has_name { Ok(()) } else { os::give_name(&self.file, self.name.path()) }
    }
}
