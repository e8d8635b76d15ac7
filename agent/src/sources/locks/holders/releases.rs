//! The stack of a thread that releases the watched lock of `java.util.concurrent`, which it takes itself.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::context::Context;
use crate::frame::RawFrame;
use crate::jvmti::{Frames, Global, Jvm, Object};
use crate::labels::{self, Labels};
use crate::method_ids::FrameRange;
use crate::sources::locks::deadlocks::Scene;
use crate::sources::locks::stacks::MOST_INNER_FRAMES;
use crate::threads::JavaThread;

pub struct Release {
    lock: Global,
    /// `None` for a virtual thread.
    pub thread: Option<Arc<JavaThread>>,
    pub frames: Frames<RawFrame>,
    pub labels: Labels,
}

/// The latest. It is dropped outside the lock, because that calls the JVM.
#[derive(Default)]
pub struct Releases(Mutex<Option<Release>>);

impl Releases {
    pub fn note(
        &self,
        context: &Context,
        Scene { jvm, ids, fields, .. }: Scene<'_>,
        thread: Object<'_>,
        lock: Object<'_>,
    ) {
        let frames =
            ids.own_stack(jvm, FrameRange::of(context.options.frames_to_capture() + MOST_INNER_FRAMES));
        let labels = labels::current().collect();
        let index = context.threads.current().filter(|_| !fields.is_virtual(jvm, thread));
        let thread = index.and_then(|index| context.threads.get(index));
        self.replace(jvm.global(lock).map(|lock| Release { lock, thread, frames, labels }));
    }

    pub fn take(&self, jvm: Jvm<'_>, lock: Object<'_>) -> Option<Release> {
        self.replace(None).filter(|release| jvm.is_same(release.lock.object(), lock))
    }

    pub fn clear(&self) {
        self.replace(None);
    }

    fn replace(&self, release: Option<Release>) -> Option<Release> {
        std::mem::replace(&mut *self.0.lock(), release)
    }
}
