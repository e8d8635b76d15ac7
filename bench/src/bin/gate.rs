//! The false alarms and misses of `diff --runs --fail-above` on real repeats of javac and H2.
//!
//! Each run is saved in `target/gate-pool` as it ends, so the suite goes on where it was stopped. Delete that folder to
//! measure afresh.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use hprofrs_analysis::diff::{By, Comparer, Side, Verdict};
use hprofrs_analysis::{Aggregate, Collection, Detail, Selection};
use hprofrs_bench::peers::OURS;
use hprofrs_bench::{is_wanted, measure, report};
use hprofrs_reader::Scanner;
use hprofrs_test_support::{hotspot, tools_dir, workspace};

/// The pool has this many runs with the regression, and twice as many without.
const ROUNDS: usize = 13;
const PLANTED_PERCENT: u32 = 5;
const RUNS_A_SIDE: usize = 10;
const DRAWS: usize = 1000;
const LIMITS: [f64; 3] = [2.0, 5.0, 10.0];
/// No run starts after this.
const RECORDING_TIME: Duration = Duration::from_secs(345);

fn command(program: &str, folder: &Path, percent: u32) -> Command {
    let jdk = hotspot(21).expect("scripts/setup/jdks installs it");
    if program == "javac" {
        // One package, since all of `java.util` would take too long for a pool.
        let module = tools_dir().join("java-util/java.base");
        let sources =
            fs::read_dir(module.join("java/util/regex")).expect("scripts/setup/bench-gate unpacks it");
        let mut java = OURS.program(
            jdk,
            folder,
            &format!("Planted {percent} Javac -nowarn -proc:none -implicit:none -d classes"),
        );
        java.arg("--patch-module").arg(format!("java.base={}", module.display()));
        java.args(BTreeSet::from_iter(sources.flatten().map(|source| source.path())));
        return java;
    }
    OURS.with_h2(jdk, folder, &format!("Planted {percent} Orders 20"))
}

fn is_planted(run: usize) -> bool {
    run % 3 == 1
}

/// `None` if the time ran out first.
fn record(program: &str, deadline: Instant) -> Option<Vec<PathBuf>> {
    let pool = workspace().join("target/gate-pool").join(program);
    fs::create_dir_all(&pool).expect("a folder for the pool");
    let file_of = |run: usize| {
        let file = pool.join(format!("{run}.hprof"));
        if !file.exists() {
            (Instant::now() < deadline).then_some(())?;
            let folder = tempfile::tempdir_in(&pool).expect("a temporary folder");
            measure(&mut command(program, folder.path(), if is_planted(run) { PLANTED_PERCENT } else { 0 }));
            fs::rename(OURS.output(folder.path()), &file).expect("a profile");
        }
        Some(file)
    };
    (0..3 * ROUNDS).map(file_of).collect()
}

fn load(file: &Path) -> Aggregate {
    let mut collection = Collection::new(Selection::default(), Vec::new());
    Scanner::default().scan(&[file], |found| collection.add(found.parse().profile, "")).expect("a profile");
    collection.aggregate(Detail::Totals).expect("a sum")
}

fn judge(program: &str, files: &[PathBuf]) {
    let mut comparer = Comparer::new(By::Time);
    files.iter().for_each(|file| comparer.add(Side::Before, &load(file)).expect("CPU samples"));
    let (mut planted, mut plain): (Vec<usize>, Vec<usize>) =
        (0..files.len()).partition(|&run| is_planted(run));
    let mut random = fastrand::Rng::with_seed(1);
    // By limit, and then for the planted regression: how often each verdict came.
    let (mut equal, mut worse) = ([[0; 3]; LIMITS.len()], [0; 3]);
    for _ in 0..DRAWS {
        random.shuffle(&mut plain);
        random.shuffle(&mut planted);
        let (baseline, others) = plain.split_at(RUNS_A_SIDE);
        let compare =
            |runs: &[usize]| comparer.compare_some([baseline, &runs[..RUNS_A_SIDE]]).expect("samples");
        let comparison = compare(others);
        for (counts, limit) in equal.iter_mut().zip(LIMITS) {
            counts[comparison.verdict(limit) as usize] += 1;
        }
        worse[compare(&planted).verdict(LIMITS[0]) as usize] += 1;
    }
    let row = |case: &str, limit: f64, counts: [u32; 3], wrong: Verdict| {
        let percents = counts.map(|count| 100.0 * f64::from(count) / DRAWS as f64);
        let [passed, undecided, failed] = percents;
        report(
            &format!("{program}, {case}, a limit of {limit}%"),
            &format!("under 1% {}", wrong.name()),
            &format!("{passed:.1}% passed, {undecided:.1}% cannot tell, {failed:.1}% failed"),
            "",
            percents[wrong as usize] < 1.0,
        );
    };
    equal.into_iter().zip(LIMITS).for_each(|(counts, limit)| row("equal", limit, counts, Verdict::Failed));
    row(&format!("{PLANTED_PERCENT}% slower in one method"), LIMITS[0], worse, Verdict::Passed);
}

fn main() {
    let deadline = Instant::now() + RECORDING_TIME;
    let wanted = ["H2", "javac"].into_iter().filter(|program| is_wanted(&program.to_lowercase()));
    for (program, files) in Vec::from_iter(wanted.map(|program| (program, record(program, deadline)))) {
        match files {
            Some(files) => judge(program, &files),
            None => report(program, "a whole pool", "out of time: run the suite again to go on", "", false),
        }
    }
}
