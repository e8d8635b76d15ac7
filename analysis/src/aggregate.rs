//! The sum of a collection: what `report`, `view` and `diff` show.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;

use hprofrs_model::{Map, Measure, Run, Section, SectionHead, Set, Span, Symbols, Values};

use crate::caveats::Caveats;
use crate::groups::{Divider, Key, thread_names};
use crate::spark::Spark;
use crate::symptoms::{self, Symptom};
use crate::{
    ASSUMED_INTERVAL_NS, Collection, GroupBy, Period, Role, Sum, Task, Totals, stragglers, timeline,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Totals,
    /// Also fills [`crate::Sum::slices`].
    Timeline,
}

#[derive(Clone, Debug, Default)]
pub struct Aggregate {
    /// May hold more than the counts refer to. Two threads may have one name.
    pub symbols: Symbols,
    pub whole: Totals,
    /// As asked for, or by stage where the runs are a job with several.
    pub grouped_by: Vec<GroupBy>,
    /// Every count of the whole is in exactly one. Stages are in their own order, others largest first.
    pub groups: Vec<Group>,
    /// One for each run, in the order of reading.
    pub tasks: Vec<Task>,
    /// If any run is Spark's.
    pub spark: Option<Spark>,
    /// Under `--since` or `--until`.
    pub period: Option<Period>,
    /// Further copies of a run, which were left out.
    pub duplicates: usize,
    pub warnings: Vec<String>,
    /// Each with its place in `tasks`.
    pub(crate) symptoms: Vec<(usize, Symptom)>,
}

#[derive(Clone, Debug)]
pub struct Group {
    /// Its parts, joined.
    pub name: String,
    /// Its name in each grouping.
    pub parts: Vec<String>,
    pub totals: Totals,
}

impl Group {
    pub const SEPARATOR: &str = " / ";
}

impl Aggregate {
    /// From the first selected moment to the last.
    pub fn span(&self) -> Option<Span> {
        self.tasks.iter().filter_map(|task| task.span).reduce(Span::union)
    }

    /// The task whose memory came nearest to its limit, or without limits the one that used most.
    pub fn fullest_task(&self) -> Option<&Task> {
        let fullness = |task: &Task| {
            let used = task.run.moments().map(|moment| moment.used_bytes()).max()?;
            Some((
                task.run.limits().memory.map(|limit| u128::from(used) * 1000 / u128::from(limit.bytes)),
                used,
            ))
        };
        self.tasks
            .iter()
            .filter_map(|task| Some((fullness(task)?, task)))
            .max_by_key(|it| it.0)
            .map(|it| it.1)
    }

    /// Events that the agents dropped, by kind.
    pub fn losses(&self) -> BTreeMap<&str, u64> {
        let mut losses = BTreeMap::new();
        for (kind, &count) in self.tasks.iter().flat_map(|task| &task.run.losses) {
            let sum: &mut u64 = losses.entry(kind.as_str()).or_default();
            *sum = sum.saturating_add(count);
        }
        losses
    }

    /// Whether any of a measure's stacks were taken at safepoints, so that its lines must not be ranked.
    pub fn has_safepoint_bias(&self, measure: Measure) -> bool {
        self.tasks.iter().any(|task| task.at_safepoints.contains(&measure))
    }

    /// Every thread name of the input, selected or not.
    pub fn thread_names(&self) -> Set<&str> {
        thread_names(&self.symbols).collect()
    }
}

impl Collection {
    pub fn aggregate(mut self, detail: Detail) -> io::Result<Aggregate> {
        let mut grouped_by = self.selection.group_by.clone();
        let is_asked = !grouped_by.is_empty();
        grouped_by.extend((!is_asked && self.has_stages()).then_some(GroupBy::Stage));
        self.choose_traces()?;
        let is_compared_by_query = !is_asked || grouped_by == [GroupBy::Query];
        let spark = self.census.summary(&self.symbols).map(|spark| Spark { is_compared_by_query, ..spark });
        let folding = self.census.fold(&mut self.symbols);
        let mut sum = Adder {
            scales: Measure::ALL.map(|measure| self.scale(measure, detail)),
            divider: (!grouped_by.is_empty()).then(|| Divider::new(grouped_by.clone())),
            whole: Totals::default(),
            groups: Vec::new(),
        };
        let mut caveats = Caveats::new(&self);
        let (mut tasks, mut symptoms) = (Vec::new(), Vec::new());
        for index in 0..self.run_count() {
            let run = self.run_with(index, detail == Detail::Timeline)?;
            let name = self.entries[index].name.clone();
            let group = sum.add(&name, &run, &self.symbols);
            caveats.weigh_depth(&run, &self.symbols);
            let entry = &mut self.entries[index];
            entry.drop_gauges();
            let task = Task::new(name, entry.state, &run);
            symptoms.extend(symptoms::examine(&task, &run, &self.symbols).into_iter().map(|it| (index, it)));
            tasks.push(Task {
                group,
                ids: entry.run_ids(),
                run: Run { sections: Vec::new(), ..run },
                ..task
            });
        }
        stragglers::mark(&mut tasks, spark.as_ref(), &mut self)?;

        sum.groups.iter_mut().chain([&mut sum.whole]).for_each(Totals::settle);
        let keys = sum.divider.into_iter().flat_map(|divider| divider.keys);
        let mut parts = Vec::from_iter(keys.zip(sum.groups).enumerate());
        parts.retain(|(_, (_, totals))| !totals.is_empty());
        if !is_asked && parts.len() < 2 {
            (grouped_by, parts) = Default::default();
        }
        sort(&mut parts, grouped_by.first());
        let places: Map<usize, usize> = parts.iter().map(|part| part.0).zip(0..).collect();
        tasks
            .iter_mut()
            .for_each(|task| task.group = task.group.and_then(|group| places.get(&group).copied()));
        let groups = named(parts);
        let period = self.period();
        let warnings = caveats.into_warnings().into_iter().chain(folding).collect();
        let Self { symbols, duplicates, .. } = self;
        Ok(Aggregate {
            symbols,
            whole: sum.whole,
            grouped_by,
            groups,
            tasks,
            symptoms,
            spark,
            period,
            duplicates,
            warnings,
        })
    }

    fn has_stages(&self) -> bool {
        self.entries.iter().any(|entry| entry.is_spark || Role::of(&entry.head).is_some())
    }

    fn scale(&self, measure: Measure, detail: Detail) -> Scale {
        let heads = self.entries.iter().flat_map(|entry| {
            entry.sections.iter().filter(|head| head.measure == measure).map(|head| (head, entry.start_ms))
        });
        let wanted =
            heads.clone().filter_map(|(&head, start_ms)| self.selection.window(start_ms).head_within(head));
        let spans: Option<Vec<Span>> =
            (detail == Detail::Timeline).then(|| wanted.map(|head| head.span).collect()).flatten();
        let intervals = heads.filter(|_| measure.is_samples()).map(|(head, _)| head.interval);
        let common =
            || intervals.clone().map(|it| it.unwrap_or(ASSUMED_INTERVAL_NS)).fold(0, num_integer::gcd);
        Scale {
            interval_ns: intervals.clone().any(|interval| interval.is_some()).then(common),
            slices: spans.map(timeline::slices).unwrap_or_default(),
        }
    }
}

/// A group, with the number that the divider gave it.
type Part = (usize, (Vec<Key>, Totals));

fn sort(parts: &mut [Part], first: Option<&GroupBy>) {
    parts.sort_by_cached_key(|(_, (keys, totals))| {
        // By length first puts "map" before "reduce", and "stage 9" before "stage 10".
        let stage =
            keys.first().filter(|_| first == Some(&GroupBy::Stage)).map(|Key { application, name }| {
                (application.is_none(), application.clone(), name.len(), name.clone())
            });
        (stage, Reverse(Measure::ALL.map(|measure| totals.total(measure))))
    });
}

/// A stage's name has its application only where there are several.
fn named(parts: Vec<Part>) -> Vec<Group> {
    let applications =
        parts.iter().flat_map(|(_, (keys, _))| keys).filter_map(|key| key.application.as_ref());
    let has_several = applications.collect::<Set<_>>().len() > 1;
    let name = |Key { application, name }| match application {
        Some(application) if has_several => format!("{application} {name}"),
        _ => name,
    };
    let group = |(_, (keys, totals)): Part| {
        let parts = Vec::from_iter(keys.into_iter().map(name));
        Group { name: parts.join(Group::SEPARATOR), parts, totals }
    };
    parts.into_iter().map(group).collect()
}

/// What all the sections of one measure are brought to.
struct Scale {
    /// For samples, the longest time that divides every interval. `None` if no section records one.
    interval_ns: Option<u64>,
    slices: Vec<Span>,
}

struct Adder {
    /// By measure.
    scales: [Scale; Measure::COUNT],
    divider: Option<Divider>,
    whole: Totals,
    groups: Vec<Totals>,
}

impl Adder {
    /// Gives the run's own group.
    fn add(&mut self, name: &str, run: &Run, symbols: &Symbols) -> Option<usize> {
        let mut heads: [Option<SectionHead>; Measure::COUNT] = Default::default();
        for &Section { head, .. } in &run.sections {
            let interval = self.scales[head.measure as usize].interval_ns.or(head.interval);
            let head = SectionHead { interval, ..head };
            heads[head.measure as usize].get_or_insert(head).absorb(head);
        }
        let own_group = self.divider.as_mut().map(|divider| divider.begin_run(name, run));
        for section in &run.sections {
            let measure = section.head.measure;
            let (scale, head) =
                (&self.scales[measure as usize], heads[measure as usize].unwrap_or(section.head));
            scale.add(section, self.whole.sum_under(head));
            let Some(divider) = &mut self.divider else { continue };
            let parts = divider.divide(section, run, symbols);
            self.groups.resize_with(divider.keys.len(), Totals::default);
            for (group, part) in parts {
                // Measures that are recorded together are shown together, even where one has no row.
                let option = measure.description().option;
                let siblings = heads.iter().flatten().filter(|it| it.measure.description().option == option);
                siblings.for_each(|&head| _ = self.groups[group].sum_under(head));
                scale.add(&part, self.groups[group].sum_under(head));
            }
        }
        own_group
    }
}

impl Scale {
    fn add(&self, section: &Section, sum: &mut Sum) {
        let head = section.head;
        let factor =
            self.interval_ns.map_or(1, |common| head.interval.unwrap_or(ASSUMED_INTERVAL_NS) / common);
        let scaled = |values: Values| Values { weight: values.weight.saturating_mul(factor), ..values };
        let add_to = |target: &mut Section| {
            let rows = section.rows.iter().filter(|row| row.1.weight > 0 || !head.measure.is_samples());
            target.rows.extend(rows.map(|(site, values)| (site, scaled(values))));
            target.rows.unlisted += scaled(section.rows.unlisted);
            target.freed.add_all(&section.freed);
        };
        add_to(&mut sum.whole);
        if head.measure.is_samples() {
            sum.taken = sum.taken.saturating_add(section.total());
        }
        if let Some(index) = head.span.and_then(|span| timeline::slice_of(&self.slices, span)) {
            let fresh = || Section::new(SectionHead { span: Some(self.slices[index]), ..head });
            add_to(sum.slices.entry(index).or_insert_with(fresh));
        }
    }
}
