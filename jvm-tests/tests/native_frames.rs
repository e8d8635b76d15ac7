//! `native=y`: C and C++ frames, on programs whose true stacks are known.
#![cfg(target_os = "linux")]

use std::collections::BTreeMap;
use std::fs;

use hprofrs_jvm_tests::{Scene, Stack, Stacks, assert_near};
use hprofrs_test_support::{Running, finish, hotspot, hotspots, openj9s};

mod walker_support;
use walker_support::{assert_rare, is_lost};

const OPTIONS: &str = "cpu=samples,interval=1,native=y,file=p.hprof";
const NO_FRAME_POINTERS: &str = "-fomit-frame-pointer";

/// The stacks through one of the program's methods, from `main` on and without the class of native frames.
fn through(stacks: &Stacks, method: &str) -> Stacks {
    let mut stacks = stacks.clone();
    stacks.0.retain(|stack| stack.frames.get(1).is_some_and(|frame| frame == method));
    for frame in stacks.0.iter_mut().flat_map(|stack| &mut stack.frames) {
        *frame = frame.trim_start_matches("<native>.").into();
    }
    stacks
}

/// A `*` stands for any frames.
fn matches(frames: &[String], pattern: &[&str]) -> bool {
    match pattern {
        [] => frames.is_empty(),
        ["*", rest @ ..] => (0..=frames.len()).any(|skipped| matches(&frames[skipped..], rest)),
        [name, rest @ ..] => frames.first().is_some_and(|first| first == name) && matches(&frames[1..], rest),
    }
}

/// The rest of the time goes to reading the clock.
#[track_caller]
fn assert_mostly(stacks: &Stacks, what: &str, pattern: &str) {
    let pattern: Vec<&str> = pattern.split(' ').collect();
    assert_rare(&through(stacks, pattern[1]), 0.2, what, |stack| !matches(&stack.frames, &pattern));
}

fn assert_known_stacks(stacks: &Stacks, what: &str) {
    let chain = "Natives.chain Java_Natives_chain realigned_frame large_frame codec::scramble";
    for pattern in [
        chain,
        &format!(
            "Natives.callBack Java_Natives_callBack call_java * JavaCalls::call_helper Natives.calledBack {chain}"
        ),
        "Natives.inHandler Java_Natives_inHandler * on_signal large_frame codec::scramble",
        "Natives.readClock Java_Natives_readClock *",
        "Natives.throughPlt Java_Natives_throughPlt *",
    ] {
        assert_mostly(stacks, what, &format!("Natives.main {pattern}"));
    }
    let in_vdso = |stack: &Stack| stack.frames.len() > 4 && stack.frames[3].ends_with("clock_gettime");
    assert!(through(stacks, "Natives.readClock").sum(in_vdso) > 0.0, "{what}: no sample in the vDSO");
    // Which instruction a sample falls on is up to the CPU, so the PLT may get none.
    assert_rare(&through(stacks, "Natives.throughPlt"), 0.0, what, |stack| stack.has("libnatives.so"));

    let mut zip = through(stacks, "Natives.compress");
    zip.0.retain(|stack| stack.has("java.util.zip.Deflater.deflate"));
    assert_rare(&zip, 0.1, &format!("{what}: zlib"), |stack| {
        let is_entry = |pair: &[String]| {
            pair[0].starts_with("java.util.zip.Deflater.deflateBytes")
                && pair[1].starts_with("Java_java_util_zip_Deflater_deflateBytes")
        };
        // Some JDKs have a zlib of their own, and others use the system's stripped one.
        let is_in_zlib = ["longest_match", "deflate_slow", "libz.so.1"].iter().any(|name| stack.has(name));
        !(stack.frames.windows(2).any(is_entry) && is_in_zlib)
    });
    let mut in_program = stacks.clone();
    in_program.0.retain(|stack| {
        stack.has("Natives.main") && stack.frames[1..].iter().any(|frame| frame.starts_with("Natives."))
    });
    assert_rare(&in_program, 0.02, &format!("{what}: lost"), is_lost);
}

#[test]
fn the_native_function_is_the_leaf_under_its_java_caller() {
    // With the second flag the kernel does the reading.
    let runs =
        hotspots(8).into_iter().map(|jdk| (jdk, "")).chain(hotspot(21).map(|jdk| (jdk, "-Xcheck:jni")));
    for (jdk, flag) in runs {
        let scene = Scene::default();
        let Some(library) = scene.jni_library(jdk, "native/natives.c", &[NO_FRAME_POINTERS]) else {
            return;
        };
        scene.run(jdk, "native", OPTIONS, &format!("{flag} Natives {} 150", library.display()));
        assert_known_stacks(&scene.stacks("p.hprof"), &format!("{jdk} {flag}"));
    }
}

#[test]
fn libraries_that_come_and_go_show_by_exported_names_and_else_by_file() {
    let (Some(jdk), scene) = (hotspot(21), Scene::default()) else { return };
    let Some(library) = scene.jni_library(jdk, "native/natives.c", &[]) else { return };
    // The second is likely to get the address of the first, and has no rules.
    let without_rules = ["-fno-asynchronous-unwind-tables", "-fno-omit-frame-pointer", "-O0", "-s"];
    for (file, flags) in [("first.so", &[NO_FRAME_POINTERS, "-s"][..]), ("second.so", &without_rules)] {
        let built = scene.jni_library(jdk, "native/plugin.c", flags).expect("there is a compiler");
        fs::rename(built, scene.path(file)).expect("a writable folder");
    }
    let arguments = format!("Natives {} 200 ./first.so ./second.so", library.display());
    scene.run(jdk, "native", "cpu=samples,interval=1,native=y,file=p.txt", &arguments);
    let stacks = through(&scene.stacks("p.txt"), "Natives.plugin");
    for file in ["first.so", "second.so"] {
        let pattern = ["Natives.main", "Natives.plugin", "Java_Natives_plugin", "plugin_work", file];
        assert_near(
            stacks.sum(|stack| matches(&stack.frames, &pattern)),
            200.0,
            60.0,
            &format!("{stacks:?}: {file}"),
        );
    }
}

/// The kernel's count of each thread's CPU time in milliseconds, by its id, once none but the agent's is at work.
fn cpu_at_rest(java: &mut Running) -> BTreeMap<String, f64> {
    let mut threads = BTreeMap::new();
    java.wait_until("the JVM at rest", |java| {
        let tasks = fs::read_dir(format!("/proc/{}/task", java.pid())).expect("the JVM runs").flatten();
        let (mut now, mut is_at_work) = (BTreeMap::new(), false);
        for task in tasks {
            let [stat, times] = ["stat", "schedstat"].map(|file| fs::read_to_string(task.path().join(file)));
            let (Ok(stat), Ok(times)) = (stat, times) else { return false };
            if !stat.contains("(hprofrs-") {
                is_at_work |= stat.contains(") R ");
                let nanos: f64 = times.split(' ').next().unwrap().parse().unwrap();
                now.insert(task.file_name().display().to_string(), nanos / 1e6);
            }
        }
        // Threads hand work to each other, so one look could miss them all.
        let before = std::mem::replace(&mut threads, now);
        !is_at_work && before == threads
    });
    threads
}

#[test]
fn the_jvms_own_threads_have_stacks_and_are_counted_once() {
    // No thread may end and take its count along.
    const FLAGS: &str =
        "-XX:+UseParallelGC -XX:+IgnoreUnrecognizedVMOptions -XX:-UseDynamicNumberOfCompilerThreads";
    // CPU timers fire only at the kernel's tick, which is at worst so long.
    const TICK_MS: f64 = 10.0;
    for jdk in hotspots(8) {
        let scene = Scene::default();
        let mut java =
            Running::start(&mut scene.java(jdk, "native", OPTIONS, &format!("{FLAGS} Collecting")));
        java.wait_for_output("ready");
        let before = cpu_at_rest(&mut java);
        java.send_line("");
        java.wait_for_output("done");
        let after = cpu_at_rest(&mut java);
        let main = java.wait().succeeded().value("thread").to_string();
        let stacks = scene.stacks("p.hprof");
        for is_main in [true, false] {
            // The profile began before the first count and ended soon after the second.
            let (mut least, mut most) = (0.0, TICK_MS);
            for (id, used) in after.iter().filter(|(id, _)| (**id == main) == is_main) {
                least += (used - before.get(id).unwrap_or(&0.0) - TICK_MS).max(0.0);
                most += used + 1.0;
            }
            let found = stacks.sum(|stack| (stack.thread == "main") == is_main);
            assert!((least..=most).contains(&found), "{jdk}, main {is_main}: {found}, not {least} to {most}");
        }
        let compiling = |frame: &String| frame == "<native>.CompileBroker::compiler_thread_loop";
        let collecting = |frame: &String| frame.contains("ParCompactionManager");
        // How much of a collection is under that class differs from release to release.
        for (root, is_its_work, share) in
            [("<jvm>.JIT", &compiling as &dyn Fn(&String) -> bool, 0.5), ("<jvm>.GC", &collecting, 0.0)]
        {
            let mut under = stacks.clone();
            under.0.retain(|stack| stack.frames[0] == root);
            let at_work = under.sum(|stack| stack.frames.iter().any(is_its_work));
            assert!(at_work > share * under.total(), "{jdk}: {at_work} of {} in {root}", under.total());
            assert_rare(&under, 0.05, &format!("{jdk}: {root}"), is_lost);
        }
    }
}

#[test]
fn it_is_off_unless_asked_for_and_refused_by_name_where_it_cannot_work() {
    let (Some(jdk), scene) = (hotspot(21), Scene::default()) else { return };
    scene.run(jdk, "native", "cpu=samples,interval=1,file=p.hprof", "Collecting");
    assert!(!format!("{:?}", scene.stacks("p.hprof")).contains("<native>"));

    let on_openj9 =
        openj9s().into_iter().flat_map(|jdk| [(jdk, "auto", "HotSpot"), (jdk, "signal", "HotSpot")]);
    for (jdk, sampler, cause) in on_openj9.chain([(jdk, "jvmti", "sampler=jvmti")]) {
        let run =
            finish(&mut scene.java(jdk, "native", &format!("{OPTIONS},sampler={sampler}"), "Collecting"));
        assert!(
            run.code != 0 && run.stderr.contains("native=y cannot") && run.stderr.contains(cause),
            "{run:?}"
        );
    }
}
