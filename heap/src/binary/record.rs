//! The sub-records of a binary heap dump. An id of 0 is null.

use std::hash::BuildHasher;

use byteorder::{BigEndian, ByteOrder};
use foldhash::quality::FixedState;
use hprofrs_model::format::BasicType;

use crate::Root;

#[derive(Clone, Debug)]
pub enum Record<'a> {
    Root(Root),
    Class(Box<Class>),
    Instance(Instance<'a>),
    Array(Array<'a>),
}

/// The value of a field or an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    pub kind: BasicType,
    /// An object's id or a primitive's bits, extended with zeros.
    pub bits: u64,
}

impl Value {
    /// The id, if this is a reference and not null.
    pub fn object(self) -> Option<u64> {
        (self.kind == BasicType::Object && self.bits != 0).then_some(self.bits)
    }
}

/// A class object. [`Dump::string`](super::Dump::string) spells the names of its statics and fields.
#[derive(Clone, Debug, Default)]
pub struct Class {
    pub id: u64,
    pub trace: u32,
    pub superclass: u64,
    pub loader: u64,
    pub signers: u64,
    pub domain: u64,
    /// The objects in its constant pool, which only the original agent lists.
    pub constants: Vec<u64>,
    pub statics: Vec<(u64, Value)>,
    /// Without the inherited ones.
    pub fields: Vec<(u64, BasicType)>,
}

impl Class {
    pub(super) fn heap_bytes(&self) -> usize {
        let Self { constants, statics, fields, .. } = self;
        size_of::<Self>() + size_of_val(&constants[..]) + size_of_val(&statics[..]) + size_of_val(&fields[..])
    }
}

/// An object that is no array. [`Dump::fields`](super::Dump::fields) gives its values.
#[derive(Clone, Copy, Debug)]
pub struct Instance<'a> {
    pub id: u64,
    pub trace: u32,
    pub class: u64,
    /// The length of `values`, also where they were skipped.
    pub(super) length: u32,
    pub(crate) values: &'a [u8],
}

#[derive(Clone, Copy, Debug)]
pub struct Array<'a> {
    pub id: u64,
    pub trace: u32,
    /// The array's own class; 0 for an array of primitives.
    pub class: u64,
    pub element: BasicType,
    pub length: u32,
    /// The elements, big-endian.
    pub bytes: &'a [u8],
    pub(super) element_size: usize,
    /// See [`Self::digest`]. It is set where `bytes` may not be all.
    pub(super) digest: Option<u64>,
}

impl Array<'_> {
    /// A hash of the elements, which is [`ZEROS`] only if they all are. `None` if the dump does not have them.
    #[inline]
    pub(crate) fn digest(&self) -> Option<u64> {
        let is_whole = self.bytes.len() == self.length as usize * self.element_size;
        self.digest.or_else(|| is_whole.then(|| digest_with(ZEROS, 0, self.bytes)))
    }

    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.bytes
            .chunks_exact(self.element_size)
            .map(|bytes| Value { kind: self.element, bits: uint(bytes) })
    }
}

/// The digest of no bytes, and of any number of zeros.
pub(crate) const ZEROS: u64 = 0;

/// The digest up to the end of a chunk, given that of the bytes before its offset. Equal arrays must be cut into the same chunks.
#[inline]
pub(super) fn digest_with(before: u64, offset: u64, chunk: &[u8]) -> u64 {
    let Some((&first, rest)) = chunk.split_first() else { return before };
    // To compare is faster than to hash, and large arrays are often uniform.
    let is_uniform = rest.first().is_none_or(|&second| second == first) && rest == &chunk[..rest.len()];
    if is_uniform && first == 0 && before == ZEROS {
        return ZEROS;
    }
    FixedState::with_seed(before).hash_one((offset, if is_uniform { &chunk[..1] } else { chunk })).max(1)
}

/// A big-endian number of 1 to 8 bytes.
#[inline]
pub(crate) fn uint(bytes: &[u8]) -> u64 {
    match bytes.len() {
        8 => BigEndian::read_u64(bytes),
        4 => BigEndian::read_u32(bytes).into(),
        other => BigEndian::read_uint(bytes, other),
    }
}
