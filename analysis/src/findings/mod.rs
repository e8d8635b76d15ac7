//! What the data shows to be wrong, in plain sentences.
//!
//! While a run's counts are at hand, each check gives a [`Symptom`] or nothing. [`Aggregate::findings`] then names
//! the lines of code, and counts the tasks that fared alike.

mod case;
mod collector;
mod counts;
mod heap;
mod locks;
mod memory;
mod native;
mod skew;
mod symptom;
mod throttling;
mod trail;
mod trend;

use std::cmp::Reverse;

use hprofrs_model::{FrameId, Map, Measure, Run, Symbols, TraceId};

use crate::{Aggregate, OwnCode, Task, units};
use case::Case;
pub(crate) use symptom::Symptom;
use trail::Blame;

const MOST_FINDINGS: usize = 5;

/// In the order in which they are shown, but for what ended a task, which comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    NativeGrowth,
    DirectBuffers,
    HeapGrowth,
    AllocatorRetention,
    ThreadGrowth,
    ClassGrowth,
    ChildProcesses,
    HeapTooLarge,
    MemoryLimit,
    Skew,
    GcTime,
    CpuThrottling,
    ContendedLock,
}

impl Kind {
    /// As JSON has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::NativeGrowth => "native_growth",
            Self::DirectBuffers => "direct_buffers",
            Self::HeapGrowth => "heap_growth",
            Self::AllocatorRetention => "allocator_retention",
            Self::ThreadGrowth => "thread_growth",
            Self::ClassGrowth => "class_growth",
            Self::ChildProcesses => "child_processes",
            Self::HeapTooLarge => "heap_too_large",
            Self::MemoryLimit => "memory_limit",
            Self::Skew => "skew",
            Self::GcTime => "gc_time",
            Self::CpuThrottling => "cpu_throttling",
            Self::ContendedLock => "contended_lock",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub kind: Kind,
    pub text: String,
    pub culprit: Option<Culprit>,
    /// Their places in [`Aggregate::tasks`]. The figures are those of the first.
    pub tasks: Vec<usize>,
    /// Those tasks died of it, or with it where their limit is unknown.
    pub is_fatal: bool,
}

/// The code that a finding names.
#[derive(Clone, Copy, Debug)]
pub struct Culprit {
    pub measure: Measure,
    /// The heaviest stack through the line.
    pub trace: TraceId,
    pub line: FrameId,
}

/// `task` has the figures of `run`, but not yet the run itself.
pub(crate) fn examine(task: &Task, run: &Run, symbols: &Symbols) -> Vec<Symptom> {
    let case = Case::new(task, run, symbols);
    let mut symptoms = memory::check(&case);
    symptoms
        .extend([collector::check, throttling::check, locks::check].iter().filter_map(|check| check(&case)));
    symptoms
}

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
        for (index, task) in self.tasks.iter().enumerate() {
            for symptom in &task.symptoms {
                let blame = symptom.trail.as_ref().and_then(|trail| trail.blame(own, &self.symbols));
                let key = (symptom.kind, symptom.is_fatal, blame.as_ref().map(|blame| blame.culprit.line));
                alike.entry(key).or_default().push((index, symptom, blame));
            }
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
