//! The paths to all instances of a class, as one tree.

use std::cmp::Reverse;

use hprofrs_model::Map;

use super::steps::Step;
use super::words::{Detail, END_STEPS};
use crate::largest::Largest;
use crate::{Amount, Node, Snapshot};

/// About how many paths are followed, and how many more to instances that retain much.
const SAMPLES: u64 = 4000;
/// Steps that repeat in turns of up to this many are written once.
const LONGEST_TURN: usize = 4;

#[derive(Debug)]
pub struct MergedPaths {
    /// How many instances are reachable, and what they retain.
    pub total: Amount,
    /// Each path stands for its neighbours in the dominator tree too, so the figures of branches are estimates.
    pub is_sampled: bool,
    pub roots: Vec<Branch>,
    /// The instances that retain the most, the largest first.
    pub largest: Vec<Node>,
}

#[derive(Debug)]
pub struct Branch {
    /// With its index or key, if all paths take the very same step.
    pub step: String,
    /// Some paths take this step, or the last few, over and over.
    pub repeats: bool,
    /// The instances that it leads to, and what they retain. One beneath another adds no bytes.
    pub amount: Amount,
    /// The largest first. No tree is deeper than 25.
    pub branches: Vec<Branch>,
}

#[derive(Default)]
struct Twig {
    only_step: Option<Step>,
    repeats: bool,
    amount: Amount,
    /// By the shape of the next step.
    twigs: Map<String, Twig>,
}

impl Snapshot {
    pub fn paths_to_class(&self, class: &str, detail: Detail, most_instances: usize) -> MergedPaths {
        let stride = self.histogram().class(class).objects.div_ceil(SAMPLES);
        let much = self.retained_by_class(class) / SAMPLES;
        let (mut top, mut is_sampled) = (Twig::default(), false);
        let mut run: Option<(usize, Amount)> = None;
        let (mut counted_to, mut largest) = (0, Largest::new(most_instances));
        self.for_each_instance(class, |span, bytes| {
            let position = span.start;
            largest.offer(bytes, || self.node_at(position));
            let bytes = if position >= counted_to { bytes } else { 0 };
            counted_to = counted_to.max(span.end);
            if bytes > much {
                return self.merge(self.node_at(position), Amount { objects: 1, bytes }, &mut top);
            }
            let (first, amount) = run.get_or_insert((position, Amount::default()));
            amount.add(1, bytes);
            is_sampled |= amount.objects > 1;
            if amount.objects >= stride {
                self.merge(self.node_at(*first), *amount, &mut top);
                run = None;
            }
        });
        run.into_iter().for_each(|(first, amount)| self.merge(self.node_at(first), amount, &mut top));
        // One path of a sample says nothing about the keys of the others.
        let detail = if is_sampled { Detail::Shape } else { detail };
        MergedPaths {
            total: top.amount,
            is_sampled,
            roots: self.branches(top, detail),
            largest: largest.into_nodes(),
        }
    }

    fn merge(&self, node: Node, amount: Amount, mut twig: &mut Twig) {
        twig.amount.add(amount.objects, amount.bytes);
        for (shape, step, repeats) in self.folded_path(node) {
            twig =
                twig.twigs.entry(shape).or_insert_with(|| Twig { only_step: Some(step), ..Twig::default() });
            twig.only_step = twig.only_step.filter(|&only| only == step);
            twig.repeats |= repeats;
            twig.amount.add(amount.objects, amount.bytes);
        }
    }

    /// Each step's shape, the step, and whether it ends a turn that repeats.
    fn folded_path(&self, node: Node) -> Vec<(String, Step, bool)> {
        let mut path: Vec<(String, Step, bool)> = Vec::new();
        for step in self.path(node) {
            // A gap in a repetition is more of the same.
            if matches!(step, Step::Gap(_)) && path.iter().rev().take(LONGEST_TURN).any(|step| step.2) {
                continue;
            }
            path.push((self.spell(step, Detail::Shape), step, false));
            let shapes = |skip, turn| path.iter().rev().skip(skip).take(turn).map(|(shape, ..)| shape);
            let longest = LONGEST_TURN.min(path.len() / 2);
            if let Some(turn) = (1..=longest).find(|&turn| shapes(0, turn).eq(shapes(turn, turn))) {
                path.truncate(path.len() - turn);
                path.last_mut().into_iter().for_each(|last| last.2 = true);
            }
        }
        if path.len() > 2 * END_STEPS + 1 {
            let gap = (self.spell(Step::Gap(0), Detail::Shape), Step::Gap(0), false);
            path.splice(END_STEPS..path.len() - END_STEPS, [gap]);
        }
        path
    }

    fn branches(&self, twig: Twig, detail: Detail) -> Vec<Branch> {
        let branch = |(shape, twig): (String, Twig)| {
            let only_step = twig.only_step.filter(|step| !twig.repeats && !matches!(step, Step::Gap(_)));
            let step = only_step.map_or(shape, |step| self.spell(step, detail));
            Branch { step, repeats: twig.repeats, amount: twig.amount, branches: self.branches(twig, detail) }
        };
        let mut branches: Vec<Branch> = twig.twigs.into_iter().map(branch).collect();
        branches.sort_by_key(|branch| Reverse((branch.amount.bytes, branch.amount.objects)));
        branches
    }
}
