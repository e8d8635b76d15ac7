//! Adds the samples up by site on the resolver's side, and follows which of them live.

use hprofrs_model::NativeKind;
use hprofrs_options::protocol::OWN_THREAD_PREFIX;

use super::blocks;
use super::code::address_of;
use super::mappings::{Change, Mappings};
use super::sample::{Allocation, Origin, Sample};
use super::sampler::Sampler;
use super::table::Entry;
use super::thinning::Thinning;
use crate::budget::Table;
use crate::context::Context;
use crate::frame::{Marker, RawFrame};
use crate::jvmti::Jvm;
use crate::native::LIBRARIES;
use crate::resolver::Resolver;
use crate::sources::ledger::Ledger;
use crate::stack_buffer::StackBuffer;
use crate::vm::VmPart;
use crate::writer::{Heap, Record};

struct Watched {
    block: Entry,
    site: u32,
    weight: f64,
    bytes: u64,
}

pub struct Totals {
    context: &'static Context,
    pub ledger: Ledger,
    pub thinning: Thinning,
    blocks: Vec<Watched>,
    mappings: Mappings,
    /// Calls that began while the rings were being emptied, so that earlier ones may still be there.
    early: Vec<(Change, Option<Sample>)>,
    /// The most bytes between the samples of this file, and between those of them that lived.
    widest: [u64; 2],
}

impl Totals {
    pub fn new(context: &'static Context, samples_per_second: u32) -> Self {
        Self {
            context,
            ledger: Ledger::new(context, Heap::Native),
            thinning: Thinning::new(samples_per_second),
            blocks: Vec::new(),
            mappings: Mappings::default(),
            early: Vec::new(),
            widest: [0; 2],
        }
    }

    pub fn watched_blocks(&self) -> usize {
        self.blocks.len()
    }

    /// `changes` are those to mappings that were not sampled. Those from `serial` on wait for the next round.
    pub fn book(
        &mut self,
        jvm: Jvm<'_>,
        resolver: &mut Resolver,
        sampler: &Sampler,
        samples: Vec<Sample>,
        changes: Vec<Change>,
        serial: u64,
    ) {
        let Self { context, ledger, thinning, blocks: watched, mappings, early, widest } = self;
        let mut add = |sample: &Sample| {
            let (allocation, frames) = (&sample.head.allocation, whole_stack(context, sampler, sample)?);
            let thread = match sample.head.origin {
                Origin::Java(index) => Some(index),
                Origin::Other(_) => None,
            };
            let class = (allocation.kind, || kind_of(allocation, &frames).name().into());
            let (site, weight) = (ledger.site(jvm, resolver, class, thread, &frames), allocation.weight());
            ledger.add(site, weight, allocation.bytes);
            Some((site, weight))
        };
        let mut note = |allocation: &Allocation, is_live: bool| {
            let gap = u64::from(allocation.interval) << allocation.halvings;
            *widest = [widest[0].max(gap), widest[1].max(if is_live { gap } else { 0 })];
            if !is_live {
                thinning.note_freed(allocation.fingerprint, allocation.halvings);
            }
        };
        let (mapped, allocated): (Vec<_>, Vec<_>) =
            samples.into_iter().partition(|sample| sample.head.allocation.kind == NativeKind::Mmap);
        let mut unwatched = 0;
        for sample in &allocated {
            let allocation = &sample.head.allocation;
            let (added, live) = (add(sample), allocation.block.filter(|&block| blocks::is_live(block)));
            match (added, live) {
                (None, _) => live.into_iter().for_each(blocks::remove),
                (Some((site, weight)), Some(block)) => {
                    watched.push(Watched { block, site, weight, bytes: allocation.bytes })
                }
                (Some(_), None) => unwatched += u64::from(allocation.block.is_none()),
            }
            note(allocation, live.is_some());
        }
        early.extend(mapped.into_iter().map(|sample| (sample.head.allocation.change.clone(), Some(sample))));
        early.extend(changes.into_iter().map(|change| (change, None)));
        early.sort_unstable_by_key(|(change, _)| change.unmapped_at);
        let later = early.split_off(early.partition_point(|(change, _)| change.unmapped_at < serial));
        let due = std::mem::replace(early, later);
        due.iter().for_each(|(change, sample)| mappings.apply(change.clone(), || add(sample.as_ref()?)));
        for allocation in due.iter().filter_map(|(_, sample)| Some(&sample.as_ref()?.head.allocation)) {
            note(allocation, mappings.has_any_of(&allocation.change));
        }
        if unwatched > 0 {
            resolver.push(Record::Loss("native_live_samples", unwatched));
        }
    }

    /// Forgets the blocks that have been freed.
    pub fn sweep(&mut self) {
        self.blocks.retain(|watched| blocks::is_live(watched.block));
    }

    /// Tells the writer what has changed.
    pub fn report(&mut self, resolver: &mut Resolver, interval: u32) {
        let blocks = self.blocks.iter().map(|watched| (watched.site, watched.weight, watched.bytes));
        self.ledger.count_live(blocks.chain(self.mappings.samples()), None);
        if self.ledger.has_surged() {
            resolver.flush_now();
        }
        self.ledger.report(resolver, self.widest.map(|widest| widest.max(interval.into())));
        let bytes = self.blocks.capacity() * size_of::<Watched>() + self.mappings.bytes();
        self.context.budget.report(Table::NativeBlocks, bytes);
    }

    /// What lives goes on into the next file, and so do its sites.
    pub fn end_file(&mut self, resolver: &mut Resolver) {
        self.widest = [0; 2];
        let blocks = self.blocks.iter_mut().map(|watched| &mut watched.site);
        let sites = Vec::from_iter(blocks.chain(self.mappings.sites_mut()));
        let kept = self.ledger.keep_live_sites(resolver, sites.iter().map(|site| **site));
        sites.into_iter().for_each(|site| *site = kept.partition_point(|kept| kept < site) as u32);
    }
}

/// `None` for an allocation of the agent's own.
fn whole_stack(context: &Context, sampler: &Sampler, sample: &Sample) -> Option<Vec<RawFrame>> {
    let (mut frames, resume_at) = (sample.inner.clone(), sample.head.resume_at);
    if let Some(tables) = LIBRARIES.tables().filter(|_| resume_at.pc != 0) {
        let is_generated = |pc| sampler.walker().map_or_else(|| !tables.has(pc), |it| it.is_generated(pc));
        let mut rest = StackBuffer::new(Sampler::most_frames(context));
        tables.unwind(&sample.copy, resume_at, is_generated, &mut rest);
        frames.extend(rest.frames());
    }
    if sampler.code.has_agent_frame(&frames) {
        return None;
    }
    let root = match sample.head.origin {
        Origin::Java(_) => sample.outer.is_empty().then_some(Marker::Vm),
        Origin::Other(name) => {
            let name = String::from_utf8_lossy(&name);
            let name =
                Some(name.trim_end_matches('\0')).filter(|name| !name.starts_with(OWN_THREAD_PREFIX))?;
            context.vm.internal_work(name).or(frames.is_empty().then_some(Marker::NativeThread))
        }
    };
    // OpenJ9's interpreter is written in C++, and its frames lie below those of the Java methods that it runs.
    if !sample.outer.is_empty() && sampler.inspector().is_some() {
        let interpreter =
            frames.iter().position(|&frame| sampler.code.vm_part_of(frame) == Some(VmPart::Core));
        frames.truncate(interpreter.unwrap_or(frames.len()));
    }
    frames.extend(sample.outer.iter().copied().chain(root.map(RawFrame::from)));
    frames.extend(&sample.labels);
    Some(frames)
}

/// An `operator new` that is not the allocator's own calls `malloc`, also where a library has one linked in.
fn kind_of(allocation: &Allocation, frames: &[RawFrame]) -> NativeKind {
    let name = || LIBRARIES.function_at(address_of(*frames.first()?)?, &|_| true)?.names;
    let is_new =
        allocation.kind == NativeKind::Malloc && name().is_some_and(|it| it.0.starts_with("operator new"));
    if is_new { NativeKind::New } else { allocation.kind }
}
