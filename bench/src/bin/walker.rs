//! How complete the stacks are on HotSpot 21, and what one costs, beside async-profiler.

use std::path::Path;
use std::process::Command;

use hprofrs_bench::pauses::compare_pauses;
use hprofrs_bench::peers::{OURS, Profiler};
use hprofrs_bench::{contest, is_wanted, measure, row};
use hprofrs_test_support::{hotspot, hprofrs};

const RIVALS: [Profiler; 2] = [
    Profiler::Ours("cpu=samples,interval=4,depth=2048"),
    Profiler::Async("event=ctimer,interval=4ms,threads"),
];

/// Its package, and the root of its stacks.
const JAVAC: [&str; 2] = ["com.sun.tools.javac.", "Javac.main"];

/// Samples of the main thread.
#[derive(Clone, Copy, Default)]
struct Tally {
    incomplete: f64,
    total: f64,
}

impl Tally {
    fn percent(self) -> f64 {
        100.0 * self.incomplete / self.total
    }
}

/// Folded stacks that start with the thread's name.
fn folded(profiler: Profiler, folder: &Path) -> String {
    let output = profiler.output(folder);
    match profiler {
        Profiler::Ours(_) => {
            measure(hprofrs().args(["convert", "--to", "folded", "--group-by", "thread"]).arg(output)).stdout
        }
        _ => std::fs::read_to_string(output).expect("async-profiler wrote its stacks"),
    }
}

/// A stack counts if it has a frame of the program's package. One whose walk gave nothing counts against us,
/// but not against async-profiler, where it looks like the launcher's own work.
fn tally(folded: &str, package: &str, main: &str) -> Tally {
    // async-profiler gives a thread the name that it has at exit.
    let is_main =
        |line: &&str| ["main;", "[main ", "[DestroyJavaVM "].iter().any(|name| line.starts_with(name));
    let mut tally = Tally::default();
    for line in folded.replace('/', ".").lines().filter(is_main) {
        let (stack, count) = line.rsplit_once(' ').expect("a stack and a count");
        let count: f64 = count.parse().expect("a count");
        let is_lost = |frame: &str| frame.starts_with("<lost>") && !frame.ends_with("short_thread");
        if stack.split(';').any(|frame| frame.starts_with(package) || is_lost(frame)) {
            tally.total += count;
            tally.incomplete += if stack.split(';').any(|frame| frame == main) { 0.0 } else { count };
        }
    }
    assert!(tally.total > 0.0, "no sample in {package}");
    tally
}

fn compare_stacks(
    folder: &Path,
    what: &str,
    [package, main]: [&str; 2],
    command: impl Fn(Profiler) -> Command,
) {
    let run = |&profiler: &Profiler| {
        measure(&mut command(profiler));
        tally(&folded(profiler, folder), package, main)
    };
    contest(&RIVALS, run, |rounds| {
        let ([ours, peer], [samples, _]) =
            (rounds.of(|tally| tally.percent()), rounds.of(|tally| tally.total));
        let (share, fewer) = (ours.estimate(), peer.minus(&ours).estimate());
        [row(
            format!("stacks that do not reach main: {what}"),
            "at most 0.5%, and fewer than async-profiler's",
            format!("{} of {:.0} a run", share.show(2, "%"), samples.centre()),
            format!("async-profiler {:.2}%, {} more", peer.centre(), fewer.show(2, " points")),
            share.at_most(0.5).and(ours.minus(&peer).estimate().under(0.0)),
        )]
    });
}

fn main() {
    let jdk = hotspot(21).expect("scripts/setup/jdks installs it");
    let folder = tempfile::tempdir().expect("a temporary folder");
    let folder = folder.path();
    for (measure, flag) in [("javac", "-Xmixed"), ("javac-c1", "-XX:TieredStopAtLevel=1")] {
        if is_wanted(measure) {
            let what = format!("javac on java.util, {flag}");
            compare_stacks(folder, &what, JAVAC, |profiler| profiler.javac(jdk, folder, flag));
        }
    }
    // The whole package would take minutes a run.
    if is_wanted("javac-interpreted") {
        compare_stacks(folder, "javac on Pattern.java, -Xint", JAVAC, |profiler| {
            profiler.javac_on(jdk, folder, "-Xint", "regex/Pattern")
        });
    }
    if is_wanted("h2") {
        compare_stacks(folder, "H2", ["org.h2.", "Orders.main"], |profiler| {
            profiler.with_h2(jdk, folder, "Orders 150")
        });
    }
    for (measure, depth, most) in [("pause", 100, 0.5), ("deep", 1000, 1.0)] {
        if is_wanted(measure) {
            compare_pauses(jdk, folder, &format!("{depth} frames deep"), (OURS, most), |profiler| {
                profiler.program(jdk, folder, &format!("Pause {depth} 1"))
            });
        }
    }
}
