//! The sum of a collection: what `report`, `view` and `diff` show.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;

use hprofrs_model::{Clock, Run, Set, Span, Symbols, TraceId, names};

use crate::caveats::Caveats;
use crate::groups::{Divider, thread_names};
use crate::totals::common_interval;
use crate::{
    ASSUMED_INTERVAL_NS, Collection, GroupBy, Role, Samples, Slice, Task, Totals, stragglers, timeline,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Totals,
    /// Also fills [`Samples::slices`].
    Timeline,
}

#[derive(Clone, Debug, Default)]
pub struct Aggregate {
    /// May hold more than the counts refer to. Two threads may have one name.
    pub symbols: Symbols,
    pub whole: Totals,
    /// As asked for, or by stage where the runs are a job with several.
    pub grouped_by: Option<GroupBy>,
    /// Every count of the whole is in exactly one. Stages are in their own order, others largest first.
    pub groups: Vec<Group>,
    /// One for each run, in the order of reading.
    pub tasks: Vec<Task>,
    /// Further copies of a run, which were left out.
    pub duplicates: usize,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Group {
    pub name: String,
    pub totals: Totals,
}

impl Aggregate {
    /// From the first selected moment to the last.
    pub fn span(&self) -> Option<Span> {
        self.tasks.iter().filter_map(|task| task.span).reduce(Span::union)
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

    /// Every thread name of the input, selected or not.
    pub fn thread_names(&self) -> Set<&str> {
        thread_names(&self.symbols).collect()
    }
}

impl Collection {
    pub fn aggregate(mut self, detail: Detail) -> io::Result<Aggregate> {
        let asked = self.selection.group_by;
        let mut grouped_by = asked.or_else(|| self.has_stages().then_some(GroupBy::Stage));
        let mut sum = Sum {
            scales: [Clock::Cpu, Clock::Wall].map(|clock| self.scale(clock, detail)),
            divider: grouped_by.map(|by| Divider::new(by, &self.symbols)),
            whole: Totals::default(),
            groups: Vec::new(),
        };
        let mut caveats = Caveats::new(&self);
        let mut tasks = Vec::new();
        for index in 0..self.run_count() {
            let run = self.run(index)?;
            let name = self.entries[index].name.clone();
            sum.add(&name, &run, &self.symbols);
            caveats.weigh_depth(&run, &self.symbols);
            tasks.push(Task::new(name, run));
        }
        stragglers::mark(&mut tasks, &mut self)?;

        let names = sum.divider.into_iter().flat_map(|divider| divider.names);
        let mut groups: Vec<Group> =
            names.zip(sum.groups).map(|(name, totals)| Group { name, totals }).collect();
        groups.retain(|group| !group.totals.is_empty());
        if asked.is_none() && groups.len() < 2 {
            (grouped_by, groups) = (None, Vec::new());
        }
        sort(&mut groups, grouped_by);
        let warnings = caveats.into_warnings();
        let Self { symbols, duplicates, .. } = self;
        Ok(Aggregate { symbols, whole: sum.whole, grouped_by, groups, tasks, duplicates, warnings })
    }

    fn has_stages(&self) -> bool {
        self.entries.iter().any(|entry| Role::of(&entry.head).is_some())
            || thread_names(&self.symbols).any(|name| names::spark_stage(name).is_some())
    }

    fn scale(&self, clock: Clock, detail: Detail) -> Scale {
        let heads = || self.entries.iter().map(|entry| &entry.head);
        let spans = heads().flat_map(|run| {
            let start_ms = run.start_ms();
            let sections = run.sections.iter().filter(move |section| section.head.clock == clock);
            sections.map(|section| section.head.span).filter(move |&s| self.selection.wants_time(s, start_ms))
        });
        let spans: Option<Vec<Span>> = (detail == Detail::Timeline).then(|| spans.collect()).flatten();
        Scale {
            interval_ns: common_interval(heads(), clock),
            slices: spans.map(timeline::slices).unwrap_or_default(),
        }
    }
}

fn sort(groups: &mut [Group], by: Option<GroupBy>) {
    if by == Some(GroupBy::Stage) {
        // By length first puts "map" before "reduce", and "stage 9" before "stage 10".
        groups
            .sort_by_cached_key(|group| (group.name.starts_with('('), group.name.len(), group.name.clone()));
    } else {
        groups.sort_by_cached_key(|Group { totals, .. }| {
            let samples = [&totals.cpu, &totals.wall].map(|samples| samples.as_ref().map(Samples::total));
            Reverse((samples, totals.sites.as_ref().map(|sites| sites.total().bytes)))
        });
    }
}

/// What the samples of one clock are measured in.
struct Scale {
    interval_ns: Option<u64>,
    slices: Vec<Span>,
}

impl Scale {
    fn no_samples(&self) -> Samples {
        let slices = self.slices.iter().map(|&span| Slice { span, ..Default::default() }).collect();
        Samples { interval_ns: self.interval_ns, slices, ..Default::default() }
    }
}

struct Sum {
    /// By clock.
    scales: [Scale; 2],
    divider: Option<Divider>,
    whole: Totals,
    groups: Vec<Totals>,
}

impl Sum {
    fn add(&mut self, name: &str, run: &Run, symbols: &Symbols) {
        if let Some(divider) = &mut self.divider {
            divider.begin_run(name, run);
            self.groups.resize_with(divider.names.len(), Totals::default);
        }
        let mut book = |trace: Option<TraceId>, add: &dyn Fn(&mut Totals)| {
            add(&mut self.whole);
            if let Some(divider) = &self.divider {
                add(&mut self.groups[divider.group_of(trace, symbols)]);
            }
        };
        for section in &run.sections {
            let head = section.head;
            let scale = &self.scales[head.clock as usize];
            let weight = scale
                .interval_ns
                .map_or(1, |common| head.interval_ns.unwrap_or(ASSUMED_INTERVAL_NS) / common);
            let slice = head.span.and_then(|span| timeline::slice_of(&scale.slices, span));
            let rows = section.counts.iter().map(|(&trace, &count)| (Some(trace), count));
            for (trace, count) in rows.filter(|row| row.1 > 0).chain([(None, head.unlisted)]) {
                book(trace, &|totals| {
                    let samples = totals.samples_mut(head.clock).get_or_insert_with(|| scale.no_samples());
                    samples.add(trace, count, weight, slice);
                });
            }
        }
        if let Some(sites) = &run.sites {
            book(None, &|totals| totals.sites_under(&sites.head).head.unlisted += sites.head.unlisted);
            for (&site, &counts) in &sites.rows {
                book(Some(site.trace), &|totals| {
                    *totals.sites_under(&sites.head).rows.entry(site).or_default() += counts;
                });
            }
        }
        for (&site, &time) in &run.locks {
            book(Some(site.trace), &|totals| *totals.locks.entry(site).or_default() += time);
        }
        for (&trace, &time) in &run.calls {
            book(Some(trace), &|totals| *totals.calls.entry(trace).or_default() += time);
        }
    }
}
