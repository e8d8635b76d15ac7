//! `jit=`: the symbol files against their formats. `scripts/check-perf` gives them to perf itself.
#![cfg(target_os = "linux")]

mod formats;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
use std::process::Command;

use formats::Symbol;
use hprofrs_jvm_tests::Scene;
use hprofrs_test_support::{
    Jdk, Running, early_hotspot_8, finish, hotspot, hprofrs, jdks, skip_optional, tool, workspace,
};

/// Removed at the end of the test, since perf allows it no place but `/tmp`.
struct MapFile(PathBuf);

impl MapFile {
    fn of(jvm: &Running) -> Self {
        Self(format!("/tmp/perf-{}.map", jvm.pid()).into())
    }

    fn text(&self) -> String {
        fs::read_to_string(&self.0).unwrap_or_default()
    }
}

impl Drop for MapFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

/// In the early update the agent polls the code cache.
fn every_jdk() -> impl Iterator<Item = &'static Jdk> {
    jdks(8).into_iter().chain(early_hotspot_8())
}

fn start(scene: &Scene, java: &mut Command) -> (Running, MapFile) {
    let mut jvm = Running::start(java.env("JITDUMPDIR", scene.folder()).env("TMPDIR", scene.folder()));
    let map = MapFile::of(&jvm);
    jvm.wait_for_output("ready");
    (jvm, map)
}

fn jitdump(scene: &Scene, pid: u32) -> (Vec<Symbol>, bool) {
    formats::jitdump(&fs::read(scene.path(&format!("jit-{pid}.dump"))).expect("the jitdump"), pid)
}

/// The same command, run by a shell after these steps. The shell's id becomes the JVM's.
fn after(steps: &str, java: &Command) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-ec", &format!("{steps}; exec \"$@\""), "sh"]).arg(java.get_program()).args(java.get_args());
    shell.current_dir(java.get_current_dir().expect("a scene"));
    shell
}

#[track_caller]
fn assert_complete(jdk: &Jdk, symbols: &[Symbol]) {
    let has = |name: &str| symbols.iter().any(|symbol| symbol.name.contains(name));
    assert!(has("Hot.spin"), "{jdk}: {:?}", Vec::from_iter(symbols.iter().map(|symbol| &symbol.name)));
    // OpenJ9's interpreter and helpers are in its libraries.
    assert!(jdk.is_openj9 || has("Interpreter") && has("call_stub") && has("arraycopy"), "{jdk}");
}

#[test]
fn a_killed_jvm_leaves_both_files_whole_with_its_code_and_lines() {
    for jdk in every_jdk() {
        let scene = Scene::default();
        let (mut jvm, map) = start(&scene, &mut scene.java(jdk, "jit", "jit=perfmap,jit=jitdump", "Hot 300"));
        let pid = jvm.pid();
        jvm.wait_until("the hot method", |_| map.text().contains(" Hot.spin\n"));
        let maps = fs::read_to_string(format!("/proc/{pid}/maps")).unwrap();
        assert!(
            maps.lines().any(|line| line.contains("r-xp") && line.ends_with(&format!("/jit-{pid}.dump")))
        );
        let memory = File::open(format!("/proc/{pid}/mem")).unwrap();
        let listed = map.text();
        let stub = formats::perf_map(&listed[..=listed.rfind('\n').unwrap()])
            .into_iter()
            .find(|it| it.name == "call_stub");
        let stub_code = stub.map(|stub| {
            let mut code = vec![0; stub.size as usize];
            memory.read_exact_at(&mut code, stub.address).unwrap();
            code
        });
        jvm.signal(libc::SIGKILL);
        jvm.wait();

        let (mapped, (dumped, is_closed)) = (formats::perf_map(&map.text()), jitdump(&scene, pid));
        assert_complete(jdk, &mapped);
        assert!(!is_closed && dumped.len() - mapped.len() <= 1, "{jdk}");
        for (one, other) in mapped.iter().zip(&dumped) {
            assert_eq!((one.address, one.size, &one.name), (other.address, other.size, &other.name), "{jdk}");
        }
        assert_eq!(
            dumped.iter().find(|it| it.name == "call_stub").map(|it| it.code.clone()),
            stub_code,
            "{jdk}"
        );
        let lines = dumped.iter().filter(|it| it.name == "Hot.spin").flat_map(|it| &it.lines);
        let lines: Vec<&str> = lines.map(|line| line.1.as_str()).collect();
        let expected: &[&str] = if jdk.is_openj9 { &["Hot.java:6"] } else { &["Hot.java:7", "Mixer.java:4"] };
        assert!(expected.iter().all(|line| lines.contains(line)), "{jdk}: {lines:?}");
        assert!(!scene.path("java.hprof").exists(), "{jdk}: jit= alone makes no profile");
        assert_eq!(fs::metadata(&map.0).unwrap().mode() & 0o777, 0o600);
    }
}

#[test]
fn a_short_run_beside_cpu_samples_gives_both() {
    for jdk in every_jdk() {
        let scene = Scene::default();
        let mut java = scene.java(jdk, "jit", "cpu=samples,jit=jitdump,jit=perfmap", "-Xcheck:jni Hot 300");
        let (mut jvm, map) = start(&scene, &mut java);
        jvm.wait_until("the hot method", |_| map.text().contains(" Hot.spin\n"));
        let pid = jvm.pid();
        jvm.wait().succeeded();
        let (symbols, is_closed) = jitdump(&scene, pid);
        assert_complete(jdk, &symbols);
        assert!(is_closed, "{jdk}");
        assert!(scene.stacks("java.hprof").under("Hot.spin") > 0.0, "{jdk}");
    }
}

#[test]
fn an_attach_names_the_code_from_before_it() {
    for jdk in every_jdk() {
        let (scene, mut java) = (Scene::default(), jdk.java("jit"));
        java.arg(format!("-Dcom.ibm.tools.attach.directory={}", scene.path("openj9").display()));
        let (mut jvm, map) = start(&scene, java.args(["Hot", "500"]));
        let pid = jvm.pid();
        let mut attach = hprofrs();
        attach.args(["attach", &pid.to_string(), "-d", "0", "--agent", "jit=perfmap,jit=jitdump"]);
        // On a crowded machine the compiler may need longer.
        let holds_files = || fs::read_to_string(format!("/proc/{pid}/maps")).unwrap().contains("/jit-");
        for _ in (0..500).take_while(|_| !map.text().contains(" Hot.spin\n")) {
            finish(&mut attach).succeeded();
            jvm.wait_until("the agent's end", |_| !holds_files());
        }
        jvm.wait().succeeded();
        assert_complete(jdk, &formats::perf_map(&map.text()));
        assert_complete(jdk, &jitdump(&scene, pid).0);
    }
}

#[test]
fn code_has_its_name_although_its_class_is_dropped_before_the_event() {
    for jdk in [17, 25].into_iter().filter_map(hotspot) {
        let scene = Scene::default();
        let (jvm, map) =
            start(&scene, &mut scene.java(jdk, "jit", "jit=perfmap", "-Xbatch -Xmx32m Fleeting 150"));
        jvm.wait().succeeded();
        let symbols = formats::perf_map(&map.text());
        let count = |name: &str| symbols.iter().filter(|symbol| symbol.name == name).count();
        assert!(count("Fleeting$Copy.run") >= 50 && count("<unloaded>.method") == 0, "{jdk}: {}", map.text());
    }
}

#[test]
fn an_update_with_unsafe_events_survives_classes_dropped_as_they_are_compiled() {
    let Some(jdk) = early_hotspot_8() else { return };
    // Under a listener for the events, about one in three runs crashes or hangs.
    for _ in 0..12 {
        let scene = Scene::default();
        let mut java = scene.java(
            jdk,
            "jit",
            "jit=perfmap,jit=jitdump",
            "-XX:+UseSerialGC -Xbatch -Xmx32m Fleeting 150",
        );
        let (jvm, map) = start(&scene, &mut java);
        jvm.wait().succeeded();
        assert!(map.text().contains(" java.lang.String.hashCode\n"), "{}", map.text());
    }
}

/// The JVM's own list of what it has compiled is the right answer.
#[test]
fn polling_finds_each_compiled_method() {
    let Some(jdk) = early_hotspot_8() else { return };
    let scene = Scene::default();
    let flags = "-Xcomp -XX:TieredStopAtLevel=1 -XX:CICompilerCount=2 -XX:+PrintCompilation";
    let (jvm, map) = start(&scene, &mut scene.java(jdk, "jit", "jit=perfmap", &format!("{flags} Hot 0")));
    let log = jvm.wait().succeeded().stdout;
    let named = BTreeSet::from_iter(formats::perf_map(&map.text()).into_iter().map(|symbol| symbol.name));
    // One compiler is at work, and `main` waits for it. What comes after its sleep may be cut short or unfinished.
    let lines = log.lines().take_while(|line| !line.contains("java.lang.Thread::sleep"));
    // The log adds a hash to an anonymous class, and a signature to a linker of method handles.
    let name = |line: &str| {
        let (class, method) = line.split(' ').find_map(|word| word.split_once("::"))?;
        Some(format!("{}.{}", class.split('/').next()?, method.split('(').next()?))
    };
    let compiled = BTreeSet::from_iter(lines.filter_map(name));
    assert!(compiled.len() > 200 && compiled.contains("java.lang.invoke.MethodHandle.linkToStatic"), "{log}");
    assert_eq!(Vec::from_iter(compiled.difference(&named)), [""; 0]);
}

#[test]
fn links_under_the_files_names_are_not_followed() {
    let Some(jdk) = hotspot(21) else { return };
    let scene = Scene::default();
    fs::write(scene.path("precious"), "as it was").unwrap();
    let plant = r#"ln -sf "$PWD/precious" /tmp/perf-$$.map; ln precious jit-$$.dump"#;
    let (jvm, map) =
        start(&scene, &mut after(plant, &scene.java(jdk, "jit", "jit=perfmap,jit=jitdump", "Hot 0")));
    let pid = jvm.pid();
    jvm.wait().succeeded();
    assert_eq!(scene.text("precious"), "as it was");
    assert!(!formats::perf_map(&map.text()).is_empty() && !jitdump(&scene, pid).0.is_empty());
}

#[test]
fn a_failed_write_is_said_once_and_leaves_whole_entries() {
    let Some(jdk) = hotspot(21) else { return };
    let scene = Scene::default();
    let java = scene.java(jdk, "jit", "jit=perfmap,jit=jitdump", "-XX:-UsePerfData Hot 100");
    let (jvm, map) = start(&scene, &mut after("ulimit -f 8", &java));
    let pid = jvm.pid();
    let stderr = jvm.wait().succeeded().stderr;
    assert_eq!(
        ["jit=perfmap cannot write", "jit=jitdump cannot write"].map(|it| stderr.matches(it).count()),
        [1, 1]
    );
    assert!(!formats::perf_map(&map.text()).is_empty() && !jitdump(&scene, pid).0.is_empty());

    let refused =
        finish(scene.java(jdk, "jit", "jit=jitdump", "Hot 0").env("JITDUMPDIR", scene.path("none")));
    assert!(refused.exited_with(1).stderr.contains("set JITDUMPDIR"));
}

#[test]
fn oprofile_gets_each_call_in_order() {
    let Some(compiler) = tool("cc") else { return };
    let scene = Scene::default();
    let mut build = Command::new(compiler);
    build.args(["-shared", "-fPIC", "-o"]).arg(scene.path("libopagent.so.1"));
    finish(build.arg(workspace().join("jvm-tests/programs/jit/opagent.c"))).succeeded();
    let java = |jdk, arguments, log: &str| {
        let mut java = scene.java(jdk, "jit", "jit=oprofile", arguments);
        java.env("LD_LIBRARY_PATH", scene.folder()).env("OPAGENT_LOG", scene.path(log));
        java
    };
    for jdk in every_jdk() {
        let mut jvm = Running::start(&mut java(jdk, "Hot 0", "calls"));
        jvm.wait_for_output("ready");
        jvm.wait_until("the hot method's lines", |_| scene.text("calls").contains(" Hot.java:"));
        jvm.wait().succeeded();
        let calls = scene.text("calls");
        assert!(calls.starts_with("open\n") && calls.ends_with("\nclose\n"), "{jdk}");
        let (mut code, mut last_row) = (0..=0, None);
        for call in calls.lines().map(|call| call.split(' ').collect::<Vec<_>>()) {
            let number = |index: usize| call[index].parse::<u64>().unwrap();
            if call[0] == "line" {
                assert!(number(1) == *code.start() && code.contains(&number(2)), "{jdk}: {call:?}");
                assert!(last_row.replace(number(2)) != Some(*code.end()), "{jdk}: {call:?} is past the end");
                continue;
            }
            // The converter gives no line to the code after the last row.
            assert!(last_row.take().is_none_or(|address| address == *code.end()), "{jdk}: before {call:?}");
            if call[0] == "code" {
                code = number(1)..=number(1) + number(2);
            }
        }
    }

    // HotSpot 8 frees code only some sweeps after its class has gone.
    for (jdk, arguments) in [(hotspot(21), "-Xbatch Reuse 5"), (early_hotspot_8(), "-Xbatch Reuse 9")] {
        let Some(jdk) = jdk else { continue };
        finish(&mut java(jdk, arguments, "calls")).succeeded();
        let calls = scene.text("calls");
        let mut of_turns =
            calls.lines().filter(|call| call.contains("Turn10")).filter_map(|call| call.split(' ').nth(1));
        assert!(of_turns.any(|address| calls.contains(&format!("unload {address}\n"))), "{jdk}");
    }

    let Some(jdk) = hotspot(21) else { return };
    let failing = finish(java(jdk, "Hot 0", "calls").env("OPAGENT_FAILS", "y")).succeeded();
    assert_eq!(failing.stderr.matches("jit=oprofile cannot write").count(), 1, "{failing:?}");
    // As on a disk that hangs.
    finish(java(jdk, "Hot 0", "calls").env("OPAGENT_HANGS", "y")).succeeded();
    let unopened = finish(&mut java(jdk, "Hot 0", "no/folder")).exited_with(1);
    assert!(unopened.stderr.contains("libopagent cannot make its dump"), "{unopened:?}");
}

#[test]
fn without_oprofile_the_error_says_to_install_it() {
    let Some(jdk) = hotspot(21) else { return };
    let path = std::env::var_os("PATH").unwrap_or_default();
    if std::env::split_paths(&path).any(|folder| folder.join("operf").exists()) {
        return skip_optional("OProfile is installed");
    }
    let absent = finish(&mut Scene::default().java(jdk, "jit", "jit=oprofile", "Hot 0")).exited_with(1);
    assert!(absent.stderr.contains("install OProfile"), "{absent:?}");
}
