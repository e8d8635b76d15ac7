//! What the modes that rewrite classes add to a run on JDK 8, from launch to exit, beside that JDK's own agent.

use hprofrs_bench::peers::Profiler;
use hprofrs_bench::{alternate, is_wanted, measure, median, report};
use hprofrs_test_support::{Jdk, hotspot};

const ROUNDS: usize = 3;

/// The seconds that each profiler adds to the program's run.
fn added<const N: usize>(jdk: &Jdk, arguments: &str, rivals: [Profiler; N]) -> [f64; N] {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let seconds =
        |profiler: &Profiler| measure(&mut profiler.program(jdk, folder.path(), arguments)).wall_seconds;
    let [plain] = alternate(ROUNDS, &[Profiler::None], seconds).map(|runs| median(&runs, |&run| run));
    alternate(ROUNDS, &rivals, seconds).map(|runs| median(&runs, |&run| run) - plain)
}

fn compare(measure: &str, target: &str, most: f64, ours: f64, original: f64) {
    let share = format!("{ours:.2} s, {:.0}% of the original's", 100.0 * ours / original);
    report(measure, target, &share, &format!("the original {original:.2} s"), ours <= most * original);
}

fn main() {
    let Some(jdk) = hotspot(8) else { return };
    for (name, threads) in [("one", "one thread"), ("eight", "eight threads")] {
        if is_wanted(name) {
            let arguments = format!("Calling {} 150000", if name == "one" { 1 } else { 8 });
            let rivals = [Profiler::Ours("cpu=times,depth=4"), Profiler::Original("cpu=times,depth=4")];
            let [ours, original] = added(jdk, &arguments, rivals);
            let measure = format!("time added by `cpu=times`, on {threads}");
            compare(&measure, "at most a fifth of the original's", 0.2, ours, original);
        }
    }
    if is_wanted("sites") {
        let rivals = [
            Profiler::Ours("heap=sites,depth=4"),
            Profiler::Ours("heap=sites,depth=4,allocinterval=0"),
            Profiler::Original("heap=sites,depth=4"),
        ];
        let [sampled, exact, original] = added(jdk, "Allocating 0.5", rivals);
        compare(
            "time added by `heap=sites` on JDK 8",
            "at most a tenth of the original's",
            0.1,
            sampled,
            original,
        );
        compare("the same with `allocinterval=0`", "at most the original's", 1.0, exact, original);
    }
}
