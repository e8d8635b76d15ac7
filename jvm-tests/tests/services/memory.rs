//! Resident memory by cause: against what a program is known to take, NativeMemoryTracking and `smaps`.
#![cfg(target_os = "linux")]

use std::fs;
use std::path::{Path, PathBuf};

use hprofrs_jvm_tests::{Cgroup, Scene, assert_near};
use hprofrs_test_support::{Jdk, Running, finish, hotspot, hotspots, hprofrs, openj9s, skip, skip_optional};
use serde_json::Value;

const MIB: f64 = (1 << 20) as f64;
/// Of the holes, 45 MiB are freed.
const TAKING: &str = "Consumer heap:40 direct:20 large:20 untouched:100 holes:60 file:30";

fn mib(bytes: &Value) -> f64 {
    bytes.as_f64().unwrap_or_else(|| panic!("{bytes} is no number")) / MIB
}

/// The last moment, which must add up and be explained.
#[track_caller]
fn memory_of(report: &Value) -> Value {
    let memory = &report["runs"][0]["memory"];
    let parts = memory["parts"].as_object().unwrap_or_else(|| panic!("no memory in {}", report["runs"]));
    assert_eq!(parts.len(), 11);
    assert_eq!(parts.values().filter_map(Value::as_u64).sum::<u64>(), memory["resident_bytes"], "{memory}");
    assert!(mib(&parts["other"]) < 0.05 * mib(&memory["resident_bytes"]), "{memory}");
    memory.clone()
}

#[track_caller]
fn assert_part(memory: &Value, part: &str, least: f64, most: f64, what: impl std::fmt::Display) {
    assert!((least..=most).contains(&mib(&memory["parts"][part])), "{what}: {part} in {memory}");
}

#[track_caller]
fn assert_took(memory: &Value, what: &str) {
    assert_part(memory, "heap", 39.0, 128.0, what);
    assert_part(memory, "direct_buffers", 20.0, 20.5, what);
    assert_part(memory, "malloc", 33.0, 60.0, what);
    assert_part(memory, "malloc_retained", 35.0, 65.0, what);
    assert_part(memory, "files", 40.0, 85.0, what);
    assert_part(memory, "metaspace", 2.0, 25.0, what);
    assert_part(memory, "agent", 0.01, 8.0, what);
    assert!(
        memory["classes"].as_u64() > Some(300) && memory["threads"].as_u64() > Some(8),
        "{what}: {memory}"
    );
}

fn run(jdk: &Jdk, arguments: &str) -> Value {
    let scene = Scene::default();
    scene.run(jdk, "memory", "file=p.hprof", &format!("-Xmx128m {arguments}"));
    memory_of(&scene.report("p.hprof"))
}

/// In MiB, what the summary of NativeMemoryTracking says is committed.
fn committed(summary: &str, category: &str) -> f64 {
    let line = summary.lines().find(|line| line.contains(&format!(" {category} (reserved=")));
    let Some((_, figure)) = line.and_then(|line| line.split_once("committed=")) else { return 0.0 };
    let number: f64 = figure.split(|letter: char| !letter.is_ascii_digit()).next().unwrap().parse().unwrap();
    number / if figure.contains("KB") { 1024.0 } else { MIB }
}

/// In MiB, the sum of a figure over the mappings whose first line fits.
fn in_smaps(smaps: &str, figure: &str, fits: impl Fn(&[&str]) -> bool) -> f64 {
    let mut is_counted = false;
    let kibibytes = smaps.lines().filter_map(|line| {
        let words = Vec::from_iter(line.split_whitespace());
        is_counted = if words[0].ends_with(':') { is_counted } else { fits(&words) };
        (is_counted && words[0] == figure).then(|| words[1].parse::<f64>().unwrap())
    });
    kibibytes.sum::<f64>() / 1024.0
}

#[test]
fn the_parts_agree_with_the_program_with_smaps_and_with_the_jvms_own_tracking() {
    for jdk in hotspots(8) {
        let scene = Scene::default();
        let flags = "-Xmx128m -XX:+UseG1GC -XX:NativeMemoryTracking=summary -XX:+UnlockDiagnosticVMOptions \
                     -XX:+PrintNMTStatistics -XX:MaxDirectMemorySize=50m -XX:TieredStopAtLevel=1";
        let arguments = format!("{flags} {TAKING} threads:50 classes:500");
        let mut java = Running::start(&mut scene.java(jdk, "memory", "file=p.hprof", &arguments));
        java.wait_for_output("ready");
        let smaps = fs::read_to_string(format!("/proc/{}/smaps", java.pid())).unwrap();
        let tracked = java.wait().succeeded().stdout;
        let (memory, what) = (memory_of(&scene.report("p.hprof")), jdk.to_string());
        assert_took(&memory, &what);
        assert_eq!([mib(&memory["max_heap_bytes"]), mib(&memory["max_direct_bytes"])], [128.0, 50.0]);
        assert_near(mib(&memory["heap_after_gc_bytes"]), 43.0, 4.0, &what);
        assert!(memory["threads"].as_u64() > Some(55) && memory["classes"].as_u64() > Some(800), "{memory}");

        let part = |name: &str| mib(&memory["parts"][name]);
        let rss = |fits: &dyn Fn(&[&str]) -> bool| in_smaps(&smaps, "Rss:", fits);
        let of_files = |words: &[&str]| words.get(5).is_some_and(|name| name.starts_with('/'));
        // Only a small heap lies below 4 GiB, with the classes after it.
        let in_heap = |words: &[&str]| words[0].starts_with('f') && words[0].find('-') == Some(8);
        assert_near(mib(&memory["resident_bytes"]), rss(&|_| true), 6.0, &what);
        assert_near(part("heap"), rss(&in_heap), 3.0, &what);
        assert_near(part("code"), rss(&|words| words[1] == "rwxp"), 1.0, &what);
        assert_near(part("files"), rss(&of_files) - in_smaps(&smaps, "Anonymous:", of_files), 4.0, &what);

        // What is committed need not be resident, but nearly all that holds classes is.
        let classes = committed(&tracked, "Class") + committed(&tracked, "Metaspace");
        let archive = committed(&tracked, "Shared class space");
        assert_part(&memory, "metaspace", 0.6 * classes, classes + archive + 1.0, &tracked);
        assert_part(&memory, "heap", 0.0, committed(&tracked, "Java Heap") + 0.1, &tracked);
        assert_part(&memory, "code", 0.3, committed(&tracked, "Code") + 0.1, &tracked);
        assert_part(&memory, "stacks", 1.0, committed(&tracked, "Thread") + 2.0, &tracked);
        assert_part(&memory, "jvm", 1.0, committed(&tracked, "GC").min(12.0), &tracked);
    }
}

#[test]
fn every_collector_has_its_heap_counted_once() {
    let collectors =
        [(8, "ConcMarkSweep"), (11, "Parallel"), (17, "Z"), (21, "Shenandoah"), (21, "Serial"), (25, "Z")];
    for (jdk, collector) in
        collectors.into_iter().filter_map(|(release, name)| Some((hotspot(release)?, name)))
    {
        assert_took(&run(jdk, &format!("-XX:+Use{collector}GC {TAKING}")), collector);
    }
    for jdk in openj9s() {
        for policy in ["gencon", "balanced"] {
            assert_took(&run(jdk, &format!("-Xgcpolicy:{policy} {TAKING}")), policy);
        }
    }
}

#[test]
fn shared_memory_that_was_never_touched_takes_nothing_from_zgcs_heap() {
    let Some(jdk) = hotspot(25) else { return };
    let memory = run(jdk, "-XX:+UseZGC Sharer heap:40");
    assert_part(&memory, "heap", 39.0, 128.0, jdk);
    assert_part(&memory, "files", 0.0, 39.0, jdk);
}

#[test]
fn small_free_chunks_are_found_in_a_lone_arena_and_a_grandchild_is_counted() {
    let Some(jdk) = hotspot(21) else { return };
    let scene = Scene::default();
    let mut java = scene.java(jdk, "memory", "file=p.hprof", "-Xmx128m Consumer crumbs:80 child:100");
    finish(java.env("MALLOC_ARENA_MAX", "1")).succeeded();
    let memory = memory_of(&scene.report("p.hprof"));
    // Each of over 300 windows finds between none and all of its bytes free.
    assert_part(&memory, "malloc_retained", 48.0, 72.0, "crumbs");
    assert!((100.0..200.0).contains(&mib(&memory["children_bytes"])), "{memory}");
}

#[test]
fn a_preloaded_allocator_tells_what_it_holds() {
    let Some(jdk) = hotspot(21) else { return };
    for (name, file) in [("jemalloc", "libjemalloc.so.2"), ("tcmalloc", "libtcmalloc_minimal.so.4")] {
        let library = PathBuf::from(format!("/usr/lib/{}-linux-gnu/{file}", std::env::consts::ARCH));
        if !library.exists() {
            skip(&format!("{file} is not installed"));
            continue;
        }
        let scene = Scene::default();
        let mut java =
            scene.java(jdk, "memory", "file=p.hprof", "-Xmx128m Consumer direct:20 large:20 holes:60");
        java.env("LD_PRELOAD", library)
            .env("MALLOC_CONF", "dirty_decay_ms:-1")
            .env("TCMALLOC_RELEASE_RATE", "0");
        finish(&mut java).succeeded();
        let memory = memory_of(&scene.report("p.hprof"));
        assert_eq!(memory["allocator"], name);
        assert_part(&memory, "direct_buffers", 20.0, 20.5, name);
        assert_part(&memory, "malloc", 20.0, 55.0, name);
        assert_part(&memory, "malloc_retained", 35.0, 70.0, name);
    }
}

#[test]
fn what_is_freed_leaves_its_own_part() {
    let Some(jdk) = hotspot(21) else { return };
    let scene = Scene::default();
    let arguments = "-Xmx256m -XX:+UseG1GC Consumer large:30 direct:60 heap:100";
    let mut java = Running::start(&mut scene.java(jdk, "memory", "file=p.hprof,flush=0.1", arguments));
    let noted = || last_noted(&scene.path("p.hprof"), "resident");
    java.wait_for_output("ready");
    java.wait_until("all of it on disk", |_| noted() > 220.0);
    java.send_line("drop:0");
    java.wait_until("its release", |_| (1.0..120.0).contains(&noted()));
    java.wait().succeeded();
    let memory = memory_of(&scene.report("p.hprof"));
    assert_part(&memory, "heap", 0.0, 50.0, "dropped");
    assert_part(&memory, "direct_buffers", 0.0, 5.0, "dropped");
    assert_part(&memory, "malloc", 27.0, 45.0, "dropped");
}

#[test]
fn a_service_that_may_not_call_mincore_lives_and_is_explained() {
    let Some(jdk) = hotspot(21) else { return };
    let scene = Scene::default();
    let Some(filter) = scene.jni_library(jdk, "memory/no_mincore.c", &[]) else { return };
    let mut java = scene.java(jdk, "memory", "file=p.hprof", &format!("-Xmx128m {TAKING}"));
    finish(java.env("LD_PRELOAD", filter).env("INVOCATION_ID", "1")).succeeded();
    assert_took(&memory_of(&scene.report("p.hprof")), "filtered");
}

#[test]
fn an_attach_explains_what_was_taken_before_it() {
    let Some(jdk) = hotspot(21) else { return };
    let scene = Scene::default();
    let mut java = jdk.java("memory");
    let mut java = Running::start(java.current_dir(scene.folder()).arg("-Xmx128m").args(TAKING.split(' ')));
    java.wait_for_output("ready");
    let mut attach = hprofrs();
    attach.current_dir(scene.folder()).args([
        "attach",
        &java.pid().to_string(),
        "--duration",
        "1",
        "-o",
        "p.hprof",
    ]);
    finish(&mut attach).succeeded();
    assert_took(&memory_of(&scene.report("p.hprof")), "attach");
}

/// Without waiting for the command, which takes a thousand times as long.
fn last_noted(file: &Path, field: &str) -> f64 {
    let text = String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned();
    let after = text.rsplit_once(&format!(" {field}:")).map_or("", |(_, after)| after);
    after.split(|letter: char| !letter.is_ascii_digit()).next().unwrap().parse().unwrap_or(0.0) / MIB
}

#[test]
fn a_climb_is_written_at_once_and_outlasts_a_kill_rotation_and_a_merge() {
    let Some(jdk) = hotspot(21) else { return };
    let scene = Scene::default();
    let mut java =
        scene.java(jdk, "memory", "file=p.hprof,flush=3600,rotate=1,interval=1", "-Xmx128m Consumer");
    let mut java = Running::start(&mut java);
    java.wait_until("a second file", |_| scene.file_names().len() > 1);
    java.send_line("leak:200");
    java.wait_until("the climb on disk", |_| last_noted(&scene.path("p.hprof"), "resident") > 120.0);
    java.signal(libc::SIGKILL);
    java.wait();

    let merged = Scene::default();
    finish(hprofrs().arg("merge").arg(scene.folder()).arg("-o").arg(merged.path("all.txt"))).succeeded();
    let report = scene.report("");
    assert_part(&memory_of(&report), "malloc", 60.0, 220.0, "killed");
    assert_eq!(merged.report("all.txt")["runs"][0]["memory"], report["runs"][0]["memory"]);
    assert_part(&report["runs"][0]["gauges"][0]["memory"], "malloc", 0.0, 20.0, "the first file");
}

#[test]
fn the_kernels_kill_leaves_the_limit_and_the_cause() {
    let Some(jdk) = hotspot(21) else { return };
    let Some(group) = Cgroup::with_memory("256M") else { return };
    let scene = Scene::default();
    let mut java =
        group.around(&scene.java(jdk, "memory", "file=p.hprof,flush=3600", "-Xmx64m Consumer leak:200"));
    java.wait_until("a moment near the limit", |_| last_noted(&scene.path("p.hprof"), "charged") > 190.0);
    java.send_line("leak:200");
    java.wait_for_end();
    java.wait().exited_with(137);

    let memory = memory_of(&scene.report("p.hprof"));
    assert!(
        mib(&memory["limit_bytes"]) == 256.0 && memory["limited_by"].to_string().contains("cgroup"),
        "{memory}"
    );
    assert!(
        (190.0..=256.5).contains(&mib(&memory["used_bytes"])) && mib(&memory["rest_bytes"]) < 30.0,
        "{memory}"
    );
    assert_part(&memory, "malloc", 150.0, 256.0, "killed");
    let text = finish(hprofrs().arg("report").arg(scene.path("p.hprof"))).stdout;
    assert!(
        text.contains("malloc in use") && text.contains("against 256.00 MiB, the limit of its cgroup"),
        "{text}"
    );
}

#[test]
fn time_lost_to_a_cpu_quota_is_recorded() {
    let Some(jdk) = hotspot(21) else { return };
    // No JVM runs for long without using a millisecond at once.
    let v1 = [("cpu.cfs_quota_us", "1000"), ("cpu.cfs_period_us", "10000")];
    let Some(group) = Cgroup::make("cpu", &v1, &[("cpu.max", "1000 10000")]) else {
        return skip_optional("this user may not make a cgroup with a CPU quota");
    };
    let scene = Scene::default();
    group.around(&scene.java(jdk, "memory", "file=p.hprof", "-Xmx64m Consumer")).wait().succeeded();
    let memory = memory_of(&scene.report("p.hprof"));
    assert!(memory["cpu_quota"] == 0.1 && memory["throttled_ms"].as_f64() > Some(0.0), "{memory}");
}
