//! What the Spark plugin adds to a job, in paired runs, and the memory of a report on a large application.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::Path;

use hprofrs_bench::peers::{Profiler, slowdown};
use hprofrs_bench::spark::paired;
use hprofrs_bench::{Row, Series, contest, duet, is_wanted, measure, row};
use hprofrs_model::spark::{QUERY_LABEL, STAGE_LABEL};
use hprofrs_model::{Fact, Measure, Profile, Run, Section, SectionHead, Symbols, Trace, Values};
use hprofrs_test_support::{Running, hprofrs, jar, printed_value};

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

/// `run` gets the folder for the application's profiles, which is empty without the plugin.
fn application<T>(folder: &Path, has_plugin: bool, run: impl FnOnce(&str) -> T) -> T {
    let profiles = tempfile::tempdir_in(folder).expect("a folder");
    let result = run(if has_plugin { profiles.path().to_str().expect("a plain path") } else { "" });
    assert_eq!(fs::read_dir(&profiles).expect("the folder").count(), usize::from(has_plugin));
    result
}

fn added(what: &str, [with, without]: [Series; 2]) -> Row {
    slowdown(format!("{what} of {:.0} s", without.centre()), with.percent_above(&without), 2.0, "")
}

/// The plugin's start and end count too, and weigh more than in a longer job.
fn warm(folder: &Path) {
    let jar = jar().expect("Maven builds it");
    let mut jvm = Running::start(paired(Profiler::None, folder, Some(jar)).args(["local[2]", "2", "-"]));
    let mut run = |profiles: &str| {
        let ended = |jvm: &Running| jvm.stdout().matches("seconds=").count();
        let before = ended(&jvm);
        jvm.send_line(profiles);
        jvm.wait_until("the application's end", |jvm| ended(jvm) > before && jvm.stdout().ends_with('\n'));
        printed_value(&jvm.stdout(), "seconds").expect("its time")
    };
    for has_plugin in [true, false] {
        application(folder, has_plugin, &mut run);
    }
    contest(
        &[true, false],
        |&has_plugin| application(folder, has_plugin, &mut run),
        |rounds| [added("time added to a job in a warm JVM", rounds.of(|&seconds| seconds))],
    );
    jvm.wait().succeeded();
}

/// The CPU time is that of the driver and the executor.
fn job(folder: &Path) {
    let jar = jar().expect("Maven builds it");
    let run = |&has_plugin: &bool| {
        let home = tempfile::tempdir_in(folder).expect("a folder");
        let mut java = paired(Profiler::None, home.path(), Some(jar));
        let cost =
            application(folder, has_plugin, |it| measure(java.args(["local-cluster[1,2,1024]", "35", it])));
        eprintln!("plugin: {has_plugin}, {:.1} s, {:.1} s of CPU", cost.wall_seconds, cost.cpu_seconds);
        cost
    };
    duet(&[true, false], run, |rounds| {
        [
            added("CPU time added to a whole job's CPU time", rounds.of(|cost| cost.cpu_seconds)),
            added("time added to its run, beside the other,", rounds.of(|cost| cost.value("seconds"))),
        ]
    });
}

fn large_report(folder: &Path) {
    let applications = [1000, 10_000].map(|stages| {
        let application = tempfile::tempdir_in(folder).expect("a folder");
        for executor in 0..EXECUTORS {
            let file = File::create(application.path().join(format!("executor-{executor}.hprof")))
                .expect("a new file");
            hprofrs_writer::write_binary(&profile(executor, stages), BufWriter::new(file))
                .expect("room on the disk");
        }
        application
    });
    contest(
        &applications,
        |application| measure(hprofrs().arg("report").arg(application.path())),
        |rounds| {
            let ([few, many], [_, seconds]) =
                (rounds.of(|it| it.peak_resident_mb), rounds.of(|it| it.wall_seconds));
            let times = many.over(&few);
            [row(
                format!(
                    "peak memory of a report on {EXECUTORS} executors, 10,000 stages and {STACKS} stacks"
                ),
                "under 1.5 times that for a tenth of the stages",
                format!("{:.0} MB, {}, in {:.1} s", many.centre(), times.show(2, " times"), seconds.centre()),
                format!("hprofrs on 1,000 stages {:.0} MB", few.centre()),
                times.under(1.5),
            )]
        },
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
