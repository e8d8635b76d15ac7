//! What the data shows to be wrong, in plain sentences: the symptoms of all tasks, each with its line of code.

mod finding;
mod skew;

use std::cmp::Reverse;

use hprofrs_model::Map;

use crate::symptoms::{Blame, Symptom};
use crate::{Aggregate, OwnCode, Task, units};
pub use finding::Finding;

const MOST_FINDINGS: usize = 5;

impl Aggregate {
    /// The gravest few. A healthy program has none.
    pub fn findings(&self, own: &OwnCode) -> Vec<Finding> {
        let mut findings = self.findings_of_tasks(own);
        findings.extend(skew::findings(self, own));
        findings.sort_by_key(|it| (!it.is_fatal, Reverse(it.is_fatal.then_some(it.tasks.len())), it.kind));
        // Many variants of one kind must not crowd the other kinds out.
        let is_repeated =
            |findings: &[Finding], at: usize| findings[..at].iter().any(|it| it.kind == findings[at].kind);
        while findings.len() > MOST_FINDINGS {
            let repeated = (0..findings.len()).rfind(|&at| is_repeated(&findings, at));
            findings.remove(repeated.unwrap_or(findings.len() - 1));
        }
        findings
    }

    fn findings_of_tasks(&self, own: &OwnCode) -> Vec<Finding> {
        let mut alike: Map<_, Vec<(usize, &Symptom, Option<Blame>)>> = Map::default();
        for (index, symptom) in &self.symptoms {
            let blame = symptom.trail.as_ref().and_then(|trail| trail.blame(own, &self.symbols));
            let key = (symptom.kind, symptom.is_fatal, blame.as_ref().map(|blame| blame.culprit.line));
            alike.entry(key).or_default().push((*index, symptom, blame));
        }
        let mut groups = Vec::from_iter(alike.into_values());
        groups.sort_by_key(|cases| Reverse(cases.len()));
        let finding = |mut cases: Vec<(usize, &Symptom, Option<Blame>)>| {
            cases.sort_by_key(|case| Reverse(case.1.size));
            let (worst, symptom, blame) = &cases[0];
            Finding {
                kind: symptom.kind,
                text: self.introduce(&self.tasks[*worst], cases.len(), symptom.is_fatal)
                    + &symptom.text(blame.as_ref()),
                culprit: blame.as_ref().map(|blame| blame.culprit),
                tasks: cases.iter().map(|case| case.0).collect(),
                is_fatal: symptom.is_fatal,
            }
        };
        groups.into_iter().map(finding).collect()
    }

    /// Which tasks of a job are meant.
    fn introduce(&self, worst: &Task, alike: usize, is_fatal: bool) -> String {
        let [alike_text, all] = [alike, self.tasks.len()].map(|count| units::count(count as u64));
        match alike {
            _ if self.tasks.len() == 1 => String::new(),
            1 => format!("{}: ", worst.name),
            _ if is_fatal => format!("{alike_text} of {all} tasks died alike, such as {}: ", worst.name),
            _ => format!("In {alike_text} of {all} tasks, most of all {}: ", worst.name),
        }
    }
}
