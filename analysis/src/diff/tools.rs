//! What can be compared when the sides come from different tools.

use hprofrs_model::{Fact, FrameId, Map, Measure, Set};

use super::by::By;
use super::comparison::Side;
use super::figures::Figures;
use super::matching::Matcher;
use super::sides::Run;
use crate::Aggregate;

/// These may be of any language.
const FORMATS: [&str; 2] = ["folded stacks", "pprof"];

#[derive(Default)]
pub(super) struct Tools {
    /// Both by side.
    names: [Set<String>; 2],
    measures: [Set<Measure>; 2],
}

impl Tools {
    pub fn add(&mut self, side: Side, profile: &Aggregate) {
        let recorders = profile.tasks.iter().map(|task| task.run.fact(Fact::Recorder).unwrap_or("hprof"));
        let without_version =
            |name: &str| name.split(char::is_numeric).next().unwrap_or(name).trim().to_owned();
        self.names[side as usize].extend(recorders.map(without_version));
        self.measures[side as usize].extend(profile.whole.iter().map(|(measure, _)| measure));
    }

    fn differ(&self) -> bool {
        self.names[0] != self.names[1]
    }

    /// Every sampler of a JVM sees its Java frames, and each spells or misses the rest in its own way. Gives, for
    /// each measure that now has only those, the part of each side that is left out.
    pub fn find_common_ground(
        &self,
        runs: &mut [(Side, Run)],
        by: By,
        matcher: &mut Matcher,
    ) -> Map<Measure, [f64; 2]> {
        let is_jvm = self.names.iter().flatten().any(|name| !FORMATS.contains(&name.as_str()));
        let mut sums: Map<Measure, [[f64; 2]; 2]> = Map::default();
        for (side, run) in runs.iter_mut().filter(|_| self.differ() && is_jvm) {
            for (&measure, figures) in &mut run.figures {
                let [all, kept] = &mut sums.entry(measure).or_default()[*side as usize];
                *all += figures.total;
                *kept += keep_java_frames(figures, measure, by, matcher);
            }
        }
        let part = |[all, kept]: [f64; 2]| if all > 0.0 { (1.0 - kept / all).max(0.0) } else { 0.0 };
        sums.into_iter().map(|(measure, sides)| (measure, sides.map(part))).collect()
    }

    pub fn warnings(&self, measure: Measure, left_out: Option<&[f64; 2]>) -> Vec<String> {
        if !self.differ() {
            return Vec::new();
        }
        let [before, after] =
            self.names.each_ref().map(|names| Vec::from_iter(names.iter().cloned()).join(" and "));
        let quantity = measure.description().quantity;
        let mut warnings = vec![format!(
            "{before} is compared with {after}, and tools differ in what they see of {quantity}, so a change may be \
             the tool's: for a gate, record both sides with one"
        )];
        warnings.extend(left_out.filter(|_| measure.is_samples()).map(|[before, after]| {
            format!(
                "GC, JIT and lost stacks cannot be compared across tools, so {:.0}% of the {quantity} before and {:.0}% \
                 after is left out; C frames count as their Java callers",
                100.0 * before,
                100.0 * after
            )
        }));
        let lone = self.measures[0].symmetric_difference(&self.measures[1]);
        let lone = Vec::from_iter(lone.map(|measure| measure.description().quantity));
        warnings.extend(
            (!lone.is_empty())
                .then(|| format!("only one side has these, which cannot be compared: {}", lone.join(", "))),
        );
        warnings
    }
}

/// Gives what is left of the total. Samples without a Java frame are dropped.
fn keep_java_frames(figures: &mut Figures, measure: Measure, by: By, matcher: &mut Matcher) -> f64 {
    // Their made-up frames say how a lock was held, and their C frames are their point.
    if !measure.is_samples() && !matches!(measure, Measure::Allocated | Measure::Locks) {
        return figures.total;
    }
    let mut dropped = 0.0;
    figures.rows.clear();
    figures.paths.retain_mut(|((stack, class), value)| {
        let symbols = &matcher.symbols;
        let is_java = |&frame: &FrameId| !matches!(symbols.class_at(frame).bytes().next(), None | Some(b'<'));
        let frames = Vec::from_iter(symbols.stack(*stack).iter().copied().filter(is_java));
        if frames.is_empty() && measure.is_samples() {
            dropped += *value;
            return false;
        }
        *stack = matcher.symbols.intern_stack(&frames);
        *figures.rows.entry(matcher.row(&frames, *class)).or_default() += *value;
        true
    });
    let kept = if figures.paths.is_empty() { 0.0 } else { figures.total - dropped };
    let scale = if by == By::Share && kept > 0.0 { figures.total / kept } else { 1.0 };
    let paths = figures.paths.iter_mut().map(|path| &mut path.1);
    paths.chain(figures.rows.values_mut()).chain([&mut figures.step]).for_each(|value| *value *= scale);
    figures.total = kept * scale;
    kept
}
