//! Rewrites class files, bytes to bytes. It knows nothing of a running JVM, and no input makes it panic.
//!
//! [`rewrite`] puts probes into a class. They call a helper class, which [`calls::helper_class`] or
//! [`allocations::helper_class`] generates. `docs/call-times.md` shows what is inserted. [`parking`] changes
//! no code, but leads the JDK's locks through a helper of its own.

#![forbid(unsafe_code)]

pub mod assembler;
mod bytes;
mod class;
mod code;
pub mod opcodes;
pub mod parking;
mod pool;
mod probes;

use std::fmt;

pub use class::{ClassFile, Method, NEWEST_VERSION};
pub use code::is_chained_constructor_call;
pub use pool::{Member, Pool};
pub use probes::{MethodName, Probes, Rewritten, allocations, calls, rewrite};

pub type Result<T> = std::result::Result<T, Error>;

/// Why a class or a method is left alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Error {
    Malformed,
    UnknownVersion(u16),
    /// It would outgrow a limit of the format: on code, jumps, locals or constants.
    TooLarge,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Malformed => f.write_str("malformed"),
            Self::UnknownVersion(major) => write!(f, "of the unknown class version {major}"),
            Self::TooLarge => f.write_str("too large to take probes"),
        }
    }
}

impl std::error::Error for Error {}
