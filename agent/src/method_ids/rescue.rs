//! Names the methods of queued samples as a collection begins, since it may unload them.
//!
//! The resolver is usually quicker, but on a busy machine it may not get a core in time.

use hprofrs_model::Map;
use parking_lot::Mutex;

use crate::jvmti::{Description, MethodId};

/// Each takes some system calls, while the program is stopped.
const MOST_IN_A_PAUSE: usize = 64;
/// The resolver never asks for some, as for those beyond `depth`.
const MOST_KEPT: usize = 1024;
const PLACE_BITS: u32 = 13;

pub struct Rescue(Mutex<Tables>);

/// Both are empty until they are needed, and after a release.
#[derive(Default)]
struct Tables {
    /// Some of the ids that have been described. One that another has pushed out only costs time.
    described: Vec<usize>,
    kept: Map<MethodId, Description>,
}

impl Tables {
    /// Gives whether it is new.
    fn mark(&mut self, method: MethodId) -> bool {
        if self.described.is_empty() {
            self.described = vec![0; 1 << PLACE_BITS];
        }
        let place = method.0.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (usize::BITS - PLACE_BITS);
        std::mem::replace(&mut self.described[place], method.0) != method.0
    }
}

impl Rescue {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    /// Serves one pause, and is `None` if it would have to wait. It may be called with any number, if `read` may.
    pub fn keeper(&self, read: impl Fn(MethodId) -> Option<Description>) -> Option<impl FnMut(MethodId)> {
        let (mut tables, mut left) = (self.0.try_lock()?, MOST_IN_A_PAUSE);
        Some(move |method| {
            if left == 0 || !tables.mark(method) {
                return;
            }
            left -= 1;
            let Some(description) = read(method) else { return };
            if tables.kept.len() == MOST_KEPT {
                tables.kept.drain(..MOST_KEPT / 2);
            }
            tables.kept.insert(method, description);
        })
    }

    /// `now` is what the JVM's memory says of the method.
    pub fn or_kept(&self, method: MethodId, now: Option<Description>) -> Option<Description> {
        let mut tables = self.0.lock();
        tables.mark(method);
        now.or_else(|| tables.kept.get(&method).cloned())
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
        ids().take(100).for_each(|id| _ = rescue.or_kept(id, read(id)));
        ids().flat_map(|id| [id; 3]).for_each(rescue.keeper(read).unwrap());
        let kept = ids().filter(|&id| rescue.or_kept(id, None) == read(id));
        assert!(kept.eq(ids().skip(100).take(MOST_IN_A_PAUSE)));
    }

    #[test]
    fn the_oldest_names_make_room() {
        let rescue = Rescue::new();
        (1..=5000).for_each(|number| rescue.keeper(read).unwrap()(MethodId(8 * number)));
        assert!(rescue.0.lock().kept.len() <= MOST_KEPT);
        assert_eq!([8, 8 * 5000].map(|id| rescue.or_kept(MethodId(id), None).is_some()), [false, true]);
    }
}
