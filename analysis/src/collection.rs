//! Many profiles over one set of symbols.

use std::io::{self, Read, Seek, SeekFrom, Write};

use hprofrs_model::{Fact, Map, Profile, Run, Symbols};

use crate::intake::{Intake, SharedThreads};
use crate::rows::Rows;
use crate::{Selection, series, task};

/// Where counts wait until every input has been seen, such as a temporary file.
pub trait Spool: Read + Write + Seek + Send {}

impl<T: Read + Write + Seek + Send> Spool for T {}

/// Takes profiles one at a time, in memory that follows their distinct stacks.
///
/// Counts cannot be added up as they come: a later copy of a run replaces an earlier one, and the common
/// interval, the time slices and the stragglers depend on all runs. So they go to the spool, at a few bytes a row.
pub struct Collection {
    pub(crate) selection: Selection,
    pub(crate) symbols: Symbols,
    pub(crate) entries: Vec<Entry>,
    pub(crate) duplicates: usize,
    passed_over: Vec<String>,
    by_run_id: Map<String, usize>,
    threads: SharedThreads,
    drops_numbering: bool,
    wanted_traces: Vec<bool>,
    spool: Box<dyn Spool>,
}

pub(crate) struct Entry {
    pub name: String,
    /// The run without its counts.
    pub head: Run,
    pub has_timeless_rows: bool,
    row_count: usize,
    place: Place,
}

enum Place {
    Spool {
        offset: u64,
        length: usize,
    },
    /// The selected periods of a series, in order of time.
    Parts(Vec<Entry>),
}

impl Entry {
    pub fn joining(name: String, head: Run, parts: Vec<Self>) -> Self {
        let has_timeless_rows = parts.iter().any(|part| part.has_timeless_rows);
        let row_count = parts.iter().map(|part| part.row_count).sum();
        Self { name, head, has_timeless_rows, row_count, place: Place::Parts(parts) }
    }

    fn restore(&self, spool: &mut dyn Spool, wanted_traces: &[bool]) -> io::Result<Run> {
        match self.place {
            Place::Spool { offset, length } => {
                let (mut run, mut bytes) = (self.head.clone(), vec![0; length]);
                spool.seek(SeekFrom::Start(offset))?;
                spool.read_exact(&mut bytes)?;
                let rows: Rows = postcard::from_bytes(&bytes).map_err(io::Error::other)?;
                rows.restore(&mut run, wanted_traces);
                Ok(run)
            }
            Place::Parts(ref parts) => {
                let mut run = Run::default();
                for part in parts {
                    series::append(&mut run, part.restore(spool, wanted_traces)?);
                }
                Ok(Run { facts: self.head.facts.clone(), ..run })
            }
        }
    }
}

impl Collection {
    pub fn new(selection: Selection, spool: impl Spool + 'static) -> Self {
        Self {
            selection,
            symbols: Symbols::default(),
            entries: Vec::new(),
            duplicates: 0,
            passed_over: Vec::new(),
            by_run_id: Map::default(),
            threads: Map::default(),
            drops_numbering: false,
            wanted_traces: Vec::new(),
            spool: Box::new(spool),
        }
    }

    /// Each JVM numbers its lambdas and proxies in its own way, so no two tasks would share a stack through one.
    /// From here on, those classes lose their numbers.
    pub fn expect_several_runs(&mut self) {
        self.drops_numbering = true;
    }

    /// `origin`, such as a file's name, names a run that has no name of its own.
    pub fn add(&mut self, profile: Profile, origin: &str) -> io::Result<()> {
        let Profile { symbols, runs } = profile;
        let mut wanted = Vec::new();
        for run in runs {
            let name = task::name_of(&run, origin);
            if self.selection.wants_run(&name, &run) {
                wanted.push((name, run));
            } else {
                self.passed_over.push(name);
            }
        }
        if wanted.is_empty() {
            return Ok(());
        }
        let mut intake = Intake::new(&symbols, &mut self.symbols, &mut self.threads, self.drops_numbering);
        for (name, mut head) in wanted {
            let has_timeless_rows = head.sites.is_some() || !head.calls.is_empty() || !head.locks.is_empty();
            let rows = Rows::take(&mut head, &mut intake);
            for section in &mut head.sections {
                let recorded = section.head.interval_ns.filter(|&interval| interval > 0);
                section.head.interval_ns = recorded.or(self.selection.interval_ns);
            }
            let next = self.entries.len();
            let place = head.id.clone().map_or(next, |id| *self.by_run_id.entry(id).or_insert(next));
            if let Some(rival) = self.entries.get(place) {
                self.duplicates += 1;
                // Of two copies of one write, the one with fewer rows was cut short.
                if (head.sequence, rows.len()) <= (rival.head.sequence, rival.row_count) {
                    continue;
                }
            }
            let bytes = postcard::to_stdvec(&rows).map_err(io::Error::other)?;
            let offset = self.spool.seek(SeekFrom::End(0))?;
            self.spool.write_all(&bytes)?;
            let stored = Place::Spool { offset, length: bytes.len() };
            let entry = Entry { name, head, has_timeless_rows, row_count: rows.len(), place: stored };
            match self.entries.get_mut(place) {
                Some(rival) => *rival = entry,
                None => self.entries.push(entry),
            }
        }
        Ok(())
    }

    pub fn selection(&self) -> &Selection {
        &self.selection
    }

    pub fn run_count(&self) -> usize {
        self.entries.len()
    }

    /// The names of the runs that `--task` left out.
    pub fn passed_over(&self) -> &[String] {
        &self.passed_over
    }

    /// The selected part of a run, over the collection's symbols.
    pub fn run(&mut self, index: usize) -> io::Result<Run> {
        self.choose_traces();
        let mut run = self.entries[index].restore(&mut *self.spool, &self.wanted_traces)?;
        let start_ms = run.start_ms();
        run.sections.retain(|section| self.selection.wants_time(section.head.span, start_ms));
        run.gauges.retain(|gauge| self.selection.wants_time(Some(gauge.span), start_ms));
        if self.selection.narrows_traces() {
            // Nothing tells which threads and frames the rows below `cutoff` had.
            run.sections.iter_mut().for_each(|section| section.head.unlisted = 0);
            run.sites.iter_mut().for_each(|sites| sites.head.unlisted = Default::default());
        }
        Ok(run)
    }

    /// The selected part of every run, for writing to one file, where each keeps its name. The profile has the
    /// symbols, and the runs without their counts.
    pub fn into_runs(mut self) -> (Profile, impl Iterator<Item = io::Result<Run>>) {
        let several = self.entries.len() > 1;
        for Entry { name, head, .. } in &mut self.entries {
            if several && task::name_of(head, "").is_empty() {
                head.facts.insert(Fact::Task, name.clone());
            }
            if self.selection.narrows_time() || self.selection.narrows_traces() {
                // A part of a run must not pass for a copy of it.
                head.id = None;
            }
        }
        self.choose_traces();
        let runs = self.entries.iter().map(|entry| entry.head.clone()).collect();
        let outline = Profile { symbols: std::mem::take(&mut self.symbols), runs };
        (outline, (0..self.run_count()).map(move |index| self.run(index)))
    }

    fn choose_traces(&mut self) {
        if self.wanted_traces.len() < self.symbols.trace_count() {
            self.wanted_traces = self.selection.wanted_traces(&self.symbols);
        }
    }
}
