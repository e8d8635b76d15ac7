//! Tables of allocation sites, and of the places of other measures.

use std::cmp::Reverse;
use std::io::{self, Write};

use hprofrs_analysis::{OwnCode, Totals};
use hprofrs_model::{Columns, FrameId, Measure, NameId, Site, SiteCounts, Sites, Symbols, names};

use super::text::{amount, titled};
use super::{Report, sum_by};
use crate::terminal::{Table, units};

/// A row of a table. Whole stacks would split one line's figures over all its callers, and the innermost frame
/// alone is too often the JDK's, so a place also has the nearest caller outside the JDK.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Place {
    class: Option<NameId>,
    /// The C function that the innermost Java frame has led to.
    function: Option<FrameId>,
    innermost: Option<FrameId>,
    caller: Option<FrameId>,
}

impl Place {
    fn of(site: Site, own: &OwnCode, symbols: &Symbols) -> Self {
        let (function, frames) = symbols.split_at_java(symbols.holding_frames(symbols.frames_of(site.trace)));
        let is_own = |&frame: &FrameId| own.is_caller(symbols.class_at(frame));
        let caller = match function {
            // A native method has no line of its own.
            Some(_) => frames.iter().skip(1).copied().find(is_own),
            None => frames.iter().position(is_own).filter(|&at| at > 0).map(|at| frames[at]),
        };
        Self { class: site.class, function, innermost: frames.first().copied(), caller }
    }

    fn cells(self, symbols: &Symbols) -> [String; 2] {
        let function = self.function.map(|frame| symbols.method_name_at(frame));
        let at = match (function, self.innermost.map(|frame| symbols.frame_label(frame))) {
            (Some(function), Some(method)) => format!("{function} in {method}"),
            (function, method) => method.unwrap_or(function.unwrap_or(names::UNKNOWN).into()),
        };
        let from = self.caller.map_or(String::new(), |frame| format!(" from {}", symbols.frame_label(frame)));
        [self.class.map_or(names::UNKNOWN, |class| symbols.name(class)).to_owned(), at + &from]
    }
}

impl Report<'_> {
    pub(super) fn write_sites(&self, out: &mut dyn Write) -> io::Result<()> {
        let Some(sites) = &self.aggregate.whole.sites() else { return Ok(()) };
        self.write_sites_by(sites, Measure::Live, "Sites by live bytes", self.top, out)?;
        self.write_sites_by(sites, Measure::Allocated, "Sites by allocated bytes", self.top, out)
    }

    pub(super) fn write_sites_by(
        &self,
        sites: &Sites,
        measure: Measure,
        title: &str,
        top: usize,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let symbols = &self.aggregate.symbols;
        let by_live = measure == Measure::Live;
        // The bytes and objects that the table is ranked by, then the other bytes.
        let figures = |n: SiteCounts| {
            if by_live { [n.live_bytes, n.live_objects, n.bytes] } else { [n.bytes, n.objects, n.live_bytes] }
        };
        let mut rows =
            sum_by(sites.rows.iter().map(|(&site, &counts)| (Place::of(site, &self.own, symbols), counts)));
        rows.retain(|row| figures(row.1)[0] > 0);
        if rows.is_empty() {
            return Ok(());
        }
        rows.sort_by_key(|row| Reverse(figures(row.1)));
        let total = figures(sites.total())[0];
        let (ranked, other) = if by_live { (">live", ">allocated") } else { (">allocated", ">live") };
        let has_other = by_live || self.aggregate.whole.get(Measure::Live).is_some();
        let mut table = Table::new(&[">share", ranked, ">objects", other, "class", "allocated at"]);
        for &(place, counts) in rows.iter().take(top) {
            let [bytes, objects, other] = figures(counts);
            let cells = [
                units::percent(bytes, total),
                units::bytes(bytes),
                units::count(objects),
                if has_other { units::bytes(other) } else { String::new() },
            ];
            table.row(cells.into_iter().chain(place.cells(symbols)));
        }
        let estimated = if sites.head.estimated { ", estimated" } else { "" };
        table.write(&titled(&format!("{title}{estimated}"), top, rows.len()), out)
    }

    /// A table for each measure that describes its columns, of the whole or of a group.
    pub(super) fn write_places(
        &self,
        totals: &Totals,
        group: Option<&str>,
        top: usize,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let symbols = &self.aggregate.symbols;
        for (measure, sum) in totals.iter().filter(|(_, sum)| !sum.rows().is_empty()) {
            let Some(columns) = measure.description().columns else { continue };
            let key = |site| (self.thread_in(columns, site), Place::of(site, &self.own, symbols));
            let mut rows = sum_by(sum.rows().iter().map(|(site, values)| (key(site), values)));
            rows.sort_by_key(|(_, values)| Reverse((values.weight, values.count)));
            let [weight, count] = [columns.weight, columns.count].map(|heading| format!(">{heading}"));
            let thread = columns.thread.unwrap_or_default();
            let mut table = Table::new(&[">share", &weight, &count, thread, columns.class, columns.place]);
            for &((thread, place), values) in rows.iter().take(top) {
                let cells = [
                    units::percent(values.weight, sum.total()),
                    amount(sum, values.weight),
                    units::count(values.count),
                    thread.unwrap_or_default().to_owned(),
                ];
                table.row(cells.into_iter().chain(place.cells(symbols)));
            }
            let name = group.map_or(columns.title.to_owned(), |group| {
                format!("{group}: {}", columns.title.to_lowercase())
            });
            let estimated = if sum.whole.head.estimated { ", estimated" } else { "" };
            table.write(&titled(&format!("{name}{estimated}"), top, rows.len()), out)?;
        }
        Ok(())
    }

    /// The name of a row's thread, where a table tells threads apart.
    pub(super) fn thread_in(&self, columns: Columns, site: Site) -> Option<&str> {
        let symbols = &self.aggregate.symbols;
        columns.thread.and(symbols.trace(site.trace).thread).map(|thread| symbols.thread_name(thread))
    }
}
