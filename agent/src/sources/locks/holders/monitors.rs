//! Looks at the holder of a monitor. No event tells of a release, so the owner's stack is checked for one.

use std::cell::OnceCell;
use std::sync::Arc;

use hprofrs_model::Values;

use super::known::{Holder, Known, MOST_REMEMBERED, Owner, Sample, Sight, holder, put_first};
use super::looker::Looker;
use super::sections::Sections;
use crate::frame::Marker;
use crate::jvmti::{Containers, Frames, Global, Jvm, Object, ThreadSet};
use crate::labels::Labels;
use crate::sources::locks::deadlocks::Scene;
use crate::sources::locks::waits::Blocking;
use crate::threads::JavaThread;
use crate::vm::MonitorOwner;

/// The most virtual threads that are asked, one by one, whether they hold a monitor.
const MOST_ASKED: usize = 4096;
/// The most that are searched for an id.
const MOST_SEARCHED: usize = 1 << 17;

#[derive(Default)]
pub struct Monitors {
    sections: Sections,
    containers: OnceCell<Option<Containers>>,
    /// The latest owner could not be read from the JVM's memory.
    has_asked_jvm: bool,
    /// Of the looks that were left out, for which the next one stands.
    skipped_ns: u64,
}

impl Monitors {
    pub fn look(&mut self, looker: &mut Looker, scene: Scene<'_>, wait: Arc<Blocking>, mut values: Values) {
        let needs_stop = self.needs_stop(looker);
        if needs_stop && !looker.may_stop {
            self.skipped_ns += values.weight;
            return;
        }
        values.weight += std::mem::take(&mut self.skipped_ns);
        let mut known = looker.recall(scene, &wait);
        let holder = self.monitor_holder(looker, scene, &mut known);
        looker.samples.push(Sample { place: wait.place.clone(), holder, values });
        looker.known.push(known);
        // Were the looks that need no stop more frequent, what they find would count for too much.
        if needs_stop {
            looker.stops.add_if_none();
        }
    }

    pub fn awaits_stop(&self) -> bool {
        self.skipped_ns > 0
    }

    fn needs_stop(&self, looker: &Looker) -> bool {
        self.has_asked_jvm || looker.context.vm.stops_world_for_stack()
    }

    fn monitor_holder(&mut self, looker: &mut Looker, scene: Scene<'_>, known: &mut Known) -> Holder {
        let mut last = known.last.take().filter(Sight::is_current);
        let sight = match last.take_if(|last| last.is_holding) {
            Some(last) => last,
            None => match self.monitor_owner(looker, scene, known) {
                Err(marker) => return marker.into(),
                Ok(owner) => match last.filter(|last| {
                    scene.jvm.is_same(last.owner.object(), owner.object()) && last.is_current()
                }) {
                    // It has not run since, so it had the monitor then too, though its code does not show that.
                    Some(last) => Sight { is_holding: true, ..last },
                    None => self.checked_sight(looker, scene, known, owner),
                },
            },
        };
        let thread = sight.owner.named();
        let found = if sight.is_holding {
            let inside = self.sections.frames_inside(scene.jvm, scene.ids, &sight.frames);
            let known_frame = inside.iter().find(|&&place| known.takes_lock(sight.frames[place]));
            holder(
                thread,
                sight.frames.clone(),
                &sight.labels,
                known_frame.or(inside.first().filter(|_| inside.len() == 1)).copied(),
            )
        } else {
            Holder { thread, ..Marker::ShortHold.into() }
        };
        put_first(&mut known.owners, sight.owner.clone(), |it| {
            scene.jvm.is_same(it.object(), sight.owner.object())
        });
        known.last = Some(sight);
        found
    }

    /// The error stands for the holder.
    fn monitor_owner(
        &mut self,
        looker: &mut Looker,
        scene: Scene<'_>,
        known: &Known,
    ) -> Result<Owner, Marker> {
        let (jvm, lock) = (scene.jvm, known.wait.lock.object());
        // The search is quick for a recent owner, and a short hold leaves little time.
        let recent = known.owners.iter().filter_map(Owner::listed);
        let is_running = |thread: &&Arc<JavaThread>| {
            looker.context.threads.get(thread.index).is_some_and(|now| Arc::ptr_eq(&now, thread))
        };
        let mut threads = Vec::from_iter(
            recent.filter(is_running).filter(|thread| thread.ids.os_thread.progress().is_some()).cloned(),
        );
        threads.extend(looker.context.threads.running());
        let ids = Vec::from_iter(threads.iter().map(|thread| thread.ids));
        let read = looker.context.vm.monitor_owner(jvm, lock, &ids);
        self.has_asked_jvm = read.is_none();
        let id = match read {
            Some(MonitorOwner::Nobody) => return Err(Marker::Free),
            Some(MonitorOwner::Listed(place)) => {
                return Ok(Owner::Listed(threads.swap_remove(place)));
            }
            Some(MonitorOwner::Unmounted(id)) => id,
            None if !looker.may_stop => return Err(Marker::UnknownHolder),
            None => {
                let usage = looker.stopping(|| jvm.monitor_usage(lock)).ok_or(Marker::UnknownHolder)?;
                match usage.owner {
                    Some(thread) => {
                        return looker.identify(jvm, known, thread).ok_or(Marker::UnknownHolder);
                    }
                    // From JDK 23 on, JVMTI does not tell a virtual owner from none.
                    None if jvm.jvmti.major_version() < 23
                        || self.virtual_threads(looker, scene, 1).is_empty() =>
                    {
                        return Err(Marker::Free);
                    }
                    None => None,
                }
            }
        };
        self.virtual_owner(looker, scene, known, id).ok_or(Marker::UnknownHolder)
    }

    fn virtual_owner(
        &mut self,
        looker: &mut Looker,
        scene: Scene<'_>,
        known: &Known,
        id: Option<i64>,
    ) -> Option<Owner> {
        let (Scene { jvm, fields, waits, .. }, lock) = (scene, known.wait.lock.object());
        let other = |thread: Object<'_>| Some(Owner::Other(Arc::new(jvm.global(thread)?)));
        if let Some(wait) = id.and_then(|id| waits.any_of_thread(id)) {
            return other(wait.thread.object());
        }
        let is_it = |thread: Object<'_>| match id {
            Some(id) => fields.thread_id(jvm, thread) == id,
            None => jvm.owns_monitor(thread, lock) == Some(true),
        };
        if let Some(owner) = known.owners.iter().find(|owner| is_it(owner.object())) {
            return Some(owner.clone());
        }
        let threads =
            self.virtual_threads(looker, scene, if id.is_some() { MOST_SEARCHED } else { MOST_ASKED });
        if id.is_some() || jvm.owns_monitor(known.wait.thread.object(), lock).is_some() {
            return threads
                .into_iter()
                .find(|thread| is_it(thread.object()))
                .map(|thread| Owner::Other(Arc::new(thread)));
        }
        // After an attach HotSpot does not say what a thread owns, but there may be only one that owns anything.
        let owners = Some(threads).filter(|threads| threads.len() < MOST_ASKED)?.into_iter();
        let mut inside = owners.map(|thread| Owner::Other(Arc::new(thread))).filter(|owner| {
            let frames = looker.sight(scene, owner.clone()).frames;
            !self.sections.frames_inside(jvm, scene.ids, &frames).is_empty()
        });
        inside.next().filter(|_| inside.next().is_none())
    }

    /// Up to `most` of those that the JDK keeps for its thread dumps.
    fn virtual_threads(
        &self,
        looker: &Looker,
        Scene { jvm, fields, .. }: Scene<'_>,
        most: usize,
    ) -> Vec<Global> {
        let Some(containers) = self.containers.get_or_init(|| Containers::find(jvm).ok()) else {
            return Vec::new();
        };
        let add = |threads: &mut Vec<Global>, jvm: Jvm<'_>, set: ThreadSet<'_>| {
            let chosen = set.choose(jvm, most.saturating_sub(threads.len()));
            threads.extend(chosen.into_iter().filter(|thread| fields.is_virtual(jvm, thread.object())));
        };
        let (mut threads, mut opened) = (Vec::new(), 0);
        containers.for_each_shared(jvm, &mut |jvm, set| add(&mut threads, jvm, set));
        for owner in looker.context.threads.running() {
            containers
                .for_each_scope(jvm, owner.object.object(), &mut |jvm, set| add(&mut threads, jvm, set));
        }
        while let Some(thread) = threads.get(opened) {
            opened += 1;
            if let Some(owner) =
                containers.has_scope(jvm, thread.object()).then(|| jvm.global(thread.object())).flatten()
            {
                containers.for_each_scope(jvm, owner.object(), &mut |jvm, set| add(&mut threads, jvm, set));
            }
        }
        threads
    }

    /// The owner's stack, or that of the thread to which the monitor has gone meanwhile.
    fn checked_sight(&mut self, looker: &mut Looker, scene: Scene<'_>, known: &Known, owner: Owner) -> Sight {
        let jvm = scene.jvm;
        // A stop of the world comes too late for a short hold, but gives the stacks of all who may hold it by then.
        let is_late = self.needs_stop(looker) && owner.named().is_some();
        let sights = if is_late {
            sights_of_users(looker, scene, known, owner.clone())
        } else {
            vec![looker.sight(scene, owner.clone())]
        };
        let mut first = None;
        for sight in sights {
            let inside = self.sections.frames_inside(jvm, scene.ids, &sight.frames);
            let is_holding = match first {
                None => !inside.is_empty() || sight.frames.len() == looker.most_frames(),
                Some(_) => inside.iter().any(|&place| known.takes_lock(sight.frames[place])),
            };
            if is_holding {
                // Only the owner is known to have this very lock, so no other's stack is used again.
                return Sight { is_holding, progress: sight.progress.filter(|_| first.is_none()), ..sight };
            }
            first.get_or_insert(sight);
        }
        first.unwrap_or(Sight {
            owner,
            progress: None,
            frames: Vec::new(),
            labels: Labels::new(),
            is_holding: false,
        })
    }
}

/// Of the owner, and then of the monitor's recent owners and some of its waiters.
fn sights_of_users(looker: &mut Looker, scene: Scene<'_>, known: &Known, owner: Owner) -> Vec<Sight> {
    let (jvm, open) = (scene.jvm, scene.waits.all());
    let waits = open.iter().filter(|wait| jvm.is_same(wait.lock.object(), known.wait.lock.object()));
    let waiters =
        waits.filter_map(|wait| looker.context.threads.get(wait.place.thread?)).take(MOST_REMEMBERED);
    let (progress, mut users) = (owner.progress(), vec![owner]);
    for thread in known.owners.iter().filter_map(Owner::named).chain(waiters) {
        if !users.iter().filter_map(Owner::listed).any(|user| Arc::ptr_eq(user, &thread)) {
            users.push(Owner::Listed(thread));
        }
    }
    let (objects, most_frames) = (Vec::from_iter(users.iter().map(Owner::object)), looker.most_frames());
    let labels = Vec::from_iter(users.iter().map(|user| user.labels(jvm)));
    let stacks = looker.stopping(|| scene.ids.stack_traces(jvm, &objects, most_frames)).unwrap_or_default();
    let sight = |((owner, labels), (_, frames)): ((Owner, Labels), (_, Frames<_>))| Sight {
        owner,
        progress,
        frames: frames.into_vec(),
        labels,
        is_holding: false,
    };
    users.into_iter().zip(labels).zip(stacks).map(sight).collect()
}
