//! Work on all cores, with results in a fixed order.

use std::num::NonZero;
use std::sync::mpsc::sync_channel;
use std::thread;

/// Calls `work` for `0..count` on all cores, and `consume` here with each result in turn.
///
/// Only a few results per core exist at a time. The first error of `consume` ends the work.
pub(crate) fn in_order<T: Send, E>(
    count: usize,
    work: impl Fn(usize) -> T + Sync,
    mut consume: impl FnMut(usize, T) -> Result<(), E>,
) -> Result<(), E> {
    if count <= 1 {
        return (0..count).try_for_each(|job| consume(job, work(job)));
    }
    let workers = thread::available_parallelism().map_or(1, NonZero::get).min(count);
    thread::scope(|scope| {
        let work = &work;
        let start = |worker: usize| {
            let (sender, receiver) = sync_channel(2);
            let share = move || (worker..count).step_by(workers).all(|job| sender.send(work(job)).is_ok());
            thread::Builder::new().spawn_scoped(scope, share).ok().map(|_| receiver)
        };
        let results: Vec<_> = (0..workers).map(start).collect();
        (0..count).try_for_each(|job| {
            // The share of a worker that could not start is done here.
            let result = results[job % workers].as_ref().and_then(|receiver| receiver.recv().ok());
            consume(job, result.unwrap_or_else(|| work(job)))
        })
    })
}

/// Calls `here` on this thread, and meanwhile `there` on another, if one can be started.
pub fn both<A, B: Send>(here: impl FnOnce() -> A, there: impl Fn() -> B + Sync) -> (A, B) {
    thread::scope(|scope| {
        let other = thread::Builder::new().spawn_scoped(scope, &there);
        let first = here();
        let second = other.map_or_else(|_| Ok(there()), |other| other.join());
        (first, second.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
