//! What `cpu=wall` costs on HotSpot 21 beside thousands of parked threads, and what async-profiler's does; and beside
//! virtual threads.

use std::path::Path;

use hprofrs_bench::peers::{Profiler, slowdown};
use hprofrs_bench::{contest, is_wanted, measure, row};
use hprofrs_test_support::{Jdk, hotspot};

const OURS: Profiler = Profiler::Ours("cpu=wall");

fn main() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let jdk = |version| hotspot(version).expect("scripts/setup/jdks installs it");
    if is_wanted("parked") {
        parked(jdk(21), folder.path());
    }
    if is_wanted("virtual") {
        [21, 25].into_iter().for_each(|version| unmounted(jdk(version), folder.path()));
    }
}

fn unmounted(jdk: &Jdk, folder: &Path) {
    let run = |profiler: &Profiler| measure(&mut profiler.program(jdk, folder, "Idle 100000 3 virtual"));
    contest(&[Profiler::None, OURS], run, |rounds| {
        let [none, ours] = rounds.of(|cost| cost.value("percent"));
        let title =
            format!("share of a core used by `cpu=wall` beside 100,000 parked virtual threads, {jdk}");
        [slowdown(title, ours.minus(&none).estimate(), 3.0, "")]
    });
}

fn parked(jdk: &Jdk, folder: &Path) {
    let rivals =
        [Profiler::None, OURS, Profiler::Async("event=wall"), Profiler::Async("event=wall,interval=10ms")];
    let run = |profiler: &Profiler| measure(&mut profiler.program(jdk, folder, "Idle 5000 3"));
    contest(&rivals, run, |rounds| {
        let [none, runs @ ..] = rounds.of(|cost| cost.value("percent"));
        let [ours, peer, peer_at_10] = runs.map(|series| series.minus(&none));
        let (share, times) = (ours.estimate(), ours.share_of(&peer));
        [row(
            "share of a core used by `cpu=wall` beside 5,000 parked threads",
            "under 2%, and at most async-profiler's",
            format!("{}, {}", share.show(2, "%"), times.show(2, " times")),
            format!(
                "async-profiler {:.1}% at its 50 ms, and {:.1}% at our 10 ms",
                peer.centre(),
                peer_at_10.centre()
            ),
            share.under(2.0).and(times.at_most(1.0)),
        )]
    });
}
