//! Profiles that other tools wrote. Reading never fails: it gives what was whole, and a list of [`Flaw`]s.

pub mod folded;
mod imported;
pub mod jfr;
mod names;
pub mod pprof;

pub use imported::{Admit, Flaw, Imported};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Jfr,
    Pprof,
    Folded,
}

impl Kind {
    /// By the first bytes of an input. Text that nobody named must be plainer to pass for folded stacks.
    pub fn of(head: &[u8], is_named: bool) -> Option<Self> {
        if head.starts_with(jfr::MAGIC) {
            Some(Self::Jfr)
        } else if pprof::starts(head) {
            Some(Self::Pprof)
        } else {
            folded::starts(head, is_named).then_some(Self::Folded)
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Jfr => "JFR",
            Self::Pprof => "pprof",
            Self::Folded => "folded stacks",
        }
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Jfr => "jfr",
            Self::Pprof => "pprof",
            Self::Folded => "folded",
        }
    }
}
