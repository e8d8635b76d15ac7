//! `monitor=y`: blocked time against the program's own clock, holders, deadlocks, and the text sections.

use hprofrs_jvm_tests::{Scene, assert_near, share_margin, side_by_side};
use hprofrs_test_support::{Finished, Jdk, Running, finish, hotspot, hotspots, hprofrs, jdks};
use serde_json::Value;

/// JDK 21 pins a virtual thread to its carrier in `synchronized` code.
const CARRIERS: &str = "-Djdk.virtualThreadScheduler.parallelism=8";
const WAITS_OF_EACH_KIND: f64 = 12.0;

/// Each JVM with platform threads, and those that have them with virtual ones. The programs mostly sleep.
fn on_every_kind_of_thread(test: impl Fn(&Jdk, &str) + Sync) {
    for (oldest, threads) in [(8, "platform"), (21, "virtual")] {
        side_by_side(jdks(oldest), |jdk| test(jdk, threads));
    }
}

fn rows_under<'a>(report: &'a Value, method: &str) -> Vec<&'a Value> {
    let rows = report["locks"].as_array().expect("the report has locks").iter();
    rows.filter(|row| row["stack"].as_array().unwrap().iter().any(|name| name == method)).collect()
}

fn assert_contention_measured(jdk: &Jdk, report: &Value, ran: &Finished) {
    for (method, class, top) in [
        ("viaMonitor", "Contended$Gate", "Contended.viaMonitor"),
        ("viaLock", "ReentrantLock$NonfairSync", "ReentrantLock.lock"),
        ("viaTryLock", "ReentrantLock$NonfairSync", "ReentrantLock.tryLock"),
        ("viaReadLock", "ReentrantReadWriteLock$NonfairSync", "ReadLock.lock"),
        ("viaStampedLock", "StampedLock", "StampedLock.acquireWrite"),
        ("viaSemaphore", "Semaphore$NonfairSync", "Semaphore.acquire"),
    ] {
        if method == "viaStampedLock" && jdk.version == 8 {
            continue;
        }
        let ends_with = |name: &Value, end| name.as_str().unwrap().ends_with(end);
        let mut rows = rows_under(report, &format!("Contended.{method}"));
        rows.retain(|row| ends_with(&row["class"], class) && ends_with(&row["stack"][0], top));
        let sum = |figure| rows.iter().map(|row| row[figure].as_f64().unwrap()).sum::<f64>();
        // The agent's clock starts after the spin and stops before the body, so the program can bound it both ways.
        let bounds = ran.value(&format!("{method}.least"))..=ran.value(&format!("{method}.most"));
        assert!(bounds.contains(&sum("ms")), "{jdk} {method}: {} is not in {bounds:?}", sum("ms"));
        // A thread that is woken in vain waits again.
        assert!((1.0..=3.0).contains(&(sum("count") / WAITS_OF_EACH_KIND)), "{jdk} {method}: {rows:?}");
    }
    let idle = rows_under(report, "Contended.idle");
    assert!(idle.iter().all(|row| row["ms"].as_f64() < Some(40.0)), "{jdk}: {idle:?}");
    assert_holders_add_up(jdk, report);
}

fn rows_of_class<'a>(report: &'a Value, key: &str, class: &str) -> Vec<&'a Value> {
    let rows = report[key].as_array().unwrap_or_else(|| panic!("the report has no {key}")).iter();
    rows.filter(|row| row["class"].as_str().unwrap().ends_with(class)).collect()
}

/// Of the rows with a frame that starts so.
fn sum_under(rows: &[&Value], frame: &str, figure: &str) -> f64 {
    let has_frame = |row: &&&Value| {
        row["stack"].as_array().unwrap().iter().any(|it| it.as_str().unwrap().starts_with(frame))
    };
    rows.iter().filter(has_frame).map(|row| row[figure].as_f64().unwrap()).sum()
}

fn assert_holders_add_up(jdk: &Jdk, report: &Value) {
    for class in rows_of_class(report, "locks", "").iter().map(|row| row["class"].as_str().unwrap()) {
        let total =
            |key| rows_of_class(report, key, class).iter().map(|row| row["ms"].as_f64().unwrap()).sum();
        assert_near(total("holders"), total("locks"), 0.001, &format!("{jdk}: the holders of {class}"));
    }
}

/// `class` names a case of `Holding`.
fn assert_holders_found(jdk: &Jdk, report: &Value, ran: &Finished, class: &str) {
    let rows = rows_of_class(
        report,
        "holders",
        &format!("{}{class}", if class == "StampedLock" { '.' } else { '$' }),
    );
    let of_both = |figure| ["Holding.major", "Holding.minor"].map(|method| sum_under(&rows, method, figure));
    let ([major, minor], samples) = (of_both("ms"), of_both("count").iter().sum::<f64>());
    let [held_major, held_minor] = ["major", "minor"].map(|method| ran.value(&format!("{class}.{method}")));
    let (what, truth) = (format!("{jdk} {class}: {rows:?}"), held_major / (held_major + held_minor));
    // On a crowded machine one stop of the world can take so long that it uses up a whole run's allowance.
    let needs_stops = ["Slow", "Quick"].contains(&class) && (jdk.version < 16 || jdk.is_openj9);
    assert!(needs_stops || samples >= 20.0, "{what}");
    // Samples differ in weight, about as their gaps do, which makes them worth half as many.
    if samples > 0.0 {
        assert_near(
            major / (major + minor),
            truth,
            share_margin(truth, samples / 2.0) + 2.0 / samples,
            &what,
        );
    }
    assert!(samples < 120.0 || minor > 0.0, "{what}");
    assert_eq!(
        ["Holding.innocent", "Holding.bystander"]
            .map(|it| sum_under(&rows, it, "count") <= 1.0 + samples / 50.0),
        [true; 2],
        "{what}"
    );
    assert!(sum_under(&rows, "<lost>", "count") <= 8.0 + samples / 2.0, "{what}");
}

#[test]
fn long_holds_are_laid_to_their_threads_and_lines() {
    let source = include_str!("../programs/locks/Holding.java");
    let line = 1 + source.lines().position(|line| line.ends_with("// held here")).unwrap();
    on_every_kind_of_thread(|jdk, threads| {
        let (scene, file) = (Scene::default(), if jdk.version % 4 == 1 { "a.txt" } else { "a.hprof" });
        let arguments = format!("{CARRIERS} {} Holding {threads} Slow FairSync", log_of_stops(jdk));
        let ran = scene.run(jdk, "locks", &format!("monitor=y,file={file}"), &arguments);
        let report = scene.report(file);
        assert_holders_add_up(jdk, &report);
        let needs_stops = jdk.is_openj9 || jdk.version < 16 || jdk.version < 22 && threads == "virtual";
        assert_few_stops(jdk, &scene, &report, needs_stops);
        for class in ["Slow", "FairSync"] {
            assert_holders_found(jdk, &report, &ran, class);
            let mut rows = rows_of_class(&report, "holders", &format!("${class}"));
            rows.retain(|row| sum_under(&[row], "Holding.major", "ms") > 0.0);
            let thread = if threads == "virtual" { "<virtual threads>" } else { "hog" };
            assert_eq!(rows[0]["thread"], thread, "{jdk}: {rows:?}");
            assert!(needs_stops || sum_under(&rows, "java.lang.Thread.sleep", "ms") > 0.0, "{jdk}: {rows:?}");
        }
        let text = finish(hprofrs().arg("report").arg(scene.path(file))).succeeded().stdout;
        let table = text.split("Holders by time that others waited, estimated").nth(1).expect(&text);
        assert!(table.contains(&format!("  Holding.major(Holding.java:{line})\n")), "{jdk}: {text}");
    });
}

#[test]
fn many_short_holds_are_shared_out_with_few_stops_of_the_world() {
    for jdk in jdks(8) {
        let (scene, threads) = (Scene::default(), if jdk.version >= 24 { "virtual" } else { "platform" });
        let cases = ["Quick", "NonfairSync", "StampedLock"];
        let cases = &cases[..if jdk.version == 8 { 2 } else { 3 }];
        let log = log_of_stops(jdk);
        let arguments = format!("{CARRIERS} {log} Holding {threads} {}", cases.join(" "));
        let ran = scene.run(jdk, "locks", "monitor=y,file=a.hprof", &arguments);
        let report = scene.report("a.hprof");
        assert_holders_add_up(jdk, &report);
        cases.iter().for_each(|class| assert_holders_found(jdk, &report, &ran, class));
        assert_few_stops(jdk, &scene, &report, jdk.version < 16);
    }
}

fn log_of_stops(jdk: &Jdk) -> &'static str {
    if jdk.version == 8 || jdk.is_openj9 { "" } else { "-Xlog:safepoint:file=stops.log" }
}

fn assert_few_stops(jdk: &Jdk, scene: &Scene, report: &Value, stacks_need_them: bool) {
    if log_of_stops(jdk).is_empty() {
        return;
    }
    let is_ours = |line: &&str| line.contains("StackTrace") || line.contains("MonitorUsage");
    let stops = scene.text("stops.log").lines().filter(is_ours).count();
    // The search for deadlocks stops the world for a wait that has lasted a quarter of a second.
    let seconds = report["runs"][0]["elapsed_ms"].as_f64().unwrap() / 1000.0;
    let most = 4.0 * seconds + if stacks_need_them { 101.0 + 10.0 * seconds } else { 0.0 };
    assert!(stops as f64 <= most, "{jdk}: {stops} stops in {seconds} s");
}

/// Its holders are virtual threads where the JVM has them, of which HotSpot tells a late agent least.
#[test]
fn an_attach_finds_holders() {
    let jdks = jdks(8).into_iter().filter(|jdk| jdk.is_openj9 || [8, 21, 25].contains(&jdk.version));
    side_by_side(jdks, |jdk| {
        let (scene, threads) = (Scene::default(), if jdk.version >= 21 { "virtual" } else { "platform" });
        let mut java = Running::start(
            jdk.java("locks").current_dir(scene.folder()).args([CARRIERS, "Holding", threads]),
        );
        java.wait_for_output("ready");
        let attach = attach_to(&java, &scene, "a.hprof");
        for class in ["Slow", "FairSync"] {
            java.send_line(class);
            java.wait_for_output(&format!("{class}.done"));
        }
        attach.signal(libc::SIGINT);
        let (ran, report) = (Finished { stdout: java.stdout(), ..attach.wait() }, scene.report("a.hprof"));
        assert_holders_add_up(jdk, &report);
        ["Slow", "FairSync"].into_iter().for_each(|class| assert_holders_found(jdk, &report, &ran, class));
    });
}

fn attach_to(java: &Running, scene: &Scene, file: &str) -> Running {
    let mut attach = hprofrs();
    attach
        .args(["attach", &java.pid().to_string(), "-d", "1h", "--agent", "monitor=y", "-o"])
        .arg(scene.path(file));
    let mut attach = Running::start(&mut attach);
    attach.wait_until("the start", |attach| attach.stderr().contains("profiling JVM"));
    attach
}

/// Each deadlock as sorted lines of thread, kind of lock, class and holder.
fn deadlocks(report: &Value) -> Vec<String> {
    let threads = report["deadlocks"].as_array().into_iter().flatten().flat_map(|deadlock| {
        assert_eq!(deadlock["threads"].as_array().unwrap().len(), 2);
        deadlock["threads"].as_array().unwrap()
    });
    let mut lines = Vec::from_iter(threads.map(|thread| {
        assert!(thread["stack"].as_array().unwrap()[..2].contains(&"Deadlocked.hold".into()), "{thread}");
        let line = ["name", "kind", "class", "held_by"].map(|key| thread[key].as_str().unwrap()).join(" ");
        line.replace("java.util.concurrent.locks.", "")
    }));
    lines.sort();
    lines
}

const DEADLOCKS: [&str; 6] = [
    "locks-0 concurrent ReentrantLock$FairSync locks-1",
    "locks-1 concurrent ReentrantLock$NonfairSync locks-0",
    "mixed-0 concurrent ReentrantLock$NonfairSync mixed-1",
    "mixed-1 monitor Deadlocked$Left mixed-0",
    "monitors-0 monitor Deadlocked$Right monitors-1",
    "monitors-1 monitor Deadlocked$Left monitors-0",
];

fn count_in_file(scene: &Scene, name: &str, text: &str) -> usize {
    String::from_utf8_lossy(&std::fs::read(scene.path(name)).unwrap_or_default()).matches(text).count()
}

#[test]
fn known_contention_of_every_kind_is_measured_within_the_programs_own_bounds() {
    let source = include_str!("../programs/locks/Contended.java");
    let line = 1 + source.lines().position(|line| line.ends_with("// blocks here")).unwrap();
    on_every_kind_of_thread(|jdk, threads| {
        let (scene, file) = (Scene::default(), if jdk.version % 4 == 1 { "a.hprof" } else { "a.txt" });
        // The launcher of JDK 8 fails these checks by itself.
        let checks = if jdk.version > 8 { "-Xcheck:jni" } else { "" };
        let arguments = format!("{checks} {CARRIERS} Contended {threads}");
        let ran = scene.run(jdk, "locks", &format!("monitor=y,file={file}"), &arguments);
        let messages = ran.stderr.lines().filter(|line| !line.contains("JNI check utility installed"));
        assert_eq!((ran.stdout.lines().count(), messages.count()), (12, 1), "{ran:?}");
        let report = scene.report(file);
        assert_contention_measured(jdk, &report, &ran);
        assert_eq!(rows_under(&report, "Contended.viaMonitor")[0]["lines"][0], line, "{jdk}");
        assert_eq!((deadlocks(&report).len(), &report["warnings"]), (0, &Value::Array(Vec::new())), "{jdk}");
        scene.assert_whole(file);
        finish(hprofrs().arg("view").arg(scene.path(file)).arg("-o").arg(scene.path("page.html")))
            .succeeded();
    });
}

#[test]
fn deadlocks_and_their_time_are_in_the_file_of_a_killed_jvm() {
    on_every_kind_of_thread(|jdk, threads| {
        let (scene, file) = (Scene::default(), if jdk.version % 4 == 1 { "a.txt" } else { "a.hprof" });
        let arguments = format!("{CARRIERS} Deadlocked {threads}");
        let mut java =
            Running::start(&mut scene.java(jdk, "locks", &format!("monitor=y,file={file}"), &arguments));
        java.wait_until("three deadlocks", |_| count_in_file(&scene, file, "hprofrs:deadlock=") >= 3);
        java.signal(libc::SIGKILL);
        java.wait().exited_with(137);
        let report = scene.report(file);
        assert_eq!(deadlocks(&report), DEADLOCKS, "{jdk} {threads}");
        let blocked_ms: f64 =
            rows_under(&report, "Deadlocked.hold").iter().filter_map(|row| row["ms"].as_f64()).sum();
        assert!(blocked_ms >= 3.0 * 250.0, "{jdk} {threads}: {blocked_ms}");
        assert_holders_add_up(jdk, &report);
        let text = finish(hprofrs().arg("report").arg(scene.path(file))).succeeded().stdout;
        let line = "\"monitors-0\" waits for the monitor of a Deadlocked$Right, held by \"monitors-1\"";
        assert!(text.contains(line) && text.contains("Locks by time blocked"), "{text}");
    });
}

#[test]
fn each_attach_finds_older_deadlocks_and_times_new_waits() {
    let jdks = jdks(8).into_iter().filter(|jdk| jdk.is_openj9 || [8, 25].contains(&jdk.version));
    side_by_side(jdks, |jdk| {
        let scene = Scene::default();
        let mut java = Running::start(jdk.java("locks").current_dir(scene.folder()).arg("Deadlocked"));
        java.wait_for_output("deadlocked");
        for file in ["first.hprof", "second.txt"] {
            let attach = attach_to(&java, &scene, file);
            java.send_line(file);
            java.wait_for_output(&format!("done {file}"));
            attach.signal(libc::SIGINT);
            let ran = Finished { stdout: java.stdout(), ..attach.wait() };
            let report = scene.report(file);
            assert_eq!(deadlocks(&report), DEADLOCKS, "{jdk}");
            assert_contention_measured(jdk, &report, &ran);
            assert!(report["warnings"].to_string().contains("already blocked"), "{jdk}");
        }
        java.send_line("unprofiled");
        assert!(java.wait().succeeded().stdout.ends_with("done unprofiled\n"));
    });
}

fn thread_id<'a>(text: &'a str, name: &str) -> &'a str {
    text.split(&format!(", name=\"{name}\"")).next().unwrap().rsplit(' ').next().unwrap()
}

/// As MONITOR DUMP has it.
fn status_of<'a>(text: &'a str, name: &str) -> &'a str {
    let start = format!("    THREAD {}, trace ", thread_id(text, name));
    text.lines().find(|line| line.starts_with(&start)).unwrap().rsplit_once(", status: ").unwrap().1
}

#[test]
fn the_monitor_dump_shows_who_holds_what_and_who_waits() {
    for jdk in jdks(8) {
        let scene = Scene::default();
        let ran = scene.run(jdk, "locks", "monitor=y,thread=y,file=a.txt", "Deadlocked");
        let text = scene.text("a.txt");
        let (holder, waiter) = (thread_id(&text, "monitors-1"), thread_id(&text, "monitors-0"));
        let monitor = format!(
            "    MONITOR LDeadlocked$Right;\n\towner: thread {holder}, entry count: 1\n\
             \twaiting to enter: thread {waiter}\n\twaiting to be notified:\n"
        );
        assert!(text.contains(&monitor), "{jdk}: {text}\n{ran:?}");
        assert_eq!(["monitors-0", "locks-0"].map(|name| status_of(&text, name)), ["MW", "CW"], "{jdk}");
    }
}

#[test]
fn the_monitor_dump_says_who_is_in_native_code_interrupted_or_suspended() {
    for jdk in hotspots(8) {
        let scene = Scene::default();
        scene.run(jdk, "locks", "monitor=y,thread=y,file=a.txt", "Flagged");
        let text = scene.text("a.txt");
        let suspended = if jdk.version < 20 { "S|SL" } else { "SL" };
        let threads =
            [("native", "native|R"), ("interrupted", "intr|MW"), ("suspended", suspended), ("plain", "SL")];
        for (name, status) in threads {
            assert_eq!(status_of(&text, name), status, "{jdk}: {name}");
        }
    }
}

#[test]
fn a_restless_program_has_no_deadlock_and_bounded_wait_lines() {
    let Some(jdk) = hotspot(21) else { return };
    let scene = Scene::default();
    let ran = scene.run(jdk, "locks", "monitor=y,file=a.txt,flush=0.1", "Restless");
    assert_eq!(ran.value("count"), 12_000.0);
    let (report, lines) = (scene.report("a.txt"), count_in_file(&scene, "a.txt", "\nWAIT: "));
    assert_eq!((deadlocks(&report).len(), lines), (0, 25_000));
    assert!(report["runs"][0]["losses"]["wait_lines"].as_u64() >= Some(5000), "{}", report["runs"]);
}

#[test]
fn profiling_can_stop_while_threads_are_parked() {
    let Some(jdk) = hotspot(17) else { return };
    let scene = Scene::default();
    let ran = scene.run(jdk, "locks", "monitor=y,duration=1,file=part.hprof", "Contended");
    assert_eq!(ran.stdout.lines().count(), 12);
    assert_eq!(scene.report("part.hprof")["runs"][0]["facts"]["ended"], "stopped");
}

/// The JDK itself loses a hold in each round until `unlock` is compiled into its caller, and release 8 also after that.
#[test]
fn a_watched_lock_is_released_at_the_very_end_of_the_stack() {
    const ARGUMENTS: &str = "-Xss256k -Xbatch -XX:-TieredCompilation Overflowing 60";
    let Some(jdk) = hotspot(21) else { return };
    let alone = finish(jdk.java("locks").args(ARGUMENTS.split(' '))).succeeded().value("left");
    let watched = Scene::default().run(jdk, "locks", "monitor=y", ARGUMENTS).value("left");
    assert!(alone < 10.0 && watched < alone + 10.0, "{watched} holds stayed, and {alone} without the agent");
}
