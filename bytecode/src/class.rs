//! A class file, taken apart only as far as rewriting its methods needs.

use std::borrow::Cow;

use crate::bytes::{Put, Reader};
use crate::error::{Error, Result};
use crate::pool::{Pool, PoolSize};

pub const MAGIC: [u8; 4] = [0xCA, 0xFE, 0xBA, 0xBE];
const OLDEST_VERSION: u16 = 45;
/// That of JDK 25. A later one may have instructions or rules that this crate would break.
pub const NEWEST_VERSION: u16 = 69;

#[derive(Clone)]
pub struct ClassFile<'a> {
    minor_version: u16,
    pub(crate) major_version: u16,
    pub pool: Pool<'a>,
    pub(crate) this_class: u16,
    /// From the access flags to the last field.
    declarations: &'a [u8],
    pub methods: Vec<Method<'a>>,
    attributes: Vec<Attribute<'a>>,
}

#[derive(Clone)]
pub struct Method<'a> {
    pub access: u16,
    /// An index into the pool.
    pub name: u16,
    /// An index into the pool.
    pub descriptor: u16,
    pub(crate) attributes: Vec<Attribute<'a>>,
}

#[derive(Clone)]
pub struct Attribute<'a> {
    pub name: u16,
    pub body: Cow<'a, [u8]>,
}

/// Minor and major.
fn read_version(reader: &mut Reader<'_>) -> Result<(u16, u16)> {
    if reader.take(MAGIC.len())? == MAGIC {
        Ok((reader.u16()?, reader.u16()?))
    } else {
        Err(Error::Malformed)
    }
}

impl<'a> ClassFile<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let reader = &mut Reader(bytes);
        let (minor_version, major_version) = read_version(reader)?;
        if !(OLDEST_VERSION..=NEWEST_VERSION).contains(&major_version) {
            return Err(Error::UnknownVersion(major_version));
        }
        let pool = Pool::parse(reader)?;
        let start = *reader;
        let (_access, this_class, _super_class) = (reader.u16()?, reader.u16()?, reader.u16()?);
        let _interfaces = reader.list(Reader::u16)?;
        // A field is laid out like a method.
        let _fields = reader.list(Method::parse)?;
        let declarations = reader.since(start);
        let (methods, attributes) = (reader.list(Method::parse)?, reader.list(Attribute::parse)?);
        reader.end()?;
        Ok(Self { minor_version, major_version, pool, this_class, declarations, methods, attributes })
    }

    /// The name in a class file of any version, without parsing its members.
    pub fn name_in(bytes: &'a [u8]) -> Option<&'a [u8]> {
        let reader = &mut Reader(bytes);
        let pool = read_version(reader).and_then(|_| Pool::parse(reader)).ok()?;
        reader.u16().and_then(|_access| pool.class_name(reader.u16()?)).ok()
    }

    /// Likewise the size of its pool.
    pub fn pool_size_in(bytes: &[u8]) -> Option<PoolSize> {
        let reader = &mut Reader(bytes);
        read_version(reader).and_then(|_| Pool::parse(reader)).ok().map(|pool| pool.size())
    }

    /// The bytes that were parsed, but for what has been changed.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = MAGIC.to_vec();
        out.put_u16(self.minor_version);
        out.put_u16(self.major_version);
        self.pool.write(&mut out);
        out.extend(self.declarations);
        Method::write_all(&self.methods, &mut out);
        Attribute::write_all(&self.attributes, &mut out);
        out
    }

    /// As in `java/lang/String`.
    pub fn name(&self) -> Result<&'a [u8]> {
        self.pool.class_name(self.this_class)
    }

    pub fn source_file(&self) -> Option<&'a [u8]> {
        let attribute = self.attributes.iter().find(|each| each.is(&self.pool, "SourceFile"))?;
        self.pool.text(Reader(&attribute.body).u16().ok()?).ok()
    }
}

impl<'a> Method<'a> {
    fn parse(reader: &mut Reader<'a>) -> Result<Self> {
        let (access, name, descriptor) = (reader.u16()?, reader.u16()?, reader.u16()?);
        Ok(Self { access, name, descriptor, attributes: reader.list(Attribute::parse)? })
    }

    pub(crate) fn write_all(methods: &[Self], out: &mut Vec<u8>) {
        out.put_u16(methods.len() as u16);
        for method in methods {
            [method.access, method.name, method.descriptor].into_iter().for_each(|field| out.put_u16(field));
            Attribute::write_all(&method.attributes, out);
        }
    }
}

impl<'a> Attribute<'a> {
    pub fn parse(reader: &mut Reader<'a>) -> Result<Self> {
        Ok(Self { name: reader.u16()?, body: reader.block()?.into() })
    }

    /// A method's code. `[stack, locals]` are the slots that it needs.
    pub fn code(pool: &mut Pool<'_>, slots: [u16; 2], code: &[u8], handlers: &[[u16; 4]]) -> Result<Self> {
        let mut body = slots.map(u16::to_be_bytes).concat();
        body.put_block(code);
        body.put_u16(handlers.len() as u16);
        handlers.as_flattened().iter().for_each(|&field| body.put_u16(field));
        // No attributes.
        body.put_u16(0);
        Ok(Self { name: pool.add_text("Code")?, body: body.into() })
    }

    /// Annotations that have no values.
    pub fn annotations(pool: &mut Pool<'_>, descriptors: &[&str]) -> Result<Self> {
        let mut body = (descriptors.len() as u16).to_be_bytes().to_vec();
        for descriptor in descriptors {
            body.put_u16(pool.add_text(descriptor)?);
            body.put_u16(0);
        }
        Ok(Self { name: pool.add_text("RuntimeVisibleAnnotations")?, body: body.into() })
    }

    pub fn is(&self, pool: &Pool<'_>, name: &str) -> bool {
        pool.text(self.name) == Ok(name.as_bytes())
    }

    pub fn write_all(attributes: &[Self], out: &mut Vec<u8>) {
        out.put_u16(attributes.len() as u16);
        for attribute in attributes {
            out.put_u16(attribute.name);
            out.put_block(&attribute.body);
        }
    }
}
