//! What it costs to set and clear a label, in JMH.

use std::fs;

use hprofrs_bench::{is_wanted, measure, report};
use hprofrs_test_support::{Jdk, hotspots, jar, openj9s, tools_dir, workspace};

const PROFILED: &str = "-javaagent:JAR=verbose=n";
const VIRTUAL: &str = "-javaagent:JAR=verbose=n -Djmh.executor=VIRTUAL";

fn main() {
    let jdks = Vec::from_iter(hotspots(8).into_iter().chain(openj9s()));
    for &jdk in jdks.iter().filter(|_| is_wanted("profiled")) {
        let [labelled] = nanos(jdk, PROFILED, 1024, ["labelled"]);
        let what = format!("a label of 1,024 values, {jdk}");
        report(&what, "under 50 ns", &format!("{labelled:.0} ns"), "", labelled < 50.0);
    }
    let Some(&jdk) = jdks.iter().find(|jdk| jdk.version == 21) else { return };
    if is_wanted("idle") {
        let [bare, labelled] = nanos(jdk, "", 1024, ["bare", "labelled"]);
        let added = labelled - bare;
        report(
            &format!("a label while no profile runs, {jdk}"),
            "nothing",
            &format!("{added:+.1} ns"),
            "",
            added < 1.0,
        );
    }
    if is_wanted("many") {
        let [labelled] = nanos(jdk, PROFILED, 32_768, ["labelled"]);
        report(
            &format!("a label of 32,768 values in turn, {jdk}"),
            "none",
            &format!("{labelled:.0} ns"),
            "",
            true,
        );
    }
    if is_wanted("virtual") {
        let [labelled, yielding, both] =
            nanos(jdk, VIRTUAL, 1024, ["labelled", "yielding", "yieldingLabelled"]);
        report(
            &format!("a label on a virtual thread, {jdk}"),
            "under 50 ns",
            &format!("{labelled:.0} ns"),
            "",
            labelled < 50.0,
        );
        let added = format!("{:+.0} ns on {yielding:.0}", both - labelled - yielding);
        report(&format!("leaving a carrier and coming back with a label, {jdk}"), "none", &added, "", true);
    }
}

/// The mean time of each benchmark of `Labelling`, whose names are in order.
fn nanos<const N: usize>(jdk: &Jdk, flags: &str, values: u32, benchmarks: [&str; N]) -> [f64; N] {
    let (folder, jar) = (tempfile::tempdir().expect("a temporary folder"), jar().expect("Maven builds it"));
    let class_path = format!("{}:{}/*:.", jar.display(), tools_dir().join("jmh/jars").display());
    let mut javac = jdk.tool("javac");
    javac.current_dir(&folder).args([
        "-cp",
        &class_path,
        "-d",
        ".",
        "-processor",
        "org.openjdk.jmh.generators.BenchmarkProcessor",
    ]);
    measure(javac.arg(workspace().join("bench/programs/jmh/Labelling.java")));

    let mut jmh = jdk.tool("java");
    jmh.current_dir(&folder).args(["-cp", &class_path, "org.openjdk.jmh.Main"]);
    jmh.args("-bm avgt -tu ns -f 1 -wi 3 -w 1 -i 4 -r 1 -foe true -rf json -rff scores".split(' '));
    jmh.args(["-jvmArgsAppend", &format!("-Xmx256m {}", flags.replace("JAR", &jar.to_string_lossy()))]);
    measure(jmh.args(["-p", &format!("values={values}"), &format!("\\.({})$", benchmarks.join("|"))]));
    let scores = fs::read(folder.path().join("scores")).expect("JMH has written them");
    let scores: serde_json::Value = serde_json::from_slice(&scores).expect("they are JSON");
    std::array::from_fn(|at| scores[at]["primaryMetric"]["score"].as_f64().expect("a score"))
}
