//! The MONITOR DUMP of the text format: every platform thread, and every monitor that one of them holds.

use hprofrs_model::{LockKind, Map};

use super::deadlocks::Scene;
use crate::context::Context;
use crate::jvmti::{Global, Jvm, Object, ThreadState, Wait};
use crate::resolver::Resolver;
use crate::writer::Record;

/// Each takes a pause of the program.
const MOST_MONITORS: usize = 1024;

pub fn take(
    context: &Context,
    Scene { jvm, fields, waits, .. }: Scene<'_>,
    resolver: &mut Resolver,
) -> Record {
    let (mut threads, mut serials, mut monitors) = (Vec::new(), Map::default(), Vec::<Global>::new());
    let mut add = |monitor: Object<'_>| {
        if monitors.len() < MOST_MONITORS
            && !monitors.iter().any(|known| jvm.is_same(known.object(), monitor))
        {
            monitors.extend(jvm.global(monitor));
        }
    };
    // After an attach these are the only ones that HotSpot lets us find.
    for wait in waits.all().iter().filter(|wait| wait.place.kind == LockKind::Monitor) {
        add(wait.lock.object());
    }
    for thread in context.threads.running() {
        let Some(serial) = resolver.thread_serial(jvm, thread.index) else { continue };
        let object = thread.object.object();
        let frames = context.method_ids.stack_trace(jvm, object, context.options.frames_to_capture());
        let of_trace = resolver.thread(jvm, thread.index);
        let stack = resolver.stack(jvm, of_trace, &frames.unwrap_or_default());
        threads.push((serial, stack, status(context.vm.thread_state(jvm, object, thread.ids))));
        serials.insert(fields.thread_id(jvm, object), serial);
        let _ = jvm.local_frame(|jvm| jvm.owned_monitors(object).into_iter().flatten().for_each(&mut add));
    }
    let describe = |jvm: Jvm<'_>, monitor: &Global| {
        let usage = jvm.monitor_usage(monitor.object()).filter(|usage| usage.owner.is_some())?;
        let mut usage = usage.map_threads(|thread| serials.get(&fields.thread_id(jvm, thread)).copied());
        // The original lists a thread in `wait` under both headings, as JVMs before 23 do.
        for thread in &usage.waiting_to_be_notified {
            if !usage.waiting_to_enter.contains(thread) {
                usage.waiting_to_enter.push(*thread);
            }
        }
        Some(usage)
    };
    let monitors =
        monitors.iter().filter_map(|monitor| jvm.local_frame(|jvm| describe(jvm, monitor)).ok()?);
    Record::MonitorDump { threads, monitors: monitors.collect() }
}

fn status(state: ThreadState) -> String {
    let word = match state.wait() {
        _ if !state.is_alive() => "ZO",
        Some(Wait::Monitor) => "MW",
        Some(Wait::Sleep) => "SL",
        Some(Wait::Park | Wait::Notification) => "CW",
        None => "R",
    };
    let parts = [
        (state.is_suspended(), "S|"),
        (state.is_interrupted(), "intr|"),
        (state.is_in_native(), "native|"),
        (true, word),
    ];
    parts.into_iter().filter_map(|(applies, part)| applies.then_some(part)).collect()
}
