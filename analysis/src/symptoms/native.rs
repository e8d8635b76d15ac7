//! Memory outside the heap: leaks of malloc and mmap, direct buffers, and what the allocator keeps.

use hprofrs_model::{Fact, Measure, Part, Site};

use super::case::{Case, MIB};
use super::trail::Trail;
use super::trend::{Rise, Trend, gains};
use super::{Kind, Symptom};
use crate::units;

/// A library's own mappings cannot be told from the unexplained.
pub(super) const PARTS: [Part; 2] = [Part::Malloc, Part::Other];
/// The JVM's compilers and tables take up to half of this while a program warms up.
const LEAST_RISE: u64 = 128 * MIB;
const LEAST_RISE_FROM_ONE_METHOD: u64 = 48 * MIB;
/// For what has stopped growing, if it is most of the process.
const LEAST_BULK: u64 = 256 * MIB;

pub(super) fn growth(case: &Case<'_>, is_cause: bool) -> Option<Symptom> {
    // Other profilers' files have only the level.
    let trend = if case.moments.is_empty() {
        Trend::of_level(case.run, Measure::Native)
    } else {
        case.trend_of(&PARTS)
    };
    let (statement, trail) =
        grown(case, "Native memory", &trend, is_cause, &|site| !is_of_buffer(case, site))?;
    Some(Symptom::new(Kind::NativeGrowth, trend.last(), statement).traced(trail, "heap=native"))
}

pub(super) fn direct_buffers(case: &Case<'_>, is_cause: bool) -> Option<Symptom> {
    let trend = case.trend_of(&[Part::DirectBuffers]);
    // A healthy program's garbage buffers also reach their limit, but not for long.
    let full =
        case.limits.direct_buffer_bytes.filter(|&most| trend.floor() >= most / 20 * 19 && most >= 16 * MIB);
    let (mut statement, trail) =
        grown(case, "Direct buffers", &trend, is_cause || full.is_some(), &|site| is_of_buffer(case, site))?;
    if let Some(most) = case.limits.direct_buffer_bytes.filter(|&most| trend.last() >= most / 4 * 3) {
        statement += &format!(", of at most {}", units::bytes(most));
    }
    Some(Symptom::new(Kind::DirectBuffers, trend.last(), statement).traced(trail, "heap=native"))
}

fn is_of_buffer(case: &Case<'_>, site: Site) -> bool {
    let symbols = case.symbols;
    symbols.frames_of(site.trace).iter().any(|&frame| symbols.class_at(frame) == "java.nio.DirectByteBuffer")
}

fn grown(
    case: &Case<'_>,
    subject: &str,
    trend: &Trend,
    is_wanted: bool,
    is_its: &dyn Fn(Site) -> bool,
) -> Option<(String, Option<Trail>)> {
    let last = trend.last();
    let is_bulk = last >= LEAST_BULK && case.last().is_some_and(|moment| last > moment.resident_bytes() / 2);
    let trail_of = |rise: Option<Rise>| {
        let rows = gains(case.run, Measure::Native, rise, case.last().map(|last| last.time_ms))?;
        let trail =
            Trail::new(Measure::Native, "of it is held from", rows.iter().filter(|row| is_its(row.0)));
        // The two are read at different moments, and the sites are estimates.
        Some(trail.of_at_least(rise.map_or(last, |rise| rise.by) / 4 * 3))
    };
    let is_telling = |rise: &Rise| match rise.by {
        by if by < last / 10 => false,
        LEAST_RISE.. => true,
        LEAST_RISE_FROM_ONE_METHOD.. => {
            is_wanted || trail_of(Some(*rise)).is_some_and(|it| it.has_one_origin(case.symbols))
        }
        _ => false,
    };
    let rise = trend.rise().filter(is_telling);
    let statement = match rise {
        Some(rise) => format!("{subject} grew by {}, to {}", rise.bytes_rate(), units::bytes(last)),
        None if is_bulk || is_wanted => format!("{subject} grew to {}", units::bytes(last)),
        None => return None,
    };
    Some((statement, trail_of(rise)))
}

pub(super) fn retention(case: &Case<'_>, is_cause: bool) -> Option<Symptom> {
    let (last, lasting) = (case.last()?, case.trend_of(&[Part::MallocRetained]).floor());
    let (retained, resident) = (last.parts[Part::MallocRetained], last.resident_bytes());
    let is_much = |bytes| {
        bytes >= LEAST_BULK && bytes >= resident / 4 || bytes >= LEAST_RISE && bytes >= resident / 5 * 2
    };
    if !(is_cause || is_much(lasting) || is_much(retained / 2)) {
        return None;
    }
    let allocator = case.run.fact(Fact::Allocator);
    let statement = format!(
        "The allocator{} keeps {} that the program has freed, {} of resident memory",
        allocator.map(|name| format!(" ({name})")).unwrap_or_default(),
        units::bytes(retained),
        units::share(retained as f64 / resident.max(1) as f64)
    );
    let advice = (allocator == Some("glibc")).then(|| "try MALLOC_ARENA_MAX=2, or jemalloc".to_owned());
    Some(Symptom { advice, ..Symptom::new(Kind::AllocatorRetention, retained, statement) })
}
