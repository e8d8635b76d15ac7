//! Where a signal handler puts the stack that it walks.

use crate::frame::RawFrame;
use crate::labels::{MOST_KEYS, ThreadLabels};

/// A frame as `AsyncGetCallTrace` writes it.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CallFrame {
    pub bytecode_index: i32,
    pub method: usize,
}

/// Room for one stack, innermost frame first, allocated ahead of the signal.
pub struct StackBuffer {
    frames: Vec<RawFrame>,
    /// Where `AsyncGetCallTrace` writes. Only its capacity is used.
    pub calls: Vec<CallFrame>,
    /// Whether the thread ran Java code or the JVM's, and neither native code nor a wait, if the walker can tell.
    pub is_in_jvm: Option<bool>,
    limit: usize,
}

impl StackBuffer {
    pub fn new(limit: usize) -> Self {
        // The second half is for `prepend`.
        Self {
            frames: Vec::with_capacity(2 * limit + MOST_KEYS),
            calls: Vec::with_capacity(limit),
            is_in_jvm: None,
            limit,
        }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn frames(&self) -> &[RawFrame] {
        &self.frames
    }

    pub fn frames_mut(&mut self) -> &mut [RawFrame] {
        &mut self.frames
    }

    pub fn clear(&mut self) {
        self.frames.clear();
    }

    pub fn is_full(&self) -> bool {
        self.frames.len() == self.limit
    }

    /// What `add` pushes becomes the innermost frames, at the cost of the outermost.
    pub fn prepend(&mut self, add: impl FnOnce(&mut Self)) {
        let (limit, outer) = (self.limit, self.frames.len());
        self.limit += outer;
        add(self);
        self.limit = limit;
        if self.frames.len() > outer {
            self.frames.rotate_left(outer);
            self.frames.truncate(limit);
        }
    }

    /// Comes last.
    pub fn add_labels(&mut self, labels: &ThreadLabels) {
        let room = self.frames.capacity() - self.frames.len();
        labels.frames().take(room).for_each(|label| self.frames.push(label));
    }

    /// False, with nothing added, once the buffer is full.
    #[inline(always)]
    pub fn push(&mut self, frame: RawFrame) -> bool {
        // The second test never fails, and spares each caller the code that would grow the vector.
        let has_room = self.frames.len() < self.limit && self.frames.len() < self.frames.capacity();
        if has_room {
            self.frames.push(frame);
        }
        has_room
    }
}
