//! Which part of the input counts.

use hprofrs_model::{Fact, Run, Symbols, TraceId};

use crate::window::Window;
use crate::{GroupBy, LabelChoice, Pattern, Role, application, task};

fn any_matches(patterns: &[Pattern], name: &str) -> bool {
    patterns.iter().any(|pattern| pattern.matches(name))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TimeBound {
    /// Milliseconds after each run's own start.
    AfterStart(u64),
    /// Milliseconds since 1970 UTC.
    At(u64),
}

impl TimeBound {
    /// In milliseconds since 1970 UTC.
    pub fn resolve(self, start_ms: u64) -> u64 {
        match self {
            Self::AfterStart(offset) => start_ms.saturating_add(offset),
            Self::At(time) => time,
        }
    }
}

/// The selectors that all reading commands share. Within one list, any pattern may match.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub since: Option<TimeBound>,
    pub until: Option<TimeBound>,
    pub threads: Vec<Pattern>,
    pub tasks: Vec<Pattern>,
    pub frames: Vec<Pattern>,
    pub labels: LabelChoice,
    pub group_by: Vec<GroupBy>,
    /// For sections that record none.
    pub interval_ns: Option<u64>,
}

impl Selection {
    pub fn narrows_time(&self) -> bool {
        self.since.is_some() || self.until.is_some()
    }

    pub fn narrows_traces(&self) -> bool {
        !self.threads.is_empty() || !self.frames.is_empty() || !self.labels.is_empty()
    }

    /// `origin` is where the run was read from.
    pub(crate) fn wants_run(&self, name: &str, origin: &str, run: &Run) -> bool {
        if self.tasks.is_empty() {
            return true;
        }
        let ids =
            [Fact::Container, Fact::Task, Fact::Application].into_iter().filter_map(|fact| run.fact(fact));
        let ids = Vec::from_iter(ids.chain(Role::of(run).map(Role::name)).chain([name]));
        let labels = run.labels.iter().map(|(key, value)| format!("{key}:{value}"));
        let series = run.fact(Fact::Series).map(|_| task::name_of_series(run));
        let others = Vec::from_iter(labels.chain(series).chain(task::full_name(name, run)));
        self.tasks.iter().any(|pattern| {
            // `--task map` must not take all of mapreduce.log, nor any pattern all that lies below /data.
            let is_role = [Role::Map, Role::Reduce].iter().any(|role| role.name() == pattern.0);
            let file = if pattern.0.contains(std::path::is_separator) {
                origin
            } else {
                application::file_name(origin)
            };
            ids.iter().copied().chain(others.iter().map(String::as_str)).any(|id| pattern.matches(id))
                || (!is_role && pattern.matches(file))
        })
    }

    pub(crate) fn window(&self, run_start_ms: u64) -> Window {
        let [since, until] = [self.since, self.until].map(|moment| Some(moment?.resolve(run_start_ms)));
        Window { since, until }
    }

    /// Whether each trace, by its index, has a wanted thread, frame and labels.
    pub(crate) fn wanted_traces(&self, symbols: &Symbols) -> Vec<bool> {
        let methods: Vec<bool> = (0..symbols.method_count())
            .map(hprofrs_model::MethodId::from_index)
            .map(|method| any_matches(&self.frames, &symbols.qualified_name(method)))
            .collect();
        let has_frame = |trace| {
            symbols.frames_of(trace).iter().any(|&frame| methods[symbols.frame(frame).method.index()])
        };
        let has_thread = |trace| {
            let thread = symbols.trace(trace).thread;
            thread.is_some_and(|id| any_matches(&self.threads, symbols.thread_name(id)))
        };
        let mut has_labels = self.labels.test(symbols);
        (0..symbols.trace_count())
            .map(TraceId::from_index)
            .map(|id| {
                (self.threads.is_empty() || has_thread(id))
                    && (self.frames.is_empty() || has_frame(id))
                    && has_labels(id)
            })
            .collect()
    }
}
