//! What memory could be saved?

use std::io::{self, Write};

use anyhow::Context;
use hprofrs_heap::{Duplicate, Progress, Snapshot, Waste, WasteRow};
use serde_json::{Value, json};

use super::parts::{Answer, id, more, object_json, object_words, site_frames, sites_json};
use crate::terminal::units::{bytes, count, percent};
use crate::terminal::{self, Table};

pub(super) struct Wasted<'a> {
    snapshot: &'a Snapshot,
    waste: Waste,
    top: usize,
}

impl<'a> Wasted<'a> {
    pub fn new(snapshot: &'a Snapshot, top: usize) -> anyhow::Result<Self> {
        let (bar, origin) = (terminal::Progress::over(&[""; 0]), &snapshot.source().origin);
        let waste = snapshot.waste(Progress(&|step, part| bar.step(step, part))).context(origin.clone())?;
        let lacks = || {
            format!(
                "{origin}: waste shows in the values of fields and arrays, which only a binary hprof dump has"
            )
        };
        Ok(Self { snapshot, waste: waste.with_context(lacks)?, top })
    }
}

impl Answer for Wasted<'_> {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let (snapshot, Waste { rows, duplicates }) = (self.snapshot, &self.waste);
        let (whole, total) = (snapshot.reachable().bytes, rows.iter().map(|row| row.amount.bytes).sum());
        let mut table = Table::new(&[">to save", ">share", ">objects", "kind"]);
        for (kind, amount) in self.waste.by_kind() {
            table.row([
                &bytes(amount.bytes),
                &percent(amount.bytes, whole),
                &count(amount.objects),
                kind.words(),
            ]);
        }
        let title = format!("Waste: {} of the {} that are strongly reachable", bytes(total), bytes(whole));
        table.write(&title, out)?;
        if rows.is_empty() {
            return Ok(());
        }

        let mut table = Table::new(&[">to save", ">objects", "kind", "example", "held by"]);
        for WasteRow { kind, held_by, amount, example, sites } in rows.iter().take(self.top) {
            table.row([
                &bytes(amount.bytes),
                &count(amount.objects),
                kind.words(),
                &id(snapshot, *example),
                held_by,
            ]);
            let Some(site) = sites.first() else { continue };
            let about = if snapshot.sites_are_estimates() { "about " } else { "" };
            let heading = format!("{about}{} allocated", percent(site.bytes, amount.bytes));
            for line in [heading].into_iter().chain(site_frames(snapshot, site.stack)) {
                table.row(["", "", "", "", &format!("  {line}")]);
            }
        }
        more(rows.len() as u64, self.top).into_iter().for_each(|more| table.row(["", "", &more]));
        table.write("Waste by the field that holds it", out)?;

        let mut table = Table::new(&[">to save", ">copies", "value"]);
        for &Duplicate { bytes: size, copies, example } in duplicates.iter().take(self.top) {
            table.row([bytes(size), count(copies), object_words(snapshot, example)]);
        }
        if duplicates.is_empty() { Ok(()) } else { table.write("Values whose copies take the most", out) }
    }

    fn add_to(&self, heap: &mut Value) {
        let snapshot = self.snapshot;
        let row = |row: &WasteRow| {
            json!({
                "kind": row.kind.key(),
                "bytes": row.amount.bytes,
                "instances": row.amount.objects,
                "held_by": row.held_by,
                "example": id(snapshot, row.example),
                "sites": sites_json(snapshot, &row.sites),
            })
        };
        heap["waste"] = self.waste.rows.iter().map(row).collect();
        let duplicate = |&Duplicate { bytes, copies, example }: &Duplicate| json!({"bytes": bytes, "copies": copies, "example": object_json(snapshot, example)});
        heap["duplicates"] = self.waste.duplicates.iter().take(self.top).map(duplicate).collect();
    }
}
