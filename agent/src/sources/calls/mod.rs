//! `cpu=times` and `cpu=old`: how often each method is called, and for how long.
//!
//! A probe reads the clock, finds its row in the thread's own table, and adds to it. It never calls the JVM.

mod clock;
mod contexts;
mod cost;
mod lanes;
mod methods;
mod stack;
mod totals;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Instant;

use hprofrs_bytecode::calls::{self, IDLE_METHOD};
use hprofrs_bytecode::{Helper, MethodName, Probes};
use hprofrs_model::{Fact, Run};
use hprofrs_options::{CallTimes, Defaults};
use parking_lot::Mutex;

use super::Source;
use crate::budget::Table;
use crate::console;
use crate::context::Context;
use crate::jvmti::probes::CallListener;
use crate::jvmti::rewriting::ClassHook;
use crate::jvmti::{self, Jvm, decode};
use crate::labels::{self, Observer};
use crate::os::CpuStopwatch;
use crate::own_work::is_unrecorded;
use crate::resolver::Resolver;
use crate::rewriting::Rewriter;
use crate::threads::JavaThread;
use crate::writer::Record;
use clock::Clock;
use contexts::{Contexts, ROOT};
use cost::{Calibration, ProbeCost};
use lanes::{Lane, Lanes};
use methods::METHODS;
use stack::{CallStack, Figures, Row, Rows};
use totals::CallTotals;

/// Callee and caller.
const OLD_DEPTH: usize = 2;
/// What new stacks keep once memory is short: as many frames as the original's default.
const SHORT_DEPTH: usize = 4;
/// A preview counts here: probes that took a virtual thread for its carrier would mix their stacks.
const FIRST_VIRTUAL_THREAD_PREVIEW: u32 = 19;

struct Calls {
    context: &'static Context,
    is_old: bool,
    rewriter: Rewriter<dyn CallListener>,
    clock: Clock,
    cost: ProbeCost,
    lanes: Lanes,
    contexts: Mutex<Contexts>,
    first_method: u32,
    totals: Mutex<CallTotals>,
    lane_bytes: AtomicUsize,
    /// Calls that were open then stay open, and take no more time.
    stopped_at: AtomicU64,
}

pub fn new(context: &'static Context, run: &mut Run) -> Result<&'static dyn Source, String> {
    let options = &context.options;
    let is_old = options.call_times == Some(CallTimes::Old);
    if is_old && !(options.cpu_samples || options.cpu_wall || options.heap_sites || options.monitor) {
        run.facts.insert(Fact::Depth, OLD_DEPTH.to_string());
    }
    let mut methods = METHODS.lock();
    // The names of dormant probes may be mostly those of classes that have gone.
    if methods.bytes() >= options.max_memory / 2 {
        methods.start_over();
    }
    let first_method = methods.first();
    drop(methods);
    Ok(Box::leak(Box::new(Calls {
        context,
        is_old,
        rewriter: Rewriter::new(context, if is_old { "cpu=old" } else { "cpu=times" }, Helper::Calls)?,
        clock: Clock::new(),
        cost: ProbeCost::default(),
        lanes: Lanes::default(),
        contexts: Mutex::new(Contexts::new(if is_old { OLD_DEPTH } else { options.depth })),
        first_method,
        totals: Mutex::new(CallTotals::new()),
        lane_bytes: AtomicUsize::new(0),
        stopped_at: AtomicU64::new(u64::MAX),
    })))
}

impl Calls {
    /// By its Java name.
    fn is_included(&self, class: &str) -> bool {
        // The code behind lambdas and method handles, which stack traces hide too.
        let is_glue = class.contains("$$Lambda")
            || (class.strip_prefix("java.lang.invoke."))
                .is_some_and(|name| name.starts_with("LambdaForm$") || name.ends_with("$Holder"));
        let include = &self.context.options.include;
        !is_glue && (include.is_empty() || include.iter().any(|prefix| class.starts_with(prefix)))
    }

    fn number(&self, method: MethodName<'_>) -> Option<u32> {
        let mut methods = METHODS.lock();
        let may_grow = methods.bytes() < self.context.options.max_memory / 2;
        let number = methods.number(method, may_grow);
        if number.is_none() {
            self.rewriter.omissions.add_method(method, "beyond maxmemory=");
        }
        number
    }

    /// Does a probe's work on the current thread's stack. The program goes on `cost` after the clock was read.
    #[inline]
    fn probe<T>(
        &'static self,
        virtual_thread: i64,
        cost: u64,
        work: impl FnOnce(&mut CallStack, &mut Rows, &mut bool) -> T,
    ) -> Option<T> {
        let now = self.clock.ticks();
        self.lanes.with_lane(virtual_thread, |lane| {
            let mut was_slow = false;
            let mut lane = lane.try_lock().unwrap_or_else(|| {
                was_slow = true;
                lane.lock()
            });
            let result = lane.with_stack(virtual_thread, |stack, rows| {
                stack.advance(rows, now);
                let result = work(stack, rows, &mut was_slow);
                stack.resume_at(if was_slow { self.clock.ticks() } else { now } + cost);
                result
            });
            if was_slow && virtual_thread == 0 && lane.thread.is_none() {
                lane.thread = self.context.threads.current();
            }
            result
        })
    }

    /// For a call that this lane has not seen under this caller.
    #[cold]
    fn add_row(&self, rows: &mut Rows, caller: u32, method: u32) -> usize {
        let mut contexts = self.contexts.lock();
        let affordable = self.affordable_frames(&contexts);
        let context = contexts.of_call(caller, method, affordable);
        rows.insert_full((caller, method), Row { context, figures: Figures::default() }).0
    }

    /// The context of the current thread's outermost call.
    #[inline]
    fn root(&self, was_slow: &mut bool) -> u32 {
        if labels::current().next().is_none() {
            return ROOT;
        }
        *was_slow = true;
        let mut contexts = self.contexts.lock();
        let affordable = self.affordable_frames(&contexts);
        contexts.root(labels::current().collect(), affordable)
    }

    fn affordable_frames(&self, contexts: &Contexts) -> usize {
        // The writer needs about twice as much again for each context, and reports that only later.
        let own_share = contexts.bytes() as f64 / self.context.options.max_memory as f64;
        match self.context.budget.share_used().max(own_share * 3.0) {
            ..0.4 => usize::MAX,
            ..0.75 => SHORT_DEPTH,
            _ => 1,
        }
    }

    fn calibrate(&self, jvm: Jvm<'_>, count: i32) -> jvmti::Result<Calibration> {
        let began = self.clock.ticks();
        self.rewriter.call_helper(jvm, calls::REHEARSE, count)?;
        let mut calibration = Calibration { inside: 0, in_all: self.clock.ticks().saturating_sub(began) };
        self.lanes.with_own_stack(|_, rows| {
            let idle = rows.iter_mut().filter(|((_, method), _)| *method == IDLE_METHOD);
            calibration.inside = idle.map(|(_, row)| std::mem::take(&mut row.figures).own).sum();
        });
        Ok(calibration)
    }

    fn gather_running(&self, jvm: Jvm<'_>, resolver: &mut Resolver, totals: &mut CallTotals, now: u64) {
        let is_crowded = self.lane_bytes.load(Relaxed) > self.context.options.max_memory / 4;
        let mut bytes = 0;
        let mut tidy = |lane: &mut Lane, is_unnamed: bool| {
            // A thread asks who it is when it next needs a row.
            if is_crowded || is_unnamed {
                lane.forget_rows();
            }
            bytes += lane.bytes();
        };
        for lane in self.lanes.of_platform_threads() {
            totals.gather(jvm, resolver, &lane, now, |lane| tidy(lane, lane.thread.is_none()));
        }
        for lane in Lanes::of_virtual_threads() {
            totals.gather(jvm, resolver, lane, now, |lane| tidy(lane, false));
        }
        self.lane_bytes.store(bytes, Relaxed);
        // Rows can be had back at any time, so they crowd nothing else out.
        let tables = METHODS.lock().bytes();
        self.context.budget.report(Table::Calls, tables + self.contexts.lock().bytes());
    }

    fn warn(&self, resolver: &mut Resolver, totals: &mut CallTotals, is_final: bool) {
        let mut warnings = self.rewriter.omissions.take_warnings(is_final);
        if self.contexts.lock().are_shortened && !std::mem::replace(&mut totals.has_warned_of_memory, true) {
            let cure = "every call is still counted; give a smaller depth=, include= or a larger maxmemory=";
            warnings
                .push(format!("call times ran short of memory, so later stacks have fewer callers; {cure}"));
        }
        if self.contexts.lock().have_lost_labels && !std::mem::replace(&mut totals.has_warned_of_labels, true)
        {
            warnings.push("call times ran short of memory, so later calls may lack their labels".into());
        }
        for warning in warnings {
            // The old format has no place for one.
            if self.is_old && self.context.options.verbose {
                console::say(&warning);
            }
            resolver.push(Record::Warning(warning));
        }
    }
}

impl ClassHook for Calls {
    fn rewrite(&self, class: &[u8]) -> Option<Vec<u8>> {
        self.lanes.with_own_stack(|stack, rows| {
            stack.advance(rows, self.clock.ticks());
            stack.resume_at(u64::MAX);
        });
        let mut is_included = None;
        let mut number = |method: MethodName<'_>| {
            let ask = || self.is_included(&decode(method.class).replace('/', "."));
            is_included.get_or_insert_with(ask).then(|| self.number(method))?
        };
        let rewritten = self.rewriter.rewrite(class, Probes::Calls(&mut number));
        self.lanes.with_own_stack(|stack, _| stack.resume_at(self.clock.ticks()));
        rewritten
    }
}

impl CallListener for Calls {
    fn entered(&'static self, method: u32, virtual_thread: i64) -> u32 {
        if (is_unrecorded() || method < self.first_method) && method != IDLE_METHOD {
            return 0;
        }
        let depth = self.probe(virtual_thread, self.cost.after_entry(), |stack, rows, was_slow| {
            let caller = stack.context().unwrap_or_else(|| self.root(was_slow));
            let row = rows.get_index_of(&(caller, method)).unwrap_or_else(|| {
                *was_slow = true;
                self.add_row(rows, caller, method)
            });
            // In the old format a pair's time is the sum over its calls, from which readers derive self time.
            stack.push(rows, row, method, self.is_old)
        });
        depth.unwrap_or(0)
    }

    fn unwound(&'static self, depth: u32, virtual_thread: i64) {
        self.probe(virtual_thread, self.cost.after_exit(), |stack, rows, _| stack.unwind(rows, depth));
    }
}

impl Observer for Calls {
    /// From now on the time of the open calls counts under the new labels.
    fn relabelled(&'static self, virtual_thread: i64) {
        self.probe(virtual_thread, 0, |stack, rows, was_slow| {
            *was_slow = true;
            if !stack.is_empty() {
                stack.reroot(rows, self.root(was_slow), |rows, caller, method| {
                    rows.get_index_of(&(caller, method)).unwrap_or_else(|| self.add_row(rows, caller, method))
                });
            }
        });
    }
}

impl Source for Calls {
    fn start(&'static self, jvm: Jvm<'_>) -> Result<(), String> {
        let has_virtual_threads = jvm.jvmti.major_version() >= FIRST_VIRTUAL_THREAD_PREVIEW;
        self.rewriter.connect(jvm, self, |number| calls::helper_class(number, has_virtual_threads))?;
        self.rewriter.call_helper(jvm, calls::SWITCH, 1)?;
        // This also links all that the probes use, which later would run code that has probes.
        ProbeCost::warm_up(|count| self.calibrate(jvm, count))?;
        self.cost.measure(|count| self.calibrate(jvm, count))?;
        self.lanes.current_thread_ending();
        labels::observe(Some(self));
        let recipe = format!("{:?} from {}", self.context.options.include, self.first_method);
        Ok(self.rewriter.begin(jvm, Some(recipe), |class| self.is_included(class))?)
    }

    fn thread_ending(&self, _thread: &JavaThread) {
        self.lanes.current_thread_ending();
    }

    fn collect(&self, jvm: Jvm<'_>, resolver: &mut Resolver, is_final: bool) {
        let (totals, began) = (&mut *self.totals.lock(), Instant::now());
        let cost = CpuStopwatch::start();
        let now = self.clock.ticks().min(self.stopped_at.load(Relaxed));
        let is_due = is_final || began >= totals.next_report && !resolver.is_backed_up();
        if is_due {
            self.gather_running(jvm, resolver, totals, now);
        }
        // In every round, because the index of an ended thread is then given to another.
        for lane in self.lanes.take_ended() {
            totals.gather(jvm, resolver, &lane, now, |_| {});
        }
        if is_due {
            let marks_cuts = self.context.options.defaults == Defaults::Current && !self.is_old;
            totals.report(resolver, (&self.contexts, &METHODS), marks_cuts, self.clock.nanos_per_tick());
            self.warn(resolver, totals, is_final);
            // However many rows there are, this takes no more than a twentieth of a core.
            totals.next_report = began + (self.context.pace.write_period() / 4).max(cost.used() * 20);
        }
    }

    fn begin_file(&self, _jvm: Jvm<'_>) {
        *self.totals.lock() = CallTotals::new();
        self.rewriter.omissions.begin_file();
    }

    fn stop(&self, jvm: Jvm<'_>) {
        labels::observe(None);
        let _ = self.rewriter.call_helper(jvm, calls::SWITCH, 0);
        self.stopped_at.fetch_min(self.clock.ticks(), Relaxed);
    }

    fn release(&self) {
        self.rewriter.end(|class| self.is_included(class));
        self.lanes.release();
        *self.totals.lock() = CallTotals::new();
        *self.contexts.lock() = Contexts::new(0);
        if !self.rewriter.is_dormant() {
            METHODS.lock().start_over();
        }
    }
}
