//! Decides at each tick whether to look, and at which lock.

use std::time::{Duration, Instant};

use hprofrs_model::{LockKind, Values};

use super::allowance::{Allowance, CHEAPEST_STEP};
use super::known::Sample;
use super::looker::Looker;
use super::monitors::Monitors;
use super::releases::Releases;
use super::watcher::Watcher;
use crate::context::Context;
use crate::jvmti::Jvm;
use crate::os::CpuStopwatch;
use crate::sources::locks::deadlocks::Scene;

pub struct Sampler<'a> {
    looker: Looker,
    monitors: Monitors,
    watcher: Watcher<'a>,
    effort: Allowance,
    stops: Allowance,
    /// For how long threads have waited since the last look.
    contended: Duration,
}

impl<'a> Sampler<'a> {
    pub fn new(context: &'static Context, releases: &'a Releases) -> Self {
        Self {
            looker: Looker::new(context),
            monitors: Monitors::default(),
            watcher: Watcher::new(releases),
            effort: Allowance::new(Instant::now()),
            stops: Allowance::new(Instant::now()),
            contended: Duration::ZERO,
        }
    }

    /// `waiting` threads wait now, at the end of `tick`.
    pub fn tick(&mut self, scene: Scene<'_>, tick: Duration, waiting: usize) -> Vec<Sample> {
        if waiting > 0 {
            self.contended += tick;
            self.effort.pass(tick);
            self.stops.pass(tick);
        }
        let is_due = waiting > 0 && self.effort.allows(Instant::now());
        if self.watcher.is_pending() {
            self.step(scene, |it, scene| {
                // Both kinds of lock get their turn.
                it.looker.may_stop &= !it.monitors.awaits_stop() || fastrand::bool();
                it.watcher.settle(&mut it.looker, scene);
            });
        }
        if let Some(wait) = is_due.then(|| scene.waits.pick(waiting)).flatten() {
            let values =
                Values::new(std::mem::take(&mut self.contended).as_nanos() as u64 * waiting as u64, 1);
            self.step(scene, |it, scene| {
                it.forget(scene.jvm, false);
                match wait.place.kind {
                    LockKind::Monitor => it.monitors.look(&mut it.looker, scene, wait, values),
                    LockKind::Concurrent => {
                        it.looker.may_stop = false;
                        it.watcher.look(&mut it.looker, scene, wait, values);
                    }
                }
            });
        }
        std::mem::take(&mut self.looker.samples)
    }

    /// Lets go of the locks that have been quiet, or of the watched one in any case. Gives whether any is left.
    pub fn forget(&mut self, jvm: Jvm<'_>, is_final: bool) -> bool {
        self.watcher.forget(jvm, is_final);
        self.looker.forget();
        !self.looker.known.is_empty()
    }

    /// Does a part of a look, and pays for it.
    fn step(&mut self, scene: Scene<'_>, work: impl FnOnce(&mut Self, Scene<'_>)) {
        let cost = CpuStopwatch::start();
        self.looker.may_stop = self.stops.allows(Instant::now());
        let _ = scene.jvm.local_frame(|jvm| work(self, Scene { jvm, ..scene }));
        let now = Instant::now();
        self.effort.pay(now, cost.used().max(CHEAPEST_STEP));
        std::mem::take(&mut self.looker.stops).charge(&mut self.stops, now);
    }
}
