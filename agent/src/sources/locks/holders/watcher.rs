//! Looks at the holder of a lock of `java.util.concurrent`.
//!
//! The lock is made to tell of its next release. So a short hold is seen exactly, as it ends, and a long one is
//! proved by that release not having come while its owner's stack was taken.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hprofrs_model::{LockKind, Values};

use super::known::{Holder, Known, Owner, Sample, Sight, holder};
use super::looker::{Looker, MEMORY};
use super::releases::{Release, Releases};
use crate::frame::Marker;
use crate::jvmti::Jvm;
use crate::sources::locks::deadlocks::Scene;
use crate::sources::locks::parks::{self, Mode};
use crate::sources::locks::waits::Blocking;

/// For a release, where the holder's stack cannot be had. A wait that goes on is booked soon after.
const PATIENCE: Duration = Duration::from_millis(200);

/// The lock whose release is awaited.
struct Watch {
    wait: Arc<Blocking>,
    owner: Option<Owner>,
    since: Instant,
    /// Of the looks that are not yet samples. Without any, the release only teaches which method holds the lock.
    owed: Values,
}

impl Watch {
    fn pay(&mut self, looker: &mut Looker, holder: Holder) {
        let (place, values) = (self.wait.place.clone(), std::mem::take(&mut self.owed));
        looker.samples.extend((values.count > 0).then_some(Sample { place, holder, values }));
    }

    fn give_up(&mut self, looker: &mut Looker) {
        let thread = self.owner.as_ref().and_then(Owner::named);
        self.pay(looker, Holder { thread, ..Marker::UnknownHolder.into() });
    }
}

pub struct Watcher<'a> {
    releases: &'a Releases,
    watch: Option<Watch>,
}

impl<'a> Watcher<'a> {
    pub fn new(releases: &'a Releases) -> Self {
        Self { releases, watch: None }
    }

    pub fn look(&mut self, looker: &mut Looker, scene: Scene<'_>, wait: Arc<Blocking>, values: Values) {
        let (jvm, lock) = (scene.jvm, wait.lock.object());
        self.settle(looker, scene);
        if let Some(watch) = self.watch.as_mut().filter(|watch| watch.owed.count > 0) {
            if jvm.is_same(watch.wait.lock.object(), lock) {
                watch.owed += values;
                return;
            }
            watch.give_up(looker);
        }
        let mut known = looker.recall(scene, &wait);
        self.releases.clear();
        parks::watch_release(jvm, Some(lock));
        let owner = scene.fields.exclusive_owner(jvm, lock);
        let mode =
            if owner.is_some() { Mode::Exclusive } else { parks::mode(jvm, lock, &wait.place.signature) };
        // Whoever held it as the watch began has told of its release by now, if it is no longer held.
        let found = match (self.releases.take(jvm, lock), mode) {
            (Some(release), _) => Some(releaser(looker, scene, &mut known, release)),
            (None, Mode::Free) => Some(Marker::Free.into()),
            (None, Mode::Shared) => Some(Marker::Shared.into()),
            (None, Mode::Exclusive) => None,
        };
        let owner = owner.and_then(|thread| looker.identify(jvm, &known, thread));
        let watch = self.watch.insert(Watch { wait, owner, since: Instant::now(), owed: values });
        found.into_iter().for_each(|holder| watch.pay(looker, holder));
        looker.known.push(known);
    }

    /// Whether a look has yet to be finished by [`Self::settle`].
    pub fn is_pending(&self) -> bool {
        self.watch.as_ref().is_some_and(|watch| watch.owed.count > 0)
    }

    /// For the ticks after a look.
    pub fn settle(&mut self, looker: &mut Looker, scene: Scene<'_>) {
        let Some(watch) = &mut self.watch else { return };
        let (jvm, wait) = (scene.jvm, watch.wait.clone());
        let mut release = self.releases.take(jvm, wait.lock.object());
        if release.is_none() && watch.owed.count == 0 {
            return;
        }
        let mut known = looker.recall(scene, &wait);
        if let Some(owner) = watch.owner.clone().filter(|_| release.is_none()) {
            let last = known.last.take().filter(|last| jvm.is_same(last.owner.object(), owner.object()));
            let may_ask = looker.may_stop || !looker.stack_stops_the_world(&owner);
            // The same thread's last stack under this lock is better than none.
            let makes_do = !may_ask && watch.since.elapsed() > PATIENCE;
            let (usable, stale) = match last {
                Some(last) if makes_do || last.is_current() => (Some(last), None),
                stale => (None, stale),
            };
            let sight = usable.or_else(|| may_ask.then(|| looker.sight(scene, owner)));
            let owner_now = scene.fields.exclusive_owner(jvm, wait.lock.object());
            release = self.releases.take(jvm, wait.lock.object());
            let still_holds =
                |sight: &&Sight| owner_now.is_some_and(|now| jvm.is_same(now, sight.owner.object()));
            if let Some(sight) = sight.as_ref().filter(|_| release.is_none()).filter(still_holds) {
                let frames = looker.trimmer.trim(jvm, scene.ids, LockKind::Concurrent, &sight.frames);
                let held_at = frames.iter().position(|&frame| known.takes_lock(frame));
                watch.pay(looker, holder(sight.owner.named(), frames, &sight.labels, held_at));
            }
            known.last = sight.or(stale);
        }
        if let Some(release) = release {
            let holder = releaser(looker, scene, &mut known, release);
            watch.pay(looker, holder);
            self.watch = None;
        } else if watch.since.elapsed() > PATIENCE {
            watch.give_up(looker);
        }
        looker.known.push(known);
    }

    /// Lets go of a lock that has been quiet, or of any.
    pub fn forget(&mut self, jvm: Jvm<'_>, is_final: bool) {
        if self.watch.take_if(|watch| is_final || watch.since.elapsed() > MEMORY / 2).is_some() {
            parks::watch_release(jvm, None);
            self.releases.clear();
        }
    }
}

fn releaser(
    looker: &mut Looker,
    Scene { jvm, ids, .. }: Scene<'_>,
    known: &mut Known,
    release: Release,
) -> Holder {
    let frames = looker.trimmer.trim(jvm, ids, LockKind::Concurrent, &release.frames);
    let caller = looker.trimmer.caller(jvm, ids, &frames);
    known.learn(caller.map(|place| &frames[place]));
    holder(release.thread, frames, &release.labels, caller)
}
