//! Divides the counts by thread, task, stage, application, query, operator or label, or by several of those at once.

use std::borrow::Cow;
use std::collections::BTreeMap;

use hprofrs_model::spark::{OPERATOR_LABEL, QUERY_NAME_LABEL, STAGE_LABEL};
use hprofrs_model::{LabelsId, Map, Run, Section, Set, Symbols, ThreadId, TraceId};

use crate::Role;
use crate::spark::{OTHERS, stage_of};
use crate::task::application_of;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupBy {
    Thread,
    Task,
    /// Map against reduce, or Spark's stages.
    Stage,
    /// A JVM outside any job is an application of its own.
    Application,
    /// Of Spark, as the next.
    Query,
    Operator,
    /// Samples with equal labels, be they their thread's or their run's.
    Label,
    /// The same for one key.
    LabelKey(&'static str),
}

impl GroupBy {
    pub fn name(self) -> &'static str {
        match self {
            Self::Thread => "thread",
            Self::Task => "task",
            Self::Stage => "stage",
            Self::Application => "application",
            Self::Query => "query",
            Self::Operator => "operator",
            Self::Label => "label",
            Self::LabelKey(key) => key,
        }
    }

    /// For a title, as `stage and task`.
    pub fn names(all: &[Self]) -> Option<String> {
        (!all.is_empty()).then(|| Vec::from_iter(all.iter().map(|by| by.name())).join(" and "))
    }

    /// The group of a run's counts, unless their trace decides it.
    fn group_of_run(self, name: &str, run: &Run) -> String {
        let group = match (self, Role::of(run)) {
            (Self::Task, _) => Some(name.to_owned()),
            (Self::Stage, Some(role @ (Role::Map | Role::Reduce))) => Some(role.name().to_owned()),
            (Self::Application, _) => Some(application_of(name, run).to_owned()),
            (Self::Label | Self::LabelKey(_), _) => self.group_of_labels(run, []),
            _ => None,
        };
        group.unwrap_or_else(|| format!("(no {})", self.name()))
    }

    /// It may go by the trace's thread and labels, and not by its stack.
    fn group_of_trace(self, trace: TraceId, run: &Run, symbols: &Symbols) -> Option<String> {
        let thread = symbols.trace(trace).thread.map(|thread| symbols.thread_name(thread));
        let label = |key| symbols.label(trace, key);
        match self {
            Self::Thread => thread.map(str::to_owned),
            Self::Stage => match stage_of(trace, symbols) {
                Some(stage) => Some(format!("stage {stage}")),
                None => label(STAGE_LABEL).map(str::to_owned),
            },
            Self::Query => label(QUERY_NAME_LABEL).map(str::to_owned),
            Self::Operator => {
                let query = label(QUERY_NAME_LABEL)?;
                Some(
                    label(OPERATOR_LABEL)
                        .map_or(OTHERS.to_owned(), |operator| format!("{operator} in {query}")),
                )
            }
            Self::Label | Self::LabelKey(_) => self.group_of_labels(run, symbols.labels_of(trace)),
            Self::Task | Self::Application => None,
        }
    }

    fn group_of_labels<'a>(
        self,
        run: &'a Run,
        of_thread: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Option<String> {
        let of_run = run.labels.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let mut labels = BTreeMap::from_iter(of_run.chain(of_thread));
        labels.retain(|&key, _| self == Self::Label || key == self.name());
        let texts = Vec::from_iter(labels.into_iter().map(|(key, value)| format!("{key}:{value}")));
        (!texts.is_empty()).then(|| texts.join(", "))
    }
}

pub(crate) fn thread_names(symbols: &Symbols) -> impl Iterator<Item = &str> {
    (0..symbols.thread_count()).map(|index| symbols.thread_name(ThreadId::from_index(index)))
}

/// What tells a group from the others in one grouping.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    /// For a stage, since each application numbers its own.
    pub application: Option<String>,
    pub name: String,
}

/// Numbers the groups, and finds the one of each row.
pub(crate) struct Divider {
    by: Vec<GroupBy>,
    /// Each has a key for each grouping.
    pub keys: Set<Vec<Key>>,
    /// These three are of the current run.
    application: String,
    of_run: usize,
    of_trace: Map<(Option<ThreadId>, Option<LabelsId>), usize>,
}

impl Divider {
    pub fn new(by: Vec<GroupBy>) -> Self {
        Self { by, keys: Set::default(), application: String::new(), of_run: 0, of_trace: Map::default() }
    }

    /// Gives the run's own group.
    pub fn begin_run(&mut self, name: &str, run: &Run) -> usize {
        self.application = application_of(name, run).to_owned();
        let is_stage = matches!(Role::of(run), Some(Role::Map | Role::Reduce));
        let key = |&by: &GroupBy| Key {
            application: (by == GroupBy::Stage && is_stage).then(|| self.application.clone()),
            name: by.group_of_run(name, run),
        };
        self.of_run = self.keys.insert_full(self.by.iter().map(key).collect()).0;
        self.of_trace.clear();
        self.of_run
    }

    /// Each group's part of a section of the current run. The unlisted rows are the run's own.
    pub fn divide<'a>(
        &mut self,
        section: &'a Section,
        run: &Run,
        symbols: &Symbols,
    ) -> Vec<(usize, Cow<'a, Section>)> {
        let mut sites = section.rows.iter().chain(section.freed.iter());
        if sites.all(|(site, _)| self.group_of(site.trace, run, symbols) == self.of_run) {
            return vec![(self.of_run, Cow::Borrowed(section))];
        }
        let mut own = Section::new(section.head);
        (own.rows.unlisted, own.freed.unlisted) = (section.rows.unlisted, section.freed.unlisted);
        let mut parts = Map::from_iter([(self.of_run, own)]);
        let fresh = || Section::new(section.head);
        for (site, values) in section.rows.iter() {
            parts.entry(self.group_of(site.trace, run, symbols)).or_insert_with(fresh).rows.add(site, values);
        }
        for (site, values) in section.freed.iter() {
            parts
                .entry(self.group_of(site.trace, run, symbols))
                .or_insert_with(fresh)
                .freed
                .add(site, values);
        }
        parts.into_iter().map(|(group, part)| (group, Cow::Owned(part))).collect()
    }

    fn group_of(&mut self, id: TraceId, run: &Run, symbols: &Symbols) -> usize {
        let trace = symbols.trace(id);
        *self.of_trace.entry((trace.thread, trace.labels)).or_insert_with(|| {
            let mut keys = self.keys[self.of_run].clone();
            for (key, &by) in keys.iter_mut().zip(&self.by) {
                if let Some(name) = by.group_of_trace(id, run, symbols) {
                    *key =
                        Key { application: (by == GroupBy::Stage).then(|| self.application.clone()), name };
                }
            }
            self.keys.insert_full(keys).0
        })
    }
}
