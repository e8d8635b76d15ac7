//! Each export is read by a program that is not ours.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use hprofrs_model::{Fact, Measure, Values};
use hprofrs_test_support::{Jdk, finish, hotspot, hotspots, skip, tool, tools_dir, workspace};
use serde_json::Value;

use crate::fixtures::*;

/// [`everything`], and 20 samples that `cutoff` dropped.
fn exported(arguments: &str) -> Folder {
    let mut profile = everything();
    profile.run.sections[0].rows.unlisted.weight = 20;
    let folder = Folder::with(profile);
    folder.stdout(&format!("hprofrs convert app.hprof -o out {arguments}"));
    folder
}

#[test]
fn folded_stacks_have_lines_threads_and_classes_on_request() {
    let folded = |arguments| exported(&format!("--to folded {arguments}")).stdout("cat out");
    assert_eq!(
        folded(""),
        "<lost>.below_cutoff 20\n<lost>.unknown_java 5\na.App.main;a.App.hot 60\na.App.main;a.App.warm 10\n\
         a.Worker.run;a.App.parse;a.App.parse 25\n"
    );
    assert_eq!(folded("--lines --group-by thread --frame warm"), "main;a.App.main:5;a.App.warm:20 10\n");
    assert_eq!(folded("--metric live"), "a.App.main;a.App.leak;a.Entry 500000\n");
    assert_eq!(folded("--metric locks"), "a.Worker.run;a.Gate 40000\n");
    let message = Folder::with(app()).refusal("hprofrs convert app.hprof --to folded --metric live");
    assert_says(&message, &["--metric live", "heap=sites", "it has cpu"]);
}

#[test]
fn inferno_draws_folded_stacks() {
    let Some(inferno) = tool("inferno-flamegraph") else { return };
    let folder = exported("--to folded --group-by thread");
    let drawn = finish(Command::new(inferno).arg(folder.path("out"))).succeeded();
    assert_eq!(drawn.stderr, "");
    for title in ["all (120 samples", "main (70 samples", "a.App.hot (60 samples", "pool-# (30 samples"] {
        assert!(drawn.stdout.contains(&format!("<title>{title}")), "{title}");
    }
}

#[test]
fn go_reads_pprof() {
    let Some(go) = tool("go") else { return };
    let folder = exported("--to pprof");
    let pprof = |arguments: &str| {
        let mut command = Command::new(&go);
        finish(command.args(["tool", "pprof"]).args(arguments.split(' ')).arg(folder.path("out")))
            .succeeded()
            .stdout
    };
    let top = pprof("-top");
    assert_says(&top, &["Type: cpu", "of 1200ms total", "600ms 50.00% 50.00% 600ms 50.00% a.App.hot"]);
    assert_says(&top, &["<lost>.below_cutoff", "700ms 58.33% a.App.main"]);
    assert_says(&pprof("-top -lines -sample_index=samples"), &["40 33.33%", "a.App.hot Source.java:31"]);
    assert_says(&pprof("-top -tagfocus=thread=pool"), &["accounting for 300ms"]);
    assert_says(&pprof("-top -unit=B -sample_index=alloc_space"), &["of 6000600000B total", "Arrays.copyOf"]);
    assert_says(&pprof("-tags -sample_index=inuse_objects"), &["class", "5000", "a.Entry"]);
    assert_says(&pprof("-top -sample_index=delay"), &["40ms", "a.Worker.run"]);
    assert_says(&pprof("-top -sample_index=wall"), &["2s", "java.lang.Thread.sleep"]);
    assert_says(&pprof("-top -sample_index=calls"), &["of 3 total", "a.App.hot"]);
}

#[test]
fn the_jdk_prints_jfr() {
    let folder = exported("--to jfr && mv out out.jfr");
    for jdk in hotspots(11) {
        let jfr = |arguments: &[&str]| {
            finish(jdk.tool("jfr").args(arguments).arg(folder.path("out.jfr"))).succeeded().stdout
        };
        let printed = jfr(&["print"]);
        assert_says(&printed, &["sampledThread = \"main\"", "a.App.warm() line: 20 a.App.main() line: 5"]);
        assert_says(&printed, &["objectClass = byte[]", "weight = 5.6 GB"]);

        let recording: Value = serde_json::from_str(&jfr(&["print", "--json"])).unwrap();
        let events = |kind: &'static str| {
            let all = recording["recording"]["events"].as_array().unwrap().iter();
            all.filter(move |event| event["type"] == kind).map(|event| &event["values"])
        };
        let is_hot = |event: &&Value| event["stackTrace"]["frames"][0]["method"]["name"] == "hot";
        assert_eq!(events("jdk.ExecutionSample").count(), 120, "{jdk}");
        assert_eq!(events("jdk.ExecutionSample").filter(is_hot).count(), 60);
        let bytes = events("jdk.ObjectAllocationSample").map(|event| event["weight"].as_u64().unwrap());
        assert_eq!(bytes.sum::<u64>(), 6_000_600_000);
        assert_eq!(events("jdk.JavaMonitorEnter").count(), 9);
    }
}

/// What `jfr` prints of the folder's `app.hprof`, once that is converted.
fn jfr_of(folder: &Folder, jdk: &Jdk, options: &str, arguments: &str) -> String {
    folder.stdout(&format!("hprofrs convert app.hprof --to jfr -o out.jfr {options}"));
    let mut jfr = jdk.tool("jfr");
    jfr.args(["-J-XX:TieredStopAtLevel=1", "-J-Duser.timezone=UTC"]).args(arguments.split(' '));
    finish(jfr.arg(folder.path("out.jfr"))).succeeded().stdout
}

fn jfr_events(folder: &Folder, jdk: &Jdk, options: &str) -> Vec<Value> {
    let mut recording: Value = serde_json::from_str(&jfr_of(folder, jdk, options, "print --json")).unwrap();
    serde_json::from_value(recording["recording"]["events"].take()).unwrap()
}

/// Since [`START_MS`], within its first minute.
fn second_of(event: &Value) -> f64 {
    let time = event["values"]["startTime"].as_str().unwrap().strip_prefix("2026-01-01T00:00").unwrap();
    time.trim_matches([':', 'Z']).parse().unwrap_or(0.0)
}

#[test]
fn a_pool_in_jfr_lasts_as_long_as_its_run_and_has_its_states() {
    let Some(jdk) = hotspot(21) else { return };
    let pool =
        ["sleep", "wait", "park", "monitor", "native"].map(|it| format!("pool-#|a.B.run <waiting>.{it}"));
    let mut profile = Builder::new("pool");
    for busy in [95, 105, 100] {
        let rows = pool.iter().map(|trace| (trace.as_str(), 200)).chain([("main|a.B.main", busy)]);
        profile = profile.section(Measure::Wall, 1000, &Vec::from_iter(rows));
    }
    // Two waits that began in an earlier slice.
    let gate = profile.place(Some("a.Gate"), "pool-#|a.B.enter");
    profile.slice(Measure::Locks, Some(2)).rows.add(gate, Values::new(5_000_000_000, 2));
    let folder = Folder::with(profile);

    let (mut states, mut threads) = (BTreeMap::new(), BTreeMap::new());
    let events = jfr_events(&folder, jdk, "");
    assert!(events.iter().all(|event| second_of(event) < 3.001));
    for event in events.iter().filter(|event| event["type"] == "jdk.ExecutionSample") {
        *states.entry(event["values"]["state"].as_str().unwrap()).or_insert(0) += 1;
        let thread = &event["values"]["sampledThread"];
        let thread = (thread["javaName"].as_str().unwrap(), thread["javaThreadId"].as_u64().unwrap());
        threads.entry(thread).or_insert_with(BTreeSet::new).insert((second_of(event) * 100.0).round() as u64);
    }
    let expected = [
        ("STATE_BLOCKED_ON_MONITOR_ENTER", 600),
        ("STATE_IN_OBJECT_WAIT", 600),
        ("STATE_PARKED", 600),
        ("STATE_RUNNABLE", 300),
        ("STATE_SLEEPING", 1200),
    ];
    assert_eq!(states, BTreeMap::from(expected));
    // Ten threads in the pool, each of which has a sample in every interval.
    let intervals = |name| Vec::from_iter(threads.iter().filter(|it| it.0.0 == name).map(|it| it.1.len()));
    assert_eq!(intervals("pool-#"), [300; 10]);
    assert_eq!(intervals("main"), [300]);
    let waits = events.iter().filter(|event| event["type"] == "jdk.JavaMonitorEnter");
    assert_eq!(Vec::from_iter(waits.map(|event| (second_of(event) * 1000.0).round())), [500.0; 2]);
    assert_says(&jfr_of(&folder, jdk, "", "summary"), &["Duration: 3 s"]);
}

#[test]
fn jfr_weighs_sites_by_live_bytes_on_request() {
    let Some(jdk) = hotspot(21) else { return };
    let events = jfr_events(&Folder::with(everything()), jdk, "--metric live");
    let sum = |kind: &str, field: &str| -> u64 {
        let events = events.iter().filter(|event| event["type"] == kind);
        events.map(|event| event["values"][field].as_u64().unwrap()).sum()
    };
    assert_eq!(sum("jdk.ObjectAllocationSample", "weight"), 500_000);
    assert_eq!([sum("jdk.ObjectCount", "totalSize"), sum("jdk.ObjectCount", "count")], [500_000, 5000]);
}

#[test]
fn every_view_of_jfr_that_applies_shows_the_profile() {
    let folder = Folder::with(everything().fact(Fact::Pid, "4711").fact(Fact::Jvm, "Some VM 21"));
    for jdk in hotspots(21) {
        let views = jfr_of(&folder, jdk, "", "view --width 120 all-views");
        for pieces in [
            &["JVM Information", "PID: 4,711", "Name: Some VM 21", "Program Arguments: a.App"][..],
            &["Recording Information", "Length of Recorded Events: 2.00 s"],
            &["the Most", "a.App.hot() 60 60.00%"],
            &["Allocation by Class", "byte[] 99.99%"],
            &["Allocation by Site", "java.util.Arrays.copyOf() 99.99%"],
            &["Allocation by Thread", "main 100.00%"],
            &["Contention by Thread", "pool-# 9 4.44 ms"],
            &["Contention by Lock Class", "a.Gate 9 4.44 ms"],
            &["Contention by Site", "a.Worker.run() 9 4.44 ms"],
            &["Contention by Monitor Address", "0x00000000 a.Gate"],
            &["Latencies by Type", "Java Monitor Blocked 9 4.44 ms", "40.0 ms"],
            &["Objects Occupying", "a.Entry 5,000 488.3 kB"],
            &["Event Types by Count", "Method Profiling Sample 100"],
        ] {
            assert_says(&views, pieces);
        }
    }
}

/// Debian's VisualVM is built without its reader of recordings, which is this parser.
#[test]
fn the_parser_of_visualvm_and_mission_control_reads_jfr() {
    let (Some(jdk), libraries) = (hotspot(17), tools_dir().join("jmc")) else { return };
    if !libraries.is_dir() {
        return skip("Mission Control's parser is not installed");
    }
    let folder = exported("--to jfr");
    let classes = jdk.compile(&workspace().join("jvm-tests/programs/jfr"));
    let class_path = format!("{}:{}/*", classes.display(), libraries.display());
    let read = finish(jdk.tool("java").args(["-cp", &class_path, "ReadWithJmc"]).arg(folder.path("out")))
        .succeeded();
    assert_eq!(read.stderr, "");
    assert_eq!(read.value("jdk.ExecutionSample/a.App.hot"), 60.0);
    assert_eq!(read.value("jdk.ExecutionSample/<lost>.below_cutoff"), 20.0);
    assert_eq!(read.value("jdk.ObjectAllocationSample/a.App.leak"), 2.0);
    assert_eq!(read.value("jdk.JavaMonitorEnter/a.Worker.run"), 9.0);
}

#[test]
fn jfr_refuses_what_it_cannot_hold() {
    let refusal = |profile| Folder::with(profile).refusal("hprofrs convert app.hprof --to jfr -o out");
    assert_says(
        &refusal(Builder::new("vast").second(&[("a.B.main", 1 << 36)])),
        &["too many", "50000000", "--to pprof"],
    );
    let crowd = Builder::new("crowd").section(Measure::Wall, 10, &[("a.B.main", 2_000_000)]);
    assert_says(&refusal(crowd), &["too many threads", "1000000"]);
    let times =
        Folder::with(everything()).refusal("hprofrs convert app.hprof --to jfr --metric times -o out");
    assert_says(&times, &["no event for --metric times"]);
    assert_says(&refusal(Builder::new("times").calls("a.B.main", 1, 1)), &["--metric times", "--to pprof"]);
}
