//! Runs rivals in paired rounds until their rows are decided.

use std::env;
use std::time::Instant;

use hprofrs_statistics::{Estimate, Rounds, Verdict};

use crate::{Cost, Row};

const ALLOWANCE: &str = "HPROFRS_BENCH_SECONDS";
const DEFAULT_SECONDS: f64 = 60.0;

fn allowed_seconds() -> f64 {
    let Ok(text) = env::var(ALLOWANCE) else { return DEFAULT_SECONDS };
    let seconds = text.parse().ok().filter(|seconds: &f64| *seconds > 0.0 && seconds.is_finite());
    seconds.unwrap_or_else(|| panic!("{ALLOWANCE} must be a positive number, not `{text}`"))
}

/// Runs each rival once a round, so that drift in the machine hits all alike, and in a new order each time. Once no row is
/// undecided, or the time is up, it prints them. There are at least two rounds, however long they take.
pub fn contest<R, T, const N: usize, Rows: IntoIterator<Item = Row>>(
    rivals: &[R; N],
    mut run: impl FnMut(&R) -> T,
    rows: impl Fn(&Rounds<T, N>) -> Rows,
) -> Rounds<T, N> {
    let mut random = fastrand::Rng::new();
    let round = || {
        let (mut order, mut results) = (Vec::from_iter(0..N), [const { None }; N]);
        random.shuffle(&mut order);
        order.into_iter().for_each(|rival| results[rival] = Some(run(&rivals[rival])));
        results.map(|result| result.expect("each has run"))
    };
    play(round, rows)
}

/// As [`contest`], but the two run [`together`].
pub fn duet<R: Sync, T: Send, Rows: IntoIterator<Item = Row>>(
    rivals: &[R; 2],
    run: impl Fn(&R) -> T + Sync,
    rows: impl Fn(&Rounds<T, 2>) -> Rows,
) -> Rounds<T, 2> {
    play(|| together(rivals, &run), rows)
}

/// Runs two at the same time. Whatever slows the machine then slows both alike, so their CPU times can be compared far
/// more closely. Work that comes by the clock counts up to double, since each may take twice as long.
pub fn together<R: Sync, T: Send>(rivals: &[R; 2], run: impl Fn(&R) -> T + Sync) -> [T; 2] {
    std::thread::scope(|scope| {
        let run = &run;
        let start = |rival| scope.spawn(move || run(rival));
        // Neither is always the first to start.
        let [first, second] = rivals;
        let runs = if fastrand::bool() {
            [start(first), start(second)]
        } else {
            let second = start(second);
            [start(first), second]
        };
        runs.map(|run| run.join().expect("it ran"))
    })
}

fn play<T, const N: usize, Rows: IntoIterator<Item = Row>>(
    round: impl FnMut() -> [T; N],
    rows: impl Fn(&Rounds<T, N>) -> Rows,
) -> Rounds<T, N> {
    let (allowed, start) = (allowed_seconds(), Instant::now());
    let rounds = Rounds::play(
        round,
        || start.elapsed().as_secs_f64() / allowed,
        |rounds| rows(rounds).into_iter().all(|row| row.verdict != Some(Verdict::Undecided)),
    );
    rows(&rounds).into_iter().for_each(|row| row.print(&rounds.count().to_string()));
    rounds
}

/// Judges by how many percent a whole run exceeds its baseline: in `time`, or in instructions if that cannot tell and the
/// machine counts them. `pair` picks the two from a round. Gives the verdict, and words on what it rests on.
pub fn time_or_instructions<T, const N: usize>(
    rounds: &Rounds<T, N>,
    pair: impl Fn(&[T; N]) -> [&Cost; 2],
    time: Estimate,
    limit: f64,
) -> (Verdict, String) {
    if time.under(limit) != Verdict::Undecided {
        return (time.under(limit), "judged by time".into());
    }
    if pair(rounds.last())[0].instructions.is_none() {
        return (Verdict::Undecided, "judged by time, for want of an instruction counter".into());
    }
    let [ours, baseline] =
        [0, 1].map(|side| rounds.each(|round| pair(round)[side].instructions.unwrap_or(f64::NAN)));
    let added = ours.percent_above(&baseline);
    (added.under(limit), format!("judged by instructions, {}", added.show(2, "%")))
}
