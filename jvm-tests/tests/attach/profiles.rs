//! What an attach records.

use std::fs;
use std::os::unix::fs::MetadataExt;

use hprofrs_jvm_tests::{Stacks, assert_near, share_margin, side_by_side, site_sum, thread_names};
use hprofrs_test_support::{agent, finish, hotspot, hprofrs_json, jdks};

use crate::{Target, agent_threads, timers};

/// The CPU time of the thread that does the split.
fn cpu_ms(pid: u32) -> f64 {
    let mut tasks = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten().map(|task| task.path());
    let splitter =
        tasks.find(|task| fs::read_to_string(task.join("comm")).is_ok_and(|name| name == "splitter\n"));
    let schedstat = fs::read_to_string(splitter.expect("the thread").join("schedstat")).unwrap();
    schedstat.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e6
}

#[test]
fn a_thread_and_code_from_before_the_attach_show_the_known_split() {
    for jdk in jdks(8) {
        let mut target = Target::start(jdk, "Service split");
        let (pid, before_ms) = (target.pid, cpu_ms(target.pid));
        let attach = target.begin("-d 1h -o late.hprof");
        let begun_ms = cpu_ms(pid);
        target.jvm.wait_until("two seconds of work", |_| cpu_ms(pid) > begun_ms + 2000.0);
        attach.signal(libc::SIGINT);
        let attach = attach.wait().succeeded();
        let most_ms = cpu_ms(pid) - before_ms;
        assert!(attach.stdout.contains("Split.large"), "{jdk}: {attach:?}");
        target.scene.assert_whole("late.hprof");
        assert_eq!(target.scene.report("late.hprof")["runs"][0]["facts"]["ended"], "stopped", "{jdk}");
        let stacks = target.scene.stacks("late.hprof");
        target.await_rest();
        let ran = target.end();

        let methods = ["large", "medium", "small"];
        let samples: f64 = methods.iter().map(|name| stacks.under(&format!("Split.{name}"))).sum();
        let on_thread = stacks.sum(|stack| stack.thread == "splitter");
        assert!(
            samples > 0.9 * on_thread && samples <= on_thread,
            "{jdk}: {samples} of {on_thread} have stacks"
        );
        // The thread's time from before the attach is not the profile's.
        assert!((1900.0..most_ms + 30.0).contains(&(on_thread * 10.0)), "{jdk}: {on_thread} in {most_ms} ms");
        for name in methods {
            let truth = ran.value(name) / methods.iter().map(|name| ran.value(name)).sum::<f64>();
            let share = stacks.under(&format!("Split.{name}")) / samples;
            assert_near(share, truth, share_margin(truth, samples), &format!("{jdk}: share of {name}"));
        }
    }
}

#[test]
fn the_report_says_when_code_was_compiled_without_the_origin_of_each_instruction() {
    for jdk in [8, 25].into_iter().filter_map(hotspot) {
        for flags in ["", "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints"] {
            let target = Target::start(jdk, &format!("{flags} Service split"));
            // By the second attach the agent has set the flag, but the old code is still there.
            for _ in 0..2 {
                let report = target.attach("-d 0.5 --agent interval=1").succeeded().stdout;
                assert_eq!(report.contains("before the agent started"), flags.is_empty(), "{jdk}: {report}");
            }
            target.end();
        }
    }
}

#[test]
fn the_other_modes_work_late() {
    for jdk in jdks(8) {
        let mut target = Target::start(jdk, "Service mixed");
        target.attach("-d 1 -o all.hprof --agent cpu=wall,monitor=y,heap=sites").succeeded();
        let report = target.scene.report("all.hprof");
        let wall = Stacks::of(&target.scene.path("all.hprof"), &["--metric", "wall"]);
        assert!(wall.sum(|stack| stack.thread == "sleeper" && stack.has("Service.doze")) > 0.0, "{jdk}");
        let locks = report["locks"].as_array().expect("locks");
        assert!(locks.iter().any(|lock| lock["class"] == "Service$Gate"), "{jdk}: {locks:?}");
        assert!(site_sum(&report, "long[]", "Service.allocate", "bytes") > 0.0, "{jdk}");

        let timed = target.attach("-d 0.5 --agent cpu=times,include=Service").succeeded();
        assert!(timed.stdout.contains("Service.allocate"), "{jdk}: {timed:?}");

        // Without -o, and without waiting.
        let dumped = target.attach("--agent heap=dump").succeeded();
        assert!(
            dumped.stderr.contains("wrote heap.1.hprof") && !dumped.stderr.contains("Ctrl-C"),
            "{dumped:?}"
        );
        let dump = target.scene.path("heap.1.hprof");
        assert_eq!(fs::metadata(&dump).unwrap().mode() & 0o777, 0o600);
        let heap = hprofrs_json(["heap".as_ref(), dump.as_os_str()]);
        let kept = heap["heap"]["classes"].as_array().unwrap().iter().find(|it| it["name"] == "Service$Kept");
        assert_eq!(kept.expect("the class")["instances"], 1234, "{jdk}");
        target.await_rest();
        target.end();
    }
}

#[test]
fn fifty_rounds_leave_no_thread_timer_or_descriptor() {
    // OpenJ9 rests for 300 ms after each attach, so the JVMs run side by side.
    side_by_side(jdks(8), |jdk| {
        // Otherwise HotSpot starts threads for its collector and its compilers as it needs them.
        let steady =
            "-XX:+IgnoreUnrecognizedVMOptions -XX:+UseSerialGC -XX:-UseDynamicNumberOfCompilerThreads";
        let (flags, own_threads) = if jdk.is_openj9 { ("", 5) } else { (steady, 0) };
        let mut target = Target::start(jdk, &format!("{flags} Service split churn"));
        let pid = target.pid;
        let descriptors = || fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count();
        // On a busy core dozens of brief threads are still ending. Each begins under the name of its starter.
        let threads = || {
            Vec::from_iter(thread_names(pid).into_iter().filter(|name| name != "brief" && name != "churner"))
        };
        let first = target.begin("-d 600");
        assert!(agent_threads(pid) > 0 && timers(pid) > 0, "{jdk}: the test cannot see the agent");
        first.signal(libc::SIGINT);
        first.wait().succeeded();
        target.await_rest();
        let (threads_before, descriptors_before) = (threads(), descriptors());
        for _ in 0..50 {
            target.attach("-d 0.05").succeeded();
        }
        target.await_rest();
        let after = threads();
        assert!(
            after.len() <= threads_before.len() + own_threads,
            "{jdk}: {after:?} after {threads_before:?}"
        );
        target.jvm.wait_until("no more descriptors than before", |_| descriptors() <= descriptors_before);
        let maps = fs::read_to_string(format!("/proc/{pid}/maps")).unwrap();
        let copies = maps.lines().filter(|line| line.contains("r-xp") && line.contains("libhprofrs"));
        assert_eq!(copies.count(), 1, "{jdk}");
        let ours = target.scene.file_names().into_iter().find(|name| name.starts_with("hprofrs-"));
        let left = fs::read_dir(target.scene.path(&ours.expect("the library's folder"))).unwrap();
        assert_eq!(left.count(), 1, "{jdk}: only the library stays");
        target.end();
    });
}

#[test]
fn jcmd_loads_the_agent_for_a_duration() {
    for jdk in jdks(11) {
        let mut target = Target::start(jdk, "Service split");
        let (mut jcmd, file) = (jdk.tool("jcmd"), target.scene.path("java.hprof"));
        if jdk.is_openj9 {
            jcmd.arg(format!("-J-Dcom.ibm.tools.attach.directory={}", target.scene.path("openj9").display()));
        }
        jcmd.args([&target.pid.to_string(), "JVMTI.agent_load"]).arg(agent());
        // OpenJ9's jcmd passes no comma, and HotSpot's cuts unquoted options at the first `=`.
        let options = if jdk.is_openj9 { "duration=0.5" } else { "\"duration=0.5,interval=5\"" };
        let loaded = finish(jcmd.arg(options)).succeeded();
        assert!(file.exists(), "{jdk}: {loaded:?}");
        target.await_rest();
        target.scene.assert_whole("java.hprof");
        assert!(target.scene.stacks("java.hprof").under("Service.split") > 0.0, "{jdk}");
        target.end();
    }
}
