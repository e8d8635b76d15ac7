//! Every call is counted once, under the right callers.

use hprofrs_jvm_tests::{Scene, Stacks};
use hprofrs_test_support::{Running, finish, hotspot, hprofrs, jdks};
use serde_json::Value;

use crate::{assert_warns, calls, figure, warnings};

/// `Counted` runs its rounds on two threads.
#[track_caller]
pub fn assert_counted(report: &Value, rounds: u64, what: &str) {
    let all = 2 * rounds;
    for (method, expected) in [
        ("Counted.main", 1),
        ("Counted.<clinit>", 1),
        ("Counted.start", 1),
        ("Counted.rounds", 2),
        ("Counted.fib", 2 * 177),
        ("Counted.round", all),
        ("Counted.dense", all),
        ("Counted.loopsToItsStart", all),
        ("Counted$Derived.<init>", 2 * all),
        ("Counted.checked", all),
        ("Counted$Base.<init>", all * 4 / 5),
        ("Counted.thrower", 3 * all),
        ("Counted.recovered", all + all * 2 / 5),
        ("Counted.lambda$round$0", all),
        ("Counted$Shape.sides", all),
        ("Counted$Shape.corners", all),
    ] {
        assert_eq!(calls(report, method), expected, "{what}: {method}");
    }
}

#[test]
fn calls_are_exact_on_every_jvm_in_both_formats() {
    // Enough for the optimising compiler to take over.
    const ROUNDS: u64 = 15_000;
    for (jdk, file) in jdks(8).into_iter().zip(["a.hprof", "a.txt"].into_iter().cycle()) {
        let scene = Scene::default();
        let ran =
            scene.run(jdk, "calls", &format!("cpu=times,depth=4,file={file}"), &format!("Counted {ROUNDS}"));
        let plain = finish(jdk.java("calls").args(["Counted", &ROUNDS.to_string()]));
        assert_eq!(ran.stdout, plain.succeeded().stdout, "{jdk}");
        assert!(ran.stderr.contains("wrote"), "{jdk}: {}", ran.stderr);
        scene.assert_whole(file);
        let report = scene.report(file);
        assert_counted(&report, ROUNDS, &jdk.to_string());
        assert!(calls(&report, "java.lang.StringBuilder.<init>") > 0, "{jdk}: a class older than the agent");
        assert!(!warnings(&report).iter().any(|warning| warning.contains("leaves out")), "{jdk}");

        // After an exception, whether from before, from within or without `super(...)`.
        let stacks = Stacks::of(&scene.path(file), &["--metric", "times"]).0;
        let recovered = stacks.iter().filter(|stack| stack.leaf() == "Counted.recovered");
        for stack in recovered.chain(stacks.iter().filter(|stack| stack.leaf() == "Counted.dense")) {
            let callers = &stack.frames[..stack.frames.len() - 1];
            assert!(
                callers.ends_with(&["Counted.rounds".into(), "Counted.round".into()]),
                "{jdk}: {stack:?}"
            );
        }
        let threads =
            stacks.iter().filter(|stack| stack.leaf() == "Counted.round").map(|stack| &*stack.thread);
        let mut threads: Vec<&str> = threads.collect();
        threads.sort_unstable();
        assert_eq!(threads, ["main", "other"], "{jdk}");
    }
}

#[test]
fn include_narrows_the_classes() {
    let Some(jdk) = hotspot(21) else { return };
    let scene = Scene::default();
    scene.run(jdk, "calls", "cpu=times,include=Counted$D,include=java.lang.StringB", "Counted 100");
    let report = scene.report("java.hprof");
    assert_eq!(calls(&report, "Counted$Derived.<init>"), 400);
    assert!(calls(&report, "java.lang.StringBuilder.<init>") >= 100);
    for row in report["times"].as_array().unwrap() {
        let name = row["name"].as_str().unwrap();
        assert!(name.starts_with("Counted$Derived.") || name.starts_with("java.lang.StringB"), "{name}");
    }
}

#[test]
fn depth_changes_the_traces_and_not_the_counts() {
    let Some(jdk) = hotspot(21) else { return };
    let scene = Scene::default();
    scene.run(jdk, "calls", "cpu=times,include=Branching,depth=1", "Branching 10");
    let report = scene.report("java.hprof");
    assert_eq!([calls(&report, "Branching.left"), calls(&report, "Branching.right")], [1023; 2]);
    // Their recursion is out of sight, and still counts once.
    assert!(figure(&report, "Branching.left", "total_ms") <= figure(&report, "Branching.main", "total_ms"));

    scene.run(jdk, "calls", "cpu=times,include=Branching,depth=0,thread=n", "Branching 10");
    let rows = &scene.report("java.hprof")["times"];
    assert_eq!((rows.as_array().unwrap().len(), &rows[0]["calls"]), (1, &2047.into()));
}

#[test]
fn a_million_distinct_stacks_are_all_counted_in_little_memory() {
    let Some(jdk) = hotspot(21) else { return };
    let scene = Scene::default();
    scene.run(jdk, "calls", "cpu=times,include=Branching,maxmemory=8m", "Branching 19");
    let report = scene.report("java.hprof");
    assert_eq!([calls(&report, "Branching.left"), calls(&report, "Branching.right")], [(1 << 19) - 1; 2]);
    assert_warns(&report, "every call is still counted");
    assert!(scene.path("java.hprof").metadata().unwrap().len() < 8 << 20);
}

#[test]
fn virtual_threads_keep_their_stacks_from_carrier_to_carrier() {
    for jdk in jdks(21) {
        let scene = Scene::default();
        scene.run(
            jdk,
            "calls-virtual",
            "cpu=times,depth=3",
            "-Djdk.virtualThreadScheduler.parallelism=4 Hopping 500",
        );
        let report = scene.report("java.hprof");
        let found = ["task", "hop", "leaf"].map(|method| calls(&report, &format!("Hopping.{method}")));
        assert_eq!(found, [500, 2500, 5000], "{jdk}");
        assert!(figure(&report, "Hopping.hop", "total_ms") >= 2500.0 * 4.9, "{jdk}");
        let stacks = Stacks::of(&scene.path("java.hprof"), &["--metric", "times"]).0;
        let calls = stacks.iter().flat_map(|stack| stack.frames.windows(2));
        let mut pairs = std::collections::BTreeSet::from_iter(calls.map(|pair| [&*pair[0], &*pair[1]]));
        pairs.retain(|&[caller, callee]| {
            caller != "<truncated>.stack" && ["Hopping.hop", "Hopping.leaf"].contains(&callee)
        });
        // The leaf may take no time at all, and then has no row here.
        pairs.remove(&["Hopping.hop", "Hopping.leaf"]);
        assert_eq!(Vec::from_iter(pairs), [["Hopping.task", "Hopping.hop"]], "{jdk}");
    }
}

#[test]
fn a_late_start_rewrites_what_is_loaded_and_an_early_end_harms_nothing() {
    for jdk in jdks(8) {
        let scene = Scene::default();
        let owner = std::fs::File::create(scene.path("owner")).unwrap();
        owner.lock().unwrap();
        let modes = if jdk.version == 8 { "cpu=times,heap=sites" } else { "cpu=times" };
        let options = format!("{modes},include=Isolated,delay=0.5,owner=owner,flush=0.1");
        let mut running = Running::start(&mut scene.java(jdk, "calls", &options, "Isolated wait"));
        running.wait_for_output("too new");
        let mut turns = 0;
        let mut take_turn = |running: &mut Running| {
            running.send_line("");
            turns += 1;
            running.wait_until("a turn", |running| running.stdout().matches("ran\n").count() == turns);
            std::thread::sleep(std::time::Duration::from_millis(30));
            assert!(turns < 2000, "{jdk}");
        };
        // Each turn makes a plug-in and runs it, and runs the first one too.
        let runs_of_the_first = || {
            let report = finish(hprofrs().args(["report", "--json"]).arg(scene.path("java.hprof"))).stdout;
            let report = serde_json::from_str(&report).unwrap_or_default();
            calls(&report, "Isolated$Plugin.run").saturating_sub(calls(&report, "Isolated$Plugin.<init>"))
        };
        while runs_of_the_first() < 3 {
            take_turn(&mut running);
        }
        drop(owner);
        while !running.stderr().contains("wrote") {
            take_turn(&mut running);
        }
        // Through the time in which the classes are restored.
        (0..10).for_each(|_| take_turn(&mut running));
        assert!(!running.wait().succeeded().stdout.contains("refused"), "{jdk}");
    }
}
