//! zip and tar, whose members are read like the files of a folder. Nothing is ever unpacked under its name.

mod members;
mod tar;
mod zip;

use crate::Origin;
use crate::sink::{LogSink, Outcome, Stopped};
use crate::source::Source;

type Reader = fn(&mut dyn LogSink, &mut Source<'_>, &Origin) -> Result<Outcome, Stopped>;

pub fn reader_of(head: &[u8]) -> Option<Reader> {
    if tar::starts(head) {
        Some(tar::read)
    } else {
        head.starts_with(b"PK\x03\x04").then_some(zip::read as Reader)
    }
}
