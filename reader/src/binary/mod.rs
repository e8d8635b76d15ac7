//! The binary format: a header, then records of a tag, a time, a length and a body.

mod definitions;
mod framing;
mod header;
mod id_map;

use std::io::{BufRead, Read};

use hprofrs_model::format::{MAGIC, SITES_INCREMENTAL, heap_tag, is_note_id, tag};
use hprofrs_model::notes::Note;
use hprofrs_model::{Fact, SiteCounts};

use self::definitions::{Definitions, RawFrame, RawThread, site_class_key};
use self::framing::{Body, RECORD_HEAD_BYTES, record_head, record_name};
pub use self::header::{DESTROYED, Header, starts_binary, was_converted};
use crate::draft::{Draft, Effort, SampleTable, SiteTable};
use crate::limits::{Data, LONGEST_RECORD, LONGEST_STRING};
use crate::parsed::HeapSink;
use crate::problem::Repeated;
use crate::source::Source;
use crate::{HeapPart, Problem, decode_name};

const SITE_ROW_BYTES: usize = 25;

/// Reads to the end of the source, or to the header of another profile.
pub fn parse(source: &mut Source<'_>, id_size: usize, draft: &mut Draft, heap: HeapSink<'_>) {
    let start = source.position();
    let Some(header) = Header::parse(source.peek(Header::LONGEST)) else {
        return draft.cut(source.skip(u64::MAX), "in its header");
    };
    source.consume(header.length);
    if header.epoch_ms > 0 {
        draft.facts.push((Fact::Started, header.epoch_ms.to_string()));
    }
    let mut parser = Parser {
        draft,
        heap,
        id_size,
        start,
        definitions: Definitions::default(),
        in_segments: false,
        ends_with_sequence: false,
        unknown: Repeated::default(),
        malformed: Repeated::default(),
    };
    while parser.draft.admit(0) && parser.next_record(source) {}
    if parser.draft.budget.refusal().is_some() {
        return;
    }

    let Parser { definitions, in_segments, ends_with_sequence, unknown, malformed, .. } = parser;
    let end = source.position() - start;
    if end == header.length as u64 {
        draft.cut(end, "after its header");
    } else if in_segments {
        draft.cut(end, "in a heap dump, which has no end record");
    } else if draft.is_ours() && !ends_with_sequence {
        draft.cut(end, "in the middle of a write");
    }
    draft.problems.extend(malformed.summary().into_iter().chain(unknown.summary()));
    if draft.effort == Effort::Full {
        definitions.resolve(draft);
    }
}

struct Parser<'a> {
    draft: &'a mut Draft,
    heap: HeapSink<'a>,
    id_size: usize,
    /// The source's position at the header.
    start: u64,
    definitions: Definitions,
    in_segments: bool,
    ends_with_sequence: bool,
    unknown: Repeated,
    malformed: Repeated,
}

impl Parser<'_> {
    /// Whether more records may follow.
    fn next_record(&mut self, source: &mut Source<'_>) -> bool {
        let offset = source.position() - self.start;
        let ahead = source.peek(MAGIC.len());
        if ahead.is_empty() || ahead.starts_with(MAGIC.as_bytes()) {
            return false;
        }
        // A crash of the machine leaves zeros, which would pass for millions of empty records.
        if ahead.starts_with(&[0; MAGIC.len()]) {
            self.draft.cut(offset, "by a stretch of zeros");
            source.skip(u64::MAX);
            return false;
        }
        let Some((code, length)) = record_head(ahead) else {
            self.draft.cut(offset, "in the head of a record");
            source.skip(u64::MAX);
            return false;
        };
        // Up to JDK 11 the JVM fills in a dump's length last, so a killed one leaves 0 before the contents.
        let is_unmeasured = matches!((code, length), (tag::HEAP_DUMP | tag::HEAP_DUMP_SEGMENT, 0))
            && matches!(ahead.get(RECORD_HEAD_BYTES), Some(heap_tag::CLASS..=heap_tag::PRIMITIVE_ARRAY));
        source.consume(RECORD_HEAD_BYTES);
        if is_unmeasured {
            self.heap_record(code, u32::MAX.into(), source);
            self.draft.cut(offset, "in a heap dump that the JVM did not get to finish");
            source.skip(u64::MAX);
            return false;
        }
        let longest = if code == tag::UTF8 { LONGEST_STRING } else { LONGEST_RECORD };
        let is_whole = match (code, record_name(code)) {
            (tag::HEAP_DUMP | tag::HEAP_DUMP_SEGMENT | tag::HEAP_DUMP_END, _) => {
                self.heap_record(code, length as u64, source)
            }
            (_, Some(name)) if length > longest => {
                let is_whole = source.skip(length as u64) == length as u64;
                if is_whole {
                    let message =
                        format!("skipped a record ({name}) of {length} bytes, where the limit is {longest}");
                    self.draft.problems.push(Problem::damage(message).at(offset));
                }
                is_whole
            }
            (_, Some(name)) => source.next_bytes(length).is_some_and(|bytes| {
                // A row takes more room in memory than in a file.
                let growth = if matches!(code, tag::CPU_SAMPLES | tag::ALLOC_SITES) { 3 } else { 1 };
                let body = Body { bytes, id_size: self.id_size };
                if self.draft.budget.keep((growth * length) as u64) && self.record(code, body).is_none() {
                    let message = || format!("skipped a record ({name}) that is too short for its contents");
                    self.malformed.add(|| Problem::damage(message()).at(offset));
                }
                true
            }),
            (_, None) => {
                let is_whole = source.skip(length as u64) == length as u64;
                let message = || format!("skipped a record with the unknown tag 0x{code:02X}");
                if is_whole {
                    self.unknown.add(|| Problem::notice(message()).at(offset));
                }
                is_whole
            }
        };
        if !is_whole {
            let name = record_name(code).map_or_else(|| format!("0x{code:02X}"), str::to_owned);
            self.draft.cut(offset, &format!("in a record ({name}, {length} bytes)"));
            source.skip(u64::MAX);
        }
        is_whole
    }

    /// Whether the record is whole.
    fn heap_record(&mut self, code: u8, length: u64, source: &mut Source<'_>) -> bool {
        if code == tag::HEAP_DUMP || (code == tag::HEAP_DUMP_SEGMENT && !self.in_segments) {
            self.draft.contents.heap_dumps += 1;
        }
        self.in_segments = code == tag::HEAP_DUMP_SEGMENT;
        let offset = source.position() - self.start;
        self.draft.budget.unpacking(Data::Repetitive, || {
            let mut body = source.take(length);
            (self.heap)(HeapPart::Record { tag: code, offset, length, body: &mut body });
            let unread = body.limit();
            source.skip(unread) == unread
        })
    }

    fn record(&mut self, code: u8, mut body: Body<'_>) -> Option<()> {
        self.ends_with_sequence = false;
        let is_skimming = self.draft.effort == Effort::Skim;
        match code {
            tag::UTF8 => {
                let id = body.id()?;
                if is_note_id(id) {
                    self.ends_with_sequence =
                        matches!(self.draft.add_note(&decode_name(body.bytes)), Some(Note::Sequence(_)));
                } else if !is_skimming {
                    self.definitions.add_string(id, body.bytes);
                    (self.heap)(HeapPart::String { id, bytes: body.bytes });
                }
            }
            tag::LOAD_CLASS if !is_skimming => {
                let (serial, object, _trace, name) = (body.u32()?, body.id()?, body.u32()?, body.id()?);
                self.definitions.classes.insert(serial.into(), name);
                (self.heap)(HeapPart::Class { serial, object, name });
            }
            tag::FRAME if !is_skimming => {
                let (id, name, descriptor, source_file) = (body.id()?, body.id()?, body.id()?, body.id()?);
                let (class, line) = (body.u32()?, body.u32()? as i32);
                self.definitions.frames.insert(id, RawFrame { name, descriptor, source_file, class, line });
            }
            tag::TRACE => {
                let (serial, thread) = (body.u32()?, body.u32()?);
                let frame_ids = body.rows(self.id_size)?;
                self.draft.contents.traces += 1;
                if !is_skimming {
                    let stack = self.definitions.add_stack(frame_ids, self.id_size, &mut self.draft.symbols);
                    self.draft.traces.push((serial, stack, thread));
                }
            }
            tag::START_THREAD => {
                let (serial, _object, _trace) = (body.u32()?, body.id()?, body.u32()?);
                let (name, group, parent_group) = (body.id()?, body.id()?, body.id()?);
                self.draft.contents.threads += 1;
                self.definitions.threads.push(RawThread { serial, name, group, parent_group });
            }
            tag::END_THREAD => self.definitions.ended_threads.push(body.u32()?),
            tag::CPU_SAMPLES => self.samples(body)?,
            tag::ALLOC_SITES => self.sites(body)?,
            tag::CONTROL_SETTINGS => {
                let (_flags, depth) = (body.u32()?, body.u16()?);
                self.draft.facts.push((Fact::Depth, depth.to_string()));
            }
            _ => {}
        }
        Some(())
    }

    fn samples(&mut self, mut body: Body<'_>) -> Option<()> {
        let total = body.u32()?.into();
        let rows = body.rows(8)?.as_chunks().0.iter().map(|&row| {
            let count_and_trace = u64::from_be_bytes(row);
            (count_and_trace as u32, count_and_trace >> 32)
        });
        let rows = if self.draft.effort == Effort::Full { rows.collect() } else { Vec::new() };
        self.draft.add_samples(SampleTable { total, rows });
        Some(())
    }

    fn sites(&mut self, mut body: Body<'_>) -> Option<()> {
        let (flags, _cutoff) = (body.u16()?, body.u32()?);
        let (live_bytes, live_objects) = (body.u32()?.into(), body.u32()?.into());
        let total = SiteCounts { live_bytes, live_objects, bytes: body.u64()?, objects: body.u64()? };
        let mut table = SiteTable { incremental: flags & SITES_INCREMENTAL != 0, total, rows: Vec::new() };
        body.bytes = body.rows(SITE_ROW_BYTES)?;
        while self.draft.effort == Effort::Full && !body.bytes.is_empty() {
            let ([element_type], class, trace) = (body.array()?, body.u32()?, body.u32()?);
            let mut figure = || body.u32().map(u64::from);
            let (live_bytes, live_objects, bytes, objects) = (figure()?, figure()?, figure()?, figure()?);
            let counts = SiteCounts { live_bytes, live_objects, bytes, objects };
            table.rows.push(((site_class_key(class, element_type), trace), counts));
        }
        for (row, counts) in self.draft.wide_rows.drain(..) {
            if let Some(row) = table.rows.get_mut(row as usize) {
                row.1 = counts;
            }
        }
        self.draft.add_sites(table);
        Some(())
    }
}
