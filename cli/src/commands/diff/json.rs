//! What `diff --json` prints. Its keys are a public interface, which `docs/diff.md` describes.

use hprofrs_analysis::diff::{By, Change, Comparison, Verdict};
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
    more_runs: Option<usize>,
    rows: Vec<Row<'a>>,
    runs: Value,
    scaled_to_ms: Option<f64>,
    total: Row<'a>,
    unit: &'static str,
    verdict: Option<&'static str>,
}

#[derive(Serialize)]
struct Row<'a> {
    after: f64,
    before: f64,
    /// The limit does not apply to groups.
    #[serde(skip_serializing_if = "Option::is_none")]
    failed: Option<bool>,
    growth_at_least: f64,
    growth_at_most: f64,
    margin: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    mostly_from: Option<&'a str>,
    name: &'a str,
    significant: bool,
}

impl<'a> Row<'a> {
    fn of(change: &'a Change) -> Self {
        let &Change { ref name, before, after, margin, growth_at_least, growth_at_most, .. } = change;
        Self {
            after,
            before,
            failed: None,
            growth_at_least,
            growth_at_most,
            margin,
            mostly_from: change.mostly_from.as_deref(),
            name,
            significant: change.is_significant(),
        }
    }
}

pub fn document<'a>(comparison: &'a Comparison, limit: Option<f64>) -> impl Serialize {
    let judged = |change: &'a Change| Row {
        failed: Some(limit.is_some_and(|limit| comparison.verdict_on(change, limit) == Verdict::Failed)),
        ..Row::of(change)
    };
    let verdict = limit.map(|limit| comparison.verdict(limit));
    let diff = Diff {
        by: comparison.by.name(),
        fail_above: limit,
        failed: verdict == Some(Verdict::Failed),
        verdict: verdict.map(Verdict::name),
        more_runs: limit.and_then(|limit| comparison.more_runs(limit)),
        scaled_to_ms: comparison.scaled_to_ms,
        groups: comparison.groups.iter().map(Row::of).collect(),
        rows: comparison.rows.iter().map(judged).collect(),
        runs: json!({ "before": comparison.runs[0], "after": comparison.runs[1] }),
        total: judged(&comparison.whole),
        unit: match comparison.by {
            By::Share => "percent",
            by if by.is_in_bytes() => "bytes",
            _ => "ms",
        },
    };
    Document { diff, warnings: &comparison.warnings }
}
