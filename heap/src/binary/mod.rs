//! Binary heap dumps: the JVM's, Android's, the original agent's and ours.

mod catalog;
mod census;
mod dump;
mod lookup;
mod names;
mod read;
mod record;
mod scanner;
mod sealed;
mod spool;
mod survey;
mod walk;
mod window;

pub use self::dump::{Dump, Field};
pub(crate) use self::lookup::{Lookup, Schema};
pub(crate) use self::read::{count_stream, load};
pub use self::record::{Array, Class, Instance, Record, Value};
pub(crate) use self::record::{ZEROS, uint};
