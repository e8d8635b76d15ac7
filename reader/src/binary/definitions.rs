//! Strings, classes, frames, traces and threads. They may come in any order, so they are resolved last,
//! and of a heap dump's many strings only those in use reach the model.

use std::ops::Range;

use hprofrs_model::format::{BasicType, LINE_NATIVE};
use hprofrs_model::names::{UNKNOWN, java_class_name};
use hprofrs_model::{Frame, FrameId, Line, Method, MovingStacks, NameId, StackId, Symbols, Thread};

use super::id_map::IdMap;
use crate::draft::{Draft, undefined};
use crate::problem::Repeated;
use crate::{Problem, decode_name};

pub struct RawFrame {
    pub name: u64,
    pub descriptor: u64,
    pub source_file: u64,
    pub class: u32,
    pub line: i32,
}

pub struct RawThread {
    pub serial: u32,
    pub name: u64,
    pub group: u64,
    pub parent_group: u64,
}

#[derive(Default)]
pub struct Definitions {
    /// The bytes of every string.
    arena: Vec<u8>,
    strings: IdMap<Range<usize>>,
    /// The frame ids that traces have. Until they are resolved, their numbers here stand for them in stacks.
    used_frames: IdMap<u64>,
    stack: Vec<FrameId>,
    /// The id of each class serial's name.
    pub classes: IdMap<u64>,
    pub frames: IdMap<RawFrame>,
    pub threads: Vec<RawThread>,
    pub ended_threads: Vec<u32>,
}

/// Some writers give an array site the class of its elements, or none, so the element type is part of the key.
pub fn site_class_key(class_serial: u32, element_type: u8) -> u64 {
    u64::from(class_serial) << 8 | u64::from(element_type)
}

fn number(ids: impl Iterator<Item = u64>, used: &mut IdMap<u64>, stack: &mut Vec<FrameId>) {
    stack.extend(
        ids.map(|id| FrameId::from_index(used.number_near(id).unwrap_or_else(|| used.insert(id, id)))),
    );
}

impl Definitions {
    pub fn add_string(&mut self, id: u64, bytes: &[u8]) {
        self.arena.extend_from_slice(bytes);
        self.strings.insert(id, self.arena.len() - bytes.len()..self.arena.len());
    }

    /// `symbols` must get no frame before [`Self::resolve`].
    pub fn add_stack(&mut self, frame_ids: &[u8], id_size: usize, symbols: &mut Symbols) -> StackId {
        let Self { used_frames: used, stack, .. } = self;
        stack.clear();
        match id_size {
            4 => number(frame_ids.as_chunks().0.iter().map(|&id| u32::from_be_bytes(id).into()), used, stack),
            _ => number(frame_ids.as_chunks().0.iter().map(|&id| u64::from_be_bytes(id)), used, stack),
        }
        symbols.intern_stack(stack)
    }

    pub fn resolve(&self, draft: &mut Draft) {
        let mut resolver = Resolver {
            definitions: self,
            symbols: &mut draft.symbols,
            names: IdMap::default(),
            classes: IdMap::default(),
            undefined: Repeated::default(),
            nameless_arrays: Repeated::default(),
        };
        for raw in &self.threads {
            let thread = Thread {
                name: resolver.name(raw.name),
                group: resolver.optional_name(raw.group),
                parent_group: resolver.optional_name(raw.parent_group),
                ended: false,
            };
            draft.threads.insert(raw.serial, resolver.symbols.add_thread(thread));
        }
        for thread in self.ended_threads.iter().filter_map(|serial| draft.threads.get(serial)) {
            resolver.symbols.end_thread(*thread);
        }

        let frames = Vec::from_iter(self.used_frames.values().iter().map(|&id| resolver.frame(id)));
        // Unless two ids mean one frame, the numbers are the handles.
        if frames.iter().enumerate().any(|(number, frame)| frame.index() != number) {
            let mut stacks = MovingStacks::out_of(resolver.symbols);
            for (_, stack, _) in &mut draft.traces {
                *stack = stacks.move_into(*stack, resolver.symbols, |number, _| frames[number.index()]);
            }
        }

        for &((key, _), _) in draft.sites.iter().flat_map(|table| &table.rows) {
            draft
                .site_classes
                .entry(key)
                .or_insert_with(|| resolver.site_class((key >> 8) as u32, key as u8));
        }
        draft
            .problems
            .extend(resolver.undefined.summary().into_iter().chain(resolver.nameless_arrays.summary()));
    }
}

struct Resolver<'a> {
    definitions: &'a Definitions,
    symbols: &'a mut Symbols,
    names: IdMap<NameId>,
    classes: IdMap<NameId>,
    undefined: Repeated,
    nameless_arrays: Repeated,
}

impl<'a> Resolver<'a> {
    fn string(&mut self, id: u64) -> &'a [u8] {
        match self.definitions.strings.get(id) {
            Some(range) => &self.definitions.arena[range.clone()],
            None => {
                self.undefined.add(|| undefined("string", format_args!("{id:#x}")));
                UNKNOWN.as_bytes()
            }
        }
    }

    fn name(&mut self, id: u64) -> NameId {
        if let Some(&known) = self.names.get(id) {
            return known;
        }
        let name = decode_name(self.string(id));
        let name = self.symbols.intern_name(&name);
        self.names.insert(id, name);
        name
    }

    /// Id 0 stands for none, unless a writer defined it.
    fn optional_name(&mut self, id: u64) -> Option<NameId> {
        (id != 0 || self.definitions.strings.get(0).is_some()).then(|| self.name(id))
    }

    fn class(&mut self, serial: u32) -> NameId {
        if let Some(&known) = self.classes.get(serial.into()) {
            return known;
        }
        let name = match self.definitions.classes.get(serial.into()) {
            Some(&name) => self.string(name),
            None => {
                self.undefined.add(|| undefined("class", serial));
                UNKNOWN.as_bytes()
            }
        };
        let name = self.symbols.intern_name(&java_class_name(&decode_name(name)));
        self.classes.insert(serial.into(), name);
        name
    }

    fn site_class(&mut self, serial: u32, element_type: u8) -> NameId {
        let is_defined = self.definitions.classes.get(serial.into()).is_some();
        let element = match BasicType::from_code(element_type) {
            None => return self.class(serial),
            Some(kind) if kind != BasicType::Object && !is_defined => kind.java_name(),
            // The original agent leaves out the classes of some arrays, in files that are whole.
            Some(_) if !is_defined => {
                self.nameless_arrays.add(|| Problem::notice(undefined("array class", serial).message));
                UNKNOWN
            }
            Some(_) => {
                let class = self.class(serial);
                if self.symbols.name(class).ends_with("[]") {
                    return class;
                }
                self.symbols.name(class)
            }
        };
        self.symbols.intern_name(&format!("{element}[]"))
    }

    fn frame(&mut self, id: u64) -> FrameId {
        let Some(raw) = self.definitions.frames.get(id) else {
            self.undefined.add(|| undefined("frame", format_args!("{id:#x}")));
            return self.symbols.intern_bare_frame(UNKNOWN, UNKNOWN);
        };
        let method = Method {
            class: self.class(raw.class),
            name: self.name(raw.name),
            descriptor: self.optional_name(raw.descriptor).unwrap_or_else(|| self.symbols.intern_name("")),
            source_file: self.optional_name(raw.source_file),
        };
        let line = match raw.line {
            1.. => Line::Number(raw.line as u32),
            LINE_NATIVE => Line::Native,
            _ => Line::Unknown,
        };
        let method = self.symbols.intern_method(method);
        self.symbols.intern_frame(Frame { method, line })
    }
}
