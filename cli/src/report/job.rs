//! The parts of a whole: groups, tasks and stragglers.

use std::cmp::Reverse;
use std::io::{self, Write};

use console::Style;
use hprofrs_analysis::{Criterion, Group, GroupBy, State, Straggler, Task, Totals};
use hprofrs_model::{Fact, Measure};

use super::Report;
use super::samples::write_by_self;
use super::text::{amount, titled};
use crate::terminal::{Table, escape, units};

/// A short report explains only the slowest.
const BRIEF_STRAGGLERS: usize = 3;

impl Report<'_> {
    /// As many as a table has room for.
    fn largest_groups(&self) -> Vec<&Group> {
        let mut groups = Vec::from_iter(&self.aggregate.groups);
        groups.sort_by_cached_key(|group| Reverse(Measure::ALL.map(|measure| group.totals.total(measure))));
        groups.truncate(self.top);
        groups
    }

    pub(super) fn write_groups(&self, out: &mut dyn Write) -> io::Result<()> {
        let (whole, groups) = (&self.aggregate.whole, &self.aggregate.groups);
        let Some(by) = GroupBy::names(&self.aggregate.grouped_by) else { return Ok(()) };
        let sums = Vec::from_iter(
            whole.iter().map(|(measure, sum)| (measure, sum, sum.total())).filter(|it| it.2 > 0),
        );
        let columns = sums
            .iter()
            .flat_map(|(measure, ..)| [format!(">{}", measure.description().quantity), ">share".into()]);
        let columns: Vec<String> = columns.chain([by.clone(), "hottest method".into()]).collect();
        let mut table = Table::new(&columns.iter().map(String::as_str).collect::<Vec<_>>());
        for Group { name, totals, .. } in self.largest_groups() {
            let cells = sums.iter().flat_map(|&(measure, sum, of_whole)| {
                let weight = totals.total(measure);
                [amount(sum, weight), units::percent(weight, of_whole)]
            });
            table.row(cells.chain([name.clone(), self.hottest_method(totals).unwrap_or_default()]));
        }
        table.write(&titled(&format!("By {by}"), self.top, groups.len()), out)
    }

    /// With its share of the group's samples.
    fn hottest_method(&self, totals: &Totals) -> Option<String> {
        let (_, samples) = totals.iter().find(|(measure, sum)| measure.is_samples() && sum.total() > 0)?;
        let methods = self.names.methods(samples.rows(), &self.aggregate.symbols);
        methods.first().map(|row| format!("{} ({})", row.name, units::percent(row.own, samples.total())))
    }

    pub(super) fn write_each_group(&self, out: &mut dyn Write) -> io::Result<()> {
        if !self.shows_each_group {
            return Ok(());
        }
        self.largest_groups().into_iter().try_for_each(|group| self.write_group(group, out))
    }

    /// Only the leading tables, at half their length.
    fn write_group(&self, Group { name, totals, .. }: &Group, out: &mut dyn Write) -> io::Result<()> {
        let top = self.top.div_ceil(2);
        for (measure, samples) in
            totals.iter().filter(|(measure, sum)| measure.is_samples() && !sum.rows().is_empty())
        {
            let methods = self.names.methods(samples.rows(), &self.aggregate.symbols);
            let title = format!("{name}: methods by self {}", measure.description().quantity);
            write_by_self(&methods, samples, &title, top, out)?;
        }
        if let Some(sites) = &totals.sites() {
            self.write_sites_by(
                sites,
                Measure::Allocated,
                &format!("{name}: sites by allocated bytes"),
                top,
                out,
            )?;
        }
        self.write_places(totals, Some(name), top, out)?;
        self.write_calls(totals, &format!("{name}: methods by measured self time"), top, out)?;
        let title = format!("{name}: call tree");
        totals
            .iter()
            .find(|(_, sum)| sum.total() > 0)
            .map_or(Ok(()), |(_, sum)| self.write_tree(sum, &title, out))
    }

    pub(super) fn write_tasks(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut tasks: Vec<&Task> = self.aggregate.tasks.iter().collect();
        if tasks.len() < 2 {
            return Ok(());
        }
        tasks.sort_by_key(|task| Reverse((task.straggler.is_some(), task.elapsed_ms(), task.cpu_ns)));
        let several_hosts =
            tasks.iter().any(|task| task.run.fact(Fact::Host) != tasks[0].run.fact(Fact::Host));
        let mut table = Table::new(&[
            ">elapsed",
            ">CPU",
            ">allocated",
            ">peak memory",
            ">peak heap",
            ">GC",
            "task",
            "host",
            "state",
        ]);
        for task in tasks.iter().take(self.top) {
            let states = [
                task.straggler.as_ref().map(|_| "straggler"),
                (task.state != State::Finished).then(|| task.state.name()),
            ];
            let cells = [
                task.elapsed_ms().map(|ms| units::millis(ms as f64)),
                task.cpu_ns.map(units::nanos),
                task.allocated_bytes.map(units::bytes),
                task.peak_resident_bytes.map(units::bytes),
                task.peak_heap_bytes.map(units::bytes),
                task.gc_share.map(|share| format!("{:.1}%", share * 100.0)),
                Some(task.name.clone()),
                task.run.fact(Fact::Host).filter(|_| several_hosts).map(str::to_owned),
                Some(states.into_iter().flatten().collect::<Vec<_>>().join(", ")),
            ];
            let style = if task.straggler.is_some() { Style::new().yellow() } else { Style::new() };
            table.styled_row(style, cells.map(Option::unwrap_or_default));
        }
        table.write(&titled("Tasks, slowest first", self.top, tasks.len()), out)?;
        let explained = if self.has_all_tables { self.top } else { self.top.min(BRIEF_STRAGGLERS) };
        for task in tasks.iter().take(explained) {
            task.straggler.iter().try_for_each(|straggler| write_straggler(&task.name, straggler, out))?;
        }
        Ok(())
    }
}

fn write_straggler(task: &str, straggler: &Straggler, out: &mut dyn Write) -> io::Result<()> {
    let (own, usual) = (units::millis(straggler.ms as f64), units::millis(straggler.peers_median_ms as f64));
    let measure = match straggler.by {
        Criterion::Elapsed => "elapsed",
        Criterion::Cpu => "of CPU",
    };
    let title = format!("Straggler {task}: {own} {measure}, against a median of {usual}");
    if straggler.methods.is_empty() {
        writeln!(out, "\n{}", console::style(escape(&title)).bold())?;
        return writeln!(out, "  No method stands out from its peers', so it may have waited.");
    }
    let mut table = Table::new(&[">self time", ">in its peers", "method"]);
    for method in &straggler.methods {
        table.row([units::millis(method.ms), units::millis(method.peers_ms), method.name.clone()]);
    }
    table.write(&title, out)
}
