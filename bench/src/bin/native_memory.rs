//! What `heap=native` costs on HotSpot 21, beside async-profiler's `nativemem`, in a program that does little but
//! allocate and free. Both take a sample per 128 KiB and follow frees, which the peer does only into a JFR file.

use std::fs;

use hprofrs_bench::{alternate, c_library, is_wanted, least, measure, report};
use hprofrs_test_support::{agent_arg, hotspot, tools_dir, workspace};

/// The measure's name, how the program allocates, its largest block, and millions of blocks.
const LOADS: [[&str; 4]; 3] =
    [["unsafe", "unsafe", "1024", "25"], ["large", "unsafe", "65536", "6"], ["c", "c", "256", "100"]];

fn main() {
    let jdk = hotspot(21).expect("scripts/setup/jdks installs it");
    let folder = tempfile::tempdir().expect("a temporary folder");
    let folder = folder.path();
    let classes = jdk.compile(&workspace().join("bench/programs/native-memory"));
    let library = c_library(jdk, folder, "bench/programs/native-memory/churn.c");
    let peer = tools_dir().join("async-profiler-4.6/libasyncProfiler.so");
    let rivals = [
        "-Dno.agent".to_owned(),
        agent_arg("heap=native,file=ours.hprof"),
        format!("-agentpath:{}=start,nativemem=128k,file=peer.jfr", peer.display()),
    ];
    for [_, way, largest, millions] in LOADS.into_iter().filter(|load| is_wanted(load[0])) {
        let runs = alternate(3, &rivals, |agent| {
            let mut java = jdk.tool("java");
            java.current_dir(folder).arg(agent).arg("-cp").arg(&classes).arg("Churn").arg(&library);
            measure(java.args([way, largest, millions]))
        });
        let [none, ours, peer] = runs.map(|runs| least(&runs, |cost| cost.value("ns")));
        let [ours, peer] = [ours, peer].map(|ns| 100.0 * (ns / none - 1.0));
        let [our_file, peer_file] = ["ours.hprof", "peer.jfr"]
            .map(|name| fs::metadata(folder.join(name)).expect("a profile").len() as f64 / 1e6);
        report(
            &format!(
                "heap=native: CPU time added to {none:.0} ns for a block of up to {largest} bytes, by {way}"
            ),
            "under 2%, and half of async-profiler's",
            &format!("{ours:.1}%, a file of {our_file:.2} MB"),
            &format!("async-profiler {peer:.1}%, {peer_file:.2} MB"),
            ours < 2.0 && ours <= peer / 2.0,
        );
    }
}
