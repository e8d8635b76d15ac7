//! What `heap=native` costs on HotSpot 21, beside async-profiler's `nativemem`, in a program that does little but
//! allocate and free. Both take a sample per 128 KiB and follow frees, which the peer does only into a JFR file.

use std::fs;

use hprofrs_bench::peers::Profiler;
use hprofrs_bench::{c_library, contest, is_wanted, measure, row};
use hprofrs_test_support::{hotspot, workspace};

/// The measure's name, how the program allocates, its largest block, and millions of blocks.
const LOADS: [[&str; 4]; 3] =
    [["unsafe", "unsafe", "1024", "25"], ["large", "unsafe", "65536", "6"], ["c", "c", "256", "100"]];

fn main() {
    let jdk = hotspot(21).expect("scripts/setup/jdks installs it");
    let folder = tempfile::tempdir().expect("a temporary folder");
    let folder = folder.path();
    let classes = jdk.compile(&workspace().join("bench/programs/native-memory"));
    let library = c_library(jdk, folder, "bench/programs/native-memory/churn.c");
    let rivals = [Profiler::None, Profiler::Ours("heap=native"), Profiler::AsyncToJfr("nativemem=128k")];
    for [_, way, largest, millions] in LOADS.into_iter().filter(|load| is_wanted(load[0])) {
        let run = |profiler: &Profiler| {
            let mut java = profiler.java(jdk, folder);
            measure(java.arg("-cp").arg(&classes).arg("Churn").arg(&library).args([way, largest, millions]))
        };
        contest(&rivals, run, |rounds| {
            let [none, ours, peer] = rounds.of(|cost| cost.value("ns"));
            let times = ours.minus(&none).share_of(&peer.minus(&none));
            let [ours, peer] = [ours, peer].map(|series| series.percent_above(&none));
            let [our_file, peer_file] = [1, 2]
                .map(|at| fs::metadata(rivals[at].output(folder)).expect("a profile").len() as f64 / 1e6);
            let nanos = none.centre();
            [row(
                format!(
                    "heap=native: CPU time added to {nanos:.0} ns for a block of up to {largest} bytes, by {way}"
                ),
                "under 2%, and half of async-profiler's",
                format!("{}, {}; a file of {our_file:.2} MB", ours.show(1, "%"), times.show(2, " times")),
                format!("async-profiler {}; {peer_file:.2} MB", peer.show(1, "%")),
                ours.under(2.0).and(times.at_most(0.5)),
            )]
        });
    }
}
