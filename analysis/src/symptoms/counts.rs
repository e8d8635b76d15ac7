//! Threads and classes that keep coming.

use hprofrs_model::{FrameId, Measure, Part, Site};

use super::case::Case;
use super::trail::Trail;
use super::trend::{Rise, Trend};
use super::{Kind, Symptom};
use crate::{State, units};

/// Spark's driver, or a server's pool, starts up to 200.
const LEAST_THREADS: u64 = 250;
/// Spark SQL loads over 20,000 as it warms up, from thousands of places.
const LEAST_CLASSES: u64 = 50_000;
const LEAST_CLASSES_FROM_ONE_METHOD: u64 = 3000;

pub(super) fn threads(case: &Case<'_>, is_cause: bool) -> Option<Symptom> {
    let trend = case.trend(|moment| moment.threads.map(u64::from));
    let (rise, has_run_out) = (trend.rise(), case.ran_out_of("threads"));
    if !(is_cause || has_run_out || rise.is_some_and(|rise| rise.by >= LEAST_THREADS)) {
        return None;
    }
    let symptom = Symptom {
        trail: through(case, "of the samples of starting them are from", &starts_thread),
        ..grown(case, Kind::ThreadGrowth, "Threads", &trend, rise, Part::Stacks)
    };
    Some(symptom.traced_by("heap=native").after(ran_out(case, has_run_out, "threads")))
}

pub(super) fn classes(case: &Case<'_>, is_cause: bool) -> Option<Symptom> {
    let trend = case.trend(|moment| moment.classes.map(u64::from));
    let (rise, has_run_out) = (trend.rise(), case.ran_out_of("metaspace"));
    let trail = || through(case, "of the samples of defining them are from", &defines_class);
    let is_leak = |rise: Rise| match rise.by {
        LEAST_CLASSES.. => true,
        LEAST_CLASSES_FROM_ONE_METHOD.. => trail().is_some_and(|trail| trail.has_one_origin(case.symbols)),
        _ => false,
    };
    if !(is_cause || has_run_out || rise.is_some_and(is_leak)) {
        return None;
    }
    let symptom = Symptom {
        trail: trail(),
        ..grown(case, Kind::ClassGrowth, "Loaded classes", &trend, rise, Part::Metaspace)
    };
    Some(symptom.traced_by("heap=native").after(ran_out(case, has_run_out, "Metaspace")))
}

pub(super) fn starts_thread(class: &str, method: &str) -> bool {
    class == "java.lang.Thread" && matches!(method, "start" | "<init>")
}

pub(super) fn defines_class(class: &str, method: &str) -> bool {
    crate::is_jdk_class(class) && method.starts_with("define") && method.contains("Class")
}

fn ran_out(case: &Case<'_>, has_run_out: bool, what: &str) -> Option<String> {
    (has_run_out && case.task.state != State::Running).then(|| format!("Ran out of {what}"))
}

fn grown(
    case: &Case<'_>,
    kind: Kind,
    subject: &str,
    trend: &Trend,
    rise: Option<Rise>,
    part: Part,
) -> Symptom {
    let rate = rise.map(|rise| format!(" by {},", rise.rate(10, units::count))).unwrap_or_default();
    let bytes = case.last().map_or(0, |last| last.parts[part]);
    let statement = format!(
        "{subject} grew{rate} to {}, with {} of {}",
        units::count(trend.last()),
        units::bytes(bytes),
        part.title()
    );
    Symptom::new(kind, trend.last(), statement)
}

/// No event says who starts a thread or defines a class, but other measures' samples catch them at it.
fn through(case: &Case<'_>, link: &'static str, is_wanted: &dyn Fn(&str, &str) -> bool) -> Option<Trail> {
    const FEWEST_SAMPLES: u64 = 5;
    let symbols = case.symbols;
    let is_marker = |&frame: &FrameId| is_wanted(symbols.class_at(frame), symbols.method_name_at(frame));
    let passes = |site: Site| symbols.frames_of(site.trace).iter().any(is_marker);
    [Measure::Cpu, Measure::NativeAllocated, Measure::Allocated].into_iter().find_map(|measure| {
        let whole = case.run.whole(measure);
        let trail = Trail::new(measure, link, whole.rows.iter().filter(|row| passes(row.0)));
        let sample = if measure.is_samples() { 1 } else { whole.head.interval.unwrap_or(0).max(64 << 10) };
        (trail.total() >= sample.saturating_mul(FEWEST_SAMPLES)).then_some(trail)
    })
}
