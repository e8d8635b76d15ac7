//! Numbers the stacks under which methods are called. All threads share the numbers.

use hprofrs_model::Set;

use crate::frame::RawFrame;

/// That of a thread with no open call.
pub const ROOT: u32 = 0;
/// What a table entry and its allocation take, besides the frames.
const CONTEXT_BYTES: usize = 80;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct CallContext {
    /// Innermost first.
    pub methods: Box<[u32]>,
    /// It has more callers than these.
    pub is_cut: bool,
    pub labels: Box<[RawFrame]>,
}

impl CallContext {
    fn calling(&self, method: u32, depth: usize) -> Self {
        let methods = std::iter::once(method).chain(self.methods.iter().copied()).take(depth).collect();
        Self { methods, is_cut: self.is_cut || self.methods.len() >= depth, labels: self.labels.clone() }
    }
}

pub struct Contexts {
    all: Set<CallContext>,
    depth: usize,
    bytes: usize,
    /// Some were cut for want of memory.
    pub are_shortened: bool,
    pub have_lost_labels: bool,
}

impl Contexts {
    pub fn new(depth: usize) -> Self {
        Self {
            all: Set::from_iter([CallContext::default()]),
            depth,
            bytes: 0,
            are_shortened: false,
            have_lost_labels: false,
        }
    }

    /// The context of a call. One that is new keeps no more than `affordable` frames, and if that is one, no labels.
    pub fn of_call(&mut self, caller: u32, method: u32, affordable: usize) -> u32 {
        let Some(caller) = self.get(caller) else { return ROOT };
        let mut context = caller.calling(method, self.depth);
        let loses_labels = affordable == 1 && !context.labels.is_empty();
        if (context.methods.len() > affordable || loses_labels) && !self.all.contains(&context) {
            context = caller.calling(method, affordable.min(self.depth));
            if loses_labels && !self.all.contains(&context) {
                (context.labels, self.have_lost_labels) = (Box::default(), true);
            }
            self.are_shortened = true;
        }
        self.number(context)
    }

    /// That of a thread with these labels and no open call.
    pub fn root(&mut self, labels: Box<[RawFrame]>, affordable: usize) -> u32 {
        let context = CallContext { labels, ..CallContext::default() };
        if affordable == 1 && !self.all.contains(&context) {
            self.have_lost_labels = true;
            return ROOT;
        }
        self.number(context)
    }

    fn number(&mut self, context: CallContext) -> u32 {
        let bytes = CONTEXT_BYTES + size_of_val(&*context.methods) + size_of_val(&*context.labels);
        let (number, is_new) = self.all.insert_full(context);
        self.bytes += if is_new { bytes } else { 0 };
        number as u32
    }

    pub fn get(&self, number: u32) -> Option<&CallContext> {
        self.all.get_index(number as usize)
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}
