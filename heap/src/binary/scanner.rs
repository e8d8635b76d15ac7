//! Parses the sub-records of a heap dump.

use std::ops::Range;

use hprofrs_model::format::{BasicType, heap_tag as tag};

use super::record::{Array, Class, Instance, Record, Value, ZEROS, digest_with, uint};
use super::window::{Source, Window};
use crate::{Damage, Fault, Root, RootKind};

/// The sub-records that Android adds.
pub(super) mod android {
    pub const ROOT_INTERNED_STRING: u8 = 0x89;
    pub const ROOT_VM_INTERNAL: u8 = 0x8D;
    pub const ROOT_JNI_MONITOR: u8 = 0x8E;
    pub const UNREACHABLE: u8 = 0x90;
    pub const ARRAY_WITHOUT_DATA: u8 = 0xC3;
    pub const HEAP_NAME: u8 = 0xFE;
}

/// In our copy of a dump: an array of primitives with its first [`SHORT_ARRAY`] bytes, and then its digest.
pub(super) const DIGESTED_ARRAY: u8 = 0xC4;
/// The bytes of the longest array of primitives that is held whole where a digest would do.
pub(super) const SHORT_ARRAY: u64 = 1 << 10;

/// Which values to read. The others are left empty, and large ones are never fetched.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Contents {
    Nothing,
    /// Those of instances and object arrays.
    References,
    /// The first so many bytes of them. If there are more, the scan must end there.
    First(u64),
    /// Those of instances and of short arrays of primitives, and the digests of longer ones.
    Digests,
    Everything,
}

/// Is shown the sub-records as they are parsed, in this order. After damage, the next one begins without an end.
pub(super) trait Tap {
    fn begin(&mut self, _tag: u8) {}

    fn head(&mut self, _bytes: &[u8]) {}

    /// Passes over the values of an instance or an array.
    #[inline(always)]
    fn values(&mut self, window: &mut Window<impl Source>, length: u64, _tag: u8) -> Result<(), Fault> {
        window.skip(length)
    }

    fn end(&mut self) {}
}

impl Tap for () {}

pub(super) struct Scanner<S, T = ()> {
    window: Window<S>,
    tap: T,
    id_size: usize,
    pub contents: Contents,
    /// The end of the segment, which no sub-record may cross.
    limit: u64,
}

/// The fixed part of a sub-record.
struct Head<'a> {
    rest: &'a [u8],
    id_size: usize,
}

impl Head<'_> {
    #[inline]
    fn number(&mut self, size: usize) -> u64 {
        let (bytes, rest) = self.rest.split_at(size);
        self.rest = rest;
        uint(bytes)
    }

    #[inline]
    fn id(&mut self) -> u64 {
        self.number(self.id_size)
    }

    #[inline]
    fn u4(&mut self) -> u32 {
        self.number(4) as u32
    }

    #[inline]
    fn kind(&mut self) -> Result<BasicType, Fault> {
        let code = self.rest[0];
        self.rest = &self.rest[1..];
        BasicType::from_code(code).ok_or(Fault::UnknownType(code))
    }
}

impl<S: Source> Scanner<S> {
    pub fn new(window: Window<S>, id_size: usize, contents: Contents) -> Self {
        Self { window, tap: (), id_size, contents, limit: 0 }
    }
}

impl<S: Source, T: Tap> Scanner<S, T> {
    /// The values go to the tap alone.
    pub fn with_tap(window: Window<S>, id_size: usize, tap: T) -> Self {
        Self { window, tap, id_size, contents: Contents::Nothing, limit: 0 }
    }

    /// Visits the sub-records that start in `starts`, and gives the offset of the next one.
    #[inline]
    pub fn scan(
        &mut self,
        starts: Range<u64>,
        limit: u64,
        mut visit: impl FnMut(Record<'_>),
    ) -> Result<u64, Damage> {
        self.window.seek(starts.start);
        self.limit = limit;
        loop {
            let offset = self.window.position();
            if offset >= starts.end {
                return Ok(offset);
            }
            self.record(&mut visit).map_err(|fault| Damage { offset, fault })?;
            self.tap.end();
        }
    }

    /// The first offset near `from` at which a run of objects can be parsed.
    ///
    /// Sub-records have no mark, so this may be wrong: the bytes of an array can look like objects.
    pub fn guess_start(&mut self, from: u64, limit: u64) -> Option<u64> {
        const PROBE: u64 = 128 << 10;
        const RUN: usize = 8;
        self.limit = limit.min(from + PROBE);
        self.window.seek(from);
        self.window.peek((self.limit - from) as usize).ok()?;
        (from..self.limit).find(|&start| {
            self.window.seek(start);
            (0..RUN).all(|_| {
                self.window.position() < self.limit
                    && matches!(self.window.peek(1), Ok([tag::INSTANCE..=tag::PRIMITIVE_ARRAY]))
                    && self.record(&mut |_| ()).is_ok()
            })
        })
    }

    #[inline(always)]
    fn record(&mut self, visit: &mut impl FnMut(Record<'_>)) -> Result<(), Fault> {
        let code = self.window.take(1)?[0];
        self.tap.begin(code);
        match code {
            tag::INSTANCE => {
                let mut head = self.head(2, 8)?;
                let (id, trace, class, length) = (head.id(), head.u4(), head.id(), head.u4());
                let values = self.values(length.into(), tag::INSTANCE)?;
                visit(Record::Instance(Instance { id, trace, class, length, values }));
            }
            tag::OBJECT_ARRAY => {
                let mut head = self.head(2, 8)?;
                let (id, trace, length, class) = (head.id(), head.u4(), head.u4(), head.id());
                let (element, element_size) = (BasicType::Object, self.id_size);
                let bytes = self.values(u64::from(length) * element_size as u64, code)?;
                visit(Record::Array(Array {
                    id,
                    trace,
                    class,
                    element,
                    length,
                    bytes,
                    element_size,
                    digest: None,
                }));
            }
            tag::PRIMITIVE_ARRAY | android::ARRAY_WITHOUT_DATA | DIGESTED_ARRAY => {
                let mut head = self.head(1, 9)?;
                let (id, trace, length, element) = (head.id(), head.u4(), head.u4(), head.kind()?);
                if element == BasicType::Object {
                    return Err(Fault::UnknownType(element as u8));
                }
                let element_size = element.size(self.id_size);
                let (bytes, digest) = self.primitives(u64::from(length) * element_size as u64, code)?;
                visit(Record::Array(Array {
                    id,
                    trace,
                    class: 0,
                    element,
                    length,
                    bytes,
                    element_size,
                    digest,
                }));
            }
            tag::CLASS => visit(Record::Class(self.class()?)),
            android::HEAP_NAME => _ = self.head(1, 4)?,
            android::UNREACHABLE => _ = self.head(1, 0)?,
            other => visit(Record::Root(self.root(other)?)),
        }
        Ok(())
    }

    #[cold]
    fn root(&mut self, kind: u8) -> Result<Root, Fault> {
        let (ids, bytes, make): (usize, usize, fn(u32, u32) -> RootKind) = match kind {
            tag::ROOT_THREAD => (1, 8, |thread, trace| RootKind::Thread { thread, trace }),
            tag::ROOT_JAVA_FRAME => (1, 8, |thread, depth| RootKind::JavaFrame { thread, depth }),
            tag::ROOT_JNI_LOCAL => (1, 8, |thread, depth| RootKind::JniLocal { thread, depth }),
            tag::ROOT_JNI_GLOBAL => (2, 0, |_, _| RootKind::JniGlobal),
            tag::ROOT_NATIVE_STACK => (1, 4, |thread, _| RootKind::NativeStack { thread }),
            tag::ROOT_THREAD_BLOCK => (1, 4, |thread, _| RootKind::ThreadBlock { thread }),
            tag::ROOT_SYSTEM_CLASS => (1, 0, |_, _| RootKind::SystemClass),
            tag::ROOT_MONITOR => (1, 0, |_, _| RootKind::Monitor),
            android::ROOT_JNI_MONITOR => (1, 8, |_, _| RootKind::Monitor),
            tag::ROOT_UNKNOWN | android::ROOT_INTERNED_STRING..=android::ROOT_VM_INTERNAL => {
                (1, 0, |_, _| RootKind::Unknown)
            }
            _ => return Err(Fault::UnknownTag(kind)),
        };
        let mut head = self.head(ids, bytes)?;
        let object = head.id();
        let [first, second] = [(); 2].map(|()| if head.rest.is_empty() { 0 } else { head.u4() });
        Ok(Root { object, kind: make(first, second) })
    }

    #[cold]
    fn class(&mut self) -> Result<Box<Class>, Fault> {
        let mut head = self.head(7, 8)?;
        let mut class = Box::new(Class {
            id: head.id(),
            trace: head.u4(),
            superclass: head.id(),
            loader: head.id(),
            signers: head.id(),
            domain: head.id(),
            ..Class::default()
        });
        for _ in 0..self.head(0, 2)?.number(2) {
            self.head(0, 2)?;
            class.constants.extend(self.typed_value()?.object());
        }
        for _ in 0..self.head(0, 2)?.number(2) {
            class.statics.push((self.head(1, 0)?.id(), self.typed_value()?));
        }
        for _ in 0..self.head(0, 2)?.number(2) {
            let mut field = self.head(1, 1)?;
            class.fields.push((field.id(), field.kind()?));
        }
        Ok(class)
    }

    fn typed_value(&mut self) -> Result<Value, Fault> {
        let kind = self.head(0, 1)?.kind()?;
        let size = kind.size(self.id_size);
        Ok(Value { kind, bits: self.head(0, size)?.number(size) })
    }

    #[inline(always)]
    fn head(&mut self, ids: usize, other_bytes: usize) -> Result<Head<'_>, Fault> {
        let length = ids * self.id_size + other_bytes;
        self.check_room(length as u64)?;
        let rest = self.window.take(length)?;
        self.tap.head(rest);
        Ok(Head { rest, id_size: self.id_size })
    }

    #[inline(always)]
    fn values(&mut self, length: u64, code: u8) -> Result<&[u8], Fault> {
        self.check_room(length)?;
        let wanted = match self.contents {
            Contents::References if matches!(code, tag::INSTANCE | tag::OBJECT_ARRAY) => length,
            Contents::Digests if code != tag::OBJECT_ARRAY => length,
            Contents::First(most) => length.min(most),
            Contents::Everything => length,
            _ => return self.tap.values(&mut self.window, length, code).map(|()| &[][..]),
        };
        self.window.take(wanted as usize)
    }

    /// The elements of an array that has so many bytes in memory, and their digest.
    #[inline(always)]
    fn primitives(&mut self, length: u64, code: u8) -> Result<(&[u8], Option<u64>), Fault> {
        match code {
            android::ARRAY_WITHOUT_DATA => Ok((&[], None)),
            DIGESTED_ARRAY => {
                let values = self.values(SHORT_ARRAY + 8, code)?;
                let (start, digest) = values.split_at(values.len().min(SHORT_ARRAY as usize));
                Ok((start, digest.first_chunk().copied().map(u64::from_be_bytes)))
            }
            _ if self.contents == Contents::Digests && length > SHORT_ARRAY => {
                self.check_room(length)?;
                Ok((&[], Some(digest(&mut self.window, length)?)))
            }
            _ => Ok((self.values(length, code)?, None)),
        }
    }

    #[inline(always)]
    fn check_room(&self, length: u64) -> Result<(), Fault> {
        if self.window.position() + length > self.limit { Err(Fault::Overrun) } else { Ok(()) }
    }
}

/// Passes over the elements of an array.
pub(super) fn digest(window: &mut Window<impl Source>, length: u64) -> Result<u64, Fault> {
    const CHUNK_BYTES: u64 = 64 << 10;
    (0..length).step_by(CHUNK_BYTES as usize).try_fold(ZEROS, |before, done| {
        Ok(digest_with(before, done, window.take((length - done).min(CHUNK_BYTES) as usize)?))
    })
}
