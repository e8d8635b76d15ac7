//! Each option does what the manual says, and a bad one stops the JVM with one line.

use hprofrs_jvm_tests::{Scene, Stacks};
use hprofrs_test_support::{Running, agent, finish, hotspot, jdks, openj9s};

#[test]
fn a_bad_option_or_path_gives_one_line_before_main() {
    for jdk in jdks(8) {
        for (options, cause) in [
            ("depth=deep", "\"depth=deep\""),
            ("colour=red", "no option colour"),
            ("file=missing/a.hprof", "missing/a.hprof: No such file"),
            ("file=.", "Is a directory"),
        ] {
            let scene = Scene::default();
            let refused = finish(&mut scene.java(jdk, "cpu", options, "Ends return")).exited_with(1);
            assert_eq!((refused.stdout.as_str(), refused.stderr.lines().count()), ("", 1), "{refused:?}");
            assert!(refused.stderr.contains(cause), "{refused:?}");
            assert_eq!(scene.file_names(), [""; 0]);
        }
    }
}

#[test]
fn a_mode_that_the_jvm_lacks_is_refused_by_name() {
    for jdk in openj9s() {
        let refused =
            finish(&mut Scene::default().java(jdk, "cpu", "native=y", "Ends return")).exited_with(1);
        assert!(refused.stderr.contains("native=y"), "{refused:?}");
        assert_eq!(refused.stdout, "");
    }
}

#[test]
fn help_lists_the_options_and_runs_nothing() {
    let Some(jdk) = hotspot(21) else { return };
    let scene = Scene::default();
    let shown = scene.run(jdk, "cpu", "help", "Ends return").stdout;
    assert!(shown.contains("allocinterval=") && !shown.contains("threads in my group"), "{shown}");
    assert_eq!(scene.file_names(), [""; 0]);
}

#[test]
fn depth_lineno_thread_and_vmthreads_shape_the_stacks() {
    let Some(jdk) = hotspot(21) else { return };
    let scene = Scene::default();
    scene.run(jdk, "cpu", "depth=5,lineno=n,thread=n,vmthreads=n", "Kinds");
    let stacks = Stacks::of(&scene.path("java.hprof"), &["--lines"]);
    let deep =
        ["<truncated>.stack", "Kinds.recurse", "Kinds.recurse", "Kinds.recurse", "Cpu.burn", "Cpu.step"];
    assert!(stacks.sum(|stack| stack.frames == deep) > 10.0, "{stacks:?}");
    assert!(stacks.0.iter().all(|stack| stack.thread == "(no thread)" && stack.frames.len() <= 6));
    assert_eq!(stacks.under("<jvm>.GC") + stacks.under("<jvm>.JIT"), 0.0);
}

#[test]
fn text_has_thread_records_and_a_cutoff_that_keeps_the_total() {
    let Some(jdk) = hotspot(21) else { return };
    let scene = Scene::default();
    scene.run(jdk, "cpu", "file=a.txt,thread=y,cutoff=0.03", "Kinds");
    let text = scene.text("a.txt");
    let start = text
        .lines()
        .find(|line| line.ends_with("name=\"pool-1-thread-2\", group=\"main\")"))
        .expect("a start");
    let id = start.split("id = ").nth(1).unwrap().split(',').next().unwrap();
    assert!(text.contains(&format!("\nTHREAD END (id = {id})\n")));
    assert!(text.contains("odd \"name\"\u{FFFD}\u{FFFD}[31m\u{1F600}"));

    let table: Vec<&str> = text.lines().skip_while(|line| !line.starts_with("CPU SAMPLES BEGIN")).collect();
    let total: f64 = table[0].split([' ', ')']).nth(5).unwrap().parse().unwrap();
    let counts: Vec<f64> = table[2..table.len() - 1]
        .iter()
        .map(|row| row.split_whitespace().nth(3).unwrap().parse().unwrap())
        .collect();
    assert!(!counts.is_empty() && counts.iter().all(|&count| count >= 0.03 * total), "{table:?}");
    assert!(counts.iter().sum::<f64>() < total);
    assert_eq!(scene.report("a.txt")["cpu"]["samples"], total);
}

#[test]
fn the_profile_describes_its_run_but_holds_no_secret() {
    let Some(jdk) = hotspot(21) else { return };
    let scene = Scene::default();
    let mut java = scene.java(
        jdk,
        "cpu",
        "file=@host@-@pid@-@time@.hprof,label=team:a b,verbose=n",
        "-Dkey=hunter2 Ends return hunter2",
    );
    let running =
        Running::start(java.env("TOKEN", "hunter2").env("CONTAINER_ID", "container_1_0001_01_000002"));
    let pid = running.pid().to_string();
    assert_eq!(running.wait().succeeded().stderr, "");

    let [name] = &scene.file_names()[..] else { panic!("{:?}", scene.file_names()) };
    let run = &scene.report(name)["runs"][0];
    assert!(name.starts_with(&format!("{}-{pid}-20", run["facts"]["host"].as_str().unwrap())), "{name}");
    assert_eq!((&run["facts"]["main"], &run["facts"]["pid"]), (&"Ends".into(), &pid.into()));
    assert_eq!(run["facts"]["container"], "container_1_0001_01_000002");
    assert_eq!(run["labels"]["team"], "a b");
    assert!(
        run["peak_resident_bytes"].as_u64() > Some(1 << 20) && run["peak_heap_bytes"].as_u64() > Some(0),
        "{run}"
    );
    assert!(!String::from_utf8_lossy(&std::fs::read(scene.path(name)).unwrap()).contains("hunter2"));
}

#[test]
fn slices_bound_the_sections_of_a_binary_file() {
    let Some(jdk) = hotspot(21) else { return };
    let scene = Scene::default();
    let ran = scene.run(jdk, "cpu", "flush=0.05,slices=4", "Split 1000");
    let bytes = std::fs::read(scene.path("java.hprof")).unwrap();
    assert_eq!(String::from_utf8_lossy(&bytes).matches("hprofrs:section=").count(), 4);
    assert!(
        10.0 * scene.stacks("java.hprof").sum(|stack| stack.thread == "main") > 0.8 * ran.value("thread")
    );
}

#[test]
fn without_a_dump_on_exit_only_sigquit_writes_samples() {
    let Some(jdk) = hotspot(21) else { return };
    for name in ["a.txt", "a.hprof"] {
        let scene = Scene::default();
        let mut running =
            Running::start(&mut scene.java(jdk, "cpu", &format!("doe=n,file={name}"), "Ends wait"));
        running.wait_for_output("waiting");
        running.signal(libc::SIGQUIT);
        running.wait_until("the dump", |java| java.stderr().contains("wrote"));
        running.wait().succeeded();
        let stacks = scene.stacks(name);
        assert!(stacks.under("Ends.before") > 0.0 && stacks.under("Ends.after") == 0.0, "{stacks:?}");
        scene.assert_whole(name);
    }
}

#[test]
fn with_periodic_writes_and_no_dump_on_exit_the_last_slice_is_kept() {
    let Some(jdk) = hotspot(21) else { return };
    let scene = Scene::default();
    scene.run(jdk, "cpu", "doe=n,flush=60", "Ends return");
    // 200 ms, and either end may be off by an interval and a tick.
    assert!(scene.stacks("java.hprof").under("Ends.before") >= 16.0);
}

#[test]
fn under_the_originals_name_hadoops_default_options_give_its_output() {
    for jdk in jdks(11) {
        let scene = Scene::default();
        std::os::unix::fs::symlink(agent(), scene.path("libhprof.so")).unwrap();
        let options = "cpu=samples,heap=sites,force=n,thread=y,verbose=n,file=profile.out";
        // OpenJ9 looks for `-agentlib:hprof` only in its own folder.
        let spelling = if jdk.is_openj9 { "-agentpath:./libhprof.so=" } else { "-agentlib:hprof=" };
        for spelling in [spelling, "-Xrunhprof:"] {
            let mut java = jdk.java("cpu");
            java.current_dir(scene.folder()).env("LD_LIBRARY_PATH", scene.folder());
            finish(java.arg(format!("{spelling}{options}")).args(["Ends", "return"])).succeeded();
            let text = scene.text("profile.out");
            assert!(text.starts_with("JAVA PROFILE 1.0.1, created "));
            assert!(text.find("SITES BEGIN").unwrap() < text.find("CPU SAMPLES BEGIN").unwrap());
            let stacks = scene.stacks("profile.out");
            assert!(stacks.under("Ends.before") > 0.0 && stacks.under("<truncated>.stack") == 0.0, "{jdk}");
            assert!(stacks.0.iter().all(|stack| stack.frames.len() <= 4), "{jdk}");
            std::fs::remove_file(scene.path("profile.out")).unwrap();
        }
    }
}
