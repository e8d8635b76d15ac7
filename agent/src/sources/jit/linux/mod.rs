//! Hands each piece of generated code to the formats that were asked for.

mod jitdump;
mod lines;
mod oprofile;
mod outputs;
mod perf_map;

use std::borrow::Cow;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use hprofrs_model::Run;
use hprofrs_options::JitFormat;
use hprofrs_writer::printable;

use self::lines::LineTable;
use self::outputs::{Entry, Outputs, Symbol};
use crate::console;
use crate::context::Context;
use crate::jvmti::code::{CODE_EVENTS, Code, CodeListener, Compiled};
use crate::jvmti::{Capability, Description, Event, Jvm, Jvmti};
use crate::os::OsThread;
use crate::os::symbol_files::monotonic_ns;
use crate::sources::Source;

struct JitSymbols {
    context: &'static Context,
    jvmti: Jvmti,
    wants_code_and_lines: bool,
    /// The JVM is HotSpot and the replay is over, so events now come from its queue.
    is_queueing: AtomicBool,
    /// The thread that takes them from there.
    service_thread: OnceLock<OsThread>,
    outputs: Outputs,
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
    let symbols: &JitSymbols = Box::leak(Box::new(JitSymbols {
        context,
        jvmti,
        wants_code_and_lines: wanted.iter().any(|&format| format != JitFormat::PerfMap),
        is_queueing: AtomicBool::new(false),
        service_thread: OnceLock::new(),
        outputs: Outputs::start(formats)?,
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
        asked.or_else(|| {
            let Description { info, .. } = self.context.method_ids.describe(jvm, compiled.method)?;
            Some(format!("{}.{}", info.class, info.name))
        })
    }

    fn add(&self, name: String, code: Code<'_>, lines: LineTable) {
        self.outputs.send(Entry::Add(Symbol {
            name: if let Cow::Owned(changed) = printable(&name) { changed } else { name },
            address: code.address(),
            size: code.size(),
            code: if self.wants_code_and_lines { code.to_vec() } else { Vec::new() },
            lines,
            time_ns: monotonic_ns(),
            thread: OsThread::current(),
        }));
    }
}

impl Source for JitSymbols {
    fn start(&'static self, _: Jvm<'_>) -> Result<(), String> {
        if self.context.options.jit.contains(&JitFormat::OProfile) {
            self.jvmti.enable(Event::CompiledMethodUnload)?;
        }
        let stubs = self.context.starts_late().then_some(Event::DynamicCodeGenerated);
        for event in stubs.into_iter().chain([Event::CompiledMethodLoad]) {
            self.jvmti.enable(event)?;
            self.jvmti.replay(event)?;
        }
        self.is_queueing.store(self.context.vm.gives_inline_records(), Relaxed);
        Ok(())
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

    fn stop(&self, _: Jvm<'_>) {
        self.release();
    }

    fn release(&self) {
        CODE_EVENTS.cancel();
        self.outputs.close();
    }
}

impl CodeListener for JitSymbols {
    fn method_compiled(&self, jvm: Jvm<'_>, compiled: &Compiled<'_>) {
        if self.is_queueing.load(Relaxed) {
            self.service_thread.get_or_init(OsThread::current);
        }
        // The class may be gone already. The entry still takes the place of older code's.
        let Some(name) = self.name(jvm, compiled) else {
            return self.add("<unloaded>.method".into(), compiled.code, LineTable::default());
        };
        let lines = if self.wants_code_and_lines {
            let origins = if self.context.vm.gives_inline_records() {
                // SAFETY: only HotSpot says so.
                unsafe { compiled.hotspot_origins() }
            } else {
                compiled.origins()
            };
            LineTable::new(jvm, &self.context.method_ids, compiled, &origins)
        } else {
            LineTable::default()
        };
        self.add(name, compiled.code, lines);
    }

    fn method_unloaded(&self, address: usize) {
        self.outputs.send(Entry::Remove(address));
    }

    fn stub_generated(&self, name: &str, code: Code<'_>) {
        self.add(name.into(), code, LineTable::default());
    }
}
