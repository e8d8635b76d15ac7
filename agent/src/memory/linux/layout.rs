//! Divides the address space by cause. The kernel joins neighbouring anonymous mappings and names none, so they are
//! told apart by the JVM's word and by the headers that libc leaves in them.

use std::collections::BTreeSet;
use std::ops::Range;

use hprofrs_model::{Part, Set};

use super::glibc;
use super::stacks::Stacks;
use crate::os::{self, Mapping};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Of(Part),
    /// One of malloc's heaps, with chunks both free and in use, and its room to grow.
    Arena,
    /// A private mapping of a file, where only the pages that were written count.
    Written(Part),
    /// One view of a ZGC heap that is mapped several times.
    HeapView,
    /// Shared memory beside a ZGC heap.
    Shared,
    Unnamed,
}

#[derive(Default)]
pub struct Layout {
    /// In order of address.
    pub runs: Vec<(Range<usize>, Kind)>,
    /// How often ZGC maps each page of its heap. It is 0 with other collectors.
    pub heap_views: usize,
    /// From the start of its first mapping to the end of its last.
    pub jvm_library: Range<usize>,
    pub libc_data: Range<usize>,
    /// What the heap has reserved and cannot touch yet, in order of address.
    pub uncommitted: Vec<Range<usize>>,
}

impl Layout {
    fn add(&mut self, mut range: Range<usize>, kind: Kind) {
        // The kernel's list repeats itself if mappings change while it is read.
        range.start = self.runs.last().map_or(range.start, |(last, _)| last.end.max(range.start));
        match self.runs.last_mut() {
            _ if range.is_empty() => {}
            Some((last, known)) if last.end == range.start && *known == kind && kind != Kind::Arena => {
                last.end = range.end;
            }
            _ => self.runs.push((range, kind)),
        }
    }

    fn run_at(&self, address: usize) -> Option<&(Range<usize>, Kind)> {
        self.runs
            .get(self.runs.partition_point(|(run, _)| run.end <= address))
            .filter(|(run, _)| run.start <= address)
    }
}

pub struct Surveyor {
    is_glibc: bool,
    stacks: Stacks,
    /// Where a chunk or a stack was seen to start, although no mapping does.
    pub starts: BTreeSet<usize>,
}

/// One pass over the mappings.
struct Pass<'a> {
    layout: Layout,
    /// Whose chunks need not be read again.
    trusted: Option<&'a Layout>,
    heap: Range<usize>,
    /// The heap and the agent's blocks, in order of address.
    known: Vec<(Range<usize>, Part)>,
    /// The last mapping, if it could be a stack's guard.
    guard: Range<usize>,
    heap_offsets: Set<usize>,
    /// Of the heap's file: all that is mapped, and each offset once.
    heap_bytes: (usize, usize),
}

impl Surveyor {
    const LARGEST_GUARD: usize = 512 << 10;

    pub fn new(is_glibc: bool) -> Self {
        Self { is_glibc, stacks: Stacks::new(), starts: BTreeSet::new() }
    }

    pub fn survey(&mut self, heap: Option<Range<usize>>, trusted: Option<&Layout>) -> Option<Layout> {
        let own = os::own_blocks().map(|block| (block, Part::Agent));
        let mut known = Vec::from_iter(own.chain(heap.clone().map(|heap| (heap, Part::Heap))));
        known.sort_by_key(|(range, _)| range.start);
        let (layout, guard, heap_offsets, heap_bytes) = Default::default();
        let mut pass =
            Pass { layout, trusted, heap: heap.unwrap_or_default(), known, guard, heap_offsets, heap_bytes };
        os::each_mapping(|mapping| self.add_mapping(&mut pass, mapping)).ok()?;
        let Pass { mut layout, heap_bytes: (mapped, distinct), .. } = pass;
        layout.heap_views = (mapped + distinct / 2).checked_div(distinct).unwrap_or(0);
        let views = layout.heap_views;
        layout.runs.retain(|(_, kind)| !matches!((kind, views), (Kind::Shared, 0) | (Kind::HeapView, 1)));
        self.starts.retain(|&start| {
            matches!(layout.run_at(start), Some((_, Kind::Of(Part::Malloc | Part::Stacks))))
        });
        Some(layout)
    }

    fn add_mapping(&mut self, pass: &mut Pass<'_>, Mapping { range, access, offset, name }: Mapping<'_>) {
        let (guard, layout) = (std::mem::take(&mut pass.guard), &mut pass.layout);
        let file = name.rsplit('/').next().unwrap_or_default();
        let is_jvm = file.starts_with("libjvm.so");
        if is_jvm {
            layout.jvm_library =
                if layout.jvm_library.is_empty() { range.start } else { layout.jvm_library.start }..range.end;
        } else if (file.starts_with("libc.so") || file.starts_with("libc-")) && access.starts_with("rw") {
            layout.libc_data = range.clone();
        }
        let in_heap = pass.heap.start.max(range.start)..pass.heap.end.min(range.end);
        match (name, access.as_bytes()) {
            // A sanitizer's shadow memory, which would take seconds to count.
            _ if range.len() > 1 << 40 => {}
            // What is merely reserved is included, so that growth into it is seen without this list.
            ("", b"---p") if !in_heap.is_empty() => {
                layout.uncommitted.push(in_heap.clone());
                layout.add(in_heap, Kind::Of(Part::Heap));
            }
            ("", b"---p") if range.len() <= Self::LARGEST_GUARD => pass.guard = range,
            (_, [b'-', b'-', b'-', _]) => {}
            ("", [_, _, b'x', _]) if self.stacks.start_below(range.end).is_none() => {
                layout.add(range, Kind::Of(Part::Code))
            }
            ("" | "/dev/zero" | "/anon_hugepage (deleted)", [.., b'p']) => {
                self.add_anonymous(pass, range, guard)
            }
            ("[heap]", _) => layout.add(range, Kind::Arena),
            (_, [.., b's']) if name.contains("java_heap") => {
                pass.heap_bytes.0 += range.len();
                if pass.heap_offsets.insert(offset) {
                    pass.heap_bytes.1 += range.len();
                    layout.add(range, Kind::HeapView);
                }
            }
            (_, [.., b's'])
                if ["/dev/shm/", "/memfd:", "/SYSV", "/dev/zero"].iter().any(|it| name.starts_with(it)) =>
            {
                layout.add(range, Kind::Shared);
            }
            _ if name.starts_with("[stack") => layout.add(range, Kind::Of(Part::Stacks)),
            (_, b"r-xp" | [.., b's']) => {}
            // The loader writes to a library's tables before it protects them, but no table is so large.
            (_, b"r--p") if range.len() > 64 << 20 => {}
            _ if name.starts_with('[') => {}
            _ if !in_heap.is_empty() => layout.add(range, Kind::Written(Part::Heap)),
            // The archive of shared classes.
            _ if file.contains(".jsa") => layout.add(range, Kind::Written(Part::Metaspace)),
            _ => layout.add(range, Kind::Written(if is_jvm { Part::Jvm } else { Part::Files })),
        }
    }

    fn add_anonymous(&mut self, pass: &mut Pass<'_>, range: Range<usize>, guard: Range<usize>) {
        let mut at = range.start;
        while at < range.end {
            let known = pass.known.get(pass.known.partition_point(|(known, _)| known.end <= at));
            let (end, kind) = match known {
                Some((known, part)) if known.start <= at => (known.end, Kind::Of(*part)),
                _ => {
                    let free = at..known.map_or(range.end, |(known, _)| known.start.min(range.end));
                    self.recognise(free, guard.end == at, pass.trusted)
                }
            };
            // With their guards, stacks lie side by side, and one call counts many.
            let start = if kind == Kind::Of(Part::Stacks) && guard.end == at { guard.start } else { at };
            at = if kind == Kind::Arena { end } else { end.min(range.end) };
            pass.layout.add(start..at, kind);
        }
    }

    /// What starts the range, and where that ends.
    fn recognise(
        &mut self,
        range: Range<usize>,
        is_guarded: bool,
        trusted: Option<&Layout>,
    ) -> (usize, Kind) {
        let (at, stack, chunks) = (range.start, Kind::Of(Part::Stacks), Kind::Of(Part::Malloc));
        if is_guarded && let Some(length) = self.stacks.length_in(range.clone(), true) {
            return (at + length, stack);
        }
        if self.is_glibc {
            if glibc::heap_at(at).is_some() {
                return (at + glibc::HEAP_BYTES, Kind::Arena);
            }
            if let Some((run, _)) =
                trusted.and_then(|layout| layout.run_at(at)).filter(|(_, kind)| *kind == chunks)
            {
                return (run.end.min(range.end), chunks);
            }
            if let Some(length) =
                os::peek_words(at).and_then(glibc::mapped_chunk).filter(|&it| it <= range.len())
            {
                return (at + length, chunks);
            }
        }
        if !is_guarded && let Some(length) = self.stacks.length_in(range.clone(), false) {
            return (at + length, stack);
        }
        // From glibc 2.42 a guard may be no mapping of its own.
        let below = |&top: &usize| self.stacks.start_below(top).filter(|start| (at + 1..top).contains(start));
        self.starts.extend(Vec::from_iter(std::iter::successors(below(&range.end), below)));
        let next_heap = (at + 1).next_multiple_of(glibc::HEAP_BYTES);
        (
            self.starts
                .range(at + 1..)
                .next()
                .map_or(next_heap, |&start| start.min(next_heap))
                .min(range.end),
            Kind::Unnamed,
        )
    }
}
