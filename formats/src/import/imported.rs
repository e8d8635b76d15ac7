//! What every reader of another tool's format takes and gives.

use hprofrs_model::{Fact, Profile, Run};

/// Books about so many bytes of memory, and says whether reading may go on.
pub type Admit<'a> = &'a dyn Fn(usize) -> bool;

#[derive(Debug, Default)]
pub struct Imported {
    pub profile: Profile,
    pub flaws: Vec<Flaw>,
    /// Tools make such files from recordings, so it may repeat one that lies beside it.
    pub is_derived: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Flaw {
    pub offset: Option<u64>,
    pub message: String,
    /// Data is missing or wrong. Anything else is only worth knowing.
    pub is_damage: bool,
}

impl Flaw {
    pub(crate) fn damage(offset: impl Into<Option<u64>>, message: impl Into<String>) -> Self {
        Self { offset: offset.into(), message: message.into(), is_damage: true }
    }

    pub(crate) fn notice(offset: impl Into<Option<u64>>, message: impl Into<String>) -> Self {
        Self { is_damage: false, ..Self::damage(offset, message) }
    }
}

/// Of a format that does not say how its recording ended.
pub(crate) fn run_of(recorder: &str, unseen: &str) -> Run {
    let facts = [(Fact::Recorder, recorder.to_owned()), (Fact::Ended, "unknown".to_owned())];
    Run { facts: facts.into(), warnings: vec![unseen.to_owned()], ..Run::default() }
}
