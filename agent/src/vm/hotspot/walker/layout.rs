//! Where this JVM keeps what a walk reads. All that differs between releases is settled here, once.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;

use super::continuations::ContinuationLayout;
use super::cpu;
use crate::os::Memory;
use crate::vm::hotspot::metadata::MethodLayout;
use crate::vm::hotspot::reader::{Address, Reader, WORD};
use crate::vm::hotspot::vmstructs::VmStructs;

/// A plain number is the offset of a field, unless its name or comment says otherwise.
#[derive(Default)]
pub struct Layout {
    pub thread: ThreadLayout,
    pub code: CodeLayout,
    pub compiled: CompiledLayout,
    pub method: MethodLayout,
    pub interpreter: InterpreterLayout,
    /// From release 21.
    pub continuations: Option<ContinuationLayout>,
}

#[derive(Default)]
pub struct ThreadLayout {
    pub jni_env: usize,
    pub stack_base: usize,
    pub state: usize,
    pub state_in_java: u32,
    pub state_in_vm: u32,
    /// The anchor records the last Java frame while the thread is outside Java code.
    pub anchor: usize,
    pub anchor_sp: usize,
    pub anchor_pc: usize,
    pub anchor_fp: usize,
    /// Where a call from the JVM into Java keeps the anchor that it has replaced.
    pub call_wrapper_anchor: usize,
    /// The return address of every such call.
    pub call_stub_return: Address,
}

#[derive(Default)]
pub struct CodeLayout {
    pub heaps: Vec<CodeHeap>,
    pub block_is_used: usize,
    pub block_header_bytes: usize,
    pub blob_name: usize,
    /// Where the name of all compiled methods is, once a walk has met one. Reading it would miss the cache.
    pub compiled_name: AtomicUsize,
    pub blob_bytes: usize,
    pub frame_words: usize,
    pub frame_complete: usize,
    pub instructions: Part,
    /// The field that says where in its frame a stub for calls from foreign code keeps the replaced anchor.
    pub upcall_anchor: usize,
}

pub struct CodeHeap {
    pub reserved: Range<Address>,
    /// A byte for each segment, which says how many segments back to look for the start of its block.
    pub segment_map: Address,
    pub segment_shift: u32,
}

#[derive(Default)]
pub struct CompiledLayout {
    pub method: usize,
    pub compile_id: usize,
    pub original_pc: usize,
    pub trampolines: Part,
    pub deopt_handlers: [Part; 2],
    pub descriptors: Part,
    pub descriptors_end: Part,
    pub descriptor_bytes: usize,
    pub descriptor_pc: usize,
    pub descriptor_scope: usize,
    pub scopes: Part,
    pub metadata: Part,
}

/// How a blob's header gives the address of one of its parts: as the sum of what these fields hold.
#[derive(Clone, Copy, Default)]
pub struct Part {
    /// Without one, the blob's own address.
    pub pointer: Option<usize>,
    pub offset: Option<usize>,
    pub short_offset: Option<usize>,
}

#[derive(Default)]
pub struct InterpreterLayout {
    pub code: Range<Address>,
    /// The code that runs for a method before it has a frame, or that never makes one.
    pub frameless: Vec<Range<Address>>,
    /// In words from a frame's pointer.
    pub bytecode_slot: isize,
}

impl Part {
    pub fn of(self, blob: Address, vm: &Reader<impl Memory>) -> Option<Address> {
        let start = self.pointer.map_or(Some(blob), |field| vm.address(blob + field))?;
        let offset = self.offset.map_or(Some(0), |field| vm.u32(blob + field))?;
        let short_offset = self.short_offset.map_or(Some(0), |field| vm.u16(blob + field))?;
        Some(start.offset(offset as i32 as isize) + short_offset.into())
    }

    fn at_pointer(field: Option<usize>) -> Option<Self> {
        Some(Self { pointer: Some(field?), ..Self::default() })
    }

    fn at_offset(pointer: Option<usize>, field: Option<usize>) -> Option<Self> {
        Some(Self { pointer, offset: Some(field?), short_offset: None })
    }
}

impl Layout {
    /// `None` for an untried release, or if the tables lack something. The JVM has generated its interpreter by now.
    pub fn new(tables: &VmStructs, release: u32, jni_env: usize, vm: &Reader<impl Memory>) -> Option<Self> {
        cpu::is_tried_on(release).then_some(())?;
        Some(Self {
            thread: ThreadLayout::new(tables, jni_env, vm)?,
            code: CodeLayout::new(tables, vm)?,
            compiled: CompiledLayout::new(tables)?,
            method: MethodLayout::new(tables, release)?,
            interpreter: InterpreterLayout::new(tables, release, vm)?,
            continuations: None,
        })
    }
}

/// The pointer in a static field.
fn global(tables: &VmStructs, owner: &str, name: &str, vm: &Reader<impl Memory>) -> Option<Address> {
    vm.address(Address(tables.field(&[owner], name)?))?.non_null()
}

impl ThreadLayout {
    fn new(tables: &VmStructs, jni_env: usize, vm: &Reader<impl Memory>) -> Option<Self> {
        let thread = |name| tables.field(&["JavaThread", "Thread"], name);
        let anchor = |name| tables.field(&["JavaFrameAnchor"], name);
        Some(Self {
            jni_env,
            stack_base: thread("_stack_base")?,
            state: thread("_thread_state")?,
            state_in_java: tables.constant("_thread_in_Java")? as u32,
            state_in_vm: tables.constant("_thread_in_vm")? as u32,
            anchor: thread("_anchor")?,
            anchor_sp: anchor("_last_Java_sp")?,
            anchor_pc: anchor("_last_Java_pc")?,
            anchor_fp: anchor("_last_Java_fp")?,
            call_wrapper_anchor: tables.field(&["JavaCallWrapper"], "_anchor")?,
            call_stub_return: global(tables, "StubRoutines", "_call_stub_return_address", vm)?,
        })
    }
}

impl CodeLayout {
    fn new(tables: &VmStructs, vm: &Reader<impl Memory>) -> Option<Self> {
        let blob = |name| tables.field(&["CodeBlob"], name);
        let heaps = match global(tables, "CodeCache", "_heaps", vm) {
            None => vec![global(tables, "CodeCache", "_heap", vm)?],
            Some(array) => {
                let length = tables.field(&["GrowableArrayBase", "GenericGrowableArray"], "_len")?;
                let elements = vm.address(array + tables.field(&["GrowableArray<int>"], "_data")?)?;
                let heaps = (0..vm.count(array + length)?).map(|index| vm.address(elements + index * WORD));
                heaps.collect::<Option<_>>()?
            }
        };
        Some(Self {
            heaps: heaps.into_iter().map(|heap| CodeHeap::new(tables, heap, vm)).collect::<Option<_>>()?,
            block_is_used: tables.field(&["HeapBlock::Header"], "_used")?,
            block_header_bytes: tables.size(&["HeapBlock"])?,
            blob_name: blob("_name")?,
            compiled_name: AtomicUsize::new(0),
            blob_bytes: blob("_size")?,
            frame_words: blob("_frame_size")?,
            frame_complete: blob("_frame_complete_offset")?,
            instructions: Part::at_pointer(blob("_code_begin"))
                .or(Part::at_offset(None, blob("_code_offset")))?,
            // Release 21 has the field in the same place, but leaves it out of the tables.
            upcall_anchor: tables
                .field(&["UpcallStub"], "_frame_data_offset")
                .unwrap_or(tables.size(&["CodeBlob"])? + WORD),
        })
    }
}

impl CodeHeap {
    fn new(tables: &VmStructs, heap: Address, vm: &Reader<impl Memory>) -> Option<Self> {
        let field = |name| Some(heap + tables.field(&["CodeHeap"], name)?);
        let edge = |space, name| vm.address(field(space)? + tables.field(&["VirtualSpace"], name)?);
        Some(Self {
            reserved: edge("_memory", "_low")?..edge("_memory", "_high_boundary")?,
            segment_map: edge("_segmap", "_low")?,
            segment_shift: vm.u32(field("_log2_segment_size")?).filter(|&shift| shift < 32)?,
        })
    }
}

impl CompiledLayout {
    fn new(tables: &VmStructs) -> Option<Self> {
        let field = |name| tables.field(&["nmethod", "CompiledMethod", "CodeBlob"], name);
        let in_blob = |name| Part::at_offset(None, field(name));
        let handler = |pointer, offset, offset_in_8| {
            Part::at_pointer(field(pointer)).or(in_blob(offset)).or(in_blob(offset_in_8))
        };
        // Release 23 moved the debug information out of the blob, and 25 the metadata.
        let outside = field("_immutable_data");
        let debug_info = |name| Part::at_offset(outside, field(name));
        let metadata = match (outside, field("_mutable_data")) {
            (_, pointer @ Some(_)) => Part::at_offset(pointer, field("_relocation_size"))?,
            (Some(_), None) => {
                Part { short_offset: Some(field("_metadata_offset")?), ..in_blob("_data_offset")? }
            }
            (None, None) => in_blob("_metadata_offset")?,
        };
        Some(Self {
            method: field("_method")?,
            compile_id: field("_compile_id")?,
            original_pc: field("_orig_pc_offset")?,
            trampolines: in_blob("_stub_offset")?,
            deopt_handlers: [
                handler("_deopt_handler_begin", "_deopt_handler_offset", "_deoptimize_offset")?,
                handler("_deopt_mh_handler_begin", "_deopt_mh_handler_offset", "_deoptimize_mh_offset")?,
            ],
            descriptors: debug_info("_scopes_pcs_offset")?,
            descriptors_end: debug_info(outside.map_or("_dependencies_offset", |_| "_scopes_data_offset"))?,
            descriptor_bytes: tables.size(&["PcDesc"])?,
            descriptor_pc: tables.field(&["PcDesc"], "_pc_offset")?,
            descriptor_scope: tables.field(&["PcDesc"], "_scope_decode_offset")?,
            scopes: Part::at_pointer(field("_scopes_data_begin")).or(debug_info("_scopes_data_offset"))?,
            metadata,
        })
    }
}

impl InterpreterLayout {
    fn new(tables: &VmStructs, release: u32, vm: &Reader<impl Memory>) -> Option<Self> {
        let queue = global(tables, "AbstractInterpreter", "_code", vm)?;
        let start = vm.address(queue + tables.field(&["StubQueue"], "_stub_buffer")?)?;
        let end = start + vm.count(queue + tables.field(&["StubQueue"], "_queue_end")?)?;
        let codelet = |name| tables.field(&["InterpreterCodelet"], name);
        let (size, description) = (codelet("_size")?, codelet("_description")?);
        let (mut at, mut frameless) = (start, Vec::new());
        while at < end {
            let next = at + vm.count(at + size).filter(|&bytes| bytes > 0)?;
            if let Some(b"method entry" | b"native metho") = vm.bytes(vm.address(at + description)?).as_ref()
            {
                frameless.push(at..cpu::after_frame_setup(vm, at..next));
            }
            at = next;
        }
        let layout = Self { code: start..end, frameless, bytecode_slot: cpu::bytecode_slot(release) };
        cpu::builds_expected_frames(vm, &layout).then_some(layout)
    }
}
