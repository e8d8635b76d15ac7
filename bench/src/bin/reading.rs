//! Reading text beside stackcollapse-hprof, merging a job's log beside md5sum, extracting beside cp, and the memory
//! for JSON.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use hprofrs_bench::{Cost, Rounds, contest, is_wanted, measure, row};
use hprofrs_model::{
    Fact, Frame, FrameId, Line, Measure, Method, Profile, Run, Section, SectionHead, Site, Span, Symbols,
    TraceId, Values,
};
use hprofrs_test_support::{hprofrs, tool};
use hprofrs_writer::{write_binary, write_text};

const TASKS: usize = 1000;
const STACKS_PER_TASK: usize = 5000;
/// Tasks of one job run the same code, and each meets a different part of its rarer stacks.
const STACKS_PER_JOB: usize = 20_000;
const TEXT_STACKS: usize = 50_000;
const SITES: usize = 200_000;
const METHODS: usize = 2000;
const WRITE_SITES: &str = "--write-sites";

fn main() {
    if let [_, mode, path] = &Vec::from_iter(std::env::args())[..]
        && mode == WRITE_SITES
    {
        return write_binary(&sites(), File::create(path).expect("a new file")).expect("room on the disk");
    }
    let folder = tempfile::tempdir().expect("a temporary folder");
    if is_wanted("merge") || is_wanted("extract") {
        let log = job_log(folder.path(), TASKS);
        if is_wanted("merge") {
            merge(&log, &job_log(folder.path(), TASKS / 10));
        }
        if is_wanted("extract") {
            extract(&log, &folder.path().join("output"));
        }
    }
    if is_wanted("json") {
        json(&folder.path().join("sites.hprof"));
    }
    // Last, because a child's peak memory is never given as less than this process has had.
    if is_wanted("text") {
        text(folder.path());
    }
}

fn text(folder: &Path) {
    let peer = tool("stackcollapse-hprof").expect("scripts/setup/bench-reading has run");
    let (symbols, traces) = call_tree(TEXT_STACKS);
    let file = folder.join("profile.txt");
    let profile = Profile { symbols, runs: vec![task(0, traces.into_iter())] };
    write_text(&profile, File::create(&file).expect("a new file")).expect("room on the disk");
    let total = profile.runs[0].sections[0].total();
    let run = |&rival: &&str| {
        let cost = match rival {
            "report" => return measure(hprofrs().arg("report").arg(&file)),
            "convert" => measure(hprofrs().args(["convert", "--to", "folded", "-o", "-"]).arg(&file)),
            _ => measure(Command::new(&peer).arg(&file)),
        };
        let counts = cost.stdout.lines().map(|line| line.rsplit(' ').next()?.parse::<u64>().ok());
        assert_eq!(counts.sum::<Option<u64>>(), Some(total));
        Cost { stdout: String::new(), ..cost }
    };
    contest(&["report", "convert", "peer"], run, |rounds| {
        let seconds = rounds.of(|cost| cost.wall_seconds);
        [(0, "a report"), (1, "folded stacks, as the peer prints")].map(|(ours, result)| {
            let times = seconds[2].over(&seconds[ours]);
            row(
                format!("text profile of {TEXT_STACKS} stacks ({}) to {result}", size(&file)),
                "20 times as fast as stackcollapse-hprof",
                format!("{}, {}", timing(rounds, ours), times.show(1, " times")),
                format!("stackcollapse-hprof {}", timing(rounds, 2)),
                times.at_least(20.0),
            )
        })
    });
}

fn merge(log: &Path, tenth: &Path) {
    let run = |input: &Option<&Path>| match input {
        Some(input) => above_floor(measure(hprofrs().arg("report").arg(input))),
        None => measure(Command::new("md5sum").arg(log)),
    };
    contest(&[Some(log), None, Some(tenth)], run, |rounds| {
        let [ours, md5sum, _] = rounds.of(|cost| cost.wall_seconds);
        let [all, _, fewer] = rounds.of(|cost| cost.peak_resident_mb);
        let (times, growth) = (ours.over(&md5sum), all.over(&fewer));
        [
            row(
                format!("report on {TASKS} tasks of {STACKS_PER_TASK} stacks in one log ({})", size(log)),
                "at most 1.5 times md5sum",
                format!("{}, {}", timing(rounds, 0), times.show(2, " times")),
                format!("md5sum {}", timing(rounds, 1)),
                times.at_most(1.5),
            ),
            row(
                format!("its peak memory, with {STACKS_PER_JOB} distinct stacks"),
                "under 1.5 times that for a tenth of the tasks",
                format!("{:.0} MB, {}", all.centre(), growth.show(2, " times")),
                format!("hprofrs on {} tasks {:.0} MB", TASKS / 10, fewer.centre()),
                growth.under(1.5),
            ),
        ]
    });
}

fn extract(log: &Path, output: &Path) {
    let run = |&is_ours: &bool| {
        fs::create_dir(output).expect("a new folder");
        let cost = match is_ours {
            true => measure(hprofrs().arg("extract").arg(log).arg("-o").arg(output)),
            // A file system that shares blocks would copy nothing.
            false => measure(Command::new("cp").arg("--reflink=never").args([log, output])),
        };
        assert_eq!(fs::read_dir(output).expect("the folder").count(), if is_ours { TASKS } else { 1 });
        fs::remove_dir_all(output).expect("the folder");
        cost
    };
    contest(&[true, false], run, |rounds| {
        let [ours, cp] = rounds.of(|cost| cost.wall_seconds);
        let times = ours.over(&cp);
        [row(
            format!("extraction of {TASKS} profiles from that log"),
            "within twice cp",
            format!("{}, {}", timing(rounds, 0), times.show(2, " times")),
            format!("cp {}", timing(rounds, 1)),
            times.at_most(2.0),
        )]
    });
}

fn json(file: &Path) {
    // In a child, so that this process stays small.
    measure(Command::new(std::env::current_exe().expect("this program's path")).arg(WRITE_SITES).arg(file));
    let run = |flag: &&str| {
        let line = format!(r#"exec "$0" report "$1" {flag} >/dev/null"#);
        above_floor(measure(Command::new("sh").args(["-c", &line]).arg(hprofrs().get_program()).arg(file)))
    };
    contest(&["--json", ""], run, |rounds| {
        let [json, text] = rounds.of(|cost| cost.peak_resident_mb);
        let times = json.over(&text);
        [row(
            format!("peak memory of `report --json`, with the stacks of {SITES} sites"),
            "under 1.5 times that of the tables",
            format!("{:.0} MB, {}, in {}", json.centre(), times.show(2, " times"), timing(rounds, 0)),
            format!("hprofrs without `--json` {:.0} MB", text.centre()),
            times.under(1.5),
        )]
    });
}

fn above_floor(cost: Cost) -> Cost {
    let floor = measure(&mut Command::new("true")).peak_resident_mb;
    assert!(cost.peak_resident_mb > floor, "the {floor:.0} MB of this process hide the command's own memory");
    cost
}

fn sites() -> Profile {
    let (mut symbols, traces) = call_tree(SITES);
    let class = Some(symbols.intern_name("byte[]"));
    let rows = traces.into_iter().map(|trace| (Site { class, trace }, Values::new(4096, 1))).collect();
    let sections = vec![Section { rows, ..Section::new(SectionHead::new(Measure::Allocated)) }];
    Profile { symbols, runs: vec![Run { sections, ..Run::default() }] }
}

/// Stacks that share their outer frames as a program's do, 8 to 48 deep.
fn call_tree(stacks: usize) -> (Symbols, Vec<TraceId>) {
    let (mut random, mut symbols) = (fastrand::Rng::with_seed(1), Symbols::default());
    let frame = |index: usize| {
        let (class, method) = (index % METHODS / 8, index % METHODS);
        let method = Method {
            class: symbols.intern_name(&format!("org.example.pipeline.stage{}.Operator{class}", class % 20)),
            name: symbols.intern_name(&format!("processRecord{method}")),
            descriptor: symbols.intern_name("(Ljava/lang/Object;)V"),
            source_file: Some(symbols.intern_name(&format!("Operator{class}.java"))),
        };
        let frame =
            Frame { method: symbols.intern_method(method), line: Line::Number(index as u32 % 900 + 1) };
        symbols.intern_frame(frame)
    };
    let frames: Vec<FrameId> = (0..2 * METHODS).map(frame).collect();
    let mut traces = vec![symbols.intern_trace(&frames[..28], None)];
    while traces.len() < stacks {
        let sibling = symbols.frames_of(traces[random.usize(..traces.len())]);
        let shared = &sibling[random.usize(..=5)..];
        let own = (0..random.usize(1..=4)).map(|_| frames[random.usize(..frames.len())]);
        let stack: Vec<FrameId> = own.chain(shared.iter().copied()).collect();
        if (8..=48).contains(&stack.len()) && symbols.intern_stack(&stack).index() == traces.len() {
            traces.push(symbols.intern_trace(&stack, None));
        }
    }
    (symbols, traces)
}

fn task(number: usize, traces: impl Iterator<Item = TraceId>) -> Run {
    let span = Some(Span { start_ms: 1_700_000_000_000, end_ms: 1_700_000_300_000 });
    let head = SectionHead { interval: Some(10_000_000), span, ..SectionHead::new(Measure::Cpu) };
    let rows = traces.map(|trace| (trace, Values::samples(1 + trace.index() as u64 % 9))).collect();
    let attempt = format!("attempt_1700000000000_0001_m_{number:06}_0");
    Run {
        id: Some(format!("{number:016x}")),
        facts: [(Fact::Attempt, attempt), (Fact::Ended, "exit".into())].into(),
        sections: vec![Section { rows, ..Section::new(head) }],
        ..Run::default()
    }
}

/// What `yarn logs -log_files profile.out` prints for a job.
fn job_log(folder: &Path, tasks: usize) -> PathBuf {
    let path = folder.join(format!("{tasks}.log"));
    let mut log = BufWriter::new(File::create(&path).expect("a new file"));
    let (symbols, mut traces) = call_tree(STACKS_PER_JOB);
    let (mut random, mut profile) = (fastrand::Rng::with_seed(2), Profile { symbols, runs: Vec::new() });
    for number in 0..tasks {
        random.shuffle(&mut traces);
        profile.runs = vec![task(number, traces[..STACKS_PER_TASK].iter().copied())];
        let mut body = Vec::new();
        write_binary(&profile, &mut body).expect("writing to memory");
        let header = format!(
            "Container: container_1700000000000_0001_01_{number:06} on node_8041\nLogAggregationType: AGGREGATED\n\
             LogType:profile.out\nLogLength:{}\nLogContents:\n",
            body.len()
        );
        for part in [header.as_bytes(), &body, b"\nEnd of LogType:profile.out\n\n"] {
            log.write_all(part).expect("room on the disk");
        }
    }
    log.into_inner().expect("room on the disk").sync_all().expect("room on the disk");
    path
}

fn timing<const N: usize>(rounds: &Rounds<Cost, N>, rival: usize) -> String {
    let [wall, cpu] = [rounds.of(|cost| cost.wall_seconds), rounds.of(|cost| cost.cpu_seconds)];
    format!("{:.2} s ({:.2} s of CPU)", wall[rival].centre(), cpu[rival].centre())
}

fn size(file: &Path) -> String {
    format!("{} MB", fs::metadata(file).expect("the file exists").len() >> 20)
}
