//! What `jit=perfmap` costs a program that compiles thousands of methods, beside an agent that only hears of them.
//!
//! Whole runs differ by far more than half a point. But all that ours does beyond that agent, once it has started, is on
//! its own threads and on the JVM's that delivers the events, and their share of a run's CPU time hardly varies.

use std::fs;
use std::process::Command;

use hprofrs_bench::peers::Profiler;
use hprofrs_bench::{Cost, c_library, contest, measure, row, time_or_instructions};
use hprofrs_test_support::hotspot;

struct Run {
    javac: Cost,
    /// Of a JVM that prints a line, which stands for the agent's start and end.
    hello_cpu_seconds: f64,
    entries: usize,
}

/// Also gives the number of entries in the map, which is named after the process, and is ours to remove.
fn measure_with_map(profiler: Profiler, java: &Command) -> (Cost, usize) {
    let mut shell = Command::new("sh");
    shell.current_dir(java.get_current_dir().expect("a folder")).args([
        "-c",
        "echo pid=$$; exec \"$@\"",
        "sh",
    ]);
    let cost = measure(shell.arg(java.get_program()).args(java.get_args()));
    let Profiler::Ours(_) = profiler else { return (cost, 0) };
    let map = format!("/tmp/perf-{}.map", cost.value("pid"));
    let entries = fs::read_to_string(&map).expect("the map").lines().count();
    fs::remove_file(map).expect("the map is ours");
    (cost, entries)
}

fn main() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let (folder, jdk) = (folder.path(), hotspot(21).expect("scripts/setup/jdks installs it"));
    let deaf_agent =
        format!("-agentpath:{}", c_library(jdk, folder, "bench/programs/deaf_agent.c").display());
    let rivals = [(Profiler::None, ""), (Profiler::Ours("jit=perfmap"), ""), (Profiler::None, &deaf_agent)];
    let run = |&(profiler, flag): &(Profiler, &str)| {
        let (javac, entries) = measure_with_map(profiler, &profiler.javac(jdk, folder, flag));
        let hello = profiler.program(jdk, folder, format!("{flag} Hello").trim_start());
        Run { javac, hello_cpu_seconds: measure_with_map(profiler, &hello).0.cpu_seconds, entries }
    };
    contest(&rivals, run, |rounds| {
        let [none, ours, deaf] = rounds.of(|run| run.javac.cpu_seconds);
        let [ours, deaf] = [ours, deaf].map(|series| series.percent_above(&none));
        let (whole, basis) =
            time_or_instructions(rounds, |[none, ours, _]| [&ours.javac, &none.javac], ours, 2.0);
        let in_threads = |at: usize| {
            rounds.each(|round| {
                let Run { javac, hello_cpu_seconds, .. } = &round[at];
                let start = hello_cpu_seconds - round[0].hello_cpu_seconds;
                100.0 * (javac.value("event_cpu_seconds") + javac.value("agent_cpu_seconds") + start)
                    / javac.cpu_seconds
            })
        };
        let beyond = in_threads(1).minus(&in_threads(2)).estimate();

        [row(
            format!("CPU time that `jit=perfmap` adds to javac, for {} entries", rounds.last()[1].entries),
            "under 2%, or within half a point of an agent that ignores the events",
            format!(
                "{}, {basis}; by thread, {} above that agent",
                ours.show(1, "%"),
                beyond.show(2, " points")
            ),
            format!(
                "that agent {}; by thread {}",
                deaf.show(1, "%"),
                in_threads(2).estimate().show(2, " points")
            ),
            whole.or(beyond.at_most(0.5)),
        )]
    });
}
