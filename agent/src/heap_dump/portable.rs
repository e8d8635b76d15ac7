//! The portable walker: a dump made from one `FollowReferences`, on any JVM. It runs no Java code and takes no
//! room in the Java heap, and other threads run on before and after its pause.

use hprofrs_model::Line;
use hprofrs_options::Defaults;
use hprofrs_writer::heap_dump::{HeapWriter, Outline};
use hprofrs_writer::{Date, DumpFile};

use super::Request;
use super::classes::Classes;
use super::objects::Objects;
use super::room::Room;
use super::roots::Roots;
use super::walk::Walk;
use crate::jvmti::Jvm;
use crate::{facts, os};

pub fn dump(
    jvm: Jvm<'_>,
    request: &Request<'_>,
    room: Option<Room>,
    file: &DumpFile,
) -> Result<Vec<String>, String> {
    let date = Date::new(facts::now_ms(), os::utc_offset_seconds());
    let mut writer = file.heap_writer().map_err(|error| error.to_string())?;
    let outline_of = |scratch| {
        let mut walk = walk_heap(jvm.in_environment(scratch), request, room, &mut *writer)?;
        let (classes, misfits) = walk.finish().map_err(|error| error.to_string())?;
        // Only the agent's own environment may ask for lines and source files.
        let (mut frames, threads, roots) = walk.roots.finish(jvm, &request.context.method_ids, &walk.objects);
        let options = &request.context.options;
        for frame in frames.iter_mut() {
            if !options.line_numbers || frame.line == Line::Native && options.defaults == Defaults::Original {
                frame.line = Line::Unknown;
            }
        }
        Ok::<_, String>((Outline { date, classes, frames, threads, roots }, misfits))
    };
    let (outline, misfits) = if request.is_at_exit {
        jvm.jvmti.with_last_environment(outline_of)
    } else {
        jvm.jvmti.with_scratch_environment(outline_of)
    }??;
    let mut warnings = writer.finish(&outline).map_err(|error| error.to_string())?;
    if misfits > 0 {
        warnings.push(format!(
            "values that the heap dump lacks, as the JVM did not say whose they are: {misfits}"
        ));
    }
    Ok(warnings)
}

/// The environment's tags become the ids. Our local references are freed before the pause, or they would be roots.
fn walk_heap<'a>(
    jvm: Jvm<'_>,
    request: &Request<'_>,
    room: Option<Room>,
    writer: &'a mut dyn HeapWriter,
) -> Result<Walk<'a>, String> {
    let (mut objects, mut roots) = (Objects::new(room), Roots::default());
    if let Some(sampled) = request.sampled {
        // An object that cannot be tagged is merely dumped without its trace.
        sampled(jvm, &mut |object, serial| {
            objects.identify(jvm, object).into_iter().for_each(|id| objects.set_trace(id, serial));
        });
    }
    let classes = jvm.local_frame(|jvm| Classes::list(jvm, &mut objects, &mut roots))??;
    if request.context.vm.reports_weak_roots() {
        roots.list_watched(jvm, &request.context.method_ids, &mut objects);
    }
    jvm.local_frame(|jvm| roots.list_threads(jvm, &mut objects))??;

    let mut walk = Walk::new(objects, classes, roots, writer, &request.context.options);
    jvm.follow_references(&mut walk)?;
    walk.failure.take().map_or(Ok(()), Err)?;
    walk.close().map_err(|error| error.to_string())?;
    jvm.local_frame(|jvm| walk.classes.catch_up(jvm))??;
    Ok(walk)
}
