//! Counts the resident pages of each area of the address space, and counts again only as much as it must.
//!
//! The kernel's total is free to read. While the counts add up to it they stand. When they drift apart, the cheapest
//! step that could explain it is tried first.

use std::ops::Range;
use std::time::{Duration, Instant};

use hprofrs_model::{Part, Parts};

use super::glibc;
use super::layout::{Kind, Layout, Surveyor};
use crate::jvm_memory::JvmFigures;
use crate::memory::Occasion;
use crate::memory::effort::Effort;
use crate::os::{self, Resident};
use crate::vm::Vm;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Depth {
    /// Counts the areas that are partly resident and their empty neighbours, but no stacks.
    Growth,
    /// Reads the mappings, and counts the areas that are new or empty.
    Mappings,
    Everything,
}

#[derive(Clone)]
struct Area {
    range: Range<usize>,
    kind: Kind,
    /// `None` until it is counted.
    bytes: Option<u64>,
    /// For an unnamed area: whether it holds the JVM's classes, and how much was resident when that was last
    /// looked into and when it was last searched for chunks.
    is_metaspace: bool,
    probed_bytes: u64,
    searched_bytes: u64,
}

impl Area {
    /// Unnamed areas are smaller, since each is judged whole.
    fn most_bytes(run: &Range<usize>, kind: Kind) -> usize {
        const MOST_IN_A_RUN: usize = 4096;
        (run.len() / MOST_IN_A_RUN).next_power_of_two().max(if kind == Kind::Unnamed {
            4 << 20
        } else {
            16 << 20
        })
    }

    fn count(&mut self) {
        let count = match self.kind {
            Kind::Written(_) => os::written_in,
            Kind::Shared => os::touched_in,
            _ => os::resident_in,
        };
        self.bytes = count(self.range.clone()).or(self.bytes);
    }

    fn may_grow(&self) -> bool {
        !matches!(self.kind, Kind::Written(_) | Kind::Of(Part::Stacks))
            && self.bytes != Some(self.range.len() as u64)
    }

    fn is_anonymous(&self) -> bool {
        !matches!(self.kind, Kind::Shared | Kind::HeapView)
    }
}

/// Resident bytes, which add up to the process's.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub parts: Parts,
    pub arenas: u64,
    /// Anonymous memory that nothing names, in what was mapped when the agent began, and elsewhere.
    pub early: u64,
    pub late: u64,
    pub kernel: Resident,
}

pub struct Census {
    survey: Survey,
    /// Apart, so that the cheap step goes on while the others are in debt.
    growth_effort: Effort,
    effort: Effort,
    full_cost: Duration,
}

struct Survey {
    vm: &'static dyn Vm,
    /// `None` where the kernel does not tell which pages are resident.
    surveyor: Option<Surveyor>,
    is_glibc: bool,
    /// The anonymous mappings when the agent began, and whether the program had not yet begun.
    early: Vec<Range<usize>>,
    is_early_the_jvms: bool,
    layout: Layout,
    areas: Vec<Area>,
    /// What the kernel's total lacked, or had over, after everything was last counted.
    settled_gap: i64,
    /// The kernel's count of shared memory at the last count.
    shared_bytes: u64,
    /// The JVM's count of direct buffers when the mappings were last read, and now.
    direct_bytes: [u64; 2],
}

impl Census {
    /// On a thread that libc has started.
    pub fn new(vm: &'static dyn Vm, is_glibc: bool, starts_late: bool) -> Self {
        let (mut early, mut is_told) = (Vec::<Range<usize>>::new(), false);
        let _ = os::each_mapping(|mapping| {
            if mapping.name.is_empty() {
                // gVisor calls every page resident.
                is_told = is_told || os::resident_in(mapping.range.end - 1..mapping.range.end) == Some(0);
                match early.last_mut().filter(|last| last.end == mapping.range.start) {
                    Some(last) => last.end = mapping.range.end,
                    None => early.push(mapping.range),
                }
            }
        });
        let survey = Survey {
            vm,
            surveyor: is_told.then(|| Surveyor::new(is_glibc)),
            is_glibc,
            early,
            is_early_the_jvms: !starts_late,
            layout: Layout::default(),
            areas: Vec::new(),
            settled_gap: 0,
            shared_bytes: 0,
            direct_bytes: [0; 2],
        };
        let [growth_effort, effort] =
            [10_000, 7000].map(|one_in| Effort::new(one_in, Duration::from_secs(30)));
        Self { survey, growth_effort, effort, full_cost: Duration::ZERO }
    }

    pub fn layout(&self) -> &Layout {
        &self.survey.layout
    }

    pub fn count(&mut self, jvm: &JvmFigures, occasion: Occasion) -> Option<Counts> {
        /// The end of a program waits for no more than this, unless the counts have drifted.
        const UNNOTICED: Duration = Duration::from_millis(5);
        let (now, mut kernel) = (Instant::now(), [Resident::now()?; 2]);
        let is_routine =
            self.effort.take_turn(now, false) || occasion == Occasion::Dump && self.full_cost < UNNOTICED;
        let tolerated = tolerance(self.effort.debt(now), occasion);
        let tolerated_growth = tolerance(3 * self.growth_effort.debt(now), occasion).min(tolerated);
        self.survey.direct_bytes[1] = jvm.direct_bytes.unwrap_or(0);
        for depth in [Depth::Growth, Depth::Mappings, Depth::Everything] {
            let (effort, tolerated) = match depth {
                Depth::Growth => (&mut self.growth_effort, tolerated_growth),
                _ => (&mut self.effort, tolerated),
            };
            if if is_routine { depth == Depth::Everything } else { self.survey.drift(kernel) > tolerated } {
                let (after, cost) = effort.spend(|| {
                    self.survey.deepen(depth, jvm.heap.clone());
                    Resident::now()
                });
                kernel[1] = after?;
                self.survey.shared_bytes = kernel[1].shared;
                if depth == Depth::Everything {
                    (self.full_cost, self.survey.settled_gap) = (cost, self.survey.gap(kernel));
                }
            }
        }
        Some(self.survey.counts(kernel))
    }
}

/// The share of resident memory that may go unexplained. It doubles with every 30 ms of debt, which bounds the cost
/// however memory swings. A quarter is always traced.
fn tolerance(debt: Duration, occasion: Occasion) -> f64 {
    let forgiven = Duration::from_millis(if occasion == Occasion::Periodic { 10 } else { 100 });
    (0.005 * (debt.saturating_sub(forgiven).as_secs_f64() / 0.03).exp2()).min(0.25)
}

impl Survey {
    /// Huge pages are anonymous, unless ZGC has them.
    fn anonymous_and_shared(&self, kernel: Resident) -> (u64, u64) {
        match self.layout.heap_views {
            0 => (kernel.anonymous + kernel.huge, kernel.shared),
            _ => (kernel.anonymous, kernel.shared + kernel.huge),
        }
    }

    /// What the kernel has over the counts. Memory changes while it is counted, so any total between the kernel's
    /// before and after is right.
    fn gap(&self, kernel: [Resident; 2]) -> i64 {
        let counted: u64 =
            self.areas.iter().filter(|area| area.is_anonymous()).filter_map(|area| area.bytes).sum();
        let [before, after] = kernel.map(|it| self.anonymous_and_shared(it).0);
        counted.clamp(before.min(after), before.max(after)) as i64 - counted as i64
    }

    /// As much of a new gap as the JVM's count explains: large buffers come and go as mappings of their own.
    fn new_buffers(&self, gap: i64) -> i64 {
        let change = self.direct_bytes[1] as i64 - self.direct_bytes[0] as i64;
        (gap - self.settled_gap).clamp(change.min(0), change.max(0))
    }

    /// As a share of resident memory.
    fn drift(&self, kernel: [Resident; 2]) -> f64 {
        let (gap, Resident { anonymous, files, shared, huge, .. }) = (self.gap(kernel), kernel[1]);
        let shared_drift = if self.layout.heap_views == 1 { 0 } else { shared.abs_diff(self.shared_bytes) };
        (gap.abs_diff(self.settled_gap + self.new_buffers(gap)) + shared_drift) as f64
            / (anonymous + files + shared + huge) as f64
    }

    fn deepen(&mut self, depth: Depth, heap: Option<Range<usize>>) {
        if depth == Depth::Growth {
            self.follow_growth();
        } else {
            self.map(heap.clone(), depth == Depth::Mappings);
        }
        self.probe();
        if self.search() {
            self.map(heap, true);
        }
    }

    /// Heaps and arenas fill from one end or the other, so growth spreads from area to area.
    fn follow_growth(&mut self) {
        let is_used = |area: &Area| area.bytes > Some(0);
        for index in 0..self.areas.len() {
            let (below, area) = (index.checked_sub(1).map(|below| &self.areas[below]), &self.areas[index]);
            if area.may_grow() && (is_used(area) || below.is_some_and(is_used)) {
                self.areas[index].count();
            }
        }
        for index in (1..self.areas.len()).rev() {
            if is_used(&self.areas[index]) && !is_used(&self.areas[index - 1]) {
                self.areas[index - 1].count();
            }
        }
    }

    fn map(&mut self, heap: Option<Range<usize>>, trusts_the_last: bool) {
        let trusted = trusts_the_last.then_some(&self.layout);
        let Some(layout) = self.surveyor.as_mut().and_then(|surveyor| surveyor.survey(heap, trusted)) else {
            return;
        };
        let old = std::mem::take(&mut self.areas);
        for &(ref run, kind) in &layout.runs {
            let most = Area::most_bytes(run, kind);
            for start in (run.start / most * most..run.end).step_by(most) {
                let range = start.max(run.start)..(start + most).min(run.end);
                let same =
                    old.binary_search_by_key(&range.start, |area| area.range.start).ok().map(|at| &old[at]);
                let same = same.filter(|area| area.range == range && area.kind == kind).cloned();
                let fresh = Area {
                    range,
                    kind,
                    bytes: None,
                    is_metaspace: false,
                    probed_bytes: 0,
                    searched_bytes: 0,
                };
                self.areas.push(same.unwrap_or(fresh));
            }
        }
        let is_open = |area: &Area| area.bytes.is_none_or(|bytes| bytes == 0 && area.may_grow());
        for area in self.areas.iter_mut().filter(|area| !trusts_the_last || is_open(area)) {
            match overlap(&layout.uncommitted, &area.range) == area.range.len() {
                true => area.bytes = Some(0),
                false => area.count(),
            }
        }
        (self.layout, self.direct_bytes[0]) = (layout, self.direct_bytes[1]);
    }

    /// No table of HotSpot's says where Metaspace is, so a few pages of each unnamed area are shown to the JVM's reader.
    fn probe(&mut self) {
        const PAGES: usize = 16;
        for area in self.areas.iter_mut().filter(|area| area.kind == Kind::Unnamed && !area.is_metaspace) {
            let Some(bytes) = area.bytes.filter(|&bytes| bytes > 2 * area.probed_bytes) else { continue };
            let pages = os::resident_pages(area.range.clone());
            let mut chosen = pages.chunks(pages.len().div_ceil(PAGES).max(1)).filter_map(fastrand::choice);
            area.is_metaspace = chosen.any(|&page| self.vm.holds_metadata(page, &self.layout.jvm_library));
            area.probed_bytes = bytes;
        }
    }

    /// Looks for malloc's chunks that the kernel has joined to an unnamed mapping below them. True if it finds any.
    fn search(&mut self) -> bool {
        const MOST_AREAS: usize = 4;
        let Some(surveyor) = self.surveyor.as_mut().filter(|_| self.is_glibc) else { return false };
        let is_the_jvms =
            |area: &Area| self.is_early_the_jvms && overlap(&self.early, &area.range) == area.range.len();
        let unsearched = self.areas.iter_mut().filter(|area| {
            area.kind == Kind::Unnamed && area.bytes > Some(2 * area.searched_bytes) && !is_the_jvms(area)
        });
        let known = surveyor.starts.len();
        for area in unsearched.filter(|area| !area.is_metaspace).take(MOST_AREAS) {
            let is_chunk = |&page: &usize| os::read_words(page).and_then(glibc::mapped_chunk).is_some();
            surveyor
                .starts
                .extend(os::resident_pages(area.range.clone()).into_iter().take(1024).find(is_chunk));
            area.searched_bytes = area.bytes.unwrap_or(0);
        }
        surveyor.starts.len() > known
    }

    fn counts(&self, kernel: [Resident; 2]) -> Counts {
        let mut counts = Counts { kernel: kernel[1], ..Counts::default() };
        let (mut view, mut beside_heap) = (0, 0);
        for area in &self.areas {
            let mut bytes = area.bytes.unwrap_or(0);
            let sum = match area.kind {
                Kind::Of(part) | Kind::Written(part) => &mut counts.parts[part],
                Kind::Arena => &mut counts.arenas,
                Kind::HeapView => &mut view,
                Kind::Shared => &mut beside_heap,
                Kind::Unnamed if area.is_metaspace => &mut counts.parts[Part::Metaspace],
                Kind::Unnamed => {
                    let early = bytes * overlap(&self.early, &area.range) as u64 / area.range.len() as u64;
                    (counts.early, bytes) = (counts.early + early, bytes - early);
                    &mut counts.late
                }
            };
            *sum += bytes;
        }
        let (gap, malloc) = (self.gap(kernel), &mut counts.parts[Part::Malloc]);
        let buffers = self.new_buffers(gap).max(-(*malloc as i64));
        *malloc = malloc.saturating_add_signed(buffers);
        counts.close(gap - buffers, self.settled_gap);
        let (shared, views) = (self.anonymous_and_shared(kernel[1]).1, self.layout.heap_views as u64);
        let beside_heap = if views == 0 { shared } else { beside_heap.min(shared) };
        let mapped_heap = shared - beside_heap;
        counts.parts[Part::Heap] += view.clamp(mapped_heap / views.max(1), mapped_heap);
        counts.parts[Part::Files] += kernel[1].files + beside_heap;
        counts
    }
}

impl Counts {
    /// Makes the anonymous counts add up to the kernel's.
    fn close(&mut self, mut gap: i64, settled_gap: i64) {
        // What even a full count has too much is the page of zeros, in tables that were read and never written.
        let mut zeros = settled_gap.min(0).unsigned_abs();
        for unnamed in [&mut self.early, &mut self.late] {
            let cut = zeros.min(*unnamed);
            (*unnamed, zeros, gap) = (*unnamed - cut, zeros - cut, gap + cut as i64);
        }
        self.parts[Part::Other] = gap.max(0) as u64;
        let mut excess = gap.min(0).unsigned_abs();
        let mut left = self.parts.total() + self.arenas + self.early + self.late;
        for bytes in self.parts.0.iter_mut().chain([&mut self.arenas, &mut self.early, &mut self.late]) {
            let cut = (u128::from(excess) * u128::from(*bytes)).checked_div(left.into()).unwrap_or(0) as u64;
            (left, excess, *bytes) = (left - *bytes, excess - cut, *bytes - cut);
        }
    }
}

/// The ranges are in order of address.
fn overlap(ranges: &[Range<usize>], with: &Range<usize>) -> usize {
    let touching = ranges[ranges.partition_point(|range| range.end <= with.start)..].iter();
    touching
        .take_while(|range| range.start < with.end)
        .map(|it| it.end.min(with.end) - it.start.max(with.start))
        .sum()
}
