//! A finding of one run, before its line of code is chosen.

use super::Kind;
use super::trail::{Blame, Trail};

#[derive(Clone, Debug)]
pub(crate) struct Symptom {
    pub kind: Kind,
    /// Ranks the symptoms of one kind.
    pub size: u64,
    /// With its figures, and without a full stop.
    pub statement: String,
    pub trail: Option<Trail>,
    /// Follows the statement if no line can be named.
    pub advice: Option<String>,
    pub is_fatal: bool,
}

impl Symptom {
    pub fn new(kind: Kind, size: u64, statement: String) -> Self {
        Self { kind, size, statement, trail: None, advice: None, is_fatal: false }
    }

    pub fn traced(self, trail: Option<Trail>, option: &str) -> Self {
        Self { trail, ..self }.traced_by(option)
    }

    /// Without a trail, it names the option that records one.
    pub fn traced_by(self, option: &str) -> Self {
        Self { advice: self.trail.is_none().then(|| format!("{option} would name the line")), ..self }
    }

    /// Puts a sentence about the JVM's death first, if there is one.
    pub fn after(self, death: Option<String>) -> Self {
        let Some(death) = death else { return self };
        Self { statement: format!("{death}. {}", self.statement), is_fatal: true, ..self }
    }

    pub fn text(&self, blame: Option<&Blame>) -> String {
        match blame.map(|blame| &blame.clause).or(self.advice.as_ref()) {
            Some(clause) => format!("{}; {clause}.", self.statement),
            None => format!("{}.", self.statement),
        }
    }
}
