//! Gives objects their ids, which are also their tags, and remembers each from its first sight until it is
//! written. A walk tells an object's size and length only with the references that lead to it.

use hprofrs_model::Map;
use hprofrs_writer::heap_dump::{self, Id};

use super::room::Room;
use crate::jvmti::heap::Target;
use crate::jvmti::{Jvm, Object};

#[derive(Clone, Copy, Default)]
struct Entry {
    class: Id,
    length: u32,
    /// Its size in words of 8 bytes, or one of the states below.
    words: u32,
}

const UNREACHED: u32 = 0;
/// The walk has reached it, but has shown no reference to it yet.
const UNMEASURED: u32 = u32::MAX - 1;
const WRITTEN: u32 = u32::MAX;
const NO_ARRAY: u32 = u32::MAX;

/// An object that the walk has reached, and that is not written yet.
#[derive(Clone, Copy)]
pub struct Pending {
    pub object: heap_dump::Object,
    /// 0 while its class has no id.
    pub class: Id,
    pub length: Option<u32>,
    /// If not, its size and length are not known.
    pub is_measured: bool,
}

pub struct Objects {
    /// By id.
    entries: Vec<Entry>,
    /// The trace serials of sampled objects.
    traces: Map<Id, u32>,
    last_traced: Id,
    room: Option<Room>,
}

impl Objects {
    pub fn new(room: Option<Room>) -> Self {
        Self { entries: vec![Entry::default()], traces: Map::default(), last_traced: 0, room }
    }

    /// Before the walk: the object's id, which is new if it had none.
    pub fn identify(&mut self, jvm: Jvm<'_>, object: Object<'_>) -> Result<Id, String> {
        let mut tag = jvm.tag(object)?;
        if tag == 0 {
            tag = self.next_id()?.into();
            jvm.set_tag(object, tag)?;
        }
        Ok(tag as Id)
    }

    pub fn set_trace(&mut self, id: Id, serial: u32) {
        self.traces.insert(id, serial);
        self.last_traced = self.last_traced.max(id);
    }

    pub fn sampled(&self) -> impl Iterator<Item = Id> {
        self.traces.keys().copied()
    }

    pub fn trace(&self, id: Id) -> Option<u32> {
        if id <= self.last_traced { self.traces.get(&id).copied() } else { None }
    }

    /// During the walk: the object's id, which is new if it had none.
    pub fn reach(&mut self, target: Target<'_>) -> Result<Id, String> {
        if *target.tag == 0 {
            *target.tag = self.next_id()?.into();
        }
        let entry = &mut self.entries[*target.tag as usize];
        if entry.words == UNREACHED || entry.words == UNMEASURED {
            let words = target.bytes.div_ceil(8).clamp(1, (UNMEASURED - 1).into()) as u32;
            *entry =
                Entry { class: target.class_tag as Id, length: target.length.unwrap_or(NO_ARRAY), words };
        }
        Ok(*target.tag as Id)
    }

    /// For an object whose content the walk shows. Gives its id if no reference has led to it.
    pub fn reach_unseen(&mut self, tag: &mut i64, class_tag: i64) -> Result<Option<Id>, String> {
        if *tag == 0 {
            *tag = self.next_id()?.into();
        }
        let entry = &mut self.entries[*tag as usize];
        Ok((entry.words == UNREACHED).then(|| {
            *entry = Entry { class: class_tag as Id, length: NO_ARRAY, words: UNMEASURED };
            *tag as Id
        }))
    }

    pub fn class(&self, id: Id) -> Id {
        self.entries[id as usize].class
    }

    pub fn set_class(&mut self, id: Id, class: Id) {
        self.entries[id as usize].class = class;
    }

    pub fn is_reached(&self, id: Id) -> bool {
        self.entries[id as usize].words != UNREACHED
    }

    pub fn pending(&self, id: Id) -> Option<Pending> {
        let Entry { class, length, words } = self.entries[id as usize];
        let is_measured = words != UNMEASURED;
        let bytes = if is_measured { u64::from(words) * 8 } else { 0 };
        (words != UNREACHED && words != WRITTEN).then(|| Pending {
            object: heap_dump::Object { id, trace: self.trace(id), bytes },
            class,
            is_measured,
            length: (length != NO_ARRAY).then_some(length),
        })
    }

    pub fn set_written(&mut self, id: Id) {
        self.entries[id as usize].words = WRITTEN;
    }

    pub fn last_id(&self) -> Id {
        (self.entries.len() - 1) as Id
    }

    fn next_id(&mut self) -> Result<Id, String> {
        let id = Id::try_from(self.entries.len()).map_err(|_| "the heap has over four billion objects")?;
        self.room.as_ref().map_or(Ok(()), |room| room.check(self.entries.len()))?;
        self.entries.try_reserve(1).map_err(|_| "there is no memory left to list the objects")?;
        self.entries.push(Entry::default());
        Ok(id)
    }
}
