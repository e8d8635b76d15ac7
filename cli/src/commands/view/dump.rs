//! The heap dump among the inputs of `view`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use hprofrs_heap::{Heap, Progress};
use hprofrs_reader::{Found, Parsed};
use hprofrs_viewer::{HeapPage, HeapRequest};

use crate::commands::heap::open;
use crate::load::Loaded;
use crate::terminal;

/// Whether it can be read again.
pub(super) fn is_stored(input: &Path) -> bool {
    input != Path::new("-")
        && !input.starts_with("/dev/fd")
        && input != Path::new("/dev/stdin")
        && (input.is_file() || input.is_dir())
}

pub(super) struct Dump<'a> {
    /// A page has a dump only if it is of one whole input.
    input: Option<&'a Path>,
    /// A stream cannot be read again, so its last dump is kept as it passes.
    keeps: bool,
    kept: Option<Heap>,
    profiles: usize,
    dumps: usize,
}

impl<'a> Dump<'a> {
    pub fn of(inputs: &'a [PathBuf], is_unfiltered: bool) -> Self {
        let input = (inputs.len() == 1 && is_unfiltered).then(|| inputs[0].as_path());
        // That takes a temporary file, which a mere profile must be able to do without.
        let keeps = input.is_some_and(|input| !is_stored(input)) && tempfile::tempfile().is_ok();
        Self { input, keeps, kept: None, profiles: 0, dumps: 0 }
    }

    pub fn parse(&mut self, found: Found<'_, '_>) -> Result<Parsed> {
        let parsed = if self.keeps {
            let origin = found.origin.to_string();
            let heap = Heap::load(found, Progress::default()).context(origin)?;
            match heap.parsed.contents.heap_dumps > 0 && !heap.parsed.is_refused {
                true => self.kept.insert(heap).parsed.clone(),
                false => heap.parsed,
            }
        } else {
            found.parse()
        };
        self.profiles += 1;
        self.dumps += parsed.contents.heap_dumps;
        Ok(parsed)
    }

    /// `None` if there is no dump, or the page is better off without it.
    pub fn page(self, loaded: &Loaded, title: &str, has_values: bool) -> Result<Option<HeapPage>> {
        ensure!(self.dumps > 0 || !has_values, "--values is for a heap dump, and the input has none");
        let is_wanted = has_values || !loaded.has_any_counts();
        if self.dumps == 0 {
            return Ok(None);
        }
        // A job's page is about all of its tasks.
        let Some(input) = self.input.filter(|_| is_wanted || self.profiles == 1) else {
            const HOW: &str = "a heap dump's page takes that one input, and no selector";
            ensure!(!is_wanted, "{HOW}; `diff --by retained` compares two dumps");
            terminal::note(format_args!("heap dumps are left out: {HOW}"));
            return Ok(None);
        };
        let page = || {
            let (snapshot, warnings) = match &self.kept {
                Some(heap) => open::snapshot_of(heap, self.dumps)?,
                None if is_stored(input) => open::snapshot(input)?,
                None => anyhow::bail!(
                    "a piped heap dump needs a temporary file: set TMPDIR to a folder with room"
                ),
            };
            let bar = terminal::Progress::over(&[input]);
            let waste = snapshot.waste(Progress(&|step, part| bar.step(step, part)))?;
            let request = HeapRequest { title, warnings: &warnings, waste: waste.as_ref(), has_values };
            Ok(HeapPage::new(&snapshot, &request)?)
        };
        match page() {
            Err(error) if !is_wanted => {
                terminal::warn(format_args!("the heap dump is left out: {error:#}"));
                Ok(None)
            }
            page => page.map(Some),
        }
    }
}
