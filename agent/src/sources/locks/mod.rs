//! `monitor=y`: who waits for which lock, for how long, and who holds it meanwhile.
//!
//! A thread takes its stack when it begins to wait, since it has nothing else to do. At the end, when it holds the
//! lock and others may be waiting, it only adds up the time. That time is shared out among the holders by samples.

mod deadlocks;
mod holders;
mod monitor_dump;
mod parks;
mod stacks;
mod wait_log;
mod waits;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use hprofrs_model::names::java_class_name;
use hprofrs_model::{LockKind, Map, Measure};
use hprofrs_writer::Format;
use parking_lot::Mutex;

use super::Source;
use crate::context::Context;
use crate::jvmti::monitors::{LockFields, MONITOR_EVENTS, MonitorListener, ParkListener};
use crate::jvmti::rewriting::ClassHook;
use crate::jvmti::{Capability, Event, FIRST_WITH_VIRTUAL_THREADS, Jvm, Jvmti, Object};
use crate::labels;
use crate::method_ids::FrameRange;
use crate::resolver::Resolver;
use crate::threads::ThreadIndex;
use crate::writer::{Record, Row};
use deadlocks::{Deadlocks, Scene};
use holders::Holders;
use parks::Detour;
use stacks::{MOST_INNER_FRAMES, Trimmer};
use wait_log::{Line, WaitLog};
use waits::{Blocking, Place, Waits};

/// How often the waits that go on are booked, and how long one lasts before it is taken for a possible deadlock.
const REVIEW_PERIOD: Duration = Duration::from_millis(250);

/// Ends come first, so that no wait begins whose end would be missed.
const CONTENTION_EVENTS: [Event; 2] = [Event::MonitorContendedEntered, Event::MonitorContendedEnter];
const WAIT_EVENTS: [Event; 2] = [Event::MonitorWaited, Event::MonitorWait];

struct Locks {
    context: &'static Context,
    jvmti: Jvmti,
    is_text: bool,
    /// From `start` on.
    fields: OnceLock<LockFields>,
    detour: Detour,
    waits: Waits,
    holders: Holders,
    wait_log: Mutex<WaitLog>,
    dropped: AtomicU64,
    is_stopped: AtomicBool,
    reporting: Mutex<Reporting>,
}

/// What only the resolver uses.
#[derive(Default)]
struct Reporting {
    deadlocks: Deadlocks,
    trimmer: Trimmer,
    last_review: Option<Instant>,
    warnings: Vec<String>,
    /// How many of those the current file has.
    warned: usize,
}

pub fn new(context: &'static Context) -> Result<&'static dyn Source, String> {
    let jvmti = MONITOR_EVENTS.environment(context.jvmti.vm())?;
    jvmti
        .add_capability(Capability::MonitorEvents)
        .map_err(|error| format!("monitor=y cannot work here: {error}"))?;
    let (is_text, mut reporting) = (context.options.format == Format::Text, Reporting::default());
    // The search for deadlocks makes do without these.
    let _ = jvmti.add_capability(Capability::CurrentContendedMonitor);
    // For the code of a holder's methods, where the JVM's memory cannot be read.
    let _ = jvmti.add_capability(Capability::Bytecodes);
    if jvmti.add_capability(Capability::MonitorInfo).is_err() {
        reporting
            .warnings
            .push("this JVM does not say who holds a monitor, so deadlocks may go unnamed".into());
    }
    // Some older JITs optimise less while an agent has this one, so it is taken only where it is needed.
    let is_needed = is_text || jvmti.major_version() >= FIRST_WITH_VIRTUAL_THREADS;
    let has_owned_monitors = is_needed && jvmti.add_capability(Capability::OwnedMonitorInfo).is_ok();
    if is_text && !has_owned_monitors {
        reporting
            .warnings
            .push("after an attach, MONITOR DUMP lists only the monitors that a thread waits for".into());
    }
    Ok(Box::leak(Box::new(Locks {
        context,
        jvmti,
        is_text,
        fields: OnceLock::new(),
        detour: Detour::default(),
        waits: Waits::default(),
        holders: Holders::default(),
        wait_log: Mutex::default(),
        dropped: AtomicU64::new(0),
        is_stopped: AtomicBool::new(false),
        reporting: Mutex::new(reporting),
    })))
}

impl Locks {
    fn scene<'a>(&'a self, jvm: Jvm<'a>) -> Option<Scene<'a>> {
        let (jvm, ids) = (jvm.in_environment(self.jvmti), &self.context.method_ids);
        Some(Scene { jvm, ids, fields: self.fields.get()?, waits: &self.waits })
    }

    fn begin(&self, jvm: Jvm<'_>, thread: Object<'_>, lock: Object<'_>, kind: LockKind) -> Option<()> {
        let (began, fields) = (Instant::now(), self.fields.get().filter(|_| !self.is_stopped.load(Relaxed))?);
        let thread_id = Some(fields.thread_id(jvm, thread)).filter(|&id| id != 0)?;
        let (signature, mut most_frames) =
            (jvm.signature_of(lock)?, self.context.options.frames_to_capture());
        if kind == LockKind::Concurrent {
            if !parks::is_known_lock(&signature) {
                fields.exclusive_owner(jvm, lock)?;
            }
            most_frames += MOST_INNER_FRAMES;
        }
        // The trimmer moves the innermost frame back from a `monitorenter`.
        let range =
            FrameRange { with_bytecodes: (kind == LockKind::Monitor).into(), ..FrameRange::of(most_frames) };
        let mut frames = self.context.method_ids.own_stack(jvm, range);
        frames.extend(labels::current());
        frames.shrink_to_fit();
        // A carrier may end during the wait, and leave its index to another thread.
        let listed = self.context.threads.current().filter(|_| !fields.is_virtual(jvm, thread));
        let place = Arc::new(Place { kind, signature, thread: listed, frames });
        let (thread, lock, (is_examined, doubts)) =
            (jvm.global(thread)?, jvm.global(lock)?, Default::default());
        if !self.waits.begin(Blocking { thread_id, thread, lock, place, began, is_examined, doubts }) {
            self.dropped.fetch_add(1, Relaxed);
        }
        self.holders.wait_began();
        Some(())
    }

    fn end(&self, jvm: Jvm<'_>, thread: Object<'_>, kind: LockKind) {
        if let Some(fields) = self.fields.get() {
            self.waits.end(fields.thread_id(jvm, thread), kind, Instant::now());
        }
    }

    /// The thread's id, the monitor's signature, and the thread as the profile lists it.
    fn waiter(
        &self,
        jvm: Jvm<'_>,
        thread: Object<'_>,
        monitor: Object<'_>,
    ) -> Option<(i64, String, Option<ThreadIndex>)> {
        let fields = self.fields.get()?;
        let listed = self.context.threads.current().filter(|_| !fields.is_virtual(jvm, thread));
        Some((fields.thread_id(jvm, thread), jvm.signature_of(monitor)?, listed))
    }

    fn review(&self, scene: Scene<'_>, deadlocks: &mut Deadlocks, least_age: Duration) {
        let open = self.waits.all();
        // An asynchronous exception, as from `Thread.stop`, ends a park without a word.
        for wait in open.iter().filter(|wait| wait.place.kind == LockKind::Concurrent) {
            let is_parked = scene.jvm.local_frame(|jvm| {
                let blocker = scene.fields.park_blocker(jvm, wait.thread.object());
                blocker.is_some_and(|blocker| jvm.is_same(blocker, wait.lock.object()))
            });
            if is_parked.unwrap_or(true) {
                wait.doubts.store(0, Relaxed);
            } else if wait.doubts.fetch_add(1, Relaxed) >= 2 {
                self.waits.abandon(wait);
            }
        }
        self.waits.book_open(Instant::now());
        deadlocks.search(scene, &open, least_age);
    }

    fn report_wait_lines(&self, jvm: Jvm<'_>, resolver: &mut Resolver) {
        let mut log = self.wait_log.lock();
        let (lines, unlisted) = (std::mem::take(&mut log.lines), std::mem::take(&mut log.unlisted));
        drop(log);
        for Line { signature, thread, step } in lines {
            let thread = thread.and_then(|index| resolver.thread_serial(jvm, index));
            resolver.push(Record::Wait { signature, thread, step });
        }
        if unlisted > 0 {
            resolver.push(Record::Loss("wait_lines", unlisted));
        }
    }
}

impl Source for Locks {
    fn start(&'static self, jvm: Jvm<'_>) -> Result<(), String> {
        let fields = jvm
            .local_frame(LockFields::find)?
            .map_err(|error| format!("monitor=y cannot work here: {error}"))?;
        self.fields.get_or_init(|| fields);
        let reporting = &mut *self.reporting.lock();
        if let Err(cause) = self.detour.install(jvm, self.context, self) {
            reporting.warnings.push(format!("the times of java.util.concurrent locks are missing: {cause}"));
        }
        MONITOR_EVENTS.listen(self.jvmti.vm(), self)?;
        let events = CONTENTION_EVENTS.into_iter().chain(WAIT_EVENTS.into_iter().filter(|_| self.is_text));
        for event in events {
            self.jvmti.enable(event)?;
        }
        let adopt =
            |jvm: Jvm<'_>| self.scene(jvm).is_some_and(|scene| reporting.deadlocks.adopt_older_waits(scene));
        if self.context.starts_late() && jvm.local_frame(adopt)? {
            reporting.warnings.push(
                "some threads were already blocked when recording began; those waits are not timed".into(),
            );
        }
        let sample = |jvm: Jvm<'_>| {
            self.scene(jvm).into_iter().for_each(|scene| self.holders.sample(self.context, scene))
        };
        self.holders.started(self.context.spawn(jvm, "holders", sample)?);
        Ok(())
    }

    fn collect(&self, jvm: Jvm<'_>, resolver: &mut Resolver, is_final: bool) {
        let Some(scene) = self.scene(jvm) else { return };
        self.report_wait_lines(jvm, resolver);
        if resolver.is_backed_up() && !is_final {
            return self.waits.forget_threads(|index| self.context.threads.has_ended(index));
        }
        let reporting = &mut *self.reporting.lock();
        if is_final || reporting.last_review.is_none_or(|last| last.elapsed() >= REVIEW_PERIOD) {
            self.review(
                scene,
                &mut reporting.deadlocks,
                if is_final { Duration::ZERO } else { REVIEW_PERIOD },
            );
            reporting.last_review = Some(Instant::now());
        }
        let mut waited = Map::<String, u64>::default();
        for (place, time) in self.waits.take_times() {
            *waited.entry(place.signature.clone()).or_default() += time.weight;
            let thread = place.thread.and_then(|index| resolver.thread(jvm, index));
            let stack = resolver.stack(
                jvm,
                thread,
                &reporting.trimmer.trim(jvm, scene.ids, place.kind, &place.frames),
            );
            let row = Row::At(stack, Some(java_class_name(&place.signature).into_owned()));
            resolver.push(Record::Add { measure: Measure::Locks, row, values: time });
        }
        self.holders.book(jvm, self.context, resolver, waited);
        reporting.deadlocks.report(scene, resolver, &mut reporting.trimmer);
        for warning in
            &reporting.warnings[std::mem::replace(&mut reporting.warned, reporting.warnings.len())..]
        {
            resolver.push(Record::Warning(warning.clone()));
        }
        match self.dropped.swap(0, Relaxed) {
            0 => {}
            count => resolver.push(Record::Loss("lock_waits", count)),
        }
    }

    fn before_dump(&self, jvm: Jvm<'_>, resolver: &mut Resolver) {
        if let Some(scene) = self.scene(jvm).filter(|_| self.is_text) {
            let dump = monitor_dump::take(self.context, scene, resolver);
            resolver.push(dump);
        }
    }

    fn begin_file(&self, _jvm: Jvm<'_>) {
        self.wait_log.lock().begin_file();
        self.holders.begin_file();
        let reporting = &mut *self.reporting.lock();
        reporting.deadlocks.begin_file();
        (reporting.warned, reporting.trimmer) = Default::default();
    }

    /// Waits that are under way may still end, so that the last round does not take them for deadlocks.
    fn stop(&self, jvm: Jvm<'_>) {
        self.is_stopped.store(true, Relaxed);
        self.holders.stop(jvm);
        WAIT_EVENTS.into_iter().for_each(|event| self.jvmti.disable(event));
    }

    fn release(&self) {
        MONITOR_EVENTS.cancel();
        self.detour.remove();
        self.waits.clear();
        self.holders.clear();
        *self.wait_log.lock() = WaitLog::default();
        *self.reporting.lock() = Reporting::default();
    }
}

impl MonitorListener for Locks {
    fn entering(&self, jvm: Jvm<'_>, thread: Object<'_>, monitor: Object<'_>) {
        self.begin(jvm, thread, monitor, LockKind::Monitor);
    }

    fn entered(&self, jvm: Jvm<'_>, thread: Object<'_>) {
        self.end(jvm, thread, LockKind::Monitor);
    }

    fn waiting(&self, jvm: Jvm<'_>, thread: Object<'_>, monitor: Object<'_>, timeout_ms: u64) {
        if let Some((id, signature, listed)) = self.waiter(jvm, thread, monitor) {
            self.wait_log.lock().begin(id, signature, listed, timeout_ms);
        }
    }

    fn waited(&self, jvm: Jvm<'_>, thread: Object<'_>, monitor: Object<'_>) {
        if let Some((id, signature, listed)) = self.waiter(jvm, thread, monitor) {
            self.wait_log.lock().end(id, signature, listed);
        }
    }
}

impl ClassHook for Locks {
    fn rewrite(&self, class: &[u8]) -> Option<Vec<u8>> {
        self.detour.rewrite(class)
    }
}

impl ParkListener for Locks {
    fn parking(&self, jvm: Jvm<'_>, thread: Object<'_>, lock: Object<'_>) {
        self.begin(jvm, thread, lock, LockKind::Concurrent);
    }

    fn parked(&self, jvm: Jvm<'_>, thread: Object<'_>) {
        self.end(jvm, thread, LockKind::Concurrent);
    }

    fn releasing(&self, jvm: Jvm<'_>, thread: Object<'_>, lock: Object<'_>) {
        if let Some(scene) = self.scene(jvm).filter(|_| !self.is_stopped.load(Relaxed)) {
            self.holders.releases.note(self.context, scene, thread, lock);
        }
    }
}
