//! With `--group-by` repeated: a table of the first grouping against the others.

use std::cmp::Reverse;
use std::io::{self, Write};

use hprofrs_analysis::{Group, GroupBy, Sum};
use hprofrs_model::{Map, Measure};

use super::Report;
use super::text::{amount, titled};
use crate::terminal::Table;

/// The smaller ones are added up in one more.
const MOST_COLUMNS: usize = 8;

impl Report<'_> {
    pub(super) fn write_cross_tables(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut sums = self.aggregate.whole.iter().filter(|(_, sum)| sum.total() > 0);
        sums.try_for_each(|(measure, sum)| self.write_cross_table(measure, sum, out))
    }

    fn write_cross_table(&self, measure: Measure, sum: &Sum, out: &mut dyn Write) -> io::Result<()> {
        let [down, across @ ..] = &self.aggregate.grouped_by[..] else { return Ok(()) };
        let Some(across) = GroupBy::names(across) else { return Ok(()) };
        let (mut rows, mut columns) = (Map::<&str, Map<&[String], u64>>::default(), Map::<_, u64>::default());
        for Group { parts, totals, .. } in &self.aggregate.groups {
            if let (Some((row, column)), weight @ 1..) = (parts.split_first(), totals.total(measure)) {
                *rows.entry(row).or_default().entry(column).or_default() += weight;
                *columns.entry(column).or_default() += weight;
            }
        }
        rows.sort_by_cached_key(|_, cells| Reverse(cells.values().sum::<u64>()));
        columns.sort_by_cached_key(|_, &weight| Reverse(weight));
        let (shown, others) =
            (Vec::from_iter(columns.keys().take(MOST_COLUMNS)), columns.len().saturating_sub(MOST_COLUMNS));

        let names = shown.iter().map(|column| format!(">{}", column.join(Group::SEPARATOR)));
        let headings =
            Vec::from_iter(names.chain([format!(">{others} more"), ">all".into(), down.name().into()]));
        let mut table = Table::new(&Vec::from_iter(headings.iter().map(String::as_str)));
        let lines = rows.iter().take(self.top).map(|(&name, cells)| (name, cells));
        for (name, cells) in lines.chain([("all", &columns)]) {
            let weights = Vec::from_iter(shown.iter().map(|&column| cells.get(column).copied().unwrap_or(0)));
            let all: u64 = cells.values().sum();
            let rest = all - weights.iter().sum::<u64>();
            let cell = |weight| if weight > 0 { amount(sum, weight) } else { String::new() };
            table.row(weights.into_iter().chain([rest, all]).map(cell).chain([name.to_owned()]));
        }
        let title = format!("{}: {} by {across}", measure.description().title, down.name());
        table.write(&titled(&title, self.top, rows.len()), out)
    }
}
