//! Finds the rotated files that lie outside `--since` and `--until`, from their first bytes alone.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use hprofrs_analysis::{Selection, TimeBound};
use hprofrs_model::notes::Note;
use hprofrs_model::{Fact, Map, Set};

/// The facts of a run come first in a file of either format.
const HEAD_BYTES: u64 = 4096;

/// A period ends where the next of its series begins. The first is always kept, since times count from it.
pub fn outside(inputs: &[PathBuf], selection: &Selection) -> Set<PathBuf> {
    let mut series: Map<_, Vec<(u64, PathBuf)>> = Map::default();
    for input in inputs.iter().filter(|_| selection.narrows_time()) {
        let entries = fs::read_dir(input).into_iter().flatten().flatten();
        for path in entries.map(|entry| entry.path()).chain([input.clone()]).filter(|path| path.is_file()) {
            if let Some((key, start_ms)) = series_and_start(&path) {
                series.entry(key).or_default().push((start_ms, path));
            }
        }
    }
    let mut outside = Set::default();
    for mut periods in series.into_values() {
        periods.sort();
        let first_ms = periods[0].0;
        let next_start =
            |start_ms| periods.get(periods.partition_point(|it| it.0 <= start_ms)).map(|it| it.0);
        for &(start_ms, ref path) in periods.iter().filter(|period| period.0 > first_ms) {
            // An older file that is compressed or in a subfolder would move a relative time back.
            let is_early = matches!(selection.since, Some(TimeBound::At(since))
                if next_start(start_ms).is_some_and(|end_ms| end_ms < since));
            if is_early || selection.until.is_some_and(|until| start_ms > until.resolve(first_ms)) {
                outside.insert(path.clone());
            }
        }
    }
    outside
}

fn series_and_start(path: &Path) -> Option<([String; 3], u64)> {
    let mut head = Vec::new();
    File::open(path).ok()?.take(HEAD_BYTES).read_to_end(&mut head).ok()?;
    // A log or an archive may begin with one period and hold others.
    let head = head.starts_with(b"JAVA PROFILE").then(|| String::from_utf8_lossy(&head))?;
    // A line's end or the next record's tag follows the value.
    let fact = |fact| {
        let (_, rest) = head.split_once(&Note::Fact(fact, String::new()).to_string())?;
        Some(rest.split_once(char::is_control)?.0.to_owned())
    };
    Some(([fact(Fact::Series)?, fact(Fact::Host)?, fact(Fact::Pid)?], fact(Fact::Started)?.parse().ok()?))
}
