//! Gives every thread a timer, and keeps it working whatever other libraries do to signals.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::handler;
use super::portable::PortableSampler;
use super::queue::SampleQueue;
use super::rings::Origin;
use super::vm_timers::VmTimers;
use super::watched::{self, Account, Phases, SLOTS, WatchList, Watched};
use crate::context::Context;
use crate::frame::Marker;
use crate::os::{self, AlternateStack, CpuTimer, OsThread, SampleSignal, SignalState};
use crate::threads::{JavaThread, ThreadIndex};

const CHECK_PERIOD: Duration = Duration::from_millis(50);
/// Each takes a system call.
const THREADS_PER_CHECK: usize = 16;
/// A thread that uses so much CPU time without a signal is looked into.
const LONGEST_SILENCE_NS: u64 = 500_000_000;

/// A timer fires at the kernel's next tick, which is at most half of this away.
const LONGEST_DELAY_NS: u64 = 20_000_000;

/// The signal for the portable sampler, if CPU timers can send it.
pub fn usable_signal() -> Result<SampleSignal, String> {
    let signal = SampleSignal::AWAITED.ok_or_else(|| format!("{} has no signals", os::NAME))?;
    let trial = CpuTimer::new(OsThread::current(), signal, OsThread::current(), 0);
    trial.map(|_| signal).map_err(|error| format!("the system gives no CPU timer: {error}"))
}

pub struct Timers {
    list: &'static WatchList,
    queue: &'static SampleQueue,
    portable: &'static PortableSampler,
    interval_ns: u64,
    /// Locked before the list.
    state: Mutex<State>,
    /// With `native=y`, until the stop. Apart from the state, since its checks read files.
    vm_timers: Mutex<Option<VmTimers>>,
}

struct State {
    phases: Phases,
    /// The one that our handler has, if any.
    signal: Option<SampleSignal>,
    /// Where the search for threads that get no signals goes on.
    next_examined: usize,
    /// Why threads went to the portable sampler, and whether the current file says so.
    fallback: Option<(String, bool)>,
    next_check: Instant,
}

impl State {
    fn note_fallback(&mut self, which: &str, reason: &str) {
        self.fallback = Some((format!("{which} were taken by sampler=jvmti, because {reason}"), false));
    }
}

impl Timers {
    pub fn new(
        context: &'static Context,
        signal: Option<SampleSignal>,
        queue: &'static SampleQueue,
        portable: &'static PortableSampler,
    ) -> Self {
        let (options, phases) = (&context.options, Phases::starting_at(fastrand::u64(..)));
        Self {
            list: &portable.list,
            queue,
            portable,
            interval_ns: options.interval_ns(),
            state: Mutex::new(State {
                phases,
                signal,
                next_examined: 0,
                fallback: None,
                next_check: Instant::now(),
            }),
            vm_timers: (options.native && options.vm_threads).then(|| VmTimers::new(context, queue)).into(),
        }
    }

    /// Before any thread is watched.
    pub fn do_without_signal(&self, reason: &str) {
        let mut state = self.state.lock();
        state.signal = None;
        state.note_fallback("stacks", reason);
    }

    /// With `needs_stack`, a thread that cannot be given an alternate stack is left to the portable sampler.
    pub fn watch(&self, thread: &Arc<JavaThread>, needs_stack: bool) {
        let os_thread = thread.ids.os_thread;
        let (Some(start_ns), Some(slot)) = (thread.start_ns, SLOTS.occupy(thread.index, thread.ids.jni_env))
        else {
            return;
        };
        slot.set_labels(thread.labels());
        let is_current = os_thread == OsThread::current();
        let alternate_stack = (needs_stack && is_current).then(AlternateStack::install).flatten();

        let state = &mut *self.state.lock();
        if self.list.is_stopped.load(Acquire) {
            return;
        }
        let first_ns = state.phases.next(self.interval_ns) + start_ns;
        let signal = state.signal.filter(|_| !needs_stack || alternate_stack.is_some());
        signal.filter(|_| is_current).into_iter().for_each(SampleSignal::unblock);
        let account = Account { thread: thread.clone(), slot, first_ns, interval_ns: self.interval_ns };
        let mut watched =
            Watched { account, timer: None, takes_signals: false, _alternate_stack: alternate_stack };
        let mut threads = self.list.threads.lock();
        self.start_timer(&mut watched, signal);
        threads.insert(thread.index, watched);
    }

    pub fn unwatch(&self, thread: &JavaThread) {
        let watched = self.list.threads.lock().swap_remove(&thread.index);
        watched.into_iter().for_each(|watched| self.close(watched, Marker::ShortThread));
    }

    pub fn stop(&self) {
        let state = self.state.lock();
        self.list.is_stopped.store(true, Release);
        let threads = std::mem::take(&mut *self.list.threads.lock());
        drop(state);
        threads.into_values().for_each(|watched| self.close(watched, Marker::Unsampled));
        self.vm_timers.lock().take().into_iter().for_each(VmTimers::stop);
    }

    fn close(&self, mut watched: Watched, reason: Marker) {
        watched.account.slot.vacate();
        if watched.timer.take().is_none() {
            self.list.untimed.fetch_sub(1, Relaxed);
        }
        self.settle(&watched.account, reason);
    }

    fn settle(&self, account: &Account, reason: Marker) {
        self.queue.push(Origin::Java(account.thread.index), account.settle(), &[reason.into()]);
    }

    /// For a thread that has none. Without a signal, the timer wakes the portable sampler.
    fn start_timer(&self, watched: &mut Watched, signal: Option<SampleSignal>) {
        let &Account { ref thread, slot, first_ns, interval_ns } = &watched.account;
        let thread = thread.ids.os_thread;
        let route = signal.map(|signal| (signal, thread)).or_else(|| self.portable.route());
        watched.timer =
            route.and_then(|route| watched::start_timer(thread, slot, route, first_ns, interval_ns));
        watched.takes_signals = signal.is_some() && watched.timer.is_some();
        if watched.timer.is_none() && self.list.untimed.fetch_add(1, Relaxed) == 0 {
            self.portable.wake();
        }
    }

    fn replace_timer(&self, watched: &mut Watched, signal: Option<SampleSignal>) {
        if watched.timer.take().is_some() {
            // The portable sampler would give all of this time to the next stack.
            if watched.takes_signals {
                self.settle(&watched.account, Marker::Unsampled);
            }
            self.start_timer(watched, signal);
        }
    }

    /// `before_new_signal` runs if another library has changed ours.
    pub fn check(&self, before_new_signal: impl FnOnce()) {
        let mut state = self.state.lock();
        if Instant::now() < state.next_check || self.list.is_stopped.load(Acquire) {
            return;
        }
        state.next_check = Instant::now() + CHECK_PERIOD;
        self.find_silent_threads(&mut state);
        let mut signal = state.signal;
        drop(state);
        if signal.is_some_and(|signal| !signal.is_still_ours()) {
            before_new_signal();
            self.vm_timers.lock().iter_mut().for_each(VmTimers::stop_timers);
            signal = self.change_signal();
        }
        self.vm_timers.lock().iter_mut().for_each(|vm_timers| vm_timers.check(signal));
    }

    /// Moves to a signal that is free, which may be the same one, or else to the portable sampler.
    fn change_signal(&self) -> Option<SampleSignal> {
        let mut state = self.state.lock();
        let installed = SampleSignal::install(handler::HANDLER);
        state.signal =
            installed.map_err(|error| state.note_fallback("later stacks", &error.to_string())).ok();
        for watched in self.list.threads.lock().values_mut().filter(|watched| watched.takes_signals) {
            self.replace_timer(watched, state.signal);
        }
        state.signal
    }

    fn find_silent_threads(&self, state: &mut State) {
        let (mut threads, most_overdue) =
            (self.list.threads.lock(), (LONGEST_SILENCE_NS / self.interval_ns).max(2));
        for _ in 0..THREADS_PER_CHECK.min(threads.len()) {
            state.next_examined = (state.next_examined + 1) % threads.len();
            let watched = &mut threads[state.next_examined];
            if watched.account.slot.overdue(watched.account.due()) <= most_overdue {
                continue;
            }
            let signal = state.signal.filter(|_| watched.takes_signals);
            match signal.and_then(|signal| signal.state_in(watched.account.thread.ids.os_thread)) {
                Some(SignalState { is_blocked: true, .. }) => {
                    if state.fallback.is_none() {
                        state.note_fallback("some stacks", "their threads block signals");
                    }
                    self.replace_timer(watched, None);
                }
                // It is in a long system call, and gets the signal at its end.
                Some(SignalState { is_pending: true, .. }) => {}
                // Old kernels stop a timer whose signal is discarded, as when a library resets it.
                _ => self.replace_timer(watched, signal),
            }
        }
    }

    pub fn has_signal(&self) -> bool {
        self.state.lock().signal.is_some()
    }

    /// Whether the thread has had the signals that are due.
    pub fn reaches(&self, index: ThreadIndex) -> bool {
        self.list.threads.lock().get(&index).is_some_and(|Watched { account, takes_signals, .. }| {
            *takes_signals
                && account.slot.overdue(account.due()) <= LONGEST_DELAY_NS.div_ceil(self.interval_ns)
        })
    }

    pub fn take_warning(&self) -> Option<String> {
        let mut state = self.state.lock();
        let (warning, is_told) = state.fallback.as_mut()?;
        (!std::mem::replace(is_told, true)).then(|| warning.clone())
    }

    pub fn warn_again(&self) {
        self.state.lock().fallback.iter_mut().for_each(|(_, is_told)| *is_told = false);
    }
}
