//! The notes of a run that both formats write alike.

use hprofrs_model::notes::{Note, RowGroup, UNLISTED_SERIAL};
use hprofrs_model::{Fact, Map, Profile, Run, Section, Symbols, TraceId, spark};

/// Keeps a note short enough for any reader's buffer.
const MOST_ROWS_IN_A_NOTE: usize = 256;

/// Facts, labels, warnings, losses and deadlocks. How the run ended is left to [`ending`].
pub fn description(run: &Run) -> impl Iterator<Item = Note> {
    let facts = run.facts.iter().filter(|(fact, _)| **fact != Fact::Ended);
    facts
        .map(|(&fact, value)| Note::Fact(fact, value.clone()))
        .chain(run.labels.iter().map(|(key, value)| Note::Label(key.clone(), value.clone())))
        .chain(run.warnings.iter().cloned().map(Note::Warning))
        .chain(run.losses.iter().map(|(kind, &count)| Note::Loss(kind.clone(), count)))
        .chain(run.deadlocks.iter().cloned().map(Note::Deadlock))
}

/// The queries and stages that are not in `written` as they are now.
pub fn spark<'a>(run: &'a Run, written: &'a spark::Notes) -> impl Iterator<Item = Note> {
    let queries = run.spark.queries.values().filter(|&it| written.queries.get(&it.id) != Some(it));
    let stages = run.spark.stages.values().filter(|&it| written.stages.get(&it.id) != Some(it));
    queries.cloned().map(Note::Query).chain(stages.cloned().map(Note::Stage))
}

pub fn beginning(run: &Run) -> Note {
    Note::Run(run.id.clone().unwrap_or_default())
}

pub fn ending(run: &Run) -> impl Iterator<Item = Note> {
    let ended = run.fact(Fact::Ended).map(|why| Note::Fact(Fact::Ended, why.to_owned()));
    ended.into_iter().chain([Note::Sequence(run.sequence)])
}

/// Describes a section of samples, whose rows have a record of their own.
pub fn section(section: &Section) -> Note {
    Note::Section { head: section.head, unlisted: section.rows.unlisted.weight }
}

/// All of a section of any other measure. The caller defines its [`traces`].
pub fn slice(
    symbols: &Symbols,
    section: &Section,
    serial: impl Fn(TraceId) -> u32,
) -> impl Iterator<Item = Note> {
    let mut groups: Map<_, Vec<_>> = Map::default();
    for (is_freed, rows) in [(false, &section.rows), (true, &section.freed)] {
        let listed = rows.iter().map(|(site, values)| (site.class, serial(site.trace), values));
        let unlisted = (!rows.unlisted.is_zero()).then_some((None, UNLISTED_SERIAL, rows.unlisted));
        for (class, trace, values) in listed.chain(unlisted) {
            groups.entry((is_freed, class)).or_default().push((trace, values));
        }
    }
    let measure = section.head.measure;
    let rows = groups.into_iter().flat_map(move |((is_freed, class), rows)| {
        Vec::from_iter(rows.chunks(MOST_ROWS_IN_A_NOTE).map(|rows| {
            let class = class.map(|class| symbols.name(class).to_owned());
            Note::Rows(RowGroup { measure, class, is_freed, rows: rows.to_vec() })
        }))
    });
    [Note::Slice(section.head)].into_iter().chain(rows)
}

pub fn traces(section: &Section) -> impl Iterator<Item = TraceId> {
    section.rows.iter().chain(section.freed.iter()).map(|(site, _)| site.trace)
}

/// `None` for a trace without labels.
pub fn context(symbols: &Symbols, trace: TraceId, serial: u32) -> Option<Note> {
    symbols.trace(trace).labels?;
    let labels = symbols.labels_of(trace).map(|(key, value)| (key.to_owned(), value.to_owned()));
    Some(Note::Context { trace: serial, labels: labels.collect() })
}

/// The time for a file's header.
pub fn created_ms(profile: &Profile) -> u64 {
    profile.runs.iter().map(Run::start_ms).filter(|&ms| ms > 0).min().unwrap_or(0)
}
