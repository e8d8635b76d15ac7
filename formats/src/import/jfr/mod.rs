//! Flight recordings, of the JDK from 8u262 on and of async-profiler.
//!
//! The crate `jfrs` holds a whole chunk and builds a tree for each value, and gives nothing of a damaged chunk.

mod chunk;
mod constants;
mod cursor;
mod events;
mod file;
mod native;
mod pipeline;
mod recorder;
mod recording;
mod schema;
mod sections;

use self::chunk::{Chunk, Stop};
use self::file::{File, HEADER_BYTES};
pub use self::file::{MAGIC, ReadAt};
use self::pipeline::Pipeline;
use super::imported::{Admit, Flaw, Imported};

/// Each damaged chunk may cost a pass over the rest of the file.
const MOST_FLAWS: usize = 20;
/// About what a chunk with nothing in it takes in memory.
const CHUNK_BYTES: usize = 4 << 10;
const UNNAMED: &str =
    "async-profiler, and the JDK before 14, write the stacks of a chunk only when they close it";

/// Memory follows the constants of two chunks and the distinct stacks, and not the events.
pub fn read(read_at: ReadAt<'_>, length: u64, admit: Admit<'_>) -> Imported {
    let mut file = File::new(read_at, length);
    let (mut pipeline, mut schema) = (Pipeline::new(admit), None);
    let (mut start, mut flaws) = (0, Vec::new());
    while start < length && admit(CHUNK_BYTES) {
        if flaws.len() >= MOST_FLAWS {
            flaws.push(Flaw::damage(start, "too many chunks are damaged, so the rest is not read"));
            break;
        }
        let Some(header) = file.header(start).filter(|header| header.version[0] == 2) else {
            flaws.push(Flaw::damage(start, no_chunk(&mut file, start)));
            start = file.next_chunk(start + 1, &Default::default());
            continue;
        };
        let is_sized = header.metadata_at > 0 && header.size > HEADER_BYTES;
        let stated_end = start.saturating_add(header.size);
        let end =
            if is_sized { stated_end.min(length) } else { file.next_chunk(start + HEADER_BYTES, &header) };
        let place = start..end;
        schema = chunk::read_schema(&mut file, &header, &place, schema.as_ref(), admit).or(schema);
        let Some(schema) = schema.as_ref().filter(|_| header.ticks_per_second > 0) else {
            if !is_sized {
                pipeline.recording().end_early();
            }
            flaws.push(Flaw::damage(start, match is_sized {
                true if stated_end > length => "the recording is cut short before a chunk's metadata, without which none of it can be read".into(),
                true => "a chunk's header or metadata is garbled, so none of it can be read".into(),
                false => format!("a chunk was never finished, and none of it can be read: {UNNAMED}"),
            }));
            start = file.next_chunk(start + HEADER_BYTES, &header);
            continue;
        };

        let share = (end - start) as f64 / length as f64;
        let mut chunk = Chunk::new(header, schema.clone(), pipeline.spare_constants(), share);
        let mut stop = pipeline.meanwhile(|| chunk.read(&mut file, &place, admit)).err();
        if is_sized && stated_end > length {
            stop = stop.or(Some(Stop::Cut(length)));
        }
        if is_sized && stop.is_none() {
            pipeline.add_whole(chunk, end - start);
            // What follows an open one was written after the last flush, and so has no constants.
            start = if header.is_open { file.next_chunk(end, &header) } else { end };
            continue;
        }
        let is_defined = pipeline.add(chunk, false);
        let unknown =
            if is_defined { "" } else { ", and stacks that it does not define are shown as <unknown>" };
        start =
            match stop.filter(|_| is_sized) {
                None => {
                    flaws.extend((!is_defined).then(|| {
                        Flaw::damage(start, format!("a chunk was never finished{unknown}: {UNNAMED}"))
                    }));
                    end
                }
                Some(Stop::Cut(offset)) if stated_end > length => {
                    flaws.push(Flaw::damage(
                        offset,
                        format!("the recording is cut short; what came before was read{unknown}"),
                    ));
                    file.next_chunk(offset, &header)
                }
                Some(Stop::Cut(offset) | Stop::Garbled(offset)) => {
                    flaws.push(Flaw::damage(
                        offset,
                        format!("a record is garbled; its chunk was read up to there{unknown}"),
                    ));
                    file.next_chunk(offset, &header)
                }
            };
    }
    let recording = std::mem::take(pipeline.recording());
    Imported { is_derived: recording.is_converted(), profile: recording.finish(), flaws }
}

fn no_chunk(file: &mut File<'_>, offset: u64) -> String {
    match file.header(offset).map(|header| header.version) {
        Some([major, minor]) => format!(
            "JFR of version {major}.{minor} is not read, but only version 2, of OpenJDK from 8u262 on; open it in JDK \
             Mission Control"
        ),
        None if MAGIC.iter().zip(file.at(offset, 4)).all(|(a, b)| a == b) => {
            "the recording is cut short in a chunk's header".into()
        }
        None => "these bytes are no chunk of a recording, and are passed over".into(),
    }
}
