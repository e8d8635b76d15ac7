//! How long one sample holds up its thread, beside async-profiler.

use std::path::Path;
use std::process::Command;

use hprofrs_test_support::Jdk;

use crate::peers::{ASYNC, Profiler};
use crate::{Cost, alternate, c_library, least, measure, median, report};

/// Reports two figures of a program that prints `gap_us`. The gap that the thread sees includes the kernel's part,
/// which is the same for both profilers and varies severalfold with the host's load. The time in the handler does not.
pub fn compare_pauses(
    jdk: &Jdk,
    folder: &Path,
    what: &str,
    ours: Profiler,
    program: impl Fn(Profiler) -> Command,
) {
    let stopwatch = c_library(jdk, folder, "bench/programs/handler_time.c");
    let [none, ours, peer] = alternate(7, &[Profiler::None, ours, ASYNC], |&profiler| {
        measure(program(profiler).env("LD_PRELOAD", &stopwatch))
    });
    let gap = |runs: &[Cost]| least(runs, |cost| cost.value("gap_us"));
    let gaps = [&ours, &peer].map(|runs| gap(runs) - gap(&none));
    let in_handler = [&ours, &peer].map(|runs| median(runs, |cost| cost.value("handler_us")));
    for (figure, [ours, peer]) in [("pause of the sampled thread", gaps), ("time in the handler", in_handler)]
    {
        report(
            &format!("{figure}, {what}"),
            "less than async-profiler's",
            &format!("{ours:.1} µs"),
            &format!("async-profiler {peer:.1} µs"),
            ours < peer,
        );
    }
}
