//! Tells a JVM that still runs from one that was killed. Their profiles look the same.

use std::fs::{self, Metadata};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use hprofrs_model::{Fact, Run};
use hprofrs_reader::Parsed;

/// A JVM that runs is never silent for so long. The Spark plugin's copy may be ten seconds behind, and clocks differ.
const SILENCE_MS: u64 = 30_000;
/// Where the agent cannot mark a new file as its own, one made so soon after its last slice is taken for that.
const REWRITE_MS: u64 = 50;

/// `began` is from before the input was opened. In YARN's logs only the trailer tells, which comes later.
pub fn mark(parsed: &mut Parsed, began: SystemTime) {
    let origin = &parsed.origin;
    let [run] = &mut parsed.profile.runs[..] else { return };
    if run.is_unfinished() && parsed.is_cut_off {
        run.facts.entry(Fact::Running).or_insert_with(|| "cut".into());
    }
    if !run.is_unfinished() || origin.log.is_some() {
        return;
    }
    let path = if origin.is_stdin() { Path::new("/dev/stdin") } else { &origin.path };
    let is_running = match path.metadata() {
        Ok(file) if file.is_file() => {
            // The agent holds the lock, or has finished the file while we read it.
            let is_new = |time| (began..=SystemTime::now()).contains(&time);
            let is_newer = || path.metadata().and_then(|file| file.modified()).is_ok_and(is_new);
            match hprofrs_writer::is_being_written(path) || is_newer() {
                true => Some("y"),
                false => may_run(run, path, &file, began).then_some("maybe"),
            }
        }
        // A member of an archive.
        Err(_) if !origin.is_stdin() => {
            let archive = path.ancestors().find_map(|path| Some((path, path.metadata().ok()?)));
            archive.filter(|(path, file)| file.is_file() && may_run(run, path, file, began)).map(|_| "maybe")
        }
        // A pipe does not tell when its bytes were taken. Only a recent slice is a sign of life.
        _ if run.span().is_some_and(|span| span.end_ms.saturating_add(SILENCE_MS) > ms_of(began)) => {
            Some("maybe")
        }
        _ => Some("unknown"),
    };
    if let Some(value) = is_running {
        run.facts.entry(Fact::Running).or_insert_with(|| value.into());
    }
}

/// For a file that nobody has locked, which proves nothing of a copy, or on a disk that other machines share.
fn may_run(run: &Run, path: &Path, file: &Metadata, now: SystemTime) -> bool {
    let Some(last_ms) = run.fact(Fact::Pid).and(run.span()).map(|span| span.end_ms) else { return false };
    let is_of_copy =
        |made: &u64| made.saturating_sub(last_ms) > REWRITE_MS && !hprofrs_writer::is_original(path);
    let copied_ms = file.created().ok().map(ms_of).filter(is_of_copy);
    // The Spark plugin keeps appending to its copy.
    let is_original =
        || copied_ms.is_none() && run.fact(Fact::Executor).is_none() && hprofrs_writer::shows_all_locks(path);
    // A copy tells of the moment at which it was made, however long ago that is.
    let is_fresh = copied_ms.unwrap_or(ms_of(now)).abs_diff(last_ms) < SILENCE_MS;
    is_fresh && has_process_here(run).unwrap_or_else(|| !is_original())
}

fn ms_of(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |time| time.as_millis() as u64)
}

/// `None` for a run on another machine or in a container, and where there is no `/proc`.
fn has_process_here(run: &Run) -> Option<bool> {
    let here = fs::read_to_string("/proc/sys/kernel/hostname").ok()?;
    let pid: u32 = run.fact(Fact::Pid)?.parse().ok()?;
    // A flight recording names no host.
    run.fact(Fact::Host).is_none_or(|host| host == here.trim_end()).then(|| {
        let status = fs::read_to_string(format!("/proc/{pid}/stat"));
        status.is_ok_and(|status| status.rsplit_once(") ").is_some_and(|(_, rest)| !rest.starts_with('Z')))
    })
}
