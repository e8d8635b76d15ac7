//! Profiles with many stacks: those whose page has an outline, and a pair whose trees have different chains.

use hprofrs_analysis::Aggregate;
use hprofrs_model::Measure;

use crate::profiles::Builder;

const MAIN: &str = "a.App.main:1";

/// So many frames beneath `a.App.scatter` that the page has an outline, all of them too narrow to be drawn.
fn thin_stacks() -> impl Iterator<Item = String> {
    let tail = "a.Deep.down;".repeat(260);
    (0..1000).map(move |at| {
        let innermost =
            ["a.Deep.needle", "<native>.read", "org.apache.Lib.run", "java.util.List.add"][at % 4];
        format!("{MAIN};a.App.scatter:2;a.Thin.m{at};{tail}{innermost}")
    })
}

/// 10,000 CPU samples in two seconds. `a.App.lines` is wide only as the sum of its lines.
pub fn samples() -> Aggregate {
    let mut profile = Builder::default();
    profile.begin_run(&[]);
    let lines = Vec::from_iter((1..=1000).map(|line| format!("{MAIN};a.App.lines:{line};a.App.leaf")));
    let thin = Vec::from_iter(thin_stacks());
    let [work, hash, own] = ["a.App.work:3", "a.App.work:4;a.App.hash", "a.App.scatter:2;a.Thin.m0"]
        .map(|rest| format!("{MAIN};{rest}"));
    let wide = [("main", &*work, 1000), ("main", &hash, 5998), ("pool", &own, 2), ("GC", "<jvm>.GC", 1000)];
    profile.second(Measure::Cpu, 0, &wide);
    profile.second(Measure::Cpu, 1, &Vec::from_iter(thin.iter().chain(&lines).map(|it| ("pool", &**it, 1))));
    profile.second(Measure::Wall, 0, &[("main", &format!("{MAIN};<waiting>.sleep"), 100)]);
    profile.add_up(None)
}

/// A level, with classes and with losses, after a measure that has too little to open on.
pub fn live() -> Aggregate {
    let mut profile = Builder::default();
    profile.begin_run(&[]);
    profile.second(Measure::Cpu, 0, &[("JIT", "<jvm>.JIT", 40)]);
    let thin = Vec::from_iter(thin_stacks());
    let [cache, own] =
        ["org.apache.Cache.put", "a.App.scatter:2;a.Thin.m0"].map(|rest| format!("{MAIN};{rest}"));
    let mut rows = Vec::from_iter(thin.iter().map(|it| (Some("int[]"), &**it, 100, 2)));
    rows.extend([(Some("a.Entry"), &*cache, 1_000_000, 900), (Some("byte[]"), &own, 200, 7)]);
    profile.slice(Measure::Live, 0, &rows);
    let collection = profile.slice(Measure::Live, 1, &[(Some("a.Entry"), &cache, 400_000, 300)]);
    collection.freed = std::mem::take(&mut collection.rows);
    profile.add_up(None)
}

/// Random stacks of a few methods, which recurse. With `ends_everywhere` its wall time has a stack that ends at each
/// node, so that every chain is one frame.
pub fn tangled(ends_everywhere: bool) -> Aggregate {
    const METHODS: [&str; 6] = ["a.A.a", "a.A.b", "a.B.c", "java.util.L.d", "org.apache.M.e", "<lock>.held"];
    let mut random = fastrand::Rng::with_seed(7);
    let mut stacks: Vec<Vec<String>> = vec![vec![MAIN.into()]];
    for _ in 0..60 {
        let start = random.choice(&stacks).unwrap();
        let mut stack = start[..random.usize(1..=start.len())].to_vec();
        for _ in 0..random.usize(..7) {
            stack.push(format!("{}:{}", random.choice(METHODS).unwrap(), random.u32(1..3)));
        }
        stacks.push(stack);
    }
    let whole = Vec::from_iter(stacks.iter().map(|stack| stack.join(";")));
    let starts = stacks.iter().flat_map(|stack| (1..=stack.len()).map(|length| stack[..length].join(";")));
    let starts = Vec::from_iter(starts.take(if ends_everywhere { usize::MAX } else { 1 }));

    let mut profile = Builder::default();
    profile.begin_run(&[]);
    let samples = Vec::from_iter(whole.iter().map(|it| ("main", &**it, random.u64(1..100))));
    profile.second(Measure::Cpu, 0, &samples);
    profile.second(Measure::Wall, 0, &Vec::from_iter(starts.iter().map(|it| ("main", &**it, 1))));
    let classes = [Some("int[]"), Some("a.Entry")];
    let sites =
        whole.iter().map(|it| (random.choice(classes).unwrap(), &**it, random.u64(1..900), random.u64(1..9)));
    profile.slice(Measure::Allocated, 0, &Vec::from_iter(sites));
    profile.add_up(None)
}
