//! What `diff --json` prints. Its keys are a public interface, which `docs/diff.md` describes.

use hprofrs_analysis::diff::{By, Change, Comparison};
use serde_json::{Value, json};

pub fn document(comparison: &Comparison, limit: Option<f64>) -> Value {
    let figures = |change: &Change| {
        json!({
            "name": change.name,
            "before": change.before,
            "after": change.after,
            "margin": change.margin,
            "significant": change.is_significant(),
        })
    };
    let judged = |change: &Change| {
        let mut row = figures(change);
        row["failed"] = limit.is_some_and(|limit| comparison.exceeds(change, limit)).into();
        row
    };
    json!({
        "diff": {
            "by": comparison.by.name(),
            "unit": match comparison.by {
                By::Time | By::Locks => "ms",
                By::Share => "percent",
                By::Bytes => "bytes",
            },
            "runs": { "before": comparison.runs[0], "after": comparison.runs[1] },
            "fail_above": limit,
            "failed": limit.is_some_and(|limit| comparison.fails_above(limit)),
            "total": judged(&comparison.whole),
            "groups": comparison.groups.iter().map(figures).collect::<Value>(),
            "rows": comparison.rows.iter().map(judged).collect::<Value>(),
        },
        "warnings": comparison.warnings,
    })
}
