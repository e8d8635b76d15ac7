//! `heap=dump`: every reachable object, from the JVM's own dumper or from our portable walker.

mod classes;
mod jvm_dumper;
mod objects;
mod portable;
mod request;
mod room;
mod roots;
mod walk;

use hprofrs_options::Sampler;
use hprofrs_writer::DumpFile;

use crate::context::Context;
use crate::jvmti::Jvm;
pub use request::Request;
use room::Room;

/// Called at load. The error says why this JVM cannot be dumped.
pub fn prepare(context: &Context) -> Result<(), String> {
    let has_tags = context.jvmti.with_scratch_environment(drop);
    has_tags.map_err(|error| format!("heap=dump cannot work here, as objects cannot be tagged: {error}"))
}

/// Gives a warning for each thing that the dump lacks.
pub fn write(jvm: Jvm<'_>, request: &Request<'_>, file: &mut DumpFile) -> Result<Vec<String>, String> {
    let Context { vm, options, runtime, .. } = request.context;
    let can_collect = vm.can_force_gc();
    // Before a collection changes what is resident.
    let room = request.memory_use.and_then(|(limit, used)| Room::new(limit, used));
    // The JVM's dumper knows no sites, leaves nothing out, and needs room to run Java code.
    let is_for_walker = !(options.primitive_fields && options.primitive_arrays)
        || request.sampled.is_some()
        || request.is_out_of_memory
        || options.sampler == Sampler::Jvmti;
    if !is_for_walker
        && vm.has_hprof_dumper()
        && file.takes_jvm_dump()
        && file.adopt_jvm_dump(|path| jvm_dumper::dump(jvm, runtime.get(), path, can_collect)).is_ok()
    {
        return Ok(Vec::new());
    }
    // A walk would find what only weak references hold, and classes that are due to be unloaded.
    if can_collect && !request.is_out_of_memory {
        jvm.force_gc()?;
    }
    portable::dump(jvm, request, room, file)
}
