//! `heap=sites` counts what was allocated, and calls live only what is reachable.

use std::collections::{BTreeMap, BTreeSet};

use hprofrs_jvm_tests::{Scene, Stacks, assert_near, site_sum};
use hprofrs_test_support::{Jdk, Running, finish, hotspot, hotspots, jdks, openj9s, skip_optional};
use serde_json::Value;

mod walker_support;
use walker_support::redefining_agent;

const MIB: f64 = 1024.0 * 1024.0;
/// Where `allocinterval=auto` ends up.
const LARGEST_INTERVAL: f64 = 512.0 * 1024.0;

/// Of the bytes estimated for a site, from HotSpot's chance of sampling each of its objects.
fn standard_error(bytes: f64, object_bytes: f64) -> f64 {
    let chance = 1.0 - (-object_bytes / LARGEST_INTERVAL).exp();
    (bytes * object_bytes * (1.0 - chance) / chance).sqrt()
}

fn check_exact(jdk: &Jdk, options: &str, count: f64) {
    let scene = Scene::default();
    scene.run(jdk, "sites", &format!("{options},file=a"), &format!("-Xcheck:jni Exact {count}"));
    let report = scene.report("a");
    assert_eq!(report["allocation"]["estimated"], false, "{jdk} {options}");
    assert_eq!(report["allocation"]["live"], "reachable");
    for (class, method, objects, live) in [
        ("Exact$Item", "Exact.keep", 100.0, 100.0),
        ("Exact$Item[]", "Exact.keep", 1.0, 1.0),
        ("Exact$Item", "Exact.byNew", count, 0.0),
        ("Exact$Item", "Exact.byClone", count, 0.0),
        ("Exact$Item", "Exact.byReflection", count, 0.0),
        ("short[]", "Exact.byArrayReflection", count, 0.0),
        ("float[][]", "Exact.matrix", count, 0.0),
        ("float[]", "Exact.matrix", 2.0 * count, 0.0),
        ("Exact$Item", "Exact$Worker.run", count, 0.0),
    ] {
        let found = ["objects", "live_objects"].map(|figure| site_sum(&report, class, method, figure));
        assert_eq!(found, [objects, live], "{jdk} {options}: {class} in {method}");
    }
}

#[test]
fn an_interval_of_zero_counts_every_object() {
    for jdk in hotspots(8) {
        check_exact(jdk, "heap=sites,allocinterval=0", 20_000.0);
    }
}

#[test]
fn a_small_program_is_counted_exactly_by_default() {
    for jdk in hotspots(8) {
        check_exact(jdk, "heap=sites,cpu=samples,format=a", 200.0);
    }
}

#[test]
fn probes_keep_no_object_alive() {
    for jdk in hotspot(8).into_iter().chain(openj9s()) {
        let compiled = match jdk.is_openj9 {
            true => "-Xjit:disableAsyncCompilation,limit={Dropped.make*},count=0,optlevel=cold",
            false => "-Xcomp -XX:TieredStopAtLevel=1 -XX:CompileOnly=Dropped",
        };
        let arguments = format!("{compiled} Dropped");
        let alone = finish(jdk.java("sites").args(arguments.split(' '))).succeeded().stdout;
        assert!(alone.contains("a primitive array is gone"), "{jdk}: {alone}");
        assert_eq!(Scene::default().run(jdk, "sites", "heap=sites", &arguments).stdout, alone, "{jdk}");
    }
}

/// Enough of them for the JIT to put its own code in place of the JDK's.
#[test]
fn probes_see_each_clone_copy_and_concatenation_once() {
    let Some(jdk) = hotspot(8) else { return };
    let scene = Scene::default();
    scene.run(jdk, "sites", "heap=sites,allocinterval=0,depth=4", "-Xbatch Copies 40000");
    let report = scene.report("java.hprof");
    for (class, method, each_time) in [
        ("Copies$Plain", "Copies.clones", 1.0),
        ("Copies$Again", "Copies$Again.clone", 1.0),
        ("Copies$Again", "Copies.clones", 1.0),
        ("double[]", "Copies.clones", 1.0),
        ("Copies$Link[]", "Copies.copies", 2.0),
        ("Copies$Link", "Copies.chain", 2.0),
        ("Copies$Link", "Copies$Link.<init>", 1.0),
        ("java.lang.String", "Copies.concatenate", 1.0),
    ] {
        assert_eq!(site_sum(&report, class, method, "objects"), each_time * 40_000.0, "{class} in {method}");
    }
    let builders = site_sum(&report, "java.lang.StringBuilder", "Copies.concatenate", "objects");
    assert!(builders < 40_000.0, "the JIT fused nothing");
    assert_eq!(site_sum(&report, "char[]", "Copies.concatenate", "objects"), 40_000.0 + builders);

    scene.run(jdk, "sites", "heap=sites,allocinterval=1k,depth=3", "-Xbatch Copies 100000");
    let report = scene.report("java.hprof");
    for (class, method) in
        [("java.lang.String", "Copies.concatenate"), ("Copies$Again", "Copies$Again.clone")]
    {
        // One in about 32 is sampled.
        assert_near(site_sum(&report, class, method, "objects"), 1e5, 4.5 * (1e5_f64 * 32.0).sqrt(), class);
    }
}

fn check_sizes(jdk: &Jdk, threads: u32, turns: u32) {
    let scene = Scene::default();
    scene.run(jdk, "sites", "heap=sites", &format!("-Xmx600m Sizes {threads} 1600 {turns}"));
    let (report, truth) = (scene.report("java.hprof"), 1600.0 * MIB);
    assert_eq!(report["allocation"]["estimated"], true);
    for (method, size) in [("Sizes.small", 128.0), ("Sizes.medium", 0.5 * MIB), ("Sizes.large", 2.0 * MIB)] {
        let [bytes, objects] = ["bytes", "objects"].map(|figure| site_sum(&report, "byte[]", method, figure));
        // An array's header takes 8 bytes on OpenJ9 0.60.
        let true_size = if jdk.is_openj9 && bytes / objects < size - 4.0 { size - 8.0 } else { size };
        let truth = truth / size * true_size;
        let margin = 4.0 * standard_error(truth, size);
        assert!(margin <= 0.1 * truth);
        assert_near(bytes, truth, margin, &format!("{jdk}: {method} on {threads}"));
    }
}

#[test]
fn estimates_hold_for_every_object_size_on_one_thread_and_a_hundred() {
    for jdk in jdks(8) {
        check_sizes(jdk, 1, 1);
        check_sizes(jdk, 100, 1);
    }
}

/// The JVMs' own samples are wrong here (JDK-8356372). The sweep is in `bench/`.
#[test]
fn they_hold_where_arrays_miss_the_threads_buffer_and_threads_are_short() {
    for jdk in jdks(11) {
        for (sizes, threads) in [([1704, 16_000, 384_000], "1 1"), ([256, 2000, 40_000], "1000 4")] {
            let (scene, [small, medium, large]) = (Scene::default(), sizes);
            let arguments = format!("-Xmx64m Mixed 400 {small} {medium} {large} {threads}");
            let run = scene.run(jdk, "sites", "heap=sites,allocinterval=128k,depth=1", &arguments);
            let report = scene.report("java.hprof");
            for name in ["small", "medium", "large"] {
                let (found, truth) =
                    (site_sum(&report, "byte[]", &format!("Mixed.{name}"), "bytes"), run.value(name));
                let margin = 4.5 * (truth * 128.0 * 1024.0).sqrt();
                assert_near(found, truth, margin, &format!("{jdk} {arguments}: {name}"));
            }
        }
    }
}

#[test]
fn a_strict_pattern_does_not_fool_the_sampling() {
    for jdk in hotspot(8).into_iter().chain(hotspot(21)).chain(openj9s()) {
        for options in ["heap=sites", "heap=sites,allocinterval=512k"] {
            let scene = Scene::default();
            scene.run(jdk, "sites", options, "Pattern 20000000");
            let report = scene.report("java.hprof");
            for method in ["Pattern.first", "Pattern.second"] {
                assert_near(
                    site_sum(&report, "long[]", method, "objects"),
                    2e7,
                    2e6,
                    &format!("{jdk} {options}: {method}"),
                );
            }
        }
    }
}

#[track_caller]
fn assert_leak_is_first(report: &Value, what: &str) {
    let first = &report["sites"][0];
    assert_eq!(
        (&first["class"], &first["stack"][0], &first["lines"][0]),
        (&"long[]".into(), &"Leak.leak".into(), &21.into()),
        "{what}"
    );
    assert!(first["live_bytes"].as_f64() > Some(0.0), "{what}");
}

/// Compiling the method makes the JVM allocate its class's few string constants there, and those do live.
#[track_caller]
fn assert_no_litter_lives(report: &Value, what: &str) {
    let live = site_sum(report, "byte[]", "Leak.litter", "live_bytes");
    assert!(live < 64.0 * 1024.0, "{what}: {live} bytes");
}

#[test]
fn a_leak_after_five_gigabytes_of_garbage_comes_first() {
    for (jdk, name) in jdks(8).into_iter().zip(["a.hprof", "a.txt"].into_iter().cycle()) {
        let scene = Scene::default();
        scene.run(jdk, "sites", &format!("heap=sites,file={name}"), "-Xmx400m Leak 5120 100 return");
        let report = scene.report(name);
        assert_leak_is_first(&report, &jdk.to_string());
        let (leaked, littered) = (100.0 * MIB, (5120.0 + 16.0) * MIB);
        assert_near(
            site_sum(&report, "long[]", "Leak.leak", "live_bytes"),
            leaked,
            4.5 * standard_error(leaked, 4096.0),
            "leak",
        );
        assert_near(site_sum(&report, "byte[]", "Leak.litter", "bytes"), littered, 0.1 * littered, "litter");
        assert_no_litter_lives(&report, &jdk.to_string());
    }
}

#[test]
fn a_program_that_leaks_to_death_names_the_leak() {
    for jdk in jdks(8) {
        for holder in ["static", "local"] {
            for flag in ["", "-XX:+ExitOnOutOfMemoryError"] {
                let scene = Scene::default();
                let died = finish(&mut scene.java(
                    jdk,
                    "sites",
                    "heap=sites",
                    &format!("{flag} -Xmx256m Leak 100 0 {holder}"),
                ));
                assert!(
                    died.code != 0 && format!("{}{}", died.stdout, died.stderr).contains("OutOfMemoryError"),
                    "{died:?}"
                );
                assert_leak_is_first(&scene.report("java.hprof"), &format!("{jdk} {holder} {flag}"));
            }
        }
    }
}

#[test]
fn sites_survive_a_kill_and_say_how_fresh_they_are() {
    for (jdk, name) in jdks(8).into_iter().zip(["a.txt", "a.hprof"].into_iter().cycle()) {
        let scene = Scene::default();
        let options = format!("heap=sites,file={name}");
        let mut running =
            Running::start(&mut scene.java(jdk, "sites", &options, "-Xmx200m -Xmn20m Leak 100 50 wait"));
        running.wait_for_output("waiting");
        running.wait_until("the leak on disk", |_| {
            let report = scene.report(name);
            report["sites"].is_array() && site_sum(&report, "long[]", "Leak.leak", "live_bytes") > 20.0 * MIB
        });
        running.signal(libc::SIGKILL);
        running.wait();
        let report = scene.report(name);
        assert_leak_is_first(&report, &jdk.to_string());
        assert_eq!(report["allocation"]["live"], "last_gc");
    }
}

#[test]
fn bounded_tracking_keeps_totals_and_small_sites_exact() {
    let Some(jdk) = hotspot(21) else { return };
    let scene = Scene::default();
    scene.run(jdk, "sites", "heap=sites,allocinterval=0,depth=2", "Hoard 1500000");
    let report = scene.report("java.hprof");
    assert_eq!(site_sum(&report, "int[]", "Hoard.flood", "objects"), 1.5e6);
    assert_near(
        site_sum(&report, "int[]", "Hoard.flood", "live_objects"),
        1.5e6,
        4.5 * 1.5e6_f64.sqrt(),
        "live objects",
    );
    assert_eq!(site_sum(&report, "int[]", "Hoard.rare", "live_objects"), 100.0);
    assert_eq!(report["allocation"]["estimated"], true);
}

#[test]
fn every_collector_ends_by_every_route_without_counting_garbage() {
    for jdk in hotspots(8) {
        for collector in ["G1", "Serial", "Parallel", "Z", "Shenandoah"] {
            let flags = format!("-XX:+UnlockExperimentalVMOptions -XX:+Use{collector}GC -Xmx300m");
            if finish(jdk.tool("java").args(flags.split(' ')).arg("-version")).code != 0 {
                skip_optional(&format!("this {jdk} was built without {collector}"));
                continue;
            }
            for (how, code) in [("return", 0), ("exit", 7), ("halt", 8), ("wait", 143)] {
                let (scene, what) = (Scene::default(), format!("{jdk} {collector} {how}"));
                let mut running = Running::start(&mut scene.java(
                    jdk,
                    "sites",
                    "heap=sites",
                    &format!("{flags} Leak 0 4 {how}"),
                ));
                if how == "wait" {
                    running.wait_for_output("waiting");
                    running.terminate();
                }
                running.wait().exited_with(code);
                let report = scene.report("java.hprof");
                assert_eq!(report["allocation"]["live"], "reachable", "{what}");
                assert_eq!(site_sum(&report, "long[]", "Leak.leak", "live_objects"), 1024.0, "{what}");
                assert_no_litter_lives(&report, &what);
            }
        }
    }
}

#[test]
fn our_walker_gives_the_stacks_and_lines_that_jvmti_gives() {
    for jdk in hotspots(8) {
        let [walked, given] = ["auto", "jvmti"].map(|sampler| {
            let scene = Scene::default();
            let options = format!("heap=sites,allocinterval=0,depth=40,sampler={sampler}");
            scene.run(jdk, "sites", &options, "-Xbatch Routes");
            let stacks = Stacks::of(&scene.path("java.hprof"), &["--lines", "--metric", "allocated"]).0;
            let items = stacks.into_iter().filter(|stack| stack.leaf() == "Routes$Item");
            // A hidden class has its address in its name.
            let hidden = |frame: &String| frame.split(".0x").next().map(str::to_owned);
            BTreeMap::from_iter(
                items.map(|it| (Vec::from_iter(it.frames.iter().filter_map(hidden)), it.count)),
            )
        });
        assert!(given.len() > 30, "{jdk}: {given:?}");
        assert_eq!(walked, given, "{jdk}");
    }
}

/// Through JVMTI, lines are looked up later, in the version that is current by then.
#[test]
fn a_site_has_the_lines_of_the_version_that_ran() {
    for jdk in hotspots(11) {
        let scene = Scene::default();
        scene.run(jdk, "walker", "heap=sites", &format!("{} Redefine 100 0", redefining_agent(&scene, jdk)));
        let stacks = Stacks::of(&scene.path("java.hprof"), &["--lines", "--metric", "allocated"]);
        for (phase, line) in [("Redefine.before", 6), ("Redefine.during", 6), ("Redefine.after", 8)] {
            let calls = stacks.0.iter().flat_map(|stack| stack.frames.windows(3));
            let calls =
                calls.filter(|calls| calls[0].starts_with(phase) && calls[2].starts_with("Redefine.work"));
            let lines = BTreeSet::from_iter(calls.map(|calls| calls[1].clone()));
            assert_eq!(lines, [format!("VersionA.run:{line}")].into(), "{jdk}: {phase}");
        }
    }
}
