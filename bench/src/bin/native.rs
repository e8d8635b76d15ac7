//! What `native=y` costs on HotSpot 21, beside async-profiler, which takes native frames by default.

use std::path::{Path, PathBuf};
use std::process::Command;

use hprofrs_bench::peers::{ASYNC, Profiler};
use hprofrs_bench::{Cost, alternate, is_wanted, least, measure, median, report};
use hprofrs_test_support::{Jdk, agent, hotspot, tools_dir, workspace};

const RIVALS: [Profiler; 3] = [Profiler::None, Profiler::Ours("cpu=samples,native=y"), ASYNC];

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

fn jni_library(jdk: &Jdk, folder: &Path, source: &str) -> PathBuf {
    let (mut cc, library) = (Command::new("cc"), folder.join("libbench.so"));
    cc.args(["-shared", "-fPIC", "-O2", "-fomit-frame-pointer", "-o"]).arg(&library);
    cc.args(["include", "include/linux"].map(|folder| format!("-I{}", jdk.home.join(folder).display())));
    measure(cc.arg(workspace().join(source)));
    library
}

/// Nearly all of it goes to reading the libraries, and to making an id for each method.
fn compare_attaches(version: u32, folder: &Path) {
    let jdk = hotspot(version).expect("scripts/setup/jdks installs it");
    let library = jni_library(jdk, folder, "jvm-tests/programs/walker-late/late.c");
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

fn pause_in_c(jdk: &Jdk, folder: &Path) -> [Vec<Cost>; 3] {
    let programs = workspace().join("bench/programs/native");
    let library = jni_library(jdk, folder, "bench/programs/native/pause.c");
    alternate(7, &RIVALS, |profiler| {
        let mut java = profiler.java(jdk, folder);
        measure(
            java.arg("-cp").arg(jdk.compile(&programs)).arg("NativePause").arg(&library).args(["50", "1"]),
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
    if is_wanted("attach") {
        [8, 21].into_iter().for_each(|version| compare_attaches(version, folder));
    }
    if is_wanted("pause") {
        for (runs, frames) in [(run(7, "Pause 100 1"), "100 Java"), (pause_in_c(jdk, folder), "50 C")] {
            let [none, ours, peer] = runs.map(|runs| least(&runs, |cost| cost.value("gap_us")));
            report_pair(&format!("pause of a thread {frames} frames deep"), "µs", [ours - none, peer - none]);
        }
    }
}
