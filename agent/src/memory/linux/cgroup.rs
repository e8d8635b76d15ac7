//! The limits of the control groups that the process is in, versions 1 and 2, and what counts against them.

use std::path::{Path, PathBuf};

use hprofrs_model::{Enforcer, MemoryLimit};

use crate::os::{keyed_number, read_kernel_file};

/// Version 1 writes "no limit" as a number near 2^63.
const UNLIMITED: u64 = 1 << 60;

/// One controller's folders for the process.
#[derive(Default)]
struct Lineage {
    is_v2: bool,
    /// From the outermost that is visible to the process's own.
    folders: Vec<PathBuf>,
}

impl Lineage {
    fn find(root: &Path, memberships: &str, mounts: &str, controller: &str) -> Option<Self> {
        let names = |list: &str| list.split(',').any(|name| name == controller);
        let groups =
            Vec::from_iter(memberships.lines().filter_map(|line| line.split_once(':')?.1.split_once(':')));
        // Where both versions are mounted, a controller belongs to the first if that lists it.
        let &(controllers, group) = groups
            .iter()
            .find(|(list, _)| names(list))
            .or(groups.iter().find(|(list, _)| list.is_empty()))?;
        let is_v2 = controllers.is_empty();
        let lineage = |line: &str| {
            let (mount, about) = line.split_once(" - ")?;
            let (mut mount, mut about) = (mount.split(' ').skip(3).map(unescape), about.split(' '));
            let (shown, point, kind) = (mount.next()?, mount.next()?, about.next()?);
            (if is_v2 { kind == "cgroup2" } else { kind == "cgroup" && names(about.nth(1)?) })
                .then_some(())?;
            // A container is often shown only its own part of the hierarchy.
            let below = Path::new(group).strip_prefix(shown).ok().filter(|path| !path.starts_with(".."))?;
            let top = root.join(point.trim_start_matches('/'));
            Some(Vec::from_iter(below.ancestors().map(|path| top.join(path))).into_iter().rev().collect())
        };
        let folders = mounts.lines().filter_map(lineage).max_by_key(Vec::<PathBuf>::len)?;
        Some(Self { is_v2, folders })
    }

    /// Of equal limits the outermost binds first, since more counts against it.
    fn lowest(&self, limit_of: impl Fn(&Path) -> Option<u64>) -> Option<(u64, PathBuf)> {
        let limits = self.folders.iter().filter_map(|folder| Some((limit_of(folder)?, folder.clone())));
        limits.filter(|(limit, _)| (1..UNLIMITED).contains(limit)).min_by_key(|(limit, _)| *limit)
    }
}

fn unescape(field: &str) -> String {
    field.replace("\\040", " ").replace("\\134", "\\")
}

fn number_in(folder: &Path, file: &str) -> Option<u64> {
    read_kernel_file(folder.join(file))?.trim().parse().ok()
}

#[derive(Default)]
pub struct Cgroups {
    memberships: String,
    memory: Lineage,
    cpu: Lineage,
    /// In bytes, and the folder that sets it.
    limit: Option<(u64, PathBuf)>,
    /// In thousandths of a core, and the folder that sets it.
    quota: Option<(u64, PathBuf)>,
}

impl Cgroups {
    /// A process can be moved, and its limits changed, while it runs. `root` is that of the file system.
    pub fn refresh(&mut self, root: &Path) {
        let Some(memberships) = read_kernel_file(root.join("proc/self/cgroup")) else { return };
        if memberships != self.memberships {
            let Some(mounts) = read_kernel_file(root.join("proc/self/mountinfo")) else { return };
            let find =
                |controller| Lineage::find(root, &memberships, &mounts, controller).unwrap_or_default();
            (self.memory, self.cpu) = (find("memory"), find("cpu"));
            self.memberships = memberships;
        }
        self.limit = match self.memory.is_v2 {
            true => self.memory.lowest(|folder| number_in(folder, "memory.max")),
            false => self.limit_in_v1(),
        };
        self.quota = self.cpu.lowest(|folder| {
            let (quota, period): (u64, u64) = if self.cpu.is_v2 {
                let text = read_kernel_file(folder.join("cpu.max"))?;
                let (quota, period) = text.trim().split_once(' ')?;
                (quota.parse().ok()?, period.parse().ok()?)
            } else {
                (number_in(folder, "cpu.cfs_quota_us")?, number_in(folder, "cpu.cfs_period_us")?)
            };
            quota.checked_mul(1000)?.checked_div(period)
        });
    }

    /// The kernel's own answer also knows of the groups that the process is not shown.
    fn limit_in_v1(&self) -> Option<(u64, PathBuf)> {
        let limit_of = |folder: &Path| number_in(folder, "memory.limit_in_bytes");
        let stat = read_kernel_file(self.memory.folders.last()?.join("memory.stat"));
        let Some(limit) = stat.and_then(|stat| keyed_number(&stat, "hierarchical_memory_limit")) else {
            return self.memory.lowest(limit_of);
        };
        (limit < UNLIMITED).then_some(())?;
        let folder = self.memory.folders.iter().find(|folder| limit_of(folder) == Some(limit));
        Some((limit, folder.or(self.memory.folders.first())?.clone()))
    }

    pub fn memory_limit(&self) -> Option<MemoryLimit> {
        let enforcer = if self.memory.is_v2 { Enforcer::CgroupV2 } else { Enforcer::CgroupV1 };
        self.limit.as_ref().map(|&(bytes, _)| MemoryLimit { bytes, enforcer })
    }

    /// Whether that limit is set on a group of this name.
    pub fn limits_group(&self, name: &str) -> bool {
        self.limit.as_ref().is_some_and(|(_, folder)| folder.ends_with(name))
    }

    /// What counts against the limit, less what the kernel would drop before it kills.
    pub fn charged_bytes(&self) -> Option<u64> {
        let (_, folder) = self.limit.as_ref()?;
        let (usage, droppable): (_, &[&str]) = match self.memory.is_v2 {
            true => ("memory.current", &["active_file", "inactive_file", "slab_reclaimable"]),
            false => ("memory.usage_in_bytes", &["total_active_file", "total_inactive_file"]),
        };
        let stat = read_kernel_file(folder.join("memory.stat"))?;
        let droppable = droppable.iter().filter_map(|key| keyed_number(&stat, key));
        // Version 1 does not tell which of the kernel's own memory is cache. Where there is much, nearly all is.
        let droppable = droppable.chain(number_in(folder, "memory.kmem.usage_in_bytes"));
        Some(droppable.fold(number_in(folder, usage)?, u64::saturating_sub))
    }

    pub fn cpu_millicores(&self) -> Option<u64> {
        self.quota.as_ref().map(|&(millicores, _)| millicores)
    }

    /// Since the group was made.
    pub fn throttled_us(&self) -> Option<u64> {
        let stat = read_kernel_file(self.quota.as_ref()?.1.join("cpu.stat"))?;
        keyed_number(&stat, "throttled_usec").or_else(|| Some(keyed_number(&stat, "throttled_time")? / 1000))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The limit, what is charged, the quota and the throttled time, on a machine that has these files.
    fn read(files: &[(&str, &str)]) -> (Option<MemoryLimit>, [Option<u64>; 3]) {
        let root = std::env::temp_dir().join(format!("hprofrs-cgroup-{}", fastrand::u64(..)));
        for (path, text) in files {
            std::fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            std::fs::write(root.join(path), text).unwrap();
        }
        let mut groups = Cgroups::default();
        groups.refresh(&root);
        let found =
            (groups.memory_limit(), [groups.charged_bytes(), groups.cpu_millicores(), groups.throttled_us()]);
        std::fs::remove_dir_all(root).unwrap();
        found
    }

    const V2: (&str, &str) = (
        "proc/self/mountinfo",
        "3 1 0:2 / / rw - ext4 /dev/a rw\n4 3 0:3 / /c\\040g rw shared:4 - cgroup2 none rw\n",
    );

    #[test]
    fn in_version_2_the_lowest_limit_of_any_ancestor_binds() {
        let stat = "anon 500\nfile 350\nshmem 50\ninactive_file 200\nactive_file 100\nslab_reclaimable 20\n";
        let found = read(&[
            V2,
            ("proc/self/cgroup", "0::/pods/pod:1/app\n"),
            ("c g/pods/memory.max", "9000\n"),
            ("c g/pods/cpu.max", "max 100000\n"),
            ("c g/pods/pod:1/memory.max", "1000\n"),
            ("c g/pods/pod:1/memory.current", "900\n"),
            ("c g/pods/pod:1/memory.stat", stat),
            ("c g/pods/pod:1/cpu.max", "400000 100000\n"),
            ("c g/pods/pod:1/app/memory.max", "max\n"),
            ("c g/pods/pod:1/app/cpu.max", "75000 50000\n"),
            ("c g/pods/pod:1/app/cpu.stat", "usage_usec 9\nnr_throttled 2\nthrottled_usec 77\n"),
        ]);
        let limit = MemoryLimit { bytes: 1000, enforcer: Enforcer::CgroupV2 };
        assert_eq!(found, (Some(limit), [Some(580), Some(1500), Some(77)]));
    }

    #[test]
    fn a_group_outside_the_namespace_or_without_a_limit_gives_none() {
        for (group, limit) in [("0::/../other\n", "1000\n"), ("0::/\n", "max\n")] {
            assert_eq!(
                read(&[V2, ("proc/self/cgroup", group), ("c g/memory.max", limit)]),
                (None, [None; 3])
            );
        }
    }

    #[test]
    fn in_version_1_a_container_sees_its_own_group_and_learns_of_a_lower_limit_above() {
        let mounts = "5 3 0:4 /docker/x /m ro - cgroup cgroup rw,memory\n6 3 0:5 /docker/x /s ro - cgroup cgroup rw,cpuset\n\
                      7 3 0:6 /docker/x /c ro - cgroup cgroup rw,cpu,cpuacct\n8 3 0:7 / /u ro - cgroup2 cgroup2 rw\n";
        let found = read(&[
            ("proc/self/mountinfo", mounts),
            ("proc/self/cgroup", "5:cpuset:/docker/x\n4:memory:/docker/x\n3:cpu,cpuacct:/docker/x\n0::/\n"),
            ("m/memory.limit_in_bytes", "9223372036854771712\n"),
            ("m/memory.usage_in_bytes", "750\n"),
            ("m/memory.kmem.usage_in_bytes", "50\n"),
            (
                "m/memory.stat",
                "active_file 1\nhierarchical_memory_limit 800\ntotal_inactive_file 30\ntotal_active_file 70\n",
            ),
            ("c/cpu.cfs_quota_us", "50000\n"),
            ("c/cpu.cfs_period_us", "100000\n"),
            ("c/cpu.stat", "nr_throttled 2\nthrottled_time 77000\n"),
        ]);
        let limit = MemoryLimit { bytes: 800, enforcer: Enforcer::CgroupV1 };
        assert_eq!(found, (Some(limit), [Some(600), Some(500), Some(77)]));
    }
}
