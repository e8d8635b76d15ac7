//! `Profiler.label`

use std::path::Path;
use std::time::Duration;

use hprofrs_jvm_tests::{Scene, Stacks, labels_of_steps, side_by_side};
use hprofrs_test_support::{Jdk, Running, agent_arg, finish, hotspot, jar, jdks, openj9s};

const EVERY_MODE: &str = "cpu=samples,cpu=wall,heap=sites,monitor=y,cpu=times,include=Tenants,interval=2,allocinterval=16k,verbose=n";
const EXPECTED: [(&str, &str); 3] = [
    ("Tenants.asA", "tenant:a"),
    ("Tenants.asPayingB", "step:pay, tenant:b"),
    ("Tenants.asNobody", "(no label)"),
];

/// Each JDK comes by the agent in another way.
fn check_tenants(jdk: &Jdk, jar: &Path, threads: &str, options: &str, metrics: &[&str]) {
    let scene = Scene::default();
    let (mut java, file) = (scene.java_with_jar(jdk, jar), scene.path("java.hprof"));
    match jdk.version {
        8 | 21 => java.arg(format!("-javaagent:{}={options}", jar.display())).args(["Tenants", threads]),
        11 => java.arg(agent_arg(options)).args(["Tenants", threads]),
        _ => java.args(["Tenants", threads, options]),
    };
    let mut running = Running::start(&mut java);
    running.wait_for_output("serving");
    for metric in metrics {
        // Samples, or else bytes and microseconds.
        let enough = if ["cpu", "wall"].contains(metric) { 20.0 } else { 100_000.0 };
        running.wait_until(&format!("{metric} of every tenant on {jdk}"), |_| {
            let stacks = Stacks::by_label(&file, metric);
            let has_all = EXPECTED.iter().all(|(method, _)| stacks.under(method) >= enough);
            std::thread::sleep(Duration::from_millis(if has_all { 0 } else { 1000 }));
            has_all
        });
    }
    assert_eq!(running.wait().succeeded().stderr, "");
    for &metric in metrics {
        let stacks = Stacks::by_label(&file, metric);
        // Where one thread looks at another, that may move on between the look at its labels and that at its stack.
        // A virtual thread's frames are on its carrier a moment before its labels.
        let may_differ = ["wall", "holders"].contains(&metric)
            || metric == "cpu"
                && (jdk.is_openj9 || threads == "virtual" || options.contains("sampler=jvmti"));
        for (method, labels) in EXPECTED {
            let share =
                stacks.sum(|stack| stack.has(method) && stack.thread == labels) / stacks.under(method);
            assert!(share >= if may_differ { 0.75 } else { 1.0 }, "{jdk} {metric} {method}: {stacks:#?}");
        }
        assert_eq!(stacks.under("<lost>.label"), 0.0, "{jdk} {metric}");
    }
}

#[test]
fn every_measure_has_the_labels_that_its_thread_had() {
    let Some(jar) = jar() else { return };
    let metrics = ["holders", "cpu", "wall", "allocated", "live", "locks", "times"];
    side_by_side(jdks(8), |jdk| check_tenants(jdk, jar, "platform", EVERY_MODE, &metrics));
}

#[test]
fn a_virtual_thread_takes_its_labels_from_carrier_to_carrier() {
    let Some(jar) = jar() else { return };
    side_by_side(jdks(21), |jdk| {
        let metrics = ["holders", "wall", "allocated", "live", "locks", "times", "cpu"];
        // OpenJ9 gives only a carrier's own frames for CPU samples.
        check_tenants(
            jdk,
            jar,
            "virtual",
            EVERY_MODE,
            &metrics[..metrics.len() - usize::from(jdk.is_openj9)],
        );
    });
}

#[test]
fn the_portable_sampler_has_labels_too() {
    let (Some(jar), Some(jdk)) = (jar(), hotspot(17)) else { return };
    check_tenants(
        jdk,
        jar,
        "platform",
        "cpu=samples,cpu=wall,sampler=jvmti,interval=2,verbose=n",
        &["cpu", "wall"],
    );
}

#[test]
fn labels_close_in_any_order_have_a_limit_and_last_from_one_profile_to_the_next() {
    let Some(jar) = jar() else { return };
    for jdk in hotspot(21).into_iter().chain(openj9s()) {
        let scene = Scene::default();
        let ran = finish(scene.java_with_jar(jdk, jar).args(["-Xcheck:jni", "Steps", "inTurn"])).succeeded();
        let said = Vec::from_iter(ran.stdout.lines());
        let expected = [
            "loaded false",
            "java.lang.IllegalArgumentException: bad option \"cpu=fast\"",
            "java.lang.IllegalStateException: cannot write nowhere/x.hprof",
            "java.lang.IllegalStateException: this JVM is being profiled already",
        ];
        assert!(
            said.len() == 4 && said.iter().zip(expected).all(|(line, start)| line.starts_with(start)),
            "{ran:?}"
        );
        // Folded stacks have a colon for a semicolon.
        let odd = "k:é😀 ::%\\n";
        let first = [
            "at:1, j:x, k:inner",
            "at:2, j:x",
            "at:3",
            "at:4",
            "at:5",
            &format!("at:6, {odd}, request:<other values>"),
            &format!("at:6, {odd}, request:r49999"),
        ];
        assert_eq!(labels_of_steps(&scene.path("first.hprof")), first, "{jdk}");
        let second = ["at:7, k:hiding", &format!("at:8, {odd}, request:r50000"), "at:9"];
        assert_eq!(labels_of_steps(&scene.path("second.hprof")), second, "{jdk}");
        let warns =
            |file| scene.report(file)["warnings"].to_string().contains("label request past the first 50000");
        assert_eq!(["first.hprof", "second.hprof"].map(warns), [true, false], "{jdk}");
    }
}

#[test]
fn open_labels_outlast_rotations() {
    let (Some(jar), Some(jdk)) = (jar(), hotspot(21)) else { return };
    let scene = Scene::default();
    finish(scene.java_with_jar(jdk, jar).args(["Steps", "rotating"])).succeeded();
    assert_eq!(labels_of_steps(scene.folder()), ["at:1, held:x, k:inner", "at:2, held:x, k:outer", "at:3"]);
}

#[test]
fn a_thread_that_stores_its_own_labels_follows_the_profile_to_another_copy_of_the_agent() {
    let Some(jar) = jar() else { return };
    for jdk in [8, 25].into_iter().filter_map(hotspot).chain(openj9s()) {
        let scene = Scene::default();
        finish(scene.java_with_jar(jdk, jar).args(["Steps", "busy"])).succeeded();
        let [first, second] = ["first.hprof", "second.hprof"].map(|file| labels_of_steps(&scene.path(file)));
        assert_eq!(first, ["at:1, k:outer", "at:2, j:inner, k:outer"], "{jdk}");
        assert_eq!(second, ["at:3, k:outer", "at:4, j:inner, k:outer", "at:5"], "{jdk}");
    }
}

#[test]
fn a_virtual_thread_stores_no_label_on_a_carrier_that_it_has_left() {
    let Some(jar) = jar() else { return };
    for jdk in jdks(21) {
        let scene = Scene::default();
        let arguments = ["-Djdk.virtualThreadScheduler.parallelism=3", "Steps", "busyAndVirtual"];
        finish(scene.java_with_jar(jdk, jar).args(arguments)).succeeded();
        let expected = (0..6).map(|number| format!("at:{number}, k:{number}")).chain(["at:none".into()]);
        assert_eq!(labels_of_steps(&scene.path("first.hprof")), Vec::from_iter(expected), "{jdk}");
    }
}
