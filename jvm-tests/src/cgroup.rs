//! Control groups, for tests of limits that the kernel enforces.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use hprofrs_test_support::{Running, skip_optional};

/// A group beneath the test's own, and one within that. Both are removed at the end.
pub struct Cgroup(PathBuf);

impl Cgroup {
    /// Each setting is a file and its text; the first of each version is the limit.
    pub fn make(controller: &str, v1: &[(&str, &str)], v2: &[(&str, &str)]) -> Option<Self> {
        let groups = fs::read_to_string("/proc/self/cgroup").ok()?;
        let groups =
            Vec::from_iter(groups.lines().filter_map(|line| line.split_once(':')?.1.split_once(':')));
        let in_v1 = groups.iter().find(|(names, _)| names.split(',').any(|name| name == controller));
        let (names, own) = in_v1.or(groups.iter().find(|(names, _)| names.is_empty()))?;
        let group = Self(format!("/sys/fs/cgroup/{names}{own}/hprofrs-test-{}", std::process::id()).into());
        fs::create_dir(&group.0).and_then(|()| fs::create_dir(group.0.join("inner"))).ok()?;
        let set = |(file, text): &(&str, &str)| fs::write(group.0.join(file), text).is_ok();
        Vec::from_iter(if in_v1.is_some() { v1 } else { v2 }.iter().map(set))[0].then_some(group)
    }

    /// One with a limit such as `256M`, and no swap. `None`, as a skip, if this user may not make it.
    pub fn with_memory(limit: &str) -> Option<Self> {
        let v1 = [("memory.limit_in_bytes", limit), ("memory.swappiness", "0")];
        let group = Self::make("memory", &v1, &[("memory.max", limit), ("memory.swap.max", "0")]);
        if group.is_none() {
            skip_optional("this user may not make a cgroup with a limit of memory");
        }
        group
    }

    /// Starts the command's program and arguments, in its folder and in this group.
    pub fn around(&self, command: &Command) -> Running {
        let mut shell = Command::new("sh");
        shell.args(["-ec", r#"echo $$ >"$0"; exec "$@""#]).arg(self.0.join("inner/cgroup.procs"));
        shell
            .arg(command.get_program())
            .args(command.get_args())
            .current_dir(command.get_current_dir().unwrap());
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => shell.env(name, value),
                None => shell.env_remove(name),
            };
        }
        Running::start(&mut shell)
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = (fs::remove_dir(self.0.join("inner")), fs::remove_dir(&self.0));
    }
}
