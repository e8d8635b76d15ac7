//! What only the JVM knows of its memory. The resolver thread reads it for the writer, which never calls the JVM.

use std::ops::Range;
use std::sync::OnceLock;

use parking_lot::Mutex;

use crate::jvmti::{DirectBuffers, Jvm, Runtime};
use crate::vm::{OwnMemory, Vm};

#[derive(Clone, Debug, Default)]
pub struct JvmFigures {
    /// The addresses that are reserved for the Java heap.
    pub heap: Option<Range<usize>>,
    pub max_heap: Option<u64>,
    pub max_direct: Option<u64>,
    pub direct_bytes: Option<u64>,
    /// The lowest reading since the latest pause: a concurrent collector frees memory after its pauses.
    pub heap_after_gc: Option<u64>,
    pub own: Option<OwnMemory>,
}

/// It holds an object, so all sessions share it.
static DIRECT_BUFFERS: OnceLock<Option<DirectBuffers>> = OnceLock::new();

#[derive(Default)]
pub struct JvmMemory {
    /// The JVM is never called under this lock.
    figures: Mutex<JvmFigures>,
}

impl JvmMemory {
    pub fn start(&self, jvm: Jvm<'_>, vm: &dyn Vm, runtime: Option<&Runtime>) {
        let direct = DIRECT_BUFFERS.get_or_init(|| DirectBuffers::find(jvm).ok()).as_ref();
        let max_heap = runtime.map(Runtime::heap_limit);
        let (heap, max_direct) = (vm.heap_range(jvm, max_heap), direct.map(DirectBuffers::limit));
        // ZGC reserves terabytes, and maps a file into them.
        let heap = heap.filter(|heap| max_heap.is_some_and(|most| heap.len() as u64 / 4 < most));
        *self.figures.lock() = JvmFigures { heap, max_heap, max_direct, ..JvmFigures::default() };
        self.read(jvm, vm, true);
    }

    pub fn read(&self, jvm: Jvm<'_>, vm: &dyn Vm, is_whole: bool) {
        let direct_bytes = DIRECT_BUFFERS.get().and_then(Option::as_ref).map(|buffers| buffers.bytes(jvm));
        let own = is_whole.then(|| vm.own_memory(jvm)).flatten();
        let figures = &mut *self.figures.lock();
        (figures.direct_bytes, figures.own) = (direct_bytes, own.or(figures.own));
    }

    pub fn note_heap_used(&self, bytes: u64, is_after_gc: bool) {
        let lowest = &mut self.figures.lock().heap_after_gc;
        *lowest = if is_after_gc { Some(bytes) } else { lowest.map(|lowest| lowest.min(bytes)) };
    }

    pub fn figures(&self) -> JvmFigures {
        self.figures.lock().clone()
    }
}
