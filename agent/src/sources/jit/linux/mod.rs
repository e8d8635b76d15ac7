//! Hands each piece of generated code to the formats that were asked for.

mod entries;
mod jitdump;
mod lines;
mod oprofile;
mod outputs;
mod perf_map;
mod polling;

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;
use hprofrs_model::Run;
use hprofrs_options::JitFormat;
use parking_lot::Mutex;

use self::entries::{Entries, method_name};
use self::lines::LineTable;
use self::outputs::Outputs;
use self::polling::Poller;
use crate::console;
use crate::context::Context;
use crate::jvmti::code::{CODE_EVENTS, Code, CodeListener, Compiled};
use crate::jvmti::{AgentThread, Capability, Event, Jvm, Jvmti};
use crate::os::OsThread;
use crate::sources::Source;

struct JitSymbols {
    context: &'static Context,
    jvmti: Jvmti,
    /// The JVM is HotSpot and the replay is over, so events now come from its queue.
    is_queueing: AtomicBool,
    /// The thread that takes them from there.
    service_thread: OnceLock<OsThread>,
    /// The thread that polls the code cache in place of those events. It stops when the sender is dropped.
    poller: Mutex<Option<(AgentThread, Sender<()>)>>,
    entries: Entries,
}

pub fn new(context: &'static Context, run: &mut Run) -> Result<&'static dyn Source, String> {
    let (vm, wanted) = (context.jvmti.vm(), &context.options.jit);
    let jvmti = CODE_EVENTS.environment(vm)?;
    for capability in
        [Capability::CompiledMethodLoadEvents, Capability::SourceFileNames, Capability::LineNumbers]
    {
        jvmti
            .add_capability(capability)
            .map_err(|error| format!("jit= is not possible in this JVM: {error}"))?;
    }
    let mut formats = Vec::new();
    for format in [JitFormat::OProfile, JitFormat::JitDump, JitFormat::PerfMap] {
        let (option, opened) = match format {
            _ if !wanted.contains(&format) => continue,
            JitFormat::OProfile => ("jit=oprofile", oprofile::open()),
            JitFormat::JitDump => ("jit=jitdump", jitdump::create()),
            JitFormat::PerfMap => ("jit=perfmap", perf_map::create()),
        };
        match opened {
            Ok(format) => formats.push((option, format)),
            // Its path is no choice of the user's, and another user's dead JVM may have had our PID.
            Err(cause) if format == JitFormat::PerfMap && !context.is_attached => {
                let warning = format!("{option} writes nothing: {cause}");
                console::say(&warning);
                run.warnings.push(warning);
            }
            Err(cause) => return Err(format!("{option}: {cause}")),
        }
    }
    let wants_code_and_lines = wanted.iter().any(|&format| format != JitFormat::PerfMap);
    let symbols: &JitSymbols = Box::leak(Box::new(JitSymbols {
        context,
        jvmti,
        is_queueing: AtomicBool::new(false),
        service_thread: OnceLock::new(),
        poller: Mutex::default(),
        entries: Entries::new(Outputs::start(formats)?, wants_code_and_lines),
    }));
    CODE_EVENTS.listen(vm, symbols)?;
    if !context.starts_late() {
        // A jitdump names only what runs after the entry's time, and the interpreter runs long before VMInit.
        jvmti.enable(Event::DynamicCodeGenerated)?;
    }
    Ok(symbols)
}

impl JitSymbols {
    /// To ask the JVM is far cheaper than to read its memory safely, with a system call for each piece.
    fn name(&self, jvm: Jvm<'_>, compiled: &Compiled<'_>) -> Option<String> {
        let is_held = self.is_queueing.load(Relaxed) && self.jvmti.major_version() >= 17;
        // SAFETY: HotSpot keeps the class of a queued event loaded until that is over, since JDK-8173361. A replay may
        // have code whose class is on its way out.
        let asked = is_held.then(|| unsafe { compiled.name(jvm) }).flatten();
        asked.or_else(|| self.context.method_ids.describe(jvm, compiled.method).map(method_name))
    }

    fn add_announced(&self, name: Option<String>, code: Code<'_>, lines: LineTable) {
        let bytes = if self.entries.wants_code_and_lines { code.to_vec() } else { Vec::new() };
        self.entries.add(name, code.place(), bytes, lines);
    }

    fn listen_for_methods(&self) -> Result<(), String> {
        if self.context.options.jit.contains(&JitFormat::OProfile) {
            self.jvmti.enable(Event::CompiledMethodUnload)?;
        }
        self.jvmti.enable(Event::CompiledMethodLoad)?;
        self.jvmti.replay(Event::CompiledMethodLoad)?;
        self.is_queueing.store(self.context.vm.gives_inline_records(), Relaxed);
        Ok(())
    }

    fn poll_for_methods(&'static self, jvm: Jvm<'_>) -> Result<(), String> {
        let cache = self.context.vm.code_cache(jvm).ok_or(
            "jit= could crash this update of HotSpot (JDK-8173361), whose code cache the agent cannot read either; \
             use a later update",
        )?;
        let poller = Poller::start(self.context.vm, cache, &self.entries);
        let (running, stop) = crossbeam_channel::bounded(0);
        *self.poller.lock() = Some((self.context.spawn(jvm, "code", move |_| poller.run(&stop))?, running));
        Ok(())
    }
}

impl Source for JitSymbols {
    fn start(&'static self, jvm: Jvm<'_>) -> Result<(), String> {
        if self.context.starts_late() {
            self.jvmti.enable(Event::DynamicCodeGenerated)?;
            self.jvmti.replay(Event::DynamicCodeGenerated)?;
        }
        if self.context.vm.has_unsafe_code_events() {
            self.poll_for_methods(jvm)
        } else {
            self.listen_for_methods()
        }
    }

    /// The collector looks at the service thread's current event and then at its queue, so it misses one that moves
    /// meanwhile. It then unloads that code, and HotSpot aborts in `post_compiled_method_load`. Once that thread has
    /// come to rest, nothing moves until the pause is over.
    fn gc_started(&self) {
        const PATIENCE: Duration = Duration::from_millis(20);
        let began = Instant::now();
        while self.service_thread.get().is_some_and(|thread| thread.is_running())
            && began.elapsed() < PATIENCE
        {
            std::thread::sleep(Duration::from_micros(50));
        }
    }

    fn stop(&self, jvm: Jvm<'_>) {
        let poller = self.poller.lock().take();
        if let Some((thread, running)) = poller {
            drop(running);
            thread.join(jvm, Duration::from_secs(2));
        }
        self.release();
    }

    fn release(&self) {
        CODE_EVENTS.cancel();
        self.entries.close();
    }
}

impl CodeListener for JitSymbols {
    fn method_compiled(&self, jvm: Jvm<'_>, compiled: &Compiled<'_>) {
        if self.is_queueing.load(Relaxed) {
            self.service_thread.get_or_init(OsThread::current);
        }
        let name = self.name(jvm, compiled);
        let lines = if self.entries.wants_code_and_lines && name.is_some() {
            let origins = if self.context.vm.gives_inline_records() {
                // SAFETY: only HotSpot says so.
                unsafe { compiled.hotspot_origins() }
            } else {
                compiled.origins()
            };
            let describe = |method| self.context.method_ids.describe(jvm, method);
            LineTable::new(compiled.method, &compiled.code.place(), &origins, describe)
        } else {
            LineTable::default()
        };
        self.add_announced(name, compiled.code, lines);
    }

    fn method_unloaded(&self, address: usize) {
        self.entries.remove(address);
    }

    fn stub_generated(&self, name: &str, code: Code<'_>) {
        self.add_announced(Some(name.into()), code, LineTable::default());
    }
}
