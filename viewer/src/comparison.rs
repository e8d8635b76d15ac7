//! The page of a comparison.

use std::io::{self, Write};

use hprofrs_analysis::diff::{By, Change, Comparison, Side};
use serde::Serialize;
use serde_json::{Value, json};

use crate::frames::Leaf;
use crate::html::{self, Part};
use crate::payload::{Cell, Legend, Payload, Row, Unit};
use crate::profile::Request;

#[derive(Serialize)]
struct About<'a> {
    #[serde(flatten)]
    rest: Value,
    comparison: Changes<'a>,
}

#[derive(Serialize)]
struct Changes<'a> {
    quantity: String,
    #[serde(rename = "rowTitle")]
    row_title: &'static str,
    #[serde(rename = "groupTitles")]
    group_titles: [&'static str; 2],
    runs: [usize; 2],
    limit: Option<f64>,
    /// With a limit: `passed`, `failed` or `cannot_tell`, and why.
    verdict: Option<&'static str>,
    reason: Option<String>,
    #[serde(rename = "scaledToMs")]
    scaled_to_ms: Option<f64>,
    steps: [f64; 2],
    whole: ChangeRow<'a>,
    groups: Vec<ChangeRow<'a>>,
    rows: Vec<ChangeRow<'a>>,
}

#[derive(Serialize)]
struct ChangeRow<'a> {
    name: &'a str,
    before: f64,
    after: f64,
    margin: f64,
    verdict: Option<&'static str>,
}

/// Writes the page. `limit` is the percentage of `--fail-above`.
pub fn write_comparison<'a>(
    comparison: &'a Comparison,
    request: &Request,
    limit: Option<f64>,
    out: &mut dyn Write,
) -> io::Result<()> {
    // The page's units in one of the comparison's, and the finest difference that a row can hold.
    let (unit, factor, scale) = match comparison.by {
        By::Share => (Unit::Percent, 1.0, 1e-7),
        by if by.is_in_bytes() => (Unit::Bytes, 1.0, 1.0),
        _ => (Unit::Ns, 1e6, 1e3),
    };
    let mut payload = Payload::default();
    for (side, id, title) in [(Side::After, "after", "After"), (Side::Before, "before", "Before")] {
        let rows = comparison.paths.iter().map(|(&(stack, class), means)| Row {
            cell: Cell::default(),
            leaf: Leaf::Stack(stack, class),
            value: (means[side as usize] * factor / scale).round() as u64,
            count: 0,
        });
        payload.add(
            Legend {
                id,
                title,
                unit,
                scale,
                noun: "",
                remark: String::new(),
                is_level: false,
                is_samples: false,
            },
            rows,
        );
    }
    let describe = |change: &'a Change| ChangeRow {
        name: &change.name,
        before: change.before * factor,
        after: change.after * factor,
        margin: change.margin * factor,
        verdict: limit.map(|limit| comparison.verdict_on(change, limit).name()),
    };
    let share = if comparison.by == By::Share { "share of " } else { "" };
    let rest = json!({
        "title": request.source,
        "source": "",
        "filters": request.filters,
        "own": [],
        "atSafepoints": [],
        "clock": [],
        "warnings": comparison.warnings,
        "findings": [],
        "losses": {},
        "durationMs": 0,
        "threads": [],
        "labels": [],
        "labelSets": [],
        "groupedBy": null,
        "groups": [],
        "tasks": [],
    });
    let (description, is_of_heaps) = (comparison.measure.description(), comparison.by == By::Retained);
    let changes = Changes {
        quantity: format!("{share}{}", if is_of_heaps { "retained bytes" } else { description.quantity }),
        row_title: match description.has_class {
            _ if is_of_heaps => "Path",
            true => "Site",
            false => "Method (self)",
        },
        group_titles: if is_of_heaps { ["Classes", "Class"] } else { ["Parts", "Part"] },
        runs: comparison.runs,
        limit,
        verdict: limit.map(|limit| comparison.verdict(limit).name()),
        reason: limit.map(|limit| comparison.explain(limit)),
        scaled_to_ms: comparison.scaled_to_ms,
        steps: comparison.steps.map(|step| step * factor),
        whole: describe(&comparison.whole),
        groups: comparison.groups.iter().map(describe).collect(),
        rows: comparison.rows.iter().map(describe).collect(),
    };
    let packed = payload.pack(About { rest, comparison: changes }, &comparison.symbols, &request.own)?;
    html::write(&[(Part::Profile, &packed.head)], &packed.pieces, out)
}
