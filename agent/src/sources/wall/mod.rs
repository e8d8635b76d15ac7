//! `cpu=wall`: one count for each `interval` of each Java thread's life, running or waiting.

mod booking;
mod running;
mod slices;
mod stacks;
mod tails;
mod timetable;
mod unmounted;

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use hprofrs_model::{Map, Measure};
use hprofrs_options::ThreadMode;
use parking_lot::Mutex;

use super::Source;
use super::cpu::CpuSamples;
use crate::context::Context;
use crate::frame::Marker;
use crate::jvmti::{AgentThread, Containers, FIRST_WITH_VIRTUAL_THREADS, Jvm, Object};
use crate::labels::{self, Labels};
use crate::os::{CpuStopwatch, Doorbell, OsThread};
use crate::resolver::Resolver;
use crate::threads::JavaThread;
use crate::writer::Record;
use booking::{Activity, Booking, Frames, Pool, labelled};
use running::RunningStacks;
use slices::{Clock, Slices};
use stacks::StackTaker;
use timetable::{Sight, Timetable};
use unmounted::{Pick, Picker, Waits};

/// The sampler uses at most one part in this many of a core, or of the time that it stops the world for.
const DUTY_CYCLE: u32 = 20;
/// How much of that it may save up, as for the first look at many threads.
const MOST_SAVED: Duration = Duration::from_secs(2);
/// A longer wait for stacks is taken to be a collection's, or the scheduler's.
const LONGEST_STOP: Duration = Duration::from_millis(5);
const THREADS_PER_STOP: usize = 192;
/// A thread that starts while the looks are late gets the time since the last ones, but no more than this.
const MOST_LAG: Duration = Duration::from_millis(100);

/// A thread whose look is due, and its progress at the last.
type Due = (Arc<JavaThread>, Option<u64>);

pub struct WallSampler {
    context: &'static Context,
    /// `None` where all stacks are taken through JVMTI.
    walker: Option<&'static CpuSamples>,
    /// From the start on.
    clock: OnceLock<(Clock, Mutex<Slices>)>,
    timetable: Mutex<Timetable<Arc<JavaThread>>>,
    /// Locked after the timetable.
    unmounted: Mutex<Waits>,
    /// Locked before it, and never by a thread of the program.
    running: Mutex<RunningStacks>,
    /// Ticks that the writer had no room for.
    dropped: AtomicU64,
    /// Why some virtual threads cannot be seen, and whether the current file says so.
    warning: Mutex<Option<(&'static str, bool)>>,
    thread: Mutex<Option<AgentThread>>,
    bell: Doorbell,
    /// Until then the JDK's sets are left alone: to read a weak reference there keeps an abandoned pool's record alive.
    has_virtual_threads: AtomicBool,
    is_stopped: AtomicBool,
}

impl WallSampler {
    pub fn new(context: &'static Context, walker: Option<&'static CpuSamples>) -> &'static Self {
        let most_lag = (MOST_LAG.as_nanos() as u64 / context.options.interval_ns()).max(1);
        Box::leak(Box::new(Self {
            context,
            walker,
            clock: OnceLock::new(),
            timetable: Mutex::new(Timetable::new(fastrand::u64(..), most_lag)),
            unmounted: Mutex::default(),
            running: Mutex::default(),
            dropped: AtomicU64::new(0),
            warning: Mutex::default(),
            thread: Mutex::default(),
            bell: Doorbell::default(),
            has_virtual_threads: AtomicBool::new(false),
            is_stopped: AtomicBool::new(false),
        }))
    }

    fn tick(&self) -> u64 {
        self.clock.get().map_or(0, |(clock, _)| clock.tick())
    }

    fn pool(&self, thread: &JavaThread) -> Option<Pool> {
        let is_pooled = matches!(self.context.options.thread, ThreadMode::Pool | ThreadMode::Ignored);
        is_pooled.then(|| Pool::of(&thread.info.name))
    }

    fn find_virtual_threads(&self, jvm: Jvm<'_>) -> Option<Picker> {
        let has_any = jvm.jvmti.major_version() >= FIRST_WITH_VIRTUAL_THREADS;
        let containers = has_any.then(|| Containers::find(jvm))?.ok();
        let warning = match containers.as_ref().map(Containers::has_all_threads) {
            None => {
                Some("wall time lacks the waits of virtual threads, which the agent cannot find in this JDK")
            }
            Some(false) => Some(
                "wall time lacks the waits of virtual threads outside executors, because of jdk.trackAllThreads",
            ),
            Some(true) => None,
        };
        *self.warning.lock() = warning.map(|text| (text, false));
        containers.map(Picker::new)
    }

    fn run(&self, jvm: Jvm<'_>, clock: Clock, mut picker: Option<Picker>) {
        let (mut taker, mut stopwatch) = (StackTaker::new(self.context), CpuStopwatch::start());
        let mut paid_until = clock.origin;
        let mut cost_since_last = |stopped_time: Duration| stopwatch.lap().max(stopped_time);
        while !self.is_stopped.load(Acquire) {
            let (now, began) = (clock.tick(), Instant::now());
            let due = self.timetable.lock().due(now);
            let stopped_time = self.look_at(jvm, &taker, &mut picker, due, now);
            let cost = cost_since_last(stopped_time);
            paid_until = paid_until.max(began.checked_sub(MOST_SAVED).unwrap_or(began)) + cost * DUTY_CYCLE;
            if let Some(picker) =
                picker.as_mut().filter(|picker| self.has_virtual_threads.load(Acquire) && picker.is_due())
            {
                let stopped_time = self.look_at_unmounted(jvm, &mut taker, picker);
                picker.pay(cost_since_last(stopped_time));
            }
            // An even pace could keep in step with a program that works and sleeps in turn.
            let next_tick = (now + 1) as f64 + fastrand::f64();
            let wake_at = paid_until.max(clock.origin + clock.interval.mul_f64(next_tick));
            while let Some(rest) = wake_at.checked_duration_since(Instant::now())
                && !self.is_stopped.load(Acquire)
            {
                self.bell.wait(rest);
            }
        }
    }

    /// Gives for how long it stopped the world.
    fn look_at(
        &self,
        jvm: Jvm<'_>,
        taker: &StackTaker,
        picker: &mut Option<Picker>,
        due: Vec<Due>,
        now: u64,
    ) -> Duration {
        let mut asked = Vec::new();
        for (thread, last_progress) in due {
            let progress = thread.ids.os_thread.progress();
            if progress.is_some() && progress == last_progress {
                self.saw(&thread, now, None);
                continue;
            }
            picker.iter_mut().for_each(|picker| picker.thread_has_run(jvm, &thread));
            let awaits_walker = self.walker.is_some_and(|walker| walker.is_walking(thread.index))
                && taker.is_running_in_jvm(jvm, &thread);
            let frames = [Marker::Unsampled.into()].into_iter().chain(thread.labels().frames()).collect();
            let sight = Sight { progress, activity: Activity { awaits_walker, frames } };
            if awaits_walker
                && self.running.lock().earlier(thread.index, self.pool(&thread), &sight.activity).is_some()
            {
                self.saw(&thread, now, Some(sight));
            } else {
                asked.push((thread, sight));
            }
        }
        // A running thread answers only once it has a core, and short ones would end meanwhile.
        asked.sort_by_key(|(_, sight)| sight.activity.awaits_walker);
        let mut stopped_time = Duration::ZERO;
        let groups = asked.chunks(if taker.stops_the_world { THREADS_PER_STOP } else { 1 });
        for group in groups.take_while(|_| !self.is_stopped.load(Acquire)) {
            let began = Instant::now();
            let labels =
                Vec::from_iter(group.iter().map(|(thread, _)| Labels::from_iter(thread.labels().frames())));
            let stacks = taker.stacks(jvm, &Vec::from_iter(group.iter().map(|(thread, _)| &**thread)));
            stopped_time += stopped_since(began, taker.stops_the_world);
            for (((thread, sight), frames), labels) in group.iter().zip(stacks).zip(labels) {
                let frames = if labels.is_empty() { frames } else { labelled(&frames, &labels) };
                self.saw(
                    thread,
                    now,
                    Some(Sight { activity: Activity { frames, ..sight.activity }, ..*sight }),
                );
            }
        }
        stopped_time
    }

    fn saw(&self, thread: &Arc<JavaThread>, now: u64, sight: Option<Sight>) {
        let mut timetable = self.timetable.lock();
        // It may have ended meanwhile, and left its index to another.
        if timetable.thread(thread.index).is_some_and(|known| Arc::ptr_eq(known, thread)) {
            timetable.saw(thread.index, now, sight);
        }
    }

    /// Gives for how long it stopped the world.
    fn look_at_unmounted(&self, jvm: Jvm<'_>, taker: &mut StackTaker, picker: &mut Picker) -> Duration {
        let picks = picker.pick(jvm);
        let (threads, began) =
            (Vec::from_iter(picks.iter().map(|(thread, _)| thread.object())), Instant::now());
        let stacks = taker.unmounted_stacks(jvm, &threads);
        let stopped_time = stopped_since(began, taker.stops_the_world_for_unmounted);
        let weigh = |(frames, (thread, weight)): (Frames, &Pick)| {
            (labelled(&frames, &labels::of_virtual_thread(jvm, thread.object())), *weight)
        };
        let stacks = stacks.into_iter().zip(&picks).map(weigh).collect();
        let timetable = self.timetable.lock();
        self.unmounted.lock().saw(timetable.now(self.tick()), stacks);
        stopped_time
    }

    fn remove(&self, thread: &JavaThread, unseen: Marker) {
        let progress = thread.ids.os_thread.progress();
        // Dropping the last handle of a thread calls the JVM, so that comes after the lock.
        let _handle = self.timetable.lock().remove(thread.index, self.tick(), progress, unseen);
    }

    fn push(
        &self,
        jvm: Jvm<'_>,
        resolver: &mut Resolver,
        bookings: Vec<Booking>,
        unmounted: Map<Frames, u64>,
    ) {
        if resolver.is_backed_up() {
            let ticks = bookings.iter().map(|booking| booking.ticks).chain(unmounted.into_values());
            self.dropped.fetch_add(ticks.sum(), Relaxed);
            return;
        }
        let mut sums: Map<(Option<u32>, Frames), u64> = Map::default();
        sums.extend(
            unmounted.into_iter().map(|(frames, ticks)| ((resolver.virtual_threads(), frames), ticks)),
        );
        for booking in bookings {
            let thread = match booking.has_run {
                true => resolver.thread(jvm, booking.thread),
                false => resolver.idle_thread(booking.thread),
            };
            *sums.entry((thread, booking.activity.frames)).or_default() += booking.ticks;
        }
        let dropped = Some(self.dropped.swap(0, Relaxed)).filter(|&ticks| ticks > 0);
        sums.extend(dropped.map(|ticks| ((None, [Marker::QueueFull.into()].into()), ticks)));
        for ((thread, frames), count) in sums {
            let stack = resolver.stack(jvm, thread, &frames);
            resolver.push(Record::samples(Measure::Wall, stack, count));
        }
    }
}

fn stopped_since(began: Instant, stops_the_world: bool) -> Duration {
    if stops_the_world { began.elapsed().min(LONGEST_STOP) } else { Duration::ZERO }
}

impl Source for WallSampler {
    fn start(&'static self, jvm: Jvm<'_>) -> Result<(), String> {
        let picker = self.find_virtual_threads(jvm);
        self.has_virtual_threads.fetch_or(picker.is_some() && jvm.has_had_virtual_threads(), Release);
        let clock = Clock { origin: Instant::now(), interval: self.context.options.interval };
        self.clock.get_or_init(|| (clock, Slices::new(clock, &self.context.pace).into()));
        *self.thread.lock() = Some(self.context.spawn(jvm, "wall", move |jvm| self.run(jvm, clock, picker))?);
        Ok(())
    }

    fn thread_started(&'static self, thread: &Arc<JavaThread>) {
        let (pool, is_new) = (self.pool(thread), thread.ids.os_thread == OsThread::current());
        let mut timetable = self.timetable.lock();
        if !self.is_stopped.load(Acquire) {
            timetable.add(thread.index, thread.clone(), pool, is_new, self.tick());
        }
    }

    fn thread_ending(&self, thread: &JavaThread) {
        self.remove(thread, Marker::ShortThread);
    }

    fn class_prepared(&self, jvm: Jvm<'_>, class: Object<'_>) {
        let may_have_any = jvm.jvmti.major_version() >= FIRST_WITH_VIRTUAL_THREADS;
        if may_have_any && !self.has_virtual_threads.load(Acquire) && jvm.is_sign_of_virtual_threads(class) {
            self.has_virtual_threads.store(true, Release);
        }
    }

    fn collect(&self, jvm: Jvm<'_>, resolver: &mut Resolver, is_final: bool) {
        let Some((clock, slices)) = self.clock.get() else { return };
        let mut timetable = self.timetable.lock();
        let now = timetable.now(clock.tick());
        let slice =
            (is_final || !resolver.is_backed_up()).then(|| slices.lock().cut(now, is_final)).flatten();
        if slice.is_some() {
            timetable.end_slice(now);
        }
        let ((mut bookings, ended), unmounted) =
            (timetable.take_bookings(), self.unmounted.lock().take_ticks(now));
        drop(timetable);
        if let Some(walker) = self.walker {
            // After the bookings, so that the threads which have ended leave no stack behind.
            let mut running = self.running.lock();
            walker.drain_running(|index, count, frames| {
                running.add(index, || self.pool(&*self.context.threads.get(index)?), count, frames);
            });
            running.fill_in(&mut bookings, |index| {
                slice.is_none() && self.timetable.lock().activity(index).is_some_and(|it| it.awaits_walker)
            });
            ended.into_iter().for_each(|index| running.forget(index));
        }
        self.push(jvm, resolver, bookings, unmounted);
        if let Some(span) = slice {
            if let Some((text, is_told @ false)) = &mut *self.warning.lock() {
                resolver.push(Record::Warning((*text).into()));
                *is_told = true;
            }
            resolver.push(Record::SliceEnd(Measure::Wall, span));
            // A final round is followed by a write of its own.
            if !is_final {
                resolver.flush_now();
            }
        }
    }

    fn begin_file(&self, _jvm: Jvm<'_>) {
        self.warning.lock().iter_mut().for_each(|(_, is_told)| *is_told = false);
    }

    fn stop(&self, jvm: Jvm<'_>) {
        self.is_stopped.store(true, Release);
        self.bell.ring();
        let mut timetable = self.timetable.lock();
        timetable.stop(self.tick());
        let threads: Vec<Arc<JavaThread>> = timetable.threads().cloned().collect();
        drop(timetable);
        threads.iter().for_each(|thread| self.remove(thread, Marker::Unsampled));
        let thread = self.thread.lock().take();
        thread.into_iter().for_each(|thread| thread.join(jvm, Duration::from_millis(100)));
    }

    fn release(&self) {
        *self.timetable.lock() = Timetable::new(0, 0);
        *self.unmounted.lock() = Waits::default();
        *self.running.lock() = RunningStacks::default();
    }
}
