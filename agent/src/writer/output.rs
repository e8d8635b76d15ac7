//! Opens the output that the options name.

use std::path::Path;

use hprofrs_model::Profile;
use hprofrs_writer::{Claim, Format, OutputFile, OutputSettings};

use crate::console::{self, Refusal};
use crate::options::Options;
use crate::os;

/// Writes the profile as it stands, and says so if the name could not simply be taken.
pub fn open(options: &Options, named: &Path, profile: &mut Profile) -> Result<OutputFile, Refusal> {
    let settings = OutputSettings {
        format: options.format,
        force: options.force,
        slices: options.slices,
        cutoff: options.cutoff,
        utc_offset_seconds: if options.format == Format::Text { os::utc_offset_seconds() } else { 0 },
    };
    let (output, claim) = OutputFile::create(named, settings, profile)
        .map_err(|error| Refusal::Unwritable { path: named.to_owned(), error })?;
    let (named, taken) = (named.display(), output.path().display());
    match claim {
        Claim::InUse => {
            console::say(format_args!("another JVM is writing {named}, so this one writes {taken}"))
        }
        Claim::Exists if options.verbose => {
            console::say(format_args!("{named} exists, so this JVM writes {taken}"))
        }
        Claim::KeptOld(old) if options.verbose => {
            console::say(format_args!("{named} was left unfinished, and is kept as {}", old.display()));
        }
        _ => {}
    }
    Ok(output)
}
