use std::fs;

use hprofrs_model::{Fact, Measure, Section, SectionHead, Values};
use serde_json::{Value, json};

use crate::Folder;

/// `a.B.slow` grows from 1,000 to 1,600 of 3,000 samples.
fn regression() -> Folder {
    let folder = Folder::new();
    folder.profile("before", &[("a.B.main;a.B.slow", 1000), ("a.B.main;a.B.same", 2000)]);
    folder.profile("after", &[("a.B.main;a.B.slow", 1600), ("a.B.main;a.B.same", 2000)]);
    folder
}

pub fn figures(row: &Value) -> (&str, f64, f64) {
    (row["name"].as_str().unwrap(), row["before"].as_f64().unwrap(), row["after"].as_f64().unwrap())
}

pub fn warns(document: &Value, text: &str) -> bool {
    document["warnings"].as_array().unwrap().iter().any(|warning| warning.as_str().unwrap().contains(text))
}

#[test]
fn the_limit_applies_to_growth_beyond_the_margin() {
    let folder = regression();
    let document = folder.json("diff before after --fail-above 2 -o changes.html", 1);
    let diff = &document["diff"];
    assert_eq!((&diff["by"], &diff["unit"], &diff["failed"]), (&json!("time"), &json!("ms"), &json!(true)));
    assert_eq!(figures(&diff["total"]), ("total", 30_000.0, 36_000.0));
    assert_eq!(figures(&diff["rows"][0]), ("a.B.slow", 10_000.0, 16_000.0));
    assert_eq!([&diff["rows"][0]["failed"], &diff["rows"][1]["failed"]], [true, false]);
    assert!(folder.has_page("changes.html"));
    assert!(warns(&document, "noise is unknown") && !warns(&document, "too few"));

    // The growth is 20% of the baseline, and the margin takes 5% off that.
    let failed = folder.run("diff before after --fail-above 14%").exited_with(1);
    assert!(failed.stdout.contains("Failed: a.B.slow grew by 15.0%"), "{failed:?}");
    assert!(folder.run("diff before after --fail-above 16").exited_with(3).stdout.contains("Cannot tell:"));
    assert!(folder.run("diff before after --fail-above 26").succeeded().stdout.contains("Passed:"));
    folder.run("diff after before --fail-above 4").succeeded();
    assert_eq!(folder.json("diff before after", 0)["diff"]["failed"], false);
    assert_eq!(
        folder.json("diff before after --frame same --fail-above 7", 0)["diff"]["total"]["after"],
        20_000.0
    );
}

#[test]
fn growth_spread_over_many_methods_fails_as_a_whole() {
    let folder = Folder::new();
    let methods: Vec<String> = (0..100).map(|number| format!("a.B.m{number}")).collect();
    for (name, count) in [("before", 30), ("after", 39)] {
        folder.profile(name, &methods.iter().map(|method| (&**method, count)).collect::<Vec<_>>());
    }
    assert!(
        folder.run("diff before after --fail-above 5").exited_with(1).stdout.contains("Failed: the total")
    );
    folder.run("diff before after --by share --fail-above 1").succeeded();
}

#[test]
fn a_site_is_its_class_its_method_and_the_programs_nearest_method() {
    let folder = Folder::new();
    folder.profile("before", &[("a.B.main;a.B.log;java.util.Arrays.copyOf", 10), ("a.B.main", 90)]);
    let copies =
        ["a.B.main;a.B.log;java.util.Arrays.copyOf", "a.C.run;a.B.log;java.X.grow;java.util.Arrays.copyOf"];
    folder.profile("after", &[(copies[0], 11), (copies[1], 2), ("a.B.main", 87)]);
    let diff = &folder.json("diff before after --by bytes --fail-above 2.9", 1)["diff"];
    assert_eq!(
        figures(&diff["rows"][0]),
        ("byte[] in java.util.Arrays.copyOf from a.B.log", 10_000.0, 13_000.0)
    );
    assert_eq!(figures(&diff["rows"][1]), ("byte[] in a.B.main", 90_000.0, 87_000.0));
    assert_eq!(diff["rows"][0]["margin"], 0.0);
}

#[test]
fn renumbered_code_and_another_interval_are_no_change() {
    let folder = Folder::new();
    folder.profile("before", &[("a.B$$Lambda$1.0x0800c030.run", 1000), ("a.B.lambda$main$0", 1000)]);
    folder.profile_with(
        "after",
        &[("a.B$$Lambda.0x07f3a940.run", 5000), ("a.B.lambda$main$3", 5000)],
        |run| {
            run.sections[0].head.interval = Some(2_000_000);
        },
    );
    let diff = &folder.json("diff before after --fail-above 5", 0)["diff"];
    let rows: Vec<_> = diff["rows"].as_array().unwrap().iter().map(figures).collect();
    assert_eq!(rows, [("a.B$$Lambda.run", 10_000.0, 10_000.0), ("a.B.lambda$main", 10_000.0, 10_000.0)]);
}

#[test]
fn samples_that_come_in_ticks_of_the_kernel_count_as_fewer() {
    let folder = Folder::new();
    let margin = |rare_count: u64| {
        folder.profile_with("run", &[("a.B.hot", 4000), ("a.B.rare", rare_count)], |run| {
            run.sections[0].head.interval = Some(1_000_000);
            run.facts.insert(Fact::Sampler, "signal".into());
        });
        folder.json("diff run run", 0)["diff"]["total"]["margin"].as_f64().unwrap()
    };
    assert!((margin(4) / margin(1) - 2.0).abs() < 0.01);
}

#[test]
fn the_spread_of_repeats_sets_the_margin() {
    let folder = Folder::new();
    for (side, counts) in [
        ("before", [3000, 3010, 2990, 3005, 2995]),
        ("steady", [3600, 3610, 3590, 3605, 3595]),
        ("erratic", [2400, 4800, 3000, 4200, 3600]),
    ] {
        for count in counts {
            folder.profile(&format!("{side}/{count}"), &[("a.B.main", count)]);
        }
    }
    let steady = folder.json("diff --runs before steady --fail-above 2 -o steady/page.html", 1);
    assert_eq!(figures(&steady["diff"]["rows"][0]), ("a.B.main", 30_000.0, 36_000.0));
    assert_eq!(steady["warnings"], json!([]));
    folder.run("diff --runs before erratic --fail-above 2").exited_with(3);
    assert!(warns(&folder.json("diff before steady", 0), "give --runs"));

    fs::write(folder.path("steady/notes.txt"), "no profile").unwrap();
    let beside_others = folder.json("diff --runs before steady", 0);
    assert_eq!(beside_others["diff"]["runs"], json!({ "before": 5, "after": 5 }));
    assert!(warns(&beside_others, "notes.txt is left out") && !warns(&beside_others, "page.html"));
}

#[test]
fn two_jobs_are_compared_as_wholes_and_by_stage() {
    let folder = Folder::new();
    for (job, maps, reduce) in [("old", &[600, 600][..], 500), ("new", &[400, 400, 400], 1500)] {
        for (number, &count) in maps.iter().enumerate() {
            folder.task(job, &format!("m_00000{number}"), &[("a.Map.parse", count)]);
        }
        folder.task(job, "r_000000", &[("a.Reduce.sum", reduce)]);
    }
    let document = folder.json("diff old new --fail-above 10", 1);
    let groups: Vec<_> = document["diff"]["groups"].as_array().unwrap().iter().map(figures).collect();
    assert_eq!(groups, [("map", 12_000.0, 12_000.0), ("reduce", 5000.0, 15_000.0)]);
    assert_eq!(document["diff"]["rows"][0]["name"], "a.Reduce.sum");
    assert!(!warns(&document, "are added up"));
    folder.run("diff old new --task map --fail-above 10").succeeded();
}

#[test]
fn it_says_when_there_are_too_few_samples_and_keeps_names_inert() {
    let folder = Folder::new();
    folder.profile("before", &[("a.\u{1b}[2J.run", 20)]);
    folder.profile("after", &[("a.\u{1b}[2J.run", 30)]);
    let finished = folder.run("diff before after --fail-above 2").exited_with(3);
    assert!(finished.stderr.contains("too few samples") && finished.stdout.contains("more runs a side"));
    assert!(
        finished.stdout.contains(r"a.\u{1b}[2J.run") && !finished.stdout.contains('\u{1b}'),
        "{finished:?}"
    );
}

#[test]
fn what_cannot_be_compared_is_refused_with_the_cure() {
    let folder = regression();
    folder.profile_with("sites", &[("a.B.main", 9)], |run| drop(run.sections.remove(0)));
    folder.profile_with("wall", &[("a.B.main", 9)], |run| {
        run.sections[0].head.measure = Measure::Wall;
        run.sections.truncate(1);
    });
    fs::create_dir(folder.path("empty")).unwrap();
    folder.refuses("diff sites after", "use --by bytes");
    folder.refuses("diff before wall --by bytes", "cannot compare wall: it has no allocation sites");
    folder.refuses("diff before wall", "the first profile has CPU time");
    folder.refuses("diff --runs before after", "--runs needs a folder");
    folder.refuses("diff --runs empty empty", "empty holds no run");
    folder.refuses("diff - -", "only one side");
    folder.refuses("diff before after --fail-above NaN", "give a percentage");
    folder.refuses("diff before after -o after", "will not write over");
    folder.refuses("diff before after --json -o -", "cannot both go to stdout");
    assert!(folder.run("diff wall wall").succeeded().stdout.contains("wall time"));
}

#[test]
fn holders_are_compared_by_the_method_that_has_the_lock_within_their_sampling_error() {
    let folder = Folder::new();
    for (name, millis, samples) in
        [("a", 1000, 200), ("b", 2000, 400), ("few", 1000, 2), ("few_more", 2000, 4)]
    {
        folder.profile_with(name, &[("a.B.main;a.B.hold;<lock>.held;a.B.work", 500)], |run| {
            let (site, _) = run.sections[1].rows.iter().next().unwrap();
            let mut holders =
                Section::new(SectionHead { estimated: true, ..SectionHead::new(Measure::Holders) });
            holders.rows.add(site, Values::new(millis * 1_000_000, samples));
            run.sections.push(holders);
        });
    }
    let row = |sides: &str| folder.json(&format!("diff {sides} --by holders"), 0)["diff"]["rows"][0].clone();
    let (many, few) = (row("a b"), row("few few_more"));
    assert_eq!([&many["before"], &many["after"]], [1000.0, 2000.0]);
    assert!(many["name"].as_str().unwrap().ends_with("a.B.hold"), "{many}");
    assert!(many["margin"].as_f64() < Some(1000.0) && few["margin"].as_f64() > Some(1000.0), "{many} {few}");
}

#[test]
fn lock_times_are_compared_on_request_or_where_there_is_no_other_time() {
    let folder = Folder::new();
    for (name, millis, has_samples) in
        [("a", 100, true), ("b", 400, true), ("c", 100, false), ("d", 400, false)]
    {
        folder.profile_with(name, &[("a.B.main;a.B.run", 500)], |run| {
            let (site, _) = run.sections[1].rows.iter().next().unwrap();
            let mut locks = Section::new(SectionHead::new(Measure::Locks));
            locks.rows.add(site, Values::new(millis * 1_000_000, 1));
            run.sections.truncate(has_samples.into());
            run.sections.push(locks);
        });
    }
    for line in ["diff a b --by locks", "diff c d"] {
        let row = &folder.json(&format!("{line} --fail-above 50"), 1)["diff"]["rows"][0];
        assert_eq!([&row["before"], &row["after"]], [100.0, 400.0]);
        assert!(row["name"].as_str().unwrap().contains("a.B.run"), "{row}");
        let text = folder.run(line).succeeded().stdout;
        assert!(text.contains("site") && !text.contains("method"), "{text}");
    }
    folder.run("diff a b --by locks -o page.html").succeeded();
    folder.json("diff a b --fail-above 50", 0);
    folder.profile("plain", &[("a.B.main", 500)]);
    folder.refuses("diff plain a --by locks", "monitor=y");
}

#[test]
fn a_method_of_the_jdk_names_the_own_one_that_made_it_grow() {
    let folder = Folder::new();
    let [load, rank] = ["load", "rank"]
        .map(|own| format!("a.B.main;a.B.{own};java.util.Arrays.sort;java.util.Sorter.merge"));
    folder.profile("before", &[(&load, 2000), (&rank, 100), ("a.B.main;a.B.own", 100)]);
    folder.profile("after", &[(&load, 2100), (&rank, 1000), ("a.B.main;a.B.own", 500)]);
    let rows = &folder.json("diff before after", 0)["diff"]["rows"];
    assert_eq!(
        (&rows[0]["name"], &rows[0]["mostly_from"]),
        (&json!("java.util.Sorter.merge"), &json!("a.B.rank"))
    );
    assert_eq!((&rows[1]["name"], rows[1].get("mostly_from")), (&json!("a.B.own"), None));
    let text = folder.run("diff before after --fail-above 5").exited_with(1).stdout;
    assert!(text.contains("Failed: java.util.Sorter.merge (mostly from a.B.rank) grew"), "{text}");
}
