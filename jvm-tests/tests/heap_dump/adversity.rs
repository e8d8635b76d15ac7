//! Dumps where things go wrong, or do not keep still.

use std::os::unix::process::CommandExt;

use hprofrs_jvm_tests::Scene;
use hprofrs_test_support::{Running, finish, hotspot, jdks};

use crate::snapshot::Snapshot;
use crate::{FILE, JVM_DUMPER, WALKER, heap, instances, is_from_walker};

#[test]
fn the_walker_steps_in_where_the_jvms_dumper_cannot_work() {
    for (version, arguments) in [
        (17, "--limit-modules java.base Leak 0 1 halt"),
        (21, "-Xmx24m -XX:+UseSerialGC -XX:+ExitOnOutOfMemoryError Leak 0 19 halt"),
    ] {
        let (Some(jdk), scene) = (hotspot(version), Scene::default()) else { continue };
        let run = finish(&mut scene.java(jdk, "sites", &format!("{JVM_DUMPER},verbose=n"), arguments))
            .exited_with(8);
        assert_eq!((&*run.stdout, &*run.stderr), ("", ""));
        assert!(is_from_walker(&scene, FILE), "{arguments}");
        assert!(instances(&heap(&scene, FILE, &[]), "Leak$Node") >= 256);
        assert_eq!(scene.file_names(), [FILE]);
    }
}

#[test]
fn the_programs_own_permissions_do_not_hold_the_jvms_dumper_back() {
    let (Some(jdk), scene) = (hotspot(11), Scene::default()) else { return };
    let mut java =
        scene.java(jdk, "sites", &format!("{JVM_DUMPER},verbose=n"), "-Djava.security.manager Leak 0 1 halt");
    let run = finish(&mut java).exited_with(8);
    assert_eq!((&*run.stdout, &*run.stderr), ("", ""));
    assert!(!is_from_walker(&scene, FILE) && instances(&heap(&scene, FILE, &[]), "Leak$Node") >= 256);
}

#[test]
fn classes_that_are_loaded_around_the_walk_are_whole() {
    const DUMPS: usize = 3;
    for jdk in jdks(8) {
        let scene = Scene::default();
        let mut jvm = Running::start(&mut scene.java(jdk, "dump", &format!("{WALKER},doe=n"), "Loading"));
        jvm.wait_for_output("waiting");
        for dumps in 1..=DUMPS {
            crate::request_dump(&mut jvm, jdk, dumps);
        }
        jvm.wait().succeeded();
        for number in 1..=DUMPS {
            let snapshot = Snapshot::read(&scene.path(&format!("java.hprof.{number}.hprof")));
            snapshot.assert_closed();
            let latest = snapshot.follow(snapshot.only("class Loading").1, "LATEST");
            let latest = snapshot.follow(latest, "java.util.concurrent.atomic.AtomicReferenceArray.array");
            // A class that is unloaded right after the pause has no name any more.
            let plugins =
                latest.bits().into_iter().filter(|&id| id != 0 && snapshot.objects[&id].class != "<unknown>");
            let check = |&id: &u64| {
                let plugin = &snapshot.objects[&id];
                assert_eq!(plugin.fields["Loading$Plugin.answer"].bits, 42, "{jdk}");
                assert_eq!(snapshot.follow(plugin, "Loading$Plugin.peers").bits(), [0, id, 0], "{jdk}");
            };
            assert!(plugins.inspect(check).count() > 0, "{jdk}");
        }
    }
}

#[test]
fn a_dump_that_does_not_fit_costs_neither_the_program_nor_the_profile() {
    for (version, options) in [(8, JVM_DUMPER), (25, JVM_DUMPER), (21, "heap=all"), (21, "heap=all,format=a")]
    {
        let (Some(jdk), scene) = (hotspot(version), Scene::default()) else { continue };
        let mut java = scene.java(jdk, "dump", &format!("{options},cpu=samples,interval=1,file=out"), "Zoo");
        let limit = libc::rlimit { rlim_cur: 3 << 20, rlim_max: 3 << 20 };
        // SAFETY: `setrlimit` may be called between fork and exec.
        unsafe { java.pre_exec(move || Ok(_ = libc::setrlimit(libc::RLIMIT_FSIZE, &raw const limit))) };
        let run = finish(&mut java).succeeded();
        assert_eq!(run.stderr.matches("the heap dump failed: File too large").count(), 1, "{run:?}");
        assert_eq!(scene.file_names(), ["out"]);
        scene.assert_whole("out");
        assert!(scene.stacks("out").under("Zoo.main") > 0.0);
    }
}

#[test]
fn a_walk_stops_short_of_the_containers_limit() {
    let Some(jdk) = hotspot(17) else { return };
    // The JVM takes about 150 MiB, and a walk of the larger heap 100 more.
    for (mib, items, fits) in [(210, 250_000, false), (2000, 1, true)] {
        let scene = Scene::default();
        let property = |name| format!("<property><name>{name}</name><value>{mib}</value></property>");
        let job = ["yarn.app.mapreduce.am.resource.mb", "yarn.scheduler.minimum-allocation-mb"].map(property);
        std::fs::write(scene.path("job.xml"), job.concat()).unwrap();
        let arguments = format!("-Xms100m -Xmx100m -XX:+AlwaysPreTouch -XX:+UseSerialGC BigHeap {items}");
        let mut java = scene.java(jdk, "dump", &format!("{WALKER},cpu=samples"), &arguments);
        java.env("_JAVA_OPTIONS", "-Dsun.java.command=a.MRAppMaster");
        let run = finish(java.env("CONTAINER_ID", "container_1_0001_01_000001")).succeeded();
        let refusal = format!("the heap dump failed: it would take the JVM beyond the {mib} MiB of");
        assert_eq!(run.stderr.contains(&refusal), !fits, "{run:?}");
        assert!(fits || scene.stacks(FILE).under("BigHeap.main") > 0.0);
    }
}

/// Whether the JVM has a file of a megabyte open in the scene, which can only be a dump.
fn is_dumping(jvm: &Running, scene: &Scene) -> bool {
    let descriptors = std::fs::read_dir(format!("/proc/{}/fd", jvm.pid())).into_iter().flatten().flatten();
    descriptors.map(|entry| entry.path()).any(|link| {
        link.read_link().is_ok_and(|file| file.starts_with(scene.folder()))
            && link.metadata().is_ok_and(|file| file.len() > 1 << 20)
    })
}

/// False if the dump was over before this thread got a core.
fn stop_while_dumping(jvm: &mut Running, scene: &Scene) -> bool {
    let state = |jvm: &Running| std::fs::read_to_string(format!("/proc/{}/stat", jvm.pid())).ok();
    jvm.wait_until("a dump under way", |jvm| is_dumping(jvm, scene) || state(jvm).is_none());
    if state(jvm).is_some() {
        jvm.signal(libc::SIGSTOP);
        jvm.wait_until("the stop", |jvm| state(jvm).is_none_or(|state| state.contains(") T ")));
    }
    is_dumping(jvm, scene) && !jvm.stderr().contains("wrote")
}

fn kill_while_dumping(options: &str) -> Option<Scene> {
    let (jdk, options) = (hotspot(17)?, format!("{options},cpu=samples"));
    for _ in 0..5 {
        let scene = Scene::default();
        let mut jvm = Running::start(&mut scene.java(jdk, "dump", &options, "BigHeap 500000"));
        if stop_while_dumping(&mut jvm, &scene) {
            jvm.signal(libc::SIGKILL);
            jvm.wait().exited_with(128 + libc::SIGKILL);
            assert!(scene.stacks(FILE).under("BigHeap.main") > 0.0);
            return Some(scene);
        }
    }
    panic!("never saw a dump under way");
}

#[test]
fn a_kill_during_a_walk_leaves_only_the_profile() {
    let Some(scene) = kill_while_dumping(WALKER) else { return };
    assert_eq!(scene.file_names(), [FILE]);
}

#[test]
fn what_a_killed_jvms_dumper_leaves_goes_at_the_next_start() {
    let Some(scene) = kill_while_dumping(JVM_DUMPER) else { return };
    assert!(scene.file_names()[0].ends_with(".dumping"));
    scene.run(hotspot(17).unwrap(), "dump", "file=next.hprof", "BigHeap 1");
    assert_eq!(scene.file_names(), [FILE, "next.hprof"]);
}
