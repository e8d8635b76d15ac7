//! The current thread's stack by our own walker, which takes a tenth of JVMTI's time.

use parking_lot::Mutex;

use crate::frame::{FrameKind, RawFrame};
use crate::jvmti::{Frames, Jvm};
use crate::stack_buffer::StackBuffer;
use crate::vm::CallbackWalker;

/// Which frames of a stack are wanted, from the innermost on.
#[derive(Clone, Copy)]
pub struct FrameRange {
    pub skipped: usize,
    /// So many of the first must have the index of their bytecode. The others may have a line instead.
    pub with_bytecodes: usize,
    pub most: usize,
}

impl FrameRange {
    pub fn of(most: usize) -> Self {
        Self { skipped: 0, with_bytecodes: 0, most }
    }
}

pub struct OwnStacks {
    pub walker: Box<dyn CallbackWalker>,
    /// They are only ever tried.
    buffers: [Mutex<StackBuffer>; 8],
}

impl OwnStacks {
    pub fn new(walker: Box<dyn CallbackWalker>) -> Self {
        Self { walker, buffers: std::array::from_fn(|_| Mutex::new(StackBuffer::new(0))) }
    }

    /// `None` where JVMTI must take it, or is as quick.
    pub fn take(
        &self,
        jvm: Jvm<'_>,
        FrameRange { skipped, with_bytecodes, most }: FrameRange,
    ) -> Option<Frames<RawFrame>> {
        const FEWEST_SPARED: usize = 8;
        if most < with_bytecodes + FEWEST_SPARED {
            return None;
        }
        let mut frames = {
            let mut buffer = self.buffers.iter().find_map(Mutex::try_lock)?;
            if buffer.limit() < skipped + most {
                *buffer = StackBuffer::new(skipped + most);
            }
            self.walker.walk(jvm, &mut buffer)?;
            let wanted = buffer.frames().get(skipped..)?;
            Frames::from_slice(&wanted[..most.min(wanted.len())])
        };
        if with_bytecodes > 0 {
            let inner = jvm.stack_trace_from(skipped, with_bytecodes, RawFrame::at_location).ok()?;
            for (walked, given) in frames.iter_mut().zip(inner) {
                *walked = Some(given).filter(|&given| have_one_method(*walked, given))?;
            }
        }
        Some(frames)
    }

    pub fn release(&self) {
        self.walker.release();
        self.buffers.iter().filter_map(Mutex::try_lock).for_each(|mut buffer| *buffer = StackBuffer::new(0));
    }
}

fn have_one_method(first: RawFrame, second: RawFrame) -> bool {
    matches!((first.kind(), second.kind()), (FrameKind::Java(one, _), FrameKind::Java(other, _)) if one == other)
}
