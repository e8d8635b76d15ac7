//! Time in garbage collection.

use hprofrs_model::{Measure, Run};

use super::case::Case;
use super::trail::Trail;
use super::{Kind, Symptom};
use crate::units;

/// A healthy batch program on two cores reaches 20%.
const LEAST_SHARE: f64 = 0.3;
const LEAST_PAUSE_MS: f64 = 1500.0;

pub(super) fn check(&Case { task, run, .. }: &Case<'_>) -> Option<Symptom> {
    let (paused_ms, elapsed_ms) = longest_ending_in_pauses(run)?;
    let is_whole = Some(elapsed_ms) >= task.elapsed_ms().map(|ms| ms * 9 / 10);
    let statement = format!(
        "Garbage collection paused the program for {} of {}{}",
        units::share(paused_ms / elapsed_ms as f64),
        if is_whole { "its " } else { "the last " },
        units::millis(elapsed_ms as f64)
    );
    let trail = run.sections_of(Measure::Allocated).next().map(|_| {
        Trail::new(
            Measure::Allocated,
            "of all bytes are allocated by",
            run.whole(Measure::Allocated).rows.iter(),
        )
    });
    Some(Symptom::new(Kind::GcTime, paused_ms as u64, statement).traced(trail, "heap=sites"))
}

/// The pauses and the length of the whole run, or else of its end, where a full heap shows. A part needs twice the
/// share, and more than one long pause.
fn longest_ending_in_pauses(run: &Run) -> Option<(f64, u64)> {
    const SHORTEST_ENDING_MS: u64 = 10_000;
    let (mut paused_ms, mut elapsed_ms, mut found) = (0.0, 0u64, None);
    for (index, gauge) in run.gauges.iter().enumerate().rev() {
        paused_ms += gauge.gc_pause_us? as f64 / 1000.0;
        elapsed_ms = elapsed_ms.saturating_add(gauge.span.millis());
        let share = paused_ms / elapsed_ms.max(1) as f64;
        let is_high = match index {
            0 => share >= LEAST_SHARE,
            _ => share >= 2.0 * LEAST_SHARE && elapsed_ms >= SHORTEST_ENDING_MS,
        };
        if is_high && paused_ms.min(elapsed_ms as f64) >= LEAST_PAUSE_MS {
            found = Some((paused_ms.min(elapsed_ms as f64), elapsed_ms));
        }
    }
    found
}
