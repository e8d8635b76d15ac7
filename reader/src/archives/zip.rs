//! A zip archive, read by the directory at its end.

use std::io::{self, Read};

use rawzip::{CompressionMethod, ReaderAt, ZipArchive, ZipFileHeaderRecord, ZipLocator};

use super::members::Members;
use crate::decoder::{Compression, Decoder};
use crate::sink::{LogSink, Outcome, Stopped};
use crate::source::{Extent, Source};
use crate::{Origin, Problem};

/// Room for an entry of the directory: a name, extra fields and a comment of 64 KiB each.
const BUFFER_BYTES: usize = 256 << 10;

impl ReaderAt for Extent {
    fn read_at(&self, into: &mut [u8], offset: u64) -> io::Result<usize> {
        self.part(offset, u64::MAX).read(into)
    }
}

pub fn read(sink: &mut dyn LogSink, source: &mut Source<'_>, origin: &Origin) -> Result<Outcome, Stopped> {
    let outcome = sink.budget().clone().spooling(|| match source.spool() {
        Ok(file) => read_file(Members::new(sink, origin), file),
        Err(error) => Ok(Outcome::Other(error.to_string())),
    });
    source.skip(u64::MAX);
    outcome
}

fn read_file(mut members: Members<'_>, file: Extent) -> Result<Outcome, Stopped> {
    let (mut buffer, length, origin) = (vec![0; BUFFER_BYTES], file.length, members.archive);
    let Ok(archive) = ZipLocator::new().locate_in_reader(file, &mut buffer, length) else {
        let message =
            "a zip archive without the directory at its end, so it was copied in part; copy it again";
        members.report(origin, Problem::unreadable(message));
        return Ok(Outcome::Read);
    };
    let (mut entries, mut stored) = (archive.entries(&mut buffer), 0u64);
    while let Ok(Some(entry)) = entries.next_entry() {
        if entry.file_path().as_ref().ends_with(b".class") {
            return Ok(Outcome::Other("not a profile but a jar of Java classes".into()));
        }
        stored = stored.saturating_add(entry.compressed_size_hint());
    }
    // Members that overlap would be read again and again.
    if stored > length {
        members
            .sink
            .budget()
            .refuse("its members are larger together than the zip archive, as in a compression bomb");
    }
    let mut entries = archive.entries(&mut buffer);
    while !members.is_refused() {
        match entries.next_entry() {
            Ok(Some(entry)) if entry.is_dir() => {}
            Ok(Some(entry)) => read_member(&mut members, &archive, &entry)?,
            Ok(None) => break,
            Err(error) => {
                members.report(
                    origin,
                    Problem::damage(format!("the zip archive's directory is damaged: {error}")),
                );
                break;
            }
        }
    }
    Ok(members.outcome("zip"))
}

fn read_member(
    members: &mut Members<'_>,
    archive: &ZipArchive<Extent>,
    entry: &ZipFileHeaderRecord<'_>,
) -> Result<(), Stopped> {
    let origin = members.origin(entry.file_path().as_ref());
    let compression = match entry.compression_method() {
        _ if entry.flags().is_encrypted() => Err("it is encrypted".to_owned()),
        CompressionMethod::STORE => Ok(None),
        CompressionMethod::DEFLATE => Ok(Some(Compression::Deflate)),
        CompressionMethod::BZIP2 => Ok(Some(Compression::Bzip2)),
        CompressionMethod::XZ => Ok(Some(Compression::Xz)),
        CompressionMethod::ZSTD => Ok(Some(Compression::Zstd)),
        other => Err(format!("it is compressed by the method {other}")),
    };
    let problem = match (compression, archive.get_entry(entry.wayfinder())) {
        (Err(why), _) => Problem::unreadable(format!("{why}; unpack the archive first")),
        (_, Err(error)) => Problem::damage(format!("its header in the zip archive is damaged: {error}")),
        (Ok(compression), Ok(member)) => {
            let stored = Source::stream(member.reader());
            let unpacked: Box<dyn Read> = match compression {
                Some(compression) => Box::new(Decoder::new(compression, stored, members.sink.budget())),
                None => Box::new(stored),
            };
            return members.read(&origin, Source::stream(member.verifying_reader(unpacked)));
        }
    };
    members.report(&origin, problem);
    Ok(())
}
