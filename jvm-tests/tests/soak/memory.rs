//! `maxmemory=`. With `HPROFRS_SOAK_VARIETY=10` these meet millions of stacks.

use std::time::Duration;

use hprofrs_jvm_tests::Scene;
use hprofrs_test_support::{Running, finish, hotspot};

use super::setting;

const CAP_MB: f64 = 2.0;

/// What the agent adds to the JVM's peak memory, and the size of the file, in MB, after the program has made `count` of its `kind`.
fn run_past_the_cap(kind: &str, count: u64) -> Option<(f64, f64)> {
    let scene = Scene::default();
    let options = format!("cpu=samples,heap=sites,allocinterval=0,maxmemory={CAP_MB}m,file=p.hprof");
    // The JVM's own memory is held still, as far as it can be.
    let flags = "-Xms16m -Xmx16m -XX:+AlwaysPreTouch -XX:+UseSerialGC -XX:TieredStopAtLevel=1";
    let (jdk, arguments) = (hotspot(21)?, format!("{flags} Variety {kind} {count}"));
    let unprofiled = finish(jdk.java("hostile").args(arguments.split(' '))).succeeded();
    let mut java = scene.java(jdk, "hostile", &options, &arguments);
    let run = Running::start(&mut java).allow(Duration::from_millis(count)).wait().succeeded();
    let added_mb = run.value("peak_mb") - unprofiled.value("peak_mb");
    scene.assert_whole("p.hprof");
    let report = scene.report("p.hprof");
    assert!(report["warnings"].to_string().contains("maxmemory"), "{}", report["warnings"]);
    let objects = report["allocation"]["objects"].as_u64().unwrap();
    let others = if kind == "stacks" { 20_000 } else { 20_000 + 400 * count };
    assert!((count..count + others).contains(&objects), "{objects} objects for {count} {kind}");
    let file_mb = std::fs::metadata(scene.path("p.hprof")).unwrap().len() as f64 / f64::from(1 << 20);
    println!("{count} {kind}: {added_mb:.1} MB more at the peak, and a file of {file_mb:.1} MB");
    Some((added_mb, file_mb))
}

fn ten_times_as_many_grow_nothing(kind: &str, count: u64) {
    let count = count * setting("VARIETY").unwrap_or(1);
    let (Some(short), Some(long)) = (run_past_the_cap(kind, count), run_past_the_cap(kind, 10 * count))
    else {
        return;
    };
    // The peak varies by a few MB from run to run.
    assert!(long.0 < short.0 + 6.0 && long.1 < short.1 + CAP_MB / 4.0, "{short:?} and {long:?}");
}

#[test]
fn past_the_cap_more_stacks_keep_their_totals_and_grow_neither_memory_nor_file() {
    ten_times_as_many_grow_nothing("stacks", 20_000);
}

#[test]
fn many_stacks_in_every_slice_make_the_slices_fewer() {
    let Some(jdk) = hotspot(21) else { return };
    let scene = Scene::default();
    let options = "cpu=wall,thread=y,maxmemory=1m,flush=0.05,slices=1000,interval=1,file=p.hprof";
    let run = scene.run(jdk, "services", options, "Waits 600");
    let report = scene.report_with("p.hprof", &["--top", "1"]);
    // A quarter of the cap holds 6,500 rows, which is ten slices of 600 threads.
    let slices = report["runs"][0]["gauges"].as_array().unwrap().len();
    assert!(slices <= 20, "{slices}");
    assert!(report["wall"]["samples"].as_f64().unwrap() >= 600.0 * (run.value("all") - 2.0));
}

#[test]
fn more_generated_classes_grow_neither_memory_nor_file() {
    ten_times_as_many_grow_nothing("classes", 1_500);
}
