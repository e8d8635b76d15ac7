//! Judges the tasks of a stage against each other.

use std::sync::Arc;

use hprofrs_model::spark::{Stage, Task};
use hprofrs_model::{Map, Measure, Rows};

/// A task that read this many times the median has had an uneven share.
const MORE_INPUT_BY: u64 = 3;
/// A smaller difference in records or bytes is no cause of anything.
const LEAST_MORE: (u64, u64) = (10_000, 8 << 20);
/// Such a task need only be somewhat slower. In a short job most of its peers' time is the warming of their JVMs.
const LEAST_DELAY_BY_INPUT_MS: u64 = 250;
/// Any other has to take this many times the median, and this much more.
const SLOWER_BY: u64 = 3;
const LEAST_DELAY_MS: u64 = 2000;
/// The first task of a stage on an executor loads and interprets its code, which takes seconds.
const LEAST_COLD_CPU_MS: u64 = 3000;
const LEAST_COLD_DELAY_MS: u64 = 15_000;

/// A stage with a task that held it up.
#[derive(Clone, Debug)]
pub(crate) struct Skew {
    pub stage: Arc<Stage>,
    pub task: Task,
    pub has_more_input: bool,
    pub application: String,
    pub query: Option<String>,
    /// The task's samples from when it had outlasted its peers, by operator. Outside a query that is empty.
    pub stacks: Map<(Measure, String), Rows>,
}

impl Skew {
    pub(super) fn judge(stage: &Arc<Stage>, application: &str) -> Option<Self> {
        let median = stage.median;
        let has_more_input = |task: &Task| {
            let is_more = |own: u64, usual: u64, least| own / MORE_INPUT_BY >= usual && own - usual >= least;
            is_more(task.effort.records, median.records, LEAST_MORE.0)
                || is_more(task.effort.bytes, median.bytes, LEAST_MORE.1)
        };
        let is_slow = |task: &&Task| {
            let (ms, delay) = (task.effort.ms, task.effort.ms.saturating_sub(median.ms));
            let is_beyond_warming = !task.is_cold
                || delay >= LEAST_COLD_DELAY_MS
                || task.effort.cpu_ms.saturating_sub(median.cpu_ms) >= LEAST_COLD_CPU_MS;
            // On a busy machine a peer may have waited for a core as long as this task worked.
            let more_work = delay.max(task.effort.cpu_ms.saturating_sub(median.cpu_ms));
            has_more_input(task) && more_work >= LEAST_DELAY_BY_INPUT_MS
                || ms / SLOWER_BY >= median.ms && delay >= LEAST_DELAY_MS && is_beyond_warming
        };
        let slow = stage.outliers.iter().filter(is_slow).filter(|_| stage.tasks > 0);
        let task = slow.max_by_key(|task| (has_more_input(task), task.effort.ms))?;
        Some(Self {
            stage: stage.clone(),
            task: task.clone(),
            has_more_input: has_more_input(task),
            application: application.to_owned(),
            query: None,
            stacks: Map::default(),
        })
    }

    pub fn delay_ms(&self) -> u64 {
        self.task.effort.ms.saturating_sub(self.stage.median.ms)
    }
}

#[cfg(test)]
mod tests {
    use hprofrs_model::spark::Effort;

    use super::*;

    #[test]
    fn input_or_a_long_delay_makes_skew_and_warming_up_does_not() {
        let effort = |ms, cpu_ms, records| Effort { ms, cpu_ms, records, ..Effort::default() };
        for (case, effort_of_task, is_cold, expected) in [
            ("a hot key", effort(700, 650, 950_000), true, Some(true)),
            ("a hot key that costs nothing", effort(210, 160, 950_000), false, None),
            ("a first task", effort(6000, 2000, 7000), true, None),
            ("a first task with dear rows", effort(6000, 5500, 7000), true, Some(false)),
            ("a later task that waits", effort(6000, 150, 7000), false, Some(false)),
            ("a hiccup", effort(1500, 150, 7000), false, None),
        ] {
            let outliers = vec![Task { effort: effort_of_task, is_cold, ..Task::default() }];
            let stage = Stage { tasks: 8, median: effort(200, 150, 7000), outliers, ..Stage::default() };
            assert_eq!(Skew::judge(&stage.into(), "").map(|skew| skew.has_more_input), expected, "{case}");
        }
    }
}
