//! Makes a blocked thread's stack begin where the lock was asked for.

use hprofrs_model::{LockKind, Map};

use crate::frame::{FrameKind, Position, RawFrame};
use crate::jvmti::rewriting::is_helper;
use crate::jvmti::{Jvm, MethodId};
use crate::method_ids::MethodIds;

/// The most frames that lie between a call of `lock` and the point where its thread is parked.
pub const MOST_INNER_FRAMES: usize = 16;
/// Of which something is remembered. A program may generate classes without end.
pub const MOST_METHODS: usize = 1 << 14;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// Queues and parks threads for any lock.
    Queue,
    /// As `ReentrantLock` itself.
    Lock,
    OtherJdk,
    Program,
}

#[derive(Default)]
pub struct Trimmer(Map<MethodId, Role>);

impl Trimmer {
    pub fn trim(
        &mut self,
        jvm: Jvm<'_>,
        ids: &MethodIds,
        kind: LockKind,
        frames: &[RawFrame],
    ) -> Vec<RawFrame> {
        let mut frames = frames.to_vec();
        if kind == LockKind::Concurrent {
            let roles = frames.iter().take(MOST_INNER_FRAMES).map(|&frame| self.role(jvm, ids, frame));
            let inner = Vec::from_iter(roles.take_while(|&role| role != Role::Program));
            frames.drain(..inner.iter().rposition(|&role| role == Role::Queue).map_or(0, |last| last + 1));
        } else if let Some(top) = frames.first_mut()
            && let FrameKind::Java(method, Position::Bytecode(index)) = top.kind()
        {
            // HotSpot's interpreter is already past `monitorenter`, on the first line of the block.
            *top = RawFrame::java(method, Position::Bytecode(index.saturating_sub(1)));
        }
        frames
    }

    /// The place of the frame that asked for a lock or released it, in a trimmed stack.
    pub fn caller(&mut self, jvm: Jvm<'_>, ids: &MethodIds, frames: &[RawFrame]) -> Option<usize> {
        frames.iter().position(|&frame| !matches!(self.role(jvm, ids, frame), Role::Queue | Role::Lock))
    }

    fn role(&mut self, jvm: Jvm<'_>, ids: &MethodIds, frame: RawFrame) -> Role {
        let FrameKind::Java(method, _) = frame.kind() else { return Role::OtherJdk };
        if self.0.len() >= MOST_METHODS {
            self.0.clear();
        }
        *self.0.entry(method).or_insert_with(|| {
            ids.describe(jvm, method).map_or(Role::OtherJdk, |method| role_of(&method.info.class))
        })
    }
}

fn role_of(class: &str) -> Role {
    let is_queue = class.strip_prefix("java.util.concurrent.").is_some_and(|name| {
        name == "locks.LockSupport" || name.starts_with("locks.AbstractQueued") || name.ends_with("Sync")
    });
    if is_queue || is_helper(class.as_bytes()) {
        Role::Queue
    } else if class.starts_with("java.util.concurrent.locks.") {
        Role::Lock
    } else if ["java.", "jdk.", "sun."].iter().any(|prefix| class.starts_with(prefix)) {
        Role::OtherJdk
    } else {
        Role::Program
    }
}
