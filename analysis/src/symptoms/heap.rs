//! A Java heap that fills, or that is too large for its container.

use hprofrs_model::{Measure, Part};

use super::case::{Case, MIB};
use super::trail::Trail;
use super::trend::{Rise, Trend, gains};
use super::{Kind, Symptom};
use crate::{State, units};

/// Spark fills its share of the heap on purpose, and evicts or spills when that is full.
fn is_bounded_by_spark(class: &str, _method: &str) -> bool {
    ["org.apache.spark.memory.", "org.apache.spark.storage.", "org.apache.spark.util.collection."]
        .iter()
        .any(|package| class.starts_with(package))
}

/// A batch job's heap grows all its life, and so does an old generation's garbage. So growth alone is no finding:
/// the heap must be nearly full, or one method must have made nearly all of it.
pub(super) fn growth(case: &Case<'_>) -> Option<Symptom> {
    let has_sites = case.run.sections_of(Measure::Live).next().is_some();
    let after_gc = case.trend(|moment| moment.heap_after_gc_bytes);
    let trend = if has_sites { &Trend::of_level(case.run, Measure::Live) } else { &after_gc };
    let (last, most) = (trend.last(), case.limits.heap_bytes);
    let rise = trend.rise().filter(|rise| rise.by >= (last / 10).max(8 * MIB));
    let fullness = most.map_or(0.0, |most| last as f64 / most as f64);
    let has_run_out = case.ran_out_of("heap");
    // Estimates from samples are too coarse for the last tenth.
    let is_full = most.is_some_and(|most| after_gc.last() >= most / 10 * 9) && fullness >= 0.7
        || rise.is_some() && fullness >= 0.8;
    let trail = || {
        let rows = gains(case.run, Measure::Live, rise, None)?;
        Some(Trail::new(Measure::Live, "of it was allocated by", rows.iter()))
    };
    let is_leak = |rise: Rise| {
        let is_its_own = |trail: Trail| {
            trail.has_one_origin(case.symbols) && !trail.passes(is_bounded_by_spark, case.symbols)
        };
        rise.by >= 32 * MIB && has_collected(case) && trail().is_some_and(is_its_own)
    };
    if !(has_run_out || is_full || rise.is_some_and(is_leak)) {
        return None;
    }
    let level = most.map_or(units::bytes(last), |most| units::bytes_of(last, most));
    let subject = if has_sites { "Live objects" } else { "The heap after collections" };
    if has_run_out && most.is_some() && fullness < 0.3 {
        let statement =
            format!("An allocation found no room in the heap, though live objects took only {level}");
        return Some(Symptom::new(Kind::HeapGrowth, last, statement));
    }
    let statement = match rise {
        Some(rise) => format!("{subject} grew by {}, to {level}", rise.bytes_rate()),
        None => format!("{subject} grew to {level}"),
    };
    let death = (has_run_out && case.task.state != State::Running).then(|| "Ran out of heap".to_owned());
    Some(Symptom::new(Kind::HeapGrowth, last, statement).traced(trail(), "heap=sites").after(death))
}

/// Until then all garbage counts as live.
fn has_collected(case: &Case<'_>) -> bool {
    let last = case.run.sections_of(Measure::Live).last();
    last.and_then(|section| section.head.liveness) > Some(hprofrs_model::Liveness::Uncollected)
}

/// Short of a death, only a heap that could not fit even in an otherwise idle JVM.
pub(super) fn misfit(case: &Case<'_>, has_died: bool) -> Option<Symptom> {
    const LEAST_BESIDE_HEAP: u64 = 64 * MIB;
    let (limit, most, last) = (case.limits.memory?, case.limits.heap_bytes?, case.last()?);
    let rest = last.used_bytes().saturating_sub(last.parts[Part::Heap]);
    let needed = most.saturating_add(if has_died { rest } else { rest.min(LEAST_BESIDE_HEAP) });
    // The heap did no harm while most of it was untouched.
    let is_innocent = has_died && last.parts[Part::Heap] < last.used_bytes() / 2;
    (needed > limit.bytes && !is_innocent).then(|| {
        let statement = format!(
            "A heap of up to {} and {} beside it do not fit the {} of {}; lower -Xmx or raise the limit",
            units::bytes(most),
            units::bytes(rest),
            units::bytes(limit.bytes),
            limit.enforcer.title(),
        );
        Symptom::new(Kind::HeapTooLarge, last.used_bytes(), statement)
    })
}
