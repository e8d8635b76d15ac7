//! A stretch of one thread's time, and what it was spent on.

use std::hash::BuildHasher;
use std::sync::Arc;

use hprofrs_model::names::pool_name;

use crate::frame::{Marker, RawFrame};
use crate::threads::ThreadIndex;

/// Innermost first, and then the labels. Empty for a thread with no Java frame, whose time is not booked.
pub type Frames = Arc<[RawFrame]>;

/// A stack with these labels in place of its own. One that is empty stays so.
pub fn labelled(stack: &[RawFrame], labels: &[RawFrame]) -> Frames {
    let (frames, _) = RawFrame::split_labels(stack);
    frames.iter().chain(if frames.is_empty() { &[] } else { labels }).copied().collect()
}

#[derive(Clone, PartialEq, Eq)]
pub struct Activity {
    pub frames: Frames,
    /// The thread ran, and the signal walker is to say where. The frames serve only if it cannot.
    pub awaits_walker: bool,
}

impl From<Marker> for Activity {
    fn from(marker: Marker) -> Self {
        Self { frames: [marker.into()].into(), awaits_walker: false }
    }
}

/// Threads that the profile does not tell apart, so that one's stack may stand for another's.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Pool(pub u64);

impl Pool {
    pub fn of(thread_name: &str) -> Self {
        Self(foldhash::quality::FixedState::default().hash_one(pool_name(thread_name)))
    }
}

pub struct Booking {
    pub thread: ThreadIndex,
    pub pool: Option<Pool>,
    pub activity: Activity,
    pub ticks: u64,
    /// False if the thread has not run since its last booking.
    pub has_run: bool,
}
