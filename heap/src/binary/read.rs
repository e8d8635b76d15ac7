//! Takes the last dump out of a binary profile, as the reader passes over its records.

use std::io::{self, BufRead, Seek, SeekFrom, Write};
use std::ops::Range;

use hprofrs_model::format::tag;
use hprofrs_reader::{Found, HeapPart, Parsed, PlainFile};

use super::Dump;
use super::catalog::Catalog;
use super::census::Census;
use super::names::Names;
use super::scanner::{Contents, Scanner};
use super::survey::{Survey, survey};
use super::window::{Stream, Window};
use crate::{Damages, Error, Histogram};

/// What the dominator tree takes for an object or a root.
const NODE_BYTES: u64 = 40;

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

/// A dump that is not in a plain file is copied to a temporary one.
pub(crate) fn load(found: Found<'_, '_>, id_size: usize) -> Result<(Parsed, Dump), Error> {
    let plain = found.plain_file();
    let is_copy = plain.is_none();
    let temporary = || tempfile::tempfile().map(|file| PlainFile { file, offset: 0, length: 0 });
    let mut file = plain.map_or_else(temporary, Ok).map_err(Error::Spool)?;
    let mut copied = Ok(());
    let mut segments = Vec::new();
    let budget = found.budget.clone();
    let (mut parsed, names) = parse(found, |segment| {
        if segment.starts_dump {
            segments.clear();
        }
        segments.push(segment.range.clone());
        if is_copy && copied.is_ok() {
            copied = copy(segment, &mut file);
        }
    });
    copied.map_err(Error::Spool)?;
    let surveyed = survey(&file, id_size, &segments, &budget)
        .filter(|Survey { census, .. }| budget.keep((census.objects() + census.roots) * NODE_BYTES));
    parsed.is_refused = surveyed.is_none();
    let Survey { census, pieces, damage } = surveyed.unwrap_or_default();
    let catalog = Catalog::new(census, damage, &names, id_size);
    Ok((parsed, Dump { file, id_size, names, catalog, pieces }))
}

/// Each segment keeps its offset, so that damage is reported at the same place. The gaps take no space,
/// and nor do zeros, of which a small compressed file can hold enough to fill a disk.
fn copy(segment: Segment<'_>, into: &mut PlainFile) -> io::Result<()> {
    if segment.starts_dump {
        into.file.set_len(0)?;
    }
    into.length = into.file.seek(SeekFrom::Start(segment.range.start))?;
    // A failed read only ends the data, and the reader reports it.
    while let Ok(bytes @ [_, ..]) = segment.body.fill_buf() {
        let length = bytes.len();
        if bytes.iter().all(|&byte| byte == 0) {
            into.file.seek_relative(length as i64)?;
        } else {
            into.file.write_all(bytes)?;
        }
        into.length += length as u64;
        segment.body.consume(length);
    }
    into.file.set_len(into.length)
}
