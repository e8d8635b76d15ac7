//! What both parsers collect, still by the file's serials.

mod runs;

use std::rc::Rc;

use hprofrs_model::names::UNKNOWN;
use hprofrs_model::notes::{FormerNote, Note};
use hprofrs_model::{Deadlock, Fact, Map, Measure, NameId, SiteCounts, StackId, Symbols, ThreadId, Values};

use crate::limits::DEEPEST_STACK;
use crate::{Budget, Contents, HashMap, Problem};

/// About what a record or a line takes in memory besides its own bytes.
const ENTRY_BYTES: usize = 96;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    Full,
    /// Only the framing, the notes and the inventory.
    Skim,
}

/// A CPU samples section.
pub struct SampleTable {
    pub total: u64,
    /// Trace serials and their counts.
    pub rows: Vec<(u32, u64)>,
}

/// A key into [`Draft::site_classes`], and a trace serial.
pub type SiteKey = (u64, u32);

/// A row of call or lock times, with a trace serial.
pub type TimeKey = (Measure, Option<NameId>, u32);

#[derive(Default)]
pub struct SiteTable {
    pub incremental: bool,
    /// Including the rows that `cutoff` dropped, as far as the file tells.
    pub total: SiteCounts,
    pub rows: Vec<(SiteKey, SiteCounts)>,
}

pub struct Draft {
    pub effort: Effort,
    pub budget: Rc<Budget>,
    pub symbols: Symbols,
    pub threads: HashMap<u32, ThreadId>,
    /// Each trace serial's stack and thread serial, which is 0 for none.
    pub traces: Vec<(u32, StackId, u32)>,
    pub notes: Vec<Note>,
    pub samples: Vec<SampleTable>,
    pub sites: Vec<SiteTable>,
    pub site_classes: HashMap<u64, NameId>,
    /// From text sections, which count only in a file without notes, as do `facts`.
    pub times: Map<TimeKey, Values>,
    /// From the notes of format 1, each after so many of `notes`.
    pub noted_times: Vec<(usize, TimeKey, Values)>,
    /// For the next ALLOC_SITES record.
    pub wide_rows: Vec<(u32, SiteCounts)>,
    pub facts: Vec<(Fact, String)>,
    pub deadlocks: Vec<Deadlock>,
    pub contents: Contents,
    pub problems: Vec<Problem>,
    /// The data stops before the profile does, and `problems` says so.
    pub is_cut: bool,
}

impl Draft {
    pub fn new(effort: Effort, budget: Rc<Budget>) -> Self {
        Self {
            effort,
            budget,
            symbols: Symbols::default(),
            threads: HashMap::default(),
            traces: Vec::new(),
            notes: Vec::new(),
            samples: Vec::new(),
            sites: Vec::new(),
            site_classes: HashMap::default(),
            times: Map::default(),
            noted_times: Vec::new(),
            wide_rows: Vec::new(),
            facts: Vec::new(),
            deadlocks: Vec::new(),
            contents: Contents::default(),
            problems: Vec::new(),
            is_cut: false,
        }
    }

    pub fn is_ours(&self) -> bool {
        !self.notes.is_empty()
    }

    /// Whether the input may go on with a record or a line of this length.
    #[inline]
    pub fn admit(&self, bytes: usize) -> bool {
        self.budget.keep((ENTRY_BYTES + bytes) as u64)
    }

    /// Whether the input may go on with a line of text, after so many frames of a stack.
    #[inline]
    pub fn admit_line(&self, bytes: usize, depth: usize) -> bool {
        if depth > DEEPEST_STACK {
            self.budget.refuse(&format!("a stack is deeper than the limit of {DEEPEST_STACK} frames"));
        }
        self.admit(bytes)
    }

    /// Reports the first sign that the data stops early. Later ones follow from it.
    pub fn cut(&mut self, offset: u64, place: &str) {
        if !std::mem::replace(&mut self.is_cut, true) {
            let message = format!("the profile is cut short {place}; what came before was read");
            self.problems.push(Problem::damage(message).at(offset));
        }
    }

    /// `None` for text that is no note of the current format.
    pub fn add_note(&mut self, text: &str) -> Option<&Note> {
        let Some(note) = Note::parse(text) else {
            match FormerNote::parse(text)? {
                FormerNote::WideSite { row, counts } => self.wide_rows.push((row, counts)),
                FormerNote::Times { measure, trace, class, values } => {
                    let key = (measure, class.map(|class| self.symbols.intern_name(&class)), trace);
                    self.noted_times.push((self.notes.len(), key, values));
                    self.contents.add_measure(measure);
                }
            }
            return None;
        };
        // These take more room in memory than in a file.
        self.budget.keep(match &note {
            Note::Rows(group) => ENTRY_BYTES * group.rows.len(),
            Note::Query(query) => size_of_val(&*query.plan),
            Note::Stage(stage) => size_of_val(&*stage.outliers),
            Note::Context { labels, .. } => ENTRY_BYTES * labels.len(),
            Note::Slice(_) | Note::Section { .. } => size_of::<hprofrs_model::Section>(),
            Note::Gauge(_) => 2 * size_of::<(hprofrs_model::Gauge, hprofrs_model::Moment)>(),
            _ => 0,
        } as u64);
        if let Note::Rows(group) = &note {
            self.contents.add_measure(group.measure);
        }
        self.notes.push(note);
        self.notes.last()
    }

    pub fn add_samples(&mut self, table: SampleTable) {
        self.samples.push(table);
    }

    pub fn add_sites(&mut self, table: SiteTable) {
        self.contents.site_sections += 1;
        self.sites.push(table);
    }
}

pub fn undefined(what: &str, id: impl std::fmt::Display) -> Problem {
    Problem::damage(format!("{what} {id} is used but never defined, and is shown as {UNKNOWN}"))
}
