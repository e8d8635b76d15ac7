//! A process, through its folder in `/proc`. Holding that open means a reused id never leads to another.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use rustix::fs::{Mode, OFlags, openat};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process, pidfd_send_signal};
use rustix::time::{ClockId, clock_gettime};

use super::folder::Folder;

pub struct Process {
    pub pid: i32,
    folder: Folder,
}

/// The lines of `/proc/PID/status`.
pub struct Status(String);

impl Status {
    fn words(&self, key: &str) -> impl Iterator<Item = &str> {
        let value = self.0.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'));
        value.unwrap_or_default().split_whitespace()
    }

    fn numbers(&self, key: &str) -> impl Iterator<Item = u32> {
        self.words(key).filter_map(|word| word.parse().ok())
    }

    pub fn name(&self) -> String {
        self.words("Name").collect::<Vec<_>>().join(" ")
    }

    /// The effective one.
    pub fn user(&self) -> Option<u32> {
        self.numbers("Uid").nth(1)
    }

    pub fn group(&self) -> Option<u32> {
        self.numbers("Gid").nth(1)
    }

    pub fn capabilities(&self) -> Option<u64> {
        u64::from_str_radix(self.words("CapEff").next()?, 16).ok()
    }

    pub fn other_groups(&self) -> impl Iterator<Item = u32> {
        self.numbers("Groups")
    }

    /// Differs from the id that was asked for if that is a thread's.
    pub fn process_id(&self) -> Option<u32> {
        self.numbers("Tgid").next()
    }

    /// The id that the process has in its own PID namespace.
    pub fn inner_id(&self) -> Option<u32> {
        self.numbers("NSpid").last().or(self.process_id())
    }

    pub fn catches(&self, signal: Signal) -> bool {
        let mask = self.words("SigCgt").next().and_then(|mask| u64::from_str_radix(mask, 16).ok());
        mask.is_some_and(|mask| mask >> (signal.as_raw() - 1) & 1 == 1)
    }

    fn is_in(&self, states: [&str; 2]) -> bool {
        self.words("State").next().is_some_and(|state| states.contains(&state))
    }
}

impl Process {
    pub fn open(pid: i32) -> io::Result<Self> {
        Ok(Self { pid, folder: Folder::open(&Path::new("/proc").join(pid.to_string()))? })
    }

    fn text(&self, name: &str) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.folder.read(name, usize::MAX)?).into_owned())
    }

    pub fn status(&self) -> io::Result<Status> {
        self.text("status").map(Status)
    }

    pub fn has_ended(&self) -> bool {
        self.status().map_or(true, |status| status.is_in(["Z", "X"]))
    }

    /// By a signal or by a debugger.
    pub fn is_stopped(&self) -> bool {
        self.status().is_ok_and(|status| status.is_in(["T", "t"]))
    }

    pub fn age(&self) -> Option<Duration> {
        let stat = self.text("stat").ok()?;
        let ticks: u64 = stat.rsplit_once(')')?.1.split_whitespace().nth(19)?.parse().ok()?;
        let started = Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second());
        Some(Duration::try_from(clock_gettime(ClockId::Boottime)).ok()?.saturating_sub(started))
    }

    /// The path of each mapped file, and whether that part of it is code.
    pub fn mapped_files(&self) -> io::Result<Vec<(String, bool)>> {
        let file = |line: &str| {
            let path = line[line.find('/')?..].trim_end_matches(" (deleted)");
            Some((path.to_owned(), line.split(' ').nth(1)?.contains('x')))
        };
        Ok(self.text("maps")?.lines().filter_map(file).collect())
    }

    pub fn arguments(&self) -> Vec<String> {
        self.text("cmdline").unwrap_or_default().split_terminator('\0').map(str::to_owned).collect()
    }

    pub fn environment(&self) -> Vec<(String, String)> {
        let block = self.text("environ").unwrap_or_default();
        let pairs = block.split('\0').filter_map(|entry| entry.split_once('='));
        pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    /// The kernel keeps 15 bytes of a thread's name.
    pub fn has_thread(&self, name: &str) -> bool {
        let Ok(tasks) = self.folder.folder("task") else { return false };
        let wanted = [&name.as_bytes()[..name.len().min(15)], b"\n"].concat();
        let name_of = |id| tasks.folder(id)?.read("comm", 16);
        tasks.names().unwrap_or_default().into_iter().any(|id| name_of(id).is_ok_and(|name| name == wanted))
    }

    /// What a link such as `root` or `ns/net` leads to, and whether ours leads to the same.
    pub fn follow(&self, link: &str) -> io::Result<(File, bool)> {
        let theirs = File::from(openat(&self.folder, link, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?);
        let [one, other] = [theirs.metadata()?, Path::new("/proc/self").join(link).metadata()?];
        Ok((theirs, (one.dev(), one.ino()) == (other.dev(), other.ino())))
    }

    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        let handle = openat(&self.folder, ".", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        match pidfd_send_signal(handle, signal) {
            // Kernels before 5.1 lack the call, and some sandboxes forbid it.
            Err(Errno::NOSYS | Errno::PERM) if !self.has_ended() => {
                Ok(kill_process(Pid::from_raw(self.pid).ok_or(Errno::SRCH)?, signal)?)
            }
            sent => Ok(sent?),
        }
    }
}
