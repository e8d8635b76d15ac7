//! What one attach after another leaves in a JVM. With `HPROFRS_SOAK_ATTACHES` each mode runs alone on every HotSpot.
#![cfg(target_os = "linux")]

use std::fs;

use hprofrs_jvm_tests::{Scene, thread_names};
use hprofrs_test_support::{Jdk, Running, finish, hotspot, hotspots, hprofrs, printed_value};

use super::setting;

const KB: f64 = 1024.0;
const MODES: [&str; 11] = [
    "cpu=samples",
    "cpu=samples,native=y",
    "cpu=samples,sampler=jvmti",
    "cpu=wall",
    "cpu=times",
    "heap=sites",
    "heap=native",
    "monitor=y",
    "heap=dump",
    "heap=dump,sampler=jvmti",
    "jit=perfmap",
];
const MIXES: [&str; 2] = [
    "cpu=samples,cpu=wall,heap=sites,heap=native,monitor=y",
    "cpu=times,include=Attached,include=java.lang.Math",
];
/// What a session keeps for callbacks that may outlast it, and the JVM for each agent that it has loaded.
const MOST_MALLOC_EACH: f64 = 16.0 * KB;
/// The first few attaches touch new pages of the JVM's own arenas and tables.
const RESIDENT_NOISE: f64 = 3072.0 * KB;
/// Two retransformations of a class with a NaN of each type.
const MOST_CONSTANTS_EACH: f64 = 6.0;

#[derive(Debug)]
struct Footprint {
    resident: f64,
    malloc: f64,
    metaspace: f64,
    mappings: f64,
    /// The most that any class's constant pool has grown since the last look.
    constants: f64,
    /// JVMTI environments, helper classes, threads and descriptors.
    counts: [f64; 4],
}

/// Has the program collect its garbage first.
fn look(jvm: &mut Running, number: usize) -> Footprint {
    let (echo, pid) = (format!("look {number}."), jvm.pid());
    let read = |file| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap();
    jvm.wait_until("the end of the agent's threads", |_| {
        // If the JVM has died, the wait fails and shows what it printed.
        fs::exists(format!("/proc/{pid}")).unwrap()
            && !thread_names(pid).iter().any(|name| name.starts_with("hprofrs"))
    });
    jvm.send_line(&echo);
    jvm.wait_for_output(&echo);
    let (output, status) = (jvm.stdout(), read("status"));
    let value = |name| printed_value(&output, name).unwrap();
    let resident = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.strip_suffix("kB"));
    // The JVM opens files of its own for a moment, such as those of its cgroup.
    let descriptors = (0..5).map(|_| fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()).min().unwrap();
    Footprint {
        resident: resident.unwrap().trim().parse::<f64>().unwrap() * KB,
        malloc: value("malloc"),
        metaspace: value("metaspace"),
        mappings: read("maps").lines().count() as f64,
        constants: value("constants"),
        counts: [value("environments"), value("helpers"), thread_names(pid).len() as f64, descriptors as f64],
    }
}

/// After each attach.
fn footprints(jdk: &Jdk, mode: &str, attaches: usize) -> Option<Vec<Footprint>> {
    let scene = Scene::default();
    let library = scene.jni_library(jdk, "attaches/footprint.c", &[])?;
    let mut java = jdk.java("attaches");
    // The JVM's own memory and threads are held still, as far as they can be.
    java.args(["-Xint", "-XX:+UseSerialGC", "-Xms16m", "-Xmx16m", "-XX:+AlwaysPreTouch", "Attached"]);
    // Otherwise the 1 MB buffer that HotSpot's dumper has freed stays resident in one arena after another.
    java.env("MALLOC_ARENA_MAX", "2");
    let mut jvm = Running::start(java.arg(library).env("TMPDIR", scene.folder()).current_dir(scene.folder()));
    jvm.wait_for_output("ready");
    let pid = jvm.pid().to_string();
    let footprints = Vec::from_iter((0..attaches).map(|number| {
        finish(hprofrs().current_dir(scene.folder()).args(["attach", &pid, "-d", "0.03", "--agent", mode]))
            .succeeded();
        let footprint = look(&mut jvm, number);
        // At once, since a pool that doubles soon takes gigabytes. The first sessions add the probes' constants.
        assert!(number < 3 || footprint.constants <= MOST_CONSTANTS_EACH, "{jdk}, {mode}: {}", jvm.stdout());
        footprint
    }));
    jvm.wait().succeeded();
    if mode.starts_with("jit=") {
        fs::remove_file(format!("/tmp/perf-{pid}.map")).unwrap();
    }
    Some(footprints)
}

/// What each retransformation of a class leaves unusable in HotSpot's own free lists.
fn most_metaspace_each(jdk: &Jdk, mode: &str) -> f64 {
    match mode {
        _ if mode.contains("cpu=times") || mode.contains("monitor=y") => 40.0 * KB,
        "heap=sites" if jdk.version == 8 => 8.0 * KB,
        _ => 0.0,
    }
}

fn assert_nothing_stays(jdk: &Jdk, mode: &str, attaches: usize) {
    let Some(all) = footprints(jdk, mode, attaches) else { return };
    // At first the JVM loads classes for the agent, and rewritten classes are restored.
    let (warm, what) = (&all[(attaches / 3).min(10)..], format!("{jdk}, {mode}: {all:?}"));
    let (first, last) = (&warm[0], &warm[warm.len() - 1]);
    // The JVM takes and frees scratch memory now and then, which the median leaves out.
    let each = |figure: fn(&Footprint) -> f64| {
        let mut steps = Vec::from_iter(warm.windows(2).map(|pair| figure(&pair[1]) - figure(&pair[0])));
        steps.sort_by(f64::total_cmp);
        steps[steps.len() / 2]
    };
    let (malloc, metaspace) = (each(|it| it.malloc), each(|it| it.metaspace));
    let resident = last.resident - first.resident;
    println!(
        "{jdk}, {mode}: each attach {:.1} KB of malloc and {:.1} KB of Metaspace; in all {:.0} KB resident and {} mappings",
        malloc / KB,
        metaspace / KB,
        resident / KB,
        last.mappings - first.mappings,
    );
    let in_jvm = most_metaspace_each(jdk, mode);
    assert!(metaspace <= in_jvm && malloc <= MOST_MALLOC_EACH + in_jvm / 2.0, "{what}");
    assert!(resident <= RESIDENT_NOISE + warm.len() as f64 * 2.0 * (MOST_MALLOC_EACH + in_jvm), "{what}");
    assert!(each(|it| it.mappings) == 0.0, "{what}");
    assert!(last.counts == all[0].counts, "{what}");
}

#[test]
fn later_attaches_leave_next_to_nothing() {
    let (modes, count, jdks) = match setting("ATTACHES") {
        Some(count) => (&MODES[..], count.max(30) as usize, hotspots(8)),
        None => (&MIXES[..], 9, Vec::from_iter([8, 25].into_iter().filter_map(hotspot))),
    };
    jdks.into_iter().for_each(|jdk| modes.iter().for_each(|mode| assert_nothing_stays(jdk, mode, count)));
}
