use hprofrs_model::{Fact, Measure, Trace, Values};
use serde_json::{Value, json};

use crate::fixtures::*;

#[test]
fn each_selector_keeps_its_part() {
    let folder = Folder::with(app());
    for (selectors, samples) in [
        ("--since 1s", 75),
        ("--since 0.4", 90),
        ("--until 1", 25),
        ("--since 2026-01-01T00:00:01Z", 75),
        ("--thread main", 70),
        ("--thread '^pool-*$'", 30),
        ("--thread main --thread pool", 100),
        ("--frame a.App.main", 70),
        ("--frame App.warm --frame Worker", 35),
        ("--since 1s --thread main --frame hot", 45),
        ("--task app", 100),
    ] {
        assert_eq!(
            folder.report(&format!("app.hprof {selectors}"))["cpu"]["samples"],
            samples,
            "{selectors}"
        );
    }
}

#[test]
fn threads_and_frames_also_select_sites_and_locks_but_time_cannot_where_it_is_unrecorded() {
    let folder = Folder::with(everything());
    let report = folder.report("app.hprof --thread pool");
    assert_eq!((&report["allocation"]["bytes"], &report["locks"][0]["count"]), (&json!(100_000), &json!(9)));
    assert!(report.get("times").is_none());
    assert_says(
        &folder.report("app.hprof --until 2")["warnings"].to_string(),
        &["cover whole runs", "allocated bytes", "time blocked"],
    );
}

/// In its nth second, counted from 1, each measure gains n hundred, and the live bytes lose 50.
fn three_seconds(id: &str, first: u64) -> Builder {
    let mut profile = Builder::new(id);
    for (second, n) in (first..).zip(1..=3) {
        for measure in [Measure::Allocated, Measure::Live, Measure::Locks, Measure::Calls] {
            let site = profile.place(measure.description().has_class.then_some("a.C"), "main|a.B.main");
            let slice = profile.slice(measure, Some(second));
            slice.rows.add(site, Values::new(100 * n, 100 * n));
            slice.freed.extend((measure == Measure::Live).then_some((site, Values::new(50, 50))));
        }
    }
    profile
}

/// Allocated bytes, waits, calls and live bytes.
fn figures(report: &Value) -> [u64; 4] {
    let (allocation, locks, times) = (&report["allocation"], &report["locks"][0], &report["times"][0]);
    [&allocation["bytes"], &locks["count"], &times["calls"], &allocation["live_bytes"]]
        .map(|it| it.as_u64().unwrap())
}

#[test]
fn time_selects_every_measure_and_a_level_is_that_at_the_end() {
    let folder = Folder::with(three_seconds("app", 0));
    for (selectors, gained, live) in
        [("", 600, 450), ("--until 1", 100, 50), ("--since 1 --until 2", 200, 200), ("--since 2", 300, 450)]
    {
        let report = folder.report(&format!("app.hprof {selectors} --group-by thread"));
        folder.stdout(&format!("hprofrs merge app.hprof {selectors} -o part.txt"));
        for report in [&report, &report["groups"][0], &folder.report("part.txt")] {
            assert_eq!(figures(report), [gained, gained, gained, live], "{selectors}");
        }
        assert_eq!(report["warnings"], json!([]));
    }
    assert_says(&folder.refusal("hprofrs merge app.hprof --since 3 -o none"), &["no time slice"]);
}

#[test]
fn the_levels_of_tasks_add_up_and_those_of_rotated_files_follow_each_other() {
    let folder = Folder::new();
    for (id, first) in [("a", 0), ("b", 3)] {
        folder.save(&format!("tasks/{id}"), three_seconds(id, first));
        folder.save(&format!("series/{id}"), three_seconds(id, first).fact(Fact::Series, "1"));
    }
    folder.stdout("hprofrs merge series -o merged");
    for (arguments, gained, live) in [
        ("tasks", 1200, 900),
        ("series", 1200, 450),
        ("merged", 1200, 450),
        ("series --since 2 --until 4", 400, 50),
        ("merged --since 4 --until 5", 200, 200),
        ("merged --until 3", 600, 450),
    ] {
        assert_eq!(figures(&folder.report(arguments)), [gained, gained, gained, live], "{arguments}");
    }
}

#[test]
fn the_labels_of_a_row_stay_with_it_through_a_merge() {
    let mut profile = Builder::new("app").second(&[("a.B.main", 1)]);
    let plain = profile.trace("a.B.main");
    let labels = profile.symbols.intern_labels([("tenant", "a b")]);
    let labelled = profile.symbols.intern_trace_of(Trace { labels, ..profile.symbols.trace(plain) });
    profile.run.sections[0].rows.add(labelled, Values::samples(2));
    let folder = Folder::with(profile);
    let text = folder.stdout("hprofrs convert app.hprof --to text");
    let (_, note) = text.split_once("hprofrs:context=trace:").unwrap();
    let (serial, labels) = note.lines().next().unwrap().split_once(' ').unwrap();
    assert_eq!(labels, "labels:tenant:a%20b");
    assert_says(&text, &["(total = 3)", &format!("% 2 {serial} a.B.main")]);
    folder.stdout("hprofrs convert app.hprof --to pprof | gzip -d | grep -a tenant > /dev/null");
}

/// Two builds. In each, 1 sample has no label of its thread's, and the others have these.
fn tenants() -> Folder {
    let folder = Folder::new();
    for (build, scale) in [("1", 1), ("2", 100)] {
        let mut profile = Builder::new(build).second(&[("a.B.main", scale)]);
        profile.run.labels.extend([("build".into(), build.into()), ("step".into(), "idle".into())]);
        let plain = profile.trace("a.B.main");
        for (tenant, step, count) in [("a", "pay", 2), ("ab", "pay", 4), ("a", ">\u{1b}[31m;", 8)] {
            let labels =
                profile.symbols.intern_labels([("tenant", tenant), ("step", step), ("thread", "mine")]);
            let labelled = profile.symbols.intern_trace_of(Trace { labels, ..profile.symbols.trace(plain) });
            profile.run.sections[0].rows.add(labelled, Values::samples(count * scale));
        }
        folder.save(build, profile);
    }
    folder
}

#[test]
fn a_label_selects_samples_be_it_their_threads_or_their_runs() {
    let folder = tenants();
    for (selectors, samples, runs) in [
        ("--label tenant:a", 1010, 2),
        ("--label 'tenant:a*' --label build:1", 14, 1),
        ("--label tenant:a --label tenant:ab --label step:pay", 606, 2),
        ("--label build:2", 1500, 1),
        ("--label step:idle", 101, 2),
    ] {
        let report = folder.report(&format!("1 2 {selectors}"));
        assert_eq!(
            (&report["cpu"]["samples"], names(&report["runs"]).len()),
            (&json!(samples), runs),
            "{selectors}"
        );
    }
    assert_says(&folder.refusal("hprofrs convert 1 --to folded --label tenant:c"), &["\"tenant:ab\""]);
    assert_says(&folder.refusal("hprofrs report 1 --label build:2"), &["--label matches none of the tasks"]);
    assert_says(&folder.refusal("hprofrs report 1 --label tenant"), &["KEY:VALUE"]);
    assert_says(
        &folder.stdout("hprofrs diff 1 2 --group-by label:tenant --label step:pay"),
        &["4.00 s", "tenant:ab"],
    );
}

#[test]
fn two_groupings_make_a_table_of_one_against_the_other() {
    let (folder, groupings) = (tenants(), "1 2 --group-by label:tenant --group-by label:step");
    let groups = &folder.report(groupings)["groups"];
    assert_eq!((names(groups).len(), &groups[1]["parts"]), (4, &json!(["tenant:ab", "step:pay"])));
    let text = folder.stdout(&format!("hprofrs report {groupings}"));
    let table = text.lines().skip_while(|line| !line.contains("tenant by step")).skip(1).take(5);
    let expected = [
        "step:>\\u{1b}[31m; step:pay step:idle all tenant",
        "8.08 s 2.02 s 10.10 s tenant:a",
        "4.04 s 4.04 s tenant:ab",
        "1.01 s 1.01 s (no tenant)",
        "8.08 s 6.06 s 1.01 s 15.15 s all",
    ];
    assert_eq!(
        Vec::from_iter(table.map(|line| Vec::from_iter(line.split_whitespace()).join(" "))),
        expected,
        "{text}"
    );
    assert!(!text.contains('\u{1b}'));
    let folded =
        folder.stdout("hprofrs convert 1 --to folded --group-by executor --group-by label --label tenant:ab");
    assert_eq!(folded, "1;build:1, step:pay, tenant:ab, thread:mine;a.B.main 4\n");
    folder.stdout(
        "hprofrs convert 1 --to pprof --group-by thread | gzip -d | grep -a label.thread > /dev/null",
    );
}

#[test]
fn a_selection_of_nothing_says_what_there_is() {
    let folder = Folder::with(app());
    folder.save("plain.hprof", Builder::new("plain").second(&[("a.B.main", 1)]));
    for (arguments, piece) in [
        ("app.hprof --thread worker", "none of the threads: \"main\", \"pool-#\""),
        ("plain.hprof --thread main", "thread=y"),
        ("app.hprof --task reduce", "none of the tasks: \"app.hprof\""),
        ("app.hprof --frame nowhere", "--frame"),
        ("app.hprof --since 1h", "--since"),
        ("app.hprof --since yesterday", "such as 30s"),
        ("app.hprof --interval 0", "above 0"),
    ] {
        for format in ["folded", "binary"] {
            assert_says(
                &folder.refusal(&format!("hprofrs convert --to {format} -o out {arguments}")),
                &[piece],
            );
            assert!(!folder.path("out").exists());
        }
    }
}

#[test]
fn groups_divide_the_whole() {
    let folder = Folder::new();
    for (id, build) in [("a", "1"), ("b", "2"), ("c", "2")] {
        let mut profile = app();
        profile.run.id = Some(id.into());
        profile.run.labels.insert("build".into(), build.into());
        folder.save(id, profile);
    }
    for (by, expected) in [
        ("thread", vec![("main", 210), ("pool-#", 90)]),
        ("task", vec![("a", 100), ("b", 100), ("c", 100)]),
        ("label", vec![("build:2", 200), ("build:1", 100)]),
        ("stage", vec![("(no stage)", 300)]),
    ] {
        let report = folder.report(&format!(". --group-by {by}"));
        let samples = report["groups"]
            .as_array()
            .unwrap()
            .iter()
            .map(|group| group["cpu"]["samples"].as_u64().unwrap());
        assert_eq!(Vec::from_iter(names(&report["groups"]).into_iter().zip(samples)), expected);
    }
    assert_eq!(folder.report(". --task build:2")["cpu"]["samples"], 200);
}

#[test]
fn different_intervals_are_weighed_by_time() {
    let folder = Folder::new();
    folder.save("slow", Builder::new("slow").second(&[("a.B.slow", 30)]));
    folder.save("fast", Builder::new("fast").second(&[("a.B.fast", 50)]).interval_ms(Some(4)));
    folder.save("old", Builder::new("old").second(&[("a.B.old", 10)]).interval_ms(None));
    folder.stdout("hprofrs merge slow fast -o both");
    for inputs in ["slow fast", "both"] {
        let cpu = &folder.report(inputs)["cpu"];
        assert_eq!(
            (&cpu["interval_ms"], &cpu["samples"], &cpu["taken"]),
            (&json!(2), &json!(250), &json!(80))
        );
        assert_eq!((method(cpu, "a.B.slow").0, method(cpu, "a.B.fast").0), (150, 100));
    }
    assert_eq!(folder.report("old")["cpu"]["interval_ms"], json!(null));
    assert_says(&folder.report("old slow")["warnings"].to_string(), &["10 ms is assumed", "--interval"]);
    let told = folder.report("old slow --interval 20");
    assert_eq!((method(&told["cpu"], "a.B.old").0, method(&told["cpu"], "a.B.slow").0), (20, 30));
    assert_eq!(told["warnings"], json!([]));
}

#[test]
fn of_two_copies_of_a_run_the_later_counts_whichever_comes_first() {
    let folder = Folder::with(app());
    let mut later = app().second(&[("main|a.App.last", 11)]);
    later.run.sequence = 2;
    folder.save("later.hprof", later);
    for inputs in ["app.hprof later.hprof", "later.hprof app.hprof", "app.hprof - app.hprof <later.hprof"] {
        let report = folder.report(inputs);
        assert_eq!((&report["cpu"]["samples"], names(&report["runs"]).len()), (&json!(111), 1), "{inputs}");
    }
}

#[test]
fn parts_of_one_run_add_up_again() {
    let folder = Folder::with(app());
    folder.stdout("hprofrs merge app.hprof --until 1 -o early && hprofrs merge app.hprof --since 1 -o late");
    assert_eq!(folder.report("early late")["cpu"], folder.report("app.hprof")["cpu"]);
}
