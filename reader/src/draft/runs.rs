//! The rules that turn a draft into runs.

use hprofrs_model::names::UNKNOWN;
use hprofrs_model::notes::{FORMAT_VERSION, Note};
use hprofrs_model::{
    CallTime, LockTime, Map, Profile, Run, Section, SectionHead, Site, SiteCounts, Sites, SitesHead, StackId,
    Symbols, Thread, Trace, TraceId,
};

use super::{Draft, Effort, SiteKey, undefined};
use crate::problem::Repeated;
use crate::{Format, Origin, Parsed, Problem, counted};

impl Draft {
    pub fn finish(mut self, origin: Origin, format: Format, length: u64) -> Parsed {
        let mut traces = Traces { defined: self.define_traces(), ..Traces::default() };
        let Outline { mut runs, section_heads, site_heads } = self.apply_notes(&mut traces);
        let missing = section_heads.len().saturating_sub(self.samples.len())
            + site_heads.len().saturating_sub(self.sites.len());
        if missing > 0 {
            self.cut(length, &format!("before {} that its notes describe", counted(missing, "section")));
        }
        if self.effort == Effort::Full {
            self.add_sections(&mut runs, &section_heads, &mut traces);
            self.add_site_tables(&mut runs, &site_heads, &mut traces);
            if !self.is_ours() {
                self.add_plain_tables(&mut runs[0], &mut traces);
            }
            self.problems.extend(traces.problems());
        }
        // A text file states its number first, but a cut copy must not win over a whole one.
        if self.is_cut && format == Format::Text {
            runs.iter_mut().for_each(|run| run.sequence = 0);
        }
        let Self { symbols, problems, contents, budget, .. } = self;
        let is_refused = budget.refusal().is_some();
        let profile = Profile { symbols, runs };
        Parsed { origin, format, profile, problems, contents, traces: traces.defined, length, is_refused }
    }

    fn define_traces(&mut self) -> Map<u32, TraceId> {
        let Self { symbols, threads, traces, .. } = self;
        let define = |&(serial, stack, thread): &(u32, StackId, u32)| {
            // The JVM's dumper starts no threads, and the original agent none that are older than itself.
            let thread = (thread != 0).then(|| {
                *threads.entry(thread).or_insert_with(|| {
                    let name = symbols.intern_name(&format!("thread {thread}"));
                    symbols.add_thread(Thread { name, group: None, parent_group: None, ended: false })
                })
            });
            (serial, symbols.intern_trace_of(Trace { stack, thread }))
        };
        traces.iter().map(define).collect()
    }

    fn apply_notes(&mut self, traces: &mut Traces) -> Outline {
        let mut outline = Outline { runs: vec![Run::default()], ..Outline::default() };
        let mut calls: Map<(usize, u32), CallTime> = Map::default();
        let mut locks: Map<(usize, &str, u32), LockTime> = Map::default();
        let mut deadlocks = hprofrs_model::Set::default();
        let mut has_begun = false;
        for note in &self.notes {
            if matches!(note, Note::Run(_)) && std::mem::replace(&mut has_begun, true) {
                outline.runs.push(Run::default());
            }
            let index = outline.runs.len() - 1;
            let run = &mut outline.runs[index];
            match note {
                Note::Format(version) if *version > FORMAT_VERSION => {
                    self.problems.push(Problem::notice(format!(
                        "written in format {version} by a later hprofrs; upgrade to be sure of seeing all of it"
                    )));
                }
                Note::Format(_) | Note::WideSite { .. } => {}
                Note::Run(id) => run.id = Some(id.clone()).filter(|id| !id.is_empty()),
                Note::Sequence(number) => run.sequence = *number,
                Note::Fact(fact, value) => drop(run.facts.insert(*fact, value.clone())),
                Note::Label(key, value) => drop(run.labels.insert(key.clone(), value.clone())),
                Note::Warning(text) => run.warnings.push(text.clone()),
                Note::Loss(kind, count) => drop(run.losses.insert(kind.clone(), *count)),
                Note::Section(head) => outline.section_heads.push((index, *head)),
                Note::Sites(head) => outline.site_heads.push((index, *head)),
                // Text sent to a pipe repeats its notes at each dump.
                Note::Deadlock(deadlock) if !deadlocks.insert((index, deadlock)) => {}
                Note::Deadlock(deadlock) => run.deadlocks.push(deadlock.clone()),
                Note::Gauge(gauge) => run.gauges.push(*gauge),
                Note::Call { trace, time } => drop(calls.insert((index, *trace), *time)),
                Note::Lock { trace, class, time } => drop(locks.insert((index, class, *trace), *time)),
            }
        }
        self.contents.call_times |= !calls.is_empty();
        self.contents.lock_times |= !locks.is_empty();
        if self.effort == Effort::Full {
            for ((run, serial), time) in calls {
                *outline.runs[run].calls.entry(traces.get(serial, &mut self.symbols)).or_default() += time;
            }
            for ((run, class, serial), time) in locks {
                let class = self.symbols.intern_name(class);
                let site = Site { class, trace: traces.get(serial, &mut self.symbols) };
                *outline.runs[run].locks.entry(site).or_default() += time;
            }
        }
        outline
    }

    fn add_sections(&mut self, runs: &mut [Run], heads: &[(usize, SectionHead)], traces: &mut Traces) {
        let undescribed = (runs.len() - 1, SectionHead { ends_dump: true, ..SectionHead::default() });
        for (index, table) in std::mem::take(&mut self.samples).into_iter().enumerate() {
            let (run, head) = heads.get(index).copied().unwrap_or(undescribed);
            let mut section = Section { head, counts: Map::default() };
            section.counts.reserve(table.rows.len());
            for (serial, count) in table.rows {
                section.add(traces.get(serial, &mut self.symbols), count);
            }
            section.head.unlisted += table.total.saturating_sub(section.total());
            runs[run].sections.push(section);
        }
    }

    /// Tables replace rows by serial, and only then are serials that mean the same added up.
    fn add_site_tables(&mut self, runs: &mut [Run], heads: &[(usize, SitesHead)], traces: &mut Traces) {
        let mut latest: Map<usize, LatestSites> = Map::default();
        for (index, table) in std::mem::take(&mut self.sites).into_iter().enumerate() {
            let described = heads.get(index).copied();
            let state = latest.entry(described.map_or(runs.len() - 1, |(run, _)| run)).or_default();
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
                *sites.rows.entry(Site { class: self.site_classes[&class], trace }).or_default() += counts;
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
            runs[run].sites = Some(sites);
        }
    }

    fn add_plain_tables(&mut self, run: &mut Run, traces: &mut Traces) {
        run.facts.extend(self.facts.drain(..));
        run.deadlocks.append(&mut self.deadlocks);
        for (&serial, &time) in &self.calls {
            *run.calls.entry(traces.get(serial, &mut self.symbols)).or_default() += time;
        }
        for (&(class, serial), &time) in &self.locks {
            let trace = traces.get(serial, &mut self.symbols);
            *run.locks.entry(Site { class, trace }).or_default() += time;
        }
    }
}

/// The runs as the notes alone describe them, and the run and head of each section.
#[derive(Default)]
struct Outline {
    runs: Vec<Run>,
    section_heads: Vec<(usize, SectionHead)>,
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
