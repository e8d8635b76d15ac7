//! Describes a method from the JVM's memory, without calling the JVM.
//!
//! JVMTI may crash on the id of a class that is being unloaded (JDK-8268364, JDK-8339725), or of a method that a
//! redefinition has freed (JDK-8313816). Not every update has the fixes.

use hprofrs_model::names::java_class_name;

use super::metadata::{Metadata, MethodLayout};
use super::reader::{Address, Reader};
use super::stand_ins::{hints, is_stand_in};
use super::vmstructs::VmStructs;
use crate::jvmti::monitors::MethodCode;
use crate::jvmti::{Description, MethodId, MethodInfo, decode};
use crate::os::{self, Memory};

/// More than the longest names and line table take.
const MOST_READS: usize = 100_000;

/// Each number is the offset of a field.
pub struct NameLayout {
    method: MethodLayout,
    modifiers: usize,
    class_pool: usize,
    source_index: SourceIndex,
}

enum SourceIndex {
    InClass(usize),
    /// From release 15.
    InPool(usize),
}

impl NameLayout {
    pub fn new(tables: &VmStructs, release: u32) -> Option<Self> {
        let source_index = |owner| tables.field(&[owner], "_source_file_name_index");
        let in_class = source_index("InstanceKlass").map(SourceIndex::InClass);
        Some(Self {
            method: MethodLayout::new(tables, release)?,
            modifiers: tables.field(&["Method"], "_access_flags")?,
            class_pool: tables.field(&["InstanceKlass"], "_constants")?,
            source_index: in_class.or(source_index("ConstantPool").map(SourceIndex::InPool))?,
        })
    }

    /// `None` once the method is gone.
    pub fn code(&self, id: MethodId) -> Option<MethodCode> {
        let (id, layout) = (Address(id.0), &self.method);
        reading(|read| {
            let method = self.method_of(read, id)?;
            let body = read.address(method + layout.body)?;
            let mut stream = read.stream(body + layout.body_header_bytes);
            let bytes =
                (0..read.u16(body + layout.code_bytes)?).map(|_| stream.byte()).collect::<Option<_>>()?;
            Some(MethodCode { modifiers: read.u16(method + self.modifiers)?, bytes })
        })
    }

    /// `None` once the method is gone.
    pub fn describe(&self, id: MethodId) -> Option<Description> {
        let layout = &self.method;
        if is_stand_in(id) {
            // Each check reads the memory anew, so the second notices a method that was freed meanwhile.
            let is_it =
                |&method: &Address| reading(|read| Metadata { read, layout }.stand_in_of(method) == Some(id));
            let method = hints(id).find(is_it)?;
            return reading(|read| self.read_names(read, method)).filter(|_| is_it(&method));
        }
        let id = Address(id.0);
        let (method, description) = reading(|read| {
            let method = self.method_of(read, id)?;
            Some((method, self.read_names(read, method)?))
        })?;
        // The JVM clears an id as it frees the method, and never sets it again.
        (os::read_lasting_word(id.0) == Some(method.0)).then_some(description)
    }

    fn method_of(&self, read: &Reader<&dyn Memory>, id: Address) -> Option<Address> {
        read.address(id).filter(|&method| Metadata { read, layout: &self.method }.id_of(method) == Some(id))
    }

    fn read_names(&self, read: &Reader<&dyn Memory>, method: Address) -> Option<Description> {
        let (layout, metadata) = (&self.method, Metadata { read, layout: &self.method });
        let body = read.address(method + layout.body)?;
        let class = metadata.class_of(body)?;
        let text = |symbol: Address| {
            let mut bytes = Vec::new();
            metadata.for_each_byte(symbol, |byte| bytes.push(byte)).map(|()| decode(&bytes))
        };
        let pool = read.address(class + self.class_pool)?;
        let source_index = read.u16(match self.source_index {
            SourceIndex::InClass(field) => class + field,
            SourceIndex::InPool(field) => pool + field,
        })?;
        let info = MethodInfo {
            class: class_name(&text(read.address(class + layout.class_name)?)?),
            name: text(metadata.symbol(body, layout.name_index)?)?,
            descriptor: text(metadata.symbol(body, layout.signature_index)?)?,
            source_file: match source_index {
                0 => None,
                index => Some(text(metadata.pool_symbol(pool, index)?)?),
            },
        };
        let (code_bytes, mut lines) = (read.u16(body + layout.code_bytes)?.into(), Vec::new());
        metadata.for_each_line(body, code_bytes, |start, line| lines.push((start.into(), line.into())))?;
        Some(Description::new(info, lines))
    }
}

fn reading<T>(read: impl FnOnce(&Reader<&dyn Memory>) -> T) -> T {
    os::with_memory(|memory| read(&Reader::new(memory, MOST_READS)))
}

/// JVMTI has a dot before the address in a hidden class's name.
fn class_name(internal: &str) -> String {
    let is_address =
        |digits: &str| digits.len() == 16 && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    match internal.rsplit_once("+0x").filter(|(_, digits)| is_address(digits)) {
        Some((name, digits)) => format!("{}.0x{digits}", java_class_name(name)),
        None => java_class_name(internal).into_owned(),
    }
}
