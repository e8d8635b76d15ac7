//! Recordings that real JVMs and async-profiler make of a program whose doings are known.

use std::fs;
use std::process::Command;

use hprofrs_model::Measure;
use hprofrs_test_support::{Jdk, Running, finish, hotspot, hotspots, reference_data};
use serde_json::Value;

use crate::fixtures::*;
use crate::peers::*;

const SECRET: &str = "hunter2";
const MIB: u64 = 1 << 20;
const CONTAINER: &str = "container_1420000000000_0001_01_000002";

/// It has the secret in its environment, its properties and its arguments.
fn recorded(jdk: &Jdk, folder: &Folder, options: &[&str], mode: &str) -> Command {
    let mut java = jdk.java("jfr");
    java.current_dir(folder.path("")).env("PASSWORD", SECRET).arg(format!("-Dpassword={SECRET}"));
    java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]).args(options).args(["Recorded", mode, SECRET]);
    java
}

fn sum_of(rows: &Value, key: &str, is_wanted: impl Fn(&str) -> bool) -> f64 {
    let rows = rows.as_array().unwrap().iter().filter(|row| is_wanted(&row.to_string()));
    rows.map(|row| row[key].as_f64().unwrap()).sum()
}

#[track_caller]
fn assert_has_the_programs_doings(folder: &Folder, file: &str) {
    let report = folder.report(file);
    assert!(method(&report["cpu"], "Recorded.compute").1 > 0, "{}", report["cpu"]);
    assert_eq!(report["runs"][0]["facts"]["main"], "Recorded");
    let allocated = sum_of(&report["sites"], "bytes", |row| row.contains("Recorded.allocate"));
    assert!(allocated > (24 * MIB) as f64, "{allocated}");
    for lock in ["Recorded$Gate", "ReentrantLock$NonfairSync"] {
        assert!(
            sum_of(&report["locks"], "ms", |row| row.contains(lock) && row.contains("contend")) >= 59.0,
            "{lock}"
        );
    }
    assert_eq!(sum_of(&report["locks"], "ms", |row| row.contains("CountDownLatch")), 0.0);
    let wall = folder.stdout(&format!("hprofrs convert {file} --to folded --metric wall --group-by thread"));
    assert_says(&wall, &["rival;", "ReentrantLock.lock", "<waiting>.park"]);
    let everything = folder.stdout(&format!(
        "grep -c {SECRET} {file} >/dev/null && for to in text binary otlp jfr; do hprofrs convert {file} --to $to; done 2>&1 \
         | cat -v && hprofrs report --json {file} && hprofrs convert {file} --to pprof | gzip -dc | cat -v"
    ));
    assert!(!everything.contains(SECRET));
}

#[test]
fn every_jdks_recording_has_what_other_readers_count() {
    for jdk in hotspots(8) {
        let folder = Folder::new();
        let timers = if jdk.version >= 25 { ",jdk.CPUTimeSample#enabled=true" } else { "" };
        let option = format!("-XX:StartFlightRecording=filename=app.jfr,settings=profile{timers}");
        finish(&mut recorded(jdk, &folder, &[&option], "once")).succeeded();
        assert_has_the_programs_doings(&folder, "app.jfr");
        let file = folder.path("app.jfr");
        assert!(assert_as_jfr_prints(&file) > 2, "{jdk}");

        let report = folder.sh("hprofrs report app.jfr").succeeded();
        assert_says(&report.stdout, &["Recorder JDK Flight Recorder", "peak heap", "paused by GC"]);
        assert_says(&report.stderr, &["did not see", "GC", "took under 10 ms"]);
        match jdk.version {
            8 => {
                assert!(assert_as_jfr_converter_folds(jdk, &file, Measure::Allocated, "--alloc --total") > 0)
            }
            17 => assert!(assert_as_mission_control_reads(&file) > 2),
            21 => assert_is_read_from_yarn_logs(&folder),
            25 => assert!(assert_as_jfr_converter_folds(jdk, &file, Measure::Cpu, "--cpu-time") > 0),
            _ => assert_says(&report.stdout, &["samples of 10 ms"]),
        }
    }
}

fn assert_is_read_from_yarn_logs(folder: &Folder) {
    let recording = fs::read(folder.path("app.jfr")).unwrap();
    let head = format!(
        "Container: {CONTAINER} on node_8041\nLogType:app.jfr\nLogLength:{}\nLogContents:\n",
        recording.len()
    );
    fs::write(folder.path("logs"), [head.as_bytes(), &recording, b"\nEnd of LogType:app.jfr\n"].concat())
        .unwrap();
    let alone = folder.report("app.jfr");
    for inputs in ["logs", "<(gzip -1 <logs)", "logs app.jfr"] {
        let report = folder.report(inputs);
        assert_eq!(
            (&report["cpu"]["samples"], &report["runs"][0]["name"]),
            (&alone["cpu"]["samples"], &CONTAINER.into()),
            "{inputs}"
        );
    }
    let mode = format!(
        "cat logs | hprofrs extract - -o out >said && cmp app.jfr out/{CONTAINER}.jfr && stat -c %a out/*"
    );
    assert_eq!(folder.stdout(&mode), "600\n");
}

#[test]
fn async_profilers_recording_has_what_other_readers_count() {
    let (Some(jdk), Some(profiler)) = (hotspot(21), async_profiler()) else { return };
    let folder = Folder::new();
    let library = profiler.join("libasyncProfiler.so");
    let agent = format!(
        "-agentpath:{}=start,event=ctimer,wall=20ms,alloc,lock=0,nativemem,file=app.jfr",
        library.display()
    );
    finish(&mut recorded(jdk, &folder, &[&agent], "once")).succeeded();
    assert_has_the_programs_doings(&folder, "app.jfr");
    let file = folder.path("app.jfr");
    assert!(assert_as_jfr_prints(&file) > 2 && assert_as_mission_control_reads(&file) > 2);
    for (measure, options) in [
        (Measure::Cpu, "--cpu"),
        (Measure::Wall, "--wall"),
        (Measure::Allocated, "--alloc --total"),
        (Measure::Locks, "--lock"),
        (Measure::NativeAllocated, "--nativemem --total"),
        (Measure::Native, "--nativemem --total --leak --tail 0"),
    ] {
        assert!(assert_as_jfr_converter_folds(jdk, &file, measure, options) > 0, "{options}");
    }
    let buffers =
        "hprofrs convert app.jfr --to folded --metric native_allocated --frame DirectByteBuffer.\\<init";
    assert_says(&folder.stdout(buffers), &["Unsafe_AllocateMemory0", &format!("malloc {}", 5 * MIB)]);
    let report = folder.stdout("hprofrs report app.jfr");
    assert_says(&report, &["Recorder async-profiler 4.6", "samples of 10 ms", "samples of 20 ms"]);

    // It writes a chunk's stacks last, and its sizes after those.
    let mut killed = fs::read(&file).unwrap();
    killed.truncate(u64::from_be_bytes(killed[16..24].try_into().unwrap()) as usize);
    killed[8..32].copy_from_slice([1u64 << 30, 0, 0].map(u64::to_be_bytes).as_flattened());
    fs::write(folder.path("killed.jfr"), killed).unwrap();
    assert_says(
        &folder.sh("hprofrs check killed.jfr").exited_with(1).stdout,
        &["never finished", "was killed"],
    );
    let samples = &folder.report("app.jfr")["cpu"]["samples"];
    assert_eq!(
        method(&folder.report("killed.jfr")["cpu"], "<unknown>.<unknown>").0,
        samples.as_u64().unwrap()
    );
}

#[test]
fn a_killed_jvms_repository_is_one_run_up_to_its_last_flush() {
    let Some(jdk) = hotspot(17) else { return };
    let folder = Folder::new();
    let options =
        ["-XX:StartFlightRecording=settings=profile", "-XX:FlightRecorderOptions=repository=chunks"];
    let mut jvm = Running::start(&mut recorded(jdk, &folder, &options, "forever"));
    let samples = |inputs: &str| {
        let report = folder.sh(&format!("hprofrs report --json {inputs}")).stdout;
        serde_json::from_str::<Value>(&report).ok().and_then(|it| it["cpu"]["samples"].as_u64()).unwrap_or(0)
    };
    jvm.wait_for_output("dumped");
    let dumped = samples("dump.jfr");
    jvm.wait_until("a flush", |_| {
        std::thread::sleep(std::time::Duration::from_millis(500));
        samples("$(ls chunks/*/*.jfr | tail -1)") > 0
    });
    jvm.signal(libc::SIGKILL);
    jvm.wait();

    let report = folder.report("chunks");
    let (runs, all) = (report["runs"].as_array().unwrap(), samples("chunks"));
    assert_eq!((runs.len(), &runs[0]["state"]), (1, &"killed".into()));
    assert!(dumped > 0 && all > dumped, "{dumped} of {all}");
    assert_eq!(samples("dump.jfr chunks"), all);
    assert_eq!(samples("<(cat chunks/*/*.jfr)"), all);
    assert_eq!(samples("<(cat dump.jfr dump.jfr)"), 2 * dumped);
    assert!(folder.sh("hprofrs check chunks").succeeded().stdout.contains("the JVM was killed"));

    // A cut keeps the chunks before it, and garbage spoils only its own.
    let cut = "<(cat chunks/*/*.jfr | head -c $(($(wc -c <dump.jfr) + 5000)))";
    assert_says(&folder.sh(&format!("hprofrs check {cut}")).exited_with(1).stdout, &["at byte", "cut short"]);
    assert_eq!(samples(cut), dumped);
    let last = "$(ls chunks/*/*.jfr | tail -1)";
    folder.stdout(&format!(
        "cat dump.jfr {last} >garbled && dd if=/dev/zero of=garbled bs=1 seek=68 count=9 conv=notrunc"
    ));
    assert_says(&folder.sh("hprofrs check garbled").exited_with(1).stdout, &["at byte 68", "garbled"]);
    assert!(samples("garbled") >= samples(last));
}

#[test]
#[ignore = "takes minutes"]
fn public_files_have_what_other_readers_count() {
    let (Some(jdk), Some(folder)) = (hotspot(21), reference_data("public-profiles")) else { return };
    let files = |kind| fs::read_dir(folder.join(kind)).unwrap().map(|entry| entry.unwrap().path());
    let mut failures = Vec::new();
    let mut check =
        |file: &std::path::Path, peer: &str, compare: &(dyn Fn() -> u64 + std::panic::RefUnwindSafe)| {
            let compared =
                std::panic::catch_unwind(compare).map_err(|_| failures.push(format!("{peer} on {file:?}")));
            println!("{peer}, {}: {compared:?}", file.display());
        };
    for file in files("jfr") {
        check(&file, "jfr print", &|| assert_as_jfr_prints(&file));
        check(&file, "Mission Control", &|| assert_as_mission_control_reads(&file));
        if read(&file).runs.iter().any(|run| run.whole(Measure::Allocated).total() > 0) {
            check(&file, "jfr-converter", &|| {
                assert_as_jfr_converter_folds(jdk, &file, Measure::Allocated, "--alloc --total")
            });
        }
    }
    for file in files("pprof") {
        let is_heap = file.to_string_lossy().contains("heap");
        let (measure, kind) =
            if is_heap { (Measure::Live, "inuse_space") } else { (Measure::Cpu, "samples") };
        check(&file, "pprof", &|| assert_as_go_reads(&file, measure, kind));
    }
    assert_eq!(failures, [""; 0]);
}
