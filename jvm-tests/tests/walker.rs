//! HotSpot's stacks as our own walker finds them, on programs whose true stacks and shares are known.

use std::collections::BTreeSet;
use std::path::PathBuf;

use hprofrs_jvm_tests::{Scene, Stack, Stacks, assert_near};
use hprofrs_test_support::{Finished, Jdk, Running, agent, agent_arg, finish, hotspots, workspace};

mod walker_support;
use walker_support::{as_printed, assert_rare, is_lost, printed_stacks, redefining_agent};

const OPTIONS: &str = "cpu=samples,interval=1,file=p.hprof";

/// The library of `Known` and `Faults`.
fn native_library(scene: &Scene, jdk: &Jdk) -> Option<PathBuf> {
    scene.jni_library(jdk, "walker/known.c", &[])
}

fn of_main_thread(scene: &Scene, arguments: &[&str]) -> Stacks {
    Stacks::of(&scene.path("p.hprof"), &[&["--thread", "^main$"], arguments].concat())
}

#[test]
fn time_in_stubs_and_intrinsics_goes_to_the_method_that_called_them() {
    for jdk in hotspots(8) {
        let scene = Scene::default();
        // Each method runs for many ticks at a stretch, so only the samples at its two ends are left to chance.
        let run = scene.run(jdk, "walker", OPTIONS, "Stubs 2500");
        let stacks = of_main_thread(&scene, &[]);
        let parts = ["copy", "dispatch", "calculate", "checksum", "readClock"];
        let counts = parts.map(|part| stacks.under(&format!("Stubs.{part}")));
        for (part, count) in parts.into_iter().zip(counts) {
            let share = 100.0 * count / counts.iter().sum::<f64>();
            assert_near(share, run.value(part), 5.0, &format!("{jdk}: {part}"));
        }
        assert_rare(&stacks, 0.01, &format!("{jdk}: lost"), is_lost);
        assert_rare(&stacks, 0.01, &format!("{jdk}: in the caller"), |stack| stack.leaf() == "Stubs.main");
    }
}

#[test]
fn frames_half_built_or_half_gone_have_their_true_callers() {
    const CHAIN: [&str; 9] = ["main", "a", "b", "c", "d", "e", "f", "g", "h"];
    let interpreted =
        ["a", "c", "f", "h"].map(|name| format!("-XX:CompileCommand=exclude,Chain::{name}")).join(" ");
    for jdk in hotspots(8) {
        let mut stacks = Stacks(Vec::new());
        for flags in ["-Xmixed", "-Xint", "-XX:TieredStopAtLevel=1", &interpreted] {
            let scene = Scene::default();
            scene.run(jdk, "walker", OPTIONS, &format!("-XX:-Inline {flags} Chain 800"));
            stacks.0.extend(of_main_thread(&scene, &[]).0);
        }
        let is_link =
            |frame: &String| frame.starts_with("Chain") && !frame.contains("main") && !frame.contains('<');
        stacks.0.retain(|stack| is_lost(stack) || stack.frames.iter().any(is_link));
        assert_rare(&stacks, 0.01, &jdk.to_string(), |stack| {
            let names: Vec<_> = stack.frames.iter().filter_map(|frame| frame.rsplit('.').next()).collect();
            !CHAIN.starts_with(&names)
        });
    }
}

/// Every stack through `Known.spin` is one that the JVM itself gave, line for line, and each way there is seen.
#[track_caller]
fn assert_known_stacks(scene: &Scene, run: &Finished, what: &str) {
    let (expected, mut seen) = (printed_stacks(&run.stdout), BTreeSet::new());
    let stacks = of_main_thread(scene, &["--lines"]);
    assert_rare(&stacks, 0.01, what, is_lost);
    for callers in stacks.0.iter().filter_map(|stack| as_printed(stack, "Known.spin")) {
        assert!(expected.contains(&callers), "{what}: {callers} is none of {expected:#?}");
        seen.extend(callers.split([' ', ':']).map(str::to_owned));
    }
    for way in ["<clinit>", "recursion", "reflection", "handle", "lambdas", "exceptions", "viaNative"] {
        assert!(seen.contains(way), "{what}: no sample under {way}");
    }
    assert!(stacks.0.iter().any(|stack| stack.leaf().starts_with("Known.busyNative")), "{what}");
}

fn run_known(scene: &Scene, jdk: &Jdk, flags: &str) -> Option<Finished> {
    let library = native_library(scene, jdk)?;
    let flags = format!("-XX:+UnlockDiagnosticVMOptions -XX:+ShowHiddenFrames {flags}");
    Some(scene.run(jdk, "walker", OPTIONS, &format!("{flags} Known {} 400000", library.display())))
}

#[test]
fn stacks_agree_with_the_jvms_own() {
    for jdk in hotspots(8) {
        for flags in ["-Xmixed", "-Xint"] {
            let scene = Scene::default();
            let Some(run) = run_known(&scene, jdk, flags) else { return };
            assert_known_stacks(&scene, &run, &format!("{jdk} {flags}"));
        }
    }
}

#[test]
fn under_check_jni_the_stacks_are_whole_and_the_jvm_has_nothing_new_to_say() {
    for jdk in hotspots(8) {
        let scene = Scene::default();
        let Some(run) = run_known(&scene, jdk, "-Xcheck:jni") else { return };
        // Release 8 warns about its own libraries.
        let alone =
            finish(jdk.java("walker").args(["-Xcheck:jni", "Known"]).arg(scene.path("libknown.so")).arg("1"));
        let [said, said_alone] = [&run, &alone.succeeded()].map(|run| {
            run.stdout
                .lines()
                .filter(|line| !line.starts_with("stack "))
                .map(str::to_owned)
                .collect::<Vec<_>>()
        });
        assert_eq!(said, said_alone, "{jdk}");
        assert_known_stacks(&scene, &run, &jdk.to_string());
    }
}

#[test]
fn the_jvm_still_gets_its_own_faults_whoever_else_handles_them() {
    for jdk in hotspots(8) {
        let chaining =
            ["lib", "jre/lib/amd64", "jre/lib/aarch64"].map(|path| jdk.home.join(path).join("libjsig.so"));
        let chaining = chaining.into_iter().find(|library| library.exists()).expect("a JDK has libjsig");
        for (mode, preloaded) in
            [("alone", None), ("handler", None), ("libjsig", Some(("LD_PRELOAD", chaining)))]
        {
            let scene = Scene::default();
            let Some(library) = native_library(&scene, jdk) else { return };
            let mut java =
                scene.java(jdk, "walker", OPTIONS, &format!("Faults {} {mode}", library.display()));
            let run = finish(java.envs(preloaded)).succeeded();
            assert_eq!((run.value("nulls"), run.value("overflows")), (10_000.0, 200.0), "{jdk} {mode}");
            assert!(scene.stacks("p.hprof").under("Faults.overflow") > 0.0, "{jdk} {mode}");
        }
    }
}

#[test]
fn a_crash_in_native_code_is_still_reported_by_the_jvm() {
    for jdk in hotspots(8) {
        let scene = Scene::default();
        let Some(library) = native_library(&scene, jdk) else { return };
        let no_core = if jdk.version == 8 { "" } else { "-XX:-CreateCoredumpOnCrash" };
        let run = finish(&mut scene.java(
            jdk,
            "walker",
            OPTIONS,
            &format!("{no_core} Faults {} crash", library.display()),
        ));
        assert!(run.code != 0 && run.stdout.contains("Java_Faults_crash"), "{jdk}: {run:?}");
    }
}

/// The lines of `VersionA.run` at which it calls `Redefine.work`, under one of the program's phases.
fn lines_of_run(stacks: &Stacks, phase: &str) -> Vec<String> {
    let calls = stacks.0.iter().flat_map(|stack| stack.frames.windows(3));
    let calls = calls.filter(|calls| calls[0].starts_with(phase) && calls[2].starts_with("Redefine.work"));
    calls.map(|calls| calls[1].clone()).collect::<BTreeSet<_>>().into_iter().collect()
}

#[test]
fn a_redefined_class_keeps_its_names_and_each_version_its_lines() {
    for jdk in hotspots(8) {
        let scene = Scene::default();
        let redefiner = redefining_agent(&scene, jdk);
        scene.run(jdk, "walker", OPTIONS, &format!("{redefiner} Redefine 150 0"));
        let stacks = of_main_thread(&scene, &["--lines"]);
        for (phase, line) in [("Redefine.before", 6), ("Redefine.during", 6), ("Redefine.after", 8)] {
            assert_eq!(lines_of_run(&stacks, phase), [format!("VersionA.run:{line}")], "{jdk}: {phase}");
        }

        let scene = Scene::default();
        scene.run(
            jdk,
            "walker",
            &format!("{OPTIONS},sampler=jvmti"),
            &format!("{redefiner} Redefine 200 300"),
        );
        let stacks = of_main_thread(&scene, &["--lines"]);
        assert_eq!(lines_of_run(&stacks, "Redefine.after"), ["VersionA.run:8"], "{jdk}: sampler=jvmti");
    }
}

#[test]
fn a_call_back_from_a_foreign_function_keeps_its_callers() {
    for jdk in hotspots(22) {
        let scene = Scene::default();
        scene.run(jdk, "walker-foreign", OPTIONS, "Upcall");
        let mut stacks = of_main_thread(&scene, &[]);
        stacks.0.retain(|stack| stack.has("Upcall.compare"));
        assert_rare(&stacks, 0.0, &jdk.to_string(), |stack| stack.frames[0] != "Upcall.main");
    }
}

#[test]
fn the_stacks_of_javac_reach_main() {
    let programs = workspace().join("jvm-tests/programs/walker");
    for jdk in hotspots(8) {
        let mut stacks = Stacks(Vec::new());
        for flag in ["-Xmixed", "-Xint", "-XX:TieredStopAtLevel=1"] {
            let (scene, mut javac) = (Scene::default(), jdk.tool("javac"));
            javac.args([agent_arg(OPTIONS).as_str(), flag].map(|argument| format!("-J{argument}")));
            javac.current_dir(scene.folder()).args(["-d", ".", "-sourcepath"]).arg(&programs);
            finish(javac.arg(programs.join("Soak.java"))).succeeded();
            stacks.0.extend(of_main_thread(&scene, &[]).0);
        }
        let is_inside =
            |stack: &Stack| stack.frames.iter().any(|frame| frame.starts_with("com.sun.tools.javac."));
        stacks.0.retain(|stack| is_lost(stack) || is_inside(stack));
        assert_rare(&stacks, 0.005, &jdk.to_string(), |stack| {
            stack.frames[0] != "com.sun.tools.javac.Main.main"
        });
    }
}

#[test]
fn sessions_in_turn_name_the_methods_of_classes_that_were_loaded_before() {
    for jdk in hotspots(8) {
        let scene = Scene::default();
        let Some(library) = scene.jni_library(jdk, "walker-late/late.c", &[]) else { return };
        let files = ["first.hprof", "second.hprof"];
        let mut java = jdk.java("walker-late");
        java.current_dir(scene.folder()).arg("Late").arg(library).arg(agent()).arg("2000");
        java.arg(format!("interval=1,native=y,duration=1,file={}", files[0]));
        let mut java = Running::start(java.arg(format!("interval=1,native=y,file={}", files[1])));
        java.wait_for_output("waiting");
        java.wait_until("the work on disk", |_| {
            scene.report_if_any(files[1]).is_some() && scene.stacks(files[1]).under("Late.afterwards") > 0.0
        });
        java.wait().succeeded();
        for file in files {
            let mut stacks = scene.stacks(file);
            stacks.0.retain(|stack| stack.thread == "main" && !stack.has("Late.attach"));
            assert!(stacks.under("Late$Copy02000.applyAsInt") > 0.0, "{jdk} {file}: {stacks:?}");
            assert_rare(&stacks, 0.1, &format!("{jdk} {file}"), is_lost);
        }
    }
}
