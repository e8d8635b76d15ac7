//! The rewriter breaks no program.

use std::collections::BTreeMap;
use std::path::Path;

use hprofrs_jvm_tests::{Scene, site_sum};
use hprofrs_test_support::{Jdk, agent_arg, finish, hotspot, jdks, openj9s, workspace};

use crate::{assert_warns, calls, warnings};

fn modes(jdk: &Jdk) -> &'static str {
    if jdk.version == 8 { "cpu=times,heap=sites,allocinterval=0" } else { "cpu=times" }
}

#[test]
fn a_loader_that_delegates_nothing_is_asked_for_nothing() {
    for jdk in jdks(8) {
        let scene = Scene::default();
        let options = format!("{},include=Isolated$Plugin", modes(jdk));
        let ran = scene.run(jdk, "calls", &options, "-Xcheck:jni -Xverify:all Isolated");
        // JDK 8's launcher has a fault of its own for the checker to find.
        let lines = ran.stdout.lines().filter(|line| !line.ends_with("from CallStaticObjectMethod"));
        assert_eq!(Vec::from_iter(lines), ["too new"], "{jdk}");
        let report = scene.report("java.hprof");
        assert_eq!(calls(&report, "Isolated$Plugin.run"), 1, "{jdk}");
        assert_warns(
            &report,
            "cpu=times leaves out 1 class, of the unknown class version 120: Isolated$Plugin",
        );
        if jdk.version == 8 {
            assert_eq!(site_sum(&report, "int[]", "Isolated$Plugin.run", "objects"), 1.0);
        }
    }
}

#[test]
fn a_probe_does_not_wait_for_the_initialiser_of_a_class() {
    let Some(jdk) = hotspot(8) else { return };
    let scene = Scene::default();
    scene.run(jdk, "calls", "heap=sites,allocinterval=0", "Initializing");
    let report = scene.report("java.hprof");
    let clones = |class| site_sum(&report, class, "Initializing$Sheep.run", "objects");
    assert_eq!([clones("Initializing$Twin"), clones("Initializing$Unique")], [1.0, 0.0]);
}

#[test]
fn records_in_a_named_module_work() {
    for jdk in jdks(17) {
        let (scene, module) =
            (Scene::default(), jdk.compile(&workspace().join("jvm-tests/programs/calls-module")));
        let mut java = jdk.tool("java");
        java.current_dir(scene.folder()).arg(agent_arg("cpu=times,include=shop.")).arg("-p").arg(module);
        let ran = finish(java.args(["-m", "shop/shop.Shop"])).succeeded();
        assert_eq!(ran.stdout, "355 Book[title=a, cents=100]\n", "{jdk}");
        let report = scene.report("java.hprof");
        let found =
            ["<init>", "cents", "toString"].map(|method| calls(&report, &format!("shop.Shop$Book.{method}")));
        assert_eq!(found, [2, 2, 1], "{jdk}");
    }
}

/// The jumps of `far` and `back` just reach their targets, forward and backward, until the returns and
/// allocations between get probes. `huge` has no room for any.
fn long_methods() -> String {
    let steps: String =
        (1000..3400).map(|step| format!("if (n == {step}) return new int[2].length; ")).collect();
    let (returns, arrays) = ("if (n == 1) return 0; ".repeat(1000), "new int[1],".repeat(7000));
    format!(
        "public class Long {{
            static int far(int n) {{
                int sum = 0;
                for (int turn = 0; turn < 3; turn++) {{
                    Object skip = n == 2 ? null : \"\";
                    if (skip != null && n != 1) {{
                        try {{ {steps} sum += 6 / turn; }} catch (ArithmeticException first) {{ sum += 100; }}
                    }}
                }}
                return sum;
            }}
            static int back(int n) {{
                do {{ {steps} }} while (++n < 3);
                switch (n) {{ case 3: return -3; case 4: return -4; case 5: return -5; default: return n; }}
            }}
            static int huge(int n) {{ {returns} return new Object[] {{ {arrays} }}.length; }}
            public static void main(String[] args) {{
                for (int n : new int[] {{0, 1, 2, 1500, 3399}}) System.out.println(far(n) + \" \" + back(n));
                System.out.println(huge(0));
            }}
        }}"
    )
}

#[test]
fn far_jumps_are_widened_and_a_method_with_no_room_is_left_alone() {
    let Some(old) = hotspot(8) else { return };
    // Java 5 has no stack maps, and the JVM verifies it by other means.
    for target in ["5", "8"] {
        let scene = Scene::default();
        std::fs::write(scene.path("Long.java"), long_methods()).unwrap();
        let compile = ["-nowarn", "-source", target, "-target", target, "Long.java"];
        finish(old.tool("javac").current_dir(scene.folder()).args(compile)).succeeded();
        let expected = finish(old.tool("java").current_dir(scene.folder()).arg("Long")).succeeded().stdout;
        let others = hotspot(25).into_iter().chain(openj9s()).map(|jdk| (jdk, "cpu=times"));
        for (jdk, mode) in [(old, "cpu=times"), (old, "heap=sites")].into_iter().chain(others) {
            let what = format!("{jdk}, {mode}, Java {target}");
            let agent = agent_arg(&format!("{mode},include=Long"));
            let ran = finish(jdk.tool("java").current_dir(scene.folder()).args([&agent, "Long"]));
            assert_eq!(ran.succeeded().stdout, expected, "{what}");
            let report = scene.report("java.hprof");
            assert_eq!(warnings(&report).len(), 1, "{what}");
            assert_warns(
                &report,
                &format!("{mode} leaves out 1 method, too large to take probes: Long.huge"),
            );
            match mode {
                "cpu=times" => {
                    assert_eq!([calls(&report, "Long.far"), calls(&report, "Long.back")], [5, 5], "{what}")
                }
                _ => assert_eq!(site_sum(&report, "int[]", "Long.far", "objects"), 2.0, "{what}"),
            }
        }
    }
}

fn files_in(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = std::fs::read_dir(folder).unwrap().flatten();
    entries
        .map(|entry| (entry.file_name().display().to_string(), std::fs::read(entry.path()).unwrap()))
        .collect()
}

#[test]
fn javac_makes_the_same_class_files() {
    let sources = workspace().join("jvm-tests/programs/calls");
    for jdk in hotspot(8).into_iter().chain(hotspot(25)).chain(openj9s()) {
        let scene = Scene::default();
        std::fs::create_dir(scene.path("classes")).unwrap();
        let agent =
            agent_arg(if jdk.version == 8 { "cpu=times,heap=sites,depth=4" } else { "cpu=times,depth=4" });
        let mut javac = jdk.tool("javac");
        javac.current_dir(scene.folder()).args([
            &format!("-J{agent}"),
            "-J-Xverify:all",
            "-g",
            "-d",
            "classes",
        ]);
        finish(javac.args(files_in(&sources).keys().map(|name| sources.join(name)))).succeeded();
        assert!(files_in(&scene.path("classes")) == files_in(&jdk.compile(&sources)), "{jdk}");
        let parse = "com.sun.tools.javac.parser.JavacParser.parseCompilationUnit";
        assert_eq!(calls(&scene.report("java.hprof"), parse), files_in(&sources).len() as u64, "{jdk}");
    }
}

#[test]
fn a_session_may_end_while_the_heap_is_full() {
    for (jdk, mode) in [(8, "cpu=times"), (8, "heap=sites,monitor=y"), (21, "cpu=times")] {
        let Some(jdk) = hotspot(jdk) else { continue };
        let (scene, arguments) = (Scene::default(), "-Xmx16m -XX:+UseSerialGC -verbose:gc Starving 2500");
        let stdout = scene.run(jdk, "calls", &format!("{mode},duration=1"), arguments).stdout;
        assert!(stdout.contains("survived"), "{jdk}, {mode}: {stdout}");
        // Each try at a class costs two or three, and there are over 400 classes.
        let collections = stdout.matches("Full").count();
        assert!(collections < 200, "{jdk}, {mode}: {collections} full collections");
    }
}

/// Without the verifier, as for the JDK's own classes, bytes that are rebuilt wrongly crash the JVM.
#[test]
fn classes_may_be_linked_while_they_are_rewritten() {
    let Some(jdk) = hotspot(8) else { return };
    let scene = Scene::default();
    let methods: String =
        (0..30).map(|it| format!("void m{it}() {{ {} }}", "a += b;".repeat(4000))).collect();
    let calls: String = (0..30).map(|it| format!("m{it}();")).collect();
    let source = format!(
        "public class Big implements Runnable {{ static int a; int b; {methods} public void run() {{ {calls} }} }}"
    );
    std::fs::write(scene.path("Big.java"), source).unwrap();
    finish(jdk.tool("javac").current_dir(scene.folder()).arg("Big.java")).succeeded();
    for _ in 0..2 {
        let ran =
            scene.run(jdk, "calls", "cpu=times,include=Big,delay=0.5,duration=0.1", "-Xverify:none Linking");
        assert_eq!(ran.stdout, "survived\n");
        let report = scene.report("java.hprof");
        assert!(!warnings(&report).iter().any(|warning| warning.contains("leaves out")), "{report}");
    }
}
