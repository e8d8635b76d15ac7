//! Names the methods of queued samples as a collection begins, since it may unload them.
//!
//! The resolver is usually quicker, but on a busy machine it may not get a core in time.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use hprofrs_model::Map;
use parking_lot::Mutex;

use crate::jvmti::{Description, MethodId};

/// Each takes some system calls, while the program is stopped.
const MOST_IN_A_PAUSE: usize = 64;
/// The resolver never asks for some, as for those beyond `depth`.
const MOST_KEPT: usize = 1024;
const PLACE_BITS: u32 = 13;

pub struct Rescue {
    /// Some of the ids that have been described. One that another has pushed out only costs time.
    described: Box<[AtomicUsize]>,
    kept: Mutex<Map<MethodId, Description>>,
}

impl Rescue {
    pub fn new() -> Self {
        Self {
            described: (0..1 << PLACE_BITS).map(|_| AtomicUsize::new(0)).collect(),
            kept: Mutex::default(),
        }
    }

    fn place(&self, method: MethodId) -> &AtomicUsize {
        &self.described[method.0.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (usize::BITS - PLACE_BITS)]
    }

    /// Serves one pause. What it gives may be called with any number, if `read` may.
    pub fn keeper(&self, read: impl Fn(MethodId) -> Option<Description>) -> impl FnMut(MethodId) {
        let mut left = MOST_IN_A_PAUSE;
        move |method| {
            if left == 0 || self.place(method).swap(method.0, Relaxed) == method.0 {
                return;
            }
            left -= 1;
            let Some(description) = read(method) else { return };
            let mut kept = self.kept.lock();
            if kept.len() == MOST_KEPT {
                kept.drain(..MOST_KEPT / 2);
            }
            kept.insert(method, description);
        }
    }

    /// `now` is what the JVM's memory says of the method.
    pub fn or_kept(&self, method: MethodId, now: Option<Description>) -> Option<Description> {
        self.place(method).store(method.0, Relaxed);
        now.or_else(|| self.kept.lock().get(&method).cloned())
    }

    pub fn release(&self) {
        *self.kept.lock() = Map::default();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jvmti::MethodInfo;

    fn read(method: MethodId) -> Option<Description> {
        Some(Description::new(MethodInfo::bare("a.B", &method.0.to_string()), Vec::new()))
    }

    #[test]
    fn a_pause_is_spent_on_methods_that_have_no_name_yet() {
        let (rescue, ids) = (Rescue::new(), || (1..=200).map(|number| MethodId(8 * number)));
        ids().take(100).for_each(|id| _ = rescue.or_kept(id, read(id)));
        ids().flat_map(|id| [id; 3]).for_each(rescue.keeper(read));
        let kept = ids().filter(|&id| rescue.or_kept(id, None) == read(id));
        assert!(kept.eq(ids().skip(100).take(MOST_IN_A_PAUSE)));
    }

    #[test]
    fn the_oldest_names_make_room() {
        let rescue = Rescue::new();
        (1..=5000).for_each(|number| rescue.keeper(read)(MethodId(8 * number)));
        assert!(rescue.kept.lock().len() <= MOST_KEPT);
        assert_eq!([8, 8 * 5000].map(|id| rescue.or_kept(MethodId(id), None).is_some()), [false, true]);
    }
}
