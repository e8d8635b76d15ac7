//! Who holds the instances of a class?

use std::io::{self, Write};

use anyhow::bail;
use hprofrs_heap::{Branch, Detail, HeldSite, MergedPaths, Snapshot};
use serde_json::{Value, json};

use super::parts::{
    Answer, class_json, held_json, id, more, sites_json, write_item, write_sites, write_title,
};
use crate::terminal::Table;
use crate::terminal::units::{bytes, count, counted};

const SUGGESTIONS: usize = 5;
/// Of an instance's path, in the table.
const LAST_STEPS: usize = 2;

pub(super) struct Class<'a> {
    snapshot: &'a Snapshot,
    name: &'a str,
    paths: MergedPaths,
    sites: Vec<HeldSite>,
    top: usize,
}

impl<'a> Class<'a> {
    pub fn new(snapshot: &'a Snapshot, name: &'a str, top: usize) -> anyhow::Result<Self> {
        if !snapshot.histogram().has_class(name) {
            let nearest = snapshot.histogram().nearest_classes(name, SUGGESTIONS).join(", ");
            bail!("{} has no class {name}; the nearest are {nearest}", snapshot.source().origin);
        }
        let paths = snapshot.paths_to_class(name, Detail::Values, top);
        Ok(Self { snapshot, name, paths, sites: snapshot.sites_of_class(name), top })
    }

    /// A branch is shown if it leads to so many bytes, or so many instances.
    fn add_rows(&self, branches: &[Branch], depth: usize, least: (u64, u64), table: &mut Table) {
        let shown = branches
            .iter()
            .take(self.top)
            .filter(|branch| branch.amount.bytes >= least.0 || branch.amount.objects >= least.1);
        let (mut instances, mut retained, mut left) = (0, 0, branches.len());
        for branch in branches {
            (instances, retained) = (instances + branch.amount.objects, retained + branch.amount.bytes);
        }
        let row = |instances, retained, step: &str, table: &mut Table| {
            table.row([bytes(retained), count(instances), format!("{:1$}{step}", "", 2 * depth)]);
        };
        for Branch { step, repeats, amount, branches } in shown {
            row(
                amount.objects,
                amount.bytes,
                &if *repeats { format!("{step} (repeated)") } else { step.clone() },
                table,
            );
            self.add_rows(branches, depth + 1, least, table);
            (instances, retained, left) = (instances - amount.objects, retained - amount.bytes, left - 1);
        }
        if left > 0 {
            row(instances, retained, &format!("({})", counted(left as u64, "other way")), table);
        }
    }
}

impl Answer for Class<'_> {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let (snapshot, reachable) = (self.snapshot, self.paths.total);
        let all = snapshot.histogram().class(self.name);
        let instances = counted(all.objects, "instance");
        write_title(
            &format!(
                "{}: {instances} of {}, retaining {}",
                self.name,
                bytes(all.bytes),
                bytes(reachable.bytes)
            ),
            out,
        )?;
        let objects: Vec<String> =
            snapshot.class_objects(self.name).map(|class| id(snapshot, class)).collect();
        write_item(
            "class object",
            objects.iter().take(self.top).cloned().chain(more(objects.len() as u64, self.top)),
            out,
        )?;
        if all.objects > reachable.objects {
            let unreached = counted(all.objects - reachable.objects, "instance");
            write_item(
                "unreachable",
                [format!("{unreached}: garbage, or held only by soft, weak or final references")],
                out,
            )?;
        }
        if reachable.objects == 0 {
            return Ok(());
        }
        write_sites(snapshot, &self.sites, all.bytes, out)?;

        let mut table = Table::new(&[">retained", "id", "held by", "value"]);
        for &node in &self.paths.largest {
            let path = snapshot.path_words(node, Detail::Values);
            let last = path[path.len().saturating_sub(LAST_STEPS)..].join(" -> ");
            table.row([
                bytes(snapshot.retained(node).bytes),
                id(snapshot, node),
                last,
                snapshot.preview(node).unwrap_or_default(),
            ]);
        }
        table.write("Largest instances", out)?;
        let mut table = Table::new(&[">retained", ">instances", "path"]);
        let least = |whole: u64| (whole / self.top.max(1).saturating_mul(5) as u64).max(1);
        self.add_rows(&self.paths.roots, 0, (least(reachable.bytes), least(reachable.objects)), &mut table);
        table.write(
            if self.paths.is_sampled {
                "Paths from the roots, estimated from a sample"
            } else {
                "Paths from the roots"
            },
            out,
        )
    }

    fn add_to(&self, heap: &mut Value) {
        let snapshot = self.snapshot;
        let mut class = class_json(self.name, snapshot.histogram().class(self.name));
        class["retained_bytes"] = self.paths.total.bytes.into();
        class["reachable_instances"] = self.paths.total.objects.into();
        class["class_objects"] = snapshot.class_objects(self.name).map(|class| id(snapshot, class)).collect();
        class["largest"] = self.paths.largest.iter().map(|&node| held_json(snapshot, node)).collect();
        class["paths"] = branches_json(&self.paths.roots);
        class["paths_estimated"] = self.paths.is_sampled.into();
        class["sites"] = sites_json(snapshot, &self.sites);
        heap["class"] = class;
    }
}

fn branches_json(branches: &[Branch]) -> Value {
    let branch = |Branch { step, repeats, amount, branches }: &Branch| {
        let mut row = json!({"step": step, "repeated": repeats, "instances": amount.objects, "retained_bytes": amount.bytes});
        row["paths"] = branches_json(branches);
        row
    };
    branches.iter().map(branch).collect()
}
