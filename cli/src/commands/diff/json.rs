//! What `diff --json` prints. Its keys are a public interface, which `docs/diff.md` describes.

use hprofrs_analysis::diff::{By, Change, Comparison};
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Serialize)]
struct Document<'a> {
    diff: Diff<'a>,
    warnings: &'a [String],
}

#[derive(Serialize)]
struct Diff<'a> {
    by: &'static str,
    fail_above: Option<f64>,
    failed: bool,
    groups: Vec<Row<'a>>,
    rows: Vec<Row<'a>>,
    runs: Value,
    total: Row<'a>,
    unit: &'static str,
}

#[derive(Serialize)]
struct Row<'a> {
    after: f64,
    before: f64,
    /// The limit does not apply to groups.
    #[serde(skip_serializing_if = "Option::is_none")]
    failed: Option<bool>,
    margin: f64,
    name: &'a str,
    significant: bool,
}

impl<'a> Row<'a> {
    fn of(change: &'a Change) -> Self {
        let &Change { ref name, before, after, margin } = change;
        Self { after, before, failed: None, margin, name, significant: change.is_significant() }
    }
}

pub fn document<'a>(comparison: &'a Comparison, limit: Option<f64>) -> impl Serialize {
    let judged = |change: &'a Change| Row {
        failed: Some(limit.is_some_and(|limit| comparison.exceeds(change, limit))),
        ..Row::of(change)
    };
    let diff = Diff {
        by: comparison.by.name(),
        fail_above: limit,
        failed: limit.is_some_and(|limit| comparison.fails_above(limit)),
        groups: comparison.groups.iter().map(Row::of).collect(),
        rows: comparison.rows.iter().map(judged).collect(),
        runs: json!({ "before": comparison.runs[0], "after": comparison.runs[1] }),
        total: judged(&comparison.whole),
        unit: match comparison.by {
            By::Time | By::Locks => "ms",
            By::Share => "percent",
            By::Bytes => "bytes",
        },
    };
    Document { diff, warnings: &comparison.warnings }
}
