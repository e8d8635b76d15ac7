use std::fs;
use std::process::Command;

use hprofrs_jvm_tests::{Scene, Stacks, assert_near, side_by_side};
use hprofrs_test_support::{Jdk, Running, finish, hotspot, jdks, skip, tool};

fn utc(ms: f64) -> String {
    let date = finish(Command::new("date").args(["-u", "+%FT%T.%3NZ", "-d", &format!("@{}", ms / 1000.0)]));
    date.succeeded().stdout.trim().to_owned()
}

#[test]
fn the_files_add_up_and_a_phase_can_be_chosen_by_time() {
    side_by_side(jdks(8), |jdk| {
        let scene = Scene::default();
        let run = scene.run(jdk, "services", "rotate=1,keep=1000,flush=0.2,file=p.hprof", "Phases 700");
        let names = scene.file_names();
        assert!(names.len() >= 3 && names.contains(&"p.hprof".into()), "{names:?}");
        names.iter().for_each(|name| scene.assert_whole(name));

        let all = Stacks::of(scene.folder(), &[]);
        for phase in ["first", "second", "third"] {
            let used = run.value(&format!("{phase}_ms")) / 10.0;
            assert_near(all.under(&format!("Phases.{phase}")), used, 5.0, &format!("{jdk}: {phase}"));
        }
        // What the thread used before the JVM was ready is not sampled.
        let main_ms = 10.0 * all.sum(|stack| stack.thread == "main");
        assert!((2150.0 - 30.0..run.value("thread") + 30.0).contains(&main_ms), "{main_ms} {run:?}");

        let [since, until] = ["second", "third"].map(|mark| utc(run.value(mark)));
        let chosen = Stacks::of(scene.folder(), &["--since", &since, "--until", &until]);
        assert_near(chosen.under("Phases.second"), all.under("Phases.second"), 7.0, "the chosen phase");
        assert!(chosen.under("Phases.first") + chosen.under("Phases.third") <= 7.0, "{chosen:?}");

        let last = fs::read(scene.path("p.hprof")).unwrap();
        assert!(!last.windows(5).any(|name| name == b"first"), "the tables did not start afresh");
    });
}

#[test]
fn only_the_oldest_of_the_agents_own_files_are_deleted() {
    let Some(jdk) = hotspot(21) else { return };
    std::thread::scope(|scope| {
        for (file, foreign) in [("p.txt", "p.@.txt"), ("p-@time@.hprof", "p-@.hprof")] {
            scope.spawn(move || keeps_two(jdk, file, foreign));
        }
    });
}

fn keeps_two(jdk: &Jdk, file: &str, foreign: &str) {
    let scene = Scene::default();
    let [notes, single, link] =
        ["20200101-000000", "20200101-000001", "20200101-000002"].map(|time| foreign.replace('@', time));
    fs::write(scene.path(&notes), "not a profile").unwrap();
    scene.run(jdk, "services", &format!("file={single}"), "Service");
    std::os::unix::fs::symlink(file, scene.path(&link)).unwrap();
    let others = scene.file_names();

    let options = format!("cpu=samples,heap=sites,rotate=1,keep=2,file={file}");
    let mut service = Running::start(&mut scene.java(jdk, "services", &options, "Service"));
    let ours =
        || scene.file_names().into_iter().filter(|name| name.starts_with('p') && !others.contains(name));
    let mut seen = std::collections::BTreeSet::new();
    service.wait_until("five names", |_| {
        seen.extend(ours());
        seen.len() >= 5
    });
    service.wait().succeeded();
    let left: Vec<String> = ours().collect();
    assert!(left.len() == 3 && !left.contains(seen.first().unwrap()), "{left:?} of {seen:?}");
    left.iter().for_each(|name| scene.assert_whole(name));
    assert!(others.iter().all(|name| scene.file_names().contains(name)));
}

#[test]
fn a_log_behind_stdout_is_not_rotated() {
    let Some(jdk) = hotspot(21) else { return };
    let refused = finish(&mut Scene::default().java(jdk, "services", "rotate=1,file=/dev/stdout", "Service"));
    assert!(refused.exited_with(1).stderr.contains("rotate= needs a plain file"));
}

#[test]
fn rotation_goes_on_when_its_folder_comes_back() {
    let Some(jdk) = hotspot(21) else { return };
    let scene = Scene::default();
    fs::create_dir(scene.path("out")).unwrap();
    let mut service =
        Running::start(&mut scene.java(jdk, "services", "rotate=1,file=out/p.hprof", "Service"));
    service.wait_for_output("ready");
    // A write in between may make a new file there.
    service.wait_until("the folder's removal", |_| fs::remove_dir_all(scene.path("out")).is_ok());
    service.wait_until("a warning", |service| service.stderr().contains("cannot write"));
    std::thread::sleep(std::time::Duration::from_millis(1200));
    fs::create_dir(scene.path("out")).unwrap();
    service.send_line("late");
    assert_eq!(service.wait().succeeded().stderr.matches("cannot").count(), 1);
    assert!(Stacks::of(&scene.path("out"), &[]).under("Service.late") >= 15.0);
}

#[test]
fn a_container_that_restarts_after_a_kill_keeps_the_killed_profile() {
    let (Some(jdk), Some(unshare)) = (hotspot(21), tool("unshare")) else { return };
    for options in ["file=p-@pid@.hprof", "file=p-@pid@.hprof,rotate=1h"] {
        let scene = Scene::default();
        let contained = |java: Command| {
            let script =
                "mount --bind . .; cd \"$PWD\"; mount -o remount,bind,ro /; ! touch /x 2>&-; exec \"$@\"";
            let mut command = Command::new(&unshare);
            command.args([
                "--map-root-user",
                "--pid",
                "--mount-proc",
                "--kill-child",
                "sh",
                "-ec",
                script,
                "sh",
            ]);
            command.current_dir(scene.folder()).arg(java.get_program()).args(java.get_args());
            command
        };
        if finish(&mut contained(Command::new("true"))).code != 0 {
            return skip("this user may not make namespaces");
        }
        let start = || Running::start(&mut contained(scene.java(jdk, "services", options, "Service")));

        let mut killed = start();
        killed.send_line("early");
        killed.wait_for_output("did early");
        killed.wait_until("the flush", |_| {
            scene.report_if_any("p-1.hprof").is_some_and(|report| report["cpu"]["samples"].as_u64() > Some(0))
                && scene.stacks("p-1.hprof").under("Service.early") >= 15.0
        });
        drop(killed);
        let file = fs::File::open(scene.path("p-1.hprof")).unwrap();
        file.lock().and_then(|()| file.unlock()).unwrap();

        let mut restarted = start();
        restarted.send_line("late");
        restarted.wait().succeeded();
        let names = scene.file_names();
        let [old] = &names.iter().filter(|name| *name != "p-1.hprof").collect::<Vec<_>>()[..] else {
            panic!("{names:?}")
        };
        assert!(scene.stacks(old).under("Service.early") >= 15.0);
        assert!(scene.stacks("p-1.hprof").under("Service.late") >= 15.0);
    }
}
