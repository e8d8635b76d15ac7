//! From an input to its last dump, by way of the index if it has one.

use std::path::Path;

use anyhow::{Context, bail};
use hprofrs_heap::{Heap, Histogram, Options, Progress, Shelf, Snapshot, Source, Stamp};
use hprofrs_reader::{Found, Parsed};

use crate::terminal::units;
use crate::{os, terminal};

const HOW_TO_DUMP: &str =
    "the agent's heap=dump or heap=all records one, and so does `jcmd PID GC.heap_dump FILE`";
const LIMIT_VARIABLE: &str = "HPROFRS_INDEX_MB";
const USUAL_LIMIT: u64 = 32 << 30;

/// The analysed dump, and the warnings about it, which have been printed.
pub fn snapshot(input: &Path) -> anyhow::Result<(Snapshot, Vec<String>)> {
    let (shelf, stamp) = (shelf()?, stamp(input));
    let known =
        shelf.as_ref().zip(stamp.as_ref()).and_then(|(shelf, stamp)| Snapshot::recall(shelf, stamp, input));
    let snapshot = match known {
        Some(snapshot) => snapshot,
        None => {
            let bar = terminal::Progress::over(&[input]);
            let progress = Progress(&|step, part| bar.step(step, part));
            let (heap, warnings) =
                last_dump(input, &bar, |found| Heap::load(found, progress), |heap| &heap.parsed)?;
            let options = Options { shelf: shelf.as_ref(), stamp: stamp.as_ref(), warnings, progress };
            heap.analyse(&options).with_context(|| heap.parsed.origin.to_string())?
        }
    };
    let warnings = warn(snapshot.source(), snapshot.histogram(), Some(&snapshot))?;
    Ok((snapshot, warnings))
}

/// Likewise, for the last of so many dumps that have passed in a stream.
pub fn snapshot_of(heap: &Heap, dumps: usize) -> anyhow::Result<(Snapshot, Vec<String>)> {
    let (shelf, bar) = (shelf()?, terminal::Progress::over(&[&heap.parsed.origin.path]));
    let progress = Progress(&|step, part| bar.step(step, part));
    let warnings = Vec::from_iter(which_dump(dumps, &heap.parsed));
    let options = Options { shelf: shelf.as_ref(), stamp: None, warnings, progress };
    let snapshot = heap.analyse(&options).with_context(|| heap.parsed.origin.to_string())?;
    drop(bar);
    let warnings = warn(snapshot.source(), snapshot.histogram(), Some(&snapshot))?;
    Ok((snapshot, warnings))
}

fn which_dump(dumps: usize, last: &Parsed) -> Option<String> {
    (dumps > 1).then(|| format!("of {dumps} heap dumps, this is the last, in {}", last.origin))
}

/// It builds no index, but uses one.
pub(super) fn histogram(input: &Path) -> anyhow::Result<(Source, Histogram)> {
    if let Some(snapshot) = shelf()?.and_then(|shelf| Snapshot::recall(&shelf, &stamp(input)?, input)) {
        return Ok((snapshot.source().clone(), snapshot.histogram().clone()));
    }
    let bar = terminal::Progress::over(&[input]);
    let read =
        |found: Found<'_, '_>| hprofrs_heap::histogram(found, Progress(&|step, part| bar.step(step, part)));
    let ((parsed, histogram), warnings) = last_dump(input, &bar, read, |(parsed, _)| parsed)?;
    Ok((Source::new(&parsed, warnings), histogram))
}

/// Standard input has none, even if there is a file named `-`.
fn stamp(input: &Path) -> Option<Stamp> {
    (input != Path::new("-")).then(|| Stamp::of(input))?
}

/// Where there is no private cache folder, no index is kept.
fn shelf() -> anyhow::Result<Option<Shelf>> {
    let limit = match std::env::var_os(LIMIT_VARIABLE).filter(|text| !text.is_empty()) {
        None => USUAL_LIMIT,
        Some(text) => {
            let megabytes = text.to_str().and_then(|text| text.parse::<u64>().ok());
            let wrong = || format!("{LIMIT_VARIABLE} is {text:?}, and must be a whole number of megabytes");
            megabytes.with_context(wrong)?.saturating_mul(1 << 20)
        }
    };
    let shelf =
        os::cache_folder().and_then(|cache| Shelf::open(cache.join("hprofrs").join("heap"), limit).ok());
    Ok(shelf.inspect(Shelf::tidy))
}

/// What `read` makes of the input's last profile that holds a dump, and the warnings about the input.
fn last_dump<T>(
    input: &Path,
    bar: &terminal::Progress,
    read: impl Fn(Found<'_, '_>) -> Result<T, hprofrs_heap::Error>,
    parsed_of: impl Fn(&T) -> &Parsed,
) -> anyhow::Result<(T, Vec<String>)> {
    let (mut last, mut dumps, mut without) = (None, 0, Vec::new());
    let survey = bar.scanner().scan(&[input], |found| {
        let origin = found.origin.to_string();
        let result = read(found).context(origin)?;
        let Parsed { origin, contents, problems, is_refused: false, .. } = parsed_of(&result) else {
            return Ok(());
        };
        dumps += contents.heap_dumps;
        if contents.heap_dumps > 0 {
            last = Some(result);
        } else if without.is_empty() {
            without.push(match problems.iter().find(|problem| problem.is_damage()) {
                Some(damage) => format!("{origin} has no heap dump, and is damaged: {damage}"),
                None => format!("{origin} holds {contents}, but no heap dump; {HOW_TO_DUMP}"),
            });
        }
        anyhow::Ok(())
    })?;
    let mut warnings = survey.warnings();
    let Some(last) = last else {
        without.append(&mut warnings);
        bail!("{}", without.join("; "));
    };
    warnings.extend(which_dump(dumps, parsed_of(&last)));
    Ok((last, warnings))
}

/// Prints the warnings and gives them. A dump without objects is an error.
pub(super) fn warn(
    source: &Source,
    histogram: &Histogram,
    snapshot: Option<&Snapshot>,
) -> anyhow::Result<Vec<String>> {
    let problems =
        problems(source, histogram, snapshot).map(|problem| format!("{}: {problem}", source.origin));
    let warnings: Vec<String> = source.warnings.iter().cloned().chain(problems).collect();
    warnings.iter().for_each(terminal::warn);
    if histogram.total().objects == 0 {
        bail!("{}: no object could be read from the heap dump", source.origin);
    }
    Ok(warnings)
}

fn problems(
    source: &Source,
    histogram: &Histogram,
    snapshot: Option<&Snapshot>,
) -> impl Iterator<Item = String> {
    let Histogram { damage, undescribed, .. } = histogram;
    let first_damage = damage.first.as_ref().map(|first| match damage.count - 1 {
        0 => format!("{first}; the figures cover what could be read"),
        more => format!(
            "{first} (and {}); the figures cover what could be read",
            units::counted(more, "more fault")
        ),
    });
    let undescribed = (*undescribed > 0).then(|| {
        let objects = units::counted(*undescribed, "object");
        format!("the dump does not describe the class of {objects}: sizes are guessed, references unknown")
    });
    // A whole dump may also have a few, to objects that the JVM hides.
    let is_damaged = damage.count > 0 || source.is_damaged;
    let dangling = snapshot.map(Snapshot::dangling_references).filter(|&n| n > 0 && is_damaged);
    let dangling = dangling.map(|count| {
        format!(
            "the dump lacks the target of {}, so retained sizes may be wrong",
            units::counted(count, "reference")
        )
    });
    let rootless = snapshot.map(Snapshot::threads_without_roots).filter(|&n| n > 0);
    let rootless = rootless.map(|count| {
        format!(
            "the roots of {} are missing, as in every dump by HotSpot before 22: what only their local \
                 variables hold is alive, but has no owner here. The agent's heap=dump has these roots",
            units::counted(count, "parked virtual thread")
        )
    });
    let of_profile = source.problems.iter().cloned();
    first_damage.into_iter().chain(of_profile).chain(undescribed).chain(dangling).chain(rootless)
}
