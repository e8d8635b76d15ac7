//! Takes the last dump out of a binary profile, as the reader passes over its records.

use std::io::{self, BufRead};
use std::ops::Range;
use std::path::Path;

use hprofrs_model::format::tag;
use hprofrs_reader::{Format, Found, HeapPart, Parsed, PlainFile};

use super::catalog::Catalog;
use super::census::Census;
use super::dump::Dump;
use super::names::Names;
use super::scanner::{Contents, Scanner};
use super::spool::Spool;
use super::survey::{Survey, survey};
use super::window::{Stream, Window};
use crate::graph::NODE_BYTES;
use crate::{Damages, Error, Histogram, Progress};

struct Segment<'a> {
    /// As the file states it, so perhaps beyond the file's end.
    range: Range<u64>,
    starts_dump: bool,
    body: &'a mut dyn BufRead,
}

fn parse(found: Found<'_, '_>, mut visit: impl FnMut(Segment<'_>)) -> (Parsed, Names) {
    let mut names = Names::default();
    let mut in_segments = false;
    let parsed = found.parse_with_heap(&mut |part| match part {
        HeapPart::String { id, bytes } => names.add_string(id, bytes),
        HeapPart::Class { object, name, .. } => names.add_class(object, name),
        HeapPart::Record { tag: kind, offset, length, body } => {
            if kind != tag::HEAP_DUMP_END {
                let starts_dump = !in_segments || kind == tag::HEAP_DUMP;
                visit(Segment { range: offset..offset + length, starts_dump, body });
            }
            in_segments = kind == tag::HEAP_DUMP_SEGMENT;
        }
        HeapPart::Line { .. } => {}
    });
    (parsed, names)
}

/// Counts a profile that can be read only once, as it passes.
pub(crate) fn count_stream(found: Found<'_, '_>, id_size: usize) -> (Parsed, Histogram) {
    let (mut census, mut damages) = <(Census, Damages)>::default();
    let budget = found.budget.clone();
    let (parsed, names) = parse(found, |Segment { range, starts_dump, body }| {
        if starts_dump {
            (census, damages) = Default::default();
        }
        let mut scanner =
            Scanner::new(Window::new(Stream::new(body, range.start)), id_size, Contents::Nothing);
        let mut booked = census.heap_bytes();
        let scanned = scanner.scan(range.clone(), range.end, |record| {
            // A refusal ends the data.
            if budget.refusal().is_none() {
                census.add(record);
            }
            if census.heap_bytes() > booked {
                budget.keep(census.heap_bytes() - booked);
                booked = census.heap_bytes();
            }
        });
        if let Err(damage) = scanned {
            damages.add(damage);
        }
    });
    if parsed.is_refused {
        census = Census::default();
    }
    (parsed, Catalog::new(census, damages, &names, id_size).histogram)
}

impl Dump {
    /// Damage is no error: see [`Histogram::damage`]. Of a compressed file, large primitive arrays come with only their
    /// first elements.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let mut last = None;
        hprofrs_reader::Scanner::default().scan(&[path], |found| {
            if let Format::Binary { id_size } = found.format {
                let (parsed, dump) = load(found, id_size, Progress::default())?;
                last = (parsed.contents.heap_dumps > 0 && !parsed.is_refused).then_some(dump).or(last.take());
            }
            Ok::<(), Error>(())
        })?;
        last.ok_or(Error::NoBinaryDump)
    }
}

/// A dump that is not in a plain file is copied to a temporary one.
pub(crate) fn load(
    found: Found<'_, '_>,
    id_size: usize,
    progress: Progress<'_>,
) -> Result<(Parsed, Dump), Error> {
    let budget = found.budget.clone();
    let plain = found.plain_file();
    let is_copy = plain.is_none();
    // A copy books them on the way.
    let node_bytes = if is_copy { 0 } else { NODE_BYTES };
    let Located { mut parsed, names, file, segments, mut damages } = match plain {
        Some(file) => locate(found, file),
        None => copy(found, id_size).map_err(Error::Spool)?,
    };
    let surveyed =
        if parsed.is_refused { None } else { survey(&file, id_size, &segments, &budget, progress) };
    let surveyed =
        surveyed.filter(|Survey { census, .. }| budget.keep((census.objects() + census.roots) * node_bytes));
    parsed.is_refused = surveyed.is_none();
    let Survey { census, pieces, damage } = surveyed.unwrap_or_default();
    damages.merge(damage);
    let catalog = Catalog::new(census, damages, &names, id_size);
    Ok((parsed, Dump { file, is_copy, id_size, names, catalog, pieces }))
}

/// A profile, and where in a file its last dump is.
struct Located {
    parsed: Parsed,
    names: Names,
    file: PlainFile,
    segments: Vec<Range<u64>>,
    /// What was found on the way.
    damages: Damages,
}

fn locate(found: Found<'_, '_>, file: PlainFile) -> Located {
    let mut segments = Vec::new();
    let (parsed, names) = parse(found, |segment| {
        if segment.starts_dump {
            segments.clear();
        }
        segments.push(segment.range);
    });
    Located { parsed, names, file, segments, damages: Damages::default() }
}

/// The dominator tree's memory is booked as the objects pass, so that a refusal comes early.
fn copy(found: Found<'_, '_>, id_size: usize) -> io::Result<Located> {
    let budget = found.budget.clone();
    let (mut spool, mut damages) = (Spool::new(budget.clone())?, Damages::default());
    let (parsed, names) = parse(found, |Segment { range, starts_dump, body }| {
        if starts_dump {
            spool.clear();
            damages = Damages::default();
        }
        let mut scanner = Scanner::with_tap(Window::new(Stream::new(body, range.start)), id_size, &mut spool);
        // A refusal ends the data.
        if let Err(damage) = scanner.scan(range.clone(), range.end, |_| _ = budget.keep(NODE_BYTES)) {
            damages.add(damage);
        }
    });
    let (file, segments) = spool.finish()?;
    Ok(Located { parsed, names, file, segments, damages })
}
