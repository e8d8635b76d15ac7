//! Finds the tasks that took much longer than their peers, and where the time went.

use std::io;

use hprofrs_model::{Fact, Map, Measure, Run, Symbols};

use crate::spark::Spark;
use crate::{ASSUMED_INTERVAL_NS, Collection, Criterion, Excess, MethodNames, Straggler, Task};

/// A straggler takes this many times its peers' median, which is also when Spark starts a speculative copy.
const SLOWER_BY: f64 = 1.5;
/// Less than this is the noise of starting a JVM.
const LEAST_DELAY_MS: u64 = 1000;
/// A method is named if it explains this much of all the time that the task spent beyond its peers.
const LEAST_SHARE_OF_EXCESS: f64 = 0.1;
const MOST_METHODS: usize = 3;

/// Where Spark's driver has told of its tasks, those are judged instead, and not the executors that ran them.
pub(crate) fn mark(tasks: &mut [Task], spark: Option<&Spark>, collection: &mut Collection) -> io::Result<()> {
    let mut peer_groups: Map<_, Vec<usize>> = Map::default();
    let is_judged = |task: &Task| {
        spark
            .zip(task.run.fact(Fact::Application))
            .is_some_and(|(spark, id)| spark.judged_applications.contains(id))
    };
    for (index, task) in tasks.iter().enumerate().filter(|(_, task)| !is_judged(task)) {
        let program = [Fact::Application, Fact::Main].map(|fact| task.run.fact(fact).map(str::to_owned));
        peer_groups.entry((task.role, program)).or_default().push(index);
    }
    for ((role, _), peers) in peer_groups {
        // Two runs of one program outside a job are more likely a before and an after.
        if role.is_none() && peers.len() < 3 {
            continue;
        }
        for by in [Criterion::Elapsed, Criterion::Cpu] {
            mark_slow(tasks, &peers, by);
        }
        if peers.iter().any(|&index| tasks[index].straggler.is_some()) {
            explain(tasks, &peers, collection)?;
        }
    }
    Ok(())
}

/// The peers that set the standard: those that ran to their end, if any did.
fn standard(tasks: &[Task], peers: impl Iterator<Item = usize>) -> Vec<usize> {
    let (killed, finished): (Vec<_>, Vec<_>) = peers.partition(|&index| tasks[index].run.is_unfinished());
    if finished.is_empty() { killed } else { finished }
}

fn mark_slow(tasks: &mut [Task], peers: &[usize], by: Criterion) {
    let millis = |task: &Task| match by {
        Criterion::Elapsed => task.elapsed_ms(),
        Criterion::Cpu => task.cpu_ns.map(|nanos| nanos / 1_000_000),
    };
    let mut times: Vec<u64> =
        standard(tasks, peers.iter().copied()).iter().filter_map(|&index| millis(&tasks[index])).collect();
    times.sort_unstable();
    let Some(&median) = times.get(times.len().saturating_sub(1) / 2) else { return };
    for &index in peers {
        let task = &mut tasks[index];
        let is_slow =
            |&ms: &u64| ms as f64 > SLOWER_BY * median as f64 && ms >= median.saturating_add(LEAST_DELAY_MS);
        if let Some(ms) = millis(task).filter(is_slow) {
            task.straggler.get_or_insert(Straggler { by, ms, peers_median_ms: median, methods: Vec::new() });
        }
    }
}

fn explain(tasks: &mut [Task], peers: &[usize], collection: &mut Collection) -> io::Result<()> {
    let names = MethodNames::new(&collection.symbols);
    let (slow, others): (Vec<usize>, Vec<usize>) = peers.iter().partition(|&&i| tasks[i].straggler.is_some());
    let others = standard(tasks, others.into_iter());
    // Wall time also shows where a task waited.
    let has_wall =
        |&index: &usize| collection.entries[index].sections.iter().any(|head| head.measure == Measure::Wall);
    let clock = if peers.iter().all(has_wall) { Measure::Wall } else { Measure::Cpu };

    let mut usual = vec![SelfTime::default(); names.len()];
    for &index in &others {
        let run = collection.run(index)?;
        add_self_times(&mut usual, &run, clock, &names, &collection.symbols);
    }
    let count = others.len().max(1) as f64;
    for index in slow {
        let mut own = vec![SelfTime::default(); names.len()];
        let run = collection.run(index)?;
        add_self_times(&mut own, &run, clock, &names, &collection.symbols);
        let excess = |method: usize| own[method].ms - usual[method].ms / count;
        let error = |method: usize| (own[method].variance + usual[method].variance / count.powi(2)).sqrt();
        let whole_excess: f64 = (0..names.len()).map(excess).sum();
        let mut methods: Vec<usize> = (0..names.len()).filter(|&m| excess(m) > 3.0 * error(m)).collect();
        methods.sort_by(|&a, &b| excess(b).total_cmp(&excess(a)));
        let named = (methods.into_iter().enumerate().take(MOST_METHODS))
            .filter(|&(rank, method)| rank == 0 || excess(method) >= LEAST_SHARE_OF_EXCESS * whole_excess)
            .map(|(_, m)| Excess {
                name: names.name(m).to_owned(),
                ms: own[m].ms,
                peers_ms: usual[m].ms / count,
            });
        if let Some(straggler) = &mut tasks[index].straggler {
            straggler.methods = named.collect();
        }
    }
    Ok(())
}

#[derive(Clone, Copy, Default)]
struct SelfTime {
    ms: f64,
    variance: f64,
}

fn add_self_times(times: &mut [SelfTime], run: &Run, clock: Measure, names: &MethodNames, symbols: &Symbols) {
    for section in run.sections_of(clock) {
        let interval_ms = section.head.interval.unwrap_or(ASSUMED_INTERVAL_NS) as f64 / 1e6;
        for (site, values) in section.rows.iter() {
            let time = &mut times[names.innermost(site.trace, symbols)];
            time.ms += values.weight as f64 * interval_ms;
            time.variance += values.weight as f64 * interval_ms * interval_ms;
        }
    }
}
