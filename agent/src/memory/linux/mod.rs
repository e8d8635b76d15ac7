//! What Linux tells of the process's memory.

mod census;
mod cgroup;
mod children;
mod glibc;
mod layout;
mod stacks;

use std::path::Path;
use std::time::{Duration, Instant};

use hprofrs_model::{Enforcer, Fact, MemoryLimit, Moment, Part, Parts, Run};

use super::Occasion;
use super::effort::Effort;
use crate::context::Context;
use crate::jvm_memory::JvmFigures;
use crate::os::{self, Malloc, MallocTotals};
use census::{Census, Counts};
use cgroup::Cgroups;
use children::Children;
use layout::Kind;

pub struct System {
    context: &'static Context,
    container: Option<String>,
    cgroups: Cgroups,
    /// `None` until the JVM has started.
    census: Option<Census>,
    malloc: Malloc,
    /// At the last reading. For glibc they are of its arenas alone, and of resident pages.
    malloc_totals: MallocTotals,
    malloc_effort: Effort,
    children: Children,
    children_bytes: Option<u64>,
    /// For finding them among all processes, and for reading those that are known.
    search_effort: Effort,
    children_effort: Effort,
}

impl System {
    pub fn new(context: &'static Context, run: &mut Run) -> Self {
        let malloc = Malloc::detect();
        run.facts.insert(Fact::Allocator, malloc.name().to_owned());
        // What another allocator takes between two readings is unexplained meanwhile.
        let malloc_rest = Duration::from_secs(if matches!(malloc, Malloc::Glibc) { 10 } else { 0 });
        Self {
            context,
            container: run.fact(Fact::Container).map(str::to_owned),
            cgroups: Cgroups::default(),
            census: None,
            malloc,
            malloc_totals: MallocTotals::default(),
            malloc_effort: Effort::new(20_000, malloc_rest),
            children: Children::default(),
            children_bytes: None,
            search_effort: Effort::new(20_000, Duration::ZERO),
            children_effort: Effort::new(10_000, Duration::ZERO),
        }
    }

    pub fn begin(&mut self) {
        let is_glibc = matches!(self.malloc, Malloc::Glibc);
        self.census = Some(Census::new(self.context.vm, is_glibc, self.context.starts_late()));
    }

    /// The limit of memory that binds, and the CPU quota in thousandths of a core.
    pub fn read_limits(&mut self, yarn: Option<MemoryLimit>) -> (Option<MemoryLimit>, Option<u64>) {
        self.cgroups.refresh(Path::new("/"));
        // A group that YARN made for the container has its true size.
        let yarn = yarn.filter(|_| !self.container.as_ref().is_some_and(|id| self.cgroups.limits_group(id)));
        let limits = self.cgroups.memory_limit().into_iter().chain(yarn);
        (limits.min_by_key(|limit| limit.bytes), self.cgroups.cpu_millicores())
    }

    pub fn throttled_us(&self) -> Option<u64> {
        self.cgroups.throttled_us()
    }

    pub fn measure(
        &mut self,
        jvm: &JvmFigures,
        limit: Option<MemoryLimit>,
        occasion: Occasion,
    ) -> Option<Moment> {
        let is_pressing = occasion != Occasion::Periodic;
        if self.search_effort.take_turn_before_stale(Instant::now(), is_pressing) {
            self.search_effort.spend(|| self.children.search());
        }
        if self.children_effort.take_turn_before_stale(Instant::now(), is_pressing) {
            self.children_bytes = self.children_effort.spend(|| self.children.resident_bytes()).0;
        }
        let counts = self.census.as_mut()?.count(jvm, occasion)?;
        let (kernel, children) = (counts.kernel, self.children_bytes.unwrap_or(0));
        let charged_bytes = limit.and_then(|limit| match limit.enforcer {
            Enforcer::Yarn => Some(kernel.anonymous + kernel.files + kernel.shared + children),
            _ => self.cgroups.charged_bytes(),
        });
        self.read_malloc(counts.arenas, is_pressing);
        let parts = self.settle(counts, jvm);
        let own = parts.total().saturating_sub(kernel.files) + children;
        let in_cgroup = limit.is_some_and(|limit| limit.enforcer != Enforcer::Yarn);
        Some(Moment {
            parts,
            children_bytes: self.children_bytes,
            rest_bytes: charged_bytes.filter(|_| in_cgroup).map(|charged| charged.saturating_sub(own)),
            charged_bytes,
            threads: kernel.threads,
            ..Moment::default()
        })
    }

    fn read_malloc(&mut self, arena_bytes: u64, is_pressing: bool) {
        let is_glibc = matches!(self.malloc, Malloc::Glibc);
        let has_changed =
            is_glibc && arena_bytes.abs_diff(self.malloc_totals.held) > (arena_bytes / 8).max(4 << 20);
        let Some(layout) = self.census.as_ref().map(Census::layout) else { return };
        if !self.malloc_effort.take_turn_before_stale(Instant::now(), is_pressing || has_changed) {
            return;
        }
        let (totals, _) = self.malloc_effort.spend(|| {
            if !is_glibc {
                return self.malloc.totals();
            }
            let heaps =
                layout.runs.iter().filter(|(_, kind)| *kind == Kind::Arena).map(|(heap, _)| heap.clone());
            let free = glibc::free_bytes(&Vec::from_iter(heaps), layout.libc_data.clone())?;
            Some(MallocTotals { in_use: arena_bytes.saturating_sub(free), held: arena_bytes })
        });
        self.malloc_totals = totals.unwrap_or(self.malloc_totals);
    }

    /// Shares out what addresses alone do not tell, by the figures of the JVM and the allocator. No figure takes more
    /// than is resident where it could be.
    fn settle(&self, counts: Counts, jvm: &JvmFigures) -> Parts {
        let Counts { mut parts, mut arenas, mut early, mut late, .. } = counts;
        let MallocTotals { in_use, held } = self.malloc_totals;
        if jvm.own.is_none() {
            // Other code may have run before the agent, and a collector's tables can be only so large.
            let tables = parts[Part::Heap] / 16 + jvm.max_heap.unwrap_or(0) / 128 + (16 << 20);
            parts[Part::Jvm] += take(tables, [&mut early]);
        }
        let (mut malloc, retained) = match self.malloc {
            // Arenas grow when no free chunk fits, and shrink by giving free ones back.
            Malloc::Glibc => (arenas, held.min(arenas).saturating_sub(in_use)),
            Malloc::Other(_) => (arenas, 0),
            _ => {
                let resident = take(held, [&mut arenas, &mut late, &mut early]);
                late += arenas;
                (resident, (resident as f64 * (1.0 - in_use as f64 / held.max(1) as f64)) as u64)
            }
        };
        parts[Part::MallocRetained] = take(retained, [&mut malloc]);
        malloc += parts[Part::Malloc];
        parts[Part::DirectBuffers] = take(jvm.direct_bytes.unwrap_or(0), [&mut malloc]);
        parts[Part::Agent] += take(os::own_malloc_bytes(), [&mut malloc]);
        if let Some(own) = jvm.own {
            parts[Part::Metaspace] += take(own.classes, [&mut early, &mut malloc, &mut late]);
            parts[Part::Stacks] += take(own.stacks, [&mut early, &mut malloc, &mut late]);
            parts[Part::Jvm] += take(own.rest, [&mut early, &mut late]);
        }
        parts[Part::Malloc] = malloc;
        parts[Part::Other] += early + late;
        parts
    }
}

/// Takes up to `wanted` from the pools, in their order.
fn take<const N: usize>(wanted: u64, pools: [&mut u64; N]) -> u64 {
    pools.into_iter().fold(0, |taken, pool| {
        let more = (wanted - taken).min(*pool);
        *pool -= more;
        taken + more
    })
}
