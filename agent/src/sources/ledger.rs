//! Adds allocation samples up by site, on the resolver's side, and tells the writer what has changed.

use std::hash::{BuildHasher, Hash};
use std::time::{Duration, Instant};

use hprofrs_model::{Liveness, Map, SectionHead, SiteCounts, names};

use crate::budget::Table;
use crate::context::Context;
use crate::frame::{Marker, RawFrame};
use crate::jvmti::Jvm;
use crate::resolver::Resolver;
use crate::threads::ThreadIndex;
use crate::writer::{Heap, Record, Row};

#[derive(Clone, Copy, Default)]
pub struct Amount {
    pub objects: f64,
    pub bytes: f64,
}

impl Amount {
    pub fn add(&mut self, weight: f64, object_bytes: u64) {
        self.objects += weight;
        self.bytes += weight * object_bytes as f64;
    }
}

#[derive(Default)]
struct Entry {
    allocated: Amount,
    live: Amount,
    reported: SiteCounts,
    is_changed: bool,
}

pub struct Ledger {
    heap: Heap,
    context: &'static Context,
    /// By a 64-bit hash of class, thread and frames, since the writer already keeps the stacks themselves.
    /// The position in the map is the site's number.
    sites: Map<u64, Entry>,
    /// The sites that may differ from their last report, and those of which something lives. Most are in neither.
    changed: Vec<u32>,
    living: Vec<u32>,
    hasher: foldhash::quality::RandomState,
    are_totals_estimated: bool,
    are_live_estimated: bool,
    /// `None` for native memory, which is live until it is freed.
    liveness: Option<Liveness>,
    /// The live bytes last sent to the disk in a hurry, and when.
    flushed_live: (f64, Instant),
}

impl Ledger {
    pub fn new(context: &'static Context, heap: Heap) -> Self {
        Self {
            heap,
            context,
            sites: Map::default(),
            changed: Vec::new(),
            living: Vec::new(),
            hasher: Default::default(),
            are_totals_estimated: false,
            are_live_estimated: false,
            liveness: (heap == Heap::Java).then_some(Liveness::Uncollected),
            flushed_live: (0.0, Instant::now()),
        }
    }

    /// The number of a sample's site, which is announced to the writer if it is new. `name` is that of the class.
    pub fn site(
        &mut self,
        jvm: Jvm<'_>,
        resolver: &mut Resolver,
        (class, name): (impl Hash, impl FnOnce() -> String),
        thread: Option<ThreadIndex>,
        frames: &[RawFrame],
    ) -> u32 {
        let thread = thread.and_then(|index| resolver.thread(jvm, index));
        let (budget, thread_key) = (&self.context.budget, thread.map(|number| resolver.thread_key(number)));
        let (calls, labels) = RawFrame::split_labels(frames);
        // The frame past `depth` only says that there are more.
        let identity = |depth: usize| {
            (&class, thread_key, &calls[..calls.len().min(depth)], calls.len() > depth, labels)
        };
        let depth = self.context.options.depth;
        let identity = match budget.frames_allowed() {
            Some(allowed) if !self.has_site(identity(depth)) => identity(depth.min(allowed)),
            _ => identity(depth),
        };
        if budget.is_spent() && !self.has_site(identity) {
            return self.lost_site(jvm, resolver, Marker::OverMemoryCap);
        }
        let heap = self.heap;
        self.number(identity, || {
            let stack = resolver.stack(jvm, thread, frames);
            resolver.push(Record::Site { heap, class: name(), stack });
        })
    }

    /// The one row for all that has no site of its own for this reason.
    fn lost_site(&mut self, jvm: Jvm<'_>, resolver: &mut Resolver, reason: Marker) -> u32 {
        let heap = self.heap;
        self.number(reason, || {
            let stack = resolver.stack(jvm, None, &[reason.into()]);
            resolver.push(Record::Site { heap, class: names::UNKNOWN.into(), stack });
        })
    }

    fn number(&mut self, identity: impl Hash, define: impl FnOnce()) -> u32 {
        let count = self.sites.len();
        let entry = self.sites.entry(self.hasher.hash_one(identity));
        let number = entry.index();
        entry.or_default();
        if number == count {
            define();
            self.report_bytes();
        }
        number as u32
    }

    fn has_site(&self, identity: impl Hash) -> bool {
        self.sites.contains_key(&self.hasher.hash_one(identity))
    }

    fn report_bytes(&self) {
        // Also the key, its hash and its slot in the index, and then the writer's rows.
        let bytes = self.sites.capacity() * (size_of::<Entry>() + 26) + self.sites.len() * 150;
        self.context
            .budget
            .report(if self.heap == Heap::Java { Table::Sites } else { Table::NativeSites }, bytes);
    }

    fn change(&mut self, site: u32) -> &mut Entry {
        let entry = &mut self.sites[site as usize];
        if !std::mem::replace(&mut entry.is_changed, true) {
            self.changed.push(site);
        }
        entry
    }

    pub fn add(&mut self, site: u32, weight: f64, object_bytes: u64) {
        self.change(site).allocated.add(weight, object_bytes);
        self.are_totals_estimated |= weight != 1.0;
    }

    /// For the samples that found the queue full.
    pub fn add_dropped(&mut self, jvm: Jvm<'_>, resolver: &mut Resolver, dropped: Amount) {
        let site = self.lost_site(jvm, resolver, Marker::QueueFull);
        let allocated = &mut self.change(site).allocated;
        *allocated =
            Amount { objects: allocated.objects + dropped.objects, bytes: allocated.bytes + dropped.bytes };
        self.are_totals_estimated = true;
    }

    /// Sets the live figures from the samples that live, each with its site, its weight and its bytes.
    pub fn count_live(&mut self, samples: impl Iterator<Item = (u32, f64, u64)>, liveness: Option<Liveness>) {
        for site in std::mem::take(&mut self.living) {
            self.change(site).live = Amount::default();
        }
        (self.liveness, self.are_live_estimated) = (liveness, false);
        for (site, weight, bytes) in samples {
            if self.sites[site as usize].live.objects == 0.0 {
                self.living.push(site);
            }
            self.change(site).live.add(weight, bytes);
            self.are_live_estimated |= weight != 1.0;
        }
    }

    /// Ends a file. It forgets the sites of which nothing lives, and gives the old numbers of the others, in order.
    pub fn keep_live_sites(
        &mut self,
        resolver: &mut Resolver,
        watched: impl Iterator<Item = u32>,
    ) -> Vec<u32> {
        let mut is_kept = Vec::from_iter(self.sites.values().map(|entry| !entry.reported.live().is_zero()));
        watched.for_each(|site| is_kept[site as usize] = true);
        let mut verdicts = is_kept.iter();
        self.sites.retain(|_, _| verdicts.next() == Some(&true));
        self.sites.shrink_to_fit();
        let sites_where = |is_wanted: fn(&Entry) -> bool| {
            (0..).zip(self.sites.values()).filter(|(_, it)| is_wanted(it)).map(|(site, _)| site).collect()
        };
        (self.changed, self.living) =
            (sites_where(|entry| entry.is_changed), sites_where(|entry| entry.live.objects > 0.0));
        self.report_bytes();
        let kept = Vec::from_iter((0..).zip(is_kept).filter_map(|(site, is_kept)| is_kept.then_some(site)));
        resolver.push(Record::KeptSites(self.heap, kept.clone()));
        kept
    }

    /// Whether the live heap has grown so fast that the JVM may not last until the next periodic write.
    /// Under `-XX:+ExitOnOutOfMemoryError` no event warns of its end.
    pub fn has_surged(&mut self) -> bool {
        let live: f64 = self.living.iter().map(|&site| self.sites[site as usize].live.bytes).sum();
        let (before, when) = self.flushed_live;
        let has_surged = live > 1.25 * before + 1e6;
        if has_surged || live < before && when.elapsed() > Duration::from_secs(1) {
            self.flushed_live = (live, Instant::now());
        }
        has_surged
    }

    /// `intervals` are the most bytes between samples, on average, of what was allocated and of what lives.
    pub fn report(&mut self, resolver: &mut Resolver, intervals: [u64; 2]) {
        let [allocated, live] = self.heap.measures();
        for site in self.changed.drain(..) {
            let entry = &mut self.sites[site as usize];
            entry.is_changed = false;
            let [bytes, objects] =
                [entry.allocated.bytes, entry.allocated.objects].map(|figure| figure.round() as u64);
            let [live_bytes, live_objects] =
                [entry.live.bytes, entry.live.objects].map(|figure| figure.round() as u64);
            // After thinning, chance can lift the estimate of what lives above what was allocated.
            let counts = SiteCounts {
                live_bytes: live_bytes.min(bytes),
                live_objects: live_objects.min(objects),
                bytes,
                objects,
            };
            let before = std::mem::replace(&mut entry.reported, counts);
            if before == counts {
                continue;
            }
            let changes =
                [(allocated, before.allocated(), counts.allocated()), (live, before.live(), counts.live())];
            for (measure, before, now) in changes {
                let (gained, lost) = (now.saturating_sub(before), before.saturating_sub(now));
                if !gained.is_zero() {
                    resolver.push(Record::Add { measure, row: Row::Site(site), values: gained });
                }
                if !lost.is_zero() {
                    resolver.push(Record::Free { measure, row: Row::Site(site), values: lost });
                }
            }
        }
        let estimated = self.are_totals_estimated || self.are_live_estimated || intervals != [0; 2];
        for (measure, interval, liveness) in
            [(allocated, intervals[0], None), (live, intervals[1], self.liveness)]
        {
            let interval = Some(interval);
            resolver.push(Record::Head(SectionHead {
                interval,
                estimated,
                liveness,
                ..SectionHead::new(measure)
            }));
        }
    }
}
