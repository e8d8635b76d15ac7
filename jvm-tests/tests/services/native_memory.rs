//! `heap=native`, on a program each of whose sites allocates 100 MB.

use std::fs;
use std::sync::OnceLock;

use hprofrs_jvm_tests::{Scene, Stacks, assert_near, side_by_side};
use hprofrs_test_support::{Jdk, Running, finish, hotspot, hprofrs, hprofrs_json, jdks, tool};
use serde_json::Value;

const SITE: f64 = 100e6;
/// More than five standard errors.
const MARGIN: f64 = 0.2 * SITE;

/// A function of the program's library, the kind of its memory, and the share that stays.
const IN_C: [(&str, &str, f64); 22] = [
    ("all_of_malloc", "malloc", 1.0),
    ("all_of_one_block", "malloc", 1.0),
    ("all_of_calloc", "malloc", 1.0),
    ("all_of_aligned_alloc", "malloc", 1.0),
    ("all_of_memalign", "malloc", 1.0),
    ("all_of_valloc", "malloc", 1.0),
    ("all_of_reallocarray", "malloc", 1.0),
    ("all_of_posix_memalign", "malloc", 1.0),
    ("all_despite_failures", "malloc", 1.0),
    ("none_of_small_blocks", "malloc", 0.0),
    ("none_by_pointer", "malloc", 0.0),
    ("none_of_strdup", "malloc", 0.0),
    ("two_thirds_by_realloc", "malloc", 2.0 / 3.0),
    ("all_of_new", "new", 1.0),
    ("all_of_new_array", "new", 1.0),
    ("none_of_new", "new", 0.0),
    ("none_of_aligned_new", "new", 0.0),
    ("all_of_mmap", "mmap", 1.0),
    ("none_of_mmap", "mmap", 0.0),
    ("half_by_holes", "mmap", 0.5),
    ("half_by_covering", "mmap", 0.5),
    ("two_thirds_by_mremap", "mmap", 2.0 / 3.0),
];

/// A folder with the program's libraries, which are built once. `None`, as a skip, without the compilers.
fn prepare(jdk: &Jdk) -> Option<Scene> {
    static BUILT: OnceLock<Option<[Vec<u8>; 2]>> = OnceLock::new();
    let build = || {
        let scene = Scene::default();
        tool("c++")?;
        // Sites that are alike must not be folded into one.
        let flags = ["-O1", "-Wl,--no-as-needed,--enable-new-dtags,-rpath,$ORIGIN/plugins", "-lstdc++"];
        let holds = scene.jni_library(jdk, "native-memory/holds.cpp", &flags)?;
        Some(
            [holds, scene.jni_library(jdk, "native-memory/plugin.c", &[])?]
                .map(|path| fs::read(path).unwrap()),
        )
    };
    let [holds, plugin] = BUILT.get_or_init(build).as_ref()?;
    let scene = Scene::default();
    fs::create_dir(scene.path("plugins")).unwrap();
    fs::write(scene.path("libholds.so"), holds).unwrap();
    fs::write(scene.path("plugins/libplugin.so"), plugin).unwrap();
    Some(scene)
}

fn start(scene: &Scene, jdk: &Jdk, options: &str) -> Running {
    Running::start(&mut scene.java(jdk, "native-memory", &format!("heap=native,{options}"), "Holds"))
}

fn step(jvm: &mut Running, methods: &str) {
    jvm.send_line(methods);
    jvm.wait_for_output(&format!("done {methods}."));
}

fn all_sites(scene: &Scene, name: &str) -> Vec<Value> {
    let report = scene.report_with(name, &["--top", "100000"]);
    for run in report["runs"].as_array().unwrap() {
        assert!(!run["losses"].to_string().contains("native"), "{name}: {}", run["losses"]);
    }
    report["native_sites"].as_array().expect("the report has native sites").clone()
}

/// The allocated and the live bytes of the sites that have all these frames, in this order.
fn bytes_at(sites: &[Value], kind: &str, frames: &[&str]) -> [f64; 2] {
    let has_frames = |site: &&Value| {
        let mut stack = site["stack"].as_array().unwrap().iter().map(|name| name.as_str().unwrap());
        frames.iter().all(|&wanted| stack.any(|name| name.trim_start_matches("<native>.") == wanted))
    };
    let chosen = || sites.iter().filter(|site| site["kind"] == kind).filter(has_frames);
    ["bytes", "live_bytes"].map(|key| chosen().map(|site| site[key].as_f64().unwrap()).sum())
}

#[track_caller]
fn assert_site(sites: &[Value], kind: &str, frames: &[&str], share: f64, what: impl std::fmt::Display) {
    let ([allocated, live], what) = (bytes_at(sites, kind, frames), format!("{what}: {frames:?}"));
    assert_near(allocated, SITE, MARGIN, &format!("{what}, allocated"));
    assert_near(live, share * SITE, MARGIN * share.sqrt(), &format!("{what}, live"));
}

/// OpenJ9 gives no Java stack while it collects, or to a thread of ours that gets no core in time.
fn assert_called_from(sites: &[Value], jdk: &Jdk, kind: &str, frames: &[&str], share: f64) {
    if !jdk.is_openj9 {
        return assert_site(sites, kind, frames, share, jdk);
    }
    let [found, lost] = [frames, &["<lost>.callers"]].map(|frames| bytes_at(sites, kind, frames)[0]);
    let is_near = found > SITE / 2.0 && found < SITE + MARGIN && found + lost > SITE - MARGIN;
    assert!(is_near, "{jdk}: {frames:?} has {found}, and {lost} have no Java stack");
}

fn assert_c_sites(sites: &[Value], what: impl std::fmt::Display) {
    IN_C.iter().for_each(|&(name, kind, share)| assert_site(sites, kind, &[name], share, &what));
    assert_eq!(bytes_at(sites, "mmap", &["uncounted"]), [0.0; 2], "{what}");
    // Neither the Java heap nor what holds an allocator's blocks.
    assert_near(bytes_at(sites, "mmap", &[])[0], 5.0 * SITE, 2.5 * MARGIN, &format!("{what}: all mappings"));
}

#[test]
fn every_way_to_allocate_is_found_with_its_stack_after_a_kill() {
    side_by_side(jdks(8), |jdk| {
        let Some(scene) = prepare(jdk) else { return };
        let mut jvm = start(&scene, jdk, "flush=0.2,file=p.hprof");
        step(&mut jvm, "load mallocs news mappings loadPlugin");
        step(&mut jvm, "allocateUnsafely freeUnsafely directBuffers closedDeflaters deflaters");
        let has_foreign_api = jdk.version >= 22;
        if has_foreign_api {
            step(&mut jvm, "arena downcalls");
        }
        step(&mut jvm, "flood onNativeThread");
        jvm.wait_until("the last site on the disk", |_| {
            String::from_utf8_lossy(&fs::read(scene.path("p.hprof")).unwrap())
                .contains("all_on_native_thread")
        });
        jvm.wait_until("its figures", |_| {
            bytes_at(&all_sites(&scene, "p.hprof"), "malloc", &["all_on_native_thread"])[1] > SITE - MARGIN
        });
        jvm.signal(libc::SIGKILL);
        jvm.wait();

        let sites = all_sites(&scene, "p.hprof");
        assert_c_sites(&sites, jdk);
        assert_site(&sites, "malloc", &["all_on_native_thread"], 1.0, jdk);
        assert_site(&sites, "malloc", &["all_in_a_flood"], 1.0, jdk);
        let [flood, live] = bytes_at(&sites, "malloc", &["flooding"]);
        assert!((flood / (200.0 * SITE) - 1.0).abs() < 0.3 && live == 0.0, "{jdk}: {flood} and {live}");
        let with_java: [(&[&str], f64); 8] = [
            (&["all_of_malloc", "Java_Holds_mallocs", "Holds.mallocs", "Holds.main"], 1.0),
            (&["all_in_a_constructor", "Holds.loadPlugin"], 1.0),
            (&["Holds.allocateUnsafely"], 0.0),
            (&["java.nio.ByteBuffer.allocateDirect", "Holds.directBuffers"], 1.0),
            (&["java.util.zip.Deflater.<init>", "Holds.deflaters"], 1.0),
            (&["java.util.zip.Deflater.<init>", "Holds.closedDeflaters"], 0.0),
            (&["Holds.arena"], 1.0),
            (&["Holds.downcalls"], 1.0),
        ];
        for (frames, share) in &with_java[..if has_foreign_api { 8 } else { 6 }] {
            // The JVM keeps a little of its own for the classes that a Java method loads.
            let sites = Vec::from_iter(
                sites.iter().filter(|site| site["bytes"].as_f64() > Some(0.02 * SITE)).cloned(),
            );
            assert_called_from(&sites, jdk, "malloc", frames, *share);
        }
        let all = serde_json::to_string(&sites).unwrap();
        assert!(!all.contains("hprofrs"), "{jdk}: the agent's own allocations are in {all}");
    });
}

#[test]
fn a_preloaded_allocator_is_followed_and_its_own_mappings_are_left_out() {
    let Some((jdk, scene)) = hotspot(21).and_then(|jdk| Some((jdk, prepare(jdk)?))) else { return };
    for name in ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"] {
        let Some(library) = jdk.system_library(name) else { return };
        let mut java = scene.java(jdk, "native-memory", "heap=native,file=p.hprof", "Holds");
        let mut jvm = Running::start(java.env("LD_PRELOAD", library));
        step(&mut jvm, "load mallocs news mappings");
        jvm.wait().succeeded();
        assert_c_sites(&all_sites(&scene, "p.hprof"), name);
    }
}

#[test]
fn an_attach_finds_what_was_bound_before_it_and_puts_all_back() {
    side_by_side(jdks(8).into_iter().filter(|jdk| [8, 25].contains(&jdk.version) || jdk.is_openj9), |jdk| {
        let Some(scene) = prepare(jdk) else { return };
        let mut java = jdk.java("native-memory");
        java.arg(format!("-Dcom.ibm.tools.attach.directory={}", scene.path("openj9").display()));
        let mut jvm =
            Running::start(java.current_dir(scene.folder()).env("TMPDIR", scene.folder()).arg("Holds"));
        step(&mut jvm, "load news");
        for (round, methods) in
            ["mallocs news mappings allocateUnsafely", "freeUnsafely news"].into_iter().enumerate()
        {
            let (file, pid) = (format!("{round}.hprof"), jvm.pid().to_string());
            let mut attach = hprofrs();
            attach.current_dir(scene.folder()).args([
                "attach",
                &pid,
                "-d",
                "1h",
                "-o",
                &file,
                "--agent",
                "heap=native",
            ]);
            let mut attach = Running::start(&mut attach);
            attach.wait_until("the start of profiling", |attach| attach.stderr().contains("profiling JVM"));
            step(&mut jvm, &format!("{methods} printRedirected"));
            assert!(
                jvm.stdout().contains(&format!("redirected=3\ndone {methods}")),
                "{jdk}: {}",
                jvm.stdout()
            );
            attach.terminate();
            let is_running = |name: &String| name.starts_with("hprofrs");
            jvm.wait_until("the agent's end", |jvm| {
                !hprofrs_jvm_tests::thread_names(jvm.pid()).iter().any(is_running)
            });
        }
        step(&mut jvm, "news printRedirected");
        assert_eq!(jvm.wait().succeeded().value("redirected"), 0.0, "{jdk}");

        let [first, second] = ["0.hprof", "1.hprof"].map(|name| all_sites(&scene, name));
        assert_c_sites(&first, jdk);
        assert_called_from(&first, jdk, "malloc", &["Holds.allocateUnsafely"], 1.0);
        assert_site(&second, "new", &["all_of_new"], 1.0, jdk);
        assert_eq!(bytes_at(&second, "malloc", &["all_of_malloc"]), [0.0; 2], "{jdk}");
    });
}

#[test]
fn what_lives_goes_on_from_file_to_file_beside_the_java_heap() {
    let Some((jdk, scene)) = hotspot(21).and_then(|jdk| Some((jdk, prepare(jdk)?))) else { return };
    let mut jvm = start(&scene, jdk, "heap=sites,cpu=samples,rotate=1,keep=1000,file=p.hprof");
    let [first, second] =
        ["load allocateUnsafely mappings", "freeUnsafely deflaters onVirtualThread"].map(|methods| {
            step(&mut jvm, methods);
            let (before, mut later) = (scene.file_names(), Vec::new());
            jvm.wait_until("two rotations", |_| {
                later = scene.file_names();
                later.retain(|name| name.starts_with("p.2") && !before.contains(name));
                later.len() >= 2
            });
            later.swap_remove(1)
        });
    jvm.wait().succeeded();

    let live = |name: &str, kind, frame| bytes_at(&all_sites(&scene, name), kind, &[frame]);
    for (name, kind, frame, share) in [
        (&first, "malloc", "Holds.allocateUnsafely", 1.0),
        (&second, "malloc", "Holds.allocateUnsafely", 0.0),
        (&second, "malloc", "Holds.deflaters", 1.0),
        (&second, "mmap", "half_by_holes", 0.5),
    ] {
        let [allocated, live] = live(name, kind, frame);
        assert_eq!(allocated, 0.0, "{frame} in {name}");
        assert_near(live, share * SITE, MARGIN, frame);
    }
    let report = scene.report_with(&second, &["--top", "1000"]);
    assert!(hprofrs_jvm_tests::site_sum(&report, "long[]", "Holds.<clinit>", "live_bytes") > 0.0);

    let files = Vec::from_iter(scene.file_names().into_iter().filter(|name| name.ends_with(".hprof")));
    let run =
        |arguments: &[&str]| finish(hprofrs().current_dir(scene.folder()).args(arguments)).succeeded().stdout;
    run(&[&["merge", "-o", "all.txt"], &Vec::from_iter(files.iter().map(String::as_str))[..]].concat());
    let whole = all_sites(&scene, "all.txt");
    assert_site(&whole, "malloc", &["Holds.deflaters"], 1.0, "merged");
    assert_site(&whole, "malloc", &["all_of_calloc", "Holds.lambda$onVirtualThread$0"], 1.0, "merged");
    assert_near(
        Stacks::of(&scene.path("all.txt"), &["--metric", "native"]).under("Holds.deflaters"),
        SITE,
        MARGIN,
        "folded",
    );
    assert!(
        run(&["report", "--top", "100", &second])
            .contains(" in java.util.zip.Deflater.init from Holds.deflaters(Holds.java:")
    );

    let [first, second] = [first, second].map(|name| scene.path(&name).into_os_string());
    let diff = hprofrs_json(["diff".into(), first, second, "--by".into(), "native".into()]);
    let rows = diff["diff"]["rows"].as_array().unwrap();
    let row =
        rows.iter().find(|row| row["name"] == "malloc in java.util.zip.Deflater.init from Holds.deflaters");
    assert_near(row.and_then(|row| row["after"].as_f64()).unwrap_or(0.0), SITE, MARGIN, &format!("{rows:?}"));
}
