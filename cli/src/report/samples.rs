//! Tables of CPU and wall samples.

use std::cmp::Reverse;
use std::io::{self, Write};

use hprofrs_analysis::{MethodRow, Sum};
use hprofrs_model::Measure;

use super::Report;
use super::text::titled;
use crate::terminal::{Table, escape, units};

impl Report<'_> {
    pub(super) fn write_samples(&self, out: &mut dyn Write) -> io::Result<()> {
        let (whole, symbols) = (&self.aggregate.whole, &self.aggregate.symbols);
        for (measure, samples) in
            whole.iter().filter(|(measure, sum)| measure.is_samples() && !sum.rows().is_empty())
        {
            let clock = measure.description().title;
            if measure == Measure::Wall {
                self.write_activities(samples, out)?;
            }
            if self.has_all_tables || whole.measures().first() == Some(&measure) {
                self.write_own_methods(samples, out)?;
            }
            let mut methods = self.names.methods(samples.rows(), symbols);
            write_by_self(&methods, samples, &format!("{clock}: methods by self time"), self.top, out)?;
            if !self.has_all_tables {
                continue;
            }

            methods.sort_by_key(|row| Reverse(row.total));
            let mut table = Table::new(&[">total", ">samples", ">time", ">self", "method"]);
            for row in methods.iter().take(self.top) {
                let rest = [units::percent(row.own, samples.total()), row.name.to_owned()];
                table.row(figures(row.total, samples).into_iter().chain(rest));
            }
            table.write(&titled(&format!("{clock}: methods by total time"), self.top, methods.len()), out)?;

            self.write_lines(samples, out)?;
        }
        Ok(())
    }

    /// Left out where it would only repeat the methods by self time.
    fn write_own_methods(&self, samples: &Sum, out: &mut dyn Write) -> io::Result<()> {
        let clock = samples.whole.head.measure.description().title;
        let mut rows = self.names.charged(samples.rows(), &self.own, &self.aggregate.symbols);
        rows.retain(|row| row.charged > 0);
        let named = self.own.packages().join(", ");
        if rows.is_empty() && named.is_empty() {
            return writeln!(
                out,
                "\n{clock}: all methods are the JDK's or a library's; name your packages with --own"
            );
        } else if rows.is_empty() {
            return writeln!(out, "\n{clock}: no sample is in {}, which --own names", escape(&named));
        } else if named.is_empty() && rows.iter().all(|row| row.charged == row.method.own) {
            return Ok(());
        }
        let mut table = Table::new(&[">share", ">samples", ">time", ">self", "method"]);
        for row in rows.iter().take(self.top) {
            let callee = row.mostly_in.map(|name| format!(", mostly in {name}")).unwrap_or_default();
            let rest =
                [units::percent(row.method.own, samples.total()), format!("{}{callee}", row.method.name)];
            table.row(figures(row.charged, samples).into_iter().chain(rest));
        }
        let title = format!("{clock}: own methods, with the libraries that they call");
        table.write(&titled(&title, self.top, rows.len()), out)
    }

    fn write_lines(&self, samples: &Sum, out: &mut dyn Write) -> io::Result<()> {
        let measure = samples.whole.head.measure;
        let clock = measure.description().title;
        let lines = self.names.lines(samples.rows(), &self.aggregate.symbols);
        if lines.is_empty() {
            return Ok(());
        } else if self.aggregate.has_safepoint_bias(measure) {
            let reason = "stacks were taken at safepoints, where an inlined method counts as its caller";
            return writeln!(out, "\n{clock}: no lines are ranked, because {reason}");
        }
        let mut table = Table::new(&[">self", ">samples", ">time", "line"]);
        for row in lines.iter().take(self.top) {
            let place =
                hprofrs_model::names::at_line(row.name, row.source_file.unwrap_or_default(), row.line);
            table.row(figures(row.own, samples).into_iter().chain([place]));
        }
        table.write(&titled(&format!("{clock}: hottest lines"), self.top, lines.len()), out)
    }
}

/// `methods` are in order of self time.
pub(super) fn write_by_self(
    methods: &[MethodRow],
    samples: &Sum,
    title: &str,
    top: usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    let running = &methods[..methods.partition_point(|row| row.own > 0)];
    let mut table = Table::new(&[">self", ">samples", ">time", ">total", "method"]);
    for row in running.iter().take(top) {
        let rest = [units::percent(row.total, samples.total()), row.name.to_owned()];
        table.row(figures(row.own, samples).into_iter().chain(rest));
    }
    table.write(&titled(title, top, running.len()), out)
}

pub(super) fn figures(count: u64, samples: &Sum) -> [String; 3] {
    let time = samples.sample_ns().map(|interval| units::millis(count as f64 * interval as f64 / 1e6));
    [units::percent(count, samples.total()), units::count(count), time.unwrap_or_default()]
}
