//! What `cpu=samples` costs on HotSpot 21, beside async-profiler, JFR and JDK 8's agent.

use std::path::Path;

use hprofrs_bench::peers::{ASYNC, OURS, Profiler};
use hprofrs_bench::{Cost, alternate, is_wanted, measure, median, percent_above, report};
use hprofrs_test_support::{Jdk, hotspot};

/// The original runs only on JDK 8, so it has a baseline of its own.
struct Runs {
    none: Vec<Cost>,
    ours: Vec<Cost>,
    async_profiler: Vec<Cost>,
    jfr: Vec<Cost>,
    none_on_8: Vec<Cost>,
    original: Vec<Cost>,
}

impl Runs {
    fn of(folder: &Path, rounds: usize, arguments: &str) -> Self {
        let (current, old) = (jdk(21), jdk(8));
        let original = Profiler::Original("cpu=samples,depth=1024");
        let rivals = [
            (current, Profiler::None),
            (current, OURS),
            (current, ASYNC),
            (current, Profiler::Jfr),
            (old, Profiler::None),
            (old, original),
        ];
        let [none, ours, async_profiler, jfr, none_on_8, original] =
            alternate(rounds, &rivals, |(jdk, profiler)| {
                measure(&mut profiler.program(jdk, folder, arguments))
            });
        Self { none, ours, async_profiler, jfr, none_on_8, original }
    }

    /// Reports how each profiler differs from its baseline. `is_met` gets our figure and async-profiler's.
    fn report(
        &self,
        [measure, target, unit]: [&str; 3],
        differ: impl Fn(&[Cost], &[Cost]) -> f64,
        is_met: fn(f64, f64) -> bool,
    ) {
        let [ours, peer, jfr] =
            [&self.ours, &self.async_profiler, &self.jfr].map(|runs| differ(runs, &self.none));
        let original = differ(&self.original, &self.none_on_8);
        let peers =
            format!("async-profiler {peer:.1}{unit}, JFR {jfr:.1}{unit}, the original {original:.1}{unit}");
        report(measure, target, &format!("{ours:.1}{unit}"), &peers, is_met(ours, peer));
    }
}

fn jdk(version: u32) -> &'static Jdk {
    hotspot(version).expect("scripts/setup/jdks installs it")
}

fn added(figure: fn(&Cost) -> f64) -> impl Fn(&[Cost], &[Cost]) -> f64 {
    move |runs, baseline| median(runs, figure) - median(baseline, figure)
}

fn main() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let folder = folder.path();
    if is_wanted("start") {
        let runs = Runs::of(folder, 21, "Hello");
        let row = ["wall time added to a JVM that prints a line", "a quarter of async-profiler's", " ms"];
        runs.report(row, added(|cost| cost.wall_seconds * 1e3), |ours, peer| ours <= peer / 4.0);
        let row = ["memory added to it", "half of async-profiler's", " MB"];
        runs.report(row, added(|cost| cost.peak_resident_mb), |ours, peer| ours <= peer / 2.0);
    }
    if is_wanted("parked") {
        let slowdown =
            |runs: &[Cost], baseline: &[Cost]| percent_above(runs, baseline, |cost| cost.value("seconds"));
        let row = ["slowdown of one busy thread beside 1,000 parked ones", "under 2%", "%"];
        Runs::of(folder, 5, "Parked 1000 700").report(row, slowdown, |ours, _| ours < 2.0);
    }
    if is_wanted("threads") {
        // A thread that starts before `Thread.run` is compiled touches 76 KB more of its stack. Without `-Xbatch`,
        // a race with the JIT decides how many do, in steps of 10 MB.
        let [none, runs @ ..] = alternate(9, &[Profiler::None, OURS, ASYNC], |profiler| {
            let megabytes = |threads| {
                measure(&mut profiler.program(jdk(21), folder, &format!("-Xbatch Parked {threads} 1")))
                    .peak_resident_mb
            };
            megabytes(5000) - megabytes(0)
        });
        let [ours, peer] = runs.map(|runs| median(&runs, |&mb| mb) - median(&none, |&mb| mb));
        let peers = format!("async-profiler {peer:.1} MB");
        report(
            "further memory added by 5,000 threads",
            "under 5 MB",
            &format!("{ours:.1} MB"),
            &peers,
            ours < 5.0,
        );
    }
    if is_wanted("javac") {
        let [runs] = alternate(3, &[OURS], |profiler| measure(&mut profiler.javac(jdk(21), folder, "")));
        let share = median(&runs, |cost| 100.0 * cost.value("agent_cpu_seconds") / cost.cpu_seconds);
        report(
            "CPU of the agent's threads while profiling javac",
            "under 0.5%",
            &format!("{share:.2}%"),
            "",
            share < 0.5,
        );
    }
    if is_wanted("pause") {
        let row = ["pause of the sampled thread, 100 frames deep", "at most async-profiler's", " µs"];
        Runs::of(folder, 3, "Pause 100 2")
            .report(row, added(|cost| cost.value("gap_us")), |ours, peer| ours <= peer);
    }
}
