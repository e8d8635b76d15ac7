//! Moves a virtual thread's labels onto each carrier that mounts it, and off again.
//!
//! The JVM's events for that make every mount dearer, so they are on only once a virtual thread has set a label.

use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, SeqCst};

use hprofrs_model::Map;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::cells::{self, Labels};
use super::table::LabelId;
use crate::frame::RawFrame;
use crate::jvmti::{self, JavaVm, Jvm, MOUNT_EVENTS, MountListener, Object};

const SHARDS: usize = 64;
/// The id of no thread.
const FORGOTTEN: i64 = -1;

#[derive(Default)]
#[repr(align(64))]
struct Shard(Mutex<Map<i64, SmallVec<[LabelId; 4]>>>);

/// The labels of the threads that are on no carrier, by thread id.
struct Unmounted([Shard; SHARDS]);

static UNMOUNTED: LazyLock<Unmounted> =
    LazyLock::new(|| Unmounted(std::array::from_fn(|_| Shard::default())));
static ARE_FOLLOWED: AtomicBool = AtomicBool::new(false);

impl Unmounted {
    fn shard(&self, thread_id: i64) -> &Shard {
        &self.0[thread_id as usize % SHARDS]
    }
}

impl MountListener for Unmounted {
    fn mounted(&self, thread_id: i64) {
        let ids = self.shard(thread_id).0.lock().swap_remove(&thread_id);
        if let Some((ids, own)) = ids.and_then(|ids| Some((ids, cells::own()?))) {
            ids.into_iter().for_each(|id| _ = own.swap(id, thread_id));
        }
    }

    fn unmounting(&self) {
        let Some(own) = cells::own_if_any().filter(|own| own.virtual_thread() != 0) else { return };
        let (thread_id, ids) = (own.virtual_thread(), SmallVec::from_iter(own.ids()));
        if !ids.is_empty() {
            self.shard(thread_id).0.lock().insert(thread_id, ids);
        }
        own.clear();
    }

    /// JVMs differ in whether the last unmount comes before this or after.
    fn ending(&self, thread_id: i64) {
        self.unmounting();
        self.shard(thread_id).0.lock().swap_remove(&thread_id);
    }
}

#[inline]
pub fn are_followed() -> bool {
    ARE_FOLLOWED.load(Acquire)
}

/// Several threads may do so at once, and then none waits for another.
pub fn follow(vm: JavaVm) -> jvmti::Result<()> {
    MOUNT_EVENTS.listen(vm, &*UNMOUNTED).inspect(|()| ARE_FOLLOWED.store(true, SeqCst))
}

/// Without the events, a label would stay with the carrier. The jar may be about to store one more, so the cell is marked
/// for [`begin`].
pub fn forget() {
    clear_carriers(FORGOTTEN);
}

pub fn begin() {
    clear_carriers(0);
}

fn clear_carriers(mark: i64) {
    ARE_FOLLOWED.store(false, SeqCst);
    MOUNT_EVENTS.stop();
    cells::for_each(|cell| {
        if cell.virtual_thread() != 0 {
            cell.clear_for(mark);
        }
    });
    UNMOUNTED.0.iter().for_each(|shard| *shard.0.lock() = Map::default());
}

pub fn ids_in_use() -> impl Iterator<Item = LabelId> {
    UNMOUNTED.0.iter().flat_map(|shard| Vec::from_iter(shard.0.lock().values().flatten().copied()))
}

/// The labels of a virtual thread, wherever it is.
pub fn of_virtual_thread(jvm: Jvm<'_>, thread: Object<'_>) -> Labels {
    let Some(thread_id) = are_followed().then(|| jvm.thread_id(thread)).flatten() else {
        return Labels::new();
    };
    let unmounted = UNMOUNTED.shard(thread_id).0.lock().get(&thread_id).cloned();
    let mut labels = Labels::from_iter(unmounted.into_iter().flatten().map(|id| RawFrame::label(id.0)));
    if labels.is_empty() {
        cells::for_each(|cell| {
            if cell.virtual_thread() == thread_id {
                labels = cell.frames().collect();
            }
        });
    }
    labels
}
