//! The way from the sources through the resolver to the writer.

use std::time::Duration;

use parking_lot::Mutex;

use crate::context::Context;
use crate::jvmti::Jvm;
use crate::resolver::Resolver;
use crate::sources::{Source, Sources};
use crate::writer::Writer;

/// For a write of the profile. Past it the disk is taken to hang, and the program must not hang with it.
pub const WRITE_PATIENCE: Duration = Duration::from_secs(5);

pub struct Pipeline {
    pub sources: Sources,
    pub writer: Writer,
    context: &'static Context,
    resolver: Mutex<Resolver>,
}

impl Pipeline {
    pub fn new(context: &'static Context, sources: Sources, writer: Writer) -> Self {
        Self { sources, writer, context, resolver: Mutex::new(Resolver::new(context)) }
    }

    /// On the resolver thread.
    pub fn periodic_round(&self, jvm: Jvm<'_>) {
        self.round(jvm, &mut self.resolver.lock(), false);
    }

    pub fn round(&self, jvm: Jvm<'_>, resolver: &mut Resolver, is_final: bool) {
        let collect =
            |resolver: &mut Resolver| self.sources.each(|source| source.collect(jvm, resolver, is_final));
        resolver.round(jvm, &self.writer, is_final, collect);
    }

    /// It does nothing if the resolver is not free in time. False if it has waited for the writer in vain.
    pub fn with_resolver(&self, work: impl FnOnce(&mut Resolver)) -> bool {
        let Some(mut resolver) = self.resolver.try_lock_for(WRITE_PATIENCE) else { return true };
        // Sources drop what the writer has no room for, and there may be no later round to send the rest.
        let send_all = |resolver: &mut Resolver| {
            resolver.send(&self.writer);
            let has_room = !resolver.is_backed_up() || self.writer.call(WRITE_PATIENCE, |_| ()).is_some();
            resolver.send(&self.writer);
            has_room
        };
        let has_room = send_all(&mut resolver);
        work(&mut resolver);
        has_room && send_all(&mut resolver)
    }

    pub fn release(&self) {
        self.sources.each(Source::release);
        self.writer.dismiss();
        *self.resolver.lock() = Resolver::new(self.context);
    }
}
