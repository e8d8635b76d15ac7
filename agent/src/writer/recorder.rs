//! Cuts the run into time slices, and decides when they are written.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use hprofrs_model::notes::Note;
use hprofrs_model::{Fact, Gauge, Measure, MemoryLimit, Profile, Run, Section, SectionHead, Span};
use hprofrs_options::{Options, ThreadMode};
use hprofrs_writer::{DumpFile, KeptElsewhere, OutputFile, Placement};

use super::series::Series;
use super::tally::Tally;
use super::vm_clocks::VmClocks;
use super::{Cue, Record, file_name, output};
use crate::budget::Table;
use crate::console::{self, Refusal};
use crate::context::Context;
use crate::memory::{MemoryMeter, Occasion};
use crate::{facts, os};

/// Why profiling ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exit,
    /// The JVM goes on without us.
    Stopped,
}

pub struct Recorder {
    context: &'static Context,
    tally: Tally,
    /// `None` once it is finished, and while the next file of a series cannot be created.
    output: Option<OutputFile>,
    path: PathBuf,
    /// With `rotate=`, and what each file's run starts as.
    series: Option<(Series, Run)>,
    /// `None` until recording begins, and if it leaves out the JVM's threads.
    vm_clocks: Option<VmClocks>,
    memory: MemoryMeter,
    /// `None` until recording begins.
    slice: Option<Readings>,
    next_tick: Instant,
    /// With `doe=n` and no periodic writes, the sections as the last dump left them.
    dumped: Vec<Section>,
    /// Spark's application is over, so a stop leaves out nothing of it.
    is_program_over: bool,
    has_warned: bool,
    has_ended: bool,
}

/// The clocks at the start of a slice.
#[derive(Clone, Copy, Default)]
struct Readings {
    time_ms: u64,
    gc_pause: Duration,
    cpu_ns: u64,
}

impl Readings {
    fn after(self, context: &Context) -> Self {
        Self {
            time_ms: facts::now_ms().max(self.time_ms),
            gc_pause: context.gc.total(),
            cpu_ns: os::process_cpu_ns().unwrap_or(self.cpu_ns),
        }
    }
}

impl Recorder {
    /// Creates the output file.
    pub fn new(context: &'static Context, mut run: Run) -> Result<Self, Refusal> {
        let (options, memory) = (&context.options, MemoryMeter::new(context, &mut run));
        let series = options.rotate.map(|_| Series::new(&options.file, options.keep)).transpose()?;
        let named = series.as_ref().map_or_else(|| file_name::expand(&options.file), Series::next_name);
        let mut tally = Tally::new(run.clone(), &heads(options), &context.budget);
        let output = output::open(options, &named, &mut tally.profile)?;
        let from_the_start = Readings { time_ms: facts::now_ms(), ..Readings::default() };
        Ok(Self {
            context,
            tally,
            path: output.path().to_owned(),
            output: Some(output),
            series: series.map(|series| (series, run)),
            vm_clocks: None,
            memory,
            slice: (!context.starts_late()).then_some(from_the_start),
            next_tick: Instant::now() + context.pace.write_period(),
            dumped: Vec::new(),
            is_program_over: false,
            has_warned: false,
            has_ended: false,
        })
    }

    /// Recording begins. If that is late, what the clocks have counted so far is no part of it.
    pub fn begin(&mut self) {
        self.memory.begin();
        let Options { cpu_samples, vm_threads, .. } = self.context.options;
        self.vm_clocks = (cpu_samples && vm_threads).then(|| VmClocks::start(self.context));
        if !self.context.starts_late() {
            return;
        }
        let now = self.slice.insert(Readings::default().after(self.context)).time_ms;
        self.tally.run().facts.insert(Fact::Started, now.to_string());
        // A series that began before its first file would seem to have lost one.
        if let Some((_, first)) = &mut self.series {
            [first, self.tally.run()]
                .into_iter()
                .for_each(|run| _ = run.facts.insert(Fact::Series, now.to_string()));
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// When [`Self::keep_time`] has something to do.
    pub(super) fn next_due(&self) -> Instant {
        self.next_look().map_or(self.next_tick, |look| look.min(self.next_tick))
    }

    fn next_look(&self) -> Option<Instant> {
        self.slice.and(self.context.options.flush).map(|_| self.memory.next_look())
    }

    pub(super) fn record(&mut self, record: Record) {
        if let Record::Note(note) = &record {
            match (&**note, &mut self.series) {
                (Note::Fact(Fact::Ended, _), _) => return self.is_program_over = true,
                (Note::Fact(fact, value), Some((_, first))) => _ = first.facts.insert(*fact, value.clone()),
                _ => {}
            }
        }
        match self.tally.apply(record) {
            Some(Cue::FlushNow) => self.next_tick = Instant::now(),
            Some(Cue::NextFile) => self.rotate(),
            None => {}
        }
    }

    /// Stores a warning in the profile, once.
    pub fn note(&mut self, text: String) {
        self.tally.note(text);
    }

    /// Writes if that is due, or if memory climbs so that the JVM may not last until then.
    pub(super) fn keep_time(&mut self) {
        let now = Instant::now();
        if now >= self.next_tick {
            self.tick(Occasion::Periodic);
        } else if self.next_look().is_some_and(|look| now >= look) && self.memory.look() {
            self.tick(Occasion::Climb);
        }
    }

    /// Not at the load, where the program would wait for it.
    pub(super) fn sweep(&mut self) {
        self.output.iter_mut().for_each(OutputFile::sweep);
    }

    fn tick(&mut self, occasion: Occasion) {
        self.next_tick = Instant::now() + self.context.pace.write_period();
        if self.slice.is_none() {
            return;
        }
        self.close_slice(occasion);
        self.keep_counts_in_budget();
        if self.context.options.flush.is_some() {
            self.write(OutputFile::flush);
        }
        match &mut self.output {
            Some(_) if self.context.options.flush.is_some() => {}
            Some(output) => output.bound_slices(&mut self.tally.profile),
            None => self.tally.run().coarsen(self.context.options.slices),
        }
        self.sweep();
    }

    /// Each slice has a row for each of its stacks, so rows can outgrow the stacks themselves.
    fn keep_counts_in_budget(&mut self) {
        let (most_bytes, profile) = (self.context.options.max_memory / 4, &mut self.tally.profile);
        let bytes = |profile: &Profile, output: Option<&OutputFile>| {
            profile.runs[0].section_bytes() + output.map_or(0, OutputFile::listed_bytes)
        };
        if let (true, Some(output)) = (bytes(profile, self.output.as_ref()) > most_bytes, &mut self.output) {
            let dumps = profile.runs[0].dump_count();
            output.bound_slices(profile);
            // Merging slices has the file rewritten, so it leaves room for more than the next.
            while bytes(profile, Some(output)) > most_bytes / 4 * 3 && output.halve_slices(profile) {}
            if !self.dumped.is_empty() && profile.runs[0].dump_count() < dumps {
                self.dumped = profile.runs[0].dumped_sections();
            }
        }
        let note_bytes = profile.runs[0].spark.heap_bytes();
        self.context.budget.report(
            Table::Counts,
            bytes(profile, self.output.as_ref()) + size_of_val(&*profile.runs[0].waits) + note_bytes,
        );
        self.tally.has_many_notes = note_bytes > most_bytes;
    }

    fn rotate(&mut self) {
        self.close_slice(Occasion::Periodic);
        self.tally.run().facts.insert(Fact::Ended, "rotated".into());
        // Before the cutoff takes their small rows.
        let levels = Measure::ALL.into_iter().filter(|measure| measure.description().is_level);
        let levels = Vec::from_iter(levels.map(|measure| self.tally.run().whole(measure)));
        self.write(OutputFile::dump);
        let was_open = self.output.take().is_some();
        let Some((series, first_run)) = &self.series else { return };
        if was_open {
            series.put_away(&self.path);
        }
        let Context { options, budget, .. } = self.context;
        let run = facts::next_run(first_run, self.slice.map_or_else(facts::now_ms, |slice| slice.time_ms));
        let last = std::mem::replace(&mut self.tally, Tally::new(run, &[], budget));
        self.tally.inherit(&last, &levels, options.thread == ThreadMode::Pool);
        if levels.iter().any(Section::has_counts) {
            self.close_late_rows();
            // Merged into a longer slice, they would seem to have grown within it.
            self.tally.run().sections.iter_mut().for_each(|section| section.head.ends_dump = true);
        }
        self.dumped.clear();
        self.write(OutputFile::secure);
    }

    fn output(&mut self) -> io::Result<(&mut OutputFile, &mut Profile)> {
        let profile = &mut self.tally.profile;
        if let (None, Some((series, _))) = (&self.output, &self.series) {
            let output =
                output::open(&self.context.options, &series.next_name(), profile).map_err(|refusal| {
                    match refusal {
                        Refusal::Unwritable { error, .. } => error,
                        other => io::Error::other(other.to_string()),
                    }
                })?;
            self.path = self.output.insert(output).path().to_owned();
        }
        Ok((self.output.as_mut().ok_or(io::ErrorKind::NotFound)?, profile))
    }

    /// Puts the counts on disk quickly, ahead of work that a kill may cut short.
    pub fn secure(&mut self) {
        self.close_slice(Occasion::Dump);
        self.write(OutputFile::secure);
    }

    /// Gives whether it was written.
    pub fn dump(&mut self) -> bool {
        self.close_slice(Occasion::Dump);
        let is_written = self.write(OutputFile::dump);
        if !self.context.options.dump_on_exit && self.context.options.flush.is_none() {
            self.dumped = self.tally.run().sections.clone();
        }
        is_written
    }

    /// A file for a heap dump, and the trace serial there of each site, by the resolver's number for it.
    pub fn begin_heap_dump(&mut self) -> io::Result<(DumpFile, Vec<u32>)> {
        self.close_late_rows();
        let (output, profile) = self.output()?;
        let file = output.begin_heap_dump(profile)?;
        let serials = self.tally.site_traces().map(|trace| file.trace_serial(Some(trace))).collect();
        Ok((file, serials))
    }

    /// The limit of memory and what counted against it, as of the last slice.
    pub fn memory_use(&mut self) -> Option<(MemoryLimit, u64)> {
        let run = self.tally.run();
        Some((run.limits().memory?, run.moments().next_back()?.used_bytes()))
    }

    /// Gives a heap dump a file of its own, with the profile so far.
    pub fn place_beside(&mut self, heap: DumpFile, reason: &'static str) -> io::Result<PathBuf> {
        self.close_late_rows();
        let (output, profile) = self.output()?;
        output.finish_heap_dump(heap, profile, Placement::Beside(reason))
    }

    /// The last write, after which the file is closed. Gives whether it succeeded.
    pub fn finish(&mut self, ending: Ending, heap: Option<DumpFile>) -> bool {
        self.has_ended = true;
        let Options { dump_on_exit, flush, .. } = self.context.options;
        // No dump has closed the last slice.
        if ending == Ending::Exit && !dump_on_exit && flush.is_some() {
            self.close_slice(Occasion::Periodic);
        }
        self.close_late_rows();
        let is_written = self.write_last(ending, heap);
        self.output = None;
        is_written
    }

    fn write_last(&mut self, ending: Ending, heap: Option<DumpFile>) -> bool {
        let why = if ending == Ending::Exit || self.is_program_over { "exit" } else { "stopped" };
        self.tally.run().facts.insert(Fact::Ended, why.into());
        if ending == Ending::Exit && !self.context.options.dump_on_exit {
            if self.context.options.flush.is_none() {
                self.tally.run().sections = std::mem::take(&mut self.dumped);
            }
            return self.write(OutputFile::finish_without_dump);
        }
        if let Some(heap) = heap {
            match self
                .output()
                .and_then(|(output, profile)| output.finish_heap_dump(heap, profile, Placement::Output))
            {
                Ok(_) => return true,
                Err(error) => self.warn_of_unplaced_heap_dump(&error),
            }
        }
        self.write(OutputFile::dump)
    }

    pub fn warn_of_lost_heap_dump(&mut self, cause: &str) {
        self.say_and_note(format!("the heap dump failed: {cause}"));
    }

    pub fn warn_of_unplaced_heap_dump(&mut self, error: &io::Error) {
        match error.get_ref().is_some_and(|cause| cause.is::<KeptElsewhere>()) {
            true => self.say_and_note(error.to_string()),
            false => self.warn_of_lost_heap_dump(&error.to_string()),
        }
    }

    fn say_and_note(&mut self, warning: String) {
        console::say(&warning);
        self.note(warning);
    }

    fn write(&mut self, how: fn(&mut OutputFile, &mut Profile) -> io::Result<()>) -> bool {
        let written = self.output().and_then(|(output, profile)| how(output, profile));
        self.output.iter().for_each(|output| output.path().clone_into(&mut self.path));
        if let Err(error) = &written
            && !std::mem::replace(&mut self.has_warned, true)
        {
            let path = self.path.display();
            console::say(format_args!("cannot write {path}: {error}; the program goes on"));
        }
        written.is_ok()
    }

    fn close_slice(&mut self, occasion: Occasion) {
        let Some(before) = self.slice else { return };
        let now = *self.slice.insert(before.after(self.context));
        let span = Span { start_ms: before.time_ms, end_ms: now.time_ms };
        let heap_used_bytes = self.tally.heap_used_bytes.take();
        let gauge = Gauge {
            span,
            heap_used_bytes,
            gc_pause_us: Some(now.gc_pause.saturating_sub(before.gc_pause).as_micros() as u64),
            cpu_us: Some(now.cpu_ns.saturating_sub(before.cpu_ns) / 1000),
            ..Gauge::default()
        };
        let gauge = self.memory.measure(self.tally.run(), gauge, occasion);
        self.tally.run().gauges.push(gauge);
        if let Some(clocks) = &mut self.vm_clocks {
            let counts = clocks.read(occasion == Occasion::Dump);
            counts.for_each(|(work, count)| self.tally.add_marked_sample(work, count));
        }
        // Only its source knows up to when wall time is booked.
        self.tally.close_slice(span, |measure| measure != Measure::Wall);
    }

    /// Rows that came after the last slice, such as the live figures of a dump, belong to the moment of its end.
    /// The time of the dump itself is no part of the profile.
    fn close_late_rows(&mut self) {
        let Some(Readings { time_ms, .. }) = self.slice else { return };
        self.tally.close_slice(Span { start_ms: time_ms, end_ms: time_ms }, |measure| !measure.is_samples());
    }
}

/// Of the measures that the options turn on.
fn heads(options: &Options) -> Vec<SectionHead> {
    let is_on = |measure: &Measure| match measure {
        Measure::Cpu => options.cpu_samples,
        Measure::Wall => options.cpu_wall,
        Measure::Allocated | Measure::Live => options.heap_sites,
        Measure::Native | Measure::NativeAllocated => options.heap_native,
        Measure::Locks | Measure::Holders => options.monitor,
        Measure::Calls => options.call_times.is_some(),
    };
    let interval = |measure: Measure| measure.is_samples().then_some(options.interval_ns());
    let measures = Measure::ALL.into_iter().filter(is_on);
    measures.map(|measure| SectionHead { interval: interval(measure), ..SectionHead::new(measure) }).collect()
}
