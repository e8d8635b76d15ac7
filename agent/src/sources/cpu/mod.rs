//! `cpu=samples`: one count for each `interval` of a thread's CPU time.
//!
//! A timer on each thread's CPU clock says when. The stack is then walked in the signal handler, or fetched
//! by the portable sampler. Whatever neither could sample is booked to a `<lost>` frame, so totals stay true.
//! `cpu=wall` gets its running stacks here too, so this source also runs for that mode alone.

mod handler;
mod portable;
mod queue;
mod rings;
mod slots;
mod timers;
mod vm_timers;
mod watched;

use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use hprofrs_model::{Fact, Measure, Run};
use hprofrs_options::Sampler;

use super::source::Source;
use crate::context::Context;
use crate::frame::{Marker, RawFrame};
use crate::jvmti::{Jvm, Object};
use crate::os::SampleSignal;
use crate::resolver::Resolver;
use crate::threads::{JavaThread, ThreadIndex};
use crate::vm::{NO_NATIVE_FRAMES, SignalWalker};
use crate::writer::Record;
use handler::SignalSampler;
use portable::PortableSampler;
use queue::SampleQueue;
use rings::Origin;
use timers::Timers;

pub struct CpuSamples {
    /// Those that name the sampler, for the modes that are on.
    facts: Vec<Fact>,
    /// No sampler was asked for by name.
    is_auto: bool,
    /// `None` with `sampler=jvmti`.
    signal_sampler: Option<SignalSampler>,
    portable: &'static PortableSampler,
    timers: Timers,
    queue: &'static SampleQueue,
    /// The bytes that the JVM may still spend on method ids ahead of walks. It never frees them, so a program that
    /// keeps generating classes would grow without end. Walks do without them too, but more slowly.
    id_allowance: AtomicIsize,
}

type WalkerAndSignal = (Box<dyn SignalWalker>, SampleSignal);

/// `None` where the portable sampler takes all stacks.
fn choose_walker(
    context: &'static Context,
    timer_signal: &Result<SampleSignal, String>,
    run: &mut Run,
) -> Result<Option<WalkerAndSignal>, String> {
    let options = &context.options;
    let is_plain = !context.starts_late() && !options.cpu_wall;
    let wants_signal = match options.sampler {
        Sampler::Auto => SampleSignal::AWAITED.is_some() && context.vm.prefers_signal_sampler(is_plain),
        chosen => chosen == Sampler::Signal,
    };
    let refuse_native = |reason: &str| format!("native=y cannot work here, because {reason}");
    if !wants_signal {
        return match options.sampler {
            _ if !options.native => Ok(None),
            Sampler::Jvmti => Err(refuse_native("sampler=jvmti sees only Java frames")),
            _ => Err(refuse_native(NO_NATIVE_FRAMES)),
        };
    }
    let find = || {
        timer_signal.clone()?;
        let walker = context.vm.signal_walker(context.jvmti, options.native.then_some(&context.budget))?;
        Ok::<_, String>((walker, SampleSignal::install(handler::HANDLER).map_err(|error| error.to_string())?))
    };
    match find() {
        Ok(found) => Ok(Some(found)),
        Err(reason) if options.native => Err(refuse_native(&reason)),
        Err(reason) if options.sampler == Sampler::Signal => {
            Err(format!("sampler=signal cannot work here, because {reason}; use sampler=jvmti"))
        }
        Err(reason) => {
            run.warnings.push(format!("stacks were taken by sampler=jvmti, because {reason}"));
            Ok(None)
        }
    }
}

impl CpuSamples {
    /// `None` if only `cpu=wall` wants it, and there is no walker.
    pub fn new(context: &'static Context, run: &mut Run) -> Result<Option<&'static Self>, String> {
        let (options, timer_signal) = (&context.options, timers::usable_signal());
        let (walker, signal) = choose_walker(context, &timer_signal, run)?.unzip();
        let modes = [(options.cpu_samples, Fact::Sampler), (options.cpu_wall, Fact::WallSampler)];
        let facts = Vec::from_iter(modes.into_iter().filter_map(|(is_on, fact)| is_on.then_some(fact)));
        let sampler = if walker.is_some() { "signal" } else { "jvmti" };
        run.facts.extend(facts.iter().map(|&fact| (fact, sampler.into())));
        if walker.is_some() && context.vm.has_coarse_code() {
            run.facts.insert(Fact::DebugInfo, "late".into());
        }
        if walker.is_none() && !options.cpu_samples {
            return Ok(None);
        }
        let queue: &SampleQueue = Box::leak(Box::new(SampleQueue::new(context)));
        let portable: &PortableSampler =
            Box::leak(Box::new(PortableSampler::new(context, queue, timer_signal.ok())));
        Ok(Some(Box::leak(Box::new(Self {
            facts,
            is_auto: context.options.sampler == Sampler::Auto,
            signal_sampler: walker.map(|walker| SignalSampler::new(walker, context, queue, portable)),
            portable,
            timers: Timers::new(context, signal, queue, portable),
            queue,
            id_allowance: context.options.max_memory.try_into().unwrap_or(isize::MAX).into(),
        }))))
    }

    /// Whether the signal walker is taking this thread's stacks.
    pub fn is_walking(&self, thread: ThreadIndex) -> bool {
        self.timers.reaches(thread)
    }

    /// Hands over the stacks for `cpu=wall`, each with the intervals of CPU time that it stands for.
    pub fn drain_running(&self, mut take: impl FnMut(ThreadIndex, u64, &[RawFrame])) {
        self.queue.running.drain(|origin, count, frames| {
            if let Origin::Java(index) = origin {
                take(index, count, frames);
            }
        });
    }

    fn walker(&self) -> Option<&dyn SignalWalker> {
        self.signal_sampler.as_ref().map(|sampler| &*sampler.walker)
    }

    fn has_partial_walker(&self) -> bool {
        self.walker().is_some_and(SignalWalker::is_partial)
    }

    fn maintain(&self, jvm: Jvm<'_>) {
        let maintain_walker = || self.walker().into_iter().for_each(|walker| walker.maintain(jvm));
        maintain_walker();
        // A library that takes the signal may have put a fault handler in front of ours too.
        self.timers.check(maintain_walker);
    }
}

impl Source for CpuSamples {
    fn start(&'static self, jvm: Jvm<'_>) -> Result<(), String> {
        if let Some(sampler) = &self.signal_sampler {
            sampler.serve();
            match sampler.walker.start(jvm) {
                Err(reason) if self.is_auto && sampler.walker.is_partial() => {
                    self.timers.do_without_signal(&reason)
                }
                Ok(()) if self.is_auto && !sampler.walker.knows_jvm() => {
                    self.timers.do_without_signal("the agent cannot read this JVM's tables");
                }
                started => started?,
            }
        }
        // Also where it has nothing to do yet: by the time that it has, the heap may be too full for a new thread.
        self.portable.start(jvm, self.signal_sampler.is_some())?;
        self.timers.check(|| ());
        Ok(())
    }

    fn thread_started(&'static self, thread: &Arc<JavaThread>) {
        // OpenJ9 runs compiled code on a stack too small for a signal.
        self.timers.watch(thread, self.has_partial_walker());
    }

    fn thread_ending(&self, thread: &JavaThread) {
        self.timers.unwatch(thread);
    }

    fn class_prepared(&self, jvm: Jvm<'_>, class: Object<'_>) {
        if let Some(walker) = self.walker().filter(|_| self.id_allowance.load(Relaxed) > 0) {
            self.id_allowance.fetch_sub(walker.prepare_class(jvm, class) as isize, Relaxed);
        }
    }

    fn for_each_queued(&self, visit: &mut dyn FnMut(RawFrame)) {
        self.queue.rings.for_each_queued(visit);
        self.queue.running.for_each_queued(visit);
    }

    fn collect(&self, jvm: Jvm<'_>, resolver: &mut Resolver, _is_final: bool) {
        self.maintain(jvm);
        if let Some(warning) = self.timers.take_warning() {
            resolver.push(Record::Warning(warning));
            // The loss of the signal comes with a warning.
            if !self.timers.has_signal() {
                self.facts.iter().for_each(|&fact| resolver.push(Record::Fact(fact, "jvmti")));
            }
        }
        let rings = &self.queue.rings;
        if !rings.is_in_use {
            return;
        }
        if resolver.is_backed_up() {
            let mut held = 0;
            let dropped = rings.drain(|_, count, _| held += count);
            return rings.drop_count(held + dropped);
        }
        let dropped = rings.drain(|origin, count, frames| {
            let thread = match origin {
                Origin::Java(index) => resolver.thread(jvm, index),
                Origin::Vm => None,
            };
            let stack = resolver.stack(jvm, thread, frames);
            resolver.push(Record::samples(Measure::Cpu, stack, count));
        });
        if dropped > 0 {
            let stack = resolver.stack(jvm, None, &[Marker::QueueFull.into()]);
            resolver.push(Record::samples(Measure::Cpu, stack, dropped));
        }
    }

    fn begin_file(&self, _jvm: Jvm<'_>) {
        self.timers.warn_again();
    }

    fn stop(&self, jvm: Jvm<'_>) {
        self.timers.stop();
        self.signal_sampler.iter().for_each(SignalSampler::stop);
        self.portable.join(jvm);
    }

    fn release(&self) {
        SampleSignal::uninstall();
        self.signal_sampler.iter().for_each(SignalSampler::release);
        self.queue.rings.release();
        self.queue.running.release();
    }
}
