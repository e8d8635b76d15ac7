//! What the Spark plugin adds to a job, in paired runs, and the memory of a report on a large application.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::Path;
use std::process::Command;

use hprofrs_bench::{alternate, is_wanted, measure, median, report};
use hprofrs_model::spark::{QUERY_LABEL, STAGE_LABEL};
use hprofrs_model::{Fact, Measure, Profile, Run, Section, SectionHead, Symbols, Trace, Values};
use hprofrs_test_support::{hotspot, hprofrs, jar, tools_dir, workspace};

const EXECUTORS: usize = 1000;
const STACKS: usize = 2000;
const ROWS_OF_AN_EXECUTOR: usize = 3000;

fn main() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    if is_wanted("report") {
        large_report(folder.path());
    }
    if is_wanted("warm") {
        warm(folder.path());
    }
    if is_wanted("job") {
        job(folder.path());
    }
}

/// Runs applications one after another in one JVM, and gives the seconds of each.
fn applications(folder: &Path, master: &str, rounds: u32, with_plugin: &[bool]) -> Vec<f64> {
    let (jdk, jar) = hotspot(17).zip(jar()).expect("scripts/setup/bench-spark has run");
    let (jars, profiles) = (tools_dir().join("spark/jars"), tempfile::tempdir_in(folder).expect("a folder"));
    if !folder.join("jars").exists() {
        std::os::unix::fs::symlink(&jars, folder.join("jars")).expect("a link");
    }
    let mut java: Command = jdk.tool("java");
    java.current_dir(folder).env("SPARK_HOME", folder).env("JAVA_HOME", &jdk.home);
    java.envs([("SPARK_LOCAL_IP", "127.0.0.1"), ("SPARK_SCALA_VERSION", "2.13")]);
    java.args(
        ["sun.nio.ch", "java.nio"].map(|package| format!("--add-opens=java.base/{package}=ALL-UNNAMED")),
    );
    java.arg(format!("-Dspark.executor.extraClassPath={}", jar.display()));
    java.args(["-Xmx2g", "-cp", &format!("{}/*:{}", jars.display(), jar.display())]);
    java.arg(workspace().join("bench/programs/spark/Paired.java")).arg(master).arg(profiles.path());
    let cost =
        measure(java.arg(rounds.to_string()).args(with_plugin.iter().map(|&is| if is { "y" } else { "n" })));
    let profiled = fs::read_dir(&profiles).expect("the folder").count();
    assert_eq!(profiled, with_plugin.iter().filter(|&&is| is).count());
    (0..with_plugin.len()).map(|at| cost.value(&format!("seconds{at}"))).collect()
}

/// Each pair is the seconds with the plugin and without.
fn report_pairs(what: &str, pairs: &[[f64; 2]]) {
    let mut added = Vec::from_iter(pairs.iter().map(|[with, without]| 100.0 * (with / without - 1.0)));
    added.sort_by(f64::total_cmp);
    let middle = median(&added, |&percent| percent);
    report(
        &format!("time added to {what} of {:.0} s", median(pairs, |pair| pair[1])),
        "under 2%",
        &format!("{middle:.1}% ({:.1} to {:.1} in {} pairs)", added[0], added[added.len() - 1], added.len()),
        "",
        middle < 2.0,
    );
}

/// The plugin's start and end count too, and weigh more than in a longer job.
fn warm(folder: &Path) {
    const WARMING: usize = 2;
    let order = Vec::from_iter((0..WARMING + 10).map(|at| matches!(at % 4, 0 | 3)));
    let seconds = applications(folder, "local[2]", 2, &order);
    let pair =
        |at: usize| if order[at] { [seconds[at], seconds[at + 1]] } else { [seconds[at + 1], seconds[at]] };
    report_pairs("a job in a warm JVM", &Vec::from_iter((WARMING..order.len()).step_by(2).map(pair)));
}

fn job(folder: &Path) {
    let [with, without] =
        alternate(3, &[true, false], |&is| applications(folder, "local-cluster[1,2,1024]", 35, &[is])[0]);
    report_pairs(
        "a whole job",
        &Vec::from_iter(with.into_iter().zip(without).map(|(with, without)| [with, without])),
    );
}

fn large_report(folder: &Path) {
    let [few, many] = [1000, 10_000].map(|stages| {
        let application = tempfile::tempdir_in(folder).expect("a folder");
        for executor in 0..EXECUTORS {
            let file = File::create(application.path().join(format!("executor-{executor}.hprof")))
                .expect("a new file");
            hprofrs_writer::write_binary(&profile(executor, stages), BufWriter::new(file))
                .expect("room on the disk");
        }
        measure(hprofrs().arg("report").arg(application.path()))
    });
    report(
        &format!("peak memory of a report on {EXECUTORS} executors, 10,000 stages and {STACKS} stacks"),
        "under 1.5 times that for a tenth of the stages",
        &format!("{:.0} MB, in {:.1} s", many.peak_resident_mb, many.wall_seconds),
        &format!("hprofrs on 1,000 stages {:.0} MB", few.peak_resident_mb),
        many.peak_resident_mb < 1.5 * few.peak_resident_mb,
    );
}

/// Any stage may meet any stack, so there are nearly as many pairs of them as rows.
fn profile(executor: usize, stages: usize) -> Profile {
    let (mut symbols, mut random) = (Symbols::default(), fastrand::Rng::with_seed(executor as u64));
    let mut section =
        Section::new(SectionHead { interval: Some(20_000_000), ..SectionHead::new(Measure::Cpu) });
    let mut stage = 0;
    for row in 0..ROWS_OF_AN_EXECUTOR {
        stage = if row % 30 == 0 { random.usize(..stages) } else { stage };
        let stack = random.usize(..STACKS);
        let frames =
            [stack, stack % 50, 0].map(|method| symbols.intern_bare_frame("a.Job", &format!("step{method}")));
        let labels = symbols
            .intern_labels([(STAGE_LABEL, &*stage.to_string()), (QUERY_LABEL, &*(stage / 5).to_string())]);
        let trace = Trace { stack: symbols.intern_stack(&frames), thread: None, labels };
        section.rows.add(symbols.intern_trace_of(trace), Values::samples(1));
    }
    let facts = [(Fact::Application, "app".to_owned()), (Fact::Executor, executor.to_string())].into();
    Profile {
        symbols,
        runs: vec![Run { id: Some(executor.to_string()), facts, sections: vec![section], ..Run::default() }],
    }
}
