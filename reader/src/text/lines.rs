//! The shapes of single lines, which come here without white space around them.

use hprofrs_model::format::MAGIC;
use hprofrs_model::names::{UNKNOWN, java_class_name};
use hprofrs_model::{Frame, FrameId, Line, Method, Symbols, notes};

use super::tables::Kind;

pub const CALL_PAIRS_HEADING: &[u8] = b"count callee caller time";

/// A line that ends whatever came before it.
pub enum Heading {
    Note,
    /// The dashes under the preamble.
    Rule,
    ThreadStart,
    ThreadEnd(u32),
    Wait,
    /// The thread is 0 where threads are not told apart.
    Trace {
        serial: u32,
        thread: u32,
    },
    /// With its total, or 0.
    Table(Kind, u64),
    CallPairs,
    HeapDump,
    MonitorDump,
    /// Of any section.
    End,
}

impl Heading {
    pub fn of(line: &[u8]) -> Option<Self> {
        let after = |prefix: &str| line.strip_prefix(prefix.as_bytes());
        let section = |name: &str, begin: &dyn Fn(&[u8]) -> Option<Self>| match after(name)? {
            b" END" => Some(Self::End),
            rest => begin(rest.strip_prefix(b" BEGIN")?),
        };
        let table = |kind: Kind| {
            section(kind.name(), &|rest| Some(Self::Table(kind, number_after(rest, "total").unwrap_or(0))))
        };
        match line.first()? {
            b'T' => match after("TRACE ") {
                Some(rest) => {
                    let (serial, rest) = leading_number(rest)?;
                    let rest = rest.strip_prefix(b":")?;
                    let thread = if rest.is_empty() { 0 } else { number_after(rest, "(thread")? };
                    Some(Self::Trace { serial: serial.try_into().ok()?, thread: thread.try_into().ok()? })
                }
                None if after("THREAD START (").is_some() => Some(Self::ThreadStart),
                None => {
                    let serial = number_after(after("THREAD END (")?.strip_suffix(b")")?, "id")?;
                    Some(Self::ThreadEnd(serial.try_into().ok()?))
                }
            },
            b'C' => table(Kind::Samples).or_else(|| table(Kind::CallTimes)),
            b'S' => table(Kind::Sites),
            b'M' => table(Kind::LockTimes).or_else(|| section("MONITOR DUMP", &|_| Some(Self::MonitorDump))),
            b'H' => section("HEAP DUMP", &|_| Some(Self::HeapDump)),
            b'W' => after("WAIT: ").or(after("WAITED: ")).map(|_| Self::Wait),
            b'h' => after(notes::PREFIX).map(|_| Self::Note),
            b'c' => (line == CALL_PAIRS_HEADING).then_some(Self::CallPairs),
            b'-' => (line == b"--------").then_some(Self::Rule),
            _ => None,
        }
    }
}

/// What follows the magic and a version such as `1.0.1`.
fn after_version(line: &[u8]) -> Option<&[u8]> {
    let version = line.strip_prefix(MAGIC.as_bytes())?;
    let length = version.iter().take_while(|&&byte| byte.is_ascii_digit() || byte == b'.').count();
    (length >= 3).then(|| &version[length..])
}

pub fn is_header(line: &[u8]) -> bool {
    after_version(line).is_some_and(|rest| rest.is_empty() || rest.starts_with(b","))
}

/// The header of either format.
pub fn starts_with_magic(line: &[u8]) -> bool {
    after_version(line).is_some_and(|rest| matches!(rest.first(), Some(b',' | 0)))
}

fn leading_number(text: &[u8]) -> Option<(u64, &[u8])> {
    let (digits, rest) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    Some((str::from_utf8(digits).ok()?.parse().ok()?, rest))
}

/// The number in `key=1` or `key = 1`.
fn number_after(text: &[u8], key: &str) -> Option<u64> {
    let at = text.windows(key.len()).position(|window| window == key.as_bytes())?;
    let value = text[at + key.len()..].trim_ascii_start().strip_prefix(b"=")?;
    Some(leading_number(value.trim_ascii_start())?.0)
}

/// The serial, name and group in `THREAD START (obj=5, id = 7, name="main", group="main")`.
pub fn thread_start(line: &str) -> Option<(u32, &str, Option<&str>)> {
    let (numbers, names) = line.split_once("name=\"")?;
    let serial = number_after(numbers.as_bytes(), "id")?.try_into().ok()?;
    let names = names.strip_suffix("\")").unwrap_or(names);
    let (name, group) = names.rsplit_once("\", group=\"").unwrap_or((names, ""));
    Some((serial, name, Some(group).filter(|group| !group.is_empty())))
}

/// `a.B.run(B.java:7)`
pub fn frame(line: &str, symbols: &mut Symbols) -> Option<FrameId> {
    let (name, place) = split_place(line)?;
    let (file, line) = place.rsplit_once(':').unwrap_or(match place {
        "Native Method" => ("", place),
        _ => (place, ""),
    });
    let line = match line.parse() {
        Ok(number @ 1..) => Line::Number(number),
        _ if line.eq_ignore_ascii_case("Native method") => Line::Native,
        _ => Line::Unknown,
    };
    let has_file = !matches!(file, "" | "<Unknown Source>" | "<Unknown>" | "Unknown Source");
    Some(intern_frame(name, "", has_file.then_some(file), line, symbols))
}

/// Splits at the parenthesis that matches the last one: names of files and of Kotlin methods may hold others.
fn split_place(line: &str) -> Option<(&str, &str)> {
    let inner = line.strip_suffix(')')?;
    let mut depth = 1;
    let open = inner.bytes().rposition(|byte| {
        depth += i32::from(byte == b')') - i32::from(byte == b'(');
        depth == 0
    });
    let open = open.or_else(|| inner.rfind('('))?;
    Some((&inner[..open], &inner[open + 1..]))
}

pub fn intern_frame(
    qualified_name: &str,
    descriptor: &str,
    source_file: Option<&str>,
    line: Line,
    symbols: &mut Symbols,
) -> FrameId {
    // A Java method's name has no dot, but that of a C function under a made-up class may.
    let made_up =
        qualified_name.split_once('.').filter(|(class, _)| class.is_empty() || class.starts_with('<'));
    let (class, name) = made_up.or(qualified_name.rsplit_once('.')).unwrap_or((UNKNOWN, qualified_name));
    let method = Method {
        class: symbols.intern_name(&java_class_name(class)),
        name: symbols.intern_name(name),
        descriptor: symbols.intern_name(descriptor),
        source_file: source_file.map(|file| symbols.intern_name(file)),
    };
    let method = symbols.intern_method(method);
    symbols.intern_frame(Frame { method, line })
}
