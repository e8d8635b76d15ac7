//! The notes of a run that both formats write alike.

use hprofrs_model::notes::Note;
use hprofrs_model::{Fact, Profile, Run, Symbols, TraceId};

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

pub fn beginning(run: &Run) -> Note {
    Note::Run(run.id.clone().unwrap_or_default())
}

pub fn ending(run: &Run) -> impl Iterator<Item = Note> {
    let ended = run.fact(Fact::Ended).map(|why| Note::Fact(Fact::Ended, why.to_owned()));
    ended.into_iter().chain([Note::Sequence(run.sequence)])
}

/// Call and lock times, each with the trace that it needs defined.
pub fn timings(symbols: &Symbols, run: &Run, serial: impl Fn(TraceId) -> u32) -> Vec<(TraceId, Note)> {
    let calls = run.calls.iter().map(|(&trace, &time)| (trace, Note::Call { trace: serial(trace), time }));
    let locks = run.locks.iter().map(|(site, &time)| {
        (
            site.trace,
            Note::Lock { trace: serial(site.trace), class: symbols.name(site.class).to_owned(), time },
        )
    });
    calls.chain(locks).collect()
}

/// The time for a file's header.
pub fn created_ms(profile: &Profile) -> u64 {
    profile.runs.iter().map(Run::start_ms).filter(|&ms| ms > 0).min().unwrap_or(0)
}
