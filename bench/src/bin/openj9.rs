//! What `cpu=samples` costs on the OpenJ9 in `HPROFRS_TEST_JDKS`, and how true it is, beside async-profiler.

use std::path::Path;

use hprofrs_bench::peers::{ASYNC, OURS, Profiler};
use hprofrs_bench::{Cost, alternate, is_wanted, measure, median, percent_above, report};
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
    for threads in [0, 1000].into_iter().filter(|_| is_wanted("slowdown")) {
        let arguments = format!("Parked {threads} 700");
        let [none, runs @ ..] = alternate(9, &[Profiler::None, OURS, ASYNC], |profiler| {
            measure(&mut profiler.program(jdk, folder.path(), &arguments))
        });
        let [ours, peer] = runs.map(|runs| percent_above(&runs, &none, |cost: &Cost| cost.value("seconds")));
        let measure = format!("slowdown of one busy thread beside {threads} parked ones");
        report(
            &measure,
            "under 2%",
            &format!("{ours:.1}%"),
            &format!("async-profiler {peer:.1}%"),
            ours < 2.0,
        );
    }
    // Whole runs vary by more than the target. This leaves out the machine's changing speed, but also cold caches.
    if is_wanted("stolen") {
        let [none, runs @ ..] = alternate(7, &[Profiler::None, OURS, ASYNC], |profiler| {
            measure(&mut profiler.program(jdk, folder.path(), "Pause 10 1")).value("stolen_percent")
        });
        let [ours, peer] = runs.map(|runs| median(&runs, |&share| share) - median(&none, |&share| share));
        let peers = format!("async-profiler {peer:.1}%");
        report(
            "time for which a busy thread stands still",
            "under 2%",
            &format!("{ours:.1}%"),
            &peers,
            ours < 2.0,
        );
    }
    if is_wanted("truth") {
        let errors = alternate(5, &[OURS, ASYNC], |&profiler| split_error(jdk, profiler, folder.path()));
        let [ours, peer] = errors.map(|errors| median(&errors, |&error| error));
        let peers = format!("async-profiler {peer:.1} points");
        report(
            "largest error in a known split",
            "at most async-profiler's",
            &format!("{ours:.1} points"),
            &peers,
            ours <= peer,
        );
    }
}
