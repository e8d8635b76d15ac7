//! `sampler=jvmti`: a thread of ours asks the JVM for the stack of each thread that is due a sample.
//!
//! The timers signal that thread and not the program's, so idle threads cost nothing and none is interrupted.
//! Threads without a timer are polled. Beside the signal sampler, it takes the threads that this cannot reach.

mod poller;

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::{Duration, Instant};

use super::queue::SampleQueue;
use super::rings::Origin;
use super::watched::{Account, Route, SLOTS, WatchList};
use crate::context::Context;
use crate::frame::{FrameKind, Marker, Position};
use crate::jvmti::{AgentThread, Jvm};
use crate::labels::Labels;
use crate::os::{OsThread, SampleSignal};
use crate::threads::{JavaThread, ThreadIndex};
use poller::{Polled, Poller};

pub struct PortableSampler {
    pub list: WatchList,
    context: &'static Context,
    queue: &'static SampleQueue,
    /// `None` where timers cannot be used at all.
    signal: Option<SampleSignal>,
    running: OnceLock<(AgentThread, OsThread)>,
}

impl Polled for Account {
    fn identity(&self) -> (ThreadIndex, u64) {
        (self.thread.index, self.first_ns)
    }
}

impl PortableSampler {
    pub fn new(context: &'static Context, queue: &'static SampleQueue, signal: Option<SampleSignal>) -> Self {
        Self { list: WatchList::default(), context, queue, signal, running: OnceLock::new() }
    }

    /// Returns once the thread can be signalled. With `takes_deferred`, a signal handler may leave threads to it.
    pub fn start(&'static self, jvm: Jvm<'_>, takes_deferred: bool) -> Result<(), String> {
        let block = || SampleSignal::AWAITED.into_iter().for_each(SampleSignal::block);
        let running =
            self.context.spawn_and_await(jvm, "sampler", block, move |jvm| self.run(jvm, takes_deferred))?;
        self.running.get_or_init(|| running);
        Ok(())
    }

    pub fn route(&self) -> Option<Route> {
        self.signal.zip(self.running.get().map(|&(_, os_thread)| os_thread))
    }

    /// Safe in a signal handler.
    pub fn wake(&self) {
        if let Some((signal, thread)) = self.route() {
            signal.send(thread);
        }
    }

    /// The list has been stopped.
    pub fn join(&self, jvm: Jvm<'_>) {
        self.wake();
        if let Some((thread, _)) = self.running.get() {
            thread.join(jvm, Duration::from_millis(100));
        }
    }

    fn run(&self, jvm: Jvm<'_>, takes_deferred: bool) {
        let interval = self.context.options.interval.min(Duration::from_millis(100));
        let (mut poller, origin) = (Poller::new(interval), Instant::now());
        let mut next_poll = origin;
        while !self.list.is_stopped.load(Acquire) {
            let is_polling = self.list.untimed.load(Relaxed) > 0;
            let timeout = if is_polling {
                next_poll.saturating_duration_since(Instant::now())
            } else {
                Duration::from_secs(1)
            };
            let fired = match self.signal {
                Some(signal) => signal.wait(timeout),
                None => {
                    std::thread::sleep(timeout.min(interval));
                    None
                }
            };
            let is_poll_due = is_polling && Instant::now() >= next_poll;
            let (mut due, mut untimed): (Vec<Account>, Vec<Account>) = Default::default();
            let threads = self.list.threads.lock();
            if let Some(fired) = fired
                && let Some((index, slot)) = SLOTS.find(fired.ticket)
            {
                slot.pass_expiries(fired.expiries);
                due.extend(threads.get(&index).map(|watched| watched.account.clone()));
            }
            if takes_deferred && (is_poll_due || fired.is_none()) {
                let wanted = threads.values().filter(|watched| {
                    let is_deferred = &watched.account.slot.is_deferred;
                    is_deferred.load(Relaxed) && is_deferred.swap(false, Acquire)
                });
                due.extend(wanted.map(|watched| watched.account.clone()));
            }
            if is_poll_due {
                let polled = threads.values().filter(|watched| watched.timer.is_none());
                untimed.extend(polled.map(|watched| watched.account.clone()));
            }
            drop(threads);
            // These were running a moment ago. To ask the kernel again would cost as much as the stack.
            due.iter().for_each(|account| self.sample(jvm, account, account.due()));
            if is_poll_due {
                poller.poll(&untimed, || origin.elapsed(), |account| self.poll(jvm, account));
                next_poll = Instant::now() + poller.pause(fastrand::u64(..));
            }
        }
    }

    /// Gives how many samples the thread has come due in all.
    fn poll(&self, jvm: Jvm<'_>, account: &Account) -> u64 {
        let due = account.due();
        let is_worth_a_stack = || match self.context.vm.halts_thread_to_tell_state() {
            true => account.thread.ids.os_thread.is_running(),
            false => self.is_working(jvm, &account.thread),
        };
        if due > account.slot.booked() && is_worth_a_stack() {
            self.sample(jvm, account, due);
        }
        due
    }

    /// If the thread has begun to wait since it used the time, that time stays due until it is next seen running.
    fn sample(&self, jvm: Jvm<'_>, Account { thread, slot, .. }: &Account, due: u64) {
        if due <= slot.booked() {
            return;
        }
        let Context { method_ids, options, .. } = self.context;
        // The thread stops where it next sets a label, if not sooner. By the time that we go on, so has it.
        let labels = Labels::from_iter(thread.labels().frames());
        let Ok(mut frames) = method_ids.stack_trace(jvm, thread.object.object(), options.frames_to_capture())
        else {
            return;
        };
        // Every wait is inside a native method, so a thread that stood in Java code was working.
        let may_be_waiting =
            frames.first().is_none_or(|top| matches!(top.kind(), FrameKind::Java(_, Position::Native)));
        if !may_be_waiting || self.is_working(jvm, thread) {
            frames.extend(frames.is_empty().then_some(Marker::Vm.into()).into_iter().chain(labels));
            self.queue.push_stack(Origin::Java(thread.index), slot.book_up_to(due), &frames, None);
        }
    }

    /// The JVM calls a thread runnable while it is blocked in native code. Only the kernel knows.
    fn is_working(&self, jvm: Jvm<'_>, thread: &JavaThread) -> bool {
        let state = self.context.vm.thread_state(jvm, thread.object.object(), thread.ids);
        state.is_runnable() && (!state.is_in_native() || thread.ids.os_thread.is_running())
    }
}
