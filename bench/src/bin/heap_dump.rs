//! `heap=dump` of five million objects, beside HotSpot's own dumper and the original agent.
//!
//! A dump's time runs from the moment the heap is full to the end of the process, so the original's slow
//! allocation does not count against it.

use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use hprofrs_bench::{Rounds, contest, is_wanted, measure, row};
use hprofrs_test_support::{Jdk, agent_arg, hotspot, hprofrs_json};

const ITEMS: u64 = 1_000_000;
const FILE: &str = "big.hprof";

#[derive(Clone, Copy)]
enum Dumper {
    Agent(&'static str),
    /// Called by the program, with no agent.
    HotSpot,
    Original,
}

struct Dump {
    seconds: f64,
    megabytes: f64,
}

fn main() {
    let jdk = |version| hotspot(version).expect("scripts/setup/jdks installs it");
    if is_wanted("jvm") {
        [8, 21].map(jdk).into_iter().for_each(beside_hotspot);
    }
    if is_wanted("walker") {
        beside_original(jdk(8));
    }
}

fn dump(jdk: &Jdk, dumper: Dumper) -> Dump {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let mut java = jdk.java("dump");
    java.current_dir(folder.path()).arg("-Xmx1g");
    match dumper {
        Dumper::Agent(options) => java.arg(agent_arg(&format!("{options},file={FILE}"))),
        Dumper::Original => java.arg(format!("-agentlib:hprof=heap=dump,format=b,file={FILE}")),
        Dumper::HotSpot => &mut java,
    };
    java.arg("BigHeap").arg(ITEMS.to_string()).args(matches!(dumper, Dumper::HotSpot).then_some(FILE));
    let cost = measure(&mut java);
    let ended = SystemTime::now().duration_since(UNIX_EPOCH).expect("a clock past 1970").as_secs_f64();
    assert_eq!(items_in(&folder.path().join(FILE)), Some(ITEMS), "the dump is incomplete");
    Dump { seconds: ended - cost.value("filled_ms") / 1e3, megabytes: cost.peak_resident_mb }
}

fn items_in(file: &Path) -> Option<u64> {
    let report = hprofrs_json(["heap".as_ref(), file.as_os_str()]);
    report["heap"]["classes"].as_array()?.iter().find(|row| row["name"] == "BigHeap$Item")?["instances"]
        .as_u64()
}

/// Of ours and the peer's.
fn summaries(rounds: &Rounds<Dump, 2>) -> [String; 2] {
    let (seconds, megabytes) = (rounds.of(|dump| dump.seconds), rounds.of(|dump| dump.megabytes));
    [0, 1]
        .map(|at| format!("{:.2} s, {:.0} MB in the whole JVM", seconds[at].centre(), megabytes[at].centre()))
}

fn beside_hotspot(jdk: &Jdk) {
    contest(
        &[Dumper::Agent("heap=dump"), Dumper::HotSpot],
        |&dumper| dump(jdk, dumper),
        |rounds| {
            let [ours, theirs] = rounds.of(|dump| dump.seconds);
            let (time, [ours, theirs]) = (ours.over(&theirs), summaries(rounds));
            [row(
                format!("`heap=dump` of five million objects on {jdk}"),
                "within 1.5 times the JVM's own dumper",
                format!("{ours}; {}", time.show(2, " times")),
                format!("the JVM's: {theirs}"),
                time.at_most(1.5),
            )]
        },
    );
}

fn beside_original(jdk: &Jdk) {
    contest(
        &[Dumper::Agent("heap=dump,sampler=jvmti"), Dumper::Original],
        |&dumper| dump(jdk, dumper),
        |rounds| {
            let [time, memory] = [rounds.of(|dump| dump.seconds), rounds.of(|dump| dump.megabytes)]
                .map(|[ours, theirs]| ours.over(&theirs));
            let [ours, theirs] = summaries(rounds);
            [row(
                format!("the same with the portable walker, on {jdk}"),
                "a third of the original's time, in half its memory",
                format!("{ours}; {} and {}", time.show(2, " times"), memory.show(2, " times")),
                format!("the original: {theirs}"),
                time.at_most(1.0 / 3.0).and(memory.at_most(0.5)),
            )]
        },
    );
}
