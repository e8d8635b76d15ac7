//! This build beside the last release, in what both can do. A row is missed if it has got worse beyond its noise.

use std::path::{Path, PathBuf};
use std::process::Command;

use hprofrs_bench::peers::Profiler;
use hprofrs_bench::{Cost, contest, is_wanted, measure, row};
use hprofrs_test_support::{Jdk, agent, hotspot, hprofrs, tools_dir};

struct Build {
    agent: PathBuf,
    command: PathBuf,
}

/// Its name, its unit, and where to find it.
type Figure = (&'static str, &'static str, fn(&Cost) -> f64);

const TIME: Figure = ("time", " ms", |cost| 1e3 * cost.wall_seconds);
const MEMORY: Figure = ("memory", " MB", |cost| cost.peak_resident_mb);
const IDLING: Figure = ("share of a core", "%", |cost| cost.value("percent"));
const PAUSE: Figure = ("pause of the sampled thread", " µs", |cost| cost.value("gap_us"));
const HOLD: Figure = ("time of a hold", " µs", |cost| 1e6 / cost.value("holds"));

/// The name, HotSpot's version, the agent's options, and the program.
const RECORDINGS: [(&str, u32, &str, &str, &[Figure]); 12] = [
    ("start", 21, "cpu=samples", "Hello", &[TIME, MEMORY]),
    ("native", 21, "cpu=samples,native=y", "Hello", &[TIME, MEMORY]),
    ("threads", 21, "cpu=samples", "-Xbatch Parked 5000 1", &[TIME, MEMORY]),
    ("idle", 21, "cpu=samples", "Idle 1000 2", &[IDLING]),
    ("pause", 21, "cpu=samples", "Pause 100 1", &[PAUSE]),
    ("wall", 21, "cpu=wall", "Idle 5000 2", &[IDLING]),
    ("sites", 21, "heap=sites", "-Xms512m -Xmx512m Allocating 10", &[TIME]),
    ("deep", 21, "heap=sites", "Deep 1000 20000", &[TIME]),
    ("probes", 8, "heap=sites,depth=4", "Allocating 0.5", &[TIME]),
    ("locks", 21, "monitor=y", "-Xms256m -Xmx256m Ledgers 10", &[TIME]),
    ("convoy", 21, "monitor=y", "Convoy monitor 1", &[HOLD]),
    ("times", 8, "cpu=times,depth=4", "Calling 1 150000", &[TIME]),
];

fn jdk(version: u32) -> &'static Jdk {
    hotspot(version).expect("scripts/setup/jdks installs it")
}

impl Build {
    fn flag(&self, options: &str, file: &str) -> String {
        format!("-agentpath:{}={options},file={file}", self.agent.display())
    }

    fn dump(&self, folder: &Path, file: &str) -> Cost {
        let mut java = jdk(21).java("dump");
        measure(
            java.current_dir(folder).arg(self.flag("heap=dump", file)).args(["-Xmx1g", "BigHeap", "1000000"]),
        )
    }

    /// Each time with no index from an earlier question.
    fn ask(&self, folder: &Path, words: &str) -> Cost {
        let cache = tempfile::tempdir_in(folder).expect("a folder");
        let mut command = Command::new(&self.command);
        measure(command.current_dir(folder).env("XDG_CACHE_HOME", cache.path()).args(words.split(' ')))
    }
}

fn compare(builds: &[Build; 2], what: &str, figures: &[Figure], run: impl FnMut(&Build) -> Cost) {
    contest(builds, run, |rounds| {
        Vec::from_iter(figures.iter().map(|&(name, unit, figure)| {
            let [ours, released] = rounds.of(figure);
            let times = ours.over(&released);
            row(
                format!("{name}: {what}"),
                "at most the release's",
                format!("{:.1}{unit}, {}", ours.centre(), times.show(2, " times")),
                format!("the release {:.1}{unit}", released.centre()),
                times.at_most(1.0),
            )
        }))
    });
}

fn main() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let (folder, home) = (folder.path(), tools_dir().join("last-release"));
    let builds = &[
        Build { agent: agent().into(), command: hprofrs().get_program().into() },
        Build { agent: home.join("libhprofrs.so"), command: home.join("hprofrs") },
    ];
    for (_, version, options, program, figures) in RECORDINGS.into_iter().filter(|it| is_wanted(it.0)) {
        compare(builds, &format!("`{options}`, `{program}`"), figures, |build| {
            let arguments = format!("{} {program}", build.flag(options, "ours.hprof"));
            measure(&mut Profiler::None.program(jdk(version), folder, &arguments))
        });
    }
    // Both commands read the files of the release's agent.
    let [_, released] = builds;
    if is_wanted("heap") {
        let what = "`heap=dump` of five million objects";
        compare(builds, what, &[TIME, MEMORY], |build| build.dump(folder, "ours.hprof"));
        released.dump(folder, "dump.hprof");
        for words in ["heap dump.hprof", "heap dump.hprof --retained"] {
            compare(builds, &format!("`{words}`"), &[TIME, MEMORY], |build| build.ask(folder, words));
        }
    }
    if is_wanted("reading") {
        let flag = released.flag("cpu=samples,heap=sites,interval=1", "javac.hprof");
        measure(&mut Profiler::None.javac(jdk(21), folder, &flag));
        for words in [
            "report javac.hprof",
            "convert javac.hprof --to folded -o stacks",
            "view javac.hprof -o page.html",
        ] {
            compare(builds, &format!("`{words}`"), &[TIME, MEMORY], |build| build.ask(folder, words));
        }
    }
}
