//! `run` and `agent`, on real JVMs.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use hprofrs_test_support::{Jdk, Running, finish, hotspot, hotspots, skip, tool, tools_dir, workspace};
use serde_json::Value;

use crate::fixtures::*;

/// A line of bash in which `java` is this JDK's, and knows the class `Busy`.
pub fn with_java(folder: &Folder, jdk: &Jdk, line: &str) -> Command {
    let mut shell = folder.shell(line);
    shell.env("PATH", format!("{}/bin:{}", jdk.home.display(), std::env::var("PATH").unwrap()));
    shell
        .env("JAVA_HOME", &jdk.home)
        .env("CLASSPATH", jdk.compile(&workspace().join("jvm-tests/programs/run")));
    fs::create_dir_all(folder.path("tmp")).unwrap();
    shell.env("TMPDIR", folder.path("tmp"));
    shell
}

/// `Busy` burns 40 samples' worth, all under its `main`.
#[track_caller]
fn assert_busy(report: &Value, jvms: u64) {
    assert_eq!(names(&report["runs"]).len() as u64, jvms, "{report}");
    assert!(method(&report["cpu"], "Busy.main").1 >= 20 * jvms, "{report}");
}

#[test]
fn run_reports_on_stderr_and_keeps_stdout_exit_code_and_tool_options() {
    for jdk in hotspots(8) {
        let folder = Folder::new();
        let line = r#"export JAVA_TOOL_OPTIONS=-Dcolour=red XDG_CACHE_HOME="$PWD/it's a \"cache\", too"
                      hprofrs run -o 'my, app.hprof' --agent 'label=note:two words' -- java Busy 7"#;
        let finished = finish(&mut with_java(&folder, jdk, line)).exited_with(7);
        assert_eq!(finished.stdout, "colour=red\nready\n", "{jdk}");
        assert_says(&finished.stderr, &["methods by self time", "Busy.spin", "wrote my, app.hprof"]);
        let report = folder.report("'my, app.hprof'");
        assert_busy(&report, 1);
        assert_eq!(report["runs"][0]["labels"]["note"], "two words");
        assert!(!folder.names_in("tmp").iter().any(|name| name.starts_with("hprofrs-run")));
    }
}

#[test]
fn several_jvms_are_merged_or_get_a_file_each() {
    let Some(jdk) = hotspot(21) else { return };
    let folder = Folder::new();
    let run = |output| {
        let line = format!("hprofrs run -o {output} -- sh -c 'java Busy 0 & java Busy 0; wait'");
        let finished = finish(&mut with_java(&folder, jdk, &line)).succeeded();
        assert_says(&finished.stderr, &["2 JVMs", "Tasks", "Busy (pid"]);
    };
    run("all.txt");
    assert!(fs::read(folder.path("all.txt")).unwrap().starts_with(b"JAVA PROFILE 1.0.1,"));
    assert_busy(&folder.report("all.txt"), 2);

    folder.save("a,b/earlier.hprof", app());
    run("a,b/");
    assert_eq!(folder.names_in("a,b").len(), 3);
    assert_busy(&folder.report("a,b/jvm-*"), 2);
}

#[test]
fn signals_reach_the_command_and_the_profile_survives() {
    let Some(jdk) = hotspot(21) else { return };
    for signal in [libc::SIGTERM, libc::SIGINT, libc::SIGHUP] {
        let folder = Folder::new();
        // Whatever started the tests may have had these signals ignored.
        let line = r#"exec env --default-signal "$HPROFRS" run -o app.hprof -- java Busy "$PWD/never""#;
        let mut running = Running::start(&mut with_java(&folder, jdk, line));
        running.wait_for_output("ready");
        running.signal(libc::SIGQUIT);
        running.wait_for_output("Full thread dump");
        running.signal(signal);
        running.wait().exited_with(128 + signal);
        assert_busy(&folder.report("app.hprof"), 1);
    }
}

#[test]
fn a_signal_that_is_ignored_stays_ignored() {
    let finished =
        Folder::new().sh("trap '' HUP; hprofrs run -- sh -c 'kill -HUP $$; echo alive'").succeeded();
    assert_eq!(finished.stdout, "alive\n");
}

#[test]
fn a_jvm_that_outlives_the_command_goes_on_without_the_agent() {
    let Some(jdk) = hotspot(21) else { return };
    let folder = Folder::new();
    let line = r#"hprofrs run -o app.hprof -- sh -c '
            { java Busy "$PWD/stop" && java Busy 0; echo "code=$?"; } >daemon.log 2>&1 &
            until grep -qs ready daemon.log; do sleep 0.05; done' || exit
        grep -c done daemon.log; touch stop
        until grep -q code= daemon.log; do sleep 0.05; done"#;
    let finished = finish(&mut with_java(&folder, jdk, line)).succeeded();
    assert_eq!(finished.stdout, "0\n", "the JVM was still running");
    assert_says(&finished.stderr, &["1 JVM that outlived the command"]);
    let report = folder.report("app.hprof");
    assert_busy(&report, 1);
    assert_eq!(report["runs"][0]["facts"]["ended"], "stopped");

    let log = fs::read_to_string(folder.path("daemon.log")).unwrap();
    let own_lines: Vec<&str> = log.lines().filter(|line| !line.starts_with("Picked up")).collect();
    assert_eq!(own_lines, ["colour=null", "ready", "done", "colour=null", "ready", "code=0"]);
}

#[test]
fn agents_stop_when_run_itself_is_killed() {
    let Some(jdk) = hotspot(21) else { return };
    let folder = Folder::new();
    let line = r#""$HPROFRS" run -o out/ -- java Busy "$PWD/stop" >log & run=$!
        until grep -qs ready log; do sleep 0.05; done; kill -9 $run
        until hprofrs report --json out 2>/dev/null | grep stopped >/dev/null; do sleep 0.1; done
        touch stop; until grep -q done log; do sleep 0.05; done"#;
    finish(&mut with_java(&folder, jdk, line)).succeeded();
    assert_busy(&folder.report("out"), 1);
}

#[test]
fn mvn_test_profiles_maven_and_the_jvm_that_it_forks() {
    let (Some(jdk), Some(_)) = (hotspot(17), tool("mvn")) else { return };
    let project = tools_dir().join("run-maven");
    if !project.is_dir() {
        return skip("the Maven project is not set up");
    }
    let folder = Folder::new();
    let line =
        format!("cp -a '{}'/. . && hprofrs run -o tests.hprof -- mvn -o -q -B test", project.display());
    finish(&mut with_java(&folder, jdk, &line)).succeeded();
    assert_eq!(names(&folder.report("tests.hprof")["runs"]).len(), 2);
    assert!(method(&folder.report("tests.hprof --task surefire")["cpu"], "ForkedTest.burnsCpu").1 >= 20);
}

#[test]
fn run_says_when_it_saw_no_jvm_or_cannot_start() {
    let folder = Folder::new();
    assert_says(
        &folder.sh("hprofrs run -o app.hprof -- sh -c 'exit 3'").exited_with(3).stderr,
        &["saw no JVM"],
    );
    assert!(!folder.path("app.hprof").exists());
    folder.sh("hprofrs run -- sh -c 'kill -9 $$'").exited_with(137);
    assert_says(&folder.sh("hprofrs run -- ./missing").exited_with(127).stderr, &["cannot run ./missing"]);
    folder.sh("touch plain; hprofrs run -- ./plain").exited_with(126);
    for (options, piece) in
        [("--agent file=x", "use -o"), ("--agent cpu", "NAME=VALUE"), ("-o no/x", "no folder")]
    {
        assert_says(&folder.refusal(&format!("hprofrs run {options} -- touch started")), &[piece]);
        assert!(!folder.path("started").exists());
    }
}

#[test]
fn a_profile_that_cannot_be_saved_is_not_lost() {
    let Some(jdk) = hotspot(21) else { return };
    let folder = Folder::new();
    let line = "mkdir out; hprofrs run -o out/app.hprof -- sh -c 'rmdir out; java Busy 0'";
    let finished = finish(&mut with_java(&folder, jdk, line)).exited_with(2);
    let kept =
        finished.stderr.trim_end().rsplit_once("what the agent wrote is kept for a week in ").unwrap().1;
    assert_busy(&folder.report(kept), 1);
}

#[test]
fn agent_prints_the_path_of_a_library_that_works() {
    let Some(jdk) = hotspot(21) else { return };
    let folder = Folder::new();
    let line =
        r#"echo damaged >"$(hprofrs agent)"; java -agentpath:"$(hprofrs agent)"=file=app.hprof Busy 0"#;
    finish(&mut with_java(&folder, jdk, line)).succeeded();
    assert_busy(&folder.report("app.hprof"), 1);
    folder.stdout(r#"cmp "$(hprofrs agent)" "$(hprofrs agent -o libhprof.so)" && cmp libhprof.so "$(hprofrs agent -o .)""#);
}

#[test]
fn without_a_cache_the_agent_goes_to_a_private_folder() {
    let folder = Folder::new();
    let install = || folder.stdout("touch file; XDG_CACHE_HOME=$PWD/file TMPDIR=$PWD hprofrs agent");
    let private = |path: &str| std::path::Path::new(path).ancestors().nth(2).unwrap().to_owned();
    let first = install();
    assert_eq!(install(), first);
    assert_eq!(fs::metadata(private(&first)).unwrap().permissions().mode() & 0o777, 0o700);

    fs::set_permissions(private(&first), PermissionsExt::from_mode(0o777)).unwrap();
    assert_ne!(private(&install()), private(&first), "a folder that others can write is not used");
}

#[test]
fn run_never_costs_jdk_8_the_users_options() {
    let full = |option: &str| format!("'{option} -Dx={}'", "a".repeat(980));
    let (colour, other) = (full("-Dcolour=red"), full("-Dy=1"));
    for (version, last_options, is_profiled) in [(8, "-Dy=1", true), (8, &*other, false), (21, &*other, true)]
    {
        let (Some(jdk), folder) = (hotspot(version), Folder::new()) else { continue };
        let line = format!(
            "export JAVA_TOOL_OPTIONS={colour} _JAVA_OPTIONS={last_options}; hprofrs run -o app.hprof -- java Busy 0"
        );
        let finished = finish(&mut with_java(&folder, jdk, &line)).succeeded();
        assert_eq!(finished.stdout, "colour=red\nready\n", "{jdk}");
        assert_eq!(finished.stderr.contains("JDK 8 will run unprofiled"), last_options == other, "{jdk}");
        assert_eq!(folder.path("app.hprof").exists(), is_profiled, "{jdk}");
    }
}

#[test]
fn run_passes_over_a_variable_that_jdk_8_ignores() {
    let (Some(jdk), folder) = (hotspot(8), Folder::new()) else { return };
    let line =
        format!("export JAVA_TOOL_OPTIONS=-Dx={}; hprofrs run -o app.hprof -- java Busy 0", "a".repeat(1100));
    let finished = finish(&mut with_java(&folder, jdk, &line)).succeeded();
    assert!(folder.path("app.hprof").exists() && !finished.stderr.contains("unprofiled"), "{finished:?}");
}

#[test]
fn an_archive_is_written_whichever_variable_has_the_agent() {
    let Some(jdk) = hotspot(21) else { return };
    let (folder, full) = (Folder::new(), format!("-Dx={}", "a".repeat(1000)));
    let run = "hprofrs run -- sh -c 'java -XX:+RecordDynamicDumpInfo -version'";
    let line = format!("export JAVA_TOOL_OPTIONS={full}; {run} && _JAVA_OPTIONS={full} {run}");
    let finished = finish(&mut with_java(&folder, jdk, &line)).succeeded();
    assert_eq!(finished.stderr.matches("this JVM runs unprofiled").count(), 2, "{finished:?}");
}

#[test]
fn the_folder_of_a_killed_run_goes_after_a_week() {
    let folder = Folder::new();
    let line = r#"mkdir tmp; export TMPDIR=$PWD/tmp
        age() { find tmp/hprofrs-run-* -exec touch -d "$1 days ago" {} +; }
        count() { hprofrs run -- true; ls tmp | grep -c hprofrs-run-; }
        "$HPROFRS" run -- sh -c 'touch began; while [ -e began ]; do sleep 0.02; done' & run=$!
        until [ -e began ]; do sleep 0.02; done
        age 8; count
        kill -9 $run; wait $run; rm began
        age 6; count
        age 8; count"#;
    assert_eq!(folder.sh(line).stdout, "1\n1\n0\n");
}

#[test]
fn what_the_user_has_named_alike_stays() {
    let line = r#"mkdir tmp; export TMPDIR=$PWD/tmp
        hprofrs run -- sh -c 'cp -r tmp/hprofrs-run-* copy'
        cd tmp; mv ../copy hprofrs-run-backup; mkdir hprofrs-run-results; touch hprofrs-run-1.hprof
        find hprofrs-run-* -exec touch -d "8 days ago" {} +
        hprofrs run -- true; ls | grep -c hprofrs-run-"#;
    assert_eq!(Folder::new().sh(line).stdout, "3\n");
}

#[test]
fn a_command_removes_the_drafts_of_killed_ones() {
    let folder = Folder::with(app());
    folder.stdout("mkdir -p out/.hprofrs-a.tmp && touch out/.hprofrs-a.tmp/1 .hprofrs-b.tmp");
    folder.stdout("hprofrs merge app.hprof -o merged && hprofrs extract app.hprof -o out");
    assert_eq!(folder.names_in("."), ["app.hprof", "merged", "out"]);
    assert_eq!(folder.names_in("out"), ["profile-1.hprof"]);
}

#[test]
fn heap_dumps_are_kept_whole_and_private() {
    let Some(jdk) = hotspot(21) else { return };
    let folder = Folder::new();
    let line = "hprofrs run -o one.hprof --agent heap=dump -- java Busy 0 && mkdir two &&
                hprofrs run -o two/all.hprof --agent cpu=samples,heap=dump -- sh -c 'java Busy 0; java Busy 0'";
    finish(&mut with_java(&folder, jdk, line)).succeeded();
    assert_busy(&folder.report("two/all.hprof"), 2);
    let dumps =
        "for dump in one.hprof two/jvm-*; do hprofrs heap --json $dump >/dev/null && stat -c %a $dump; done";
    assert_eq!(folder.stdout(dumps), "600\n600\n600\n");
    let line = "rm two/*; hprofrs run -o two/all.hprof --agent heap=dump -- sh -c 'java Busy 0; java Busy 0'";
    assert_says(&finish(&mut with_java(&folder, jdk, line)).succeeded().stderr, &["cannot be merged"]);
    assert_eq!(folder.stdout(dumps), "600\n600\n600\n");
}

#[test]
fn a_signal_ends_run_once_its_command_has() {
    let Some(jdk) = hotspot(21) else { return };
    // Nobody reads the pipe. The shell function `hprofrs` would take the signal itself.
    let line = "mkfifo pipe; \"$HPROFRS\" run -o pipe -- sh -c 'java Busy 0; touch over' & run=$!
                until [ -e over ]; do sleep 0.05; done
                for try in $(seq 100); do kill $run 2>/dev/null || break; sleep 0.1; done; kill -9 $run; wait $run";
    finish(&mut with_java(&Folder::new(), jdk, line)).exited_with(143);
}

#[test]
fn a_name_for_standard_output_adds_to_the_file_behind_it() {
    let folder = Folder::with(app());
    let folded = folder.stdout("hprofrs convert app.hprof --to folded");
    let line = "echo log >all; hprofrs convert app.hprof --to folded -o /dev/stdout >>all; cat all";
    assert_eq!(folder.stdout(line), format!("log\n{folded}"));
}
