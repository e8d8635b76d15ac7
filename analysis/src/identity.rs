//! The ids by which a run is known again in a merged file, so that it counts once beside that file.

use std::hash::{Hash, Hasher};

use fnv::FnvHasher;
use hprofrs_model::{Map, Run, Symbols};

use crate::Selection;

/// Between the id of a run and the mark of what was selected from it.
const PART: &str = "#part-";

/// Ids for runs that other agents wrote, which record none.
#[derive(Default)]
pub(crate) struct Fingerprints(Map<u64, usize>);

impl Fingerprints {
    /// Two runs may well have equal figures, so equal ones are numbered, and never pass for copies of each other.
    pub fn next(&mut self, run: &Run, symbols: &Symbols) -> String {
        let mut hasher = FnvHasher::default();
        run.start_ms().hash(&mut hasher);
        for rows in run.sections.iter().map(|section| &section.rows) {
            // In a loop of their own, where the waits for memory overlap.
            let leaves =
                Vec::from_iter(rows.iter().map(|row| symbols.frames_of(row.0.trace).first().copied()));
            for ((_, values), leaf) in rows.iter().zip(leaves) {
                let method = leaf.map_or("", |frame| symbols.method_name_at(frame));
                (values.weight, values.count, method).hash(&mut hasher);
            }
        }
        let print = hasher.finish();
        let number = self.0.entry(print).and_modify(|count| *count += 1).or_insert(1);
        format!("figures-{print:016x}-{number}")
    }
}

/// The id of what the selection leaves of a run.
pub(crate) fn of_selected(id: &str, selection: &Selection) -> String {
    if !selection.narrows_time() && !selection.narrows_traces() {
        return id.to_owned();
    }
    let mut hasher = FnvHasher::default();
    (selection.since, selection.until, &selection.threads, &selection.frames).hash(&mut hasher);
    selection.labels.0.iter().for_each(|label| label.hash(&mut hasher));
    format!("{id}{PART}{:016x}", hasher.finish())
}

/// The ids of what a part was selected from, the whole run first.
pub(crate) fn wholes(id: &str) -> impl Iterator<Item = &str> {
    id.match_indices(PART).map(|(at, _)| &id[..at])
}
