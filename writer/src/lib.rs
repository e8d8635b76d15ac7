//! Writes profiles as hprof, binary and text, and keeps the agent's crash-safe [`OutputFile`].
//!
//! `docs/format.md` describes what is written. This crate knows nothing of the JVM.

// Only `output/access.rs` has any, for the access rules of Windows.
#![cfg_attr(not(windows), forbid(unsafe_code))]
#![deny(unsafe_code)]

mod binary;
mod cutoff;
mod date;
pub mod heap_dump;
mod output;
mod printable;
mod run_notes;
mod settings;
#[cfg(test)]
mod test_profile;
mod text;

use std::borrow::Borrow;
use std::io::{self, BufWriter, Write};

use hprofrs_model::{Profile, Run};

pub use date::Date;
pub use output::{
    Claim, DumpFile, Folder, KeptElsewhere, OutputFile, Placement, ScratchFolder, ScratchName, Sweep,
    has_fact, is_being_written, is_original, is_strangers, is_stream, lock_folder, make_private,
    shows_all_locks, thin_out_killed,
};
pub use printable::printable;
use settings::BUFFER_BYTES;
pub use settings::{CallLayout, Format, OutputSettings};

/// Writes a whole profile as binary hprof. The output is buffered here.
pub fn write_binary(profile: &Profile, out: impl Write) -> io::Result<()> {
    write_binary_runs(profile, profile.runs.iter().map(Ok), out)
}

/// Writes runs that come one at a time as binary hprof. `outline` has their symbols, and the runs without rows.
pub fn write_binary_runs(
    outline: &Profile,
    runs: impl Iterator<Item = io::Result<impl Borrow<Run>>>,
    out: impl Write,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, out);
    binary::Encoder::default().document_of(&mut out, outline, runs)?;
    out.flush()
}

/// Writes a whole profile as text hprof, with dates in UTC. The output is buffered here.
pub fn write_text(profile: &Profile, out: impl Write) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, out);
    let dumps: Vec<text::Dump<'_>> = profile.runs.iter().map(text::Dump::whole).collect();
    text::Encoder::default().document(&mut out, profile, &dumps, None)?;
    out.flush()
}
