//! What `native=y` costs on HotSpot 21, beside async-profiler, which takes native frames by default.

use std::path::{Path, PathBuf};

use hprofrs_bench::pauses::compare_pauses;
use hprofrs_bench::peers::{ASYNC, Profiler, added_beside_async, async_profiler, beside_async};
use hprofrs_bench::{c_library, contest, is_wanted, measure};
use hprofrs_test_support::{agent, hotspot, workspace};

const OURS: Profiler = Profiler::Ours("cpu=samples,native=y");

/// Nearly all of it goes to reading the libraries, and to making an id for each method.
fn compare_attaches(version: u32, folder: &Path) {
    let jdk = hotspot(version).expect("scripts/setup/jdks installs it");
    let library = c_library(jdk, folder, "jvm-tests/programs/walker-late/late.c");
    let rivals = [
        (agent().to_owned(), "native=y,file=ours.hprof"),
        (async_profiler(), "start,event=ctimer,file=async.folded"),
    ];
    let run = |(agent, options): &(PathBuf, &str)| {
        measure(
            jdk.java("walker-late")
                .current_dir(folder)
                .arg("Late")
                .args([&library, agent])
                .args(["20000", options]),
        )
    };
    contest(&rivals, run, |rounds| {
        let [ours, peer] = rounds.of(|cost| cost.value("attach_cpu_ms"));
        let title = format!("native=y: CPU time of an attach to 20,000 classes on HotSpot {version}");
        [beside_async(&title, [&ours, &peer], " ms", ours.over(&peer), 1.0)]
    });
}

fn main() {
    let jdk = hotspot(21).expect("scripts/setup/jdks installs it");
    let folder = tempfile::tempdir().expect("a temporary folder");
    let folder = folder.path();
    if is_wanted("start") {
        let run = |profiler: &Profiler| measure(&mut profiler.program(jdk, folder, "Hello"));
        contest(&[Profiler::None, OURS, ASYNC], run, |rounds| {
            [
                (
                    "wall time added to a JVM that prints a line",
                    " ms",
                    rounds.of(|cost| cost.wall_seconds * 1e3),
                ),
                ("CPU time added to it", " ms", rounds.of(|cost| cost.cpu_seconds * 1e3)),
                ("memory added to it", " MB", rounds.of(|cost| cost.peak_resident_mb)),
            ]
            .map(|(what, unit, figures)| {
                added_beside_async(&format!("native=y: {what}"), &figures, unit, 1.0)
            })
        });
    }
    if is_wanted("attach") {
        [8, 21].into_iter().for_each(|version| compare_attaches(version, folder));
    }
    if is_wanted("pause") {
        compare_pauses(jdk, folder, "native=y, 100 Java frames deep", (OURS, 1.0), |profiler| {
            profiler.program(jdk, folder, "Pause 100 1")
        });
    }
    if is_wanted("c") {
        let classes = jdk.compile(&workspace().join("bench/programs/native"));
        let library = c_library(jdk, folder, "bench/programs/native/pause.c");
        compare_pauses(jdk, folder, "native=y, 50 C frames deep", (OURS, 1.0), |profiler| {
            let mut java = profiler.java(jdk, folder);
            java.arg("-cp").arg(&classes).arg("NativePause").arg(&library).args(["50", "1"]);
            java
        });
    }
}
