//! `hprofrs.SparkPlugin` in real Spark. `scripts/check-clusters` runs the longer tests, which are in `plugin_clusters.rs`.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::{Duration, UNIX_EPOCH};

use hprofrs_test_support::{Running, finish, hotspot, jar};
use serde_json::Value;

use crate::checks::{files_below, group, hottest, printed, report};
use crate::site::{Site, programs, recipe};

/// The plugin's default.
const INTERVAL_MS: f64 = 20.0;

/// The manual's command line, with another folder, and more words in place of its program.
pub fn submit(site: &Site, dir: &str, rest: &str) -> String {
    fs::copy(jar().expect("Maven, which has fetched Spark"), site.path("hprofrs.jar")).unwrap();
    let recipe = recipe("The plugin");
    let (start, _) = recipe.split_once("hdfs:///profiles app.py").expect("the recipe's folder and program");
    // The machine may be crowded, and a later setting replaces an earlier.
    format!("{start}{dir} --conf spark.hprofrs.exitTimeout=200s {rest}")
}

/// Several JVMs of Spark take their time on a crowded machine.
pub fn start(site: &Site, script: &str) -> Running {
    Running::start(&mut site.shell(&site.path(""), script)).allow(Duration::from_secs(1200))
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("no list: {value}"))
}

#[track_caller]
pub fn query<'a>(report: &'a Value, name: &str) -> &'a Value {
    let queries = list(&report["spark"]["queries"]);
    let names = Vec::from_iter(queries.iter().map(|query| query["name"].as_str().unwrap()));
    &queries
        [names.iter().position(|it| it.contains(name)).unwrap_or_else(|| panic!("no {name} in {names:?}"))]
}

pub fn operators(query: &Value) -> &[Value] {
    list(&query["plans"][0]["operators"])
}

/// Of the operators with this in their label, which for a fused group names its members.
pub fn spent(query: &Value, label: &str, figure: &str) -> f64 {
    let named =
        operators(query).iter().filter(|operator| operator["label"].as_str().unwrap().contains(label));
    named.map(|operator| operator[figure].as_f64().unwrap()).sum()
}

/// A thread's CPU time is sampled evenly, so each task is off by a sample or two. Cold code comes on top.
#[track_caller]
fn assert_cpu(found_ms: f64, burnt_ms: f64) {
    assert!(
        (burnt_ms - 8.0 * INTERVAL_MS..burnt_ms + 450.0).contains(&found_ms),
        "{found_ms} for {burnt_ms}"
    );
}

pub fn assert_no_secret(folder: &Path) {
    for file in files_below(folder) {
        assert!(
            !String::from_utf8_lossy(&fs::read(&file).unwrap()).contains("hunter2"),
            "{}",
            file.display()
        );
    }
}

pub fn assert_told_apart(report: &Value) {
    let (branches, unnamed) =
        (query(report, "two branches"), query(report, ": select burn(meet(?, ?) + id, ?)"));
    assert_cpu(spent(branches, "Filter", "cpu_ms"), 1800.0);
    assert_cpu(spent(branches, "Project", "cpu_ms"), 600.0);
    assert!(spent(unnamed, "Project", "cpu_ms") > 1200.0 - 8.0 * INTERVAL_MS, "{unnamed}");
    // About 100 samples.
    let allocated = spent(unnamed, "Project", "allocated_bytes") / (800 << 20) as f64;
    assert!((0.55..1.45).contains(&allocated), "{allocated}");
    assert!(branches["allocated_bytes"].as_f64().unwrap() < 0.4 * (800 << 20) as f64, "{branches}");
}

pub fn assert_skewed(report: &Value) {
    let findings = list(&report["findings"]);
    let is_join = |it: &&Value| it["kind"] == "skew" && it["text"].as_str().unwrap().contains("; it read 2,");
    let skew = findings.iter().find(is_join).unwrap_or_else(|| panic!("{findings:?}"));
    assert!(skew["text"].as_str().unwrap().contains("of \"skewed join\""), "{skew}");
    assert!(
        list(&skew["stack"]).iter().any(|frame| frame.as_str().unwrap().starts_with("org.apache.spark.")),
        "{skew}"
    );
    let join = query(report, "skewed join");
    assert!(spent(join, "Sort", "cpu_ms") > 0.0 && spent(join, "Exchange", "cpu_ms") > 0.0, "{join}");
    let merge = operators(join).iter().find(|operator| operator["name"] == "SortMergeJoin").unwrap();
    assert_eq!((&merge["rows"], &merge["detail"]), (&3_000_000.into(), &"Inner [k]".into()));
}

/// The one that was killed. The site is another host, so only a copy made after 30 seconds of silence can tell.
pub fn killed(site: &Site, folder: &Path) -> Value {
    const SILENCE: Duration = Duration::from_secs(32);
    for run in list(&report(folder, &[])["runs"]).iter().filter(|run| run["state"] == "killed_or_running") {
        let last_ms = run["start_ms"].as_u64().unwrap() + run["elapsed_ms"].as_u64().unwrap();
        thread::sleep(
            (Duration::from_millis(last_ms) + SILENCE).saturating_sub(UNIX_EPOCH.elapsed().unwrap()),
        );
    }
    finish(Command::new("cp").arg("-rT").arg(folder).arg(site.path("later"))).succeeded();
    let later = report(&site.path("later"), &[]);
    let runs = list(&later["runs"]);
    let mut killed =
        runs.iter().filter(|run| run["state"] == "killed" && run["cpu_ms"].as_f64().unwrap() > 0.0);
    killed
        .find(|run| ["executor 0", "executor 1", "executor 2"].contains(&run["name"].as_str().unwrap()))
        .expect("one")
        .clone()
}

#[test]
fn queries_at_once_a_skewed_join_a_killed_executor_and_bad_settings() {
    let Some(site) = Site::new() else { return };
    site.build("spark", "app.jar");
    let rest = "--master 'local-cluster[2,3,1024]' --conf spark.cores.max=6 --conf spark.executor.memory=1g \
                --conf spark.locality.wait=0 --class Queries app.jar atOnce skewedJoin die settings";
    let finished = start(&site, &submit(&site, "profiles", rest)).wait().succeeded();
    let folder = site.path("profiles").join(printed(&finished.stdout, "application"));
    site.keep(&folder, "queries");
    assert_no_secret(&folder);
    let whole = report(&site.path("profiles"), &["--group-by", "query"]);
    assert_told_apart(&whole);
    assert_skewed(&whole);
    assert_eq!(hottest(group(&whole, "two branches")), "Queries.burn");

    let doomed = report(
        &folder,
        &["--task", killed(&site, &folder)["name"].as_str().unwrap(), "--frame", "beforeKill"],
    );
    assert!(query(&doomed, "doomed")["cpu_ms"].as_f64().unwrap() > 0.0);
    let driver = list(&whole["runs"]).iter().find(|run| run["role"] == "driver").unwrap();
    assert_eq!(driver["facts"]["ended"], "exit");
    let causes =
        Vec::from_iter(list(&whole["spark"]["outside_tasks"]).iter().map(|it| it["cause"].as_str().unwrap()));
    assert!(
        ["loading classes", "JIT compilation", "planning queries"].iter().all(|it| causes.contains(it)),
        "{causes:?}"
    );

    assert_eq!(finished.stdout.matches("ran=1").count(), 8);
    let warnings = Vec::from_iter(finished.stderr.lines().filter(|line| line.contains("runs unprofiled")));
    let expected = [
        "spark.hprofrs.dir is not set",
        "spark.hprofrs.dir: No FileSystem for scheme \"nowhere\"",
        "spark.hprofrs.dir: cannot write to",
        "spark.hprofrs.options: ",
        "spark.hprofrs.options cannot have heap=dump",
        "spark.hprofrs.dirs is no setting",
        "spark.hprofrs.exitTimeout needs a time",
    ];
    assert_eq!(warnings.len(), expected.len(), "{warnings:?}");
    warnings.iter().zip(expected).for_each(|(line, words)| assert!(line.contains(words), "{line}"));
    assert!(!finished.stderr.contains("\tat hprofrs."), "{}", finished.stderr);
    let local = report(&site.path("local"), &["--group-by", "stage"]);
    assert_eq!((list(&local["runs"]).len(), hottest(group(&local, "stage 0"))), (1, "Queries.burn"));
}

#[test]
fn no_literal_gets_into_a_text_or_a_plan() {
    let Some((jdk, jar)) = hotspot(17).zip(jar()) else { return };
    let cases = [
        (
            "statement",
            "select 'a\\'s', \"b\", 1.5e3, t1.x -- c\n from /* d /* e */ f */ t1",
            "select ?, ?, ?, t1.x from t1",
        ),
        (
            "statement",
            "select r'a\\', 'b''c', X'ff' from json.`s3://k:s@b` `t`",
            "select ?, ??, X? from json.? `t`",
        ),
        ("statement", "select 'never closed", "select ?"),
        ("description", "load 2024 from files", "load 2024 from files"),
        ("description", "UPDATE t SET a = 'secret'", ""),
        ("description", "/* x */ select 1", ""),
        ("description", "Delta: SELECT a FROM t WHERE b = 'x': Filtering files", ""),
        ("description", "VACUUM 's3a://b/t'", ""),
        ("description", "Spark Connect - plan { sql: \"secret\" }", ""),
        ("description", "clicks\nid = 1-2\nrunId = 3-4\nbatch = 7", "stream clicks"),
        ("callSite", "collect at /home/me/app.py:12", "collect at app.py:12"),
        ("callSite", "count at NativeMethodAccessorImpl.java:0", "count"),
        ("callSite", "select * from t where a = 'secret'", ""),
        ("name", "Scan parquet spark_catalog.shop.orders", "Scan parquet spark_catalog.shop.orders"),
        ("name", "Scan JDBCRelation((select 'secret') q) [numPartitions=1]", "Scan JDBCRelation"),
        ("name", "BatchScan csv s3a://key:secret@bucket/a", "BatchScan csv"),
        ("name", "SortMergeJoin(skew=true)", "SortMergeJoin(skew=true)"),
        // One plan, from its leaf up.
        ("describe", "FileScan csv [a#1,b#2L] PushedFilters: [EqualTo(a,secret#9)]", "[a, b]"),
        ("describe", "Filter (a#1 = pass#77) AND b#2L IN (4,5)", "[a, b]"),
        (
            "describe",
            "Project [secret AS secret#3, (b#2L % 10) AS k#4L, concat(a#1, x) AS concat(a, x)#5]",
            "[b, k, a]",
        ),
        ("describe", "Project [cast(secret#3 as string) AS secret#6]", ""),
        (
            "describe",
            "HashAggregate(keys=[k#4L, secret#6], functions=[partial_sum(b#2L)])",
            "partial_sum [k, b]",
        ),
    ];
    let mut java = jdk.tool("java");
    java.args(["-XX:TieredStopAtLevel=1", "-cp"]).arg(jar).arg(programs("spark").join("Scrubbing.java"));
    let printed = finish(java.args(cases.iter().flat_map(|case| [case.0, case.1]))).succeeded().stdout;
    assert_eq!(Vec::from_iter(printed.lines()), cases.map(|case| case.2));
}
