//! What the checks know of one run.

use hprofrs_model::{Enforcer, Fact, Limits, Moment, Part, Run, Symbols};

use super::trend::Trend;
use crate::{State, Task, units};

pub(super) const MIB: u64 = 1 << 20;

pub(super) struct Case<'a> {
    pub task: &'a Task,
    pub run: &'a Run,
    pub symbols: &'a Symbols,
    pub limits: Limits,
    /// Up to [`Self::last`].
    pub moments: Vec<Moment>,
}

impl<'a> Case<'a> {
    pub fn new(task: &'a Task, run: &'a Run, symbols: &'a Symbols) -> Self {
        /// A JVM that shuts down in good order frees memory first.
        const SHUTDOWN_MS: u64 = 3000;
        let mut moments = Vec::from_iter(run.moments().copied());
        if let Some(end_ms) =
            moments.last().map(|last| last.time_ms).filter(|_| run.fact(Fact::Signal).is_some())
        {
            let ending =
                moments.iter().enumerate().filter(|(_, it)| it.time_ms.saturating_add(SHUTDOWN_MS) >= end_ms);
            moments.truncate(ending.max_by_key(|(_, it)| it.used_bytes()).map_or(0, |(at, _)| at + 1));
        }
        Self { task, run, symbols, limits: run.limits(), moments }
    }

    pub fn last(&self) -> Option<&Moment> {
        self.moments.last()
    }

    pub fn trend(&self, figure: impl Fn(&Moment) -> Option<u64>) -> Trend {
        Trend::of_moments(&self.moments, figure)
    }

    pub fn trend_of(&self, parts: &[Part]) -> Trend {
        self.trend(|moment| Some(parts.iter().map(|&part| moment.parts[part]).fold(0, u64::saturating_add)))
    }

    pub fn ran_out_of(&self, what: &str) -> bool {
        self.run.fact(Fact::OutOfMemory) == Some(what)
    }

    /// Not an old profile from a pipe, whose state is `unknown` but which gives no sign of life.
    pub fn may_still_run(&self) -> bool {
        self.task.state == State::KilledOrRunning
            && self.run.fact(Fact::Running) != Some("unknown")
            && [Fact::Signal, Fact::OutOfMemory].iter().all(|&fact| self.run.fact(fact).is_none())
    }

    /// How the JVM was ended from outside, if it was or may have been.
    fn end(&self) -> Option<String> {
        match (self.task.state, self.run.fact(Fact::Signal)) {
            (_, Some(signal)) => Some(format!("Stopped by {signal}")),
            (State::Killed, _) => Some("Killed".to_owned()),
            (State::KilledOrRunning, _) => Some("Last seen".to_owned()),
            _ => None,
        }
    }

    /// `Killed at 1.98 of 2.00 GiB`
    pub fn death_at_limit(&self) -> Option<String> {
        let (limit, last, end) = (self.limits.memory?, self.last()?, self.end()?);
        let is_killed = self.run.fact(Fact::Signal).is_none();
        // YARN also signals containers that have done their work, and lets none go that is below its size.
        // The kernel sends no SIGTERM, and strikes between two of our looks.
        let least = match limit.enforcer {
            Enforcer::Yarn => 0.99,
            _ if is_killed => 0.9,
            _ => return None,
        };
        let rise = self.trend(|moment| Some(moment.used_bytes())).rise().filter(|_| is_killed);
        let next_second = rise.map_or(0.0, |rise| rise.per_second);
        (last.used_bytes() as f64 + next_second >= least * limit.bytes as f64)
            .then(|| format!("{end} at {}", units::bytes_of(last.used_bytes(), limit.bytes)))
    }

    /// Something may have enforced a limit that the JVM could not see.
    pub fn death_without_limit(&self) -> Option<String> {
        let last = self.last().filter(|_| self.limits.memory.is_none())?;
        let end = match self.task.state {
            State::Killed => "Killed",
            State::KilledOrRunning => "Last seen",
            _ => return None,
        };
        Some(format!("{end} with {} resident", units::bytes(last.resident_bytes())))
    }
}
