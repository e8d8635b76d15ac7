//! Compares heap dumps, each given as a tree of the paths that hold its objects.

use std::cmp::Reverse;

use hprofrs_model::{Map, Measure, Set, Symbols};

use super::by::By;
use super::comparison::{Comparison, Side};
use super::figures::Figures;
use super::repeat::Extent;
use super::sides::{Run, Sides};

/// Those that changed most are kept, and then the largest.
const MOST_ROWS: usize = 20_000;
/// A path or a class that is the same in all dumps is listed if it has one part in so many of the heap.
const SMALLEST_PART: u64 = 1000;

/// The objects of one class at the end of some steps.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HeapPath {
    /// By the number that [`HeapComparer::path`] gave.
    pub above: Option<usize>,
    pub step: String,
    pub class: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Held {
    pub instances: u64,
    /// Their own.
    pub bytes: u64,
    /// For a path, this is worked out here.
    pub retained_bytes: u64,
}

/// What is strongly reachable in one dump.
#[derive(Default)]
pub struct HeapFigures {
    /// For warnings.
    pub name: String,
    pub is_damaged: bool,
    /// No path has more steps, so other dumps are cut to that.
    pub depth: usize,
    pub paths: Map<usize, Held>,
    pub classes: Map<String, Held>,
}

#[derive(Default)]
pub struct HeapComparer {
    paths: Set<HeapPath>,
    dumps: Vec<(Side, HeapFigures)>,
}

/// The mean of each side.
#[derive(Clone, Copy, Debug)]
pub struct Counts {
    pub instances: [f64; 2],
    pub bytes: [f64; 2],
}

pub struct HeapComparison {
    /// Its rows are paths, each with all that is beneath it. Its groups are classes, with what they retain.
    pub comparison: Comparison,
    /// By the name of a row: the number of its path, and its own objects.
    pub rows: Map<String, (usize, Counts)>,
    pub classes: Map<String, Counts>,
    pub paths: Set<HeapPath>,
}

impl HeapComparison {
    /// From the root on.
    pub fn steps(&self, path: usize) -> Vec<&str> {
        steps(&self.paths, path)
    }
}

/// From a path up to its root.
fn upwards(paths: &Set<HeapPath>, path: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(path), |&path| paths[path].above)
}

fn steps(paths: &Set<HeapPath>, path: usize) -> Vec<&str> {
    let mut steps: Vec<&str> = upwards(paths, path).map(|path| paths[path].step.as_str()).collect();
    steps.reverse();
    steps
}

impl HeapComparer {
    /// Its number, which is the same for all dumps.
    pub fn path(&mut self, path: HeapPath) -> usize {
        self.paths.insert_full(path).0
    }

    pub fn add(&mut self, side: Side, dump: HeapFigures) {
        self.dumps.push((side, dump));
    }

    /// `None` if a side has no dump.
    pub fn finish(mut self) -> Option<HeapComparison> {
        let totals: Vec<u64> = self.dumps.iter_mut().map(|(_, dump)| add_up(&self.paths, dump)).collect();
        let least = totals.iter().max()? / SMALLEST_PART;
        let depth = self.dumps.iter().map(|(_, dump)| dump.depth).min()?;
        let shallow = (0..self.paths.len()).filter(|&path| upwards(&self.paths, path).count() <= depth);
        let notable = self.notable(shallow, least, |dump, path| dump.paths.get(path));
        let listed: Set<usize> = notable.into_iter().flat_map(|path| upwards(&self.paths, path)).collect();
        let classes: Set<&String> = self.dumps.iter().flat_map(|(_, dump)| dump.classes.keys()).collect();
        let classes = self.notable(classes.into_iter(), least, |dump, class| dump.classes.get(*class));

        let name =
            |&path: &usize| format!("{}: {}", steps(&self.paths, path).join(" > "), self.paths[path].class);
        // Only names from a damaged dump can make two paths read the same.
        let rows: Map<String, usize> = listed.iter().map(|path| (name(path), *path)).collect();
        let mut symbols = Symbols::default();
        let stacks: Vec<_> = rows.values().map(|&path| self.stack(path, &mut symbols)).collect();
        let unlisted = symbols.intern_bare_frame("", "<small paths>");
        let unlisted = symbols.intern_stack(&[unlisted]);
        let runs = self.dumps.iter().zip(totals).map(|((side, dump), total)| {
            let retained = |path: &usize| dump.paths.get(path).map_or(0.0, |held| held.retained_bytes as f64);
            let mut own: Map<usize, f64> = listed.iter().map(|path| (*path, retained(path))).collect();
            listed.iter().for_each(|path| {
                self.paths[*path].above.into_iter().for_each(|up| own[&up] -= retained(path))
            });
            let of_class =
                |class: &String| Some((class.clone(), dump.classes.get(class)?.retained_bytes as f64));
            let rest = ((unlisted, None), total as f64 - own.values().sum::<f64>());
            let figures = Figures {
                total: total as f64,
                step: 0.0,
                rows: rows.values().map(retained).enumerate().collect(),
                groups: classes.iter().copied().filter_map(of_class).collect(),
                paths: stacks
                    .iter()
                    .zip(rows.values())
                    .map(|(&stack, path)| ((stack, None), own[path]))
                    .chain([rest])
                    .collect(),
                assumes_interval: false,
            };
            let extent = if dump.is_damaged { Extent::Unfinished } else { Extent::Whole };
            let figures = Map::from_iter([(Measure::Live, figures)]);
            (*side, Run { name: dump.name.clone(), extent, killed_tasks: 0, elapsed_ms: None, figures })
        });
        let runs: Vec<_> = runs.collect();
        let of_side = |wanted| runs.iter().filter(|(side, _)| *side == wanted).map(|(_, run)| run).collect();
        let sides = Sides::new(By::Retained, Measure::Live, [Side::Before, Side::After].map(of_side))?;
        let mut comparison =
            Comparison { symbols, paths: sides.paths(), ..sides.compare(&rows.keys().cloned().collect()) };
        comparison.groups.sort_by(|a, b| b.growth().total_cmp(&a.growth()).then_with(|| a.name.cmp(&b.name)));

        let rows =
            rows.into_iter().map(|(name, path)| (name, (path, self.counts(|dump| dump.paths.get(&path)))));
        let classes =
            classes.into_iter().map(|class| (class.clone(), self.counts(|dump| dump.classes.get(class))));
        Some(HeapComparison {
            comparison,
            rows: rows.collect(),
            classes: classes.collect(),
            paths: self.paths,
        })
    }

    /// Those that are large, or differ between dumps.
    fn notable<K>(
        &self,
        keys: impl Iterator<Item = K>,
        least: u64,
        held: impl for<'d> Fn(&'d HeapFigures, &K) -> Option<&'d Held>,
    ) -> Vec<K> {
        let ranked = keys.filter_map(|key| {
            let all = self.dumps.iter().map(|(_, dump)| held(dump, &key).copied().unwrap_or_default());
            let sizes = all.clone().map(|held| held.retained_bytes);
            let (lowest, highest) = (sizes.clone().min()?, sizes.max()?);
            let differs = all.clone().zip(all.skip(1)).any(|(one, next)| one != next);
            (differs || highest > least).then_some((Reverse((highest - lowest, highest)), key))
        });
        let mut ranked: Vec<_> = ranked.collect();
        ranked.sort_by_key(|&(rank, _)| rank);
        ranked.into_iter().take(MOST_ROWS).map(|(_, key)| key).collect()
    }

    fn counts(&self, held: impl Fn(&HeapFigures) -> Option<&Held>) -> Counts {
        let means = |figure: fn(&Held) -> u64| {
            [Side::Before, Side::After].map(|wanted| {
                let dumps = self.dumps.iter().filter(|(side, _)| *side == wanted);
                let sum: f64 = dumps.clone().map(|(_, dump)| held(dump).map_or(0, figure) as f64).sum();
                sum / dumps.count() as f64
            })
        };
        Counts { instances: means(|held| held.instances), bytes: means(|held| held.bytes) }
    }

    /// For the graph of a page.
    fn stack(&self, path: usize, symbols: &mut Symbols) -> hprofrs_model::StackId {
        let frame = |path: usize| {
            let HeapPath { step, class, .. } = &self.paths[path];
            let step = if step.starts_with('<') { step } else { without_package(step) };
            symbols.intern_bare_frame("", &format!("{step}: {}", without_package(class)))
        };
        let frames: Vec<_> = upwards(&self.paths, path).map(frame).collect();
        symbols.intern_stack(&frames)
    }
}

/// `B.field` for `a.B.field`
fn without_package(mut name: &str) -> &str {
    while let Some((first, rest)) = name.split_once('.')
        && first.starts_with(char::is_lowercase)
    {
        name = rest;
    }
    name
}

/// Gives each path the bytes beneath it, and gives the total.
fn add_up(paths: &Set<HeapPath>, dump: &mut HeapFigures) -> u64 {
    let own: Vec<(usize, u64)> = dump.paths.iter().map(|(&path, held)| (path, held.bytes)).collect();
    for &(path, bytes) in &own {
        for above in upwards(paths, path) {
            let retained = &mut dump.paths.entry(above).or_default().retained_bytes;
            *retained = retained.saturating_add(bytes);
        }
    }
    own.iter().fold(0, |total, &(_, bytes)| total.saturating_add(bytes))
}
