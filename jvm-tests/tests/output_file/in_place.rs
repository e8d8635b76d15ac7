//! An output over which nothing can be renamed.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use hprofrs_jvm_tests::Scene;
use hprofrs_test_support::{finish, hotspot, skip_optional};

use crate::BOTH_FORMATS;

#[test]
fn a_file_that_is_mounted_into_a_container_gets_the_whole_profile() {
    let Some(jdk) = hotspot(21) else { return };
    if !Command::new("unshare").args(["-rm", "true"]).output().is_ok_and(|probe| probe.status.success()) {
        return skip_optional("this user may not make a mount namespace");
    }
    let mounts = ["", "mount --bind in in; mount -o remount,bind,ro in;"];
    for (name, closing) in BOTH_FORMATS.into_iter().flat_map(|name| mounts.map(|closing| (name, closing))) {
        let scene = Scene::default();
        fs::create_dir(scene.path("in")).unwrap();
        let dump = if closing.is_empty() && name == "a.hprof" { ",heap=dump" } else { "" };
        let java =
            scene.java(jdk, "cpu", &format!("cpu=samples,file=in/{name},flush=0.05{dump}"), "Ends return");
        let line = format!(r#"touch outer in/{name}; {closing} mount --bind outer in/{name}; exec "$@""#);
        let mut shell = Command::new("unshare");
        shell.args(["-rm", "sh", "-ec", &line, "sh"]).arg(java.get_program()).args(java.get_args());
        let said = finish(shell.current_dir(scene.folder())).succeeded().stderr;
        assert!(!said.contains("cannot") && !said.contains("failed"), "{name}: {said}");
        scene.assert_whole("outer");
        assert!(scene.stacks("outer").under("Ends.before") > 0.0, "{name}");
        assert_eq!(fs::read_dir(scene.path("in")).unwrap().count(), 1);
        if !dump.is_empty() {
            assert_eq!(scene.path("outer").metadata().unwrap().permissions().mode() & 0o777, 0o600);
        }
    }
}
