//! Asks the JVM what threads are doing. No thread is signalled, so no system call is interrupted.

use std::sync::Arc;

use hprofrs_model::Map;

use super::booking::Frames;
use crate::context::Context;
use crate::frame::{FrameKind, Marker, Position, RawFrame};
use crate::jvmti::{Carriers, Jvm, MethodId, Object, ThreadState, Wait};
use crate::method_ids::MethodIds;
use crate::threads::JavaThread;
use crate::vm::Vm;

/// The JDK's frames above a virtual thread's call of `Thread.sleep` are fewer.
const JDK_FRAMES: usize = 6;
const MOST_ROLES: usize = 10_000;

/// What a frame says about the virtual thread that is in it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Sleep,
    Unmount,
    Other,
}

pub struct StackTaker {
    vm: &'static dyn Vm,
    ids: &'static MethodIds,
    most_frames: usize,
    /// Where the JVM stops all threads for any one's stack, we ask for many at once.
    pub stops_the_world: bool,
    pub stops_the_world_for_unmounted: bool,
    carriers: Option<&'static Carriers>,
    roles: Map<MethodId, Role>,
}

impl StackTaker {
    pub fn new(context: &'static Context) -> Self {
        Self {
            vm: context.vm,
            ids: &context.method_ids,
            most_frames: context.options.frames_to_capture(),
            stops_the_world: context.vm.stops_world_for_stack(),
            stops_the_world_for_unmounted: context.vm.stops_world_for_unmounted_stack(),
            carriers: Carriers::find(context.jvmti),
            roles: Map::default(),
        }
    }

    /// Whether it runs Java code or the JVM's, or is queued for a core there. Only then would it move on to a
    /// safepoint before it gave its stack.
    pub fn is_running_in_jvm(&self, jvm: Jvm<'_>, thread: &JavaThread) -> bool {
        let object = thread.object.object();
        // To the JVM, a carrier waits while its virtual thread runs.
        let carriers = self.carriers.filter(|_| thread.is_carrier());
        let of_mounted = |carriers: &Carriers| {
            jvm.local_frame(|jvm| carriers.with_mounted(jvm, object, |jvm, it| Some(jvm.thread_state(it))))
                .ok()?
        };
        let state =
            carriers.and_then(of_mounted).unwrap_or_else(|| self.vm.thread_state(jvm, object, thread.ids));
        state.is_runnable() && !state.is_in_native() && thread.ids.os_thread.is_running()
    }

    /// A stack for each thread, which is empty if the thread has ended.
    pub fn stacks(&self, jvm: Jvm<'_>, threads: &[&JavaThread]) -> Vec<Frames> {
        if !self.stops_the_world {
            let stack = |thread: &&JavaThread| jvm.local_frame(|jvm| self.stack(jvm, thread)).ok().flatten();
            return threads.iter().map(|thread| stack(thread).unwrap_or_default()).collect();
        }
        let objects: Vec<Object<'_>> = threads.iter().map(|thread| thread.object.object()).collect();
        let mut stacks =
            self.ids.stack_traces(jvm, &objects, self.most_frames).unwrap_or_default().into_iter();
        let next = |thread: &&JavaThread| {
            stacks.next().map(|(state, frames)| with_wait(thread, &frames, || state)).unwrap_or_default()
        };
        threads.iter().map(next).collect()
    }

    fn stack(&self, jvm: Jvm<'_>, thread: &JavaThread) -> Option<Frames> {
        let of = |jvm: Jvm<'_>, object: Object<'_>| {
            let frames = self.ids.stack_trace(jvm, object, self.most_frames).ok()?;
            Some(with_wait(thread, &frames, || jvm.thread_state(object)))
        };
        let object = thread.object.object();
        self.carriers.and_then(|carriers| carriers.with_mounted(jvm, object, of)).or_else(|| of(jvm, object))
    }

    /// A stack for each of these virtual threads, which is empty if it has not begun, has ended or runs again.
    pub fn unmounted_stacks(&mut self, jvm: Jvm<'_>, threads: &[Object<'_>]) -> Vec<Frames> {
        let inside = self.carriers.map_or(jvm, |carriers| carriers.enter(jvm));
        let most_frames = self.most_frames.max(JDK_FRAMES);
        let stacks = if self.stops_the_world_for_unmounted && !threads.is_empty() {
            // The call keeps threads from mounting, so those that wake meanwhile would seem to lack a carrier.
            let states = Vec::from_iter(threads.iter().map(|&thread| inside.thread_state(thread)));
            let mut stacks = self.ids.stack_traces(inside, threads, most_frames).unwrap_or_default();
            for ((state, _), before) in stacks.iter_mut().zip(states) {
                if state.wait().is_none() {
                    *state = before;
                }
            }
            stacks
        } else {
            let take = |&thread| {
                let frames = self.ids.stack_trace(inside, thread, most_frames).unwrap_or_default();
                (inside.thread_state(thread), frames)
            };
            threads.iter().map(take).collect()
        };
        let with_wait = |(state, frames): &(ThreadState, crate::jvmti::Frames<RawFrame>)| {
            let top = *frames.first()?;
            let leaf = match (state.wait(), self.role(jvm, top)) {
                (Some(Wait::Monitor), _) => Marker::EnteringMonitor,
                (Some(Wait::Notification), _) if is_native(top) => Marker::InObjectWait,
                (_, Role::Other) => return None,
                (None, _) => Marker::AwaitingCarrier,
                _ if frames.iter().take(JDK_FRAMES).any(|&it| self.role(jvm, it) == Role::Sleep) => {
                    Marker::Sleeping
                }
                _ => Marker::Parked,
            };
            Some([leaf.into()].iter().chain(frames).copied().collect())
        };
        stacks.iter().map(with_wait).map(Option::unwrap_or_default).collect()
    }

    fn role(&mut self, jvm: Jvm<'_>, frame: RawFrame) -> Role {
        let FrameKind::Java(method, _) = frame.kind() else { return Role::Other };
        if self.roles.len() >= MOST_ROLES {
            self.roles.clear();
        }
        *self.roles.entry(method).or_insert_with(|| {
            let info = self.ids.describe(jvm, method).map(|described| described.info);
            match info.as_ref().map(|info| (&*info.class, &*info.name)) {
                Some(("java.lang.VirtualThread", "sleepNanos")) => Role::Sleep,
                Some(("java.lang.VirtualThread" | "jdk.internal.vm.Continuation", _)) => Role::Unmount,
                _ => Role::Other,
            }
        })
    }
}

fn is_native(frame: RawFrame) -> bool {
    matches!(frame.kind(), FrameKind::Java(_, Position::Native))
}

/// Gives the stack of a waiting thread a leaf that says how it waits.
fn with_wait(thread: &JavaThread, frames: &[RawFrame], state: impl FnOnce() -> ThreadState) -> Frames {
    let Some(&top) = frames.first() else { return Arc::default() };
    // The thread has run on since its stack was taken, so a wait counts only where that stack allows it.
    let leaf = match state().wait() {
        Some(Wait::Monitor) => Some(Marker::EnteringMonitor),
        _ if !is_native(top) => None,
        Some(Wait::Sleep) => Some(Marker::Sleeping),
        Some(Wait::Park) => Some(Marker::Parked),
        Some(Wait::Notification) => Some(Marker::InObjectWait),
        // The JVM calls a thread runnable while it is blocked in native code. Only the kernel knows.
        None => (!thread.ids.os_thread.is_running()).then_some(Marker::BlockedInNative),
    };
    leaf.map(RawFrame::from).into_iter().chain(frames.iter().copied()).collect()
}
