//! The ranked tables of the text format, with the original agent's column widths.

use std::cmp::Reverse;
use std::io::{self, Write};

use hprofrs_model::{CallTime, LockTime, Map, Section, Site, SiteCounts, Sites, Symbols, TraceId};

use super::{Encoder, printable};

/// A row of the tables of CPU samples, CPU time and monitor time.
struct Row {
    weight: u64,
    count: u64,
    trace: TraceId,
    subject: String,
}

/// Gives the `self` and `accum` columns of successive rows.
struct Shares {
    total: u64,
    so_far: u64,
}

impl Shares {
    fn next(&mut self, weight: u64) -> String {
        self.so_far = self.so_far.saturating_add(weight);
        let percent = |part: u64| 100.0 * part as f64 / self.total.max(1) as f64;
        format!("{:5.2}% {:5.2}%", percent(weight), percent(self.so_far))
    }
}

const NANOS_PER_MILLI: u64 = 1_000_000;

impl Encoder {
    pub(super) fn cpu_samples(
        &mut self,
        out: &mut impl Write,
        symbols: &Symbols,
        section: &Section,
        date: &str,
    ) -> io::Result<()> {
        let rows = section.counts.iter().map(|(&trace, &count)| method_row(symbols, trace, count, count));
        let title = format!("CPU SAMPLES BEGIN (total = {}) {date}", section.total());
        self.table(out, symbols, [&title, "method", "CPU SAMPLES END"], section.total(), 0.0, rows.collect())
    }

    pub(super) fn cpu_time(
        &mut self,
        out: &mut impl Write,
        symbols: &Symbols,
        calls: &Map<TraceId, CallTime>,
        cutoff: f64,
        date: &str,
    ) -> io::Result<()> {
        let rows = calls.iter().map(|(&trace, time)| method_row(symbols, trace, time.self_ns, time.calls));
        let total = calls.values().map(|time| time.self_ns).fold(0, u64::saturating_add);
        let title = format!("CPU TIME (ms) BEGIN (total = {}) {date}", total / NANOS_PER_MILLI);
        self.table(out, symbols, [&title, "method", "CPU TIME (ms) END"], total, cutoff, rows.collect())
    }

    pub(super) fn monitor_time(
        &mut self,
        out: &mut impl Write,
        symbols: &Symbols,
        locks: &Map<Site, LockTime>,
        cutoff: f64,
        date: &str,
    ) -> io::Result<()> {
        let rows = locks.iter().map(|(site, time)| Row {
            weight: time.blocked_ns,
            count: time.count,
            trace: site.trace,
            subject: format!("{} (Java)", symbols.name(site.class)),
        });
        let total = locks.values().map(|time| time.blocked_ns).fold(0, u64::saturating_add);
        let title = format!("MONITOR TIME BEGIN (total = {} ms) {date}", total / NANOS_PER_MILLI);
        self.table(out, symbols, [&title, "monitor", "MONITOR TIME END"], total, cutoff, rows.collect())
    }

    fn table(
        &mut self,
        out: &mut impl Write,
        symbols: &Symbols,
        [title, last_column, end]: [&str; 3],
        total: u64,
        cutoff: f64,
        mut rows: Vec<Row>,
    ) -> io::Result<()> {
        rows.sort_by_key(|row| (Reverse((row.weight, row.count)), row.trace));
        self.define(out, symbols, rows.iter().map(|row| row.trace))?;
        rows.retain(|row| row.weight as f64 >= cutoff * total as f64);
        writeln!(out, "{title}")?;
        if !rows.is_empty() {
            writeln!(out, "rank   self  accum   count trace {last_column}")?;
        }
        let mut shares = Shares { total, so_far: 0 };
        for (rank, Row { weight, count, trace, subject }) in (1..).zip(rows) {
            let (shares, serial) = (shares.next(weight), self.serials.trace(trace));
            writeln!(out, "{rank:4} {shares} {count:7} {serial:5} {}", printable(&subject))?;
        }
        writeln!(out, "{end}")
    }

    pub(super) fn sites(
        &mut self,
        out: &mut impl Write,
        symbols: &Symbols,
        sites: &Sites,
        date: &str,
    ) -> io::Result<()> {
        let mut rows: Vec<_> = sites.rows.iter().collect();
        rows.sort_by_key(|(site, row)| (Reverse((row.live_bytes, row.bytes)), **site));
        self.define(out, symbols, rows.iter().map(|(site, _)| site.trace))?;
        writeln!(out, "SITES BEGIN (ordered by live bytes) {date}")?;
        writeln!(out, "          percent          live          alloc'ed  stack class")?;
        writeln!(out, " rank   self  accum     bytes objs     bytes  objs trace name")?;
        let mut shares = Shares { total: sites.total().live_bytes, so_far: 0 };
        for (rank, (site, SiteCounts { live_bytes, live_objects, bytes, objects })) in (1..).zip(rows) {
            let (shares, serial) = (shares.next(*live_bytes), self.serials.trace(site.trace));
            let class = printable(symbols.name(site.class));
            writeln!(
                out,
                "{rank:5} {shares} {live_bytes:9} {live_objects:4} {bytes:9} {objects:5} {serial:5} {class}"
            )?;
        }
        writeln!(out, "SITES END")
    }
}

fn method_row(symbols: &Symbols, trace: TraceId, weight: u64, count: u64) -> Row {
    let top = symbols.frames_of(trace).first().map(|&frame| symbols.frame(frame).method);
    let subject = top.map_or_else(|| "<empty trace>".to_owned(), |method| symbols.qualified_name(method));
    Row { weight, count, trace, subject }
}
