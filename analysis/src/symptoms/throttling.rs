//! Time that a cgroup's CPU quota withheld.

use hprofrs_model::Measure;

use super::case::Case;
use super::trail::Trail;
use super::{Kind, Symptom};
use crate::units;

/// Of the elapsed time. Any JVM under a quota is throttled for a moment as it starts.
const LEAST_SHARE: f64 = 0.25;
const LEAST_MS: u64 = 1000;

pub(super) fn check(case: &Case<'_>) -> Option<Symptom> {
    let throttled_ms =
        case.run.gauges.iter().filter_map(|gauge| gauge.throttled_us).fold(0, u64::saturating_add) / 1000;
    let elapsed_ms = case.task.elapsed_ms()?;
    if throttled_ms < LEAST_MS || (throttled_ms as f64) < LEAST_SHARE * elapsed_ms as f64 {
        return None;
    }
    let quota =
        case.limits.cpu_millicores.map(|millicores| format!(" of {} cores", millicores as f64 / 1000.0));
    let statement = format!(
        "The CPU quota{} held threads back for {} in {}, summed over CPUs",
        quota.unwrap_or_default(),
        units::millis(throttled_ms as f64),
        units::millis(elapsed_ms as f64)
    );
    let trail = Trail::new(Measure::Cpu, "of the CPU time went to", case.run.whole(Measure::Cpu).rows.iter());
    Some(Symptom { trail: Some(trail), ..Symptom::new(Kind::CpuThrottling, throttled_ms, statement) })
}
