//! The order of the text report's parts, and the tables that need no file of their own.

use std::io::{self, Write};

use hprofrs_analysis::{Aggregate, GroupBy, Sum, Totals};
use hprofrs_model::{Measure, Unit};

use super::Report;
use crate::terminal::{Table, units};

/// Deeper calls are numbered instead of indented further.
const DEEPEST_INDENT: usize = 60;

impl Report<'_> {
    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let whole = &self.aggregate.whole;
        self.write_findings(out)?;
        self.write_overview(out)?;
        self.write_deadlocks(out)?;
        self.write_spark(out)?;
        self.write_tasks(out)?;
        self.write_cross_tables(out)?;
        self.write_groups(out)?;
        self.write_samples(out)?;
        self.write_sites(out)?;
        self.write_places(whole, None, self.top, out)?;
        self.write_calls(whole, "Methods by measured self time", self.top, out)?;
        for (_, sum) in whole.iter().filter(|(_, sum)| sum.total() > 0) {
            self.write_tree(sum, "Call tree", out)?;
        }
        self.write_memory(out)?;
        self.write_losses(out)?;
        self.write_each_group(out)?;
        self.name_the_rest(out)
    }

    fn name_the_rest(&self, out: &mut dyn Write) -> io::Result<()> {
        let Aggregate { whole, grouped_by, .. } = self.aggregate;
        let has_samples = whole.measures().into_iter().any(Measure::is_samples);
        let ranks_lines = |it: Measure| it.is_samples() && !self.aggregate.has_safepoint_bias(it);
        let lines = if whole.measures().into_iter().any(ranks_lines) { " and the hottest lines" } else { "" };
        let rest = [
            (has_samples && !self.has_all_tables).then(|| format!("total times{lines}")),
            GroupBy::names(grouped_by)
                .filter(|_| !self.shows_each_group)
                .map(|by| format!("each {by}'s tables")),
        ];
        let rest = Vec::from_iter(rest.into_iter().flatten()).join(", and ");
        if rest.is_empty() {
            return Ok(());
        }
        writeln!(out, "\n{}", console::style(format!("`hprofrs report --all` adds {rest}.")).dim())
    }

    pub(super) fn write_calls(
        &self,
        totals: &Totals,
        title: &str,
        top: usize,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let Some(calls) = totals.get(Measure::Calls).filter(|calls| !calls.rows().is_empty()) else {
            return Ok(());
        };
        let (rows, total) = (self.names.calls(calls.rows(), &self.aggregate.symbols), calls.total());
        let mut table = Table::new(&[">self", ">time", ">total", ">calls", "method"]);
        for row in rows.iter().take(top) {
            table.row([
                units::percent(row.time.weight, total),
                units::nanos(row.time.weight),
                row.time.inclusive.map(units::nanos).unwrap_or_default(),
                units::count(row.time.count),
                row.name.to_owned(),
            ]);
        }
        table.write(&titled(title, top, rows.len()), out)
    }

    pub(super) fn write_tree(&self, sum: &Sum, title: &str, out: &mut dyn Write) -> io::Result<()> {
        let Some(rows) = self.tree(sum) else { return Ok(()) };
        let total = sum.total();
        let mut table = Table::new(&[">total", ">self", ">amount", "method"]);
        for row in rows {
            let indent = " ".repeat(row.depth.min(DEEPEST_INDENT));
            let level = if row.depth > DEEPEST_INDENT { format!("[{}] ", row.depth) } else { String::new() };
            table.row([
                units::percent(row.total, total),
                if row.own > 0 { units::percent(row.own, total) } else { String::new() },
                amount(sum, row.total),
                format!("{indent}{level}{}", row.name),
            ]);
        }
        table.write(&format!("{title}: {}", sum.whole.head.measure.description().quantity), out)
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

/// A weight with its unit.
pub(super) fn amount(sum: &Sum, weight: u64) -> String {
    match (sum.whole.head.measure.description().unit, sum.sample_ns()) {
        (Unit::Bytes, _) => units::bytes(weight),
        (Unit::Samples, None) => units::counted(weight, "sample"),
        (_, interval) => units::millis(weight as f64 * interval.unwrap_or(1) as f64 / 1e6),
    }
}
