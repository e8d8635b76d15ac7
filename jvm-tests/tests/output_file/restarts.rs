//! What a JVM does with the profiles of those before it.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use hprofrs_jvm_tests::Scene;
use hprofrs_test_support::{Jdk, Running, finish, hotspot, skip_optional};

use crate::{BOTH_FORMATS, has_samples};

/// Starts a JVM, kills it once it has recorded something, and gives the name of its run.
pub fn crash(scene: &Scene, jdk: &Jdk, file: &str, options: &str) -> String {
    let options = format!("file={file},flush=0.05,{options}");
    let mut java = Running::start(&mut scene.java(jdk, "cpu", &options, "Endless"));
    java.wait_for_output("worked");
    java.wait_until("a sample", |_| has_samples(scene, file, "Endless.work"));
    java.signal(libc::SIGKILL);
    java.wait();
    run_in(scene, file)
}

/// The JVM loads the agent, and then gives up.
fn fail_to_start(scene: &Scene, jdk: &Jdk, options: &str) {
    finish(&mut scene.java(jdk, "cpu", options, "-agentpath:/missing.so Endless")).exited_with(1);
}

fn run_in(scene: &Scene, file: &str) -> String {
    scene.report(file)["runs"][0]["id"].as_str().expect("a run id").to_owned()
}

#[test]
fn a_crash_loop_keeps_its_first_and_last_profiles_and_failed_starts_push_out_none() {
    let Some(jdk) = hotspot(21) else { return };
    for name in BOTH_FORMATS {
        let scene = Scene::default();
        let foreign = format!("{name}.old.notes");
        fs::write(scene.path(&foreign), "not a profile").unwrap();
        let runs = Vec::from_iter((0..5).map(|_| crash(&scene, jdk, name, "keep=3")));
        (0..4).for_each(|_| fail_to_start(&scene, jdk, &format!("file={name},keep=3")));

        let names = scene.file_names();
        let [current, last, first, between, notes] = &names[..] else { panic!("{names:?}") };
        assert_eq!(
            [current, last, first, notes],
            [name, &format!("{name}.old"), &format!("{name}.old.1"), &foreign]
        );
        assert_eq!([&run_in(&scene, first), &run_in(&scene, last)], [&runs[0], &runs[4]]);
        assert!(runs[1..4].contains(&run_in(&scene, between)));
    }
}

#[test]
fn so_under_rotation_where_finished_files_are_counted_apart() {
    let Some(jdk) = hotspot(21) else { return };
    let (scene, options) = (Scene::default(), "rotate=1h,keep=2");
    let with_file = format!("file=a.hprof,{options}");
    let finished_run = || {
        scene.run(jdk, "cpu", &with_file, "Ends return");
        run_in(&scene, "a.hprof")
    };
    let _dropped = finished_run();
    let before = finished_run();
    let killed = Vec::from_iter((0..3).map(|_| crash(&scene, jdk, "a.hprof", options)));
    let after = finished_run();
    (0..4).for_each(|_| fail_to_start(&scene, jdk, &with_file));

    let names = scene.file_names().into_iter().filter(|name| name != "a.hprof");
    let mut kept = Vec::from_iter(names.map(|name| run_in(&scene, &name)));
    let mut expected = [before, killed[0].clone(), killed[2].clone(), after];
    kept.sort();
    expected.sort();
    assert_eq!(kept, expected);
}

#[test]
fn a_finished_profile_is_overwritten_only_by_one_with_something_in_it() {
    let Some(jdk) = hotspot(21) else { return };
    for name in BOTH_FORMATS {
        let (scene, options) = (Scene::default(), format!("file={name}"));
        scene.run(jdk, "cpu", &options, "Ends return");
        fs::set_permissions(scene.path(name), PermissionsExt::from_mode(0o640)).unwrap();
        let finished = fs::read(scene.path(name)).unwrap();
        fail_to_start(&scene, jdk, &options);
        scene.run(jdk, "cpu", &format!("{options},delay=1h"), "-version");
        assert_eq!(fs::read(scene.path(&format!("{name}.displaced"))).unwrap(), finished);

        scene.run(jdk, "cpu", &options, "Ends return");
        assert_eq!(scene.file_names(), [name]);
        assert_eq!(scene.path(name).metadata().unwrap().permissions().mode() & 0o777, 0o640);
    }
}

#[test]
fn so_is_one_that_begins_with_a_heap_dump() {
    let Some(jdk) = hotspot(21) else { return };
    let scene = Scene::default();
    scene.run(jdk, "cpu", "cpu=samples,interval=1,heap=all,file=a.hprof", "Ends return");
    let finished = fs::read(scene.path("a.hprof")).unwrap();
    fail_to_start(&scene, jdk, "file=a.hprof");
    assert!(fs::read(scene.path("a.hprof.displaced")).unwrap() == finished);
}

#[test]
fn another_users_link_in_a_shared_folder_is_not_followed() {
    let Some(jdk) = hotspot(21) else { return };
    let scene = Scene::default();
    fs::set_permissions(scene.folder(), PermissionsExt::from_mode(0o1777)).unwrap();
    fs::write(scene.path("notes"), "ours").unwrap();
    std::os::unix::fs::symlink("notes", scene.path("a.hprof")).unwrap();
    if std::os::unix::fs::lchown(scene.path("a.hprof"), Some(65_533), None).is_err() {
        return skip_optional("giving a link to another user takes root");
    }
    scene.run(jdk, "cpu", "file=a.hprof", "Ends return");
    assert_eq!(scene.text("notes"), "ours");
    assert!(has_samples(&scene, &scene.file_names()[1], "Ends.before"));
}
