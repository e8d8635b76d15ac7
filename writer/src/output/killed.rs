//! The profiles of killed JVMs: `NAME.old` is the latest, and `NAME.old.1`, `NAME.old.2` and so on came before it.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use hprofrs_model::Fact;
use hprofrs_model::notes::Note;

use super::os;
use super::paths::{folder_of, with_suffix};

/// Whether our agent wrote the file, and did not get to finish it.
pub fn is_unfinished(file: &File) -> io::Result<bool> {
    Ok(has_fact(file, Fact::Agent)? && !has_fact(file, Fact::Ended)?)
}

/// Moves the file to `NAME.old`, and gives that path. The caller holds its lock.
pub fn keep(path: &Path, most: usize) -> io::Result<PathBuf> {
    keep_as(with_suffix(path, ".old"), most, |latest| fs::rename(path, latest))
}

/// As [`keep`], for a file that cannot be moved. If its folder takes no copy, the temporary one does.
pub fn keep_copy(mut file: &File, path: &Path, most: usize) -> Option<PathBuf> {
    let mut copy = |latest: &Path| {
        let mut copy = os::create_private(latest)?;
        let copied = file.rewind().and_then(|()| io::copy(&mut file, &mut copy));
        copied.inspect_err(|_| _ = fs::remove_file(latest))?;
        copy.set_modified(file.metadata()?.modified()?)
    };
    let spare = std::env::temp_dir().join(path.file_name()?);
    [path, &spare].into_iter().find_map(|stem| keep_as(with_suffix(stem, ".old"), most, &mut copy).ok())
}

fn keep_as(latest: PathBuf, most: usize, put: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<PathBuf> {
    let mut kept = numbered(&latest);
    if latest.symlink_metadata().is_ok() {
        let mut number = kept.last().map_or(0, |&(last, _)| last);
        // The folder may be one that cannot be listed.
        let free = loop {
            number += 1;
            let name = with_suffix(&latest, &format!(".{number}"));
            if name.symlink_metadata().is_err() {
                break name;
            }
        };
        fs::rename(&latest, &free)?;
        kept.push((number, free));
    }
    put(&latest)?;
    let is_killed = |path: &PathBuf| {
        path.symlink_metadata().is_ok_and(|found| found.is_file())
            && File::open(path).and_then(|file| is_unfinished(&file)).unwrap_or(false)
    };
    thin_out_killed(kept.into_iter().map(|(_, path)| path).filter(is_killed).chain([latest.clone()]), most);
    Ok(latest)
}

/// In order of their numbers.
fn numbered(latest: &Path) -> Vec<(u64, PathBuf)> {
    let number = |path: &Path| path.extension()?.to_str()?.parse::<u32>().ok().map(u64::from);
    let paths = fs::read_dir(folder_of(latest)).into_iter().flatten().flatten().map(|entry| entry.path());
    let ours = paths.filter(|path| path.file_stem() == latest.file_name());
    let mut found = Vec::from_iter(ours.filter_map(|path| Some((number(&path)?, path))));
    found.sort();
    found
}

/// Deletes files, given oldest first, until `most` are left, but never the first or the last.
pub fn thin_out_killed(files: impl IntoIterator<Item = PathBuf>, most: usize) {
    let with_time = |path: PathBuf| Some((fs::metadata(&path).ok()?.modified().ok()?, path));
    let (mut times, mut files): (Vec<_>, Vec<_>) = files.into_iter().filter_map(with_time).unzip();
    while files.len() > most
        && let Some(at) = least_telling(&times)
    {
        times.remove(at);
        let _ = fs::remove_file(files.remove(at));
    }
}

/// The kill that followed its predecessor soonest. The one that begins a crash loop shows its cause, and stays
/// even where older kills are kept before it.
fn least_telling(times: &[SystemTime]) -> Option<usize> {
    (1..times.len().saturating_sub(1))
        .min_by_key(|&at| times[at].duration_since(times[at - 1]).unwrap_or_default())
}

/// Whether our agent wrote the file. If it begins with a heap dump, only its ending shows that.
pub fn is_ours(file: &File) -> io::Result<bool> {
    Ok(has_fact(file, Fact::Agent)? || has_fact(file, Fact::Ended)?)
}

/// Whether a profile of either format has this fact near one of its ends.
pub fn has_fact(mut file: &File, fact: Fact) -> io::Result<bool> {
    const WINDOW: u64 = 4096;
    let mut ends = Vec::new();
    for start in [0, file.metadata()?.len().saturating_sub(WINDOW)] {
        file.seek(SeekFrom::Start(start))?;
        file.take(WINDOW).read_to_end(&mut ends)?;
    }
    Ok(String::from_utf8_lossy(&ends).contains(&Note::Fact(fact, String::new()).to_string()))
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    #[test]
    fn the_start_of_each_crash_loop_outlasts_the_rest_of_it() {
        let loops = [0, 100_000, 200_000].map(|start| (0..100).map(move |kill| start + 10 * kill));
        let at = |seconds| UNIX_EPOCH + Duration::from_secs(seconds);
        let mut kept = Vec::new();
        for kill in loops.into_iter().flatten() {
            kept.push(at(kill));
            if kept.len() > 4 {
                kept.remove(least_telling(&kept).unwrap());
            }
        }
        assert_eq!(kept, [0, 100_000, 200_000, 200_990].map(at));
        assert_eq!(least_telling(&kept[..2]), None);
    }
}
