//! What fills the heap?

use std::cmp::Reverse;
use std::io::{self, Write};

use hprofrs_heap::{Amount, Histogram, Layout, Snapshot, Source};
use serde_json::{Value, json};

use super::parts::{Answer, FEW_ROWS, class_json, write_contents};
use crate::terminal::units::{bytes, count, counted, percent};
use crate::terminal::{Table, escape};

pub(super) struct Classes<'a> {
    pub histogram: &'a Histogram,
    /// For retained sizes.
    pub snapshot: Option<&'a Snapshot>,
    pub top: usize,
}

pub(super) fn write_heading(source: &Source, histogram: &Histogram, out: &mut dyn Write) -> io::Result<()> {
    let total = histogram.total();
    writeln!(
        out,
        "{}: {}, {}",
        escape(&source.origin),
        counted(total.objects, "object"),
        bytes(total.bytes)
    )?;
    let Some(Layout { header, reference, alignment, is_known, .. }) = histogram.layout else { return Ok(()) };
    let verb = if is_known { "are for" } else { "assume" };
    let header = if header == 0 { String::new() } else { format!("{header}-byte headers, ") };
    writeln!(out, "Sizes {verb} {header}{reference}-byte references and {alignment}-byte alignment.")
}

fn write_reachable(snapshot: &Snapshot, out: &mut dyn Write) -> io::Result<()> {
    let (total, reachable) = (snapshot.histogram().total().bytes, snapshot.reachable().bytes);
    let rest = total.saturating_sub(reachable);
    let lacks_roots = snapshot.threads_without_roots() > 0;
    let parked = if lacks_roots { "held by virtual threads whose roots are missing, or " } else { "" };
    writeln!(
        out,
        "{} is strongly reachable; {} ({}) is {parked}garbage, or held only by soft, weak or final references.",
        bytes(reachable),
        bytes(rest),
        percent(rest, total)
    )?;
    if lacks_roots { write_contents(&snapshot.unreached(), rest, FEW_ROWS, out) } else { Ok(()) }
}

impl Classes<'_> {
    /// Each class with its retained bytes, if known. The order is by shallow bytes.
    fn rows(&self) -> impl Iterator<Item = (&str, Amount, Option<u64>)> {
        let retained = |name: &str| self.snapshot.map(|snapshot| snapshot.retained_by_class(name));
        self.histogram.classes().into_iter().map(move |(name, amount)| (name, amount, retained(name)))
    }
}

impl Answer for Classes<'_> {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        self.snapshot.map_or(Ok(()), |snapshot| write_reachable(snapshot, out))?;
        let total = self.histogram.total().bytes;
        let mut classes: Vec<_> = self.rows().collect();
        classes.sort_by_key(|&(_, _, retained)| Reverse(retained));
        let mut table = Table::new(&[">retained", ">bytes", ">share", ">instances", "class"]);
        for &(name, amount, retained) in classes.iter().take(self.top) {
            let retained = retained.map(bytes).unwrap_or_default();
            table.row([
                &retained,
                &bytes(amount.bytes),
                &percent(amount.bytes, total),
                &count(amount.objects),
                name,
            ]);
        }
        if let Some(rest @ [_, ..]) = classes.get(self.top..) {
            let size = rest.iter().fold(0, |sum: u64, (_, amount, _)| sum.saturating_add(amount.bytes));
            let instances = rest.iter().map(|(_, amount, _)| amount.objects).sum();
            let name = format!("({} more)", count(rest.len() as u64));
            table.row([String::new(), bytes(size), percent(size, total), count(instances), name]);
        }
        table.write(
            if self.snapshot.is_some() { "Classes by retained bytes" } else { "Classes by bytes" },
            out,
        )
    }

    fn add_to(&self, heap: &mut Value) {
        let total = self.histogram.total();
        (heap["instances"], heap["bytes"]) = (total.objects.into(), total.bytes.into());
        let class = |(name, amount, retained): (&str, Amount, Option<u64>)| {
            let mut row = class_json(name, amount);
            retained.into_iter().for_each(|bytes| row["retained_bytes"] = bytes.into());
            row
        };
        heap["classes"] = self.rows().map(class).collect();
        if let Some(layout) = self.histogram.layout {
            heap["layout"] = json!({
                "header_bytes": layout.header,
                "array_header_bytes": layout.array_header,
                "reference_bytes": layout.reference,
                "alignment": layout.alignment,
                "assumed": !layout.is_known,
            });
        }
        if let Some(snapshot) = self.snapshot {
            heap["reachable_instances"] = snapshot.reachable().objects.into();
            heap["reachable_bytes"] = snapshot.reachable().bytes.into();
            heap["threads_without_roots"] = snapshot.threads_without_roots().into();
        }
    }
}
