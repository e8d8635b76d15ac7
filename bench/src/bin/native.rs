//! What `native=y` costs on HotSpot 21, beside async-profiler, which takes native frames by default.

use std::path::Path;

use hprofrs_bench::pauses::compare_pauses;
use hprofrs_bench::peers::{ASYNC, Profiler};
use hprofrs_bench::{Cost, alternate, c_library, is_wanted, measure, median, report};
use hprofrs_test_support::{agent, hotspot, tools_dir, workspace};

const OURS: Profiler = Profiler::Ours("cpu=samples,native=y");

/// Reports what each profiler adds to a figure.
fn compare(runs: &[Vec<Cost>; 3], what: &str, unit: &str, figure: fn(&Cost) -> f64) {
    let [none, ours, peer] = runs.each_ref().map(|runs| median(runs, figure));
    report_pair(what, unit, [ours - none, peer - none]);
}

fn report_pair(what: &str, unit: &str, [ours, peer]: [f64; 2]) {
    report(
        &format!("native=y: {what}"),
        "at most async-profiler's",
        &format!("{ours:.1} {unit}"),
        &format!("async-profiler {peer:.1} {unit}"),
        ours <= peer,
    );
}

/// Nearly all of it goes to reading the libraries, and to making an id for each method.
fn compare_attaches(version: u32, folder: &Path) {
    let jdk = hotspot(version).expect("scripts/setup/jdks installs it");
    let library = c_library(jdk, folder, "jvm-tests/programs/walker-late/late.c");
    let rivals = [
        (agent().to_owned(), "native=y,file=ours.hprof"),
        (tools_dir().join("async-profiler/libasyncProfiler.so"), "start,event=ctimer,file=async.folded"),
    ];
    let runs = alternate(3, &rivals, |(agent, options)| {
        measure(
            jdk.java("walker-late")
                .current_dir(folder)
                .arg("Late")
                .args([&library, agent])
                .args(["20000", options]),
        )
    });
    let costs = runs.map(|runs| median(&runs, |cost| cost.value("attach_cpu_ms")));
    report_pair(&format!("CPU time of an attach to 20,000 classes on HotSpot {version}"), "ms", costs);
}

fn main() {
    let jdk = hotspot(21).expect("scripts/setup/jdks installs it");
    let folder = tempfile::tempdir().expect("a temporary folder");
    let folder = folder.path();
    if is_wanted("start") {
        let runs = alternate(21, &[Profiler::None, OURS, ASYNC], |profiler| {
            measure(&mut profiler.program(jdk, folder, "Hello"))
        });
        compare(&runs, "wall time added to a JVM that prints a line", "ms", |cost| cost.wall_seconds * 1e3);
        compare(&runs, "CPU time added to it", "ms", |cost| cost.cpu_seconds * 1e3);
        compare(&runs, "memory added to it", "MB", |cost| cost.peak_resident_mb);
    }
    if is_wanted("attach") {
        [8, 21].into_iter().for_each(|version| compare_attaches(version, folder));
    }
    if is_wanted("pause") {
        compare_pauses(jdk, folder, "native=y, 100 Java frames deep", OURS, |profiler| {
            profiler.program(jdk, folder, "Pause 100 1")
        });
        let classes = jdk.compile(&workspace().join("bench/programs/native"));
        let library = c_library(jdk, folder, "bench/programs/native/pause.c");
        compare_pauses(jdk, folder, "native=y, 50 C frames deep", OURS, |profiler| {
            let mut java = profiler.java(jdk, folder);
            java.arg("-cp").arg(&classes).arg("NativePause").arg(&library).args(["50", "1"]);
            java
        });
    }
}
