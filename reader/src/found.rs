//! A profile that a scan has come to.

use std::fs::File;
use std::io::{self, BufRead, Read, Write};
use std::rc::Rc;

use hprofrs_model::format::tag;
use hprofrs_model::{Fact, Run};

use crate::draft::{Draft, Effort};
use crate::limits::Data;
use crate::parsed::HeapSink;
use crate::source::Source;
use crate::{Budget, Format, HeapPart, Origin, Parsed, Problem, binary, imports, text};

/// The stretch of a regular file that holds a profile as it is.
#[derive(Debug)]
pub struct PlainFile {
    /// Shares its cursor with the scan, so read it by offset.
    pub file: File,
    pub offset: u64,
    pub length: u64,
}

/// One profile, not yet read. Dropping it skips it.
pub struct Found<'s, 'a> {
    pub origin: Origin,
    pub format: Format,
    /// For what the visitor keeps of a heap dump.
    pub budget: Rc<Budget>,
    pub(crate) source: &'s mut Source<'a>,
}

impl Found<'_, '_> {
    /// The profile's bytes from its header on, decompressed, and in UTF-8 if it is text.
    pub fn bytes(&mut self) -> &mut dyn BufRead {
        self.source
    }

    /// Where the bytes that are still unread lie, if no decoding stands between them and a file.
    pub fn plain_file(&self) -> Option<PlainFile> {
        let extent = self.source.extent()?;
        Some(PlainFile { file: extent.file.try_clone().ok()?, offset: extent.offset, length: extent.length })
    }

    /// Reads everything but heap dumps, which are only counted.
    pub fn parse(self) -> Parsed {
        self.parse_with_heap(&mut |_| {})
    }

    pub fn parse_with_heap(self, heap: HeapSink<'_>) -> Parsed {
        parse(self.origin, self.format, self.source, Draft::new(Effort::Full, self.budget), heap)
    }

    /// Copies the bytes and takes stock on the way. The runs of the result have facts, but no counts.
    pub fn copy_to(self, output: &mut dyn Write) -> io::Result<Parsed> {
        let mut failure = None;
        let mut copied = Source::stream(Tee { input: self.source, output, failure: &mut failure });
        let draft = Draft::new(Effort::Skim, self.budget.clone());
        let parsed = parse(self.origin, self.format, &mut copied, draft, &mut |_| {});
        if !parsed.is_refused {
            copied.skip(u64::MAX);
        }
        let length = copied.position();
        drop(copied);
        failure.map_or(Ok(Parsed { length, is_refused: self.budget.refusal().is_some(), ..parsed }), Err)
    }
}

fn parse(
    origin: Origin,
    format: Format,
    source: &mut Source<'_>,
    mut draft: Draft,
    heap: HeapSink<'_>,
) -> Parsed {
    let start = source.position();
    let budget = draft.budget.clone();
    let mut imported = None;
    budget.unpacking(Data::Varied, || match format {
        Format::Other(kind) => imported = Some(imports::parse(kind, source, &origin, &mut draft)),
        Format::Binary { id_size } => binary::parse(source, id_size, &mut draft, heap),
        Format::Text => text::parse(source, &mut draft, heap),
        Format::Phd => budget.unpacking(Data::Repetitive, || {
            draft.contents.heap_dumps = 1;
            heap(HeapPart::Record { tag: tag::HEAP_DUMP, offset: 0, length: u64::MAX, body: source });
            source.skip(u64::MAX);
        }),
    });
    let length = source.position() - start;
    let is_at_end = source.peek(1).is_empty();
    if budget.refusal().is_some() {
        return Draft::new(Effort::Skim, budget).finish(origin, format, length);
    }
    let fault = source.fault().filter(|_| is_at_end);
    draft.problems.splice(..0, fault.map(Problem::damage));
    let mut parsed = Parsed {
        is_cut_off: fault.is_some(),
        has_read_failed: source.has_read_failed(),
        ..draft.finish(origin, format, length)
    };
    parsed.profile = imported.unwrap_or(parsed.profile);
    place_in_job(&mut parsed);
    parsed
}

/// Other agents record neither container nor run id, so those of the log stand in.
fn place_in_job(parsed: &mut Parsed) {
    let (Some(container), runs) = (&parsed.origin.container, &mut parsed.profile.runs) else { return };
    // Each chunk of a flight recording is a run.
    let is_one_jvm = runs.len() == 1 || matches!(parsed.format, Format::Other(_));
    for run in runs.iter_mut().filter(|_| is_one_jvm) {
        run.facts.entry(Fact::Container).or_insert_with(|| container.clone());
        if let Some(host) = parsed.origin.host() {
            run.facts.entry(Fact::Host).or_insert_with(|| host.to_owned());
        }
    }
    if let [run @ Run { id: None, .. }] = &mut runs[..] {
        run.id = parsed.origin.log_key();
        // Logs only grow, so the longer copy is the later.
        run.sequence = parsed.length;
    }
}

struct Tee<'a, R> {
    input: R,
    output: &'a mut dyn Write,
    /// A failed write, kept apart from the input's faults.
    failure: &'a mut Option<io::Error>,
}

impl<R: Read> Read for Tee<'_, R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let read = self.input.read(into)?;
        *self.failure = self.output.write_all(&into[..read]).err();
        Ok(if self.failure.is_some() { 0 } else { read })
    }
}
