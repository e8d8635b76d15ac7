//! Which use of memory, if any, a JVM died of.

use std::cmp::Reverse;

use hprofrs_model::{Moment, Part};

use super::case::{Case, MIB};
use super::trend::Trend;
use super::{Kind, Symptom, counts, heap, native};
use crate::units;

/// With `true` it describes its part, however little that has grown.
type Check = fn(&Case<'_>, bool) -> Option<Symptom>;

pub(super) fn check(case: &Case<'_>) -> Vec<Symptom> {
    let suspects: [(Trend, Check); 6] = [
        (case.trend_of(&native::PARTS), native::growth),
        (case.trend_of(&[Part::DirectBuffers]), native::direct_buffers),
        (case.trend_of(&[Part::MallocRetained]), native::retention),
        (case.trend_of(&[Part::Stacks]), counts::threads),
        (case.trend_of(&[Part::Metaspace]), counts::classes),
        (case.trend(|moment| moment.children_bytes), children),
    ];
    let death = case.death_at_limit();
    let excessive =
        suspects.iter().enumerate().filter(|(_, it)| death.is_some() && is_excessive(case, &it.0));
    let cause = excessive.max_by_key(|(_, it)| it.0.last()).map(|(at, _)| at);
    let mut symptoms = Vec::new();
    for (at, (trend, check)) in suspects.iter().enumerate() {
        let is_cause = cause == Some(at);
        let death = match is_cause {
            true => death.clone(),
            false => {
                case.death_without_limit().filter(|_| Some(trend.last()) > case.last().map(half_of_resident))
            }
        };
        symptoms.extend(check(case, is_cause).map(|symptom| symptom.after(death)));
    }
    leave_out_side_effect(&mut symptoms, Kind::ThreadGrowth, counts::starts_thread, case);
    leave_out_side_effect(&mut symptoms, Kind::ClassGrowth, counts::defines_class, case);
    let unexplained = death.filter(|_| cause.is_none());
    let misfit = heap::misfit(case, unexplained.is_some());
    let account = misfit.or_else(|| case.last().filter(|_| unexplained.is_some()).map(largest_parts));
    symptoms.extend(account.map(|symptom| symptom.after(unexplained)));
    // Being last seen at the limit is no death.
    if case.may_still_run() {
        symptoms.iter_mut().for_each(|symptom| symptom.is_fatal = false);
    }
    symptoms.extend(heap::growth(case));
    symptoms
}

/// What the JVM allocates for each new thread or class is no leak of its own.
fn leave_out_side_effect(
    symptoms: &mut Vec<Symptom>,
    of: Kind,
    makes_one: fn(&str, &str) -> bool,
    case: &Case<'_>,
) {
    if symptoms.iter().any(|symptom| symptom.kind == of) {
        symptoms.retain(|symptom| {
            let is_effect = symptom.trail.as_ref().is_some_and(|trail| trail.passes(makes_one, case.symbols));
            symptom.kind != Kind::NativeGrowth || symptom.is_fatal || !is_effect
        });
    }
}

fn half_of_resident(moment: &Moment) -> u64 {
    moment.resident_bytes() / 2
}

/// More than the room that anyone leaves beside the heap, or a good part of that and still growing.
fn is_excessive(case: &Case<'_>, trend: &Trend) -> bool {
    let limit = case.limits.memory.map_or(u64::MAX, |limit| limit.bytes);
    trend.last() >= limit / 4 || trend.rise().is_some_and(|rise| rise.by >= (limit / 10).max(64 * MIB))
}

/// They are no concern of the profile's, until they cost the JVM its life.
fn children(case: &Case<'_>, is_cause: bool) -> Option<Symptom> {
    let last = case.last().filter(|_| is_cause)?;
    let bytes = last.children_bytes?;
    let statement = format!(
        "Processes that the JVM started, such as Python workers, held {}, and the JVM {}",
        units::bytes(bytes),
        units::bytes(last.resident_bytes())
    );
    Some(Symptom::new(Kind::ChildProcesses, bytes, statement))
}

fn largest_parts(last: &Moment) -> Symptom {
    let beside = [("child processes", last.children_bytes), ("the rest of the container", last.rest_bytes)];
    let mut parts = Vec::from_iter(last.parts.iter().map(|(part, bytes)| (part.title(), bytes)));
    parts.extend(beside.into_iter().filter_map(|(title, bytes)| Some((title, bytes?))));
    parts.sort_by_key(|part| Reverse(part.1));
    let named = Vec::from_iter(
        parts.iter().take(3).map(|(title, bytes)| format!("{title} ({})", units::bytes(*bytes))),
    );
    Symptom::new(Kind::MemoryLimit, last.used_bytes(), format!("The largest parts were {}", named.join(", ")))
}
