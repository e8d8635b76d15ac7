//! Chooses the runs that can be compared, brings them to one scale, and compares each figure.

use hprofrs_model::{Map, Measure, Set, Symbols};

use super::by::By;
use super::comparison::{Change, Comparison};
use super::estimate::{Estimate, FEWEST_USEFUL_REPEATS, Sampling, Whole, median};
use super::figures::Figures;
use super::matching::Path;
use super::repeat::Extent;
use crate::ASSUMED_INTERVAL_NS;

/// The chance that, between equal runs, the whole seems to grow beyond its margin.
const FALSE_ALARMS_OF_WHOLE: f64 = 0.001;
/// The chance that any row does. Each gets a part in proportion to its weight, so that thousands of tiny
/// methods do not blunt the test of a large one.
const FALSE_ALARMS_OF_ROWS: f64 = 0.004;
/// There are too few samples if sampling alone can move the whole by more than this part of it.
const WIDEST_USEFUL_MARGIN: f64 = 0.2;
/// Runs whose lengths differ by more than this factor are worth a warning.
const LIKE_LENGTHS: f64 = 1.1;

/// What is kept of a [`super::Repeat`].
pub(super) struct Run {
    pub name: String,
    pub extent: Extent,
    pub killed_tasks: usize,
    pub elapsed_ms: Option<f64>,
    pub figures: Map<Measure, Figures>,
}

pub(super) struct Sides<'a> {
    by: By,
    measure: Measure,
    runs: [Vec<&'a Run>; 2],
    scaled_to_ms: Option<f64>,
    left_out: Vec<String>,
}

impl<'a> Sides<'a> {
    /// `None` if a side has no run.
    pub fn new(by: By, measure: Measure, mut runs: [Vec<&'a Run>; 2]) -> Option<Self> {
        let stopped = runs.iter().flatten().filter(|run| run.extent == Extent::Stopped).count();
        let (usual, how) = match 2 * stopped > runs[0].len() + runs[1].len() {
            true => (Extent::Stopped, "it ended by itself, and most runs were stopped"),
            false => (Extent::Whole, "it was stopped, and most runs were recorded to their end"),
        };
        let mut left_out = Vec::new();
        for side in &mut runs {
            let mut leave_out = |side: &mut Vec<&Run>, is_odd: &dyn Fn(&Run) -> bool, why| {
                if !side.iter().all(|run| is_odd(run)) {
                    let odd = side.extract_if(.., |run| is_odd(run));
                    left_out.extend(odd.map(|run| format!("{} is left out: {why}", run.name)));
                }
            };
            leave_out(side, &|run| run.extent != usual, how);
            leave_out(
                side,
                &|run| by == By::Share && run.figures[&measure].total == 0.0,
                "it has nothing to share out",
            );
        }
        if runs.iter().any(Vec::is_empty) {
            return None;
        }
        let times =
            runs.each_ref().map(|side| side.iter().map(|run| run.elapsed_ms).collect::<Option<Vec<_>>>());
        let scaled_to_ms = match times {
            [Some(before), Some(_)] if by != By::Share && !measure.description().is_level => {
                Some(median(before))
            }
            _ => None,
        };
        Some(Self { by, measure, runs, scaled_to_ms, left_out })
    }

    /// A run's figures, and the factor that brings them to the common scale.
    fn scaled(&self, run: &'a Run) -> (&'a Figures, f64) {
        let factor = self.scaled_to_ms.zip(run.elapsed_ms).map_or(1.0, |(common, own)| common / own);
        (&run.figures[&self.measure], factor)
    }

    fn all_figures(&self) -> impl Iterator<Item = &'a Figures> {
        self.runs.iter().flatten().map(|run| self.scaled(run).0)
    }

    fn readings(&self, figure: impl Fn(&Figures) -> Option<&f64>) -> [Vec<f64>; 2] {
        let reading = |(figures, factor)| figure(figures).map_or(0.0, |value| value * factor);
        self.runs.each_ref().map(|side| side.iter().map(|run| reading(self.scaled(run))).collect())
    }

    /// Of a part of a whole of this size.
    fn sampling(&self, whole: f64) -> Sampling {
        let steps =
            self.readings(|run| Some(&run.step)).map(|side| side.iter().sum::<f64>() / side.len() as f64);
        let whole = match self.by {
            By::Share => Whole::Fixed(100.0),
            _ if self.measure.is_samples() => Whole::Timed(whole),
            _ => Whole::Open,
        };
        Sampling { steps, whole }
    }

    fn total(&self) -> (Estimate, [Vec<usize>; 2]) {
        Estimate::of(&self.readings(|run| Some(&run.total)), self.sampling(0.0))
    }

    /// The mean of each side, without the runs whose total is an outlier.
    pub fn paths(&self) -> Map<Path, [f64; 2]> {
        let mut paths: Map<Path, [f64; 2]> = Map::default();
        for (side, outliers) in self.total().1.into_iter().enumerate() {
            let count = (self.runs[side].len() - outliers.len()) as f64;
            for (_, run) in self.runs[side].iter().enumerate().filter(|(place, _)| !outliers.contains(place))
            {
                let (figures, factor) = self.scaled(run);
                for &(path, value) in &figures.paths {
                    paths.entry(path).or_default()[side] += value * factor / count;
                }
            }
        }
        paths
    }

    /// Without symbols and paths.
    pub fn compare(&self, row_names: &Set<String>) -> Comparison {
        let (total, outliers) = self.total();
        let whole = Change::new("total", total, FALSE_ALARMS_OF_WHOLE);
        let sampling = self.sampling(whole.before.midpoint(whole.after));
        let sum = |readings: &[Vec<f64>; 2]| readings.iter().flatten().sum::<f64>();
        // The paths of a heap overlap, so they add up to more than the whole.
        let all: f64 = match self.by {
            By::Retained => self.all_figures().flat_map(|run| run.rows.values()).sum(),
            _ => sum(&self.readings(|run| Some(&run.total))),
        };
        let mut rows: Vec<Change> = (row_names.iter().enumerate())
            .map(|(row, name)| (name, self.readings(|run| run.rows.get(&row))))
            .filter(|(_, row)| sum(row) > 0.0)
            .map(|(name, row)| {
                Change::new(name, Estimate::of(&row, sampling).0, FALSE_ALARMS_OF_ROWS * sum(&row) / all)
            })
            .collect();
        rows.sort_by(|a, b| b.growth().total_cmp(&a.growth()).then_with(|| a.name.cmp(&b.name)));
        let group_names: Set<&String> = self.all_figures().flat_map(|run| run.groups.keys()).collect();
        let groups = group_names.into_iter().map(|name| {
            let (estimate, _) = Estimate::of(&self.readings(|run| run.groups.get(name)), sampling);
            Change::new(name, estimate, FALSE_ALARMS_OF_WHOLE)
        });
        let mut comparison = Comparison {
            by: self.by,
            measure: self.measure,
            runs: self.runs.each_ref().map(Vec::len),
            scaled_to_ms: self.scaled_to_ms,
            is_cut_short: [0, 1].map(|side| self.is_cut_short(side, &whole)),
            groups: groups.collect(),
            rows,
            steps: total.steps(),
            whole,
            symbols: Symbols::default(),
            paths: Map::default(),
            warnings: self.left_out.clone(),
        };
        self.warn_of_runs(&outliers, &mut comparison);
        self.warn_of_noise(&mut comparison);
        comparison
    }

    fn is_cut_short(&self, side: usize, whole: &Change) -> bool {
        let has = |extent| self.runs[side].iter().any(|run| run.extent == extent);
        let other_has_whole = self.runs[1 - side].iter().any(|run| run.extent == Extent::Whole);
        // No profile tells a job that was killed from one whose last tasks were, but the former comes out cheaper.
        let killed =
            self.runs.each_ref().map(|runs| median(runs.iter().map(|run| run.killed_tasks as f64).collect()));
        let is_cheaper = whole.is_significant() && (whole.growth() > 0.0) == (side == 0);
        has(Extent::Unfinished)
            || has(Extent::Stopped) && other_has_whole && self.by != By::Share
            || killed[side] > killed[1 - side] && is_cheaper
    }

    fn warn_of_runs(&self, outliers: &[Vec<usize>; 2], comparison: &mut Comparison) {
        let Comparison { warnings, whole, .. } = comparison;
        let totals = self.readings(|run| Some(&run.total));
        for (side, mean) in [whole.before, whole.after].into_iter().enumerate() {
            for &place in &outliers[side] {
                let size = match mean {
                    0.0 => "the only one with anything".to_owned(),
                    _ => format!(
                        "{:+.0}% beside the others of its side",
                        100.0 * (totals[side][place] / mean - 1.0)
                    ),
                };
                warnings.push(format!(
                    "{} is an outlier, {size}, and is left out of the mean",
                    self.runs[side][place].name
                ));
            }
            for run in &self.runs[side] {
                match run.extent {
                    Extent::Unfinished if self.by == By::Retained => {}
                    Extent::Unfinished => {
                        warnings.push(format!("{} is unfinished: a JVM was killed or still runs", run.name))
                    }
                    Extent::Stopped if comparison.is_cut_short[side] => {
                        warnings.push(format!(
                            "{} was stopped, and the other side was recorded to its end",
                            run.name
                        ));
                    }
                    _ if run.killed_tasks > 0 => warnings.push(format!(
                        "{} of the JVMs in {} did not finish, and what they recorded counts",
                        run.killed_tasks, run.name
                    )),
                    _ => {}
                }
            }
        }
        let times = self.runs.iter().flatten().filter_map(|run| self.scaled_to_ms.and(run.elapsed_ms));
        let (least, most) =
            times.fold((f64::INFINITY, 0.0), |(least, most), ms| (ms.min(least), ms.max(most)));
        if most > LIKE_LENGTHS * least {
            warnings.push(format!(
                "the runs were recorded for {:.1} to {:.1} s, so they are compared by rate; start-up weighs more \
                 in the shorter, unless --since skips it",
                least / 1e3,
                most / 1e3
            ));
        }
    }

    fn warn_of_noise(&self, comparison: &mut Comparison) {
        let Comparison { warnings, whole, rows, steps, .. } = comparison;
        match comparison.runs {
            // Dumps are exact, and a busy machine changes them little.
            [1, 1] if self.by == By::Retained => {}
            [1, 1] => warnings.push(
                "with one run a side the machine's noise is unknown, and the margins cover sampling error only: \
                 for a gate, compare folders of repeats with --runs"
                    .to_owned(),
            ),
            [before, after] if before.min(after) < FEWEST_USEFUL_REPEATS => warnings.push(format!(
                "{before} and {after} runs say little about the machine's noise, so the margins are wide: \
                 five a side is a good number"
            )),
            _ => {}
        }
        // About three standard errors, were the samples independent events.
        let blur = 3.0 * ((steps[0] + steps[1]) / whole.before.max(whole.after)).sqrt();
        if blur > WIDEST_USEFUL_MARGIN && !rows.iter().chain([&*whole]).any(Change::is_significant) {
            let or_else = match self.by {
                By::Bytes => ", or record with a smaller allocinterval",
                By::Time | By::Share => ", or record with a smaller interval",
                By::Places(_) | By::Retained => "",
            };
            warnings.push(format!("too few samples to show a small change: run for longer{or_else}"));
        }
        if self.by == By::Time && self.all_figures().any(|run| run.assumes_interval) {
            warnings.push(format!(
                "a profile does not record its interval, so {} ms is assumed: give --interval if that is wrong",
                ASSUMED_INTERVAL_NS / 1_000_000
            ));
        }
    }
}
