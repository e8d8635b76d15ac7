//! Whatever ends the JVM, a readable profile is at the path, and no other profile is harmed.

mod in_place;
mod leftovers;
mod restarts;
mod tidying;

use std::fs;
use std::process::Command;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use hprofrs_jvm_tests::Scene;
use hprofrs_test_support::{Jdk, Running, finish, hotspot, hprofrs, jdks, tool};

const BOTH_FORMATS: [&str; 2] = ["a.hprof", "a.txt"];

/// For a file that may be missing, or being written.
fn has_samples(scene: &Scene, name: &str, method: &str) -> bool {
    let has_method = |rows: &Vec<serde_json::Value>| rows.iter().any(|row| row["name"] == method);
    scene
        .report_if_any(name)
        .is_some_and(|report| report["cpu"]["methods"].as_array().is_some_and(has_method))
}

/// The time of day and the CPU time, both in ms, of each whole line that `Endless` has printed.
fn progress(stdout: &str) -> Vec<(u64, f64)> {
    let entry = |line: &str| {
        let (at, worked) = line.strip_suffix('\n')?.strip_prefix("at ")?.split_once(" worked ")?;
        Some((at.parse().ok()?, worked.parse().ok()?))
    };
    stdout.split_inclusive('\n').filter_map(entry).collect()
}

fn work_for(running: &mut Running, millis: f64) {
    running.wait_until("enough work", |java| {
        progress(&java.stdout()).last().is_some_and(|&(_, worked)| worked >= millis)
    });
}

fn check_kill(jdk: &Jdk, name: &str, is_terminated_first: bool) {
    let scene = Scene::default();
    let arguments = if is_terminated_first { "Endless slow" } else { "Endless" };
    let mut running = Running::start(&mut scene.java(jdk, "cpu", &format!("file={name}"), arguments));
    work_for(&mut running, 2000.0);
    if is_terminated_first {
        running.signal(libc::SIGTERM);
        std::thread::sleep(Duration::from_millis(250));
    }
    let killed_at = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64;
    running.signal(libc::SIGKILL);
    let printed = progress(&running.wait().exited_with(137).stdout);

    // The promised second, and half as much again for a crowded machine.
    let (_, expected) = printed.iter().rfind(|&&(at, _)| at + 1500 <= killed_at).expect("work before that");
    let found = 10.0 * scene.stacks(name).under("Endless.work");
    assert!(found >= 0.9 * expected, "{jdk} {name}: {found} ms of {expected}");
    assert_eq!(scene.report(name)["runs"][0]["unfinished"], true);
}

#[test]
fn a_killed_jvm_leaves_all_but_the_last_second() {
    for jdk in jdks(8) {
        BOTH_FORMATS.into_iter().for_each(|name| check_kill(jdk, name, false));
    }
}

#[test]
fn so_does_one_killed_in_a_slow_shutdown_hook() {
    for jdk in jdks(8) {
        BOTH_FORMATS.into_iter().for_each(|name| check_kill(jdk, name, true));
    }
}

#[test]
fn every_orderly_exit_finishes_the_file_and_keeps_code_and_output() {
    for jdk in jdks(8) {
        for (how, code) in [("return", 0), ("throw", 1), ("exit", 7), ("halt", 8), ("wait", 143)] {
            let scene = Scene::default();
            let mut running = Running::start(&mut scene.java(jdk, "cpu", "", &format!("Ends {how}")));
            if how == "wait" {
                running.wait_for_output("waiting");
                running.terminate();
            }
            let stdout = running.wait().exited_with(code).stdout;
            if how == "return" {
                assert_eq!(stdout, finish(jdk.java("cpu").args(["Ends", how])).stdout, "{jdk}");
            }
            assert_eq!(scene.file_names(), ["java.hprof"]);
            assert_eq!(scene.report("java.hprof")["runs"][0]["facts"]["ended"], "exit", "{jdk} {how}");
            assert!(scene.stacks("java.hprof").under("Ends.before") > 0.0, "{jdk} {how}");
        }
    }
}

#[test]
fn sigquit_dumps_and_starts_a_new_section() {
    for jdk in jdks(8) {
        let scene = Scene::default();
        let mut running = Running::start(&mut scene.java(jdk, "cpu", "file=a.txt,flush=0", "Ends wait"));
        running.wait_for_output("waiting");
        assert!(!scene.text("a.txt").contains("Ends.before"));
        running.signal(libc::SIGQUIT);
        running.wait_until("the dump", |java| java.stderr().contains("wrote"));
        assert!(scene.stacks("a.txt").under("Ends.before") > 0.0, "{jdk}");
        running.wait().succeeded();
        let text = scene.text("a.txt");
        let [first, second, _] = text.split("CPU SAMPLES END").collect::<Vec<_>>()[..] else {
            panic!("{jdk}: {text}")
        };
        assert!(!first.contains("Ends.after") && second.contains("Ends.after"), "{jdk}: {text}");
    }
}

#[test]
fn a_second_jvm_takes_another_name() {
    for jdk in jdks(8) {
        let scene = Scene::default();
        // Writing often, the first replaces its file while the second looks at it.
        let mut first = Running::start(&mut scene.java(jdk, "cpu", "file=a.txt,flush=0.01", "Ends wait"));
        first.wait_for_output("waiting");
        let second = Running::start(&mut scene.java(jdk, "cpu", "file=a.txt", "Split 200"));
        let other = format!("a.{}.txt", second.pid());
        let said = second.wait().succeeded().stderr;
        assert!(said.contains("another JVM is writing a.txt") && said.contains(&other), "{said}");
        first.wait().succeeded();
        assert!(
            scene.stacks("a.txt").under("Ends.before") > 0.0
                && scene.stacks("a.txt").under("Split.main") == 0.0
        );
        assert!(scene.stacks(&other).under("Split.main") > 0.0);
    }
}

#[test]
fn an_unfinished_profile_is_kept_and_a_finished_one_only_with_force_n() {
    let Some(jdk) = hotspot(21) else { return };
    for name in BOTH_FORMATS {
        let (scene, old) = (Scene::default(), format!("{name}.old"));
        let mut killed = Running::start(&mut scene.java(jdk, "cpu", &format!("file={name}"), "Endless"));
        killed.wait_until("a sample", |_| has_samples(&scene, name, "Endless.work"));
        killed.signal(libc::SIGKILL);
        killed.wait();
        let unfinished = fs::read(scene.path(name)).unwrap();
        for _ in 0..2 {
            scene.run(jdk, "cpu", &format!("file={name}"), "Ends return");
            assert_eq!(fs::read(scene.path(&old)).unwrap(), unfinished);
        }
        let (finished, files) = (fs::read(scene.path(name)).unwrap(), scene.file_names().len());
        scene.run(jdk, "cpu", &format!("file={name},force=n"), "Ends return");
        assert_eq!((fs::read(scene.path(name)).unwrap(), scene.file_names().len()), (finished, files + 1));
    }
}

#[test]
fn a_link_a_pipe_and_a_redirected_stdout_are_written_through() {
    let Some(jdk) = hotspot(21) else { return };
    for name in BOTH_FORMATS {
        let scene = Scene::default();
        std::os::unix::fs::symlink("target", scene.path(name)).unwrap();
        scene.run(jdk, "cpu", &format!("file={name},flush=0.05"), "Ends return");
        assert!(scene.path(name).is_symlink() && scene.stacks("target").under("Ends.before") > 0.0);

        let scene = Scene::default();
        finish(Command::new("mkfifo").arg(scene.path(name))).succeeded();
        let pipe = scene.path(name);
        let reader = std::thread::spawn(|| fs::read(pipe).unwrap());
        scene.run(jdk, "cpu", &format!("file={name},flush=0.05"), "Ends return");
        fs::write(scene.path("received"), reader.join().unwrap()).unwrap();
        assert!(!scene.path(name).is_file() && scene.stacks("received").under("Ends.before") > 0.0);
        scene.assert_whole("received");
    }
    let stdout = Scene::default().run(jdk, "cpu", "file=/dev/stdout,format=a", "Ends return").stdout;
    assert!(stdout.starts_with("threads in my group") && stdout.ends_with("CPU SAMPLES END\n"), "{stdout}");
}

#[test]
fn a_pipe_that_nobody_reads_does_not_hold_the_program() {
    let Some(jdk) = hotspot(21) else { return };
    let scene = Scene::default();
    finish(Command::new("mkfifo").arg(scene.path("pipe"))).succeeded();
    assert!(scene.run(jdk, "cpu", "file=pipe", "Ends return").stderr.contains("does not take writes"));
}

/// To the agent, a limit on file size is a disk that is full.
fn limit_file_size(running: &Running, bytes: libc::rlim_t) {
    let limit = libc::rlimit { rlim_cur: bytes, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the pointer is to a local.
    let status =
        unsafe { libc::prlimit(running.pid() as i32, libc::RLIMIT_FSIZE, &limit, std::ptr::null_mut()) };
    assert_eq!(status, 0);
}

#[test]
fn a_full_disk_gives_one_warning_and_loses_nothing_if_space_returns() {
    for (jdk, name) in jdks(8).into_iter().zip(BOTH_FORMATS.into_iter().cycle()) {
        let scene = Scene::default();
        let mut running =
            Running::start(&mut scene.java(jdk, "cpu", &format!("file={name},flush=0.05"), "Ends wait"));
        running.wait_for_output("waiting");
        limit_file_size(&running, 500);
        running.wait_until("the warning", |java| java.stderr().contains("cannot write"));
        std::thread::sleep(Duration::from_millis(300));
        scene.assert_whole(name);
        limit_file_size(&running, libc::RLIM_INFINITY);
        assert_eq!(running.wait().succeeded().stderr.matches("cannot write").count(), 1);
        let stacks = scene.stacks(name);
        assert!(stacks.under("Ends.before") > 0.0 && stacks.under("Ends.after") > 0.0, "{jdk}: {stacks:?}");
        assert_eq!(scene.file_names(), [name]);

        let full = scene.run(jdk, "cpu", "file=/dev/full,flush=0.05", "Ends return");
        assert!(full.stderr.contains("No space left") && full.stderr.lines().count() == 1, "{jdk}: {full:?}");
    }
}

#[test]
fn a_file_that_is_removed_is_written_again() {
    let Some(jdk) = hotspot(21) else { return };
    let scene = Scene::default();
    let mut running = Running::start(&mut scene.java(jdk, "cpu", "flush=0.05", "Ends wait"));
    running.wait_for_output("waiting");
    fs::remove_file(scene.path("java.hprof")).unwrap();
    running.wait_until("a new file", |_| scene.path("java.hprof").exists());
    running.wait().succeeded();
    assert!(scene.stacks("java.hprof").under("Ends.before") > 0.0);
}

#[test]
fn a_cut_journal_is_reported_with_a_warning() {
    let Some(jdk) = hotspot(21) else { return };
    let scene = Scene::default();
    let mut running = Running::start(&mut scene.java(jdk, "cpu", "flush=0.1", "Endless"));
    work_for(&mut running, 1000.0);
    running.signal(libc::SIGKILL);
    running.wait();
    let whole = fs::read(scene.path("java.hprof")).unwrap();
    let mut before = 0.0;
    for length in (0..whole.len()).step_by(whole.len() / 40) {
        fs::write(scene.path("cut"), &whole[..length]).unwrap();
        let read = finish(hprofrs().args(["report", "--json"]).arg(scene.path("cut")));
        assert!([0, 2].contains(&read.code) && !read.stderr.is_empty(), "{read:?}");
        let report: serde_json::Value = serde_json::from_str(&read.stdout).unwrap_or_default();
        let samples = report["cpu"]["samples"].as_f64().unwrap_or(0.0);
        assert!(samples >= before, "{samples} samples in {length} bytes, but {before} in fewer");
        before = samples;
    }
    assert!(before > 50.0);
}

#[test]
fn other_peoples_readers_accept_both_formats() {
    let (Some(with_jhat), Some(collapse)) = (hotspot(8), tool("stackcollapse-hprof")) else { return };
    for jdk in jdks(8) {
        let scene = Scene::default();
        let modes = if jdk.version >= 11 { "cpu=samples,heap=sites" } else { "cpu=samples" };
        scene.run(jdk, "cpu", &format!("{modes},file=a.txt,thread=y"), "Kinds");
        let folded = finish(Command::new(&collapse).arg(scene.path("a.txt"))).succeeded().stdout;
        let counts = folded.lines().filter_map(|line| line.rsplit_once(' ')?.1.parse::<f64>().ok());
        assert_eq!(counts.sum::<f64>(), scene.stacks("a.txt").total(), "{jdk}");

        let mut running =
            Running::start(&mut scene.java(jdk, "cpu", &format!("{modes},flush=0.05"), "Ends wait"));
        running.wait_for_output("waiting");
        // A copy of a growing file may end inside a record.
        running.wait_until("a whole copy", |_| {
            fs::copy(scene.path("java.hprof"), scene.path("journal.hprof")).unwrap();
            finish(hprofrs().arg("check").arg(scene.path("journal.hprof"))).code == 0
        });
        running.wait().succeeded();
        for name in ["journal.hprof", "java.hprof"] {
            let parsed =
                finish(with_jhat.tool("jhat").args(["-parseonly", "true"]).arg(scene.path(name))).succeeded();
            assert!(
                parsed.stdout.contains("-parseonly is true") && !parsed.stdout.contains("nrecognized"),
                "{parsed:?}"
            );
            assert!(!parsed.stdout.contains("not found"), "{parsed:?}");
        }
    }
}
