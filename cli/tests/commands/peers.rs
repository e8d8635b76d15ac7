//! Counts by stack, as we read them and as other readers do. A stack is `root;leaf`, without made-up frames.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use hprofrs_model::{Fact, Measure, Profile, Site, Symbols, Values, names};
use hprofrs_reader::Scanner;
use hprofrs_test_support::{Jdk, finish, hotspot, skip, tool, tools_dir, workspace};

pub type Counts = BTreeMap<String, u64>;

const QUICK: [&str; 2] = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"];

pub fn read(file: &Path) -> Profile {
    let parsed =
        Scanner::default().scan(&[file], |found| Err(Box::new(found.parse()))).expect_err("a profile");
    assert_eq!(parsed.problems, [], "{}", file.display());
    parsed.profile
}

fn sum(rows: impl IntoIterator<Item = (String, u64)>) -> Counts {
    let mut counts = Counts::new();
    rows.into_iter()
        .filter(|row| row.1 > 0)
        .for_each(|(key, count)| *counts.entry(key).or_default() += count);
    counts
}

#[derive(Clone, Copy, PartialEq)]
enum Spelling {
    /// With the thread, the lines, and a C function's library.
    Print,
    /// With a C function's library.
    Jmc,
    /// With the class of the object.
    Converter,
    Go,
}

fn spell(symbols: &Symbols, site: Site, spelling: Spelling) -> String {
    let frames = symbols.frames_of(site.trace).iter().rev().filter_map(|&frame| {
        let (frame, class) = (symbols.frame(frame), symbols.class_at(frame));
        let (name, library) =
            (symbols.name(symbols.method(frame.method).name), symbols.source_file(frame.method));
        let name = match (class, spelling) {
            (names::TRUNCATED_CLASS | names::WAITING_CLASS, _) => return None,
            (names::LOST_CLASS, _) if name == "no_stack" => return None,
            (names::NATIVE_CLASS, Spelling::Go) => format!("[{name}]").replace("[unknown]", "<unknown>"),
            (names::NATIVE_CLASS | names::LOST_CLASS, Spelling::Converter) => name.to_owned(),
            (names::NATIVE_CLASS | names::LOST_CLASS, _) => format!("{library}.{name}"),
            _ => symbols.qualified_name(frame.method),
        };
        let line = frame.line.number().filter(|_| spelling == Spelling::Print);
        Some(line.map_or(name.clone(), |line| format!("{name}:{line}")))
    });
    let thread = symbols.trace(site.trace).thread.filter(|_| spelling == Spelling::Print);
    let thread = thread.map(|thread| names::pool_name(symbols.thread_name(thread)));
    let class =
        site.class.filter(|_| spelling == Spelling::Converter).map(|class| symbols.name(class).to_owned());
    tidy(&Vec::from_iter(thread.into_iter().chain(frames).chain(class)).join(";"))
}

fn tidy(stack: &str) -> String {
    stack.replace('/', ".")
}

fn ours(profile: &Profile, measure: Measure, spelling: Spelling, figure: impl Fn(Values) -> u64) -> Counts {
    let rows =
        profile.runs.iter().flat_map(|run| run.sections_of(measure)).flat_map(|section| section.rows.iter());
    sum(rows.map(|(site, values)| (spell(&profile.symbols, site, spelling), figure(values))))
}

#[track_caller]
fn assert_same(ours: &Counts, theirs: &Counts, what: &str) {
    let lone = |a: &Counts, b: &Counts| {
        format!("{:?}", a.iter().find(|(stack, count)| b.get(*stack) != Some(count)))
    };
    assert!(ours == theirs, "{what}\nours:   {}\ntheirs: {}", lone(ours, theirs), lone(theirs, ours));
}

/// The events that make up a measure whose rows count events.
struct Expected {
    measure: Measure,
    events: &'static [&'static str],
    counts: fn(Values) -> u64,
}

fn expected(profile: &Profile, has: impl Fn(&str) -> bool) -> Vec<Expected> {
    let [samples, events]: [fn(Values) -> u64; 2] = [|it| it.weight, |it| it.count];
    let recorder = profile.runs[0].fact(Fact::Recorder).unwrap();
    let has_cpu = profile.runs.iter().any(|run| run.sections_of(Measure::Cpu).next().is_some());
    let clock = if has_cpu || !recorder.starts_with("async") { Measure::Cpu } else { Measure::Wall };
    let cpu: &[&str] =
        if has("jdk.CPUTimeSample") { &["jdk.CPUTimeSample"] } else { &["jdk.ExecutionSample"] };
    let mut all = vec![
        Expected { measure: clock, events: cpu, counts: samples },
        Expected {
            measure: Measure::Locks,
            events: &["jdk.JavaMonitorEnter", "jdk.ThreadPark"],
            counts: events,
        },
    ];
    if has("jdk.ObjectAllocationSample") && !has("jdk.ObjectAllocationInNewTLAB") {
        all.push(Expected {
            measure: Measure::Allocated,
            events: &["jdk.ObjectAllocationSample"],
            counts: events,
        });
    }
    all
}

/// A park counts only if it is on a lock.
fn is_idle_park(event: &str, stack: &str) -> bool {
    let is_lock = ["ReentrantLock", "ReentrantReadWriteLock", "Semaphore", "StampedLock"]
        .iter()
        .any(|it| stack.contains(it));
    event == "jdk.ThreadPark" && !is_lock
}

/// Gives the number of events compared. The `jfr` of later JDKs hides frames, so this is that of JDK 11.
pub fn assert_as_jfr_prints(file: &Path) -> u64 {
    let Some(jdk) = hotspot(11) else { return u64::MAX };
    let wanted = "ExecutionSample,CPUTimeSample,JavaMonitorEnter,ThreadPark,ObjectAllocationSample,ObjectAllocationInNewTLAB";
    let mut jfr = jdk.tool("jfr");
    jfr.args(QUICK.map(|option| format!("-J{option}"))).args([
        "print",
        "--stack-depth",
        "9999",
        "--events",
        wanted,
    ]);
    let printed = finish(jfr.arg(file)).succeeded().stdout;
    let events = printed.split_terminator("\n}\n").filter_map(|event| {
        let (kind, body) = event.trim().split_once(" {")?;
        let field =
            |name: &str| body.lines().find_map(|line| line.trim().strip_prefix(name)?.strip_prefix(" = "));
        let thread = field("sampledThread")
            .or(field("eventThread"))
            .and_then(|it| Some(names::pool_name(it.rsplit_once('"')?.0.get(1..)?)));
        let frames =
            body.lines().rev().filter(|line| line.starts_with("    ") && line.contains('(')).map(|line| {
                let (method, number) = line.trim().rsplit_once(" line: ").unwrap_or((line.trim(), "0"));
                let name = method.rsplit_once('(').unwrap().0;
                if number == "0" { name.to_owned() } else { format!("{name}:{number}") }
            });
        let stack = tidy(&Vec::from_iter(thread.into_iter().chain(frames)).join(";"));
        (!is_idle_park(kind, field("parkedClass").unwrap_or(""))).then_some((kind, stack))
    });
    compare(file, Spelling::Print, &Vec::from_iter(events.map(|(kind, stack)| (kind, stack, 1))))
}

fn compare(file: &Path, spelling: Spelling, theirs: &[(&str, String, u64)]) -> u64 {
    let profile = read(file);
    let compared = expected(&profile, |kind| theirs.iter().any(|row| row.0 == kind)).into_iter().map(|it| {
        let theirs =
            sum(theirs.iter().filter(|row| it.events.contains(&row.0)).map(|row| (row.1.clone(), row.2)));
        assert_same(
            &ours(&profile, it.measure, spelling, it.counts),
            &theirs,
            &format!("{:?} of {file:?}", it.measure),
        );
        theirs.values().sum::<u64>()
    });
    compared.sum()
}

pub fn assert_as_mission_control_reads(file: &Path) -> u64 {
    let (Some(jdk), libraries) = (hotspot(17), tools_dir().join("jmc")) else { return u64::MAX };
    if !libraries.is_dir() {
        skip("Mission Control's parser is not installed");
        return u64::MAX;
    }
    let classes = jdk.compile(&workspace().join("jvm-tests/programs/jfr"));
    let class_path = format!("{}:{}/*", classes.display(), libraries.display());
    let mut java = jdk.tool("java");
    java.args(QUICK).args(["-cp", &class_path, "ReadWithJmc"]).arg(file).arg("stacks");
    let printed = finish(&mut java).succeeded().stdout;
    let rows = printed.lines().filter_map(|line| {
        let (kind, (stack, count)) =
            line.split_once('/').and_then(|(kind, rest)| Some((kind, rest.rsplit_once('=')?)))?;
        let is_idle = is_idle_park(kind, stack)
            || kind == "jdk.ThreadPark" && stack.contains("ConditionObject") && !stack.contains(".acquire");
        (!is_idle).then(|| (kind, tidy(stack), count.parse().unwrap()))
    });
    compare(file, Spelling::Jmc, &Vec::from_iter(rows))
}

pub fn async_profiler() -> Option<std::path::PathBuf> {
    let folder = Some(tools_dir().join("async-profiler-4.6"))
        .filter(|folder| folder.join("libasyncProfiler.so").is_file());
    folder.or_else(|| {
        skip("async-profiler 4.6 is not installed");
        None
    })
}

/// Gives the weight compared. `options` choose the measure.
pub fn assert_as_jfr_converter_folds(jdk: &Jdk, file: &Path, measure: Measure, options: &str) -> u64 {
    let Some(peer) = async_profiler() else { return u64::MAX };
    let (mut java, output) = (jdk.tool("java"), tempfile::NamedTempFile::new().unwrap());
    java.args(QUICK).arg("-jar").arg(peer.join("jfr-converter.jar")).args(["-o", "collapsed"]);
    let converted = finish(java.args(options.split_whitespace()).arg(file).arg(output.path()));
    // It reads fields by their places, so it fails on a fork of async-profiler that has added one.
    if converted.stderr.contains("invalid event size") {
        return 0;
    }
    converted.succeeded();
    let is_native = matches!(measure, Measure::Native | Measure::NativeAllocated);
    let mut theirs = sum(std::fs::read_to_string(output).unwrap().lines().map(|line| {
        let (stack, count) = line.rsplit_once(' ').unwrap();
        let frames = stack.split(';').map(|frame| frame.rsplit_once("_[").map_or(frame, |it| it.0));
        let mut frames = Vec::from_iter(frames);
        if is_native {
            frames.pop_if(|leaf| leaf.ends_with("_hook") && stack.contains(';'));
            frames.push("malloc");
        }
        (tidy(&frames.join(";")), count.parse().unwrap())
    }));
    let mut profile = read(file);
    if measure.description().is_level {
        let last = profile.runs.pop().unwrap();
        profile.runs = vec![hprofrs_model::Run { sections: vec![last.whole(measure)], ..last }];
    }
    let counts_events = measure == Measure::Locks;
    let mut ours =
        ours(&profile, measure, Spelling::Converter, |it| if counts_events { it.count } else { it.weight });
    // It drops some of the events that have no stack.
    for counts in [&mut ours, &mut theirs] {
        counts
            .retain(|stack, _| stack.contains(';') || !(stack.is_empty() || measure.description().has_class));
    }
    assert_same(&ours, &theirs, &format!("{measure:?} of {file:?}"));
    theirs.values().sum()
}

/// Gives the weight compared.
pub fn assert_as_go_reads(file: &Path, measure: Measure, sample_type: &str) -> u64 {
    let Some(go) = tool("go") else { return u64::MAX };
    let unit = if measure.is_samples() {
        "-unit=minimum"
    } else if measure == Measure::Locks {
        "-unit=ns"
    } else {
        "-unit=B"
    };
    let mut pprof = Command::new(go);
    pprof.args([
        "tool",
        "pprof",
        "-symbolize=none",
        "-traces",
        unit,
        &format!("-sample_index={sample_type}"),
    ]);
    let printed = finish(pprof.arg(file)).succeeded().stdout;
    let theirs = sum(printed.split("-----------+").skip(1).filter_map(|trace| {
        // Labels come first, and have a colon where the frames have a space.
        let mut lines = trace
            .lines()
            .skip(1)
            .skip_while(|line| line.split_whitespace().next().is_some_and(|it| it.ends_with(':')));
        let (count, leaf) = lines.next()?.trim().split_once(' ')?;
        let frames = [leaf].into_iter().chain(lines).map(|frame| frame.trim().trim_end_matches(" (inline)"));
        let stack = Vec::from_iter(Vec::from_iter(frames).into_iter().rev()).join(";");
        Some((tidy(&stack), count.trim_end_matches(char::is_alphabetic).parse().unwrap()))
    }));
    // It prints no sample that has no stack.
    let mut ours = ours(&read(file), measure, Spelling::Go, |it| it.weight);
    ours.remove("");
    assert_same(&ours, &theirs, &format!("{sample_type} of {file:?}"));
    theirs.values().sum()
}
