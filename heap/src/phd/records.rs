//! The records of a portable heap dump, as OpenJ9's `heapdump.cpp` writes them.
//!
//! An address is a distance from the record before, and a class may be a slot of a small cache. So reading can
//! resume only from a saved [`Place`], and never after damage.

use std::io::{self, BufRead};

use hprofrs_model::format::BasicType;
use hprofrs_reader::{PHD_MAGIC, decode_name};

use crate::Fault;

/// By their code in a record.
const PRIMITIVES: [BasicType; 8] = {
    use BasicType::*;
    [Boolean, Char, Float, Double, Byte, Short, Int, Long]
};

mod tag {
    pub const HEADER_START: u8 = 1;
    pub const HEADER_TOTALS: u8 = 1;
    pub const HEADER_END: u8 = 2;
    pub const HEADER_HASH_SEEDS: u8 = 3;
    pub const HEADER_JVM: u8 = 4;

    pub const START: u8 = 2;
    pub const END: u8 = 3;
    pub const OBJECT: u8 = 4;
    pub const OLD_OBJECT_ARRAY: u8 = 5;
    pub const CLASS: u8 = 6;
    pub const PRIMITIVE_ARRAY: u8 = 7;
    pub const OBJECT_ARRAY: u8 = 8;
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Dialect {
    /// Bytes of an address.
    pub word: u8,
    /// Since version 6.
    pub has_array_sizes: bool,
    /// Before J9 2.6 every record had a hash of two bytes.
    hashes_all: bool,
    /// Distances count units of `1 << shift` bytes.
    shift: u8,
}

impl Dialect {
    fn moved(self, address: u64, distance: i64) -> u64 {
        address.wrapping_add_signed(distance << self.shift) & (u64::MAX >> (64 - 8 * self.word))
    }
}

/// All that is needed to go on from a record.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Place {
    pub offset: u64,
    pub dialect: Dialect,
    address: u64,
    classes: [u64; 4],
    oldest_class: u8,
}

/// What an array is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Element {
    Primitive(BasicType),
    Class(u64),
}

#[derive(Debug)]
pub(super) enum Body {
    Instance { class: u64 },
    Array { element: Element, length: u32, bytes: Option<u64> },
    Class { name: String, superclass: u64, instance_bytes: u64 },
}

#[derive(Debug)]
pub(super) struct Record {
    pub address: u64,
    pub body: Body,
    references: Span,
}

/// Where a record's references lie in the dump. They are decoded only on demand, since an array has any number.
#[derive(Debug, Default)]
struct Span {
    offset: u64,
    count: u32,
    width: u8,
}

impl Record {
    /// Those that are not null, in the order of their fields. `dump` is all of the bytes that were read.
    pub fn references(&self, dump: &[u8], dialect: Dialect) -> impl Iterator<Item = u64> {
        let Span { offset, count, width } = self.references;
        let distances = dump[offset as usize..].chunks_exact(width.max(1).into()).take(count as usize);
        distances.map(move |bytes| dialect.moved(self.address, signed(bytes)))
    }
}

fn signed(bytes: &[u8]) -> i64 {
    let sign = i64::from(bytes[0] as i8) >> 8;
    bytes.iter().fold(sign, |number, &byte| number << 8 | i64::from(byte))
}

/// Two bits choose 1, 2, 4 or 8 bytes.
fn width(code: u8) -> u8 {
    1 << (code & 3)
}

pub(super) struct Records<R> {
    input: R,
    pub place: Place,
}

impl<R: BufRead> Records<R> {
    /// `input` starts at the place. At the default place, [`Self::header`] comes first.
    pub fn new(input: R, place: Place) -> Self {
        Self { input, place }
    }

    pub fn header(&mut self) -> Result<(), Fault> {
        self.skip(PHD_MAGIC.len() as u64)?;
        let version = self.unsigned(4)?;
        if !(4..=6).contains(&version) {
            return Err(Fault::UnknownVersion(version));
        }
        let flags = self.unsigned(4)?;
        let is_j9 = flags & 4 != 0;
        self.place.dialect = Dialect {
            word: if flags & 1 != 0 { 8 } else { 4 },
            has_array_sizes: version >= 6,
            hashes_all: is_j9 && flags & 2 != 0,
            shift: if is_j9 || version == 5 { 2 } else { 3 },
        };
        self.expect(tag::HEADER_START)?;
        loop {
            match self.byte()? {
                tag::HEADER_TOTALS | tag::HEADER_HASH_SEEDS => self.skip(8)?,
                tag::HEADER_JVM => _ = self.name()?,
                tag::HEADER_END => return self.expect(tag::START),
                other => return Err(Fault::UnknownTag(other)),
            }
        }
    }

    /// `None` at the end mark.
    #[inline]
    pub fn next(&mut self) -> Result<Option<Record>, Fault> {
        let word = self.place.dialect.word;
        let tag = self.byte()?;
        let (body, references) = match tag {
            0x40.. => {
                self.advance(width(tag >> 2 & 1))?;
                let (class, count) = match tag {
                    0x80.. => (self.place.classes[usize::from(tag >> 5 & 3)], tag >> 3 & 3),
                    _ => (self.class_to_cache()?, tag >> 3 & 7),
                };
                self.hash(false)?;
                (Body::Instance { class }, self.references(count.into(), width(tag))?)
            }
            0x20.. => self.primitive_array(tag >> 2 & 7, width(tag), false)?,
            tag::PRIMITIVE_ARRAY => {
                let flags = self.byte()?;
                self.primitive_array(flags >> 5, if flags & 0x10 == 0 { 1 } else { word }, flags & 2 != 0)?
            }
            tag::OBJECT => {
                let flags = self.flags_and_address()?;
                let class = self.class_to_cache()?;
                self.hash(flags & 2 != 0)?;
                (Body::Instance { class }, self.counted_references(flags)?)
            }
            tag::OBJECT_ARRAY | tag::OLD_OBJECT_ARRAY => {
                let flags = self.flags_and_address()?;
                let element = Element::Class(self.unsigned(word)?);
                self.hash(flags & 2 != 0)?;
                let references = self.counted_references(flags)?;
                let length =
                    if tag == tag::OBJECT_ARRAY { self.unsigned(4)? as u32 } else { references.count };
                (Body::Array { element, length, bytes: self.array_bytes()? }, references)
            }
            tag::CLASS => {
                let flags = self.flags_and_address()?;
                let instance_bytes = self.unsigned(4)?;
                self.hash(flags & 8 != 0)?;
                let superclass = self.unsigned(word)?;
                let name = self.name()?;
                (Body::Class { name, superclass, instance_bytes }, self.counted_references(flags)?)
            }
            tag::END => return Ok(None),
            other => return Err(Fault::UnknownTag(other)),
        };
        Ok(Some(Record { address: self.place.address, body, references }))
    }

    fn primitive_array(&mut self, code: u8, width: u8, has_hash: bool) -> Result<(Body, Span), Fault> {
        self.advance(width)?;
        let length = self.unsigned(width)? as u32;
        self.hash(has_hash)?;
        let element = Element::Primitive(PRIMITIVES[usize::from(code)]);
        Ok((Body::Array { element, length, bytes: self.array_bytes()? }, Span::default()))
    }

    fn flags_and_address(&mut self) -> Result<u8, Fault> {
        let flags = self.byte()?;
        self.advance(width(flags >> 6)).map(|()| flags)
    }

    fn advance(&mut self, width: u8) -> Result<(), Fault> {
        let unused = 64 - 8 * width;
        let distance = (self.unsigned(width)? << unused) as i64 >> unused;
        self.place.address = self.place.dialect.moved(self.place.address, distance);
        Ok(())
    }

    fn class_to_cache(&mut self) -> Result<u64, Fault> {
        let class = self.unsigned(self.place.dialect.word)?;
        self.place.classes[usize::from(self.place.oldest_class)] = class;
        self.place.oldest_class = (self.place.oldest_class + 1) % 4;
        Ok(class)
    }

    fn hash(&mut self, is_flagged: bool) -> Result<(), Fault> {
        self.skip(if self.place.dialect.hashes_all { 2 } else { 4 * u64::from(is_flagged) })
    }

    fn array_bytes(&mut self) -> Result<Option<u64>, Fault> {
        self.place.dialect.has_array_sizes.then(|| Ok(4 * self.unsigned(4)?)).transpose()
    }

    fn counted_references(&mut self, flags: u8) -> Result<Span, Fault> {
        let count = self.unsigned(4)? as u32;
        self.references(count, width(flags >> 4))
    }

    fn references(&mut self, count: u32, width: u8) -> Result<Span, Fault> {
        let offset = self.place.offset;
        self.skip(u64::from(count) * u64::from(width)).map(|()| Span { offset, count, width })
    }

    fn name(&mut self) -> Result<String, Fault> {
        let mut bytes = vec![0; self.unsigned(2)? as usize];
        self.fill(&mut bytes).map(|()| decode_name(&bytes).into_owned())
    }

    fn expect(&mut self, wanted: u8) -> Result<(), Fault> {
        let tag = self.byte()?;
        if tag == wanted { Ok(()) } else { Err(Fault::UnknownTag(tag)) }
    }

    #[inline]
    fn byte(&mut self) -> Result<u8, Fault> {
        self.unsigned(1).map(|byte| byte as u8)
    }

    #[inline]
    fn unsigned(&mut self, width: u8) -> Result<u64, Fault> {
        let mut bytes = [0; 8];
        self.fill(&mut bytes[usize::from(8 - width)..]).map(|()| u64::from_be_bytes(bytes))
    }

    #[inline]
    fn fill(&mut self, bytes: &mut [u8]) -> Result<(), Fault> {
        self.place.offset += bytes.len() as u64;
        self.input.read_exact(bytes).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => Fault::CutShort,
            _ => error.into(),
        })
    }

    #[inline]
    fn skip(&mut self, mut count: u64) -> Result<(), Fault> {
        self.place.offset += count;
        while count > 0 {
            let step = count.min(self.input.fill_buf()?.len() as u64);
            if step == 0 {
                return Err(Fault::CutShort);
            }
            self.input.consume(step as usize);
            count -= step;
        }
        Ok(())
    }
}
