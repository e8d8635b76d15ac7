//! Many profiles over one set of symbols.

use std::io;
use std::ops::Range;

use hprofrs_model::{Fact, Map, Measure, Profile, Rows, Run, Section, SectionHead, Symbols};

use crate::identity::{self, Fingerprints};
use crate::intake::{Intake, SharedThreads};
use crate::spark::Census;
use crate::spool::{self, Resolve, Spool};
use crate::{Role, Selection, State, application, label_values, task};

/// Takes profiles one at a time, in memory that follows their distinct stacks.
///
/// Counts cannot be added up as they come: a later copy of a run replaces an earlier one, and the common
/// interval, the time slices and the stragglers depend on all runs. So they go to the spool, at a few bytes a row.
pub struct Collection {
    pub(crate) selection: Selection,
    pub(crate) symbols: Symbols,
    pub(crate) entries: Vec<Entry>,
    pub(crate) duplicates: usize,
    passed_over: Vec<String>,
    /// What the runs have in common that cannot be taken out.
    pub(crate) overlaps: Vec<String>,
    by_run_id: Map<String, usize>,
    fingerprints: Fingerprints,
    threads: SharedThreads,
    drops_numbering: bool,
    /// `None` until the first run is given back.
    wanted_traces: Option<Vec<bool>>,
    pub(crate) census: Census,
    spool: Box<dyn Spool>,
}

pub(crate) struct Entry {
    pub name: String,
    /// The run's own, or else its fingerprint. A series has none.
    pub id: String,
    pub state: State,
    /// The run without its sections.
    pub head: Run,
    pub sections: Vec<SectionHead>,
    pub start_ms: u64,
    /// Where it was read from, without the extensions of the file's name.
    pub stem: String,
    row_count: usize,
    /// It is a JVM of Spark's, or has run its tasks.
    pub is_spark: bool,
    place: Place,
}

enum Place {
    Spool(Range<u64>),
    /// The selected periods of a series, in order of time.
    Parts(Vec<Entry>),
}

impl Entry {
    pub fn joining(name: String, head: Run, start_ms: u64, parts: Vec<Self>) -> Self {
        let sections = parts.iter().flat_map(|part| &part.sections).copied().collect();
        let row_count = parts.iter().map(|part| part.row_count).sum();
        let state = match parts.last().map_or(State::Finished, |part| part.state) {
            State::NeverRecorded => State::Killed,
            state => state,
        };
        Self {
            name,
            id: String::new(),
            state,
            head,
            sections,
            start_ms,
            stem: String::new(),
            row_count,
            is_spark: parts.iter().any(|part| part.is_spark),
            place: Place::Parts(parts),
        }
    }

    pub fn run_ids(&self) -> Vec<String> {
        match &self.place {
            Place::Parts(parts) => parts.iter().flat_map(Self::run_ids).collect(),
            Place::Spool(_) => Vec::from_iter(
                self.head.id.as_deref().map(|id| identity::wholes(id).next().unwrap_or(id).to_owned()),
            ),
        }
    }

    /// Once a task has its copy of them.
    pub fn drop_gauges(&mut self) {
        self.head.gauges = Vec::new();
        if let Place::Parts(parts) = &mut self.place {
            parts.iter_mut().for_each(Self::drop_gauges);
        }
    }

    /// A series is written as its periods, so that each is known again beside its own file.
    fn into_periods(self) -> Vec<Self> {
        let Place::Parts(mut parts) = self.place else { return vec![self] };
        parts.iter_mut().for_each(|part| (part.start_ms, part.name) = (self.start_ms, self.name.clone()));
        // Times count from there, also where the first periods were not selected.
        if let Some(first) = parts.first_mut().filter(|first| first.head.fact(Fact::Started).is_some()) {
            first.head.facts.insert(Fact::Started, self.start_ms.to_string());
        }
        parts
    }

    /// With the selected time, and the rows that `resolve` wants.
    fn run(&self, spool: &mut dyn Spool, selection: &Selection, resolve: &mut Resolve) -> io::Result<Run> {
        self.run_with(spool, selection, resolve, true)
    }

    fn run_with(
        &self,
        spool: &mut dyn Spool,
        selection: &Selection,
        resolve: &mut Resolve,
        keeps_times: bool,
    ) -> io::Result<Run> {
        let keeps_times = keeps_times || selection.narrows_time();
        let mut run = Run { sections: self.restore(spool, resolve, keeps_times)?, ..self.head.clone() };
        if let Place::Parts(parts) = &self.place {
            run.gauges = Vec::from_iter(parts.iter().map(|part| &part.head.gauges[..])).concat();
        }
        selection.window(self.start_ms).narrow(&mut run);
        Ok(run)
    }

    /// Without `keeps_times`, a series takes memory for its distinct rows, however many periods it has.
    fn restore(
        &self,
        spool: &mut dyn Spool,
        resolve: &mut Resolve,
        keeps_times: bool,
    ) -> io::Result<Vec<Section>> {
        match &self.place {
            Place::Spool(place) => {
                let mut bytes = &spool.load(place.clone())?[..];
                let mut next = || spool::unpack(&mut bytes, resolve).map_err(io::Error::other);
                self.sections
                    .iter()
                    .map(|&head| Ok(Section { head, rows: next()?, freed: next()? }))
                    .collect()
            }
            Place::Parts(parts) => {
                let (mut sections, mut levels) = (Vec::<Section>::new(), Map::<Measure, Rows>::default());
                let mut sums = Map::default();
                for part in parts {
                    let mut run =
                        Run { sections: part.restore(spool, resolve, keeps_times)?, ..Run::default() };
                    // Each period counts its levels from nothing, so it begins by losing those of the one before.
                    for measure in Measure::ALL.into_iter().filter(|measure| measure.description().is_level) {
                        let Some(first) = run.sections.iter().position(|it| it.head.measure == measure)
                        else {
                            continue;
                        };
                        let before = levels.insert(measure, run.whole(measure).rows).unwrap_or_default();
                        run.sections[first].freed.add_all(&before);
                    }
                    for section in run.sections {
                        let SectionHead { measure, interval, .. } = section.head;
                        // Findings follow a level over time.
                        let may_add = !keeps_times && !measure.description().is_level;
                        let kind = (measure, interval.filter(|_| measure.is_samples()));
                        match may_add
                            .then(|| *sums.entry(kind).or_insert(sections.len()))
                            .and_then(|at| sections.get_mut(at))
                        {
                            Some(sum) => sum.absorb(&section),
                            None => sections.push(section),
                        }
                    }
                }
                Ok(sections)
            }
        }
    }
}

impl Collection {
    pub fn new(selection: Selection, spool: impl Spool + 'static) -> Self {
        Self {
            selection,
            symbols: Symbols::default(),
            entries: Vec::new(),
            duplicates: 0,
            passed_over: Vec::new(),
            overlaps: Vec::new(),
            by_run_id: Map::default(),
            fingerprints: Fingerprints::default(),
            threads: Map::default(),
            drops_numbering: false,
            wanted_traces: None,
            census: Census::default(),
            spool: Box::new(spool),
        }
    }

    /// Each JVM numbers its lambdas and proxies in its own way, so no two tasks would share a stack through one.
    /// From here on, those classes lose their numbers.
    pub fn expect_several_runs(&mut self) {
        self.drops_numbering = true;
    }

    /// `origin`, such as a file's name, names a run that has no name of its own.
    pub fn add(&mut self, profile: Profile, origin: &str) -> io::Result<()> {
        let Profile { mut symbols, runs } = profile;
        let labels = &self.selection.labels;
        let keys =
            (!labels.is_empty()).then(|| label_values(&symbols).into_keys().map(str::to_owned).collect());
        let mut wanted = Vec::new();
        for mut run in runs {
            let inferred = || application::infer(&run, origin);
            let application = run.fact(Fact::Application).map(str::to_owned).or_else(inferred);
            run.facts.extend(application.map(|id| (Fact::Application, id)));
            let series = run.facts.remove(&Fact::PeriodOf);
            run.facts.extend(series.map(|series| (Fact::Series, series)));
            self.census.note(&run);
            let name = task::name_of(&run, origin);
            if self.selection.wants_run(&name, origin, &run)
                && keys.as_ref().is_none_or(|keys| labels.may_want(&run, keys))
            {
                labels.spread(&mut run, &mut symbols);
                let id = run.id.clone().unwrap_or_else(|| self.fingerprints.next(&run, &symbols));
                wanted.push((name, id, run));
            } else {
                self.passed_over.push(name);
            }
        }
        if wanted.is_empty() {
            return Ok(());
        }
        let mut intake =
            Intake::new(&mut symbols, &mut self.symbols, &mut self.threads, self.drops_numbering);
        for (name, id, mut head) in wanted {
            let (start_ms, state, mut bytes) = (head.start_ms(), State::of(&head), Vec::new());
            let (mut sections, mut row_count) = (Vec::with_capacity(head.sections.len()), 0);
            let mut is_spark = matches!(Role::of(&head), Some(Role::Executor | Role::Driver));
            for Section { mut head, rows, freed } in std::mem::take(&mut head.sections) {
                for rows in [rows, freed] {
                    let mut batches = rows.sites().chunks(Intake::BATCH);
                    let mut prepared = 0;
                    let translate = |site| {
                        if prepared == 0 {
                            let batch = batches.next().unwrap_or_default();
                            intake.prepare(batch);
                            prepared = batch.len();
                        }
                        prepared -= 1;
                        let translated = intake.site(site);
                        is_spark |= translated.1.is_some();
                        translated
                    };
                    spool::pack(&rows, &mut bytes, translate).map_err(io::Error::other)?;
                    row_count += rows.len();
                }
                if head.measure.is_samples() {
                    head.interval =
                        head.interval.filter(|&interval| interval > 0).or(self.selection.interval_ns);
                }
                sections.push(head);
            }
            let place = *self.by_run_id.entry(id.clone()).or_insert(self.entries.len());
            if let Some(rival) = self.entries.get(place) {
                self.duplicates += 1;
                // Of two copies of one write, the one with fewer rows was cut short.
                if (head.sequence, row_count) <= (rival.head.sequence, rival.row_count) {
                    continue;
                }
            }
            head.gauges.shrink_to_fit();
            let entry = Entry {
                name,
                id,
                state,
                head,
                sections,
                start_ms,
                stem: application::without_extensions(origin).to_owned(),
                row_count,
                is_spark,
                place: Place::Spool(self.spool.store(&bytes)?),
            };
            match self.entries.get_mut(place) {
                Some(rival) => *rival = entry,
                None => self.entries.push(entry),
            }
        }
        Ok(())
    }

    /// For the unfinished runs of containers that YARN says are running.
    pub fn mark_running(&mut self, is_running: impl Fn(&str) -> bool) {
        for Entry { head, state, .. } in &mut self.entries {
            if head.is_unfinished() && head.fact(Fact::Container).is_some_and(&is_running) {
                head.facts.insert(Fact::Running, "y".into());
                *state = State::Running;
            }
        }
    }

    pub fn selection(&self) -> &Selection {
        &self.selection
    }

    pub fn run_count(&self) -> usize {
        self.entries.len()
    }

    /// The names of the runs that `--task` or `--label` left out.
    pub fn passed_over(&self) -> &[String] {
        &self.passed_over
    }

    /// The selected part of a run, over the collection's symbols.
    pub fn run(&mut self, index: usize) -> io::Result<Run> {
        self.run_with(index, true)
    }

    /// Without `keeps_times`, its sections may be added up.
    pub(crate) fn run_with(&mut self, index: usize, keeps_times: bool) -> io::Result<Run> {
        self.choose_traces()?;
        let Self { entries, census, symbols, wanted_traces, .. } = self;
        let (entry, wanted) = (&entries[index], wanted_traces.as_deref().unwrap_or_default());
        if entry.is_spark {
            census.turn_to(task::application_of(&entry.name, &entry.head));
        }
        let mut run = entry.run_with(
            &mut *self.spool,
            &self.selection,
            &mut |trace, context| match context {
                Some(context) => census.trace(trace, context, symbols),
                None => wanted[trace.index()].then_some(trace),
            },
            keeps_times,
        )?;
        if self.selection.narrows_traces() {
            // Nothing tells which threads and frames the rows below `cutoff` had.
            for section in &mut run.sections {
                (section.rows.unlisted, section.freed.unlisted) = Default::default();
            }
        }
        Ok(run)
    }

    /// The selected part of every run, for writing to one file, where each keeps its name. The profile has the
    /// symbols, and of each run its facts and the head of each measure's first section.
    pub fn into_runs(mut self) -> io::Result<(Profile, impl Iterator<Item = io::Result<Run>>)> {
        self.choose_traces()?;
        // A stage's rows get their traces only as they are given back, and the symbols must have them all.
        let staged = Vec::from_iter((0..self.run_count()).filter(|&index| self.entries[index].is_spark));
        staged.iter().try_for_each(|&index| self.run(index).map(drop))?;
        let several = self.entries.len() > 1;
        for Entry { name, head, .. } in &mut self.entries {
            if several && task::name_of(head, "").is_empty() {
                head.facts.insert(Fact::Task, name.clone());
            }
        }
        self.entries = self.entries.into_iter().flat_map(Entry::into_periods).collect();
        for Entry { id, head, .. } in &mut self.entries {
            head.id = Some(identity::of_selected(id, &self.selection));
            let series = head.facts.remove(&Fact::Series);
            head.facts.extend(series.map(|series| (Fact::PeriodOf, series)));
        }
        let outline_of = |entry: &Entry| {
            let firsts =
                Measure::ALL.map(|measure| entry.sections.iter().find(|head| head.measure == measure));
            Run {
                sections: firsts.into_iter().flatten().copied().map(Section::new).collect(),
                ..entry.head.clone()
            }
        };
        let runs = self.entries.iter().map(outline_of).collect();
        let symbols =
            if staged.is_empty() { std::mem::take(&mut self.symbols) } else { self.symbols.clone() };
        Ok((Profile { symbols, runs }, (0..self.run_count()).map(move |index| self.run(index))))
    }

    /// The first call also takes the census of Spark's runs.
    pub(crate) fn choose_traces(&mut self) -> io::Result<()> {
        if self.wanted_traces.is_some() {
            return Ok(());
        }
        let Self { entries, census, symbols, selection, spool, .. } = self;
        let wanted = selection.wanted_traces(symbols);
        let of_spark = entries.iter().filter(|entry| entry.is_spark);
        if of_spark.clone().next().is_some() {
            let by_stack = Selection { frames: selection.frames.clone(), ..Selection::default() };
            census.wanted_stacks = by_stack.wanted_traces(symbols);
            of_spark.clone().for_each(|entry| census.turn_to(task::application_of(&entry.name, &entry.head)));
            for entry in of_spark {
                census.turn_to(task::application_of(&entry.name, &entry.head));
                let run = entry.run(&mut **spool, selection, &mut |trace, context| {
                    (context.is_some() || wanted[trace.index()])
                        .then(|| census.stand_in(trace, context, symbols))?
                })?;
                census.count(&run, symbols);
            }
            census.select(&Selection { frames: Vec::new(), ..selection.clone() }.wanted_traces(symbols));
        }
        self.wanted_traces = Some(wanted);
        Ok(())
    }
}
