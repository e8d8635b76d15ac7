//! What the resolver tells the writer.

use hprofrs_model::notes::Note;
use hprofrs_model::{
    DeadlockedThread, Fact, Line, Measure, OwnedMonitor, SectionHead, Sites, Span, Values, WaitStep,
};

use crate::jvmti::{MethodInfo, ThreadInfo};
use crate::labels::Label;

/// Methods, threads and sites are numbered from 0 in the order in which their records define them.
pub enum Record {
    Method(MethodInfo),
    Thread(ThreadInfo),
    ThreadEnded(u32),
    /// Adds to a row of the current time slice.
    Add {
        measure: Measure,
        row: Row,
        values: Values,
    },
    /// Takes from a row of a level.
    Free {
        measure: Measure,
        row: Row,
        values: Values,
    },
    /// How a measure's figures are made, from the current slice on.
    Head(SectionHead),
    /// Ends the slice of a measure whose source cuts its own.
    SliceEnd(Measure, Span),
    /// Replaces a fact of the run.
    Fact(Fact, &'static str),
    /// Each thread's stack is to be filled in from the one beside it.
    Deadlock(Vec<(DeadlockedThread, Stack)>),
    Wait {
        signature: String,
        thread: Option<u32>,
        step: WaitStep,
    },
    /// The running threads, each with its stack and status.
    MonitorDump {
        threads: Vec<(u32, Stack, String)>,
        monitors: Vec<OwnedMonitor<u32>>,
    },
    /// For a row that will be named often, and by its number.
    Site {
        heap: Heap,
        class: String,
        stack: Stack,
    },
    /// The sites that go on into the next file, which numbers them in this order.
    KeptSites(Heap, Vec<u32>),
    HeapUsed(u64),
    /// Adds to the count of one kind of dropped event.
    Loss(&'static str, u64),
    /// Something that a reader of the profile should know.
    Warning(String),
    /// From the Spark plugin: a fact, a warning, a query or a stage.
    Note(Box<Note>),
    Cue(Cue),
}

impl Record {
    pub fn samples(measure: Measure, stack: Stack, count: u64) -> Self {
        Self::Add { measure, row: Row::At(stack, None), values: Values::samples(count) }
    }
}

/// Each numbers its own sites.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Heap {
    Java,
    Native,
}

impl Heap {
    /// What was allocated, and what lives.
    pub fn measures(self) -> [Measure; 2] {
        match self {
            Self::Java => Sites::MEASURES,
            Self::Native => Sites::NATIVE_MEASURES,
        }
    }

    pub fn of(measure: Measure) -> Self {
        if Self::Native.measures().contains(&measure) { Self::Native } else { Self::Java }
    }
}

pub enum Row {
    /// With its class, if the measure has classes.
    At(Stack, Option<String>),
    /// By the number of its [`Record::Site`], in the heap of the measure.
    Site(u32),
}

/// What the writer should do with the records that came before.
pub enum Cue {
    /// Write them without waiting for the next periodic write.
    FlushNow,
    /// Finish their file. The records after this number everything afresh.
    NextFile,
}

pub struct Stack {
    /// Method numbers and lines, innermost first.
    pub frames: Vec<(u32, Line)>,
    pub thread: Option<u32>,
    pub labels: Vec<Label>,
}
