//! `hprofrs heap` beside hprof-slurp and hprof-analyzer, on a dump that lies in the page cache.
//!
//! A number among the arguments is the dump's size in GB, by default 2.

use std::path::{Path, PathBuf};
use std::process::Command;

use hprofrs_bench::{Cost, Estimate, Rounds, contest, measure, report, row};
use hprofrs_test_support::{hotspot, hprofrs, tools_dir, workspace};
use serde_json::Value;

/// The owners that `Shop` sets up.
const OWNERS: usize = 5;

fn main() {
    let (sizes, named): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|word| word.parse::<f64>().is_ok());
    let gigabytes: f64 = sizes.first().map_or(2.0, |size| size.parse().expect("a number"));
    let is_wanted = |measure: &str| named.is_empty() || named.iter().any(|name| name == measure);
    if is_wanted("histogram") || is_wanted("retained") {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let dump = make_dump(folder.path(), "Shop", gigabytes, gigabytes + 2.0);
        let size = format!("{:.1} GB", dump.metadata().expect("the dump's size").len() as f64 / 1e9);
        if is_wanted("histogram") {
            histogram(&dump, &size);
        }
        if is_wanted("retained") {
            retained(&dump, &size);
        }
    }
    if is_wanted("list") {
        list();
    }
}

fn make_dump(folder: &Path, program: &str, size: f64, heap_gigabytes: f64) -> PathBuf {
    let (jdk, dump) = (hotspot(21).expect("HotSpot 21"), folder.join("dump.hprof"));
    let classes = jdk.compile(&workspace().join("jvm-tests/programs/heap-analysis-bench"));
    // On the ordinary class path, hprof-analyzer would show the class loader as the one owner of everything.
    let boot_classes = format!("-Xbootclasspath/a:{}", classes.display());
    let heap = ["-Xms", "-Xmx"].map(|option| format!("{option}{}g", heap_gigabytes.ceil()));
    // A young generation that holds the whole list spares the collector a long walk on one core.
    let young = (program == "Chain").then_some(["-XX:+UseSerialGC", "-Xmn2g"]).into_iter().flatten();
    measure(
        jdk.tool("java")
            .args(heap)
            .args(young)
            .args([&boot_classes, program])
            .arg(&dump)
            .arg(size.to_string()),
    );
    // Otherwise the kernel would write it to disk during the first rounds.
    std::fs::File::open(&dump).and_then(|file| file.sync_all()).expect("the dump reaches the disk");
    dump
}

/// The index goes beside the dump.
fn ask(dump: &Path, question: &[&str]) -> Cost {
    measure(
        hprofrs().arg("heap").arg(dump).args(question).env("XDG_CACHE_HOME", dump.with_extension("cache")),
    )
}

/// The question that builds the index.
fn first_question(dump: &Path) -> Cost {
    let _ = std::fs::remove_dir_all(dump.with_extension("cache"));
    let cost = ask(dump, &["--retained", "--json"]);
    // Otherwise the kernel would write the index to disk during the rival's time.
    measure(Command::new("sync").arg("-f").arg(dump));
    cost
}

/// Each of them, after the first has left an index.
fn further_questions(dump: &Path, what: &str, first: &Cost, class: &str) {
    let report_of_first: Value = serde_json::from_str(&first.stdout).expect("a JSON report");
    let owner = report_of_first["heap"]["owners"][0]["id"].as_str().expect("an owner");
    let questions =
        [&["--retained"][..], &["--class", class], &["--object", owner], &["--threads"], &["--waste"]];
    contest(
        &questions,
        |question| ask(dump, question).wall_seconds,
        |rounds| {
            Vec::from_iter(questions.iter().zip(rounds.of(|&seconds| seconds)).map(|(question, seconds)| {
                let (title, seconds) =
                    (format!("`{}` as a further question about {what}", question[0]), seconds.estimate());
                row(title, "under a second", seconds.show(2, " s"), "", seconds.under(1.0))
            }))
        },
    );
}

fn list() {
    let folders = [(); 2].map(|()| tempfile::tempdir().expect("a temporary folder"));
    let dumps =
        [(0, 50e6), (1, 12.5e6)].map(|(at, nodes)| make_dump(folders[at].path(), "Chain", nodes, 3.0));
    let rounds = contest(
        &dumps,
        |dump| first_question(dump),
        |rounds| {
            let ([long, short], [time, memory]) = (summaries(rounds), ratios(rounds));
            [row(
                "`--retained` on a list of 50 million nodes",
                "at most 5 times the time and memory for a quarter of them",
                format!("{long}; {} and {}", time.show(2, " times"), memory.show(2, " times")),
                format!("hprofrs on 12.5 million: {short}"),
                time.at_most(5.0).and(memory.at_most(5.0)),
            )]
        },
    );
    further_questions(&dumps[0], "that list", &rounds.last()[0], "java.util.LinkedList$Node");
}

fn peer(name: &str) -> Command {
    Command::new(tools_dir().join("heap-peers/bin").join(name))
}

/// The first rival's time and memory over the second's. That is all resident memory, so at least the private memory.
fn ratios(rounds: &Rounds<Cost, 2>) -> [Estimate; 2] {
    [rounds.of(|cost| cost.wall_seconds), rounds.of(|cost| cost.peak_resident_mb)]
        .map(|[first, second]| first.over(&second))
}

fn summaries(rounds: &Rounds<Cost, 2>) -> [String; 2] {
    [0, 1].map(|at| {
        let centre = |figure: fn(&Cost) -> f64| rounds.each(|round| figure(&round[at])).centre();
        let (seconds, cpu) = (centre(|cost| cost.wall_seconds), centre(|cost| cost.cpu_seconds));
        format!("{seconds:.2} s ({cpu:.2} s of CPU), {:.0} MB", centre(|cost| cost.peak_resident_mb))
    })
}

fn histogram(dump: &Path, size: &str) {
    let run = |&is_ours: &bool| if is_ours { ask(dump, &[]) } else { measure(peer("hprof-slurp").arg(dump)) };
    contest(&[true, false], run, |rounds| {
        let ([ours, slurp], [time, _]) = (summaries(rounds), ratios(rounds));
        let [megabytes, _] = rounds.of(|cost| cost.peak_resident_mb);
        [row(
            format!("histogram of a {size} dump"),
            "faster than hprof-slurp, under 100 MB",
            format!("{ours}; {}", time.show(2, " times")),
            format!("hprof-slurp: {slurp}"),
            time.under(1.0).and(megabytes.estimate().under(100.0)),
        )]
    });
}

fn retained(dump: &Path, size: &str) {
    let run = |&is_ours: &bool| match is_ours {
        true => first_question(dump),
        false => measure(peer("hprof-analyzer").args(["--format", "json", "--detail", "minimal"]).arg(dump)),
    };
    let rounds = contest(&[true, false], run, |rounds| {
        let ([ours, analyzer], [time, memory]) = (summaries(rounds), ratios(rounds));
        [row(
            format!("`--retained` on that {size} dump"),
            "a fifth of hprof-analyzer's time, in no more memory",
            format!("{ours}; {} and {}", time.show(2, " times"), memory.show(2, " times")),
            format!("hprof-analyzer: {analyzer}"),
            time.at_most(0.2).and(memory.at_most(1.0)),
        )]
    });
    let [ours, analyzer] = rounds.last();
    further_questions(dump, "it", ours, "Shop$Order");

    // The peer's owner is the class with the static, and ours is the object in it. So theirs also retains the
    // class object.
    let our_owners = owners(ours, "/heap/owners", "/path/0", "retained_bytes");
    let their_owners = owners(analyzer, "/top/biggest_objects", "/display_class", "retained");
    let is_same = |((our_name, our_bytes), (their_name, their_bytes)): (&(String, u64), &(String, u64))| {
        our_name == their_name && our_bytes.abs_diff(*their_bytes) < 1000
    };
    let list = |owners: &[(String, u64)]| {
        owners.iter().map(|(name, bytes)| format!("`{name}` {bytes}")).collect::<Vec<_>>().join(", ")
    };
    report(
        "the largest owners, with retained bytes",
        "the same as hprof-analyzer's",
        &list(&our_owners),
        &list(&their_owners),
        our_owners.iter().zip(&their_owners).filter(|&pair| is_same(pair)).count() == OWNERS,
    );
}

/// The class and retained bytes of the first rows of a list in a JSON report.
fn owners(run: &Cost, list: &str, name: &str, bytes: &str) -> Vec<(String, u64)> {
    let document: Value = serde_json::from_str(&run.stdout).expect("a JSON report");
    let rows = document.pointer(list).and_then(Value::as_array).expect("a list of owners");
    let owner = |row: &Value| {
        let class = row.pointer(name)?.as_str()?.trim_end_matches(".ALL");
        Some((class.to_owned(), row[bytes].as_u64()?))
    };
    rows.iter().take(OWNERS).map(|row| owner(row).expect("a name and a size")).collect()
}
