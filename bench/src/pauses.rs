//! How long one sample holds up its thread, beside async-profiler.

use std::path::Path;
use std::process::Command;

use hprofrs_test_support::Jdk;

use crate::peers::{ASYNC, Profiler, beside_async};
use crate::{c_library, contest, measure};

/// Reports two figures of a program that prints `gap_us`. The time in the handler may be `most` times the peer's. The gap
/// that the thread sees also has the kernel's tick and signal, which are the same for both and vary with the host's load.
pub fn compare_pauses(
    jdk: &Jdk,
    folder: &Path,
    what: &str,
    (ours, most): (Profiler, f64),
    program: impl Fn(Profiler) -> Command,
) {
    let stopwatch = c_library(jdk, folder, "bench/programs/handler_time.c");
    let run = |&profiler: &Profiler| measure(program(profiler).env("LD_PRELOAD", &stopwatch));
    contest(&[ours, ASYNC], run, |rounds| {
        [("time in the handler", "handler_us", most), ("pause of the sampled thread", "gap_us", 1.0)].map(
            |(figure, name, most)| {
                let [ours, peer] = rounds.of(|cost| cost.value(name));
                beside_async(&format!("{figure}, {what}"), [&ours, &peer], " µs", ours.over(&peer), most)
            },
        )
    });
}
