//! The walker at `interval=1` under all that moves or frees what it reads: no crash, no hang, little lost.
//!
//! By itself this is the short form, in which each scenario gets one JDK. `scripts/soak-walker` runs each on
//! every JDK, for minutes.

use std::time::Duration;

use hprofrs_jvm_tests::Scene;
use hprofrs_test_support::{Jdk, Running, finish, hotspots, skip_optional};

mod walker_support;
use walker_support::{is_lost, redefining_agent};

/// Some builds of the JDK leave out a collector or JFR.
fn accepts(jdk: &Jdk, flags: &str) -> bool {
    let scene = Scene::default();
    finish(jdk.tool("java").current_dir(scene.folder()).args(flags.split_whitespace()).arg("-version")).code
        == 0
}

fn soak(preferred: u32, flags: &str, redefines: bool) {
    soak_with(
        &std::env::var("HPROFRS_SOAK_OPTIONS").unwrap_or("native=n".into()),
        preferred,
        flags,
        redefines,
    );
}

/// In the short form it runs on the first JDK from `preferred` on that accepts the flags.
fn soak_with(options: &str, preferred: u32, flags: &str, redefines: bool) {
    let scenario = std::thread::current().name().unwrap_or_default().to_owned();
    let seconds = std::env::var("HPROFRS_SOAK_SECONDS").ok().map(|text| text.parse().expect("whole seconds"));
    let flags = format!("-Xmx256m -XX:+UnlockExperimentalVMOptions {flags}");
    let (mut jdks, wanted) = (hotspots(8), if seconds.is_some() { usize::MAX } else { 1 });
    jdks.sort_by_key(|jdk| jdk.version < preferred);
    let jdks: Vec<&Jdk> = jdks.into_iter().filter(|jdk| accepts(jdk, &flags)).take(wanted).collect();
    if jdks.is_empty() {
        skip_optional(&format!("no JDK accepts {flags}"));
    }
    for jdk in jdks {
        let (scene, seconds) = (Scene::default(), seconds.unwrap_or(2));
        let agent = if redefines { redefining_agent(&scene, jdk) } else { String::new() };
        let arguments = format!("{flags} {agent} Soak {seconds}");
        let mut java =
            scene.java(jdk, "walker", &format!("cpu=samples,interval=1,file=p.hprof,{options}"), &arguments);
        let run = Running::start(&mut java).allow(Duration::from_secs(seconds)).wait();
        let report = scene.file_names().into_iter().find(|name| name.starts_with("hs_err"));
        assert!(report.is_none(), "{jdk} {flags} crashed:\n{}", scene.text(&report.unwrap_or_default()));
        assert!(run.succeeded().stdout.contains("survived"), "{jdk} {flags}");
        scene.assert_whole("p.hprof");

        let mut stacks = scene.stacks("p.hprof");
        // The walk was right if a class is then unloaded before the resolver gets its turn.
        stacks.0.iter_mut().for_each(|stack| stack.frames.retain(|frame| frame != "<lost>.unknown_method"));
        let (lost, walked) = (stacks.sum(is_lost), stacks.sum(|stack| !stack.leaf().starts_with("<jvm>")));
        let verdict = format!(
            "{scenario}, {jdk}, {options}: survived {seconds} s, lost {} of {walked} samples in whole or in part",
            lost as u64
        );
        println!("{verdict}");
        assert!(
            walked > 0.0 && lost <= 0.02 * walked + 20.0,
            "{verdict}: {:?}",
            stacks.0.iter().filter(|stack| is_lost(stack)).take(5).collect::<Vec<_>>()
        );
    }
}

#[test]
fn g1() {
    soak(25, "-XX:+UseG1GC", false);
}

#[test]
fn parallel() {
    soak(8, "-XX:+UseParallelGC", false);
}

#[test]
fn serial() {
    soak(21, "-XX:+UseSerialGC", false);
}

#[test]
fn zgc() {
    soak(25, "-XX:+UseZGC", false);
}

#[test]
fn shenandoah() {
    soak(21, "-XX:+UseShenandoahGC", false);
}

#[test]
fn small_code_cache() {
    soak(11, "-XX:ReservedCodeCacheSize=4m -XX:+UseCodeCacheFlushing -XX:Tier3InvocationThreshold=10", false);
}

/// Without tiers and background compilation, the program's changes keep hitting fully optimised frames.
#[test]
fn deoptimization() {
    soak(
        17,
        "-XX:-TieredCompilation -Xbatch -XX:CompileThreshold=500 -XX:PerMethodRecompilationCutoff=-1",
        false,
    );
}

#[test]
fn redefinition() {
    soak(8, "", true);
}

#[test]
fn flight_recorder() {
    soak(25, "-XX:StartFlightRecording=settings=profile,filename=beside.jfr", false);
}

#[test]
fn native_frames_with_redefinition() {
    soak_with("native=y", 21, "-XX:+UseG1GC", true);
}

#[test]
fn native_frames_with_zgc() {
    soak_with("native=y", 25, "-XX:+UseZGC", false);
}
