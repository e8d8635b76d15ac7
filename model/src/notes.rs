//! Notes: the `hprofrs:KEY=VALUE` strings that carry what the hprof format has no place for.
//!
//! Both formats use the same notes, and `docs/format.md` says how they apply. Unknown keys and fields are
//! ignored, so later releases may add both.

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use percent_encoding::{percent_decode_str, percent_encode_byte};

use crate::spark::{Effort, Operator, Query, Stage, Task};
use crate::{
    Deadlock, DeadlockedThread, Fact, Gauge, Liveness, LockKind, Measure, Moment, NamedFrame, Part,
    SectionHead, SiteCounts, SitesHead, Span, Values,
};

pub const PREFIX: &str = "hprofrs:";
pub const FORMAT_VERSION: u32 = 2;
/// Stands for the unlisted rows in a [`RowGroup`].
pub const UNLISTED_SERIAL: u32 = 0;
/// Of a query's plan. The plugin writes no more.
const MOST_OPERATORS: usize = 2000;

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
    Section {
        head: SectionHead,
        unlisted: u64,
    },
    /// Begins a section of a measure that is not samples.
    Slice(SectionHead),
    /// Adds to the latest slice of its measure.
    Rows(RowGroup),
    /// The labels of the trace with this serial.
    Context {
        trace: u32,
        labels: Vec<(String, String)>,
    },
    /// Describes the next sites section that has no description yet.
    Sites(SitesHead),
    Gauge(Box<Gauge>),
    Deadlock(Deadlock),
    /// Each replaces an earlier note with its id.
    Query(Arc<Query>),
    Stage(Arc<Stage>),
}

/// A note that only format 1 has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FormerNote {
    /// The true figures of a row of the next ALLOC_SITES record, whose 32 bits they exceed.
    WideSite { row: u32, counts: SiteCounts },
    /// Sets the call or lock times of the whole run at the trace with this serial.
    Times { measure: Measure, trace: u32, class: Option<String>, values: Values },
}

impl FormerNote {
    pub fn parse(text: &str) -> Option<Self> {
        let (key, value) = text.strip_prefix(PREFIX)?.split_once('=')?;
        let fields = Fields(value);
        let (measure, weight, count) = match key {
            "wide" => {
                return Some(Self::WideSite {
                    row: fields.number("row")?,
                    counts: fields.site_counts("counts")?,
                });
            }
            "call" => (Measure::Calls, "self_ns", "calls"),
            "lock" => (Measure::Locks, "blocked_ns", "count"),
            _ => return None,
        };
        let values = Values::new(fields.number(weight)?, fields.number(count)?);
        let values = Values { inclusive: fields.number("total_ns"), ..values };
        Some(Self::Times {
            measure,
            trace: fields.number("trace")?,
            class: fields.text("class").map(unescape),
            values,
        })
    }
}

/// Rows of one class, or of none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RowGroup {
    pub measure: Measure,
    pub class: Option<String>,
    /// They are what a level lost.
    pub is_freed: bool,
    /// By trace serial.
    pub rows: Vec<(u32, Values)>,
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
            "label" => label(value).map(|(key, value)| Self::Label(key, value))?,
            "warning" => Self::Warning(unescape(value)),
            "loss" => Self::Loss(unescape(fields.text("kind")?), fields.number("count")?),
            "section" => Self::Section {
                head: fields.head("clock", "interval_ns").filter(|head| head.measure.is_samples())?,
                unlisted: fields.number("unlisted").unwrap_or(0),
            },
            "slice" => {
                Self::Slice(fields.head("measure", "interval").filter(|head| !head.measure.is_samples())?)
            }
            "rows" => Self::Rows(RowGroup {
                measure: Measure::from_name(fields.text("measure")?)?,
                class: fields.text("class").map(unescape),
                is_freed: fields.flag("freed"),
                rows: fields.text("values")?.split(';').map(row).collect::<Option<_>>()?,
            }),
            "context" => Self::Context {
                trace: fields.number("trace")?,
                labels: fields.text("labels")?.split(';').map(label).collect::<Option<_>>()?,
            },
            "sites" => Self::Sites(SitesHead {
                estimated: fields.flag("estimated"),
                liveness: fields.text("live").and_then(Liveness::from_name).unwrap_or(Liveness::Uncollected),
                interval_bytes: fields.number("interval_bytes"),
                unlisted: fields.site_counts("unlisted").unwrap_or_default(),
            }),
            "gauge" => Self::Gauge(Box::new(Gauge {
                span: fields.span()?,
                resident_bytes: fields.number("resident"),
                heap_used_bytes: fields.number("heap"),
                gc_pause_us: fields.number("gc_us"),
                cpu_us: fields.number("cpu_us"),
                throttled_us: fields.number("throttled_us"),
                memory: fields.moment().map(Into::into),
            })),
            "deadlock" => {
                let threads = value.split('|').map(|thread| Fields(thread).deadlocked_thread());
                Self::Deadlock(Deadlock(threads.collect::<Option<_>>()?))
            }
            "query" => Self::Query(fields.query()?.into()),
            "stage" => Self::Stage(fields.stage()?.into()),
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
            Self::Section { head, unlisted } => {
                write_head(f, head, "section=clock", "interval_ns")?;
                optional(f, "unlisted", Some(unlisted).filter(|&&count| count > 0))
            }
            Self::Slice(head) => write_head(f, head, "slice=measure", "interval"),
            Self::Rows(RowGroup { measure, class, is_freed, rows }) => {
                write!(f, "rows=measure:{}", measure.name())?;
                optional(f, "class", class.as_ref().map(|class| Escaped(class, " ")))?;
                optional(f, "freed", is_freed.then_some('y'))?;
                rows.iter().enumerate().try_for_each(|(at, (trace, values))| {
                    let lead = if at == 0 { " values:" } else { ";" };
                    write!(f, "{lead}{trace},{},{}", values.weight, values.count)?;
                    values.inclusive.map_or(Ok(()), |inclusive| write!(f, ",{inclusive}"))
                })
            }
            Self::Context { trace, labels } => {
                let labels = labels
                    .iter()
                    .map(|(key, value)| format!("{}:{}", Escaped(key, " ;:"), Escaped(value, " ;")));
                write!(f, "context=trace:{trace} labels:{}", Vec::from_iter(labels).join(";"))
            }
            Self::Sites(head) => {
                write!(f, "sites=live:{}", head.liveness.name())?;
                optional(f, "estimated", head.estimated.then_some('y'))?;
                optional(f, "interval_bytes", head.interval_bytes)?;
                optional(
                    f,
                    "unlisted",
                    (head.unlisted != SiteCounts::default()).then(|| listed(head.unlisted)),
                )
            }
            Self::Gauge(gauge) => {
                write!(f, "gauge=start:{} end:{}", gauge.span.start_ms, gauge.span.end_ms)?;
                optional(f, "resident", gauge.resident_bytes)?;
                optional(f, "heap", gauge.heap_used_bytes)?;
                optional(f, "gc_us", gauge.gc_pause_us)?;
                optional(f, "cpu_us", gauge.cpu_us)?;
                optional(f, "throttled_us", gauge.throttled_us)?;
                gauge.memory.iter().try_for_each(|moment| write_moment(f, moment))
            }
            Self::Query(query) => write_query(f, query),
            Self::Stage(stage) => write_stage(f, stage),
            Self::Deadlock(Deadlock(threads)) => {
                write!(f, "deadlock={}", Vec::from_iter(threads.iter().map(deadlocked_thread)).join("|"))
            }
        }
    }
}

fn write_head(f: &mut Formatter<'_>, head: &SectionHead, lead: &str, interval: &str) -> fmt::Result {
    write!(f, "{lead}:{}", head.measure.name())?;
    optional(f, interval, head.interval)?;
    optional(f, "start", head.span.map(|span| span.start_ms))?;
    optional(f, "end", head.span.map(|span| span.end_ms))?;
    optional(f, "estimated", head.estimated.then_some('y'))?;
    optional(f, "live", head.liveness.map(Liveness::name))?;
    optional(f, "dump", head.ends_dump.then_some('y'))
}

fn write_moment(f: &mut Formatter<'_>, moment: &Moment) -> fmt::Result {
    write!(f, " at:{} parts:{}", moment.time_ms, moment.parts.0.map(|bytes| bytes.to_string()).join(","))?;
    optional(f, "children", moment.children_bytes)?;
    optional(f, "rest", moment.rest_bytes)?;
    optional(f, "charged", moment.charged_bytes)?;
    optional(f, "after_gc", moment.heap_after_gc_bytes)?;
    optional(f, "threads", moment.threads)?;
    optional(f, "classes", moment.classes)
}

fn label(text: &str) -> Option<(String, String)> {
    text.split_once(':').map(|(key, value)| (unescape(key), unescape(value)))
}

fn row(text: &str) -> Option<(u32, Values)> {
    let mut numbers = text.split(',').map(|number| number.parse::<u64>().ok());
    let (trace, weight, count) = (numbers.next()??, numbers.next()??, numbers.next()??);
    Some((trace.try_into().ok()?, Values { weight, count, inclusive: numbers.next().flatten() }))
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

fn write_query(f: &mut Formatter<'_>, query: &Query) -> fmt::Result {
    let escaped = |text| Escaped(text, " |");
    write!(f, "query=id:{} ms:{}", query.id, query.elapsed_ms)?;
    for (name, text) in
        [("description", &query.description), ("text", &query.text), ("site", &query.call_site)]
    {
        optional(f, name, (!text.is_empty()).then_some(escaped(text)))?;
    }
    query.plan.iter().try_for_each(|operator| {
        write!(f, "|depth:{} name:{}", operator.depth, escaped(&operator.name))?;
        optional(f, "detail", (!operator.detail.is_empty()).then_some(escaped(&operator.detail)))?;
        optional(f, "codegen", operator.codegen)?;
        let stages = Vec::from_iter(operator.stages.iter().map(u64::to_string));
        optional(f, "stages", (!stages.is_empty()).then(|| stages.join(",")))?;
        optional(f, "rows", operator.rows)?;
        optional(f, "peak", operator.peak_bytes)
    })
}

fn write_stage(f: &mut Formatter<'_>, stage: &Stage) -> fmt::Result {
    let listed = |Effort { ms, cpu_ms, gc_ms, records, bytes, spilled_bytes }| {
        format!("{ms},{cpu_ms},{gc_ms},{records},{bytes},{spilled_bytes}")
    };
    write!(f, "stage=id:{} tasks:{} median:{}", stage.id, stage.tasks, listed(stage.median))?;
    optional(f, "job", stage.job)?;
    optional(f, "query", stage.query)?;
    stage.outliers.iter().try_for_each(|task| {
        write!(f, "|task:{} partition:{} effort:{}", task.id, task.partition, listed(task.effort))?;
        write!(f, " executor:{}", Escaped(&task.executor, " |"))?;
        optional(f, "running", task.is_running.then_some('y'))?;
        optional(f, "cold", task.is_cold.then_some('y'))
    })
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

    fn head(self, measure: &str, interval: &str) -> Option<SectionHead> {
        Some(SectionHead {
            measure: Measure::from_name(self.text(measure)?)?,
            span: self.span(),
            interval: self.number(interval),
            estimated: self.flag("estimated"),
            liveness: self.text("live").and_then(Liveness::from_name),
            ends_dump: self.flag("dump"),
        })
    }

    fn moment(self) -> Option<Moment> {
        // Parts that a later release adds are unexplained here, so that the sum stays true.
        let names = Part::ALL.into_iter().chain(std::iter::repeat(Part::Other));
        let parts =
            names.zip(self.text("parts")?.split(',')).map(|(part, bytes)| Some((part, bytes.parse().ok()?)));
        Some(Moment {
            time_ms: self.number("at")?,
            parts: parts.collect::<Option<_>>()?,
            children_bytes: self.number("children"),
            rest_bytes: self.number("rest"),
            charged_bytes: self.number("charged"),
            heap_after_gc_bytes: self.number("after_gc"),
            threads: self.number("threads"),
            classes: self.number("classes"),
        })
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

    /// Empty if it is absent.
    fn words(self, name: &str) -> String {
        self.text(name).map(unescape).unwrap_or_default()
    }

    fn query(self) -> Option<Query> {
        let mut parts = self.0.split('|').map(Fields);
        let head = parts.next()?;
        let operator = |fields: Fields| {
            let stages = fields.text("stages").into_iter().flat_map(|list| list.split(','));
            Some(Operator {
                depth: fields.number("depth")?,
                name: fields.words("name"),
                detail: fields.words("detail"),
                codegen: fields.number("codegen"),
                stages: stages.map(|stage| stage.parse().ok()).collect::<Option<_>>()?,
                rows: fields.number("rows"),
                peak_bytes: fields.number("peak"),
            })
        };
        Some(Query {
            id: head.number("id")?,
            description: head.words("description"),
            text: head.words("text"),
            call_site: head.words("site"),
            elapsed_ms: head.number("ms")?,
            plan: parts.take(MOST_OPERATORS).map(operator).collect::<Option<_>>()?,
        })
    }

    fn stage(self) -> Option<Stage> {
        let mut parts = self.0.split('|').map(Fields);
        let head = parts.next()?;
        let task = |fields: Fields| {
            Some(Task {
                id: fields.number("task")?,
                partition: fields.number("partition")?,
                executor: fields.words("executor"),
                effort: fields.effort("effort")?,
                is_running: fields.flag("running"),
                is_cold: fields.flag("cold"),
            })
        };
        Some(Stage {
            id: head.number("id")?,
            job: head.number("job"),
            query: head.number("query"),
            tasks: head.number("tasks")?,
            median: head.effort("median")?,
            outliers: parts.map(task).collect::<Option<_>>()?,
        })
    }

    fn effort(self, name: &str) -> Option<Effort> {
        let mut numbers = self.text(name)?.split(',').map(|number| number.parse().ok());
        let mut next = || numbers.next().flatten();
        let (ms, cpu_ms, gc_ms) = (next()?, next()?, next()?);
        Some(Effort { ms, cpu_ms, gc_ms, records: next()?, bytes: next()?, spilled_bytes: next()? })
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
                f.write_str(percent_encode_byte(letter as u8))
            } else {
                fmt::Write::write_char(f, letter)
            }
        })
    }
}

fn unescape(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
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
        let head = SectionHead {
            interval: Some(10),
            span: Some(span),
            ends_dump: true,
            ..SectionHead::new(Measure::Live)
        };
        let rows =
            vec![(1, Values::new(1 << 40, 2)), (0, Values { weight: 0, count: 3, inclusive: Some(0) })];
        let moment = Moment {
            time_ms: 8,
            parts: Part::ALL.into_iter().zip(1 << 40..).collect(),
            children_bytes: Some(1),
            rest_bytes: Some(2),
            charged_bytes: Some(3),
            heap_after_gc_bytes: Some(4),
            threads: Some(5),
            classes: Some(6),
        };
        for note in [
            Note::Format(1),
            Note::Query(Arc::default()),
            Note::Query(Arc::new(Query {
                id: 3,
                description: awkward.clone(),
                text: awkward.clone(),
                call_site: awkward.clone(),
                elapsed_ms: 9,
                plan: vec![
                    Operator::default(),
                    Operator {
                        depth: 1,
                        name: awkward.clone(),
                        detail: awkward.clone(),
                        codegen: Some(2),
                        stages: vec![4, 5],
                        rows: Some(0),
                        peak_bytes: Some(7),
                    },
                ],
            })),
            Note::Stage(Arc::new(Stage {
                id: 4,
                job: Some(1),
                query: Some(3),
                tasks: 8,
                median: Effort { ms: 1, cpu_ms: 2, gc_ms: 3, records: 4, bytes: 5, spilled_bytes: 6 },
                outliers: vec![
                    Task { id: 7, partition: 2, executor: awkward.clone(), is_cold: true, ..Task::default() },
                    Task { is_running: true, ..Task::default() },
                ],
            })),
            Note::Deadlock(deadlock),
            Note::Run(String::new()),
            Note::Sequence(7),
            Note::Fact(Fact::Main, awkward.clone()),
            Note::Label(awkward.clone(), awkward.clone()),
            Note::Warning(awkward.clone()),
            Note::Loss(awkward.clone(), 3),
            Note::Section { head: SectionHead::new(Measure::Cpu), unlisted: 0 },
            Note::Section { head: SectionHead { measure: Measure::Wall, ..head }, unlisted: 2 },
            Note::Slice(SectionHead { estimated: true, liveness: Some(Liveness::LastGc), ..head }),
            Note::Sites(SitesHead {
                estimated: true,
                liveness: Liveness::LastGc,
                interval_bytes: Some(0),
                unlisted: counts,
            }),
            Note::Gauge(
                Gauge { span, resident_bytes: Some(1), cpu_us: Some(0), ..Default::default() }.into(),
            ),
            Note::Gauge(
                Gauge { span, throttled_us: Some(3), memory: Some(moment.into()), ..Default::default() }
                    .into(),
            ),
            Note::Rows(RowGroup {
                measure: Measure::Calls,
                class: None,
                is_freed: false,
                rows: rows.clone(),
            }),
            Note::Rows(RowGroup {
                measure: Measure::Live,
                class: Some(awkward.clone()),
                is_freed: true,
                rows,
            }),
            Note::Context { trace: 1, labels: vec![(awkward.clone(), awkward), ("k".into(), String::new())] },
        ] {
            let text = note.to_string();
            assert!(!text.contains('\n'));
            assert_eq!(Note::parse(&text), Some(note));
        }
    }

    #[test]
    fn unknown_keys_and_fields_are_ignored() {
        assert_eq!(Note::parse("hprofrs:colour=red"), None);
        assert_eq!(Note::parse("hprofrs:rows=measure:colour values:1,2,3"), None);
        assert_eq!(
            Note::parse("hprofrs:section=new:1 clock:cpu"),
            Some(Note::Section { head: SectionHead::new(Measure::Cpu), unlisted: 0 })
        );
    }
}
