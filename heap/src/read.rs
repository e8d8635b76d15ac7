//! From a profile that the reader has found to its last heap dump.

use hprofrs_reader::{Format, Found, HeapPart, Parsed, Problem, Severity};

use crate::analyse::{Options, Size, analyse};
use crate::binary::Lookup;
use crate::objects::Objects;
use crate::phd::{self, PortableDump};
use crate::text::{TextDump, TextParser};
use crate::{Dump, Error, Fault, Histogram, Progress, Snapshot, Source, Stamp, binary};

/// A profile's last heap dump. It is empty if the profile's `contents` list none.
pub struct Heap {
    /// Everything else in the profile.
    pub parsed: Parsed,
    dump: AnyDump,
}

enum AnyDump {
    Binary(Box<Dump>),
    Text(Box<TextDump>),
    Portable(Box<PortableDump>),
}

/// Counts the last dump in one pass, in memory that does not grow with the number of objects.
pub fn histogram(found: Found<'_, '_>, progress: Progress<'_>) -> Result<(Parsed, Histogram), Error> {
    Ok(match found.format {
        Format::Binary { id_size } if found.plain_file().is_none() => binary::count_stream(found, id_size),
        Format::Binary { id_size } => {
            let (parsed, dump) = binary::load(found, id_size, progress)?;
            (parsed, dump.into_histogram())
        }
        Format::Text | Format::Other(_) => {
            let (parsed, dump) = parse_text(found, false);
            (parsed, dump.into_histogram())
        }
        Format::Phd => {
            let (parsed, dump) = phd::read(found, false);
            (parsed, dump.into_histogram())
        }
    })
}

/// Parses a profile, and adds the first damage inside its last dump to the problems.
pub fn verify(found: Found<'_, '_>) -> Result<Parsed, Error> {
    let (mut parsed, histogram) = histogram(found, Progress::default())?;
    // The reader has reported a cut already, where records have a length.
    let is_phd = parsed.format == Format::Phd;
    let damage = histogram.damage.first.filter(|damage| is_phd || !matches!(damage.fault, Fault::CutShort));
    parsed.problems.extend(damage.map(|damage| Problem {
        severity: Severity::Damage,
        offset: Some(damage.offset),
        message: damage.fault.to_string(),
    }));
    Ok(parsed)
}

impl Heap {
    /// Reads the dump so that its objects can be walked.
    pub fn load(found: Found<'_, '_>, progress: Progress<'_>) -> Result<Self, Error> {
        Ok(match found.format {
            Format::Binary { id_size } => {
                let (parsed, dump) = binary::load(found, id_size, progress)?;
                Self { parsed, dump: AnyDump::Binary(Box::new(dump)) }
            }
            Format::Text | Format::Other(_) => {
                let (parsed, dump) = parse_text(found, true);
                Self { parsed, dump: AnyDump::Text(Box::new(dump)) }
            }
            Format::Phd => {
                let (parsed, dump) = phd::read(found, true);
                Self { parsed, dump: AnyDump::Portable(Box::new(dump)) }
            }
        })
    }

    pub fn histogram(&self) -> &Histogram {
        match &self.dump {
            AnyDump::Binary(dump) => dump.histogram(),
            AnyDump::Text(dump) => dump.histogram(),
            AnyDump::Portable(dump) => dump.histogram(),
        }
    }

    /// Builds the graph and the dominator tree. A large dump gets an index, for [`Snapshot::recall`].
    pub fn analyse(&self, options: &Options<'_>) -> Result<Snapshot, Error> {
        let (parsed, progress) = (&self.parsed, options.progress);
        let copied_bytes = if let AnyDump::Binary(dump) = &self.dump { dump.copied_bytes() } else { 0 };
        let size = Size { objects: self.histogram().total().objects, bytes: parsed.length, copied_bytes };
        let damage = self.histogram().damage.first.as_ref();
        let has_read_failed =
            parsed.has_read_failed || damage.is_some_and(|it| matches!(it.fault, Fault::FailedRead(_)));
        analyse(
            size,
            Source::new(parsed, options.warnings.clone()),
            has_read_failed,
            options,
            |source, store| match &self.dump {
                AnyDump::Binary(dump) => Snapshot::build(
                    &**dump,
                    Some(Lookup::new(dump, options.stamp.map(Stamp::path), &store)?),
                    parsed,
                    source,
                    store,
                    progress,
                ),
                AnyDump::Portable(dump) => Snapshot::build(&**dump, None, parsed, source, store, progress),
                AnyDump::Text(dump) => Snapshot::build(&**dump, None, parsed, source, store, progress),
            },
        )
    }
}

fn parse_text(found: Found<'_, '_>, keeps_objects: bool) -> (Parsed, TextDump) {
    let mut parser = TextParser::new(keeps_objects);
    let parsed = found.parse_with_heap(&mut |part| {
        if let HeapPart::Line { offset, bytes } = part {
            parser.line(offset, bytes);
        }
    });
    (parsed, parser.finish())
}
