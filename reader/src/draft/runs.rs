//! The rules that turn a draft into runs.

use hprofrs_model::names::UNKNOWN;
use hprofrs_model::notes::{FORMAT_VERSION, Note, UNLISTED_SERIAL};
use hprofrs_model::{
    Map, Measure, Profile, Run, Section, SectionHead, Site, SiteCounts, Sites, SitesHead, StackId, Symbols,
    Thread, Trace, TraceId, Values,
};

use super::{Draft, Effort, SiteKey, TimeKey, undefined};
use crate::problem::Repeated;
use crate::{Format, HashMap, Origin, Parsed, Problem, counted};

impl Draft {
    pub fn finish(mut self, origin: Origin, format: Format, length: u64) -> Parsed {
        let mut traces = Traces { defined: self.define_traces(), ..Traces::default() };
        let Outline { mut runs, section_heads, site_heads, first_notes } = self.apply_notes(&mut traces);
        let missing = section_heads.len().saturating_sub(self.samples.len())
            + site_heads.len().saturating_sub(self.sites.len());
        if missing > 0 {
            self.cut(length, &format!("before {} that its notes describe", counted(missing, "section")));
        }
        for (index, table) in self.samples.iter().enumerate() {
            let (clock, unlisted) = section_heads
                .get(index)
                .map_or((Measure::Cpu, 0), |&(_, head, unlisted)| (head.measure, unlisted));
            // The total of a binary record stops at 32 bits.
            let counted = table.rows.iter().map(|row| row.1).fold(unlisted, u64::saturating_add);
            self.contents.add_samples(clock, table.total.max(counted));
        }
        if self.effort == Effort::Full {
            self.add_sections(&mut runs, &section_heads, &mut traces);
            self.add_site_tables(&mut runs, &site_heads, &mut traces);
            self.add_times(&mut runs, &first_notes, &mut traces);
            if !self.is_ours() {
                runs[0].facts.extend(self.facts.drain(..));
                runs[0].deadlocks.append(&mut self.deadlocks);
            }
            self.problems.extend(traces.problems());
            self.budget.refuse_oversized(&runs);
        }
        // A text file states its number first, but a cut copy must not win over a whole one.
        if self.is_cut && format == Format::Text {
            runs.iter_mut().for_each(|run| run.sequence = 0);
        }
        let Self { symbols, problems, contents, budget, .. } = self;
        let is_refused = budget.refusal().is_some();
        let profile = Profile { symbols, runs };
        let traces = traces.defined;
        Parsed {
            origin,
            format,
            profile,
            problems,
            contents,
            traces,
            length,
            is_refused,
            is_cut_off: false,
            has_read_failed: false,
        }
    }

    fn define_traces(&mut self) -> Map<u32, TraceId> {
        let Self { symbols, threads, traces, notes, .. } = self;
        let mut labels_of = HashMap::default();
        for note in notes {
            if let Note::Context { trace, labels } = note {
                labels_of.insert(
                    *trace,
                    symbols.intern_labels(labels.iter().map(|(key, value)| (&**key, &**value))),
                );
            }
        }
        let define = |(serial, stack, thread): (u32, StackId, u32)| {
            // The JVM's dumper starts no threads, and the original agent none that are older than itself.
            let thread = (thread != 0).then(|| {
                *threads.entry(thread).or_insert_with(|| {
                    let name = symbols.intern_name(&format!("thread {thread}"));
                    symbols.add_thread(Thread { name, group: None, parent_group: None, ended: false })
                })
            });
            (
                serial,
                symbols.intern_trace_of(Trace {
                    stack,
                    thread,
                    labels: labels_of.get(&serial).copied().flatten(),
                }),
            )
        };
        std::mem::take(traces).into_iter().map(define).collect()
    }

    fn apply_notes(&mut self, traces: &mut Traces) -> Outline {
        let mut outline = Outline { runs: vec![Run::default()], ..Outline::default() };
        let mut deadlocks = hprofrs_model::Set::default();
        let (mut has_begun, mut sliceless) = (false, Repeated::default());
        // By measure, where the current run's latest slice is among its sections.
        let mut slices = [None; Measure::COUNT];
        for (position, note) in self.notes.iter().enumerate() {
            if matches!(note, Note::Run(_)) && std::mem::replace(&mut has_begun, true) {
                outline.runs.push(Run::default());
                outline.first_notes.push(position);
                slices.fill(None);
            }
            let index = outline.runs.len() - 1;
            let run = &mut outline.runs[index];
            match note {
                Note::Format(version) if *version > FORMAT_VERSION => {
                    self.problems.push(Problem::notice(format!(
                        "written in format {version} by a later hprofrs; upgrade to be sure of seeing all of it"
                    )));
                }
                Note::Format(_) | Note::Context { .. } => {}
                Note::Run(id) => run.id = Some(id.clone()).filter(|id| !id.is_empty()),
                Note::Sequence(number) => run.sequence = *number,
                Note::Fact(fact, value) => drop(run.facts.insert(*fact, value.clone())),
                Note::Label(key, value) => drop(run.labels.insert(key.clone(), value.clone())),
                Note::Warning(text) => run.warnings.push(text.clone()),
                Note::Loss(kind, count) => drop(run.losses.insert(kind.clone(), *count)),
                Note::Section { head, unlisted } => outline.section_heads.push((index, *head, *unlisted)),
                Note::Sites(head) => outline.site_heads.push((index, *head)),
                // Text sent to a pipe repeats its notes at each dump.
                Note::Deadlock(deadlock) if !deadlocks.insert((index, deadlock)) => {}
                Note::Deadlock(deadlock) => run.deadlocks.push(deadlock.clone()),
                Note::Query(query) => drop(run.spark.queries.insert(query.id, query.clone())),
                Note::Stage(stage) => drop(run.spark.stages.insert(stage.id, stage.clone())),
                Note::Gauge(gauge) => run.gauges.push((**gauge).clone()),
                Note::Slice(_) | Note::Rows(_) if self.effort == Effort::Skim => {}
                Note::Slice(head) => {
                    slices[head.measure as usize] = Some(run.sections.len());
                    run.sections.push(Section::new(*head));
                }
                Note::Rows(group) => {
                    let Some(slice) = slices[group.measure as usize] else {
                        sliceless.add(|| Problem::damage("skipped rows that belong to no time slice"));
                        continue;
                    };
                    let (section, about) = (&mut run.sections[slice], group.measure.description());
                    let rows = if group.is_freed { &mut section.freed } else { &mut section.rows };
                    let class = about
                        .has_class
                        .then(|| self.symbols.intern_name(group.class.as_deref().unwrap_or(UNKNOWN)));
                    for &(serial, values) in &group.rows {
                        match serial {
                            UNLISTED_SERIAL => rows.unlisted += values,
                            _ => {
                                rows.add(Site { class, trace: traces.get(serial, &mut self.symbols) }, values)
                            }
                        }
                    }
                }
            }
        }
        self.problems.extend(sliceless.summary());
        outline
    }

    fn add_sections(&mut self, runs: &mut [Run], heads: &[(usize, SectionHead, u64)], traces: &mut Traces) {
        let undescribed =
            (runs.len() - 1, SectionHead { ends_dump: true, ..SectionHead::new(Measure::Cpu) }, 0);
        for (index, table) in std::mem::take(&mut self.samples).into_iter().enumerate() {
            let (run, head, unlisted) = heads.get(index).copied().unwrap_or(undescribed);
            let mut section = Section::new(head);
            section.rows.reserve(table.rows.len());
            let mut listed = 0_u64;
            for (serial, count) in table.rows {
                section.rows.add(traces.get(serial, &mut self.symbols), Values::samples(count));
                listed = listed.saturating_add(count);
            }
            section.rows.unlisted = Values::samples(unlisted.max(table.total.saturating_sub(listed)));
            runs[run].sections.push(section);
        }
    }

    /// Tables replace rows by serial, and only then are serials that mean the same added up. Where notes have the
    /// slices of a run, its tables only repeat them.
    fn add_site_tables(&mut self, runs: &mut [Run], heads: &[(usize, SitesHead)], traces: &mut Traces) {
        let mut latest: Map<usize, LatestSites> = Map::default();
        let has_slices = Vec::from_iter(
            runs.iter().map(|run| run.sections.iter().any(|it| Sites::MEASURES.contains(&it.head.measure))),
        );
        for (index, table) in std::mem::take(&mut self.sites).into_iter().enumerate() {
            let described = heads.get(index).copied();
            let run = described.map_or(runs.len() - 1, |(run, _)| run);
            if has_slices[run] {
                continue;
            }
            let state = latest.entry(run).or_default();
            (state.head, state.total) = (described.map(|(_, head)| head), table.total);
            if !table.incremental {
                state.rows.values_mut().for_each(|row| (row.live_bytes, row.live_objects) = (0, 0));
            }
            for (key, _) in &table.rows {
                state.rows.insert(*key, SiteCounts::default());
            }
            for (key, counts) in table.rows {
                state.rows[&key] += counts;
            }
        }
        for (run, state) in latest {
            let mut sites = Sites::default();
            for ((class, serial), counts) in state.rows {
                let trace = traces.get(serial, &mut self.symbols);
                *sites.rows.entry(Site { class: Some(self.site_classes[&class]), trace }).or_default() +=
                    counts;
            }
            let (total, listed) = (state.total, sites.total());
            let live_bytes = total.live_bytes.saturating_sub(listed.live_bytes);
            let unlisted = SiteCounts {
                live_bytes,
                live_objects: total.live_objects.saturating_sub(listed.live_objects),
                bytes: total.bytes.saturating_sub(listed.bytes).max(live_bytes),
                objects: total.objects.saturating_sub(listed.objects),
            };
            sites.head = state.head.unwrap_or(SitesHead { unlisted, ..SitesHead::default() });
            runs[run].sections.extend(sites.to_sections());
        }
    }

    /// Call and lock times that have no time slices: those of format 1, and of the original agent.
    fn add_times(&mut self, runs: &mut [Run], first_notes: &[usize], traces: &mut Traces) {
        let mut latest: Map<(usize, TimeKey), Values> = Map::default();
        for &(notes_before, key, values) in &self.noted_times {
            latest.insert((first_notes.partition_point(|&first| first < notes_before), key), values);
        }
        latest
            .extend(self.times.iter().filter(|_| !self.is_ours()).map(|(&key, &values)| ((0, key), values)));
        let mut sections: Map<(usize, Measure), Section> = Map::default();
        for ((run, (measure, class, serial)), values) in latest {
            let section =
                sections.entry((run, measure)).or_insert_with(|| Section::new(SectionHead::new(measure)));
            section.rows.add(Site { class, trace: traces.get(serial, &mut self.symbols) }, values);
        }
        sections.into_iter().for_each(|((run, _), section)| runs[run].sections.push(section));
    }
}

/// The runs as the notes alone describe them, and the run and head of each section.
#[derive(Default)]
struct Outline {
    runs: Vec<Run>,
    /// Where among the notes each run but the first begins.
    first_notes: Vec<usize>,
    /// Each with its unlisted samples.
    section_heads: Vec<(usize, SectionHead, u64)>,
    site_heads: Vec<(usize, SitesHead)>,
}

#[derive(Default)]
struct LatestSites {
    head: Option<SitesHead>,
    total: SiteCounts,
    rows: Map<SiteKey, SiteCounts>,
}

#[derive(Default)]
struct Traces {
    defined: Map<u32, TraceId>,
    undefined: Repeated,
    /// Early JVMs book what they know no stack for to trace 0, and never define it.
    has_stackless_rows: bool,
}

impl Traces {
    fn get(&mut self, serial: u32, symbols: &mut Symbols) -> TraceId {
        self.defined.get(&serial).copied().unwrap_or_else(|| {
            if serial == 0 {
                self.has_stackless_rows = true;
            } else {
                self.undefined.add(|| undefined("trace", serial));
            }
            let frame = symbols.intern_bare_frame(UNKNOWN, UNKNOWN);
            symbols.intern_trace(&[frame], None)
        })
    }

    fn problems(&mut self) -> impl Iterator<Item = Problem> + use<> {
        let stackless = self.has_stackless_rows.then(|| Problem::notice(undefined("trace", 0).message));
        stackless.into_iter().chain(std::mem::take(&mut self.undefined).summary())
    }
}
