//! What a reader must know before believing the figures.

use hprofrs_model::{Fact, Map, Measure, Run, Set, Symbols, TraceId, names};

use crate::{ASSUMED_INTERVAL_NS, Collection};

pub(crate) struct Caveats {
    warnings: Vec<String>,
    /// Of samples, and of the objects, calls and waits that stand in for them where there are none.
    depths: [DepthCount; 2],
}

#[derive(Default)]
struct DepthCount {
    all: f64,
    cut: f64,
    limit: usize,
}

impl Caveats {
    pub fn new(collection: &Collection) -> Self {
        Self { warnings: collection.warnings(), depths: Default::default() }
    }

    pub fn weigh_depth(&mut self, run: &Run, symbols: &Symbols) {
        // Another tool has no such option, and its reader says what it cut.
        if run.is_imported() {
            return;
        }
        let rows = |of_samples: bool| {
            let sections = run.sections.iter().filter(move |section| {
                section.head.measure.is_samples() == of_samples
                    && !section.head.measure.description().is_level
            });
            let rows = sections.flat_map(|section| section.rows.iter());
            rows.map(move |(site, values)| {
                (site.trace, if of_samples { values.weight } else { values.count })
            })
        };
        let (samples, events) = (rows(true), rows(false));
        // The original agent's text does not say what `depth` was, but no stack is deeper.
        let deepest =
            || samples.clone().chain(events.clone()).map(|row| symbols.frames_of(row.0).len()).max();
        let limit = run.fact(Fact::Depth).and_then(|depth| depth.parse().ok()).or_else(deepest).unwrap_or(0);
        self.depths[0].add(samples, limit, symbols);
        self.depths[1].add(events, limit, symbols);
    }

    pub fn into_warnings(mut self) -> Vec<String> {
        let count = self.depths.iter().find(|count| count.all > 0.0);
        if let Some(DepthCount { all, cut, limit }) = count.filter(|count| count.cut > count.all / 2.0) {
            self.warnings.push(format!(
                "{:.0}% of the stacks were cut at depth={limit}, so totals and callers are incomplete: \
                 record with a larger depth, such as depth={}",
                100.0 * cut / all,
                limit.saturating_mul(4).max(1024),
            ));
        }
        self.warnings
    }
}

impl DepthCount {
    fn add(&mut self, rows: impl Iterator<Item = (TraceId, u64)>, limit: usize, symbols: &Symbols) {
        for (trace, count) in rows {
            self.all += count as f64;
            if is_cut(trace, limit, symbols) {
                self.cut += count as f64;
                self.limit = self.limit.max(limit);
            }
        }
    }
}

/// Without the `<truncated>` frame, a stack of the full depth is taken as cut unless a thread could start at its root.
fn is_cut(trace: TraceId, limit: usize, symbols: &Symbols) -> bool {
    let frames = symbols.frames_of(trace);
    if frames.len() < limit {
        return false;
    }
    let Some(&root) = frames.last() else { return true };
    let method = symbols.method(symbols.frame(root).method);
    let class = symbols.name(method.class);
    class == names::TRUNCATED_CLASS
        || !(class.starts_with('<') || matches!(symbols.name(method.name), "main" | "run"))
}

impl Collection {
    /// The agents' own warnings, and what was assumed or left out in the sum.
    fn warnings(&self) -> Vec<String> {
        let mut tasks_warned: Map<&str, Vec<&str>> = Map::default();
        for entry in &self.entries {
            for warning in &entry.head.warnings {
                tasks_warned.entry(warning).or_default().push(&entry.name);
            }
        }
        let mut warnings: Vec<String> = (tasks_warned.into_iter())
            .map(|(warning, tasks)| match tasks[..] {
                _ if self.entries.len() == 1 => warning.to_owned(),
                [task] => format!("{task}: {warning}"),
                _ => format!("{} tasks: {warning}", tasks.len()),
            })
            .collect();

        let heads = || self.entries.iter().flat_map(|entry| &entry.sections);
        let has =
            |measure, known| heads().any(|head| head.measure == measure && head.interval.is_some() == known);
        if Measure::ALL
            .into_iter()
            .any(|measure| measure.is_samples() && has(measure, true) && has(measure, false))
        {
            warnings.push(format!(
                "some inputs do not record their interval, so {} ms is assumed for them: give --interval if \
                 that is wrong",
                ASSUMED_INTERVAL_NS / 1_000_000
            ));
        }
        warnings.extend(self.selection_warnings());
        warnings
    }

    /// What the selectors cannot do for these runs, and where runs cannot be kept apart.
    pub fn selection_warnings(&self) -> Vec<String> {
        let heads = self.entries.iter().flat_map(|entry| &entry.sections);
        let untimed = heads.filter(|head| head.span.is_none() && self.selection.narrows_time());
        let (samples, others): (Set<Measure>, Set<Measure>) =
            untimed.map(|head| head.measure).partition(|it| it.is_samples());
        let mut warnings = self.overlaps.clone();
        if !samples.is_empty() {
            warnings.push("--since and --until leave out samples whose time is not recorded".into());
        }
        if !others.is_empty() {
            let quantities =
                Vec::from_iter(others.iter().map(|measure| measure.description().quantity)).join(", ");
            warnings.push(format!(
                "--since and --until cannot select figures whose time is not recorded, so these cover whole runs: {quantities}"
            ));
        }
        warnings
    }
}
