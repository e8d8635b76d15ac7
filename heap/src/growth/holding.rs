//! What a search for paths takes and gives.

use crate::HeldSite;

/// Takes from names what differs between runs, such as the numbers of lambdas.
#[derive(Clone, Copy)]
pub struct Naming {
    pub class: fn(&str) -> String,
    /// Of `a.B.run`.
    pub method: fn(&str) -> String,
}

/// The objects of one class at the end of one path. Those of a class that is on the path already count there.
#[derive(Clone, Debug, Default)]
pub struct Holding {
    /// It comes earlier in the list.
    pub above: Option<usize>,
    /// Class objects have a holding of their own, and their statics are first steps.
    pub step: String,
    pub class: String,
    pub count: u64,
    /// With their insides, and with all beneath them that has no holding of its own.
    pub own_bytes: u64,
    /// Where most of those bytes were allocated.
    pub site: Option<HeldSite>,
}

pub struct Holdings {
    pub list: Vec<Holding>,
    /// The most steps of any. It is lower in a heap that has too many paths.
    pub depth: usize,
}
