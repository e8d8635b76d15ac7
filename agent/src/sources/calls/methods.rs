//! Numbers the methods that get probes, and keeps their names, which so outlast their classes.

use hprofrs_bytecode::MethodName;
use hprofrs_bytecode::calls::IDLE_METHOD;
use hprofrs_model::Set;

use crate::jvmti::{MethodInfo, decode};

const FIRST_NUMBER: u32 = IDLE_METHOD + 1;
/// What a table entry and its allocation take, besides the names.
const METHOD_BYTES: usize = 48;
/// Modified UTF-8 has no such byte.
const SEPARATOR: u8 = 0;

/// A class that is loaded again and again gets the same numbers each time.
#[derive(Default)]
pub struct Methods {
    names: Set<Box<[u8]>>,
    bytes: usize,
}

impl Methods {
    /// `None` for a new method, unless the table `may_grow`.
    pub fn number(&mut self, method: MethodName<'_>, may_grow: bool) -> Option<u32> {
        let parts = [method.class, method.name, method.descriptor, method.source_file.unwrap_or_default()];
        let names = parts.join(&SEPARATOR);
        let index = self.names.get_index_of(&*names).or_else(|| {
            may_grow.then(|| {
                self.bytes += METHOD_BYTES + names.len();
                self.names.insert_full(names.into()).0
            })
        });
        Some(index? as u32 + FIRST_NUMBER)
    }

    pub fn describe(&self, number: u32) -> Option<MethodInfo> {
        let names = self.names.get_index(number.checked_sub(FIRST_NUMBER)? as usize)?;
        let mut parts = names.split(|&byte| byte == SEPARATOR).map(decode);
        Some(MethodInfo {
            class: parts.next()?.replace('/', "."),
            name: parts.next()?,
            descriptor: parts.next()?,
            source_file: parts.next().filter(|file| !file.is_empty()),
        })
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}
