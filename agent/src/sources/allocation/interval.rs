//! How often allocations are sampled, and what each sample stands for.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::time::Duration;

use hprofrs_options::AllocInterval;
use parking_lot::Mutex;

use crate::context::Context;
use crate::jvmti::{self, Jvm, Jvmti};
use crate::vm::{AllocationEvents, SamplePoints};

// `auto` counts every object of a small program, and backs off step by step in a heavy one.
const EXACT_SAMPLES: u64 = 10_000;
const SAMPLES_PER_STEP: u64 = 1_000;
const FIRST_STEP_BYTES: u32 = 1024;
const DOUBLINGS: u64 = 9;
const JVMTI_DEFAULT_BYTES: u32 = 512 * 1024;

/// What a JVM that skews its samples is told at most, for the gaps that we cannot draw ourselves. The skew shrinks with
/// the gap, and we drop the surplus events before taking a stack.
const MOST_BYTES_IF_SKEWED: u32 = 16 * 1024;

/// The way to a thread's next sample. It is drawn at the thread's start and at each sample, so a change of the
/// interval reaches a thread one sample late.
#[derive(Clone, Copy)]
enum Gap {
    Jvms {
        drawn_from: u32,
        /// HotSpot 11 takes the rest of a sampled object off the next gap where it can. That samples objects near
        /// the interval's size a fifth more often.
        is_shortened: bool,
    },
    Ours {
        drawn_from: u32,
        left: u64,
        /// What the thread had allocated at its last event, and how much more may come before the next.
        allocated: u64,
        step: u64,
    },
}

thread_local! {
    static GAP: Cell<Option<Gap>> = const { Cell::new(None) };
}

/// What the JVM was last told, by any session.
static LAST_SET: AtomicU32 = AtomicU32::new(JVMTI_DEFAULT_BYTES);

pub struct Interval {
    /// `None` where probes draw the gaps, and not the JVM.
    jvmti: Option<Jvmti>,
    /// What the threads that were running before a late start drew their gaps from.
    before_start: Option<u32>,
    setting: AllocInterval,
    is_skewed: bool,
    /// We draw the gaps, so the JVM is to report the first object of each new thread.
    has_taken_over: AtomicBool,
    are_gaps_shortened: bool,
    points: OnceLock<Box<dyn SamplePoints>>,
    current: AtomicU32,
    samples: AtomicU64,
    /// Held while the interval changes. A callback may outlast its session, and must then change nothing.
    is_released: Mutex<bool>,
}

impl Interval {
    pub fn new(context: &Context, has_probes: bool) -> jvmti::Result<Self> {
        let mut interval = Self {
            jvmti: (!has_probes).then_some(context.jvmti),
            before_start: None,
            setting: context.options.alloc_interval,
            is_skewed: !has_probes && context.vm.allocation_events() == AllocationEvents::Skewed,
            has_taken_over: AtomicBool::new(false),
            points: OnceLock::new(),
            are_gaps_shortened: context.jvmti.major_version() == 11,
            current: 0.into(),
            samples: 0.into(),
            is_released: Mutex::new(false),
        };
        let earlier =
            if context.is_attached { LAST_SET.load(Relaxed) } else { interval.for_jvm(interval.initial()) };
        interval.before_start = context.starts_late().then_some(earlier);
        interval.raise_to(interval.initial())?;
        Ok(interval)
    }

    /// Before the JVM's first event.
    pub fn start(&self, context: &Context, jvm: Jvm<'_>) {
        if let Some(points) = self.is_skewed.then(|| context.vm.sample_points(jvm)).flatten() {
            self.points.get_or_init(|| points);
        }
    }

    fn for_jvm(&self, bytes: u32) -> u32 {
        match self.has_taken_over.load(Relaxed) {
            true => 0,
            false if self.is_skewed => bytes.min(MOST_BYTES_IF_SKEWED),
            false => bytes,
        }
    }

    /// Another agent may rely on the default.
    pub fn release(&self) {
        *self.is_released.lock() = true;
        if self.jvmti.is_some_and(|jvmti| jvmti.set_heap_sampling_interval(JVMTI_DEFAULT_BYTES).is_ok()) {
            LAST_SET.store(JVMTI_DEFAULT_BYTES, Relaxed);
        }
    }

    fn initial(&self) -> u32 {
        match self.setting {
            AllocInterval::Auto => 0,
            AllocInterval::Bytes(bytes) => bytes,
        }
    }

    fn raise_to(&self, bytes: u32) -> jvmti::Result<()> {
        // A step that is left out is made up for by the next.
        let Some(is_released) = self.is_released.try_lock_for(Duration::from_secs(1)) else { return Ok(()) };
        if !*is_released && bytes >= self.current() {
            if let Some(jvmti) = self.jvmti {
                jvmti.set_heap_sampling_interval(self.for_jvm(bytes))?;
                LAST_SET.store(self.for_jvm(bytes), Relaxed);
            }
            self.current.store(bytes, Relaxed);
        }
        Ok(())
    }

    pub fn current(&self) -> u32 {
        self.current.load(Relaxed)
    }

    /// The user asked for every object, whatever it costs.
    pub fn is_exact(&self) -> bool {
        self.setting == AllocInterval::Bytes(0)
    }

    pub fn current_thread_started(&self) {
        GAP.set(Some(Gap::Jvms { drawn_from: self.for_jvm(self.current()), is_shortened: false }));
    }

    /// For the JVM's event on the current thread: how many objects this one stands for, if it is a sample.
    pub fn weigh(&self, jvm: Jvm<'_>, object_bytes: u64) -> Option<f64> {
        let (interval, points) = (self.current(), self.points.get());
        let now = points.map_or(0, |points| points.allocated_bytes(jvm));
        let drawn_from = self.before_start.unwrap_or(self.for_jvm(interval));
        let (objects, rest) = match GAP.get().unwrap_or(Gap::Jvms { drawn_from, is_shortened: false }) {
            Gap::Jvms { drawn_from, is_shortened } => {
                let given = weight(drawn_from, is_shortened, object_bytes);
                let wanted = if self.is_skewed { weight(interval, false, object_bytes) } else { given };
                ((fastrand::f64() * wanted < given).then_some(wanted.max(given)), None)
            }
            Gap::Ours { drawn_from, left, allocated, step } => {
                let passed = now.saturating_sub(allocated).clamp(object_bytes, object_bytes + step);
                match left.checked_sub(passed) {
                    Some(left) => (None, Some((drawn_from, left))),
                    None => (Some(weight(drawn_from, false, object_bytes)), None),
                }
            }
        };
        let ours = points.and_then(|points| {
            let (drawn_from, left) = rest.unwrap_or_else(|| (interval, draw_gap(interval)));
            Some(Gap::Ours { drawn_from, left, allocated: now, step: points.call_back_within(jvm, left)? })
        });
        let jvms = Gap::Jvms { drawn_from: self.for_jvm(interval), is_shortened: self.are_gaps_shortened };
        GAP.set(ours.or(Some(jvms)));
        if ours.is_some() && !self.has_taken_over.load(Relaxed) {
            self.has_taken_over.store(true, Relaxed);
            let _ = self.raise_to(interval);
        }
        objects
    }

    /// Counts a sample towards the next step of `auto`.
    pub fn advance(&self) {
        if self.setting != AllocInterval::Auto {
            return;
        }
        let Some(beyond_exact) = (self.samples.fetch_add(1, Relaxed) + 1).checked_sub(EXACT_SAMPLES) else {
            return;
        };
        let step = beyond_exact / SAMPLES_PER_STEP;
        if beyond_exact.is_multiple_of(SAMPLES_PER_STEP) && step <= DOUBLINGS {
            let _ = self.raise_to(FIRST_STEP_BYTES << step);
        }
    }
}

/// The mean number of objects of this size from one sample to the next, which is what a sample stands for.
pub fn weight(drawn_from: u32, is_shortened: bool, object_bytes: u64) -> f64 {
    if drawn_from == 0 {
        return 1.0;
    }
    let gaps_covered = object_bytes.max(1) as f64 / f64::from(drawn_from);
    let objects_passed = 1.0 / gaps_covered.exp_m1();
    1.0 + objects_passed * if is_shortened { gaps_covered * objects_passed } else { 1.0 }
}

/// Exponential, so that each byte has the same chance whatever came before it.
pub fn draw_gap(interval: u32) -> u64 {
    (-(1.0 - fastrand::f64()).ln() * f64::from(interval)) as u64
}
