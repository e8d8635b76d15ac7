//! A lock that threads spend much of their time waiting for.

use hprofrs_model::{Map, Measure, Site};

use super::case::Case;
use super::trail::Trail;
use super::{Kind, Symptom};
use crate::units;

const LEAST_WAIT_NS: u64 = 1_000_000_000;
/// Threads that wait on average.
const LEAST_WAITERS: f64 = 0.5;
/// Of the CPU time, since one waiting thread is nothing beside fifty that run.
const LEAST_SHARE_OF_CPU: f64 = 0.2;

pub(super) fn check(&Case { task, run, symbols, .. }: &Case<'_>) -> Option<Symptom> {
    // Threads that start together wait for each other to load and set up the same classes, once.
    let lasts = |site: Site| {
        let mut methods = symbols.frames_of(site.trace).iter().map(|&frame| symbols.method_name_at(frame));
        !methods.any(|method| matches!(method, "loadClass" | "<clinit>"))
    };
    let waits = run.whole(Measure::Locks).rows;
    let mut by_class: Map<_, u64> = Map::default();
    for (site, values) in waits.iter().filter(|row| lasts(row.0)) {
        let sum = by_class.entry(site.class).or_default();
        *sum = sum.saturating_add(values.weight);
    }
    let (class, waited_ns) = by_class.into_iter().max_by_key(|lock| lock.1)?;
    let elapsed_ms = task.elapsed_ms().filter(|&ms| ms > 0)?;
    let waiters = waited_ns as f64 / 1e6 / elapsed_ms as f64;
    let is_much =
        waiters >= LEAST_WAITERS && waited_ns as f64 >= LEAST_SHARE_OF_CPU * task.cpu_ns.unwrap_or(0) as f64;
    if waited_ns < LEAST_WAIT_NS || !is_much {
        return None;
    }
    let statement = format!(
        "Threads waited {} in {} for a lock of class {}, {waiters:.1} of them at a time",
        units::nanos(waited_ns),
        units::millis(elapsed_ms as f64),
        symbols.name(class?),
    );
    let is_of_lock = |row: &(Site, _)| row.0.class == class && lasts(row.0);
    let holders = run.whole(Measure::Holders).rows;
    let has_code =
        |site: Site| symbols.frames_of(site.trace).iter().any(|&it| !symbols.class_at(it).starts_with('<'));
    let held = || holders.iter().filter(is_of_lock);
    let known_ns = held().filter(|row| has_code(row.0)).map(|row| row.1.weight).fold(0, u64::saturating_add);
    let trail = if known_ns >= waited_ns / 2 {
        Trail::new(Measure::Holders, "of that time it was held in", held())
    } else {
        Trail::new(Measure::Locks, "of that time was spent in", waits.iter().filter(is_of_lock))
    };
    Some(Symptom { trail: Some(trail), ..Symptom::new(Kind::ContendedLock, waited_ns, statement) })
}
