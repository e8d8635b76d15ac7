//! What `jit=perfmap` costs a program that compiles thousands of methods, beside an agent that only hears of them.

use std::fs;
use std::process::Command;

use hprofrs_bench::peers::Profiler;
use hprofrs_bench::{Cost, alternate, c_library, measure, median, percent_above, report};
use hprofrs_test_support::hotspot;

fn main() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let jdk = hotspot(21).expect("scripts/setup/jdks installs it");
    let deaf_agent =
        format!("-agentpath:{}", c_library(jdk, folder.path(), "bench/programs/deaf_agent.c").display());
    let rivals = [(Profiler::None, ""), (Profiler::Ours("jit=perfmap"), ""), (Profiler::None, &deaf_agent)];
    let mut entries = 0;
    let [none, ours, deaf] = alternate(7, &rivals, |(profiler, flag)| {
        // The map is named after the process, and is ours to remove.
        let (javac, mut shell) = (profiler.javac(jdk, folder.path(), flag), Command::new("sh"));
        shell.current_dir(folder.path()).args(["-c", "echo pid=$$; exec \"$@\"", "sh"]);
        let cost = measure(shell.arg(javac.get_program()).args(javac.get_args()));
        if let Profiler::Ours(_) = profiler {
            let map = format!("/tmp/perf-{}.map", cost.value("pid"));
            entries = fs::read_to_string(&map).expect("the map").lines().count();
            fs::remove_file(map).expect("the map is ours");
        }
        cost
    });
    let cpu = |runs: &[Cost]| percent_above(runs, &none, |cost| cost.cpu_seconds);
    let elapsed = |runs: &[Cost]| percent_above(runs, &none, |cost| cost.wall_seconds);
    let describe = |runs: &[Cost]| {
        let events = median(runs, |cost| 100.0 * cost.value("event_cpu_seconds") / cost.cpu_seconds);
        format!(
            "{:.1}% CPU ({events:.2} points in the event thread), {:.1}% elapsed",
            cpu(runs),
            elapsed(runs)
        )
    };
    report(
        &format!("time that `jit=perfmap` adds to javac, for {entries} entries"),
        "under 2%",
        &describe(&ours),
        &format!("an agent that ignores the events {}", describe(&deaf)),
        cpu(&ours) < 2.0 && elapsed(&ours) < 2.0,
    );
}
