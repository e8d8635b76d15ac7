//! Which frames of a stack are inside `synchronized` code.
//!
//! A monitor's owner runs on until its stack is taken, and by then may have let go. Only the stack itself can tell.

use hprofrs_model::Map;

use crate::frame::{FrameKind, Position, RawFrame};
use crate::jvmti::{Jvm, MethodId};
use crate::method_ids::MethodIds;
use crate::sources::locks::stacks::MOST_METHODS;

const SYNCHRONIZED: u16 = 0x20;

#[derive(Default)]
struct Method {
    is_object_wait: bool,
    is_synchronized: bool,
    /// Where blocks begin (1) and end (-1).
    edges: Vec<(u16, i32)>,
}

impl Method {
    /// A thread that is still waiting to enter is at the very start of the method, or of the block.
    fn depth(&self, position: Position, is_innermost: bool) -> i32 {
        let Position::Bytecode(index) = position else { return self.is_synchronized.into() };
        let passed = self.edges.iter().filter(|(edge, _)| *edge < index.saturating_sub(is_innermost.into()));
        passed.map(|(_, step)| step).sum::<i32>()
            + i32::from(self.is_synchronized && (index > 0 || !is_innermost))
    }
}

/// By method and version.
#[derive(Default)]
pub struct Sections(Map<(MethodId, usize), Method>);

impl Sections {
    /// Their places, innermost first.
    pub fn frames_inside(&mut self, jvm: Jvm<'_>, ids: &MethodIds, frames: &[RawFrame]) -> Vec<usize> {
        if self.0.len() > MOST_METHODS {
            self.0.clear();
        }
        let (mut inside, mut given_up) = (Vec::new(), 0);
        for (place, frame) in frames.iter().enumerate() {
            let FrameKind::Java(id, position) = frame.kind() else { continue };
            let method = self
                .0
                .entry((id, ids.version(id)))
                .or_insert_with(|| examine(jvm, ids, id).unwrap_or_default());
            given_up = given_up.max(method.is_object_wait.into());
            let depth = method.depth(position, place == 0);
            inside.extend((depth > given_up).then_some(place));
            given_up = (given_up - depth.max(0)).max(0);
        }
        inside
    }
}

fn examine(jvm: Jvm<'_>, ids: &MethodIds, id: MethodId) -> Option<Method> {
    let code = ids.code(jvm, id)?;
    let name = code.bytes.is_empty().then(|| ids.describe(jvm, id)).flatten();
    Some(Method {
        is_object_wait: name
            .is_some_and(|it| it.info.class == "java.lang.Object" && it.info.name.starts_with("wait")),
        is_synchronized: code.modifiers & SYNCHRONIZED != 0,
        edges: edges(&code.bytes),
    })
}

/// HotSpot's own opcodes differ by release, so this looks for what compilers put around a block, and decodes nothing.
/// A block has many exits, and its last is the handler that throws again.
fn edges(code: &[u8]) -> Vec<(u16, i32)> {
    const ALOAD: u8 = 25;
    const ASTORE: u8 = 58;
    const ATHROW: u8 = 191;
    const ENTER: u8 = 194;
    const EXIT: u8 = 195;
    let step = |at: usize| match (&code[..at], &code[at..]) {
        // The ranges are those of `aload_n` and `astore_n`.
        ([.., 42..=45 | 75..=78] | [.., ALOAD | ASTORE, _], [ENTER, ..]) => Some(1),
        (_, [EXIT, ATHROW, ..] | [EXIT, 42..=45, ATHROW, ..] | [EXIT, ALOAD, _, ATHROW, ..]) => Some(-1),
        _ => None,
    };
    (0..code.len()).filter_map(|at| Some((at as u16, step(at)?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `synchronized (this) { f(); } f();` as javac has it, where `f` is entry 194 of the pool.
    const CODE: [u8; 23] =
        [42, 89, 76, 194, 184, 0, 194, 43, 195, 167, 0, 8, 77, 43, 195, 44, 191, 184, 0, 194, 0, 0, 177];

    #[test]
    fn a_block_reaches_from_after_its_entry_to_its_handler() {
        let method = Method { edges: edges(&CODE), ..Method::default() };
        let depths =
            |is_innermost| [0, 3, 4, 7, 17].map(|at| method.depth(Position::Bytecode(at), is_innermost));
        assert_eq!((depths(false), depths(true)), ([0, 0, 1, 1, 0], [0, 0, 0, 1, 0]));
    }
}
