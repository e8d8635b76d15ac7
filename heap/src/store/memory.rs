//! How much memory this process can take without being killed or refused.

use std::fs;
use std::path::Path;

/// `None` where the system does not say. Windows pages any memory out by itself.
pub(crate) fn available_bytes() -> Option<u64> {
    let free = figure("/proc/meminfo", "MemAvailable:").map(|kibibytes| kibibytes << 10);
    [free, figure("/proc/self/limits", "Max data size"), cgroup_room()].into_iter().flatten().min()
}

/// The least that any of this process's groups, of either version, has left. Its page cache counts as free.
fn cgroup_room() -> Option<u64> {
    let groups = fs::read_to_string("/proc/self/cgroup").ok()?;
    let room = |line: &str| {
        let (mount, limit, used) = match line.split(':').nth(1)? {
            "" => ("/sys/fs/cgroup", "memory.max", "anon "),
            "memory" => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss "),
            _ => return None,
        };
        let group = Path::new(line.splitn(3, ':').nth(2)?.trim_start_matches('/'));
        let rooms = group.ancestors().map(|group| Path::new(mount).join(group)).filter_map(|folder| {
            let used = figure(folder.join("memory.stat"), used).unwrap_or(0);
            Some(figure(folder.join(limit), "")?.saturating_sub(used))
        });
        rooms.min()
    };
    groups.lines().filter_map(room).min()
}

/// The number after the start of a line. A word such as `max` in its place is no limit.
fn figure(file: impl AsRef<Path>, start: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    text.lines().find_map(|line| line.strip_prefix(start))?.split_whitespace().next()?.parse().ok()
}
