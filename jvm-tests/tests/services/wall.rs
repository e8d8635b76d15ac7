use std::time::SystemTime;

use hprofrs_jvm_tests::{Scene, Stack, Stacks, assert_near, share_margin, side_by_side};
use hprofrs_test_support::{Finished, Jdk, Running, finish, hotspot, hotspots, hprofrs, jdks, openj9s};

fn wall_stacks(scene: &Scene, name: &str) -> Stacks {
    Stacks::of(&scene.path(name), &["--metric", "wall"])
}

const ROUNDS: [&str; 3] = ["first", "second", "third"];

fn middle(mut values: [f64; 3]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[1]
}

/// Before release 16 a look stops the world, for about as long as a thread waits for a core. The sampler then rests for
/// twenty times that, up to 100 ms.
fn longest_rest(jdk: &Jdk, stall: f64) -> f64 {
    if jdk.version < 16 && !jdk.is_openj9 { (20.0 * stall).min(100.0) } else { 0.0 }
}

/// A look comes at a random moment of each interval, so a step's two ends may each be off by one, and by as long as the
/// sampler waits for a core. The program can only estimate that wait, so the middle one of three rounds is judged.
fn assert_steps(jdk: &Jdk, stacks: &Stacks, run: &Finished) {
    let of_rounds = |name: &str| ROUNDS.map(|round| run.value(&format!("{round}.{name}")));
    let stall = middle(of_rounds("stall"));
    let margin = (2.0 * (10.0 + stall)).max(longest_rest(jdk, stall));
    for (step, leaf) in [
        ("sleeping", "<waiting>.sleep"),
        ("reading", "<waiting>.native"),
        ("parking", "<waiting>.park"),
        ("waiting", "<waiting>.wait"),
        ("entering", "<waiting>.monitor"),
        ("computing", ""),
    ] {
        let is_in_state = |found: &str| if leaf.is_empty() { !found.starts_with('<') } else { found == leaf };
        let errors = ROUNDS.map(|round| {
            let is_here =
                |stack: &Stack| stack.has(&format!("Rounds.{round}")) && stack.has(&format!("Waits.{step}"));
            let ticks = stacks.sum(|stack| is_here(stack) && is_in_state(stack.leaf()));
            10.0 * ticks - run.value(&format!("{round}.{step}"))
        });
        // A running stack stands for an interval of CPU time, which takes longer where the thread is often queued.
        let stretches =
            of_rounds("stretch").map(|stretch| if leaf.is_empty() { 2.0 * 10.0 * stretch } else { 0.0 });
        assert_near(
            middle(errors),
            0.0,
            margin + middle(stretches),
            &format!("{jdk} {step}: the middle of {errors:?}"),
        );
        let all: f64 = of_rounds("all").iter().sum();
        // Each end is off by half a gap between looks at most.
        let gaps: f64 =
            of_rounds("stall").iter().map(|&stall| (10.0 + stall).max(longest_rest(jdk, stall))).sum();
        assert_near(
            errors.iter().sum(),
            0.0,
            gaps.max(0.03 * all) + stretches.iter().sum::<f64>(),
            &format!("{jdk} {step}: the sum of {errors:?}"),
        );
    }
}

#[test]
fn each_kind_of_wait_and_the_computing_get_their_elapsed_time() {
    side_by_side(jdks(8), |jdk| {
        let scene = Scene::default();
        let run = scene.run(jdk, "services", "cpu=wall,file=p.hprof", "Rounds");
        assert_steps(jdk, &wall_stacks(&scene, "p.hprof"), &run);
        let report = scene.report("p.hprof");
        assert!(report["cpu"].is_null());
        let waits = report["wall"]["waits"].as_array().unwrap();
        assert!(
            waits.iter().any(|row| row["state"] == "native" && row["name"] == "Waits.reading"),
            "{waits:?}"
        );
    });
}

#[test]
fn beside_cpu_samples_the_clocks_stay_apart_in_both_formats() {
    let Some(jdk) = hotspot(21) else { return };
    for name in ["p.hprof", "p.txt"] {
        let scene = Scene::default();
        let run = scene.run(jdk, "services", &format!("cpu=samples,cpu=wall,file={name}"), "Rounds");
        scene.assert_whole(name);
        assert_steps(jdk, &wall_stacks(&scene, name), &run);
        let cpu = scene.stacks(name);
        assert!(cpu.under("Waits.computing") > 0.0 && cpu.under("Waits.sleeping") <= 1.0, "{cpu:?}");
    }
}

#[test]
fn a_thousand_parked_threads_keep_their_whole_time() {
    side_by_side([hotspot(8), hotspot(21)].into_iter().flatten().chain(openj9s()), |jdk| {
        let scene = Scene::default();
        let run = scene.run(jdk, "services", "cpu=wall,file=p.hprof", "Waits 1000");
        let stacks = wall_stacks(&scene, "p.hprof");
        let idle = stacks.sum(|stack| stack.thread == "idle-#");
        let parked = stacks.sum(|stack| stack.thread == "idle-#" && stack.leaf() == "<waiting>.park");
        let main_ms = 10.0 * stacks.sum(|stack| stack.thread == "main");
        let each_ms = 10.0 * idle / 1000.0;
        assert!(
            (run.value("all") - 20.0..=main_ms + 100.0).contains(&each_ms),
            "{each_ms} {main_ms} {run:?}"
        );
        assert!(parked > 0.95 * idle, "{parked} of {idle}");
    });
}

#[test]
fn no_system_call_is_interrupted() {
    side_by_side(jdks(8), |jdk| {
        let scene = Scene::default();
        let Some(_) = scene.jni_library(jdk, "services/polls.c", &[]) else { return };
        let run = scene.run(jdk, "services", "cpu=wall,interval=1,file=p.hprof", "Polls libpolls.so");
        assert_eq!(run.value("interrupted"), 0.0);
        assert!(wall_stacks(&scene, "p.hprof").under("Polls.interrupted") >= 250.0);
    });
}

#[test]
fn a_mounted_virtual_thread_shows_its_own_frames() {
    side_by_side(jdks(21), |jdk| {
        let scene = Scene::default();
        scene.run(jdk, "services", "cpu=wall,file=p.hprof", "Mounted");
        let ticks = wall_stacks(&scene, "p.hprof").under("Mounted.task");
        assert!(ticks >= 60.0, "{ticks} of about 80");
    });
}

fn wall_sampler(scene: &Scene) -> String {
    scene.report("p.hprof")["runs"][0]["facts"]["wall_sampler"].as_str().expect("the fact").into()
}

#[test]
fn an_inlined_method_without_a_safepoint_gets_its_running_time() {
    let beside = hotspot(21).map(|jdk| (jdk, ",cpu=samples,native=y"));
    for (jdk, others) in hotspots(8).into_iter().map(|jdk| (jdk, "")).chain(beside) {
        let scene = Scene::default();
        scene.run(jdk, "cpu", &format!("cpu=wall,interval=4,file=p.hprof{others}"), "Inlined 800");
        let stacks = wall_stacks(&scene, "p.hprof");
        let (inlined, caller) = (stacks.under("Inlined.mix"), stacks.under("Inlined.caller"));
        assert!(caller > 120.0 && inlined > 0.8 * caller, "{jdk}{others}: {inlined} of {caller}");
        assert_eq!(wall_sampler(&scene), "signal");
    }
}

#[test]
fn java_and_native_code_get_their_shares_of_the_running_time_by_either_sampler() {
    let Some(jdk) = hotspot(21) else { return };
    for sampler in ["signal", "jvmti"] {
        let scene = Scene::default();
        let run = scene.run(
            jdk,
            "services",
            &format!("cpu=wall,interval=2,sampler={sampler},file=p.hprof"),
            "Halves",
        );
        let stacks = wall_stacks(&scene, "p.hprof");
        let (java, native) = (stacks.under("Halves.inJava"), stacks.under("Halves.inNative"));
        let truth = run.value("java") / (run.value("java") + run.value("native"));
        // On a busy machine many looks find the thread queued at one spot.
        assert_near(java / (java + native), truth, share_margin(truth, 250.0), sampler);
        assert_eq!(wall_sampler(&scene), sampler);
    }
}

#[test]
fn a_thread_whose_signals_are_lost_keeps_its_running_stacks() {
    let Some(jdk) = hotspot(21) else { return };
    for (how, sampler) in [("block", "signal"), ("take", "jvmti")] {
        let scene = Scene::default();
        let Some(_) = scene.jni_library(jdk, "services/deaf.c", &[]) else { return };
        let run = scene.run(jdk, "services", "cpu=wall,file=p.hprof", &format!("Deaf libdeaf.so {how}"));
        let share = 10.0 * wall_stacks(&scene, "p.hprof").under("Deaf.after") / run.value("after");
        assert_near(share, 1.0, 0.25, how);
        assert_eq!(wall_sampler(&scene), sampler);
    }
}

#[test]
fn short_threads_keep_their_time_and_their_stacks() {
    for jdk in [hotspot(8), hotspot(21)].into_iter().flatten().chain(openj9s()) {
        // On a busy machine threads end while the sampler waits for a core, or far longer for the world to stop.
        let (crowd, burst) = (("Crowd 1500 1500 400 100", 0.05, 1500.0), ("Crowd 1500 8 4 2", 0.25, 200.0));
        let cases = if jdk.version == 8 {
            vec![("Crowd 1500 1500 2400 600", 0.25, 200.0)]
        } else {
            vec![crowd, burst]
        };
        for (arguments, most_lost, independent_looks) in cases {
            let scene = Scene::default();
            let run = scene.run(jdk, "services", "cpu=wall,file=p.hprof", arguments);
            let (stacks, case) = (wall_stacks(&scene, "p.hprof"), format!("{jdk} {arguments}"));
            let all = stacks.sum(|stack| stack.thread == "short-#");
            let lost = stacks.under("<lost>.short_thread");
            assert!(lost < most_lost * all, "{case}: {lost} of {all}");
            let truth = run.value("first") + run.value("last");
            assert_near(10.0 * all / truth, 1.0, 0.2, &case);
            let share = run.value("last") / truth;
            assert_near(
                stacks.under("Crowd.last") / (all - lost),
                share,
                0.03 + share_margin(share, independent_looks),
                &case,
            );
        }
    }
}

/// How many threads of `Unmounted COUNT` were found in each place, by the time of `main`.
fn assert_unmounted(jdk: &Jdk, stacks: &Stacks, count: f64) {
    let ticks = stacks.sum(|stack| stack.thread == "main");
    let places = [
        ("sleeping", "sleep", count),
        ("parking", "park", 2.0 * count),
        ("forked", "park", count),
        ("accepting", "park", 1.0),
        ("nested", "park", 1.0),
        ("waiting", "wait", 1.0),
    ];
    for (method, wait, threads) in places {
        let found = stacks.sum(|stack| {
            stack.has(&format!("Unmounted.{method}")) && stack.leaf() == format!("<waiting>.{wait}")
        });
        // Of many, a look takes 32, and each stands for an eighth of COUNT.
        let margin = 0.15 * threads + if count > 1.0 { count / 8.0 } else { 0.0 };
        assert_near(found / ticks, threads, margin, &format!("{jdk}: {method} of {count}"));
    }
    // The JDK may have virtual threads of its own.
    let is_ours = |stack: &Stack| stack.frames.iter().any(|frame| frame.starts_with("Unmounted."));
    let all = stacks.sum(|stack| stack.thread == "<virtual threads>" && is_ours(stack));
    // The window's edge cuts a slice, and each stack's part of that is rounded. `main` also ends before the others.
    assert!(
        all <= 1.05 * (4.0 * count + 4.0) * ticks && all > 3.5 * count * ticks,
        "{jdk}: {all} in {ticks}"
    );
}

#[test]
fn unmounted_virtual_threads_wait_in_their_own_stacks() {
    side_by_side(jdks(21), |jdk| {
        for count in [1, 2000] {
            let scene = Scene::default();
            let options = "cpu=wall,flush=0.3,file=p.hprof";
            let mut java =
                Running::start(&mut scene.java(jdk, "services", options, &format!("Unmounted {count}")));
            java.wait_for_output("ready");
            let mut next_second = || {
                let since = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
                java.wait_until("a second of wall time", |_| {
                    let read = finish(
                        hprofrs()
                            .args(["report", "--json", "--thread", "main", "--since", &since])
                            .arg(scene.path("p.hprof")),
                    );
                    serde_json::from_str(&read.stdout)
                        .is_ok_and(|it: serde_json::Value| it["wall"]["samples"].as_u64() >= Some(100))
                });
                since
            };
            // A look from before `ready` may stand for a part of the first.
            let [_, since] = [next_second(), next_second()];
            java.wait().succeeded();
            assert_unmounted(
                jdk,
                &Stacks::of(&scene.path("p.hprof"), &["--metric", "wall", "--since", &since]),
                count.into(),
            );
        }
    });
}

#[test]
fn an_attach_finds_the_virtual_threads_that_wait_already() {
    side_by_side(jdks(21), |jdk| {
        let scene = Scene::default();
        let mut java =
            Running::start(jdk.java("services").current_dir(scene.folder()).args(["Unmounted", "2000"]));
        java.wait_for_output("ready");
        let arguments = ["attach", &java.pid().to_string(), "-d", "4", "--agent", "cpu=wall", "-o"];
        finish(hprofrs().args(arguments).arg(scene.path("p.hprof"))).succeeded();
        java.wait().succeeded();
        // They count from the first look at them, which comes after that at `main`.
        let stacks = Stacks::of(&scene.path("p.hprof"), &["--metric", "wall", "--since", "1s"]);
        assert_unmounted(jdk, &stacks, 2000.0);
    });
}

#[test]
fn a_virtual_thread_that_could_run_waits_for_a_carrier() {
    side_by_side(jdks(21), |jdk| {
        let scene = Scene::default();
        let arguments = "-Djdk.virtualThreadScheduler.maxPoolSize=1 Queued";
        let mut java =
            Running::start(&mut scene.java(jdk, "services", "cpu=wall,flush=0.3,file=p.hprof", arguments));
        // The first look may be late by any time, since a slow one before it earns a long pause.
        java.wait_until("a second of waiting", |_| {
            let select = ["report", "--json", "--frame", "<waiting>.carrier"];
            let read = finish(hprofrs().args(select).arg(scene.path("p.hprof")));
            serde_json::from_str(&read.stdout)
                .is_ok_and(|it: serde_json::Value| it["wall"]["samples"].as_u64() >= Some(100))
        });
        let waited = java.wait().succeeded().value("waited");
        let stacks = wall_stacks(&scene, "p.hprof");
        let queued = stacks.sum(|stack| stack.has("Queued.awaiting") && stack.leaf() == "<waiting>.carrier");
        // The last look stands until the JVM has ended.
        assert!((500.0..=1.5 * waited).contains(&(10.0 * queued)), "{jdk}: {queued} ticks of {waited} ms");
    });
}
