//! Whose code an address is in, as far as that decides what counts.

use std::ops::Range;

use crate::frame::{FrameKind, RawFrame};
use crate::os;
use crate::vm::{Vm, VmPart};

/// None of these libraries is unloaded.
#[derive(Default)]
pub struct KnownCode {
    pub agent: Range<usize>,
    /// A preloaded allocator, whose own calls are how it serves the program's.
    pub allocator: Range<usize>,
    libc: Range<usize>,
    jvm: Vec<(Range<usize>, VmPart)>,
}

impl KnownCode {
    pub fn find(vm: &dyn Vm, allocator: Range<usize>) -> Self {
        let mut known = Self { allocator, ..Self::default() };
        for library in os::loaded_libraries() {
            if library.code.contains(&(Self::find as *const () as usize)) {
                known.agent = library.code;
            } else if library.is_libc() {
                known.libc = library.code;
            } else if let Some(part) = vm.part_in(&library.file_name()) {
                known.jvm.push((library.code, part));
            }
        }
        known
    }

    pub fn vm_part_at(&self, address: usize) -> Option<VmPart> {
        self.jvm.iter().find(|(code, _)| code.contains(&address)).map(|&(_, part)| part)
    }

    pub fn vm_part_of(&self, frame: RawFrame) -> Option<VmPart> {
        address_of(frame).and_then(|address| self.vm_part_at(address))
    }

    /// Of C frames: whether the JVM's core has asked for the memory, and whether its port library has passed that on.
    pub fn route_of(&self, frames: &[RawFrame]) -> (bool, bool) {
        let addresses = frames.iter().filter_map(|&frame| address_of(frame));
        let mut parts =
            addresses.filter(|at| !self.libc.contains(at)).map(|at| self.vm_part_at(at)).peekable();
        let is_through_port = parts.peek() == Some(&Some(VmPart::Port));
        (parts.find(|&part| part != Some(VmPart::Port)) == Some(Some(VmPart::Core)), is_through_port)
    }

    pub fn has_agent_frame(&self, frames: &[RawFrame]) -> bool {
        frames.iter().filter_map(|&frame| address_of(frame)).any(|address| self.agent.contains(&address))
    }
}

pub fn address_of(frame: RawFrame) -> Option<usize> {
    match frame.kind() {
        FrameKind::Native(address) => Some(address),
        _ => None,
    }
}
