//! From the stacks behind a symptom to one line of code.

use std::cmp::Reverse;

use hprofrs_model::{FrameId, Map, Measure, Site, Symbols, TraceId, Values};

use crate::{OwnCode, units};

/// A job keeps a trail for each symptom of each task, so only the heaviest stacks stay.
const MOST_STACKS: usize = 1000;
/// A line with less is one of many, and no culprit.
const LEAST_SHARE: f64 = 0.2;
const SHARE_OF_ONE_ORIGIN: f64 = 0.75;

#[derive(Clone, Debug)]
pub(crate) struct Trail {
    measure: Measure,
    /// Between the share and the place, as in "71% of it is held from a.B.run(B.java:3)".
    link: &'static str,
    /// Heaviest first.
    stacks: Vec<(TraceId, u64)>,
    total: u64,
}

/// The code that a finding names.
#[derive(Clone, Copy, Debug)]
pub struct Culprit {
    pub measure: Measure,
    /// The heaviest stack through the line.
    pub trace: TraceId,
    pub line: FrameId,
}

pub(crate) struct Blame {
    pub culprit: Culprit,
    pub clause: String,
}

/// A line of the program, and the method of others that it calls.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Call {
    line: FrameId,
    callee: Option<FrameId>,
}

impl Trail {
    pub fn new(measure: Measure, link: &'static str, rows: impl Iterator<Item = (Site, Values)>) -> Self {
        let mut stacks =
            Vec::from_iter(rows.map(|(site, values)| (site.trace, values.weight)).filter(|it| it.1 > 0));
        let total = stacks.iter().map(|stack| stack.1).fold(0, u64::saturating_add);
        stacks.sort_by_key(|stack| Reverse(stack.1));
        stacks.truncate(MOST_STACKS);
        stacks.shrink_to_fit();
        Self { measure, link, stacks, total }
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    /// For a symptom that may be larger than all that its stacks explain.
    pub fn of_at_least(self, total: u64) -> Self {
        Self { total: self.total.max(total), ..self }
    }

    /// Whether one method outside the JDK made most of it. A class loader only acts for its caller.
    pub fn has_one_origin(&self, symbols: &Symbols) -> bool {
        let is_origin = |&&frame: &&FrameId| {
            OwnCode::default().is_caller(symbols.class_at(frame))
                && !matches!(symbols.method_name_at(frame), "loadClass" | "findClass" | "defineClass")
        };
        let mut origins: Map<_, u64> = Map::default();
        for &(trace, weight) in &self.stacks {
            let Some(&frame) = symbols.frames_of(trace).iter().find(is_origin) else { continue };
            let sum = origins.entry(symbols.frame(frame).method).or_default();
            *sum = sum.saturating_add(weight);
        }
        origins.into_values().any(|weight| weight as f64 >= SHARE_OF_ONE_ORIGIN * self.total as f64)
    }

    /// Whether its heaviest stack has a frame with such a class and method.
    pub fn passes(&self, is_wanted: impl Fn(&str, &str) -> bool, symbols: &Symbols) -> bool {
        let mut frames = self.stacks.iter().take(1).flat_map(|stack| symbols.frames_of(stack.0));
        frames.any(|&frame| is_wanted(symbols.class_at(frame), symbols.method_name_at(frame)))
    }

    pub fn blame(&self, own: &OwnCode, symbols: &Symbols) -> Option<Blame> {
        let mut lines: Map<FrameId, (Call, TraceId, u64)> = Map::default();
        for &(trace, weight) in &self.stacks {
            let Some(call) = Call::of(trace, own, symbols) else { continue };
            let sum = &mut lines.entry(call.line).or_insert((call, trace, 0)).2;
            *sum = sum.saturating_add(weight);
        }
        let (call, trace, weight) = lines.into_values().rev().max_by_key(|line| line.2)?;
        let share = weight as f64 / self.total as f64;
        (share >= LEAST_SHARE).then(|| Blame {
            culprit: Culprit { measure: self.measure, trace, line: call.line },
            clause: format!("{} {} {}", units::share(share), self.link, call.describe(symbols)),
        })
    }
}

impl Call {
    /// The program's innermost frame, or else a library's, or else the JDK's, or else a C function.
    fn of(trace: TraceId, own: &OwnCode, symbols: &Symbols) -> Option<Self> {
        let frames = symbols.holding_frames(symbols.frames_of(trace));
        let find =
            |is_wanted: &dyn Fn(&str) -> bool| frames.iter().position(|&it| is_wanted(symbols.class_at(it)));
        let at = find(&|class| own.has(class))
            .or_else(|| find(&|class| OwnCode::default().is_caller(class)))
            .or_else(|| find(&|class| !class.starts_with('<')))
            .or_else(|| find(&|class| class == hprofrs_model::names::NATIVE_CLASS))?;
        let callee = frames[..at].last().copied().filter(|&it| !symbols.class_at(it).starts_with('<'));
        Some(Self { line: frames[at], callee })
    }

    fn describe(self, symbols: &Symbols) -> String {
        let line = symbols.frame_label(self.line);
        let Some(callee) = self.callee else { return line };
        let class = symbols.class_at(callee).rsplit('.').next().unwrap_or_default();
        let method = symbols.method_name_at(callee);
        format!("{class}.{method}, called at {line}")
    }
}
