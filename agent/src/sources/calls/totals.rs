//! Gathers the lanes' figures on the resolver's side, and hands them to the writer with names.

use std::time::Instant;

use hprofrs_model::names::{TRUNCATED_CLASS, TRUNCATED_METHOD, UNKNOWN};
use hprofrs_model::{Line, Map, Measure, Values};
use parking_lot::Mutex;

use super::contexts::Contexts;
use super::lanes::Lane;
use super::methods::Methods;
use super::stack::Figures;
use crate::jvmti::{Jvm, MethodInfo};
use crate::labels;
use crate::resolver::Resolver;
use crate::writer::{Record, Row, Stack};

/// Stands for the frame at the root of a stack that was cut.
const TRUNCATED: u32 = u32::MAX;

pub struct CallTotals {
    /// By context, and the writer's number for the thread.
    unreported: Map<(u32, Option<u32>), Figures>,
    /// The writer's numbers, by ours.
    defined: Map<u32, u32>,
    pub next_report: Instant,
    pub has_warned_of_memory: bool,
    pub has_warned_of_labels: bool,
}

impl CallTotals {
    pub fn new() -> Self {
        let next_report = Instant::now();
        Self {
            unreported: Map::default(),
            defined: Map::default(),
            next_report,
            has_warned_of_memory: false,
            has_warned_of_labels: false,
        }
    }

    /// `then` sees the lane once it is drained.
    pub fn gather(
        &mut self,
        jvm: Jvm<'_>,
        resolver: &mut Resolver,
        lane: &Mutex<Lane>,
        now: u64,
        then: impl FnOnce(&mut Lane),
    ) {
        // Naming the thread calls the JVM, and no probe should wait for that.
        let index = lane.lock().thread;
        let thread = index.and_then(|index| resolver.thread(jvm, index));
        let lane = &mut *lane.lock();
        lane.drain(now, |context, figures| *self.unreported.entry((context, thread)).or_default() += figures);
        then(lane);
    }

    pub fn report(
        &mut self,
        resolver: &mut Resolver,
        (contexts, methods): (&Mutex<Contexts>, &Mutex<Methods>),
        marks_cuts: bool,
        nanos_per_tick: f64,
    ) {
        let nanos = |ticks: u64| (ticks as f64 * nanos_per_tick).round() as u64;
        for ((context, thread), figures) in std::mem::take(&mut self.unreported) {
            let Some(context) = contexts.lock().get(context).cloned() else { continue };
            let numbers =
                context.methods.iter().copied().chain((context.is_cut && marks_cuts).then_some(TRUNCATED));
            let frames = numbers.map(|method| {
                let define = || resolver.define_method(describe(&methods.lock(), method));
                (*self.defined.entry(method).or_insert_with(define), Line::Unknown)
            });
            let stack = Stack { frames: frames.collect(), thread, labels: labels::describe(&context.labels) };
            // With `depth=0` one row has all methods, and their totals overlap.
            let total_ns = (!context.methods.is_empty()).then(|| nanos(figures.total));
            let values = Values { weight: nanos(figures.own), count: figures.calls, inclusive: total_ns };
            resolver.push(Record::Add { measure: Measure::Calls, row: Row::At(stack, None), values });
        }
    }
}

fn describe(methods: &Methods, number: u32) -> MethodInfo {
    methods.describe(number).unwrap_or_else(|| {
        let (class, name) =
            if number == TRUNCATED { (TRUNCATED_CLASS, TRUNCATED_METHOD) } else { (UNKNOWN, UNKNOWN) };
        MethodInfo::bare(class, name)
    })
}
