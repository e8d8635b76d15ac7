//! `hprofrs diff --by retained`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use console::Style;
use hprofrs_analysis::Selection;
use hprofrs_analysis::diff::{
    Change, Comparison, Counts, HeapComparer, HeapComparison, HeapFigures, HeapPath, Held, Side,
    stable_class, stable_method,
};
use hprofrs_heap::{Frame, Naming, Snapshot};
use hprofrs_model::{Map, Set};
use serde_json::{Value, json};

use super::{json, repeats, text};
use crate::commands::heap::open;
use crate::commands::view;
use crate::terminal::{self, Table, units};

const MOST_PATHS: usize = 30;
const MOST_CLASSES: usize = 15;
/// The text leaves out a change that is less than this part of the largest.
const SMALLEST_PART: f64 = 0.02;
/// Or less than this percentage of the baseline: no two heaps are quite the same.
const SMALLEST_PERCENT: f64 = 0.01;
/// Enough to get from a collection's insides to the code that filled it.
const FRAMES_PER_SITE: usize = 6;

pub(super) struct Growth {
    heaps: HeapComparison,
    /// By path: where most of its own bytes were allocated, in the last dump that says.
    sites: Map<usize, Vec<Frame>>,
}

#[derive(Default)]
struct Loader {
    comparer: HeapComparer,
    sites: Map<usize, Vec<Frame>>,
    has_field_names: Set<bool>,
    /// They have been printed.
    warnings: Vec<String>,
}

/// The warnings of the result include those of the inputs, and have all been printed.
pub(super) fn compare(
    [before, after]: &[PathBuf; 2],
    has_repeats: bool,
    selection: &Selection,
) -> Result<Growth> {
    let selectors = view::filters(selection);
    ensure!(
        selectors.is_empty(),
        "{} is for profiles: --by retained compares whole heaps",
        selectors.join(" ")
    );
    let mut loader = Loader::default();
    let add = if has_repeats { Loader::add_repeats } else { Loader::add_one };
    add(&mut loader, Side::Before, before)?;
    add(&mut loader, Side::After, after)?;
    ensure!(
        loader.has_field_names.len() == 1,
        "a portable heap dump has no field names, so its paths cannot be matched with those of an hprof dump"
    );
    let mut heaps = loader.comparer.finish().context("a side has no heap dump")?;
    heaps.comparison.warnings.iter().for_each(terminal::warn);
    heaps.comparison.warnings.splice(..0, loader.warnings);
    Ok(Growth { heaps, sites: loader.sites })
}

fn is_damaged(snapshot: &Snapshot) -> bool {
    snapshot.source().is_damaged || snapshot.histogram().damage.count > 0
}

impl Loader {
    fn add_one(&mut self, side: Side, input: &Path) -> Result<()> {
        let (snapshot, warnings) = open::snapshot(input)?;
        self.warnings.extend(warnings);
        self.add(side, &snapshot);
        Ok(())
    }

    fn add_repeats(&mut self, side: Side, folder: &Path) -> Result<()> {
        let (mut count, mut left_out) = (0, Vec::new());
        for input in repeats::entries(folder, &mut left_out)? {
            match open::snapshot(&input) {
                Ok((snapshot, warnings)) if !is_damaged(&snapshot) => {
                    self.warnings.extend(warnings);
                    self.add(side, &snapshot);
                    count += 1;
                }
                Ok(_) => left_out.push(format!("{} is left out: it is damaged", input.display())),
                Err(error) => left_out.push(format!("{} is left out: {error:#}", input.display())),
            }
        }
        left_out.iter().for_each(terminal::warn);
        self.warnings.append(&mut left_out);
        ensure!(count > 0, "{} holds no heap dump to compare", folder.display());
        Ok(())
    }

    fn add(&mut self, side: Side, snapshot: &Snapshot) {
        self.has_field_names.insert(snapshot.has_field_names());
        let holdings = snapshot.holdings(Naming { class: stable_class, method: stable_method });
        let name = snapshot.source().origin.clone();
        let mut dump = HeapFigures {
            name,
            is_damaged: is_damaged(snapshot),
            depth: holdings.depth,
            ..Default::default()
        };
        let mut numbers = Vec::new();
        for holding in holdings.list {
            let above = holding.above.map(|above| numbers[above]);
            let path = self.comparer.path(HeapPath { above, step: holding.step, class: holding.class });
            numbers.push(path);
            dump.paths
                .insert(path, Held { instances: holding.count, bytes: holding.own_bytes, retained_bytes: 0 });
            if let Some(site) = holding.site {
                self.sites.insert(path, snapshot.frames(site.stack).cloned().collect());
            }
        }
        for (class, amount) in snapshot.reachable_classes() {
            let held = dump.classes.entry(stable_class(class)).or_default();
            held.instances += amount.objects;
            held.bytes = held.bytes.saturating_add(amount.bytes);
            held.retained_bytes = held.retained_bytes.saturating_add(snapshot.retained_by_class(class));
        }
        self.comparer.add(side, dump);
    }
}

fn signed(change: f64, format: fn(u64) -> String) -> String {
    match change.round() {
        0.0 => String::new(),
        change => format!("{}{}", if change < 0.0 { '-' } else { '+' }, format(change.abs() as u64)),
    }
}

/// The largest changes, up or down.
fn largest<'a>(changes: &'a [Change], whole: &Change, most: usize) -> Vec<&'a Change> {
    let mut largest: Vec<&Change> = changes.iter().filter(|change| change.is_significant()).collect();
    largest.sort_by(|a, b| b.growth().abs().total_cmp(&a.growth().abs()));
    let least = largest.first().map_or(0.0, |first| first.growth().abs() * SMALLEST_PART);
    let least = least.max(whole.before * SMALLEST_PERCENT / 100.0);
    largest.into_iter().take(most).take_while(|change| change.growth().abs() >= least).collect()
}

impl Growth {
    /// With only the classes that changed most.
    pub fn in_brief(&self) -> Comparison {
        let mut comparison = self.heaps.comparison.clone();
        comparison.groups =
            largest(&comparison.groups, &comparison.whole, MOST_CLASSES).into_iter().cloned().collect();
        comparison
    }

    pub fn write(&self, limit: Option<f64>, out: &mut dyn Write) -> io::Result<()> {
        let HeapComparison { comparison, classes, .. } = &self.heaps;
        let [before, after] = comparison.runs.map(|count| units::counted(count as u64, "dump"));
        writeln!(out, "Compared by retained bytes: {before} before, {after} after")?;
        let mut table = self.table("");
        self.add_row(&mut table, &comparison.whole, None, "strongly reachable");
        table.write("In all", out)?;

        match self.paths_table() {
            Some(table) => table.write("By path, each with all that is beneath it", out)?,
            None => writeln!(
                out,
                "\nNo path changed beyond its margin and by {SMALLEST_PERCENT}% of the baseline."
            )?,
        }
        let changed = largest(&comparison.groups, &comparison.whole, MOST_CLASSES);
        let mut table = self.table("class");
        changed
            .iter()
            .for_each(|class| self.add_row(&mut table, class, Some(classes[&class.name]), &class.name));
        if !changed.is_empty() {
            table.write("By class, each with what its instances retain", out)?;
        }
        limit.map_or(Ok(()), |limit| text::write_verdict(comparison, limit, out))
    }

    fn table(&self, noun: &str) -> Table {
        Table::new(&[">before", ">after", ">change", ">margin", ">of baseline", ">instances", noun])
    }

    fn add_row(&self, table: &mut Table, change: &Change, counts: Option<Counts>, name: &str) {
        let bytes = |value: f64| units::bytes(value.round() as u64);
        let baseline = self.heaps.comparison.whole.before;
        let cells = [
            bytes(change.before),
            bytes(change.after),
            signed(change.growth(), units::bytes),
            if change.margin >= 0.5 { format!("±{}", bytes(change.margin)) } else { String::new() },
            if baseline > 0.0 {
                format!("{:+.1}%", 100.0 * change.growth() / baseline)
            } else {
                String::new()
            },
            counts
                .map(|Counts { instances: [before, after], .. }| signed(after - before, units::count))
                .unwrap_or_default(),
            name.to_owned(),
        ];
        let colored = if change.growth() < 0.0 { Style::new().blue() } else { Style::new().red() };
        table.styled_row(if change.is_significant() { colored } else { Style::new() }, cells);
    }

    /// The largest changes as a tree, with the paths that lead to them.
    fn paths_table(&self) -> Option<Table> {
        let HeapComparison { comparison, rows, paths, .. } = &self.heaps;
        let chosen = largest(&comparison.rows, &comparison.whole, MOST_PATHS)
            .into_iter()
            .map(|change| rows[&change.name].0);
        let shown: Set<usize> =
            chosen.flat_map(|path| std::iter::successors(Some(path), |&path| paths[path].above)).collect();
        // They are sorted by growth.
        let changes: Vec<_> =
            comparison.rows.iter().filter(|change| shown.contains(&rows[&change.name].0)).collect();
        let below = |above: Option<usize>, depth: usize| {
            let below = changes.iter().rev().filter(move |change| paths[rows[&change.name].0].above == above);
            below.map(move |&change| (change, depth))
        };
        let (mut table, mut pending) = (self.table("path"), Vec::from_iter(below(None, 0)));
        while let Some((change, depth)) = pending.pop() {
            let (path, counts) = rows[&change.name];
            let (HeapPath { step, class, above }, indent) = (&paths[path], "  ".repeat(depth));
            // The line above has named the holder's class.
            let short = above.and_then(|above| step.strip_prefix(paths[above].class.trim_end_matches("[]")));
            self.add_row(
                &mut table,
                change,
                Some(counts),
                &format!("{indent}{}: {class}", short.unwrap_or(step)),
            );
            // The line matters where the growth is in these objects themselves.
            if change.growth() > 0.0 && counts.bytes[1] - counts.bytes[0] > change.growth() / 2.0 {
                for frame in self.sites.get(&path).into_iter().flatten().take(FRAMES_PER_SITE) {
                    table.row(["", "", "", "", "", "", &format!("{indent}    at {frame}")]);
                }
            }
            pending.extend(below(Some(path), depth + 1));
        }
        (!changes.is_empty()).then_some(table)
    }

    /// That of profiles, with more in each row, and with classes in place of groups.
    pub fn document(&self, limit: Option<f64>) -> Value {
        let HeapComparison { comparison, rows, classes, paths } = &self.heaps;
        let add_counts = |row: &mut Value, Counts { instances, bytes }| {
            row["instances"] = json!({"before": instances[0], "after": instances[1]});
            row["own_bytes"] = json!({"before": bytes[0], "after": bytes[1]});
        };
        let mut document = json!(json::document(comparison, limit));
        let diff = &mut document["diff"];
        diff["classes"] = std::mem::replace(&mut diff["groups"], json!([]));
        for (place, class) in comparison.groups.iter().enumerate() {
            add_counts(&mut diff["classes"][place], classes[&class.name]);
        }
        for (place, change) in comparison.rows.iter().enumerate() {
            let (row, (path, counts)) = (&mut diff["rows"][place], rows[&change.name]);
            add_counts(row, counts);
            (row["path"], row["class"]) = (self.heaps.steps(path).into(), json!(paths[path].class));
            row["site"] = json!(self.sites.get(&path).map(|frames| json!({
                "stack": frames.iter().map(|frame| &*frame.method).collect::<Value>(),
                "lines": frames.iter().map(|frame| frame.line).collect::<Value>(),
            })));
        }
        document
    }
}
