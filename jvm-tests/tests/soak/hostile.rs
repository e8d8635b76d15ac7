//! Each case is a hostile program on one JDK and collector under some mix of modes, all of which follow from its number.

use std::collections::HashMap;
use std::fs;
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use fastrand::Rng;
use hprofrs_jvm_tests::Scene;
use hprofrs_test_support::{Finished, Jdk, Running, finish, jdks, skip, tool};

use super::{run_cases, setting, stalls};

#[derive(Clone, Copy)]
struct Scenario {
    name: &'static str,
    flags: &'static str,
    /// Shell commands that run before the JVM, in namespaces of their own.
    setup: &'static str,
    gets_sigquit: bool,
    /// Whether the agent can write at the end.
    has_room: bool,
}

const fn plain(name: &'static str) -> Scenario {
    Scenario { name, flags: "", setup: "", gets_sigquit: false, has_room: true }
}

const SCENARIOS: [Scenario; 14] = [
    plain("threads"),
    plain("loaders"),
    plain("overflow"),
    Scenario { flags: "-Xmx48m", ..plain("full_heap") },
    Scenario { gets_sigquit: true, ..plain("exit") },
    Scenario { gets_sigquit: true, ..plain("halt") },
    Scenario { gets_sigquit: true, ..plain("sigquit_storm") },
    Scenario { flags: "-Djdk.lang.Process.launchMechanism=FORK", ..plain("children") },
    plain("own_signal"),
    Scenario { setup: "prlimit --pid $$ --nofile=96", ..plain("few_descriptors") },
    Scenario { setup: "prlimit --pid $$ --sigpending=6", ..plain("few_timers") },
    Scenario { setup: "prlimit --pid $$ --fsize=40000", has_room: false, ..plain("small_files") },
    Scenario { setup: "mount -t tmpfs -o size=256k none out", has_room: false, ..plain("full_disk") },
    Scenario { has_room: false, ..plain("vanishing_folder") },
];

/// The first round of cases has most modes at once.
fn options(number: u64, jdk: &Jdk) -> String {
    let mut random = Rng::with_seed(number);
    let native = if jdk.is_openj9 { "cpu=samples,sampler=signal" } else { "cpu=samples,native=y" };
    let choices: [&[&str]; 10] = [
        &["cpu=samples", "cpu=samples,sampler=jvmti", native, "cpu=samples", ""],
        &["cpu=wall", "", ""],
        &["heap=all", "heap=sites,allocinterval=4k", "heap=dump", "heap=sites", "", ""],
        &["monitor=y", "", ""],
        &["cpu=times,include=Busy,include=Hostile", "cpu=times", "cpu=old,format=a", "", "", "", "", ""],
        &["", "", "", "", "jit=perfmap,jit=jitdump"],
        &["", "", "", "format=a"],
        &["", "", "", "", "", "rotate=1,keep=2", "delay=1", "duration=2", "maxmemory=1m"],
        &["", "", "thread=y", "depth=4"],
        if cfg!(target_arch = "x86_64") {
            &["heap=native", "heap=native,allocinterval=4k", ""]
        } else {
            &[""]
        },
    ];
    let is_first_round = number < SCENARIOS.len() as u64;
    let chosen = choices.map(|group| group[if is_first_round { 0 } else { random.usize(..group.len()) }]);
    let always = ["interval=1,flush=0.1,verbose=n,file=out/p.hprof"];
    chosen.into_iter().filter(|options| !options.is_empty()).chain(always).collect::<Vec<_>>().join(",")
}

/// The flags for one of the JVM's collectors. The first round of cases has the default.
fn collector(number: u64, jdk: &Jdk, scenario: Scenario) -> String {
    if number < SCENARIOS.len() as u64 {
        return String::new();
    }
    let mut random = Rng::with_seed(!number);
    if jdk.is_openj9 {
        return format!("-Xgcpolicy:{}", random.choice(["gencon", "balanced", "optavgpause"]).unwrap());
    }
    let mut names = vec!["G1GC", "SerialGC", "ParallelGC"];
    names.extend((jdk.version < 14).then_some("ConcMarkSweepGC"));
    names.extend((jdk.version >= 17).then_some("ShenandoahGC"));
    // Its heap is a file, which is subject to the limit.
    if scenario.name != "small_files" {
        names.extend((jdk.version >= 17).then_some("ZGC"));
        names.extend((jdk.version == 21).then_some("ZGC -XX:+ZGenerational"));
    }
    format!("-XX:+Use{}", random.choice(names).unwrap())
}

impl Scenario {
    /// `java` has its flags so far. `None`, as a skip, if the machine cannot set the scene.
    fn run(self, scene: &Scene, jdk: &Jdk, mut java: Command, seconds: u64) -> Option<Finished> {
        fs::create_dir(scene.path("out")).unwrap();
        if self.name == "own_signal" {
            scene.jni_library(jdk, "hostile/sigprof.c", &[])?;
        }
        if jdk.is_openj9 && self.name == "full_heap" {
            // Or, with or without the agent, it throws again for collecting too often, and in threads of its own.
            java.args(["-Xdisableexcessivegc", "-Dcom.ibm.tools.attach.enable=no"]);
        }
        java.args(self.flags.split_whitespace()).args(["Hostile", self.name, &seconds.to_string()]);
        if !self.setup.is_empty() {
            let mut wrapped = Command::new(tool("unshare")?);
            wrapped.args(["--map-root-user", "--mount", "sh", "-ec"]);
            if finish(Command::new(wrapped.get_program()).args(wrapped.get_args()).arg("true")).code != 0 {
                skip("this user may not make namespaces");
                return None;
            }
            wrapped.args([&format!("{}; exec \"$@\"", self.setup), "sh"]);
            wrapped.arg(java.get_program()).args(java.get_args());
            wrapped.envs(java.get_envs().filter_map(|(name, value)| Some((name, value?))));
            java = wrapped;
        }
        java.current_dir(scene.folder()).env("JITDUMPDIR", scene.folder());
        let mut running = Running::start(&mut java).allow(Duration::from_secs(seconds));
        let perf_map = format!("/tmp/perf-{}.map", running.pid());
        running.wait_for_output("ready");
        if self.gets_sigquit && seconds > 0 {
            running.repeat_until_end(Duration::from_millis(30), |running| running.signal(libc::SIGQUIT));
        }
        let finished = running.wait();
        let _ = fs::remove_file(perf_map);
        Some(finished)
    }

    /// The exit code, and what the program printed without the lines that the JVM or the agent added.
    fn outcome(self, run: &Finished) -> (i32, Vec<String>) {
        assert!(!run.stderr.contains("internal error"), "{run:?}");
        // A thread dump may go to either stream, and begin in the middle of a line.
        if let (true, Some((_, rest))) = (self.gets_sigquit, run.stdout.split_once("results [")) {
            return (run.code, rest.split(']').take(1).map(str::to_owned).collect());
        }
        // HotSpot logs the first whenever an agent has asked to hear of an OutOfMemoryError.
        let remarks = ["Posting Resource Exhausted event", "UseConcMarkSweepGC was deprecated"];
        let is_added =
            |line: &str| line.starts_with("hprofrs: ") || remarks.iter().any(|it| line.contains(it));
        let lines = run.stdout.lines().chain(run.stderr.lines());
        (run.code, lines.filter(|line| !is_added(line)).map(str::to_owned).collect())
    }
}

#[test]
fn no_hostile_program_crashes_hangs_or_prints_anything_else() {
    let (jdks, total_seconds) = (jdks(8), setting("SECONDS"));
    let seconds = setting("EACH").unwrap_or(if total_seconds.is_some() { 10 } else { 1 });
    let (expected, ran_ms) = (Mutex::new(HashMap::new()), AtomicU64::new(0));
    run_cases(|number| {
        let count = SCENARIOS.len() as u64;
        if total_seconds.map_or(number >= count, |total| ran_ms.load(Relaxed) >= 1000 * total) {
            return None;
        }
        let scenario = SCENARIOS[(number % count) as usize];
        let jdk = jdks[(number % count + number / count) as usize % jdks.len()];
        let key = (scenario.name, jdk.to_string());
        if !expected.lock().unwrap().contains_key(&key) {
            let mut java = jdk.java("hostile");
            java.args(jdk.no_own_dumps());
            let Some(unprofiled) = scenario.run(&Scene::default(), jdk, java, 0) else { return Some(()) };
            assert!(unprofiled.stdout.contains("results ["), "{unprofiled:?}");
            expected.lock().unwrap().insert(key.clone(), scenario.outcome(&unprofiled));
        }
        let (scene, options, flags) =
            (Scene::default(), options(number, jdk), collector(number, jdk, scenario));
        let mut java = scene.java(jdk, "hostile", &options, &flags);
        let is_stalled = number >= count && number % 3 == 0;
        if is_stalled {
            stalls::impose(&scene, jdk, &mut java)?;
        }
        let (stalled, began) = (if is_stalled { ", stalled," } else { "" }, Instant::now());
        let case = format!("case {number}: {} on {jdk} {flags}{stalled} with {options}", scenario.name);
        let run = scenario.run(&scene, jdk, java, seconds)?;
        let ran = began.elapsed();
        let ran_s = (ran_ms.fetch_add(ran.as_millis() as u64, Relaxed) / 1000) + ran.as_secs();
        let expected = expected.lock().unwrap()[&key].clone();
        let crash = scene.file_names().into_iter().find(|name| name.starts_with("hs_err"));
        let crash = crash.map(|name| scene.text(&name)).unwrap_or_default();
        assert_eq!(scenario.outcome(&run), expected, "{case}\n{}\n{crash}", run.stderr);
        if scenario.has_room && !options.starts_with("jit=") {
            scene.assert_whole("out/p.hprof");
        }
        println!("{case}: passed in {ran:.0?}, {ran_s} s in all");
        Some(())
    });
}
