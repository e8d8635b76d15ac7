//! The shortest chain of strong references from a root to an object.

mod merged;
mod steps;
mod words;

pub use self::merged::{Branch, MergedPaths};
pub use self::steps::Step;
pub use self::words::Detail;
