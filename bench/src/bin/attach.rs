//! How long an attach takes in a JVM with 20,000 classes, beside async-profiler loaded by `jattach`.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use hprofrs_bench::peers::{ASYNC, OURS, Profiler, async_profiler, beside_async};
use hprofrs_bench::{contest, is_wanted, measure, row};
use hprofrs_test_support::{Running, hotspot, hprofrs, tool};

/// Milliseconds from the command's launch until profiling has begun.
fn attach_ours(pid: &str) -> f64 {
    let start = Instant::now();
    let mut attach = hprofrs();
    attach.args(["attach", pid, "-d", "0.1"]).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut attach = attach.spawn().expect("hprofrs starts");
    let (mut stderr, mut line) = (BufReader::new(attach.stderr.take().expect("a pipe")), String::new());
    stderr.read_line(&mut line).expect("a line");
    let millis = start.elapsed().as_secs_f64() * 1e3;
    assert!(attach.wait().expect("it ends").success() && line.contains("profiling JVM"), "{line}");
    millis
}

fn attach_async(pid: &str, options: &str, folder: &Path) -> f64 {
    let library = async_profiler();
    let load = |options: String| {
        let mut jattach = Command::new(tool("jattach").expect("scripts/setup/bench-attach installs it"));
        measure(jattach.args([pid, "load"]).arg(&library).args(["true", &options]))
    };
    let millis = load(format!("start,{options}")).wall_seconds * 1e3;
    load(format!("stop,collapsed,file={}", ASYNC.output(folder).display()));
    millis
}

fn main() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let folder = folder.path();
    for version in [8, 21].into_iter().filter(|version| is_wanted(&format!("jdk{version}"))) {
        let jdk = hotspot(version).expect("scripts/setup/jdks installs it");
        let run = |profiler: &Profiler| {
            let mut jvm = Running::start(&mut Profiler::None.program(jdk, folder, "Loaded 20000"));
            jvm.wait_for_output("ready");
            let pid = jvm.pid().to_string();
            let first_and_second = [(); 2].map(|()| match profiler {
                Profiler::Async(options) => attach_async(&pid, options, folder),
                _ => attach_ours(&pid),
            });
            jvm.wait().succeeded();
            first_and_second
        };
        contest(&[OURS, ASYNC], run, |rounds| {
            let ([ours, peer], second) = (rounds.of(|millis| millis[0]), rounds.of(|millis| millis[1]));
            let title = format!("from the command to the start of profiling, {jdk} with 20,000 classes");
            let [ours_again, peer_again] = second.map(|series| series.estimate().show(0, " ms"));
            [
                beside_async(&title, [&ours, &peer], " ms", ours.over(&peer), 1.0),
                row(
                    "a second attach to the same JVM",
                    "none",
                    ours_again,
                    format!("async-profiler {peer_again}"),
                    None,
                ),
            ]
        });
    }
}
