//! The deadlocks in a MONITOR DUMP section of the original agent. Our own files name theirs in notes.

use hprofrs_model::names::java_class_name;
use hprofrs_model::{Deadlock, DeadlockedThread, LockKind, Map, NameId, Set, StackId, cycles};

use crate::HashMap;
use crate::draft::Draft;

#[derive(Default)]
pub struct MonitorDump {
    /// By thread serial.
    traces: HashMap<u32, u32>,
    monitors: Vec<Monitor>,
}

struct Monitor {
    class: NameId,
    owner: Option<u32>,
    entering: Set<u32>,
}

/// The number after each `thread` in a line.
fn threads(line: &str) -> impl Iterator<Item = u32> {
    line.split("thread ").skip(1).filter_map(|rest| rest.split(',').next()?.trim().parse().ok())
}

impl MonitorDump {
    pub fn line(&mut self, line: &str, draft: &mut Draft) -> Option<()> {
        if let Some(rest) = line.strip_prefix("THREAD ") {
            let (thread, rest) = rest.split_once(", trace ")?;
            // A thread in `wait` is listed as waiting to enter too.
            let (trace, _) = rest.split_once(',').filter(|(_, status)| status.ends_with("MW"))?;
            self.traces.insert(thread.parse().ok()?, trace.parse().ok()?);
        } else if let Some(signature) = line.strip_prefix("MONITOR ") {
            let class = draft.symbols.intern_name(&java_class_name(signature));
            self.monitors.push(Monitor { class, owner: None, entering: Set::default() });
        } else if let Some(rest) = line.strip_prefix("owner:") {
            self.monitors.last_mut()?.owner = threads(rest).next();
        } else if let Some(rest) = line.strip_prefix("waiting to enter:") {
            let blocked = threads(rest).filter(|thread| self.traces.contains_key(thread));
            self.monitors.last_mut()?.entering = blocked.collect();
        }
        Some(())
    }

    /// A deadlock lasts, so the file's last dump shows them all.
    pub fn finish(self, draft: &mut Draft) {
        /// Names are copied for each thread, so a crafted file could otherwise make them outgrow it.
        const MOST_THREADS: usize = 256;
        const MOST_FRAMES: usize = 32;
        let (mut owners, mut classes) = (Map::default(), HashMap::default());
        for monitor in &self.monitors {
            for &thread in &monitor.entering {
                owners.extend(monitor.owner.filter(|&owner| owner != thread).map(|owner| (thread, owner)));
                classes.insert(thread, monitor.class);
            }
        }
        let (mut cycles, mut thread_count) = (cycles(&owners), 0);
        cycles.retain(|cycle| {
            thread_count += cycle.len();
            thread_count <= MOST_THREADS
        });
        if cycles.is_empty() {
            return;
        }
        let stacks: HashMap<u32, StackId> = draft.traces.iter().map(|trace| (trace.0, trace.1)).collect();
        let symbols = &draft.symbols;
        let member = |serial: u32| DeadlockedThread {
            name: match draft.threads.get(&serial) {
                Some(&thread) => symbols.thread_name(thread).into(),
                None => format!("thread {serial}"),
            },
            lock_class: symbols.name(classes[&serial]).into(),
            kind: LockKind::Monitor,
            stack: (stacks.get(&self.traces[&serial]).into_iter())
                .flat_map(|&stack| symbols.stack(stack).iter().take(MOST_FRAMES))
                .map(|&frame| symbols.named_frame(symbols.frame(frame)))
                .collect(),
        };
        draft.deadlocks =
            cycles.into_iter().map(|cycle| Deadlock(cycle.into_iter().map(member).collect())).collect();
    }
}
