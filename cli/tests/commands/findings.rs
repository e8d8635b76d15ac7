//! Which sentences a report opens with, for runs whose story is known.

use std::process::Command;
use std::time::UNIX_EPOCH;

use hprofrs_model::*;
use hprofrs_test_support::Running;

use crate::fixtures::{Builder, Folder, START_MS, assert_says};

const MIB: u64 = 1 << 20;
const SECONDS: u64 = 100;
const CODEC: &str = "a.App.main:5 a.Codec.open:41 java.util.zip.Deflater.<init>:201 java.util.zip.Deflater.init <native>.malloc";

/// A run that is at rest in 400 MiB, of which the heap has 200 and may have 1024, but for what `change` does each second.
fn run(limit: Option<(Enforcer, u64)>, change: impl Fn(u64, &mut Moment)) -> Builder {
    let mut builder = Builder::new("run").second(&[("a.App.main:5", 1)]);
    let memory = limit.map(|(enforcer, mib)| MemoryLimit { enforcer, bytes: mib * MIB });
    builder.run.set_limits(Limits { memory, heap_bytes: Some(1024 * MIB), ..Limits::default() });
    for second in 1..=SECONDS {
        let span = Span { start_ms: START_MS + (second - 1) * 1000, end_ms: START_MS + second * 1000 };
        let parts = [(Part::Heap, 200), (Part::Metaspace, 100), (Part::Malloc, 60), (Part::Files, 40)];
        let mut moment = Moment {
            time_ms: span.end_ms,
            parts: parts.into_iter().map(|(part, mib)| (part, mib * MIB)).collect(),
            heap_after_gc_bytes: Some(100 * MIB),
            threads: Some(40),
            classes: Some(9000),
            ..Moment::default()
        };
        change(second, &mut moment);
        builder.run.gauges.push(Gauge {
            span,
            gc_pause_us: Some(0),
            memory: Some(moment.into()),
            ..Gauge::default()
        });
    }
    builder
}

fn growing(limit: Option<(Enforcer, u64)>, part: Part, mib_a_second: u64) -> Builder {
    run(limit, |second, moment| moment.parts[part] += second * mib_a_second * MIB)
}

/// A cache that is full after a second, and stacks that gain so many MiB in each.
fn with_level(mut builder: Builder, measure: Measure, cache_mib: u64, leaks: &[(&str, u64)]) -> Builder {
    let mut add = |second, trace, mib| {
        let site = builder.place(Some("malloc"), trace);
        let slice = builder.slice(measure, Some(second));
        slice.head.liveness = Some(Liveness::LastGc);
        slice.rows.add(site, Values::new(mib * MIB, 1));
    };
    add(0, "a.App.main:3 a.Cache.fill:9", cache_mib);
    (0..SECONDS).for_each(|second| leaks.iter().for_each(|&(trace, mib)| add(second, trace, mib)));
    builder
}

fn findings(builder: Builder) -> Vec<String> {
    let report = Folder::with(builder).report("app.hprof");
    let describe = |it: &serde_json::Value| {
        format!("{}: {}", it["kind"].as_str().unwrap(), it["text"].as_str().unwrap())
    };
    report["findings"].as_array().into_iter().flatten().map(describe).collect()
}

const YARN: Option<(Enforcer, u64)> = Some((Enforcer::Yarn, 2000));
const CGROUP: Option<(Enforcer, u64)> = Some((Enforcer::CgroupV2, 2048));

fn codec_leak() -> Builder {
    with_level(growing(CGROUP, Part::Malloc, 16), Measure::Native, 0, &[(CODEC, 12), ("a.App.main:6", 4)])
        .killed()
}

#[test]
fn a_kill_is_explained_down_to_the_line() {
    let text = "Killed at 1.95 of 2.00 GiB. Native memory grew by 16.00 MiB a second, to 1.62 GiB; \
                75% of it is held from Deflater.<init>, called at a.Codec.open(Source.java:41).";
    let folder = Folder::with(codec_leak());
    assert_eq!(folder.stdout("hprofrs report app.hprof").lines().next().unwrap(), format!("* {text}"));
    let finding = &folder.report("app.hprof")["findings"][0];
    assert_eq!((&finding["kind"], &finding["fatal"]), (&"native_growth".into(), &true.into()));
    assert_eq!((&finding["stack"][3], &finding["lines"][3]), (&"a.Codec.open".into(), &41.into()));
    assert_says(
        &folder.stdout("hprofrs report app.hprof --own a.App"),
        &["Codec.open, called at a.App.main(Source.java:5)"],
    );
}

#[test]
fn what_a_shutdown_frees_is_still_blamed() {
    let end_ms = START_MS + SECONDS * 1000;
    // In a slice after the peak, and in the rows that follow the last slice.
    for span in [Span { start_ms: end_ms, end_ms: end_ms + 1000 }, Span { start_ms: end_ms, end_ms }] {
        let leak = with_level(growing(YARN, Part::Malloc, 16), Measure::Native, 0, &[(CODEC, 16)]);
        let mut builder = leak.fact(Fact::Signal, "SIGTERM");
        let (site, last) =
            (builder.place(Some("malloc"), CODEC), builder.slice(Measure::Native, Some(SECONDS)));
        last.head.span = Some(span);
        last.freed.add(site, Values::new(16 * SECONDS * MIB, SECONDS));
        let memory = Some(Moment { time_ms: span.end_ms, ..Moment::default() }.into());
        builder.run.gauges.extend((span.end_ms > end_ms).then(|| Gauge { span, memory, ..Gauge::default() }));
        assert_says(
            &findings(builder)[0],
            &["Stopped by SIGTERM at 1.95", "100% of it is held", "a.Codec.open"],
        );
    }
}

/// The leak's profile from another machine, whose last slice ended so many seconds ago.
fn leak_of_late(seconds_ago: u64) -> Builder {
    let mut builder = codec_leak().fact(Fact::Host, "elsewhere").fact(Fact::Pid, "7");
    let now_ms = UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    let shift = |time: &mut u64| *time = *time - START_MS + now_ms - 1000 * (SECONDS + seconds_ago);
    let Run { sections, gauges, .. } = &mut builder.run;
    gauges
        .iter_mut()
        .flat_map(|gauge| &mut gauge.memory)
        .for_each(|moment| shift(&mut std::sync::Arc::make_mut(moment).time_ms));
    let spans = sections.iter_mut().flat_map(|section| &mut section.head.span);
    for span in spans.chain(gauges.iter_mut().map(|gauge| &mut gauge.span)) {
        shift(&mut span.start_ms);
        shift(&mut span.end_ms);
    }
    builder
}

#[test]
fn a_fresh_copy_from_another_machine_is_no_death() {
    for (seconds_ago, state, opening) in
        [(2, "killed_or_running", "Last seen at 1.95"), (60, "killed", "Killed at 1.95")]
    {
        let report = Folder::with(leak_of_late(seconds_ago)).report("app.hprof");
        let finding = &report["findings"][0];
        assert_eq!(
            (&report["runs"][0]["state"], &finding["fatal"]),
            (&state.into(), &(state == "killed").into())
        );
        assert_says(finding["text"].as_str().unwrap(), &[opening, "a.Codec.open"]);
    }
}

#[test]
fn only_a_recent_slice_in_a_pipe_is_a_sign_of_life() {
    for (seconds_ago, is_fatal) in [(0, false), (3600, true)] {
        let finding = &Folder::with(leak_of_late(seconds_ago)).report("- < <(cat app.hprof)")["findings"][0];
        assert_eq!(finding["fatal"], is_fatal);
        assert_says(finding["text"].as_str().unwrap(), &["Last seen at 1.95 of 2.00 GiB", "a.Codec.open"]);
    }
}

#[test]
fn a_fresh_copy_without_a_limit_keeps_its_whole_finding() {
    let mut builder = leak_of_late(1);
    builder.run.set_limits(Limits::default());
    let report = Folder::with(builder.fact(Fact::Host, "elsewhere").fact(Fact::Pid, "7")).report("app.hprof");
    assert_says(
        report["findings"][0]["text"].as_str().unwrap(),
        &["Last seen with 1.95 GiB resident. Native memory grew", "a.Codec.open(Source.java:41)"],
    );
}

#[test]
fn a_fresh_copy_from_this_machine_is_killed_once_its_process_is_gone() {
    let mut process = Running::start(Command::new("sleep").arg("600"));
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    let folder = Folder::with(
        leak_of_late(1).fact(Fact::Host, host.trim()).fact(Fact::Pid, &process.pid().to_string()),
    );
    assert_eq!(folder.report("app.hprof")["runs"][0]["state"], "killed_or_running");
    process.signal(libc::SIGKILL);
    process.wait_for_end();
    assert_says(&folder.stdout("hprofrs report app.hprof"), &["* Killed at 1.95"]);
}

#[test]
fn each_use_of_memory_is_told_apart() {
    let signalled = |builder: Builder| builder.fact(Fact::Signal, "SIGTERM");
    let roomy = |mut builder: Builder| {
        builder.run.facts.insert(Fact::MaxHeap, (1900 * MIB).to_string());
        builder
    };
    for (builder, expected) in [
        (
            signalled(growing(YARN, Part::Other, 17)),
            "native_growth: Stopped by SIGTERM at 2.05 of 1.95 GiB. Native memory grew by 17.00 MiB a second, to 1.72 GiB; \
             heap=native would name the line.",
        ),
        (
            growing(None, Part::DirectBuffers, 5).killed(),
            "direct_buffers: Killed with 900.00 MiB resident. Direct buffers grew by 5.00 MiB a second, to 500.00 MiB; \
             heap=native would name the line.",
        ),
        (
            run(None, |_, it| it.parts[Part::MallocRetained] = 400 * MIB).fact(Fact::Allocator, "glibc"),
            "allocator_retention: The allocator (glibc) keeps 400.00 MiB that the program has freed, 50% of resident memory; \
             try MALLOC_ARENA_MAX=2, or jemalloc.",
        ),
        (
            roomy(run(CGROUP, |_, it| it.parts[Part::Heap] = 1840 * MIB)).killed(),
            "heap_too_large: Killed at 1.99 of 2.00 GiB. A heap of up to 1.86 GiB and 200.00 MiB beside it do not fit the \
             2.00 GiB of its cgroup (v2); lower -Xmx or raise the limit.",
        ),
        (
            run(YARN, |second, it| it.children_bytes = Some(second * 16 * MIB)).killed(),
            "child_processes: Killed at 1.95 of 1.95 GiB. Processes that the JVM started, such as Python workers, held \
             1.56 GiB, and the JVM 400.00 MiB.",
        ),
        (
            run(CGROUP, |_, it| it.rest_bytes = Some(1600 * MIB)).killed(),
            "memory_limit: Killed at 1.95 of 2.00 GiB. The largest parts were the rest of the container (1.56 GiB), \
             Java heap (200.00 MiB), Metaspace (100.00 MiB).",
        ),
        (
            run(None, |second, it| it.threads = Some(20 * second as u32)),
            "thread_growth: Threads grew by 20 a second, to 2,000, with 0 B of thread stacks; heap=native would name the line.",
        ),
        (
            run(None, |second, it| it.classes = Some(1000 * second as u32))
                .fact(Fact::OutOfMemory, "metaspace"),
            "class_growth: Ran out of Metaspace. Loaded classes grew by 1,000 a second, to 100,000, with 100.00 MiB of \
             Metaspace; heap=native would name the line.",
        ),
        (
            run(None, |second, it| it.heap_after_gc_bytes = Some(10 * second * MIB)),
            "heap_growth: The heap after collections grew by 10.00 MiB a second, to 1000.00 MiB of 1.00 GiB; heap=sites would \
             name the line.",
        ),
        (
            with_level(run(None, |_, _| ()), Measure::Live, 500, &[("a.App.main:4 a.Sessions.add:7", 2)]),
            "heap_growth: Live objects grew by 2.00 MiB a second, to 700.00 MiB of 1.00 GiB; 100% of it was allocated by \
             a.Sessions.add(Source.java:7).",
        ),
    ] {
        assert_eq!(findings(builder), [expected]);
    }
}

#[test]
fn pauses_throttling_and_a_lock_have_their_figures() {
    let mut builder = run(None, |_, _| ()).lock("a.Gate", "a.Worker.run:9", 500, 300_000);
    let holder =
        builder.place(Some("a.Gate"), "a.App.main:8 a.Gate.refresh:22 <lock>.held java.lang.Thread.sleep");
    builder.slice(Measure::Holders, None).rows.add(holder, Values::new(290_000_000_000, 29));
    builder.run.facts.insert(Fact::CpuQuota, "1500".into());
    builder.run.gauges.iter_mut().for_each(|gauge| gauge.throttled_us = Some(400_000));
    builder.run.gauges[80..].iter_mut().for_each(|gauge| gauge.gc_pause_us = Some(900_000));
    let expected = [
        "gc_time: Garbage collection paused the program for 60% of the last 30.00 s; heap=sites would name the line.",
        "cpu_throttling: The CPU quota of 1.5 cores held threads back for 40.00 s in 1.7 min, summed over CPUs; 100% of the \
         CPU time went to a.App.main(Source.java:5).",
        "contended_lock: Threads waited 5.0 min in 1.7 min for a lock of class a.Gate, 3.0 of them at a time; 100% of that \
         time it was held in a.Gate.refresh(Source.java:22).",
    ];
    assert_eq!(findings(builder), expected);
}

#[test]
fn what_only_looks_like_trouble_gets_no_finding() {
    let many_origins = [("a.Parser.tree:1", 1), ("a.Types.enter:2", 1), ("a.Names.add:3", 1)];
    for (what, builder) in [
        ("a kill far from the limit", run(YARN, |_, _| ()).killed()),
        ("a kill with no limit", run(None, |_, _| ()).killed()),
        (
            "YARN ends a full container",
            run(Some((Enforcer::Yarn, 1400)), |_, it| it.parts[Part::Heap] = 1024 * MIB).killed(),
        ),
        ("a heap that is touched", growing(YARN, Part::Heap, 8)),
        ("a warm-up", run(None, |second, it| it.parts[Part::Malloc] += second.min(20) * 5 * MIB)),
        (
            "buffers that are collected",
            run(None, |second, it| it.parts[Part::DirectBuffers] = (second - 1) % 20 * 10 * MIB),
        ),
        ("a large pool", run(None, |second, it| it.threads = Some(200 * second.min(10) as u32))),
        ("a compiler's heap", with_level(run(None, |_, _| ()), Measure::Live, 0, &many_origins)),
        ("a cache", with_level(run(None, |_, _| ()), Measure::Live, 600, &[])),
        (
            "loading classes",
            run(None, |_, _| ()).lock("java.lang.Object", "java.lang.ClassLoader.loadClass", 9, 300_000),
        ),
    ] {
        assert_eq!(findings(builder), [""; 0], "{what}");
    }
}

#[test]
fn a_job_says_how_many_tasks_died_alike_in_at_most_five_findings() {
    let folder = Folder::new();
    let leaks = (0..6).map(|line| {
        let trace = format!("a.Other.run:{}", line + 1);
        with_level(growing(None, Part::Malloc, 2), Measure::Native, 0, &[(&trace, 2)])
    });
    let others = [run(YARN, |_, _| ()), run(None, |second, it| it.threads = Some(20 * second as u32))];
    for (index, mut builder) in leaks.chain(others).chain([(); 3].map(|()| codec_leak())).enumerate() {
        builder.run.id = Some(index.to_string());
        folder.save(&format!("job/{index:02}.hprof"), builder.fact(Fact::Executor, &index.to_string()));
    }
    let report = folder.report("job");
    let findings = report["findings"].as_array().unwrap();
    let kinds = Vec::from_iter(findings.iter().map(|finding| finding["kind"].as_str().unwrap()));
    assert_eq!(kinds, ["native_growth", "native_growth", "native_growth", "native_growth", "thread_growth"]);
    assert_says(
        findings[0]["text"].as_str().unwrap(),
        &["3 of 11 tasks died alike, such as executor 8: Killed at", "a.Codec.open"],
    );
    assert_eq!(findings[0]["tasks"], serde_json::json!(["executor 8", "executor 9", "executor 10"]));
}
