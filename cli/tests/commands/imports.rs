//! Folded stacks and pprof as inputs, our own exports read back, and `diff` across tools.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use fastrand::Rng;
use hprofrs_analysis::{Aggregate, Collection, Detail, Selection};
use hprofrs_formats::{Export, folded, import, jfr, pprof};
use hprofrs_model::{Fact, Measure, Profile, Values};
use hprofrs_test_support::{finish, tool, workspace};

use crate::fixtures::*;
use crate::peers::{assert_as_go_reads, read};

fn with_text(text: &str) -> Folder {
    let folder = Folder::new();
    fs::write(folder.path("in"), text).unwrap();
    folder
}

#[test]
fn each_tools_folded_stacks_are_read_in_our_spelling() {
    for (given, expected) in [
        // async-profiler
        (
            "[main tid=7];a/App.main_[0];a/App.hot:12_[j];jlong_arraycopy 5\n[main tid=8];a/App.main(I)V_[i] 2\n",
            "main;a.App.main 2\nmain;a.App.main;a.App.hot:12;jlong_arraycopy 5\n",
        ),
        // perf's scripts
        (
            "java;Ljava/lang/Thread:::run_[j];[libz.so.1];std::map<int, long>::at;sys_read_[k] 250000\r\n\r\n",
            "(no thread);java;java.lang.Thread.run;[libz.so.1];std::map<int, long>::at;sys_read 250000\n",
        ),
        // py-spy, which has lines without a frame
        (
            "process 7:\"python -c import a; a.run(key=1); exit()\";thread (0x7F): MainThread;<module> (a.py:9);f (lib/b.py:3) 4\n",
            "MainThread;process 7;<module> (a.py):9;f (lib/b.py):3 4\n",
        ),
        ("# a comment\na;b\t1\na; b  2.0\rc 4", "(no thread);a;b 3\n(no thread);c 4\n"),
    ] {
        let folded =
            with_text(given).sh("hprofrs convert in --to folded --lines --group-by thread").succeeded();
        assert_eq!(folded.stdout, expected);
        assert_says(&folded.stderr, &["neither what they count nor what their sampler could not see"]);
    }
}

#[test]
fn lines_that_are_no_folded_stacks_are_told() {
    let folder = with_text("a;b 1\na;c 2\na;d 1,200\na;e 3\n");
    assert_says(
        &folder.sh("hprofrs check in").exited_with(1).stdout,
        &["holds 6 CPU samples", "at byte 12: line 3"],
    );
    assert_says(
        &with_text("a;b 1 2\na;c 3 4\n").refusal("hprofrs convert in --to folded"),
        &["differential", "hprofrs diff"],
    );
    assert_says(&with_text("a;b 99999999999999999999\n").refusal("hprofrs report in"), &["refused", "2^63"]);
    for other in ["said; 3\nthe 12\nto;do 1\nword 7\n", "spark.executor.cores 4\n"] {
        assert_says(&with_text(other).refusal("hprofrs report ."), &["no profile in this folder"]);
    }
}

#[test]
fn gos_own_profiles_have_what_go_counts() {
    let Some(go) = tool("go") else { return };
    let folder = Folder::new();
    let program = workspace().join("jvm-tests/programs/go/profiled.go");
    finish(Command::new(go).arg("run").arg(program).current_dir(folder.path(""))).succeeded();
    for (file, measure, sample_type) in [
        ("cpu", Measure::Cpu, "samples"),
        ("heap", Measure::Allocated, "alloc_space"),
        ("heap", Measure::Live, "inuse_space"),
        ("block", Measure::Locks, "delay"),
    ] {
        assert!(assert_as_go_reads(&folder.path(file), measure, sample_type) > 0, "{sample_type}");
    }
    assert_says(&folder.stdout("hprofrs report cpu"), &["Recorder pprof", "samples of 10 ms", "main.main"]);
    let cut = folder.sh("gzip -dc <cpu | head -c -3 | hprofrs check -").exited_with(1).stdout;
    assert_says(&cut, &["CPU samples", "at byte", "cut short"]);
}

#[test]
fn exports_beside_their_recording_do_not_count_again() {
    let folder = Folder::with(everything().fact(Fact::Pid, "7"));
    folder.stdout("for to in jfr pprof folded; do hprofrs convert app.hprof --to $to -o made.$to; done");
    let samples = |inputs| folder.report(inputs)["cpu"]["samples"].as_u64().unwrap();
    assert_eq!(
        [".", "app.hprof made.jfr", ". made.folded", "made.folded ."].map(samples),
        [100, 100, 200, 200]
    );
    assert_says(&folder.sh("hprofrs report .").stderr, &["is left out", "give it by name"]);
    folder.stdout("mkdir only && cp made.folded only/a && cp made.folded only/b");
    assert_eq!(samples("only"), 200);
}

#[test]
fn diff_across_tools_matches_names_and_says_what_it_cannot_compare() {
    let ours = Builder::new("ours")
        .second(&[
            ("a.App.main a.App$$Lambda$1.0x10.run a.App.hot", 6000),
            ("a.App.main a.App.warm", 4000),
            ("<jvm>.GC", 10_000),
        ])
        .site("byte[]", "a.App.main", 0, 100);
    let folder = Folder::with(ours);
    let theirs = |hot: u64| {
        let stacks = format!(
            "start_thread;a/App.main_[0];a/App$$Lambda$7/0x99.run_[i];a/App.hot_[j];memcpy {hot}\n\
             start_thread;a/App.main_[0];a/App.warm_[j] 4000\nstart_thread;G1ConcurrentMark::run 2500\n"
        );
        fs::write(folder.path("theirs"), stacks).unwrap();
        folder.sh("hprofrs diff --json --fail-above 10 app.hprof theirs")
    };
    let same = theirs(6000).succeeded();
    let pieces = [
        "hprof is compared with folded stacks",
        "50% of the CPU time before and 20% after",
        "allocated bytes",
    ];
    assert_says(&same.stderr, &pieces);
    assert_says(&same.stdout, &["a.App.hot"]);
    assert!(!same.stdout.contains("memcpy") && !same.stdout.contains("<jvm>"));
    theirs(9000).exited_with(1);
}

fn random_profile(random: &mut Rng) -> Profile {
    const CLASSES: [&str; 6] = ["a.B", "Plain", "a.B$1", "a.B$$Lambda$7.0x0000c", "ü.Größe", "<native>"];
    const METHODS: [&str; 5] = ["run", "<init>", "lambda$main$0", "récursif", "𝒳"];
    let trace = |random: &mut Rng| {
        let frames = (0..random.usize(0..9)).map(|_| {
            let line = random.choice([":1", ":70000", ""]).unwrap();
            format!("{}.{}{line} ", random.choice(CLASSES).unwrap(), random.choice(METHODS).unwrap())
        });
        let frames = frames.collect::<String>();
        random.choice(["", "main|", "say \"hi\", (now)|", "pool-#|"]).unwrap().to_owned() + &frames
    };
    let mut profile = Builder::new("random");
    for _ in 0..random.usize(1..4) {
        for clock in [Measure::Cpu, Measure::Wall] {
            let rows = Vec::from_iter((0..random.usize(1..9)).map(|_| (trace(random), random.u64(1..20))));
            profile = profile.section(clock, 1000, &Vec::from_iter(rows.iter().map(|row| (&*row.0, row.1))));
        }
        let class = random.choice(["int[][]", "a.B", "a.B[]"]).unwrap();
        profile = profile.site(class, &trace(random), random.u64(100..1 << 33), random.u64(1 << 33..1 << 40));
        profile = profile.lock("a.Gate", &trace(random), random.u64(1..5), random.u64(1..999));
        profile = profile.calls(&trace(random), 5, random.u64(1..999));
    }
    let Builder { symbols, run, .. } = profile.interval_ms(Some(random.u64(1..30)));
    Profile { symbols, runs: vec![run] }
}

fn add_up(profile: Profile) -> Aggregate {
    let mut collection = Collection::new(Selection::default(), Vec::new());
    collection.add(profile, "random").unwrap();
    collection.conclude();
    collection.aggregate(Detail::Timeline).unwrap()
}

/// A measure's interval, and its figures by thread, class and stack with lines.
fn figures(sum: &Aggregate, measure: Measure, has_counts: bool) -> (Option<u64>, BTreeMap<String, Values>) {
    let (symbols, mut figures) = (&sum.symbols, BTreeMap::<_, Values>::new());
    for (site, values) in sum.whole.rows(measure) {
        let frames = symbols.frames_of(site.trace).iter().map(|&frame| symbols.frame(frame));
        let frames = Vec::from_iter(frames.map(|frame| (symbols.qualified_name(frame.method), frame.line)));
        let thread = symbols.trace(site.trace).thread.map(|thread| symbols.thread_name(thread));
        let values = Values { count: if has_counts { values.count } else { 0 }, ..values };
        *figures.entry(format!("{thread:?} {} {frames:?}", symbols.class_of(site))).or_default() += values;
    }
    (sum.whole.get(measure).unwrap().sample_ns(), figures)
}

fn exported(profile: &Profile, kind: import::Kind, measure: Measure) -> Vec<u8> {
    let (export, mut bytes) =
        (Export::new(add_up(profile.clone()), Some(measure), false).unwrap(), Vec::new());
    match kind {
        import::Kind::Jfr => bytes = jfr::encode(&export).unwrap(),
        import::Kind::Pprof => pprof::write(&export, &mut bytes).unwrap(),
        import::Kind::Folded => folded::write(&export, true, &mut bytes).unwrap(),
    }
    bytes
}

#[test]
fn what_is_exported_and_read_back_is_unchanged() {
    use Measure::*;
    use import::Kind;
    let folder = Folder::new();
    for seed in 0..40 {
        let profile = random_profile(&mut Rng::with_seed(seed));
        let back = |kind, measure| {
            fs::write(folder.path("out"), exported(&profile, kind, measure)).unwrap();
            read(&folder.path("out"))
        };
        let original = add_up(profile.clone());
        for (kind, leading, measures) in [
            (Kind::Pprof, Cpu, &[Cpu, Wall, Allocated, Live, Locks, Calls][..]),
            (Kind::Jfr, Cpu, &[Cpu, Allocated, Locks]),
            (Kind::Jfr, Wall, &[Wall]),
            (Kind::Jfr, Live, &[Live]),
        ] {
            let again = add_up(back(kind, leading));
            for &measure in measures {
                // JFR has no field for the number of objects.
                let has_counts = kind == Kind::Pprof || measure == Locks;
                let [before, after] = [&original, &again].map(|sum| figures(sum, measure, has_counts));
                assert_eq!(after, before, "{measure:?} in {kind:?}, seed {seed}");
            }
        }
        // Folded stacks have only text and a count.
        for measure in [Cpu, Allocated] {
            let [before, after] =
                [(&profile, measure), (&back(Kind::Folded, measure), Cpu)].map(|(profile, measure)| {
                    String::from_utf8(exported(profile, Kind::Folded, measure)).unwrap()
                });
            assert_eq!(after, before, "{measure:?}, seed {seed}");
        }
    }
}

/// Without gzip, whose checksum would catch every change.
fn plain_exports() -> [(import::Kind, Vec<u8>); 3] {
    let profile = random_profile(&mut Rng::with_seed(1));
    [import::Kind::Jfr, import::Kind::Pprof, import::Kind::Folded].map(|kind| {
        let (bytes, mut plain) = (exported(&profile, kind, Measure::Cpu), Vec::new());
        let is_packed = std::io::copy(&mut flate2::read::GzDecoder::new(&bytes[..]), &mut plain).is_ok();
        (kind, if is_packed { plain } else { bytes })
    })
}

fn import(kind: import::Kind, mut bytes: &[u8]) -> import::Imported {
    let mut read_at =
        |offset: u64, into: &mut [u8]| std::io::Read::read(&mut &bytes[offset as usize..], into).unwrap();
    match kind {
        import::Kind::Jfr => import::jfr::read(&mut read_at, bytes.len() as u64, &|_| true),
        import::Kind::Pprof => import::pprof::read(&mut bytes, &|_| true),
        import::Kind::Folded => import::folded::read(&mut bytes, &|_| true),
    }
}

#[test]
fn mutated_files_are_survived_and_mostly_noticed() {
    let mut random = Rng::with_seed(24);
    for (kind, original) in plain_exports() {
        let mut noticed = 0;
        for _ in 0..500 {
            let mut bytes = original.clone();
            for _ in 0..random.usize(1..5) {
                let at = random.usize(..bytes.len());
                let end = bytes.len().min(at + random.usize(1..12));
                match random.u8(..6) {
                    0 => drop(bytes.drain(at..end)),
                    1 => bytes[at..end].fill(random.choice([0xff, 0, b'\n']).unwrap()),
                    _ => bytes[at] = random.u8(..),
                }
            }
            let imported = import(kind, &bytes);
            noticed += usize::from(imported.flaws.iter().any(|flaw| flaw.is_damage));
            add_up(imported.profile);
        }
        assert!(noticed > 50, "only {noticed} mutations of {kind:?} were noticed");
    }
}

#[test]
fn a_recording_cut_anywhere_is_damaged_and_has_nothing_false() {
    let [(kind, chunk), ..] = plain_exports();
    let samples = |imported: import::Imported| add_up(imported.profile).whole.total(Measure::Cpu);
    let (whole, twice) = (samples(import(kind, &chunk)), chunk.repeat(2));
    let mut most = whole;
    for length in (chunk.len() + 1..twice.len()).step_by(17) {
        let imported = import(kind, &twice[..length]);
        assert!(
            imported.flaws.iter().any(|flaw| flaw.is_damage && flaw.offset >= Some(chunk.len() as u64)),
            "{length}"
        );
        let before = std::mem::replace(&mut most, samples(imported));
        assert!((before..=2 * whole).contains(&most), "{length}");
    }
    assert_eq!(most, 2 * whole);
}
