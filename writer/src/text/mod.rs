//! The text format, in the original agent's layout.

mod monitors;
mod old;
mod tables;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::io::{self, Read, Write};

use hprofrs_model::format::MAGIC;
use hprofrs_model::notes::{FORMAT_VERSION, Note};
use hprofrs_model::{
    Line, Measure, MonitorDump, Profile, Rows, Run, Section, Sites, Symbols, ThreadId, TraceId, WaitEvent,
};

use crate::binary::{Serials, Written};
use crate::{CallLayout, Date, OutputSettings, printable, run_notes};

/// The legend names no record in capitals, because some scripts match those before the dashes too.
const LEGEND: &str = "\
Written by hprofrs. Show it with `hprofrs report FILE` or `hprofrs view FILE`.

Below the dashes come threads, stack traces with the innermost frame first, and tables whose rows refer to those
traces by number. The lines that follow here describe the run and its tables.
";

/// What one dump writes, in its order.
pub struct Dump<'a> {
    pub run: &'a Run,
    pub waits: &'a [WaitEvent],
    pub monitors: Option<&'a MonitorDump>,
    pub locks: Cow<'a, Rows>,
    pub sites: Option<Cow<'a, Sites>>,
    /// Of samples.
    pub sections: Vec<&'a Section>,
    pub calls: Option<Cow<'a, Rows>>,
    /// The sections of other measures, which go into notes.
    pub slices: Vec<&'a Section>,
    /// For the tables of locks and calls. Their notes keep every row.
    pub cutoff: f64,
    /// The run's last, which also carries the notes of its gauges.
    pub is_last: bool,
}

impl<'a> Dump<'a> {
    pub fn whole(run: &'a Run) -> Self {
        let (sections, slices) = run.sections.iter().partition(|section| section.head.measure.is_samples());
        Self {
            run,
            waits: &[],
            monitors: None,
            locks: Cow::Owned(run.whole(Measure::Locks).rows),
            sites: run.sites().map(Cow::Owned),
            sections,
            calls: Some(run.whole(Measure::Calls).rows).filter(|calls| !calls.is_empty()).map(Cow::Owned),
            slices,
            cutoff: 0.0,
            is_last: true,
        }
    }
}

/// Remembers which threads and traces it has written.
#[derive(Debug, Default)]
pub struct Encoder {
    utc_offset_seconds: i64,
    call_layout: CallLayout,
    serials: Serials,
    has_empty_trace: bool,
    traces: Written,
    started: Written,
    ended: Written,
}

impl Encoder {
    pub fn for_output(settings: OutputSettings) -> Self {
        let (utc_offset_seconds, call_layout) =
            (settings.utc_offset_seconds, settings.calls.unwrap_or_default());
        Self { utc_offset_seconds, call_layout, ..Self::default() }
    }

    /// A whole file. The dumps of each run are adjacent, and `heap_dump` goes into the last of all.
    pub fn document(
        &mut self,
        out: &mut impl Write,
        profile: &Profile,
        dumps: &[Dump<'_>],
        mut heap_dump: Option<&mut dyn Read>,
    ) -> io::Result<()> {
        if self.call_layout == CallLayout::PairsAlone {
            return dumps.iter().try_for_each(|dump| self.append(out, &profile.symbols, dump, None));
        }
        let created = self.date(run_notes::created_ms(profile));
        writeln!(out, "{MAGIC}1.0.1, created {created}\n\n{LEGEND}\n{}", Note::Format(FORMAT_VERSION))?;
        for of_one_run in dumps.chunk_by(|a, b| std::ptr::eq(a.run, b.run)) {
            writeln!(out, "{}", run_notes::beginning(of_one_run[0].run))?;
            self.notes(out, &profile.symbols, of_one_run)?;
        }
        self.contexts(out, &profile.symbols)?;
        writeln!(out, "\n--------\n")?;
        for (at, dump) in dumps.iter().enumerate() {
            self.body(out, &profile.symbols, dump, heap_dump.take_if(|_| at + 1 == dumps.len()))?;
        }
        Ok(())
    }

    /// One more dump of the run that a pipe has been sent so far.
    pub fn append(
        &mut self,
        out: &mut impl Write,
        symbols: &Symbols,
        dump: &Dump<'_>,
        heap_dump: Option<&mut dyn Read>,
    ) -> io::Result<()> {
        if self.call_layout == CallLayout::PairsAlone {
            return dump.calls.as_ref().map_or(Ok(()), |calls| old::call_pairs(out, symbols, calls));
        }
        self.notes(out, symbols, std::slice::from_ref(dump))?;
        self.contexts(out, symbols)?;
        self.body(out, symbols, dump, heap_dump)
    }

    fn notes(&self, out: &mut impl Write, symbols: &Symbols, dumps: &[Dump<'_>]) -> io::Result<()> {
        let run = dumps[0].run;
        let mut write = |note: Note| writeln!(out, "{note}");
        run_notes::ending(run).chain(run_notes::description(run)).try_for_each(&mut write)?;
        run_notes::spark(run, &Default::default()).try_for_each(&mut write)?;
        for dump in dumps {
            dump.sites.iter().try_for_each(|sites| write(Note::Sites(sites.head)))?;
            dump.sections.iter().try_for_each(|section| write(run_notes::section(section)))?;
            run.gauges
                .iter()
                .filter(|_| dump.is_last)
                .try_for_each(|gauge| write(Note::Gauge(gauge.clone().into())))?;
            for section in &dump.slices {
                run_notes::slice(symbols, section, |trace| self.serials.trace(trace))
                    .try_for_each(&mut write)?;
            }
        }
        Ok(())
    }

    fn contexts(&self, out: &mut impl Write, symbols: &Symbols) -> io::Result<()> {
        let traces = (0..symbols.trace_count()).map(TraceId::from_index);
        let mut notes =
            traces.filter_map(|trace| run_notes::context(symbols, trace, self.serials.trace(trace)));
        notes.try_for_each(|note| writeln!(out, "{note}"))
    }

    fn body(
        &mut self,
        out: &mut impl Write,
        symbols: &Symbols,
        dump: &Dump<'_>,
        heap_dump: Option<&mut dyn Read>,
    ) -> io::Result<()> {
        let run = dump.run;
        let span = dump.sections.last().and_then(|section| section.head.span).or(run.span());
        let date = self.date(span.map_or(run.start_ms(), |span| span.end_ms));
        if !dump.waits.is_empty() {
            self.threads(out, symbols, false)?;
            self.waits(out, symbols, dump.waits)?;
        }
        self.threads(out, symbols, true)?;
        if let Some(monitors) = dump.monitors {
            self.monitor_dump(out, symbols, monitors)?;
        }
        // Also those that only notes refer to come first, since a file that ended with a trace would look cut short.
        self.define(out, symbols, dump.slices.iter().flat_map(|section| run_notes::traces(section)))?;
        let has_table = !dump.locks.is_empty() || dump.sites.is_some() || !dump.sections.is_empty();
        if !dump.locks.is_empty() {
            self.monitor_time(out, symbols, &dump.locks, dump.cutoff, &date)?;
        }
        if let Some(lines) = heap_dump {
            self.define_empty_trace(out)?;
            let sections = Sites::MEASURES.into_iter().flat_map(|measure| run.sections_of(measure));
            self.define(out, symbols, sections.flat_map(run_notes::traces))?;
            io::copy(lines, out)?;
        }
        if let Some(sites) = &dump.sites {
            self.sites(out, symbols, sites, &date)?;
        }
        for section in &dump.sections {
            let date = section.head.span.map_or_else(|| date.clone(), |span| self.date(span.end_ms));
            self.cpu_samples(out, symbols, section, &date)?;
        }
        match &dump.calls {
            Some(calls) if self.call_layout == CallLayout::Table => {
                self.cpu_time(out, symbols, calls, dump.cutoff, &date)
            }
            Some(calls) => {
                self.define(out, symbols, calls.iter().map(|(site, _)| site.trace))?;
                old::call_pairs(out, symbols, calls)
            }
            None if has_table || dump.slices.is_empty() => Ok(()),
            None => writeln!(out, "{}", Note::Format(FORMAT_VERSION)),
        }
    }

    fn define_empty_trace(&mut self, out: &mut impl Write) -> io::Result<()> {
        if std::mem::replace(&mut self.has_empty_trace, true) {
            return Ok(());
        }
        writeln!(out, "TRACE {}:\n\t<empty>", self.serials.empty_trace())
    }

    fn threads(&mut self, out: &mut impl Write, symbols: &Symbols, with_ends: bool) -> io::Result<()> {
        for handle in (0..symbols.thread_count()).map(ThreadId::from_index) {
            let (thread, serial) = (symbols.thread(handle), self.serials.thread(handle));
            if self.started.insert(handle.index()) {
                let object = 0x5000_0001 + handle.index();
                let name = printable(symbols.name(thread.name));
                let group = printable(thread.group.map_or("", |group| symbols.name(group)));
                writeln!(
                    out,
                    "THREAD START (obj={object:x}, id = {serial}, name=\"{name}\", group=\"{group}\")"
                )?;
            }
            if with_ends && thread.ended && self.ended.insert(handle.index()) {
                writeln!(out, "THREAD END (id = {serial})")?;
            }
        }
        Ok(())
    }

    fn define(
        &mut self,
        out: &mut impl Write,
        symbols: &Symbols,
        traces: impl Iterator<Item = TraceId>,
    ) -> io::Result<()> {
        for trace in traces.filter(|trace| self.traces.insert(trace.index())) {
            write!(out, "TRACE {}:", self.serials.trace(trace))?;
            if let Some(thread) = symbols.trace(trace).thread {
                write!(out, " (thread={})", self.serials.thread(thread))?;
            }
            let frames = symbols.frames_of(trace);
            writeln!(out, "{}", if frames.is_empty() { "\n\t<empty>" } else { "" })?;
            for frame in frames.iter().map(|&frame| symbols.frame(frame)) {
                let method = symbols.method(frame.method);
                let source = method.source_file.map_or("<Unknown Source>", |file| symbols.name(file));
                for part in
                    ["\t", &printable(symbols.name(method.class)), ".", &printable(symbols.name(method.name))]
                {
                    out.write_all(part.as_bytes())?;
                }
                match frame.line {
                    Line::Number(line) => writeln!(out, "({}:{line})", printable(source))?,
                    Line::Native => writeln!(out, "({}:Native method)", printable(source))?,
                    Line::Unknown => writeln!(out, "({}:Unknown line)", printable(source))?,
                }
            }
        }
        Ok(())
    }

    fn date(&self, epoch_ms: u64) -> String {
        Date::new(epoch_ms, self.utc_offset_seconds).ctime()
    }
}
