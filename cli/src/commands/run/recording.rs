//! Tells agents where to write, and when to stop.

use std::ffi::{OsStr, OsString};
use std::fs::{self, DirEntry, File};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use hprofrs_launcher::Carrier;
use hprofrs_writer::{Format, Sweep, is_being_written, lock_folder};
use tempfile::TempDir;

use super::results::Destination;
use crate::agent_options::AgentOptions;
use crate::terminal::units;
use crate::{library, os, terminal};

const FOLDER_PREFIX: &str = "hprofrs-run-";
/// The folder of a `run` that was killed, or could not save its profile, stays so long after its last write.
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);
/// An agent lets go within a second, unless its JVM is suspended or is dumping a large heap.
const PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(20);

pub struct Recording {
    /// Before the folder, since Windows may keep one that holds an open file.
    _lock: Option<File>,
    private: TempDir,
    /// Agents work for as long as this is locked, which also ends if we are killed.
    owner: Option<File>,
    /// Where the agents' files appear.
    folder: PathBuf,
    /// In the name of each of them, since the folder may hold others.
    mark: String,
    argument: OsString,
}

impl Recording {
    pub fn prepare(destination: &Destination, options: &AgentOptions) -> Result<Self> {
        let private = private_folder()?;
        let lock = lock_folder(private.path()).ok();
        if let Some(parent) = private.path().parent() {
            Sweep::of_entries(parent, is_ours, KEPT_FOR).step();
        }
        let seal = seal_of(private.path());
        File::create(&seal).with_context(|| format!("cannot make {}", seal.display()))?;
        let name = private.path().file_name().unwrap_or_default().to_string_lossy();
        let mark = format!("-{}.", name.trim_start_matches(FOLDER_PREFIX));
        let owner_path = private.path().join("owner");
        let owner =
            File::create(&owner_path).with_context(|| format!("cannot make {}", owner_path.display()))?;
        owner.lock().with_context(|| format!("cannot lock {}", owner_path.display()))?;

        let spare = private.path().join("profiles");
        let (folder, way_in) = match destination {
            Destination::Folder(folder) => (folder.clone(), os::name_for_option(folder, &spare)),
            _ => (spare.clone(), fs::create_dir(&spare).map(|()| spare)),
        };
        let way_in = way_in.with_context(|| format!("cannot send profiles to {}", folder.display()))?;

        // Each JVM names a bad option itself, and `onerror=warn` lets it run.
        let format = options.meaning(destination.format()).map_or(Format::Binary, |meant| meant.format);
        let extension = if format == Format::Text { "hprof.txt" } else { "hprof" };
        let file = way_in.join(format!("jvm-@pid@{mark}{extension}"));
        let options = options.for_agent(Some("force=n"), &file, &owner_path);
        let mut argument = OsString::from("-agentpath:");
        argument.extend([library::install()?.as_os_str(), "=".as_ref(), options.as_ref()]);
        Ok(Self { _lock: lock, private, owner: Some(owner), folder, mark, argument })
    }

    /// The variable that takes the agent to the JVMs.
    pub fn carrier(&self) -> Carrier {
        let carrier = Carrier::of(&quoted(&self.argument));
        if !carrier.reaches_jdk_8() {
            terminal::warn(
                "a JVM of JDK 8 will run unprofiled: it ignores a variable of 1,024 bytes or more, and \
                 JAVA_TOOL_OPTIONS has no room for the agent. For that JDK, move some options to the command line",
            );
        }
        carrier
    }

    /// Stops the agents in JVMs that still run, and gives the files once they are finished.
    pub fn stop(&mut self) -> Result<Vec<PathBuf>> {
        let running = self.files()?.iter().filter(|file| is_being_written(file)).count();
        self.owner = None;
        if running > 0 {
            let jvms = units::counted(running as u64, "JVM");
            terminal::note(format_args!("stopping the agent in {jvms} that outlived the command"));
        }
        let start = Instant::now();
        let is_busy = || self.files().map(|files| files.iter().any(|file| is_being_written(file)));
        // On Windows an agent may let go of its file for a moment, to replace it.
        let is_busy_again = || {
            if cfg!(windows) {
                thread::sleep(POLL);
                is_busy()
            } else {
                Ok(false)
            }
        };
        while is_busy()? || is_busy_again()? {
            if start.elapsed() > PATIENCE {
                terminal::warn("a JVM has not finished its profile, which is taken as it is now");
                break;
            }
            thread::sleep(POLL);
        }
        self.files()
    }

    /// Leaves the agents' files where they are, and says where that is.
    pub fn keep(mut self) {
        let is_temporary = self.folder.starts_with(self.private.path());
        self.private.disable_cleanup(is_temporary);
        let kept = if is_temporary { "kept for a week " } else { "" };
        terminal::note(format_args!("what the agent wrote is {kept}in {}", self.folder.display()));
    }

    fn files(&self) -> Result<Vec<PathBuf>> {
        let entries =
            fs::read_dir(&self.folder).with_context(|| format!("cannot list {}", self.folder.display()))?;
        let ours = entries.flatten().filter(|entry| entry.file_name().to_string_lossy().contains(&self.mark));
        let mut files: Vec<PathBuf> = ours.map(|entry| entry.path()).collect();
        files.sort();
        Ok(files)
    }
}

/// Proves that we made the folder. It bears the folder's name, so one that the user has renamed or copied is theirs.
fn seal_of(folder: &Path) -> PathBuf {
    folder.join(folder.file_name().unwrap_or_default()).with_extension("temporary")
}

fn is_ours(entry: &DirEntry) -> bool {
    entry.file_name().to_str().is_some_and(|name| name.starts_with(FOLDER_PREFIX))
        && seal_of(&entry.path()).is_file()
}

fn private_folder() -> Result<TempDir> {
    // A comma would end the option, and `@` may be expanded.
    let fits_an_option = |folder: &&PathBuf| folder.to_str().is_some_and(|path| !path.contains([',', '@']));
    (library::temporary_folders().iter().filter(fits_an_option))
        .find_map(|parent| os::fresh_folder(FOLDER_PREFIX, parent).ok())
        .with_context(|| {
            format!("cannot make a temporary folder: set {} to a writable one", os::TEMPORARY_VARIABLE)
        })
}

/// A JVM splits the variable at white space outside quotes. It knows no escapes, but joins quoted pieces.
fn quoted(argument: &OsStr) -> OsString {
    let bytes = argument.as_encoded_bytes();
    if !bytes.iter().any(|byte| byte.is_ascii_whitespace() || b"\"'".contains(byte)) {
        return argument.to_owned();
    }
    let pieces: Vec<&[u8]> = bytes.split(|&byte| byte == b'"').collect();
    let quoted = [b"\"", &pieces.join(&br#""'"'""#[..])[..], b"\""].concat();
    // SAFETY: the argument was cut only at ASCII quotes, and only such were added.
    unsafe { OsString::from_encoded_bytes_unchecked(quoted) }
}
