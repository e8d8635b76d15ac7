//! Where HotSpot keeps its heap and its classes, and how many of those it has. Nothing here calls the JVM.

use std::ops::Range;

use super::reader::{Address, Reader, WORD};
use super::vmstructs::VmStructs;
use crate::os::{self, CopiedMemory};

pub fn heap_range(tables: &VmStructs) -> Option<Range<usize>> {
    let heap = os::read_word(tables.field(&["Universe"], "_collectedHeap")?)?;
    let region = heap + tables.field(&["CollectedHeap"], "_reserved")?;
    let field = |name| os::read_word(region + tables.field(&["MemRegion"], name)?);
    let start = field("_start")?;
    Some(start..start.checked_add(field("_word_size")?.checked_mul(WORD)?)?).filter(|range| !range.is_empty())
}

/// The offsets by which a method leads to its class, and a class to its constant pool and back.
pub struct MetadataLinks {
    body: usize,
    pool_of_body: usize,
    class_of_pool: usize,
    pool_of_class: usize,
}

impl MetadataLinks {
    pub fn new(tables: &VmStructs) -> Option<Self> {
        Some(Self {
            body: tables.field(&["Method"], "_constMethod")?,
            pool_of_body: tables.field(&["ConstMethod"], "_constants")?,
            class_of_pool: tables.field(&["ConstantPool"], "_pool_holder")?,
            pool_of_class: tables.field(&["InstanceKlass"], "_constants")?,
        })
    }

    /// Whether a method, class or pool starts in the 4 KiB at `page`. Each starts with a pointer into the JVM's library.
    pub fn are_in(&self, page: usize, library: &Range<usize>) -> bool {
        const MOST_TRIES: usize = 4;
        let mut bytes = [0; 4096];
        if !os::read_memory(page, &mut bytes) {
            return false;
        }
        let read = Reader::new(CopiedMemory::new(), usize::MAX);
        let class_with = |pool: Address| {
            let class = read.address(pool + self.class_of_pool)?;
            (read.address(class + self.pool_of_class)? == pool).then_some(class)
        };
        let is_method =
            |at: Address| class_with(read.address(read.address(at + self.body)? + self.pool_of_body)?);
        let is_class = |at: Address| read.address(at + self.pool_of_class).and_then(class_with) == Some(at);
        let words = (page..).step_by(WORD).map(Address).zip(bytes.as_chunks().0);
        let mut objects =
            words.filter(|(_, word)| library.contains(&usize::from_ne_bytes(**word))).take(MOST_TRIES);
        objects.any(|(at, _)| is_method(at).is_some() || is_class(at) || class_with(at).is_some())
    }
}

/// The addresses of the counters that `jstat -class` shows. There are none with `-XX:-UsePerfData`.
pub struct ClassCounters {
    /// Each with the sign that it has in the sum.
    counters: Vec<(usize, i64)>,
}

impl ClassCounters {
    pub fn new(tables: &VmStructs) -> Option<Self> {
        let field = |owner, name| tables.field(&[owner], name);
        let place = |name| os::read_word(field("PerfMemory", name)?);
        let start = place("_start").filter(|&start| start != 0)?;
        let mut data = vec![0; place("_top")?.checked_sub(start)?.min(1 << 20)];
        os::read_memory(start, &mut data).then_some(())?;
        let number = |at: usize| Some(u32::from_ne_bytes(*data.get(at..)?.first_chunk()?) as usize);
        let entry = |at: usize, name| number(at + field("PerfDataEntry", name)?);
        let first = number(field("PerfDataPrologue", "entry_offset")?);
        let entries =
            std::iter::successors(first, |&at| Some(at + entry(at, "entry_length").filter(|&it| it > 0)?));
        let counter = |at: usize| {
            let name = data.get(at + entry(at, "name_offset")?..)?.split(|&byte| byte == 0).next()?;
            let sign = match name.strip_prefix(b"java.cls.")? {
                b"loadedClasses" | b"sharedLoadedClasses" => 1,
                b"unloadedClasses" | b"sharedUnloadedClasses" => -1,
                _ => return None,
            };
            Some((start + at + entry(at, "data_offset")?, sign))
        };
        Some(Self { counters: entries.filter_map(counter).collect() })
            .filter(|found| !found.counters.is_empty())
    }

    pub fn loaded(&self) -> Option<u32> {
        let read = Reader::new(CopiedMemory::new(), usize::MAX);
        let terms = self.counters.iter().map(|&(at, sign)| Some(sign * read.word(Address(at))? as i64));
        terms.sum::<Option<i64>>()?.try_into().ok()
    }
}
