//! An output over which nothing can be renamed.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use hprofrs_jvm_tests::Scene;
use hprofrs_test_support::{Jdk, finish, hotspot, skip_optional};

use crate::BOTH_FORMATS;
use crate::restarts::crash;

/// The folder as it is, and read-only.
const CLOSINGS: [&str; 2] = ["", "mount --bind in in; mount -o remount,bind,ro in;"];

fn jdk_that_may_mount() -> Option<&'static Jdk> {
    let jdk = hotspot(21)?;
    if !Command::new("unshare").args(["-rm", "true"]).output().is_ok_and(|probe| probe.status.success()) {
        skip_optional("this user may not make a mount namespace");
        return None;
    }
    Some(jdk)
}

/// Runs `java` with the file `outer` mounted at `in/NAME`, and gives what it said.
fn run_mounted(scene: &Scene, java: &Command, name: &str, closing: &str) -> String {
    let line = format!(r#"touch outer in/{name}; {closing} mount --bind outer in/{name}; exec "$@""#);
    let mut shell = Command::new("unshare");
    shell.args(["-rm", "sh", "-ec", &line, "sh"]).arg(java.get_program()).args(java.get_args());
    finish(shell.current_dir(scene.folder()).env("TMPDIR", scene.folder())).succeeded().stderr
}

#[test]
fn after_a_kill_the_next_jvm_starts_and_keeps_a_copy() {
    let Some(jdk) = jdk_that_may_mount() else { return };
    for (closing, kept) in CLOSINGS.into_iter().zip(["in/a.hprof.old", "a.hprof.old"]) {
        let scene = Scene::default();
        fs::create_dir(scene.path("in")).unwrap();
        crash(&scene, jdk, "outer", "format=b");
        let killed = fs::read(scene.path("outer")).unwrap();
        let said = run_mounted(
            &scene,
            &scene.java(jdk, "cpu", "file=in/a.hprof", "Ends return"),
            "a.hprof",
            closing,
        );
        assert!(said.contains("was left unfinished, and is kept as"), "{said}");
        assert!(fs::read(scene.path(kept)).unwrap() == killed);
        scene.assert_whole("outer");
    }
}

#[test]
fn a_file_that_is_mounted_into_a_container_gets_the_whole_profile() {
    let Some(jdk) = jdk_that_may_mount() else { return };
    for (name, closing) in BOTH_FORMATS.into_iter().flat_map(|name| CLOSINGS.map(|closing| (name, closing))) {
        let scene = Scene::default();
        fs::create_dir(scene.path("in")).unwrap();
        let dump = if closing.is_empty() && name == "a.hprof" { ",heap=dump" } else { "" };
        let java =
            scene.java(jdk, "cpu", &format!("cpu=samples,file=in/{name},flush=0.05{dump}"), "Ends return");
        let said = run_mounted(&scene, &java, name, closing);
        assert!(!said.contains("cannot") && !said.contains("failed"), "{name}: {said}");
        scene.assert_whole("outer");
        assert!(scene.stacks("outer").under("Ends.before") > 0.0, "{name}");
        assert_eq!(fs::read_dir(scene.path("in")).unwrap().count(), 1);
        if !dump.is_empty() {
            assert_eq!(scene.path("outer").metadata().unwrap().permissions().mode() & 0o777, 0o600);
        }
    }
}
