//! What `cpu=samples` costs on the OpenJ9 in `HPROFRS_TEST_JDKS`, and how true it is, beside async-profiler.

use std::path::Path;

use hprofrs_bench::peers::{ASYNC, OURS, Profiler, slowdown};
use hprofrs_bench::{contest, is_wanted, measure, row};
use hprofrs_test_support::{Jdk, finish, hprofrs, openj9s, workspace};

/// Runs `Split`, and gives the largest error, in points, among the shares that the program measured.
fn split_error(jdk: &Jdk, profiler: Profiler, folder: &Path) -> f64 {
    let classes = jdk.compile(&workspace().join("jvm-tests/programs/cpu"));
    let ran = measure(profiler.java(jdk, folder).arg("-cp").arg(classes).args(["Split", "6000"]));
    let folded = match profiler {
        Profiler::Ours(_) => {
            finish(hprofrs().args(["convert", "--to", "folded"]).arg(profiler.output(folder))).stdout
        }
        _ => std::fs::read_to_string(profiler.output(folder)).expect("a profile"),
    };
    let under = |method: &str| -> f64 {
        let lines = folded.lines().filter(|line| line.contains(&format!("Split.{method}")));
        lines.filter_map(|line| line.rsplit_once(' ')?.1.parse::<f64>().ok()).sum()
    };
    let methods = ["large", "medium", "small"];
    let (samples, measured): (f64, f64) =
        (methods.map(under).iter().sum(), methods.map(|name| ran.value(name)).iter().sum());
    methods
        .map(|name| 100.0 * (under(name) / samples - ran.value(name) / measured).abs())
        .into_iter()
        .fold(0.0, f64::max)
}

fn main() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let Some(jdk) = openj9s().pop() else { return };
    let (folder, rivals) = (folder.path(), [Profiler::None, OURS, ASYNC]);
    for threads in [0, 1000].into_iter().filter(|_| is_wanted("slowdown")) {
        let run = |profiler: &Profiler| {
            measure(&mut profiler.program(jdk, folder, &format!("Parked {threads} 700")))
        };
        contest(&rivals, run, |rounds| {
            let [none, runs @ ..] = rounds.of(|cost| cost.value("seconds"));
            let [ours, peer] = runs.map(|series| series.percent_above(&none));
            let title = format!("slowdown of one busy thread beside {threads} parked ones");
            [slowdown(title, ours, 2.0, format!("async-profiler {}", peer.show(2, "%")))]
        });
    }
    // Whole runs vary by more than the target. This leaves out the machine's changing speed, but also cold caches.
    if is_wanted("stolen") {
        let run = |profiler: &Profiler| measure(&mut profiler.program(jdk, folder, "Pause 10 1"));
        contest(&rivals, run, |rounds| {
            let [none, runs @ ..] = rounds.of(|cost| cost.value("stolen_percent"));
            let [ours, peer] = runs.map(|series| series.minus(&none).estimate());
            let peers = format!("async-profiler {}", peer.show(2, "%"));
            [slowdown("time for which a busy thread stands still", ours, 2.0, peers)]
        });
    }
    if is_wanted("truth") {
        contest(
            &[OURS, ASYNC],
            |&profiler| split_error(jdk, profiler, folder),
            |rounds| {
                let [ours, peer] = rounds.of(|&error| error);
                let excess = ours.minus(&peer).estimate();
                [row(
                    "largest error in a known split",
                    "at most async-profiler's",
                    format!("{:.1} points, {} more", ours.centre(), excess.show(1, "")),
                    format!("async-profiler {:.1} points", peer.centre()),
                    excess.at_most(0.0),
                )]
            },
        );
    }
}
