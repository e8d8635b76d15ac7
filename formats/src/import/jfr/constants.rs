//! A chunk's pools of constants. They stay as bytes, and only what an event refers to is ever decoded.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::hash::BuildHasher;

use foldhash::HashMap;
use hprofrs_model::names::{self, java_class_name};
use hprofrs_model::{Frame, FrameId, Line, Method, MethodId, NameId, StackId, Symbols, ThreadId};

use super::cursor::{Cursor, Text};
use super::schema::{Fields, Layout, Schema, Shape};
use crate::import::imported::Admit;
use crate::import::names::{Threads, line_of};

/// The JVM allows a name 64 KiB. A longer one could be made to cost its length at every use.
const LONGEST_NAME: usize = 64 << 10;
/// About what an entry of a pool takes in memory.
const ENTRY_BYTES: usize = 48;
/// What async-profiler has in place of a stack that it could not walk.
const FAILED_WALKS: [&str; 9] = [
    "unknown_Java",
    "unknown_not_Java",
    "not_walkable_Java",
    "not_walkable_not_Java",
    "no_Java_frame",
    "GC_active",
    "deoptimization",
    "skipped",
    "storage_overflow",
];

const THREAD: &str = "java.lang.Thread";
const CLASS: &str = "java.lang.Class";
const METHOD: &str = "jdk.types.Method";
const STACK: &str = "jdk.types.StackTrace";
const FRAME_TYPE: &str = "jdk.types.FrameType";
const STRING: &str = "java.lang.String";
pub const THREAD_STATE: &str = "jdk.types.ThreadState";

fn wanted_of(kind: &str) -> &'static [&'static str] {
    match kind {
        THREAD => &["javaName", "osName", "virtual"],
        CLASS => &["name"],
        METHOD => &["type", "name", "descriptor"],
        STACK => &["truncated", "frames"],
        _ => &["*"],
    }
}

struct Pool {
    layout: Layout,
    /// Each key, and where its value begins.
    entries: Vec<(u64, usize)>,
    /// The place of each key's last entry. It is made after the chunk is read, and for most pools never.
    places: OnceCell<HashMap<u64, usize>>,
}

impl Pool {
    fn places(&self) -> &HashMap<u64, usize> {
        self.places
            .get_or_init(|| self.entries.iter().enumerate().map(|(place, entry)| (entry.0, place)).collect())
    }
}

/// Two hashes of a stack's bytes.
type Print = [u64; 2];

#[derive(Default)]
pub struct Constants {
    /// The records of constants, and those events whose strings are needed.
    pub bytes: Vec<u8>,
    pools: HashMap<u64, Pool>,
    ids: HashMap<&'static str, u64>,
    /// For each entry of the pool of stacks.
    prints: Vec<Print>,
    hashers: [foldhash::quality::RandomState; 2],
}

impl Constants {
    /// For another chunk of the same file.
    pub fn sibling(&self) -> Self {
        Self { hashers: self.hashers.clone(), ..Self::default() }
    }

    pub fn reset(&mut self, schema: &Schema) {
        self.bytes.clear();
        self.pools.clear();
        self.prints.clear();
        let named = [THREAD, CLASS, METHOD, STACK, FRAME_TYPE, STRING, THREAD_STATE].into_iter();
        self.ids = named.filter_map(|name| Some((name, schema.id_of(name)?))).collect();
    }

    /// Notes the entries of the record that `bytes` ends in, whose body begins there. Those before any damage count.
    pub fn index(&mut self, body: usize, schema: &Schema, admit: Admit<'_>) -> Option<()> {
        let mut cursor = Cursor::new(&self.bytes, body);
        // Its time, its duration, the way to the one before, and why it was written.
        cursor.skip_numbers(3).and_then(|()| cursor.byte())?;
        for _ in 0..cursor.number()? {
            let id = cursor.number()?;
            let pool = match self.pools.entry(id) {
                std::collections::hash_map::Entry::Occupied(known) => known.into_mut(),
                new => {
                    let layout = schema.layout(id, wanted_of(schema.name_of(id)))?;
                    new.or_insert(Pool { layout, entries: Vec::new(), places: OnceCell::new() })
                }
            };
            let (count, is_stack) = (cursor.number()?, self.ids.get(STACK) == Some(&id));
            let left = cursor.bytes.len() - cursor.at;
            admit((count.min(left as u64) as usize).saturating_mul(ENTRY_BYTES)).then_some(())?;
            pool.entries.reserve(count.min(left as u64 / 16) as usize);
            for _ in 0..count {
                let (key, position) = (cursor.number()?, cursor.at);
                pool.layout.skip(&mut cursor)?;
                pool.entries.push((key, position));
                if is_stack {
                    let bytes = &cursor.bytes[position..cursor.at];
                    self.prints.push(self.hashers.each_ref().map(|hasher| hasher.hash_one(bytes)));
                }
            }
        }
        Some(())
    }

    fn pool(&self, kind: &str) -> Option<&Pool> {
        self.pools.get(self.ids.get(kind)?)
    }

    fn entry<'a>(&self, pool: Option<&'a Pool>, key: u64) -> Option<(&'a Layout, Fields)> {
        let (pool, place) = (pool?, *pool?.places().get(&key)?);
        Some((&pool.layout, pool.layout.read(&mut Cursor::new(&self.bytes, pool.entries[place].1))?))
    }

    /// A field that is a string, a symbol or the like.
    pub fn text<'a>(&'a self, mut layout: &'a Layout, fields: &Fields, slot: usize) -> Option<Cow<'a, str>> {
        let (mut slot, mut value) = (slot, fields[slot]);
        // A symbol may hold a string that is itself pooled.
        for _ in 0..4 {
            let (pool, key) = match layout.shape(slot)? {
                Shape::Key(kind) => (self.pools.get(kind), value),
                Shape::Text => match Cursor::new(&self.bytes, value as usize).text()? {
                    Text::Inline(text) => return Some(text).filter(|text| text.len() <= LONGEST_NAME),
                    Text::Pooled(key) => (self.pool(STRING), key),
                    Text::Null => return None,
                },
                _ => return None,
            };
            let (inner, fields) = self.entry(pool, key)?;
            (layout, slot, value) = (inner, 0, fields[0]);
        }
        None
    }

    /// The key of the entry with this text, in a pool of a few.
    pub fn key_of(&self, kind: &str, text: &str) -> Option<u64> {
        let pool = self.pool(kind)?;
        pool.places().keys().copied().take(64).find(|&key| self.name(kind, key).as_deref() == Some(text))
    }

    fn name(&self, kind: &str, key: u64) -> Option<Cow<'_, str>> {
        let (layout, fields) = self.entry(self.pool(kind), key)?;
        self.text(layout, &fields, 0)
    }

    /// Only async-profiler has frames of the kernel.
    pub fn is_async_profilers(&self) -> bool {
        self.key_of(FRAME_TYPE, "Kernel").is_some()
    }
}

/// What the keys of a chunk were found to stand for.
#[derive(Default)]
pub struct Known {
    stacks: HashMap<u64, StackId>,
    threads: HashMap<u64, Option<ThreadId>>,
    classes: HashMap<u64, NameId>,
}

/// What holds for all chunks of one session of a recorder. It never gives a method's key to another, so equal bytes
/// are equal stacks. Most of a chunk's were in the one before, and decoding them again would take most of the time.
#[derive(Default)]
pub struct Session {
    methods: HashMap<u64, MethodId>,
    frames: HashMap<(u64, Line), FrameId>,
    stacks: HashMap<Print, StackId>,
    /// The depth at which stacks were cut, if any were.
    pub cut_at: Option<usize>,
}

/// Turns the keys of one chunk into handles.
pub struct Resolver<'a> {
    constants: &'a Constants,
    pub symbols: &'a mut Symbols,
    names: &'a mut Threads,
    pub known: Known,
    pub session: &'a mut Session,
    stacks: Option<&'a Pool>,
    /// For each of its entries, the stack if the session has had it.
    recalled: Vec<Option<StackId>>,
    frame_layout: Option<Layout>,
    native_type: Option<u64>,
    stack: Vec<FrameId>,
    pub has_undefined: bool,
}

impl<'a> Resolver<'a> {
    pub fn new(
        constants: &'a Constants,
        schema: &Schema,
        symbols: &'a mut Symbols,
        names: &'a mut Threads,
        mut known: Known,
        session: &'a mut Session,
    ) -> Self {
        let frame_layout = constants.pool(STACK).and_then(|pool| match pool.layout.shape(1)? {
            Shape::Array(frame, _) => schema.layout(*frame, &["method", "lineNumber", "type"]),
            _ => None,
        });
        known.stacks.reserve(constants.prints.len());
        Self {
            // All in one loop, so that their waits for memory overlap.
            recalled: constants.prints.iter().map(|print| session.stacks.get(print).copied()).collect(),
            constants,
            symbols,
            names,
            known,
            session,
            stacks: constants.pool(STACK),
            frame_layout: frame_layout.filter(|layout| layout.shape(0).is_some()),
            native_type: constants.key_of(FRAME_TYPE, "Native").filter(|_| !constants.is_async_profilers()),
            stack: Vec::new(),
            has_undefined: false,
        }
    }

    pub fn thread(&mut self, key: u64) -> Option<ThreadId> {
        let Self { constants, symbols, names, known, .. } = self;
        *known.threads.entry(key).or_insert_with(|| {
            let (layout, fields) = constants.entry(constants.pool(THREAD), key)?;
            let name = [0, 1]
                .into_iter()
                .find_map(|slot| constants.text(layout, &fields, slot).filter(|it| !it.is_empty()));
            let name = name.or((fields[2] != 0).then_some("<virtual threads>".into()))?;
            (name != crate::jfr::NO_THREAD).then(|| names.named(&name, symbols))
        })
    }

    pub fn class(&mut self, key: u64) -> NameId {
        let Self { constants, symbols, known, .. } = self;
        *known.classes.entry(key).or_insert_with(|| {
            symbols
                .intern_name(&java_class_name(&constants.name(CLASS, key).unwrap_or(names::UNKNOWN.into())))
        })
    }

    pub fn stack(&mut self, key: u64) -> StackId {
        if let Some(&known) = self.known.stacks.get(&key) {
            return known;
        }
        let place = self.stacks.and_then(|pool| pool.places().get(&key).copied());
        let stack = place.and_then(|place| self.recalled[place]).unwrap_or_else(|| {
            let entry = self.stacks.zip(place).map(|(pool, place)| pool.entries[place]);
            let stack = self.new_stack(key, entry.map(|entry| &self.constants.bytes[entry.1..]));
            self.session.stacks.extend(place.map(|place| (self.constants.prints[place], stack)));
            stack
        });
        self.known.stacks.insert(key, stack);
        stack
    }

    fn new_stack(&mut self, key: u64, bytes: Option<&[u8]>) -> StackId {
        let mut frames = std::mem::take(&mut self.stack);
        frames.clear();
        let is_defined = bytes.and_then(|bytes| self.add_frames(bytes, &mut frames)).is_some();
        if !is_defined && key != 0 {
            self.has_undefined = true;
            frames.push(self.symbols.intern_bare_frame(names::UNKNOWN, names::UNKNOWN));
        } else if frames.is_empty() {
            frames.push(self.symbols.intern_bare_frame(names::LOST_CLASS, "no_stack"));
        } else if frames.len() == 1 && self.symbols.class_at(frames[0]) == names::UNKNOWN {
            // `convert` writes an empty stack so.
            frames.clear();
        }
        let stack = self.symbols.intern_stack(&frames);
        self.stack = frames;
        stack
    }

    fn add_frames(&mut self, bytes: &[u8], frames: &mut Vec<FrameId>) -> Option<()> {
        let [is_truncated, position, ..] = self.stacks?.layout.read_up_to_array(Cursor::new(bytes, 0))?;
        let (layout, mut cursor) = (self.frame_layout.take()?, Cursor::new(bytes, position as usize));
        let is_usual = matches!(layout.numbers(), Some([0, 1, _, 2]));
        let read = (0..cursor.number().unwrap_or(0)).try_for_each(|_| {
            let (method, line, _, kind) = match is_usual {
                true => (cursor.number()?, cursor.number()?, cursor.number()?, cursor.number()?),
                false => layout.read(&mut cursor).map(|fields| (fields[0], fields[1], 0, fields[2]))?,
            };
            let line = if Some(kind) == self.native_type { Line::Native } else { line_of(line) };
            let key = (method, line);
            frames.push(self.session.frames.get(&key).copied().unwrap_or_else(|| self.new_frame(key)));
            Some(())
        });
        self.frame_layout = Some(layout);
        if is_truncated != 0
            && frames.last().is_some_and(|&root| self.symbols.class_at(root) != names::TRUNCATED_CLASS)
        {
            self.session.cut_at = self.session.cut_at.max(Some(frames.len()));
            frames.push(self.symbols.intern_bare_frame(names::TRUNCATED_CLASS, names::TRUNCATED_METHOD));
        }
        read
    }

    #[cold]
    fn new_frame(&mut self, key: (u64, Line)) -> FrameId {
        let method = self.session.methods.get(&key.0).copied().unwrap_or_else(|| {
            let method = self.new_method(key.0);
            *self.session.methods.entry(key.0).or_insert(method)
        });
        *self.session.frames.entry(key).or_insert(self.symbols.intern_frame(Frame { method, line: key.1 }))
    }

    fn new_method(&mut self, key: u64) -> MethodId {
        let constants = self.constants;
        let entry = constants.entry(constants.pool(METHOD), key);
        let text = |slot| entry.and_then(|(layout, fields)| constants.text(layout, &fields, slot));
        let (name, descriptor) = (text(1).unwrap_or(names::UNKNOWN.into()), text(2).unwrap_or_default());
        let class = self.class(entry.map_or(0, |(_, fields)| fields[0]));
        self.has_undefined |= entry.is_none();
        let symbols = &mut *self.symbols;
        let name_id = symbols.intern_name(&name);
        // async-profiler gives a C function a descriptor that no method has, and its library as its class.
        let method = if descriptor.ends_with(")L;") {
            let library = Some(class).filter(|&class| !symbols.name(class).is_empty());
            let is_failure = library.is_none() && FAILED_WALKS.contains(&&*name);
            let class = symbols.intern_name(if is_failure { names::LOST_CLASS } else { names::NATIVE_CLASS });
            Method { class, name: name_id, descriptor: symbols.intern_name(""), source_file: library }
        } else {
            Method { class, name: name_id, descriptor: symbols.intern_name(&descriptor), source_file: None }
        };
        symbols.intern_method(method)
    }
}
