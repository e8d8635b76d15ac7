//! Other tools' formats: folded stacks, pprof, JFR and OTLP. This crate opens no file and prints nothing.

#![forbid(unsafe_code)]

mod export;
pub mod folded;
pub mod import;
pub mod jfr;
pub mod otlp;
mod otlp_messages;
pub mod pprof;
mod pprof_messages;

pub use export::{Export, ExportError};
