//! What differs between JVMs. Nothing meant for one of them runs on another.

mod asgct;
#[cfg(target_os = "linux")]
mod code_cache;
mod hotspot;
mod interface;
mod openj9;
mod walker;

use crate::jvmti::Jvmti;
#[cfg(target_os = "linux")]
pub use code_cache::{CodeCache, Compilation, CompiledMethod};
pub use interface::{
    AllocationEvents, HaltFlags, MonitorOwner, NativeIds, OwnMemory, SamplePoints, Vm, VmPart,
};
pub use walker::{CallbackWalker, NO_NATIVE_FRAMES, SignalWalker, Walk};

struct OtherVm;

impl Vm for OtherVm {}

pub fn detect(jvmti: Jvmti) -> Box<dyn Vm> {
    let name = jvmti.property(c"java.vm.name").unwrap_or_default();
    if name.contains("J9") {
        Box::new(openj9::OpenJ9::new(jvmti))
    } else if ["OpenJDK", "HotSpot", "GraalVM"].iter().any(|mark| name.contains(mark)) {
        Box::new(hotspot::HotSpot::new(jvmti))
    } else {
        Box::new(OtherVm)
    }
}
