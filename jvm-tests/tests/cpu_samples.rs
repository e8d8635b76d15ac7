//! CPU time goes to the code that used it.

use hprofrs_jvm_tests::{Scene, Stacks, assert_near, share_margin};
use hprofrs_test_support::{
    Finished, Jdk, Running, early_hotspot_8, finish, hotspot, hotspots, jdks, openj9s,
};

const METHODS: [&str; 3] = ["large", "medium", "small"];

/// Their samples, and the milliseconds that they measured.
fn sums_of_methods(stacks: &Stacks, ran: &Finished) -> (f64, f64) {
    let samples = METHODS.iter().map(|name| stacks.under(&format!("Split.{name}"))).sum();
    (samples, METHODS.iter().map(|name| ran.value(name)).sum())
}

/// Runs `Split` and compares the profile with what the program measured. `margin` gives the allowed error of a
/// share from the share and the number of samples.
fn check_split(
    jdk: &Jdk,
    options: &str,
    interval_ms: f64,
    arguments: &str,
    margin: fn(f64, f64) -> f64,
) -> Scene {
    let scene = Scene::default();
    let ran = scene.run(jdk, "cpu", options, arguments);
    let stacks = scene.stacks("java.hprof");
    let (samples, measured) = sums_of_methods(&stacks, &ran);
    for name in METHODS {
        let (share, truth) = (stacks.under(&format!("Split.{name}")) / samples, ran.value(name) / measured);
        assert_near(share, truth, margin(truth, samples), &format!("{jdk} {options}: share of {name}"));
    }
    assert_near(samples * interval_ms, measured, 0.1 * measured, &format!("{jdk} {options}: CPU time"));
    let waiting = stacks.sum(|stack| stack.thread.starts_with("waiting-"));
    // Each of the three may have its time rounded up.
    let most = ran.value("waiters") / interval_ms + 3.0;
    assert!(
        waiting <= most,
        "{jdk} {options}: {waiting} samples of waiting threads, not {most}, in {stacks:?}"
    );
    scene
}

#[test]
fn shares_and_totals_match_what_the_program_measured() {
    for jdk in jdks(8) {
        let scene = check_split(jdk, "", 10.0, "Split 4000", share_margin);
        let facts = &scene.report("java.hprof")["runs"][0]["facts"];
        let is_soaked = jdk.version == 21 && facts["jvm"].as_str().unwrap().contains("openj9-0.53.");
        assert_eq!(facts["sampler"], if jdk.is_openj9 && !is_soaked { "jvmti" } else { "signal" });
        assert!(facts["debug_info"].is_null(), "{facts}");
        let lines = Stacks::of(&scene.path("java.hprof"), &["--lines"]);
        assert!(
            lines.under("Split.large:11") > 0.95 * scene.stacks("java.hprof").under("Split.large"),
            "{jdk}"
        );
    }
}

#[test]
fn an_interval_below_the_kernel_tick_keeps_the_totals() {
    for jdk in jdks(8) {
        // Samples come in bundles of one tick, at worst 10 ms.
        check_split(jdk, "interval=1", 1.0, "-Xcheck:jni Split 2500", |share, samples| {
            share_margin(share, samples / 10.0)
        });
    }
}

/// Each call spans several intervals, so the error is far below that of independent samples.
const FIVE_POINTS: fn(f64, f64) -> f64 = |_, _| 0.05;

#[test]
fn the_portable_sampler_finds_the_same_split() {
    for jdk in jdks(8) {
        let scene = check_split(jdk, "sampler=jvmti,interval=4", 4.0, "-Xcheck:jni Split 3000", FIVE_POINTS);
        assert_eq!(scene.report("java.hprof")["runs"][0]["facts"]["sampler"], "jvmti");
    }
}

#[test]
fn the_signal_sampler_finds_the_same_split_on_openj9() {
    for jdk in openj9s() {
        check_split(jdk, "sampler=signal,interval=4", 4.0, "Split 3000", FIVE_POINTS);
        let refused = finish(&mut Scene::default().java(jdk, "cpu", "sampler=signal", "-Xrs Ends return"))
            .exited_with(1);
        assert!(refused.stderr.contains("-Xrs") && refused.stdout.is_empty(), "{refused:?}");
        let by_default = check_split(jdk, "interval=4", 4.0, "-Xrs Split 3000", FIVE_POINTS);
        assert_eq!(by_default.report("java.hprof")["runs"][0]["facts"]["sampler"], "jvmti");
    }
}

#[test]
fn without_timers_the_clocks_are_polled() {
    let Some(jdk) = hotspot(21) else { return };
    let scene = Scene::default();
    let java = scene.java(jdk, "cpu", "interval=4", "Split 3000");
    // Each timer counts against the limit on pending signals.
    let mut limited = std::process::Command::new("bash");
    limited.args(["-c", "ulimit -i 0 && exec \"$@\"", "-"]).arg(java.get_program()).args(java.get_args());
    let ran = finish(limited.current_dir(scene.folder())).succeeded();
    let (report, stacks) = (scene.report("java.hprof"), scene.stacks("java.hprof"));
    assert_eq!(report["runs"][0]["facts"]["sampler"], "jvmti");
    assert!(report["warnings"].to_string().contains("no CPU timer"), "{}", report["warnings"]);
    let (samples, measured) = sums_of_methods(&stacks, &ran);
    assert_near(samples * 4.0, measured, 0.1 * measured, "CPU time");
    assert_near(stacks.under("Split.large") / samples, 0.6, share_margin(0.6, samples), "share of large");
}

#[test]
fn work_between_sleeps_is_not_blamed_on_the_sleep() {
    for jdk in hotspot(21).into_iter().chain(openj9s()) {
        let scene = Scene::default();
        let ran = scene.run(jdk, "cpu", "sampler=jvmti,interval=4", "Bursts 2000");
        let stacks = scene.stacks("java.hprof");
        assert!(stacks.under("Bursts.rest") < 0.1 * stacks.under("Bursts.main"), "{jdk}: {stacks:?}");
        let booked = 4.0 * stacks.sum(|stack| stack.thread == "main");
        assert!(booked > 0.9 * ran.value("worked"), "{jdk}: {booked} ms of {}", ran.value("worked"));
    }
}

#[test]
fn threads_shorter_than_the_interval_are_counted() {
    for jdk in jdks(8) {
        let scene = Scene::default();
        let measured = scene.run(jdk, "cpu", "", "ShortThreads 2000").value("threads");
        let stacks = scene.stacks("java.hprof");
        assert_near(
            10.0 * stacks.sum(|stack| stack.thread == "short-#"),
            measured,
            0.1 * measured,
            &jdk.to_string(),
        );
        assert!(stacks.under("Cpu.burn") > 0.0, "{jdk}: none of them has a stack");
    }
}

#[test]
fn the_time_of_native_threads_is_counted_once_however_they_come_and_go() {
    for (jdk, options) in
        jdks(8).into_iter().map(|jdk| (jdk, "")).chain(hotspot(21).map(|jdk| (jdk, "native=y")))
    {
        let scene = Scene::default();
        let Some(library) = scene.jni_library(jdk, "cpu/visitors.c", &["-pthread"]) else { return };
        let ran = scene.run(jdk, "cpu", options, &format!("Visitors {}", library.display()));
        let stacks = scene.stacks("java.hprof");
        // The sum is exact, but the ends of the JVM's other threads are in it.
        let (found, what) =
            (10.0 * stacks.under("<lost>.native_thread"), format!("{jdk} {options}: {stacks:?}"));
        assert_near(found, ran.value("native") + 25.0, 50.0, &what);
        // Each of four visits may be off by an interval.
        assert_near(10.0 * stacks.sum(|stack| stack.thread == "visitor"), ran.value("java"), 50.0, &what);
    }
}

#[test]
fn on_openj9_the_signal_sampler_finds_an_inlined_method_that_has_checks() {
    for jdk in openj9s() {
        let scene = Scene::default();
        // Left to itself on a busy machine, the JIT may stay at a level whose time goes into profiling the program.
        let jit = "-Xjit:disableAsyncCompilation,{InlinedLookup.*}(optLevel=hot)";
        scene.run(jdk, "cpu", "sampler=signal,interval=4", &format!("{jit} InlinedLookup 2500"));
        let stacks = scene.stacks("java.hprof");
        let (inlined, caller) = (stacks.under("InlinedLookup.mix"), stacks.under("InlinedLookup.caller"));
        assert!(caller > 400.0 && inlined > 0.8 * caller, "{jdk}: {inlined} of {caller}");
    }
}

#[test]
fn an_inlined_method_without_a_safepoint_gets_its_samples() {
    for jdk in hotspots(8) {
        let scene = Scene::default();
        scene.run(jdk, "cpu", "interval=4", "Inlined 2500");
        let stacks = scene.stacks("java.hprof");
        let (inlined, caller) = (stacks.under("Inlined.mix"), stacks.under("Inlined.caller"));
        assert!(caller > 400.0 && inlined > 0.8 * caller, "{jdk}: {inlined} of {caller}");
    }
}

/// CPU timers fire only at the kernel's tick, at worst every 10 ms, so each end of a stretch of work may be off by one.
const TWO_TICKS_MS: f64 = 20.0;

#[test]
fn a_renamed_thread_s_time_goes_to_the_name_that_it_had() {
    for jdk in jdks(8) {
        let scene = Scene::default();
        let mut java = Running::start(&mut scene.java(jdk, "cpu", "interval=2,flush=0.1", "Renamed"));
        java.wait_for_output("waiting");
        java.wait_until("the first stage on disk", |_| {
            scene.report_if_any("java.hprof").is_some()
                && scene.stacks("java.hprof").under("Renamed.afterLarge") > 0.0
        });
        let (ran, stacks) = (java.wait().succeeded(), scene.stacks("java.hprof"));
        for (method, stage) in [("large", "in stage 3.#"), ("small", "in stage 4.#")] {
            let frame = format!("Renamed.{method}");
            let named = stacks.sum(|stack| stack.has(&frame) && stack.thread.contains(stage));
            assert_eq!(named, stacks.under(&frame), "{jdk}: {stacks:?}");
            // OpenJ9's sampler books all that the thread has used since its last look, however late it comes.
            let margin = if jdk.is_openj9 { 0.25 * ran.value(method) } else { TWO_TICKS_MS };
            assert_near(2.0 * named, ran.value(method), margin, &format!("{jdk}: {method}"));
        }
    }
}

#[test]
fn every_kind_of_thread_is_counted_under_its_name() {
    for jdk in jdks(8).into_iter().chain(early_hotspot_8()) {
        let scene = Scene::default();
        let ran = scene.run(jdk, "cpu", "interval=2", "Kinds");
        let stacks = scene.stacks("java.hprof");
        let millis = |thread: &str| 2.0 * stacks.sum(|stack| stack.thread.contains(thread));
        assert!(2.0 * stacks.under("Kinds$Finalizable.finalize") > 120.0, "{jdk}: {stacks:?}");
        assert_near(millis("pool-#-thread-#"), ran.value("pooled"), 40.0, &format!("{jdk}: the pool"));
        // A new name may take the samples of the resolver's last round, but none is lost or counted twice.
        let stages = [millis("in stage 3.#"), millis("in stage 4.#")];
        assert_near(stages[0] + stages[1], ran.value("stages"), TWO_TICKS_MS, &format!("{jdk}: both stages"));
        assert_near(stages[0], ran.value("third"), 150.0, &format!("{jdk}: stage 3"));
        assert!(millis("\u{1F600}") > 0.0, "{jdk}: {stacks:?}");
        assert!(stacks.under("<jvm>.GC") > 0.0 && stacks.under("<jvm>.JIT") > 0.0, "{jdk}: {stacks:?}");
        assert_eq!(millis("hprofrs"), 0.0);
        let deepest =
            stacks.0.iter().map(|stack| stack.frames.iter().filter(|name| *name == "Kinds.recurse").count());
        assert_eq!(deepest.max(), Some(51), "{jdk}");
    }
}

#[test]
fn churning_threads_and_classes_change_nothing_and_stay_named() {
    for jdk in jdks(8) {
        let scene = Scene::default();
        let arguments = "-Xcheck:jni -Xmx256m Churn 30";
        let alone = finish(jdk.java("cpu").args(arguments.split(' '))).succeeded();
        assert!(alone.stdout.contains("most classes were unloaded: true"), "{jdk}: {}", alone.stdout);
        assert_eq!(scene.run(jdk, "cpu", "interval=1", arguments).stdout, alone.stdout, "{jdk}");
        let (mut frames, mut unnamed) = (0.0, 0.0);
        let stacks = scene.stacks("java.hprof");
        for stack in &stacks.0 {
            frames += stack.count * stack.frames.len() as f64;
            unnamed += stack.count
                * stack.frames.iter().filter(|name| *name == "<lost>.unknown_method").count() as f64;
        }
        assert!(stacks.under("Churn$Payload.applyAsLong") > 0.0, "{jdk}");
        assert!(unnamed <= 0.002 * frames, "{jdk}: {unnamed} of {frames} frames have no name");
    }
}
