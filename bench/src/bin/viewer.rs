//! The page of 100,000 distinct stacks, and of ten times as many: its size, and the time to write, draw and use it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use hprofrs_bench::{Cost, Row, contest, is_wanted, measure, report, row};
use hprofrs_model::{
    Fact, Frame, FrameId, Line, Measure, Profile, Run, Section, SectionHead, Span, Thread, Values,
};
use hprofrs_statistics::{Rounds, Verdict};
use hprofrs_test_support::{hprofrs, tool, workspace};

const STACKS: usize = 100_000;
const METHODS: usize = 20_000;
const CALLEES: usize = 6;
const THREADS: usize = 16;
const SLICES: u64 = 60;
const WRITE_INPUT: &str = "--write-input";
const MOST_PAGE_MB: f64 = 5.0;
/// A response within this feels immediate.
const VISIBLE_PAUSE_MS: f64 = 100.0;
/// Ten times the input may cost this many times as much, which allows for sorting and for caches.
const IN_PROPORTION: f64 = 15.0;

/// Random walks of 20 to 60 frames through a random call graph. They share far less than real stacks do.
fn profile(stacks: usize) -> Profile {
    let mut random = fastrand::Rng::with_seed(1);
    let mut profile = Profile::default();
    let symbols = &mut profile.symbols;
    let call_sites: Vec<[(FrameId, usize); CALLEES]> = (0..METHODS)
        .map(|number| {
            let class = format!("org.example.package{}.Class{}", number / 400, number / 10);
            let bare = symbols.intern_bare_frame(&class, &format!("method{number}"));
            let method = symbols.frame(bare).method;
            std::array::from_fn(|_| {
                let line = Line::Number(random.u32(1..900));
                (symbols.intern_frame(Frame { method, line }), random.usize(..METHODS))
            })
        })
        .collect();
    let threads: [_; THREADS] = std::array::from_fn(|number| {
        let name = symbols.intern_name(&format!("worker-{number}"));
        symbols.add_thread(Thread { name, group: None, parent_group: None, ended: false })
    });
    let mut sections: Vec<Section> = (0..SLICES)
        .map(|second| Some(Span { start_ms: second * 1000, end_ms: (second + 1) * 1000 }))
        .map(|span| SectionHead { interval: Some(10_000_000), span, ..SectionHead::new(Measure::Cpu) })
        .map(Section::new)
        .collect();
    while symbols.stack_count() < stacks {
        let mut method = 0;
        let mut step = |_| {
            // Each call site is taken half as often as the one before.
            let (frame, callee) =
                call_sites[method][(random.u32(..).trailing_ones() as usize).min(CALLEES - 1)];
            method = callee;
            frame
        };
        let mut stack: Vec<FrameId> = (0..20 + symbols.stack_count() % 41).map(&mut step).collect();
        stack.reverse();
        let trace = symbols.intern_trace(&stack, random.choice(threads));
        sections[random.usize(..SLICES as usize)].rows.add(trace, Values::samples(random.u64(1..5)));
    }
    profile.runs.push(Run { sections, facts: [(Fact::Depth, "1024".into())].into(), ..Default::default() });
    profile
}

/// What it cost to write a page, and to use it.
struct Costs {
    writing: Cost,
    browsing: Cost,
}

struct Figure {
    name: &'static str,
    unit: &'static str,
    of: fn(&Costs) -> f64,
    /// For each size of input.
    limits: [Option<f64>; 2],
}

const fn in_ms(name: &'static str, of: fn(&Costs) -> f64, limits: [Option<f64>; 2]) -> Figure {
    Figure { name, unit: "ms", of, limits }
}

const FIGURES: [Figure; 10] = [
    in_ms("first draw", |it| it.browsing.value("draw_ms"), [Some(500.0), Some(1500.0)]),
    in_ms("until it answers every interaction", |it| it.browsing.value("ready_ms"), [None; 2]),
    in_ms("longest freeze between the two, or 50 ms", |it| it.browsing.value("freeze_ms"), [None; 2]),
    in_ms("slowest zoom", |it| it.browsing.value("zoom_ms"), [Some(VISIBLE_PAUSE_MS); 2]),
    in_ms("search", |it| it.browsing.value("search_ms"), [None; 2]),
    in_ms("inverting", |it| it.browsing.value("invert_ms"), [None; 2]),
    in_ms("method table", |it| it.browsing.value("table_ms"), [None; 2]),
    Figure {
        name: "browser's memory",
        unit: "MB",
        of: |it| it.browsing.value("memory_mb"),
        limits: [None; 2],
    },
    in_ms("`view`, time", |it| it.writing.wall_seconds * 1000.0, [None, Some(5000.0)]),
    Figure {
        name: "`view`, memory",
        unit: "MB",
        of: |it| it.writing.peak_resident_mb,
        limits: [None, Some(400.0)],
    },
];

const SIZES: [&str; 2] = ["100,000 stacks", "1,000,000 stacks"];

struct Input {
    profile: PathBuf,
    page: PathBuf,
}

impl Input {
    fn write(stacks: usize, folder: &Path) -> Self {
        let [profile, page] = ["hprof", "html"].map(|ending| folder.join(format!("{stacks}.{ending}")));
        // In a child, because every later child would start with this process's peak of memory as its own.
        let this = std::env::current_exe().expect("this program's path");
        measure(Command::new(this).arg(WRITE_INPUT).arg(stacks.to_string()).arg(&profile));
        Self { profile, page }
    }

    fn view(&self) -> Costs {
        let writing = measure(hprofrs().arg("view").arg(&self.profile).arg("-o").arg(&self.page));
        let mut node = Command::new(tool("node").expect("Node is installed"));
        node.arg(workspace().join("viewer/tests/browser/timing.js")).arg(&self.page);
        let browsing = measure(node.env("CHROMIUM", tool("chromium").expect("Chromium is installed")));
        Costs { writing, browsing }
    }
}

/// Every figure of the smaller input, and then of the larger if there is one.
fn rows<const N: usize>(rounds: &Rounds<Costs, N>) -> Vec<Row> {
    let of_size = |size: usize| {
        FIGURES.iter().map(move |Figure { name, unit, of, limits }| {
            let series = rounds.of(of);
            let (value, growth) =
                (series[size].estimate(), (size > 0).then(|| series[size].over(&series[0])));
            let targets = [
                limits[size].map(|limit| (format!("under {limit} {unit}"), value.under(limit))),
                growth.map(|growth| (format!("under {IN_PROPORTION} times"), growth.under(IN_PROPORTION))),
            ];
            let (targets, verdicts): (Vec<_>, Vec<_>) = targets.into_iter().flatten().unzip();
            let times = growth.map_or(String::new(), |growth| format!(", {}", growth.show(1, " times")));
            let ours = value.show(0, &format!(" {unit}")) + &times;
            let verdict = verdicts.into_iter().reduce(Verdict::and);
            row(format!("{}: {name}", SIZES[size]), targets.join(", "), ours, "", verdict)
        })
    };
    (0..N).flat_map(of_size).collect()
}

fn compare<const N: usize>(stacks: [usize; N]) {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let inputs = stacks.map(|stacks| Input::write(stacks, folder.path()));
    contest(&inputs, Input::view, rows);
    let megabytes = |path| fs::metadata(path).expect("a written file").len() as f64 / 1e6;
    let limits = [MOST_PAGE_MB, IN_PROPORTION * megabytes(&inputs[0].page)];
    for ((Input { profile, page }, size), limit) in inputs.iter().zip(SIZES).zip(limits) {
        let (target, ours) = (format!("under {limit:.1} MB"), format!("{:.1} MB", megabytes(page)));
        let beside = format!("the hprof file: {:.1} MB", megabytes(profile));
        report(&format!("{size}: page size"), &target, &ours, &beside, megabytes(page) < limit);
    }
}

fn main() {
    if let [_, mode, stacks, path] = &std::env::args().collect::<Vec<_>>()[..]
        && mode == WRITE_INPUT
    {
        let profile = profile(stacks.parse().expect("a number of stacks"));
        return hprofrs_writer::write_binary(&profile, File::create(path).expect("a new file"))
            .expect("space");
    }
    if is_wanted("tenfold") { compare([STACKS, 10 * STACKS]) } else { compare([STACKS]) }
}
