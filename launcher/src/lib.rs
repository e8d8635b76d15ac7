//! Reads a JVM's options as its launcher will, for what must be known before there is a JVM to ask.

#![forbid(unsafe_code)]

mod archive;
mod options;
mod words;

pub use archive::{Archive, ArchiveKind};
pub use options::{CARRIERS, Carrier, WITH_VALUE, is_java, jvm_options};
pub use words::without_words;
