//! Counts what each stage, query and operator took, and then gives the staged rows their traces.
//!
//! The counting is a pass of its own over the spool, which keeps no stacks. From it follows which stages and queries
//! are dear enough to keep theirs apart.

use hprofrs_model::spark::{
    JOB_LABEL, Notes, OPERATOR_LABEL, QUERY_LABEL, QUERY_NAME_LABEL, STAGE_LABEL, TASK_LABEL,
};
use hprofrs_model::{
    Fact, Map, Measure, MethodId, Run, Set, Site, StackId, Symbols, Thread, ThreadId, Trace, TraceId, Values,
    names,
};

use super::costs::Costs;
use super::operators::{self, Clue, Place};
use super::queries::Queries;
use super::skew::Skew;
use super::staged::{Context, OTHERS, stage_of};
use super::summary::{Query, Spark, Stage};
use crate::ASSUMED_INTERVAL_NS;

/// So many of the dearest stages keep their own stacks, and as many queries. More do, up to the second number,
/// while all their rows are few: about as many as a page draws at once.
const KEPT: (usize, usize) = (100, 1000);
const FEW_ROWS: usize = 200_000;
/// Of the skewed stages, those with the longest delays.
const MOST_SKEWS: usize = 100;

/// The rows of one context that are booked to one operator.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Work {
    application: u32,
    place: u32,
    context: Context,
}

struct Booked {
    /// With all its labels and no frames. `None` if it is not selected.
    shown: Option<TraceId>,
    stage: u64,
    /// Its place among the names.
    query: Option<usize>,
    costs: Costs,
    rows: usize,
}

#[derive(Default)]
pub(crate) struct Census {
    /// By trace: whether a bare stack is selected.
    pub wanted_stacks: Vec<bool>,
    /// By application.
    notes: Map<String, Notes>,
    queries: Queries,
    clues_of_methods: Map<MethodId, Vec<Clue>>,
    clues_of_stacks: Map<StackId, usize>,
    clue_lists: Set<Vec<Clue>>,
    places: Set<Place>,
    works: Map<Work, Booked>,
    /// By application and stage.
    skews: Map<(usize, u64), Skew>,
    /// CPU time by trace.
    outside: Map<TraceId, u64>,
    /// These three are for the run at hand: its application, the work of a context with a list of clues, and what
    /// its rows' traces stand for while it is counted.
    application: usize,
    found: Map<(Context, usize), usize>,
    stand_ins: Set<(TraceId, Option<usize>)>,
    /// The applications that have a run in the collection.
    present: Set<usize>,
}

impl Census {
    /// For every run that is read, whether it is selected or not.
    pub fn note(&mut self, run: &Run) {
        if !run.spark.is_empty() {
            self.notes
                .entry(run.fact(Fact::Application).unwrap_or_default().to_owned())
                .or_default()
                .absorb(&run.spark);
        }
    }

    /// Call it for all runs before any is counted, and again before each is read.
    pub fn turn_to(&mut self, application: &str) {
        let entry = self.notes.entry(application.to_owned());
        self.application = entry.index();
        let notes = entry.or_default();
        if self.present.insert(self.application) {
            let skews = notes.stages.values().filter_map(|stage| Skew::judge(stage, application));
            self.skews.extend(skews.map(|skew| ((self.application, skew.stage.id), skew)));
            self.skews.sort_by_cached_key(|_, skew| std::cmp::Reverse(skew.delay_ms()));
        }
        self.found.clear();
        self.stand_ins.clear();
    }

    /// The trace under which a row goes to [`Self::count`].
    pub fn stand_in(
        &mut self,
        trace: TraceId,
        context: Option<Context>,
        symbols: &mut Symbols,
    ) -> Option<TraceId> {
        let work = match context {
            Some(context) => Some(self.work(trace, context, symbols)?),
            None => None,
        };
        Some(TraceId::from_index(self.stand_ins.insert_full((trace, work)).0))
    }

    /// The trace under which a staged row is shown, if it is selected.
    pub fn trace(&mut self, stack: TraceId, context: Context, symbols: &mut Symbols) -> Option<TraceId> {
        let work = self.work(stack, context, symbols)?;
        let trace = Trace { stack: symbols.trace(stack).stack, ..symbols.trace(self.works[work].shown?) };
        Some(symbols.intern_trace_of(trace))
    }

    fn work(&mut self, stack: TraceId, mut context: Context, symbols: &mut Symbols) -> Option<usize> {
        if !self.wanted_stacks[stack.index()] {
            return None;
        }
        let key = (context, self.clues(symbols.trace(stack).stack, symbols));
        if let Some(&work) = self.found.get(&key) {
            return Some(work);
        }
        let stage = stage_of(context.trace, symbols).unwrap_or_default();
        let (application, notes) = self.notes.get_index(self.application)?;
        let noted = notes.stages.get(&stage);
        // Of the tasks that ran long, only those count by themselves that the driver has named.
        context.task.take_if(|&mut task| noted.is_some_and(|it| it.outliers.iter().all(|it| it.id != task)));
        let id = symbols.label(context.trace, QUERY_LABEL).and_then(|id| id.parse().ok());
        let prefix = if self.present.len() > 1 { format!("{application} ") } else { String::new() };
        let execution = id.map(|id| self.queries.enter(self.application, id, notes, &prefix));
        let place = execution.map_or(Place::Nodes(Vec::new()), |it| {
            operators::locate(&it.tree, stage, &self.clue_lists[key.1])
        });
        let (query, operator) = execution.map(|it| (it.query, it.label(&place))).unzip();
        let work = Work {
            application: self.application as u32,
            place: self.places.insert_full(place).0 as u32,
            context,
        };
        let entry = self.works.entry(work);
        self.found.insert(key, entry.index());
        entry.or_insert_with(|| {
            let added = [
                (JOB_LABEL, noted.and_then(|it| it.job).map(|job| job.to_string())),
                (TASK_LABEL, context.task.map(|task| task.to_string())),
                (QUERY_NAME_LABEL, query.map(|query| self.queries.name(query).to_owned())),
                (OPERATOR_LABEL, operator),
            ];
            let shown = relabel(context.trace, added.into_iter().filter(|it| it.1.is_some()), symbols);
            Booked { shown: Some(shown), stage, query, costs: Costs::default(), rows: 0 }
        });
        self.found.get(&key).copied()
    }

    fn clues(&mut self, stack: StackId, symbols: &Symbols) -> usize {
        *self.clues_of_stacks.entry(stack).or_insert_with(|| {
            let mut list = Vec::new();
            for id in symbols.stack(stack).iter().rev().map(|&frame| symbols.frame(frame).method) {
                let method = symbols.method(id);
                let find = || operators::clues(symbols.name(method.class), symbols.name(method.name));
                list.extend_from_slice(self.clues_of_methods.entry(id).or_insert_with(find));
            }
            list.dedup();
            self.clue_lists.insert_full(list).0
        })
    }

    /// Its traces are from [`Self::stand_in`].
    pub fn count(&mut self, run: &Run, symbols: &Symbols) {
        for section in &run.sections {
            let measure = section.head.measure;
            let scale =
                if measure.is_samples() { section.head.interval.unwrap_or(ASSUMED_INTERVAL_NS) } else { 1 };
            for (site, values) in section.rows.iter() {
                let (amount, (trace, work)) =
                    (values.weight.saturating_mul(scale), self.stand_ins[site.trace.index()]);
                let Some((work, booked)) = work.and_then(|work| self.works.get_index_mut(work)) else {
                    if measure == Measure::Cpu {
                        let sum = self.outside.entry(trace).or_default();
                        *sum = sum.saturating_add(amount);
                    }
                    continue;
                };
                let mut costs = Costs {
                    waiting_ns: if measure == Measure::Wall && symbols.is_waiting(trace) {
                        amount
                    } else {
                        0
                    },
                    ..Costs::default()
                };
                costs.amounts[measure as usize] = amount;
                booked.costs += costs;
                booked.rows += 1;
                let skew = self.skews.get_full_mut(&(self.application, booked.stage));
                if let Some((rank, _, skew)) = skew.filter(|it| work.context.task == Some(it.2.task.id))
                    && rank < MOST_SKEWS
                    && measure.is_samples()
                {
                    let operator = booked.shown.and_then(|shown| symbols.label(shown, OPERATOR_LABEL));
                    skew.stacks
                        .entry((measure, operator.unwrap_or_default().to_owned()))
                        .or_default()
                        .add(Site::from(trace), Values::samples(values.weight));
                }
            }
            for (site, values) in section.freed.iter() {
                if let Some(work) = self.stand_ins[site.trace.index()].1 {
                    let level = &mut self.works[work].costs.amounts[measure as usize];
                    *level = level.saturating_sub(values.weight);
                }
            }
        }
    }

    /// Once all runs are counted. `wanted` tells of each trace whether its thread and labels are selected.
    pub fn select(&mut self, wanted: &[bool]) {
        self.works
            .values_mut()
            .for_each(|booked| booked.shown = booked.shown.filter(|trace| wanted[trace.index()]));
    }

    fn selected(&self) -> impl Iterator<Item = (&Work, &Booked, TraceId)> {
        self.works
            .iter()
            .filter_map(|(work, booked)| Some((work, booked, booked.shown?)))
            .filter(|it| !it.1.costs.is_zero())
    }

    /// `None` if no run is Spark's.
    pub fn summary(&mut self, symbols: &Symbols) -> Option<Spark> {
        if self.works.is_empty() && self.outside.is_empty() {
            return None;
        }
        let mut skews = std::mem::take(&mut self.skews);
        let applications = Vec::from_iter(self.notes.keys().map(String::as_str));
        let (mut in_tasks, mut by_query, mut stages) =
            (Costs::default(), Map::<_, Map<_, Costs>>::default(), Map::default());
        for (work, booked, trace) in self.selected() {
            let (application, query) =
                (work.application as usize, booked.query.map(|it| self.queries.name(it)));
            let fresh = || Stage {
                application: applications[application].to_owned(),
                id: booked.stage,
                query: query.map(str::to_owned),
                note: self.notes[application].stages.get(&booked.stage).cloned(),
                costs: Costs::default(),
            };
            stages.entry((application, booked.stage)).or_insert_with(fresh).costs += booked.costs;
            in_tasks += booked.costs;
            let Some((place, operator)) = booked.query.zip(symbols.label(trace, OPERATOR_LABEL)) else {
                continue;
            };
            *by_query.entry(place).or_default().entry(operator.to_owned()).or_default() += booked.costs;
            if let Some(skew) = skews.get_mut(&(application, booked.stage)) {
                skew.query = query.map(str::to_owned);
            }
        }
        skews.retain(|key, _| stages.contains_key(key));
        stages.sort_keys();
        let mut outside = Map::<_, u64>::default();
        for (&trace, &nanos) in &self.outside {
            let sum = outside.entry(super::outside::cause(trace, symbols)).or_default();
            *sum = sum.saturating_add(nanos);
        }
        outside.sort_by(|_, a, _, b| b.cmp(a));
        Some(Spark {
            queries: Query::list(&self.queries, by_query, &applications),
            stages: stages.into_values().collect(),
            in_tasks,
            outside_tasks: outside.into_iter().collect(),
            skews: skews.into_values().collect(),
            is_compared_by_query: false,
            judged_applications: self
                .notes
                .iter()
                .filter(|it| !it.1.stages.is_empty())
                .map(|it| it.0.clone())
                .collect(),
        })
    }

    /// Lets the lighter stages share their traces, and the lighter queries too. Gives a warning if there are any.
    pub fn fold(&mut self, symbols: &mut Symbols) -> Option<String> {
        let (stages, all_stages) = self.dearest(|work, booked| Some((work.application, booked.stage)));
        let (queries, _) = self.dearest(|_, booked| booked.query);
        let mut threads = Map::<String, ThreadId>::default();
        for (_, booked) in
            self.works.iter_mut().filter(|it| !stages.contains(&(it.0.application, it.1.stage)))
        {
            let Some(mut trace) = booked.shown.filter(|_| stages.len() < all_stages) else { continue };
            let mut changes = vec![
                (STAGE_LABEL, Some(OTHERS.to_owned())),
                (JOB_LABEL, None),
                (TASK_LABEL, None),
                (QUERY_LABEL, None),
            ];
            if booked.query.is_some_and(|query| !queries.contains(&query)) {
                changes.extend([(QUERY_NAME_LABEL, Some(OTHERS.to_owned())), (OPERATOR_LABEL, None)]);
            }
            if let Some(thread) = symbols
                .trace(trace)
                .thread
                .filter(|&it| names::spark_stage(symbols.thread_name(it)).is_some())
            {
                let (like, pool) =
                    (symbols.thread(thread), names::without_numbers(symbols.thread_name(thread)));
                let name = symbols.intern_name(&pool);
                let thread =
                    *threads.entry(pool).or_insert_with(|| symbols.add_thread(Thread { name, ..like }));
                trace = symbols.intern_trace_of(Trace { thread: Some(thread), ..symbols.trace(trace) });
            }
            booked.shown = Some(relabel(trace, changes, symbols));
        }
        (stages.len() < all_stages).then(|| {
            format!(
                "of {all_stages} stages only the {} dearest keep their stacks apart, and the rest are grouped as {OTHERS}: \
                 to see one of those, choose it with --label or --thread",
                stages.len()
            )
        })
    }

    /// The keys that are kept, and how many there are in all.
    fn dearest<K: Eq + std::hash::Hash>(&self, key: impl Fn(&Work, &Booked) -> Option<K>) -> (Set<K>, usize) {
        let mut sums = Map::<K, (Costs, usize)>::default();
        for (key, booked) in
            self.selected().filter_map(|(work, booked, _)| Some((key(work, booked)?, booked)))
        {
            let sum = sums.entry(key).or_default();
            sum.0 += booked.costs;
            sum.1 += booked.rows;
        }
        sums.sort_by_cached_key(|_, sum| sum.0.rank());
        let (count, mut rows) = (sums.len(), 0);
        let kept = sums.into_iter().take(KEPT.1).enumerate().take_while(|(rank, (_, sum))| {
            rows += sum.1;
            *rank < KEPT.0 || rows <= FEW_ROWS
        });
        (kept.map(|(_, (key, _))| key).collect(), count)
    }
}

/// A key without a value is taken off.
fn relabel<'a>(
    trace: TraceId,
    changes: impl IntoIterator<Item = (&'a str, Option<String>)>,
    symbols: &mut Symbols,
) -> TraceId {
    let mut labels =
        Map::from_iter(symbols.labels_of(trace).map(|(key, value)| (key.to_owned(), Some(value.to_owned()))));
    labels.extend(changes.into_iter().map(|(key, value)| (key.to_owned(), value)));
    let labels =
        symbols.intern_labels(labels.iter().filter_map(|(key, value)| Some((&**key, value.as_deref()?))));
    symbols.intern_trace_of(Trace { labels, ..symbols.trace(trace) })
}
