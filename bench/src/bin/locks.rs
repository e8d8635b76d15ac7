//! What `monitor=y` costs a program with little contention, beside JDK 8's agent, and one with nothing else.

use hprofrs_bench::peers::{JFR, Profiler, slowdown};
use hprofrs_bench::{contest, is_wanted, measure, row};
use hprofrs_test_support::hotspot;

const OURS: Profiler = Profiler::Ours("monitor=y");

fn main() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let folder = folder.path();
    for (version, peer_name, peer) in [(21, "JFR", JFR), (8, "the original", Profiler::Original("monitor=y"))]
    {
        let Some(jdk) = hotspot(version).filter(|_| is_wanted(&version.to_string())) else { continue };
        let run =
            |profiler: &Profiler| measure(&mut profiler.program(jdk, folder, "-Xms256m -Xmx256m Ledgers 30"));
        contest(&[Profiler::None, OURS, Profiler::Ours("monitor=y,format=a"), peer], run, |rounds| {
            let [none, runs @ ..] = rounds.of(|cost| cost.value("seconds"));
            let [binary, text, peer] = runs.map(|series| series.percent_above(&none));
            let [none, ours, ..] = rounds.of(|cost| 1e3 * (cost.wall_seconds - cost.value("seconds")));
            let title = format!("slowdown by `monitor=y` with little contention, JDK {version}");
            [
                slowdown(title, binary, 3.0, format!("{peer_name} {}", peer.show(1, "%"))),
                slowdown("the same in text", text, 3.0, ""),
                row(
                    "time added to its start and end",
                    "none",
                    ours.minus(&none).estimate().show(0, " ms"),
                    "",
                    None,
                ),
            ]
        });
    }
    for jdk in [21, 8].into_iter().filter(|_| is_wanted("convoy")).filter_map(hotspot) {
        for (kind, name) in [("monitor", "a monitor"), ("lock", "a `ReentrantLock`")] {
            let run = |profiler: &Profiler| {
                measure(&mut profiler.program(jdk, folder, &format!("Convoy {kind} 1")))
            };
            contest(&[Profiler::None, OURS], run, |rounds| {
                let [none, ours] = rounds.of(|cost| 1.0 / cost.value("holds"));
                let title = format!("slowdown by `monitor=y` while a thread always waits for {name}, {jdk}");
                [slowdown(title, ours.percent_above(&none), 3.0, "")]
            });
        }
    }
}
