//! The page of a comparison.

use std::io::{self, Write};

use hprofrs_analysis::diff::{By, Change, Comparison, Side};
use serde_json::{Value, json};

use crate::payload::{Cell, Measure, Payload, Row, Unit};
use crate::tree::Leaf;

/// Writes the page. `sources` name the sides, and `limit` is the percentage of `--fail-above`.
pub fn write_comparison(
    comparison: &Comparison,
    sources: [&str; 2],
    limit: Option<f64>,
    out: &mut dyn Write,
) -> io::Result<()> {
    // The page's units in one of the comparison's, and the finest difference that a row can hold.
    let (unit, factor, scale) = match comparison.by {
        By::Time | By::Locks => (Unit::Ns, 1e6, 1e3),
        By::Share => (Unit::Percent, 1.0, 1e-7),
        By::Bytes => (Unit::Bytes, 1.0, 1.0),
    };
    let mut payload = Payload::default();
    for (side, id, title) in [(Side::After, "after", "After"), (Side::Before, "before", "Before")] {
        let rows = comparison.paths.iter().map(|(&(stack, class), means)| Row {
            cell: Cell::default(),
            leaf: Leaf::Stack(stack, class),
            value: (means[side as usize] * factor / scale).round() as u64,
            count: 0,
        });
        payload.add(Measure { id, title, unit, scale, noun: "", remark: String::new() }, rows);
    }
    let describe = |change: &Change| {
        json!({
            "name": change.name,
            "before": change.before * factor,
            "after": change.after * factor,
            "margin": change.margin * factor,
            "failed": limit.is_some_and(|limit| comparison.exceeds(change, limit)),
        })
    };
    let share = if comparison.by == By::Share { "share of " } else { "" };
    let header = json!({
        "title": sources.join(" → "),
        "source": "",
        "warnings": comparison.warnings,
        "losses": {},
        "durationMs": 0,
        "threads": [],
        "groupedBy": null,
        "groups": [],
        "tasks": [],
        "comparison": {
            "quantity": format!("{share}{}", comparison.quantity),
            "runs": comparison.runs,
            "limit": limit,
            "steps": comparison.steps.map(|step| step * factor),
            "whole": describe(&comparison.whole),
            "groups": comparison.groups.iter().map(describe).collect::<Value>(),
            "rows": comparison.rows.iter().map(describe).collect::<Value>(),
        },
    });
    payload.write_page(header, &comparison.symbols, out)
}
