//! What `native=y` costs on HotSpot 21, beside async-profiler, which takes native frames by default.

use std::path::Path;
use std::process::Command;

use hprofrs_bench::peers::{ASYNC, Profiler};
use hprofrs_bench::{Cost, alternate, is_wanted, measure, median, report};
use hprofrs_test_support::{Jdk, hotspot, workspace};

const RIVALS: [Profiler; 3] = [Profiler::None, Profiler::Ours("cpu=samples,native=y"), ASYNC];

/// Reports what each profiler adds to a figure.
fn compare(runs: &[Vec<Cost>; 3], what: &str, unit: &str, figure: fn(&Cost) -> f64) {
    let [none, ours, peer] = runs.each_ref().map(|runs| median(runs, figure));
    report(
        &format!("native=y: {what}"),
        "at most async-profiler's",
        &format!("{:.1} {unit}", ours - none),
        &format!("async-profiler {:.1} {unit}", peer - none),
        ours <= peer,
    );
}

fn pause_in_c(jdk: &Jdk, folder: &Path) -> [Vec<Cost>; 3] {
    let (programs, library) = (workspace().join("bench/programs/native"), folder.join("libpause.so"));
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-O2", "-fomit-frame-pointer", "-o"]).arg(&library);
    cc.args(["include", "include/linux"].map(|folder| format!("-I{}", jdk.home.join(folder).display())));
    measure(cc.arg(programs.join("pause.c")));
    alternate(3, &RIVALS, |profiler| {
        let mut java = profiler.java(jdk, folder);
        measure(
            java.arg("-cp").arg(jdk.compile(&programs)).arg("NativePause").arg(&library).args(["50", "2"]),
        )
    })
}

fn main() {
    let jdk = hotspot(21).expect("scripts/setup/jdks installs it");
    let folder = tempfile::tempdir().expect("a temporary folder");
    let folder = folder.path();
    let run = |rounds, arguments| {
        alternate(rounds, &RIVALS, |profiler| measure(&mut profiler.program(jdk, folder, arguments)))
    };
    if is_wanted("start") {
        let runs = run(21, "Hello");
        compare(&runs, "wall time added to a JVM that prints a line", "ms", |cost| cost.wall_seconds * 1e3);
        compare(&runs, "CPU time added to it", "ms", |cost| cost.cpu_seconds * 1e3);
        compare(&runs, "memory added to it", "MB", |cost| cost.peak_resident_mb);
    }
    if is_wanted("pause") {
        let gap = |cost: &Cost| cost.value("gap_us");
        compare(&run(3, "Pause 100 2"), "pause of a thread 100 Java frames deep", "µs", gap);
        compare(&pause_in_c(jdk, folder), "pause of a thread 50 C frames deep", "µs", gap);
    }
}
