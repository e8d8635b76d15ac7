//! The stacks that a dump's threads and allocation sites have, without the rest of its profile.

use foldhash::HashMap;
use hprofrs_model::{FrameId, Map, Set, StackId, TraceId};
use hprofrs_reader::Parsed;
use serde::{Deserialize, Serialize};

use crate::graph::Outline;
use crate::histogram::Kind;
use crate::{Histogram, RootKind};

/// The original agent opens each dump with a root for this thread, which does not exist.
const MADE_UP_THREAD: u32 = 200_000;

/// [`Snapshot::frames`](crate::Snapshot::frames) spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Stack(u32);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frame {
    /// `a.B.run`
    pub method: String,
    /// Empty where unknown.
    pub file: String,
    pub line: Option<u32>,
}

/// `a.B.run(B.java:12)`
impl std::fmt::Display for Frame {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.method)?;
        self.line.map_or(Ok(()), |line| write!(f, "({}:{line})", self.file))
    }
}

/// Where some objects of one class were allocated.
#[derive(Serialize, Deserialize)]
pub(crate) struct Site {
    pub kind: Kind,
    pub stack: Stack,
    /// If the site was sampled: its estimated live bytes per byte of its samples in the dump.
    pub factor: Option<f64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Stacks {
    frames: Vec<Frame>,
    /// Indexes of frames, the innermost first.
    stacks: Vec<Vec<u32>>,
    /// In the order of the graph's traces.
    pub sites: Vec<Site>,
    /// By serial: the thread's node and its stack.
    pub threads: HashMap<u32, (Option<u32>, Stack)>,
}

impl Stacks {
    pub fn new(outline: &Outline, histogram: &Histogram, parsed: &Parsed) -> Self {
        let symbols = &parsed.profile.symbols;
        let mut stacks: Set<Option<StackId>> = Set::default();
        let mut stack = |serial: u32| {
            let stack = parsed.traces.get(&serial).map(|&trace| symbols.trace(trace).stack);
            Stack(stacks.insert_full(stack).0 as u32)
        };
        let factors = factors(outline, histogram, parsed);
        let sites = outline.traces.iter().map(|&(kind, serial, _)| Site {
            kind,
            stack: stack(serial),
            factor: factors.get(&(kind, parsed.traces[&serial])).copied(),
        });
        let sites = sites.collect();

        let mut threads = HashMap::default();
        // That agent books a local to the thread that allocated it, and gives no thread its real stack.
        if !outline.absent_threads.iter().any(|&(id, serial, _)| (id, serial) == (0, MADE_UP_THREAD)) {
            threads.extend(
                outline.absent_threads.iter().map(|&(_, serial, trace)| (serial, (None, stack(trace)))),
            );
            for &(node, kind) in &outline.roots {
                if let RootKind::Thread { thread, trace } = kind {
                    threads.insert(thread, (Some(node), stack(trace)));
                }
            }
        }

        let mut frames: Set<FrameId> = Set::default();
        let stacks = stacks.into_iter().map(|stack| {
            let stack = stack.map_or(&[][..], |stack| symbols.stack(stack));
            stack.iter().map(|&frame| frames.insert_full(frame).0 as u32).collect()
        });
        let stacks = stacks.collect();
        let frames = frames.into_iter().map(|frame| symbols.frame(frame)).map(|frame| Frame {
            method: symbols.qualified_name(frame.method),
            file: symbols.source_file(frame.method).to_owned(),
            line: frame.line.number(),
        });
        Self { frames: frames.collect(), stacks, sites, threads }
    }

    pub fn frames(&self, stack: Stack) -> impl ExactSizeIterator<Item = &Frame> + Clone {
        self.stacks[stack.0 as usize].iter().map(|&frame| &self.frames[frame as usize])
    }
}

fn factors(outline: &Outline, histogram: &Histogram, parsed: &Parsed) -> Map<(Kind, TraceId), f64> {
    let mut sampled: Map<(Kind, TraceId), f64> = Map::default();
    for &(kind, serial, bytes) in &outline.traces {
        *sampled.entry((kind, parsed.traces[&serial])).or_default() += bytes as f64;
    }
    // An exact table adds nothing to the dump, and the original agent's counts garbage as live.
    let tables = parsed.profile.runs.iter().filter_map(|run| run.sites());
    let rows = tables.filter(|sites| sites.head.estimated).flat_map(|sites| sites.rows);
    let factors = rows.filter(|(_, counts)| counts.live_bytes > 0).filter_map(|(site, counts)| {
        let site = (histogram.kind(parsed.profile.symbols.class_of(site))?, site.trace);
        Some((site, counts.live_bytes as f64 / sampled.get(&site)?.max(1.0)))
    });
    factors.collect()
}
