//! What `jit=perfmap` costs a program that compiles thousands of methods.

use std::fs;
use std::process::Command;

use hprofrs_bench::peers::Profiler;
use hprofrs_bench::{alternate, measure, percent_above, report};
use hprofrs_test_support::hotspot;

fn main() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let jdk = hotspot(21).expect("scripts/setup/jdks installs it");
    let mut entries = 0;
    let [none, ours] = alternate(7, &[Profiler::None, Profiler::Ours("jit=perfmap")], |profiler| {
        // The map is named after the process, and is ours to remove.
        let (javac, mut shell) = (profiler.javac(jdk, folder.path(), ""), Command::new("sh"));
        shell.current_dir(folder.path()).args(["-c", "echo pid=$$; exec \"$@\"", "sh"]);
        let cost = measure(shell.arg(javac.get_program()).args(javac.get_args()));
        if let Profiler::Ours(_) = profiler {
            let map = format!("/tmp/perf-{}.map", cost.value("pid"));
            entries = fs::read_to_string(&map).expect("the map").lines().count();
            fs::remove_file(map).expect("the map is ours");
        }
        cost
    });
    let cpu = percent_above(&ours, &none, |cost| cost.cpu_seconds);
    let elapsed = percent_above(&ours, &none, |cost| cost.wall_seconds);
    let figures = format!("{cpu:.1}% CPU, {elapsed:.1}% elapsed, for {entries} entries");
    report("time that `jit=perfmap` adds to javac", "under 2%", &figures, "", cpu < 2.0 && elapsed < 2.0);
}
