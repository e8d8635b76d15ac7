//! Finds deadlocks while the program runs, so that the profile of a JVM that had to be killed names them.
//!
//! From each wait that has lasted, it goes once to the lock's holder, to the lock that the holder waits for, and
//! so on. The last thread to join a cycle finds it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hprofrs_model::names::java_class_name;
use hprofrs_model::{DeadlockedThread, LockKind, Map, Set};

use super::stacks::{MOST_INNER_FRAMES, Trimmer};
use super::waits::{Blocking, Waits};
use crate::frame::RawFrame;
use crate::jvmti::monitors::{LockFields, StuckThread};
use crate::jvmti::{Global, Jvm, Object, Wait};
use crate::method_ids::MethodIds;
use crate::resolver::Resolver;
use crate::writer::Record;

/// Asking who holds a monitor pauses the program, so other locks wait for the next search.
const MOST_LOCKS_PER_SEARCH: usize = 16;
const LONGEST_CHAIN: usize = 64;
const MOST_VIRTUAL_HOLDERS: usize = 1024;
const MOST_DEADLOCKS: usize = 64;
const MOST_FRAMES: usize = 32;

#[derive(Default)]
pub struct Deadlocks {
    found: Vec<Vec<(DeadlockedThread, Vec<RawFrame>)>>,
    /// How many of those the current file has.
    reported: usize,
    members: Set<i64>,
    /// Threads that were blocked before recording began, and are yet to be followed.
    older: Vec<Global>,
    /// By thread id. After an attach, HotSpot's JVMTI does not say which monitor such a thread waits for.
    stuck: Map<i64, StuckThread>,
}

/// What a search needs of the JVM and of the source.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub ids: &'a MethodIds,
    pub jvm: Jvm<'a>,
    pub fields: &'a LockFields,
    pub waits: &'a Waits,
}

/// A thread's wait for another.
struct Edge {
    kind: LockKind,
    lock_class: String,
    holder: Global,
    /// If the start of the wait was seen.
    blocking: Option<Arc<Blocking>>,
}

impl Deadlocks {
    /// For a late start. It may run Java code. Gives whether any thread is blocked.
    pub fn adopt_older_waits(&mut self, scene: Scene<'_>) -> bool {
        let (jvm, mut lacks_monitor) = (scene.jvm, false);
        for thread in jvm.all_threads().unwrap_or_default() {
            let _ = jvm.local_frame(|jvm| {
                let is_blocked = match jvm.thread_state(thread).wait() {
                    Some(Wait::Monitor) => {
                        lacks_monitor |= jvm.contended_monitor(thread).is_none();
                        true
                    }
                    _ => self.edge(Scene { jvm, ..scene }, thread).is_some(),
                };
                self.older.extend(is_blocked.then(|| jvm.global(thread)).flatten());
            });
        }
        if lacks_monitor {
            self.stuck =
                jvm.stuck_threads().into_iter().flatten().map(|thread| (thread.id, thread)).collect();
        }
        !self.older.is_empty()
    }

    pub fn search(&mut self, scene: Scene<'_>, open: &[Arc<Blocking>], least_age: Duration) {
        let mut followed: Vec<&Global> = Vec::new();
        for wait in open.iter().filter(|wait| !wait.is_examined.load(Relaxed)) {
            if wait.began.elapsed() < least_age {
                continue;
            }
            if !followed.iter().any(|lock| scene.jvm.is_same(lock.object(), wait.lock.object())) {
                if followed.len() == MOST_LOCKS_PER_SEARCH {
                    break;
                }
                followed.push(&wait.lock);
                let holder = holder(scene, wait.lock.object(), wait.place.kind);
                holder.into_iter().for_each(|holder| self.follow(scene, holder));
            }
            wait.is_examined.store(true, Relaxed);
        }
        for thread in self.older.split_off(self.older.len().saturating_sub(MOST_LOCKS_PER_SEARCH)) {
            self.follow(scene, thread);
        }
    }

    fn follow(&mut self, scene: Scene<'_>, first: Global) {
        let mut path: Map<i64, (Global, Edge)> = Map::default();
        let mut thread = first;
        let start = loop {
            let id = scene.fields.thread_id(scene.jvm, thread.object());
            if let Some(start) = path.get_index_of(&id) {
                break start;
            }
            if path.len() == LONGEST_CHAIN || self.members.contains(&id) || self.found.len() == MOST_DEADLOCKS
            {
                return;
            }
            let Some(edge) = self.edge(scene, thread.object()) else { return };
            let Some(next) = scene.jvm.global(edge.holder.object()) else { return };
            path.insert(id, (std::mem::replace(&mut thread, next), edge));
        };
        // The threads ran while we looked. If each is still in the same wait, none has let go of a lock.
        let cycle = &path[start..];
        let still_holds = |(thread, edge): &(Global, Edge)| {
            self.edge(scene, thread.object()).is_some_and(|now| {
                now.blocking.as_ref().map(Arc::as_ptr) == edge.blocking.as_ref().map(Arc::as_ptr)
                    && scene.jvm.is_same(now.holder.object(), edge.holder.object())
            })
        };
        if (0..2).all(|_| cycle.values().rev().all(still_holds)) {
            self.members.extend(cycle.keys());
            self.found
                .push(cycle.iter().map(|(&id, (thread, edge))| describe(scene, id, thread, edge)).collect());
        }
    }

    /// `None` if the thread runs, or will in time.
    fn edge(&self, scene: Scene<'_>, thread: Object<'_>) -> Option<Edge> {
        let Scene { jvm, fields, waits, .. } = scene;
        let (id, state) = (fields.thread_id(jvm, thread), jvm.thread_state(thread));
        let kind = match state.wait()? {
            Wait::Monitor => LockKind::Monitor,
            Wait::Park if state.has_no_timeout() => LockKind::Concurrent,
            _ => return None,
        };
        let blocking = waits.of_thread(id, kind);
        let lock_and_holder = |jvm: Jvm<'_>| {
            let lock = match (&blocking, kind) {
                (Some(blocking), _) => Some(blocking.lock.object()),
                (None, LockKind::Monitor) => jvm.contended_monitor(thread),
                (None, LockKind::Concurrent) => fields.park_blocker(jvm, thread),
            };
            let Some(lock) = lock else {
                let stuck = self.stuck.get(&id)?;
                let mut threads = jvm.all_threads().ok()?.into_iter();
                let holder = threads.find(|&thread| fields.thread_id(jvm, thread) == stuck.holder_id)?;
                return Some((stuck.lock_class.clone(), jvm.global(holder)?));
            };
            let holder = holder(scene, lock, kind)?;
            // A thread that has just got its monitor may still count as blocked.
            let has_entered = kind == LockKind::Monitor && jvm.is_same(holder.object(), thread);
            Some((jvm.signature_of(lock).filter(|_| !has_entered)?, holder))
        };
        let (class, holder) = jvm.local_frame(lock_and_holder).ok()??;
        Some(Edge { kind, lock_class: java_class_name(&class).into_owned(), holder, blocking })
    }

    pub fn report(
        &mut self,
        Scene { jvm, ids, .. }: Scene<'_>,
        resolver: &mut Resolver,
        trimmer: &mut Trimmer,
    ) {
        for deadlock in &self.found[std::mem::replace(&mut self.reported, self.found.len())..] {
            let threads = deadlock.iter().map(|(thread, frames)| {
                let mut frames = trimmer.trim(jvm, ids, thread.kind, frames);
                frames.truncate(MOST_FRAMES);
                (thread.clone(), resolver.stack(jvm, None, &frames))
            });
            let record = Record::Deadlock(threads.collect());
            resolver.push(record);
            resolver.flush_now();
        }
    }

    /// A deadlock lasts, so each file names it.
    pub fn begin_file(&mut self) {
        self.reported = 0;
    }
}

fn holder(scene: Scene<'_>, lock: Object<'_>, kind: LockKind) -> Option<Global> {
    let Scene { jvm, fields, waits, .. } = scene;
    if kind == LockKind::Concurrent {
        return jvm.local_frame(|jvm| jvm.global(fields.exclusive_owner(jvm, lock)?)).ok()?;
    }
    // The JVM does not name a virtual thread as a monitor's owner. One matters only if it is blocked itself.
    let open = waits.all();
    let others =
        open.iter().filter(|wait| !jvm.is_same(wait.lock.object(), lock)).map(|wait| wait.thread.object());
    match others
        .filter(|&thread| fields.is_virtual(jvm, thread))
        .take(MOST_VIRTUAL_HOLDERS)
        .find(|&thread| jvm.owns_monitor(thread, lock) == Some(true))
    {
        Some(thread) => jvm.global(thread),
        None => jvm.local_frame(|jvm| jvm.global(jvm.monitor_usage(lock)?.owner?)).ok()?,
    }
}

fn describe(
    Scene { jvm, ids, .. }: Scene<'_>,
    id: i64,
    thread: &Global,
    edge: &Edge,
) -> (DeadlockedThread, Vec<RawFrame>) {
    let name = jvm.thread_name(thread.object()).ok().filter(|name| !name.is_empty());
    let name = name.unwrap_or_else(|| format!("#{id}"));
    let frames = match &edge.blocking {
        Some(blocking) => blocking.place.frames.clone(),
        None => ids.stack_trace(jvm, thread.object(), MOST_FRAMES + MOST_INNER_FRAMES).unwrap_or_default(),
    };
    let described =
        DeadlockedThread { name, lock_class: edge.lock_class.clone(), kind: edge.kind, stack: Vec::new() };
    (described, frames.into_vec())
}
