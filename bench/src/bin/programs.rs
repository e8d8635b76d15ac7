//! The slowdown of whole real programs, from launch to exit, beside async-profiler and JFR doing the same.
//!
//! Each run has a plain one beside it. The measures are `javac`, `h2` and `spark`, each with `defaults` and `all`. With
//! `alone` among them the peers are left out, for more rounds in the time.

use std::path::Path;
use std::process::Command;

use hprofrs_bench::peers::{ASYNC, Profiler};
use hprofrs_bench::{Cost, Rounds, Row, contest, measure, row, spark, time_or_instructions, together};
use hprofrs_test_support::hotspot;

const ALL: &str = "cpu=samples,heap=sites,heap=native,monitor=y";
const ASYNC_ALL: &str = "event=ctimer,interval=10ms,alloc=512k,nativemem=128k,lock=0";
const JFR_CPU: &str = "settings=none,+jdk.ExecutionSample#enabled=true,+jdk.ExecutionSample#period=10ms";
/// It has nothing for native allocations.
const JFR_ALL: &str = "settings=none,+jdk.ExecutionSample#enabled=true,+jdk.ExecutionSample#period=10ms,\
    +jdk.ObjectAllocationSample#enabled=true,+jdk.ObjectAllocationSample#stackTrace=true,\
    +jdk.ObjectAllocationSample#throttle=300/s,\
    +jdk.JavaMonitorEnter#enabled=true,+jdk.JavaMonitorEnter#stackTrace=true,+jdk.JavaMonitorEnter#threshold=0ms,\
    +jdk.ThreadPark#enabled=true,+jdk.ThreadPark#stackTrace=true,+jdk.ThreadPark#threshold=0ms";

/// Ours first, and then the peers.
const SETTINGS: [(&str, f64, [Profiler; 3]); 2] = [
    ("defaults", 0.5, [Profiler::Ours("verbose=y"), ASYNC, Profiler::Jfr(JFR_CPU)]),
    ("all", 2.0, [Profiler::Ours(ALL), Profiler::AsyncToJfr(ASYNC_ALL), Profiler::Jfr(JFR_ALL)]),
];

/// For each profiler that is not left out, its run and the plain one beside it.
type Runs = Rounds<Option<[Cost; 2]>, 3>;

fn ran(pair: &Option<[Cost; 2]>) -> [&Cost; 2] {
    pair.as_ref().expect("a rival that is not left out").each_ref()
}

fn slowdown(rounds: &Runs, program: &str, setting: &str, limit: f64) -> Row {
    let series = |rival: usize, figure: fn(&Cost) -> f64| {
        [0, 1].map(|side| rounds.each(|round| figure(ran(&round[rival])[side])))
    };
    let added = |rival, figure| {
        let [own, plain] = series(rival, figure);
        own.percent_above(&plain)
    };
    let cpu = |rival| added(rival, |cost| cost.cpu_seconds);
    let describe = |rival| {
        format!(
            "{}, elapsed {}",
            cpu(rival).show(1, "%"),
            added(rival, |cost| cost.wall_seconds).show(1, "%")
        )
    };
    let peers =
        [("async-profiler", 1), ("JFR", 2)].into_iter().filter(|&(_, at)| rounds.last()[at].is_some());
    let (verdict, basis) = time_or_instructions(rounds, |round| ran(&round[0]), cpu(0), limit);
    let seconds = series(0, |cost| cost.cpu_seconds)[1].centre();
    row(
        format!("CPU time added to the {seconds:.1} s of {program}, with {setting}"),
        format!("under {limit}%"),
        format!("{}; {basis}", describe(0)),
        Vec::from_iter(peers.map(|(name, at)| format!("{name} {}", describe(at)))).join("; "),
        verdict,
    )
}

fn main() {
    let jdk = hotspot(21).expect("scripts/setup/jdks installs it");
    let words = Vec::from_iter(std::env::args().skip(1));
    let is_named = |name: &str| words.iter().any(|word| word == name);
    let is_chosen = |name, among: &[&str]| is_named(name) || !among.iter().any(|it| is_named(it));
    let compare = |name, program: &str, command: &(dyn Fn(Profiler, &Path) -> Command + Sync)| {
        let cost = |&profiler: &Profiler| {
            let folder = tempfile::tempdir().expect("a temporary folder");
            let cost = measure(&mut command(profiler, folder.path()));
            assert!(matches!(profiler, Profiler::None) || profiler.output(folder.path()).exists());
            cost
        };
        let run = |&profiler: &Profiler| {
            let takes_part = matches!(profiler, Profiler::Ours(_)) || !is_named("alone");
            takes_part.then(|| together(&[profiler, Profiler::None], cost))
        };
        for (setting, limit, rivals) in SETTINGS {
            if is_chosen(name, &["javac", "h2", "spark"]) && is_chosen(setting, &SETTINGS.map(|it| it.0)) {
                contest(&rivals, run, |rounds| [slowdown(rounds, program, setting, limit)]);
            }
        }
    };
    compare("javac", "javac on `java.util`", &|profiler, folder| profiler.javac(jdk, folder, ""));
    compare("h2", "H2", &|profiler, folder| profiler.with_h2(jdk, folder, "Orders 60"));
    compare("spark", "a Spark job on HotSpot 17", &|profiler, folder| {
        let mut java = spark::paired(profiler, folder, None);
        java.args(["local[2]", "1"]);
        java
    });
}
