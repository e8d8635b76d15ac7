//! Who made a recording, of which JVM, and with which settings. Later chunks may not say so again.

use std::collections::BTreeMap;

use hprofrs_model::{Fact, Map, names};

use super::chunk::Chunk;
use super::cursor::Cursor;
use super::events::Event;

/// No other setting is kept: a filter or a path is the user's own text.
const SETTINGS: [&str; 12] = [
    "enabled",
    "period",
    "threshold",
    "measure",
    "version",
    "engine",
    "event",
    "interval",
    "wall",
    "alloc",
    "lock",
    "nativemem",
];

#[derive(Default)]
pub struct Jvm {
    pub facts: BTreeMap<Fact, String>,
    /// Its command line began a recording, which then has all of the program's work.
    pub was_recorded_from_start: bool,
    pub is_converted: bool,
}

/// By the type of event, without its prefix, and the name.
#[derive(Default)]
pub struct Settings(Map<(String, &'static str), String>);

impl Settings {
    pub fn get(&self, event: &str, name: &'static str) -> Option<&str> {
        self.0.get(&(event.to_owned(), name)).map(String::as_str)
    }

    pub fn is_enabled(&self, event: &str) -> bool {
        self.get(event, "enabled") == Some("true")
    }

    /// The JDK's `20 ms`, or async-profiler's bare number.
    pub fn amount(&self, event: &str, name: &'static str) -> Option<u64> {
        let text = self.get(event, name)?;
        let (number, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let units = [
            ("", 1),
            ("ns", 1),
            ("us", 1000),
            ("ms", 1_000_000),
            ("s", 1_000_000_000),
            ("m", 60_000_000_000),
        ];
        number.parse::<u64>().ok()?.checked_mul(units.iter().find(|it| it.0 == unit.trim())?.1)
    }
}

/// Each is `None` if the chunk is silent on it.
pub fn read(chunk: &Chunk) -> (Option<Jvm>, Option<Settings>) {
    let (mut jvm, mut settings) = (None, None::<Settings>);
    for &(kind, body) in &chunk.texts {
        let Some(plan) = chunk.plans.get(kind) else { continue };
        let Some(fields) = plan.layout.read(&mut Cursor::new(&chunk.constants.bytes, body)) else { continue };
        let text = |slot| chunk.constants.text(&plan.layout, &fields, slot).unwrap_or_default();
        if plan.event == Event::Setting {
            let (name, settings) = (text(1), &mut settings.get_or_insert_default().0);
            let event = chunk.schema.name_of(fields[0]).rsplit('.').next().unwrap_or_default();
            if let Some(name) = SETTINGS.into_iter().find(|&wanted| wanted == name) {
                settings.insert((event.to_owned(), name), text(2).chars().take(100).collect());
            }
            continue;
        }
        let (name, banner, options, command) = (text(0), text(1), text(2), text(3));
        let is_converted = banner == crate::jfr::CONVERTED;
        // HotSpot's goes on to say who built it where.
        let version = banner.split_once('(').and_then(|(_, rest)| rest.split(')').next()).unwrap_or(&banner);
        let number = |slot: usize| Some(fields[slot]).filter(|&it| it as i64 > 0).map(|it| it.to_string());
        let facts = [
            (Fact::Jvm, Some(if is_converted { name.into_owned() } else { format!("{name} {version}") })),
            (Fact::Main, command.split(' ').next().map(str::to_owned)),
            (Fact::Series, number(4).filter(|_| !is_converted)),
            (Fact::Pid, number(5)),
        ];
        let facts = facts.into_iter().filter_map(|(fact, value)| Some((fact, value?)));
        let facts = facts.chain(Fact::of_command(&command).map(|(fact, value)| (fact, value.to_owned())));
        let starts = |option: &str| {
            (option.contains("StartFlightRecording") || option.contains("asyncProfiler"))
                && !["delay=", "timeout=", "loop="].iter().any(|limit| option.contains(limit))
        };
        jvm = Some(Jvm {
            facts: facts.filter(|(_, value)| !matches!(value.trim(), "" | names::UNKNOWN)).collect(),
            was_recorded_from_start: options.split(' ').any(starts),
            is_converted,
        });
    }
    (jvm, settings)
}
