//! Each guide's commands, run as they stand in a folder that has the examples.

use std::os::unix::fs::symlink;
use std::process::Command;
use std::{env, fs};

use hprofrs_jvm_tests::{Cgroup, Scene};
use hprofrs_test_support::{Jdk, Running, hotspot, hprofrs, workspace};

use crate::page::Guide;

/// Runs each block, expects its exit code, and gives all that they printed on stdout.
#[track_caller]
fn follow(guide: &Guide, jdk: &Jdk, limit: Option<&Cgroup>, exit_codes: &[i32], page: &str) -> String {
    let scene = Scene::default();
    symlink(workspace().join("examples"), scene.path("examples")).unwrap();
    symlink(fs::canonicalize(hprofrs().get_program()).unwrap(), scene.path("hprofrs")).unwrap();
    let system = env::var_os("PATH").unwrap_or_default();
    let folders = [scene.path(""), jdk.home.join("bin")].into_iter().chain(env::split_paths(&system));
    let path = env::join_paths(folders).unwrap();

    let scripts = guide.scripts();
    assert_eq!(scripts.len(), exit_codes.len());
    let mut output = String::new();
    for (script, &code) in scripts.iter().zip(exit_codes) {
        let mut shell = Command::new("bash");
        shell.current_dir(scene.folder()).env_remove("JAVA_TOOL_OPTIONS").env("PATH", &path);
        shell.env("XDG_CACHE_HOME", scene.path("cache")).args(["-ec", script]);
        let running = match limit {
            Some(group) => group.around(&shell),
            None => Running::start(&mut shell),
        };
        output += &running.wait().exited_with(code).stdout;
    }
    assert!(scene.path(page).is_file(), "no {page}");
    output
}

#[test]
fn why_a_task_was_killed() {
    let Some(jdk) = hotspot(21) else { return };
    let Some(limit) = Cgroup::with_memory("400M") else { return };
    let guide = Guide::read("killed");
    guide.assert_shows(
        &follow(&guide, jdk, Some(&limit), &[137, 0], "task.html"),
        &[
            "* Killed at",
            // A rate follows only if the pace was steady, which it may not be on a crowded machine.
            "of 400.00 MiB. Native memory grew",
            "held from Deflater.<init>, called at Uploads$Upload.<init>(Uploads.java:12).",
            "malloc in use",
            "counted against 400.00 MiB, the limit of its cgroup",
        ],
    );
}

#[test]
fn who_holds_the_heap() {
    let Some(jdk) = hotspot(21) else { return };
    let guide = Guide::read("heap");
    guide.assert_shows(
        &follow(&guide, jdk, None, &[0, 0], "shop.html"),
        &[
            "Owner 1: java.util.HashMap retains 58.",
            "held by Shop.SESSIONS",
            "byte[] at Shop.render(Shop.java:18) at Shop.serve(Shop.java:22)",
            "MiB 5,000 java.util.HashMap[*]",
        ],
    );
}

#[test]
fn whether_a_change_made_it_slower() {
    let Some(jdk) = hotspot(21) else { return };
    let guide = Guide::read("slower");
    guide.assert_shows(
        &follow(&guide, jdk, None, &[0, 1], "changes.html"),
        &[
            "Compared by CPU time: 5 runs before, 5 runs after",
            "Beyond the margin",
            "% java.util.DualPivotQuicksort.",
            "(mostly from Checkout.dearestBySorting)",
            "Failed: ",
            "of the baseline or more, and the limit is 5%.",
        ],
    );
}
