//! Each refusal names its cause, and leaves the process as it was.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use hprofrs_jvm_tests::{Scene, thread_names};
use hprofrs_test_support::{Running, early_hotspot_8, finish, hotspot, hprofrs, jdks, openj9s};

use crate::{Target, assert_refused};

#[test]
fn a_bad_option_never_ends_the_target() {
    for jdk in jdks(8) {
        let target = Target::start(jdk, "Service");
        assert_refused(target.attach("--agent interval=soon"), "interval");
        assert_refused(target.attach("--agent colour=red"), "colour");
        target.attach("-d 0.05").succeeded();
        target.end();
    }
}

#[test]
fn mistakes_in_the_command_are_found_before_any_process_is_looked_at() {
    for (arguments, words) in [
        ("--agent file=x", "use -o FILE"),
        ("--agent duration=5", "use -d"),
        ("--agent rotate=5", "add -o FILE"),
        ("--agent rotate=5 -o /dev/null", "needs a plain file"),
        ("--agent keep=5", "files of rotate="),
        ("--agent help", "NAME=VALUE"),
        ("--agent jit=perfmap -o x.hprof", "jit= alone"),
        ("-o -", "standard output"),
        ("-o no/such/folder.hprof", "cannot write"),
        ("-d soon", "give seconds"),
        ("-d 1", "there is no process"),
    ] {
        // No system has a process with this id.
        assert_refused(finish(hprofrs().args(["attach", "2000000000"]).args(arguments.split(' '))), words);
    }
}

#[test]
fn a_process_that_is_no_jvm_gets_no_signal() {
    let script = "trap 'echo signalled' QUIT; echo ready; read -r line; true";
    let target = Target::of(Command::new("sh").args(["-c", script]), Scene::default());
    assert_refused(target.attach(""), "is not a JVM");
    assert_eq!(target.end().stdout, "ready\n");
}

#[test]
fn a_jvm_that_forbids_attach_or_agents_says_which_flag_did_it() {
    let no_agents = ("-XX:-EnableDynamicAgentLoading", "dynamic agent loading disabled");
    let no_attach = "attach disabled: start it without -XX:+DisableAttachMechanism";
    let flags = Scene::default();
    fs::write(flags.path("flags"), "-XX:+DisableAttachMechanism").unwrap();
    let in_a_file = format!("@{}", flags.path("flags").display());
    let on_hotspot =
        [no_agents, ("-XX:-UsePerfData -XX:+DisableAttachMechanism", no_attach), (&in_a_file, no_attach)];
    let on_openj9 = [no_agents, ("-Dcom.ibm.tools.attach.enable=no", "attach disabled")];
    let cases = hotspot(21).into_iter().flat_map(|jdk| on_hotspot.map(|case| (jdk, case)));
    for (jdk, (flags, words)) in
        cases.chain(openj9s().into_iter().flat_map(|jdk| on_openj9.map(|it| (jdk, it))))
    {
        let target = Target::start(jdk, &format!("{flags} Service"));
        assert_refused(target.attach("-d 1"), words);
        target.end();
    }
}

#[test]
fn a_jvm_that_sigquit_would_end_is_reached_only_by_its_socket() {
    let Some(jdk) = hotspot(17) else { return };
    let target = Target::start(jdk, "-Xrs -XX:-UsePerfData Service");
    target.attach("-d 0.05").succeeded();
    fs::remove_file(format!("/tmp/.java_pid{}", target.pid)).unwrap();
    assert_refused(target.attach("-d 1"), "was sent no signal");
    target.end();
}

#[test]
fn a_jvm_without_counters_or_names_for_its_threads_is_reached_all_the_same() {
    let Some(jdk) = early_hotspot_8() else { return };
    let target = Target::start(jdk, "-XX:-UsePerfData Service split");
    for _ in 0..2 {
        assert!(target.attach("-d 0.3").succeeded().stdout.contains("Service.split"));
    }
    let names = thread_names(target.pid);
    assert_eq!(names.iter().filter(|name| *name == "VM Thread").count(), 1, "{names:?}");
    target.end();
}

#[test]
fn a_stopped_jvm_and_a_thread_id_are_explained() {
    let Some(jdk) = hotspot(21) else { return };
    let mut target = Target::start(jdk, "Service");
    let pid = target.pid;
    target.jvm.signal(libc::SIGSTOP);
    let status = format!("/proc/{pid}/status");
    target.jvm.wait_until("the stop", |_| fs::read_to_string(&status).unwrap().contains("(stopped)"));
    assert_refused(target.attach(""), "is stopped");
    target.jvm.signal(libc::SIGCONT);
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    // The first after the launcher's is the program's main thread, which stays.
    target.pid =
        threads.filter_map(|it| it.file_name().to_str()?.parse().ok()).find(|&id| id != pid).unwrap();
    assert_refused(target.attach(""), &format!("is a thread of process {pid}"));
    target.end();
}

#[test]
fn the_library_never_goes_where_another_user_could_swap_it() {
    let Some(jdk) = hotspot(21) else { return };
    let target = Target::start(jdk, "Service");
    let (open, inside) = (target.scene.path("open"), target.scene.path("open/inside"));
    fs::create_dir_all(&inside).unwrap();
    fs::set_permissions(&open, Permissions::from_mode(0o777)).unwrap();
    symlink("open/inside", target.scene.path("link")).unwrap();
    for folder in [&open, &inside, &target.scene.path("link")] {
        assert_refused(target.attach(&format!("--scratch {}", folder.display())), "could swap");
    }
    // A link under the private folder's name is passed over.
    // SAFETY: it takes no arguments.
    symlink(&inside, target.scene.path(&format!("hprofrs-{}", unsafe { libc::geteuid() }))).unwrap();
    target.attach("-d 0.05").succeeded();
    assert_eq!(fs::read_dir(&inside).unwrap().count(), 0);
    target.end();
}

#[test]
fn a_jvm_that_is_still_starting_is_waited_for() {
    for jdk in jdks(8) {
        let (scene, mut java) = (Scene::default(), jdk.java("cpu"));
        let jvm = Running::start(java.env("TMPDIR", scene.folder()).arg("Service"));
        let target = Target { pid: jvm.pid(), jvm, scene };
        target.attach("-d 0.05").succeeded();
        target.end();
    }
}
