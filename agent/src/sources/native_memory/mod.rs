//! `heap=native`: who allocated native memory, and how much of it is still held. `docs/native-memory.md` explains it.
//!
//! ```text
//! stub -> gaps, thinning -> sampler (own stack, walk) -> rings [-> inspector] -> totals -> ledger
//! ```

mod blocks;
mod code;
mod functions;
mod gaps;
mod hooks;
mod inspector;
mod java_threads;
mod mappings;
mod sample;
mod sampler;
#[cfg_attr(target_arch = "aarch64", path = "stubs_aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "stubs_x86_64.rs")]
mod stubs;
mod table;
mod thinning;
mod totals;

use std::sync::Arc;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use hprofrs_options::AllocInterval;
use parking_lot::Mutex;

use super::Source;
use super::ledger::Amount;
use crate::context::Context;
use crate::jvmti::{Jvm, Object};
use crate::native::{LIBRARIES, Redirection};
use crate::os;
use crate::resolver::Resolver;
use crate::threads::JavaThread;
use crate::writer::Record;
use code::KnownCode;
use hooks::Hooks;
use inspector::Inspector;
use sample::Sample;
use sampler::{JavaStacks, Sampler};
use totals::Totals;

/// A site of 100 MB gets 760 samples, and so a standard error of 3.6%.
const AUTO_INTERVAL: u32 = 128 * 1024;
/// The interval grows fourfold with each so many live blocks, so that their table never fills up.
const BLOCKS_PER_STEP: usize = blocks::CAPACITY / 8;
/// What busy sites are thinned to, in samples for each second of CPU time. An inspection takes longer than a walk.
const WALKS_PER_SECOND: u32 = 100;
const INSPECTIONS_PER_SECOND: u32 = 25;

pub struct NativeMemory {
    context: &'static Context,
    sampler: Sampler,
    /// The bytes that the JVM may still spend on method ids ahead of walks, where `cpu=` does not have them made.
    id_allowance: AtomicIsize,
    state: Mutex<State>,
}

struct State {
    totals: Totals,
    /// From the start on.
    redirection: Option<Redirection>,
    /// When to catch up with the calls that were being bound at the start.
    recheck_at: Option<Instant>,
    next_report: Instant,
}

fn refusal(reason: impl std::fmt::Display) -> String {
    format!("heap=native cannot work here, because {reason}")
}

impl State {
    fn new(context: &'static Context) -> Self {
        let allowance =
            if context.vm.halt_flags().is_some() { INSPECTIONS_PER_SECOND } else { WALKS_PER_SECOND };
        let totals = Totals::new(context, allowance);
        Self { totals, redirection: None, recheck_at: None, next_report: Instant::now() }
    }
}

impl NativeMemory {
    pub fn new(context: &'static Context) -> Result<&'static Self, String> {
        let Context { vm, options, budget, .. } = context;
        let unfit = || refusal(format!("it needs {}", crate::os::WALKED_JVMS));
        let java = match vm.halt_flags() {
            Some(_) if !crate::os::HAS_TRIED_OPENJ9 => return Err(unfit()),
            Some(flags) => {
                JavaStacks::Inspected(Box::new(Inspector::new(context, flags, Sampler::most_words(context))))
            }
            None => JavaStacks::Walked((vm.signal_walker(context.jvmti, Some(budget))).map_err(|_| unfit())?),
        };
        let code = KnownCode::find(*vm, Hooks::find().map_err(refusal)?.allocator);
        let has_ids = options.cpu_samples || options.cpu_wall;
        Ok(Box::leak(Box::new(Self {
            context,
            sampler: Sampler::new(context, code, java).map_err(refusal)?,
            id_allowance: (if has_ids { 0 } else { options.max_memory.try_into().unwrap_or(isize::MAX) })
                .into(),
            state: Mutex::new(State::new(context)),
        })))
    }

    fn least_interval(&self) -> u32 {
        match self.context.options.alloc_interval {
            AllocInterval::Auto => AUTO_INTERVAL,
            AllocInterval::Bytes(bytes) => bytes,
        }
    }

    /// Gives the interval. One that the user has chosen stands.
    fn adapt(&self, totals: &mut Totals) -> u32 {
        if self.context.options.alloc_interval != AllocInterval::Auto {
            return self.least_interval();
        }
        let for_room = (totals.watched_blocks() / BLOCKS_PER_STEP) as u32;
        let cpu = Duration::from_nanos(os::process_cpu_ns().unwrap_or(0));
        let interval = AUTO_INTERVAL << totals.thinning.update(Instant::now(), cpu).max(2 * for_room).min(13);
        gaps::set_interval(interval);
        interval
    }

    fn report_losses(&self, jvm: Jvm<'_>, resolver: &mut Resolver, totals: &mut Totals) {
        let sampler::Dropped { samples, bytes, blocks, changes } = &self.sampler.dropped;
        let [samples, bytes, blocks, changes] =
            [samples, bytes, blocks, changes].map(|it| it.swap(0, Relaxed));
        if samples + bytes + blocks > 0 {
            totals.ledger.add_dropped(jvm, resolver, Amount { objects: blocks as f64, bytes: bytes as f64 });
        }
        let losses = [("native_samples", samples), ("native_mapping_changes", changes)];
        losses
            .into_iter()
            .filter(|loss| loss.1 > 0)
            .for_each(|(kind, count)| resolver.push(Record::Loss(kind, count)));
    }

    fn refresh_libraries(&self, jvm: Jvm<'_>) {
        match self.sampler.walker() {
            Some(walker) => walker.maintain(jvm),
            None => LIBRARIES.refresh_within(&self.context.budget),
        }
    }
}

impl Source for NativeMemory {
    fn start(&'static self, jvm: Jvm<'_>) -> Result<(), String> {
        match &self.sampler.java {
            JavaStacks::Walked(walker) => walker.start(jvm),
            JavaStacks::Inspected(inspector) => inspector.start(jvm),
        }
        .map_err(|fault| format!("heap=native: {fault}"))?;
        self.refresh_libraries(jvm);
        // A thread that was slow to leave a stub may have added to the last session's.
        blocks::clear();
        gaps::start(self.least_interval());
        // Found anew, since another copy of the agent may have begun meanwhile.
        let redirection = Hooks::find().map_err(refusal)?.into_redirection(self.sampler.code.agent.clone());
        let applied = redirection.apply();
        let state = &mut *self.state.lock();
        state.redirection = Some(redirection);
        state.recheck_at = Some(Instant::now() + self.context.pace.round_period());
        applied.map_err(|error| refusal(format_args!("the libraries' tables cannot be changed: {error}")))?;
        hooks::serve(Some(&self.sampler));
        Ok(())
    }

    fn thread_started(&'static self, thread: &Arc<JavaThread>) {
        java_threads::add(thread);
    }

    fn thread_ending(&self, thread: &JavaThread) {
        java_threads::remove(thread.ids.os_thread);
    }

    fn class_prepared(&self, jvm: Jvm<'_>, class: Object<'_>) {
        if let Some(walker) = self.sampler.walker().filter(|_| self.id_allowance.load(Relaxed) > 0) {
            self.id_allowance.fetch_sub(walker.prepare_class(jvm, class) as isize, Relaxed);
        }
    }

    fn collect(&self, jvm: Jvm<'_>, resolver: &mut Resolver, is_final: bool) {
        let State { totals, redirection, recheck_at, next_report } = &mut *self.state.lock();
        if recheck_at.take_if(|due| !is_final && Instant::now() >= *due).is_some() {
            redirection.iter().for_each(|redirection| _ = redirection.catch_up());
        }
        let serial = if is_final { u64::MAX } else { hooks::next_serial() };
        let (mut samples, mut changes) =
            (self.sampler.inspector().map_or_else(Vec::new, Inspector::take_finished), Vec::new());
        self.sampler.samples.drain(|record| samples.extend(Sample::decode(record)));
        self.sampler.changes.drain(|record| changes.extend(record.first_chunk().map(sample::decode_change)));
        // After the samples have been taken out, so that it finds every library that they are in.
        self.refresh_libraries(jvm);
        totals.book(jvm, resolver, &self.sampler, samples, changes, serial);
        self.sampler.long_copies.store(0, Relaxed);
        let (interval, now) = (self.adapt(totals), Instant::now());
        if is_final || now >= *next_report {
            totals.sweep();
            if is_final || !resolver.is_backed_up() {
                self.report_losses(jvm, resolver, totals);
                totals.report(resolver, interval);
            }
            // However many blocks are watched, this takes a small share of one core, and the file stays fresh.
            let pace = &self.context.pace;
            *next_report =
                now + (now.elapsed() * 200).clamp(pace.round_period() / 2, pace.write_period() / 2);
        }
    }

    fn end_file(&self, resolver: &mut Resolver) {
        self.state.lock().totals.end_file(resolver);
    }

    /// The stubs stay in place, since the JVM may be exiting, and a library's destructor may hold the loader's lock.
    fn stop(&self, jvm: Jvm<'_>) {
        self.sampler.inspector().into_iter().for_each(|inspector| inspector.stop(jvm));
        self.sampler.stop();
    }

    fn release(&self) {
        let redirection = std::mem::replace(&mut *self.state.lock(), State::new(self.context)).redirection;
        if let Some(redirection) = redirection {
            hooks::serve(None);
            gaps::stop();
            // What cannot be undone goes on working.
            let _ = redirection.undo();
            blocks::clear();
            thinning::clear();
        }
        java_threads::clear();
        self.sampler.release();
        LIBRARIES.release();
    }
}
