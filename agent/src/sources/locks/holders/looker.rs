//! What the looks at both kinds of lock share: their memory, and the taking of another thread's stack.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::allowance::Stops;
use super::known::{Known, Owner, Sample, Sight};
use crate::context::Context;
use crate::jvmti::{Carriers, Jvm, Object};
use crate::sources::locks::deadlocks::Scene;
use crate::sources::locks::stacks::Trimmer;
use crate::sources::locks::waits::Blocking;

const MOST_LOCKS: usize = 32;
/// What is known of a lock keeps it alive, so it is forgotten this long after its last look.
pub const MEMORY: Duration = Duration::from_secs(5);
/// Whatever `depth=` is, a stack must reach the frame that has the monitor.
const LEAST_FRAMES: usize = 256;

pub struct Looker {
    pub context: &'static Context,
    pub trimmer: Trimmer,
    /// The latest last.
    pub known: Vec<Known>,
    pub samples: Vec<Sample>,
    /// Whether the present step may stop the world.
    pub may_stop: bool,
    pub stops: Stops,
}

impl Looker {
    pub fn new(context: &'static Context) -> Self {
        let (trimmer, known, samples, stops) = Default::default();
        Self { context, trimmer, known, samples, may_stop: false, stops }
    }

    /// Lets go of the locks that have been quiet.
    pub fn forget(&mut self) {
        self.known.retain(|known| known.seen.elapsed() < MEMORY);
        if self.known.is_empty() {
            self.trimmer = Trimmer::default();
        }
    }

    /// The caller puts it back.
    pub fn recall(&mut self, scene: Scene<'_>, wait: &Arc<Blocking>) -> Known {
        let is_it = |known: &Known| {
            known.wait.place.kind == wait.place.kind
                && scene.jvm.is_same(known.wait.lock.object(), wait.lock.object())
        };
        let known = self.known.iter().rposition(is_it).map(|place| self.known.remove(place));
        self.known.drain(..self.known.len().saturating_sub(MOST_LOCKS - 1));
        let (methods, owners, last) =
            known.map(|known| (known.methods, known.owners, known.last)).unwrap_or_default();
        let mut known = Known { wait: wait.clone(), seen: Instant::now(), methods, owners, last };
        let asking = self.trimmer.trim(scene.jvm, scene.ids, wait.place.kind, &wait.place.frames);
        known.learn(self.trimmer.caller(scene.jvm, scene.ids, &asking).map(|place| &asking[place]));
        known
    }

    pub fn sight(&mut self, Scene { jvm, ids, .. }: Scene<'_>, owner: Owner) -> Sight {
        let (progress, labels, most_frames) = (owner.progress(), owner.labels(jvm), self.most_frames());
        let of = |jvm: Jvm<'_>, thread: Object<'_>| ids.stack_trace(jvm, thread, most_frames).ok();
        let frames =
            match owner.listed().filter(|thread| thread.is_carrier()).and_then(|_| Carriers::find(jvm.jvmti))
            {
                Some(carriers) => {
                    carriers.with_mounted(jvm, owner.object(), of).or_else(|| of(jvm, owner.object()))
                }
                None if self.stack_stops_the_world(&owner) => self.stopping(|| of(jvm, owner.object())),
                None => of(jvm, owner.object()),
            };
        Sight { owner, progress, frames: frames.unwrap_or_default().into_vec(), labels, is_holding: false }
    }

    pub fn identify(&self, jvm: Jvm<'_>, known: &Known, thread: Object<'_>) -> Option<Owner> {
        let is_it = |owner: &Owner| jvm.is_same(owner.object(), thread);
        let recent =
            known.last.iter().map(|last| &last.owner).chain(&known.owners).find(|owner| is_it(owner));
        let listed = || self.context.threads.running().into_iter().map(Owner::Listed).find(is_it);
        recent.cloned().or_else(listed).or_else(|| Some(Owner::Other(Arc::new(jvm.global(thread)?))))
    }

    pub fn stack_stops_the_world(&self, owner: &Owner) -> bool {
        let vm = self.context.vm;
        vm.stops_world_for_stack() || owner.listed().is_none() && vm.stops_world_for_unmounted_stack()
    }

    pub fn most_frames(&self) -> usize {
        self.context.options.frames_to_capture().max(LEAST_FRAMES)
    }

    /// Makes a call that stops the world. A collection that it had to wait for is not its doing.
    pub fn stopping<T>(&mut self, call: impl FnOnce() -> T) -> T {
        let (began, collecting) = (Instant::now(), self.context.gc.total());
        let result = call();
        self.stops.add(began.elapsed().saturating_sub(self.context.gc.total().saturating_sub(collecting)));
        result
    }
}
