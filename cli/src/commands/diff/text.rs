//! A comparison for the terminal.

use std::io::{self, Write};

use console::{Style, style};
use hprofrs_analysis::diff::{By, Change, Comparison, Verdict};

use crate::terminal::{Table, escape, units};

const MOST_CHANGES: usize = 20;
/// A few are shown although they may be noise, so that the reader sees how close they came.
const MOST_DOUBTFUL: usize = 5;

pub fn write(comparison: &Comparison, limit: Option<f64>, out: &mut dyn Write) -> io::Result<()> {
    let Comparison { by, measure, runs, whole, groups, .. } = comparison;
    let quantity = measure.description().quantity;
    let noun = if measure.description().has_class { "site" } else { "method" };
    let [before, after] = runs.map(|count| units::counted(count as u64, "run"));
    let rate = comparison
        .scaled_to_ms
        .map(|ms| format!(", as a rate per {}", units::millis(ms)))
        .unwrap_or_default();
    writeln!(
        out,
        "Compared by {}{quantity}{rate}: {before} before, {after} after",
        if *by == By::Share { "share of " } else { "" }
    )?;

    let mut parts = Vec::from_iter(groups);
    if parts.len() > MOST_CHANGES {
        parts.sort_by(|a, b| b.growth().abs().total_cmp(&a.growth().abs()));
        parts.truncate(MOST_CHANGES);
    }
    let totals: Vec<&Change> = (*by != By::Share).then_some(whole).into_iter().chain(parts).collect();
    if !totals.is_empty() {
        table(comparison, &totals, "").write("In all", out)?;
    }
    if groups.len() > MOST_CHANGES {
        writeln!(out, "  and {} that changed less, which --json and -o list", groups.len() - MOST_CHANGES)?;
    }
    let mut rows: Vec<&Change> = comparison.rows.iter().filter(|row| row.growth() != 0.0).collect();
    rows.sort_by(|a, b| b.growth().abs().total_cmp(&a.growth().abs()));
    let (changed, doubtful): (Vec<&Change>, Vec<&Change>) =
        rows.into_iter().partition(|row| row.is_significant());
    if changed.is_empty() {
        writeln!(out, "\nNo {noun} changed beyond its margin.")?;
    } else {
        table(comparison, &changed[..changed.len().min(MOST_CHANGES)], noun)
            .write("Beyond the margin", out)?;
        if changed.len() > MOST_CHANGES {
            writeln!(out, "  and {} more, which --json and -o list", changed.len() - MOST_CHANGES)?;
        }
    }
    if !doubtful.is_empty() {
        table(comparison, &doubtful[..doubtful.len().min(MOST_DOUBTFUL)], noun)
            .write("Largest within the margin", out)?;
    }
    limit.map_or(Ok(()), |limit| write_verdict(comparison, limit, out))
}

pub fn write_verdict(comparison: &Comparison, limit: f64, out: &mut dyn Write) -> io::Result<()> {
    let verdict = match comparison.verdict(limit) {
        Verdict::Passed => style("Passed").green(),
        Verdict::CannotTell => style("Cannot tell").yellow(),
        Verdict::Failed => style("Failed").red(),
    };
    writeln!(out, "\n{}: {}", verdict.bold(), escape(&comparison.explain(limit)))
}

fn table(comparison: &Comparison, changes: &[&Change], noun: &str) -> Table {
    let amount = |value: f64| match comparison.by {
        By::Share => format!("{value:.2}%"),
        by if by.is_in_bytes() => units::bytes(value.round() as u64),
        _ => units::millis(value),
    };
    let mut table = Table::new(&[">before", ">after", ">change", ">margin", ">of baseline", noun]);
    for change in changes {
        let (sign, colored) =
            if change.growth() < 0.0 { ('-', Style::new().blue()) } else { ('+', Style::new().red()) };
        let of_baseline = format!("{:+.1}%", 100.0 * change.growth() / comparison.whole.before);
        let cells = [
            amount(change.before),
            amount(change.after),
            format!("{sign}{}", amount(change.growth().abs())),
            format!("±{}", amount(change.margin)),
            if comparison.by == By::Share || comparison.whole.before == 0.0 {
                String::new()
            } else {
                of_baseline
            },
            change.title(),
        ];
        table.styled_row(if change.is_significant() { colored } else { Style::new() }, cells);
    }
    table
}
