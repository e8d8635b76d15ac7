//! The methods and frames in use, by the numbers that they have in the page.

use std::hint::black_box;
use std::ops::Range;

use hprofrs_analysis::{OwnCode, is_jdk_class};
use hprofrs_model::{FrameId, Map, NameId, Set, StackId, Symbols, names};
use serde::Serialize;

use crate::column::Column;

/// The number of the root's frame and of its method, which no stack has.
pub(crate) const ROOT: u32 = 0;
/// Their frames fit in the fastest cache.
pub(crate) const PATHS_AT_ONCE: usize = 64;

/// What a row is booked to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Leaf {
    /// With the class that was allocated or locked, which becomes the innermost frame.
    Stack(StackId, Option<NameId>),
    /// The rows that `cutoff` dropped.
    Unlisted,
}

/// Numbers leaves as they come.
#[derive(Default)]
pub(crate) struct Leaves {
    list: Vec<Leaf>,
    /// The first leaf of each stack. Most have no other, and need no hashing.
    first_of_stack: Vec<Option<u32>>,
    others: foldhash::HashMap<Leaf, u32>,
}

impl Leaves {
    pub fn number(&mut self, leaf: Leaf) -> usize {
        let next = self.list.len() as u32;
        let first = match leaf {
            Leaf::Stack(stack, _) => {
                self.first_of_stack.resize(self.first_of_stack.len().max(stack.index() + 1), None);
                Some(*self.first_of_stack[stack.index()].get_or_insert(next))
            }
            Leaf::Unlisted => None,
        };
        let first = first.filter(|&first| first == next || self.list[first as usize] == leaf);
        let number = first.unwrap_or_else(|| *self.others.entry(leaf).or_insert(next));
        if number == next {
            self.list.push(leaf);
        }
        number as usize
    }

    pub fn into_list(self) -> Vec<Leaf> {
        self.list
    }
}

/// The frames of a leaf, outermost first. It is never empty.
pub(crate) struct Path<'a> {
    /// Innermost first.
    stack: &'a [FrameId],
    numbers: &'a [u32],
    /// What follows the stack: a stand-in for an empty one, and the class. [`ROOT`] is none.
    made_up: [u32; 2],
}

impl Path<'_> {
    pub fn len(&self) -> usize {
        self.stack.len() + self.made_up.iter().filter(|&&frame| frame != ROOT).count()
    }

    /// Past the end it is [`ROOT`].
    #[inline]
    pub fn at(&self, depth: usize) -> u32 {
        match depth.checked_sub(self.stack.len()) {
            None => self.numbers[self.stack[self.stack.len() - 1 - depth].index()],
            Some(beyond) => self.made_up.get(beyond).copied().unwrap_or(ROOT),
        }
    }

    /// Appends the frames from a depth on.
    #[inline]
    pub fn copy_from(&self, depth: usize, frames: &mut Vec<u32>) {
        let inner = &self.stack[..self.stack.len().saturating_sub(depth)];
        frames.extend(inner.iter().rev().map(|id| self.numbers[id.index()]));
        frames.extend((depth.max(self.stack.len())..self.len()).map(|depth| self.at(depth)));
    }
}

/// Overloads are one method, as in reports. The frames of a method have numbers in a row, so that a caller's callees
/// differ by little.
pub(crate) struct Frames<'a> {
    symbols: &'a Symbols,
    /// The source file by class and name, without the root. An allocated or locked class has no name.
    methods: Map<(&'a str, Option<&'a str>), &'a str>,
    /// A method and a line, or 0.
    frames: Set<(u32, u32)>,
    /// These are [`ROOT`] where not in use.
    by_id: Vec<u32>,
    by_class: Vec<u32>,
    unknown: u32,
    unlisted: u32,
}

impl<'a> Frames<'a> {
    pub fn of(leaves: &[Leaf], symbols: &'a Symbols) -> Self {
        let mut frames = Self {
            symbols,
            methods: Map::default(),
            frames: Set::from_iter([(ROOT, 0)]),
            by_id: vec![ROOT; symbols.frame_count()],
            by_class: vec![ROOT; symbols.name_count()],
            unknown: ROOT,
            unlisted: ROOT,
        };
        leaves.iter().for_each(|&leaf| frames.add(leaf));
        frames.order_by_method();
        frames
    }

    fn add(&mut self, leaf: Leaf) {
        let Leaf::Stack(stack, class) = leaf else {
            self.unlisted = self.intern(names::LOST_CLASS, Some(names::UNLISTED_METHOD), "", 0);
            return;
        };
        let symbols = self.symbols;
        let stack = symbols.stack(stack);
        for &id in stack.iter().rev() {
            if self.by_id[id.index()] == ROOT {
                let frame = symbols.frame(id);
                let method = symbols.method(frame.method);
                let (file, line) = (symbols.source_file(frame.method), frame.line.number().unwrap_or(0));
                self.by_id[id.index()] =
                    self.intern(symbols.name(method.class), Some(symbols.name(method.name)), file, line);
            }
        }
        if stack.is_empty() {
            self.unknown = self.intern(names::UNKNOWN, Some(""), "", 0);
        }
        if let Some(class) = class.filter(|class| self.by_class[class.index()] == ROOT) {
            self.by_class[class.index()] = self.intern(symbols.name(class), None, "", 0);
        }
    }

    fn intern(&mut self, class: &'a str, name: Option<&'a str>, file: &'a str, line: u32) -> u32 {
        let method = self.methods.insert_full((class, name), file).0 as u32 + 1;
        self.frames.insert_full((method, line)).0 as u32
    }

    fn order_by_method(&mut self) {
        let unordered = Vec::from_iter(self.frames.iter().copied());
        self.frames.sort_by(|a, b| a.0.cmp(&b.0));
        let Self { frames, by_id, by_class, unknown, unlisted, .. } = self;
        for number in by_id.iter_mut().chain(by_class).chain([unknown, unlisted]) {
            *number = frames.get_index_of(&unordered[*number as usize]).expect("the same frames") as u32;
        }
    }

    #[inline]
    pub fn path(&self, leaf: Leaf) -> Path<'_> {
        let (stack, made_up) = match leaf {
            Leaf::Unlisted => (&[][..], [self.unlisted, ROOT]),
            Leaf::Stack(stack, class) => {
                let class = class.map_or(ROOT, |class| self.by_class[class.index()]);
                let stack = self.symbols.stack(stack);
                (stack, if stack.is_empty() { [self.unknown, class] } else { [class, ROOT] })
            }
        };
        Path { stack, numbers: &self.by_id, made_up }
    }

    /// The paths of [`PATHS_AT_ONCE`] leaves or so, with their frames at some depths in the cache. Stacks lie all over
    /// memory, and in loops as short as these the processor waits for many of them at once.
    pub fn fetch(&self, leaves: impl Iterator<Item = Leaf>, depths: Range<usize>) -> Vec<Path<'_>> {
        const FRAMES_IN_LINE: usize = 64 / size_of::<FrameId>();
        let paths = Vec::from_iter(leaves.map(|leaf| self.path(leaf)));
        for depth in depths.clone().step_by(FRAMES_IN_LINE).chain([depths.end - 1]) {
            let frames =
                paths.iter().filter_map(|path| path.stack.get(path.stack.len().saturating_sub(depth + 1)));
            black_box(frames.fold(0, |all, frame| all ^ frame.index()));
        }
        paths
    }

    pub fn count(&self) -> usize {
        self.frames.len()
    }

    pub fn method(&self, frame: u32) -> usize {
        self.frames[frame as usize].0 as usize
    }

    pub fn has_lines(&self) -> bool {
        self.frames.iter().any(|frame| frame.1 > 0)
    }

    /// For each frame, its method less that of the frame before, and its line.
    pub fn columns(&self) -> [Column; 2] {
        let steps =
            (0..self.count() as u32).map(|frame| self.method(frame) - self.method(frame.saturating_sub(1)));
        [
            steps.map(|step| step as u64).collect(),
            self.frames.iter().map(|frame| u64::from(frame.1)).collect(),
        ]
    }

    pub fn methods(&self) -> Vec<Method<'a>> {
        let methods = self.methods.iter().map(|(&(class, name), &file)| {
            let kind = match class {
                _ if name.is_none() => Kind::Class,
                names::JVM_CLASS => Kind::Jvm,
                names::NATIVE_CLASS => Kind::Native,
                names::WAITING_CLASS | names::LOCK_CLASS => Kind::Waiting,
                names::LOST_CLASS | names::TRUNCATED_CLASS | names::UNKNOWN => Kind::Missing,
                _ if is_jdk_class(class) || class.contains("$$Lambda") => Kind::Jdk,
                _ if OwnCode::default().has(class) => Kind::Program,
                _ => Kind::Library,
            };
            Method { file, kind, name: name.unwrap_or(""), owner: class }
        });
        [Method { file: "", kind: Kind::Program, name: "All", owner: "" }]
            .into_iter()
            .chain(methods)
            .collect()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Program,
    Library,
    Jdk,
    Native,
    Jvm,
    Class,
    Missing,
    Waiting,
}

#[derive(Serialize)]
pub(crate) struct Method<'a> {
    file: &'a str,
    /// By the guess at the program's packages, to which the page goes back when the user names none.
    pub kind: Kind,
    name: &'a str,
    owner: &'a str,
}

impl Method<'_> {
    /// As the page opens with it.
    pub fn kind_under(&self, own: &OwnCode) -> Kind {
        match self.kind {
            kind if own.packages().is_empty() => kind,
            Kind::Program | Kind::Library | Kind::Jdk if own.has(self.owner) => Kind::Program,
            Kind::Program => Kind::Library,
            kind => kind,
        }
    }
}
