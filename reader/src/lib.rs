//! Reads hprof files and YARN logs into the model.
//!
//! A [`Scanner`] opens inputs, takes off their wrappings, and hands over each profile in them as a [`Found`]
//! stream. Parsing never fails: it gives what was whole, and a list of [`Problem`]s.
//!
//! ```no_run
//! let survey = hprofrs_reader::Scanner::default().scan(&["app.hprof"], |found| {
//!     let parsed = found.parse();
//!     println!("{}: {}", parsed.origin, parsed.contents);
//!     parsed.problems.iter().for_each(|problem| eprintln!("{problem}"));
//!     Ok::<(), std::io::Error>(())
//! })?;
//! survey.warnings().iter().for_each(|warning| eprintln!("{warning}"));
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! Names and messages hold text from the input, so whoever prints them escapes them.

#![forbid(unsafe_code)]

mod archives;
mod binary;
mod contents;
mod decoder;
mod draft;
mod found;
mod imports;
mod input;
mod limits;
mod members;
mod origin;
mod parsed;
mod problem;
mod sink;
mod source;
mod text;
mod yarn;
mod zstd;

pub use contents::Contents;
pub use found::{Found, PlainFile};
pub use input::{Scanner, Survey};
pub use limits::Budget;
pub use origin::Origin;
pub use parsed::{Format, HeapPart, PHD_MAGIC, Parsed};
pub use problem::{Problem, Severity};

/// Where the order of entries does not matter.
type HashMap<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;

/// A name as files spell it: UTF-8 or the JVM's variant of it. Any other byte becomes U+FFFD.
pub fn decode_name(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    simd_cesu8::mutf8::decode_lossy(bytes)
}

/// Whether the bytes are UTF-8, though they may stop in the middle of a character.
fn starts_utf8(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).err().is_none_or(|error| error.error_len().is_none())
}

/// `1 thread`, `2 threads`
fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
