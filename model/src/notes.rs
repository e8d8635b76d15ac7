//! Notes: the `hprofrs:KEY=VALUE` strings that carry what the hprof format has no place for.
//!
//! Both formats use the same notes, and `docs/format.md` says how they apply. Unknown keys and fields are
//! ignored, so later releases may add both.

use std::fmt::{self, Display, Formatter, Write};

use crate::{
    CallTime, Clock, Deadlock, DeadlockedThread, Fact, Gauge, Liveness, LockKind, LockTime, NamedFrame,
    SectionHead, SiteCounts, SitesHead, Span,
};

pub const PREFIX: &str = "hprofrs:";
pub const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    /// The first note of a file.
    Format(u32),
    /// Begins a run, to which the following notes belong. The id is empty if the run has none.
    Run(String),
    /// Closes a write. In a whole binary file it is the last record.
    Sequence(u64),
    Fact(Fact, String),
    Label(String, String),
    Warning(String),
    /// Sets the count of one kind of dropped event.
    Loss(String, u64),
    /// Describes the next CPU samples section that has no description yet.
    Section(SectionHead),
    /// Describes the next sites section that has no description yet.
    Sites(SitesHead),
    /// The true figures of a row of the next ALLOC_SITES record, whose 32 bits they exceed.
    WideSite {
        row: u32,
        counts: SiteCounts,
    },
    Gauge(Gauge),
    /// Sets the call times of the trace with this serial.
    Call {
        trace: u32,
        time: CallTime,
    },
    /// Sets the lock times of a class at the trace with this serial.
    Lock {
        trace: u32,
        class: String,
        time: LockTime,
    },
    Deadlock(Deadlock),
}

impl Note {
    /// `None` for text that is no note, or a note that this release does not know.
    pub fn parse(text: &str) -> Option<Self> {
        let (key, value) = text.strip_prefix(PREFIX)?.split_once('=')?;
        let fields = Fields(value);
        Some(match key {
            "format" => Self::Format(value.parse().ok()?),
            "run" => Self::Run(unescape(value)),
            "sequence" => Self::Sequence(value.parse().ok()?),
            "label" => {
                value.split_once(':').map(|(key, value)| Self::Label(unescape(key), unescape(value)))?
            }
            "warning" => Self::Warning(unescape(value)),
            "loss" => Self::Loss(unescape(fields.text("kind")?), fields.number("count")?),
            "section" => Self::Section(SectionHead {
                clock: by_name(&CLOCKS, fields.text("clock")?)?,
                interval_ns: fields.number("interval_ns"),
                span: fields.span(),
                unlisted: fields.number("unlisted").unwrap_or(0),
                ends_dump: fields.flag("dump"),
            }),
            "sites" => Self::Sites(SitesHead {
                estimated: fields.flag("estimated"),
                liveness: fields.text("live").and_then(|name| by_name(&LIVENESS, name)).unwrap_or_default(),
                interval_bytes: fields.number("interval_bytes"),
                unlisted: fields.site_counts("unlisted").unwrap_or_default(),
            }),
            "wide" => Self::WideSite { row: fields.number("row")?, counts: fields.site_counts("counts")? },
            "gauge" => Self::Gauge(Gauge {
                span: fields.span()?,
                resident_bytes: fields.number("resident"),
                heap_used_bytes: fields.number("heap"),
                gc_pause_us: fields.number("gc_us"),
                cpu_us: fields.number("cpu_us"),
            }),
            "call" => Self::Call {
                trace: fields.number("trace")?,
                time: CallTime {
                    calls: fields.number("calls")?,
                    self_ns: fields.number("self_ns")?,
                    total_ns: fields.number("total_ns"),
                },
            },
            "lock" => Self::Lock {
                trace: fields.number("trace")?,
                class: unescape(fields.text("class")?),
                time: LockTime { count: fields.number("count")?, blocked_ns: fields.number("blocked_ns")? },
            },
            "deadlock" => {
                let threads = value.split('|').map(|thread| Fields(thread).deadlocked_thread());
                Self::Deadlock(Deadlock(threads.collect::<Option<_>>()?))
            }
            _ => Self::Fact(Fact::from_key(key)?, unescape(value)),
        })
    }
}

impl Display for Note {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(PREFIX)?;
        match self {
            Self::Format(version) => write!(f, "format={version}"),
            Self::Run(id) => write!(f, "run={}", Escaped(id, "")),
            Self::Sequence(number) => write!(f, "sequence={number}"),
            Self::Fact(fact, value) => write!(f, "{}={}", fact.key(), Escaped(value, "")),
            Self::Label(key, value) => write!(f, "label={}:{}", Escaped(key, ":"), Escaped(value, "")),
            Self::Warning(text) => write!(f, "warning={}", Escaped(text, "")),
            Self::Loss(kind, count) => write!(f, "loss=kind:{} count:{count}", Escaped(kind, " ")),
            Self::Section(head) => {
                write!(f, "section=clock:{}", name_of(&CLOCKS, head.clock))?;
                optional(f, "interval_ns", head.interval_ns)?;
                optional(f, "start", head.span.map(|span| span.start_ms))?;
                optional(f, "end", head.span.map(|span| span.end_ms))?;
                optional(f, "unlisted", Some(head.unlisted).filter(|&count| count > 0))?;
                optional(f, "dump", head.ends_dump.then_some('y'))
            }
            Self::Sites(head) => {
                write!(f, "sites=live:{}", name_of(&LIVENESS, head.liveness))?;
                optional(f, "estimated", head.estimated.then_some('y'))?;
                optional(f, "interval_bytes", head.interval_bytes)?;
                optional(
                    f,
                    "unlisted",
                    (head.unlisted != SiteCounts::default()).then(|| listed(head.unlisted)),
                )
            }
            Self::WideSite { row, counts } => write!(f, "wide=row:{row} counts:{}", listed(*counts)),
            Self::Gauge(gauge) => {
                write!(f, "gauge=start:{} end:{}", gauge.span.start_ms, gauge.span.end_ms)?;
                optional(f, "resident", gauge.resident_bytes)?;
                optional(f, "heap", gauge.heap_used_bytes)?;
                optional(f, "gc_us", gauge.gc_pause_us)?;
                optional(f, "cpu_us", gauge.cpu_us)
            }
            Self::Call { trace, time } => {
                write!(f, "call=trace:{trace} calls:{} self_ns:{}", time.calls, time.self_ns)?;
                optional(f, "total_ns", time.total_ns)
            }
            Self::Lock { trace, class, time } => {
                let LockTime { count, blocked_ns } = time;
                write!(
                    f,
                    "lock=trace:{trace} class:{} count:{count} blocked_ns:{blocked_ns}",
                    Escaped(class, " ")
                )
            }
            Self::Deadlock(Deadlock(threads)) => {
                write!(f, "deadlock={}", Vec::from_iter(threads.iter().map(deadlocked_thread)).join("|"))
            }
        }
    }
}

const CLOCKS: [(Clock, &str); 2] = [(Clock::Cpu, "cpu"), (Clock::Wall, "wall")];
const LIVENESS: [(Liveness, &str); 3] = [
    (Liveness::Uncollected, "uncollected"),
    (Liveness::LastGc, "last_gc"),
    (Liveness::Reachable, "reachable"),
];

fn by_name<T: Copy>(table: &[(T, &str)], name: &str) -> Option<T> {
    table.iter().find(|entry| entry.1 == name).map(|entry| entry.0)
}

fn name_of<T: PartialEq>(table: &[(T, &'static str)], value: T) -> &'static str {
    table.iter().find(|entry| entry.0 == value).map_or("", |entry| entry.1)
}

fn optional(f: &mut Formatter<'_>, name: &str, value: Option<impl Display>) -> fmt::Result {
    value.map_or(Ok(()), |value| write!(f, " {name}:{value}"))
}

fn listed(counts: SiteCounts) -> String {
    format!("{},{},{},{}", counts.live_bytes, counts.live_objects, counts.bytes, counts.objects)
}

fn deadlocked_thread(thread: &DeadlockedThread) -> String {
    let escaped = |text| Escaped(text, " |;,");
    let frames = thread.stack.iter().map(|frame| {
        format!("{},{},{}", escaped(&frame.method), escaped(&frame.source_file), frame.line.unwrap_or(0))
    });
    let (name, class, kind) = (escaped(&thread.name), escaped(&thread.lock_class), thread.kind.name());
    format!("thread:{name} class:{class} kind:{kind} stack:{}", Vec::from_iter(frames).join(";"))
}

/// A value of the form `name:value name:value`.
#[derive(Clone, Copy)]
struct Fields<'a>(&'a str);

impl<'a> Fields<'a> {
    fn text(self, name: &str) -> Option<&'a str> {
        self.0.split(' ').find_map(|field| field.strip_prefix(name)?.strip_prefix(':'))
    }

    fn number<T: std::str::FromStr>(self, name: &str) -> Option<T> {
        self.text(name)?.parse().ok()
    }

    fn flag(self, name: &str) -> bool {
        self.text(name) == Some("y")
    }

    fn span(self) -> Option<Span> {
        Some(Span { start_ms: self.number("start")?, end_ms: self.number("end")? })
    }

    fn deadlocked_thread(self) -> Option<DeadlockedThread> {
        let frame = |text: &str| {
            let mut parts = text.split(',');
            let (method, source_file) = (unescape(parts.next()?), unescape(parts.next()?));
            Some(NamedFrame {
                method,
                source_file,
                line: parts.next()?.parse().ok().filter(|&line| line > 0),
            })
        };
        let is_monitor = self.text("kind")? == LockKind::Monitor.name();
        Some(DeadlockedThread {
            name: unescape(self.text("thread")?),
            lock_class: unescape(self.text("class")?),
            kind: if is_monitor { LockKind::Monitor } else { LockKind::Concurrent },
            stack: self.text("stack")?.split(';').filter_map(frame).collect(),
        })
    }

    fn site_counts(self, name: &str) -> Option<SiteCounts> {
        let mut numbers = self.text(name)?.split(',').map(|number| number.parse().ok());
        let mut next = || numbers.next().flatten();
        Some(SiteCounts { live_bytes: next()?, live_objects: next()?, bytes: next()?, objects: next()? })
    }
}

/// Writes `%XX` for `%`, ASCII control characters and the given separators, so a note stays on one line.
struct Escaped<'a>(&'a str, &'static str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|letter| {
            if letter == '%' || letter.is_ascii_control() || self.1.contains(letter) {
                write!(f, "%{:02X}", letter as u8)
            } else {
                f.write_char(letter)
            }
        })
    }
}

fn unescape(text: &str) -> String {
    let mut parts = text.split('%');
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.get(..2).and_then(|hex| u8::from_str_radix(hex, 16).ok()).filter(u8::is_ascii) {
            Some(byte) => {
                plain.push(byte.into());
                plain.push_str(&part[2..]);
            }
            None => {
                plain.push('%');
                plain.push_str(part);
            }
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_note_reads_back_from_one_line() {
        let span = Span { start_ms: 5, end_ms: 9 };
        let counts = SiteCounts { live_bytes: 1, live_objects: 2, bytes: 1 << 40, objects: 4 };
        let awkward = String::from("a b:c=d\n100%0A é|;,");
        let frame = |line| NamedFrame { method: awkward.clone(), source_file: awkward.clone(), line };
        let thread = |kind, stack| DeadlockedThread {
            name: awkward.clone(),
            lock_class: awkward.clone(),
            kind,
            stack,
        };
        let deadlock = Deadlock(vec![
            thread(LockKind::Monitor, vec![frame(None), frame(Some(7))]),
            thread(LockKind::Concurrent, Vec::new()),
        ]);
        for note in [
            Note::Format(1),
            Note::Deadlock(deadlock),
            Note::Run(String::new()),
            Note::Sequence(7),
            Note::Fact(Fact::Main, awkward.clone()),
            Note::Label(awkward.clone(), awkward.clone()),
            Note::Warning(awkward.clone()),
            Note::Loss(awkward.clone(), 3),
            Note::Section(SectionHead::default()),
            Note::Section(SectionHead {
                clock: Clock::Wall,
                interval_ns: Some(10),
                span: Some(span),
                unlisted: 2,
                ends_dump: true,
            }),
            Note::Sites(SitesHead {
                estimated: true,
                liveness: Liveness::LastGc,
                interval_bytes: Some(0),
                unlisted: counts,
            }),
            Note::WideSite { row: 3, counts },
            Note::Gauge(Gauge { span, resident_bytes: Some(1), cpu_us: Some(0), ..Default::default() }),
            Note::Call { trace: 1, time: CallTime { calls: 2, self_ns: 3, total_ns: None } },
            Note::Lock { trace: 1, class: awkward, time: LockTime { count: 2, blocked_ns: 3 } },
        ] {
            let text = note.to_string();
            assert!(!text.contains('\n'));
            assert_eq!(Note::parse(&text), Some(note));
        }
    }

    #[test]
    fn unknown_keys_and_fields_are_ignored() {
        assert_eq!(Note::parse("hprofrs:colour=red"), None);
        assert_eq!(
            Note::parse("hprofrs:section=new:1 clock:cpu"),
            Some(Note::Section(SectionHead::default()))
        );
    }
}
