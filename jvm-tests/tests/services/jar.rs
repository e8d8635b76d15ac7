//! The ways in which `hprofrs.jar` comes into a JVM.

use std::fs;
use std::process::Command;

use hprofrs_jvm_tests::{Scene, Stacks, labels_of_steps};
use hprofrs_test_support::{
    Running, agent_arg, finish, hotspot, hprofrs, jar, skip_optional, tool, workspace,
};

#[test]
fn as_a_java_agent_it_fails_as_the_library_does() {
    let (Some(jar), Some(jdk)) = (jar(), hotspot(21)) else { return };
    let (scene, agent) = (Scene::default(), |options: &str| format!("-javaagent:{}{options}", jar.display()));
    let run = |agents: &[String]| finish(scene.java_with_jar(jdk, jar).args(agents).args(["Steps", "plain"]));
    let refused = run(&[agent("=cpu=fast")]).exited_with(1);
    assert!(refused.stdout.is_empty() && refused.stderr.starts_with("hprofrs: bad option"), "{refused:?}");
    assert_eq!(run(&[agent("=cpu=fast,onerror=warn")]).succeeded().stdout, "unprofiled\n");
    assert!(run(&[agent_arg("file=other.hprof"), agent("")]).exited_with(1).stderr.contains("named twice"));
    assert_eq!(run(&[agent("")]).succeeded().stdout, "profiled\n");
    scene.assert_whole("java.hprof");
}

#[test]
fn class_loaders_and_an_attach_share_one_profile_at_a_time() {
    let (Some(jar), Some(jdk)) = (jar(), hotspot(21)) else { return };
    let scene = Scene::default();
    let mut jvm = Running::start(
        scene.java_with_jar(jdk, jar).env("TMPDIR", scene.folder()).args(["Steps", "loaders"]),
    );
    jvm.wait_for_output("ready");
    let mut attach = hprofrs();
    attach.args(["attach", &jvm.pid().to_string(), "-d", "1h", "--agent", "heap=sites", "-o"]);
    let mut attach = Running::start(attach.arg(scene.path("third.hprof")));
    attach.wait_until("the start of profiling", |attach| attach.stderr().contains("profiling JVM"));
    jvm.send_line("");
    // The program stops the profile, long before the hour is over.
    attach.wait().succeeded();
    jvm.wait().succeeded();
    let found = ["first.hprof", "second.hprof", "third.hprof"].map(|file| labels_of_steps(&scene.path(file)));
    assert_eq!(found, [&["at:1, k:theirs", "at:2, k:ours"][..], &["at:3, k:theirs"], &["at:4"]]);
}

#[test]
fn the_library_is_loaded_from_a_folder_that_allows_it_and_leaves_no_file() {
    let (Some(jar), Some(jdk)) = (jar(), hotspot(21)) else { return };
    if !Command::new("unshare").args(["-m", "true"]).output().is_ok_and(|it| it.status.success()) {
        return skip_optional("making namespaces takes root");
    }
    let (scene, classes) = (Scene::default(), Scene::default().java_with_jar(jdk, jar));
    let run = |home_options: &str| {
        // The mounts are the JVM's alone.
        let script = format!(
            "mkdir -p tmp work home && for folder in tmp work /var/tmp /dev/shm; do mount -t tmpfs -o noexec none $folder; done \
             && mount -t tmpfs -o {home_options} none home && cd work && \"$@\" && ls -A . ../tmp ../home /var/tmp /dev/shm"
        );
        let mut shell = Command::new("unshare");
        shell.current_dir(scene.folder()).args(["-m", "sh", "-c", &script, "sh"]);
        shell
            .arg(classes.get_program())
            .args(classes.get_args())
            .arg(format!("-javaagent:{}", jar.display()));
        finish(shell.args(["-Djava.io.tmpdir=../tmp", "-Duser.home=../home", "Steps", "plain"]))
    };
    let listed = run("exec").succeeded().stdout;
    assert!(
        listed.starts_with("profiled") && listed.contains("java.hprof") && !listed.contains(".so"),
        "{listed}"
    );
    let said = run("noexec").exited_with(1).stderr;
    assert!(said.lines().count() == 1 && said.contains("-Dhprofrs.tmpdir"), "{said}");
}

#[test]
fn a_maven_project_has_it_as_a_dependency_and_profiles_its_benchmarks() {
    let (Some(jar), Some(jdk), Some(maven)) = (jar(), hotspot(17), tool("mvn")) else { return };
    let scene = Scene::default();
    finish(
        Command::new("cp")
            .arg("-rT")
            .arg(workspace().join("jvm-tests/programs/jar-maven"))
            .arg(scene.folder()),
    )
    .succeeded();
    // A repository with all that the user's has, so that the jar under test stays out of that one.
    fs::create_dir(scene.path("repository")).unwrap();
    let users =
        fs::read_dir(std::env::home_dir().unwrap().join(".m2/repository")).into_iter().flatten().flatten();
    for group in users.filter(|group| group.file_name() != "hprofrs") {
        std::os::unix::fs::symlink(group.path(), scene.path("repository").join(group.file_name())).unwrap();
    }
    let mut build = Command::new(maven);
    build
        .current_dir(scene.folder())
        .env("JAVA_HOME", &jdk.home)
        .env("MAVEN_OPTS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC");
    build.args(["-q", "-B", "install:install-file", "compile", "dependency:build-classpath"]);
    build.args([
        "-Dmaven.repo.local=repository",
        "-Dmdep.outputFile=class-path",
        concat!("-Dhprofrs.version=", env!("CARGO_PKG_VERSION")),
    ]);
    finish(build.arg(format!("-Dfile={}", jar.display()))).succeeded();
    let class_path = scene.text("class-path");
    let jars =
        Vec::from_iter(class_path.split(':').filter_map(|jar| jar.rsplit(['/']).next()?.split('-').next()));
    assert_eq!(jars, ["hprofrs", "jmh", "jmh", "jopt", "commons"], "only JMH brings others");

    let mut jmh = jdk.tool("java");
    jmh.current_dir(scene.folder()).args([
        "-XX:TieredStopAtLevel=1",
        "-Djmh.ignoreLock=true",
        "-Djmh.blackhole.autoDetect=false",
    ]);
    jmh.args(["-cp", &format!("target/classes:{class_path}"), "org.openjdk.jmh.Main"]);
    jmh.args(
        "-bm ss -wf 1 -f 2 -wi 2 -i 3 -foe true -prof hprofrs.JmhProfiler:dir=out,heap=sites".split(' '),
    );
    let said = finish(&mut jmh).succeeded().stdout;
    let files = Vec::from_iter(fs::read_dir(scene.path("out")).unwrap().map(|file| file.unwrap().path()));
    let [file] = &files[..] else { panic!("{files:?}") };
    let name = file.file_name().unwrap().to_str().unwrap();
    assert!(
        name.starts_with("shop.Orders.fill-") && said.contains(&format!("hprofrs report out/{name}")),
        "{said}"
    );
    let stacks = Stacks::by_label(file, "allocated");
    let arrays = |labels: &str| {
        (stacks.sum(|it| it.has("shop.Orders.fill") && it.thread == labels) / f64::from(16 << 20)).round()
    };
    assert_eq!(
        ["iteration:MEASUREMENT", "iteration:WARMUP", "(no label)"].map(arrays),
        [6.0, 0.0, 0.0],
        "{stacks:?}"
    );
}
