//! The binary format, as a whole document or as a journal that grows.

mod records;
#[cfg(test)]
mod tests;

use std::borrow::Borrow;
use std::io::{self, Write};

use byteorder::{BigEndian as BE, WriteBytesExt};
use hprofrs_model::format::{BasicType, CONTROL_HEAP, CONTROL_SAMPLING, SITES_INCREMENTAL, tag};
use hprofrs_model::notes::{FORMAT_VERSION, Note};
use hprofrs_model::{
    Fact, Measure, Profile, Run, Section, SectionHead, Set, Site, SiteCounts, Sites, SitesHead, Symbols,
    TraceId,
};

use crate::run_notes;
use records::Definitions;
pub use records::{HEADER_BYTES, Serials, Written, file_header, record_header};

/// Remembers what it has written, so that each further write holds only what is new.
#[derive(Debug, Default)]
pub struct Encoder {
    defined: Definitions,
    progress: Progress,
    /// Written for counts of samples beyond 32 bits.
    extra_rows: u64,
}

/// How much of the current run is written.
#[derive(Debug, Default)]
struct Progress {
    description: Vec<Note>,
    spark: hprofrs_model::spark::Notes,
    /// By measure.
    sections: [usize; Measure::COUNT],
    gauges: usize,
    /// The sums of the written sections of [`Sites::MEASURES`], from which ALLOC_SITES records take their rows.
    sites: Option<[Section; 2]>,
}

impl Encoder {
    pub fn beside_heap_dump() -> Self {
        Self { defined: Definitions::new(Serials::BESIDE_HEAP_DUMP), ..Self::default() }
    }

    pub fn document(&mut self, out: &mut impl Write, profile: &Profile) -> io::Result<()> {
        self.document_of(out, profile, profile.runs.iter().map(Ok))
    }

    pub fn document_of(
        &mut self,
        out: &mut impl Write,
        outline: &Profile,
        mut runs: impl Iterator<Item = io::Result<impl Borrow<Run>>>,
    ) -> io::Result<()> {
        file_header(out, run_notes::created_ms(outline))?;
        self.opening(out, outline)?;
        let first = runs.next().transpose()?;
        self.update(out, &outline.symbols, first.as_ref().map_or(&Run::default(), Borrow::borrow))?;
        for run in runs {
            let run = run?;
            self.progress = Progress::default();
            self.defined.note(out, &run_notes::beginning(run.borrow()))?;
            self.update(out, &outline.symbols, run.borrow())?;
        }
        Ok(())
    }

    /// Our first records, which begin the first run.
    pub fn opening(&mut self, out: &mut impl Write, profile: &Profile) -> io::Result<()> {
        let runs = &profile.runs;
        self.defined.note(out, &Note::Format(FORMAT_VERSION))?;
        self.defined.note(out, &run_notes::beginning(runs.first().unwrap_or(&Run::default())))?;
        let heap = runs.iter().any(|run| run.sections_of(Measure::Allocated).next().is_some());
        let sampling = runs.iter().any(|run| {
            run.sections.iter().any(|section| section.head.measure.is_samples())
                || run.fact(Fact::Sampler).is_some()
        });
        let depth = runs.iter().filter_map(|run| run.fact(Fact::Depth)?.parse::<u32>().ok()).max();
        record_header(out, tag::CONTROL_SETTINGS, 6)?;
        out.write_u32::<BE>((u32::from(heap) * CONTROL_HEAP) | (u32::from(sampling) * CONTROL_SAMPLING))?;
        out.write_u16::<BE>(depth.map_or(u16::MAX, |depth| depth.try_into().unwrap_or(u16::MAX)))?;
        self.defined.empty_trace(out)
    }

    /// Defines traces ahead of their counts, for a heap dump that refers to them.
    pub fn define_traces(
        &mut self,
        out: &mut impl Write,
        symbols: &Symbols,
        traces: impl IntoIterator<Item = TraceId>,
    ) -> io::Result<()> {
        self.defined.threads(out, symbols)?;
        traces.into_iter().try_for_each(|trace| self.defined.trace(out, symbols, trace))
    }

    /// Writes what the run has gained since the last call. Sections and gauges may only have been added.
    pub fn update(&mut self, out: &mut impl Write, symbols: &Symbols, run: &Run) -> io::Result<()> {
        let description: Vec<Note> = run_notes::description(run).collect();
        for note in description.iter().filter(|note| !self.progress.description.contains(note)) {
            self.defined.note(out, note)?;
        }
        self.progress.description = description;
        run_notes::spark(run, &self.progress.spark).try_for_each(|note| self.defined.note(out, &note))?;
        self.progress.spark.clone_from(&run.spark);
        self.defined.threads(out, symbols)?;
        for gauge in &run.gauges[std::mem::replace(&mut self.progress.gauges, run.gauges.len())..] {
            self.defined.note(out, &Note::Gauge(gauge.clone().into()))?;
        }
        let (mut slices, mut samples) = (Vec::new(), Vec::new());
        for (measure, written) in Measure::ALL.into_iter().zip(&mut self.progress.sections) {
            let new = run.sections_of(measure).skip(*written).inspect(|_| *written += 1);
            if measure.is_samples() { samples.extend(new) } else { slices.extend(new) }
        }
        slices.iter().try_for_each(|section| self.slice(out, symbols, section))?;
        self.sites(out, symbols, &slices)?;
        samples.iter().try_for_each(|section| self.samples(out, symbols, section))?;
        run_notes::ending(run).try_for_each(|note| self.defined.note(out, &note))
    }

    /// For a run that is all written, and has since had sections and gauges removed.
    pub fn catch_up(&mut self, run: &Run) {
        self.progress.sections = Measure::ALL.map(|measure| run.sections_of(measure).count());
        self.progress.gauges = run.gauges.len();
    }

    fn slice(&mut self, out: &mut impl Write, symbols: &Symbols, section: &Section) -> io::Result<()> {
        run_notes::traces(section).try_for_each(|trace| self.defined.trace(out, symbols, trace))?;
        let serials = self.defined.serials;
        run_notes::slice(symbols, section, |trace| serials.trace(trace))
            .try_for_each(|note| self.defined.note(out, &note))
    }

    fn samples(&mut self, out: &mut impl Write, symbols: &Symbols, section: &Section) -> io::Result<()> {
        /// A count takes a row for each 32 bits' worth, so absurd ones in a small input could fill the disk.
        const MOST_EXTRA_ROWS: u64 = 1 << 16;
        let mut rows = Vec::with_capacity(section.rows.len());
        for (Site { trace, .. }, values) in section.rows.iter() {
            let count = values.weight;
            self.defined.trace(out, symbols, trace)?;
            let (serial, full) = (self.defined.serials.trace(trace), u64::from(u32::MAX));
            self.extra_rows += count / full;
            if self.extra_rows > MOST_EXTRA_ROWS {
                return Err(io::Error::other(
                    "the counts of samples are too large for binary hprof, whose limit is 2^48 in all: write text",
                ));
            }
            rows.extend((0..count / full).map(|_| [u32::MAX, serial]));
            rows.push([(count % full) as u32, serial]);
        }
        rows.sort_unstable_by_key(|&[count, serial]| (std::cmp::Reverse(count), serial));
        self.defined.note(out, &run_notes::section(section))?;
        record_header(out, tag::CPU_SAMPLES, 8 + 8 * rows.len())?;
        out.write_u32::<BE>(narrow(section.total()))?;
        out.write_u32::<BE>(rows.len() as u32)?;
        rows.into_iter().flatten().try_for_each(|word| out.write_u32::<BE>(word))
    }

    /// Repeats what these slices change for other readers, in a record of figures since the run began.
    fn sites(&mut self, out: &mut impl Write, symbols: &Symbols, slices: &[&Section]) -> io::Result<()> {
        let earlier_head =
            self.progress.sites.as_ref().map(|[allocated, live]| SitesHead::of(allocated, live));
        let mut changed = Set::default();
        for slice in slices {
            let Some(index) = Sites::MEASURES.iter().position(|&it| it == slice.head.measure) else {
                continue;
            };
            let empty = || Sites::MEASURES.map(|measure| Section::new(SectionHead::new(measure)));
            self.progress.sites.get_or_insert_with(empty)[index].absorb(slice);
            changed.extend(slice.rows.iter().chain(slice.freed.iter()).map(|(site, _)| site));
        }
        let Some([allocated, live]) = &mut self.progress.sites else { return Ok(()) };
        live.settle();
        let head = SitesHead::of(allocated, live);
        if changed.is_empty() && earlier_head == Some(head) {
            return Ok(());
        }
        let counts = |site| SiteCounts::new(allocated.rows.get(site), live.rows.get(site));
        let mut rows = Vec::from_iter(changed.into_iter().map(|site| (site, counts(site))));
        rows.sort_by_key(|(_, row)| std::cmp::Reverse((row.live_bytes, row.bytes)));

        let mut body = Vec::with_capacity(34 + 25 * rows.len());
        let total = SiteCounts::new(allocated.rows.total(), live.rows.total());
        body.write_u16::<BE>(if earlier_head.is_some() { SITES_INCREMENTAL } else { 0 })?;
        body.write_f32::<BE>(0.0)?;
        body.write_u32::<BE>(narrow(total.live_bytes))?;
        body.write_u32::<BE>(narrow(total.live_objects))?;
        body.write_u64::<BE>(total.bytes)?;
        body.write_u64::<BE>(total.objects)?;
        body.write_u32::<BE>(rows.len() as u32)?;
        for (site, counts) in rows {
            let class = site.class.ok_or_else(|| io::Error::other("an allocation site has no class"))?;
            body.write_u8(BasicType::of_elements(symbols.name(class)).map_or(0, |kind| kind as u8))?;
            body.write_u32::<BE>(self.defined.class(out, symbols, class)?)?;
            body.write_u32::<BE>(self.defined.serials.trace(site.trace))?;
            let figures = [counts.live_bytes, counts.live_objects, counts.bytes, counts.objects];
            figures.into_iter().try_for_each(|figure| body.write_u32::<BE>(narrow(figure)))?;
        }
        self.defined.note(out, &Note::Sites(head))?;
        record_header(out, tag::ALLOC_SITES, body.len())?;
        out.write_all(&body)
    }
}

fn narrow(figure: u64) -> u32 {
    figure.try_into().unwrap_or(u32::MAX)
}
