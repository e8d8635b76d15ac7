//! Names the methods of queued samples as a collection begins, since it may unload them.
//!
//! The resolver is usually quicker, but on a busy machine it may not get a core in time.

use hprofrs_model::Map;
use parking_lot::Mutex;

use crate::jvmti::{Description, MethodId};

/// Each takes some system calls, while the program is stopped.
const MOST_IN_A_PAUSE: usize = 64;
/// The oldest make room.
const MOST_KEPT: usize = 1024;
const PLACE_BITS: u32 = 13;

pub struct Rescue(Mutex<Tables>);

/// Both are empty until they are needed, and after a release.
#[derive(Default)]
struct Tables {
    /// Some of the ids that the resolver has named, or that could not be read. One that another has pushed out only costs time.
    settled: Vec<usize>,
    kept: Map<MethodId, Description>,
}

impl Tables {
    fn place(&mut self, method: MethodId) -> &mut usize {
        if self.settled.is_empty() {
            self.settled = vec![0; 1 << PLACE_BITS];
        }
        &mut self.settled[method.0.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (usize::BITS - PLACE_BITS)]
    }
}

impl Rescue {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    /// Serves one pause, and is `None` if it would have to wait. It may be called with any number, if `read` may.
    pub fn keeper(&self, read: impl Fn(MethodId) -> Option<Description>) -> Option<impl FnMut(MethodId)> {
        let (mut tables, mut left) = (self.0.try_lock()?, MOST_IN_A_PAUSE);
        Some(move |method: MethodId| {
            if left == 0 || *tables.place(method) == method.0 || tables.kept.contains_key(&method) {
                return;
            }
            left -= 1;
            let Some(description) = read(method) else { return *tables.place(method) = method.0 };
            if tables.kept.len() == MOST_KEPT {
                tables.kept.drain(..MOST_KEPT / 2);
            }
            tables.kept.insert(method, description);
        })
    }

    pub fn kept(&self, method: MethodId) -> Option<Description> {
        self.0.lock().kept.get(&method).cloned()
    }

    pub fn note_named(&self, method: MethodId) {
        *self.0.lock().place(method) = method.0;
    }

    pub fn forget_named(&self) {
        self.0.lock().settled = Vec::new();
    }

    pub fn release(&self) {
        *self.0.lock() = Tables::default();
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
        ids().take(100).for_each(|id| rescue.note_named(id));
        ids().flat_map(|id| [id; 3]).for_each(rescue.keeper(read).unwrap());
        let kept = ids().filter(|&id| rescue.kept(id) == read(id));
        assert!(kept.eq(ids().skip(100).take(MOST_IN_A_PAUSE)));
        assert!(rescue.kept(MethodId(8)).is_none());
        rescue.forget_named();
        ids().for_each(rescue.keeper(read).unwrap());
        assert!(rescue.kept(MethodId(8)).is_some());
    }

    #[test]
    fn the_oldest_names_make_room() {
        let rescue = Rescue::new();
        (1..=5000).for_each(|number| rescue.keeper(read).unwrap()(MethodId(8 * number)));
        assert!(rescue.0.lock().kept.len() <= MOST_KEPT);
        assert_eq!([8, 8 * 5000].map(|id| rescue.kept(MethodId(id)).is_some()), [false, true]);
    }
}
