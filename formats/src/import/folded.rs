//! Folded stacks, as async-profiler, perf's scripts, py-spy and `convert` write them.

use std::io::{BufRead, Read};

use hprofrs_model::names::{LOST_CLASS, UNKNOWN, UNLISTED_METHOD};
use hprofrs_model::{FrameId, Map, Measure, Section, SectionHead, Symbols, Values};

use super::imported::{Admit, Flaw, Imported, run_of};
use super::names::{self, Threads};

/// Room for a million frames.
const LONGEST_LINE: u64 = 64 << 20;
const UNSEEN: &str = "folded stacks say neither what they count nor what their sampler could not see, and have no \
    times: the counts are taken as CPU samples";

/// Most lines must be stacks, or a program's output of words and counts would pass.
pub(super) fn starts(head: &[u8], is_named: bool) -> bool {
    let text = String::from_utf8_lossy(head);
    let (whole, last) = text.rsplit_once(['\n', '\r']).unwrap_or(("", &text));
    // One stack can fill the head.
    if whole.is_empty() && head.len() >= 32 << 10 {
        return is_named && !head.contains(&0) && last.matches(';').count() > head.len() / 500;
    }
    let lines = whole.split(['\n', '\r']).chain(split_count(last).map(|_| last)).map(str::trim);
    let lines = lines.filter(|line| !line.is_empty() && !is_comment(line));
    let (mut stacks, mut lone_frames, mut others) = (0, 0, 0);
    for line in lines {
        match split_count(line) {
            Some((stack, _)) if stack.trim_matches(';').contains(';') => stacks += 1,
            Some((frame, _)) if !frame.contains(char::is_whitespace) || frame.ends_with(')') => {
                lone_frames += 1
            }
            _ => others += 1,
        }
    }
    !head.contains(&0)
        && if is_named { stacks + lone_frames > others } else { stacks > lone_frames + 2 * others }
}

fn is_comment(line: &str) -> bool {
    line == "#" || line.starts_with("# ")
}

/// The count is digits, perhaps with a fraction.
fn split_count(line: &str) -> Option<(&str, &str)> {
    let (stack, count) = line.trim().rsplit_once(char::is_whitespace)?;
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    count.splitn(2, '.').all(is_digits).then(|| (stack.trim_end(), count))
}

pub fn read(input: &mut dyn BufRead, admit: Admit<'_>) -> Imported {
    let mut stacks = Stacks {
        symbols: Symbols::default(),
        threads: Threads::default(),
        frames: Map::default(),
        section: Section::new(SectionHead::new(Measure::Cpu)),
    };
    let (mut bad, mut rounded) = (Odd::default(), Odd::default());
    let (mut bytes, mut offset, mut counted, mut counted_twice) = (Vec::new(), 0, 0, 0);
    let mut flaws = Vec::new();
    for number in 1u64.. {
        let (start, held) = (offset, stacks.symbols.heap_bytes());
        bytes.clear();
        // Whoever gave the input tells why it ended. The last count may then have lost digits.
        let Ok(length @ 1..) = input.take(LONGEST_LINE).read_until(b'\n', &mut bytes) else { break };
        if length as u64 == LONGEST_LINE {
            flaws.push(Flaw::damage(
                start,
                format!("line {number} is past the limit of 64 MiB; what came before was read"),
            ));
            break;
        }
        offset += length as u64;
        let text = String::from_utf8_lossy(&bytes);
        // Files that were joined may each have begun with a byte-order mark.
        for line in text.trim_start_matches('\u{feff}').split('\r').map(str::trim) {
            match split_count(line) {
                _ if line.is_empty() || is_comment(line) => {}
                Some((stack, count)) => {
                    let (whole, fraction) = count.split_once('.').unwrap_or((count, "0"));
                    if fraction.bytes().any(|digit| digit != b'0') {
                        rounded.add(start, number);
                    }
                    let whole = whole.parse().unwrap_or(u64::MAX);
                    stacks.add(stack, whole.saturating_add((fraction >= "5").into()));
                    counted += 1;
                    counted_twice += u64::from(split_count(stack).is_some());
                }
                None => bad.add(start, number),
            }
        }
        if !admit(2 * stacks.symbols.heap_bytes().saturating_sub(held)) {
            break;
        }
    }
    flaws.extend(
        bad.tell("is no stack followed by a space and a count, and is left out")
            .map(|(at, text)| Flaw::damage(at, text)),
    );
    flaws.extend(
        rounded
            .tell("has a count with a fraction, which is rounded")
            .map(|(at, text)| Flaw::notice(at, text)),
    );
    let mut run = run_of("folded stacks", UNSEEN);
    if counted > 1 && counted_twice == counted {
        let cure = "give `hprofrs diff` the two files that it was made from";
        flaws.push(Flaw::damage(
            None,
            format!("every line ends in two numbers, as in a differential file; {cure}"),
        ));
    } else {
        run.sections.push(stacks.section);
    }
    Imported {
        profile: hprofrs_model::Profile { symbols: stacks.symbols, runs: vec![run] },
        flaws,
        is_derived: true,
    }
}

/// The offset and number of the first line of a kind, and how many there are.
#[derive(Default)]
struct Odd(Option<(u64, u64)>, u64);

impl Odd {
    fn add(&mut self, offset: u64, number: u64) {
        self.0.get_or_insert((offset, number));
        self.1 += 1;
    }

    fn tell(self, what: &str) -> Option<(u64, String)> {
        let more = if self.1 > 1 { format!(" (and {} more like it)", self.1 - 1) } else { String::new() };
        self.0.map(|(offset, number)| (offset, format!("line {number} {what}{more}")))
    }
}

struct Stacks {
    symbols: Symbols,
    threads: Threads,
    frames: Map<Box<str>, FrameId>,
    section: Section,
}

impl Stacks {
    fn add(&mut self, stack: &str, count: u64) {
        if stack.split_once('.') == Some((LOST_CLASS, UNLISTED_METHOD)) {
            return self.section.rows.unlisted += Values::samples(count);
        }
        let (mut thread, mut frames) = (None, Vec::new());
        let mut is_quoted = false;
        for text in stack.split(';').map(str::trim).filter(|text| !text.is_empty() && stack != UNKNOWN) {
            // py-spy's command line of a process may have semicolons of its own.
            let is_in_command = is_quoted;
            is_quoted =
                (is_quoted || text.starts_with("process ") && text.contains(":\"")) && !text.ends_with('"');
            if is_in_command {
                continue;
            }
            // py-spy puts a process before its thread.
            match thread_name(text)
                .filter(|_| thread.is_none() && (frames.is_empty() || stack.starts_with("process ")))
            {
                Some(name) => thread = Some(self.threads.named(name, &mut self.symbols)),
                None => frames.push(self.frame(text)),
            }
        }
        frames.reverse();
        self.section.rows.add(self.symbols.intern_trace(&frames, thread), Values::samples(count));
    }

    fn frame(&mut self, text: &str) -> FrameId {
        if let Some(&known) = self.frames.get(text) {
            return known;
        }
        let (name, line) = name_and_line(text);
        let frame = names::frame(&name, "", line, &mut self.symbols);
        self.frames.insert(text.into(), frame);
        frame
    }
}

/// In async-profiler's `[main tid=7]` and `[tid=7]`, and in py-spy's `thread (0x7F): main` and `thread (7)`.
fn thread_name(text: &str) -> Option<&str> {
    if text.starts_with("thread (") {
        return Some(text.split_once("): ").map_or(text, |(_, name)| name));
    }
    let (name, id) = text.strip_prefix('[')?.strip_suffix(']')?.rsplit_once("tid=")?;
    id.parse::<u64>().ok().map(|_| name.strip_suffix(' ').unwrap_or(text))
}

/// Without the mark of how the code ran, as in `_[j]`.
fn name_and_line(text: &str) -> (String, u64) {
    let marked = text.strip_suffix(']').and_then(|rest| rest.rsplit_once("_["));
    let text =
        marked.filter(|(name, mark)| !name.is_empty() && mark.len() == 1).map_or(text, |(name, _)| name);
    // py-spy names a process by its command line, which may hold secrets.
    if let Some((process, _)) = text.split_once(":\"").filter(|_| text.starts_with("process ")) {
        return (process.to_owned(), 0);
    }
    // `a.B.run:12`, or py-spy's `run (app.py:12)`
    let (inner, close) = text.strip_suffix(')').map_or((text, ""), |inner| (inner, ")"));
    let numbered = inner.rsplit_once(':').and_then(|(name, line)| Some((name, line.parse().ok()?)));
    numbered.map_or((text.to_owned(), 0), |(name, line)| (format!("{name}{close}"), line))
}
