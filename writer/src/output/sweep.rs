//! Removes the temporary files and folders that our user's killed processes have left.

use std::fs::{self, DirEntry, ReadDir};
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use hprofrs_model::format::SCRATCH_PREFIX;

use super::os;
use super::scratch::{DUMPING, EXTENSION};

/// One step looks at so many entries, and goes on for so long.
const LEAST_ENTRIES: usize = 2000;
const STEP: Duration = Duration::from_millis(10);
/// Where another machine's locks may not show, only this long without a write proves that a file is abandoned.
const SILENCE: Duration = Duration::from_secs(3600);

/// One pass over a folder, in steps, since it may have millions of entries.
pub struct Sweep {
    entries: Option<ReadDir>,
    is_ours: fn(&DirEntry) -> bool,
    kept_for: Duration,
}

impl Sweep {
    /// For scratch files and folders.
    pub fn of(folder: &Path) -> Self {
        let is_scratch = |entry: &DirEntry| {
            let name = entry.file_name();
            let extension =
                name.to_str().and_then(|name| name.strip_prefix(SCRATCH_PREFIX)?.rsplit_once('.'));
            matches!(extension, Some((_, EXTENSION | DUMPING)))
        };
        Self::of_entries(folder, is_scratch, Duration::ZERO)
    }

    /// For other entries that are locked while in use. They stay for a time after their last write.
    pub fn of_entries(folder: &Path, is_ours: fn(&DirEntry) -> bool, kept_for: Duration) -> Self {
        let kept_for = if os::shows_all_locks(folder) { kept_for } else { kept_for.max(SILENCE) };
        Self { entries: fs::read_dir(folder).ok(), is_ours, kept_for }
    }

    pub fn step(&mut self) {
        let Some(entries) = &mut self.entries else { return };
        let began = Instant::now();
        for (seen, entry) in entries.map_while(Result::ok).enumerate() {
            if (self.is_ours)(&entry) {
                remove_if_abandoned(&entry.path(), self.kept_for);
            }
            if seen >= LEAST_ENTRIES && began.elapsed() >= STEP {
                return;
            }
        }
        self.entries = None;
    }
}

fn remove_if_abandoned(path: &Path, kept_for: Duration) {
    let is_old =
        || last_write(path, 2).and_then(|time| time.elapsed().ok()).is_some_and(|age| age >= kept_for);
    if kept_for.is_zero() || is_old() {
        os::remove_if_unlocked(path);
    }
}

/// Of a file, or of a folder and so many levels in it.
fn last_write(path: &Path, levels: u8) -> Option<SystemTime> {
    let found = path.symlink_metadata().ok()?;
    let entries = (found.is_dir() && levels > 0).then(|| fs::read_dir(path).ok()).flatten();
    let inner = entries.into_iter().flatten().flatten().map(|entry| last_write(&entry.path(), levels - 1));
    inner.chain([found.modified().ok()]).max()?
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs::File;
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use super::super::scratch::{ScratchFolder, ScratchName};
    use super::*;

    fn desk() -> ScratchFolder {
        ScratchFolder::create(&std::env::temp_dir()).unwrap()
    }

    #[test]
    fn a_sweep_never_takes_what_is_being_made() {
        let (desk, is_over) = (desk(), AtomicBool::new(false));
        let is_kept = || {
            let mut name = ScratchName::new(desk.path());
            let made = name.create(true).and_then(|file| Ok((file, ScratchFolder::create(desk.path())?)));
            made.is_ok_and(|(_file, folder)| {
                fs::write(folder.path().join("part"), "").is_ok()
                    && name.rename_to(&desk.path().join("output")).is_ok()
            })
        };
        let kept = std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_over.load(Relaxed) {
                    Sweep::of(desk.path()).step();
                }
            });
            let kept = (0..200).filter(|_| is_kept()).count();
            is_over.store(true, Relaxed);
            kept
        });
        assert_eq!(kept, 200);
    }

    #[test]
    fn a_folder_is_as_old_as_the_last_write_in_it() {
        let desk = desk();
        let paths = ["left", "left/profiles", "left/profiles/a"].map(|name| desk.path().join(name));
        fs::create_dir_all(&paths[1]).and_then(|()| fs::write(&paths[2], "")).unwrap();
        for path in &paths {
            assert!(paths[2].exists());
            File::open(path).and_then(|file| file.set_modified(SystemTime::now() - 2 * SILENCE)).unwrap();
            Sweep::of_entries(desk.path(), |entry| entry.file_name() == "left", SILENCE).step();
        }
        assert!(!paths[0].exists());
    }
}
