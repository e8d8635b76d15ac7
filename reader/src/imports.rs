//! Hands a file of another tool to its reader in `formats`.

use std::io::Read;

use hprofrs_formats::import::{Flaw, Imported, Kind, folded, jfr, pprof};
use hprofrs_model::{Fact, Measure, Profile};

use crate::draft::Draft;
use crate::source::Source;
use crate::{Origin, Problem};

/// The draft gets the problems and the inventory.
pub fn parse(kind: Kind, source: &mut Source<'_>, origin: &Origin, draft: &mut Draft) -> Profile {
    let budget = draft.budget.clone();
    let admit = |bytes: usize| budget.keep(bytes as u64);
    let Imported { mut profile, flaws, is_derived } = budget.spooling(|| match kind {
        Kind::Jfr => flight_recording(source, &admit),
        Kind::Pprof => pprof::read(source, &admit),
        Kind::Folded => folded::read(source, &admit),
    });
    if budget.refusal().is_none() {
        source.skip(u64::MAX);
    }
    budget.refuse_oversized(&profile.runs);
    draft.problems.extend(flaws.into_iter().map(|Flaw { offset, message, is_damage }| Problem {
        offset,
        ..if is_damage { Problem::damage(message) } else { Problem::notice(message) }
    }));
    let contents = &mut draft.contents;
    (contents.traces, contents.threads) = (profile.symbols.trace_count(), profile.symbols.thread_count());
    for run in &mut profile.runs {
        run.facts.extend((is_derived && !origin.is_named()).then(|| (Fact::Derived, "y".to_owned())));
        for section in run.sections.iter().filter(|section| section.has_counts()) {
            match section.head.measure {
                clock if clock.is_samples() => contents.add_samples(clock, section.total()),
                Measure::Allocated | Measure::Live => contents.site_sections += 1,
                other => contents.add_measure(other),
            }
        }
    }
    profile
}

/// A chunk's metadata may come last, so a stream is spooled to disk first.
fn flight_recording(source: &mut Source<'_>, admit: &dyn Fn(usize) -> bool) -> Imported {
    let start = source.position();
    let (file, mut failure) = match source.spool() {
        Ok(file) => (Some(file), None),
        Err(error) => (None, Some(error)),
    };
    let mut read_at = |offset: u64, into: &mut [u8]| {
        // Only so that the progress is told.
        source.skip((start + offset).saturating_sub(source.position()));
        let (Some(mut part), mut filled) = (file.as_ref().map(|file| file.part(offset, u64::MAX)), 0) else {
            return 0;
        };
        while let Ok(read @ 1..) = part.read(&mut into[filled..]).map_err(|error| failure = Some(error)) {
            filled += read;
        }
        filled
    };
    let mut imported = jfr::read(&mut read_at, file.as_ref().map_or(0, |file| file.length), admit);
    imported.flaws.extend(failure.map(|error| Flaw {
        offset: None,
        message: error.to_string(),
        is_damage: true,
    }));
    imported
}
