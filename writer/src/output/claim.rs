//! Takes possession of an output path without destroying anyone's profile.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Seek};
use std::path::{Path, PathBuf};

use hprofrs_model::Fact;

use super::killed::{self, has_fact};
use super::paths::with_suffix;
use super::{OutputSettings, os};
use crate::Format;

/// What claiming the path came to, where the user should be told.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Claim {
    AsNamed,
    /// The file exists and may not be overwritten, so another name was taken.
    Exists,
    /// A running JVM holds the file, so another name was taken.
    InUse,
    /// The unfinished profile of a killed JVM was put here first.
    KeptOld(PathBuf),
    /// Such a profile could be neither moved nor copied, and the program must still start.
    LostOld,
}

/// Gives an empty, locked file and its path with symbolic links resolved.
pub fn claim(named: &Path, settings: OutputSettings) -> io::Result<(File, PathBuf, Claim)> {
    let (path, format) = (resolve_links(named)?, settings.format);
    let (mut outcome, mut permissions) = (Claim::AsNamed, None);
    // Each retry follows a rename or a removal by somebody else, so a few are plenty.
    for _ in 0..10 {
        match create_locked(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            created => {
                let file = created?;
                // Some file systems have no modes.
                let _ = permissions.map(|permissions| file.set_permissions(permissions));
                return Ok((file, path, outcome));
            }
        }
        if !settings.force || is_planted_link(&path) {
            return claim_next_free(&path, format, Claim::Exists);
        }
        let mut file = match os::open_locked(&mut OpenOptions::new(), &path) {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            Err(error) if os::is_in_use(&error) => break,
            opened => opened?,
        };
        // Its holder may just have replaced it with a compacted copy.
        if !os::is_at(&file, &path) {
            continue;
        }
        if killed::is_ours(&file)? && !has_fact(&file, Fact::Empty)? {
            permissions = Some(file.metadata()?.permissions());
            if killed::is_unfinished(&file)? {
                match killed::keep(&path, settings.keep) {
                    Ok(old) => {
                        outcome = Claim::KeptOld(old);
                        continue;
                    }
                    Err(error) if os::is_in_use(&error) => break,
                    Err(_) => {
                        outcome = killed::keep_copy(&file, &path, settings.keep)
                            .map_or(Claim::LostOld, Claim::KeptOld)
                    }
                }
            } else if fs::rename(&path, displaced(&path)).is_ok() {
                continue;
            }
        }
        // Where it cannot be moved, `force` still allows overwriting it.
        match file.set_len(0) {
            Err(error) if os::is_in_use(&error) => break,
            emptied => emptied?,
        }
        file.rewind()?;
        return Ok((file, path, outcome));
    }
    claim_next_free(&path, format, Claim::InUse)
}

/// Where a finished profile waits until the run that overwrites it has recorded something.
pub fn displaced(path: &Path) -> PathBuf {
    with_suffix(path, ".displaced")
}

/// The file at the path, locked, if it is an empty one such as logrotate's `create` leaves.
pub fn claim_empty(path: &Path) -> Option<File> {
    let is_empty = |found: fs::Metadata| found.is_file() && found.len() == 0;
    path.symlink_metadata().is_ok_and(is_empty).then_some(())?;
    os::open_locked(&mut OpenOptions::new(), path).ok().filter(|file| file.metadata().is_ok_and(is_empty))
}

/// Following it would overwrite whichever of our user's files its maker chose.
pub fn is_planted_link(path: &Path) -> bool {
    path.is_symlink() && os::is_strangers(path)
}

/// Fails with `AlreadyExists` if the name is taken.
fn create_locked(path: &Path) -> io::Result<File> {
    os::open_locked(OpenOptions::new().create_new(true), path)
        .map_err(|error| if os::is_in_use(&error) { ErrorKind::AlreadyExists.into() } else { error })
}

/// The original agent's names, with the PID in them. Where PIDs repeat, as in containers, a number follows.
pub fn claim_next_free(path: &Path, format: Format, why: Claim) -> io::Result<(File, PathBuf, Claim)> {
    let pid = std::process::id();
    let text_extension = path.extension().filter(|extension| extension.eq_ignore_ascii_case("txt"));
    for attempt in 1.. {
        let mark = if attempt == 1 { format!(".{pid}") } else { format!(".{pid}-{attempt}") };
        let other = match (format, text_extension) {
            (Format::Binary, _) => with_suffix(path, &mark),
            (Format::Text, None) => with_suffix(path, &format!("{mark}.txt")),
            (Format::Text, Some(txt)) => {
                with_suffix(&path.with_extension(""), &format!("{mark}.{}", txt.display()))
            }
        };
        match create_locked(&other) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            created => return created.map(|file| (file, other, why)),
        }
    }
    Err(ErrorKind::AlreadyExists.into())
}

/// Unlike `canonicalize`, this follows a link whose target does not exist yet.
fn resolve_links(named: &Path) -> io::Result<PathBuf> {
    const MOST_LINKS: usize = 40;
    let mut path = std::path::absolute(named)?;
    for _ in 0..MOST_LINKS {
        let Some(target) = fs::read_link(&path).ok().filter(|_| !is_planted_link(&path)) else {
            return Ok(path);
        };
        path.pop();
        path.push(target);
    }
    Err(io::Error::other("its symbolic links form a loop"))
}
