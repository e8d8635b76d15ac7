//! What it costs to set and clear a label, in JMH. Each round is a new JVM, since the JIT's choices differ between them.

use std::fs;
use std::path::Path;

use hprofrs_bench::{Row, Series, contest, is_wanted, measure, row};
use hprofrs_test_support::{Jdk, hotspots, jar, openj9s, tools_dir, workspace};

const PROFILED: &str = "-javaagent:JAR=verbose=n";
const VIRTUAL: &str = "-javaagent:JAR=verbose=n -Djmh.executor=VIRTUAL";

fn main() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let jdks = Vec::from_iter(hotspots(8).into_iter().chain(openj9s()));
    let jmh = Jmh::compile(jdks[0], folder.path());
    let under_50 = |what: String, nanos: &Series| {
        row(what, "under 50 ns", nanos.estimate().show(1, " ns"), "", nanos.estimate().under(50.0))
    };
    for &jdk in jdks.iter().filter(|_| is_wanted("profiled")) {
        jmh.compare(jdk, PROFILED, 1024, ["labelled"], |[labelled]| {
            vec![under_50(format!("a label of 1,024 values, {jdk}"), &labelled)]
        });
    }
    let Some(&jdk) = jdks.iter().find(|jdk| jdk.version == 21) else { return };
    if is_wanted("idle") {
        jmh.compare(jdk, "", 1024, ["bare", "labelled"], |[bare, labelled]| {
            let (what, added) =
                (format!("a label while no profile runs, {jdk}"), labelled.minus(&bare).estimate());
            vec![row(what, "nothing: under 1 ns", added.show(2, " ns"), "", added.under(1.0))]
        });
    }
    if is_wanted("many") {
        jmh.compare(jdk, PROFILED, 32_768, ["labelled"], |[labelled]| {
            let what = format!("a label of 32,768 values in turn, {jdk}");
            vec![row(what, "none", labelled.estimate().show(0, " ns"), "", None)]
        });
    }
    if is_wanted("virtual") {
        let benchmarks = ["labelled", "yielding", "yieldingLabelled"];
        jmh.compare(jdk, VIRTUAL, 1024, benchmarks, |[labelled, yielding, both]| {
            let added = both.minus(&labelled).minus(&yielding).estimate().show(0, " ns");
            let what = format!("added to leaving a carrier and coming back, with a label, {jdk}");
            vec![
                under_50(format!("a label on a virtual thread, {jdk}"), &labelled),
                row(what, "none", added, format!("without one, {:.0} ns in all", yielding.centre()), None),
            ]
        });
    }
}

struct Jmh<'a> {
    folder: &'a Path,
    jar: &'static Path,
    class_path: String,
}

impl<'a> Jmh<'a> {
    fn compile(oldest: &Jdk, folder: &'a Path) -> Self {
        let jar = jar().expect("Maven builds it");
        let class_path = format!("{}:{}/*:.", jar.display(), tools_dir().join("jmh/jars").display());
        let mut javac = oldest.tool("javac");
        javac.current_dir(folder).args(["-cp", &class_path, "-d", "."]);
        javac.args(["-processor", "org.openjdk.jmh.generators.BenchmarkProcessor"]);
        measure(javac.arg(workspace().join("bench/programs/jmh/Labelling.java")));
        Self { folder, jar, class_path }
    }

    /// `rows` gets the nanoseconds of each benchmark of `Labelling`.
    fn compare<const N: usize>(
        &self,
        jdk: &Jdk,
        flags: &str,
        values: u32,
        benchmarks: [&str; N],
        rows: impl Fn([Series; N]) -> Vec<Row>,
    ) {
        let flags = format!("-Xms256m -Xmx256m {}", flags.replace("JAR", &self.jar.to_string_lossy()));
        let run = |benchmark: &&str| {
            let mut jmh = jdk.tool("java");
            jmh.current_dir(self.folder).args(["-cp", &self.class_path, "org.openjdk.jmh.Main"]);
            jmh.args(
                "-bm avgt -tu ns -f 1 -wi 4 -w 200ms -i 2 -r 200ms -foe true -rf json -rff scores".split(' '),
            );
            jmh.args(["-jvmArgsAppend", &flags, "-p", &format!("values={values}")]);
            measure(jmh.arg(format!("\\.{benchmark}$")));
            let scores = fs::read(self.folder.join("scores")).expect("JMH has written them");
            let scores: serde_json::Value = serde_json::from_slice(&scores).expect("they are JSON");
            scores[0]["primaryMetric"]["score"].as_f64().expect("a score")
        };
        contest(&benchmarks, run, |rounds| rows(rounds.of(|&nanos| nanos)));
    }
}
