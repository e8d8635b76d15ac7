//! Lists the compiled methods in the code cache, and reads what the JVM's event about one would say.

use hprofrs_model::Map;

use super::caches::CACHES;
use super::code::{Blob, VmView};
use super::layout::{CodeHeap, Layout};
use crate::jvmti::code::Origin;
use crate::jvmti::{Jvm, MethodId};
use crate::os::{self, Memory};
use crate::vm::code_cache::{CodeCache, Compilation, CompiledMethod};
use crate::vm::hotspot::internals::Internals;
use crate::vm::hotspot::reader::{Address, Reader, WORD};

/// More than the largest code cache takes.
const MOST_READS_TO_LIST: usize = 100_000_000;
/// More than the largest method takes. It bounds what a blob that is being overwritten can cost.
const MOST_READS_OF_METHOD: usize = 2_000_000;

pub fn new(internals: &Internals, jvm: Jvm<'_>) -> Option<Box<dyn CodeCache>> {
    let code_end = internals.known_structs()?.field(&["CodeBlob"], "_data_offset")?;
    Some(Box::new(Heaps { layout: CACHES.find_layout(internals, jvm)?, code_end }))
}

struct Heaps {
    layout: &'static Layout,
    /// The field that says how far into a blob its code ends.
    code_end: usize,
}

impl Heaps {
    /// Each call reads the memory anew.
    fn viewing<T>(&self, most_reads: usize, look: impl FnOnce(&VmView<'_, &dyn Memory>) -> T) -> T {
        os::with_memory(|memory| {
            look(&VmView { read: Reader::new(memory, most_reads), layout: self.layout, native: None })
        })
    }
}

impl CodeCache for Heaps {
    fn list(&self) -> Vec<Compilation> {
        self.viewing(MOST_READS_TO_LIST, |vm| {
            let blobs = self.layout.code.heaps.iter().flat_map(|heap| vm.blobs_in(heap));
            blobs.filter_map(|blob| vm.compilation_at(blob)).collect()
        })
    }

    fn read(&self, compilation: Compilation, with_code: bool) -> Option<CompiledMethod> {
        let start = Address(compilation.blob);
        let compiled = self.viewing(MOST_READS_OF_METHOD, |vm| {
            let blob = vm.blob_at(start)?;
            let code = self.layout.code.instructions.of(start, &vm.read)?;
            let size = (start + vm.read.count(start + self.code_end)?).since(code);
            (1..vm.read.count(start + self.layout.code.blob_bytes)?).contains(&size).then_some(())?;
            let method = vm.method_of(blob)?.non_null().map(|method| MethodId(vm.any_id(method).0));
            let (mut stream, wanted) = (vm.read.stream(code), if with_code { size } else { 0 });
            Some(CompiledMethod {
                method,
                place: code.0..(code + size).0,
                code: (0..wanted).map(|_| stream.byte()).collect::<Option<_>>()?,
                origins: method.filter(|_| with_code).and_then(|_| vm.origins(blob)).unwrap_or_default(),
            })
        })?;
        // The JVM takes the method from its code before it frees any that the code has inlined.
        self.viewing(MOST_READS_OF_METHOD, |vm| {
            let is_alive = vm.read.address(start + self.layout.compiled.method)?.non_null().is_some();
            (vm.compilation_at(start) == Some(compilation))
                .then(|| CompiledMethod { method: compiled.method.filter(|_| is_alive), ..compiled })
        })
    }
}

impl<M: Memory> VmView<'_, M> {
    /// Where a blob is or was. The map has 0 for the first segment of a block, and ends with unused ones.
    ///
    /// Unlike the blocks' lengths, it cannot lead astray while another thread splits or joins two.
    fn blobs_in(&self, heap: &CodeHeap) -> impl Iterator<Item = Address> {
        const UNUSED: usize = usize::MAX;
        let segments = heap.reserved.end.since(heap.reserved.start) >> heap.segment_shift;
        let words = (0..segments).step_by(WORD).map_while(|first| {
            Some((first, self.read.word(heap.segment_map + first).filter(|&word| word != UNUSED)?))
        });
        let starts = words.flat_map(|(first, word)| {
            (first..).zip(word.to_ne_bytes()).filter(|&(_, back)| back == 0).map(|(segment, _)| segment)
        });
        starts.map(|segment| {
            heap.reserved.start + (segment << heap.segment_shift) + self.layout.code.block_header_bytes
        })
    }

    fn compilation_at(&self, blob: Address) -> Option<Compilation> {
        let id = self.compile_id(blob)?;
        let name = self.read.bytes(self.read.address(blob + self.layout.code.blob_name)?)?;
        matches!(&name, b"nmethod\0" | b"native n").then_some(Compilation { blob: blob.0, id })
    }

    /// With the innermost inlined method at each place.
    fn origins(&self, blob: Blob) -> Option<Vec<Origin>> {
        let (mut origins, mut ids) = (Vec::new(), Map::default());
        let mut start = self.layout.code.instructions.of(blob.start, &self.read)?;
        for (end, scope) in self.scopes(blob)? {
            let address = std::mem::replace(&mut start, end).0;
            self.each_scope(blob, scope, |method, index| {
                let method = *ids.entry(method.0).or_insert_with(|| MethodId(self.any_id(method).0));
                origins.push(Origin { address, method, bytecode_index: index as i64 });
                None
            });
        }
        Some(origins)
    }
}
