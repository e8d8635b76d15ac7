//! Samples allocations by probes in the bytecode, where the JVM has no event for that which can be trusted.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use hprofrs_bytecode::allocations::{self, Origin, STRIPES};
use hprofrs_bytecode::{Helper, is_chained_constructor_call};
use hprofrs_model::Map;
use parking_lot::RwLock;

use crate::context::Context;
use crate::frame::{FrameKind, Position, RawFrame};
use crate::jvmti::probes::AllocationListener;
use crate::jvmti::rewriting::is_helper;
use crate::jvmti::{Capability, Description, Frames, Jvm, Object};
use crate::method_ids::{FrameRange, MethodIds};
use crate::rewriting::Rewriter;

/// Besides that of `Object`, most objects run no more.
const USUAL_CONSTRUCTORS: usize = 2;

pub struct ProbeSampler {
    ids: &'static MethodIds,
    pub rewriter: Rewriter<dyn AllocationListener>,
    /// Whether a frame is part of the allocation itself: the helper's, or a constructor that calls the next.
    inner_frames: RwLock<Map<RawFrame, bool>>,
}

/// For each stripe, the interval from which its current gap was drawn. Like the helper's countdowns, they serve one
/// session after another.
pub static DRAWN_FROM: [AtomicU32; STRIPES] = [const { AtomicU32::new(0) }; _];

impl ProbeSampler {
    pub fn new(context: &'static Context) -> Result<Self, String> {
        context.jvmti.add_capability(Capability::Bytecodes)?;
        Ok(Self {
            ids: &context.method_ids,
            rewriter: Rewriter::new(context, "heap=sites", Helper::Allocations)?,
            inner_frames: RwLock::default(),
        })
    }

    pub fn start(
        &self,
        jvm: Jvm<'_>,
        listener: &'static dyn AllocationListener,
        is_exact: bool,
    ) -> Result<(), String> {
        DRAWN_FROM.iter().for_each(|interval| interval.store(0, Relaxed));
        let release = jvm.jvmti.major_version();
        self.rewriter.connect(jvm, listener, |number| allocations::helper_class(number, release))?;
        self.rewriter.call_helper(jvm, allocations::RESET, 0)?;
        // A probe that cannot link would throw in the program, so try one here first.
        self.rewriter.call_helper(jvm, allocations::REHEARSE, 0)?;
        // The probes for every object are native methods, which cannot lie dormant.
        let recipe = (!is_exact).then(String::new);
        Ok(self.rewriter.begin(jvm, recipe, |_| true)?)
    }

    pub fn release(&self) {
        self.rewriter.end(|_| true);
        *self.inner_frames.write() = Map::default();
    }

    /// The stack from the line that allocates, as later JVMs give it.
    pub fn frames(
        &self,
        jvm: Jvm<'_>,
        origin: Origin,
        helper_frames: usize,
        wanted: usize,
    ) -> Frames<RawFrame> {
        let (skipped, mut spare) = match origin {
            Origin::Constructor => (helper_frames + 1, USUAL_CONSTRUCTORS),
            _ => (helper_frames, 0),
        };
        loop {
            let range = FrameRange { skipped, with_bytecodes: spare + 1, most: spare + wanted };
            let mut frames = self.ids.own_stack(jvm, range);
            let inner = frames.iter().take_while(|&&frame| self.is_inner(jvm, frame)).count();
            if inner <= spare {
                frames.drain(..inner);
                frames.truncate(wanted);
                return frames;
            }
            spare = 2 * spare + 2;
        }
    }

    fn is_inner(&self, jvm: Jvm<'_>, frame: RawFrame) -> bool {
        /// A program may generate classes without end.
        const MOST_FRAMES: usize = 1 << 14;
        if let Some(&is_inner) = self.inner_frames.read().get(&frame) {
            return is_inner;
        }
        let FrameKind::Java(method, Position::Bytecode(offset)) = frame.kind() else { return false };
        // SAFETY: the frame is a caller of the probe.
        let Some(method) = (unsafe { self.ids.on_own_stack(method) }) else { return false };
        let is_chained =
            || jvm.bytecodes(method).is_ok_and(|code| is_chained_constructor_call(&code, offset.into()));
        let is_inner = (jvm.describe_method(method)).is_ok_and(|Description { info, .. }| {
            is_helper(info.class.as_bytes()) || info.name == "<init>" && is_chained()
        });
        let mut known = self.inner_frames.write();
        if known.len() >= MOST_FRAMES {
            known.clear();
        }
        known.insert(frame, is_inner);
        is_inner
    }

    /// Whether a call of `clone()` ran that of `Object`. The frame is the caller's.
    pub fn is_fresh_clone(
        &self,
        jvm: Jvm<'_>,

        origin: Origin,
        class: Object<'_>,
        caller: Option<&RawFrame>,
    ) -> bool {
        let receiver = match (origin, caller.map(|frame| frame.kind())) {
            (Origin::SuperClone, Some(FrameKind::Java(method, _))) => {
                // SAFETY: the frame is that of the probe's caller.
                unsafe { self.ids.on_own_stack(method) }
                    .and_then(|method| jvm.superclass(jvm.declaring_class(method)?))
            }
            _ => Some(class),
        };
        receiver.is_some_and(|class| jvm.clones_natively(class))
    }
}
