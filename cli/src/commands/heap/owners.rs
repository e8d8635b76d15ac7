//! What keeps it alive?

use std::io::{self, Write};

use hprofrs_heap::{Detail, Node, Snapshot, Suspect};
use serde_json::{Value, json};

use super::parts::{
    Answer, FEW_ROWS, class_json, held_json, id, object_words, site_bytes, sites_json, write_contents,
    write_item, write_sites, write_title,
};
use crate::terminal::units::{bytes, percent};

pub(super) struct Owners<'a> {
    snapshot: &'a Snapshot,
    owners: Vec<Node>,
}

impl<'a> Owners<'a> {
    pub fn new(snapshot: &'a Snapshot, most: usize) -> Self {
        Self { snapshot, owners: snapshot.largest_owners(most) }
    }
}

impl Answer for Owners<'_> {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let snapshot = self.snapshot;
        for (number, &owner) in (1..).zip(&self.owners) {
            let (class, size) = (snapshot.class_name(owner), snapshot.retained(owner).bytes);
            let share = percent(size, snapshot.reachable().bytes);
            write_title(&format!("Owner {number}: {class} retains {} ({share})", bytes(size)), out)?;
            write_item("object", [object_words(snapshot, owner)], out)?;
            let path = snapshot.path_words(owner, Detail::Values);
            write_item("held by", path.iter().cloned(), out)?;
            if let Some(core) = snapshot.core(owner) {
                // Whatever leads to the core leads through its owner.
                let way = snapshot.path_words(core, Detail::Values);
                let way =
                    way.strip_prefix(path.as_slice()).unwrap_or(&way).iter().map(|step| format!("  {step}"));
                let (class, size) = (snapshot.class_name(core), bytes(snapshot.retained(core).bytes));
                let heading = format!("{class} {} ({size}), by way of", id(snapshot, core));
                write_item("mostly in", [heading].into_iter().chain(way), out)?;
            }
            write_contents(&snapshot.contents(owner), size, FEW_ROWS, out)?;
            write_sites(snapshot, &snapshot.sites(owner), size, out)?;
        }
        if !snapshot.has_sites() && !self.owners.is_empty() {
            writeln!(
                out,
                "\nNo object in this dump says where it was allocated. The agent's heap=all records that."
            )?;
        }
        Ok(())
    }

    fn add_to(&self, heap: &mut Value) {
        heap["owners"] = self.owners.iter().map(|&owner| owner_json(self.snapshot, owner)).collect();
        heap["suspects"] =
            self.snapshot.suspects().iter().map(|it| suspect_json(self.snapshot, it)).collect();
    }
}

fn suspect_json(snapshot: &Snapshot, suspect: &Suspect<'_>) -> Value {
    json!({
        "largest": held_json(snapshot, suspect.largest),
        "owners": suspect.count,
        "retained_bytes": suspect.retained_bytes,
        "sites": sites_json(snapshot, &suspect.sites),
    })
}

pub(super) fn owner_json(snapshot: &Snapshot, owner: Node) -> Value {
    let (mut row, sites) = (held_json(snapshot, owner), snapshot.sites(owner));
    row["core"] = snapshot.core(owner).map(|core| held_json(snapshot, core)).into();
    row["classes"] =
        snapshot.contents(owner).into_iter().map(|(name, amount)| class_json(name, amount)).collect();
    row["sites"] = sites_json(snapshot, &sites);
    row["bytes_without_site"] = (snapshot.retained(owner).bytes - site_bytes(&sites)).into();
    row
}
