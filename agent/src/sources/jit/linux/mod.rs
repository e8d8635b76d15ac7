//! Hands each piece of generated code to the formats that were asked for.

mod jitdump;
mod lines;
mod oprofile;
mod perf_map;

use std::io;

use hprofrs_model::Run;
use hprofrs_writer::printable;
use parking_lot::Mutex;

use self::lines::LineTable;
use crate::console;
use crate::jvmti::code::{CODE_EVENTS, Code, CodeListener, Compiled};
use crate::jvmti::{Capability, Event, Jvm, Jvmti};
use crate::options::JitFormat;
use crate::session::Context;
use crate::sources::Source;

struct Symbol<'a> {
    /// Has no control character.
    name: &'a str,
    code: Code<'a>,
    lines: &'a LineTable,
}

trait Format: Send {
    fn add(&mut self, symbol: &Symbol<'_>) -> io::Result<()>;

    fn remove(&mut self, _address: usize) -> io::Result<()> {
        Ok(())
    }
}

struct Output {
    option: &'static str,
    format: Box<dyn Format>,
    has_failed: bool,
}

struct JitSymbols {
    context: &'static Context,
    jvmti: Jvmti,
    wants_lines: bool,
    /// Never locked during a call to the JVM, which sends stubs while it holds locks of its own.
    outputs: Mutex<Vec<Output>>,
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
    let mut outputs = Vec::new();
    for format in [JitFormat::OProfile, JitFormat::JitDump, JitFormat::PerfMap] {
        let (option, opened) = match format {
            _ if !wanted.contains(&format) => continue,
            JitFormat::OProfile => ("jit=oprofile", oprofile::open()),
            JitFormat::JitDump => ("jit=jitdump", jitdump::create()),
            JitFormat::PerfMap => ("jit=perfmap", perf_map::create()),
        };
        match opened {
            Ok(format) => outputs.push(Output { option, format, has_failed: false }),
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
        wants_lines: wanted.iter().any(|&format| format != JitFormat::PerfMap),
        outputs: Mutex::new(outputs),
    }));
    CODE_EVENTS.listen(vm, symbols)?;
    if !context.starts_late() {
        // A jitdump names only what runs after the entry's time, and the interpreter runs long before VMInit.
        jvmti.enable(Event::DynamicCodeGenerated)?;
    }
    Ok(symbols)
}

impl JitSymbols {
    /// A format goes on after a failure, since space may return.
    fn write(&self, mut entry: impl FnMut(&mut dyn Format) -> io::Result<()>) {
        for output in self.outputs.lock().iter_mut() {
            if let Err(error) = entry(&mut *output.format)
                && !std::mem::replace(&mut output.has_failed, true)
            {
                console::say(format_args!(
                    "{} cannot write, so some code will have no name: {error}",
                    output.option
                ));
            }
        }
    }

    fn add(&self, name: &str, code: Code<'_>, lines: &LineTable) {
        let name = printable(name);
        self.write(|format| format.add(&Symbol { name: &name, code, lines }));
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
        Ok(())
    }

    fn stop(&self, _: Jvm<'_>) {
        self.release();
    }

    fn release(&self) {
        CODE_EVENTS.cancel();
        self.outputs.lock().clear();
    }
}

impl CodeListener for JitSymbols {
    fn method_compiled(&self, jvm: Jvm<'_>, compiled: &Compiled<'_>) {
        // The class may be gone already. The entry still takes the place of older code's.
        let Some(name) = jvm.qualified_name(compiled.method) else {
            return self.add("<unloaded>.method", compiled.code, &LineTable::default());
        };
        let lines = if self.wants_lines {
            let origins = if self.context.vm.gives_inline_records() {
                // SAFETY: only HotSpot says so.
                unsafe { compiled.hotspot_origins() }
            } else {
                compiled.origins()
            };
            LineTable::new(jvm, compiled, &origins)
        } else {
            LineTable::default()
        };
        self.add(&name, compiled.code, &lines);
    }

    fn method_unloaded(&self, address: usize) {
        self.write(|format| format.remove(address));
    }

    fn stub_generated(&self, name: &str, code: Code<'_>) {
        self.add(name, code, &LineTable::default());
    }
}
