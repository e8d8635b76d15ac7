//! Folded stacks, the input of flame graph tools: `root;caller;callee COUNT`.

use std::io::{self, Write};
use std::ops::Range;

use hprofrs_model::names::{self, escape};
use hprofrs_model::{FrameId, Line, Set, Symbols, Unit};

use crate::Export;

/// Lines are in order, and stacks that read alike are one.
pub fn write(export: &Export, with_lines: bool, out: &mut dyn Write) -> io::Result<()> {
    let symbols = &export.aggregate.symbols;
    let mut labels = Set::default();
    let mut number = |label: String| labels.insert_full(label).0 as u32;
    let of_frame: Vec<u32> = (0..symbols.frame_count())
        .map(|index| number(label(FrameId::from_index(index), with_lines, symbols)))
        .collect();
    let (unknown, unlisted) =
        (number(names::UNKNOWN.into()), number(format!("{}.{}", names::LOST_CLASS, names::UNLISTED_METHOD)));

    // Lines are lists of numbers until they are written, because their text is many times the profile's size.
    let mut numbers: Vec<u32> = Vec::new();
    let mut lines: Vec<(Range<usize>, u64)> = Vec::new();
    for (group, totals) in export.parts() {
        let Some(sum) = totals.get(export.measure) else { continue };
        let group =
            Vec::from_iter(group.iter().flat_map(|group| &group.parts).map(|name| number(plain(name))));
        for (site, values) in sum.rows().iter() {
            let frames = symbols.frames_of(site.trace);
            let named = frames.iter().rev().map(|frame| of_frame[frame.index()]);
            let class = site.class.map(|class| number(plain(symbols.name(class))));
            let start = numbers.len();
            numbers.extend(&group);
            numbers.extend(named);
            numbers.extend(frames.is_empty().then_some(unknown).into_iter().chain(class));
            lines.push((start..numbers.len(), values.weight));
        }
        let start = numbers.len();
        numbers.extend(group.into_iter().chain([unlisted]));
        lines.push((start..numbers.len(), sum.rows().unlisted.weight));
    }
    let unsorted = labels.clone();
    labels.sort_unstable();
    let ranks: Vec<u32> =
        unsorted.iter().filter_map(|label| Some(labels.get_index_of(label)? as u32)).collect();
    // Big-endian, so that lines compare as plain bytes.
    let ranked: Vec<[u8; 4]> = numbers.into_iter().map(|label| ranks[label as usize].to_be_bytes()).collect();
    let key = |line: &(Range<usize>, u64)| ranked[line.0.clone()].as_flattened();
    lines.sort_unstable_by_key(key);

    let is_time = export.measure.description().unit == Unit::Nanoseconds;
    // A line starts as the one before did, so only its end is spelt anew. `ends` has each label's end in `text`.
    let (mut text, mut ends, mut spelt) = (String::new(), Vec::new(), &ranked[..0]);
    for alike in lines.chunk_by(|a, b| key(a) == key(b)) {
        let weight = alike.iter().map(|line| line.1).fold(0, u64::saturating_add);
        if weight > 0 {
            let line = &ranked[alike[0].0.clone()];
            ends.truncate(line.iter().zip(spelt).take_while(|(new, old)| new == old).count());
            text.truncate(ends.last().copied().unwrap_or(0));
            for &rank in &line[ends.len()..] {
                text.extend([";", &labels[u32::from_be_bytes(rank) as usize]]);
                ends.push(text.len());
            }
            spelt = line;
            writeln!(out, "{} {}", &text[1..], if is_time { weight.div_ceil(1000) } else { weight })?;
        }
    }
    Ok(())
}

fn label(frame: FrameId, with_line: bool, symbols: &Symbols) -> String {
    let frame = symbols.frame(frame);
    let name = plain(&symbols.qualified_name(frame.method));
    match frame.line {
        Line::Number(line) if with_line => format!("{name}:{line}"),
        _ => name,
    }
}

/// The format has no escapes, so a name must lose whatever would end a frame or start a count or a comment.
fn plain(name: &str) -> String {
    let mut name = escape(name).replace(';', ":");
    if name.starts_with("# ") {
        name.replace_range(1..2, "_");
    }
    name
}
