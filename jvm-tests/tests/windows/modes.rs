//! Each mode gives the known answer.

use hprofrs_jvm_tests::{Scene, Stacks, assert_near, site_sum};
use hprofrs_test_support::{Running, add_to_jar, finish, hotspot, hprofrs, jar, tools_dir, workspace};

use crate::wine::{JVM_FLAGS, Wine, on_drive};

const FILE: &str = "java.hprof";

#[test]
fn cpu_time_goes_to_the_code_that_used_it() {
    let Some(wine) = Wine::new() else { return };
    // Its input stays open until then, so that one thread stays blocked in a read.
    let mut running = Running::start(&mut wine.java("", "windows", "Shares 6000"));
    running.wait_for_output("compress=");
    let (ran, stacks) = (running.wait().succeeded(), wine.scene.stacks(FILE));
    let split = [("Shares.large", 0.6), ("Shares.medium", 0.3), ("Shares.small", 0.1)];
    let samples: f64 = split.iter().map(|(method, _)| stacks.under(method)).sum();
    for (method, share) in split {
        assert_near(stacks.under(method) / samples, share, 0.05, method);
    }
    assert_near(10.0 * samples, ran.value("split"), 0.05 * ran.value("split"), "CPU time");
    let in_c = 10.0 * stacks.under("Shares.compress");
    assert_near(in_c, ran.value("compress"), 0.25 * ran.value("compress"), "CPU time in native code");
    let blocked = stacks.sum(|stack| stack.thread.starts_with("blocked-"));
    assert!(blocked < 0.01 * stacks.total(), "{stacks:?}");
    assert!(stacks.under("<jvm>.JIT") > 0.0, "{stacks:?}");
    let report = wine.scene.report(FILE);
    assert_eq!(report["runs"][0]["facts"]["sampler"], "jvmti");
    assert!(!report["warnings"].to_string().contains("sampler"), "{}", report["warnings"]);
}

#[test]
fn the_jar_loads_the_agent_and_labels_its_samples() {
    let (Some(wine), Some(jar), Some(jdk)) = (Wine::new(), jar(), hotspot(8)) else { return };
    let copy = wine.scene.path("hprofrs.jar");
    std::fs::copy(jar, &copy).unwrap();
    add_to_jar(&copy, &wine.built("hprofrs.dll"), "hprofrs/windows-x86_64/hprofrs.dll");
    let classes = jdk.compile_with(&workspace().join("jvm-tests/programs/labels"), Some(jar.as_ref()));
    let mut java = wine.program(tools_dir().join("windows/jdk/bin/java.exe"));
    java.args(JVM_FLAGS).args(["-javaagent:hprofrs.jar", "-cp", &on_drive(&classes), "Tenants", "platform"]);
    let mut running = Running::start(&mut java);
    running.wait_until("samples with a tenant's label", |_| {
        std::thread::sleep(std::time::Duration::from_secs(1));
        let stacks = Stacks::by_label(&wine.scene.path(FILE), "cpu");
        stacks.sum(|stack| stack.has("Tenants.asA") && stack.thread == "tenant:a") >= 5.0
    });
    running.wait().succeeded();
}

#[test]
fn wall_time_and_locks_match_the_program_s_own_clock() {
    let Some(wine) = Wine::new() else { return };
    let mut running = Running::start(&mut wine.java("cpu=wall,monitor=y", "windows", "Stages"));
    running.wait_for_output("sleeping=");
    std::thread::sleep(std::time::Duration::from_secs(1));
    let ran = running.wait().succeeded();
    let stages = [
        ("entering", "<waiting>.monitor"),
        ("computing", "Load."),
        ("sleeping", "<waiting>.sleep"),
        ("reading", "<waiting>.native"),
    ];
    // A stage's two ends may each be off by as long as the sampler waits for a core.
    let margin = 0.06 * stages.iter().map(|(stage, _)| ran.value(stage)).sum::<f64>();
    let wall = Stacks::of(&wine.scene.path(FILE), &["--metric", "wall"]);
    for (stage, leaf) in stages {
        let samples =
            wall.sum(|stack| stack.has(&format!("Stages.{stage}")) && stack.leaf().starts_with(leaf));
        assert_near(10.0 * samples, ran.value(stage), margin, stage);
    }
    let locks = wine.scene.report(FILE)["locks"].clone();
    let gate = locks.as_array().and_then(|rows| rows.iter().find(|row| row["class"] == "Stages$Gate"));
    let waited = gate.and_then(|row| row["ms"].as_f64()).unwrap_or_else(|| panic!("{locks}"));
    assert_near(waited, ran.value("entering"), margin, "the wait for the lock");
}

#[test]
fn calls_are_counted_and_timed() {
    let Some(wine) = Wine::new() else { return };
    let ran = wine.run("cpu=times,include=Stages,include=Load", "windows", "Stages");
    let report = wine.scene.report(FILE);
    let figure = |method: &str, figure: &str| {
        let mut rows = report["times"].as_array().expect("call times").iter();
        rows.find(|row| row["name"] == method).and_then(|row| row[figure].as_f64()).expect(method)
    };
    assert_eq!([figure("Stages.sleeping", "calls"), figure("Load.step", "calls")], [1.0, 2000.0]);
    let slept = figure("Stages.sleeping", "total_ms");
    assert!((780.0..=1.01 * ran.value("sleeping")).contains(&slept), "{slept} in {ran:?}");
}

#[test]
fn allocated_bytes_are_estimated_within_a_tenth() {
    let Some(wine) = Wine::new() else { return };
    wine.run("heap=sites", "sites", "Sizes 2 1600 4");
    let (report, truth) = (wine.scene.report(FILE), 1600.0 * 1024.0 * 1024.0);
    assert_eq!(report["allocation"]["estimated"], true);
    for method in ["Sizes.small", "Sizes.medium", "Sizes.large"] {
        assert_near(site_sum(&report, "byte[]", method, "bytes"), truth, 0.1 * truth, method);
    }
}

#[test]
fn jhat_and_the_command_read_heap_dumps_from_both_sources() {
    let (Some(wine), Some(jdk_8)) = (Wine::new(), hotspot(8)) else { return };
    let (classes, jar) = (Scene::default(), jdk_8.home.join("lib/tools.jar"));
    let source = workspace().join("jvm-tests/programs/dump-readers/Jhat.java");
    finish(jdk_8.tool("javac").arg("-cp").arg(&jar).arg("-d").arg(classes.folder()).arg(source)).succeeded();
    let class_path = std::env::join_paths([&jar, classes.folder()]).unwrap();
    for (options, is_walked) in [("heap=dump,cpu=samples", false), ("heap=dump,sampler=jvmti", true)] {
        wine.run(options, "dump", "Zoo");
        assert_eq!(wine.scene.file_names(), [FILE], "{options}");
        let read =
            finish(jdk_8.tool("java").arg("-cp").arg(&class_path).arg("Jhat").arg(wine.scene.path(FILE)));
        let read = read.succeeded();
        assert_eq!(
            ["nodes", "d", "shared"].map(|name| read.value(name)),
            [20_000.0, -2.25, 9.0],
            "{options}"
        );
        // The JVM's dumper puts its records before ours.
        assert_eq!(std::fs::read(wine.scene.path(FILE)).unwrap()[40..].starts_with(b"hpRN"), is_walked);
    }
    let found = finish(&mut wine.hprofrs(&["heap", FILE, "--json"])).succeeded().stdout;
    let on_linux = finish(hprofrs().args(["heap", FILE, "--json"]).current_dir(wine.scene.folder()));
    assert!(found.contains("Zoo$Node") && found == on_linux.succeeded().stdout, "{found}");
}

#[test]
fn the_original_s_name_brings_the_original_s_defaults() {
    let Some(wine) = Wine::new() else { return };
    let mut java = wine.java_with("-agentlib:hprof=cpu=samples", "windows", "Serve");
    finish(java.env("WINEPATH", on_drive(&wine.built("")))).succeeded();
    assert!(wine.scene.text("java.hprof.txt").contains("CPU SAMPLES BEGIN"));
}

#[test]
fn what_needs_linux_is_refused_by_name() {
    let Some(wine) = Wine::new() else { return };
    for (option, name) in
        [("sampler=signal", "sampler=signal"), ("native=y", "native=y"), ("jit=perfmap", "jit=")]
    {
        let refused =
            finish(&mut wine.java(&format!("cpu=samples,{option}"), "windows", "Serve")).exited_with(1);
        assert!(refused.stderr.contains(name) && refused.stderr.contains("Windows"), "{refused:?}");
        assert!(refused.stdout.is_empty() && wine.scene.file_names().is_empty(), "{refused:?}");
    }
    let refused = finish(&mut wine.hprofrs(&["attach", "1"])).exited_with(2);
    assert!(refused.stderr.contains("attach") && refused.stderr.contains("Linux"), "{refused:?}");
}
