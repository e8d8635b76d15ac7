//! Opens the output that the options name.

use std::path::Path;

use hprofrs_model::Profile;
use hprofrs_options::{CallTimes, Defaults, Options};
use hprofrs_writer::{CallLayout, Claim, Format, OutputFile, OutputSettings};

use crate::console::{self, Refusal};
use crate::os;

/// Writes the profile as it stands, and says so if the name could not simply be taken.
pub fn open(options: &Options, named: &Path, profile: &mut Profile) -> Result<OutputFile, Refusal> {
    let settings = OutputSettings {
        format: options.format,
        force: options.force,
        keep: options.keep,
        slices: options.slices,
        cutoff: options.cutoff,
        calls: options.call_times.map(|layout| match layout {
            CallTimes::Times => CallLayout::Table,
            CallTimes::Old if (Options { call_times: None, ..options.clone() }).writes_profile() => {
                CallLayout::Pairs
            }
            CallTimes::Old => CallLayout::PairsAlone,
        }),
        utc_offset_seconds: if options.format == Format::Text { os::utc_offset_seconds() } else { 0 },
    };
    if let Some(address) = &options.net {
        return OutputFile::connect(address, settings, profile)
            .map_err(|error| Refusal::Unreachable { address: address.clone(), error });
    }
    let (output, claim) = OutputFile::create(named, settings, profile).map_err(|error| {
        Refusal::Unwritable { path: named.to_owned(), error, dumps_heap: options.heap_dump }
    })?;
    let (named, taken) = (named.display(), output.path().display());
    match claim {
        Claim::InUse => {
            console::say(format_args!("another JVM is writing {named}, so this one writes {taken}"))
        }
        Claim::Exists if options.verbose && options.defaults == Defaults::Current => {
            console::say(format_args!("{named} exists, so this JVM writes {taken}"))
        }
        Claim::KeptOld(old) if options.verbose => {
            console::say(format_args!("{named} was left unfinished, and is kept as {}", old.display()));
        }
        Claim::LostOld => {
            console::say(format_args!("{named} was left unfinished, and no folder takes a copy of it"))
        }
        _ => {}
    }
    Ok(output)
}
