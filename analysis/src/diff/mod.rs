//! What changed between two sets of runs, beyond noise. `docs/diff.md` explains the statistics.

mod by;
mod callers;
mod comparison;
mod estimate;
mod figures;
mod heaps;
mod matching;
mod repeat;
mod sides;
mod tools;
mod verdict;

use hprofrs_model::{Map, Measure};

use figures::Figures;
use matching::Matcher;
use sides::{Run, Sides};
use tools::Tools;

pub use by::{By, Incomparable};
pub use comparison::{Change, Comparison, Side};
pub use heaps::{Counts, HeapComparer, HeapComparison, HeapFigures, HeapPath, Held};
pub use matching::{Path, stable_class, stable_method};
pub use repeat::{Extent, Repeat};
pub use verdict::Verdict;

/// Takes the runs of both sides one at a time.
pub struct Comparer {
    by: By,
    /// Those that every run so far has recorded, the best first.
    measures: Vec<Measure>,
    matcher: Matcher,
    runs: Vec<(Side, Run)>,
    tools: Tools,
}

impl Comparer {
    pub fn new(by: By) -> Self {
        Self {
            by,
            measures: by.measures().to_vec(),
            matcher: Matcher::default(),
            runs: Vec::new(),
            tools: Tools::default(),
        }
    }

    /// A run that recorded the measure and has no row in it counts as 0.
    pub fn add<'a>(&mut self, side: Side, repeat: impl Into<Repeat<'a>>) -> Result<(), Incomparable> {
        let Repeat { name, profile, extent, killed_tasks, elapsed_ms } = repeat.into();
        let figures: Map<Measure, Figures> = (self.measures.iter())
            .filter_map(|&measure| {
                Some((measure, Figures::of(profile, measure, self.by, &mut self.matcher)?))
            })
            .collect();
        if figures.is_empty() {
            let has_another = self.by.measures().iter().any(|&measure| profile.whole.total(measure) > 0);
            return Err(match has_another && !self.runs.is_empty() {
                true => Incomparable::Unlike(self.measures[0]),
                false => self.by.lack(&profile.whole),
            });
        }
        self.measures.retain(|measure| figures.contains_key(measure));
        self.tools.add(side, profile);
        self.runs.push((side, Run { name, extent, killed_tasks, elapsed_ms, figures }));
        Ok(())
    }

    /// `None` if a side has no run, or no run has anything to compare.
    pub fn finish(mut self) -> Option<Comparison> {
        let left_out = self.tools.find_common_ground(&mut self.runs, self.by, &mut self.matcher);
        let places = [Side::Before, Side::After]
            .map(|side| Vec::from_iter((0..self.runs.len()).filter(|&place| self.runs[place].0 == side)));
        let sides = self.sides([&places[0], &places[1]])?;
        let (mut comparison, paths) = (sides.compare(&self.matcher.rows), sides.paths());
        comparison
            .warnings
            .extend(self.tools.warnings(comparison.measure, left_out.get(&comparison.measure)));
        (comparison.symbols, comparison.paths) = (self.matcher.symbols, paths);
        comparison.name_callers();
        Some(comparison)
    }

    /// Compares some of the runs, named by the order in which they were added, whatever their side. It has no paths.
    pub fn compare_some(&self, places: [&[usize]; 2]) -> Option<Comparison> {
        Some(self.sides(places)?.compare(&self.matcher.rows))
    }

    fn sides(&self, places: [&[usize]; 2]) -> Option<Sides<'_>> {
        let runs = places.map(|places| Vec::from_iter(places.iter().map(|&place| &self.runs[place].1)));
        let has_weight =
            |measure: &&Measure| runs.iter().flatten().any(|run| run.figures[*measure].total > 0.0);
        let measure = *self.measures.iter().find(has_weight)?;
        Sides::new(self.by, measure, runs)
    }
}
