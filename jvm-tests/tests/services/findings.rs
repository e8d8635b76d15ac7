//! The report names what is wrong with a sick program, and finds nothing in a healthy one.

use std::process::Command;
use std::time::Duration;

use hprofrs_jvm_tests::{Scene, side_by_side};
use hprofrs_test_support::{Running, agent_arg, finish, hotspot, jdks, openj9s, skip, tools_dir, workspace};
use serde_json::Value;

const LEAN: &str = "-Xmx1g -XX:TieredStopAtLevel=1";

fn kinds(report: &Value) -> Vec<&str> {
    report["findings"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|finding| finding["kind"].as_str().unwrap())
        .collect()
}

/// Kills the program once it is ill and its file shows that. Its first finding must have the kind and the words.
#[track_caller]
fn assert_diagnosed(scene: &Scene, java: &mut Command, kind: &str, words: &[&str]) {
    let mut running = Running::start(java);
    running.wait_for_output("ill");
    let report = || scene.report_with("java.hprof", &["--top", "1"]);
    let is_right = |report: &Value| {
        let text = report["findings"][0]["text"].as_str().unwrap_or_default();
        kinds(report).first() == Some(&kind) && words.iter().all(|word| text.contains(word))
    };
    // On a busy machine the agent may be a few writes behind, and those may show the ill only in part.
    for _ in 0..40 {
        if is_right(&report()) {
            // The file that is judged must be one that was seen, and the agent has written meanwhile.
            running.signal(libc::SIGSTOP);
            if is_right(&report()) {
                break;
            }
            running.signal(libc::SIGCONT);
        }
        std::thread::sleep(Duration::from_millis(300));
    }
    running.signal(libc::SIGKILL);
    running.wait().exited_with(137);
    let report = report();
    assert!(is_right(&report), "{java:?}: expected {kind} with {words:?}, found {}", report["findings"]);
}

#[test]
fn unclosed_deflaters_are_named_and_not_the_cache() {
    side_by_side(jdks(8), |jdk| {
        let scene = Scene::default();
        let mut java =
            scene.java(jdk, "findings", "heap=native,flush=0.25", &format!("{LEAN} Ills deflaters 200 800"));
        let words =
            ["Native memory grew by", "held from Deflater.<init>, called at Ills.deflaters(Ills.java:26)"];
        assert_diagnosed(&scene, &mut java, "native_growth", &words);
    });
}

#[test]
fn each_ill_gets_its_finding_and_its_line() {
    let Some(jdk) = hotspot(21) else { return };
    let cases = [
        ("cpu=samples", "Ills deflaters 200 1200", "native_growth", "heap=native would name the line"),
        (
            "heap=native",
            "Ills buffers 50 200",
            "direct_buffers",
            "ByteBuffer.allocateDirect, called at Ills.buffers(Ills.java:33)",
        ),
        (
            "heap=sites",
            "-Xmn16m Ills objects 30 120",
            "heap_growth",
            "allocated by Ills.objects(Ills.java:38)",
        ),
        (
            "heap=native",
            "Ills threads 400 1600",
            "thread_growth",
            "Thread.start, called at Ills.threads(Ills.java:52)",
        ),
        ("heap=native", "Ills classes 4000 16000", "class_growth", "Ills$Loader.defineClass(Ills.java:57)"),
        ("monitor=y", "Ills gate 2 8", "contended_lock", "held in Ills.gate(Ills.java:"),
        (
            "cpu=samples",
            "-XX:+UseSerialGC Ills pauses 5 15",
            "gc_time",
            "Garbage collection paused the program for",
        ),
        ("cpu=samples", "Arenas", "allocator_retention", "MALLOC_ARENA_MAX"),
    ];
    std::thread::scope(|scope| {
        for (options, program, kind, words) in cases {
            scope.spawn(move || {
                let scene = Scene::default();
                let mut java = scene.java(
                    jdk,
                    "findings",
                    &format!("{options},flush=0.25"),
                    &format!("{LEAN} {program}"),
                );
                assert_diagnosed(&scene, java.env("MALLOC_ARENA_MAX", "32"), kind, &[words]);
            });
        }
    });
}

#[test]
fn an_out_of_memory_error_and_a_signal_are_recorded() {
    for jdk in [8, 21].into_iter().filter_map(hotspot).chain(openj9s()) {
        let scene = Scene::default();
        finish(&mut scene.java(jdk, "findings", "heap=sites", "-Xmx96m Ills objects 1000 1000"))
            .exited_with(1);
        let report = scene.report_with("java.hprof", &["--top", "1"]);
        let text = report["findings"][0]["text"].as_str().unwrap_or_default();
        assert!(
            text.starts_with("Ran out of heap. ") && text.contains("Ills.objects(Ills.java:38)"),
            "{jdk}: {text}"
        );
        assert_eq!(report["runs"][0]["facts"]["signal"], Value::Null);

        let mut running =
            Running::start(&mut scene.java(jdk, "findings", "cpu=samples", "Ills buffers 100 1"));
        running.wait_for_output("ill");
        running.terminate();
        let report = scene.report_with("java.hprof", &["--top", "1"]);
        assert_eq!(
            (&report["runs"][0]["facts"]["signal"], kinds(&report)),
            (&"SIGTERM".into(), vec![]),
            "{jdk}"
        );
    }
}

#[test]
fn leaks_through_netty_rocksdb_and_zstd_are_named() {
    let (Some(jdk), Ok(entries)) = (hotspot(17), std::fs::read_dir(tools_dir().join("spark/jars"))) else {
        return skip("Spark's jars are not installed");
    };
    let classes = Scene::default();
    let is_wanted = |name: &str| {
        ["netty-buffer", "netty-common", "rocksdbjni", "zstd-jni"].iter().any(|it| name.starts_with(it))
    };
    let jars = entries
        .flatten()
        .filter(|entry| is_wanted(&entry.file_name().to_string_lossy()))
        .map(|entry| entry.path());
    let path = &std::env::join_paths(jars.chain([classes.path("")])).unwrap();
    let source = workspace().join("jvm-tests/programs/findings-libraries/Libraries.java");
    let mut javac = jdk.tool("javac");
    finish(
        javac
            .args(["-J-XX:TieredStopAtLevel=1", "-cp"])
            .arg(path)
            .arg("-d")
            .arg(classes.path(""))
            .arg(source),
    )
    .succeeded();
    std::thread::scope(|scope| {
        for (library, kind, words) in [
            ("netty", "direct_buffers", "directBuffer, called at Libraries.netty(Libraries.java:14)"),
            ("rocksdb", "native_growth", "put, called at Libraries.rocksdb(Libraries.java:20)"),
            ("zstd", "native_growth", "compressByteArray, called at Libraries.zstd(Libraries.java:26)"),
        ] {
            scope.spawn(move || {
                let (scene, mut java) = (Scene::default(), jdk.tool("java"));
                java.current_dir(scene.folder())
                    .arg(agent_arg("heap=native,flush=0.25"))
                    .args(LEAN.split(' '));
                // The libraries are unpacked there, and a killed JVM leaves them.
                java.arg(format!("-Djava.io.tmpdir={}", scene.folder().display()));
                assert_diagnosed(
                    &scene,
                    java.arg("-cp").arg(path).args(["Libraries", library]),
                    kind,
                    &[words],
                );
            });
        }
    });
}

#[test]
fn javac_and_h2_are_healthy() {
    let (Some(jdk), h2) = (hotspot(21), tools_dir().join("h2/h2.jar")) else { return };
    if !h2.is_file() {
        return skip("H2 is not installed");
    }
    let (scene, agent) =
        (Scene::default(), agent_arg("cpu=samples,heap=sites,heap=native,monitor=y,flush=0.25"));
    let mut javac = jdk.tool("javac");
    javac.current_dir(scene.folder()).arg(format!("-J{agent}")).args(["-d", "."]);
    let mut database = jdk.tool("java");
    database.current_dir(scene.folder()).arg(&agent).arg("-cp").arg(format!("{}:.", h2.display()));
    for program in
        [javac.arg(workspace().join("bench/programs/Orders.java")), database.args(["Orders", "10"])]
    {
        finish(program).succeeded();
        let report = scene.report_with("java.hprof", &["--top", "1"]);
        // A test machine may really be throttled.
        assert!(
            kinds(&report).iter().all(|&kind| kind == "cpu_throttling"),
            "{program:?}: {}",
            report["findings"]
        );
    }
}
