//! The sources of events, one per mode. Each asks the JVM only for what its mode needs.
//!
//! A JVM may see many sessions in turn. A source is leaked, because a callback may outlast its session.

mod allocation;
mod calls;
mod cpu;
mod jit;
pub mod locks;
mod wall;

use std::sync::Arc;

use hprofrs_model::Run;

use crate::jvmti::{Jvm, Object};
use crate::resolver::Resolver;
use crate::session::Context;
use crate::threads::JavaThread;
use allocation::Allocations;

pub trait Source: Sync {
    /// At VMInit, or later with `delay=` or an attach, and before any thread is announced.
    fn start(&'static self, jvm: Jvm<'_>) -> Result<(), String>;

    /// On the thread itself, unless it was running before `start`.
    fn thread_started(&'static self, _thread: &Arc<JavaThread>) {}

    /// On the thread itself.
    fn thread_ending(&self, _thread: &JavaThread) {}

    fn class_prepared(&self, _jvm: Jvm<'_>, _class: Object<'_>) {}

    /// Hands all that is queued to the resolver. With `is_final`, nothing may be held back for a later round.
    fn collect(&self, _jvm: Jvm<'_>, _resolver: &mut Resolver, _is_final: bool) {}

    /// Adds what only a dump shows. It follows a final round, and at the end also `stop`.
    fn before_dump(&self, _jvm: Jvm<'_>, _resolver: &mut Resolver) {}

    /// Follows a final round, with `rotate=`. The numbers that the resolver gave are void, and totals restart.
    fn begin_file(&self, _jvm: Jvm<'_>) {}

    /// Takes no more events, for good. What is queued can still be collected. It may come without `start`.
    fn stop(&self, jvm: Jvm<'_>);

    /// The last call, in a JVM that goes on without us: frees tables and references, and leaves no event enabled.
    /// If the session was refused it is the only call, and may come before VMInit.
    fn release(&self) {}
}

#[derive(Default)]
pub struct Sources {
    all: Vec<&'static dyn Source>,
    pub allocations: Option<&'static Allocations>,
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
        let linux_only = [("native=y", options.native), ("jit=", !options.jit.is_empty())];
        if let Some((option, _)) = linux_only.iter().find(|(_, is_given)| *is_given && cfg!(windows)) {
            return Err(format!("{option} needs Linux, and this is Windows"));
        }
        if options.cpu_samples {
            self.all.push(cpu::CpuSampler::new(context, run)?);
        } else if options.native {
            return Err("native=y adds frames to CPU samples; give cpu=samples too".into());
        }
        if options.cpu_wall {
            self.all.push(wall::WallSampler::new(context));
        }
        if options.heap_sites {
            self.all.push(*self.allocations.insert(Allocations::new(context)?));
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
