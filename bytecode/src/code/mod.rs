//! The `Code` attribute: taking it apart, and putting it together with more instructions.

mod constructors;
mod frames;
mod instructions;
mod layout;
mod splice;

use std::ops::Range;
use std::rc::Rc;

use crate::bytes::Reader;
use crate::class::Attribute;
use crate::{Error, Pool, Result};
pub use constructors::is_chained_constructor_call;
use frames::Frame;
pub use frames::Type;
pub use instructions::Instruction;

const STACK_MAP_TABLE: &str = "StackMapTable";
const FIRST_VERSION_WITH_FRAMES: u16 = 50;

pub struct Code<'a> {
    max_stack: u16,
    pub max_locals: u16,
    length: usize,
    pub instructions: Vec<Instruction<'a>>,
    pub handlers: Vec<Handler>,
    attributes: Vec<Attribute<'a>>,
}

/// A row of the exception table, with instructions by their index.
pub struct Handler {
    pub covers: Range<usize>,
    pub start: usize,
    /// 0 catches everything.
    pub class: u16,
}

/// What the verifier is told about a method.
pub struct StackMap {
    parameters: Rc<[Type]>,
    frames: Vec<Frame>,
}

/// What to insert into a method. None of it may jump, or need more than two slots of the stack.
#[derive(Default)]
pub struct Edits {
    /// Runs first, and may jump to its own last instruction, with nothing changed.
    pub guard: Vec<u8>,
    /// Runs next. No jump of the method's leads back into it.
    pub prologue: Vec<u8>,
    /// The prologue sets an `int` in the slot past the method's own locals.
    pub adds_local: bool,
    /// By the index of the instruction. A jump to that leads here.
    pub before: Vec<(usize, Vec<u8>)>,
    /// By the index of an instruction that does not jump.
    pub after: Vec<(usize, Vec<u8>)>,
    /// Runs when an exception leaves the method, with that on the stack. It must throw.
    pub on_throw: Vec<u8>,
}

impl Edits {
    pub fn is_empty(&self) -> bool {
        self.guard.is_empty() && self.prologue.is_empty() && self.before.is_empty() && self.after.is_empty()
    }
}

impl<'a> Code<'a> {
    pub fn parse(body: &'a [u8]) -> Result<Self> {
        let mut reader = Reader(body);
        let (max_stack, max_locals, bytes) = (reader.u16()?, reader.u16()?, reader.block()?);
        if !(1..=u16::MAX.into()).contains(&bytes.len()) {
            return Err(Error::Malformed);
        }
        let (length, instructions) = (bytes.len(), instructions::decode(bytes)?);
        let mut code = Self {
            max_stack,
            max_locals,
            length,
            instructions,
            handlers: Vec::new(),
            attributes: Vec::new(),
        };
        code.handlers = reader.list(|reader| {
            let covers = code.index_at(reader.u16()?.into())?..code.boundary_at(reader.u16()?.into())?;
            Ok(Handler { covers, start: code.index_at(reader.u16()?.into())?, class: reader.u16()? })
        })?;
        code.attributes = reader.list(Attribute::parse)?;
        reader.end().map(|()| code)
    }

    fn index_at(&self, offset: usize) -> Result<usize> {
        self.instructions.binary_search_by_key(&offset, |each| each.offset).map_err(|_| Error::Malformed)
    }

    /// The same, where the end of the code is allowed too.
    fn boundary_at(&self, offset: usize) -> Result<usize> {
        if offset == self.length { Ok(self.instructions.len()) } else { self.index_at(offset) }
    }

    /// The index of the instruction that a jump leads to.
    fn target(&self, from: &Instruction<'_>, distance: i32) -> Result<usize> {
        self.index_at(from.offset.checked_add_signed(distance as isize).ok_or(Error::Malformed)?)
    }

    /// `None` if the method does without: in an old class, or in one that the JVM does not verify, and has
    /// handed back with its frames dropped.
    pub fn stack_map(
        &self,
        pool: &mut Pool<'_>,
        class_version: u16,
        receiver: Option<Type>,
        descriptor: &[u8],
    ) -> Result<Option<StackMap>> {
        let table = self.attributes.iter().find(|attribute| attribute.is(pool, STACK_MAP_TABLE));
        let needs_frames =
            || !self.handlers.is_empty() || self.instructions.iter().any(Instruction::branches);
        if class_version < FIRST_VERSION_WITH_FRAMES || table.is_none() && needs_frames() {
            return Ok(None);
        }
        let parameters = frames::parameters(pool, receiver, descriptor)?;
        let frames = table.map(|table| frames::parse(&table.body, &parameters, self.max_locals));
        Ok(Some(StackMap { frames: frames.transpose()?.unwrap_or_default(), parameters }))
    }
}

impl StackMap {
    fn frame_at(&self, offset: usize) -> Option<&Frame> {
        self.frames.binary_search_by_key(&offset, |frame| frame.offset).ok().map(|at| &self.frames[at])
    }
}
