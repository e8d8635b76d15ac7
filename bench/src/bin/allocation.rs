//! What `heap=sites` costs on HotSpot 21, beside async-profiler and JDK 8's agent, and on the other JVMs.

use std::path::Path;

use hprofrs_bench::peers::{Profiler, beside_async, slowdown};
use hprofrs_bench::{contest, is_wanted, measure, row};
use hprofrs_test_support::{Jdk, hotspot, hprofrs, jdks};

const SITES: Profiler = Profiler::Ours("heap=sites");

fn main() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let folder = folder.path();
    let (Some(current), Some(old)) = (hotspot(21), hotspot(8)) else { return };
    if is_wanted("deep") {
        deep(current, folder);
    }
    if is_wanted("sample") {
        one_sample(current, folder);
    }
    if is_wanted("default") {
        gigabytes(current, folder);
    }
    // A small heap has small buffers, and so the most events.
    for jdk in jdks(11).into_iter().filter(|_| is_wanted("jvms")) {
        let arguments = "-Xms256m -Xmx256m Allocating 40";
        let run = |profiler: &Profiler| measure(&mut profiler.program(jdk, folder, arguments));
        contest(&[Profiler::None, SITES], run, |rounds| {
            let [none, ours] = rounds.of(|cost| cost.value("seconds"));
            let title = format!("slowdown by `heap=sites` on {jdk}, in a heap of 256 MB");
            [slowdown(title, ours.percent_above(&none), 3.0, "")]
        });
    }
    if is_wanted("exact") {
        exact([current, old], folder);
    }
}

fn deep(jdk: &Jdk, folder: &Path) {
    let run = |profiler: &Profiler| measure(&mut profiler.program(jdk, folder, "Deep 1000 20000"));
    contest(&[Profiler::None, SITES], run, |rounds| {
        let [none, ours] = rounds.of(|cost| cost.wall_seconds * 1e3);
        let times = ours.over(&none);
        [row(
            "run time with `heap=sites`, 20,000 small allocations under 1,000 frames",
            "under 4 times the plain run",
            format!("{:.0} ms, {}", ours.centre(), times.show(2, " times")),
            format!("the plain run {:.0} ms", none.centre()),
            times.under(4.0),
        )]
    });
}

/// How many samples the last run's profile has of the timed part of `Sampled`.
fn samples(profiler: Profiler, folder: &Path) -> f64 {
    const ARRAY_BYTES: f64 = 1024.0;
    const INTERVAL_BYTES: f64 = 32.0 * 1024.0;
    let output = profiler.output(folder);
    let (folded, weight) = match profiler {
        Profiler::None => return 0.0,
        // Our profile has bytes, in which a sample is its size over its chance.
        Profiler::Ours(_) => (
            measure(hprofrs().args(["convert", "--to", "folded", "--metric", "allocated"]).arg(output))
                .stdout,
            ARRAY_BYTES / -(-ARRAY_BYTES / INTERVAL_BYTES).exp_m1(),
        ),
        _ => (std::fs::read_to_string(output).expect("a profile"), 1.0),
    };
    let lines = folded.lines().filter(|line| line.contains("Sampled.timed"));
    let sum: f64 = lines.filter_map(|line| line.rsplit_once(' ')?.1.parse::<f64>().ok()).sum();
    assert!(sum > 0.0, "no sample by {profiler:?}");
    sum / weight
}

/// Our agent leaves part of the work to its own threads, whose time counts too.
fn one_sample(jdk: &Jdk, folder: &Path) {
    let rivals = [
        Profiler::None,
        Profiler::Ours("heap=sites,allocinterval=32k"),
        Profiler::Async("event=alloc,alloc=32k"),
    ];
    let run = |&profiler: &Profiler| {
        let cost = measure(&mut profiler.program(jdk, folder, "-Xms256m -Xmx256m Sampled 100 500"));
        (1e6 * (cost.value("seconds") + cost.value("agent_cpu_seconds")), samples(profiler, folder))
    };
    contest(&rivals, run, |rounds| {
        let [ours, peer] = [1, 2].map(|at| rounds.each(|round| (round[at].0 - round[0].0) / round[at].1));
        let title = "CPU time of an allocation sample, 100 frames deep";
        [beside_async(title, [&ours, &peer], " µs", ours.share_of(&peer), 0.5)]
    });
}

fn gigabytes(jdk: &Jdk, folder: &Path) {
    let rivals = [
        Profiler::None,
        SITES,
        Profiler::Ours("heap=sites,allocinterval=512k"),
        Profiler::Async("event=alloc,alloc=512k"),
    ];
    let run =
        |profiler: &Profiler| measure(&mut profiler.program(jdk, folder, "-Xms512m -Xmx512m Allocating 80"));
    contest(&rivals, run, |rounds| {
        let [none, auto, ours, peer] = rounds.of(|cost| cost.value("seconds"));
        let (title, times) =
            ("slowdown by `heap=sites` of a program that allocates gigabytes", ours.over(&peer));
        [
            slowdown(title, auto.percent_above(&none), 3.0, ""),
            row(
                "the same at 512 KiB",
                "at most async-profiler's",
                format!(
                    "{}; a run takes {}",
                    ours.percent_above(&none).show(2, "%"),
                    times.show(3, " times its")
                ),
                format!("async-profiler {}", peer.percent_above(&none).show(2, "%")),
                times.at_most(1.0),
            ),
        ]
    });
}

fn exact([current, old]: [&Jdk; 2], folder: &Path) {
    let rivals = [
        (current, Profiler::Ours("heap=sites,allocinterval=0,depth=4")),
        (old, Profiler::Original("heap=sites,depth=4")),
    ];
    let run =
        |(jdk, profiler): &(&Jdk, Profiler)| measure(&mut profiler.program(jdk, folder, "Allocating 0.5"));
    contest(&rivals, run, |rounds| {
        let [ours, original] = rounds.of(|cost| cost.wall_seconds);
        let times = ours.over(&original);
        [row(
            "run time with `allocinterval=0,depth=4`",
            "faster than the original",
            format!("{:.2} s, {}", ours.centre(), times.show(2, " times")),
            format!("the original {:.2} s", original.centre()),
            times.under(1.0),
        )]
    });
}
