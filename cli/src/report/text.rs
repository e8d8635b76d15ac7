//! The order of the text report's parts, and the tables that need no file of their own.

use std::io::{self, Write};

use hprofrs_analysis::{Metric, Totals};

use super::Report;
use crate::terminal::{Table, units};

/// Deeper calls are numbered instead of indented further.
const DEEPEST_INDENT: usize = 60;

impl Report<'_> {
    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let whole = &self.aggregate.whole;
        self.write_overview(out)?;
        self.write_deadlocks(out)?;
        self.write_samples(out)?;
        self.write_sites(out)?;
        self.write_locks(whole, "Locks by time blocked", self.top, out)?;
        self.write_calls(whole, "Methods by measured self time", self.top, out)?;
        for metric in whole.metrics() {
            self.write_tree(whole, metric, "Call tree", out)?;
        }
        self.write_losses(out)?;
        self.write_groups(out)?;
        self.write_tasks(out)
    }

    pub(super) fn write_calls(
        &self,
        totals: &Totals,
        title: &str,
        top: usize,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let rows = self.names.calls(&totals.calls, &self.aggregate.symbols);
        if rows.is_empty() {
            return Ok(());
        }
        let total = totals.total(Metric::Times);
        let mut table = Table::new(&[">self", ">time", ">total", ">calls", "method"]);
        for row in rows.iter().take(top) {
            table.row([
                units::percent(row.time.self_ns, total),
                units::nanos(row.time.self_ns),
                row.time.total_ns.map(units::nanos).unwrap_or_default(),
                units::count(row.time.calls),
                row.name.to_owned(),
            ]);
        }
        table.write(&titled(title, top, rows.len()), out)
    }

    pub(super) fn write_tree(
        &self,
        totals: &Totals,
        metric: Metric,
        title: &str,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let Some(rows) = self.tree(totals, metric) else { return Ok(()) };
        let total = totals.total(metric);
        let mut table = Table::new(&[">total", ">self", ">amount", "method"]);
        for row in rows {
            let indent = " ".repeat(row.depth.min(DEEPEST_INDENT));
            let level = if row.depth > DEEPEST_INDENT { format!("[{}] ", row.depth) } else { String::new() };
            table.row([
                units::percent(row.total, total),
                if row.own > 0 { units::percent(row.own, total) } else { String::new() },
                amount(totals, metric, row.total),
                format!("{indent}{level}{}", row.name),
            ]);
        }
        table.write(&format!("{title}: {}", heading(metric)), out)
    }
}

/// Says so when a table leaves rows out.
pub(super) fn titled(title: &str, top: usize, rows: usize) -> String {
    if rows > top {
        format!("{title} (top {top} of {})", units::count(rows as u64))
    } else {
        title.to_owned()
    }
}

pub(super) fn heading(metric: Metric) -> &'static str {
    match metric {
        Metric::Cpu => "CPU time",
        Metric::Wall => "wall time",
        Metric::Allocated => "allocated bytes",
        Metric::Live => "live bytes",
        Metric::Locks => "time blocked",
        Metric::Times => "measured time",
    }
}

/// A weight with its unit.
pub(super) fn amount(totals: &Totals, metric: Metric, weight: u64) -> String {
    let samples = match metric {
        Metric::Cpu => &totals.cpu,
        Metric::Wall => &totals.wall,
        Metric::Allocated | Metric::Live => return units::bytes(weight),
        Metric::Locks | Metric::Times => return units::nanos(weight),
    };
    match samples.as_ref().and_then(|samples| samples.interval_ns) {
        Some(interval) => units::nanos(weight.saturating_mul(interval)),
        None => units::counted(weight, "sample"),
    }
}
