//! What `cpu=samples` costs on HotSpot 21, beside async-profiler, JFR and JDK 8's agent.

use std::path::Path;

use hprofrs_bench::peers::{ASYNC, JFR, OURS, Profiler, slowdown};
use hprofrs_bench::{Cost, Rounds, Row, contest, is_wanted, measure, row};
use hprofrs_test_support::{Jdk, hotspot};

/// With its version of HotSpot. The original runs only on JDK 8, so it has a baseline of its own.
const RIVALS: [(u32, Profiler); 6] = [
    (21, Profiler::None),
    (21, OURS),
    (21, ASYNC),
    (21, JFR),
    (8, Profiler::None),
    (8, Profiler::Original("cpu=samples,depth=1024")),
];

fn jdk(version: u32) -> &'static Jdk {
    hotspot(version).expect("scripts/setup/jdks installs it")
}

fn compare<const ROWS: usize>(
    folder: &Path,
    arguments: &str,
    rows: impl Fn(&Rounds<Cost, 6>) -> [Row; ROWS],
) {
    contest(
        &RIVALS,
        |&(version, profiler)| measure(&mut profiler.program(jdk(version), folder, arguments)),
        rows,
    );
}

/// What each profiler adds to a figure. Ours may add `most` times what async-profiler does.
fn added(
    rounds: &Rounds<Cost, 6>,
    [measure, target, unit]: [&str; 3],
    most: f64,
    figure: fn(&Cost) -> f64,
) -> Row {
    let [none, ours, peer, jfr, none_on_8, original] = rounds.of(figure);
    let [ours, peer, jfr] = [ours, peer, jfr].map(|series| series.minus(&none));
    let times = ours.share_of(&peer);
    let [ours, peer, jfr, original] =
        [ours, peer, jfr, original.minus(&none_on_8)].map(|series| format!("{:.1} {unit}", series.centre()));
    let peers = format!("async-profiler {peer}, JFR {jfr}, the original {original}");
    row(measure, target, format!("{ours}, {}", times.show(2, " times")), peers, times.at_most(most))
}

fn main() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let folder = folder.path();
    if is_wanted("start") {
        let time = ["wall time added to a JVM that prints a line", "a quarter of async-profiler's", "ms"];
        let memory = ["memory added to it", "half of async-profiler's", "MB"];
        compare(folder, "Hello", |rounds| {
            [
                added(rounds, time, 0.25, |cost| cost.wall_seconds * 1e3),
                added(rounds, memory, 0.5, |cost| cost.peak_resident_mb),
            ]
        });
    }
    if is_wanted("parked") {
        compare(folder, "Parked 1000 700", |rounds| {
            let [none, ours, peer, jfr, none_on_8, original] = rounds.of(|cost| cost.value("seconds"));
            let [peer, jfr, original] = [(peer, &none), (jfr, &none), (original, &none_on_8)]
                .map(|(series, baseline)| series.percent_above(baseline).show(1, "%"));
            let peers = format!("async-profiler {peer}, JFR {jfr}, the original {original}");
            [slowdown(
                "slowdown of one busy thread beside 1,000 parked ones",
                ours.percent_above(&none),
                2.0,
                peers,
            )]
        });
    }
    if is_wanted("threads") {
        threads(folder);
    }
    if is_wanted("javac") {
        let run = |profiler: &Profiler| measure(&mut profiler.javac(jdk(21), folder, ""));
        contest(&[OURS], run, |rounds| {
            let [share] = rounds.of(|cost| 100.0 * cost.value("agent_cpu_seconds") / cost.cpu_seconds);
            [slowdown("CPU of the agent's threads while profiling javac", share.estimate(), 0.5, "")]
        });
    }
    if is_wanted("pause") {
        let texts = ["pause of the sampled thread, 100 frames deep", "at most async-profiler's", "µs"];
        compare(folder, "Pause 100 1", |rounds| [added(rounds, texts, 1.0, |cost| cost.value("gap_us"))]);
    }
}

/// A thread that starts before `Thread.run` is compiled touches 76 KB more of its stack. Without `-Xbatch`, a race with the
/// JIT decides how many do, in steps of 10 MB.
fn threads(folder: &Path) {
    let run = |profiler: &Profiler| {
        let [few, many] = [0, 5000].map(|threads| {
            measure(&mut profiler.program(jdk(21), folder, &format!("-Xbatch Parked {threads} 1")))
        });
        many.peak_resident_mb - few.peak_resident_mb
    };
    contest(&[Profiler::None, OURS, ASYNC], run, |rounds| {
        let [none, runs @ ..] = rounds.of(|&megabytes| megabytes);
        let [ours, peer] = runs.map(|series| series.minus(&none).estimate());
        let peers = format!("async-profiler {}", peer.show(1, " MB"));
        [row(
            "further memory added by 5,000 threads",
            "under 5 MB",
            ours.show(1, " MB"),
            peers,
            ours.under(5.0),
        )]
    });
}
