//! Finds the threads that run no Java, and tells what they do.

use hprofrs_model::Map;

use crate::frame::Marker;
use crate::os::OsThread;
use crate::session::Context;
use crate::threads::OWN_THREAD_PREFIX;

/// Forgets those that have ended or have become Java threads, and has `watch` make an entry for each new one.
///
/// Listing threads is dear, so without `must_list` it happens only if their count shows that some are unknown.
pub fn update<T>(
    known: &mut Map<OsThread, T>,
    context: &Context,
    must_list: bool,
    mut watch: impl FnMut(OsThread) -> T,
) {
    known.retain(|&thread, _| !context.threads.is_java(thread) && thread.cpu_ns().is_some());
    if must_list || OsThread::count() != Some(known.len() + context.threads.running_count()) {
        for thread in OsThread::all() {
            if !known.contains_key(&thread) && !context.threads.is_java(thread) {
                known.insert(thread, watch(thread));
            }
        }
    }
}

/// `None` for the agent's own.
pub fn work_of(thread: OsThread, context: &Context) -> Option<Marker> {
    let name = thread.name().unwrap_or_default();
    let is_ours = name.starts_with(OWN_THREAD_PREFIX) || context.own_threads.lock().contains(&thread);
    (!is_ours).then(|| context.vm.internal_work(&name).unwrap_or(Marker::NativeThread))
}
