//! `--label`. A sample has the labels of its thread, and for other keys those of its run.

use hprofrs_model::{Map, Rows, Run, Set, Site, Symbols, Trace, TraceId};

use crate::pattern::Pattern;

/// `KEY:VALUE`, with `*` for anything. Of those for one key any may match, and each key must have a match.
#[derive(Clone, Debug, Default)]
pub struct LabelChoice(pub Vec<String>);

impl LabelChoice {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The patterns of each key.
    fn conditions(&self) -> Map<&str, Vec<Pattern>> {
        let mut conditions = Map::<_, Vec<_>>::default();
        for text in &self.0 {
            let key = text.split(':').next().unwrap_or(text);
            conditions.entry(key).or_default().push(Pattern(format!("^{text}$")));
        }
        conditions
    }

    /// Tells of each trace whether it is chosen.
    pub(crate) fn test<'a>(&'a self, symbols: &'a Symbols) -> impl FnMut(TraceId) -> bool {
        let (conditions, mut known) = (self.conditions(), Map::default());
        move |trace| {
            let is_met = |patterns: &Vec<Pattern>| symbols.labels_of(trace).any(|it| matches(patterns, it));
            conditions.is_empty()
                || *known
                    .entry(symbols.trace(trace).labels)
                    .or_insert_with(|| conditions.values().all(is_met))
        }
    }

    /// False if no sample of the run can be chosen. `keys` are those of its profile's traces.
    pub(crate) fn may_want(&self, run: &Run, keys: &Set<String>) -> bool {
        self.conditions().into_iter().all(|(key, patterns)| {
            let is_met = run.labels.iter().any(|(key, value)| matches(&patterns, (key, value)));
            // Spark's traces get further labels later.
            let may_be_met = if run.labels.contains_key(key) { keys.contains(key) } else { !keys.is_empty() };
            is_met || may_be_met
        })
    }

    /// Gives the run's traces those of its own labels that are chosen, so that the traces alone tell what is.
    pub(crate) fn spread(&self, run: &mut Run, symbols: &mut Symbols) {
        let patterns = Vec::from_iter(self.conditions().into_values().flatten());
        let mut chosen = run.labels.clone();
        chosen.retain(|key, value| matches(&patterns, (key, value)));
        if chosen.is_empty() {
            return;
        }
        let mut known = Map::default();
        let mut relabel = |Site { class, trace: id }: Site| {
            let trace = symbols.trace(id);
            let labels = *known.entry(trace.labels).or_insert_with(|| {
                let own = Vec::from_iter(
                    symbols.labels_of(id).map(|(key, value)| (key.to_owned(), value.to_owned())),
                );
                let all = chosen.iter().chain(own.iter().map(|(key, value)| (key, value)));
                symbols.intern_labels(all.map(|(key, value)| (key.as_str(), value.as_str())))
            });
            Site { class, trace: symbols.intern_trace_of(Trace { labels, ..trace }) }
        };
        for rows in run.sections.iter_mut().flat_map(|section| [&mut section.rows, &mut section.freed]) {
            *rows = Rows::from_iter(rows.iter().map(|(site, values)| (relabel(site), values)));
        }
    }
}

fn matches(patterns: &[Pattern], (key, value): (&str, &str)) -> bool {
    let text = format!("{key}:{value}");
    patterns.iter().any(|pattern| pattern.matches(&text))
}

/// The values that the traces have for each key.
pub fn label_values(symbols: &Symbols) -> Map<&str, Set<&str>> {
    let (mut seen, mut values) = (Set::default(), Map::<_, Set<_>>::default());
    for trace in (0..symbols.trace_count()).map(TraceId::from_index) {
        if symbols.trace(trace).labels.is_some_and(|labels| seen.insert(labels)) {
            symbols
                .labels_of(trace)
                .for_each(|(key, value)| _ = values.entry(key).or_default().insert(value));
        }
    }
    values.sort_keys();
    values
}
