//! What `cpu=wall` costs on HotSpot 21 beside thousands of parked threads, and what async-profiler's does.

use hprofrs_bench::peers::Profiler;
use hprofrs_bench::{alternate, measure, median, report};
use hprofrs_test_support::hotspot;

fn main() {
    let jdk = hotspot(21).expect("scripts/setup/jdks installs it");
    let folder = tempfile::tempdir().expect("a temporary folder");
    let rivals = [
        Profiler::None,
        Profiler::Ours("cpu=wall"),
        Profiler::Async("event=wall"),
        Profiler::Async("event=wall,interval=10ms"),
    ];
    let [none, runs @ ..] = alternate(3, &rivals, |profiler| {
        measure(&mut profiler.program(jdk, folder.path(), "Idle 5000 3")).value("percent")
    });
    let [ours, peer, peer_at_10] =
        runs.map(|runs| median(&runs, |&share| share) - median(&none, |&share| share));
    report(
        "share of a core used by cpu=wall beside 5,000 parked threads",
        "under 2%, and at most async-profiler's",
        &format!("{ours:.2}%"),
        &format!("async-profiler {peer:.2}% at its 50 ms, and {peer_at_10:.2}% at our 10 ms"),
        ours < 2.0 && ours <= peer,
    );
}
