use hprofrs_model::{Deadlock, DeadlockedThread, Fact, Liveness, LockKind, Measure};
use hprofrs_test_support::reference_data;
use serde_json::json;

use crate::fixtures::*;

#[test]
fn json_has_every_kind_of_data() {
    let mut profile = everything();
    profile.run.labels.insert("build".into(), "42".into());
    profile.run.losses.insert("allocation".into(), 7);
    let report = Folder::with(profile).report("app.hprof");
    let cpu = &report["cpu"];
    assert_eq!((&cpu["samples"], &cpu["interval_ms"]), (&json!(100), &json!(10)));
    assert_eq!(cpu["methods"][0], json!({"name": "a.App.hot", "self": 60, "total": 60}));
    assert_eq!(method(cpu, "a.App.main"), (0, 70));
    assert_eq!(method(cpu, "a.App.parse"), (25, 25), "recursion counts once");
    assert_eq!(cpu["lines"][0], json!({"name": "a.App.hot", "file": "Source.java", "line": 31, "self": 40}));
    assert_eq!(report["wall"]["samples"], 200);
    assert_eq!(
        report["sites"][0],
        json!({"class": "a.Entry", "stack": ["a.App.leak", "a.App.main"], "lines": [60, 6], "estimated": false,
               "live_bytes": 500_000, "live_objects": 5000, "bytes": 600_000, "objects": 6000})
    );
    assert_eq!(report["allocation"]["bytes"], 6_000_600_000u64);
    assert_eq!(report["times"], json!([{"name": "a.App.hot", "calls": 3, "self_ms": 12, "total_ms": null}]));
    assert_eq!(
        report["locks"],
        json!([{"class": "a.Gate", "stack": ["a.Worker.run"], "lines": [9], "count": 9, "ms": 40}])
    );
    let run = &report["runs"][0];
    assert_eq!((&run["facts"]["main"], &run["unfinished"]), (&json!("a.App"), &json!(false)));
    assert_eq!((&run["labels"], &run["losses"]), (&json!({"build": "42"}), &json!({"allocation": 7})));
    assert_eq!(report["warnings"], json!([]));
}

#[test]
fn json_leaves_out_what_was_not_recorded() {
    let report = Folder::with(app()).report("app.hprof");
    assert_eq!(Vec::from_iter(report.as_object().unwrap().keys()), ["cpu", "runs", "warnings"]);
}

#[test]
fn text_ranks_methods_lines_sites_and_losses() {
    let text = Folder::with(everything().killed()).stdout("hprofrs report --all app.hprof");
    assert_says(
        &text,
        &[
            "unfinished",
            "CPU 1.00 s in 100 samples of 10 ms",
            "CPU: methods by self time self samples time total method 60.0% 60 600 ms 60.0% a.App.hot",
            "CPU: methods by total time total samples time self method 70.0% 70 700 ms 0.0% a.App.main",
            "CPU: hottest lines self samples time line 40.0% 40 400 ms a.App.hot(Source.java:31)",
            "Wall: methods by self time",
            "Sites by live bytes share live objects allocated class allocated at 100.0% 488.28 KiB 5,000",
            "Sites by allocated bytes",
            "5.59 GiB 60,000,000 0 B byte[] java.util.Arrays.copyOf(Source.java:9) from a.App.churn(Source.java:50)",
            "40 ms 9 a.Gate a.Worker.run(Source.java:9)",
            "12 ms 3 a.App.hot",
            "Lost",
            "5.0% 50 ms CPU time <lost>.unknown_java",
        ],
    );
}

#[test]
fn library_time_is_charged_to_the_programs_own_methods() {
    let folder = Folder::with(Builder::new("own").second(&[
        ("a.App.main a.App.clean java.lang.String.replaceAll java.util.regex.Pattern.compile", 50),
        ("a.App.main a.App.clean", 5),
        ("a.App.main scala.List.map a.App$$Lambda.apply a.App.parse b.Json.read", 20),
        ("a.App.main scala.List.map a.App$$Lambda.apply", 10),
        ("<jvm>.JIT", 15),
    ]));
    let row = |name, charged, own, total, mostly_in: Option<&str>| json!({"name": name, "charged": charged, "self": own, "total": total, "mostly_in": mostly_in});
    assert_eq!(
        folder.report("app.hprof")["cpu"]["own_methods"],
        json!([
            row("a.App.clean", 55, 5, 55, Some("java.lang.String.replaceAll")),
            row("b.Json.read", 20, 20, 20, None),
            row("a.App.main", 10, 0, 85, Some("scala.List.map")),
            row("a.App.parse", 0, 0, 20, None),
        ])
    );
    assert_eq!(
        folder.report("app.hprof --own c,a")["cpu"]["own_methods"][1],
        row("a.App.parse", 20, 0, 20, Some("b.Json.read"))
    );
    assert_says(
        &folder.stdout("hprofrs report app.hprof"),
        &["CPU: own methods", "55.0% 55 550 ms 5.0% a.App.clean, mostly in java.lang.String.replaceAll"],
    );
    assert_says(&folder.stdout("hprofrs report app.hprof --own com.acme"), &["no sample is in com.acme"]);
    assert_says(&folder.refusal("hprofrs report app.hprof --own ."), &["give a package"]);
    let sites = Folder::with(Builder::new("sites").site("int[]", "a.App.load:1 b.Json.read:2", 0, 100));
    assert_says(&sites.stdout("hprofrs report app.hprof --own a"), &["from a.App.load"]);
}

#[test]
fn no_lines_are_ranked_where_stacks_were_taken_at_safepoints() {
    let folder = Folder::new();
    let profile = |id| Builder::new(id).second(&[("a.App.main:5", 10)]);
    folder.save("signal", profile("1").fact(Fact::Sampler, "signal"));
    folder.save("jvmti", profile("2").fact(Fact::Sampler, "jvmti"));
    let mut original = profile("3");
    original.run.facts.clear();
    folder.save("original", original);
    folder.save("wall", Builder::new("4").section(Measure::Wall, 0, &[("a.App.main:5", 10)]));
    let wall = Builder::new("5").fact(Fact::WallSampler, "signal");
    folder.save("wall-signal", wall.section(Measure::Wall, 0, &[("a.App.main:5", 10)]));
    for (inputs, key, is_biased) in [
        ("wall-signal", "wall", false),
        ("signal", "cpu", false),
        ("jvmti", "cpu", true),
        ("original", "cpu", true),
        ("signal jvmti", "cpu", true),
        ("wall", "wall", true),
    ] {
        let (text, json) = (folder.stdout(&format!("hprofrs report --all {inputs}")), folder.report(inputs));
        assert_eq!(text.contains("Source.java:5"), !is_biased, "{text}");
        assert_eq!(text.contains("taken at safepoints"), is_biased, "{text}");
        assert_eq!(
            (&json[key]["safepoint_bias"], &json[key]["lines"][0]["line"]),
            (&json!(is_biased), &json!(5))
        );
    }
}

#[test]
fn text_says_what_is_estimated_and_what_live_means() {
    for (estimated, liveness, pieces) in [
        (false, Liveness::Reachable, ["counted exactly", "reachable when", "Sites by live bytes share"]),
        (true, Liveness::LastGc, ["estimated from samples", "the last collection", "live bytes, estimated"]),
        (false, Liveness::Uncollected, ["counted exactly", "may include garbage", "Sites by live bytes"]),
    ] {
        let mut profile = everything();
        profile.slice(Measure::Allocated, None).head.estimated = estimated;
        profile.slice(Measure::Live, None).head.liveness = Some(liveness);
        assert_says(&Folder::with(profile).stdout("hprofrs report app.hprof"), &pieces);
    }
}

#[test]
fn the_periods_of_a_rotated_run_keep_their_deadlocks() {
    let folder = Folder::new();
    let thread = |name: &str| DeadlockedThread {
        name: name.into(),
        lock_class: "a.Gate".into(),
        kind: LockKind::Monitor,
        stack: Vec::new(),
    };
    for (id, is_deadlocked) in [("1", true), ("2", true), ("3", false)] {
        let mut period = Builder::new(id).fact(Fact::Series, "1").second(&[("a.B.main", 1)]);
        period.run.deadlocks.extend(is_deadlocked.then(|| Deadlock(vec![thread("ab"), thread("ba")])));
        folder.save(id, period);
    }
    let report = folder.report("1 2 3");
    assert_eq!(names(&report["runs"]).len(), 1);
    assert_eq!(report["deadlocks"].as_array().map(Vec::len), Some(1));
    assert_eq!(names(&report["deadlocks"][0]["threads"]), ["ab", "ba"]);
}

#[test]
fn top_shortens_the_tables_and_says_so() {
    let folder = Folder::with(app());
    let text = folder.stdout("hprofrs report app.hprof --top 1");
    assert_says(&text, &["self time (top 1 of 4)", "a.App.hot"]);
    assert!(!text.contains("a.App.warm"), "{text}");
    assert_eq!(names(&folder.report("app.hprof --top 2")["cpu"]["methods"]), ["a.App.hot", "a.App.parse"]);
}

#[test]
fn the_tree_has_callees_under_their_callers() {
    let folder = Folder::with(app());
    let row = |name, depth, own, total| json!({"name": name, "depth": depth, "self": own, "total": total});
    assert_eq!(
        folder.report("app.hprof --tree=20")["cpu"]["tree"],
        json!([
            row("a.App.main", 0, 0, 70),
            row("a.App.hot", 1, 60, 60),
            row("a.Worker.run", 0, 0, 25),
            row("a.App.parse", 1, 0, 25),
            row("a.App.parse", 2, 25, 25),
        ])
    );
    assert_says(&folder.stdout("hprofrs report --tree app.hprof"), &["Call tree", "a.App.hot", "a.App.warm"]);
}

#[test]
fn a_very_deep_stack_is_no_trouble() {
    let stack = "a.App.down ".repeat(50_000);
    let folder = Folder::with(Builder::new("deep").second(&[(&stack, 1)]));
    assert_says(&folder.stdout("hprofrs report --tree app.hprof | tail -1"), &["[49999] a.App.down"]);
}

#[test]
fn stacks_that_are_mostly_cut_bring_a_warning_with_the_cure() {
    let cut = |count| {
        let rows = [("<truncated>.stack a.B.c a.B.d", count), ("a.B.main a.B.d", 100 - count)];
        Folder::with(Builder::new("cut").fact(Fact::Depth, "2").second(&rows)).sh("hprofrs report app.hprof")
    };
    assert_says(&cut(80).succeeded().stderr, &["80% of the stacks were cut at depth=2", "depth=1024"]);
    assert_eq!(cut(40).succeeded().stderr, "");
}

#[test]
fn the_depth_of_the_original_agents_files_is_inferred() {
    let Some(files) = reference_data("public-hprof") else { return };
    let warnings =
        |name| Folder::new().sh(&format!("hprofrs report '{}'", files.join(name).display())).stderr;
    assert_says(&warnings("cutoff.hprof.txt"), &["cut at depth=12"]);
    assert!(!warnings("deep-threads.hprof.txt.gz").contains("depth"));
}

#[test]
fn a_file_with_nothing_to_show_says_what_it_holds_and_what_to_record() {
    let finished = Folder::with(Builder::new("short").second(&[])).sh("hprofrs report app.hprof").succeeded();
    assert_says(&finished.stderr, &["nothing to show: app.hprof holds 0 CPU samples", "interval=1"]);

    let Some(samples) = reference_data("legacy-samples") else { return };
    for (name, pieces) in [
        ("heap-dump.txt.gz", ["1 heap dump", "hprofrs heap", "cpu=samples"]),
        ("killed.txt", ["nothing to show", "killed", "cpu=samples"]),
        ("cpu-samples-depth0.txt", ["nothing to show", "0 CPU samples", "depth=0"]),
    ] {
        let path = samples.join(name).display().to_string();
        assert_says(&Folder::new().sh(&format!("hprofrs report '{path}'")).succeeded().stderr, &pieces);
        assert_says(&Folder::new().refusal(&format!("hprofrs convert --to folded '{path}'")), &pieces);
    }
}

#[test]
fn unreadable_inputs_are_named() {
    let folder = Folder::with(app());
    assert_says(&folder.refusal("hprofrs report app.hprof ap.hprof"), &["cannot open ap.hprof"]);
    assert_says(&folder.refusal("echo PERFILE2 >x; hprofrs report x"), &["x: not an hprof"]);
    assert_says(folder.report("x app.hprof")["warnings"][0].as_str().unwrap(), &["x: not an hprof"]);
}

#[test]
fn a_cut_file_gives_what_is_whole_with_a_warning() {
    let folder = Folder::with(app());
    folder.stdout("head -c -150 app.hprof > cut.hprof");
    let report = folder.report("cut.hprof");
    assert_eq!(report["cpu"]["samples"], 25);
    assert_says(report["warnings"][0].as_str().unwrap(), &["cut.hprof"]);
}

#[test]
fn names_cannot_act_on_a_terminal() {
    let evil = "\u{1b}]0;x\u{7}\u{9b}2J\u{202e}\n";
    let trace = format!("{evil}|a.{evil}.run");
    let mut profile =
        Builder::new("evil").fact(Fact::Main, evil).second(&[(&trace, 1)]).site(evil, &trace, 1, 1);
    profile.run.warnings.push(evil.into());
    let folder = Folder::with(profile);
    for command in
        ["report --tree", "report --json", "convert --to folded", "convert --to folded --thread none"]
    {
        let finished = folder.sh(&format!("hprofrs {command} --group-by thread app.hprof"));
        let text = finished.stdout + &finished.stderr;
        assert!(text.contains("2J") && !text.contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}']), "{text:?}");
    }
    assert_eq!(folder.report("app.hprof")["runs"][0]["facts"]["main"], evil);
    assert_eq!(folder.stdout("hprofrs convert app.hprof --to folded --group-by thread").lines().count(), 1);
}

#[test]
fn colour_is_for_terminals_that_want_it() {
    let Some(script) = hprofrs_test_support::tool("script") else { return };
    let folder = Folder::with(app());
    let on_terminal = |variables| {
        let command = "'\"$HPROFRS\" report app.hprof' /dev/null";
        folder.stdout(&format!("env -u NO_COLOR TERM=xterm {variables} {} -qec {command}", script.display()))
    };
    assert!(on_terminal("").contains('\u{1b}'));
    assert!(!on_terminal("NO_COLOR=1").contains('\u{1b}'));
    assert!(!folder.stdout("hprofrs report app.hprof").contains('\u{1b}'));
}

#[test]
fn every_command_has_examples_and_completes() {
    let folder = Folder::new();
    let script = folder.stdout("hprofrs completions bash");
    for command in ["run", "report", "merge", "convert", "agent", "completions"] {
        assert_says(&folder.stdout(&format!("hprofrs {command} --help")), &["Examples:", "hprofrs"]);
        assert!(script.contains(command));
    }
    let complete =
        "COMP_WORDS=(hprofrs report --gr); COMP_CWORD=2; _hprofrs hprofrs --gr report; echo $COMPREPLY";
    assert_eq!(folder.stdout(&format!("source <(hprofrs completions bash); {complete}")), "--group-by\n");
}
