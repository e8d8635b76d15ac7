//! Time goes to the calls that took it. The program's own clock is the judge, so a busy machine does no harm.

use hprofrs_jvm_tests::{Scene, assert_near};
use hprofrs_test_support::{Running, hotspot, jdks};

use crate::{calls, figure};

#[test]
fn times_hold_across_exceptions_recursion_and_open_calls() {
    for jdk in jdks(8) {
        let scene = Scene::default();
        let ran = scene.run(jdk, "calls", "cpu=times,include=Timed,depth=2", "-Xss400k Timed");
        let report = scene.report("java.hprof");
        let ms = |method: &str, key| figure(&report, &format!("Timed.{method}"), key);
        for (method, slept) in [("returns", 100.0), ("catches", 300.0), ("ping", 200.0)] {
            let total = ms(method, "total_ms");
            assert!((0.99 * slept..=1.01 * ran.value(method)).contains(&total), "{jdk}: {method} {total}");
        }
        assert!(ms("throwsLate", "self_ms") >= 99.0, "{jdk}");
        assert!(ms("catches", "self_ms") >= 0.99 * ran.value("after_catching"), "{jdk}");
        let sum = ms("ping", "self_ms") + ms("pong", "self_ms");
        assert_near(ms("ping", "total_ms"), sum, 0.01, "self times add up to the total");
        assert_eq!([calls(&report, "Timed.ping"), calls(&report, "Timed.pong")], [20, 19], "{jdk}");

        assert_eq!(calls(&report, "Timed.neverEnds"), 1, "{jdk}");
        assert!(ms("neverEnds", "self_ms") >= 595.0, "{jdk}");
        // The frames that the overflow left open would have taken the sleeps.
        assert!(ms("overflow", "total_ms") <= ms("main", "total_ms") - 595.0, "{jdk}");
    }
}

#[test]
fn the_cost_of_the_probes_is_taken_out_and_no_more() {
    let Some(jdk) = hotspot(21) else { return };
    let runs = [(); 5].map(|()| {
        let scene = Scene::default();
        let ran = scene.run(jdk, "calls", "cpu=times,include=Tiny", "Tiny 5000000");
        let report = scene.report("java.hprof");
        assert_eq!([calls(&report, "Tiny.tiny"), calls(&report, "Tiny.brief")], [5_000_000, 200_000]);
        // Nearly all of the loop's time is the probes'. Time that the thread waits for a core cannot be taken out,
        // so this compares what was taken out with the CPU time.
        let taken_out =
            (ran.value("elapsed_ms") - figure(&report, "Tiny.loop", "total_ms")) / ran.value("cpu_ms");
        [taken_out, figure(&report, "Tiny.brief", "self_ms") / ran.value("brief_ms")]
    });
    // A host may change its speed after the agent has timed its probes, so the middle run stands for all.
    let [taken_out, kept] = [0, 1].map(|figure| {
        let mut shares = runs.map(|run| run[figure]);
        shares.sort_by(f64::total_cmp);
        shares[shares.len() / 2]
    });
    // The agent takes out the fastest that it has seen, which is 0.8 of the mean on a quiet core. Beside a busy
    // hardware thread the same code takes up to twice as long. The agent's unit tests have the exact sums.
    assert!(taken_out > 0.8 / 2.0 && kept >= 1.0, "{runs:?}");
}

#[test]
fn a_killed_program_keeps_its_calls() {
    let Some(jdk) = hotspot(21) else { return };
    let scene = Scene::default();
    let mut running =
        Running::start(&mut scene.java(jdk, "calls", "cpu=times,include=Timed,depth=4", "Timed wait"));
    running.wait_for_output("waiting");
    running.wait_until("the open call on disk", |_| {
        figure(&scene.report("java.hprof"), "Timed.idle", "self_ms") > 0.0
    });
    running.signal(libc::SIGKILL);
    running.wait();
    assert_eq!(calls(&scene.report("java.hprof"), "Timed.ping"), 20);
}

#[test]
fn each_dump_in_text_has_the_calls_since_the_last() {
    let Some(jdk) = hotspot(21) else { return };
    for (mode, heading) in [("times", "CPU TIME (ms) BEGIN"), ("old", "count callee caller time")] {
        let scene = Scene::default();
        let options = format!("cpu={mode},include=Timed,depth=4,file=a.txt");
        let mut running = Running::start(&mut scene.java(jdk, "calls", &options, "Timed wait"));
        running.wait_for_output("waiting");
        running.signal(libc::SIGQUIT);
        running.wait_until("the first dump", |running| running.stderr().contains("wrote"));
        running.send_line("");
        running.wait().succeeded();
        let text = scene.text("a.txt");
        let tables =
            text.split(heading).skip(1).map(|table| table.split("CPU TIME (ms) END").next().unwrap());
        let rows: Vec<_> =
            tables.map(|table| [" Timed.ping", " Timed.late"].map(|row| table.contains(row))).collect();
        assert_eq!(rows, [[true, false], [false, true]], "{text}");
        let report = scene.report("a.txt");
        assert_eq!(
            ["ping", "idle", "late"].map(|method| calls(&report, &format!("Timed.{method}"))),
            [20, 1, 1]
        );
    }
}
