//! `maxmemory=`. With `HPROFRS_SOAK_VARIETY=10` these meet millions of stacks.

use std::process::Command;
use std::time::Duration;

use hprofrs_jvm_tests::Scene;
use hprofrs_test_support::{Running, hotspot};
use serde_json::Value;

use super::setting;

const CAP_MB: f64 = 2.0;
/// The peak varies by a few MB from run to run.
const NOISE_MB: f64 = 6.0;
const MB: f64 = 1024.0 * 1024.0;

/// What the agent adds to the JVM's peak memory, and the size of its file.
#[derive(Debug)]
struct Megabytes {
    memory: f64,
    file: f64,
}

/// Has the program make `count` of its `kind`, and leaves the profile in `p.hprof`. Gives its report too.
fn run_past_the_cap(scene: &Scene, modes: &str, kind: &str, count: u64) -> Option<(Megabytes, Value)> {
    let options = format!("{modes},maxmemory={CAP_MB}m,file=p.hprof");
    // The JVM's own memory is held still, as far as it can be.
    let flags = "-Xms16m -Xmx16m -XX:+AlwaysPreTouch -XX:+UseSerialGC -XX:TieredStopAtLevel=1";
    let (jdk, arguments) = (hotspot(21)?, format!("{flags} Variety {kind} {count}"));
    let run = |java: &mut Command| {
        Running::start(java).allow(Duration::from_millis(count)).wait().succeeded().value("peak_mb")
    };
    let unprofiled = run(jdk.java("hostile").args(arguments.split(' ')));
    let memory = run(&mut scene.java(jdk, "hostile", &options, &arguments)) - unprofiled;
    scene.assert_whole("p.hprof");
    let report = scene.report_with("p.hprof", &["--top", "1"]);
    let file = std::fs::metadata(scene.path("p.hprof")).unwrap().len() as f64 / MB;
    println!("{modes}, {count} {kind}: {memory:.1} MB more at the peak, and a file of {file:.1} MB");
    Some((Megabytes { memory, file }, report))
}

fn count_every_object(kind: &str, count: u64) -> Option<Megabytes> {
    let (cost, report) =
        run_past_the_cap(&Scene::default(), "cpu=samples,heap=sites,allocinterval=0", kind, count)?;
    assert!(report["warnings"].to_string().contains("maxmemory"), "{}", report["warnings"]);
    let objects = report["allocation"]["objects"].as_u64().unwrap();
    let others = if kind == "stacks" { 20_000 } else { 20_000 + 400 * count };
    assert!((count..count + others).contains(&objects), "{objects} objects for {count} {kind}");
    Some(cost)
}

/// Allows for `bytes_each` in the JVM. Gives the sizes of the two files.
fn ten_times_as_many_grow_no_memory(
    count: u64,
    bytes_each: u64,
    run: impl Fn(u64) -> Option<Megabytes>,
) -> Option<[f64; 2]> {
    let count = count * setting("VARIETY").unwrap_or(1);
    let (short, long) = (run(count)?, run(10 * count)?);
    let allowed = NOISE_MB + (9 * count * bytes_each) as f64 / MB;
    assert!(long.memory < short.memory + allowed, "{short:?} and {long:?}");
    Some([short.file, long.file])
}

/// Both runs are past the cap.
fn ten_times_as_many_grow_nothing(count: u64, bytes_each: u64, kind: &str) {
    let files = ten_times_as_many_grow_no_memory(count, bytes_each, |count| count_every_object(kind, count));
    assert!(files.is_none_or(|[short, long]| long < short + CAP_MB / 4.0), "{files:?}");
}

#[test]
fn past_the_cap_more_stacks_keep_their_totals_and_grow_neither_memory_nor_file() {
    ten_times_as_many_grow_nothing(20_000, 0, "stacks");
}

#[test]
fn many_stacks_in_every_slice_make_the_slices_fewer() {
    let Some(jdk) = hotspot(21) else { return };
    let scene = Scene::default();
    let options = "cpu=wall,thread=y,maxmemory=1m,flush=0.05,slices=1000,interval=1,file=p.hprof";
    let run = scene.run(jdk, "services", options, "Waits 600");
    let report = scene.report_with("p.hprof", &["--top", "1"]);
    // A quarter of the cap holds the rows of under twenty slices of 600 threads.
    let slices = report["runs"][0]["gauges"].as_array().unwrap().len();
    assert!(slices <= 20, "{slices}");
    assert!(report["wall"]["samples"].as_f64().unwrap() >= 600.0 * (run.value("all") - 2.0));
}

#[test]
fn more_generated_classes_grow_no_memory_when_sampled() {
    let files = ten_times_as_many_grow_no_memory(16_000, 0, |count| {
        let scene = Scene::default();
        let (cost, _) = run_past_the_cap(&scene, "cpu=samples,interval=1", "classes", count)?;
        // The class that was loaded last came long after the JVM had made its last id for us.
        let stacks = scene.stacks("p.hprof");
        assert!(stacks.under("Variety$Last.work") > 0.9 * stacks.under("Variety.finish"), "{stacks:?}");
        Some(cost)
    });
    // Samples meet so few of the classes that the tables reach the cap only after millions. Until then the file grows.
    let Some([short, long]) = files else { return };
    let most = if setting("VARIETY").is_some() { 0.6 * CAP_MB } else { short + CAP_MB / 4.0 };
    assert!(long < most, "{short} and {long} MB");
}

/// The JVM makes an id for each method in a stack that it gives us, and never frees it (JDK-8268406).
#[test]
fn more_generated_classes_that_are_all_recorded_grow_only_the_ids_of_their_methods() {
    ten_times_as_many_grow_nothing(1_500, 136, "classes");
}
