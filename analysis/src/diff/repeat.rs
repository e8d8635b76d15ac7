//! One run of a side, and how much of its program it covers.

use hprofrs_model::Fact;

use crate::{Aggregate, State, Task, TimeBound};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// The program ran to its end, so the totals are the cost of its work.
    Whole,
    /// The recording was stopped and the program went on, so only the rates mean anything.
    Stopped,
    /// The JVM was killed or still runs.
    Unfinished,
}

/// It may be a whole job.
pub struct Repeat<'a> {
    /// For warnings.
    pub name: String,
    pub profile: &'a Aggregate,
    pub extent: Extent,
    /// The unfinished JVMs of a job that counts as whole.
    pub killed_tasks: usize,
    /// The mean time for which a JVM was recorded, unless one of them ran to its end.
    pub(super) elapsed_ms: Option<f64>,
}

impl<'a> Repeat<'a> {
    /// `until` is the end of the selected time.
    pub fn new(name: String, profile: &'a Aggregate, until: Option<TimeBound>) -> Self {
        let tasks = profile.tasks.iter().filter(|task| task.state != State::NeverRecorded);
        let extents = tasks.clone().map(|task| extent_of(task, until));
        let count = |extent| extents.clone().filter(|&it| it == extent).count();
        let unfinished = count(Extent::Unfinished);
        // YARN kills the last tasks of a job that succeeds, and speculative attempts that lose.
        let is_job = profile.tasks.iter().any(|task| task.role.is_some());
        let (extent, killed_tasks) = if unfinished > 0 && !(is_job && unfinished < tasks.clone().count()) {
            (Extent::Unfinished, 0)
        } else if count(Extent::Stopped) > count(Extent::Whole) {
            (Extent::Stopped, 0)
        } else {
            (Extent::Whole, unfinished)
        };
        let times = Vec::from_iter(tasks.filter_map(Task::elapsed_ms).map(|ms| ms as f64));
        let elapsed_ms = Some(times.iter().sum::<f64>() / times.len() as f64)
            .filter(|&ms| ms > 0.0 && (extent == Extent::Stopped || count(Extent::Whole) == 0));
        Self { name, profile, extent, killed_tasks, elapsed_ms }
    }
}

impl<'a> From<&'a Aggregate> for Repeat<'a> {
    fn from(profile: &'a Aggregate) -> Self {
        Self::new("a run".into(), profile, None)
    }
}

fn extent_of(task: &Task, until: Option<TimeBound>) -> Extent {
    let time = |fact| task.run.fact(fact).and_then(|time| time.parse::<u64>().ok());
    let started = time(Fact::Started);
    // The series of a flight recording is from when its JVM started.
    let start_up_ms = if task.run.is_imported() { 60_000 } else { 0 };
    let fills_window = until
        .zip(task.span)
        .is_some_and(|(until, span)| span.end_ms >= until.resolve(started.unwrap_or(span.start_ms)));
    match task.run.fact(Fact::Ended) {
        _ if fills_window => Extent::Stopped,
        Some("stopped" | "rotated" | "dump") => Extent::Stopped,
        Some("oom") => Extent::Unfinished,
        _ if task.run.is_unfinished() => Extent::Unfinished,
        // Its first rotated file is gone.
        _ if time(Fact::Series).is_some_and(|series| Some(series.saturating_add(start_up_ms)) < started) => {
            Extent::Stopped
        }
        _ => Extent::Whole,
    }
}
