//! When dumps are taken: at each kind of exit, on SIGQUIT, and at the first OutOfMemoryError.

use std::io::Read;
use std::net::TcpListener;

use hprofrs_jvm_tests::Scene;
use hprofrs_test_support::{Jdk, Running, finish, hotspot, hotspots, jdks, openj9s, skip_optional};
use serde_json::{Value, json};

use crate::{FILE, JVM_DUMPER, WALKER, heap, instances, sources};

/// `Leak` holds this many nodes for each megabyte.
const NODES_PER_MB: u64 = 256;

#[track_caller]
fn assert_leak_is_first_owner(heap: &Value, which: &str) {
    let site = &heap["owners"][0]["sites"][0];
    let found = json!([heap["owners"][0]["class"], site["class"], site["stack"][0], site["lines"][0]]);
    assert_eq!(found, json!(["Leak$Node", "long[]", "Leak.leak", 21]), "{which}");
}

fn ends_in_every_way(jdk: &Jdk, collector: &str) {
    for mode in [JVM_DUMPER, "heap=all"] {
        let is_refused = || {
            let trial =
                finish(&mut Scene::default().java(jdk, "sites", mode, &format!("{collector} -version")));
            trial.stderr.contains("its collector may not sample allocations")
        };
        if collector.ends_with("balanced") && is_refused() {
            return skip_optional("an older OpenJ9 samples no allocations with the balanced collector");
        }
        for (how, code) in [("return", 0), ("exit", 7), ("halt", 8), ("wait", 128 + libc::SIGTERM)] {
            let scene = Scene::default();
            let arguments = format!("-Xmx128m {collector} Leak 0 1 {how}");
            let mut jvm = Running::start(&mut scene.java(jdk, "sites", mode, &arguments));
            if how == "wait" {
                jvm.wait_for_output("waiting");
                jvm.terminate();
            }
            jvm.wait().exited_with(code);
            let heap = heap(&scene, FILE, &[]);
            assert_eq!(instances(&heap, "Leak$Node"), NODES_PER_MB, "{jdk}, {mode}, {arguments}");
            assert!(heap["bytes"].as_u64() < Some(12 << 20), "{jdk}, {mode}, {arguments}: garbage is in it");
            assert_eq!(scene.file_names(), [FILE]);
        }
    }
}

#[test]
fn every_ending_gives_a_dump_under_every_collector() {
    let Some(jdk) = hotspot(21) else { return };
    for collector in ["G1", "Serial", "Parallel", "Z", "Shenandoah"] {
        ends_in_every_way(jdk, &format!("-XX:+Use{collector}GC"));
    }
}

#[test]
fn every_ending_gives_a_dump_on_openj9() {
    for jdk in openj9s() {
        ["-Xgcpolicy:gencon", "-Xgcpolicy:balanced"]
            .into_iter()
            .for_each(|policy| ends_in_every_way(jdk, policy));
    }
}

#[test]
fn a_leak_after_gigabytes_of_garbage_is_the_first_owner_with_its_line() {
    for jdk in jdks(11) {
        for file in [FILE, "leak.txt"].into_iter().take(if jdk.version == 21 { 2 } else { 1 }) {
            let scene = Scene::default();
            scene.run(jdk, "sites", &format!("heap=all,file={file}"), "-Xmx128m Leak 5120 32 return");
            let heap = heap(&scene, file, &["--retained"]);
            assert_leak_is_first_owner(&heap, &format!("{jdk}, {file}"));
            assert_eq!(heap["owners"][0]["path"], json!(["Leak.cache"]), "{jdk}");
        }
    }
}

#[test]
fn the_first_out_of_memory_error_gives_a_dump_with_the_leak() {
    for jdk in jdks(8) {
        let holders = [("local", "<local variable in Leak.main, thread \"main\">"), ("static", "Leak.cache")];
        for (holder, root) in holders.into_iter().take(if jdk.version == 21 { 2 } else { 1 }) {
            let (scene, mode) = (Scene::default(), if jdk.version > 8 { "heap=all" } else { JVM_DUMPER });
            // OpenJ9 names a local only in an interpreted frame. The next test has a compiled one.
            let jit = if jdk.is_openj9 { "-Xjit:exclude={Leak.*}" } else { "" };
            let run =
                finish(&mut scene.java(jdk, "sites", mode, &format!("{jit} -Xmx32m Leak 0 0 {holder}")))
                    .exited_with(1);
            assert!(run.stderr.contains("OutOfMemoryError"), "{run:?}");
            assert_eq!(scene.file_names(), [FILE, "java.hprof.1.hprof"], "{run:?}");
            let heap = heap(&scene, "java.hprof.1.hprof", &["--retained"]);
            let owner = &heap["owners"][0];
            assert!(owner["retained_bytes"].as_u64() > Some(20 << 20), "{jdk}: {owner}");
            // The newest node is also an argument of the call that failed.
            let is_argument = owner["path"][0].as_str().unwrap().starts_with("<local variable in Leak.leak");
            assert!(owner["path"][0] == root || is_argument, "{jdk}: {}", owner["path"]);
            if jdk.version > 8 {
                assert_leak_is_first_owner(&heap, &format!("{jdk}, {holder}"));
            }
        }
    }
}

#[test]
fn on_openj9_a_leak_that_only_compiled_code_holds_is_in_the_dump() {
    for jdk in openj9s() {
        let scene = Scene::default();
        let arguments = "-Xjit:count=100,disableAsyncCompilation -Xmx32m Leak 0 0 local";
        finish(&mut scene.java(jdk, "sites", "heap=all", arguments)).exited_with(1);
        let heap = heap(&scene, "java.hprof.1.hprof", &["--retained"]);
        assert!(heap["owners"][0]["retained_bytes"].as_u64() > Some(20 << 20), "{}", heap["owners"][0]);
        assert_leak_is_first_owner(&heap, "compiled");
    }
}

#[test]
fn each_sigquit_gives_a_file_of_its_own() {
    for jdk in jdks(8) {
        for source in sources(jdk) {
            let scene = Scene::default();
            let mut jvm = Running::start(&mut scene.java(jdk, "sites", source, "Leak 0 1 wait"));
            jvm.wait_for_output("waiting");
            for dumps in 1..=2 {
                crate::request_dump(&mut jvm, jdk, dumps);
            }
            jvm.wait().succeeded();
            assert_eq!(scene.file_names(), [FILE, "java.hprof.1.hprof", "java.hprof.2.hprof"]);
            for name in scene.file_names() {
                assert_eq!(
                    instances(&heap(&scene, &name, &[]), "Leak$Node"),
                    NODES_PER_MB,
                    "{jdk}, {source}"
                );
            }
        }
    }
}

/// The collector's threads have ended by then, and HotSpot may ask for their clocks (JDK-8329109).
#[test]
fn a_thread_dump_during_the_last_dump_does_no_harm() {
    for jdk in hotspots(11) {
        let (scene, listener) = (Scene::default(), TcpListener::bind("127.0.0.1:0").unwrap());
        let options = format!("heap=dump,format=b,net={}", listener.local_addr().unwrap());
        let mut java = scene.java(jdk, "sites", &options, "-XX:+UseG1GC Leak 0 40 exit");
        // An ended thread's stack is then unmapped as soon as the next one ends.
        let mut jvm = Running::start(java.env("GLIBC_TUNABLES", "glibc.pthread.stack_cache_size=0"));
        let mut peer = listener.accept().unwrap().0;
        // The rest is more than a socket holds, so the JVM stays in its exit until we read on.
        peer.read_exact(&mut vec![0; 2 << 20]).unwrap();
        jvm.signal(libc::SIGQUIT);
        jvm.wait_for_output("JNI global ref");
        assert!(std::io::copy(&mut peer, &mut std::io::sink()).unwrap() > 38 << 20, "{jdk}");
        jvm.wait().exited_with(7);
    }
}

#[test]
fn a_pipe_gets_the_dump_too() {
    let Some(jdk) = hotspot(17) else { return };
    for options in [JVM_DUMPER, WALKER, "heap=all,format=a"] {
        let scene = Scene::default();
        let mut java = scene.java(jdk, "sites", &format!("{options},file=/dev/stdout"), "Leak 0 1 return");
        std::fs::write(scene.path("piped"), java.output().unwrap().stdout).unwrap();
        scene.assert_whole("piped");
        let report = hprofrs_test_support::hprofrs_json(["heap".as_ref(), scene.path("piped").as_os_str()]);
        assert_eq!(instances(&report["heap"], "Leak$Node"), NODES_PER_MB, "{options}");
    }
}
