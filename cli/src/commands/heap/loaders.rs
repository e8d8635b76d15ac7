//! Which class loaders should have died?

use std::io::{self, Write};

use hprofrs_heap::{Detail, Loaders, Node, Snapshot, SuspectLoader, Suspicion};
use serde_json::{Value, json};

use super::parts::{Answer, held_json, id, more, object_words, write_item, write_title};
use crate::terminal::Table;
use crate::terminal::units::{bytes, count};

/// Of the loaders of one class, in text.
const NAMED: usize = 3;

pub(super) struct LoaderList<'a> {
    snapshot: &'a Snapshot,
    loaders: Loaders,
    top: usize,
}

impl<'a> LoaderList<'a> {
    pub fn new(snapshot: &'a Snapshot, top: usize) -> Self {
        Self { snapshot, loaders: snapshot.loaders(), top }
    }

    fn name(&self, loader: Option<Node>) -> String {
        loader.map_or_else(|| "the bootstrap loader".to_owned(), |loader| object_words(self.snapshot, loader))
    }
}

/// For scripts, and for people.
fn reason(suspicion: Suspicion) -> (&'static str, &'static str) {
    match suspicion {
        Suspicion::Closed => ("closed", "was closed, but is still alive"),
        Suspicion::Stopped => ("stopped", "was stopped, but is still alive"),
        Suspicion::Repeated => ("repeated", "has the same classes as other loaders"),
    }
}

impl Answer for LoaderList<'_> {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let Loaders { suspects, repeated_classes } = &self.loaders;
        for &SuspectLoader { object, suspicion, classes, retained_bytes } in suspects.iter().take(self.top) {
            write_title(&format!("Class loader {} {}", self.name(Some(object)), reason(suspicion).1), out)?;
            let classes =
                if classes == 1 { "1 class".to_owned() } else { format!("{} classes", count(classes)) };
            write_item("retains", [format!("{} with its {classes}", bytes(retained_bytes))], out)?;
            write_item("held by", self.snapshot.path_words(object, Detail::Values), out)?;
        }
        more(suspects.len() as u64, self.top)
            .map_or(Ok(()), |more| writeln!(out, "\n{more} such loaders"))?;
        if repeated_classes.is_empty() {
            return Ok(());
        }
        let mut table = Table::new(&[">copies", "class", "loaders"]);
        for class in repeated_classes.iter().take(self.top) {
            let named = class.loaders.iter().take(NAMED).map(|&loader| self.name(loader));
            let named: Vec<String> = named.chain(more(class.loaders.len() as u64, NAMED)).collect();
            table.row([&count(class.loaders.len() as u64), &class.name, &named.join(", ")]);
        }
        more(repeated_classes.len() as u64, self.top).into_iter().for_each(|more| table.row(["", &more]));
        table.write("Classes that are loaded more than once", out)
    }

    fn add_to(&self, heap: &mut Value) {
        let snapshot = self.snapshot;
        let suspect = |suspect: &SuspectLoader| {
            let mut row = held_json(snapshot, suspect.object);
            row["reason"] = reason(suspect.suspicion).0.into();
            (row["classes"], row["retained_bytes"]) = (suspect.classes.into(), suspect.retained_bytes.into());
            row
        };
        heap["class_loaders"] = self.loaders.suspects.iter().map(suspect).collect();
        let repeated = self.loaders.repeated_classes.iter().map(|class| {
            let loaders: Value =
                class.loaders.iter().map(|loader| loader.map(|loader| id(snapshot, loader))).collect();
            json!({"name": class.name, "copies": class.loaders.len(), "loaders": loaders})
        });
        heap["repeated_classes"] = repeated.collect();
    }
}
