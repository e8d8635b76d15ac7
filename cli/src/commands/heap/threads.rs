//! What do the threads hold?

use std::io::{self, Write};

use anyhow::ensure;
use hprofrs_heap::{Node, Snapshot, Thread};
use serde_json::{Value, json};

use super::parts::{Answer, id, more, object_json, object_words, write_title};
use crate::terminal::units::bytes;
use crate::terminal::{Table, escape};

/// Of the table beneath the owners.
const BRIEF_ROWS: usize = 5;

pub(super) struct Threads<'a> {
    snapshot: &'a Snapshot,
    threads: Vec<Thread>,
    top: usize,
    with_stacks: bool,
}

impl<'a> Threads<'a> {
    pub fn in_brief(snapshot: &'a Snapshot, top: usize) -> Self {
        Self { snapshot, threads: snapshot.threads(), top, with_stacks: false }
    }

    pub fn in_full(snapshot: &'a Snapshot, top: usize) -> anyhow::Result<Self> {
        let threads = Self { with_stacks: true, ..Self::in_brief(snapshot, top) };
        ensure!(
            !threads.threads.is_empty(),
            "{}: the dump does not say what its threads hold; those of a HotSpot JVM and of heap=dump do",
            snapshot.source().origin
        );
        Ok(threads)
    }

    fn name(&self, thread: &Thread) -> Option<String> {
        self.snapshot.thread_name(thread.object?)
    }

    fn state(&self, thread: &Thread) -> Option<&'static str> {
        self.snapshot.thread_state(thread.object?)
    }

    fn title(&self, thread: &Thread) -> String {
        self.name(thread).map_or_else(|| thread.serial.to_string(), |name| format!("\"{name}\""))
    }

    fn write_stack(&self, thread: &Thread, out: &mut dyn Write) -> io::Result<()> {
        let snapshot = self.snapshot;
        let state = self.state(thread).map(|state| format!(" ({state})")).unwrap_or_default();
        write_title(
            &format!("Thread {}{state} holds {}", self.title(thread), bytes(thread.retained_bytes)),
            out,
        )?;
        let write_object = |node, out: &mut dyn Write| {
            writeln!(
                out,
                "    {:>11}  {}",
                bytes(snapshot.retained(node).bytes),
                escape(&object_words(snapshot, node))
            )
        };
        // What belongs to no frame comes first.
        thread
            .object
            .into_iter()
            .chain(held_at(thread, None))
            .try_for_each(|node| write_object(node, out))?;
        (0..).zip(snapshot.frames(thread.stack)).try_for_each(|(depth, frame)| {
            writeln!(out, "  at {}", escape(&frame.to_string()))?;
            held_at(thread, Some(depth)).try_for_each(|node| write_object(node, out))
        })
    }
}

/// Locals are sorted by depth, and those without one come last.
fn held_at(thread: &Thread, depth: Option<u32>) -> impl Iterator<Item = Node> {
    let place = |depth: Option<u32>| depth.unwrap_or(u32::MAX);
    let first = thread.locals.partition_point(|local| place(local.depth) < place(depth));
    thread.locals[first..].iter().take_while(move |local| local.depth == depth).map(|local| local.object)
}

impl Answer for Threads<'_> {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let count = self.threads.len() as u64;
        if self.with_stacks {
            self.threads.iter().take(self.top).try_for_each(|thread| self.write_stack(thread, out))?;
            return more(count, self.top).map_or(Ok(()), |more| writeln!(out, "\n{more}"));
        }
        let (mut table, rows) =
            (Table::new(&[">holds", "thread", "state", "most in"]), self.top.min(BRIEF_ROWS));
        for thread in self.threads.iter().take(rows) {
            let largest = thread.locals.iter().filter(|local| Some(local.object) != thread.object);
            let largest = largest.max_by_key(|local| self.snapshot.retained(local.object).bytes);
            let frame =
                largest.and_then(|local| self.snapshot.frames(thread.stack).nth(local.depth? as usize));
            let (state, frame) = (self.state(thread).unwrap_or_default(), frame.map(ToString::to_string));
            table.row([
                &bytes(thread.retained_bytes),
                &self.title(thread),
                state,
                &frame.unwrap_or_default(),
            ]);
        }
        more(count, rows).into_iter().for_each(|more| table.row(["", &more]));
        if count == 0 { Ok(()) } else { table.write("Threads (--threads shows their stacks)", out) }
    }

    fn add_to(&self, heap: &mut Value) {
        let snapshot = self.snapshot;
        let thread = |thread: &Thread| {
            let held =
                |depth| held_at(thread, depth).map(|node| object_json(snapshot, node)).collect::<Value>();
            let mut row = json!({
                "name": self.name(thread),
                "id": thread.object.map(|object| id(snapshot, object)),
                "state": self.state(thread),
                "retained_bytes": thread.retained_bytes,
            });
            if self.with_stacks {
                row["frames"] = (0..).zip(snapshot.frames(thread.stack))
                    .map(|(depth, at)| json!({"method": at.method, "line": at.line, "holds": held(Some(depth))}))
                    .collect();
                row["holds"] = held(None);
            }
            row
        };
        heap["threads"] = self.threads.iter().take(self.top).map(thread).collect();
    }
}
