//! The threads that are blocked now, and the time of waits that the resolver has not yet taken.
//!
//! No table is locked while the JVM is called, which dropping a [`Blocking`] does.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::time::Instant;

use hprofrs_model::{LockKind, Map, Values, names};
use parking_lot::Mutex;

use crate::frame::{Marker, RawFrame};
use crate::jvmti::{Frames, Global};
use crate::threads::ThreadIndex;

const SHARDS: usize = 16;
/// Of one shard between two rounds. Further waits count without their stack.
const MOST_PLACES: usize = 1024;
/// Of one shard. Only virtual threads come in such numbers.
const MOST_BLOCKED: usize = 1 << 13;

/// Where time is booked.
#[derive(PartialEq, Eq, Hash)]
pub struct Place {
    pub kind: LockKind,
    pub signature: String,
    pub thread: Option<ThreadIndex>,
    pub frames: Frames<RawFrame>,
}

/// One wait for a lock.
pub struct Blocking {
    pub thread_id: i64,
    pub thread: Global,
    pub lock: Global,
    pub place: Arc<Place>,
    pub began: Instant,
    /// It has been followed in search of a deadlock.
    pub is_examined: AtomicBool,
    /// How many times in a row the thread was seen to wait no longer.
    pub doubts: AtomicU8,
}

struct Open {
    blocking: Arc<Blocking>,
    booked_until: Option<Instant>,
}

#[derive(Default)]
struct Shard {
    /// A virtual thread may meet a monitor while it parks.
    open: Map<(i64, LockKind), Open>,
    times: Times,
    /// The latest wait of a virtual thread for a monitor that has ended. The thread may hold that now.
    entered: Option<Arc<Blocking>>,
}

#[derive(Default)]
struct Times(Map<Arc<Place>, Values>);

impl Times {
    /// Books a wait up to `now`. It counts once, however often it is booked.
    fn book(&mut self, open: &mut Open, now: Instant) {
        let from = open.booked_until.unwrap_or(open.blocking.began);
        let count = open.booked_until.replace(now.max(from)).is_none().into();
        let mut place = open.blocking.place.clone();
        if self.0.len() >= MOST_PLACES && !self.0.contains_key(&place) {
            let frames = Frames::from_slice(&[Marker::QueueFull.into()]);
            place =
                Arc::new(Place { kind: place.kind, signature: names::UNKNOWN.into(), thread: None, frames });
        }
        let blocked_ns = now.saturating_duration_since(from).as_nanos() as u64;
        *self.0.entry(place).or_default() += Values::new(blocked_ns, count);
    }
}

#[derive(Default)]
pub struct Waits([Mutex<Shard>; SHARDS]);

impl Waits {
    fn shard(&self, thread_id: i64) -> &Mutex<Shard> {
        &self.0[thread_id as usize % SHARDS]
    }

    /// False if there is no room.
    pub fn begin(&self, blocking: Blocking) -> bool {
        let (key, blocking) = ((blocking.thread_id, blocking.place.kind), Arc::new(blocking));
        let mut shard = self.shard(key.0).lock();
        let has_room = shard.open.len() < MOST_BLOCKED;
        let _replaced =
            has_room.then(|| shard.open.insert(key, Open { blocking: blocking.clone(), booked_until: None }));
        drop(shard);
        has_room
    }

    pub fn end(&self, thread_id: i64, kind: LockKind, now: Instant) {
        let mut shard = self.shard(thread_id).lock();
        let mut ended = shard.open.swap_remove(&(thread_id, kind));
        ended.iter_mut().for_each(|open| shard.times.book(open, now));
        let entered =
            ended.as_ref().filter(|open| kind == LockKind::Monitor && open.blocking.place.thread.is_none());
        let _replaced = entered.and_then(|open| shard.entered.replace(open.blocking.clone()));
        drop(shard);
    }

    /// For a wait whose end will never be told. The caller's handle outlasts the lock.
    pub fn abandon(&self, blocking: &Arc<Blocking>) {
        let open = &mut self.shard(blocking.thread_id).lock().open;
        open.retain(|_, open| !Arc::ptr_eq(&open.blocking, blocking));
    }

    pub fn of_thread(&self, thread_id: i64, kind: LockKind) -> Option<Arc<Blocking>> {
        self.shard(thread_id).lock().open.get(&(thread_id, kind)).map(|open| open.blocking.clone())
    }

    /// A recent wait of a virtual thread, for the sake of its handle to the thread.
    pub fn any_of_thread(&self, thread_id: i64) -> Option<Arc<Blocking>> {
        let entered = self.shard(thread_id).lock().entered.clone();
        let open = || {
            [LockKind::Monitor, LockKind::Concurrent]
                .into_iter()
                .find_map(|kind| self.of_thread(thread_id, kind))
        };
        entered.filter(|wait| wait.thread_id == thread_id).or_else(open)
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|shard| shard.lock().open.len()).sum()
    }

    /// Each of the `count` has the same chance. `None` if too many have ended since they were counted.
    pub fn pick(&self, count: usize) -> Option<Arc<Blocking>> {
        let mut place = fastrand::usize(..count.max(1));
        self.0.iter().find_map(|shard| {
            let open = &shard.lock().open;
            let picked = open.get_index(place).map(|(_, open)| open.blocking.clone());
            place = place.saturating_sub(open.len());
            picked
        })
    }

    pub fn all(&self) -> Vec<Arc<Blocking>> {
        let of_shard = |shard: &Mutex<Shard>| {
            Vec::from_iter(shard.lock().open.values().map(|open| open.blocking.clone()))
        };
        self.0.iter().flat_map(of_shard).collect()
    }

    /// Books the waits that go on, so that one that never ends still shows.
    pub fn book_open(&self, now: Instant) {
        for shard in &self.0 {
            let mut shard = shard.lock();
            let Shard { open, times, entered } = &mut *shard;
            open.values_mut().for_each(|open| times.book(open, now));
            let _forgotten = entered.take();
            drop(shard);
        }
    }

    /// For times that stay beyond a round, after which the index of a thread that has ended is another's.
    pub fn forget_threads(&self, has_ended: impl Fn(ThreadIndex) -> bool) {
        for shard in &self.0 {
            let times = &mut shard.lock().times.0;
            let ended = Vec::from_iter(times.extract_if(.., |place, _| place.thread.is_some_and(&has_ended)));
            for (place, time) in ended {
                let (signature, frames) = (place.signature.clone(), place.frames.clone());
                *times
                    .entry(Arc::new(Place { signature, frames, thread: None, kind: place.kind }))
                    .or_default() += time;
            }
        }
    }

    pub fn take_times(&self) -> impl Iterator<Item = (Arc<Place>, Values)> {
        self.0.iter().flat_map(|shard| std::mem::take(&mut shard.lock().times.0))
    }

    pub fn clear(&self) {
        for shard in &self.0 {
            let _taken = std::mem::take(&mut *shard.lock());
        }
    }
}
