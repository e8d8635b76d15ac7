//! Our files on the JVM's side: the library, and a folder for one attach.
//!
//! ```text
//! /tmp/hprofrs-UID/BUILD/libhprofrs.so    stays, so that each attach names the copy that is loaded already
//! /tmp/hprofrs-UID/attach-PID-N/          the locks, the agent's reply and the profile
//! ```

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use hprofrs_options::protocol;
use rustix::fs::{StatVfsMountFlags, renameat, statvfs};

use super::folder::Folder;
use super::jvm::Jvm;
use super::view::View;
use crate::{library, terminal};

const PREFIX: &str = "attach-";
const OWNER: &str = "owner";
/// Locked for as long as the folder's command runs, which is longer than its agent does.
const COMMAND: &str = "command";
/// The folder of an attach that was killed, or could not save its profile, stays so long after its last write.
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);
/// The JVM's dumper has a folder within ours.
const LEVELS: u8 = 2;

pub struct Scratch {
    parent: Folder,
    name: String,
    folder: Folder,
    /// Of the folder. This and `library` are as the JVM sees them.
    path: PathBuf,
    shown: PathBuf,
    library: PathBuf,
    profile_name: &'static str,
    /// The agent works for as long as this is locked, which also ends if we are killed.
    owner: Option<File>,
    _command: File,
}

/// A file that the agent wrote.
pub struct Profile {
    pub name: OsString,
    pub file: File,
}

/// Gives whether the file was kept, so that the agent's copy may go.
pub type Keep<'a> = dyn FnMut(Profile) -> bool + Send + 'a;

/// `20260301-120500` in the name of a finished file.
pub fn time_in(name: &OsStr) -> Option<&str> {
    let is_number = |text: &str, digits| text.len() == digits && text.bytes().all(|it| it.is_ascii_digit());
    let time = Path::new(name).file_stem().map(Path::new)?.extension()?.to_str()?;
    time.split_once('-').filter(|&(day, clock)| is_number(day, 8) && is_number(clock, 6)).map(|_| time)
}

impl Scratch {
    pub fn prepare(jvm: &Jvm, view: &View, named: Option<&Path>, profile_name: &'static str) -> Result<Self> {
        let cache = jvm.variable("HOME").map(|home| Path::new(home).join(".cache"));
        let usual =
            jvm.variable("TMPDIR").into_iter().chain(["/tmp", "/var/tmp", "/dev/shm"]).map(PathBuf::from);
        let places = named.map_or_else(|| usual.chain(cache).collect(), |named| vec![named.to_owned()]);
        let mut failures: Vec<String> = Vec::new();
        for place in places {
            match Self::prepare_in(&place, jvm, view, profile_name) {
                Ok(scratch) => return Ok(scratch),
                Err(error) => failures.push(format!("{}: {error:#}", place.display())),
            }
        }
        failures.dedup();
        bail!(
            "found no place for the agent that JVM {} can see ({}): name one with --scratch DIR",
            jvm.process.pid,
            failures.join("; ")
        )
    }

    fn prepare_in(place: &Path, jvm: &Jvm, view: &View, profile_name: &'static str) -> Result<Self> {
        ensure!(place.is_absolute(), "the path is not absolute");
        let place = resolve_safely(place, jvm, view)?;
        // A comma would end an option, and `@` may be expanded.
        ensure!(place.to_str().is_some_and(|text| !text.contains([',', '@'])), "no option can hold its name");
        let flags = statvfs(view.path(&place)).map_err(io::Error::from)?.f_flag;
        ensure!(!flags.contains(StatVfsMountFlags::RDONLY), "it is read-only");
        ensure!(!flags.contains(StatVfsMountFlags::NOEXEC), "it is mounted noexec");
        let (parent_name, parent) = private_folder(&Folder::open(&view.path(&place))?, jvm.user)?;
        let place = place.join(parent_name);
        install_library(&parent).context("cannot write the library")?;
        clear_abandoned(&parent, &view.shown(&place));
        let name = format!("{PREFIX}{}-{}", jvm.inner_pid, random_mark());
        let folder = parent.make_folder(&name)?;
        let (owner, command) = (folder.make_file(OWNER)?, folder.make_file(COMMAND)?);
        owner.try_lock().and_then(|()| command.try_lock()).context("cannot lock a file")?;
        let (path, library) = (place.join(&name), place.join(library::BUILD).join(library::FILE_NAME));
        let shown = view.shown(&path);
        Ok(Self {
            parent,
            name,
            folder,
            path,
            shown,
            library,
            profile_name,
            owner: Some(owner),
            _command: command,
        })
    }

    pub fn library(&self) -> &Path {
        &self.library
    }

    pub fn profile_path(&self) -> PathBuf {
        self.path.join(self.profile_name)
    }

    pub fn owner_path(&self) -> PathBuf {
        self.path.join(OWNER)
    }

    /// The folder, as the user's shell reaches it.
    pub fn shown(&self) -> &Path {
        &self.shown
    }

    /// Why the agent refused.
    pub fn refusal(&self) -> Option<String> {
        let reason = self.folder.read(&protocol::reply_name(OWNER), 4096).ok()?;
        Some(String::from_utf8_lossy(&reason).trim().to_owned()).filter(|reason| !reason.is_empty())
    }

    pub fn release_agent(&mut self) {
        self.owner = None;
    }

    /// The agent holds a lock on its file until it has finished it.
    pub fn is_being_written(&self) -> bool {
        let Ok(file) = self.folder.file(self.profile_name) else { return false };
        // The lock is also free on a file that the agent has just replaced with a compacted one.
        matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))
            || file.metadata().is_ok_and(|metadata| metadata.nlink() == 0)
    }

    /// The profile, and then the heap dumps that were taken before its end.
    pub fn profiles(&self) -> io::Result<Vec<Profile>> {
        let mut names = self.folder.names()?;
        names.retain(|name| name.as_encoded_bytes().starts_with(b"profile.") && time_in(name).is_none());
        names.sort_by_key(|name| name != self.profile_name);
        names.into_iter().map(|name| Ok(Profile { file: self.folder.file(&name)?, name })).collect()
    }

    /// Offers the files that a rotation has finished, oldest first, until one is not taken.
    pub fn hand_over_periods(&self, keep: &mut Keep<'_>) {
        for name in self.folder.names().unwrap_or_default().into_iter().filter(|it| time_in(it).is_some()) {
            let Ok(file) = self.folder.file(&name) else { continue };
            if !keep(Profile { name: name.clone(), file }) {
                return;
            }
            self.folder.remove(name);
        }
    }

    pub fn remove(&self) {
        self.parent.remove_all(self.name.as_ref(), LEVELS);
    }
}

/// Names the profiles that earlier attaches have left, and removes the folders that nobody came for.
fn clear_abandoned(parent: &Folder, shown: &Path) {
    let starts_with = |name: &OsString, start: &str| name.as_encoded_bytes().starts_with(start.as_bytes());
    for name in parent.names().unwrap_or_default().into_iter().filter(|name| is_our_name(name)) {
        let Ok(folder) = parent.folder(&name) else { continue };
        if [OWNER, COMMAND].iter().any(|lock| folder.file(lock).is_err()) {
            continue;
        }
        let is_old =
            folder.last_write().and_then(|time| time.elapsed().ok()).is_some_and(|age| age > KEPT_FOR);
        let has_profile = folder.names().unwrap_or_default().iter().any(|name| starts_with(name, "profile."));
        // To try the locks of a new folder could keep its maker from taking them.
        let is_locked = |name| folder.file(name).is_ok_and(|file| file.try_lock_shared().is_err());
        if !(is_old || has_profile) || is_locked(COMMAND) || is_locked(OWNER) {
            continue;
        }
        if is_old {
            parent.remove_all(&name, LEVELS);
        } else {
            let folder = shown.join(name).display().to_string();
            terminal::note(format_args!(
                "an earlier attach left its profile in {folder}, which is kept for a week"
            ));
        }
    }
}

/// A folder that the user has renamed is theirs.
fn is_our_name(name: &OsStr) -> bool {
    let parts = name.to_str().and_then(|name| name.strip_prefix(PREFIX)?.split_once('-'));
    parts.is_some_and(|(pid, mark)| {
        pid.parse::<u32>().is_ok() && mark.len() == 8 && mark.bytes().all(|byte| byte.is_ascii_hexdigit())
    })
}

fn random_mark() -> String {
    format!("{:08x}", RandomState::new().hash_one(()) as u32)
}

/// The path without links, if no other user can change what it leads to. The JVM will run the code in it.
fn resolve_safely(place: &Path, jvm: &Jvm, view: &View) -> Result<PathBuf> {
    const MOST_LINKS: usize = 40;
    const STICKY: u32 = 0o1000;
    // In a user namespace, the container's root has another id, and owns its root folder.
    let trusted = [0, jvm.user, fs::metadata(view.path("/"))?.uid()];
    let check = |path: &Path, found: &Metadata| {
        ensure!(trusted.contains(&found.uid()), "{} belongs to another user", path.display());
        let is_open = found.mode() & 0o002 != 0 || found.mode() & 0o020 != 0 && found.gid() != 0;
        ensure!(
            !found.is_dir() || !is_open || found.mode() & STICKY != 0,
            "other users could swap the files in {}, which lacks the sticky bit",
            path.display()
        );
        Ok(())
    };
    check(Path::new("/"), &fs::metadata(view.path("/"))?)?;
    let (mut resolved, mut rest, mut links) = (PathBuf::from("/"), place.to_owned(), 0);
    loop {
        let mut components = rest.components();
        let Some(next) = components.next() else { return Ok(resolved) };
        let mut after = components.as_path().to_owned();
        match next {
            Component::RootDir => resolved = "/".into(),
            Component::ParentDir => _ = resolved.pop(),
            Component::Normal(name) => {
                resolved.push(name);
                let found = fs::symlink_metadata(view.path(&resolved))?;
                check(&resolved, &found)?;
                if found.is_symlink() {
                    links += 1;
                    ensure!(links <= MOST_LINKS, "its symbolic links form a loop");
                    after = fs::read_link(view.path(&resolved))?.join(after);
                    resolved.pop();
                }
            }
            Component::CurDir | Component::Prefix(_) => {}
        }
        rest = after;
    }
}

/// A folder of the usual name that another user could have filled is passed over.
fn private_folder(parent: &Folder, user: u32) -> io::Result<(String, Folder)> {
    let is_private =
        |folder: &Folder| folder.metadata().is_ok_and(|it| it.uid() == user && it.mode() & 0o077 == 0);
    let usual = format!("hprofrs-{user}");
    if let Some(folder) =
        parent.make_folder(&usual).or_else(|_| parent.folder(&usual)).ok().filter(is_private)
    {
        return Ok((usual, folder));
    }
    let other = format!("{usual}-{}", random_mark());
    parent.make_folder(&other).map(|folder| (other, folder))
}

/// Replaces a damaged copy by a rename, which leaves a JVM that has it loaded unharmed.
fn install_library(parent: &Folder) -> io::Result<()> {
    let folder = match parent.make_folder(library::BUILD) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => parent.folder(library::BUILD),
        made => made,
    }?;
    if folder.read(library::FILE_NAME, library::BYTES.len() + 1).is_ok_and(|found| found == library::BYTES) {
        return Ok(());
    }
    let draft = format!(".draft-{}", random_mark());
    (folder.make_file(&draft)?.write_all(library::BYTES))
        .and_then(|()| Ok(renameat(&folder, &draft, &folder, library::FILE_NAME)?))
        .inspect_err(|_| folder.remove(&draft))
}
