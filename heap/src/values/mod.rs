//! What the program stored in its objects. All of it may be secret, and none is safe to print unescaped.

mod collections;
mod literals;
mod preview;

pub use self::collections::{Contents, Entry};
pub use self::literals::{Datum, Literal};
