//! What the modes that rewrite classes add to a run on JDK 8, from launch to exit, beside that JDK's own agent.

use hprofrs_bench::peers::Profiler;
use hprofrs_bench::{Row, Series, contest, is_wanted, measure, row};
use hprofrs_test_support::hotspot;

fn added(measure: &str, target: &str, most: f64, [plain, ours, original]: [&Series; 3]) -> Row {
    let [ours, original] = [ours, original].map(|seconds| seconds.minus(plain));
    let share = ours.share_of(&original);
    let percent = share.map(|share| 100.0 * share).show(0, "%");
    let peers = format!("the original {:.2} s", original.centre());
    row(measure, target, format!("{:.2} s, {percent} of it", ours.centre()), peers, share.at_most(most))
}

fn main() {
    let Some(jdk) = hotspot(8) else { return };
    let folder = tempfile::tempdir().expect("a temporary folder");
    let run =
        |profiler: &Profiler, arguments: &str| measure(&mut profiler.program(jdk, folder.path(), arguments));
    for (name, count, threads) in [("one", 1, "one thread"), ("eight", 8, "eight threads")] {
        if is_wanted(name) {
            let rivals = [
                Profiler::None,
                Profiler::Ours("cpu=times,depth=4"),
                Profiler::Original("cpu=times,depth=4"),
            ];
            let (arguments, title) =
                (format!("Calling {count} 150000"), format!("time added by `cpu=times`, on {threads}"));
            contest(
                &rivals,
                |profiler| run(profiler, &arguments),
                |rounds| {
                    let seconds = rounds.of(|cost| cost.wall_seconds);
                    [added(&title, "at most a fifth of the original's", 0.2, seconds.each_ref())]
                },
            );
        }
    }
    if is_wanted("sites") {
        let rivals = [
            Profiler::None,
            Profiler::Ours("heap=sites,depth=4"),
            Profiler::Ours("heap=sites,depth=4,allocinterval=0"),
            Profiler::Original("heap=sites,depth=4"),
        ];
        contest(
            &rivals,
            |profiler| run(profiler, "Allocating 0.5"),
            |rounds| {
                let [plain, sampled, exact, original] = &rounds.of(|cost| cost.wall_seconds);
                let title = "time added by `heap=sites` on JDK 8";
                [
                    added(title, "at most a tenth of the original's", 0.1, [plain, sampled, original]),
                    added(
                        "the same with `allocinterval=0`",
                        "at most the original's",
                        1.0,
                        [plain, exact, original],
                    ),
                ]
            },
        );
    }
}
