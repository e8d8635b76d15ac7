//! The ways in which a profile ends early.

use std::fs;
use std::process::Command;

use hprofrs_jvm_tests::Scene;
use hprofrs_test_support::{Jdk, agent_arg, finish, hotspot, openj9s};

use crate::{Target, assert_refused};

fn one_of_each_kind() -> impl Iterator<Item = &'static Jdk> {
    hotspot(21).into_iter().chain(openj9s())
}

/// Where in the scene the agent writes during an attach.
fn growing_profile(scene: &Scene, name: &str) -> Option<String> {
    let ours = scene.file_names().into_iter().find(|name| name.starts_with("hprofrs-"))?;
    let mut folders = fs::read_dir(scene.path(&ours)).ok()?.flatten();
    let folder =
        folders.find_map(|it| it.file_name().into_string().ok().filter(|it| it.starts_with("attach-")))?;
    Some(format!("{ours}/{folder}/{name}"))
}

#[test]
fn a_second_attach_is_refused_and_ctrl_c_leaves_the_first_whole() {
    for jdk in one_of_each_kind() {
        let mut target = Target::start(jdk, "Service split");
        let first = target.begin("-d 1h -o first.txt");
        assert_refused(target.attach("-d 1"), "is being profiled already");
        let scene = &target.scene;
        let has_samples =
            || Some(scene.text(&growing_profile(scene, "profile.hprof.txt")?).contains("Service.split"));
        target.jvm.wait_until("some samples", |_| has_samples() == Some(true));
        first.signal(libc::SIGINT);
        assert!(first.wait().succeeded().stdout.contains("Service.split"), "{jdk}");
        target.scene.assert_whole("first.txt");
        assert!(target.scene.text("first.txt").contains("CPU SAMPLES BEGIN"), "{jdk}");
        target.await_rest();
        target.end();
    }
}

#[test]
fn the_agent_stops_by_itself_when_the_command_is_killed() {
    for jdk in one_of_each_kind() {
        let mut target = Target::start(jdk, "Service split");
        let killed = target.begin("-d 1h");
        killed.signal(libc::SIGKILL);
        killed.wait();
        target.await_rest();
        let left = growing_profile(&target.scene, "profile.hprof").expect("the profile stays");
        let folder = target.scene.path(&left).parent().unwrap().to_owned();
        let said = target.attach("-d 0.1").succeeded().stderr;
        assert!(said.contains(&format!("left its profile in {}", folder.display())), "{said}");
        target.scene.assert_whole(&left);

        // As a kill during a heap dump leaves it.
        fs::create_dir(folder.join("inner")).and_then(|()| fs::write(folder.join("inner/heap"), "")).unwrap();
        let age = ["-exec", "touch", "-d", "8 days ago", "{}", "+"];
        finish(Command::new("find").arg(&folder).args(age)).succeeded();
        assert!(!target.attach("-d 0.1").succeeded().stderr.contains("earlier attach") && !folder.exists());
        target.end();
    }
}

#[test]
fn the_profile_comes_back_from_a_jvm_that_exits_or_is_killed() {
    let Some(jdk) = hotspot(21) else { return };
    for (signal, ended) in [(libc::SIGTERM, Some("exit")), (libc::SIGKILL, None)] {
        let target = Target::start(jdk, "Service split");
        let attach = target.begin("-d 1h -o last.hprof");
        target.jvm.signal(signal);
        attach.wait().succeeded();
        assert_eq!(target.scene.report("last.hprof")["runs"][0]["facts"]["ended"].as_str(), ended);
    }
}

#[test]
fn a_jvm_that_was_started_with_another_copy_of_the_agent_is_left_to_it() {
    let Some(jdk) = hotspot(21) else { return };
    let target = Target::start(jdk, &format!("{} Service", agent_arg("cpu=samples")));
    assert_refused(target.attach("-d 1"), "is being profiled already");
    target.end();
}
