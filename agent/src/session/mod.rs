//! One profiling session, from the load or attach to its end. A JVM has one at a time, and beside it only a guest.

mod dumper;
mod dumps;
mod guest;
mod listener;
mod pipeline;
mod schedule;

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::time::{Duration, Instant};

use hprofrs_model::notes::Note;
use hprofrs_options::protocol::{self, OWN_THREAD_PREFIX, RESOLVER_THREAD};
use hprofrs_options::{Defaults, HELP, OnFailure, Options, Sampler};
use parking_lot::Mutex;

use crate::console::{self, Refusal};
use crate::context::Context;
use crate::jvmti::{self, AgentThread, Capability, Event, JavaVm, Jvm, Object, Runtime, SESSION_EVENTS};
use crate::own_work::unrecorded;
use crate::sources::{Source, Sources};
use crate::threads::JavaThread;
use crate::writer::{Ending, Record, Recorder, Writer};
use crate::{archive, facts, heap_dump};
use dumps::Dumps;
use pipeline::Pipeline;
use schedule::{Schedule, Step};

/// The latest session of this copy of the library.
static LATEST: Mutex<Option<&'static Session>> = Mutex::new(None);

/// For the last write, and for rewritten classes to be restored.
const STOP_PATIENCE: Duration = Duration::from_secs(60);

struct Session {
    context: &'static Context,
    pipeline: &'static Pipeline,
    dumps: Dumps,
    on_failure: OnFailure,
    resolver_thread: Mutex<Option<AgentThread>>,
    /// Held from the stop to the last write.
    ending: Mutex<()>,
    has_begun: AtomicBool,
    is_stop_wanted: AtomicBool,
}

/// Has `begin` start a session with the options of the command line. A refusal ends the process, unless `onerror=warn`.
pub fn begin_before_main(
    text: &[u8],
    defaults: Defaults,
    begin: impl FnOnce(Options, OnFailure) -> Result<(), Refusal>,
) {
    if text == b"help" {
        let _ = std::io::stdout().write_all(HELP.as_bytes());
        std::process::exit(0);
    }
    let on_failure = OnFailure::find_in(text);
    let begun = Options::parse(text, defaults).map_err(Refusal::BadOption).and_then(|options| {
        if let Some(objection) = archive::objection(&options, false) {
            console::say(objection);
            return Ok(());
        }
        begin(options, on_failure.clone())
    });
    if let Err(refusal) = begun {
        fail_before_main(&refusal, &on_failure, defaults);
    }
}

/// Prepares a session that starts at VMInit.
pub fn load(vm: JavaVm, options: Options, on_failure: OnFailure) -> Result<(), Refusal> {
    if options.owner.as_deref().is_some_and(protocol::is_owner_gone) {
        return Ok(());
    }
    let session =
        Session::new(vm, Context::new(SESSION_EVENTS.environment(vm)?, options, false), on_failure)?;
    *LATEST.lock() = Some(session);
    Ok(session.context.jvmti.enable(Event::VmInit)?)
}

/// Starts a session in a running JVM. After a refusal nothing of ours is active there.
pub fn attach(vm: JavaVm, options: Options) -> Result<(), Refusal> {
    if let Some(objection) = archive::objection(&options, true) {
        return Err(objection.into());
    }
    let mut latest = LATEST.try_lock_for(STOP_PATIENCE).ok_or(Refusal::LoadedTwice)?;
    let jvmti = SESSION_EVENTS.environment(vm)?;
    let started = jvmti.on_current_thread(|jvm| {
        // Our own last session may still be restoring the classes that it rewrote.
        let is_releasing = latest.is_some_and(|session| session.resolver_thread.lock().is_some());
        let patience = Duration::from_secs(if is_releasing { 30 } else { 1 });
        if latest.is_some_and(|session| !session.has_ended()) || !await_other_sessions(jvm, patience) {
            drop(latest);
            let is_guest = options.only_dumps_heap() && options.duration.is_none() && options.delay.is_zero();
            return if is_guest { guest::dump_heap(jvm, options) } else { Err(Refusal::LoadedTwice) };
        }
        let session = Session::new(vm, Context::new(jvmti, options, true), OnFailure::default())?;
        latest.insert(session).start(jvm)
    });
    started.unwrap_or_else(|| Err(Refusal::Other("the JVM is not in a state to be profiled".into())))
}

/// Ends the session, if there is one, and waits until its profile is finished. False if that takes too long.
pub fn stop() -> bool {
    // A start holds the lock while it runs Java code, which may need one of the caller's.
    let Some(latest) = LATEST.try_lock_for(STOP_PATIENCE).map(|latest| *latest) else { return false };
    let Some(session) = latest else { return true };
    session.is_stop_wanted.store(true, Release);
    session.context.pace.wake();
    let is_dumping_heap = session.context.options.heap_dump;
    let deadline = Instant::now() + if is_dumping_heap { dumper::HEAP_PATIENCE } else { STOP_PATIENCE };
    while session.resolver_thread.lock().is_some() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(1));
    }
    session.resolver_thread.lock().is_none()
}

fn running() -> Option<&'static Session> {
    LATEST.try_lock_for(Duration::from_secs(1))?.filter(|session| !session.has_ended())
}

/// Adds the Spark plugin's notes to the profile. False if there is none, or its writer is behind.
pub fn note(notes: impl Iterator<Item = Note>) -> bool {
    running().is_some_and(|session| {
        session.context.has_spark_plugin.store(true, Release);
        session.pipeline.writer.send(notes.map(|note| Record::Note(note.into())).collect()).is_ok()
    })
}

pub fn find_thread(object: Object<'_>) -> Option<Arc<JavaThread>> {
    let Context { jvmti, threads, .. } = running()?.context;
    let find = |jvm: Jvm<'_>| {
        threads.running().into_iter().find(|thread| jvm.is_same(thread.object.object(), object))
    };
    jvmti.on_current_thread(find)?
}

/// False if a resolver thread stays. It may be that of another copy of the library, or be about to end.
fn await_other_sessions(jvm: Jvm<'_>, patience: Duration) -> bool {
    let name = format!("{OWN_THREAD_PREFIX}{RESOLVER_THREAD}");
    let has_resolver = |jvm: Jvm<'_>| {
        let threads = jvm.all_threads().unwrap_or_default();
        threads.into_iter().any(|thread| jvm.thread_name(thread).is_ok_and(|found| found == name))
    };
    let deadline = Instant::now() + patience;
    while jvm.local_frame(has_resolver).unwrap_or(false) {
        if Instant::now() >= deadline {
            return false;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    true
}

/// Ends the process, unless `onerror=warn`.
fn fail_before_main(refusal: &Refusal, on_failure: &OnFailure, defaults: Defaults) {
    if !on_failure.runs_unprofiled {
        console::refuse_to_start(refusal, defaults);
    }
    match refusal {
        Refusal::LoadedTwice => console::say(refusal),
        _ => console::say(format_args!("the program runs unprofiled: {refusal}")),
    }
}

impl Session {
    /// Capabilities and sources are tried before the output file is touched.
    fn new(vm: JavaVm, context: &'static Context, on_failure: OnFailure) -> Result<&'static Self, Refusal> {
        let (jvmti, options) = (context.jvmti, &context.options);
        for capability in
            [Capability::SourceFileNames, Capability::LineNumbers, Capability::GarbageCollectionEvents]
        {
            jvmti.add_capability(capability)?;
        }
        if options.heap_dump {
            heap_dump::prepare(context)?;
        }
        if options.dumps_at_oom() {
            jvmti.add_capability(Capability::HeapExhaustionEvents)?;
        }
        let mut run = facts::new_run(jvmti, options);
        let sources = Sources::new(context, &mut run).inspect_err(|_| SESSION_EVENTS.cancel())?;
        let writer = match options.writes_profile() {
            true => Recorder::new(context, run).and_then(|recorder| Ok(Writer::start(recorder)?)),
            false => Ok(Writer::without_output()),
        };
        let writer = writer.inspect_err(|_| {
            sources.each(Source::release);
            SESSION_EVENTS.cancel();
        })?;
        let pipeline = Box::leak(Box::new(Pipeline::new(context, sources, writer)));
        let session: &'static Self = Box::leak(Box::new(Self {
            context,
            pipeline,
            dumps: Dumps::new(context, pipeline),
            on_failure,
            resolver_thread: Mutex::default(),
            ending: Mutex::default(),
            has_begun: AtomicBool::new(false),
            is_stop_wanted: AtomicBool::new(false),
        }));
        let listen = || {
            SESSION_EVENTS.listen(vm, session)?;
            Ok(jvmti.enable(Event::VmDeath)?)
        };
        listen().map(|()| session).inspect_err(|_| session.release())
    }

    fn has_ended(&self) -> bool {
        self.dumps.is_closed.load(Acquire)
    }

    /// At VMInit or the attach. After an error the session has ended.
    fn start(&'static self, jvm: Jvm<'_>) -> Result<(), Refusal> {
        unrecorded(|| {
            let begun = if self.context.options.delay.is_zero() {
                self.begin(jvm)
            } else {
                self.pipeline.sources.each(|source| source.await_start(jvm));
                Ok(())
            };
            let started = begun.and_then(|()| {
                self.context.set_resolving(self.context.options.delay.is_zero());
                let mut thread = self.resolver_thread.lock();
                *thread = Some(self.context.spawn(jvm, RESOLVER_THREAD, |jvm| self.resolve(jvm))?);
                Ok(())
            });
            started.inspect_err(|_| {
                self.context.set_resolving(false);
                self.has_begun.store(false, Release);
                self.end(jvm, Ending::Stopped);
            })
        })
    }

    /// Begins to record.
    fn begin(&'static self, jvm: Jvm<'_>) -> Result<(), Refusal> {
        let Context { jvmti, options, .. } = self.context;
        // The first two come before the sources look at classes and threads, so that none slips between.
        for event in [
            Event::ClassPrepare,
            Event::ThreadEnd,
            Event::GarbageCollectionFinish,
            Event::GarbageCollectionStart,
        ] {
            jvmti.enable(event)?;
        }
        self.context.method_ids.start(jvm)?;
        if self.context.starts_late() {
            self.context.vm.name_internal_threads(jvm);
        }
        if (options.heap_sites || options.monitor) && options.sampler != Sampler::Jvmti {
            self.context.method_ids.walk_own_stacks(jvm);
        }
        self.pipeline.sources.iter().try_for_each(|source| source.start(jvm))?;
        if !options.writes_profile() {
            return Ok(());
        }
        if options.heap_dump || options.heap_sites {
            self.dumps.dumper.start(jvm, self.context)?;
        }
        self.watch_threads(jvm)?;
        if let Ok(runtime) = Runtime::find(jvm) {
            self.context.runtime.get_or_init(|| runtime);
        }
        self.context.jvm_memory.start(jvm, self.context.vm, self.context.runtime.get());
        self.pipeline.writer.post(Recorder::begin);
        self.has_begun.store(true, Release);
        if options.dumps_at_oom() {
            jvmti.enable(Event::ResourceExhausted)?;
        }
        Ok(jvmti.enable(Event::DataDumpRequest)?)
    }

    /// The resolver thread.
    fn resolve(&'static self, jvm: Jvm<'_>) {
        let ended_well = jvmti::contain_panic(|| self.run_rounds(jvm));
        self.context.set_resolving(false);
        if ended_well.is_none() {
            self.pipeline.sources.each(|source| source.stop(jvm));
            // Or `stop` would wait for it. The file is finished at the exit.
            drop(self.resolver_thread.lock().take());
        } else {
            self.end(jvm, Ending::Stopped);
        }
    }

    fn run_rounds(&'static self, jvm: Jvm<'_>) {
        let options = &self.context.options;
        let mut schedule = Schedule::new(options, Instant::now());
        loop {
            self.context.pace.wait_for_round(schedule.time_to_next(Instant::now()));
            if self.has_ended()
                || self.is_stop_wanted.load(Acquire)
                || options.owner.as_deref().is_some_and(protocol::is_owner_gone)
            {
                return;
            }
            match schedule.take_due(Instant::now()) {
                Some(Step::End) => return,
                Some(Step::Rotate) => self.dumps.rotate(jvm),
                Some(Step::Begin) => {
                    // The JVM may begin to exit at any moment.
                    let _no_end = self.dumps.exclude();
                    if let Some(Err(refusal)) = (!self.has_ended()).then(|| self.begin(jvm)) {
                        return console::say(format_args!("the program runs unprofiled: {refusal}"));
                    }
                    // No sooner, or a thread could wait for room in a queue while it holds a lock that `begin` needs.
                    self.context.set_resolving(true);
                }
                None if schedule.has_begun() => self.pipeline.periodic_round(jvm),
                None => {}
            }
        }
    }

    fn end(&'static self, jvm: Jvm<'_>, ending: Ending) {
        // If the JVM exits while the session is stopping, it waits here for the last write.
        let patience = if ending == Ending::Exit { dumper::HEAP_PATIENCE } else { Duration::ZERO };
        let ending_now = self.ending.try_lock_for(patience);
        if ending_now.is_none() || self.dumps.is_closed.swap(true, AcqRel) {
            return;
        }
        self.context.pace.wake();
        if !self.has_begun.load(Acquire) {
            drop(self.dumps.exclude());
        }
        self.pipeline.sources.each(|source| source.stop(jvm));
        if self.has_begun.load(Acquire) {
            self.dumps.dump_at_end(jvm, ending);
        } else {
            self.dumps.close_unused_file(ending);
        }
        self.dumps.dumper.stop(jvm);
        drop(ending_now);
        if ending == Ending::Stopped {
            self.release();
        }
    }

    /// Leaves a JVM that goes on with no event of ours enabled, and none of its objects held.
    fn release(&self) {
        self.pipeline.release();
        SESSION_EVENTS.cancel();
        self.context.threads.close();
        self.context.method_ids.release();
        drop(self.resolver_thread.lock().take());
    }
}
