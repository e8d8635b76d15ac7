//! The options that all reading commands share.

use std::ffi::OsStr;
use std::time::Duration;

use chrono::{DateTime, NaiveDateTime};
use clap::builder::{NonEmptyStringValueParser, PossibleValue, PossibleValuesParser, TypedValueParser};
use hprofrs_analysis::{GroupBy, LabelChoice, Pattern, Selection, TimeBound};

const GROUPINGS: [GroupBy; 7] = [
    GroupBy::Thread,
    GroupBy::Task,
    GroupBy::Stage,
    GroupBy::Application,
    GroupBy::Query,
    GroupBy::Operator,
    GroupBy::Label,
];

// Flatten this last into a command's arguments, because its heading applies to all that follow.
#[derive(Clone, Default, clap::Args)]
#[command(
    next_help_heading = "Selectors (TEXT is part of a name, with * for anything and ^ and $ for its ends)"
)]
pub struct Selectors {
    /// Leave out what came before this: 30s or 5m after each run's start, or 2026-03-01T12:00:00Z, or with an offset
    /// such as +02:00
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<TimeBound>,
    /// Leave out what came after this
    #[arg(long, value_name = "TIME", value_parser = moment)]
    until: Option<TimeBound>,
    /// Only threads with this name; may repeat
    #[arg(long, value_name = "TEXT", value_parser = pattern())]
    thread: Vec<Pattern>,
    /// Only tasks with this attempt, container, executor, application, file name or KEY:VALUE label, or `map` or `reduce`;
    /// may repeat
    #[arg(long, value_name = "TEXT", value_parser = pattern())]
    task: Vec<Pattern>,
    /// Only stacks that pass through this method, such as a.B.run; may repeat
    #[arg(long, value_name = "TEXT", value_parser = pattern())]
    frame: Vec<Pattern>,
    /// Only samples whose thread or run has this label, with * for anything; may repeat, for any of one key's values
    /// and for all of the keys
    #[arg(long, value_name = "KEY:VALUE", value_parser = label)]
    label: Vec<String>,
    /// Also show each group by itself; may repeat, for a table of one against another
    #[arg(long, value_name = "WHAT", value_parser = Grouping)]
    group_by: Vec<GroupBy>,
    /// The sampling interval of files that record none, as the original agent's: milliseconds, or 500us
    #[arg(long, value_name = "MS", value_parser = interval)]
    interval: Option<u64>,
}

impl Selectors {
    pub fn selection(&self) -> Selection {
        let Self { since, until, thread, task, frame, label, group_by, interval } = self.clone();
        Selection {
            since,
            until,
            threads: thread,
            tasks: task,
            frames: frame,
            labels: LabelChoice(label),
            group_by,
            interval_ns: interval,
        }
    }
}

fn pattern() -> impl TypedValueParser<Value = Pattern> {
    NonEmptyStringValueParser::new().map(Pattern)
}

fn label(text: &str) -> Result<String, &'static str> {
    text.contains(':')
        .then(|| text.to_owned())
        .ok_or("give KEY:VALUE, such as tenant:acme, or tenant:* for any value")
}

#[derive(Clone)]
struct Grouping;

impl Grouping {
    const ONE_KEY: &str = "label:KEY";
    /// Spark's word for what the command calls a task.
    const EXECUTOR: &str = "executor";
}

impl TypedValueParser for Grouping {
    type Value = GroupBy;

    fn parse_ref(
        &self,
        command: &clap::Command,
        arg: Option<&clap::Arg>,
        given: &OsStr,
    ) -> Result<GroupBy, clap::Error> {
        if let Some(key) =
            given.to_str().and_then(|given| given.strip_prefix("label:")).filter(|key| !key.is_empty())
        {
            // An argument is needed until the command ends.
            return Ok(GroupBy::LabelKey(key.to_owned().leak()));
        }
        let name = PossibleValuesParser::new(self.possible_values().into_iter().flatten())
            .parse_ref(command, arg, given)?;
        Ok(GROUPINGS.into_iter().find(|by| by.name() == name).unwrap_or(GroupBy::Task))
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        let names = GROUPINGS.into_iter().map(GroupBy::name).chain([Self::ONE_KEY, Self::EXECUTOR]);
        Some(Box::new(names.map(PossibleValue::new)))
    }
}

/// Parses an enum of a crate that knows nothing of clap.
pub fn one_of<T>(values: &'static [T], name: fn(T) -> &'static str) -> impl TypedValueParser<Value = T>
where
    T: Copy + Send + Sync,
{
    PossibleValuesParser::new(values.iter().map(|&value| name(value))).try_map(move |given| {
        values.iter().copied().find(|&value| name(value) == given).ok_or("no such value")
    })
}

/// A duration with units, or a bare number of `unit_seconds`.
pub fn duration(text: &str, unit_seconds: f64) -> Option<Duration> {
    match text.parse::<f64>() {
        Ok(number) => Duration::try_from_secs_f64(number * unit_seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    }
}

fn moment(text: &str) -> Result<TimeBound, &'static str> {
    let millis = |time: Duration| u64::try_from(time.as_millis()).ok();
    (duration(text, 1.0).and_then(millis).map(TimeBound::AfterStart))
        .or_else(|| Some(TimeBound::At(clock_time_ms(text)?.try_into().ok()?)))
        .ok_or(
            "give a time after the start, such as 30s or 5m, or a date and time, such as 2026-03-01T12:00:00Z or \
             2026-03-01T14:00:00+02:00",
        )
}

/// Also as logs spell it, with a space and a decimal comma. Without an offset it is UTC.
fn clock_time_ms(text: &str) -> Option<i64> {
    let text = text.trim().replace(',', ".");
    ["%FT%T%.f", "%F %T%.f", "%FT%R", "%F %R"].into_iter().find_map(|format| {
        let zoned = DateTime::parse_from_str(&text, &[format, " %#z"].concat()).map(|time| time.to_utc());
        let time = zoned.or_else(|_| NaiveDateTime::parse_from_str(&text, format).map(|time| time.and_utc()));
        Some(time.ok()?.timestamp_millis())
    })
}

fn interval(text: &str) -> Result<u64, &'static str> {
    let nanos = duration(text, 1e-3).and_then(|time| u64::try_from(time.as_nanos()).ok());
    nanos.filter(|&nanos| nanos > 0).ok_or("give milliseconds above 0, such as 10, or a time such as 500us")
}
