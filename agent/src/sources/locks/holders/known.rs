//! What a look finds, and what earlier looks have shown of a lock.

use std::sync::Arc;
use std::time::Instant;

use hprofrs_model::Values;

use crate::frame::{FrameKind, Marker, RawFrame};
use crate::jvmti::{Global, Jvm, MethodId, Object};
use crate::labels::{self, Labels};
use crate::sources::locks::waits::{Blocking, Place};
use crate::threads::JavaThread;

/// Of the methods and of the holders that are remembered for a lock.
pub const MOST_REMEMBERED: usize = 16;

pub struct Sample {
    /// Of a wait for the lock.
    pub place: Arc<Place>,
    pub holder: Holder,
    /// The waited nanoseconds that it stands for, and the looks.
    pub values: Values,
}

pub struct Holder {
    /// `None` for a virtual thread, and where there is no holder to name.
    pub thread: Option<Arc<JavaThread>>,
    pub is_virtual: bool,
    pub frames: Vec<RawFrame>,
}

impl From<Marker> for Holder {
    fn from(marker: Marker) -> Self {
        Self { thread: None, is_virtual: false, frames: vec![marker.into()] }
    }
}

#[derive(Clone)]
pub enum Owner {
    /// Or the virtual thread that it carries.
    Listed(Arc<JavaThread>),
    Other(Arc<Global>),
}

impl Owner {
    pub fn object(&self) -> Object<'_> {
        match self {
            Self::Listed(thread) => thread.object.object(),
            Self::Other(thread) => thread.object(),
        }
    }

    pub fn listed(&self) -> Option<&Arc<JavaThread>> {
        if let Self::Listed(thread) = self { Some(thread) } else { None }
    }

    /// A carrier is not named, as it is not for a wait.
    pub fn named(&self) -> Option<Arc<JavaThread>> {
        self.listed().filter(|thread| !thread.is_carrier()).cloned()
    }

    pub fn labels(&self, jvm: Jvm<'_>) -> Labels {
        match self {
            Self::Listed(thread) => thread.labels().frames().collect(),
            Self::Other(thread) => labels::of_virtual_thread(jvm, thread.object()),
        }
    }

    /// Changes whenever the thread has run.
    pub fn progress(&self) -> Option<u64> {
        self.listed()?.ids.os_thread.progress()
    }
}

/// A stack, which holds for as long as its thread does not run.
pub struct Sight {
    pub owner: Owner,
    pub progress: Option<u64>,
    pub frames: Vec<RawFrame>,
    pub labels: Labels,
    pub is_holding: bool,
}

impl Sight {
    pub fn is_current(&self) -> bool {
        self.progress.is_some() && self.progress == self.owner.progress()
    }
}

/// What earlier looks have shown of a lock. Each list has the latest first.
pub struct Known {
    pub wait: Arc<Blocking>,
    pub seen: Instant,
    /// Those that have waited for it or released it.
    pub methods: Vec<MethodId>,
    pub owners: Vec<Owner>,
    pub last: Option<Sight>,
}

impl Known {
    pub fn learn(&mut self, frame: Option<&RawFrame>) {
        if let Some(FrameKind::Java(method, _)) = frame.map(|frame| frame.kind()) {
            put_first(&mut self.methods, method, |known| *known == method);
        }
    }

    pub fn takes_lock(&self, frame: RawFrame) -> bool {
        matches!(frame.kind(), FrameKind::Java(method, _) if self.methods.contains(&method))
    }
}

pub fn put_first<T>(list: &mut Vec<T>, item: T, is_same: impl Fn(&T) -> bool) {
    list.retain(|known| !is_same(known));
    list.truncate(MOST_REMEMBERED - 1);
    list.insert(0, item);
}

/// `held_at` is the place of the frame that has the lock, if that is known.
pub fn holder(
    thread: Option<Arc<JavaThread>>,
    mut frames: Vec<RawFrame>,
    labels: &[RawFrame],
    held_at: Option<usize>,
) -> Holder {
    match held_at {
        Some(place) => frames.insert(place, Marker::Held.into()),
        None if frames.is_empty() => frames.push(Marker::UnknownHolder.into()),
        None => {}
    }
    frames.extend(labels);
    Holder { is_virtual: thread.is_none(), thread, frames }
}
