//! Methods keep their own names while classes come and go, also in a JVM whose insides the agent does not know.

use hprofrs_jvm_tests::{Scene, assert_near, site_sum};
use hprofrs_test_support::{Jdk, agent_arg, finish, hotspot, hotspots, jdks};

const ROUNDS: f64 = 12.0;

/// `before` are arguments that must precede the agent's.
fn check_turns(scene: &Scene, jdk: &Jdk, before: &[String], options: &str, idle_classes: &str) {
    let mut java = jdk.java("hostile");
    java.current_dir(scene.folder())
        .args(before)
        .arg(agent_arg(&format!("{options},interval=2,allocinterval=64k")));
    let run = finish(java.args(["-Xmx64m", "Turns", &ROUNDS.to_string(), idle_classes])).succeeded();
    assert!(run.value("unloaded") >= ROUNDS, "{jdk}: {run:?}");
    let (stacks, report) = (scene.stacks("java.hprof"), scene.report("java.hprof"));
    for (caller, method, other, worked) in [
        ("Turns.callA", "TurnA.getAsLong", "TurnB.getAsLong", run.value("a")),
        ("Turns.callB", "TurnB.getAsLong", "TurnA.getAsLong", run.value("b")),
    ] {
        // A class that is gone before the resolver has had a core is unnamed, which is no wrong name.
        let unnamed = 2.0 * stacks.under("<lost>.unknown_method");
        let (named, what) = (2.0 * stacks.under(method), format!("{jdk}, {options}: {method}"));
        assert_eq!(stacks.sum(|stack| stack.has(caller) && stack.has(other)), 0.0, "{what}: misnamed");
        // On a busy machine a turn can miss many ticks, and its time then goes to what follows. So the samples under
        // its caller are the measure of its names, and its clock only a rough one.
        let called = 2.0 * stacks.under(caller);
        assert!(named + unnamed >= 0.9 * called, "{what}: {named} and {unnamed} of {called} ms");
        assert!(named > 0.5 * worked && named < 1.5 * worked, "{what}: {named} of {worked} ms");
        if options.contains("heap=sites") {
            let unnamed = site_sum(&report, "long[]", "<lost>.unknown_method", "objects");
            let (named, objects) = (site_sum(&report, "long[]", method, "objects"), 20_000.0 * ROUNDS);
            // Of 3,600 samples, which gives 7.5% at 4.5 standard deviations.
            assert_near(named, objects - unnamed / 2.0, 0.075 * objects + unnamed / 2.0, &what);
        }
    }
}

#[test]
fn two_classes_that_take_turns_in_short_lived_loaders_each_get_their_own_share() {
    for jdk in jdks(8) {
        check_turns(&Scene::default(), jdk, &[], "cpu=samples,heap=sites", "0");
        if jdk.is_openj9 {
            check_turns(&Scene::default(), jdk, &[], "cpu=samples,sampler=signal", "0");
        }
    }
}

#[test]
fn a_hotspot_that_is_newer_than_the_agent_gets_no_signal_and_right_names() {
    let (Some(jdk), scene) = (hotspot(25), Scene::default()) else { return };
    let Some(pretender) = scene.jni_library(jdk, "hostile/release_26.c", &[]) else { return };
    let before = [format!("-agentpath:{}", pretender.display()), "-Xcheck:jni".into()];
    check_turns(&scene, jdk, &before, "cpu=samples,heap=sites", "0");
    assert_eq!(scene.report("java.hprof")["runs"][0]["facts"]["sampler"], "jvmti");
}

/// The JVM makes ids ahead of walks for about 7,000 classes in a megabyte.
#[test]
fn methods_are_named_after_the_jvm_has_made_its_last_id() {
    for jdk in hotspots(8) {
        check_turns(&Scene::default(), jdk, &[], "cpu=samples,maxmemory=1m", "8000");
    }
}

#[test]
fn classes_that_a_parking_virtual_thread_loads_are_named() {
    let unnamed_share = |scene: &Scene, jdk: &Jdk, before: Option<String>| {
        let mut java = jdk.java("virtual-threads");
        java.current_dir(scene.folder()).args(before).arg(agent_arg("sampler=signal,interval=1"));
        finish(java.arg("ParksFirst")).succeeded();
        let stacks = scene.stacks("java.hprof");
        let named = stacks.sum(|stack| {
            stack.has("ParksFirst.work") && stack.frames.iter().all(|frame| !frame.starts_with("<lost>"))
        });
        1.0 - named / stacks.under("ParksFirst.work")
    };
    for jdk in hotspots(21) {
        assert_eq!(unnamed_share(&Scene::default(), jdk, None), 0.0, "{jdk}");
    }
    // There `AsyncGetCallTrace` walks.
    let (Some(jdk), scene) = (hotspot(21), Scene::default()) else { return };
    let Some(pretender) = scene.jni_library(jdk, "hostile/release_26.c", &[]) else { return };
    let unnamed = unnamed_share(&scene, jdk, Some(format!("-agentpath:{}", pretender.display())));
    assert!(unnamed < 0.2, "{unnamed}: {:?}", scene.stacks("java.hprof"));
}
