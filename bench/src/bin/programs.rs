//! The slowdown of whole real programs, from launch to exit, beside async-profiler and JFR doing the same.
//!
//! Its measures are `javac`, `h2` and `spark`. With `alone` among them the peers are left out, for more rounds in the time.

use std::process::Command;

use hprofrs_bench::peers::{ASYNC, Profiler};
use hprofrs_bench::{Cost, Rounds, Row, contest, measure, row, spark, time_or_instructions};
use hprofrs_test_support::hotspot;

const ALL: &str = "cpu=samples,heap=sites,heap=native,monitor=y";
const JFR_CPU: &str = "settings=none,+jdk.ExecutionSample#enabled=true,+jdk.ExecutionSample#period=10ms";
/// It has nothing for native allocations.
const JFR_ALL: &str = "settings=none,+jdk.ExecutionSample#enabled=true,+jdk.ExecutionSample#period=10ms,\
    +jdk.ObjectAllocationSample#enabled=true,+jdk.ObjectAllocationSample#stackTrace=true,\
    +jdk.ObjectAllocationSample#throttle=300/s,\
    +jdk.JavaMonitorEnter#enabled=true,+jdk.JavaMonitorEnter#stackTrace=true,+jdk.JavaMonitorEnter#threshold=0ms,\
    +jdk.ThreadPark#enabled=true,+jdk.ThreadPark#stackTrace=true,+jdk.ThreadPark#threshold=0ms";

/// The baseline, and then the three profilers for each setting.
const RIVALS: [Profiler; 7] = [
    Profiler::None,
    Profiler::Ours("verbose=y"),
    ASYNC,
    Profiler::Jfr(JFR_CPU),
    Profiler::Ours(ALL),
    Profiler::AsyncToJfr("event=ctimer,interval=10ms,alloc=512k,nativemem=128k,lock=0"),
    Profiler::Jfr(JFR_ALL),
];

type Runs = Rounds<Option<Cost>, { RIVALS.len() }>;

fn ran(cost: &Option<Cost>) -> &Cost {
    cost.as_ref().expect("a rival that is not left out")
}

/// `ours` is a place among the rivals.
fn slowdown(rounds: &Runs, program: &str, setting: &str, ours: usize, limit: f64) -> Row {
    let added = |rival: usize, figure: fn(&Cost) -> f64| {
        let [own, none] = [rival, 0].map(|at| rounds.each(|round| figure(ran(&round[at]))));
        own.percent_above(&none)
    };
    let elapsed = |rival| added(rival, |cost| cost.wall_seconds);
    let describe = |rival| {
        format!("{}, CPU {}", elapsed(rival).show(1, "%"), added(rival, |cost| cost.cpu_seconds).show(1, "%"))
    };
    let peers = [("async-profiler", ours + 1), ("JFR", ours + 2)].into_iter();
    let peers = peers.filter(|&(_, at)| rounds.last()[at].is_some());
    let (verdict, basis) =
        time_or_instructions(rounds, |round| [ours, 0].map(|at| ran(&round[at])), elapsed(ours), limit);
    let seconds = rounds.each(|round| ran(&round[0]).wall_seconds).centre();
    row(
        format!("slowdown of {program}, {seconds:.1} s, with {setting}"),
        format!("under {limit}%"),
        format!("{}; {basis}", describe(ours)),
        Vec::from_iter(peers.map(|(name, at)| format!("{name} {}", describe(at)))).join("; "),
        verdict,
    )
}

fn main() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let (folder, jdk) = (folder.path(), hotspot(21).expect("scripts/setup/jdks installs it"));
    let (alone, named): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|word| word == "alone");
    let compare = |name: &str, program: &str, command: &dyn Fn(Profiler) -> Command| {
        if !named.is_empty() && !named.iter().any(|wanted| wanted == name) {
            return;
        }
        let run = |&profiler: &Profiler| {
            let is_peer = !matches!(profiler, Profiler::None | Profiler::Ours(_));
            (alone.is_empty() || !is_peer).then(|| {
                let cost = measure(&mut command(profiler));
                if !matches!(profiler, Profiler::None) {
                    // Or the next run would pay for it.
                    std::fs::remove_file(profiler.output(folder)).expect("a profile");
                }
                cost
            })
        };
        contest(&RIVALS, run, |rounds| {
            [
                slowdown(rounds, program, "the defaults", 1, 0.5),
                slowdown(rounds, program, &format!("`{ALL}`"), 4, 2.0),
            ]
        });
    };
    compare("javac", "javac on `java.util`", &|profiler| profiler.javac(jdk, folder, ""));
    compare("h2", "H2", &|profiler| profiler.with_h2(jdk, folder, "Orders 60"));
    compare("spark", "a Spark job on HotSpot 17", &|profiler| {
        let mut java = spark::paired(profiler, folder, None);
        java.args(["local[2]", "1"]);
        java
    });
}
