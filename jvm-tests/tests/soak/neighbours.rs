//! Libraries that use signals, other profilers and other agents, loaded before and after ours.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use fastrand::Rng;
use hprofrs_jvm_tests::{Scene, Stacks, assert_near};
use hprofrs_test_support::{
    Jdk, Running, agent, agent_arg, finish, hprofrs, jdks, skip, tool, tools_dir, workspace,
};

use super::{run_cases, setting};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Neighbour {
    /// A file in `programs/neighbours`.
    Library(&'static str),
    AsyncProfiler,
    FlightRecorder,
    Debugger,
    /// A second copy of our own library.
    Twin,
}

const NEIGHBOURS: &[Neighbour] = &[
    Neighbour::Library("goroutines.go"),
    Neighbour::Library("traps.rs"),
    Neighbour::Library("small_stacks.c"),
    Neighbour::Library("resets.c"),
    Neighbour::Library("takes_over.c"),
    Neighbour::Library("blocks.c"),
    Neighbour::Library("allocates.c"),
    #[cfg(target_arch = "x86_64")]
    Neighbour::Library("slow_fork.c"),
    Neighbour::AsyncProfiler,
    Neighbour::FlightRecorder,
    Neighbour::Debugger,
    Neighbour::Twin,
];

/// Whether the neighbour comes first, and whether we come by an attach.
const ORDERS: [(bool, bool); 4] = [(true, true), (false, false), (true, false), (false, true)];

/// Each library is built once. `None`, as a skip, without its compiler.
fn library(libraries: &Mutex<Scene>, jdk: &Jdk, source: &str) -> Option<PathBuf> {
    let scene = libraries.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    let (stem, language) = source.split_once('.')?;
    let built = scene.path(&format!("lib{stem}.so"));
    let (compiler, flags) = match language {
        _ if built.exists() => return Some(built),
        // The loader's lazy binding would take more stack than the libraries have.
        "c" => return scene.jni_library(jdk, &format!("neighbours/{source}"), &["-Wl,-z,now"]),
        "go" => ("go", "build -buildmode=c-shared"),
        _ => ("rustc", "--edition 2024 --crate-type cdylib -O"),
    };
    let mut build = Command::new(tool(compiler)?);
    build.current_dir(workspace().join("jvm-tests/programs/neighbours"));
    finish(build.args(flags.split(' ')).arg("-o").arg(&built).arg(source)).succeeded();
    Some(built)
}

impl Neighbour {
    /// The JVM's argument for one that is no library.
    fn argument(self, scene: &Scene) -> Option<String> {
        Some(match self {
            Self::Library(_) => "-Dno.agent".into(),
            Self::AsyncProfiler => {
                let library = tools_dir().join("async-profiler/libasyncProfiler.so");
                if !library.exists() {
                    skip("async-profiler is not installed");
                    return None;
                }
                format!(
                    "-agentpath:{}=start,event=ctimer,interval=1ms,wall=5ms,nativemem=64k,file=other.jfr",
                    library.display()
                )
            }
            Self::FlightRecorder => "-XX:StartFlightRecording=settings=profile,filename=other.jfr".into(),
            Self::Debugger => {
                "-agentlib:jdwp=transport=dt_socket,server=y,suspend=n,address=127.0.0.1:0".into()
            }
            Self::Twin => {
                std::fs::copy(agent(), scene.path("libtwin.so")).unwrap();
                format!(
                    "-agentpath:{}=cpu=samples,interval=1,file=twin.hprof",
                    scene.path("libtwin.so").display()
                )
            }
        })
    }

    fn suits(self, jdk: &Jdk) -> bool {
        match self {
            Self::FlightRecorder => !jdk.is_openj9 && jdk.version > 8,
            // Its own walk of OpenJ9's stacks can deadlock (OpenJ9 issue 24472).
            Self::AsyncProfiler => !jdk.is_openj9,
            _ => true,
        }
    }
}

fn options(number: u64, neighbour: Neighbour, (is_first, is_attached): (bool, bool), jdk: &Jdk) -> String {
    let mut random = Rng::with_seed(number);
    let fullest = match neighbour {
        // It leaves no signal, so a mode that needs one is refused.
        Neighbour::Library("takes_over.c") if is_first => "cpu=samples",
        _ if jdk.is_openj9 => "cpu=samples,sampler=signal",
        _ => "cpu=samples,native=y",
    };
    let native = match neighbour {
        _ if !cfg!(target_arch = "x86_64") => "",
        Neighbour::Library("allocates.c") => ",heap=native,allocinterval=64k",
        _ => ["", ",heap=native", ",heap=native,allocinterval=1k"]
            [(number / NEIGHBOURS.len() as u64 + number) as usize % 3],
    };
    if number < (NEIGHBOURS.len() * ORDERS.len()) as u64 {
        return format!("{},interval=1{native}", if random.bool() { fullest } else { "cpu=samples" });
    }
    let others = ["", ",cpu=wall", ",monitor=y", if is_attached { "" } else { ",heap=dump" }];
    let sampler = random.choice([fullest, fullest, "cpu=samples", "cpu=samples,sampler=jvmti"]).unwrap();
    format!("{sampler},interval=1{native}{}", random.choice(others).unwrap())
}

fn run(
    libraries: &Mutex<Scene>,
    neighbour: Neighbour,
    (is_first, is_attached): (bool, bool),
    jdk: &Jdk,
    options: &str,
    millis: u64,
) -> Option<()> {
    let scene = Scene::default();
    let mut java = jdk.java("neighbours");
    java.current_dir(scene.folder()).env("TMPDIR", scene.folder());
    if jdk.is_openj9 {
        // In the usual folder, an attach would wake every OpenJ9 of the machine.
        java.arg(format!("-Dcom.ibm.tools.attach.directory={}", scene.path("openj9").display()));
    }
    let ours = if is_attached { "-Dno.agent".into() } else { agent_arg(&format!("{options},file=p.hprof")) };
    let theirs = neighbour.argument(&scene)?;
    java.args(if is_first { [theirs, ours] } else { [ours, theirs] });
    let library = match neighbour {
        Neighbour::Library(source) => library(libraries, jdk, source)?,
        _ => "none".into(),
    };
    if is_first && !is_attached && library.is_absolute() {
        java.env("LD_PRELOAD", &library);
    }
    java.arg("Neighbour").arg(&library).args([if is_first { "early" } else { "late" }, &millis.to_string()]);

    let mut jvm = Running::start(&mut java).allow(Duration::from_millis(20 * millis));
    jvm.wait_for_output("ready");
    let attach = is_attached.then(|| {
        let mut attach = hprofrs();
        attach.current_dir(scene.folder()).args(["attach", &jvm.pid().to_string(), "-d", "1h"]);
        let mut attach = Running::start(attach.args(["-o", "p.hprof", "--agent", options]));
        attach.wait_until("the start of profiling", |attach| attach.stderr().contains("profiling JVM"));
        attach
    });
    jvm.send_line("");
    let ran = jvm.wait().succeeded();
    attach.map(|attach| attach.wait().succeeded());
    assert!(ran.value("damaged") == 0.0 && !ran.stderr.contains("internal error"), "{ran:?}");

    scene.assert_whole("p.hprof");
    let stacks = scene.stacks("p.hprof");
    assert!(stacks.sum(|stack| stack.thread == "main") >= 0.95 * ran.value("worked"), "{ran:?}");
    // Its start and its end may each fall on either side of a tick, or of a turn on the cores for the sampler.
    assert_near(stacks.under("Neighbour.afterwards"), 250.0, 125.0, &format!("later samples in {stacks:?}"));
    if neighbour == Neighbour::Library("allocates.c") && options.contains("heap=native") {
        let allocated = Stacks::of(&scene.path("p.hprof"), &["--metric", "native_allocated"]);
        for place in ["<native>.on_signal", "<native>.allocate", "Neighbour.work"] {
            assert!(allocated.under(place) > 0.0, "nothing under {place} in {allocated:?}");
        }
    }
    Some(())
}

#[test]
fn no_neighbour_is_harmed_and_profiling_goes_on_beside_it() {
    let (jdks, total_seconds, ran_ms) = (jdks(8), setting("SECONDS"), AtomicU64::new(0));
    let (kinds, orders, libraries) = (NEIGHBOURS.len(), ORDERS.len(), Mutex::default());
    run_cases(|number| {
        let case = number as usize;
        if total_seconds.map_or(case >= kinds * orders, |total| ran_ms.load(Relaxed) >= 1000 * total) {
            return None;
        }
        let (neighbour, order) = (NEIGHBOURS[case % kinds], ORDERS[case / kinds % orders]);
        match neighbour {
            // A JVM has one session of ours at a time, unless both are named at its start.
            Neighbour::Twin if order.1 => return Some(()),
            // These start with the JVM, so before any attach.
            Neighbour::AsyncProfiler | Neighbour::FlightRecorder | Neighbour::Debugger
                if order == (false, true) =>
            {
                return Some(());
            }
            _ => {}
        }
        let rotated = jdks.iter().cycle().skip(case % kinds + case / kinds + case / (kinds * orders));
        let Some(jdk) = rotated.take(jdks.len()).find(|jdk| neighbour.suits(jdk)) else { return Some(()) };
        // The agent must have time to notice what the library has done, and more if that was to block signals.
        let least_ms = if neighbour == Neighbour::Library("blocks.c") { 900 } else { 450 };
        let millis = total_seconds.map_or(least_ms, |_| 1000 * setting("EACH").unwrap_or(10));
        let (options, began) = (options(number, neighbour, order, jdk), Instant::now());
        println!("case {number}: {neighbour:?} on {jdk}, first and attached: {order:?}, with {options}");
        run(&libraries, neighbour, order, jdk, &options, millis)?;
        let ran_s = (ran_ms.fetch_add(began.elapsed().as_millis() as u64, Relaxed) / 1000)
            + began.elapsed().as_secs();
        println!("case {number}: passed, {ran_s} s in all");
        Some(())
    });
}
