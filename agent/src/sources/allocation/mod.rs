//! `heap=sites`: who allocated what, and how much of it is still alive.

mod interval;
mod live;
mod probe_events;
mod probes;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use hprofrs_model::Liveness;
use parking_lot::{Mutex, RwLock};

use super::Source;
use super::ledger::{Amount, Ledger};
use crate::context::Context;
use crate::frame::{Marker, RawFrame};
use crate::jvmti::{self, Capability, ClassSignature, Event, Frames, Jvm, Object, Weak};
use crate::labels;
use crate::method_ids::FrameRange;
use crate::os::{CpuStopwatch, OsThread};
use crate::own_work;
use crate::resolver::Resolver;
use crate::threads::{JavaThread, ThreadIndex};
use crate::vm::AllocationEvents;
use crate::writer::{Heap, Record};
use interval::Interval;
use live::{LiveObjects, Tracked};
use probes::ProbeSampler;

/// More than the exact phase of `auto`, so that a small program loses nothing however late the resolver is.
const QUEUE_LENGTH: usize = 16 * 1024;
/// A thread that waits for room may hold a lock which the resolver needs.
const QUEUE_PATIENCE: Duration = Duration::from_secs(10);
const SAMPLES_PER_WAKE: u64 = 1024;
/// A deep stack counts as several, so that what is queued stays small and its memory is used again.
const FRAMES_PER_SAMPLE: u64 = 32;
const MOST_TRACKED: usize = 1 << 17;
const MOST_TRACKED_IF_EXACT: usize = 1 << 20;
/// With a smaller `maxmemory=`, fewer are tracked in proportion.
const MEMORY_FOR_MOST_TRACKED: f64 = (64 << 20) as f64;
const LEAST_TRACKED: usize = 4096;
/// A program that runs for longer after an OutOfMemoryError has survived it.
const DYING_TIME: Duration = Duration::from_secs(60);

struct Sample {
    class: ClassSignature,
    frames: Frames<RawFrame>,
    thread: Option<ThreadIndex>,
    object: Option<Weak>,
    born_after: u32,
    bytes: u64,
    weight: f64,
}

pub struct Allocations {
    context: &'static Context,
    interval: Interval,
    /// Where the JVM does not sample by itself.
    probes: Option<ProbeSampler>,
    /// Locked for writing only to free it.
    queue: RwLock<(Sender<Sample>, Receiver<Sample>)>,
    queued: AtomicU64,
    /// How many samples found the queue full, and what they stood for.
    dropped: Mutex<(u64, Amount)>,
    /// A thread has waited for room in vain, so none does until the resolver comes again.
    is_stuck: AtomicBool,
    is_stopped: AtomicBool,
    totals: Mutex<SiteTotals>,
}

struct SiteTotals {
    ledger: Ledger,
    live: LiveObjects,
    swept_after: u32,
    next_sweep: Instant,
    next_report: Instant,
    /// A dump is being written, and must get the live figures that were counted for it.
    is_dumping: bool,
    /// The live figures are those of an OutOfMemoryError at this time.
    out_of_memory_at: Option<Instant>,
}

impl Allocations {
    pub fn new(context: &'static Context) -> Result<&'static Self, String> {
        let jvmti = context.jvmti;
        let has_events =
            jvmti.major_version() >= 11 && context.vm.allocation_events() != AllocationEvents::Useless;
        let probes = (!has_events).then(|| ProbeSampler::new(context)).transpose()?;
        let refused = |error| {
            format!("heap=sites cannot work here: {error}; another agent may be sampling allocations")
        };
        if probes.is_none() {
            jvmti.add_capability(Capability::SampledObjectAllocEvents).map_err(refused)?;
        }
        let interval = Interval::new(context, probes.is_some()).map_err(refused)?;
        let most_tracked = if interval.is_exact() { MOST_TRACKED_IF_EXACT } else { MOST_TRACKED };
        let share = (context.options.max_memory as f64 / MEMORY_FOR_MOST_TRACKED).min(1.0);
        let live = LiveObjects::new(((most_tracked as f64 * share) as usize).max(LEAST_TRACKED));
        let now = Instant::now();
        let totals = SiteTotals {
            ledger: Ledger::new(context, Heap::Java),
            live,
            swept_after: 0,
            next_sweep: now,
            next_report: now,
            is_dumping: false,
            out_of_memory_at: None,
        };
        Ok(Box::leak(Box::new(Self {
            context,
            interval,
            probes,
            queue: RwLock::new(crossbeam_channel::bounded(QUEUE_LENGTH)),
            queued: AtomicU64::new(0),
            dropped: Mutex::default(),
            is_stuck: AtomicBool::new(false),
            is_stopped: AtomicBool::new(false),
            totals: Mutex::new(totals),
        })))
    }

    fn record(
        &self,
        jvm: Jvm<'_>,
        object: Object<'_>,
        class: Object<'_>,
        mut frames: Frames<RawFrame>,
        bytes: u64,
        weight: f64,
    ) {
        self.interval.advance();
        let Ok(class) = jvm.class_signature(class) else { return };
        frames.extend(frames.is_empty().then_some(Marker::Vm.into()));
        labels::current().for_each(|label| frames.push(label));
        let size = 1 + frames.len() as u64 / FRAMES_PER_SAMPLE;
        let sample = Sample {
            class,
            frames,
            thread: self.context.threads.current(),
            object: jvm.weak(object),
            born_after: self.context.gc.count(),
            bytes,
            weight,
        };
        if let Some(sample) = self.enqueue(sample) {
            sample.object.into_iter().for_each(|object| object.delete(jvm));
            let (count, amount) = &mut *self.dropped.lock();
            *count += 1;
            amount.add(weight, bytes);
        }
        // With `allocinterval=0` a wake for each sample would cost more than the sample.
        if self.queued.fetch_add(size, Relaxed) % SAMPLES_PER_WAKE + size >= SAMPLES_PER_WAKE {
            self.context.pace.wake();
        } else if weight > 1000.0 {
            self.context.pace.burst_sample_queued();
        }
    }

    /// Gives the sample back if there is no room. Waits only with `allocinterval=0`, for every count to be exact.
    fn enqueue(&self, sample: Sample) -> Option<Sample> {
        const POLL: Duration = Duration::from_millis(100);
        let (sender, _) = &*self.queue.read();
        let (mut unsent, mut waited) = (sender.try_send(sample).err()?.into_inner(), Duration::ZERO);
        while self.interval.is_exact()
            && self.context.is_resolving()
            && !(self.is_stopped.load(Relaxed) || self.is_stuck.load(Relaxed))
        {
            self.context.pace.wake();
            unsent = sender.send_timeout(unsent, POLL).err()?.into_inner();
            waited += POLL;
            self.is_stuck.fetch_or(waited >= QUEUE_PATIENCE, Relaxed);
        }
        Some(unsent)
    }

    fn book(&self, jvm: Jvm<'_>, totals: &mut SiteTotals, resolver: &mut Resolver, sample: Sample) {
        let Sample { class, frames, thread, object, born_after, bytes, weight } = sample;
        let site = totals.ledger.site(jvm, resolver, (&class, || class.java_name()), thread, &frames);
        totals.ledger.add(site, weight, bytes);
        if totals.live.is_full() {
            totals.live.sweep(jvm);
            totals.live.thin(jvm);
        }
        if let Some(object) = object {
            totals.live.add(jvm, Tracked { object, site, born_after, bytes, weight });
        }
    }

    fn book_dropped(&self, jvm: Jvm<'_>, totals: &mut SiteTotals, resolver: &mut Resolver) {
        let (count, amount) = std::mem::take(&mut *self.dropped.lock());
        if count > 0 {
            totals.ledger.add_dropped(jvm, resolver, amount);
            resolver.push(Record::Loss("allocation_samples", count));
        }
    }
}

impl Source for Allocations {
    fn start(&'static self, jvm: Jvm<'_>) -> Result<(), String> {
        const FILLER_BYTES: usize = 4096;
        const MOST_FILLERS: usize = 4096;
        if let Some(probes) = &self.probes {
            return probes.start(jvm, self, self.interval.is_exact());
        }
        self.interval.start(self.context, jvm);
        jvm.jvmti.enable(Event::SampledObjectAlloc)?;
        let is_called_from_java =
            || jvm.stack_trace(None, 1, |_, _| ()).is_ok_and(|frames| !frames.is_empty());
        if self.context.starts_late() && !is_called_from_java() {
            return Ok(());
        }
        // HotSpot 17 and 21 sample nothing in the buffer that the program's thread has now, so use it up.
        own_work::unrecorded(|| {
            let fill = |jvm: Jvm<'_>| jvm.with_jni(|env| env.new_byte_array(FILLER_BYTES).map(drop)).is_ok();
            for _ in 0..MOST_FILLERS {
                if own_work::has_been_sampled() || !jvm.local_frame(fill).unwrap_or(false) {
                    break;
                }
            }
        });
        Ok(())
    }

    fn thread_started(&'static self, thread: &Arc<JavaThread>) {
        if thread.ids.os_thread == OsThread::current() {
            self.interval.current_thread_started();
        }
    }

    fn object_sampled(&self, jvm: Jvm<'_>, object: Object<'_>, class: Object<'_>, bytes: u64) {
        let (weight, is_own) = (self.interval.weigh(jvm, bytes), own_work::claim_sample());
        let Some(weight) = weight.filter(|_| !is_own) else { return };
        let frames =
            self.context.method_ids.own_stack(jvm, FrameRange::of(self.context.options.frames_to_capture()));
        self.record(jvm, object, class, frames, bytes, weight);
    }

    fn gc_finished(&self) {
        self.context.pace.wake();
    }

    /// Makes the live figures those of reachable objects.
    fn refine(&self, jvm: Jvm<'_>, resolver: &mut Resolver, is_out_of_memory: bool) {
        let totals = &mut *self.totals.lock();
        if totals.out_of_memory_at.is_some() {
            return;
        }
        totals.is_dumping = true;
        let swept: jvmti::Result<()> = match self.context.vm.can_force_gc() {
            true => jvm.force_gc().map(|()| totals.live.sweep(jvm)),
            false => totals.live.sweep_unreachable(jvm),
        };
        if swept.is_ok() {
            totals.ledger.count_live(totals.live.born_before(u32::MAX), Some(Liveness::Reachable));
            totals.ledger.report(resolver, [self.interval.current().into(); 2]);
        }
        // By exit, a leak that a local held would be gone.
        if is_out_of_memory {
            totals.out_of_memory_at = Some(Instant::now());
            let seconds = DYING_TIME.as_secs();
            resolver.push(Record::Warning(format!(
                "the program ran out of memory; until {seconds} s after that, live figures are those at the error"
            )));
        }
    }

    fn for_each_sampled(&self, jvm: Jvm<'_>, visit: &mut dyn FnMut(Object<'_>, u32)) {
        for tracked in self.totals.lock().live.iter() {
            tracked.object.with(jvm, |object| visit(object, tracked.site));
        }
    }

    /// The live figures may follow the collections again.
    fn after_dump(&self) {
        self.totals.lock().is_dumping = false;
    }

    fn collect(&self, jvm: Jvm<'_>, resolver: &mut Resolver, is_final: bool) {
        let totals = &mut *self.totals.lock();
        let collections = self.context.gc.count();
        let (_, queue) = &*self.queue.read();
        for sample in queue.try_iter().take(queue.len()) {
            self.book(jvm, totals, resolver, sample);
        }
        self.is_stuck.store(false, Relaxed);
        if resolver.is_backed_up() && !is_final {
            return;
        }
        let warnings =
            self.probes.iter().flat_map(|probes| probes.rewriter.omissions.take_warnings(is_final));
        warnings.for_each(|warning| resolver.push(Record::Warning(warning)));
        self.book_dropped(jvm, totals, resolver);

        let now = Instant::now();
        let mut is_report_due = is_final || now >= totals.next_report;
        totals.out_of_memory_at.take_if(|when| when.elapsed() > DYING_TIME);
        if !totals.is_dumping && totals.out_of_memory_at.is_none() && (is_final || now >= totals.next_sweep) {
            let mut cost = None;
            if collections == 0 && is_report_due {
                cost = Some(CpuStopwatch::start());
                totals.ledger.count_live(totals.live.born_before(u32::MAX), Some(Liveness::Uncollected));
            } else if std::mem::replace(&mut totals.swept_after, collections) != collections {
                cost = Some(CpuStopwatch::start());
                totals.live.sweep(jvm);
                totals.ledger.count_live(totals.live.born_before(collections), Some(Liveness::LastGc));
                if totals.ledger.has_surged() {
                    resolver.flush_now();
                    is_report_due = true;
                }
            }
            // However many objects are watched, sweeping takes about a hundredth of one core.
            totals.next_sweep = now + cost.map_or(Duration::ZERO, |cost| cost.used() * 100);
        }
        if is_report_due {
            totals.next_report = now + self.context.pace.round_period() / 2;
            totals.ledger.report(resolver, [self.interval.current().into(); 2]);
        }
    }

    /// An object stays watched for as long as it lives, so the sites of such objects go on.
    fn end_file(&self, resolver: &mut Resolver) {
        let SiteTotals { ledger, live, .. } = &mut *self.totals.lock();
        let kept = ledger.keep_live_sites(resolver, live.iter().map(|tracked| tracked.site));
        live.renumber(&kept);
    }

    fn begin_file(&self, _jvm: Jvm<'_>) {
        self.probes.iter().for_each(|probes| probes.rewriter.omissions.begin_file());
    }

    fn stop(&self, jvm: Jvm<'_>) {
        self.is_stopped.store(true, Relaxed);
        jvm.jvmti.disable(Event::SampledObjectAlloc);
    }

    fn release(&self) {
        let jvmti = self.context.jvmti;
        self.probes.iter().for_each(ProbeSampler::release);
        let (_, queue) = std::mem::replace(&mut *self.queue.write(), crossbeam_channel::bounded(0));
        jvmti.on_current_thread(|jvm| {
            queue.try_iter().filter_map(|sample| sample.object).for_each(|object| object.delete(jvm));
            let totals = &mut *self.totals.lock();
            totals.live.clear(jvm);
            totals.ledger = Ledger::new(self.context, Heap::Java);
        });
        self.interval.release();
        jvmti.release_capability(Capability::SampledObjectAllocEvents);
    }
}
