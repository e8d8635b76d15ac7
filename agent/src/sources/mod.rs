//! The sources of events, one per mode. Each asks the JVM only for what its mode needs.
//!
//! A JVM may see many sessions in turn. A source is leaked, because a callback may outlast its session.

mod allocation;
mod calls;
mod cpu;
mod jit;
mod labels;
mod ledger;
mod locks;
#[cfg(own_walker)]
mod native_memory;
mod source;
mod wall;

use hprofrs_model::Run;

use crate::context::Context;
use crate::os;
pub use source::Source;

#[derive(Default)]
pub struct Sources {
    all: Vec<&'static dyn Source>,
}

impl Sources {
    /// Called at load. The error names a mode that this JVM cannot support.
    pub fn new(context: &'static Context, run: &mut Run) -> Result<Self, String> {
        let mut sources = Self::default();
        sources.add_wanted(context, run).inspect_err(|_| sources.each(Source::release))?;
        Ok(sources)
    }

    fn add_wanted(&mut self, context: &'static Context, run: &mut Run) -> Result<(), String> {
        let options = &context.options;
        if options.native && os::NAME != "Linux" {
            return Err(format!("native=y needs Linux, and this is {}", os::NAME));
        }
        if options.native && !options.cpu_samples {
            return Err("native=y adds frames to CPU samples; give cpu=samples too".into());
        }
        self.all.push(labels::Labelling::new(context));
        if options.cpu_samples || options.cpu_wall {
            let cpu = cpu::CpuSamples::new(context, run)?;
            self.all.extend(cpu.map(|cpu| cpu as &dyn Source));
            if options.cpu_wall {
                self.all.push(wall::WallSampler::new(context, cpu));
            }
        }
        if options.heap_sites {
            self.all.push(allocation::Allocations::new(context)?);
        }
        if options.heap_native {
            #[cfg(own_walker)]
            self.all.push(native_memory::NativeMemory::new(context)?);
            #[cfg(not(own_walker))]
            return Err(format!(
                "heap=native needs Linux for x86-64 or aarch64, and this is {} for {}",
                os::NAME,
                std::env::consts::ARCH
            ));
        }
        if options.call_times.is_some() {
            self.all.push(calls::new(context, run)?);
        }
        if options.monitor {
            self.all.push(locks::new(context)?);
        }
        if !options.jit.is_empty() {
            self.all.push(jit::new(context, run)?);
        }
        Ok(())
    }

    pub fn iter(&self) -> impl Iterator<Item = &'static dyn Source> {
        self.all.iter().copied()
    }

    pub fn each(&self, work: impl FnMut(&'static dyn Source)) {
        self.iter().for_each(work);
    }
}
