//! The processes that this one started, and theirs, such as Spark's Python workers.

use hprofrs_model::Map;

use crate::os::{self, OsThread, read_kernel_file};

/// The kernel lists children only by thread, which would be a file for each of thousands. So the parent of each
/// process on the machine is read once, and after that only descendants are read.
#[derive(Default)]
pub struct Children {
    parents: Map<u32, u32>,
    /// `None` if the processes cannot be listed.
    descendants: Option<Vec<u32>>,
}

struct Process {
    parent: u32,
    /// Until it calls `exec`, a child of the JVM shows the JVM's memory as its own.
    is_mere_copy: bool,
    resident_pages: u64,
}

impl Process {
    fn read(id: u32) -> Option<Self> {
        const FORKED_WITHOUT_EXEC: u64 = 0x40;
        let stat = read_kernel_file(format!("/proc/{id}/stat"))?;
        // The name before them may hold anything.
        let fields = Vec::from_iter(stat.rsplit_once(") ")?.1.split(' ').take(22));
        let number = |index: usize| fields.get(index)?.parse::<u64>().ok();
        let parent = number(1)? as u32;
        let is_mere_copy = parent == std::process::id() && number(6)? & FORKED_WITHOUT_EXEC != 0;
        Some(Self { parent, is_mere_copy, resident_pages: number(21)? })
    }
}

impl Children {
    pub fn search(&mut self) {
        self.descendants = self.find_descendants();
    }

    /// Of those found at the last search. As YARN counts them, each with the pages that it shares.
    pub fn resident_bytes(&self) -> Option<u64> {
        let processes = self.descendants.as_ref()?.iter().filter_map(|&id| Process::read(id));
        let pages = processes.filter(|process| !process.is_mere_copy).map(|process| process.resident_pages);
        Some(pages.sum::<u64>() * os::page_size() as u64)
    }

    fn find_descendants(&mut self) -> Option<Vec<u32>> {
        // The kernel answers under a lock that a new thread needs, after it has asked every thread.
        if OsThread::count().is_some_and(|threads| threads <= 256) && !os::has_children() {
            self.parents.clear();
            return Some(Vec::new());
        }
        let own = std::process::id();
        let ids =
            std::fs::read_dir("/proc").ok()?.flatten().filter_map(|it| it.file_name().to_str()?.parse().ok());
        let parent_of = |id| self.parents.get(&id).copied().or_else(|| Some(Process::read(id)?.parent));
        self.parents = ids.filter(|&id| id != own).filter_map(|id| Some((id, parent_of(id)?))).collect();
        // Reused ids can make a circle.
        let ancestors = |id| std::iter::successors(Some(id), |id| self.parents.get(id).copied()).take(64);
        let descendants = self.parents.keys().filter(|&&id| ancestors(id).any(|ancestor| ancestor == own));
        Some(descendants.copied().collect())
    }
}
