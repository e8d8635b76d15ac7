//! Deadlocks, which come before every table: nothing else in a report matters as much.

use std::io::{self, Write};

use console::style;
use hprofrs_model::{Deadlock, DeadlockedThread, LockKind, NamedFrame, names};
use serde_json::{Value, json};

use super::Report;
use crate::terminal::{escape, units};

const MOST_FRAMES_SHOWN: usize = 8;

impl Report<'_> {
    /// With the name of its run.
    fn deadlocks(&self) -> impl Iterator<Item = (&str, &Deadlock)> {
        let tasks = self.aggregate.tasks.iter();
        tasks.flat_map(|task| task.run.deadlocks.iter().map(|deadlock| (task.name.as_str(), deadlock)))
    }

    pub(super) fn write_deadlocks(&self, out: &mut dyn Write) -> io::Result<()> {
        for (run, deadlock) in self.deadlocks().take(self.top) {
            let place = if self.aggregate.tasks.len() > 1 { format!(" in {run}") } else { String::new() };
            let title = format!("Deadlock of {}{place}", units::counted(deadlock.0.len() as u64, "thread"));
            writeln!(out, "\n{}", style(escape(&title)).red().bold())?;
            for (DeadlockedThread { name, lock_class, kind, stack }, holder) in deadlock.with_holders() {
                let lock = if *kind == LockKind::Monitor { "the monitor of a" } else { "a" };
                let line = format!("\"{name}\" waits for {lock} {lock_class}, held by \"{holder}\"");
                writeln!(out, "  {}", escape(&line))?;
                for NamedFrame { method, source_file, line } in stack.iter().take(MOST_FRAMES_SHOWN) {
                    let place = line.map(|line| names::at_line(method, source_file, line));
                    writeln!(out, "      at {}", escape(place.as_ref().unwrap_or(method)))?;
                }
            }
        }
        match self.deadlocks().count().saturating_sub(self.top) {
            0 => Ok(()),
            more => writeln!(out, "\n{} left out; --top shows more", units::counted(more as u64, "deadlock")),
        }
    }

    pub(super) fn deadlocks_json(&self) -> Vec<Value> {
        let thread = |(thread, holder): (&DeadlockedThread, &str)| {
            json!({
                "name": thread.name,
                "class": thread.lock_class,
                "kind": thread.kind.name(),
                "held_by": holder,
                "stack": Vec::from_iter(thread.stack.iter().map(|frame| &frame.method)),
                "lines": Vec::from_iter(thread.stack.iter().map(|frame| frame.line)),
            })
        };
        let deadlock = |(run, deadlock)| json!({"run": run, "threads": Deadlock::with_holders(deadlock).map(thread).collect::<Value>()});
        self.deadlocks().take(self.top).map(deadlock).collect()
    }
}
