//! The code cache: which blob of generated code holds an address, and the Java frames that a blob stands for.

use std::sync::atomic::Ordering::Relaxed;

use super::layout::Layout;
use crate::native::{self, Tables};
use crate::os::Memory;
use crate::stack_buffer::StackBuffer;
use crate::vm::hotspot::reader::{Address, Reader, WORD};

/// The JVM as a walk sees it.
pub struct VmView<'a, M> {
    pub read: Reader<M>,
    pub layout: &'a Layout,
    /// With `native=y`.
    pub native: Option<&'a Tables>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Compiled,
    /// The wrapper of a native method.
    Native,
    /// It passes a Java call on, without a frame of its own.
    Dispatch,
    /// It takes a call from foreign code.
    Upcall,
    Stub,
}

#[derive(Clone, Copy, Debug)]
pub struct Blob {
    pub start: Address,
    pub kind: Kind,
    /// With the return address. It is 0 for stubs that have no fixed frame.
    pub frame_bytes: usize,
}

impl Blob {
    pub fn is_method(self) -> bool {
        matches!(self.kind, Kind::Compiled | Kind::Native)
    }
}

/// A place in the debug information of a compiled method: one method, inlined or not, at one bytecode.
#[derive(Clone, Copy)]
pub struct Scope(usize);

impl<M: Memory> VmView<'_, M> {
    pub fn is_generated(&self, pc: Address) -> bool {
        self.layout.code.heaps.iter().any(|heap| heap.reserved.contains(&pc))
    }

    /// With `native=y`, adds the C frames from this one down to the next generated code.
    pub fn add_native(&self, frame: native::Frame, stack: &mut StackBuffer) {
        if let Some(tables) = self.native {
            tables.unwind(&self.read, frame, |pc| self.is_generated(Address(pc)), stack);
        }
    }

    pub fn is_interpreter(&self, pc: Address) -> bool {
        self.layout.interpreter.code.contains(&pc)
    }

    /// Whether it is in the interpreter or in a method's own code, and not in a stub.
    pub fn is_java(&self, pc: Address) -> bool {
        self.is_interpreter(pc) || self.blob_at(pc).is_some_and(Blob::is_method)
    }

    pub fn blob_at(&self, pc: Address) -> Option<Blob> {
        const FREE: u8 = 0xFF;
        let code = &self.layout.code;
        let heap = code.heaps.iter().find(|heap| heap.reserved.contains(&pc))?;
        let mut segment = pc.since(heap.reserved.start) >> heap.segment_shift;
        loop {
            match self.read.u8(heap.segment_map + segment)? {
                0 => break,
                FREE => return None,
                back => segment = segment.checked_sub(back.into())?,
            }
        }
        let start = heap.reserved.start + (segment << heap.segment_shift) + code.block_header_bytes;
        if !self.is_in_use(start)? || pc.since(start) >= self.read.count(start + code.blob_bytes)? {
            return None;
        }
        let frame_bytes = self.read.count(start + code.frame_words).unwrap_or(0) * WORD;
        // Before release 23 only its name tells what a blob is.
        let name = self.read.address(start + code.blob_name)?;
        if name.0 == code.compiled_name.load(Relaxed) && name.0 != 0 {
            return Some(Blob { start, kind: Kind::Compiled, frame_bytes });
        }
        let kind = match &self.read.bytes(name)? {
            b"nmethod\0" => {
                code.compiled_name.store(name.0, Relaxed);
                Kind::Compiled
            }
            // The linkers of method handles.
            b"native n" if frame_bytes == 0 => Kind::Dispatch,
            b"native n" => Kind::Native,
            b"vtable c" | b"I2C/C2I " | b"MethodHa" | b"InlineCa" => Kind::Dispatch,
            b"upcall_s" | b"UpcallSt" => Kind::Upcall,
            _ => Kind::Stub,
        };
        Some(Blob { start, kind, frame_bytes })
    }

    fn is_in_use(&self, blob: Address) -> Option<bool> {
        let code = &self.layout.code;
        let block = blob.offset(-(code.block_header_bytes as isize));
        Some(self.read.u8(block + code.block_is_used)? != 0)
    }

    /// It tells a compiled method from any other that was or will be at its address.
    pub fn compile_id(&self, blob: Address) -> Option<u32> {
        self.read.u32(blob + self.layout.compiled.compile_id).filter(|_| self.is_in_use(blob) == Some(true))
    }

    pub fn method_of(&self, blob: Blob) -> Option<Address> {
        self.read.address(blob.start + self.layout.compiled.method)
    }

    fn offset_in(&self, blob: Blob, pc: Address) -> Option<isize> {
        Some(pc.since(self.layout.code.instructions.of(blob.start, &self.read)?) as isize)
    }

    pub fn is_in_prologue(&self, blob: Blob, pc: Address) -> Option<bool> {
        let complete = self.read.u16(blob.start + self.layout.code.frame_complete)? as i16;
        Some(self.offset_in(blob, pc)? < complete.into())
    }

    /// A compiled method ends with short jumps, by which its calls reach interpreted methods.
    pub fn is_in_trampoline(&self, blob: Blob, pc: Address) -> bool {
        let start = self.layout.compiled.trampolines.of(blob.start, &self.read);
        blob.kind == Kind::Compiled && start.is_some_and(|start| pc >= start)
    }

    /// A frame that awaits deoptimisation has had its return address replaced, and holds the true one.
    pub fn original_pc(&self, blob: Blob, pc: Address, sp: Address) -> Option<Address> {
        let compiled = &self.layout.compiled;
        if compiled.deopt_handlers.iter().any(|handler| handler.of(blob.start, &self.read) == Some(pc)) {
            return self.read.address(sp + self.read.count(blob.start + compiled.original_pc)?);
        }
        Some(pc)
    }

    /// Where the records that map addresses to scopes are, and how many.
    #[inline(always)]
    fn descriptors(&self, blob: Blob) -> Option<(Address, usize)> {
        let compiled = &self.layout.compiled;
        let first = compiled.descriptors.of(blob.start, &self.read)?;
        let bytes = compiled.descriptors_end.of(blob.start, &self.read)?.since(first);
        Some((first, bytes.checked_div(compiled.descriptor_bytes)?))
    }

    /// Each recorded scope in the order of the code, with the address at which its instructions end.
    pub fn scopes(&self, blob: Blob) -> Option<impl Iterator<Item = (Address, Scope)>> {
        let (compiled, (first, count)) = (&self.layout.compiled, self.descriptors(blob)?);
        let code = self.layout.code.instructions.of(blob.start, &self.read)?;
        let all = (0..count).map_while(move |index| {
            let field = |offset| self.read.u32(first + index * compiled.descriptor_bytes + offset);
            let (end, scope) = (field(compiled.descriptor_pc)?, field(compiled.descriptor_scope)?);
            Some((code + end as usize, Scope(scope as usize)))
        });
        Some(all.filter(|&(_, Scope(scope))| scope != 0))
    }

    /// The innermost scope of the instruction that ends at `pc`, and whether it was recorded for just that
    /// address, as it is for every return address. Otherwise it is the next one recorded.
    pub fn scope_at(&self, blob: Blob, pc: Address) -> Option<(Scope, bool)> {
        let compiled = &self.layout.compiled;
        let wanted = self.offset_in(blob, pc)?;
        let (first, count) = self.descriptors(blob)?;
        let descriptor = |index: usize| first + index * compiled.descriptor_bytes;
        let offset = |index| Some(self.read.u32(descriptor(index) + compiled.descriptor_pc)? as i32 as isize);
        let (mut low, mut high) = (0, count);
        while low < high {
            let middle = low.midpoint(high);
            if offset(middle)? < wanted { low = middle + 1 } else { high = middle }
        }
        let scope = self.read.count(descriptor(low) + compiled.descriptor_scope)?;
        (low < count && scope != 0).then_some((Scope(scope), offset(low)? == wanted))
    }

    pub fn address_of(&self, blob: Blob, Scope(scope): Scope) -> Option<Address> {
        Some(self.layout.compiled.scopes.of(blob.start, &self.read)? + scope)
    }

    /// Visits a scope and those that it is inlined into, each with its method and bytecode index.
    pub fn each_scope(
        &self,
        blob: Blob,
        Scope(mut scope): Scope,
        mut visit: impl FnMut(Address, usize) -> Option<()>,
    ) -> Option<()> {
        let scopes = self.layout.compiled.scopes.of(blob.start, &self.read)?;
        let metadata = self.layout.compiled.metadata.of(blob.start, &self.read)?;
        while scope != 0 {
            let mut stream = self.read.stream(scopes + scope);
            let mut next = || stream.unsigned(self.layout.method.number_bias).map(|number| number as usize);
            // Both are counted from 1. An index of 0 is the method's entry.
            let (outer, method, index) = (next()?, next()?, next()?);
            visit(self.read.address(metadata + method.checked_sub(1)? * WORD)?, index.saturating_sub(1))?;
            scope = Some(outer).filter(|&outer| outer < scope)?;
        }
        Some(())
    }
}
