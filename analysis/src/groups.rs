//! Divides the counts by thread, task, stage or label.

use hprofrs_model::{Run, Set, Symbols, ThreadId, TraceId, names};

use crate::Role;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupBy {
    Thread,
    Task,
    /// Map against reduce, or Spark's stages.
    Stage,
    /// Runs with equal labels.
    Label,
}

impl GroupBy {
    pub fn name(self) -> &'static str {
        match self {
            Self::Thread => "thread",
            Self::Task => "task",
            Self::Stage => "stage",
            Self::Label => "label",
        }
    }

    /// The group of a run's counts, unless their thread decides it.
    pub fn group_of_run(self, name: &str, run: &Run) -> String {
        match (self, Role::of(run)) {
            (Self::Task, _) => name.to_owned(),
            (Self::Stage, Some(role @ (Role::Map | Role::Reduce))) => role.name().to_owned(),
            (Self::Label, _) if !run.labels.is_empty() => {
                run.labels.iter().map(|(key, value)| format!("{key}:{value}")).collect::<Vec<_>>().join(", ")
            }
            _ => format!("(no {})", self.name()),
        }
    }

    fn group_of_thread(self, name: &str) -> Option<String> {
        match self {
            Self::Thread => Some(name.to_owned()),
            Self::Stage => names::spark_stage(name).map(|stage| format!("stage {stage}")),
            Self::Task | Self::Label => None,
        }
    }
}

pub(crate) fn thread_names(symbols: &Symbols) -> impl Iterator<Item = &str> {
    (0..symbols.thread_count()).map(|index| symbols.thread_name(ThreadId::from_index(index)))
}

/// Numbers the groups, and finds the one of each trace.
pub(crate) struct Divider {
    by: GroupBy,
    pub names: Set<String>,
    of_thread: Vec<Option<usize>>,
    of_run: usize,
}

impl Divider {
    pub fn new(by: GroupBy, symbols: &Symbols) -> Self {
        let mut names = Set::default();
        let of_thread =
            thread_names(symbols).map(|name| Some(names.insert_full(by.group_of_thread(name)?).0)).collect();
        Self { by, names, of_thread, of_run: 0 }
    }

    pub fn begin_run(&mut self, name: &str, run: &Run) {
        self.of_run = self.names.insert_full(self.by.group_of_run(name, run)).0;
    }

    pub fn group_of(&self, trace: Option<TraceId>, symbols: &Symbols) -> usize {
        let thread = trace.and_then(|trace| symbols.trace(trace).thread);
        thread.and_then(|thread| self.of_thread[thread.index()]).unwrap_or(self.of_run)
    }
}
