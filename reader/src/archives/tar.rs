//! A tar archive, read from front to back.

use std::cell::Cell;
use std::io::{self, Read, Seek, SeekFrom};

use super::members::Members;
use crate::sink::{LogSink, Outcome, Stopped};
use crate::source::Source;
use crate::{Origin, Problem};

/// Of one member's headers together. The library holds a long name in memory, whatever length it states.
const LONGEST_HEADERS: u64 = 1 << 20;
const CUT_SHORT: &str = "it is cut short";

pub fn starts(head: &[u8]) -> bool {
    matches!(head.get(257..263), Some(b"ustar\0" | b"ustar "))
}

pub fn read(sink: &mut dyn LogSink, source: &mut Source<'_>, origin: &Origin) -> Result<Outcome, Stopped> {
    let mut members = Members::new(sink, origin);
    let (file, start, allowance) = (source.extent(), source.position(), Cell::new(LONGEST_HEADERS));
    let mut archive = tar::Archive::new(Blocks { source, start, allowance: &allowance });
    let mut failure = None;
    for entry in archive.entries_with_seek().into_iter().flatten() {
        let Ok(entry) = entry.map_err(|error| failure = Some(error.to_string())) else { break };
        let (kind, member) = (entry.header().entry_type(), members.origin(&entry.path_bytes()));
        allowance.set(u64::MAX);
        match &file {
            _ if kind.is_gnu_sparse() => members.report(&member, Problem::notice("skipped: a sparse file")),
            _ if !kind.is_file() && !kind.is_contiguous() => {}
            Some(file) => {
                members.read(&member, Source::file(file.part(entry.raw_file_position(), entry.size())))?
            }
            None => members.read(&member, Source::stream(entry))?,
        }
        allowance.set(LONGEST_HEADERS);
        if members.is_refused() {
            return Ok(Outcome::Read);
        }
    }
    let stop = source.position() - start;
    // Only a zero block, or the damage that was reported, may end the list. A checksum around it all comes last.
    if failure.is_none() && source.skip(u64::MAX) == 0 {
        failure = Some(CUT_SHORT.to_owned());
    }
    if let Some(cause) = source.fault().map(str::to_owned).or(failure) {
        let message = format!("the tar archive cannot be read on: {cause}; what came before was read");
        members.report(origin, Problem::damage(message).at(stop));
    }
    Ok(members.outcome("tar"))
}

/// The archive's bytes, as the library wants them. It only ever seeks forward from where it is.
struct Blocks<'s, 'a> {
    source: &'s mut Source<'a>,
    start: u64,
    allowance: &'s Cell<u64>,
}

impl Read for Blocks<'_, '_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let read = self.source.read(into)?;
        let left = self.allowance.get().checked_sub(read as u64);
        self.allowance.set(left.ok_or_else(|| io::Error::other("a header is past the limit of 1 MiB"))?);
        Ok(read)
    }
}

impl Seek for Blocks<'_, '_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        match to {
            SeekFrom::Current(bytes @ 0..) if self.source.skip(bytes as u64) == bytes as u64 => {
                Ok(self.source.position() - self.start)
            }
            _ => Err(io::Error::other(CUT_SHORT)),
        }
    }
}
