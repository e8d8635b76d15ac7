//! The table of traces. Most stacks have only one, which is found without a hash.

use foldhash::HashMap;

use crate::{LabelsId, StackId, ThreadId, TraceId};

/// What every count is booked to: a stack, with its thread and its labels where those are told apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Trace {
    pub stack: StackId,
    pub thread: Option<ThreadId>,
    pub labels: Option<LabelsId>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Traces {
    all: Vec<Trace>,
    /// By stack.
    first: Vec<Option<TraceId>>,
    others: HashMap<Trace, TraceId>,
}

impl Traces {
    #[inline]
    pub fn all(&self) -> &[Trace] {
        &self.all
    }

    #[inline]
    pub fn intern(&mut self, trace: Trace) -> TraceId {
        let (stack, next) = (trace.stack.index(), TraceId::from_index(self.all.len()));
        if stack >= self.first.len() {
            self.first.resize(stack + 1, None);
        }
        let id = match *self.first[stack].get_or_insert(next) {
            first if first == next || self.all[first.index()] == trace => first,
            _ => *self.others.entry(trace).or_insert(next),
        };
        if id == next {
            self.all.push(trace);
        }
        id
    }

    pub fn heap_bytes(&self) -> usize {
        // A hash table has a byte for each slot, and keeps an eighth of them free.
        self.others.capacity() * (size_of::<(Trace, TraceId)>() + 1) * 8 / 7
            + self.all.capacity() * size_of::<Trace>()
            + self.first.capacity() * size_of::<Option<TraceId>>()
    }
}
