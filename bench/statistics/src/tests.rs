use std::cell::Cell;

use fastrand::Rng;

use crate::{Estimate, Rounds, Series, Verdict};

fn normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

/// A factor on a run's time: 2% of noise, and one run in twenty takes up to twice as long.
fn disturbed(random: &mut Rng) -> f64 {
    (0.02 * normal(random)).exp() * if random.u8(..20) == 0 { 1.0 + random.f64() } else { 1.0 }
}

/// Plays until the estimate is on one side of the limit, with time for `most` rounds.
fn play<const N: usize>(
    most: u32,
    limit: f64,
    mut round: impl FnMut() -> [f64; N],
    estimate: impl Fn([Series; N]) -> Estimate,
) -> (Estimate, usize) {
    let (played, estimate) = (Cell::new(0), |rounds: &Rounds<f64, N>| estimate(rounds.of(|&it| it)));
    let round = || {
        played.set(played.get() + 1);
        round()
    };
    let spent = || f64::from(played.get()) / (f64::from(most) + 0.5);
    let rounds = Rounds::play(round, spent, |rounds| estimate(rounds).under(limit) != Verdict::Undecided);
    (estimate(&rounds), rounds.count())
}

fn coverage(trials: u32, truth: f64, mut trial: impl FnMut() -> Estimate) -> f64 {
    let covered = (0..trials).map(|_| trial()).filter(|it| (it.low..=it.high).contains(&truth));
    covered.count() as f64 / f64::from(trials)
}

#[test]
fn the_interval_of_a_few_values_is_students() {
    // The quantiles are 2.776 for four degrees of freedom at 5%, and 22.327 for two at 0.2%.
    let five = Series { values: vec![1.0, 2.0, 3.0, 4.0, 5.0], risk: 0.05 };
    assert_eq!(five.estimate().show(2, " s"), "3.00 s (1.04 to 4.96)");
    let three = Series { values: vec![9.0, 10.0, 11.0], risk: 0.002 };
    assert_eq!(three.estimate().show(2, ""), "10.00 (-2.89 to 22.89)");
}

/// A truth that lies on the target is the worst case, since every early stop is then an error.
#[test]
fn the_interval_covers_the_truth_although_the_rounds_stop_when_it_suits() {
    let mut random = Rng::with_seed(1);
    for most in [2, 4, 7, 20, 70] {
        let covered =
            coverage(1500, 0.0, || play(most, 0.0, || [normal(&mut random)], |[only]| only.estimate()).0);
        assert!((0.945..0.985).contains(&covered), "{covered} with {most} rounds");
    }
}

#[test]
fn a_ratio_is_covered_on_a_machine_that_drifts_and_stalls() {
    let mut random = Rng::with_seed(2);
    let mut round = || {
        let speed = 1.0 + random.f64();
        [1.02, 1.0].map(|seconds| seconds * speed * disturbed(&mut random))
    };
    for most in [4, 30] {
        let covered =
            coverage(1500, 1.02, || play(most, 1.02, &mut round, |[ours, peer]| ours.over(&peer)).0);
        assert!(covered >= 0.945, "{covered} with {most} rounds");
    }
    // Neither the drift, which is twofold, nor the stalls keep it from telling 2% from 4%.
    let (ratio, _) = play(200, 1.04, &mut round, |[ours, peer]| ours.over(&peer));
    assert_eq!(ratio.under(1.04), Verdict::Met);
}

#[test]
fn a_ratio_of_added_costs_is_covered_and_has_no_bounds_if_the_peer_may_add_nothing() {
    let mut random = Rng::with_seed(3);
    let share = |[none, ours, peer]: [Series; 3]| ours.minus(&none).share_of(&peer.minus(&none));
    let mut trial =
        |means: [f64; 3]| play(10, 0.25, || means.map(|mean| mean + normal(&mut random)), share).0;
    let covered = coverage(600, 0.25, || trial([40.0, 42.0, 48.0]));
    assert!((0.94..0.99).contains(&covered), "{covered}");
    assert_eq!(trial([40.0, 41.0, 90.0]).under(0.25), Verdict::Met);
    assert!(trial([40.0, 42.0, 40.0]).show(1, "").ends_with("(unbounded)"));
}

#[test]
fn a_clear_case_stops_early_and_a_close_one_when_the_time_is_up() {
    let mut random = Rng::with_seed(4);
    let mut outcome = |mean: f64| {
        let (estimate, rounds) = play(50, 0.0, || [mean + normal(&mut random)], |[only]| only.estimate());
        (estimate.under(0.0), estimate.at_least(0.0), rounds)
    };
    assert_eq!(outcome(-20.0), (Verdict::Met, Verdict::Missed, 8));
    assert_eq!(outcome(20.0), (Verdict::Missed, Verdict::Met, 8));
    assert_eq!(outcome(0.0), (Verdict::Undecided, Verdict::Undecided, 50));
}
