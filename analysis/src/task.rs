//! One profiled JVM as a row in a table of tasks.

use hprofrs_model::spark::DRIVER;
use hprofrs_model::{Fact, Gauge, Measure, Run, Section, Span};

/// What a JVM does in a job. Tasks of one role are each other's peers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    Map,
    Reduce,
    Executor,
    Driver,
}

impl Role {
    pub fn of(run: &Run) -> Option<Self> {
        // attempt_TIME_JOB_KIND_TASK_TRY
        match run.fact(Fact::Attempt).and_then(|attempt| attempt.rsplit('_').nth(2)) {
            Some("m") => Some(Self::Map),
            Some("r") => Some(Self::Reduce),
            _ => run.fact(Fact::Executor).map(|id| if id == DRIVER { Self::Driver } else { Self::Executor }),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Map => "map",
            Self::Reduce => "reduce",
            Self::Executor => "executor",
            Self::Driver => DRIVER,
        }
    }
}

pub(crate) fn name_of(run: &Run, origin: &str) -> String {
    let fact = |fact| run.fact(fact).map(str::to_owned);
    fact(Fact::Attempt)
        .or_else(|| fact(Fact::Executor).map(|id| if id == DRIVER { id } else { format!("executor {id}") }))
        .or_else(|| fact(Fact::Task))
        .or_else(|| fact(Fact::Container))
        .unwrap_or_else(|| origin.to_owned())
}

pub(crate) fn name_of_series(run: &Run) -> String {
    let fact = |fact| run.fact(fact).unwrap_or("?");
    name_of(run, &format!("{} (pid {})", fact(Fact::Main), fact(Fact::Pid)))
}

/// A JVM outside any job is an application of its own.
pub(crate) fn application_of<'a>(name: &'a str, run: &'a Run) -> &'a str {
    run.fact(Fact::Application).unwrap_or(if Role::of(run).is_some() { "(no application)" } else { name })
}

/// For an executor, whose own name is unique only within its application.
pub(crate) fn full_name(name: &str, run: &Run) -> Option<String> {
    run.fact(Fact::Executor)
        .and(run.fact(Fact::Application))
        .map(|application| format!("{application} {name}"))
}

/// What had become of a JVM when its profile was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum State {
    Finished,
    Killed,
    Running,
    /// Nothing tells which, as when the profile came through a pipe.
    KilledOrRunning,
    /// It failed to start, or ended before the agent's first write.
    NeverRecorded,
    /// The copy that was read lacks the end of what the agent wrote.
    CutOff,
}

impl State {
    pub fn of(run: &Run) -> Self {
        match run.fact(Fact::Running) {
            _ if !run.is_unfinished() => Self::Finished,
            Some("y") => Self::Running,
            Some("cut") => Self::CutOff,
            _ if run.gauges.is_empty() && !run.sections.iter().any(Section::has_counts) => {
                Self::NeverRecorded
            }
            Some(_) => Self::KilledOrRunning,
            None => Self::Killed,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Finished => "finished",
            Self::Killed => "killed",
            Self::Running => "running",
            Self::KilledOrRunning => "killed or running",
            Self::NeverRecorded => "never recorded",
            Self::CutOff => "cut off",
        }
    }

    /// Completes the sentence "The JVM ...".
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Finished => "finished its profile",
            Self::Killed => "was killed, unless this is a copy made while it ran",
            Self::Running => "still runs",
            Self::KilledOrRunning => "was killed, or still runs",
            Self::NeverRecorded => "failed to start, or ended before the agent's first write",
            Self::CutOff => "may have finished, but the rest of its profile is cut off",
        }
    }
}

fn has_safepoint_bias(run: &Run, measure: Measure) -> bool {
    let is_biased = match measure {
        // The original agent, which records no facts, had no other way.
        Measure::Cpu => run.fact(Fact::Sampler).map_or(run.fact(Fact::Agent).is_none(), |it| it != "signal"),
        Measure::Wall => run.fact(Fact::WallSampler) != Some("signal"),
        _ => false,
    };
    is_biased && !run.is_imported() && run.sections_of(measure).any(|section| section.total() > 0)
}

/// What makes a task a straggler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Criterion {
    Elapsed,
    /// Spark's executors all live as long as the job, so only their work tells them apart.
    Cpu,
}

#[derive(Clone, Debug)]
pub struct Straggler {
    pub by: Criterion,
    pub ms: u64,
    pub peers_median_ms: u64,
    /// Largest excess first. Empty if no method stands out from the sampling error, as when the task waited.
    pub methods: Vec<Excess>,
}

/// The self time of a method in a straggler, and its mean in the peers that kept up.
#[derive(Clone, Debug)]
pub struct Excess {
    pub name: String,
    pub ms: f64,
    pub peers_ms: f64,
}

/// The selected part of one run. A figure is `None` where the run does not record it.
#[derive(Clone, Debug)]
pub struct Task {
    /// The attempt, executor or container, or else where the run was read from.
    pub name: String,
    /// Of the runs that it was made from: one for each rotated file, and none if the agent recorded none.
    pub ids: Vec<String>,
    pub role: Option<Role>,
    pub state: State,
    /// Its place in [`crate::Aggregate::groups`], unless threads decide the groups.
    pub group: Option<usize>,
    /// The run's id, facts, labels, losses, warnings, deadlocks and gauges. It holds no counts.
    pub run: Run,
    pub span: Option<Span>,
    /// From the samples, or without them from the process's own clock.
    pub cpu_ns: Option<u64>,
    pub allocated_bytes: Option<u64>,
    pub peak_resident_bytes: Option<u64>,
    pub peak_heap_bytes: Option<u64>,
    /// The part of the elapsed time, from 0 to 1, for which garbage collection paused the program.
    pub gc_share: Option<f64>,
    pub straggler: Option<Straggler>,
    /// The measures whose stacks it took at safepoints, where lines are not those that ran.
    pub at_safepoints: Vec<Measure>,
}

impl Task {
    /// Its [`Self::run`] is left for the caller to move in.
    pub(crate) fn new(name: String, state: State, run: &Run) -> Self {
        let process = run.gauges.iter().cloned().reduce(|mut whole, next| {
            whole.absorb(&next);
            whole
        });
        let Gauge { span, resident_bytes, heap_used_bytes, gc_pause_us, cpu_us, .. } =
            process.unwrap_or_default();
        let sampled_ns = (run.sections_of(Measure::Cpu))
            .filter_map(|section| Some(section.total().saturating_mul(section.head.interval?)))
            .reduce(u64::saturating_add);
        Self {
            name,
            ids: Vec::new(),
            role: Role::of(run),
            state,
            group: None,
            span: run.span(),
            cpu_ns: sampled_ns.or(cpu_us.map(|micros| micros.saturating_mul(1000))),
            allocated_bytes: run
                .sections_of(Measure::Allocated)
                .map(Section::total)
                .reduce(u64::saturating_add),
            peak_resident_bytes: resident_bytes,
            peak_heap_bytes: heap_used_bytes,
            gc_share: (gc_pause_us.filter(|_| span.millis() > 0))
                .map(|micros| (micros as f64 / 1000.0 / span.millis() as f64).min(1.0)),
            straggler: None,
            at_safepoints: Measure::ALL.into_iter().filter(|&it| has_safepoint_bias(run, it)).collect(),
            run: Run::default(),
        }
    }

    /// Time for which a CPU quota held it back.
    pub fn throttled_us(&self) -> Option<u64> {
        self.run.gauges.iter().filter_map(|gauge| gauge.throttled_us).reduce(u64::saturating_add)
    }

    pub fn elapsed_ms(&self) -> Option<u64> {
        self.span.map(Span::millis)
    }
}
